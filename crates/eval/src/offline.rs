//! Scoring responses that were collected elsewhere.

use std::path::Path;

use serde_json::Value;

use crate::data::Table;
use crate::{Error, Grades, Task};

/// Grades each row of a file of `target` and `response`.
///
/// A null response is an empty one, as it is when a server sends null content.
pub fn grade_file(task: &Task, path: &Path) -> Result<Vec<Grades>, Error> {
    let scorer = task.scorer()?;
    let table = Table::read(path)?;
    if table.rows.is_empty() {
        return Err(Error::invalid(path.display(), "there is no line to score"));
    }
    let rows = table.rows.iter().enumerate();
    rows.map(|(index, row)| {
        let text = |key: &str| match row.get(key) {
            Some(Value::String(text)) => Ok(text.clone()),
            Some(Value::Number(number)) => Ok(number.to_string()),
            Some(Value::Null) if key == "response" => Ok(String::new()),
            _ => Err(table.problem(
                index,
                format!(
                    r#"`{key}` is missing or is not text: write {{"target": "…", "response": "…"}}"#
                ),
            )),
        };
        scorer.grade(&text("target")?, &text("response")?)
    })
    .collect()
}
