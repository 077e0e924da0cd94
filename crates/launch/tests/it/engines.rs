//! Commands that no reference recipe shows.

use infersweep_config_model::cluster::{Cluster, Runtime};
use infersweep_launch::deployment::{Probe, Symbol};
use infersweep_launch::{Options, deploy};
use serde_json::{Value, json};

use crate::support::{deployed, has, line, process, recipe, refusal};

/// Binds node N to 127.0.0.1N, as a cluster on one machine does.
fn loopback(symbol: &Symbol) -> Option<String> {
    match symbol {
        Symbol::Host(node) | Symbol::Bind(node) => Some(format!("127.0.0.1{}", node.0)),
        Symbol::Variable(name) => (name == "GGUF").then(|| "/my models/a;b.gguf".to_owned()),
        other => Some(other.to_string()),
    }
}

#[test]
fn a_command_gets_its_placeholders_and_variables_without_a_shell() {
    let deployment = deployed(
        "schema: 2
engine:
  type: command
  command: [server, -m, $GGUF, --host, {host}, '--port={port}', -np, {concurrency}, -c, 4096]
roles: {agg: {gpus: 2, args: {tensor-split: '{tp}'}}}",
    );
    let worker = process(&deployment, "agg-0");
    let expected = "server|-m|/my models/a;b.gguf|--host|127.0.0.10|--port=8000|-np|1|-c|4096|--tensor-split|2";
    assert_eq!(worker.command_line(&loopback).unwrap().join("|"), expected);
    assert_eq!(worker.readiness[0].socket, deployment.endpoint);
    assert_eq!(deployment.processes.iter().count(), 1);
    has(
        worker.command_line(&|_: &Symbol| None).unwrap_err(),
        "GGUF, which is not set",
    );
}

#[test]
fn a_command_that_cannot_work_is_refused() {
    let text = |command, workers| {
        format!(
            "{{schema: 2, engine: {{command: {command}}}, roles: {{agg: {{workers: {workers}}}}}}}"
        )
    };
    has(
        refusal(&text("'server --port {prot}'", 1)),
        "there is no placeholder {prot}",
    );
    has(refusal(&text("[server]", 1)), "never told its port");
    has(refusal(&text("'server {port}'", 2)), "put a router");
}

#[test]
fn sglang_router_waits_for_commands_and_counts_them() {
    let deployment = deployed(
        "schema: 2
engine: {command: 'server --port {port}'}
frontend: {type: sglang-router, enable_multiple_frontends: false, args: {policy: round_robin}}
roles: {prefill: {nodes: 1}, decode: {nodes: 1, workers: 2}}",
    );
    let router = process(&deployment, "frontend-0");
    assert_eq!(
        router.command_line(&loopback).unwrap()[3..].join(" "),
        "--pd-disaggregation --prefill http://127.0.0.10:6100 7200 --decode http://127.0.0.11:6100 \
         --decode http://127.0.0.11:6132 --host 127.0.0.10 --port 8000 --policy round_robin \
         --prometheus-host 127.0.0.10 --prometheus-port 29000"
    );
    let expected = Probe::SglangRouter {
        prefill: 1,
        decode: 2,
        regular: 0,
    };
    assert_eq!(router.readiness[0].probe, expected);
    assert_eq!(deployment.processes.stages().len(), 2);
}

#[test]
fn mockers_and_their_services_can_stay_on_one_address() {
    let deployment = deployed(
        "schema: 2
model: {path: /models/small}
engine: {type: mocker, speedup_ratio: 10}
frontend: {enable_multiple_frontends: false}
roles: {prefill: {nodes: 1, args: {bootstrap-ports: false}}, decode: {nodes: 1}}",
    );
    has(
        line(&deployment, "prefill-0"),
        "dynamo.mocker --model-path /model --disaggregation-mode prefill --engine-type vllm --speedup-ratio 10.0",
    );
    has(line(&deployment, "decode-0"), "--model-name small");
    let bound = |name| {
        process(&deployment, name)
            .command_line(&loopback)
            .unwrap()
            .join(" ")
    };
    has(bound("etcd"), "--listen-peer-urls http://127.0.0.10:2380");
    has(bound("nats"), "-a 127.0.0.10");
    has(bound("frontend-0"), "--http-host 127.0.0.10");
    let variables = process(&deployment, "decode-0")
        .environment(&loopback)
        .unwrap();
    assert_eq!(variables["DYN_TCP_RPC_HOST"], "127.0.0.11");
}

#[test]
fn trtllm_serve_routes_to_workers_that_are_ready() {
    let deployment = deployed(
        "schema: 2
engine: trtllm
frontend: {type: trtllm_serve, ctx_router: {type: kv_cache_aware}, placement: {node: first_decode}}
roles: {prefill: {nodes: 1, workers: 2}, decode: {nodes: 2, args: {tensor_parallel_size: 8}}}",
    );
    has(
        line(&deployment, "decode-0"),
        "trtllm-serve /model --host 0.0.0.0 --port 6100 --tensor_parallel_size 8 --config",
    );
    assert_eq!(
        process(&deployment, "decode-0").readiness[0].probe,
        Probe::http("/health")
    );
    let router = process(&deployment, "frontend-0");
    let expected = json!({
        "context_servers": {"num_instances": 2, "urls": ["node0:6100", "node0:6132"], "router": {"type": "kv_cache_aware"}},
        "generation_servers": {"num_instances": 1, "urls": ["node1:6100"]},
        "hostname": "0.0.0.0",
        "port": 8000,
    });
    assert_eq!(
        serde_json::from_str::<Value>(&router.files[0].content.to_string()).unwrap(),
        expected
    );
    assert_eq!(deployment.endpoint.to_string(), "node1:8000");
}

#[test]
fn profilers_wrap_or_arm_each_worker() {
    let profiled = |engine, profiler| {
        deployed(&format!(
            "{{schema: 2, engine: {engine}, roles: {{agg: {{nodes: 1}}}}, profiling: {{type: {profiler}, aggregated: {{start_step: 10, stop_step: 30}}}}}}"
        ))
    };
    let torch = profiled("sglang", "torch");
    has(
        line(&torch, "profile-agg-0"),
        r#""start_step": 10, "num_steps": 20, "activities": ["CPU", "GPU"]} http://node0:7500/engine/start_profile"#,
    );
    let nsys = line(&profiled("vllm", "nsys"), "agg-0");
    assert!(nsys.starts_with("nsys profile -t cuda,nvtx "), "{nsys}");
    has(
        &nsys,
        "-o /logs/profiles/agg/node0_agg_w0_profile_gpu0-1-2-3 python3",
    );
    has(
        &nsys,
        r#"{"profiler": "cuda", "delay_iterations": 10, "max_iterations": 20}"#,
    );
    let trtllm = profiled("trtllm", "nsys");
    has(
        &process(&trtllm, "agg-0").env["TLLM_PROFILE_START_STOP"],
        "10-30",
    );
}

#[test]
fn dynamo_is_installed_only_in_a_container() {
    let recipe = recipe(
        "{schema: 2, model: {container: img}, dynamo: {source: {pypi: '1.1; true'}}, roles: {agg: {}}}",
    );
    let worker = |container_runtime| {
        let mut cluster = Cluster::default();
        cluster.container_runtime = container_runtime;
        let mut options = Options::default();
        options.cluster = Some(cluster);
        process(&deploy(&recipe, &options).unwrap(), "agg-0").clone()
    };
    assert!(worker(Runtime::None).preamble.is_empty());
    let contained = worker(Runtime::Pyxis);
    has(&contained.preamble[0], "ai-dynamo==$DYNAMO_VERSION");
    assert_eq!(
        contained.environment(&loopback).unwrap()["DYNAMO_VERSION"],
        "1.1; true"
    );
    assert!(contained.needs_root);
}

#[test]
fn a_setup_script_runs_first_and_a_missing_one_stops_the_worker() {
    let configs = tempfile::TempDir::new().unwrap();
    let deployment = deployed(
        "{schema: 2, setup_script: 'a b.sh', engine: {command: [echo, 'on; {port}']}, roles: {agg: {}}}",
    );
    let binding = |symbol: &Symbol| match symbol {
        Symbol::ConfigsDir => Some(configs.path().display().to_string()),
        other => loopback(other),
    };
    let worker = process(&deployment, "agg-0");
    let run = || {
        let argv = worker.command_line(&binding).unwrap();
        let mut command = std::process::Command::new(&argv[0]);
        command
            .args(&argv[1..])
            .envs(worker.environment(&binding).unwrap());
        command.output().unwrap()
    };
    let missing = run();
    assert!(!missing.status.success() && missing.stdout.is_empty());
    std::fs::create_dir(configs.path().join("patches")).unwrap();
    std::fs::write(configs.path().join("patches/a b.sh"), "echo patched").unwrap();
    assert_eq!(run().stdout, b"patched\non; 8000\n");
}

#[test]
fn what_cannot_be_launched_is_refused_with_the_reason() {
    has(
        refusal("{schema: 2, engine: atom, roles: {agg: {}}}"),
        "can't launch the `atom` engine",
    );
    has(
        refusal("{schema: 2, engine: vllm, frontend: {type: sglang-router}}"),
        "use `dynamo` or `vllm`",
    );
    has(refusal("{resources: {het_jobs: true}}"), "heterogeneous");
}
