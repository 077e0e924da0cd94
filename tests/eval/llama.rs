//! Evals of a real engine: llama.cpp's server with a small model.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::only_file;
use crate::support::{
    Background, Ran, infersweep, needed, read_json, repository, run, shared, shared_lines,
    wait_until, write,
};

/// Starts `llama-server` on a free port, and gives its URL once the model is loaded.
fn llama_server(dir: &TempDir) -> (Background, String) {
    let path = dir.path().join("llama.log");
    let log = std::fs::File::create(&path).unwrap();
    let flags =
        "--host 127.0.0.1 --port 0 -t 1 -tb 1 -np 1 -c 1024 --cache-ram 0 --no-ui --offline";
    let mut command = Command::new("llama-server");
    command.args(flags.split(' ')).arg("-m").arg(needed("GGUF"));
    command.stdout(log.try_clone().unwrap()).stderr(log);
    let mut server = Background(
        command
            .spawn()
            .expect("this test needs llama-server on PATH"),
    );
    let mut url = None;
    wait_until("llama-server listens", || {
        let log = std::fs::read_to_string(&path).unwrap();
        assert!(server.0.try_wait().unwrap().is_none(), "{log}");
        let announced = log
            .split_once("listening on ")
            .and_then(|(_, rest)| rest.split_once('\n'));
        url = announced.map(|(url, _)| url.trim().to_owned());
        url.is_some()
    });
    (server, url.unwrap())
}

/// GSM8K's questions with one worked example, which the server then has in its prompt cache. Five
/// that differ for each question would take minutes to read on a CPU.
fn real_questions(dir: &TempDir) -> PathBuf {
    let questions = std::fs::read(shared("evals/gsm8k/test.jsonl")).unwrap();
    let examples = shared_lines("evals/gsm8k/train.jsonl.gz");
    write(dir.path(), "data/test.jsonl", questions);
    write(dir.path(), "data/train.jsonl", examples[0].to_string());
    dir.path().join("data")
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED, GGUF and llama-server"]
fn twenty_real_questions_are_scored() {
    let dir = TempDir::new().unwrap();
    let (_server, url) = llama_server(&dir);
    let data = real_questions(&dir);
    let flags = "eval run --limit 20 --concurrency 2 --max-tokens 16 --out out --base-url";
    let args = flags
        .split(' ')
        .chain([&url, "--eval-data", data.to_str().unwrap()]);
    run(dir.path(), &args.collect::<Vec<_>>())
        .exits(0)
        .says("20 of 1319 questions")
        .says("of 20 replies were truncated");

    let out = dir.path().join("out");
    let results = read_json(only_file(&out, "results_"));
    let replies = &results["infersweep"]["replies"];
    assert_eq!(
        json!([replies["total"], replies["empty"], results["simulated"]]),
        json!([20, 0, null])
    );
    let samples = std::fs::read_to_string(only_file(&out, "samples_")).unwrap();
    let samples: Vec<Value> = samples
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let with_number = samples[20..]
        .iter()
        .filter(|s| s["filtered_resps"][0] != "[invalid]");
    assert!(with_number.count() >= 5, "the model answers in numbers");

    // 135 million parameters are far from 90%.
    run(dir.path(), &["eval", "gate", "out"])
        .exits(1)
        .says("FAIL gsm8k strict-match");
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED, GGUF and llama-server"]
fn the_llama_cpp_example_measures_a_curve_and_scores_real_questions() {
    needed("GGUF");
    let dir = TempDir::new().unwrap();
    let (project, data) = (repository("examples/llama-cpp"), real_questions(&dir));
    let mut command = infersweep(dir.path(), &["run", "--out", "out", "--project"]);
    command.arg(project).arg("--eval-data").arg(data);
    Ran::from(command.output().unwrap()).exits(0);

    let points = read_json(dir.path().join("out/agg_bmk.json"));
    let points = points.as_array().unwrap();
    let shapes: Vec<_> = points
        .iter()
        .map(|p| [&p["conc"], &p["isl"], &p["osl"]])
        .collect();
    assert_eq!(
        json!(shapes),
        json!([[1, 32, 16], [2, 32, 16], [4, 32, 16]])
    );
    for point in points {
        assert!(point["tput_per_gpu"].as_f64().unwrap() > 0.0, "{point}");
        assert_ne!(point["simulated"], true);
    }
    let evals = read_json(dir.path().join("out/agg_eval_all.json"));
    assert_eq!(
        json!([evals[0]["task"], evals[0]["n_eff"], evals[1]]),
        json!(["gsm8k", 3, null])
    );
}
