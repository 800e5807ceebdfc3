//! `kmeans IN OUT K [ROUNDS]`: clusters points, a row of numbers each, around K centres.
//!
//! Each round is a job: maps add every point to its nearest centre, and the reducer takes the means.
//! The driver reads them, and hands them to the next round in a setting, until none moves.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::num::{NonZeroU32, NonZeroUsize};

use mapreduce::input::{CsvInput, Row};
use mapreduce::{
    Context, Driver, Emitter, Error, Job, Mapper, Reducer, Result, TaskContext, Values, parse,
};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "kmeans",
    summary: "Clusters points, with a job for each round",
    jobs: || vec![Box::new(sample()), Box::new(round())],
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

    let (sample, round) = (sample(), round());
    let run = |job, centres: &[Point], output: &str| {
        let centres: Vec<_> = centres.iter().map(|centre| format!("{centre:?}")).collect();
        let centres = centres.join("\n").replace(['[', ']'], "");
        let run = driver.job(job).set(CENTRES, centres).reducers(1);
        run.input(input).output(output).run()?;
        last_column(&driver.read(output)?)
    };
    let mut centres = spread_out(run(&sample, &[], &driver.temporary_path())?, k)?;
    for _ in 1..rounds {
        let moved = run(&round, &centres, &driver.temporary_path())?;
        if moved == std::mem::replace(&mut centres, moved.clone()) {
            break;
        }
    }
    if run(&round, &centres, output)? != centres {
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
struct Sample(BTreeMap<u64, Point>);

impl Sample {
    fn offer(&mut self, point: Point) {
        let mut hasher = DefaultHasher::new();
        point.iter().for_each(|x| hasher.write_u64(x.to_bits()));
        self.0.insert(hasher.finish(), point);
        if self.0.len() > SAMPLE_POINTS {
            self.0.pop_last();
        }
    }

    fn write(&self, out: &mut Emitter<u64, Point>) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|(hash, point)| out.write(hash, point))
    }
}

impl Mapper<CsvInput, u64, Point> for Sample {
    fn map(&mut self, row: Row, _: &mut Emitter<u64, Point>) -> Result<()> {
        read_point(row).map(|point| self.offer(point))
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
        points.for_each(|point| self.offer(point));
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<u64, Point>) -> Result<()> {
        self.write(out)
    }
}

fn round() -> Job<u32, Cluster> {
    mapreduce::job("kmeans", CsvInput::Data, Assign::default()).reduce(mean)
}

/// Adds up each centre's points in memory, which saves writing a record for each.
#[derive(Clone, Default)]
struct Assign {
    centres: Vec<Point>,
    sums: Vec<Cluster>,
}

impl Mapper<CsvInput, u32, Cluster> for Assign {
    fn setup(&mut self, task: &TaskContext) -> Result<()> {
        self.centres = last_column(task.settings().require(CENTRES)?.as_bytes())?;
        self.sums = self
            .centres
            .iter()
            .map(|centre| (0, centre.clone()))
            .collect();
        Ok(())
    }

    fn map(&mut self, row: Row, _: &mut Emitter<u32, Cluster>) -> Result<()> {
        let (point, mut nearest) = (read_point(row)?, (f64::INFINITY, 0));
        for (index, centre) in self.centres.iter().enumerate() {
            let distance = squared_distance(&point, centre)?;
            if distance < nearest.0 {
                nearest = (distance, index);
            }
        }
        add(&mut self.sums[nearest.1], (1, point));
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<u32, Cluster>) -> Result<()> {
        (0..)
            .zip(&self.sums)
            .try_for_each(|(index, sum)| out.write(&index, sum))
    }
}

/// A cluster of no points holds its centre in place of a sum, and so stays where it is.
fn add(total: &mut Cluster, part: Cluster) {
    if total.0 == 0 {
        *total = part;
    } else if part.0 > 0 {
        total.0 += part.0;
        total
            .1
            .iter_mut()
            .zip(part.1)
            .for_each(|(sum, x)| *sum += x);
    }
}

fn mean(
    index: &u32,
    parts: &mut Values<u32, Cluster>,
    out: &mut Emitter<u32, Cluster>,
) -> Result<()> {
    let mut total = Cluster::default();
    parts.for_each(|part| add(&mut total, part));
    let (count, sum) = total;
    let mean = sum.iter().map(|x| x / count.max(1) as f64).collect();
    out.write(index, &(count, mean))
}

fn squared_distance(a: &Point, b: &Point) -> Result<f64> {
    if a.len() != b.len() {
        let (a, b) = (a.len(), b.len());
        return Err(Error::invalid(format!(
            "one point has {a} numbers, and another has {b}"
        )));
    }
    Ok(a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum())
}

fn read_point(row: Row) -> Result<Point> {
    match row.fields().len() {
        1 => row[0]
            .split(|&byte| byte == b' ')
            .filter(|word| !word.is_empty())
            .map(coordinate)
            .collect(),
        _ => row.fields().map(coordinate).collect(),
    }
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
