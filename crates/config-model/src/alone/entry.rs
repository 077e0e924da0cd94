//! The labels and the search entry that a master config would give a recipe.

use std::collections::HashSet;

use infersweep_source::rules::{INVALID_VALUE, MISSING_FIELD};
use infersweep_source::{Finding, Findings};

use crate::master::{MAX_CONCURRENCY, MAX_LENGTH};
use crate::recipe::{Benchmark, Driver, EngineType, FrontendType, Nodes, Params, Resolved};
use crate::{
    Asks, Concurrencies, Labels, Lengths, Power, RecipeRef, Role, Scenario, SearchEntry,
    SpecDecoding, Topology, Worker, rules, short_model_name,
};

/// The questions of an eval that are asked at once, unless the recipe says.
const EVAL_CONCURRENCY: u32 = 64;

pub(super) fn labels(recipe: &Resolved) -> Labels {
    let engine = recipe.generating_engine();
    let path = recipe
        .model
        .path
        .as_deref()
        .map(|path| path.strip_prefix("hf:").unwrap_or(path));
    let model = recipe
        .identity
        .model
        .get("repo")
        .map(String::as_str)
        .or(path);
    let named = recipe.engine.served_model_name.is_some();
    let model = model.filter(|path| !(named && path.contains('$')));
    let model = model.or(recipe.engine.served_model_name.as_deref());
    let model = model.map_or_else(
        || engine.to_string(),
        |model| model.trim_end_matches('/').to_owned(),
    );
    let name = engine
        .backend()
        .frameworks
        .first()
        .map_or_else(|| engine.to_string(), |&name| name.to_owned());
    Labels {
        image: recipe.model.container.clone().unwrap_or_default(),
        model_prefix: short_model_name(&model),
        model,
        precision: recipe
            .model
            .precision
            .as_deref()
            .unwrap_or("default")
            .to_owned(),
        framework: match recipe.frontend.kind {
            FrontendType::Dynamo => format!("dynamo-{name}"),
            _ => name,
        },
        runner: recipe
            .resources
            .gpu_type
            .as_deref()
            .unwrap_or("gpu")
            .to_owned(),
        disagg: recipe.is_disaggregated(),
    }
}

/// `None` comes with an error among the findings.
pub(super) fn of(
    recipe: &Resolved,
    asks: Asks,
    params: Params,
    reference: &RecipeRef,
    findings: &mut Findings,
) -> Option<SearchEntry> {
    findings.value_of(check_model(recipe));
    let topology = findings.value_of(topology(recipe));
    let scenario = findings.value_of(scenario(recipe, asks));
    let concurrencies = concurrencies(recipe, asks, findings);
    Some(SearchEntry {
        scenario: scenario?,
        topology: topology?,
        spec_decoding: match recipe.speculation(recipe.generating_role()) {
            None => SpecDecoding::None,
            Some(drafts) if drafts.method == "draft_model" => SpecDecoding::DraftModel,
            Some(_) => SpecDecoding::Mtp,
        },
        router: None,
        kv_p2p_transfer: None,
        concurrencies: Concurrencies::List(concurrencies?),
        recipe: Some(reference.clone()),
        eval_recipe: None,
        power: Power::default(),
        place: recipe.place(&["roles"]),
        params,
        asks: Some(asks),
        fields: Default::default(),
    })
}

fn check_model(recipe: &Resolved) -> Result<(), Findings> {
    let does_without = matches!(
        recipe.engine.kind,
        EngineType::Sim | EngineType::Command | EngineType::Endpoint
    );
    if recipe.model.path.is_some() || does_without {
        return Ok(());
    }
    let finding = Finding::error(
        MISSING_FIELD,
        recipe.place(&["model", "path"]),
        "the recipe names no model",
    );
    Err(finding
        .help("add `model: {path: \"hf:OWNER/NAME\"}`, or name the recipe in a master config")
        .into())
}

fn worker(recipe: &Resolved, role: Role) -> Worker {
    let (count, gpus) = (recipe.workers(role), recipe.gpus_per_worker(role));
    let sizes = recipe.parallelism(role).map(|sizes| sizes.sizes());
    // Where the flags and the GPUs disagree, the GPUs are what it costs. A rule reports it.
    match sizes.filter(|sizes| sizes.gpus() == gpus) {
        Some(sizes) => Worker::with_sizes(count, sizes),
        None => Worker::new(count, gpus),
    }
}

fn topology(recipe: &Resolved) -> Result<Topology, Findings> {
    let all = worker(recipe, Role::Agg);
    let nodes = match recipe.role(Role::Agg).and_then(|spec| spec.nodes) {
        Some(Nodes::Count(nodes)) => Some(nodes),
        _ => None,
    };
    let is_on_one_node = nodes.unwrap_or(1) == 1 && all.gpus() <= recipe.gpus_per_node();
    let topology = match all.count {
        _ if recipe.is_disaggregated() => {
            Topology::disaggregated(worker(recipe, Role::Prefill), worker(recipe, Role::Decode))
        }
        1 if is_on_one_node => Topology::single_node(all),
        _ => Topology::aggregated(all, nodes),
    };
    topology.map_err(|error| {
        let message = format!("these workers can't exist: {error}");
        let help =
            "give `agg`, or both `prefill` and `decode`, at least one worker and sizes that agree";
        Finding::error(
            rules::IMPOSSIBLE_TOPOLOGY,
            recipe.place(&["roles"]),
            message,
        )
        .help(help)
        .into()
    })
}

fn scenario(recipe: &Resolved, asks: Asks) -> Result<Scenario, Findings> {
    let benchmark = &recipe.benchmark;
    if benchmark.driver() == Some(Driver::Agentic) {
        return Ok(Scenario::Agentic(None));
    }
    let usual = match asks {
        Asks::Eval => Some(eval_lengths(recipe)),
        // A file's prompts have lengths of their own.
        _ => benchmark.dataset_path.as_ref().map(|_| Lengths::new(0, 0)),
    };
    let length = |key: &str, written: Option<u32>, usual: Option<u32>| -> Result<u32, Findings> {
        let of_script = benchmark.number(&key.to_uppercase());
        let (rule, message) = match written.or(of_script) {
            Some(length @ 1..=MAX_LENGTH) => return Ok(length),
            Some(length) => (
                INVALID_VALUE,
                format!("`{key}` is {length}, and must be from 1 to {MAX_LENGTH}"),
            ),
            None => match usual {
                Some(length) => return Ok(length),
                None => (MISSING_FIELD, format!("the recipe's load has no `{key}`")),
            },
        };
        let help =
            "give the tokens of a prompt and of a reply, as in `benchmark: {isl: 1024, osl: 256}`";
        Err(
            Finding::error(rule, recipe.place(&["benchmark", key]), message)
                .help(help)
                .into(),
        )
    };
    let isl = length("isl", benchmark.isl, usual.map(|usual| usual.isl))?;
    let osl = length("osl", benchmark.osl, usual.map(|usual| usual.osl))?;
    Ok(Scenario::Fixed(Lengths::new(isl, osl)))
}

/// An eval's answers may be as long as its job's lengths leave room for.
fn eval_lengths(recipe: &Resolved) -> Lengths {
    let context = recipe
        .context_length(recipe.generating_role())
        .map(|context| context.value);
    match context.filter(|&context| u64::from(context) < Lengths::LONG.max_model_len()) {
        Some(context) => {
            let half = (context.saturating_sub(256) / 2).max(1);
            Lengths::new(half, half)
        }
        None => Lengths::LONG,
    }
}

/// `dataset_name` stands beside the other settings of the load, and counts too.
fn asks_for_timestamps(benchmark: &Benchmark) -> bool {
    let mut load = benchmark.load.clone();
    let name = benchmark.dataset_name.as_deref();
    load.dataset_name = name.and_then(|name| serde_json::from_value(name.into()).ok());
    load.asks_for_timestamps()
}

fn concurrencies(recipe: &Resolved, asks: Asks, findings: &mut Findings) -> Option<Vec<u32>> {
    let (benchmark, place) = (
        &recipe.benchmark,
        recipe.place(&["benchmark", "concurrencies"]),
    );
    let mut values = benchmark.concurrencies.clone();
    if values.is_empty() {
        values.extend(benchmark.number("CONC"));
    }
    let mut seen = HashSet::new();
    values.retain(|&value| seen.insert(value));
    if values.len() < benchmark.concurrencies.len() {
        let message = "a concurrency is listed twice, and is measured once";
        let finding = Finding::warning(rules::CONCURRENCIES, place.clone(), message);
        findings.push(finding.help("`run --repeat N` measures each point several times"));
    }
    let help = "list the numbers of requests at once, as in `concurrencies: [1, 8, 64]`";
    let message = match values
        .iter()
        .find(|value| !(1..=MAX_CONCURRENCY).contains(*value))
    {
        Some(value) => format!("a concurrency is {value}, and must be from 1 to {MAX_CONCURRENCY}"),
        None if !values.is_empty() => return Some(values),
        None if asks == Asks::Eval => return Some(vec![EVAL_CONCURRENCY]),
        None if benchmark.req_rate.is_some() => {
            "a rate needs a limit on the requests at once".to_owned()
        }
        None if asks_for_timestamps(benchmark) => {
            "a replay at the file's times needs a limit on the requests at once".to_owned()
        }
        None => {
            let message = "the recipe names no concurrency, so one request is sent at a time";
            findings.push(Finding::warning(rules::CONCURRENCIES, place, message).help(help));
            return Some(vec![1]);
        }
    };
    findings.push(Finding::error(rules::CONCURRENCIES, place, message).help(help));
    None
}
