//! The faults that lm-eval's users have reported.

use std::sync::Barrier;

use infersweep_eval::{Gate, Thresholds};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::mock::{Mock, completion, doubles, number, says, values};
use crate::support::{assert_says, doubling_plan};

/// EleutherAI/lm-evaluation-harness#3244
#[test]
fn reasoning_that_uses_every_token_is_scored_and_counted() {
    let folder = TempDir::new().unwrap();
    let mock = Mock::start(|question| match number(question) {
        0 => completion(
            json!({ "content": null, "reasoning_content": "Let me" }),
            "length",
        ),
        1 => completion(
            json!({ "content": null, "reasoning_content": "#### 2" }),
            "length",
        ),
        _ => doubles(question),
    });
    let scored = mock
        .run(&doubling_plan(folder.path(), 4), folder.path())
        .unwrap();
    assert_eq!(values(&scored), [0.75, 0.75]);
    assert_eq!(
        (scored.replies.truncated, scored.replies.reasoning_only),
        (2, 2)
    );
    assert_says(
        &scored.replies.warnings()[0],
        "2 of 4 replies were truncated",
    );
}

/// EleutherAI/lm-evaluation-harness#3044
#[test]
fn null_content_is_a_wrong_answer_and_no_crash() {
    let folder = TempDir::new().unwrap();
    let mock = Mock::start(|question| match number(question) {
        0 => says(Value::Null),
        _ => doubles(question),
    });
    let scored = mock
        .run(&doubling_plan(folder.path(), 4), folder.path())
        .unwrap();
    assert_eq!(
        (values(&scored), scored.replies.empty),
        (vec![0.75, 0.75], 1)
    );
    assert_eq!(mock.numbers(), [0, 1, 2, 3]);
}

/// EleutherAI/lm-evaluation-harness#3438
#[test]
fn recited_examples_are_not_taken_for_the_answer() {
    let folder = TempDir::new().unwrap();
    let mock = Mock::start(|question| {
        says(format!(
            "<think>The examples gave\n#### 18000</think>\n#### {}",
            2 * number(question)
        ))
    });
    let scored = mock
        .run(&doubling_plan(folder.path(), 3), folder.path())
        .unwrap();
    assert_eq!(values(&scored), [1.0, 1.0]);
}

/// EleutherAI/lm-evaluation-harness#3089
#[test]
fn thousands_of_requests_are_in_flight_at_once() {
    const COUNT: usize = 2048;
    let folder = TempDir::new().unwrap();
    let all_arrived = Barrier::new(COUNT);
    let mock = Mock::start(move |question| {
        all_arrived.wait();
        doubles(question)
    });
    let mut plan = doubling_plan(folder.path(), COUNT);
    plan.concurrency = COUNT as u32;
    plan.attempts = 1;
    plan.timeout = std::time::Duration::from_secs(120);
    assert_eq!(values(&mock.run(&plan, folder.path()).unwrap()), [1.0, 1.0]);
}

/// vllm-project/tpu-inference#2318. Its cause is unconfirmed, so these are the two ways in which
/// an upgrade takes a filter to zero: text in another field, and answers in another format.
#[test]
fn a_score_that_falls_to_zero_fails_the_gate_with_its_cause() {
    let judge = |mock: Mock| {
        let folder = TempDir::new().unwrap();
        let scored = mock
            .run(&doubling_plan(folder.path(), 3), folder.path())
            .unwrap();
        let judgement = Gate::new(Thresholds::builtin())
            .judge(&[scored.path])
            .unwrap();
        assert!(!judgement.passed());
        judgement.to_string()
    };
    let moved = judge(Mock::start(|_| {
        completion(json!({ "reasoning": "#### 2" }), "stop")
    }));
    assert_says(moved, "3 of 3 replies had text only in `reasoning`");
    let reworded = judge(Mock::start(|question| {
        says(format!("It is {}", 2 * number(question)))
    }));
    assert_says(&reworded, "FAIL gsm8k strict-match 0.0000");
    assert_says(&reworded, "PASS gsm8k flexible-extract 1.0000");
}
