//! How each engine is told to force an acceptance length.

use serde_json::{Map, Value};

use crate::recipe::{Arg, EngineType, Recipe, Role, RoleSpec, argument_text, json_object};

const SGLANG_LENGTH: &str = "SGLANG_SIMULATE_ACC_LEN";
const SGLANG_OTHERS: [(&str, &str); 2] = [
    ("SGLANG_SIMULATE_ACC_METHOD", "match-expected"),
    ("SGLANG_SIMULATE_ACC_TOKEN_MODE", "real-draft-token"),
];
/// It counts accepted drafts, without the token that verification adds.
const TRTLLM_DRAFTS: &str = "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS";
const ATOM_LENGTH: &str = "spec-decode-acceptance-length";
const TOKENSPEED_LENGTH: &str = "synthetic-acceptance-length";
const VLLM_CONFIG: &str = "speculative-config";
const VLLM_METHOD: &str = "rejection_sample_method";
const VLLM_LENGTH: &str = "synthetic_acceptance_length";

/// An acceptance length that a recipe forces.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Declared {
    /// Tokens for each step, the verifying one included. `None` if it isn't a number.
    pub length: Option<f64>,
    /// The keys that lead to it.
    pub keys: Vec<String>,
}

/// Every acceptance length that a recipe forces on a role's workers.
pub fn declared(recipe: &Recipe, role: Role) -> Vec<Declared> {
    let Some(spec) = recipe.role(role) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    let mut add = |keys: &[&str], text: &str, plus: f64| {
        found.push(Declared {
            length: text
                .trim()
                .parse()
                .ok()
                .map(|number: f64| rounded(number + plus)),
            keys: keys.iter().map(|&key| key.to_owned()).collect(),
        });
    };
    for (name, plus) in [(SGLANG_LENGTH, 0.0), (TRTLLM_DRAFTS, 1.0)] {
        if let Some(value) = recipe.environment.get(name) {
            add(&["environment", name], value, plus);
        }
        if let Some(value) = spec.env.get(name) {
            add(&["roles", role.as_str(), "env", name], value, plus);
        }
    }
    if let Some(arg) = spec.args.find(&[ATOM_LENGTH, TOKENSPEED_LENGTH]) {
        add(&["roles", role.as_str(), "args", arg.key], &arg.text(), 0.0);
    }
    if let Some(arg) = spec.args.find(&[VLLM_CONFIG])
        && let Some(length) = json_object(arg).and_then(|mut config| config.remove(VLLM_LENGTH))
    {
        add(
            &["roles", role.as_str(), "args", arg.key],
            &argument_text(&length),
            0.0,
        );
    }
    found
}

/// Forces `length` on every role that drafts. `None` makes acceptance real, as an eval needs.
pub fn apply(recipe: &mut Recipe, length: Option<f64>) {
    let is_forcing = |name: &str| name.starts_with("SGLANG_SIMULATE_ACC_") || name == TRTLLM_DRAFTS;
    recipe.environment.retain(|name, _| !is_forcing(name));
    for role in Role::ALL {
        let engine = recipe.engine_of(role).kind;
        let length = length.filter(|_| recipe.speculation(role).is_some());
        let Some(spec) = recipe.roles.get_mut(role) else {
            continue;
        };
        spec.env.retain(|name, _| !is_forcing(name));
        spec.args.remove(&[ATOM_LENGTH, TOKENSPEED_LENGTH]);
        let mut set = |name: &str, value: String| spec.env.insert(name.to_owned(), value);
        match (engine, length) {
            (EngineType::Vllm, _) => apply_to_vllm(spec, length),
            (EngineType::Sglang, Some(length)) => {
                set(SGLANG_LENGTH, length.to_string());
                for (name, value) in SGLANG_OTHERS {
                    set(name, value.to_owned());
                }
            }
            (EngineType::Trtllm, Some(length)) => {
                _ = set(TRTLLM_DRAFTS, rounded(length - 1.0).to_string())
            }
            (EngineType::Atom, Some(length)) => spec.args.set(ATOM_LENGTH, length),
            (EngineType::Tokenspeed, Some(length)) => spec.args.set(TOKENSPEED_LENGTH, length),
            _ => {}
        }
    }
}

fn apply_to_vllm(spec: &mut RoleSpec, length: Option<f64>) {
    let read = |arg: Arg<'_>| Some((arg.key.to_owned(), json_object(arg)?));
    let Some((key, mut config)) = spec.args.find(&[VLLM_CONFIG]).and_then(read) else {
        return;
    };
    let is_synthetic = |config: &Map<String, Value>| {
        config.get(VLLM_METHOD) == Some(&"synthetic".into()) || config.contains_key(VLLM_LENGTH)
    };
    match length {
        Some(length) => {
            config.insert(VLLM_METHOD.into(), "synthetic".into());
            config.insert(VLLM_LENGTH.into(), length.into());
        }
        None if is_synthetic(&config) => {
            config.retain(|key, value| {
                key != VLLM_LENGTH && (key != VLLM_METHOD || value != "synthetic")
            });
        }
        None => return,
    }
    spec.args.set(&key, Value::Object(config).to_string());
}

/// Takes off what adding or subtracting one leaves in binary.
fn rounded(number: f64) -> f64 {
    (number * 1e9).round() / 1e9
}
