//! From every way to write a recipe to the one form that is decoded.

use infersweep_source::yaml::{Map, Value};

use super::route::{at_mut, put};
use super::schema1::{self, Move};
use super::{EngineType, FrontendType, Role, load, placeholder};

/// Keys of the `benchmark` block that only srtctl's other benchmarks read.
pub(super) const FOREIGN_BENCHMARK_KEYS: &str = "aiperf_args aiperf_package categories concurrency \
    export_node_metrics itl_threshold_ms max_context_length max_tokens mooncake_workload \
    num_examples num_requests num_shots num_threads prefix_ratios repeat stream_output \
    temperature top_k top_p trace_file ttft_threshold_ms";

/// Stands for an infinite `burstiness`, which JSON can't hold. The gaps then vary by a millionth.
const EVEN_ARRIVALS: f64 = 1e12;

/// Maps in which a null may mean something to the program that gets them.
pub(super) const FREE_FORM: [&str; 4] = ["args", "extra_body", "options", "simulator"];

pub(super) fn lower(mut recipe: Map, is_schema_1: bool) -> (Value, Vec<Move>) {
    for spec in roles(&mut recipe) {
        spec.entry("workers".into()).or_insert(Value::Int(1));
    }
    let mut moves = schema1::migrate(&mut recipe);
    recipe.insert("schema".into(), Value::Int(2));
    engines(&mut recipe);
    for spec in roles(&mut recipe) {
        role(spec);
    }
    frontend(&mut recipe, is_schema_1);
    if let Some(Value::Map(block)) = recipe.get_mut("benchmark") {
        benchmark(block);
        moves.push(load::gather(block));
    }
    let mut recipe = Value::Map(recipe);
    drop_nulls(&mut recipe);
    (recipe, moves)
}

fn roles(recipe: &mut Map) -> impl Iterator<Item = &mut Map> {
    let roles = recipe.get_mut("roles").and_then(Value::as_map_mut);
    roles
        .into_iter()
        .flat_map(Map::values_mut)
        .filter_map(Value::as_map_mut)
}

fn engines(recipe: &mut Map) {
    for own in roles(recipe).filter_map(|spec| spec.get_mut("engine")) {
        engine(own);
    }
    if !recipe.contains_key("engine") {
        let mut of = |role: Role| at_mut(recipe, &format!("roles.{role}.engine")).cloned();
        let generating = of(Role::Decode).or_else(|| of(Role::Agg));
        recipe.extend(generating.map(|engine| ("engine".to_owned(), engine)));
    }
    if let Some(shared) = recipe.get_mut("engine") {
        engine(shared);
    }
}

fn engine(engine: &mut Value) {
    if let Value::String(_) = engine {
        *engine = Map::from([("type".to_owned(), std::mem::take(engine))]).into();
    }
    let Value::Map(options) = engine else {
        return;
    };
    // Without the key, vLLM gets NIXL.
    if let Some(connector @ Value::Null) = options.get_mut("connector") {
        *connector = "none".into();
    }
    match options.get_mut("command") {
        Some(Value::List(words)) => words.iter_mut().for_each(restore_placeholder),
        // Only a shell could split a command with quotes. It stays one string, which is refused.
        Some(command) => {
            if let Some(line) = command.as_str().filter(|line| !line.contains(['"', '\''])) {
                *command = Value::List(line.split_whitespace().map(Value::from).collect());
            }
        }
        None => return,
    }
    options.entry("type".into()).or_insert("command".into());
}

/// Turns an unquoted `{port}` back into text.
fn restore_placeholder(word: &mut Value) {
    if let Some(name) = word.as_map().and_then(placeholder::unquoted) {
        *word = format!("{{{name}}}").into();
    }
}

fn role(spec: &mut Map) {
    if let Some(nodes) = spec.get_mut("nodes") {
        match nodes.as_i64() {
            Some(0) => *nodes = "colocate".into(),
            Some(count) => *nodes = Value::Int(count),
            None => {}
        }
    }
    if let Some(publishes) = spec.get("kv_events").and_then(Value::as_bool) {
        let settings = if publishes {
            Map::new().into()
        } else {
            Value::Null
        };
        spec.insert("kv_events".into(), settings);
    }
    if let Some(Value::Map(variables)) = spec.get_mut("env") {
        variables.values_mut().for_each(restore_placeholder);
    }
}

fn frontend(recipe: &mut Map, is_schema_1: bool) {
    let mut text = |route| at_mut(recipe, route)?.as_str().map(str::to_owned);
    let kind = match (
        text("frontend.type").as_deref(),
        text("engine.type").as_deref(),
    ) {
        (Some("sglang"), _) if is_schema_1 => "sglang-router",
        (None, Some(engine)) if serves_clients_itself(engine) => "none",
        (None, Some("sim")) => "sim",
        _ => return,
    };
    put(recipe, "frontend.type", kind.into());
}

/// Whether that is the usual way to run the engine with this name.
fn serves_clients_itself(name: &str) -> bool {
    let engine = EngineType::ALL
        .iter()
        .find(|engine| engine.to_string() == name);
    engine.is_some_and(|engine| engine.backend().frontends.first() == Some(&FrontendType::None))
}

fn benchmark(block: &mut Map) {
    block.retain(|key, _| {
        !FOREIGN_BENCHMARK_KEYS
            .split_whitespace()
            .any(|foreign| foreign == key)
    });
    if let Some(concurrencies) = block.get_mut("concurrencies")
        && let Some(text) = concurrencies.scalar_text()
    {
        *concurrencies = Value::List(text.split('x').map(Value::from).collect());
    }
    let rate = block.get("req_rate").and_then(Value::as_f64);
    if rate.is_some_and(|rate| rate == f64::INFINITY || rate == 0.0) {
        block.shift_remove("req_rate");
    }
    if block.get("burstiness").and_then(Value::as_f64) == Some(f64::INFINITY) {
        block.insert("burstiness".into(), EVEN_ARRIVALS.into());
    }
}

/// A key with no value is as good as absent.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Map(map) => {
            map.retain(|_, value| !value.is_null());
            let fixed = map
                .iter_mut()
                .filter(|(key, _)| !FREE_FORM.contains(&key.as_str()));
            fixed.for_each(|(_, value)| drop_nulls(value));
        }
        Value::List(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
