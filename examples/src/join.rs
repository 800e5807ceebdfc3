//! `join [OPTION…] LEFT RIGHT OUT`: joins two tables on their first column.
//!
//! On the reduce side, each table has its own mapper, and a secondary sort brings a key's left rows
//! before its right ones. On the map side there is no shuffle: each map holds the whole left table.

use std::collections::HashMap;

use mapreduce::input::{CsvInput, InputFormat, InputSplit, KeyValueInput, Planner};
use mapreduce::{
    Counter, Driver, Emitter, Error, Job, Mapper, Reducer, Result, TaskContext, Text, Values,
};

use crate::Example;
use crate::options::Options;

pub const EXAMPLE: Example = Example {
    name: "join",
    summary: "Joins two tables on their first column, in the reducers or in the maps",
    jobs: || vec![Box::new(reduce_side()), Box::new(map_side())],
    drive,
};

const USAGE: &str = "join [-mapSide] [-r <reduces>] [-joinOp <inner|outer>] [-inFormat <class>] \
    [-outFormat <class>] [-outKey <class>] [-outValue <class>] <left> <right> <output>";
const LEFT: &str = "howdah.join.left";
const OUTER: &str = "howdah.join.outer";
const READS_PAIRS: &str = "howdah.join.reads.pairs";
const WRITES_TUPLES: &str = "howdah.join.writes.tuples";
/// How much of the left table a task holds: all of it on the map side, else one key's rows.
const MAX_HELD_BYTES: usize = 256 << 20;

fn drive(driver: &Driver) -> Result<()> {
    let options = Options::parse(driver.args(), USAGE, 3)?;
    let (left, right, output) = (options.paths[0], options.paths[1], options.paths[2]);
    let outer = options.choice("-joinOp", &["inner", "outer"])? == Some("outer");
    let reads_pairs = options.choice("-inFormat", &["KeyValueTextInputFormat"])?;
    let writes_tuples = options.choice("-outFormat", &["TextOutputFormat"])?;
    options.choice("-outKey", &["Text"])?;
    options.choice("-outValue", &["TupleWritable"])?;

    let (map_side, reduce_side) = (map_side(), reduce_side());
    let run = match options.has("-mapSide") {
        false => driver.job(&reduce_side).input(left).input_for(1, right),
        true if outer => return Err(Error::invalid("an outer join cannot be -mapSide")),
        true => {
            driver.files(left)?;
            let run = driver.job(&map_side).input(right);
            run.set(LEFT, driver.qualify(left)?)
        }
    };
    let run = options.with_reducers(run)?.set(OUTER, outer);
    let run = run.set(READS_PAIRS, reads_pairs.is_some());
    let run = run.set(WRITES_TUPLES, writes_tuples.is_some());
    if run.output(output).run()?.total(Counter::BYTES_WRITTEN) == 0 {
        eprintln!("The tables have no key in common. A key is the exact text of the first column.");
    }
    Ok(())
}

/// The column that joins, and whether the row is from the right.
type Tagged = (Vec<u8>, bool);

fn reduce_side() -> Job<Text, Text> {
    let tag = |is_right| Tag((Vec::new(), is_right));
    mapreduce::job("join", Table, tag(false))
        .and(Table, tag(true))
        .group_by_part(|(key, _)| key)
        .reduce(Join::default())
}

fn map_side() -> Job<Text, Text> {
    mapreduce::job("map-side join", Table, Lookup::default()).map_only()
}

/// Holds its key between rows, which saves an allocation for each.
#[derive(Clone)]
struct Tag(Tagged);

impl Mapper<Table, Tagged, Text> for Tag {
    fn map(&mut self, (key, rest): (&Text, &Text), out: &mut Emitter<Tagged, Text>) -> Result<()> {
        key.clone_into(&mut self.0.0);
        out.write(&self.0, rest)
    }
}

impl Reducer<Tagged, Text, Text, Text> for Join {
    fn setup(&mut self, task: &TaskContext) -> Result<()> {
        self.configure(task)
    }

    fn reduce(
        &mut self,
        (key, _): &Tagged,
        rows: &mut Values<Tagged, Text>,
        out: &mut Emitter<Text, Text>,
    ) -> Result<()> {
        let mut lefts = Vec::new();
        self.held_bytes = 0;
        while let Some(row) = rows.next() {
            if rows.key()?.1 {
                self.pair(key, &lefts, &row, out)?;
                while let Some(row) = rows.next_ref() {
                    self.pair(key, &lefts, &row, out)?;
                }
                return Ok(());
            }
            self.hold(key, &row)?;
            lefts.push(row);
        }
        match self.outer {
            true => self.pair(key, &lefts, b"", out),
            false => Ok(()),
        }
    }
}

/// The whole left table.
#[derive(Clone, Default)]
struct Lookup(HashMap<Vec<u8>, Vec<Vec<u8>>>, Join);

impl Mapper<Table, Text, Text> for Lookup {
    fn setup(&mut self, task: &TaskContext) -> Result<()> {
        let Self(left, join) = self;
        join.configure(task)?;
        task.read_all(&Table, task.settings().require(LEFT)?, |(key, row)| {
            left.entry(key.to_vec()).or_default().push(row.to_vec());
            join.hold(key, row)
        })
    }

    fn map(&mut self, (key, row): (&Text, &Text), out: &mut Emitter<Text, Text>) -> Result<()> {
        let lefts = self.0.get(key).map_or(&[][..], Vec::as_slice);
        self.1.pair(key, lefts, row, out)
    }
}

#[derive(Clone, Default)]
struct Join {
    held_bytes: usize,
    outer: bool,
    writes_tuples: bool,
    joined: Vec<u8>,
}

impl Join {
    fn configure(&mut self, task: &TaskContext) -> Result<()> {
        self.outer = task.settings().flag_or(OUTER, false)?;
        self.writes_tuples = task.settings().flag_or(WRITES_TUPLES, false)?;
        Ok(())
    }

    /// Counts a left row against the limit.
    fn hold(&mut self, key: &Text, row: &Text) -> Result<()> {
        const OVERHEAD_BYTES: usize = 128;
        self.held_bytes += key.len() + row.len() + OVERHEAD_BYTES;
        if self.held_bytes > MAX_HELD_BYTES {
            return Err(Error::invalid(format!(
                "the left rows need more than {} MiB: name the smaller table first, or drop -mapSide",
                MAX_HELD_BYTES >> 20
            )));
        }
        Ok(())
    }

    /// Writes `right` beside each left row of its key.
    fn pair(
        &mut self,
        key: &Text,
        lefts: &[Vec<u8>],
        right: &Text,
        out: &mut Emitter<Text, Text>,
    ) -> Result<()> {
        let unmatched = (self.outer && lefts.is_empty()).then(Vec::new);
        for left in lefts.iter().chain(&unmatched) {
            let joined = &mut self.joined;
            joined.clear();
            joined.extend(self.writes_tuples.then_some(b'['));
            joined.extend_from_slice(left);
            joined.push(if self.writes_tuples { b',' } else { b'\t' });
            joined.extend_from_slice(right);
            joined.extend(self.writes_tuples.then_some(b']'));
            out.write(key, joined)?;
        }
        Ok(())
    }
}

/// A row's first field, and the rest of it with commas between the fields.
struct Table;

impl InputFormat for Table {
    type Record<'a> = (&'a Text, &'a Text);

    fn splits(&self, planner: &Planner) -> Result<Vec<InputSplit>> {
        KeyValueInput.splits(planner)
    }

    fn read(
        &self,
        task: &TaskContext,
        split: &InputSplit,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        if task.settings().flag_or(READS_PAIRS, false)? {
            return KeyValueInput.read(task, split, each);
        }
        let mut rest = Vec::new();
        CsvInput::Rows.read(task, split, |row| {
            rest.clear();
            for field in row.fields().skip(1) {
                rest.push(b',');
                put_quoted(field, &mut rest);
            }
            each((&row[0], rest.get(1..).unwrap_or_default()))
        })
    }
}

fn put_quoted(field: &[u8], out: &mut Vec<u8>) {
    if !field.iter().any(|byte| matches!(byte, b',' | b'"' | b'\t')) {
        return out.extend_from_slice(field);
    }
    let pieces: Vec<_> = field.split(|&byte| byte == b'"').collect();
    out.extend([b"\"", &pieces.join(&b"\"\""[..])[..], b"\""].concat());
}
