//! Tables as spreadsheets and databases save them.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use formats::lines::Line;
use protocol::{Context, Error, Result};

use super::text::{blame, open_file};
use super::{InputFormat, InputSplit, Planner, TextInput};
use crate::{TaskContext, keys};

/// Commas come last, since they also stand inside the fields of files that use the others.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const MAX_FIELDS: usize = 1 << 20;

/// A record is a [`Row`] of fields, which may be quoted.
///
/// Each file's first row decides whether tabs, semicolons, bars or commas part its fields, and how
/// many there are. Empty rows are passed over. A line break inside quotes is refused, because a
/// split that began after it could not know.
#[derive(Clone, Copy, Debug)]
pub enum CsvInput {
    /// Every row.
    Rows,
    /// Every row but a header: a first row in which no field begins as a number or a date does.
    /// A column that the header gives no title, such as a data frame's index, is left out.
    Data,
    /// These columns of the data. A header that has all of the names says where they are. Any other
    /// file must have just these columns, in this order.
    Columns(&'static [&'static str]),
}

/// One row of [`CsvInput`]. `row[0]` is its first field, without quotes or space around it.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    fields: Fields<'a>,
    columns: &'a [usize],
}

impl<'a> Row<'a> {
    /// Every field, in order.
    #[inline]
    pub fn fields(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.columns
            .iter()
            .map(move |&column| self.fields.get(column))
    }
}

impl std::ops::Index<usize> for Row<'_> {
    type Output = [u8];

    #[inline(always)]
    fn index(&self, index: usize) -> &[u8] {
        self.fields.get(self.columns[index])
    }
}

impl InputFormat for CsvInput {
    type Record<'a> = Row<'a>;

    fn splits(&self, planner: &Planner<'_>) -> Result<Vec<InputSplit>> {
        TextInput.splits(planner)
    }

    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some((first_offset, first_line, mut parser)) = first_row(task, split)? else {
            return Ok(());
        };
        let first = parser.parse(Line::new(&first_line, first_offset))?;
        let width = first.count();
        let has_header = !matches!(self, Self::Rows) && !first.iter().any(begins_as_number);
        let columns = self.columns(first, has_header);
        let columns = columns.map_err(|error| blame(error, first_offset, &first_line))?;
        TextInput.read(task, split, |line| {
            let fields = parser.parse(line)?;
            if fields.is_blank() || has_header && line.offset() == first_offset {
                return Ok(());
            }
            if fields.count() != width {
                let hint = if width == 1 {
                    " (is that a title?)"
                } else {
                    ""
                };
                return Err(Error::invalid(format!(
                    "the row has {} fields, and the file's first row has {width}{hint}",
                    fields.count()
                )));
            }
            let columns = &columns;
            each(Row { fields, columns })
        })
    }

    #[inline(always)]
    fn surroundings<'a>(row: &Self::Record<'a>) -> &'a [u8] {
        row.fields.bytes
    }
}

impl CsvInput {
    /// Where the wanted columns are, in a file that begins with the row `first`.
    fn columns(self, first: Fields<'_>, is_header: bool) -> Result<Vec<usize>> {
        let all = 0..first.count();
        let Self::Columns(names) = self else {
            let is_wanted = |&column: &usize| !is_header || !first.get(column).is_empty();
            return Ok(all.filter(is_wanted).collect());
        };
        let find = |name: &&str| {
            let mut titles = first.iter();
            titles.position(|title| title.eq_ignore_ascii_case(name.as_bytes()))
        };
        let in_place = |(index, name)| find(name).is_none_or(|found| found == index);
        let is_positional = first.count() == names.len() && names.iter().enumerate().all(in_place);
        let named = names.iter().map(find).collect::<Option<_>>();
        named
            .or(is_positional.then(|| all.collect()))
            .ok_or_else(|| {
                Error::invalid(format!(
                    "the first row must have just the columns {}, or be a header with those names",
                    names.join(", ")
                ))
            })
    }
}

fn begins_as_number(field: &[u8]) -> bool {
    let unsigned = field.iter().find(|byte| !b"+-.".contains(byte));
    unsigned.is_some_and(u8::is_ascii_digit)
}

/// The offset and text of the first row of the split's file that is not blank, and its parser.
fn first_row(task: &TaskContext, split: &InputSplit) -> Result<Option<(u64, Vec<u8>, Parser)>> {
    let separators = match task.settings().get(keys::CSV_SEPARATOR).map(str::as_bytes) {
        None => &SEPARATORS,
        Some(chosen @ [_]) => chosen,
        Some(_) => {
            return Err(Error::invalid(format!(
                "{} must be one byte",
                keys::CSV_SEPARATOR
            )));
        }
    };
    let mut reader = open_file(task, split)?;
    while let Some(lines) = reader.next_lines().context(|| &split.uri)? {
        for line in lines {
            let outside_quotes = || line.split(|&byte| byte == b'"').step_by(2).flatten();
            let is_used = |separator: &&u8| outside_quotes().any(|byte| byte == *separator);
            let separator = separators.iter().find(is_used);
            let mut parser = Parser::new(*separator.unwrap_or(&separators[separators.len() - 1]));
            let parsed = parser.parse(line);
            if !parsed
                .map_err(|error| blame(error, line.offset(), &line))?
                .is_blank()
            {
                return Ok(Some((line.offset(), line.to_vec(), parser)));
            }
        }
    }
    Ok(None)
}

/// The fields of one line.
#[derive(Clone, Copy)]
struct Fields<'a> {
    bytes: &'a [u8],
    ends: &'a [usize],
    /// How many bytes stand between two fields.
    gap: usize,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn count(self) -> usize {
        self.ends.len()
    }

    #[inline(always)]
    fn get(self, index: usize) -> &'a [u8] {
        let before = index.checked_sub(1);
        let start = before.map_or(0, |before| self.ends[before] + self.gap);
        self.bytes[start..self.ends[index]].trim_ascii()
    }

    #[inline(always)]
    fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.count()).map(move |index| self.get(index))
    }

    #[inline(always)]
    fn is_blank(self) -> bool {
        self.iter().all(<[u8]>::is_empty)
    }
}

struct Parser {
    separator: u8,
    reader: Reader,
    unquoted: Vec<u8>,
    ends: Vec<usize>,
}

impl Parser {
    fn new(separator: u8) -> Self {
        Self {
            separator,
            reader: ReaderBuilder::new().delimiter(separator).build(),
            unquoted: Vec::new(),
            ends: Vec::new(),
        }
    }

    /// Most lines have no quotes. Their fields are found many bytes at a time, and are not copied.
    #[inline(always)]
    fn parse<'a>(&'a mut self, line: Line<'a>) -> Result<Fields<'a>> {
        self.ends.clear();
        let is_plain = line.len() + 1 < MAX_FIELDS
            && line.find_each(self.separator, b"\"\n\r", |at| self.ends.push(at));
        if !is_plain {
            return self.parse_any(&line);
        }
        self.ends.push(line.len());
        Ok(Fields {
            bytes: line.window(),
            ends: &self.ends,
            gap: 1,
        })
    }

    #[inline(never)]
    fn parse_any(&mut self, line: &[u8]) -> Result<Fields<'_>> {
        self.unquoted
            .resize(self.unquoted.len().max(line.len() + 2), 0);
        self.ends.resize(16, 0);
        let (mut written, mut count) = (0, 0);
        for mut input in [line, b"\n"] {
            while !input.is_empty() {
                let (bytes, ends) = (&mut self.unquoted[written..], &mut self.ends[count..]);
                let (result, read, wrote, ended) = self.reader.read_record(input, bytes, ends);
                (input, written, count) = (&input[read..], written + wrote, count + ended);
                match result {
                    ReadRecordResult::Record => {
                        return Ok(Fields {
                            bytes: &self.unquoted,
                            ends: &self.ends[..count],
                            gap: 0,
                        });
                    }
                    _ if count >= MAX_FIELDS => {
                        return Err(Error::invalid(format!(
                            "a row must have fewer than {MAX_FIELDS} fields"
                        )));
                    }
                    ReadRecordResult::OutputEndsFull => self.ends.resize(2 * count, 0),
                    _ => {}
                }
            }
        }
        Err(Error::invalid(
            "a quote is not closed, or a field holds a line break",
        ))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_quick_way_finds_the_same_fields(
            mut line in prop::collection::vec(prop::sample::select(&b";;, ab\0"[..]), 1..200),
            quote in 0..400_usize,
        ) {
            line.splice(quote.min(line.len())..quote.min(line.len()), (quote < line.len()).then_some(b'"'));
            let list = |fields: Fields| fields.iter().map(<[u8]>::to_vec).collect::<Vec<_>>();
            let quick = Parser::new(b';').parse(Line::new(&line, 0)).map(list);
            prop_assert_eq!(quick, Parser::new(b';').parse_any(&line).map(list));
        }
    }
}
