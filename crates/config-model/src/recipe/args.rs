//! Free-form maps of an engine's or a router's flags.

use indexmap::IndexMap;
use infersweep_source::yaml::python_float;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Environment variables by name.
pub type Env = IndexMap<String, String>;

/// Flags by name, without their dashes. For TensorRT-LLM, the keys of its YAML file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Args(pub IndexMap<String, Value>);

/// One entry of an [`Args`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arg<'a> {
    /// The key as the recipe spells it.
    pub key: &'a str,
    /// Its value, which is never null.
    pub value: &'a Value,
}

impl Args {
    /// The flag that has one of `names`, with `_` taken for `-`. If there are several, this is the
    /// last on the command line, which is the one that the engine obeys.
    pub fn find(&self, names: &[&str]) -> Option<Arg<'_>> {
        self.0
            .iter()
            .filter(|(key, value)| !value.is_null() && is_one_of(key, names))
            .max_by_key(|(key, _)| *key)
            .map(|(key, value)| Arg { key, value })
    }

    /// Whether one of `names` is a key, even with a null value.
    pub fn mentions(&self, names: &[&str]) -> bool {
        self.0.keys().any(|key| is_one_of(key, names))
    }

    /// Removes every spelling of `names`.
    pub fn remove(&mut self, names: &[&str]) {
        self.0.retain(|key, _| !is_one_of(key, names));
    }

    /// Sets a flag in place of any other spelling of it.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0
            .retain(|key, _| key == name || !is_one_of(key, &[name]));
        self.0.insert(name.to_owned(), value.into());
    }

    /// Whether there are no flags.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Arg<'_> {
    /// The value as a whole number, quoted or not.
    pub fn number(self) -> Option<u32> {
        whole_number(self.value)
    }

    /// The value as a switch.
    pub fn switch(self) -> Option<bool> {
        match self.value {
            Value::Bool(on) => Some(*on),
            Value::String(text) => text.to_ascii_lowercase().parse().ok(),
            _ => None,
        }
    }

    /// The value as it stands on a command line.
    pub fn text(self) -> String {
        argument_text(self.value)
    }
}

fn is_one_of(key: &str, names: &[&str]) -> bool {
    let dashed = |byte| if byte == b'_' { b'-' } else { byte };
    let key = || key.bytes().map(dashed);
    names.iter().any(|name| key().eq(name.bytes().map(dashed)))
}

pub(crate) fn whole_number(value: &Value) -> Option<u32> {
    match value {
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_u64()?.try_into().ok(),
    }
}

/// A value as one argument. Scalars are spelled as Python spells them, since srtctl's commands are
/// the reference; a map or a list is JSON.
pub fn argument_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => python_float(float),
            _ => number.to_string(),
        },
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_spelling_that_comes_last_on_the_command_line_wins() {
        let args = json!({"tp_size": "4", "tensor-parallel-size": 8, "tp": null});
        let args: Args = serde_json::from_value(args).unwrap();
        let found = args.find(&["tensor-parallel-size", "tp-size", "tp"]);
        assert_eq!(found.and_then(Arg::number), Some(4));
    }
}
