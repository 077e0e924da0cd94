//! Data folders, as projects and people make them.

use std::io::Write;

use infersweep_eval::{Data, Plan, Task, max_tokens_for};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{assert_says, doubling_plan, doublings, json_lines, plan, requests, write};

#[test]
fn a_few_questions_of_ones_own_get_the_examples_that_there_are() {
    let folder = TempDir::new().unwrap();
    let plan = doubling_plan(folder.path(), 3);
    let questions = plan.questions().unwrap();
    assert_eq!((questions.len(), questions.shots()), (3, 2));
    assert_says(&questions.warnings()[0], "2 worked examples in place of 5");

    write(folder.path(), "train.jsonl", "");
    assert_eq!(requests(&plan)[0]["messages"].as_array().unwrap().len(), 1);
}

#[test]
fn the_answer_key_is_right_and_wrong_under_every_filter() {
    let folder = TempDir::new().unwrap();
    let csv = "Question;Correct Answer;Incorrect Answer 1;Incorrect Answer 2;Incorrect Answer 3\n\
               \"Which, of these?\";w;x;y;z\n;;;;\n";
    write(folder.path(), "gpqa/gpqa_diamond.csv", csv);
    for plan in [
        doubling_plan(folder.path(), 2),
        plan(Task::gpqa(), folder.path()),
    ] {
        let (questions, scorer) = (plan.questions().unwrap(), plan.task.scorer().unwrap());
        let path = folder.path().join("key.jsonl");
        questions.write_answer_key(&path).unwrap();
        let key = json_lines(&path);
        assert_eq!(key.len(), 2);
        for ((request, target), line) in questions.requests().zip(key) {
            let last = request["messages"].as_array().unwrap().last().unwrap();
            assert_eq!(last["content"], line["question"]);
            for (reply, right) in [("right", true), ("wrong", false)] {
                let grades = scorer.grade(target, line[reply].as_str().unwrap()).unwrap();
                assert!(grades.values().all(|grade| grade.right == right), "{line}");
            }
        }
    }
}

#[test]
fn a_file_gives_the_same_requests_however_it_was_saved() {
    let clean = doublings(0..3);
    let folder = TempDir::new().unwrap();
    let expected = requests(&doubling_plan(folder.path(), 3));
    let utf16 = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();
    let array = format!("[\n{}\n]", clean.trim().replace('\n', ",\n"));
    let variants: [(&str, Vec<u8>); 4] = [
        (
            "Test.JSONL",
            format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n")).into(),
        ),
        ("test.jsonl", utf16),
        ("test.jsonl.gz", gzip.finish().unwrap()),
        ("test.json", array.into()),
    ];
    for (name, content) in variants {
        let other = TempDir::new().unwrap();
        write(other.path(), "train.jsonl", doublings(9000..9002));
        write(other.path(), name, content);
        assert_eq!(
            requests(&plan(Task::gsm8k(), other.path())),
            expected,
            "{name}"
        );
    }
}

#[test]
fn bad_data_is_refused_with_its_line_before_anything_is_asked() {
    let folder = TempDir::new().unwrap();
    let missing = Data::in_folder(&Task::gsm8k(), folder.path()).unwrap_err();
    assert_says(missing, "has no file named `test`");

    let plan = doubling_plan(folder.path(), 1);
    let cases = [
        (
            "{\"question\": \"q\"}",
            "test.jsonl:3: `doc_to_target` can't be filled in",
        ),
        (
            "{\"question\": null, \"answer\": \"a\"}",
            "no value for `question`",
        ),
        (
            "{\"question\": \"q\", \"answer\": \" \"}",
            "test.jsonl:3: the answer is empty",
        ),
        ("{\"question\": ", "test.jsonl:3: EOF"),
        ("7", "test.jsonl:3: not a JSON object"),
    ];
    for (line, message) in cases {
        write(folder.path(), "test.jsonl", doublings(0..1) + "\n" + line);
        assert_says(plan.questions().unwrap_err(), message);
    }
    write(folder.path(), "test.jsonl", "");
    assert_says(plan.questions().unwrap_err(), "no question");
}

#[test]
fn a_plan_survives_json() {
    let folder = TempDir::new().unwrap();
    let mut plan = doubling_plan(folder.path(), 1);
    for task in [Task::gsm8k(), Task::gpqa()] {
        plan.task = task;
        assert_eq!(
            serde_json::from_str::<Plan>(&json!(plan).to_string()).unwrap(),
            plan
        );
    }
}

#[test]
fn the_reply_limit_leaves_room_for_the_prompt() {
    let limits = [2304, 4096, 4097, 9472, 262_144].map(max_tokens_for);
    assert_eq!(limits, [1152, 2048, 1, 5376, 16_384]);
}
