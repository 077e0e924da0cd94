//! Free-form maps of an engine's or a router's flags.
//!
//! Every spelling of a flag is understood here, and nowhere else: `_` for `-`, and a map given as
//! YAML, as JSON or field by field after a dot.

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

/// A value that a role's flags set, or the engine's default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting<'a, T> {
    /// The value.
    pub value: T,
    /// The key under the role's `args` that sets it. `None` is the default.
    pub key: Option<&'a str>,
}

impl<'a, T> Setting<'a, T> {
    /// Another value, which follows from the same key.
    pub fn with<U>(&self, value: U) -> Setting<'a, U> {
        let key = self.key;
        Setting { value, key }
    }

    /// A value that `key` sets.
    pub(crate) fn by(key: &'a str, value: T) -> Self {
        let key = Some(key);
        Self { value, key }
    }

    /// What `read` makes of a flag, or else the engine's `default`.
    pub(crate) fn of(arg: Option<Arg<'a>>, read: fn(Arg<'a>) -> Option<T>, default: T) -> Self {
        Self {
            value: arg.and_then(read).unwrap_or(default),
            key: arg.map(|arg| arg.key),
        }
    }
}

/// A flag whose value is a map.
pub(crate) struct MapFlag<'a> {
    /// The first key of the recipe that gives some of it.
    pub key: &'a str,
    /// Each field, with the key of the recipe that gives it. Later ones win.
    fields: Vec<(String, &'a str, Value)>,
}

impl<'a> MapFlag<'a> {
    /// The recipe's key for a field, and the field's value.
    pub fn get(&self, name: &str) -> Option<(&'a str, &Value)> {
        let is_it =
            |(field, _, value): &&(String, _, Value)| is_one_of(field, &[name]) && !value.is_null();
        let (_, key, value) = self.fields.iter().rfind(is_it)?;
        Some((key, value))
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|(_, value)| argument_text(value))
    }

    pub fn number(&self, name: &str) -> Option<Setting<'a, u32>> {
        let (key, value) = self.get(name)?;
        Some(Setting::by(key, whole_number(value)?))
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        let (key, value) = self.get(name)?;
        Arg { key, value }.switch()
    }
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

    /// A flag whose value is a whole number.
    pub(crate) fn number(&self, names: &[&str]) -> Option<Setting<'_, u32>> {
        let arg = self.find(names)?;
        Some(Setting::by(arg.key, arg.number()?))
    }

    /// A flag that is off unless it is set.
    pub(crate) fn switch(&self, names: &[&str]) -> Setting<'_, bool> {
        Setting::of(self.find(names), Arg::switch, false)
    }

    /// The entry for the flag `name` itself, and then those for `name.FIELD`.
    pub(crate) fn parts<'a>(&'a self, name: &str) -> impl Iterator<Item = Arg<'a>> {
        let dotted = self.0.iter().filter(move |(key, value)| {
            let flag = key.split_once('.').map(|(flag, _)| flag);
            !value.is_null() && flag.is_some_and(|flag| is_one_of(flag, &[name]))
        });
        let dotted = dotted.map(|(key, value)| Arg { key, value });
        self.find(&[name]).into_iter().chain(dotted)
    }

    /// A flag whose value is a map, however it is written.
    pub(crate) fn map(&self, name: &str) -> Option<MapFlag<'_>> {
        let mut fields = Vec::new();
        for part in self.parts(name) {
            match part.key.split_once('.') {
                Some((_, field)) => fields.push((field.to_owned(), part.key, part.value.clone())),
                None => {
                    let whole = part.object().into_iter().flatten();
                    fields.extend(whole.map(|(field, value)| (field, part.key, value)));
                }
            }
        }
        let key = self.parts(name).next()?.key;
        Some(MapFlag { key, fields })
    }

    /// Sets a field of a flag whose value is a map, or removes it, in the way that it is written.
    pub(crate) fn set_field(&mut self, name: &str, field: &str, value: Option<Value>) {
        let dotted = format!("{name}.{field}");
        let is_dotted = self.parts(name).any(|part| part.key.contains('.'));
        match value.clone().filter(|_| is_dotted) {
            Some(value) => self.set(&dotted, value),
            None => self.remove(&[&dotted]),
        }
        let whole = self.find(&[name]);
        if let Some((key, mut map)) =
            whole.and_then(|arg| Some((arg.key.to_owned(), arg.object()?)))
        {
            match value {
                Some(value) => _ = map.insert(field.to_owned(), value),
                None => _ = map.shift_remove(field),
            }
            self.set(&key, Value::Object(map).to_string());
        }
    }

    /// One entry as arguments. `true` is a bare flag, and `false` and null are left out.
    pub(crate) fn words(key: &str, value: &Value) -> Vec<String> {
        let values = match value {
            Value::Null | Value::Bool(false) => return Vec::new(),
            Value::Bool(true) => &[],
            Value::Array(items) => items.as_slice(),
            other => std::slice::from_ref(other),
        };
        let dashes = if key.starts_with('-') { "" } else { "--" };
        let flag = std::iter::once(format!("{dashes}{key}"));
        flag.chain(values.iter().map(argument_text)).collect()
    }
}

impl<'a> Arg<'a> {
    /// The items of a list, or else the one value.
    pub(crate) fn items(self) -> &'a [Value] {
        self.value
            .as_array()
            .map_or(std::slice::from_ref(self.value), Vec::as_slice)
    }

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

    /// The value as a map, written as such or as JSON.
    fn object(self) -> Option<serde_json::Map<String, Value>> {
        match self.value {
            Value::String(text) => serde_json::from_str(text).ok(),
            other => other.as_object().cloned(),
        }
    }
}

pub(crate) fn is_one_of(key: &str, names: &[&str]) -> bool {
    let dashed = |byte| if byte == b'_' { b'-' } else { byte };
    let key = || key.bytes().map(dashed);
    names.iter().any(|name| key().eq(name.bytes().map(dashed)))
}

fn whole_number(value: &Value) -> Option<u32> {
    match value {
        Value::String(text) => text.trim().parse().ok(),
        other => {
            let is_whole =
                |number: &f64| number.fract() == 0.0 && (0.0..=u32::MAX.into()).contains(number);
            other.as_f64().filter(is_whole).map(|number| number as u32)
        }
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
