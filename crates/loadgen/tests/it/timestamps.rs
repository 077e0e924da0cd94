//! Files whose rows say when they were sent.

use serde_json::{Value, json};

use crate::mock::{Mock, warns};

const MOONCAKE: &str = r#"
{"timestamp": 5200, "input_length": 40, "output_length": 4, "hash_ids": [7, 8, 9]}
{"timestamp": 5000, "input_length": 33, "output_length": 2, "hash_ids": [0, 1, 2]}
{"timestamp": 5100, "input_length": 48, "output_length": 3, "hash_ids": [0, 1, 5]}
"#;

fn scheduled_millis(result: &Value) -> Vec<f64> {
    let times = result["infersweep"]["times"].as_array().unwrap().iter();
    times
        .map(|it| (it["scheduled"].as_f64().unwrap() * 1e3).round())
        .collect()
}

#[test]
fn a_trace_is_played_at_its_times_and_shares_its_prefixes() {
    let mock = Mock::answering();
    let result = mock
        .file("t.jsonl", MOONCAKE, json!({"speed": 2}), Some(1))
        .unwrap();
    assert_eq!(scheduled_millis(&result), [0.0, 50.0, 100.0]);
    assert_eq!(
        json!([result["input_lens"], result["output_lens"]]),
        json!([[33, 48, 40], [2, 3, 4]])
    );
    let prompts = mock.prompts();
    let shared = |a: usize, b: usize| {
        let words = prompts[a].split(' ').zip(prompts[b].split(' '));
        words.take_while(|(a, b)| a == b).count()
    };
    assert_eq!((shared(0, 1), shared(0, 2)), (32, 0));
}

#[test]
fn csv_traces_count_seconds_or_give_dates() {
    let burstgpt =
        "Timestamp,Model,Request tokens,Response tokens\n1,a,40,6\n1,a,55,0\n1.25,a,70,9\n";
    let azure = "TIMESTAMP,ContextTokens,GeneratedTokens\n\
        2024-01-01 23:59:59.9000000,40,6\n2024-01-02 00:00:00.150000+00:00,70,9\n";
    for content in [burstgpt, azure] {
        let result = Mock::answering()
            .file("t.csv", content, json!({}), None)
            .unwrap();
        assert_eq!(scheduled_millis(&result), [0.0, 250.0]);
        assert_eq!(
            json!([result["input_lens"], result["output_lens"]]),
            json!([[40, 70], [6, 9]])
        );
        assert_eq!(
            warns(&result, "1 rows of the file have no tokens"),
            content == burstgpt
        );
    }
}

#[test]
fn timestamps_that_are_not_followed_or_not_there_are_named() {
    let mock = Mock::answering();
    let closed = mock
        .file("t.jsonl", MOONCAKE, json!({"num_prompts": 3}), Some(1))
        .unwrap();
    assert!(warns(&closed, "timestamps were not used"));
    let error = mock
        .file("p.txt", "a", json!({"self_timed": true}), None)
        .unwrap_err();
    assert!(error.contains("no `timestamp`"), "{error}");
    let wrong = mock.file(
        "t.jsonl",
        MOONCAKE,
        json!({"block_size": 4, "speed": 100}),
        None,
    );
    assert!(warns(&wrong.unwrap(), "blocks of 4 tokens"));
}

#[test]
fn unix_time_shows_its_unit_and_seconds_in_json_are_named() {
    let mock = Mock::answering();
    for zeros in ["", "000", "000000"] {
        let trace = format!("timestamp,prompt\n1700000000000{zeros},a\n1700000000020{zeros},b");
        let result = mock.file("t.csv", &trace, json!({}), None).unwrap();
        assert_eq!(scheduled_millis(&result), [0.0, 20.0]);
    }
    let seconds =
        r#"{"prompt": "a", "timestamp": 1700000000} {"prompt": "b", "timestamp": 1700000000.25}"#;
    let result = mock.file("t.jsonl", seconds, json!({}), None).unwrap();
    assert_eq!(scheduled_millis(&result), [0.0, 250.0]);
    for (last, is_named) in [(0.75, true), (2.0, true), (50.0, false)] {
        let row = |at: f64| json!({"prompt": "a", "timestamp": at});
        let trace = format!("{}\n{}", row(0.0), row(last));
        let result = mock.file("t.jsonl", &trace, json!({}), None).unwrap();
        assert_eq!(warns(&result, "if they are seconds"), is_named);
    }
}
