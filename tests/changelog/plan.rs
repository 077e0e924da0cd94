use serde_json::{Value, json};

use super::{CHANGELOG, CONFIGS, MASTER, RECIPE, Repo, entry, history};

/// The concurrencies of the single-node jobs, multi-node jobs, and their evals.
fn points(repo: &Repo, flags: &str) -> Value {
    let plan = repo.changelog(&format!("plan --base-ref main {flags}"));
    let plan = plan.exits(0).json();
    let lists = [
        &plan["single_node"]["8k1k"],
        &plan["multi_node"]["8k1k"],
        &plan["evals"],
        &plan["multinode_evals"],
    ];
    let concs = |rows: &Value| -> Value {
        let rows = rows.as_array().into_iter().flatten();
        rows.map(|row| row["conc"].clone()).collect()
    };
    lists.into_iter().map(concs).collect()
}

#[test]
fn flags_shape_the_plan_of_the_working_tree() {
    let repo = Repo::new();
    repo.append(&entry("tiny-*", "XXX"));
    let (single, multi) = (json!([16, 32, 64]), json!([[128, 256]]));
    assert_eq!(points(&repo, ""), json!([single, multi, [32, 64], multi]));
    let trimmed = json!([[16], [[128]], [32, 64], multi]);
    assert_eq!(points(&repo, "--trim-conc"), trimmed);
    let all = json!([[], [], single, multi]);
    assert_eq!(points(&repo, "--all-evals --evals-only"), all);
}

#[test]
fn options_of_an_entry_shape_the_plan() {
    let (single, multi) = (json!([16, 32, 64]), json!([[128, 256]]));
    let repo = Repo::new();
    for (option, expected) in [
        ("evals-only: true", json!([[], [], [32, 64], multi])),
        ("all-evals: true", json!([[], [], single, multi])),
        ("no-evals: true", json!([single, multi, [], []])),
        (
            "eval-min-prefill-ep: 2",
            json!([single, multi, [32, 64], []]),
        ),
        ("scenario-type: [agentic-coding]", json!([[], [], [], []])),
        ("scenario-type: [video-generation]", json!([[], [], [], []])),
    ] {
        let new = entry("tiny-*", "7");
        repo.write(CHANGELOG, format!("{}\n{new}  {option}\n", history()));
        assert_eq!(points(&repo, ""), expected, "with {option}");
    }
}

#[test]
fn no_evals_admits_no_eval_flag() {
    let repo = Repo::new();
    repo.append(&(entry("tiny-single", "7") + "  no-evals: true\n"));
    let refused = repo.changelog("plan --base-ref main --evals-only");
    refused.exits(1).says("no-evals");
}

#[test]
fn a_retired_config_need_not_exist_and_runs_nothing() {
    let repo = Repo::new();
    repo.append(&(entry("long-gone", "7") + "  retired: true\n"));
    assert_eq!(points(&repo, ""), json!([[], [], [], []]));
}

#[test]
fn a_config_that_still_exists_cannot_be_retired() {
    let repo = Repo::new();
    repo.append(&(entry("tiny-single", "7") + "  retired: true\n"));
    let plan = repo.changelog("plan --base-ref main");
    plan.exits(1).says("is called retired, but still exists");
}

#[test]
fn two_entries_share_an_eval_that_the_dashboard_would_record_once() {
    let (single, _) = CONFIGS.split_once("tiny-disagg").unwrap();
    let twin = single.replace("tiny-single", "twin").replace(":v1", ":v2");
    for (dialect, evals) in [("legacy", 2), ("transitional", 1)] {
        let repo = Repo::new();
        repo.write("infersweep.yaml", format!("dialect: {dialect}\n"));
        repo.write(
            MASTER,
            format!("{single}{twin}").replace("16, 32, 64", "32"),
        );
        repo.append(&(entry("tiny-single", "7") + "\n" + &entry("twin", "7")));
        assert_eq!(points(&repo, "")[2], json!(vec![32; evals]), "{dialect}");
    }
}

#[test]
fn reads_a_head_that_is_not_checked_out_and_a_base_that_has_moved_on() {
    let repo = Repo::new();
    repo.main_moves_on(&entry("tiny-disagg", "8"));
    repo.edit(MASTER, "[16, 32, 64]", "[4]");
    repo.append(&entry("tiny-single", "7"));
    repo.commit();
    repo.git("checkout -q main");
    assert_eq!(points(&repo, "--head-ref topic"), json!([[4], [], [], []]));
}

#[test]
fn takes_a_new_entry_wherever_it_stands() {
    let repo = Repo::new();
    let text = format!("{}{}", entry("tiny-disagg", "7"), history());
    let text = text.replace("\n  \n", "\n").replace('\n', "\r\n");
    repo.write(CHANGELOG, format!("\u{feff}{}", text.trim_end()));
    assert_eq!(points(&repo, "")[1], json!([[128, 256]]));
}

#[test]
fn refuses_with_the_place_and_the_cause() {
    let good = format!("{}\n{}", history(), entry("tiny-single", "7"));
    let repo = Repo::new();
    for (text, cause) in [
        (history(), "no new entry"),
        (good.replace("Tune first", "Tuned"), "yaml:4"),
        (
            good.replace("- tiny-single", "- tiny-singel"),
            "`tiny-single`",
        ),
        (good.replace("- tiny-single", "- tiny-?ingle"), "yaml:14"),
        (good.replace("- tiny-single", "- huge-*"), "huge-*"),
        (good.replace("\"Tune tiny-single\"", "Tune: it"), "yaml:16"),
    ] {
        repo.write(CHANGELOG, text);
        let refused = repo.changelog("plan --base-ref main").exits(1).says(cause);
        assert_eq!(refused.stdout, "");
    }
}

fn appending(edits: &[(&str, &str)], key: &str) -> Repo {
    let repo = Repo::new();
    edits.iter().for_each(|(a, b)| repo.edit(MASTER, a, b));
    repo.append(&(entry(key, "7") + "  append-only: true\n"));
    repo
}

#[test]
fn append_only_runs_just_the_new_points() {
    let wider = "[16, 32, 64, 8] }\n      - { tp: 4, conc-list: [16] }";
    let edits = [
        ("[16, 32, 64] }", wider),
        ("[128, 256]", "[512, 128, 256, 1]"),
    ];
    let repo = appending(&edits, "tiny-*");
    assert_eq!(points(&repo, ""), json!([[8, 16], [[512, 1]], [], []]));

    repo.edit(RECIPE, "path: tiny", "path: other");
    let warned = repo.changelog("plan --base-ref main").exits(0);
    warned.says("recipe.model.path from tiny to other");
}

#[test]
fn append_only_refuses_anything_else() {
    let more = ("[16, 32, 64]", "[16, 32, 64, 128]");
    let other_lengths = "    - isl: 1024\n      osl: 1024\n      search-space:\n      \
        - { tp: 2, conc-list: [4] }\n\ntiny-disagg:";
    for (edits, cause) in [
        (&[][..], "adds no point"),
        (&[("[16, 32, 64]", "[16, 64, 128]")], "concurrency 32"),
        (&[more, ("openai:v1", "openai:v2")], "removes or alters"),
        (&[more, ("[128, 256]", "[128]")], "tiny-disagg"),
        (&[("\ntiny-disagg:", other_lengths)], "no curve"),
    ] {
        let repo = appending(edits, "tiny-single");
        repo.changelog("plan --base-ref main").exits(1).says(cause);
    }
    let repo = appending(&[more], "tiny-single");
    let flagged = repo.changelog("plan --base-ref main --all-evals");
    flagged.exits(1).says("--all-evals");
    repo.append(&entry("tiny-disagg", "7"));
    repo.changelog("plan --base-ref main")
        .exits(1)
        .says("share");
}
