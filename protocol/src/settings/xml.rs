//! Hadoop's configuration files, as people save them.

use std::fs;
use std::path::Path;

use encoding_rs::{UTF_8, WINDOWS_1252};
use roxmltree::{Document, Node, ParsingOptions};

use super::Settings;
use crate::{Context, Error, Result};

const DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8"?>"#;
const EMPTY: &str = "<configuration>\n</configuration>\n";

/// Ends a file that includes itself.
const MAX_INCLUDES: usize = 32;

pub(super) struct Property {
    pub name: String,
    pub value: String,
    pub is_final: bool,
}

/// The text of `file` with the properties in `remove` taken out and those in `add` put at its end.
/// Comments and everything else stay as the user wrote them.
pub(super) fn edit(file: &Path, remove: &Settings, add: &Settings) -> Result<String> {
    let text = if file.exists() {
        text_of(file)?
    } else {
        EMPTY.to_owned()
    };
    let document = parse(&text)?;
    let root = document.root_element();
    let mut edited = format!("{DECLARATION}\n");
    let mut copied = document.root().first_child().unwrap_or(root).range().start;
    for element in root
        .children()
        .filter(|child| child.has_tag_name("property"))
    {
        if property(element)?.is_some_and(|property| remove.get(&property.name).is_some()) {
            edited += text[copied..element.range().start].trim_end();
            copied = element.range().end;
        }
    }
    let (inside, after) = text[copied..].split_at(root.range().end - copied);
    match inside.strip_suffix("/>") {
        Some(opening) => edited += &format!("{opening}>"),
        None => edited += inside.rsplit_once("</").unwrap_or_default().0.trim_end(),
    }
    for (key, value) in add.iter() {
        let (name, value) = (escape(key)?, escape(value).context(|| key)?);
        edited += &format!(
            "\n  <property>\n    <name>{name}</name>\n    <value>{value}</value>\n  </property>"
        );
    }
    Ok(format!("{edited}\n</configuration>{after}"))
}

fn escape(text: &str) -> Result<String> {
    let escaped = text.chars().map(|c| match c {
        '&' | '<' | '>' | '\t' | '\n' | '\r' => Ok(format!("&#{};", u32::from(c))),
        '\0'..' ' | '\u{fffe}' | '\u{ffff}' => {
            Err(Error::invalid(format!("XML cannot hold {c:?}")))
        }
        _ => Ok(c.to_string()),
    });
    escaped.collect()
}

/// The properties of `file` and of the files it includes, in order.
pub(super) fn read(file: &Path) -> Result<Vec<Property>> {
    let mut reader = Reader::default();
    let read = reader.file(file);
    read.context(|| format!("cannot read {}", file.display()))?;
    Ok(reader.properties)
}

#[derive(Default)]
struct Reader {
    properties: Vec<Property>,
    includes: usize,
}

impl Reader {
    fn file(&mut self, file: &Path) -> Result<()> {
        self.element(parse(&text_of(file)?)?.root_element(), file)
    }

    fn element(&mut self, element: Node, file: &Path) -> Result<()> {
        match element.tag_name().name() {
            "configuration" | "fallback" => {
                let mut children = element.children().filter(Node::is_element);
                children.try_for_each(|child| self.element(child, file))
            }
            "property" => {
                self.properties.extend(property(element)?);
                Ok(())
            }
            "include" => self.include(element, file),
            other => Err(Error::invalid(format!(
                "line {}: <{other}> where <configuration> or <property> belongs",
                line_of(element)
            ))),
        }
    }

    fn include(&mut self, element: Node, file: &Path) -> Result<()> {
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            return Err(Error::invalid("too many includes: is there a cycle?"));
        }
        let href = element.attribute("href").unwrap_or_default();
        let included = file.with_file_name(href.strip_prefix("file:").unwrap_or(href));
        match element.first_element_child() {
            Some(fallback) if !included.exists() => self.element(fallback, file),
            _ => self.file(&included).context(|| href),
        }
    }
}

fn text_of(file: &Path) -> Result<String> {
    let bytes = fs::read(file)?;
    // A byte order mark decides. Without one, what is not UTF-8 was saved in a Western code page.
    let text = match UTF_8.decode(&bytes) {
        (text, _, false) => text,
        (_, _, true) => WINDOWS_1252.decode(&bytes).0,
    };
    // Pasting leaves blank lines before the declaration, which XML forbids. They move behind it,
    // so that an error still names the right line.
    let (blank, text) = text.split_at(text.len() - text.trim_start().len());
    Ok(match text.split_once("?>") {
        Some((declaration, body)) => [declaration, "?>", blank, body].concat(),
        None if text.is_empty() => EMPTY.to_owned(),
        None => [blank, text].concat(),
    })
}

fn parse(text: &str) -> Result<Document<'_>> {
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    Document::parse_with_options(text, options).map_err(Error::invalid)
}

/// As in Hadoop, a property with no value sets nothing.
fn property(element: Node) -> Result<Option<Property>> {
    let fields = |tag: &'static str| {
        let children = element.children();
        let children = children.filter(move |child| child.has_tag_name(tag));
        let texts = children.map(|child| {
            let pieces = child.children().filter(Node::is_text);
            pieces.filter_map(|piece| piece.text()).collect::<String>()
        });
        texts.chain(element.attribute(tag).map(str::to_owned))
    };
    let Some(value) = fields("value").last().filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let names: Vec<_> = fields("name").collect();
    let [name] = &names[..] else {
        let line = line_of(element);
        let message = format!("line {line}: a <property> takes exactly one <name>");
        return Err(Error::invalid(message));
    };
    let name = name.trim().to_owned();
    // Space around a value is layout, except where space can be the point.
    let is_exact = name.contains("separator") || name.contains("delimiter");
    let value = if is_exact { &value } else { value.trim() }.to_owned();
    let is_final = fields("final").any(|text| text.trim() == "true");
    Ok(Some(Property {
        name,
        value,
        is_final,
    }))
}

fn line_of(node: Node) -> u32 {
    node.document().text_pos_at(node.range().start).row
}
