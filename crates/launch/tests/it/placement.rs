//! Nodes, GPUs and ports, with the faults that srtctl's users have reported.

use std::collections::BTreeSet;

use infersweep_config_model::Role;
use infersweep_launch::deployment::{Kind, Node, Probe};
use infersweep_launch::{Deployment, Options, deploy};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{deployed, has, line, process, recipe, refusal, simulated};

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn vllm(mode: &str, prefill: &str, decode: &str) -> Deployment {
    deployed(&format!(
        "{{schema: 2, engine: {{type: vllm, dp_launch_mode: {mode}}}, roles: {{prefill: {prefill}, decode: {decode}}}}}"
    ))
}

#[test]
fn readiness_counts_what_dynamo_really_registers() {
    let instances = |mode, decode: &str| {
        let decode = format!("{{nodes: 4, args: {decode}}}");
        let deployment = vllm(mode, "{nodes: 1, args: {data-parallel-size: 4}}", &decode);
        process(&deployment, "frontend-0").readiness[0]
            .probe
            .clone()
    };
    let of = |prefill, decode| Probe::Dynamo { prefill, decode };
    assert_eq!(instances("per_gpu", "{data-parallel-size: 16}"), of(4, 16));
    assert_eq!(instances("per_node", "{data-parallel-size: 16}"), of(1, 4));
    // Headless followers never register, and waiting for them would never end.
    let spanning = "{data-parallel-size: 2, tensor-parallel-size: 8}";
    assert_eq!(instances("per_node", spanning), of(1, 1));
}

#[test]
fn two_data_parallel_workers_on_a_node_share_no_port() {
    let prefill =
        "{nodes: 1, workers: 2, args: {data-parallel-size: 2, data-parallel-rpc-port: 13345}}";
    let deployment = vllm("per_node", prefill, "{nodes: 1}");
    let (first, second) = (
        process(&deployment, "prefill-0"),
        process(&deployment, "prefill-1"),
    );
    assert_eq!((first.node, &second.gpus), (second.node, &vec![2, 3]));
    has(
        line(&deployment, "prefill-0"),
        "--data-parallel-rpc-port 8400",
    );
    has(
        line(&deployment, "prefill-1"),
        "--data-parallel-rpc-port 8401",
    );
    assert!(!line(&deployment, "prefill-1").contains("13345"));
    let gaps = [
        ("VLLM_PORT", 50),
        ("VLLM_NIXL_SIDE_CHANNEL_PORT", 2),
        ("DYN_VLLM_KV_EVENT_PORT", 2),
    ];
    for (name, gap) in gaps {
        let [first, second] =
            [first, second].map(|one| one.env[name].to_string().parse::<u16>().unwrap());
        assert_eq!(second - first, gap, "{name}");
    }
}

#[test]
fn a_tensorrt_worker_gets_exactly_its_ranks_or_is_refused() {
    let text =
        |gpus| format!("{{schema: 2, engine: trtllm, roles: {{agg: {{nodes: 2, gpus: {gpus}}}}}}}");
    has(refusal(&text(6)), "would get 8 MPI ranks");
    for gpus in [3, 8] {
        let deployment = deployed(&text(gpus));
        assert_eq!(
            process(&deployment, "agg-0").mpi.as_ref().unwrap().tasks,
            gpus
        );
    }
}

#[test]
fn all_processes_of_a_prefill_worker_name_one_bootstrap_port() {
    let deployment = deployed("{schema: 2, roles: {prefill: {nodes: 2}, decode: {nodes: 1}}}");
    let port = |name| {
        let argv = &process(&deployment, name).argv;
        let flag = argv
            .iter()
            .position(|word| word.as_literal() == Some("--disaggregation-bootstrap-port"));
        argv[flag.unwrap() + 1].clone()
    };
    assert_eq!(port("prefill-0"), port("prefill-0-rank1"));
}

#[test]
fn workers_that_would_overlap_are_refused() {
    let text =
        "schema: 2\nroles:\n  prefill: {nodes: 1, gpus: 2}\n  decode: {nodes: colocate, gpus: 4}";
    let error = refusal(text);
    has(&error, "decode worker 0 needs 4 GPU(s)");
    has(&error, "recipe.yaml:4");
    has(
        refusal("{schema: 2, roles: {agg: {nodes: 4000000000}}}"),
        "the limit is 1000",
    );
    has(
        refusal("{schema: 2, roles: {prefill: {nodes: 1}}}"),
        "both `prefill` and `decode`",
    );
}

#[test]
fn dedicated_nodes_are_shared_unless_the_recipe_says_otherwise() {
    let places = |shared| {
        let deployment = deployed(&format!(
            "schema: 2
roles: {{agg: {{nodes: 1}}}}
services: [{{name: etcd, type: etcd, placement: {{node: dedicated}}}}]
frontend: {{placement: {{node: dedicated}}}}
benchmark: {{placement: {{node: dedicated}}, colocate_with_frontend: {shared}}}"
        ));
        let nodes = ["etcd", "frontend-0", "agg-0"].map(|name| process(&deployment, name).node.0);
        (deployment.nodes, nodes, deployment.client_node)
    };
    assert_eq!(places(true), (2, [1, 1, 0], Node(1)));
    assert_eq!(places(false), (4, [0, 1, 2], Node(3)));
}

#[test]
fn the_simulator_keeps_placement_and_order() {
    let recipe = recipe(
        "{schema: 2, simulator: {crash-after-requests: 5}, roles: {prefill: {nodes: 1, workers: 2}, decode: {nodes: 2, args: {stream-interval: 50}}}}",
    );
    let [real, simulated] =
        [Options::default(), simulated()].map(|options| deploy(&recipe, &options).unwrap());
    let shape = |deployment: &Deployment| {
        let stages = deployment.processes.stages().into_iter().enumerate();
        let processes =
            stages.flat_map(|(stage, all)| all.into_iter().map(move |one| (stage, one)));
        Vec::from_iter(
            processes.map(|(stage, one)| (stage, one.name.clone(), one.node, one.gpus.clone())),
        )
    };
    assert_eq!(shape(&simulated), shape(&real));
    assert_eq!(
        line(&simulated, "decode-0"),
        "infersweep sim --role decode --host 0.0.0.0 --port 6100 --model model --gpus 8 \
         --frontend node1:8180 --frontend node2:8180 --frontend node0:8000 --tokens-per-event 50 \
         --crash-after-requests 5"
    );
    has(line(&simulated, "decode-0-rank1"), "--role idle");
    has(line(&simulated, "nginx"), "--workers 3");
    assert!(
        simulated
            .processes
            .iter()
            .all(|process| process.image.is_none())
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_gpu_is_given_twice(
        per_node in 1..9u32,
        sizes in prop::array::uniform2((0..5u32, 1..5u32, 1..10u32)),
        spread: bool,
    ) {
        let [prefill, decode] = sizes.map(|(nodes, workers, gpus)| format!("{{nodes: {nodes}, workers: {workers}, gpus: {gpus}}}"));
        let text = format!("{{schema: 2, resources: {{gpus_per_node: {per_node}, spread_workers: {spread}}}, roles: {{prefill: {prefill}, decode: {decode}}}}}");
        let Ok(deployment) = deploy(&recipe(&text), &Options::default()) else {
            return Ok(());
        };
        let mut used = BTreeSet::new();
        for process in deployment.processes.iter().filter(|process| matches!(process.kind, Kind::Worker { .. })) {
            prop_assert!(process.node.0 < deployment.nodes);
            for &gpu in &process.gpus {
                prop_assert!(gpu < per_node && used.insert((process.node, gpu)));
            }
        }
        prop_assert_eq!(deployment.gpus(Role::Decode), sizes[1].1 * sizes[1].2);
        let json = serde_json::to_string(&deployment).unwrap();
        prop_assert_eq!(serde_json::from_str::<Deployment>(&json).unwrap(), deployment);
    }
}
