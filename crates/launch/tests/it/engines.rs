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
fn the_mocker_s_timings_are_made_up_as_a_role_s_engine_too() {
    let deployment = deployed("{schema: 2, engine: sglang, roles: {agg: {engine: mocker}}}");
    assert!(deployment.has_made_up_timings());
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
        r#""start_step": 10, "num_steps": 20, "activities": ["CPU", "GPU"]} http://node0:7500/engine/control/start_profile http://node0:7500/engine/start_profile"#,
    );
    has(
        line(&profiled("vllm", "torch"), "agg-0"),
        r#"--profiler-config {"profiler": "torch", "torch_profiler_dir": "/logs/profiles/agg", "ignore_frontend": true, "delay_iterations": 10, "max_iterations": 20}"#,
    );
    has(
        refusal("{schema: 2, roles: {agg: {}}, profiling: {type: torch}}"),
        "no worker would be profiled",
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
        refusal("{schema: 2, engine: tokenspeed, roles: {agg: {}}}"),
        "can't launch the `tokenspeed` engine",
    );
    has(
        refusal("{schema: 2, engine: vllm, frontend: {type: sglang-router}}"),
        "use `dynamo` or `vllm`",
    );
    has(refusal("{resources: {het_jobs: true}}"), "heterogeneous");
    has(
        refusal("{schema: 2, engine: {type: vllm, connector: moriio}, roles: {agg: {}}}"),
        "no connector `moriio`",
    );
}

/// What a process runs, with its metrics turned on.
fn executed(deployment: &infersweep_launch::Deployment, name: &str) -> String {
    process(deployment, name)
        .command_line(&loopback)
        .unwrap()
        .join(" ")
}

#[test]
fn metrics_are_turned_on_beside_the_command_unless_the_recipe_says_no() {
    let sglang = |more| {
        deployed(&format!(
            "{{schema: 2, frontend: {{type: sglang}}, {more}}}"
        ))
    };
    let plain = sglang("roles: {agg: {}}");
    assert!(executed(&plain, "agg-0").ends_with(" --enable-metrics"));
    assert!(!line(&plain, "agg-0").contains("metrics"));
    for refusal in [
        "roles: {agg: {args: {enable-metrics: false}}}",
        "roles: {agg: {}}, observability: {enabled: false}",
    ] {
        assert!(!executed(&sglang(refusal), "agg-0").contains("metrics"));
    }

    let trtllm = |frontend, args| {
        deployed(&format!(
            "{{schema: 2, engine: trtllm, frontend: {{type: {frontend}}}, roles: {{agg: {{args: {args}}}}}}}"
        ))
    };
    let served = trtllm("trtllm_serve", "{}");
    let written = process(&served, "agg-0").files_to_write().next().unwrap();
    has(&written.content, r#""return_perf_metrics": true"#);
    assert_eq!(served.metrics[0].path(), "/prometheus/metrics");
    let publishes = |args| {
        let deployment = trtllm("dynamo", args);
        assert_eq!(deployment.metrics[0].path(), "/metrics");
        let variables = process(&deployment, "agg-0")
            .environment(&loopback)
            .unwrap();
        variables.contains_key("DYN_TRTLLM_PUBLISH_METRICS")
    };
    assert_eq!(
        ["{}", "{return_perf_metrics: false}"].map(publishes),
        [true, false]
    );
}

#[test]
fn flags_go_by_the_release_in_the_image() {
    let vllm = |tag| {
        deployed(&format!(
            "{{schema: 2, engine: vllm, model: {{container: 'vllm/vllm-openai:{tag}'}}, roles: {{agg: {{gpus: 2}}}}}}"
        ))
    };
    let old = vllm("v0.23.0");
    assert!(!line(&old, "agg-0").contains("--device-ids"));
    has(&process(&old, "agg-0").env["CUDA_VISIBLE_DEVICES"], "0,1");
    for tag in ["v0.24.0", "nightly"] {
        has(line(&vllm(tag), "agg-0"), "--device-ids 0,1");
    }

    let grpc = |tag, flag| {
        format!(
            "{{schema: 2, model: {{container: 'lmsysorg/sglang:{tag}'}}, frontend: {{type: sglang-router}}, roles: {{agg: {{args: {{{flag}: true}}}}}}}}"
        )
    };
    has(
        line(&deployed(&grpc("v0.5.16", "smg-grpc-mode")), "frontend-0"),
        "grpc://",
    );
    has(
        refusal(&grpc("v1.0.1", "grpc-mode")),
        "SGLang 1.0 and later",
    );
}

#[test]
fn several_workers_wait_for_one_download() {
    let with = |workers| {
        deployed(&format!(
            "{{schema: 2, model: {{path: 'hf:a/b'}}, roles: {{agg: {{workers: {workers}, env: {{HF_HOME: /cache}}, args: {{revision: r2}}}}}}}}"
        ))
    };
    assert!(
        with(1)
            .processes
            .iter()
            .all(|process| process.name != "fetch-model")
    );
    let deployment = with(2);
    let download = process(&deployment, "fetch-model");
    has(line(&deployment, "fetch-model"), " a/b r2 ");
    has(&download.env["HF_HOME"], "/cache");
    assert_eq!(download.readiness[0].probe, Probe::Ended);
    let stages = deployment.processes.stages();
    assert!(stages[0].contains(&download) && stages[1].contains(&process(&deployment, "agg-0")));
    has(
        line(&deployment, "etcd"),
        "--data-dir /tmp/infersweep-etcd-",
    );
}

#[test]
fn a_variable_means_the_same_in_every_place() {
    let deployment = deployed(
        "schema: 2
setup_script: $GGUF
environment: {ALL: $GGUF, PRICE: $$5}
frontend: {args: {config: $GGUF}, env: {OWN: '${GGUF}'}}
services: [{name: helper, command: [helper, $GGUF]}]
roles: {agg: {env: {OWN: $GGUF}, args: {chat-template: $GGUF}}}",
    );
    let value = "/my models/a;b.gguf";
    for name in ["agg-0", "frontend-0"] {
        let variables = process(&deployment, name).environment(&loopback).unwrap();
        let found =
            ["ALL", "OWN", "INFERSWEEP_SETUP", "PRICE"].map(|name| variables[name].as_str());
        assert_eq!(found, [value, value, value, "$5"]);
    }
    for name in ["agg-0", "frontend-0", "service-helper"] {
        has(executed(&deployment, name), value);
    }
    has(
        refusal("{schema: 2, roles: {agg: {args: {served-model-name: $NAME}}}}"),
        "can't hold a variable",
    );
}
