//! The objects and numbers of InferenceX's JSON, as its Python writes and compares them.

use serde_json::{Map, Value};

pub(crate) type Object = Map<String, Value>;

/// The one key under which a file holds what InferenceX doesn't know: its dashboard takes every
/// other top-level number for a metric.
pub(crate) const OURS: &str = "infersweep";

/// The fields of an object. Anything else has none.
pub(crate) fn object(json: Value) -> Object {
    match json {
        Value::Object(fields) => fields,
        _ => Object::new(),
    }
}

/// Rounds as Python does: to the decimal nearest to the exact binary value.
pub(crate) fn rounded(value: f64, decimals: usize) -> f64 {
    format!("{value:.decimals$}").parse().unwrap_or(value)
}

/// Equality as Python has it, where `1` is `1.0`.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}
