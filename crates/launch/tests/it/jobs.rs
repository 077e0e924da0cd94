//! From a job to its recipe, its load, or its script.

use infersweep_config_model::Role;
use infersweep_config_model::cluster::Cluster;
use infersweep_launch::{Launch, Load, Options, Plan, Template};
use infersweep_source::{Findings, SourceFile};

use crate::support::{Demo, has, line, process, simulated};

fn single_node(entry: &str) -> String {
    format!(
        "framework: sglang\nmultinode: false\nscenarios:\n  fixed-seq-len:\n  \
         - {{isl: 1024, osl: 128, search-space: [{entry}]}}"
    )
}

fn disaggregated(recipe: &str) -> String {
    format!(
        "framework: dynamo-sglang\nmultinode: true\ndisagg: true\nkv-p2p-transfer: nixl\nscenarios:
  fixed-seq-len:
  - isl: 1024
    osl: 128
    search-space:
    - conc-list: [4, 8]
      srt-recipe: {recipe}
      prefill: {{num-worker: 3, tp: 2, ep: 1, dp-attn: false}}
      decode: {{num-worker: 1, tp: 8, ep: 8, dp-attn: true}}"
    )
}

const VARIANTS: &str = "
base:
  schema: 2
  engine: sglang
  frontend: {type: sglang}
  roles: {agg: {nodes: 1, gpus: 2, args: {tp-size: 2}}}
zip_override_tp2:
  roles: {agg: {args: {max-running-requests: [4, 8]}}}
  benchmark: {env: {CONC: ['4', '8']}}
override_tp4:
  roles: {agg: {gpus: 4, args: {tp-size: 4}}}
override_tp4_again:
  roles: {agg: {gpus: 4, args: {tp-size: 4}}}
";

#[test]
fn a_fragment_is_merged_over_its_shared_block_and_filled_in() {
    let demo = Demo::new(
        &single_node("{tp: 2, conc-list: [8], srt-recipe: r.yaml}"),
        VARIANTS,
    );
    let block = "benchmark: {type: custom, command: bash /x/srt_fixed_sequence.sh}";
    demo.write("configs/srt-recipes/fixed-sequence-single.yaml", block);
    let plan = demo.plan(&Options::default());
    let command = line(plan.launch.deployment(), "agg-0");
    has(
        &command,
        "sglang.launch_server --model-path example/Model-7B --served-model-name Model-7B",
    );
    has(&command, "--port 8000");
    has(&command, "--max-running-requests 8");
    assert!(matches!(&plan.load, Load::FixedLength(load) if load.template == Template::None));
    for filled in [
        "container: example/engine:1.0",
        "ISL: '1024'",
        "srt_fixed_sequence.sh",
    ] {
        has(plan.recipe_yaml.as_ref().unwrap(), filled);
    }
    let json = serde_json::to_string(&plan).unwrap();
    assert_eq!(serde_json::from_str::<Plan>(&json).unwrap(), plan);
}

#[test]
fn no_fitting_variant_or_several_is_an_error_that_lists_them() {
    let refusal = |entry| Demo::new(&single_node(entry), VARIANTS).refusal(&simulated());
    let none = refusal("{tp: 2, conc-list: [16], srt-recipe: r.yaml}");
    has(&none, "zip_override_tp2[1]: it is for concurrency 8");
    has(&none, "override_tp4: `gpus` is 4, not 2; TP is 4, not 2");
    let several = refusal("{tp: 4, conc-list: [16], srt-recipe: r.yaml}");
    has(&several, "2 variants of the recipe fit");
    has(&several, "override_tp4, override_tp4_again");
}

#[test]
fn only_the_simulator_does_without_a_missing_recipe() {
    let demo = Demo::new(&disaggregated("gone.yaml"), "");
    has(demo.refusal(&Options::default()), "gone.yaml` is missing");
    let plan = demo.plan(&simulated());
    has(&plan.findings, "the master entry's topology is simulated");
    let deployment = plan.launch.deployment();
    assert_eq!(deployment.nodes, 4);
    assert_eq!(
        (
            deployment.gpus(Role::Prefill),
            deployment.gpus(Role::Decode)
        ),
        (6, 8)
    );
}

#[test]
fn the_sim_engine_needs_no_flag_and_no_roles() {
    let demo = Demo::new(
        &disaggregated("r.yaml"),
        "{schema: 2, engine: sim, simulator: {speed: 3}}",
    );
    let mut options = Options::default();
    options.sim_args = vec!["--speed".into(), "2".into()];
    let plan = demo.plan(&options);
    let deployment = plan.launch.deployment();
    assert!(deployment.simulated);
    has(
        line(deployment, "prefill-2"),
        "--gpus 2 --frontend node0:8000 --speed 2 --speed 3",
    );
}

#[test]
fn the_simulator_gets_a_speed_and_an_accuracy_only_where_they_count() {
    let recipe = "{schema: 2, engine: sim, simulator: {accuracy: '${SHARE}'}}";
    let mut options = Options::default();
    options.sim_speed = Some(2.0);
    let plan = Demo::new(&disaggregated("r.yaml"), recipe).plan(&options);
    let mut deployment = plan.launch.deployment().clone();
    has(line(&deployment, "decode-0"), "--speed 2");
    let frontend = line(&deployment, "frontend-0");
    assert!(!frontend.contains("--speed") && !frontend.contains("--accuracy"));

    deployment.give_answer_key("key.jsonl", Some(0.9));
    let last_words = |name: &str| {
        let process = deployment.processes.iter().find(|it| it.name == name);
        let words = process.unwrap().argv.iter();
        words
            .skip_while(|word| word.as_literal() != Some("--accuracy"))
            .take(2)
            .collect::<Vec<_>>()
    };
    assert_eq!(last_words("frontend-0"), last_words("decode-0"));
    assert_eq!(last_words("frontend-0")[1].symbols().count(), 1);
    assert!(!line(&deployment, "decode-0").contains("--accuracy="));

    let plan = Demo::new(&disaggregated("r.yaml"), "{schema: 2, engine: sim}").plan(&options);
    let mut deployment = plan.launch.deployment().clone();
    deployment.give_answer_key("key.jsonl", Some(0.9));
    has(line(&deployment, "frontend-0"), "key.jsonl --accuracy=0.9");
}

#[test]
fn the_benchmark_block_gives_the_load() {
    let load = |block: &str| {
        let recipe = format!("{{schema: 2, benchmark: {block}}}");
        Demo::new(&disaggregated("r.yaml"), &recipe)
            .plans(&Options::default())
            .remove(0)
            .map(|plan| plan.load)
    };
    let Ok(Load::FixedLength(tuned)) =
        load("{type: sa-bench, req_rate: '300', num_warmup_mult: 0}")
    else {
        panic!("not fixed-length");
    };
    assert_eq!(
        (
            tuned.request_rate,
            tuned.num_warmup_mult,
            tuned.num_prompts_mult
        ),
        (Some(300.0), 0, 10)
    );
    assert_eq!(
        (tuned.random_range_ratio, tuned.template),
        (0.8, Template::Model)
    );

    let Ok(Load::Custom(client)) =
        load("{type: custom, command: 'prepare && bash srt_fixed_sequence.sh'}")
    else {
        panic!("not custom");
    };
    has(&client.default_env["CONC_LIST"], "4 8");
    has(
        &client.default_env["SRT_PREFILL_ENDPOINTS"],
        "node0:7500,node0:7501,node1:7502",
    );

    has(load("{type: mmlu}").unwrap_err(), "no `mmlu` benchmark");
    has(
        load("{type: custom, command: bash srt_agentic.sh}").unwrap_err(),
        "does not measure",
    );
    has(load("{random_range_ratio: 8}").unwrap_err(), "from 0 to 1");
    has(load("{num_prompts: 0}").unwrap_err(), "no request");
    let none = load("\n {env:\n {NUM_PROMPTS: '0'}}").unwrap_err();
    has(&none, "no request");
    has(&none, "r.yaml:3");

    let Ok(Load::FixedLength(even)) = load("{req_rate: 4, burstiness: .inf}") else {
        panic!("not fixed-length");
    };
    assert_eq!(even.spec.burstiness, Some(1e12));
    let Ok(Load::FixedLength(timed)) = load("{dataset_name: timed_trace, dataset_path: t.jsonl}")
    else {
        panic!("not fixed-length");
    };
    assert_eq!(
        (timed.num_warmup_mult, timed.to_spec().num_prompts_mult),
        (0, None)
    );
    let Ok(Load::FixedLength(short)) = load("{duration: 60, num_prompts_mult: 10}") else {
        panic!("not fixed-length");
    };
    assert_eq!(short.to_spec().num_prompts_mult, Some(10));
}

#[test]
fn fabric_values_and_staged_models_come_from_the_cluster() {
    let demo = Demo::new(
        &disaggregated("r.yaml"),
        "schema: 2\nenvironment:\n  NCCL_IB_HCA: '@fabric.rdma-devices'",
    );
    let error = demo.refusal(&Options::default());
    has(&error, "no fabric value `rdma-devices`");
    has(&error, "r.yaml:3");
    demo.plan(&simulated());

    let text = "partition: batch\nfabric: {rdma-devices: [mlx5_0, mlx5_1]}\nmodels: {example/Model-7B: /weights/m7b}";
    let mut findings = Findings::new();
    let cluster = Cluster::read(&SourceFile::new("cluster.yaml", text), &mut findings);
    assert!(cluster.is_some(), "{findings}");
    let mut options = Options::default();
    options.cluster = cluster;
    let plan = demo.plan(&options);
    let deployment = plan.launch.deployment();
    has(
        &process(deployment, "decode-0").env["NCCL_IB_HCA"],
        "mlx5_0,mlx5_1",
    );
    has(
        line(deployment, "decode-0"),
        "--model-path /model --served-model-name m7b",
    );
}

#[test]
fn a_single_node_entry_without_a_recipe_runs_its_script() {
    let demo = Demo::new(&single_node("{tp: 4, ep: 2, conc-list: [16]}"), "");
    demo.write(
        "infersweep.yaml",
        "configs: [master.yaml]\nrunners: runners.yaml\ndialect: legacy\n",
    );
    let legacy = "labels:\n  cluster:lab: [lab_00]\nhardware:\n  cluster:lab: {gpus-per-node: 4, available-cpu-dram-mib: 1000}";
    demo.write("runners.yaml", legacy);
    has(demo.refusal(&Options::default()), "there is no script");
    assert_eq!(demo.plan(&simulated()).launch.deployment().total_gpus(), 4);

    demo.write(
        "benchmarks/single_node/fixed_seq_len/qwen3.5_fp8_lab.sh",
        "",
    );
    let Launch::Script(script) = demo.plan(&Options::default()).launch else {
        panic!("not a script");
    };
    let env = &process(&script.deployment, "script").env;
    let values = [
        "MODEL",
        "TP",
        "EP_SIZE",
        "CONC",
        "ISL",
        "OSL",
        "DP_ATTENTION",
    ]
    .map(|name| env[name].to_string());
    assert_eq!(
        values,
        ["example/Model-7B", "4", "2", "16", "1024", "128", "false"]
    );
    assert_eq!(
        script.result_file,
        format!("{}.json", env["RESULT_FILENAME"])
    );
}

#[test]
fn a_project_s_own_fields_reach_the_engine() {
    let entry = "{tp: 2, conc-list: [4], srt-recipe: r.yaml, cache-share: 0.5}";
    let demo = Demo::new(&single_node(entry), VARIANTS);
    demo.write(
        "infersweep.yaml",
        "configs: [master.yaml]\nfields: {cache-share: number}",
    );
    let plan = demo.plan(&Options::default());
    let worker = process(plan.launch.deployment(), "agg-0");
    assert_eq!(worker.default_env["CACHE_SHARE"].to_string(), "0.5");
}

#[test]
fn a_replay_takes_the_corpus_that_its_recipe_names_or_else_its_model_s() {
    let config = "framework: sglang\nmultinode: false\nscenarios:\n  agentic-coding:\n  \
        - search-space: [{tp: 1, kv-offloading: none, conc-list: [2], srt-recipe: r.yaml}]";
    let demo = |loader: &str| {
        let recipe = format!(
            "schema: 2\nengine: sglang\nbenchmark: {{env: {{WEKA_LOADER_OVERRIDE: '{loader}'}}}}"
        );
        let demo = Demo::new(config, &recipe);
        let corpora = "corpora: {models: {qwen: lab/usual}, aliases: {mine: lab/mine}}";
        demo.write(
            "infersweep.yaml",
            &format!("configs: [master.yaml]\n{corpora}"),
        );
        demo
    };
    for (loader, corpus) in [
        ("", "lab/usual"),
        ("mine", "lab/mine"),
        (
            "semianalysis_cc_traces_weka_with_subagents",
            "semianalysisai/cc-traces-weka-062126",
        ),
    ] {
        let load = demo(loader).plan(&simulated()).load;
        assert!(
            matches!(&load, Load::Agentic(load) if load.dataset == corpus),
            "{load:?}"
        );
    }
    has(demo("mien").refusal(&simulated()), "`mien` names no corpus");
}

#[test]
fn num_nodes_is_never_exceeded() {
    let config = "framework: sglang\nmultinode: true\nscenarios:\n  fixed-seq-len:\n  - {isl: 8, osl: 8, \
        search-space: [{conc-list: [1], srt-recipe: r.yaml, num-nodes: 1, worker: {tp: 8, ep: 1, dp-attn: false}}]}";
    let demo = Demo::new(config, "schema: 2");
    has(
        demo.refusal(&simulated()),
        "`num-nodes` is 1, but the recipe's workers take 2 nodes of 4 GPUs",
    );
    // Without the runners file, nothing says that a node has 4.
    demo.write("infersweep.yaml", "configs: [master.yaml]\n");
    std::fs::remove_file(demo.folder.path().join("runners.yaml")).unwrap();
    assert_eq!(demo.plan(&simulated()).launch.deployment().nodes, 1);
}

#[test]
fn a_node_without_gpus_is_refused() {
    let demo = Demo::new(
        &single_node("{tp: 1, conc-list: [4], srt-recipe: r.yaml}"),
        "{schema: 2, resources: {gpus_per_node: 0}}",
    );
    has(demo.refusal(&simulated()), "a node must have from 1 to");
}

#[test]
fn the_dp_size_of_attention_picks_the_variant_and_reaches_the_client() {
    let demo = Demo::new(
        &single_node("{tp: 4, dp-attn: true, attn-dp-size: 2, conc-list: [4], srt-recipe: r.yaml}"),
        "
base:
  schema: 2
  roles: {agg: {args: {tp-size: 4, enable-dp-attention: true}}}
  benchmark: {type: custom, command: measure}
zip_override_dp:
  roles: {agg: {args: {dp-size: [4, 2]}}}",
    );
    let plan = demo.plan(&Options::default());
    has(line(plan.launch.deployment(), "agg-0"), "--dp-size 2");
    let Load::Custom(client) = plan.load else {
        panic!("not custom");
    };
    has(&client.default_env["ATTN_DP_SIZE"], "2");
}

#[test]
fn a_wrong_flag_is_one_finding_for_all_points() {
    let recipe = VARIANTS.replace("{tp-size: 2}", "{tp-size: 1}");
    let demo = Demo::new(
        &single_node("{tp: 2, conc-list: [4, 8], srt-recipe: r.yaml}"),
        &recipe,
    );
    let plans = demo.plans(&simulated()).into_iter();
    let mut findings: Findings = plans
        .flat_map(|plan| plan.unwrap_err().findings().clone())
        .collect();
    findings.sort();
    assert_eq!(findings.len(), 1);
    has(&findings[0].message, "TP is 1, not 2");
    assert_eq!(findings[0].related[0].place.line(), 6);
}

#[test]
fn dp_counts_the_ranks_of_attention() {
    let config = "framework: sglang\nmultinode: true\nscenarios:\n  fixed-seq-len:\n  - {isl: 8, osl: 8, search-space: \
        [{conc-list: [1], srt-recipe: r.yaml, num-nodes: 1, worker: {tp: 4, ep: 1, dp-attn: true, attn-dp-size: 2}}]}";
    let demo = Demo::new(
        config,
        "{schema: 2, engine: {command: 'serve {port} --dp {dp}'}}",
    );
    has(
        line(demo.plan(&Options::default()).launch.deployment(), "agg-0"),
        "--dp 2",
    );
}

#[test]
fn the_settings_of_inferencexs_script_are_read_or_named() {
    let load = |flags: &str, env: &str| {
        let recipe = format!(
            "{{schema: 2, benchmark: {{type: custom, command: bash srt_fixed_sequence.sh{flags}, env: {{{env}}}}}}}"
        );
        Demo::new(&disaggregated("r.yaml"), &recipe)
            .plans(&Options::default())
            .remove(0)
    };
    has(
        load(" --num-prompts=3", "").unwrap_err(),
        "no flag `--num-prompts=3`",
    );
    has(
        load("", "NUM_PROMPTS: '4; 5'").unwrap_err(),
        "`4; 5` is not a valid NUM_PROMPTS",
    );
    let templated = load("", "USE_CHAT_TEMPLATE: '1'").unwrap().load;
    assert!(matches!(templated, Load::FixedLength(load) if load.template == Template::Model));
}
