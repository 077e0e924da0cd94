//! `report` and `compare` on what a run really writes, so that the crates can't drift apart.

use serde_json::Value;

use super::fixture::Fixture;
use crate::support::{run, write};

#[test]
fn what_the_load_generator_doubts_and_what_got_worse_is_shown() {
    let project = Fixture::new();
    project.run(&["first", "--no-evals"]).exits(0);
    let altered = |pointer: &str, value: Value| {
        let mut records = project.records();
        *records[2].pointer_mut(pointer).expect(pointer) = value;
        write(
            project.path(),
            "new.json",
            serde_json::to_vec(&records).unwrap(),
        );
    };
    let compare = |more: &[&str]| {
        project.infersweep(
            &[
                &["compare", "out", "new.json", "--max-regression", "3"],
                more,
            ]
            .concat(),
        )
    };
    let last_row = || {
        let csv = project
            .infersweep(&["report", "new.json", "--format", "csv"])
            .stdout;
        csv.lines().last().unwrap().to_owned()
    };

    altered("/infersweep/tokens/output/counted", 128.into());
    assert!(last_row().contains("lengths-off"));
    compare(&[]).says("lengths-off");

    for bound in [true, false] {
        altered("/infersweep/client_bound", bound.into());
        assert_eq!(last_row().contains("client-bound"), bound);
    }

    altered("/median_e2el", 1000.0.into());
    compare(&[]).exits(1).says("at conc 64: end-to-end speed");

    write(
        project.path(),
        "new.json",
        serde_json::to_vec(&project.records()[..2]).unwrap(),
    );
    compare(&[]).exits(1).says("the new side lacks 1 point");
    compare(&["--allow-missing"]).exits(0);
}

#[test]
fn evals_in_relative_folders_are_compared_question_by_question() {
    let project = Fixture::new();
    project.run(&["first", "--evals-only"]).exits(0);
    run(&project.path().join("out"), &["compare", ".", "../out"])
        .exits(0)
        .says("(paired)");
}
