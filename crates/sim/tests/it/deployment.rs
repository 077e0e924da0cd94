//! A frontend and its workers.

use std::num::NonZeroU32;

use infersweep_sim::{Role, Settings, Stage};
use serde_json::json;

use crate::support::{Server, eventually, words, worker};

fn expecting(workers: u32) -> impl Fn(&mut Settings) {
    let workers = NonZeroU32::new(workers).unwrap();
    move |settings| settings.role = Role::Frontend { workers }
}

fn join(frontend: &Server, stage: Stage) -> Server {
    Server::start(|settings| settings.role = Role::Worker(worker(stage, Some(frontend.address))))
}

fn deploy<const N: usize>(stages: [Stage; N]) -> (Server, [Server; N]) {
    let frontend = Server::start(expecting(N as u32));
    let workers = stages.map(|stage| join(&frontend, stage));
    eventually(|| frontend.get("/health").status == 200);
    (frontend, workers)
}

#[test]
fn a_frontend_is_ready_only_with_all_its_workers() {
    let frontend = Server::start(expecting(3));
    let _first = [Stage::Prefill, Stage::Decode].map(|stage| join(&frontend, stage));
    eventually(|| frontend.get("/workers").json()["total"] == 2);
    for path in ["/health", "/v1/models/simulated/ready"] {
        assert_eq!(frontend.get(path).status, 503);
    }
    assert_eq!(frontend.get("/v1/models").json()["data"], json!([]));
    assert_eq!(frontend.stream("a", 1).read().status, 503);

    let _last = join(&frontend, Stage::Prefill);
    eventually(|| frontend.get("/health").status == 200);
    let health = frontend.get("/health").json();
    let instances = health["instances"].as_array().unwrap();
    let count = |name: &str| {
        let all = instances.iter();
        all.filter(|i| i["component"] == name && i["endpoint"] == "generate")
            .count()
    };
    assert_eq!((count("prefill"), count("backend")), (2, 1));
    let stats = json!({"prefill_count": 2, "decode_count": 1, "regular_count": 0});
    assert_eq!(frontend.get("/workers").json()["stats"], stats);
    assert_eq!(
        frontend.get("/v1/models").json()["data"][0]["id"],
        "simulated"
    );
}

#[test]
fn prompts_go_to_prefill_and_the_rest_to_decode() {
    let (frontend, [prefill, decode]) = deploy([Stage::Prefill, Stage::Decode]);
    let streams: Vec<_> = (0..100)
        .map(|n| frontend.stream(&format!("a b {n}"), 8))
        .collect();
    for stream in streams {
        assert_eq!(stream.read().sizes(), [1; 8]);
    }
    let tokens = |server: &Server| {
        ["prompt", "generation"].map(|kind| server.metric(&format!("vllm:{kind}_tokens_total")))
    };
    assert_eq!(
        [tokens(&prefill), tokens(&decode)],
        [[300.0, 100.0], [0.0, 700.0]]
    );
    assert_eq!(frontend.metric("dynamo_frontend_inflight_requests"), 0.0);
}

#[test]
fn conversations_spread_over_the_workers_and_stay_with_their_cache() {
    let (frontend, workers) = deploy([Stage::Aggregated; 2]);
    let turn = |word, count| {
        let usage = &frontend.stream(&words(word, count), 1).read().last_event()["usage"];
        usage["prompt_tokens_details"]["cached_tokens"]
            .as_u64()
            .unwrap()
    };
    let cached = [("a", 64), ("b", 64), ("b", 96), ("a", 96)].map(|(word, n)| turn(word, n));
    assert_eq!(cached, [0, 0, 64, 64]);
    assert_eq!(
        workers.map(|w| w.metric("vllm:prefix_cache_hits_total")),
        [64.0; 2]
    );
    assert_eq!(frontend.metric("dynamo_frontend_cached_tokens_sum"), 128.0);
}

#[test]
fn a_worker_that_dies_fails_its_streams() {
    let (frontend, [_prefill, decode]) = deploy([Stage::Prefill, Stage::Decode]);
    let stream = frontend.stream("a", 10_000_000);
    eventually(|| decode.metric("vllm:num_requests_running") == 1.0);
    drop(decode);
    assert_eq!(
        stream.read().last_event()["error"]["message"],
        "the worker was lost"
    );
    assert_eq!(frontend.get("/health").status, 503);
}

#[test]
fn a_client_that_goes_away_frees_its_worker() {
    let (frontend, [worker]) = deploy([Stage::Aggregated]);
    let stream = frontend.stream("a", 10_000_000);
    eventually(|| worker.metric("vllm:num_requests_running") == 1.0);
    drop(stream);
    eventually(|| worker.metric("vllm:num_requests_running") == 0.0);
}

#[test]
fn a_worker_keeps_dialling_until_the_frontend_is_there() {
    let (frontend, [_worker]) = deploy([Stage::Aggregated]);
    let address = frontend.address;
    drop(frontend);
    let frontend = Server::at(address, expecting(1));
    eventually(|| frontend.get("/health").status == 200);
    assert_eq!(frontend.stream("a", 2).read().sizes(), [1, 1]);
}

#[test]
fn a_workers_settings_and_faults_show_at_the_frontend() {
    let frontend = Server::start(expecting(1));
    let _worker = Server::start(|settings| {
        settings.role = Role::Worker(worker(Stage::Aggregated, Some(frontend.address)));
        settings.tokens_per_event = NonZeroU32::new(3).unwrap();
        settings.context_length = NonZeroU32::new(20);
        settings.faults.error_every = 2.try_into().ok();
    });
    eventually(|| frontend.get("/health").status == 200);
    assert_eq!(frontend.stream("a", 20).read().status, 400);
    assert_eq!(frontend.stream("a", 6).read().sizes(), [1, 3, 2]);
    let failed = frontend.stream("a", 6).read().last_event();
    assert_eq!(failed["error"]["message"], "simulated engine error");
}
