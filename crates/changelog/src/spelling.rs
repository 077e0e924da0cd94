//! Tells a recipe that says something else from one that says the same in other words.

use std::collections::{BTreeMap, HashMap};

use infersweep_config_model::recipe::{EngineType, argument_text};
use infersweep_matrix::{Field, Job};
use serde_json::Value;

const RECIPES: [&str; 2] = ["recipe", "eval-recipe"];

/// The fields that make a difference to what `job` launches.
pub(crate) fn meaningful<'a>(job: &Job, fields: &'a [Field]) -> Vec<&'a Field> {
    let reader = Reader(EngineType::of_framework(&job.labels.framework));
    let mut sides: HashMap<String, [Meaning; 2]> = HashMap::new();
    for field in fields {
        let [before, after] = sides.entry(reader.name(&field.name)).or_default();
        reader.read(&field.name, &field.before, before);
        reader.read(&field.name, &field.after, after);
    }
    let differs = |field: &&Field| {
        let [before, after] = &sides[&reader.name(&field.name)];
        // Where a flag is given twice, the spellings decide which one the engine obeys.
        before != after || before.values().any(|values| values.len() > 1)
    };
    fields.iter().filter(differs).collect()
}

/// The values under each name, all in one spelling.
type Meaning = BTreeMap<String, Vec<Value>>;

/// Reads the fields of a job with this engine.
struct Reader(Option<EngineType>);

impl Reader {
    /// The flag that a field is, if it goes on the engine's command line. TensorRT-LLM reads its
    /// keys from a file, and a key inside a flag's value is JSON, so both are taken as written.
    fn flag<'a>(&self, name: &'a str) -> Option<&'a str> {
        let on_command_line = self
            .0
            .is_some_and(|engine| engine.backend().takes_dashes_for_underscores);
        match name.split('.').collect::<Vec<_>>()[1..] {
            ["backend", "sglang_config" | "vllm_config", _, flag] => Some(flag),
            ["roles", _, "args", flag] if on_command_line => Some(flag),
            _ => None,
        }
    }

    fn name(&self, name: &str) -> String {
        let Some(written) = self.flag(name) else {
            return name.to_owned();
        };
        let flag = written.replace('_', "-");
        let size = self
            .0
            .and_then(|engine| engine.backend().flags.size_named(&flag));
        let flag = size.unwrap_or(&flag);
        format!("{}{flag}", &name[..name.len() - written.len()])
    }

    fn read(&self, name: &str, value: &Value, meaning: &mut Meaning) {
        let value = match value {
            Value::Null => return,
            Value::Array(variants) if RECIPES.contains(&name) => {
                for (index, variant) in variants.iter().enumerate() {
                    self.read(&format!("{name}[{index}]"), variant, meaning);
                }
                return;
            }
            _ if self.flag(name).is_some() => argument(value),
            Value::Object(map) if !map.is_empty() && !map.values().all(Value::is_null) => {
                for (key, value) in map {
                    self.read(&format!("{name}.{key}"), value, meaning);
                }
                return;
            }
            Value::Number(_) if is_variable(name) => argument_text(value).into(),
            _ => value.clone(),
        };
        meaning.entry(self.name(name)).or_default().push(value);
    }
}

fn is_variable(name: &str) -> bool {
    let map = name.rsplit('.').nth(1);
    map.is_some_and(|map| map == "env" || map.ends_with("environment"))
}

/// A flag's value as the engine gets it: a number is text, and JSON has no white space.
fn argument(value: &Value) -> Value {
    match value {
        Value::Number(_) => argument_text(value).into(),
        Value::Array(items) => items.iter().map(argument).collect(),
        Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
            let json = serde_json::from_str::<Value>(text);
            json.map_or_else(|_| value.clone(), |json| json.to_string().into())
        }
        _ => value.clone(),
    }
}
