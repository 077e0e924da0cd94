//! What the pinned lm-eval really sent and scored.

use infersweep_eval::{Reply, Task, context_for, max_tokens_for};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{json_lines, plan, read_json, requests, shared, write};

fn text<'v>(case: &'v Value, key: &str) -> &'v str {
    case[key].as_str().unwrap()
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn gsm8k_extractions_and_scores() {
    let scorer = Task::gsm8k().scorer().unwrap();
    let cases = json_lines(&shared("gsm8k/scoring.jsonl"));
    assert_eq!(cases.len(), 621);
    for case in cases {
        if let Some(message) = case.get("message") {
            let body = json!({ "choices": [{ "message": message }] }).to_string();
            let reply = Reply::from_completion(body.as_bytes()).unwrap();
            assert_eq!(reply.text, case["response"], "{case}");
        }
        let grades = scorer.grade(text(&case, "target"), text(&case, "response"));
        let expected = json!({
            "strict-match": { "extracted": case["strict_extracted"], "score": case["strict_score"] },
            "flexible-extract": { "extracted": case["flexible_extracted"], "score": case["flexible_score"] },
        });
        assert_eq!(json!(grades.unwrap()), expected, "{case}");
    }
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn gsm8k_request_bodies_and_worked_examples() {
    let mut plan = plan(Task::gsm8k(), &shared("gsm8k"));
    plan.max_tokens = max_tokens_for(context_for(8192, 1024));
    let sent = requests(&plan);

    let bodies = json_lines(&shared("gsm8k/requests.jsonl"));
    assert_eq!(bodies.len(), 20);
    for (sent, expected) in sent.iter().zip(bodies) {
        assert_eq!(sent.to_string(), expected.to_string());
    }

    let draws = json_lines(&shared("gsm8k/fewshot.jsonl"));
    assert_eq!((sent.len(), draws.len()), (1319, 1319));
    for (sent, draw) in sent.iter().zip(draws) {
        let messages = sent["messages"].as_array().unwrap();
        let contents: Vec<_> = messages.iter().map(|m| text(m, "content")).collect();
        let hash = format!("{:x}", Sha256::digest(contents.join("\0")));
        assert_eq!(hash, draw["contents_sha256"], "{draw}");
    }
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn gpqa_requests_extractions_and_scores() {
    let cases = json_lines(&shared("gpqa/scoring.jsonl"));
    assert_eq!(cases.len(), 64);
    let folder = TempDir::new().unwrap();
    let rows: Vec<_> = cases[..32].iter().map(|case| &case["doc"]).collect();
    write(folder.path(), "gpqa_diamond.json", json!(rows).to_string());
    let mut plan = plan(Task::gpqa(), folder.path());
    plan.max_tokens = 5376;

    let (questions, scorer) = (plan.questions().unwrap(), plan.task.scorer().unwrap());
    assert_eq!(questions.len(), 64);
    for ((request, target), case) in questions.requests().zip(cases) {
        assert_eq!(
            (&request, target),
            (&case["request"], text(&case, "target"))
        );
        let grades = scorer.grade(target, text(&case, "response")).unwrap();
        let expected = json!({ "extracted": case["extracted"], "score": case["score"] });
        assert_eq!(
            json!(grades["extract_abcd"]),
            expected,
            "{}",
            case["response"]
        );
    }
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn gpqa_shuffles() {
    let folder = TempDir::new().unwrap();
    let header =
        "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\n";
    write(
        folder.path(),
        "gpqa_diamond.csv",
        header.to_owned() + &"Which?,0,1,2,3\n".repeat(198),
    );
    let sent = requests(&plan(Task::gpqa(), folder.path()));
    let order = |request: &Value| {
        text(&request["messages"][1], "content")
            .matches(char::is_numeric)
            .collect()
    };
    let orders: Vec<String> = sent.iter().map(order).collect();
    assert_eq!(orders.len(), 396);
    assert_eq!(json!(orders), read_json(&shared("gpqa/permutations.json")));
}

#[cfg(feature = "ask")]
#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn the_recorded_run() {
    use crate::mock::{Mock, says};

    let plan = plan(Task::gsm8k(), &shared("gsm8k"));
    let recorded = json_lines(&shared("gsm8k/run-responses.jsonl"));
    let last_message = |request: Value| text(&request["messages"][10], "content").to_owned();
    let questions = requests(&plan).into_iter().map(last_message);
    let responses: std::collections::HashMap<_, _> = questions.zip(recorded.clone()).collect();
    let mock = Mock::start(move |question| says(responses[question]["response"].clone()));
    let folder = TempDir::new().unwrap();
    let scored = mock.run(&plan, folder.path()).unwrap();

    let (ours, theirs) = (
        read_json(&scored.path),
        read_json(&shared("gsm8k/results_example.json")),
    );
    let expected =
        infersweep_eval::ResultFile::read(&shared("gsm8k/results_example.json")).unwrap();
    assert_eq!(scored.scores.len(), 2);
    for (score, expected) in scored.scores.iter().zip(expected.scores) {
        assert_eq!(
            (score.value, &score.filter),
            (742.0 / 1319.0, &expected.filter)
        );
        assert!((score.stderr.unwrap() - expected.stderr.unwrap()).abs() < 1e-12);
    }
    for key in [
        "/n-samples",
        "/n-shot",
        "/versions",
        "/lm_eval_version",
        "/configs/gsm8k/filter_list",
    ] {
        assert_eq!(
            ours.pointer(key).unwrap(),
            theirs.pointer(key).unwrap(),
            "{key}"
        );
    }

    let name = scored.path.file_name().unwrap().to_str().unwrap();
    let samples = json_lines(
        &folder
            .path()
            .join(name.replace("results", "samples_gsm8k") + "l"),
    );
    let expected =
        ["strict_score", "flexible_score"].map(|key| recorded.iter().map(move |r| r[key].as_f64()));
    assert!(
        samples
            .iter()
            .map(|s| s["exact_match"].as_f64())
            .eq(expected.into_iter().flatten())
    );
    for (ours, theirs) in samples
        .iter()
        .zip(json_lines(&shared("gsm8k/samples-head.jsonl")))
    {
        for (key, value) in theirs
            .as_object()
            .unwrap()
            .iter()
            .filter(|(key, _)| *key != "arguments")
        {
            assert_eq!(&ours[key], value, "{key}");
        }
    }
}
