//! Retries, failures, resuming, and other harnesses.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use infersweep_eval::{
    Error, Gate, Harness, HarnessJob, Incomplete, Plan, ResultFile, Scored, Thresholds,
};
use serde_json::json;
use tempfile::TempDir;

use crate::mock::{Mock, completion, doubles, number, values};
use crate::support::{assert_says, doubling_plan};

fn impatient_plan(folder: &TempDir, count: usize) -> Plan {
    let mut plan = doubling_plan(folder.path(), count);
    plan.backoff = Duration::from_millis(1);
    plan
}

#[track_caller]
fn incomplete(outcome: Result<Scored, Error>) -> Incomplete {
    match outcome {
        Err(Error::Incomplete(incomplete)) => incomplete,
        other => panic!("not incomplete: {other:?}"),
    }
}

/// A run that has all its answers but that to question 2.
fn cut_run(folder: &TempDir) -> Plan {
    let plan = impatient_plan(folder, 4);
    let refusing = Mock::start(|question| match number(question) {
        2 => (
            400,
            json!({ "error": { "message": "the prompt is too long" } }),
        ),
        _ => doubles(question),
    });
    let cut = incomplete(refusing.run(&plan, folder.path()));
    assert_says(&cut, "3 of 4 questions were answered");
    assert_says(&cut, "1 failed: http_400: the prompt is too long");
    assert_eq!(refusing.numbers(), [0, 1, 2, 3], "a refusal is not retried");
    plan
}

#[test]
fn each_kind_of_passing_failure_is_retried() {
    let folder = TempDir::new().unwrap();
    let tries = AtomicUsize::new(0);
    let mock = Mock::start(
        move |question| match tries.fetch_add(1, Ordering::Relaxed) {
            0 => (503, json!("busy")),
            1 => (429, json!("slow down")),
            2 => (200, json!({ "error": { "message": "worker died" } })),
            3 => completion(json!({ "content": "#### 7" }), "abort"),
            _ => doubles(question),
        },
    );
    let scored = mock
        .run(&impatient_plan(&folder, 1), folder.path())
        .unwrap();
    assert_eq!((values(&scored), mock.numbers().len()), (vec![1.0, 1.0], 5));
}

#[test]
fn a_failed_request_gives_no_score_and_only_it_is_asked_again() {
    let folder = TempDir::new().unwrap();
    let plan = cut_run(&folder);
    let gate = || {
        Gate::new(Thresholds::builtin())
            .judge(&[folder.path().into()])
            .unwrap()
    };
    assert!(gate().checks.is_empty());
    assert_says(gate(), "incomplete");

    let journal = folder.path().join("eval_gsm8k.answers.jsonl");
    let mut journal = std::fs::File::options().append(true).open(journal).unwrap();
    journal.write_all(br#"{"key":{"doc_id":2,"requ"#).unwrap();
    let mock = Mock::start(doubles);
    let scored = mock.run(&plan, folder.path()).unwrap();
    assert_eq!((mock.numbers(), scored.resumed), (vec![2], 3));
    assert!(gate().passed());
}

#[test]
fn answers_are_not_reused_for_other_requests_or_after_a_complete_run() {
    let folder = TempDir::new().unwrap();
    let mut plan = cut_run(&folder);
    plan.max_tokens += 1;
    let mock = Mock::start(doubles);
    for _ in 0..2 {
        assert_eq!(mock.run(&plan, folder.path()).unwrap().resumed, 0);
    }
    assert_eq!(mock.numbers().len(), 8);
}

#[test]
fn a_server_that_always_fails_is_given_up_on() {
    let folder = TempDir::new().unwrap();
    let mut plan = impatient_plan(&folder, 50);
    (plan.concurrency, plan.attempts) = (1, 2);
    let mock = Mock::start(|_| (500, json!("broken")));
    assert_says(
        incomplete(mock.run(&plan, folder.path())),
        "45 were not asked",
    );
    assert_eq!(mock.numbers().len(), 10);
}

#[test]
fn a_stop_or_a_timeout_ends_a_request_that_hangs() {
    let folder = TempDir::new().unwrap();
    let mut plan = impatient_plan(&folder, 3);
    let hanging = Mock::start(|question| {
        if number(question) == 1 {
            std::thread::sleep(Duration::from_secs(600));
        }
        doubles(question)
    });
    let stop = AtomicBool::new(false);
    let outcome = infersweep_eval::run(&plan, &hanging.server, folder.path(), &stop, &mut |now| {
        assert_says(
            hanging.run(&plan, folder.path()).unwrap_err(),
            "another eval is using",
        );
        stop.store(now.answered == 2, Ordering::Relaxed);
    });
    let cut = incomplete(outcome);
    assert_eq!((cut.answered, cut.interrupted), (2, true));

    (plan.timeout, plan.attempts) = (Duration::from_millis(100), 1);
    assert_says(
        incomplete(hanging.run(&plan, folder.path())),
        "1 failed: timeout",
    );
}

#[test]
fn results_carry_their_marks_and_their_limit() {
    let folder = TempDir::new().unwrap();
    let mut plan = impatient_plan(&folder, 5);
    (plan.simulated, plan.quick, plan.limit) = (true, true, Some(2));
    let scored = Mock::start(doubles).run(&plan, folder.path()).unwrap();
    let file = ResultFile::read(&scored.path).unwrap();
    assert!(file.simulated && file.quick && !file.scores[0].is_whole_set());
    assert_says(&file.scores[0], "2 of 5 questions");
}

#[test]
fn a_harness_must_leave_a_new_result() {
    let folder = TempDir::new().unwrap();
    let job = HarnessJob::new("http://127.0.0.1:1/v1/", "m", 8);
    let run = |script: &str, stop: bool| {
        let command = ["sh", "-c", script].map(String::from).into();
        Harness::new(command).run(&job, folder.path(), &AtomicBool::new(stop))
    };
    let script = r#"test "$OPENAI_BASE_URL $EVAL_CONCURRENT_REQUESTS" = "http://127.0.0.1:1/v1 8" &&
        cd "$EVAL_RESULT_DIR" && mkdir "$MODEL_NAME" &&
        echo '{"results": {"swebench_lite": {"exact_match,resolved": 0.6}}}' > m/results_1.json"#;
    assert_eq!(run(script, false).unwrap()[0].value, 0.6);
    assert!(folder.path().join("results_1.json").is_file());
    assert_says(run("true", false).unwrap_err(), "left no new results");
    assert_says(run("exit 3", false).unwrap_err(), "exit status: 3");
    assert_says(run("sleep 600", true).unwrap_err(), "interrupted");
}
