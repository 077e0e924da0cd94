use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::cluster::{Runtime, Scheduler};
use crate::recipe::FrontendType;
use crate::{Asks, Role};

const QUESTION: &str = r#"
schema: 2
model: {path: "hf:Toy/Toy-8B", container: "toy/server:1", precision: bf16}
engine: vllm
roles:
  agg:
    gpus: "{tp}"
    args: {tensor-parallel-size: "{tp}", max-num-seqs: {seqs}}
benchmark: {isl: 1024, osl: 256, concurrencies: [1, 8]}
sweep:
  tp: [2, 4, 8]
  seqs: [64, 256]
"#;
const LOAD: &str = "benchmark: {isl: 8, osl: 4, concurrencies: [1]}\n";

fn lowered_with(
    text: &str,
    selector: Option<&str>,
    gpus_per_node: Option<u32>,
) -> (Lowered, Findings) {
    let (file, mut findings) = (SourceFile::new("toy.yaml", text), Findings::new());
    let source = Source {
        file: &file,
        path: "toy.yaml",
        selector,
        gpus_per_node,
    };
    (lower(&source, &mut findings), findings)
}

#[track_caller]
fn lowered(text: &str) -> Lowered {
    let (lowered, findings) = lowered_with(text, None, None);
    assert!(findings.is_empty(), "{findings}");
    lowered
}

#[track_caller]
fn refused(text: &str, message: &str) {
    let (_, findings) = lowered_with(text, None, None);
    assert!(
        findings.has_errors() && findings.to_string().contains(message),
        "{findings}"
    );
}

fn recipe(lowered: &Lowered, entry: usize) -> &Resolved {
    &lowered.recipes[lowered.configs[0].entries[entry].recipe.as_ref().unwrap()]
}

#[test]
fn each_combination_is_an_entry_with_the_engines_own_server() {
    let lowered = lowered(QUESTION);
    let [config] = &lowered.configs[..] else {
        panic!("one config")
    };
    assert_eq!((&*config.key, &*config.labels.framework), ("toy", "vllm"));
    let entries = config.entries.iter();
    let seen: Vec<_> = entries
        .map(|it| format!("{} {}", it.topology, it.params["seqs"]))
        .collect();
    assert_eq!(
        seen,
        [
            "TP2 64", "TP2 256", "TP4 64", "TP4 256", "TP8 64", "TP8 256"
        ]
    );
    let third = recipe(&lowered, 2);
    assert_eq!(
        (&*third.name, third.selector()),
        ("toy_tp4_seqs64", Some("tp=4,seqs=64"))
    );
    assert_eq!(
        (third.frontend.kind, third.gpus_per_node()),
        (FrontendType::Vllm, 4)
    );
    assert_eq!(
        json!(third.role(Role::Agg).unwrap().args)["max-num-seqs"],
        64
    );
}

#[test]
fn a_selector_keeps_values_of_axes() {
    let count = |selector| lowered_with(QUESTION, Some(selector), None).0.recipes.len();
    assert_eq!([count("tp=4"), count("seqs=256,tp=8")], [2, 1]);
    let (_, findings) = lowered_with(QUESTION, Some("tp=3"), None);
    assert!(
        findings.to_string().contains("`tp` has no value `3`"),
        "{findings}"
    );
}

#[test]
fn a_worker_that_is_larger_than_the_clusters_nodes_spans_them() {
    let (lowered, _) = lowered_with(QUESTION, Some("seqs=64"), Some(4));
    let entries = lowered.configs[0].entries.iter();
    assert_eq!(
        Vec::from_iter(entries.map(|it| it.topology.is_multinode())),
        [false, false, true]
    );
}

#[test]
fn mistakes_in_a_sweep_are_errors() {
    refused(
        &QUESTION.replace("size: \"{tp}\"", "size: \"{pt}\""),
        "did you mean {tp}?",
    );
    refused(
        &QUESTION.replace("server:1", "server:{tag}"),
        "{tag} has no axis",
    );
    refused(&format!("{QUESTION}  spare: [1]"), "`spare` is never used");
    refused(&QUESTION.replace("[2, 4, 8]", "4"), "no list of values");
    refused(&QUESTION.replace("[2, 4, 8]", "[2, 2]"), "has `2` twice");
    let many = format!("{:?}", Vec::from_iter(1..=400));
    refused(&QUESTION.replace("[64, 256]", &many), "1200 variants");
    refused(
        &format!("engine: sim\nroles: {{agg: {{gpus: '{{n}}'}}}}\n{LOAD}"),
        "{n} has no axis",
    );
}

#[test]
fn other_programs_braces_stay() {
    let args = r#"{json: '{"k": {seqs}}', template: "{{role}} ${tp}"}, env: {ID: "{node_id}"}"#;
    let text = format!("engine: sim\nroles: {{agg: {{args: {args}}}}}\n{LOAD}sweep: {{seqs: [3]}}");
    let args = json!(recipe(&lowered(&text), 0).role(Role::Agg).unwrap().args);
    assert_eq!(
        args,
        json!({"json": r#"{"k": 3}"#, "template": "{{role}} ${tp}"})
    );
}

#[test]
fn sizes_that_cannot_run_are_left_out_with_a_warning() {
    let text = QUESTION.replace("gpus: \"{tp}\"", "nodes: 1") + "resources: {gpus_per_node: 4}";
    let (lowered, findings) = lowered_with(&text, None, None);
    assert!(
        !findings.has_errors() && findings.to_string().contains("2 of 6 variants"),
        "{findings}"
    );
    assert_eq!(recipe(&lowered, 0).gpus_per_worker(Role::Agg), 2);
    refused(
        &text.replace("node: 4", "node: 1"),
        "no variant has sizes that can run",
    );
}

#[test]
fn the_concurrency_and_lengths_are_no_params_and_rates_are() {
    let load = "benchmark: {isl: '{n}', osl: 4, concurrencies: '{c}', req_rate: [1, 2.5]}";
    let lowered = lowered(&format!(
        "engine: sim\n{load}\nsweep: {{n: [8], c: [[2, 4]]}}"
    ));
    let entry = &lowered.configs[0].entries[1];
    assert_eq!(json!(entry.params), json!({"req_rate": 2.5}));
    assert_eq!(entry.concurrencies.values(), [2, 4]);
}

#[test]
fn overrides_have_the_settings_in_which_they_differ() {
    let text = format!(
        "base:\n  engine: sim\n  roles: {{agg: {{args: {{same: 1, seqs: 8}}}}}}\n  {LOAD}\
         override_a: {{environment: {{HF_TOKEN: hidden}}}}\n\
         override_b: {{roles: {{agg: {{args: {{seqs: 16, eager: true}}}}}}}}"
    );
    let (lowered, _) = lowered_with(&text, Some("override_a"), None);
    assert_eq!(
        json!(lowered.configs[0].entries[0].params),
        json!({"eager": null, "seqs": 8})
    );
}

#[test]
fn variants_with_other_labels_are_other_configs() {
    let text =
        format!("model: {{path: 'hf:a/b'}}\nengine: '{{e}}'\n{LOAD}sweep: {{e: [vllm, sglang]}}");
    let keys: Vec<_> = lowered(&text)
        .configs
        .into_iter()
        .map(|config| config.key)
        .collect();
    assert_eq!(keys, ["toy_vllm", "toy_sglang"]);
}

#[test]
fn a_recipe_names_its_cluster_and_its_eval() {
    let text = format!("engine: sim\n{LOAD}cluster: {{container-runtime: apptainer}}\nevals: gpqa");
    let both = lowered(&text);
    assert_eq!(both.configs[0].entries[0].asks, Some(Asks::PointsAndEval));
    let cluster = both.cluster.unwrap();
    assert_eq!(
        (cluster.scheduler, cluster.container_runtime),
        (Scheduler::Local, Runtime::Apptainer)
    );

    let only = lowered("engine: sim\nbenchmark: {type: gsm8k, num_examples: 5, num_threads: 3}");
    let entry = &only.configs[0].entries[0];
    assert_eq!(
        (entry.asks, entry.concurrencies.values()),
        (Some(Asks::Eval), vec![3])
    );
    assert_eq!(only.evals.unwrap().limit, Some(5));
}

#[test]
fn what_a_master_config_would_give_must_be_there() {
    refused(&format!("engine: vllm\n{LOAD}"), "names no model");
    refused(
        "engine: sim\nbenchmark: {osl: 4, concurrencies: [1]}",
        "has no `isl`",
    );
    refused(
        "engine: sim\nbenchmark: {isl: 4, osl: 4, concurrencies: [0]}",
        "a concurrency is 0",
    );
}

#[test]
fn a_timed_trace_needs_a_limit_on_the_requests_at_once() {
    refused(
        "engine: sim\nbenchmark: {dataset_name: timed_trace, dataset_path: t.jsonl}",
        "needs a limit on the requests at once",
    );
}

#[test]
fn a_variant_with_points_does_not_run_beside_one_that_is_only_an_eval() {
    let text = format!(
        "base:\n  engine: sim\n  evals: gsm8k\n  {LOAD}\
         override_a: {{benchmark: {{type: gsm8k}}}}\noverride_b: {{}}"
    );
    refused(&text, "the variants differ in their evals");
}

#[test]
fn kv_events_and_a_removed_field_tell_overrides_apart() {
    let text = format!(
        "base:\n  engine: sim\n  roles: {{agg: {{gpus: 1}}}}\n  {LOAD}\
         override_a: {{roles: {{agg: {{kv_events: true}}}}}}\n\
         override_b: {{benchmark: {{extra_body: {{ignore_eos: null}}}}}}"
    );
    let lowered = lowered(&text);
    let entries = &lowered.configs[0].entries;
    assert_eq!(entries[0].params["kv_events"], true);
    assert_eq!(entries[1].params["ignore_eos"], "removed");
}

#[test]
fn a_connector_or_a_length_that_nothing_reads_is_named() {
    let text = "model: {path: 'hf:a/b'}\nengine: {type: vllm, connector: lmcache}\n\
                benchmark: {dataset_path: p.jsonl, isl: 8, concurrencies: [1]}";
    let unused = recipe(&lowered(text), 0).unused_keys(crate::ScenarioType::FixedSeqLen);
    let keys = Vec::from_iter(unused.iter().map(|it| it.key.as_str()));
    assert_eq!(keys, ["benchmark.isl", "engine.connector"]);
}

#[test]
fn a_recipe_s_eval_keeps_the_thresholds_of_the_project_file() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("infersweep.yaml", "evals: {thresholds: strict.yaml}");
    write("toy.yaml", &format!("engine: sim\n{LOAD}evals: gsm8k"));
    let overrides = crate::Overrides {
        recipe: Some("toy.yaml".to_owned()),
        ..crate::Overrides::default()
    };
    let project = crate::Project::open(folder.path(), &overrides).unwrap();
    let thresholds = project.settings().evals.thresholds.as_deref();
    assert_eq!(thresholds, Some("strict.yaml"));
}

#[test]
fn srtslurm_yaml_is_a_cluster_file() {
    let text = "default_partition: work\ngpus_per_node: 8\ndefault_time_limit: 90\noutput_dir: /x\n\
                use_gpus_per_node_directive: false\ncontainers: {latest: /images/a.sqsh}";
    let mut findings = Findings::new();
    let cluster = Cluster::read(&SourceFile::new("srtslurm.yaml", text), &mut findings).unwrap();
    assert_eq!(
        (cluster.scheduler, cluster.container_runtime),
        (Scheduler::Slurm, Runtime::Pyxis)
    );
    assert_eq!(
        (cluster.partition.as_deref(), &*cluster.gres),
        (Some("work"), "none")
    );
    assert_eq!(cluster.default_time_limit.to_string(), "90m");
    assert_eq!(cluster.images["latest"], "/images/a.sqsh");
    assert_eq!(
        Vec::from_iter(findings.iter().map(|it| it.place.line())),
        [4]
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..ProptestConfig::default()
    })]

    #[test]
    fn each_variants_selector_names_it_alone(values in prop::collection::hash_set("[a-b ,:/=~2{}é]{0,4}", 1..6)) {
        let text = format!("engine: sim\nenvironment: {{A: 'x{{v}}'}}\n{LOAD}sweep: {{v: {}}}", json!(values));
        let (all, _) = lowered_with(&text, None, None);
        prop_assert_eq!(all.recipes.len(), values.len());
        for (reference, own) in &all.recipes {
            let (one, _) = lowered_with(&text, split_selector(&reference.to_string()).1, None);
            prop_assert_eq!(one.recipes.len(), 1);
            prop_assert_eq!(&recipe(&one, 0).environment, &own.environment);
        }
    }
}
