//! Tasks from YAML files.

use infersweep_eval::{Error, Task};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{assert_says, plan, requests, write};

const CAPITALS: &str = "\
task: capitals
test_split: test
description: Answer in a word.
doc_to_text: 'The capital of {{country.strip()}}?'
doc_to_target: city
";

fn read(yaml: &str) -> Result<Task, Error> {
    let folder = TempDir::new().unwrap();
    Task::read(&write(folder.path(), "task.yaml", yaml))
}

#[test]
fn a_new_task_is_asked_and_scored_as_its_file_says() {
    let task = read(&format!(
        "{CAPITALS}fewshot_split: test
num_fewshot: 1
generation_kwargs: {{until: END, max_gen_toks: 9, temperature: 0.5, top_k: 3, do_sample: true}}
filter_list:
  - name: word
    filter: [{{function: regex, regex_pattern: 'is (\\S+)', fallback: '?'}}, {{function: uppercase}}]
metric_list: [{{metric: exact_match, ignore_case: true, ignore_punctuation: true}}]
"
    ));
    let folder = TempDir::new().unwrap();
    write(
        folder.path(),
        "test.csv",
        "country,city\n Peru ,Lima\nKenya,Nairobi\n",
    );
    let plan = plan(task.unwrap(), folder.path());
    let expected = json!({
        "messages": [
            { "role": "system", "content": "Answer in a word." },
            { "role": "user", "content": "The capital of Kenya?" },
            { "role": "assistant", "content": "Nairobi" },
            { "role": "user", "content": "The capital of Peru?" },
        ],
        "model": "mock-model", "max_tokens": 9, "temperature": 0.5, "stop": ["END", "</s>"],
        "seed": 1234, "top_p": 1, "top_k": 3,
    });
    assert_eq!(requests(&plan)[0], expected);

    let scorer = plan.task.scorer().unwrap();
    let grade = |response| json!(scorer.grade("Lima", response).unwrap()["word"]);
    assert_eq!(
        grade("It is Lima. Or is it"),
        json!({ "extracted": "LIMA.", "score": 1 })
    );
    assert_eq!(grade("Lima"), json!({ "extracted": "?", "score": 0 }));
}

#[test]
fn what_would_change_the_score_is_refused_and_not_ignored() {
    let cases = [
        ("num_fewshots: 3", "did you mean `num_fewshot`"),
        ("output_type: multiple_choice", "generate_until"),
        ("repeats: 4", "remove `repeats`"),
        (
            "process_docs: !function utils.process_docs",
            "names Python code",
        ),
        ("metric_list: [{metric: bleu}]", "exact_match"),
        (
            "filter_list: [{name: a, filter: [{function: majority_vote}]}]",
            "majority_vote",
        ),
        (
            "filter_list: [{name: a, filter: [{function: regex, regex_pattern: '('}]}]",
            "not a regular",
        ),
        ("doc_to_text: '{{'", "not a template"),
        ("task: ../up", "file names"),
    ];
    for (line, message) in cases {
        assert_says(read(&format!("{CAPITALS}{line}\n")).unwrap_err(), message);
    }
    assert_says(Task::find("gsm9k").unwrap_err(), "there is no task `gsm9k`");
}

#[test]
fn word_boundaries_are_found_at_the_end_of_a_long_reply() {
    let response = "thinking, ".repeat(20_000) + "so (C)";
    let grades = Task::gpqa()
        .scorer()
        .unwrap()
        .grade("C", &response)
        .unwrap();
    assert!(grades["extract_abcd"].right);
}
