use super::{CHANGELOG, MASTER, Repo, entry, history};

#[test]
fn a_placeholder_passes_only_for_a_pull_request() {
    let repo = Repo::new();
    repo.changelog("check --base-ref main").exits(0);
    repo.append(&entry("tiny-single", "XXX"));
    repo.changelog("check --base-ref main --pr 7").exits(0);
    let refused = repo.changelog("check --base-ref main").exits(1);
    refused.says("perf-changelog.yaml:17").says("--pr");
}

#[test]
fn shows_stripped_spaces() {
    let repo = Repo::new();
    repo.edit(CHANGELOG, "\n  \n", "\n\n");
    repo.append(&entry("tiny-single", "7"));
    let refused = repo.changelog("check --base-ref main --pr 7").exits(1);
    insta::assert_snapshot!(refused.stdout);
}

#[test]
fn names_the_rule_and_the_line_of_each_fault() {
    let (old, new) = (history(), entry("tiny-single", "7"));
    let first = entry("first", "1");
    let good = format!("{old}\n{new}");
    let cases = [
        (format!("{old}{new}"), "changelog-spacing", 12),
        (format!("{old}\n\n{new}"), "changelog-spacing", 14),
        (format!("{old} \n{new}"), "changelog-spacing", 13),
        (format!("{good}{new}"), "changelog-spacing", 18),
        (format!("{good}\n"), "changelog-spacing", 18),
        (format!("{new}\n{old}"), "changelog-order", 1),
        (format!("{old}\n"), "changelog-history", 12),
        (format!("{first}  \n"), "changelog-history", 7),
        (
            good.replace("Tune second", "Tuned"),
            "changelog-history",
            10,
        ),
        (good.replace("pull/2", "pull/3"), "changelog-link", 11),
        (old.replace("pull/2", "pull/XXX"), "changelog-link", 11),
        (good.replace("pull/7", "pull/8"), "changelog-link", 17),
        (good.replace("pull/7", "pull/7/files"), "changelog-link", 17),
        (good.trim_end().to_owned(), "changelog-format", 17),
        (good.replace('\n', "\r\n"), "changelog-format", 1),
        (format!("\u{feff}{good}"), "changelog-format", 1),
        (
            good.replace("Tune tiny", "Tune\ttiny"),
            "changelog-format",
            16,
        ),
        (format!("{good}  pr-link: XXX\n"), "changelog-format", 18),
        (format!("{good}  evals-onyl: true\n"), "evals-only", 18),
        (
            format!("{good}  no-evals: true\n  all-evals: true\n"),
            "changelog-entry",
            18,
        ),
    ];
    let repo = Repo::new();
    for (text, rule, line) in cases {
        repo.write(CHANGELOG, text);
        let refused = repo.changelog("check --base-ref main --pr 7").exits(1);
        refused.says(rule).says(&format!("{CHANGELOG}:{line}:"));
    }
}

#[test]
fn a_link_may_be_corrected_alone() {
    let repo = Repo::new();
    repo.edit(CHANGELOG, "pull/1", "pull/11");
    repo.changelog("check --base-ref main --pr 7").exits(0);
}

#[test]
fn newer_entries_of_the_base_branch_are_no_deletions() {
    let repo = Repo::new();
    repo.main_moves_on(&entry("tiny-disagg", "8"));
    repo.append(&entry("tiny-single", "7"));
    repo.changelog("check --base-ref main --pr 7").exits(0);
}

#[test]
fn needs_no_valid_config() {
    let repo = Repo::new();
    repo.write(MASTER, "{{{");
    repo.append(&entry("tiny-single", "7"));
    repo.changelog("check --base-ref main").exits(0);
}

#[test]
fn what_cannot_be_compared_is_no_verdict() {
    let repo = Repo::new();
    repo.changelog("check --base-ref mian")
        .exits(2)
        .says("mian");
    let missing = repo.changelog("check --base-ref main --changelog-file log.yaml");
    missing.exits(2).says("log.yaml");
}
