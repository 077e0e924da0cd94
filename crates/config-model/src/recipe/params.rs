//! What tells the variants of a recipe apart.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Recipe;
use crate::cluster::is_secret;

/// The values of a recipe's `sweep:` axes, or the settings in which a variant differs from its
/// siblings. The concurrency and the lengths are not among them, since a point has those anyway.
pub type Params = BTreeMap<String, Value>;

/// Settings that a record has a field for, or that can't change a result.
const LEFT_OUT: [&[&str]; 8] = [
    &["name"],
    &["slurm"],
    &["sbatch_directives"],
    &["health_check"],
    &["benchmark", "concurrencies"],
    &["benchmark", "isl"],
    &["benchmark", "osl"],
    &["benchmark", "env", "CONC"],
];

type Route = Vec<String>;

/// For each of `recipes`, the settings in which they are not all equal. Each is named by the
/// shortest end of its route that tells it from the others, such as `max-num-seqs` or
/// `decode.gpus`. One that a recipe lacks is null.
pub fn differences(recipes: &[&Recipe]) -> Vec<Params> {
    let settings_of = |recipe: &&Recipe| {
        let mut settings = BTreeMap::new();
        flatten(json!(recipe), &mut Route::new(), &mut settings);
        settings
    };
    let all: Vec<BTreeMap<Route, Value>> = recipes.iter().map(settings_of).collect();
    let mut routes: BTreeSet<&Route> = all.iter().flat_map(BTreeMap::keys).collect();
    routes.retain(|&route| all.iter().any(|own| own.get(route) != all[0].get(route)));
    let names: Vec<String> = routes.iter().map(|route| name(route, &routes)).collect();
    let params = |own: &BTreeMap<Route, Value>| {
        let values = routes
            .iter()
            .map(|&route| own.get(route).cloned().unwrap_or_default());
        names.iter().cloned().zip(values).collect()
    };
    all.iter().map(params).collect()
}

fn flatten(value: Value, route: &mut Route, settings: &mut BTreeMap<Route, Value>) {
    if LEFT_OUT.iter().any(|keys| route == keys) || route.last().is_some_and(|key| is_secret(key)) {
        return;
    }
    let is_kv_events = route.last().is_some_and(|key| key == "kv_events");
    match value {
        Value::Null if route.iter().any(|key| key == "extra_body") => {
            settings.insert(route.clone(), "removed".into());
        }
        Value::Null => {}
        // This is what `kv_events: true` is read as.
        Value::Object(map) if map.is_empty() && is_kv_events => {
            settings.insert(route.clone(), true.into());
        }
        Value::Object(map) => {
            for (key, inner) in map {
                route.push(key);
                flatten(inner, route, settings);
                route.pop();
            }
        }
        other => _ = settings.insert(route.clone(), other),
    }
}

fn name(route: &Route, all: &BTreeSet<&Route>) -> String {
    let is_telling = |end: &&[String]| {
        let is_vague = matches!(end, [only] if ["type", "path"].contains(&only.as_str()));
        !is_vague && all.iter().filter(|other| other.ends_with(end)).count() == 1
    };
    let mut ends = (0..route.len()).rev().map(|start| &route[start..]);
    let keys = ends
        .find(is_telling)
        .unwrap_or(route)
        .iter()
        .map(String::as_str);
    Vec::from_iter(keys.filter(|key| *key != "args")).join(".")
}
