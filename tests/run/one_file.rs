//! A recipe that is run alone.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{needed, read_json, records, run, write};

/// The caller may add keys, and closes the brace.
pub(super) const LOAD: &str =
    "benchmark: {isl: 16, osl: 4, concurrencies: [1, 2], num_prompts_mult: 2, num_warmup_mult: 0";

const VLLM: &str = "model: {path: 'hf:Toy/Toy-8B'}\nengine: vllm";

pub(super) fn with_recipe(text: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    write(dir.path(), "toy.yaml", text);
    dir
}

fn params(records: &[Value]) -> BTreeSet<String> {
    let params = |record: &Value| record["infersweep"]["params"].to_string();
    records.iter().map(params).collect()
}

fn job_names(run: &Path) -> BTreeSet<String> {
    let folders = fs::read_dir(run.join("jobs")).unwrap();
    folders
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[test]
fn init_and_one_run_give_three_labelled_curves() {
    let dir = TempDir::new().unwrap();
    let init = "init q --engine vllm --model Toy/Toy-8B --tp 2,4,8 --container docker";
    run(dir.path(), &Vec::from_iter(init.split(' ')))
        .exits(0)
        .says("infersweep run q/recipe.yaml");
    assert_eq!(fs::read_dir(dir.path().join("q")).unwrap().count(), 1);
    run(dir.path(), &["run", "q/recipe.yaml", "--dry-run"])
        .exits(0)
        .says("docker")
        .says("--tensor-parallel-size 8");

    let ran = run(
        dir.path(),
        &[
            "run",
            "q/recipe.yaml",
            "--simulate",
            "--quick",
            "--out",
            "r",
        ],
    );
    ran.exits(0)
        .says("3 jobs")
        .says("TP2")
        .says("TP4")
        .says("TP8");
    let records = records(&dir.path().join("r"));
    assert_eq!((records.len(), params(&records).len()), (12, 3));
    let jobs = dir.path().join("r/jobs");
    let has_started = |name: &&String| jobs.join(name).join("logs/agg-0.log").exists();
    assert_eq!(
        job_names(&dir.path().join("r"))
            .iter()
            .filter(has_started)
            .count(),
        3
    );
}

#[test]
fn each_engines_first_recipe_is_clean() {
    let dir = TempDir::new().unwrap();
    for (engine, program) in [
        ("vllm", "vllm serve"),
        ("sglang", "sglang.launch_server"),
        ("trtllm", "trtllm-serve"),
        ("llama-cpp", "llama-server --hf-repo"),
    ] {
        run(
            dir.path(),
            &["init", engine, "--engine", engine, "--model", "Toy/Toy-8B"],
        )
        .exits(0);
        let recipe = format!("{engine}/recipe.yaml");
        run(dir.path(), &["check", &recipe])
            .exits(0)
            .says("0 error(s), 0 warning(s)");
        run(dir.path(), &["run", &recipe, "--dry-run"])
            .exits(0)
            .says(program);
    }
}

#[test]
fn resume_measures_only_the_value_that_an_axis_has_gained() {
    let recipe = format!(
        "engine: sim\nroles: {{agg: {{args: {{max-batch: '{{seqs}}'}}}}}}\n{LOAD}}}\nsweep: {{seqs: [1, 2]}}"
    );
    let dir = with_recipe(&recipe);
    let out = dir.path().join("r");
    run(dir.path(), &["run", "toy.yaml", "--out", "r"])
        .exits(0)
        .says("seqs=2");
    assert_eq!(
        job_names(&out),
        ["toy_16_4_tp1_seqs-1".into(), "toy_16_4_tp1_seqs-2".into()].into()
    );
    let before = records(&out);

    write(
        dir.path(),
        "toy.yaml",
        recipe.replace("seqs: [1, 2]", "seqs: [4, 2, 1]"),
    );
    run(&out, &["resume", "."]).exits(0);
    let after = records(&out);
    assert_eq!((after.len(), params(&after).len()), (6, 3));
    assert!(before.iter().all(|record| after.contains(record)));
}

#[test]
fn rates_share_a_start_and_a_recipe_asks_for_its_eval() {
    let dir = with_recipe(&format!(
        "engine: sim\n{LOAD}, req_rate: [200, 400]}}\nevals: {{limit: 4}}"
    ));
    let ran = run(dir.path(), &["run", "toy.yaml", "--out", "r"]);
    ran.exits(0).says("1 start").says("4 points and 1 eval");
    assert_eq!(params(&records(&dir.path().join("r"))).len(), 2);
}

#[test]
fn a_prompt_file_gives_the_requests() {
    let dir = with_recipe(
        "engine: sim\nbenchmark: {dataset_path: p.jsonl, concurrencies: [1], num_prompts: 2, num_warmup_mult: 0}",
    );
    write(
        dir.path(),
        "p.jsonl",
        "{\"prompt\": \"name a river\", \"output_tokens\": 7}\n".repeat(2),
    );
    run(dir.path(), &["run", "toy.yaml", "--out", "r"]).exits(0);
    let job = dir
        .path()
        .join("r/jobs")
        .join(job_names(&dir.path().join("r")).first().unwrap());
    let files = fs::read_dir(job).unwrap().map(|it| it.unwrap().path());
    let results = files
        .filter(|it| it.extension().is_some_and(|end| end == "json"))
        .map(read_json);
    let totals: Vec<Value> = results
        .filter_map(|it| it.get("total_output_tokens").cloned())
        .collect();
    assert!(totals.contains(&json!(14)), "{totals:?}");
}

#[test]
fn the_simulator_takes_an_engines_size_and_batch_limit() {
    let roles = "roles: {agg: {args: {tensor-parallel-size: '{tp}', max-num-seqs: 3}}}";
    let rest = format!("{roles}\n{LOAD}}}\nsweep: {{tp: [2]}}");
    let dir = with_recipe(&format!("engine: sim\n{rest}"));
    run(dir.path(), &["run", "toy.yaml", "--out", "r"]).exits(0);
    assert_eq!(records(&dir.path().join("r"))[0]["tp"], 2);

    write(dir.path(), "toy.yaml", format!("{VLLM}\n{rest}"));
    run(dir.path(), &["run", "toy.yaml", "--simulate", "--dry-run"])
        .exits(0)
        .says("--max-batch 3");
}

#[test]
fn images_are_not_compared_without_a_container_runtime() {
    let recipe = |tags: &str| {
        let model = "model: {path: 'hf:Toy/Toy-8B', container: 'toy:{tag}'}";
        format!("{model}\nengine: vllm\n{LOAD}}}\nsweep: {{tag: {tags}}}")
    };
    let dry_run = |text: String| run(with_recipe(&text).path(), &["run", "toy.yaml", "--dry-run"]);
    dry_run(recipe("[a]")).exits(0).says("not the image toy:a");
    dry_run(recipe("[a, b]"))
        .exits(1)
        .says("no container runtime");
    dry_run(recipe("[a, b]") + "\ncluster: {container-runtime: docker}")
        .exits(0)
        .says("toy:b");
    let dir = with_recipe(&recipe("[a]"));
    std::fs::write(dir.path().join("site.yaml"), "scheduler: local").unwrap();
    run(
        dir.path(),
        &["run", "toy.yaml", "--dry-run", "--cluster", "site.yaml"],
    )
    .says("set `container-runtime` in the cluster file");
}

#[test]
fn a_swept_size_takes_only_the_gpus_that_it_uses() {
    let roles = "roles: {agg: {gpus: 4, args: {tensor-parallel-size: '{tp}'}}}";
    let dir = with_recipe(&format!(
        "{VLLM}\n{roles}\n{LOAD}}}\nsweep: {{tp: [2, 4, 8]}}"
    ));
    run(dir.path(), &["run", "toy.yaml", "--dry-run"])
        .exits(0)
        .says("use fewer GPUs")
        .says("1 node, 2 GPUs")
        .says("1 of 3 variants have sizes that can't run");
}

#[test]
fn a_secret_is_no_value_of_an_axis() {
    for (tokens, status) in [("[sesame, open]", 1), ("[$ONE, $OTHER]", 0)] {
        let axis = format!("environment: {{HF_TOKEN: '{{token}}'}}\nsweep: {{token: {tokens}}}");
        let dir = with_recipe(&format!("{VLLM}\n{LOAD}}}\n{axis}"));
        run(dir.path(), &["check", "toy.yaml"]).exits(status);
    }
}

#[test]
fn a_concurrency_has_the_limit_of_a_master_config() {
    for (concurrency, status) in [(1 << 20, 0), ((1 << 20) + 1, 1)] {
        let load = format!("benchmark: {{isl: 16, osl: 4, concurrencies: [{concurrency}]}}");
        let dir = with_recipe(&format!("{VLLM}\n{load}"));
        run(dir.path(), &["check", "toy.yaml"]).exits(status);
    }
}

#[test]
fn check_refuses_the_loads_that_run_refuses() {
    for (keys, error) in [
        ("turns: 2", "`turns` needs the chat API"),
        ("dataset_name: poems", "no data set `poems`"),
        ("headers: {x-api-key: sesame}", "would be stored"),
    ] {
        let dir = with_recipe(&format!("{VLLM}\n{LOAD}, {keys}}}"));
        run(dir.path(), &["check", "toy.yaml"]).exits(1).says(error);
        run(dir.path(), &["run", "toy.yaml", "--dry-run"])
            .exits(1)
            .says(error);
    }
}

#[test]
fn what_srtctl_accepts_needs_no_project() {
    for (rest, warning) in [
        (
            format!("roles: {{agg: {{args: {{served-model-name: alias}}}}}}\n{LOAD}}}"),
            "0 warning(s)",
        ),
        (
            "benchmark: {type: gsm8k, num_examples: 5}".to_owned(),
            "0 warning(s)",
        ),
        (
            "benchmark: {type: gsm8k, num_shots: 8}".to_owned(),
            "`benchmark.num_shots` has no effect",
        ),
        (
            "benchmark: {type: gsm8k, duration: 60}".to_owned(),
            "`benchmark.duration` has no effect",
        ),
        (
            "benchmark: {isl: 16, osl: 4, concurrencies: 2x2}".to_owned(),
            "listed twice",
        ),
        (
            format!(
                "roles: {{agg: {{args: {{speculative-config: {{method: mtp, num_speculative_tokens: 2, \
                 rejection_sample_method: synthetic, synthetic_acceptance_length: 2.5}}}}}}}}\n{LOAD}}}"
            ),
            "warning[acceptance-curve]",
        ),
    ] {
        let dir = with_recipe(&format!("{VLLM}\n{rest}"));
        // That rule is InferenceX's policy, and stops no run.
        run(
            dir.path(),
            &["check", "toy.yaml", "--allow", "synthetic-acceptance"],
        )
        .exits(0)
        .says(warning);
        run(dir.path(), &["run", "toy.yaml", "--dry-run"]).exits(0);
    }
}

#[test]
fn overrides_of_a_master_config_say_what_differs() {
    let recipe = "base: {engine: sim}\noverride_a: {simulator: {max-batch: 1}}\noverride_b: {simulator: {max-batch: 2}}";
    let dir = with_recipe(recipe);
    write(
        dir.path(),
        "infersweep.yaml",
        "configs: [master.yaml]\nrecipes: [.]",
    );
    fs::create_dir(dir.path().join("d")).unwrap();
    fs::rename(dir.path().join("toy.yaml"), dir.path().join("d/toy.yaml")).unwrap();
    let entry = |name| format!("{{tp: 1, conc-list: [2], srt-recipe: 'toy.yaml:override_{name}'}}");
    let master = format!(
        "toy: {{image: i, model: m, model-prefix: m, precision: fp8, framework: sim, runner: r, multinode: false, \
         srt-recipe-dir: d, scenarios: {{fixed-seq-len: [{{isl: 16, osl: 4, search-space: [{}, {}]}}]}}}}",
        entry("a"),
        entry("b")
    );
    write(dir.path(), "master.yaml", master);
    run(dir.path(), &["run", "--quick", "--out", "r"])
        .exits(0)
        .says("max-batch=1")
        .says("max-batch=2");
}

#[test]
#[ignore = "needs GGUF, INFERSWEEP_MODEL and llama-server"]
fn one_file_sweeps_two_flags_of_llama_server() {
    let recipe = json!({
        "model": {"path": needed("GGUF")},
        "engine": "llama-cpp",
        "roles": {"agg": {"args": {
            "parallel": "{slots}", "ubatch-size": "{ubatch}", "threads": 1, "ctx-size": 1024, "cache-ram": 0, "offline": true,
        }}},
        "benchmark": {
            "isl": 48, "osl": 8, "concurrencies": [2], "num_prompts_mult": 2, "num_warmup_mult": 1,
            "use_chat_template": false, "tokenizer": needed("INFERSWEEP_MODEL"),
        },
        "sweep": {"slots": [1, 2], "ubatch": [1, 64]},
    });
    let dir = with_recipe(&recipe.to_string());
    let ran = run(dir.path(), &["run", "toy.yaml", "--out", "r"]).exits(0);
    assert_eq!(params(&records(&dir.path().join("r"))).len(), 4);
    eprintln!("{}", ran.stdout);
    let report = run(dir.path(), &["report", "r", "--format", "json"])
        .exits(0)
        .json();
    // Reading a prompt one token at a time loses by far.
    let best = &report["points"][report["best"][0]["point"].as_u64().unwrap() as usize];
    assert_eq!(best["params"]["ubatch"], 64);
    ran.says("slots=2, ubatch=64");
}
