//! `grep IN OUT REGEX [GROUP]`: counts each different match, and lists the most frequent first.
//!
//! It is a chain. The first job counts into a temporary SequenceFile, and the second sorts by count.

use std::borrow::Cow;
use std::cmp::Reverse;

use mapreduce::input::{InputFormat, SequenceInput, TextRuns};
use mapreduce::output::SequenceOutput;
use mapreduce::{
    Driver, Emitter, Error, Identity, Job, Line, Lines, Mapper, Result, Settings, Sum, TaskContext,
    TextInput,
};
use memchr::{memchr2, memrchr2};
use regex::{Captures, Regex, bytes};
use regex_syntax::ast::{self, Ast, ClassSetBinaryOp, ClassSetBinaryOpKind, Flag};
use regex_syntax::hir::literal::{ExtractKind, Extractor};
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "grep",
    summary: "Counts the matches of a regular expression",
    jobs: || vec![Box::new(by_line()), Box::new(by_run()), Box::new(sort())],
    drive,
};

const PATTERN: &str = "mapreduce.mapper.regex";
const GROUP: &str = "mapreduce.mapper.regexmapper..group";
/// The flags under which `^`, `$` and `.` stop at every kind of line end.
const WITHIN_LINES: &str = "(?mR)";

fn drive(driver: &Driver) -> Result<()> {
    let (input, output, pattern, group) = match driver.args() {
        [input, output, pattern] => (input, output, pattern, "0"),
        [input, output, pattern, group] => (input, output, pattern, group.as_str()),
        _ => {
            return Err(Error::invalid(
                "Usage: grep <inDir> <outDir> <regex> [<group>]",
            ));
        }
    };
    let pattern = from_java(pattern)?;
    if mapreduce::parse::<usize>(group)? >= compile(&pattern)?.captures_len() {
        return Err(Error::invalid(format!(
            "the expression has no group {group}"
        )));
    }
    driver.check_output(output)?;

    let (search, pattern) = match can_search_runs(&pattern, driver.settings()) {
        true => (by_run(), format!("{WITHIN_LINES}{pattern}")),
        false => (by_line(), pattern),
    };
    let (counts, sort) = (driver.temporary_path(), sort());
    let search = driver.job(&search).set(PATTERN, pattern).set(GROUP, group);
    search.input(input).output(&counts).run()?;
    let sort = driver.job(&sort).reducers(1);
    sort.input(&counts).output(output).run().map(drop)
}

fn by_line() -> Job<str, i64> {
    search("grep-search", TextInput)
}

fn by_run() -> Job<str, i64> {
    search("grep-search-runs", TextRuns)
}

fn search<F: InputFormat>(name: &str, format: F) -> Job<str, i64>
where
    Search: Mapper<F, str, i64>,
{
    mapreduce::job(name, format, Search(None))
        .combine(Sum)
        .reduce(Sum)
        .output(SequenceOutput)
}

fn sort() -> Job<(Reverse<i64>, String), ()> {
    fn invert(
        (found, count): (&str, &i64),
        out: &mut Emitter<(Reverse<i64>, String), ()>,
    ) -> Result<()> {
        out.write(&(Reverse(*count), found.to_owned()), &())
    }
    mapreduce::job("grep-sort", SequenceInput::<str, i64>::default(), invert).reduce(Identity)
}

/// The pattern, once the task has read it.
#[derive(Clone)]
struct Search(Option<Pattern>);

impl Search {
    fn pattern(&mut self, task: &TaskContext) -> Result<&Pattern> {
        match &mut self.0 {
            Some(ready) => Ok(ready),
            unset => {
                let pattern = task.settings().require(PATTERN)?;
                Ok(unset.insert(Pattern {
                    regex: compile(pattern)?,
                    group: task.settings().parse_or(GROUP, 0)?,
                    endings: endings(pattern),
                }))
            }
        }
    }
}

#[derive(Clone)]
struct Pattern {
    regex: Regex,
    group: usize,
    /// What every match ends with, if that is quicker to look for.
    endings: Option<bytes::Regex>,
}

impl Pattern {
    /// Searches only the lines that have one of the endings.
    fn search_lines(&self, text: &str, out: &mut Emitter<str, i64>) -> Result<()> {
        let Some(endings) = &self.endings else {
            return self.search(text, out);
        };
        let (bytes, mut end) = (text.as_bytes(), 0);
        while let Some(found) = endings.find_at(bytes, end) {
            let start = memrchr2(b'\n', b'\r', &bytes[..found.start()]).map_or(0, |at| at + 1);
            end = memchr2(b'\n', b'\r', &bytes[found.end()..])
                .map_or(bytes.len(), |at| found.end() + at);
            self.search(&text[start..end], out)?;
        }
        Ok(())
    }

    fn search(&self, text: &str, out: &mut Emitter<str, i64>) -> Result<()> {
        let Self { regex, group, .. } = self;
        // `find_iter` would pass over an empty match just after another, which Java counts.
        let mut start = 0;
        while start <= text.len()
            && let Some(whole) = regex.find_at(text, start)
        {
            let found = match *group {
                0 => Some(whole),
                group => regex
                    .captures_at(text, whole.start())
                    .and_then(|groups| groups.get(group)),
            };
            found.map_or(Ok(()), |found| out.write(found.as_str(), &1))?;
            start = whole.end() + usize::from(whole.is_empty());
        }
        Ok(())
    }
}

impl Mapper<TextInput, str, i64> for Search {
    fn map(&mut self, line: Line, out: &mut Emitter<str, i64>) -> Result<()> {
        self.pattern(out)?.search(&lossy(&line), out)
    }
}

impl Mapper<TextRuns, str, i64> for Search {
    fn map(&mut self, lines: Lines, out: &mut Emitter<str, i64>) -> Result<()> {
        self.pattern(out)?
            .search_lines(&lossy(lines.as_bytes()), out)
    }
}

/// As in Java, `.` matches an invalid byte, which becomes U+FFFD.
fn lossy(text: &[u8]) -> Cow<'_, str> {
    str::from_utf8(text).map_or_else(|_| String::from_utf8_lossy(text), Cow::from)
}

/// The regex crate skips ahead to the text that a match begins with, but seldom to its end.
fn endings(pattern: &str) -> Option<bytes::Regex> {
    const SHORTEST_BYTES: usize = 3;
    const MOST: usize = 16;
    let tree = regex_syntax::parse(pattern).ok()?;
    let rare = |kind| {
        let found = Extractor::new().kind(kind).extract(&tree);
        (found.min_literal_len()? >= SHORTEST_BYTES).then_some(found)
    };
    let endings = rare(ExtractKind::Suffix).filter(|_| rare(ExtractKind::Prefix).is_none())?;
    let endings = endings.literals().filter(|all| all.len() <= MOST)?;
    let any = endings.iter().map(|it| Hir::literal(it.as_bytes()));
    bytes::Regex::new(&Hir::alternation(any.collect()).to_string()).ok()
}

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(Error::invalid)
}

/// Rewrites the escapes that mean something else in Java, where classes such as `\w` are ASCII.
fn from_java(pattern: &str) -> Result<String> {
    let escape = compile(concat!(
        r"(?s)\\Q(?<literal>.*?)(?:\\E|$)",
        r"|\\(?<p>[pP])\{(?<posix>Lower|Upper|Alpha|Digit|Alnum|Punct|Graph|Print|Blank|Cntrl|XDigit|Space)\}",
        r"|\\.",
    ))?;
    let rewritten = escape.replace_all(pattern, |found: &Captures| {
        if let Some(literal) = found.name("literal") {
            return regex::escape(literal.as_str());
        }
        if let Some(class) = found.name("posix") {
            let not = if &found["p"] == "P" { "^" } else { "" };
            return format!("[[:{not}{}:]]", class.as_str().to_lowercase());
        }
        String::from(match &found[0] {
            r"\d" => "[0-9]",
            r"\D" => "[^0-9]",
            r"\s" => "[[:space:]]",
            r"\S" => "[[:^space:]]",
            r"\w" => "[[:word:]]",
            r"\W" => "[[:^word:]]",
            r"\h" => r"[\t\x{180e}\p{Zs}]",
            r"\H" => r"[^\t\x{180e}\p{Zs}]",
            r"\v" => r"[\n-\r\x85\x{2028}\x{2029}]",
            r"\V" => r"[^\n-\r\x85\x{2028}\x{2029}]",
            r"\b" => r"(?-u:\b)",
            r"\B" => r"(?-u:\B)",
            r"\<" => "<",
            r"\>" => ">",
            other => other,
        })
    });
    let tree = ast::parse::Parser::new().parse(&rewritten);
    ast::visit(&tree.map_err(Error::invalid)?, FalseFriends)?;
    Ok(rewritten.into_owned())
}

/// Refuses the syntax that both languages take, each in its own sense.
struct FalseFriends;

impl ast::Visitor for FalseFriends {
    type Output = ();
    type Err = Error;

    fn finish(self) -> Result<()> {
        Ok(())
    }

    fn visit_pre(&mut self, tree: &Ast) -> Result<()> {
        let flags = match tree {
            Ast::Repetition(outer) if matches!(*outer.ast, Ast::Repetition(_)) => {
                return Err(Error::invalid(
                    "possessive repeats such as a++, and other repeats of a repeat, are not supported",
                ));
            }
            Ast::Flags(set) => Some(&set.flags),
            Ast::Group(group) => group.flags(),
            _ => None,
        };
        match flags.and_then(|flags| flags.flag_state(Flag::SwapGreed)) {
            Some(_) => Err(Error::invalid(
                r"the flag U is not supported: name Unicode classes, as in \p{L}",
            )),
            None => Ok(()),
        }
    }

    fn visit_class_set_binary_op_pre(&mut self, operator: &ClassSetBinaryOp) -> Result<()> {
        match operator.kind {
            ClassSetBinaryOpKind::Intersection => Ok(()),
            _ => Err(Error::invalid(
                "-- and ~~ are not supported in a class: put a backslash before the second",
            )),
        }
    }
}

/// Searching many lines at once is far quicker. It finds the same if no match can be empty, hold a
/// line end, or tell the start of the text from the start of a line.
fn can_search_runs(pattern: &str, settings: &Settings) -> bool {
    let is_safe = |tree: Hir| {
        let anchors = tree.properties().look_set();
        tree.properties().minimum_len() > Some(0)
            && !anchors.contains_anchor_haystack()
            && !anchors.contains_anchor_lf()
            && !can_hold_line_end(&tree)
    };
    TextInput::reads_plain_lines(settings)
        && regex_syntax::parse(&format!("{WITHIN_LINES}{pattern}")).is_ok_and(is_safe)
}

fn can_hold_line_end(tree: &Hir) -> bool {
    let has_line_end =
        |first: char, last| ['\n', '\r'].iter().any(|end| (first..=last).contains(end));
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.iter().any(|byte| b"\n\r".contains(byte)),
        HirKind::Class(Class::Unicode(class)) => class
            .iter()
            .any(|range| has_line_end(range.start(), range.end())),
        HirKind::Class(Class::Bytes(class)) => class
            .iter()
            .any(|range| has_line_end(range.start().into(), range.end().into())),
        other => other.subs().iter().any(can_hold_line_end),
    }
}
