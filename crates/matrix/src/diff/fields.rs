//! Where two JSON values differ.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

/// One value that differs. Null stands for a value that is not there.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Field {
    /// A key of the row, such as `prefill.tp`, or of a recipe, after `recipe.` or `eval-recipe.`.
    pub name: String,
    /// The base's value.
    pub before: Value,
    /// The head's value.
    pub after: Value,
}

/// `name: before -> after`, with long values cut.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 100;
        let brief = |value: &Value| match value.to_string() {
            _ if value.is_null() => "(none)".to_owned(),
            text if text.chars().count() > LONGEST => format!("{text:.LONGEST$}…"),
            text => text,
        };
        let name = self.name.escape_debug();
        write!(
            f,
            "{name}: {} -> {}",
            brief(&self.before),
            brief(&self.after)
        )
    }
}

pub(super) fn compare(name: &str, before: &Value, after: &Value, found: &mut Vec<Field>) {
    if let (Value::Object(old), Value::Object(new)) = (before, after) {
        let added = new.keys().filter(|key| !old.contains_key(*key));
        for key in old.keys().chain(added) {
            let dot = if name.is_empty() { "" } else { "." };
            compare(
                &format!("{name}{dot}{key}"),
                &before[key],
                &after[key],
                found,
            );
        }
    } else if before != after {
        found.push(Field {
            name: name.to_owned(),
            before: before.clone(),
            after: after.clone(),
        });
    }
}
