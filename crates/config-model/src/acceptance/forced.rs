//! Reading and setting the acceptance length that is forced on an engine.

use crate::engine::Forcing;
use crate::recipe::{Env, Recipe, Role, RoleSpec, argument_text};

/// An acceptance length that a recipe forces.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Declared {
    /// Tokens for each step, the verifying one included. `None` if it isn't a number.
    pub length: Option<f64>,
    /// The keys that lead to it.
    pub keys: Vec<String>,
}

/// Every acceptance length that a recipe forces on any of its workers.
pub fn all_declared(recipe: &Recipe) -> Vec<Declared> {
    let roles = recipe.active_roles();
    roles.flat_map(|(role, _)| declared(recipe, role)).collect()
}

/// Every acceptance length that a recipe forces on a role's workers.
pub fn declared(recipe: &Recipe, role: Role) -> Vec<Declared> {
    let Some(spec) = recipe.role(role) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    let mut add = |keys: &[&str], text: &str, less: f64| {
        let number = text.trim().parse().ok();
        found.push(Declared {
            length: number.map(|number: f64| rounded(number + less)),
            keys: keys.iter().map(|&key| key.to_owned()).collect(),
        });
    };
    let command = &recipe.engine_of(role).command;
    let role = role.as_str();
    for way in Forcing::all() {
        match way {
            Forcing::Variable { name, less, .. } => {
                if let Some(value) = recipe.environment.get(name) {
                    add(&["environment", name], value, less);
                }
                if let Some(value) = spec.env.get(name) {
                    add(&["roles", role, "env", name], value, less);
                }
            }
            Forcing::Flag(name) => {
                if let Some(arg) = spec.args.find(&[name]) {
                    add(&["roles", role, "args", arg.key], &arg.text(), 0.0);
                }
            }
            Forcing::Field { flag, name, .. } => {
                let map = spec.args.map(flag);
                if let Some((key, value)) = map.as_ref().and_then(|map| map.get(name)) {
                    add(&["roles", role, "args", key], &argument_text(value), 0.0);
                }
            }
        }
    }
    if let Some((number, less)) = length_among(&spec.extra_args) {
        add(&["roles", role, "extra_args"], &number, less);
    }
    if let Some((number, less)) = length_among(command) {
        add(&["engine", "command"], &number, less);
    }
    found
}

/// The number after the name of a forced length in arguments that are passed on as they are, and
/// what that engine's number leaves out.
fn length_among(arguments: &[String]) -> Option<(String, f64)> {
    let line = arguments.join(" ").replace('_', "-");
    Forcing::all().find_map(|way| {
        let (_, after) = line.split_once(&way.name().replace('_', "-"))?;
        let value = after.trim_start_matches(['=', ':', ' ', '"', '\'', '\\']);
        let number = value
            .chars()
            .take_while(|c| c.is_ascii_digit() || *c == '.');
        Some((number.collect(), way.less()))
    })
}

/// Forces `length` on every role that drafts. `None` makes acceptance real, as an eval needs. A
/// length in `extra_args` or in a command stays, and [`declared`] still finds it.
pub fn apply(recipe: &mut Recipe, length: Option<f64>) {
    remove_variables(&mut recipe.environment);
    for role in Role::ALL {
        // Another engine's prefill workers verify nothing that reaches the client.
        let engine = recipe.engine_of(role).kind;
        let generates = engine == recipe.generating_engine();
        let way = engine.backend().forcing.filter(|_| generates);
        let length = length.filter(|_| recipe.speculation(role).is_some());
        let Some(spec) = recipe.roles.get_mut(role) else {
            continue;
        };
        remove_variables(&mut spec.env);
        for way in Forcing::all() {
            match way {
                Forcing::Flag(name) => spec.args.remove(&[name]),
                // A field that is about to be set keeps its place in the flag's JSON.
                Forcing::Field { flag, name, with } if length.is_none() => {
                    remove_field(spec, flag, name, with)
                }
                Forcing::Field { .. } | Forcing::Variable { .. } => {}
            }
        }
        if let Some((way, length)) = way.zip(length) {
            force(spec, way, length);
        }
    }
}

fn force(spec: &mut RoleSpec, way: Forcing, length: f64) {
    match way {
        Forcing::Variable { name, less, with } => {
            spec.env
                .insert(name.to_owned(), rounded(length - less).to_string());
            let others = with
                .iter()
                .map(|&(name, value)| (name.to_owned(), value.to_owned()));
            spec.env.extend(others);
        }
        Forcing::Flag(name) => spec.args.set(name, length),
        Forcing::Field {
            flag,
            name,
            with: (other, value),
        } => {
            spec.args.set_field(flag, other, Some(value.into()));
            spec.args.set_field(flag, name, Some(length.into()));
        }
    }
}

fn remove_variables(env: &mut Env) {
    for way in Forcing::all() {
        if let Forcing::Variable { name, with, .. } = way {
            env.retain(|key, _| key != name && with.iter().all(|(other, _)| key != other));
        }
    }
}

fn remove_field(spec: &mut RoleSpec, flag: &str, name: &str, (other, forcing): (&str, &str)) {
    let read = |field| spec.args.map(flag)?.text(field);
    let (has_length, is_forcing) = (
        read(name).is_some(),
        read(other).as_deref() == Some(forcing),
    );
    if has_length {
        spec.args.set_field(flag, name, None);
    }
    if is_forcing {
        spec.args.set_field(flag, other, None);
    }
}

/// Takes off what adding or subtracting one leaves in binary.
fn rounded(number: f64) -> f64 {
    (number * 1e9).round() / 1e9
}
