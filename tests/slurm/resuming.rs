//! A submitter that is killed, and the commands that take over from it.

use std::fs;

use super::cluster::{Trial, finish};
use super::project::{STALL, Submitter, project};
use crate::support::write;

/// Runs the project with a submitter that is killed as soon as `sbatch` has submitted, and resumes.
/// `redirection` applies to the output of `sbatch`.
fn killed_while_submitting(redirection: &str) {
    let trial = Trial::sharing(project(""));
    let hold = write(trial.path(), "hold", "");
    let mut run = trial.run(&[]);
    let code = format!("sbatch \"$@\" {redirection}\nkill -9 $PPID");
    trial.wrap_sbatch(&mut run, &code);
    let killed = finish(run);
    assert_eq!(killed.code, None, "{killed:?}");

    let mut resumed = Submitter::start(&trial, trial.command(&["resume", "out"]));
    let adopted = format!("adopted job {}", trial.jobs()[0].id);
    resumed.until("the job is adopted", |output| output.contains(&adopted));
    finish(trial.command(&["resume", "out"])).exits(2);
    fs::remove_file(hold).unwrap();
    resumed.finish().exits(0);
    assert_eq!(trial.concurrencies(), [1, 2]);
    trial.leaves(&["COMPLETED"]);
}

#[test]
#[ignore = "needs INFERSWEEP_SLURM"]
fn however_often_the_submitter_is_killed_the_job_is_submitted_once() {
    let trial = Trial::sharing(project(""));
    let hold = write(trial.path(), "hold", "");
    let mut first = Submitter::start(&trial, trial.run(&[]));
    first.until("the run directory exists", |_| {
        trial.path().join("out/run.json").exists()
    });
    drop(first);
    for pause in (0..150).step_by(6) {
        let _killed = Submitter::start(&trial, trial.command(&["resume", "out"]));
        std::thread::sleep(std::time::Duration::from_millis(pause));
    }
    fs::remove_file(hold).unwrap();
    finish(trial.command(&["resume", "out"])).exits(0);
    assert_eq!(trial.concurrencies(), [1, 2]);
    trial.leaves(&["COMPLETED"]);
}

#[test]
#[ignore = "needs INFERSWEEP_SLURM"]
fn a_job_is_adopted_though_its_submitter_never_saved_the_id() {
    killed_while_submitting("");
}

#[test]
#[ignore = "needs INFERSWEEP_SLURM"]
fn a_job_is_adopted_though_sbatch_never_told_the_id() {
    killed_while_submitting(">/dev/null");
}

#[test]
#[ignore = "needs INFERSWEEP_SLURM"]
fn a_job_outlives_its_submitter_until_it_is_cancelled() {
    let trial = Trial::sharing(project(STALL));
    drop(Submitter::stalled(&trial));
    let first = trial.points().remove(0);
    assert_eq!(trial.jobs()[0].state, "RUNNING");
    assert_eq!(trial.status()[0]["state"], "submitted");

    finish(trial.command(&["cancel", "out"])).exits(0);
    trial.leaves(&["CANCELLED"]);

    write(trial.path(), "faults", "");
    finish(trial.command(&["resume", "out"])).exits(0);
    assert_eq!(trial.concurrencies(), [1, 2]);
    assert!(trial.points().contains(&first));
    trial.leaves(&["CANCELLED", "COMPLETED"]);
}
