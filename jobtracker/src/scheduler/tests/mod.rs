//! The scheduler's promises, in simulated time.

mod backups;
mod faults;
mod simulation;

use protocol::jobs::{AttemptState, Counter, JobId, JobReport, JobState, Wait};

use simulation::{Plan, Simulation, Step};

fn plan(homes: Vec<Vec<usize>>, reducers: u32, task_ms: u64) -> Plan {
    Plan {
        homes,
        reducers,
        task_ms: task_ms * 3 / 4..task_ms * 5 / 4 + 1,
        ..Plan::default()
    }
}

fn report(simulation: &Simulation, job: JobId) -> &JobReport {
    &simulation.outcomes[&job].report
}

fn run_one(simulation: &mut Simulation, plan: Plan) -> JobReport {
    let job = simulation.submit(0, plan);
    simulation.run();
    report(simulation, job).clone()
}

fn took_ms(report: &JobReport) -> u64 {
    report.finished_ms.unwrap() - report.submitted_ms
}

#[test]
fn sixty_single_replica_blocks_on_three_nodes_are_read_locally_by_short_and_long_tasks() {
    for task_ms in [1, 20, 1_000, 120_000] {
        for seed in 0..100 {
            let mut simulation = Simulation::new(seed, 3, 1);
            let homes = simulation.scatter(60, 1);
            let report = run_one(&mut simulation, plan(homes, 1, task_ms));
            let local = report.counters.total(Counter::DATA_LOCAL_MAPS);
            assert!(local >= 57, "seed {seed}, {task_ms} ms: {local} local");
        }
    }
}

#[test]
fn a_thousand_nodes_run_a_hundred_thousand_tasks_beside_their_input() {
    let mut simulation = Simulation::new(1, 1_000, 2);
    let homes = simulation.scatter(100_000, 3);
    let report = run_one(&mut simulation, plan(homes, 2, 400));
    assert!(report.counters.total(Counter::DATA_LOCAL_MAPS) > 95_000);
    assert!(took_ms(&report) < 50 * 400 * 5 / 4, "slots stood idle");
}

#[test]
fn input_on_one_node_is_shared_with_the_others() {
    let report = run_one(
        &mut Simulation::new(1, 10, 1),
        plan(vec![vec![0]; 100], 0, 10_000),
    );
    assert!(took_ms(&report) < 16 * 10_000);
}

#[test]
fn maps_leave_a_node_that_has_stalled() {
    let mut simulation = Simulation::new(1, 3, 1);
    simulation.trackers[0].slowness = 100;
    let homes = (0..60).map(|map| vec![map % 3]).collect();
    let report = run_one(&mut simulation, plan(homes, 0, 1_000));
    assert_eq!(report.counters.total(Counter::RACK_LOCAL_MAPS), 19);
}

#[test]
fn a_map_waits_only_briefly_for_a_node_that_another_job_holds() {
    let mut simulation = Simulation::new(1, 2, 1);
    simulation.submit(0, plan(vec![vec![0]], 0, 600_000));
    let small = simulation.submit(10, plan(vec![vec![0]], 0, 10));
    simulation.run();
    assert!((250..300).contains(&took_ms(report(&simulation, small))));
}

#[test]
fn a_small_job_passes_a_large_one() {
    for (nodes, slots) in [(1, 1), (3, 2)] {
        let mut simulation = Simulation::new(1, nodes, slots);
        let (many, few) = (simulation.scatter(1_000, 1), simulation.scatter(2, 1));
        simulation.submit(0, plan(many, 4, 1_000));
        let small = simulation.submit(5_000, plan(few, 1, 1_000));
        simulation.run();
        assert!(took_ms(report(&simulation, small)) < 8_000);
    }
}

#[test]
fn reducers_start_early_and_give_their_slots_to_waiting_maps() {
    let mut simulation = Simulation::new(1, 3, 1);
    let slow = simulation.submit(0, plan(vec![vec![0]], 2, 60_000));
    let late = simulation.submit(1_000, plan(vec![vec![2]], 0, 100));
    simulation.run_until(500);
    assert_eq!(
        simulation.scheduler.report(slow).unwrap().reduces.running,
        2
    );
    simulation.run();
    let (slow, late) = (report(&simulation, slow), report(&simulation, late));
    assert!(took_ms(late) < 200);
    assert_eq!(late.counters.total(Counter::DATA_LOCAL_MAPS), 1);
    assert_eq!(slow.counters.total(Counter::NUM_KILLED_REDUCES), 1);
    assert_eq!(slow.state, JobState::Succeeded);
}

#[test]
fn a_task_has_four_attempts_unless_its_failure_is_fatal() {
    for (fatal, attempts) in [(false, 4), (true, 1)] {
        let failing = Plan {
            failures: 1.0,
            fatal,
            ..plan(vec![vec![0]], 2, 10)
        };
        let report = run_one(&mut Simulation::new(1, 3, 1), failing);
        assert_eq!(report.state, JobState::Failed);
        assert_eq!(report.counters.total(Counter::NUM_FAILED_MAPS), attempts);
        let failure = report.failure.unwrap();
        assert_eq!(failure.error.message(), "planned");
        assert_eq!(i64::from(failure.attempt.unwrap().number), attempts - 1);
    }
}

#[test]
fn a_node_that_keeps_failing_is_avoided() {
    for nodes in [2, 3, 10] {
        let mut simulation = Simulation::new(1, nodes, 1);
        simulation.trackers[1].is_broken = true;
        let homes = simulation.scatter(100, 1);
        let report = run_one(&mut simulation, plan(homes, 30, 1_000));
        assert_eq!(report.state, JobState::Succeeded);
        assert_eq!(report.failed_attempts.len(), 3);
        let note = "Tasks kept failing on 1, so the job avoided it";
        assert_eq!(report.notes, [note]);
    }
}

#[test]
fn a_node_whose_output_is_unreadable_is_avoided() {
    let mut simulation = Simulation::new(1, 3, 1);
    simulation.trackers[1].is_unreadable = true;
    let homes = simulation.scatter(30, 1);
    let job = simulation.submit(0, plan(homes, 3, 1_000));
    simulation.run();
    let outcome = &simulation.outcomes[&job];
    assert_eq!(outcome.report.state, JobState::Succeeded);
    assert_eq!(outcome.report.notes.len(), 1);
}

#[test]
fn an_avoided_node_is_used_again_when_it_restarts_or_is_the_last() {
    for step in [Step::Start(1), Step::Crash(0)] {
        let mut simulation = Simulation::new(1, 2, 1);
        simulation.trackers[1].is_broken = true;
        let job = simulation.submit(0, plan(vec![vec![1]; 20], 0, 1_000));
        simulation.run_until(1_000);
        simulation.trackers[1].is_broken = false;
        simulation.after(1_000, step);
        simulation.run();
        let attempts = simulation.outcomes[&job].details.attempts.iter();
        let won = attempts.filter(|it| it.state == AttemptState::Succeeded);
        assert!(won.filter(|it| &*it.node == "1").count() > 5);
    }
}

#[test]
fn unreadable_output_is_made_again_elsewhere_and_is_no_failure() {
    let mut simulation = Simulation::new(1, 2, 1);
    simulation.trackers[0].is_unreadable = true;
    let once = Plan {
        settings: vec!["mapreduce.map.maxattempts=1"],
        ..plan(vec![vec![0]], 1, 10)
    };
    let report = run_one(&mut simulation, once);
    assert_eq!(report.state, JobState::Succeeded);
    assert_eq!(report.counters.total(Counter::TOTAL_LAUNCHED_MAPS), 2);
    assert_eq!(report.failed_attempts, []);
}

#[test]
fn output_that_can_never_be_fetched_fails_the_job() {
    let unreadable = Plan {
        fetch_failures: 1.0,
        ..plan(vec![vec![0]], 1, 10)
    };
    let report = run_one(&mut Simulation::new(1, 1, 1), unreadable);
    assert_eq!(report.counters.total(Counter::NUM_KILLED_MAPS), 8);
    assert_eq!(report.counters.total(Counter::NUM_FAILED_MAPS), 4);
    assert!(
        report
            .failure
            .unwrap()
            .error
            .message()
            .contains("could not fetch")
    );
}

#[test]
fn the_counter_limit_holds_across_tasks() {
    for (maps, state) in [(12, JobState::Succeeded), (13, JobState::Failed)] {
        let counting = Plan {
            counters_per_map: 10,
            ..plan(vec![vec![0]; maps], 0, 10)
        };
        assert_eq!(
            run_one(&mut Simulation::new(1, 1, 1), counting).state,
            state
        );
    }
}

#[test]
fn a_waiting_job_says_what_it_waits_for() {
    let mut simulation = Simulation::new(1, 1, 1);
    let first = simulation.submit(0, plan(vec![vec![0]], 0, 100_000));
    let second = simulation.submit(0, plan(vec![vec![0]], 0, 100_000));
    simulation.after(5_000, Step::Crash(0));
    simulation.after(40_000, Step::Start(0));
    simulation.after(50_000, Step::Kill(first));
    simulation.after(50_000, Step::Kill(second));
    let mut waits_at = |time_ms| {
        simulation.run_until(time_ms);
        [first, second].map(|job| simulation.scheduler.report(job).unwrap().waiting)
    };
    assert_eq!(waits_at(1_000), [None, Some(Wait::Slot)]);
    assert_eq!(waits_at(20_000), [Some(Wait::Tasktracker); 2]);
    simulation.run();
    for outcome in simulation.outcomes.values() {
        assert_eq!(outcome.report.state, JobState::Killed);
        assert_eq!(outcome.details.attempts[0].state, AttemptState::Killed);
    }
}

#[test]
fn a_task_never_reaches_the_attempt_numbers_of_the_next_run() {
    let failing = Plan {
        failures: 1.0,
        settings: vec!["mapreduce.map.maxattempts=5000"],
        ..plan(vec![vec![0]], 0, 10)
    };
    let report = run_one(&mut Simulation::new(1, 1, 1), failing);
    assert_eq!(report.failure.unwrap().attempt.unwrap().number, 999);
}
