//! `infersweep bench --traces`.

mod dynamo;
mod reference;

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Ran, Sim, read_json, run, wait_until, write};

fn lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// A request whose prompt is these blocks and ten tokens more.
fn call(t: f64, blocks: std::ops::Range<u64>) -> Value {
    let blocks: Vec<_> = blocks.collect();
    json!({"type": "n", "t": t, "api_time": 0, "in": blocks.len() * 64 + 10, "out": 4, "hash_ids": blocks})
}

/// Three turns with these seconds between them, and a subagent that the last one waits for.
fn trace(id: &str, think: f64) -> Value {
    let inner = [call(0.0, 50..52), call(think / 4.0, 50..53)];
    let subagent =
        json!({"type": "subagent", "t": think * 1.5, "agent_id": "a", "requests": inner});
    let requests = [
        call(0.0, 0..3),
        call(think, 0..5),
        subagent,
        call(think * 2.0, 0..7),
    ];
    json!({"id": id, "block_size": 64, "tool_tokens": 40, "system_tokens": 20, "requests": requests})
}

/// A simulator that records, and a file of two traces.
struct Stage {
    dir: TempDir,
    sim: Sim,
}

impl Stage {
    fn new(think: f64, faults: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        write(
            dir.path(),
            "t.jsonl",
            format!("{}\n{}\n", trace("x", think), trace("y", think)),
        );
        let record = dir.path().join("record");
        let flags = [
            "--speed",
            "10",
            "--record-bodies",
            "--record",
            record.to_str().unwrap(),
        ];
        let sim = Sim::start(&[&flags, faults].concat());
        Self { dir, sim }
    }

    fn bench(&self, flags: &str) -> Ran {
        let fixed = [
            "bench",
            "--base-url",
            &self.sim.url,
            "--traces",
            "t.jsonl",
            "--result-dir",
            "out",
        ];
        let args: Vec<_> = fixed.into_iter().chain(flags.split_whitespace()).collect();
        run(self.dir.path(), &args)
    }

    fn text(&self, file: &str) -> String {
        std::fs::read_to_string(self.dir.path().join(file)).unwrap()
    }

    fn result(&self, file: &str) -> Value {
        read_json(self.dir.path().join("out").join(file))
    }

    /// What the server saw, in order of arrival.
    fn seen(&self, count: usize) -> Vec<Value> {
        wait_until("all is recorded", || {
            self.text("record").matches('\n').count() >= count
        });
        let mut seen = lines(&self.text("record"));
        seen.sort_by_key(|request| request["arrived_unix_us"].as_u64());
        seen
    }
}

#[test]
fn a_play_sends_the_recorded_chats_with_their_session_headers() {
    let stage = Stage::new(0.05, &[]);
    stage.bench("--plays 1").exits(0).says("Simulated");
    let seen = stage.seen(5);
    // The simulator counts the play's marker as one word.
    let lengths: Value = seen
        .iter()
        .map(|request| request["prompt_tokens"].clone())
        .collect();
    assert_eq!(lengths, json!([203, 331, 139, 203, 459]));

    let body = &seen[4]["body"];
    let messages = body["messages"].as_array().unwrap();
    let roles: Value = messages
        .iter()
        .map(|message| message["role"].clone())
        .collect();
    assert_eq!(
        roles,
        json!(["system", "user", "assistant", "user", "assistant", "user"])
    );
    assert!(
        messages[1]["content"]
            .as_str()
            .unwrap()
            .starts_with("[rid:")
    );
    assert_eq!(
        (&body["max_completion_tokens"], &body["ignore_eos"]),
        (&json!(4), &json!(true))
    );

    let header = |index: usize, name: &str| &seen[index]["headers"][name];
    assert!(header(0, "x-correlation-id").is_string());
    assert_eq!(
        header(0, "x-correlation-id"),
        header(4, "x-dynamo-session-id")
    );
    assert_ne!(header(0, "x-correlation-id"), header(2, "x-correlation-id"));
    assert_eq!(
        header(0, "x-correlation-id"),
        header(2, "x-dynamo-parent-session-id")
    );

    // Of 20 blocks, 3 + 2 + 5 came before.
    assert_eq!(
        stage.result("profile_export_aiperf.json")["theoretical_prefix_cache_hit"]["avg"],
        50.0
    );
    let metrics = &stage.result("server_metrics_export.json")["metrics"];
    assert_eq!(
        metrics["vllm:prefix_cache_hits"]["series"][0]["stats"]["total"],
        640.0
    );
}

#[test]
fn no_play_finds_anothers_conversation_in_the_cache() {
    let stage = Stage::new(0.0, &[]);
    for _ in 0..2 {
        stage.bench("--plays 3").exits(0);
    }
    let seen = stage.seen(30);
    let openings = seen
        .iter()
        .filter(|r| r["prompt_tokens"] == 203 && r["body"]["messages"][0]["role"] == "system");
    let cached: Value = openings
        .map(|request| request["cached_tokens"].clone())
        .collect();
    assert_eq!(
        cached,
        json!([0, 0, 64, 64, 64, 64]),
        "only the system prompt is shared"
    );
    // Theory knows that too: 10 of each play's 20 blocks, and the third play's system prompt.
    let theory = &stage.result("profile_export_aiperf.json")["theoretical_prefix_cache_hit"];
    assert_eq!(theory["avg"], 31.0 / 60.0 * 100.0);
}

#[test]
fn each_named_endpoint_is_scraped_once_or_warned_of() {
    let (stage, other) = (Stage::new(0.0, &[]), Sim::start(&[]));
    let (own, other) = (&stage.sim.url, &other.url);
    let flags = format!("--plays 1 --server-metrics {own} {other}/metrics {other}/absent");
    stage.bench(&flags).exits(0).says("/absent are missing");
    let metrics = stage.result("server_metrics_export.json");
    let series = metrics["metrics"]["vllm:generation_tokens"]["series"]
        .as_array()
        .unwrap();
    let totals: Value = series
        .iter()
        .map(|series| series["stats"]["total"].clone())
        .collect();
    assert_eq!(totals, json!([20.0, 0.0]));
}

#[test]
fn either_idle_cap_shortens_hours_of_thinking() {
    for cap in ["session", "system"] {
        let stage = Stage::new(3600.0, &[]);
        stage
            .bench(&format!(
                "--plays 2 --max-concurrency 2 --{cap}-idle-cap 0.1"
            ))
            .exits(0);
        let seen = stage.seen(10);
        let time = |index: usize| seen[index]["arrived_unix_us"].as_u64().unwrap();
        assert!(
            (300_000..30_000_000).contains(&(time(9) - time(0))),
            "{cap}"
        );
    }
}

#[test]
fn a_timed_replay_warms_up_and_then_goes_round_the_traces() {
    let stage = Stage::new(0.01, &[]);
    stage
        .bench("--duration 2 --max-concurrency 2 --num-warmups-mult 3")
        .exits(0)
        .says("Not valid for InferenceX");
    let records = lines(&stage.text("out/profile_export.jsonl"));
    let (warmups, measured): (Vec<_>, Vec<_>) = records
        .iter()
        .partition(|record| record["metadata"]["benchmark_phase"] == "warmup");
    assert!(warmups.len() >= 2 * (1 + 3));
    assert!(
        warmups
            .iter()
            .all(|r| r["metrics"]["output_sequence_length"]["value"] == 1)
    );
    let plays: BTreeSet<_> = measured
        .iter()
        .map(|r| r["metadata"]["session_num"].as_u64())
        .collect();
    assert!(plays.len() > 2, "{plays:?}");
    let summary = stage.result("profile_export_aiperf.json");
    assert_eq!(summary["simulated"], true);
    assert_eq!(summary["infersweep"]["submission_valid"], false);
}

const BRIEFLY: &str = "--duration 3 --drain 0.1 --start-between 0 0 --num-warmups-mult 0";

#[test]
fn the_drain_cuts_a_long_reply_short_without_failing_it() {
    let stage = Stage::new(0.0, &[]);
    let mut requests = [call(0.0, 0..1), call(0.0, 0..2)];
    (requests[0]["out"], requests[1]["out"]) = (json!(600), json!(10_000_000));
    let long = json!({"id": "long", "block_size": 64, "requests": requests});
    write(stage.dir.path(), "t.jsonl", long.to_string());
    stage
        .bench(BRIEFLY)
        .exits(0)
        .says("1 requests were still in flight after the drain");
}

#[test]
fn a_request_that_hangs_is_a_failure_and_costs_its_sessions_time() {
    let hanging = |after| Stage::new(0.0, &["--stall-after-requests", after]).bench(BRIEFLY);
    hanging("2")
        .exits(1)
        .says("1 of 3 requests failed")
        .says("still unanswered");
    hanging("12")
        .exits(1)
        .says("waiting for requests that hung");
}

#[test]
fn a_replay_that_measures_nothing_fails() {
    let flags = "--duration 0.1 --start-between 0 0 --num-warmups-mult 1";
    Stage::new(60.0, &[])
        .bench(flags)
        .exits(1)
        .says("replay for longer");
}

#[test]
fn failures_end_a_replay_in_the_warm_up_on_the_way_or_at_the_end() {
    let failing = |every, flags| Stage::new(0.0, &["--error-every", every]).bench(flags);
    failing("1", "")
        .exits(1)
        .says("the warm-up of x failed with stream_error");
    failing("3", "--plays 1000")
        .exits(1)
        .says("of the first 10 requests failed");
    failing("5", "--plays 1")
        .exits(1)
        .says("1 of 5 requests failed, which is over 10%");
    failing("5", "--plays 1 --failed-request-threshold 0.2").exits(0);
}

#[test]
fn traces_must_fit_the_servers_context() {
    let stage = Stage::new(0.0, &["--context-length", "400"]);
    stage
        .bench("--plays 1")
        .exits(2)
        .says("context of 400 tokens: the shortest needs 462");

    let short = json!({"id": "short", "block_size": 64, "requests": [call(0.0, 0..1)]});
    write(
        stage.dir.path(),
        "t.jsonl",
        format!("{}\n{short}", trace("x", 0.0)),
    );
    stage
        .bench("--plays 2")
        .exits(0)
        .says("1 of 2 traces exceed the context");

    let overruled = "--plays 1 --max-context-length 999 --failed-request-threshold 1";
    stage
        .bench(overruled)
        .exits(0)
        .says("over 1% of its requests exceeded the context");
}

#[test]
fn printing_the_layouts_asks_no_server() {
    let dir = TempDir::new().unwrap();
    write(dir.path(), "t.jsonl", trace("x", 1.0).to_string());
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = format!("--port={}", server.local_addr().unwrap().port());
    let args = ["bench", "--print-layouts", "--traces", "t.jsonl", &port];
    run(dir.path(), &args).exits(0);
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
fn traces_are_read_as_people_save_them() {
    let dir = TempDir::new().unwrap();
    let layouts = |source: &str| {
        run(
            dir.path(),
            &["bench", "--print-layouts", "--traces", source],
        )
    };
    let (x, y) = (trace("x", 1.0), trace("y", 1.0));
    write(dir.path(), "plain.jsonl", format!("{x}\n{y}\n"));
    write(
        dir.path(),
        "WINDOWS.JSONL",
        format!("\u{feff}{x}\r\n\r\n{y} \r\n"),
    );
    write(dir.path(), "list.json", format!("{:#}", json!([x, y])));
    write(dir.path(), "folder/1.json", format!("{x:#}"));
    write(dir.path(), "folder/2.json", y.to_string());
    write(dir.path(), "folder/stats.json", r#"{"traces": 2}"#);
    let plain = layouts("plain.jsonl").exits(0).stdout;
    assert_eq!(lines(&plain).len(), 10);
    for source in ["WINDOWS.JSONL", "list.json", "folder"] {
        assert_eq!(layouts(source).exits(0).stdout, plain, "{source}");
    }

    write(
        dir.path(),
        "cut.jsonl",
        format!("{x}\n{}\n", &y.to_string()[..90]),
    );
    layouts("cut.jsonl").exits(2).says("cut.jsonl: line 2");
    write(dir.path(), "folder/3.json", "{\"id\": ");
    layouts("folder").exits(2).says("3.json: line 1");
    write(dir.path(), "wide.json", b"\xff\xfe{\0}\0");
    layouts("wide.json").exits(2).says("UTF-16");
    layouts("absent")
        .exits(2)
        .says("there is no file or folder absent");
}

#[test]
fn flags_of_one_workload_are_refused_with_the_other() {
    let bench = |flags: &[&str]| run(Path::new("."), &[&["bench", "--port", "0"], flags].concat());
    bench(&["--traces", ".", "--request-rate", "2"])
        .exits(2)
        .says("--request-rate");
    bench(&["--plays", "2"]).exits(2).says("--traces");
}
