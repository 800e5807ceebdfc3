//! How a record becomes a line for a command, and a command's line a record.

use std::ops::Range;

use formats::lines::Line;
use memchr::{memchr, memmem};
use protocol::{Error, Result, Settings};

/// What stands between two fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Separator(Vec<u8>);

impl Separator {
    /// `None` for an empty text, which separates nothing.
    pub fn new(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| Self(text.into()))
    }

    /// The separator that the setting `key` names, or a tab.
    pub fn from_setting(settings: &Settings, key: &str) -> Result<Self> {
        Self::new(settings.get(key).unwrap_or("\t"))
            .ok_or_else(|| Error::invalid(format!("{key} is empty")))
    }

    /// Where it occurs in `line` for the `n`th time, counting from 1.
    #[inline]
    pub fn find_nth(&self, line: &[u8], n: usize) -> Option<Range<usize>> {
        (0..n).try_fold(0..0, |last, _| {
            let rest = &line[last.end..];
            let at = match &self.0[..] {
                &[byte] => memchr(byte, rest),
                bytes => memmem::find(rest, bytes),
            };
            at.map(|at| last.end + at..last.end + at + self.0.len())
        })
    }
}

/// The line format on both sides of one command.
#[derive(Clone, Debug)]
pub struct Framing {
    /// Whether the command is given keys, and values.
    pub shows: (bool, bool),
    input_separator: Vec<u8>,
    output_separator: Separator,
    /// How many fields of a line are the key. `None` if there are keys only.
    key_fields: Option<usize>,
}

impl Framing {
    /// The framing of the `map` or the `reduce` side.
    pub fn new(settings: &Settings, side: &str) -> Result<Self> {
        let key_fields =
            settings.parse_or(&key_fields_setting(side), std::num::NonZeroUsize::MIN)?;
        let input_separator = settings.get(&format!("stream.{side}.input.field.separator"));
        Ok(Self {
            shows: (true, has_values(settings, &format!("stream.{side}.input"))?),
            input_separator: input_separator.unwrap_or("\t").into(),
            output_separator: Separator::from_setting(
                settings,
                &format!("stream.{side}.output.field.separator"),
            )?,
            key_fields: has_values(settings, &format!("stream.{side}.output"))?
                .then_some(key_fields.get()),
        })
    }

    /// A combiner is framed as a reducer is. But its keys stand in for the mapper's, so they keep
    /// as many fields where they can; Hadoop cuts them to one and loses a secondary sort.
    pub fn for_combiner(settings: &Settings) -> Result<Self> {
        let (map, mut framing) = (Self::new(settings, "map")?, Self::new(settings, "reduce")?);
        if framing.output_separator == map.output_separator
            && settings.get(&key_fields_setting("reduce")).is_none()
        {
            framing.key_fields = map.key_fields.or(Some(1));
        }
        Ok(framing)
    }

    /// Whether the command's records are keys alone.
    pub fn writes_keys_only(&self) -> bool {
        self.key_fields.is_none()
    }

    /// Appends the line that the command gets for a record.
    #[inline(always)]
    pub fn join(&self, key: &[u8], value: &[u8], out: &mut Vec<u8>) {
        if self.shows.0 {
            out.extend_from_slice(key);
        }
        match &self.input_separator[..] {
            _ if self.shows != (true, true) => {}
            &[byte] => out.push(byte),
            bytes => out.extend_from_slice(bytes),
        }
        if self.shows.1 {
            out.extend_from_slice(value);
        }
        out.push(b'\n');
    }

    /// The key and value of one of the command's lines. With too few separators, all is key.
    #[inline(always)]
    pub fn split<'a>(&self, line: Line<'a>) -> (&'a [u8], &'a [u8]) {
        let separator = match (self.key_fields, &self.output_separator.0[..]) {
            (Some(1), &[byte]) => line.find(byte).map(|at| at..at + 1),
            (fields, _) => fields.and_then(|it| self.output_separator.find_nth(&line, it)),
        };
        let line = line.bytes();
        match separator {
            Some(separator) => (&line[..separator.start], &line[separator.end..]),
            None => (line, &[]),
        }
    }
}

fn key_fields_setting(side: &str) -> String {
    format!("stream.num.{side}.output.key.fields")
}

fn has_values(settings: &Settings, key: &str) -> Result<bool> {
    match &*settings.get(key).unwrap_or("text").to_lowercase() {
        "text" => Ok(true),
        "keyonlytext" => Ok(false),
        other => Err(Error::invalid(format!(
            "-io or {key} is {other:?}; only text and keyonlytext are supported"
        ))),
    }
}
