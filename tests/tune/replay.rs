use serde_json::{Value, json};
use tempfile::TempDir;

use super::{grid, with};
use crate::support::{Ran, run, write};

const SLO: [&str; 2] = ["--slo", "median_intvty=70"];

fn replay(records: &[Value], flags: &[&str]) -> Ran {
    let dir = TempDir::new().unwrap();
    write(dir.path(), "records.json", json!(records).to_string());
    run(
        dir.path(),
        &[&["tune", "--replay", "records.json"], flags].concat(),
    )
}

fn replay_json(records: &[Value], flags: &[&str]) -> Value {
    replay(records, &[flags, &["--format", "json"]].concat())
        .exits(0)
        .json()
}

#[test]
fn the_best_point_is_found_without_a_look_at_the_others() {
    let records = grid(&[1, 2, 4, 8]);
    let tuned = replay_json(&records, &SLO);
    let figure = |record: &Value, name: &str| record[name].as_f64().unwrap();
    let within = records
        .iter()
        .filter(|it| figure(it, "median_intvty") >= 70.0);
    let best = within
        .map(|it| figure(it, "tput_per_gpu"))
        .fold(0.0, f64::max);
    assert_eq!(tuned["answer"][0]["tput_per_gpu"], best);
    assert!(figure(&tuned, "gpu_hours") < figure(&tuned, "grid_gpu_hours"));

    let measured = tuned["measured"].as_array().unwrap();
    let skipped = tuned["skipped"].as_array().unwrap().iter();
    assert_eq!(
        skipped
            .map(|it| it["concs"].as_array().unwrap().len())
            .sum::<usize>()
            + measured.len(),
        records.len()
    );
    let spoil = |(index, record): (usize, &Value)| match measured.contains(&json!(index)) {
        true => record.clone(),
        false => with(record.clone(), json!({"tput_per_gpu": 1e6})),
    };
    let spoilt: Vec<_> = records.iter().enumerate().map(spoil).collect();
    assert_eq!(replay_json(&spoilt, &SLO)["measured"], tuned["measured"]);
}

#[test]
fn inputs_may_follow_the_limits() {
    let dir = TempDir::new().unwrap();
    write(dir.path(), "records.json", json!(grid(&[1, 2])).to_string());
    write(dir.path(), "toy.yaml", super::RECIPE);
    let slo = ["--slo", "median_intvty=70", "median_ttft=1s"];
    let line = |command, rest: &[&str]| run(dir.path(), &[&[command][..], &slo, rest].concat());
    line("report", &["records.json"])
        .exits(0)
        .says("median_intvty ≥ 70 and median_ttft ≤ 1 s");
    write(dir.path(), "old/tp=1.json", json!(grid(&[1])).to_string());
    line("report", &["old/tp=1.json"]).exits(0);
    line("tune", &["toy.yaml", "--dry-run"]).exits(0);
    run(dir.path(), &["tune", "--slo", "toy.yaml"])
        .exits(2)
        .says("`toy.yaml` is not a limit");
}

#[test]
fn a_limit_on_another_metric_holds_and_one_without_a_figure_is_refused() {
    let records = grid(&[1, 2, 4, 8]);
    let answer = &replay_json(&records, &["--slo", "median_ttft=60ms"])["answer"][0];
    assert_eq!(
        json!([answer["topology"], answer["conc"]]),
        json!(["TP2", 32])
    );
    replay(&records, &["--slo", "p99_ttft=1s"])
        .exits(2)
        .says("no figure for p99_ttft");
    replay(&records, &["--slo", "median_intvty=9000"])
        .exits(1)
        .says("No point of toy at 1k1k was measured within");
}

#[test]
fn each_load_gets_its_own_frontier_within_the_budget() {
    let longer = grid(&[2, 4])
        .into_iter()
        .map(|it| with(it, json!({"isl": 1100})));
    let records: Vec<_> = grid(&[2, 4]).into_iter().chain(longer).collect();
    let tuned = replay_json(&records, &["--budget", "80m", "--startup", "300s"]);
    let loads: std::collections::BTreeSet<_> = tuned["answer"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["load"].as_str())
        .collect();
    assert_eq!(loads.len(), 2);
    assert!(tuned["gpu_hours"].as_f64().unwrap() < 1.4, "{tuned}");
    replay(&records, &["--budget", "80m", "--startup", "300s"])
        .says("The frontier:")
        .says("the budget or the run ended first")
        .says("The budget ran out with");
}

#[test]
fn a_client_bound_answer_is_marked_and_a_stalled_point_is_no_answer() {
    let marked = |audit: Value| -> Vec<_> {
        let mark = |it| with(it, json!({"infersweep": audit}));
        grid(&[2]).into_iter().map(mark).collect()
    };
    let bound = marked(json!({"client_bound": true}));
    assert_eq!(
        replay_json(&bound, &SLO)["answer"][0]["doubts"],
        json!(["client-bound"])
    );
    replay(&bound, &SLO).says("once, client-bound");
    replay(&marked(json!({"doubts": [{"id": "stalled"}]})), &SLO)
        .exits(1)
        .says("could not be trusted");
}

#[test]
fn guessed_costs_do_not_end_a_search_after_a_crash_and_a_given_start_must_fit() {
    let mut records = grid(&[1, 2]);
    for record in &mut records[..6] {
        record["tput_per_gpu"] = Value::Null;
    }
    // The crash takes 600 GPU-seconds, and the other start is only assumed to need more than is left.
    replay(&records, &["--budget", "15m"]).exits(0);
    replay(&records, &["--budget", "5m", "--startup", "10m"])
        .exits(1)
        .says("0 measurements");
}

#[test]
fn what_cannot_be_searched_is_refused() {
    replay(&[], &[]).exits(2).says("nothing to tune");
    replay(&grid(&[1]), &["--budget", "20"])
        .exits(2)
        .says("write it like 90s");
    replay(&grid(&[1]), &["--simulate"])
        .exits(2)
        .says("cannot be used with");
}

#[test]
fn a_folder_of_a_load_generator_is_searched_if_it_names_its_gpus() {
    let dir = TempDir::new().unwrap();
    let tune = |gpus: Value| {
        for (conc, tpot_ms) in [(4, 10.0), (16, 20.0)] {
            let rate = f64::from(conc) * 1000.0 / tpot_ms;
            let raw = json!({
                "model_id": "toy", "gpus": gpus, "max_concurrency": conc, "completed": 100,
                "total_input_tokens": 10_000, "total_output_tokens": 10_000,
                "output_throughput": rate, "total_token_throughput": 2.0 * rate,
                "median_tpot_ms": tpot_ms, "median_ttft_ms": tpot_ms,
            });
            write(dir.path(), &format!("{conc}.json"), raw.to_string());
        }
        run(
            dir.path(),
            &[&["tune", "--replay", ".", "--format", "json"], &SLO[..]].concat(),
        )
    };
    tune(Value::Null).exits(2).says("--gpus N");
    let tuned = tune(json!("2")).exits(0).json();
    assert_eq!(tuned["answer"][0]["tput_per_gpu"], 400.0);
}
