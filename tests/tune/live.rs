use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Background, infersweep, needed, read_json, records, run, wait_until, write};

/// Four simulated set-ups. Two die at their first request, and the two slow ones miss 7 tok/s.
/// Their steps are long beside the delays of a busy machine.
pub const RECIPE: &str = r#"
engine: sim
roles: {agg: {args: {step-ms: "{step}", sequence-ms: 8, crash-after-requests: "{lasts}"}}}
benchmark: {isl: 16, osl: 5, concurrencies: [1, 4, 32], num_prompts_mult: 5, num_warmup_mult: 1}
sweep: {step: [40, 200], lasts: [0, 1000000]}
"#;

const TUNE: [&str; 8] = [
    "tune",
    "toy.yaml",
    "--out",
    "out",
    "--slo",
    "median_intvty=7",
    "--format",
    "json",
];

fn with_recipe(recipe: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    write(dir.path(), "toy.yaml", recipe);
    dir
}

fn jobs(dir: &Path) -> Vec<String> {
    serde_json::from_value(read_json(dir.join("out/run.json"))["jobs"].clone()).unwrap()
}

#[test]
fn a_search_gets_past_crashes_confirms_its_winner_and_writes_its_recipe() {
    let dir = with_recipe(RECIPE);
    let tuned = run(dir.path(), &TUNE)
        .exits(0)
        .says("shares the engines")
        .json();
    let winner = &tuned["answer"][0];
    assert_eq!(
        winner["params"],
        json!({"lasts": 1000000, "step": 40}),
        "{tuned}"
    );
    assert_eq!(winner["measurements"], 2);
    assert!(winner["median_intvty"].as_f64().unwrap() >= 7.0, "{tuned}");
    assert!(
        (5..32).contains(&winner["conc"].as_u64().unwrap()),
        "{tuned}"
    );
    assert_eq!(read_json(dir.path().join("out/answer.json")), tuned);

    let (names, published) = (jobs(dir.path()), records(&dir.path().join("out")));
    assert!(
        tuned["probes"].as_u64().unwrap() > 0 && names.iter().any(|name| name.contains("_probe"))
    );
    let is_of_a_probe = |record: &Value| {
        record["infersweep"]["job"]
            .as_str()
            .unwrap()
            .contains("_probe")
    };
    assert!(!published.iter().any(is_of_a_probe));

    // A finished search has nothing left to do, and tries no crashed set-up again.
    let resumed = run(dir.path(), &["resume", "out"])
        .exits(0)
        .says("The best set-up within median_intvty ≥ 7");
    assert!(!resumed.stderr.contains("start"), "{}", resumed.stderr);
    assert_eq!(jobs(dir.path()), names);

    run(
        dir.path(),
        &["run", winner["recipe"].as_str().unwrap(), "--out", "again"],
    )
    .exits(0);
    let again = records(&dir.path().join("again"));
    assert_eq!(
        json!([again.len(), again[0]["conc"]]),
        json!([1, winner["conc"]])
    );
}

#[test]
fn a_killed_search_resumes_with_its_results_and_its_budget() {
    let dir = with_recipe(&RECIPE.replace("[0, 1000000]", "[1000000]"));
    let mut command = infersweep(
        dir.path(),
        &["tune", "toy.yaml", "--out", "out", "--budget", "2h"],
    );
    let search = Background(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    wait_until("a second job is added", || {
        dir.path().join("out/tune.json").exists() && jobs(dir.path()).len() > 1
    });
    drop(search);
    let before = jobs(dir.path());

    // What it has spent is already more than this budget, so it only ends the step that it was at.
    let mut frozen = read_json(dir.path().join("out/tune.json"));
    assert_eq!(frozen["tuning"]["budget"]["secs"], 7200);
    let whole = frozen.to_string();
    frozen["tuning"]["budget"] = json!({"secs": 0, "nanos": 1000});
    write(dir.path(), "out/tune.json", frozen.to_string());
    run(dir.path(), &["resume", "out"]).says("the budget or the run ended first");
    assert_eq!(jobs(dir.path()), before);

    write(dir.path(), "out/tune.json", whole);
    std::fs::remove_file(dir.path().join("toy.yaml")).unwrap();
    run(dir.path(), &["resume", "out"])
        .exits(0)
        .says("The frontier:");
    assert!(jobs(dir.path()).starts_with(&before) && jobs(dir.path()).len() > before.len());
    assert_eq!(
        read_json(
            dir.path()
                .join("out/jobs")
                .join(&before[0])
                .join("state.json")
        )["attempts"],
        1
    );
}

#[test]
fn a_winner_keeps_the_files_and_the_cluster_of_its_recipe() {
    let dir = with_recipe(
        "engine: sim\nmodel: {path: weights}\ncluster: {watchdog: 20m}\n\
         benchmark: {isl: 16, osl: 8, concurrencies: [1], num_prompts_mult: 3}",
    );
    write(dir.path(), "weights/config.json", "{}");
    let tune = ["tune", "toy.yaml", "--out", "out", "--format", "json"];
    let tuned = run(dir.path(), &tune).exits(0).json();
    let winner = tuned["answer"][0]["recipe"].as_str().unwrap();
    let text = std::fs::read_to_string(winner).unwrap();
    let weights = dir.path().canonicalize().unwrap().join("weights");
    assert!(text.contains(weights.to_str().unwrap()), "{text}");
    assert!(text.contains("cluster:\n  watchdog: 20m\n"), "{text}");
    run(dir.path(), &["run", winner, "--dry-run"]).exits(0);
}

#[test]
fn flags_that_a_search_decides_itself_are_refused() {
    let dir = with_recipe(RECIPE);
    for flags in [
        &["--quick"][..],
        &["--repeat", "2"],
        &["--fresh-start"],
        &["--evals-only"],
    ] {
        run(dir.path(), &[&TUNE[..], flags].concat())
            .exits(2)
            .says("`tune` ");
    }
    assert!(!dir.path().join("out").exists());
}

#[test]
#[ignore = "needs GGUF, INFERSWEEP_MODEL and llama-server"]
fn on_llama_server_the_answer_agrees_with_the_whole_grid() {
    let recipe = json!({
        "model": {"path": needed("GGUF")},
        "engine": "llama-cpp",
        "roles": {"agg": {"args": {
            "parallel": 4, "ubatch-size": "{ubatch}", "threads": 1, "ctx-size": 1024, "cache-ram": 0, "offline": true,
        }}},
        "benchmark": {
            "isl": 32, "osl": 8, "concurrencies": [1, 2, 4], "num_prompts_mult": 4, "num_warmup_mult": 1,
            "use_chat_template": false, "tokenizer": needed("INFERSWEEP_MODEL"),
        },
        "sweep": {"ubatch": [1, 64]},
    });
    let dir = with_recipe(&recipe.to_string());
    let tune = [
        "tune",
        "toy.yaml",
        "--out",
        "out",
        "--slo",
        "median_intvty=0.1",
        "--format",
        "json",
    ];
    let tuned = run(dir.path(), &tune).exits(0).json();
    let (answer, searched) = (&tuned["answer"][0], records(&dir.path().join("out")));
    let agrees_with_a_grid = |out: &str| {
        let ran = run(dir.path(), &["run", "toy.yaml", "--out", out]).exits(0);
        let grid = records(&dir.path().join(out));
        let best = grid
            .iter()
            .max_by(|a, b| throughput(a).total_cmp(&throughput(b)))
            .unwrap();
        // Busy cores blur the concurrencies, but not reading a prompt one token at a time.
        assert_eq!(answer["params"], best["infersweep"]["params"]);
        let (gap, noise) = (apart(answer, best), noise(&searched, &grid));
        eprintln!("{tuned}\n{}gap {gap:.3}, noise {noise:.3}", ran.stdout);
        gap <= noise.max(0.02)
    };
    // A quiet spell can favour one point of a grid, but not of three grids in a row.
    assert!(["a", "b", "c"].into_iter().any(agrees_with_a_grid));
}

fn throughput(point: &Value) -> f64 {
    point["tput_per_gpu"].as_f64().unwrap()
}

/// The share by which the greater throughput exceeds the lesser.
fn apart(a: &Value, b: &Value) -> f64 {
    (throughput(a) / throughput(b)).ln().abs().exp_m1()
}

/// How far apart two runs are at most on a point that both measured.
fn noise(ours: &[Value], theirs: &[Value]) -> f64 {
    let point = |record: &Value| json!([record["infersweep"]["params"], record["conc"]]);
    let pairs = ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b)));
    let repeats = pairs.filter(|(a, b)| point(a) == point(b));
    repeats.map(|(a, b)| apart(a, b)).fold(0.0, f64::max)
}
