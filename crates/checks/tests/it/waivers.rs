use crate::fixture::{Fixture, MASTER, RECIPE};

fn with_comment(file: &str, line: &str, commented: &str) -> Fixture {
    let fixture = Fixture::current();
    fixture
        .edit(RECIPE, "v0.5.14", "v0.5.15")
        .edit(file, line, commented);
    fixture
}

#[test]
fn a_comment_waives_a_rule_at_either_place_or_around_it() {
    let waiver = "# infersweep: allow image-mismatch: the same build under two tags";
    for (file, line, commented) in [
        (RECIPE, "v0.5.15", format!("v0.5.15 {waiver}")),
        (
            MASTER,
            "demo:\n",
            format!("{waiver}\n# More words.\ndemo:\n"),
        ),
        (
            MASTER,
            "- spec-decoding: mtp",
            format!("- spec-decoding: mtp {waiver}"),
        ),
    ] {
        let report = with_comment(file, line, &commented).check();
        assert!(report.findings.is_empty(), "{}", report.findings);
        assert!(
            report.waived[0]
                .help
                .as_ref()
                .unwrap()
                .ends_with("the same build under two tags")
        );
    }
}

#[test]
fn a_waiver_needs_a_reason_the_right_rule_and_the_right_place() {
    let found = |line: &str, comment: &str| {
        with_comment(
            RECIPE,
            line,
            &format!("{line} # infersweep: allow {comment}"),
        )
        .rules_found()
    };
    assert_eq!(
        found("v0.5.15", "image-mismatch"),
        ["waiver", "image-mismatch"]
    );
    assert_eq!(
        found("v0.5.15", "image-mismach: why"),
        ["waiver", "image-mismatch"]
    );
    assert_eq!(found("v0.5.15", "gpu-count: why"), ["image-mismatch"]);
    assert_eq!(
        found("isl: 8192", "image-mismatch: why"),
        ["image-mismatch"]
    );
}

#[test]
fn the_project_file_sets_levels() {
    let fixture = with_comment(MASTER, "demo:", "demo:");
    let findings = fixture
        .append("infersweep.yaml", "rules: {image-mismatch: warning}\n")
        .check()
        .findings;
    assert_eq!((findings.len(), findings.has_errors()), (1, false));
}
