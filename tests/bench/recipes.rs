//! A recipe's load, against a simulator that is already running.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tempfile::TempDir;

use super::{records, sim};
use crate::support::{self, Ran, Sim, infersweep, read_json, wait_until, write};

/// A folder with a recipe that puts this load on a recording simulator.
fn recipe(load: &str) -> (TempDir, Sim) {
    let dir = TempDir::new().unwrap();
    let record = dir.path().join("record.jsonl");
    let sim = sim(&format!("--record-bodies --record {}", record.display()));
    let url = &sim.url;
    let recipe = format!(
        "schema: 2\nengine: {{type: endpoint, base_url: \"{url}\"}}\nroles: {{agg: {{gpus: 1}}}}\n\
         benchmark: {{use_chat_template: false, num_warmup_mult: 0, {load}}}\n"
    );
    write(dir.path(), "recipe.yaml", recipe);
    (dir, sim)
}

const RUN: [&str; 4] = ["run", "recipe.yaml", "--out", "out"];

#[test]
fn a_recipes_ignore_eos_overrules_a_row() {
    for stated in [true, false] {
        let (dir, _sim) = recipe(&format!(
            "concurrencies: [1], num_prompts: 1, dataset_path: rows.jsonl, ignore_eos: {stated}"
        ));
        let row = serde_json::json!({"prompt": "a", "output_tokens": 4, "ignore_eos": !stated});
        write(dir.path(), "rows.jsonl", row.to_string());
        Ran::from(infersweep(dir.path(), &RUN).output().unwrap()).exits(0);
        let seen = || records(&dir.path().join("record.jsonl"));
        wait_until("the request is recorded", || seen().len() == 1);
        let body = seen()[0]["body"].to_string();
        assert_eq!(body.contains("ignore_eos"), stated, "{body}");
    }
}

#[test]
fn a_file_s_prompts_are_not_recorded_under_a_stated_length() {
    let (dir, _sim) =
        recipe("concurrencies: [1], num_prompts: 1, dataset_path: p.txt, isl: 8192, osl: 4");
    write(dir.path(), "p.txt", "a\n");
    Ran::from(infersweep(dir.path(), &RUN).output().unwrap()).exits(0);
    let text = std::fs::read(dir.path().join("out/agg_bmk.json")).unwrap();
    let record = &serde_json::from_slice::<serde_json::Value>(&text).unwrap()[0];
    assert_eq!((&record["isl"], &record["osl"]), (&0.into(), &4.into()));
    assert_eq!(record["infersweep"]["params"]["dataset"], "p.txt");
}

#[test]
fn points_take_different_rows_of_a_file_and_store_no_header() {
    let (dir, _sim) = recipe(
        "concurrencies: [1, 2], num_prompts: 2, chat: true, dataset_path: prompts.txt, osl: 4, \
         extra_body: {ignore_eos: null}, headers: {x-team: $TEAM}",
    );
    write(dir.path(), "prompts.txt", "a\nb\nc\nd\n");
    let mut command = infersweep(dir.path(), &RUN);
    Ran::from(command.env("TEAM", "made-up-team").output().unwrap()).exits(0);
    let seen = || records(&dir.path().join("record.jsonl"));
    wait_until("all requests are recorded", || seen().len() == 4);
    let bodies: std::collections::BTreeSet<_> =
        seen().iter().map(|it| it["body"].to_string()).collect();
    assert!(
        bodies.len() == 4 && bodies.iter().all(|body| !body.contains("ignore_eos")),
        "{bodies:?}"
    );
    assert!(
        seen()
            .iter()
            .all(|it| it["headers"]["x-team"] == "made-up-team")
    );
    let mut search = std::process::Command::new("grep");
    let search = search
        .args(["-r", "made-up-team", "out"])
        .current_dir(dir.path());
    Ran::from(search.output().unwrap()).exits(1);
}

#[test]
fn a_point_with_a_passing_stall_is_measured_again_and_both_are_kept() {
    let (dir, sim) = recipe("concurrencies: [2], isl: 16, osl: 20, duration: 3");
    let mut command = infersweep(dir.path(), &RUN);
    let run = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("requests are answered", || {
        records(&dir.path().join("record.jsonl")).len() > 4
    });
    let engine = Pid::from_child(&sim.process.0);
    kill_process(engine, Signal::STOP).unwrap();
    std::thread::sleep(Duration::from_secs(4));
    kill_process(engine, Signal::CONT).unwrap();
    Ran::from(run.wait_with_output().unwrap())
        .exits(0)
        .says("was measured again");

    let record = support::records(&dir.path().join("out")).remove(0);
    let first = &record["infersweep"]["first_measurement"];
    assert_eq!(first["doubts"], json!(["stalled"]));
    let job = std::fs::read_dir(dir.path().join("out/jobs"))
        .unwrap()
        .next()
        .unwrap();
    let kept = read_json(job.unwrap().path().join(first["file"].as_str().unwrap()));
    assert!(kept["infersweep"]["doubts"].to_string().contains("stalled"));
}

#[test]
fn a_timed_trace_is_replayed_under_a_limit_that_the_recipe_must_give() {
    let row = |at: u32| json!({"timestamp": at, "input_length": 8, "output_length": 2});
    let trace = format!("{}\n{}", row(0), row(1000));
    let (dir, _sim) = recipe("dataset_path: t.jsonl, speed: 2");
    write(dir.path(), "t.jsonl", &trace);
    support::run(dir.path(), &RUN).says("needs a limit on the requests at once");

    let (dir, _sim) = recipe("dataset_path: t.jsonl, speed: 2, concurrencies: [64]");
    write(dir.path(), "t.jsonl", &trace);
    let path = dir.path().join("recipe.yaml");
    let with_usual_warm_ups = std::fs::read_to_string(&path)
        .unwrap()
        .replace("num_warmup_mult: 0, ", "");
    std::fs::write(path, with_usual_warm_ups).unwrap();
    support::run(dir.path(), &RUN).exits(0);
    let record = support::records(&dir.path().join("out")).remove(0);
    let requests = &record["infersweep"]["requests"];
    assert_eq!(
        json!([requests["sent"], requests["warmups"]]),
        json!([2, 0])
    );
}

#[test]
fn out_leaves_labelled_results_and_a_report() {
    let (dir, sim) = (TempDir::new().unwrap(), sim(""));
    let flags = format!(
        "{} --max-concurrency 1,2 --out results --name my/server --gpus 2",
        super::SMALL
    );
    super::bench(dir.path(), &sim.url, &flags)
        .exits(0)
        .says("report.html");
    let page = std::fs::read_to_string(dir.path().join("results/report.html")).unwrap();
    assert!(page.contains("my/server") || page.contains("my\\/server"));
    assert_eq!(
        std::fs::read_dir(dir.path().join("results"))
            .unwrap()
            .count(),
        3
    );
}

#[test]
fn a_bad_prompt_file_or_header_stops_the_run_before_any_job() {
    let (dir, _sim) = recipe("concurrencies: [1], dataset_path: p.jsonl");
    write(dir.path(), "p.jsonl", "{\"prompt\": \"a\"}\n{}");
    support::run(dir.path(), &RUN)
        .exits(2)
        .says("p.jsonl: line 2");
    let (dir, _sim) =
        recipe("concurrencies: [1], isl: 8, osl: 2, headers: {x-team: $NO_SUCH_TEAM}");
    support::run(dir.path(), &RUN)
        .says("NO_SUCH_TEAM")
        .says("nothing was started");
}
