//! Which crate may depend on which. The table in `docs/architecture.md` is the rule.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use crate::support::{Ran, repository};

fn cargo(args: &[&str]) -> Ran {
    let output = Command::new(env!("CARGO"))
        .current_dir(repository(""))
        .args(args)
        .env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION")
        .output();
    Ran::from(output.unwrap()).exits(0)
}

#[test]
fn each_crate_uses_only_the_crates_of_its_row() {
    let page = std::fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let rows = page
        .split("## Crates")
        .nth(1)
        .unwrap()
        .lines()
        .filter(|row| row.starts_with("| `"));
    let mut allowed: BTreeMap<&str, BTreeSet<&str>> = rows
        .map(|row| row.split('|').map(str::trim).collect::<Vec<_>>())
        .map(|cells| (cells[1].trim_matches('`'), cells[3].split(", ").collect()))
        .collect();

    let metadata = cargo(&["metadata", "--format-version", "1", "--no-deps"]).json();
    let short = |named: &serde_json::Value| {
        named["name"]
            .as_str()
            .unwrap()
            .strip_prefix("infersweep-")
            .map(str::to_owned)
    };
    for package in metadata["packages"].as_array().unwrap() {
        let Some(name) = short(package) else { continue };
        let row = allowed
            .remove(name.as_str())
            .unwrap_or_else(|| panic!("{name} has no row"));
        for used in package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(short)
        {
            assert!(row.contains(used.as_str()), "{name} may not use {used}");
        }
    }
    assert!(allowed.is_empty(), "rows without a crate: {allowed:?}");
}

#[test]
fn the_planning_crates_pull_in_no_runtime_network_or_tokenizer() {
    for name in ["config-model", "matrix", "changelog", "checks", "slurm"] {
        let package = format!("infersweep-{name}");
        let tree = cargo(&[
            "tree",
            "--offline",
            "-e",
            "normal",
            "--prefix",
            "none",
            "-p",
            &package,
        ]);
        let used: BTreeSet<_> = tree
            .stdout
            .lines()
            .filter_map(|l| l.split(' ').next())
            .collect();
        assert!(used.contains("thiserror"), "{}", tree.stdout);
        for heavy in [
            "tokio",
            "mio",
            "hyper",
            "ureq",
            "rustls",
            "socket2",
            "tokenizers",
        ] {
            assert!(!used.contains(heavy), "{name} pulls in {heavy}");
        }
    }
}
