//! Sums in GSM8K's format, for a simulated run that was given no eval data.

use std::path::Path;

use infersweep_source::{WriteError, write_whole};
use serde_json::json;

/// Writes the same 200 questions and five examples every time.
pub(super) fn write(folder: &Path) -> Result<(), WriteError> {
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
