//! Stragglers get a backup, and nothing else does.

use protocol::jobs::{AttemptReport, AttemptState, Counter, JobId, TaskKind};

use super::simulation::{Plan, Simulation};
use super::{plan, report, took_ms};

/// Three nodes, of which the first is a hundred times slower.
fn with_a_slow_node() -> Simulation {
    let mut simulation = Simulation::new(1, 3, 1);
    simulation.trackers[0].slowness = 100;
    simulation
}

fn one_map_each(reducers: u32, task_ms: u64) -> Plan {
    plan(vec![vec![0], vec![1], vec![2]], reducers, task_ms)
}

fn backups(simulation: &Simulation, job: JobId) -> Vec<&AttemptReport> {
    let attempts = simulation.outcomes[&job].details.attempts.iter();
    attempts.filter(|it| it.is_backup).collect()
}

#[test]
fn a_slow_map_and_a_slow_reducer_are_overtaken_though_reducers_hold_every_slot() {
    let mut simulation = with_a_slow_node();
    let job = simulation.submit(0, one_map_each(3, 1_000));
    simulation.run();
    let (report, backups) = (report(&simulation, job), backups(&simulation, job));
    assert!(took_ms(report) < 25_000);
    let kinds: Vec<_> = backups.iter().map(|it| it.id.task.kind).collect();
    assert_eq!(kinds, [TaskKind::Map, TaskKind::Reduce]);
    assert!(backups.iter().all(|it| it.state == AttemptState::Succeeded));
    assert_eq!(report.counters.total(Counter::DATA_LOCAL_MAPS), 3);
    assert_eq!(report.counters.total(Counter::RACK_LOCAL_MAPS), 0);
}

#[test]
fn short_jobs_and_those_that_refuse_or_have_no_output_folder_get_none() {
    let refusing = Plan {
        settings: vec![
            "mapreduce.map.speculative=false",
            "mapred.reduce.tasks.speculative.execution=false",
        ],
        ..one_map_each(3, 1_000)
    };
    let direct = Plan {
        has_no_output: true,
        ..one_map_each(3, 1_000)
    };
    for plan in [one_map_each(3, 40), refusing, direct] {
        let mut simulation = with_a_slow_node();
        let job = simulation.submit(0, plan);
        simulation.run();
        assert!(backups(&simulation, job).is_empty());
    }
}

#[test]
fn reducers_that_wait_for_maps_are_not_stragglers() {
    let mut simulation = Simulation::new(1, 6, 1);
    let job = simulation.submit(0, one_map_each(2, 600_000));
    simulation.run();
    assert!(backups(&simulation, job).is_empty());
}

#[test]
fn a_backup_takes_no_slot_that_a_task_wants() {
    let mut simulation = with_a_slow_node();
    let slow = simulation.submit(0, one_map_each(0, 1_000));
    let busy = simulation.submit(100, plan(vec![vec![1, 2]; 60], 0, 1_000));
    simulation.run();
    let attempts = simulation.outcomes[&busy].details.attempts.iter();
    let last_ms = attempts.map(|it| it.started_ms).max().unwrap();
    assert!(last_ms > 20_000);
    assert!(backups(&simulation, slow)[0].started_ms >= last_ms);
}

#[test]
fn backups_that_fail_do_not_fail_a_slow_task() {
    let mut simulation = with_a_slow_node();
    let once = Plan {
        settings: vec!["mapreduce.map.maxattempts=1"],
        ..one_map_each(0, 1_000)
    };
    let job = simulation.submit(0, once);
    simulation.run_until(2_000);
    simulation.trackers[1].is_broken = true;
    simulation.trackers[2].is_broken = true;
    simulation.run();
    let attempts = simulation.outcomes[&job].details.attempts.iter();
    let states: Vec<_> = attempts.take(2).map(|it| it.state).collect();
    assert_eq!(states, [AttemptState::Succeeded, AttemptState::Failed]);
    assert_eq!(backups(&simulation, job).len(), 1);
}
