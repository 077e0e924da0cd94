//! Every key that a recipe may have changes its plan, or is named in a finding.

use infersweep_checks::Checker;
use infersweep_config_model::cluster::{Cluster, Runtime};
use infersweep_config_model::recipe::{RecipeFile, json_schema};
use infersweep_launch::{Options, plan};
use infersweep_source::{Findings, SourceFile};
use serde_json::{Value, json};

use crate::fixture::{Fixture, MASTER, RECIPE};

/// The other roles and a role's own engine have the keys of `decode` and of `engine`.
const ALIKE: &[&str] = &[
    "schema",
    "roles.prefill",
    "roles.agg",
    "roles.decode.engine",
    "profiling.prefill",
    "profiling.aggregated",
];

/// A dotted route, in which `0` is a list's first item, and the words that the schema allows there.
struct Key {
    route: String,
    words: Vec<Value>,
}

/// A schema, and all that it refers to or offers as a choice.
fn forms<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let named = schema["$ref"]
        .as_str()
        .and_then(|target| root.pointer(&target[1..]));
    let choices = ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .filter_map(|word| schema[word].as_array());
    let inner = named.into_iter().chain(choices.flatten());
    inner
        .flat_map(|inner| forms(root, inner))
        .chain([schema])
        .collect()
}

fn collect_keys(root: &Value, schema: &Value, route: &str, keys: &mut Vec<Key>) {
    if ALIKE.contains(&route) {
        return;
    }
    let all = forms(root, schema);
    // A map with required keys is tried whole.
    let has_keys = |form: &&Value| form["properties"].is_object() && form["required"].is_null();
    if let Some(form) = all.iter().copied().find(has_keys) {
        for (name, inner) in form["properties"].as_object().unwrap() {
            collect_keys(
                root,
                inner,
                format!("{route}.{name}").trim_start_matches('.'),
                keys,
            );
        }
    } else if forms(root, &schema["items"]).iter().any(has_keys) {
        collect_keys(root, &schema["items"], &format!("{route}.0"), keys);
    } else {
        let words = all
            .iter()
            .filter_map(|form| form.get("const"))
            .cloned()
            .collect();
        keys.push(Key {
            route: route.to_owned(),
            words,
        });
    }
}

fn with(recipe: &Value, route: &str, value: &Value) -> Value {
    let mut recipe = recipe.clone();
    let place = route
        .split('.')
        .fold(&mut recipe, |outer, step| match step {
            "0" => &mut outer[0],
            key => &mut outer[key],
        });
    *place = value.clone();
    recipe
}

/// A plain recipe, and then the settings under which further keys matter.
fn settings() -> Vec<Value> {
    let plain = json!({
        "schema": 2,
        "engine": {"type": "sglang"},
        "roles": {"prefill": {"nodes": 2, "workers": 2, "gpus": 2}, "decode": {"nodes": 2}},
        "services": [{"name": "helper", "command": ["helper"]}],
    });
    let further = [
        json!({
            "engine": {"type": "vllm", "allow_prefill_decode_colocation": true, "allow_prefill_decode_colocation_across_nodes": true},
            "frontend": {"nginx_session_affinity": true, "placement": {"node": "dedicated"}},
            "benchmark": {"placement": {"node": "dedicated"}},
            "dynamo": {"source": {"rev": "abcdef0"}},
            "services": [{"name": "nats", "type": "nats"}],
            "profiling": {"type": "nsys", "decode": {}},
        }),
        json!({"profiling": {"type": "nsys-time"}}),
        json!({"engine": {"type": "sim"}}),
    ];
    let over_plain = |more: Value| {
        let more = more.as_object().unwrap().iter();
        more.fold(plain.clone(), |recipe, (key, value)| {
            with(&recipe, key, value)
        })
    };
    [json!({})]
        .into_iter()
        .chain(further)
        .map(over_plain)
        .collect()
}

fn is_readable(recipe: &Value) -> bool {
    let mut findings = Findings::new();
    let file = RecipeFile::parse(
        &SourceFile::new("r.yaml", recipe.to_string()),
        &mut findings,
    );
    let variants = file.and_then(|file| file.variants(None).ok());
    variants.is_some_and(|variants| variants[0].read(&mut findings).is_some())
        && findings.is_empty()
}

/// What would be launched, and what `check` says.
fn outcome(fixture: &Fixture, recipe: &Value) -> String {
    let project = fixture.write(RECIPE, &recipe.to_string()).project();
    let jobs = infersweep_matrix::plan_keys(&project, &[], &[])
        .unwrap()
        .jobs;
    let job = jobs.iter().find(|job| !job.is_eval_only()).unwrap();
    let mut cluster = Cluster::default();
    cluster.container_runtime = Runtime::Pyxis;
    let mut options = Options::default();
    options.cluster = Some(cluster);
    let messages =
        |findings: &Findings| Vec::from_iter(findings.iter().map(|it| it.message.clone()));
    let planned = plan(&project, job, &options);
    let planned = planned
        .map(|plan| (plan.launch, plan.load, plan.headers))
        .map_err(|error| messages(error.findings()));
    format!(
        "{planned:?} {:?}",
        messages(&Checker::new(&project).run().findings)
    )
}

#[test]
fn every_key_has_an_effect_or_a_notice() {
    let root = json_schema().to_value();
    let mut keys = Vec::new();
    collect_keys(&root, &root["$defs"]["Recipe"], "", &mut keys);
    assert!(keys.len() > 120, "only {} keys", keys.len());

    let map = json!({"port": 9, "commands": "a", "repo": "a/b", "image": "a/b:1", "vllm": "0.1.0", "max_payload_mb": 9, "NUM_PROMPTS": 9});
    let samples = json!([true, false, 1, 0, 0.5, "deepseek_v4", "gb300", "/v1/a", ["a"], [1], map, {"count": 1, "width": 8, "height": 8}]);
    let fixture = Fixture::current();
    let settings = Vec::from_iter(
        settings()
            .into_iter()
            .map(|recipe| (outcome(&fixture, &recipe), recipe)),
    );
    let matters = |key: &Key| {
        settings.iter().any(|(before, recipe)| {
            let values = key.words.iter().chain(samples.as_array().unwrap());
            let mut edited = values.map(|value| with(recipe, &key.route, value));
            edited.any(|recipe| is_readable(&recipe) && outcome(&fixture, &recipe) != *before)
        })
    };
    let silent = keys.iter().filter(|key| !matters(key));
    assert_eq!(
        Vec::from_iter(silent.map(|key| key.route.as_str())),
        [""; 0]
    );
}

#[test]
fn a_key_of_another_load_or_profiler_is_named() {
    let fixture = Fixture::current();
    fixture.edit(RECIPE, "type: sa-bench", "dataset_path: prompts.txt");
    assert_eq!(fixture.rules_found(), ["no-effect"]);
    fixture.edit(RECIPE, "  isl: 8192\n", "");
    assert_eq!(fixture.rules_found(), [""; 0]);
    assert_eq!(fixture.agentic().rules_found(), ["no-effect"]);

    let fixture = Fixture::current();
    fixture.append(RECIPE, "profiling: {decode: {start_step: 1}}\n");
    assert_eq!(fixture.rules_found(), ["no-effect"]);
}

#[test]
fn a_recipe_that_both_scenarios_share_keeps_the_keys_of_either() {
    let fixture = Fixture::current();
    fixture.edit(RECIPE, "type: sa-bench", "num_prompts_mult: 2");
    let fixed = fixture.read(MASTER).replacen("demo:", "fixed:", 1);
    assert_eq!(fixture.agentic().rules_found(), ["no-effect"]);
    assert_eq!(fixture.append(MASTER, &fixed).rules_found(), [""; 0]);
}

#[test]
fn a_setting_of_the_load_that_another_overrules_is_named() {
    for (settings, is_named) in [
        ("num_prompts: 8, num_prompts_mult: 2", true),
        ("num_warmups: 8, num_warmup_mult: 2", true),
        ("burstiness: 2", true),
        ("lora_modules: [a], extra_body: {model: b}", true),
        ("num_prompts: 8, num_warmup_mult: 2", false),
        ("burstiness: 2, req_rate: 4", false),
    ] {
        let fixture = Fixture::current();
        fixture.edit(RECIPE, "type: sa-bench", &settings.replace(", ", "\n  "));
        let found = fixture.rules_found();
        assert_eq!(
            found,
            Vec::from_iter(is_named.then_some("no-effect")),
            "{settings}"
        );
    }
}
