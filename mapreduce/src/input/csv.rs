//! Tables as spreadsheets and databases save them.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use protocol::{Context, Error, Result};

use super::text::{blame, open_file};
use super::{InputFormat, InputSplit, Planner, TextInput};
use crate::{TaskContext, keys};

/// Commas come last, since they also stand inside the fields of files that use the others.
const SEPARATORS: [u8; 4] = *b"\t;|,";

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
    fields: &'a Fields,
    columns: &'a [usize],
}

impl<'a> Row<'a> {
    /// Every field, in order.
    pub fn fields(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.columns.iter().map(|&column| self.fields.get(column))
    }
}

impl std::ops::Index<usize> for Row<'_> {
    type Output = [u8];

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
        let Some((first_offset, first_line, mut fields)) = first_row(task, split)? else {
            return Ok(());
        };
        let width = fields.count;
        let has_header = !matches!(self, Self::Rows) && !fields.iter().any(begins_as_number);
        let columns = self.columns(&fields, has_header);
        let columns = columns.map_err(|error| blame(error, first_offset, &first_line))?;
        TextInput.read(task, split, |line| {
            fields.parse(&line)?;
            if fields.is_blank() || has_header && line.offset() == first_offset {
                return Ok(());
            }
            if fields.count != width {
                let hint = if width == 1 {
                    " (is that a title?)"
                } else {
                    ""
                };
                return Err(Error::invalid(format!(
                    "the row has {} fields, and the file's first row has {width}{hint}",
                    fields.count
                )));
            }
            let (fields, columns) = (&fields, &columns);
            each(Row { fields, columns })
        })
    }
}

impl CsvInput {
    /// Where the wanted columns are, in a file that begins with the row `first`.
    fn columns(self, first: &Fields, is_header: bool) -> Result<Vec<usize>> {
        let all = 0..first.count;
        let Self::Columns(names) = self else {
            let is_wanted = |&column: &usize| !is_header || !first.get(column).is_empty();
            return Ok(all.filter(is_wanted).collect());
        };
        let find = |name: &&str| {
            let mut titles = first.iter();
            titles.position(|title| title.eq_ignore_ascii_case(name.as_bytes()))
        };
        let in_place = |(index, name)| find(name).is_none_or(|found| found == index);
        let is_positional = first.count == names.len() && names.iter().enumerate().all(in_place);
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

/// The offset, text and fields of the first row of the split's file that is not blank.
fn first_row(task: &TaskContext, split: &InputSplit) -> Result<Option<(u64, Vec<u8>, Fields)>> {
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
            let mut fields = Fields::new(*separator.unwrap_or(&separators[separators.len() - 1]));
            let parsed = fields.parse(&line);
            parsed.map_err(|error| blame(error, line.offset(), &line))?;
            if !fields.is_blank() {
                return Ok(Some((line.offset(), line.to_vec(), fields)));
            }
        }
    }
    Ok(None)
}

/// The fields of the line parsed last.
struct Fields {
    reader: Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
}

impl Fields {
    fn new(separator: u8) -> Self {
        Self {
            reader: ReaderBuilder::new().delimiter(separator).build(),
            bytes: Vec::new(),
            ends: vec![0; 16],
            count: 0,
        }
    }

    fn parse(&mut self, line: &[u8]) -> Result<()> {
        const MAX_FIELDS: usize = 1 << 20;
        self.count = 0;
        if line.is_empty() {
            return Ok(());
        }
        self.bytes.resize(self.bytes.len().max(line.len() + 2), 0);
        let mut written = 0;
        for mut input in [line, b"\n"] {
            while !input.is_empty() {
                let (bytes, ends) = (&mut self.bytes[written..], &mut self.ends[self.count..]);
                let (result, read, wrote, ended) = self.reader.read_record(input, bytes, ends);
                (input, written) = (&input[read..], written + wrote);
                self.count += ended;
                match result {
                    ReadRecordResult::Record => return Ok(()),
                    _ if self.count >= MAX_FIELDS => {
                        return Err(Error::invalid(format!(
                            "a row must have fewer than {MAX_FIELDS} fields"
                        )));
                    }
                    ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.count, 0),
                    _ => {}
                }
            }
        }
        Err(Error::invalid(
            "a quote is not closed, or a field holds a line break",
        ))
    }

    fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.bytes[start..self.ends[index]].trim_ascii()
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count).map(|index| self.get(index))
    }

    fn is_blank(&self) -> bool {
        self.iter().all(<[u8]>::is_empty)
    }
}
