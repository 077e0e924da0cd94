//! InferenceX's real history, against the answers of its own programs.

use std::path::Path;

use serde_json::Value;

use super::{CHANGELOG, changelog};
use crate::support::{git, history, shared, shared_lines, write};

fn text<'a>(case: &'a Value, key: &str) -> &'a str {
    case[key].as_str().unwrap()
}

fn replay(dir: &Path, case: &Value) {
    let (base, head) = (text(case, "base"), text(case, "head"));
    let refs = format!("--base-ref {base} --head-ref {head}");
    let flags = case["flags"].as_array().unwrap().iter();
    let flags: Vec<_> = flags.map(|flag| flag.as_str().unwrap()).collect();

    let words = format!(
        "plan {refs} --changelog-file {CHANGELOG} {}",
        flags.join(" ")
    );
    let plan = changelog(dir, &words);
    match case["plan"].get("output") {
        Some(expected) => assert!(plan.exits(0).json() == *expected, "{words}"),
        None => assert_eq!(plan.code, Some(1), "{words}"),
    }
    // The verdict does not depend on the flags.
    if flags.is_empty() {
        let pr = case["pr"].as_u64().map(|pr| format!("--pr {pr}"));
        let check = changelog(dir, &format!("check {refs} {}", pr.unwrap_or_default()));
        let expected = i32::from(!case["violation"].is_null());
        assert_eq!(check.code, Some(expected), "{refs}\n{}", check.stdout);
    }
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn plans_and_verdicts_are_upstream_s() {
    let cases = shared_lines("inferencex/changelog.jsonl.gz");
    assert_eq!(cases.len(), 281);
    let clone = history("main");
    std::thread::scope(|scope| {
        for half in cases.chunks(cases.len().div_ceil(2)) {
            scope.spawn(|| half.iter().for_each(|case| replay(clone.path(), case)));
        }
    });
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn the_threads_plan_their_jobs_and_evals() {
    let clone = history("main");
    for (head, flags, expected) in [
        ("pr-2238", "", (4, 4)),
        ("pr-2362", "", (5, 5)),
        ("pr-2137", "--allow kv-metadata", (6, 3)),
    ] {
        let words = format!("plan --base-ref {head}~ --head-ref {head} {flags}");
        let plan = changelog(clone.path(), &words).exits(0).json();
        let count = |rows: &Value| rows.as_array().unwrap().len();
        let jobs = plan["multi_node"].as_object().unwrap().values().map(count);
        assert_eq!((jobs.sum(), count(&plan["multinode_evals"])), expected);
    }
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn the_stripped_line_of_2238_is_found_fixed_and_merged() {
    let clone = history("wip-2238-swept");
    let dir = clone.path();
    let at = |tag: &str| git(dir, &["show", &format!("{tag}:{CHANGELOG}")]);
    let read = |name: &str| std::fs::read_to_string(dir.join(name)).unwrap();

    let check = "check --base-ref pr-2237 --pr 2238";
    let refused = changelog(dir, check).exits(1);
    refused.says("perf-changelog.yaml:4862").says("··⏎");
    changelog(dir, "fix --base-ref pr-2237 --pr 2238").exits(0);
    changelog(dir, check).exits(0);
    assert!(read(CHANGELOG).starts_with(&at("pr-2237")));

    for tag in ["pr-2237", "wip-2238-swept", "pr-2360"] {
        write(dir, tag, at(tag));
    }
    changelog(dir, "merge pr-2237 wip-2238-swept pr-2360 --pr 2238").exits(0);
    assert!(read("wip-2238-swept") == at("wip-2238-signed"));
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn the_later_layout_s_entries_are_planned() {
    let dir = tempfile::TempDir::new().unwrap();
    let dir = dir.path();
    git(dir, &["init", "-q"]);
    let samples = format!("--work-tree={}", shared("inferencex/later").display());
    git(dir, &[&samples, "add", "."]);
    git(dir, &["commit", "-q", "-m", "samples"]);
    git(dir, &["checkout", "-q", "."]);

    let path = format!("inferencex-e2e/{CHANGELOG}");
    let old = std::fs::read_to_string(dir.join(&path)).unwrap();
    let rest = "  description: [x]\n  pr-link: XXX\n";
    let new = format!(
        "{old}\n- config-keys: [qwen3.5-fp8-b200-sglang]\n{rest}  no-evals: true\n\n\
         - config-keys: [gone]\n{rest}  retired: true\n"
    );
    write(dir, &path, new);
    for start in [dir, &dir.join("inferencex-e2e")] {
        changelog(start, "check --base-ref main --pr 1").exits(0);
        let words = format!("plan --base-ref main --changelog-file {CHANGELOG}");
        let plan = changelog(start, &words).exits(0).json();
        assert_eq!(plan["single_node"]["8k1k"].as_array().unwrap().len(), 16);
        assert_eq!(plan["evals"], serde_json::json!([]));
    }
}
