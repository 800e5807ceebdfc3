//! Random jobs through random faults. `scripts/simulate` runs more seeds, or replays one.

use std::{env, panic};

use protocol::jobs::{Counter, JobId, JobState};

use super::plan;
use super::simulation::{Plan, Simulation, Step};

#[test]
fn jobs_succeed_through_crashes_partitions_delays_and_duplicates() {
    let seeds = env::var("HOWDAH_SEEDS").unwrap_or_else(|_| "0..100".to_owned());
    let (first, end) = seeds.split_once("..").expect("HOWDAH_SEEDS=FIRST..END");
    let (mut runs, mut reruns, mut backups) = (0, 0, 0);
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let replay = |_| panic!("replay with: scripts/simulate jobtracker --seeds {seed}");
        let simulation = panic::catch_unwind(|| run(seed)).unwrap_or_else(replay);
        runs += 1;
        for outcome in simulation.outcomes.values() {
            let attempts = outcome.details.attempts.iter();
            backups += attempts.filter(|it| it.is_backup).count() as i64;
            reruns += outcome.report.counters.total(Counter::NUM_KILLED_MAPS);
        }
    }
    assert!(
        runs < 100 || reruns.min(backups * 2) > runs,
        "the faults must bite"
    );
}

fn run(seed: u64) -> Simulation {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut simulation = Simulation::new(seed, rng.usize(1..8), rng.u32(1..4));
    (simulation.duplicates, simulation.delays) = (0.2, 0.02);
    simulation.is_watchful = true;
    let jobs: Vec<_> = (0..rng.usize(1..5))
        .map(|_| submit(&mut simulation, &mut rng))
        .collect();
    let killed: Vec<_> = jobs.into_iter().filter(|_| rng.u8(..5) == 0).collect();
    for &job in killed.iter().chain(&killed) {
        simulation.after(rng.u64(..30_000), Step::Kill(job));
    }
    for _ in 0..rng.usize(..12) {
        plan_fault(&mut simulation, &mut rng);
    }
    simulation.run();
    for (job, outcome) in &simulation.outcomes {
        let state = outcome.report.state;
        let may_be_killed = state == JobState::Killed && killed.contains(job);
        assert!(
            state == JobState::Succeeded || may_be_killed,
            "{:?}",
            outcome.report
        );
    }
    simulation
}

fn submit(simulation: &mut Simulation, rng: &mut fastrand::Rng) -> JobId {
    let homes = simulation.scatter(rng.usize(..30), rng.usize(..3));
    let plan = Plan {
        failures: 0.1,
        stragglers: 0.1,
        fetch_failures: 0.02,
        settings: vec![
            "mapreduce.map.maxattempts=99",
            "mapreduce.reduce.maxattempts=99",
        ],
        ..plan(homes, rng.u32(..6), rng.u64(1..3_000))
    };
    simulation.submit(rng.u64(..10_000), plan)
}

fn plan_fault(simulation: &mut Simulation, rng: &mut fastrand::Rng) {
    let (node, at_ms) = (rng.usize(..simulation.trackers.len()), rng.u64(..40_000));
    let fault = match rng.u8(..10) {
        0..4 => {
            // The first node always returns, so that the jobs can end.
            if node == 0 || rng.bool() {
                simulation.after(at_ms + 1 + rng.u64(..30_000), Step::Start(node));
            }
            Step::Crash(node)
        }
        4..6 => Step::Freeze(node, rng.u64(..40_000)),
        6 => Step::Reconnect(node, rng.u64(..2_000)),
        7 => Step::RegisterAgain(node),
        _ => Step::Restart,
    };
    simulation.after(at_ms, fault);
}
