//! Questions and traces for a simulated run that was given none.

use std::path::Path;

use infersweep_source::{WriteError, write_whole};
use serde_json::json;

/// Writes 200 sums and five examples in GSM8K's format.
pub(super) fn write_questions(folder: &Path) -> Result<(), WriteError> {
    let sum = |n: u32| {
        let (racks, each) = (n + 2, n % 7 + 3);
        let question = format!("A hall has {racks} racks of {each} servers. How many servers?");
        let answer = format!("{racks} * {each} = {0}\n#### {0}", racks * each);
        json!({"question": question, "answer": answer}).to_string() + "\n"
    };
    write_whole(
        folder.join("test.jsonl"),
        (0..200).map(sum).collect::<String>(),
    )?;
    write_whole(
        folder.join("train.jsonl"),
        (200..205).map(sum).collect::<String>(),
    )
}

/// Writes 16 sessions of 30 turns, in which each prompt extends the one before.
pub(super) fn write_traces(file: &Path) -> Result<(), WriteError> {
    let session = |n: u32| {
        let turn = |turn: u32| {
            let blocks = 160 + 8 * n + turn * (12 + n % 5);
            json!({
                "type": "s",
                "model": "made-up",
                "t": turn * (12 + n % 7),
                "api_time": 6,
                "in": 64 * blocks,
                "out": 200 + 50 * ((n + turn) % 7),
                "hash_ids": Vec::from_iter(1..=blocks),
            })
        };
        let trace = json!({
            "id": format!("made-up-{n}"),
            "models": ["made-up"],
            "block_size": 64,
            "hash_id_scope": "local",
            "requests": Vec::from_iter((0..30).map(turn)),
        });
        trace.to_string() + "\n"
    };
    write_whole(file, (0..16).map(session).collect::<String>())
}
