//! A lone worker's API.

use std::num::NonZeroU32;
use std::time::Duration;

use infersweep_sim::{AnswerKey, Pace, Recording, Role, Stage, Timing};
use serde_json::{Value, json};

use crate::support::{Server, eventually, words, worker};

#[test]
fn a_stream_has_an_event_for_each_token_then_usage_then_done() {
    let reply = Server::start(|_| {}).stream("one two\nthree", 4).read();
    assert!(reply.whole && reply.body.ends_with("\n\ndata: [DONE]\n\n"));
    assert_eq!(reply.sizes(), [1, 1, 1, 1]);
    let events = reply.events();
    assert_eq!(events[2]["choices"][0]["finish_reason"], Value::Null);
    assert_eq!(events[3]["choices"][0]["finish_reason"], "length");
    assert_eq!(events[4]["choices"], json!([]));
    let usage = json!({
        "prompt_tokens": 3, "completion_tokens": 4, "total_tokens": 7,
        "prompt_tokens_details": {"cached_tokens": 0},
    });
    assert_eq!(events[4]["usage"], usage);
    assert!(
        events
            .iter()
            .all(|e| e["system_fingerprint"] == "simulated")
    );
}

#[test]
fn tokens_are_gathered_into_events_after_the_first() {
    let server = Server::start(|s| s.tokens_per_event = NonZeroU32::new(5).unwrap());
    assert_eq!(server.stream("a", 13).read().sizes(), [1, 5, 5, 2]);
}

#[test]
fn chat_counts_the_words_of_all_messages() {
    let server = Server::start(|settings| settings.model = "a \"model\"".to_owned());
    let mut body = json!({"max_completion_tokens": 2, "messages": [
        {"role": "system", "content": "be brief"},
        {"role": "assistant", "content": null},
        {"role": "user", "content": [{"type": "text", "text": "say \"it\" now"}]},
    ]});
    let whole = server.post("/v1/chat/completions", &body).json();
    assert_eq!(whole["choices"][0]["message"]["content"], " this text");
    assert_eq!(whole["usage"]["prompt_tokens"], 5);
    assert_eq!(whole["model"], "a \"model\"");

    body["stream"] = json!(true);
    let events = server.post("/v1/chat/completions", &body).events();
    let deltas = events
        .iter()
        .map(|event| event["choices"][0]["delta"].clone());
    let expected = json!([{"role": "assistant", "content": " this"}, {"content": " text"}]);
    assert_eq!(deltas.collect::<Value>(), expected);
}

#[test]
fn token_ids_hit_the_cache_of_their_text() {
    let (server, text) = (Server::start(|_| {}), words("hello", 40));
    let tokens = server.post("/tokenize", &json!({"content": text})).json();
    assert_eq!(tokens["count"], 40);
    let cached = |prompt: &Value| {
        let reply = server
            .post("/v1/completions", &json!({"prompt": prompt}))
            .json();
        reply["usage"]["prompt_tokens_details"]["cached_tokens"].clone()
    };
    assert_eq!(cached(&json!(text)), 0);
    assert_eq!(cached(&tokens["tokens"]), 32);
    assert_eq!(server.metric("vllm:prefix_cache_hits_total"), 32.0);
    assert_eq!(server.metric("vllm:prefix_cache_queries_total"), 80.0);
}

#[test]
fn bad_requests_are_refused_with_the_reason() {
    let server = Server::start(|settings| settings.context_length = NonZeroU32::new(10));
    for (body, reason) in [
        (json!({}), "`prompt` is missing"),
        (json!({"prompt": " "}), "the prompt is empty"),
        (json!({"prompt": ["a", "b"]}), "one prompt"),
        (json!({"prompt": true}), "text, token ids"),
        (json!({"prompt": "a", "n": 2}), "`n`"),
        (json!({"prompt": "a", "max_tokens": 0}), "at least 1"),
        (
            json!({"prompt": "a b", "max_tokens": 9}),
            "context length is 10",
        ),
        (json!({"prompt": words("a", 10)}), "context length is 10"),
    ] {
        let reply = server.post("/v1/completions", &body);
        assert!(
            reply.status == 400 && reply.body.contains(reason),
            "{body}: {reply:?}"
        );
    }
    let fits = server
        .post("/v1/completions", &json!({"prompt": "a b"}))
        .json();
    assert_eq!(fits["usage"]["completion_tokens"], 8);
    assert_eq!(server.get("/v1/completions").status, 404);
}

#[test]
fn a_known_question_gets_its_reply_word_for_word() {
    let (dir, right) = (tempfile::tempdir().unwrap(), "It is \"4\".\n\n#### 4");
    let key = dir.path().join("key.jsonl");
    let line = json!({"question": "What is 2 + 2?", "right": right, "wrong": "5"});
    std::fs::write(&key, line.to_string()).unwrap();
    let server = Server::start(|s| s.answers = Some(AnswerKey::read(&key, 1.0).unwrap()));
    let ask = |limit: u32| {
        let messages = json!([{"role": "user", "content": "Q: What is 2 + 2?\nA:"}]);
        let body = json!({"messages": messages, "max_tokens": limit});
        let choice = &server.post("/v1/chat/completions", &body).json()["choices"][0];
        json!([choice["message"]["content"], choice["finish_reason"]])
    };
    assert_eq!(ask(100), json!([right, "stop"]));
    assert_eq!(ask(2), json!(["It is", "length"]));
}

#[test]
fn a_client_that_goes_away_leaves_the_batch() {
    let server = Server::start(|_| {});
    let stream = server.stream("a", 10_000_000);
    eventually(|| server.metric("vllm:num_requests_running") == 1.0);
    drop(stream);
    eventually(|| server.metric("vllm:num_requests_running") == 0.0);
}

#[test]
fn the_record_has_each_write_and_no_secret() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("record.jsonl");
    let server = Server::start(|settings| {
        let mut paced = worker(Stage::Aggregated, None);
        paced.timing = Timing::Paced(Pace {
            ttft: Duration::from_millis(50),
            itl: Duration::from_millis(10),
        });
        settings.role = Role::Worker(paced);
        let mut recording = Recording::new(&path);
        recording.bodies = true;
        settings.recording = Some(recording);
    });
    server.stream("a b", 3).read();
    let text = || std::fs::read_to_string(&path).unwrap();
    eventually(|| text().ends_with('\n'));
    let record: Value = serde_json::from_str(&text()).unwrap();
    let writes: Vec<u64> = serde_json::from_value(record["writes_us"].clone()).unwrap();
    assert_eq!(writes.len(), 3);
    for (write, due) in writes.into_iter().zip([50_000, 60_000, 70_000]) {
        assert!(write + 100 >= due, "{record}");
    }
    assert_eq!(record["body"]["prompt"], "a b");
    assert_eq!(record["complete"], true);
    assert!(!text().contains("hush"));
}
