//! `kmeans IN OUT K [ROUNDS]`: clusters points, a row of numbers each, around K centres.
//!
//! Each round is a job: maps add every point to its nearest centre, and the reducer takes the means.
//! The driver reads them, and hands them to the next round in a setting, until none moves.
//! Parsing would be most of a round, so an earlier job copies the points into binary records.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::mem::take;
use std::num::{NonZeroU32, NonZeroUsize};

use mapreduce::input::{CsvInput, FixedLengthInput, Row};
use mapreduce::{
    Context, Driver, Emitter, Error, Job, Mapper, Reducer, Result, TaskContext, Text, Values, keys,
    parse,
};

use crate::Example;
use crate::terasort::TeraOutput;

pub const EXAMPLE: Example = Example {
    name: "kmeans",
    summary: "Clusters points, with a job for each round",
    jobs: || vec![Box::new(sample()), Box::new(copy()), Box::new(round())],
    drive,
};

const CENTRES: &str = "howdah.kmeans.centres";
/// How many different points the first centres are picked from, and so the largest K.
const SAMPLE_POINTS: usize = 1000;

type Point = Vec<f64>;
/// How many points a cluster has, and their sum or their mean.
type Cluster = (u64, Point);

fn drive(driver: &Driver) -> Result<()> {
    let (input, output, k, rounds) = match driver.args() {
        [input, output, k] => (input, output, k, "20"),
        [input, output, k, rounds] => (input, output, k, rounds.as_str()),
        _ => {
            return Err(Error::invalid(
                "Usage: kmeans <in> <out> <k> [<most rounds>]",
            ));
        }
    };
    let k = parse::<NonZeroUsize>(k).context(|| "k")?.get();
    let rounds = parse::<NonZeroU32>(rounds).context(|| "rounds")?.get();
    driver.check_output(output)?;

    let (sample, copy, round) = (sample(), copy(), round());
    let (sampled, points) = (driver.temporary_path(), driver.temporary_path());
    let run = driver.job(&sample).reducers(1);
    run.input(input).output(&sampled).run()?;
    let mut centres = spread_out(last_column(&driver.read(&sampled)?)?, k)?;

    let record_bytes = size_of_val(&centres[0][..]);
    let run = driver.job(&copy).set(keys::RECORD_LENGTH, record_bytes);
    run.unchecked().input(input).output(&points).run()?;

    let run = |centres: &[Point], output: &str| {
        let centres: Vec<_> = centres.iter().map(|centre| format!("{centre:?}")).collect();
        let centres = centres.join("\n").replace(['[', ']'], "");
        let run = driver.job(&round).set(keys::RECORD_LENGTH, record_bytes);
        let run = run.set(CENTRES, centres).reducers(1);
        run.input(&points).output(output).run()?;
        last_column(&driver.read(output)?)
    };
    for _ in 1..rounds {
        let moved = run(&centres, &driver.temporary_path())?;
        if moved == std::mem::replace(&mut centres, moved.clone()) {
            break;
        }
    }
    if run(&centres, output)? != centres {
        eprintln!("The centres were still moving after {rounds} rounds");
    }
    Ok(())
}

/// Picks `k` points, each the farthest from those before it.
fn spread_out(sample: Vec<Point>, k: usize) -> Result<Vec<Point>> {
    if sample.len() < k {
        return Err(Error::invalid(format!(
            "k is {k}, but the sample has only {} different points",
            sample.len()
        )));
    }
    let (mut centres, mut gaps) = (Vec::new(), vec![f64::INFINITY; sample.len()]);
    while centres.len() < k {
        let farthest = (0..sample.len()).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b]));
        let centre = sample[farthest.unwrap_or(0)].clone();
        for (gap, point) in gaps.iter_mut().zip(&sample) {
            *gap = gap.min(squared_distance(point, &centre)?);
        }
        centres.push(centre);
    }
    centres.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    Ok(centres)
}

fn sample() -> Job<u64, Point> {
    mapreduce::job("kmeans-sample", CsvInput::Data, Sample::default()).reduce(Sample::default())
}

/// The points with the smallest hashes: a random sample that does not depend on the splits.
#[derive(Clone, Default)]
struct Sample {
    kept: BTreeMap<u64, Point>,
    point: Point,
}

impl Sample {
    fn offer_point(&mut self) {
        let mut hasher = DefaultHasher::new();
        self.point
            .iter()
            .for_each(|x| hasher.write_u64(x.to_bits()));
        let (hash, kept) = (hasher.finish(), &mut self.kept);
        if kept.len() < SAMPLE_POINTS || kept.keys().next_back().is_some_and(|&last| hash < last) {
            kept.insert(hash, self.point.clone());
            if kept.len() > SAMPLE_POINTS {
                kept.pop_last();
            }
        }
    }

    fn write(&self, out: &mut Emitter<u64, Point>) -> Result<()> {
        self.kept
            .iter()
            .try_for_each(|(hash, point)| out.write(hash, point))
    }
}

impl Mapper<CsvInput, u64, Point> for Sample {
    fn map(&mut self, row: Row, _: &mut Emitter<u64, Point>) -> Result<()> {
        read_point(row, &mut self.point).map(|()| self.offer_point())
    }

    fn cleanup(&mut self, out: &mut Emitter<u64, Point>) -> Result<()> {
        self.write(out)
    }
}

impl Reducer<u64, Point> for Sample {
    fn reduce(
        &mut self,
        _: &u64,
        points: &mut Values<u64, Point>,
        _: &mut Emitter<u64, Point>,
    ) -> Result<()> {
        for point in points {
            self.point = point;
            self.offer_point();
        }
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<u64, Point>) -> Result<()> {
        self.write(out)
    }
}

fn copy() -> Job<Text, Text> {
    mapreduce::job("kmeans-copy", CsvInput::Data, ToBinary::default())
        .map_only()
        .output(TeraOutput)
}

#[derive(Clone, Default)]
struct ToBinary {
    axes: usize,
    point: Point,
    record: Vec<u8>,
}

impl Mapper<CsvInput, Text, Text> for ToBinary {
    fn setup(&mut self, task: &TaskContext) -> Result<()> {
        self.axes = task.settings().parse_or(keys::RECORD_LENGTH, 0)? / size_of::<f64>();
        Ok(())
    }

    fn map(&mut self, row: Row, out: &mut Emitter<Text, Text>) -> Result<()> {
        read_point(row, &mut self.point)?;
        check_lengths(self.point.len(), self.axes)?;
        self.record.clear();
        for x in &self.point {
            self.record.extend(x.to_le_bytes());
        }
        out.write(&self.record, &[])
    }
}

fn round() -> Job<u32, Cluster> {
    // The driver sets the length.
    mapreduce::job("kmeans", FixedLengthInput(0), Assign::default()).reduce(mean)
}

/// Adds up each centre's points in memory, which saves writing a record for each.
#[derive(Clone, Default)]
struct Assign {
    /// For each axis, where every centre is on it. Distances to several are then found at once.
    axes: Vec<Vec<f64>>,
    sums: Vec<Cluster>,
    point: Point,
    distances: Vec<f64>,
}

impl Mapper<FixedLengthInput, u32, Cluster> for Assign {
    fn setup(&mut self, task: &TaskContext) -> Result<()> {
        let centres = last_column(task.settings().require(CENTRES)?.as_bytes())?;
        let axis = |axis| centres.iter().map(|centre| centre[axis]).collect();
        self.axes = (0..centres[0].len()).map(axis).collect();
        self.distances = vec![0.0; centres.len()];
        self.sums = centres.into_iter().map(|centre| (0, centre)).collect();
        Ok(())
    }

    fn map(&mut self, record: &[u8], _: &mut Emitter<u32, Cluster>) -> Result<()> {
        let numbers = record.as_chunks().0.iter().copied();
        self.point.clear();
        self.point.extend(numbers.map(f64::from_le_bytes));
        for (x, centres) in self.point.iter().zip(&self.axes) {
            for (distance, centre) in self.distances.iter_mut().zip(centres) {
                *distance += (x - centre) * (x - centre);
            }
        }
        // The bits of positive numbers sort as they do, and are compared with no branch.
        let distances = self.distances.iter_mut().map(|it| take(it).to_bits());
        let nearest = distances.enumerate().min_by_key(|&(_, bits)| bits);
        let (nearest, _) = nearest.unwrap_or_default();
        add(&mut self.sums[nearest], 1, &self.point);
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<u32, Cluster>) -> Result<()> {
        (0..)
            .zip(&self.sums)
            .try_for_each(|(index, sum)| out.write(&index, sum))
    }
}

/// A cluster of no points holds its centre in place of a sum, and so stays where it is.
fn add((total, sums): &mut Cluster, count: u64, part: &Point) {
    if *total == 0 {
        sums.clone_from(part);
    } else if count > 0 {
        sums.iter_mut().zip(part).for_each(|(sum, x)| *sum += x);
    }
    *total += count;
}

fn mean(
    index: &u32,
    parts: &mut Values<u32, Cluster>,
    out: &mut Emitter<u32, Cluster>,
) -> Result<()> {
    let mut total = Cluster::default();
    parts.for_each(|(count, part)| add(&mut total, count, &part));
    let (count, sum) = total;
    let mean = sum.iter().map(|x| x / count.max(1) as f64).collect();
    out.write(index, &(count, mean))
}

fn squared_distance(a: &Point, b: &Point) -> Result<f64> {
    check_lengths(a.len(), b.len())?;
    Ok(a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum())
}

#[inline]
fn check_lengths(a: usize, b: usize) -> Result<()> {
    match a == b {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "one point has {a} numbers, and another has {b}"
        ))),
    }
}

fn read_point(row: Row, point: &mut Point) -> Result<()> {
    point.clear();
    if row.fields().len() == 1 {
        let words = row[0].split(|&byte| byte == b' ');
        for word in words.filter(|word| !word.is_empty()) {
            point.push(coordinate(word)?);
        }
    } else {
        for field in row.fields() {
            point.push(coordinate(field)?);
        }
    }
    Ok(())
}

/// The points at the ends of these lines of a job's output.
fn last_column(text: &[u8]) -> Result<Vec<Point>> {
    let columns = str::from_utf8(text)?
        .lines()
        .filter_map(|line| line.rsplit('\t').next());
    columns
        .map(|point| point.split(',').map(parse).collect())
        .collect()
}

#[inline(always)]
fn coordinate(text: &[u8]) -> Result<f64> {
    let x: f64 = parse(text).context(|| "expected a number such as -3.5")?;
    // Within this bound no sum of squares overflows.
    match x.abs() <= 1e100 {
        true => Ok(x),
        false => Err(Error::invalid(format!(
            "{x:e} is not between -1e100 and 1e100"
        ))),
    }
}
