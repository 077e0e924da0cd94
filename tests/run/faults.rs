use rustix::process::{Pid, Signal, kill_process};

use super::fixture::Fixture;
use crate::support::{wait_until, write};

#[test]
fn an_engine_that_dies_fails_its_job_with_its_log_and_spares_the_others() {
    let project = Fixture::new();
    project.recipe("first", "crash-after-requests: 3");
    project
        .run(&["--no-evals"])
        .exits(1)
        .says("fault of the recipe")
        .says("died")
        .says("crash");
    assert_eq!(project.concurrencies(), [1, 2, 3]);
    assert_eq!(project.engines(), 0);
}

#[test]
fn fail_fast_starts_nothing_after_a_failure() {
    let project = Fixture::new();
    project.recipe("first", "crash-after-requests: 1");
    project
        .run(&["--no-evals", "--fail-fast"])
        .exits(1)
        .says("not started");
    assert_eq!(project.concurrencies(), [1]);
}

#[test]
fn a_point_with_too_many_failed_requests_gets_no_record() {
    let project = Fixture::new();
    project.recipe("first", "error-every: 8");
    project
        .run(&["first", "--no-evals"])
        .exits(1)
        .says("bad result: at concurrency 64");
    assert_eq!(project.concurrencies(), [1, 2]);
}

#[test]
fn an_engine_that_is_never_ready_meets_its_deadline() {
    let project = Fixture::new();
    project.recipe("second", "startup-delay: 600");
    let deadline = "health_check: {max_attempts: 1, interval_seconds: 1}\nbenchmark:";
    project.edit("test/second.yaml", "benchmark:", deadline);
    project
        .run(&["second", "--no-evals"])
        .exits(1)
        .says("was not ready after 1s");
    assert_eq!(project.engines(), 0);
}

#[test]
fn an_engine_that_stalls_meets_the_watchdog() {
    let project = Fixture::new();
    project.recipe("second", "stall-after-requests: 0");
    write(
        project.path(),
        "here.yaml",
        "scheduler: local\nwatchdog: 2s\n",
    );
    project
        .run(&["second", "--no-evals", "--cluster", "here.yaml"])
        .exits(1)
        .says("concurrency 3");
    assert_eq!((project.records().len(), project.engines()), (0, 0));
}

#[test]
fn ctrl_c_ends_the_engines_and_reports_what_was_measured() {
    let project = Fixture::new();
    let mut run = project.run_until_stalled();
    assert_eq!(project.engines(), 1);
    kill_process(Pid::from_child(&run.0), Signal::INT).unwrap();
    assert_eq!(run.0.wait().unwrap().code(), Some(1));
    assert_eq!(
        (project.engines(), project.concurrencies()),
        (0, vec![1, 2])
    );
}

#[test]
fn kill_9_leaves_no_engine() {
    let project = Fixture::new();
    let run = project.run_until_stalled();
    assert_eq!(project.engines(), 1);
    drop(run);
    wait_until("the engine is gone", || project.engines() == 0);
    project
        .infersweep(&["status", "out"])
        .exits(1)
        .says("2/3")
        .says("cut off");
}
