use std::path::{Path, PathBuf};

use infersweep_eval::{Data, Plan, Task};
use serde_json::{Value, json};

pub fn shared(path: &str) -> PathBuf {
    let root = std::env::var_os("INFERSWEEP_SHARED").expect("this test needs INFERSWEEP_SHARED");
    Path::new(&root).join("evals").join(path)
}

pub fn json_lines(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.join(name);
    infersweep_source::write_whole(&path, content).unwrap();
    path
}

pub fn plan(task: Task, folder: &Path) -> Plan {
    let data = Data::in_folder(&task, folder).unwrap();
    Plan::new(task, data, "mock-model")
}

pub fn requests(plan: &Plan) -> Vec<Value> {
    plan.questions()
        .unwrap()
        .requests()
        .map(|(body, _)| body)
        .collect()
}

/// Rows in GSM8K's format. Row `n` asks for twice `n`.
pub fn doublings(numbers: std::ops::Range<usize>) -> String {
    let row = |n| json!({ "question": format!("Double {n}"), "answer": format!("Add it.\n#### {}", 2 * n) });
    numbers.map(|n| format!("{}\n", row(n))).collect()
}

/// A GSM8K plan on `count` [`doublings`], with two worked examples.
pub fn doubling_plan(folder: &Path, count: usize) -> Plan {
    write(folder, "test.jsonl", doublings(0..count));
    write(folder, "train.jsonl", doublings(9000..9002));
    plan(Task::gsm8k(), folder)
}

#[track_caller]
pub fn assert_says(text: impl ToString, expected: &str) {
    let text = text.to_string();
    assert!(text.contains(expected), "no {expected:?} in:\n{text}");
}
