//! Seeded properties of the byte-level rules, over changelogs that are damaged at random.

#![cfg(test)]

use infersweep_changelog::{Change, Repository, Versions, merge};
use infersweep_source::Tree;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const REPOSITORY: &str = "https://github.com/SemiAnalysisAI/InferenceX";

fn entry(name: &str, pr: u32) -> String {
    format!(
        "- config-keys:\n    - {name}\n  description:\n    - \"About {name}\"\n  \
         pr-link: {REPOSITORY}/pull/{pr}\n"
    )
}

/// Up to four entries, with the odd spacing of a real history.
fn history() -> impl Strategy<Value = String> {
    let gaps = prop::collection::vec(select(&["", "\n", "  \n", "\n\n", "  \n\n"]), 1..5);
    gaps.prop_map(|gaps| {
        let entries = (1..).zip(gaps);
        (entries.map(|(pr, gap)| entry(&format!("old-{pr}"), pr) + gap)).collect()
    })
}

fn appended(history: &str, entry: &str) -> String {
    let gap = if history.ends_with("\n\n") { "" } else { "\n" };
    format!("{history}{gap}{entry}")
}

/// Each edit replaces up to two bytes somewhere with a troublesome piece.
fn edits() -> impl Strategy<Value = Vec<(Index, usize, &'static [u8])>> {
    const PIECES: &[&[u8]] = &[
        b"",
        b"\n",
        b" ",
        b"\r",
        b"\t",
        b"\0",
        b"\xff",
        b"#",
        b"- ",
        b"\n- ",
        b"x",
        b"\"",
        b": ",
        b"\n<<<<<<< a\n",
        b"\n=======\n",
        b"\xef\xbb\xbf",
        b"\n  pr-link: XXX\n",
        b"&a ",
        b"*a",
    ];
    prop::collection::vec((any::<Index>(), 0..3usize, select(PIECES)), 1..4)
}

fn damaged(text: &str, edits: &[(Index, usize, &[u8])]) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (at, length, piece) in edits {
        let at = at.index(bytes.len());
        bytes.splice(at..bytes.len().min(at + length), piece.iter().copied());
    }
    bytes
}

fn change(base: &str, head: Vec<u8>) -> Change {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("perf-changelog.yaml"), base).unwrap();
    let tree = Tree::folder(folder.path());
    (Change::between(tree.clone(), tree).unwrap()).with_changelog(head)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn only_an_intact_history_passes(base in history(), edits in edits()) {
        let good = appended(&base, &entry("new", 9));
        prop_assert!(change(&base, good.clone().into()).check(Some(9)).is_empty());
        let head = damaged(&good, &edits);
        let change = change(&base, head.clone());
        let findings = change.check(Some(9));
        prop_assert_eq!(findings.to_string().is_empty(), findings.is_empty());
        if findings.is_empty() {
            prop_assert!(head.starts_with(appended(&base, "- config-keys:").as_bytes()));
            prop_assert!(change.new_entries().is_ok());
        }
    }

    #[test]
    fn a_fix_restores_history_once_and_for_all(base in history(), edits in edits()) {
        let head = damaged(&appended(&base, &entry("new", 9)), &edits);
        if let Ok(fixed) = change(&base, head).fix(Some(9)) {
            prop_assert!(fixed.bytes.starts_with(base.as_bytes()));
            let again = change(&base, fixed.bytes.clone()).fix(Some(9)).unwrap();
            prop_assert_eq!(String::from_utf8(again.bytes), String::from_utf8(fixed.bytes));
            prop_assert_eq!(again.repairs, []);
        }
    }

    #[test]
    fn a_merge_keeps_every_line_of_both_sides(base in history(), edits in edits()) {
        let main = appended(&base, &entry("theirs", 8));
        let branch = damaged(&appended(&base, &entry("ours", 9)), &edits);
        let versions = Versions { base: base.as_bytes(), branch: &branch, main: main.as_bytes() };
        if let Ok(merged) = merge(versions, &Repository::new(REPOSITORY), None) {
            let merged = String::from_utf8(merged).unwrap();
            prop_assert!(merged.starts_with(&main));
            for line in String::from_utf8(branch).unwrap().trim_start_matches('\u{feff}').lines() {
                prop_assert!(merged.contains(line.trim()), "{line:?} is lost");
            }
        }
    }
}
