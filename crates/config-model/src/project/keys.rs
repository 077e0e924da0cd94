//! Config keys and patterns from the command line.

use indexmap::IndexSet;
use infersweep_source::closest;

use super::Project;
use crate::pattern::Pattern;

/// A key or a pattern that names no config.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no config matches `{asked}`; {}", match nearest {
    Some(key) => format!("did you mean `{key}`?"),
    None => "`infersweep matrix full-sweep --format table` lists them".to_owned(),
})]
#[non_exhaustive]
pub struct KeyError {
    /// What was asked for.
    pub asked: String,
    /// The key that it may be a mistyping of.
    pub nearest: Option<String>,
}

impl Project {
    /// The keys that `patterns` name, each once, in the order asked for. A pattern has `*` or
    /// `?`, and may then have `[...]` too.
    pub fn resolve_keys(&self, patterns: &[impl AsRef<str>]) -> Result<Vec<&str>, KeyError> {
        let mut keys = IndexSet::new();
        for asked in patterns.iter().map(AsRef::as_ref) {
            let found: Vec<&str> = match Pattern::new(asked) {
                Some(pattern) => self.keys().filter(|key| pattern.matches(key)).collect(),
                None => Vec::from_iter(self.written.get_key_value(asked).map(|(key, _)| &**key)),
            };
            if found.is_empty() {
                return Err(KeyError {
                    asked: asked.to_owned(),
                    nearest: closest(asked, self.keys()).map(str::to_owned),
                });
            }
            keys.extend(found);
        }
        Ok(keys.into_iter().collect())
    }
}
