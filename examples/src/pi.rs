//! `pi MAPS SAMPLES`: estimates π from the share of a square's points that fall in its circle.
//!
//! The job reads no file and writes none. Its input is a range of sample numbers, and its result is
//! a counter.

use std::num::NonZeroU64;
use std::time::Instant;

use mapreduce::input::Rows;
use mapreduce::{Context, Driver, Emitter, Error, Job, Mapper, Result, TaskContext, keys, parse};

use crate::Example;

pub const EXAMPLE: Example = Example {
    name: "pi",
    summary: "Estimates pi by a quasi-Monte Carlo method",
    jobs: || vec![Box::new(job())],
    drive,
};

const SAMPLES: &str = "howdah.pi.samples";
const INSIDE: &str = "Points inside the circle";
/// It keeps the estimate's twenty decimals within 128 bits.
const MAX_SAMPLES: u64 = 10_u64.pow(17);

fn drive(driver: &Driver) -> Result<()> {
    let [maps, per_map] = driver.exact_args("pi <nMaps> <nSamples>")?;
    let maps: NonZeroU64 = parse(maps).context(|| "nMaps")?;
    let per_map: NonZeroU64 = parse(per_map).context(|| "nSamples")?;
    let samples = maps.saturating_mul(per_map).get();
    if samples > MAX_SAMPLES {
        return Err(Error::invalid(format!(
            "the limit is {MAX_SAMPLES} samples in all"
        )));
    }
    println!("Number of Maps  = {maps}\nSamples per Map = {per_map}\nStarting Job");
    let (job, start) = (job(), Instant::now());
    let counters = driver
        .job(&job)
        .set(SAMPLES, samples)
        .set(keys::MAPS, maps)
        .run()?;
    println!(
        "Job Finished in {:.3} seconds",
        start.elapsed().as_secs_f64()
    );

    let inside = u128::from(counters.get("pi", INSIDE).unwrap_or(0).unsigned_abs());
    let (samples, one) = (u128::from(samples), 10_u128.pow(20));
    let pi = (4 * inside * one + samples / 2) / samples;
    println!("Estimated value of Pi is {}.{:020}", pi / one, pi % one);
    Ok(())
}

fn job() -> Job<(), ()> {
    mapreduce::job("pi", Rows(SAMPLES), Throw::default()).map_only()
}

#[derive(Clone, Default)]
struct Throw {
    x: Halton,
    y: Halton,
    inside: i64,
}

impl Mapper<Rows, (), ()> for Throw {
    fn setup(&mut self, task: &TaskContext) -> Result<()> {
        let skipped = task.split().map_or(0, |split| split.range.start);
        (self.x, self.y) = (Halton::new(2, skipped), Halton::new(3, skipped));
        Ok(())
    }

    fn map(&mut self, _: u64, _: &mut Emitter<(), ()>) -> Result<()> {
        let (x, y) = (self.x.advance() - 0.5, self.y.advance() - 0.5);
        self.inside += i64::from(x * x + y * y <= 0.25);
        Ok(())
    }

    fn cleanup(&mut self, out: &mut Emitter<(), ()>) -> Result<()> {
        out.increment("pi", INSIDE, self.inside);
        Ok(())
    }
}

/// A count whose digits are mirrored about the point, so that 1, 10, 11 become .1, .01, .11. Such
/// fractions cover the interval more evenly than random ones.
#[derive(Clone, Default)]
struct Halton {
    base: u64,
    /// Each digit and what it weighs, from the point onwards.
    places: Vec<(u64, f64)>,
    fraction: f64,
}

impl Halton {
    fn new(base: u64, mut count: u64) -> Self {
        let (mut places, mut weight, mut fraction) = (Vec::new(), 1.0, 0.0);
        for _ in 0..u64::BITS {
            weight /= base as f64;
            places.push((count % base, weight));
            fraction += (count % base) as f64 * weight;
            count /= base;
        }
        Self {
            base,
            places,
            fraction,
        }
    }

    /// Counts one more, carrying as an odometer does.
    fn advance(&mut self) -> f64 {
        let mut whole = 1.0;
        for (digit, weight) in &mut self.places {
            self.fraction += *weight;
            *digit += 1;
            if *digit < self.base {
                break;
            }
            self.fraction -= whole;
            (*digit, whole) = (0, *weight);
        }
        self.fraction
    }
}
