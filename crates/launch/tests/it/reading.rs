//! Variants, the two schemas, and the way back to the file.

use infersweep_config_model::Role;
use infersweep_config_model::recipe::{RecipeFile, Resolved, split_selector};
use infersweep_source::{Findings, SourceFile};
use proptest::prelude::*;

use crate::support::{has, recipe, variants};

const BUNDLE: &str = "\
base:
  name: demo
  resources: {agg_nodes: 1, agg_workers: 1}
  backend:
    sglang_config:
      aggregated:
        tp-size: 4
        page-size: 64
override_small:
  backend:
    sglang_config:
      aggregated:
        page-size: null
zip_override_batch:
  backend:
    sglang_config:
      aggregated:
        cuda-graph-bs: [[1, 2]]
        max-running-requests:
          - 8
          - null
        page-size: [1, null]
";

fn select(selector: Option<&str>) -> Result<Vec<Resolved>, Findings> {
    variants(&SourceFile::new("bundle.yaml", BUNDLE), selector)
}

fn flags(recipe: &Resolved) -> String {
    serde_json::to_string(&recipe.role(Role::Agg).unwrap().args).unwrap()
}

#[test]
fn selectors_name_variants() {
    let names =
        |selector| Vec::from_iter(select(selector).unwrap().iter().map(|one| one.name.clone()));
    assert_eq!(names(None), ["demo_small", "demo_batch_0", "demo_batch_1"]);
    assert_eq!(names(Some("base")), ["demo"]);
    assert_eq!(names(Some("*batch")), ["demo_batch_0", "demo_batch_1"]);
    assert_eq!(names(Some("zip_override_batch[1]")), ["demo_batch_1"]);
    has(
        select(Some("zip_override_batch[2]")).unwrap_err(),
        "from 0 to 1",
    );
    has(
        select(Some("override_smal")).unwrap_err(),
        "did you mean `override_small`",
    );
    assert_eq!(split_selector("a:b/c.yaml"), ("a:b/c.yaml", None));
    assert_eq!(split_selector("c.yml:m=a/b:1"), ("c.yml", Some("m=a/b:1")));
    assert_eq!(split_selector("c.yaml:base"), ("c.yaml", Some("base")));
}

#[test]
fn null_deletes_and_one_item_broadcasts() {
    let all = select(None).unwrap();
    assert_eq!(flags(&all[0]), r#"{"tp-size":4}"#);
    let zipped = r#"{"tp-size":4,"page-size":1,"cuda-graph-bs":[1,2],"max-running-requests":8}"#;
    assert_eq!(flags(&all[1]), zipped);
    assert_eq!(flags(&all[2]), r#"{"tp-size":4,"cuda-graph-bs":[1,2]}"#);
}

#[test]
fn a_zip_of_unequal_lists_is_refused() {
    let text = "base: {}\nzip_override_x: {name: [a, b, c], setup_script: [a, b]}";
    let error = variants(&SourceFile::new("zip.yaml", text), None).unwrap_err();
    has(error, "this list has 2 items, but the zip has 3 variants");
}

#[test]
fn a_value_leads_back_to_the_layer_and_the_schema_that_wrote_it() {
    let recipe = select(Some("zip_override_batch[0]")).unwrap().remove(0);
    let line = |key| recipe.arg_place(Role::Agg, Some(key)).line();
    assert_eq!((line("tp-size"), line("max-running-requests")), (7, 20));
    let workers = recipe.place(&["roles", "agg", "workers"]);
    assert_eq!(workers.route().to_string(), "base.resources.agg_workers");
}

#[test]
fn both_schemas_give_one_model() {
    let old = recipe(
        "
resources: {prefill_nodes: 1, prefill_workers: 2, gpus_per_prefill: 1, decode_nodes: 0, decode_workers: 1}
backend:
  type: vllm
  connector: null
  kv_events_config: {prefill: true}
  decode_environment: {A: 1}
  vllm_config: {decode: {max-model-len: 9000}}
  mooncake_kv_store: {env: {B: b}, store_config: {protocol: rdma}}
infra: {nats_max_payload_mb: 8}
frontend: {type: sglang, dedicated_node: true, env: null}
dynamo: {hash: abc123}
benchmark: {concurrencies: 4x8, req_rate: inf, client_placement: last_decode}
",
    );
    let new = recipe(
        "
schema: 2
engine: {type: vllm, connector: null}
roles:
  prefill: {nodes: 1, workers: 2, gpus: 1, kv_events: true, env: {B: b}}
  decode: {nodes: colocate, env: {A: '1', B: b}, args: {max-model-len: 9000}}
services:
  - {name: nats, type: nats, options: {max_payload_mb: 8}}
  - {name: mooncake-master, type: mooncake-master, options: {store_config: {protocol: rdma}}}
frontend: {type: sglang-router, placement: {node: dedicated}}
dynamo: {source: {rev: abc123}}
benchmark: {concurrencies: [4, 8], placement: {node: last_decode}}
",
    );
    assert_eq!(*old, *new);
    assert_eq!(*recipe(&old.to_yaml().unwrap()), *new);
}

#[test]
fn an_unknown_key_warns_and_a_wrong_type_fails_where_they_were_written() {
    let text = "resources:\n  agg_workers: two\nbackend:\n  conector: nixl\n";
    let mut findings = Findings::new();
    let file = RecipeFile::parse(&SourceFile::new("old.yaml", text), &mut findings).unwrap();
    assert!(
        file.variants(None).unwrap()[0]
            .read(&mut findings)
            .is_none()
    );
    findings.sort();
    let found = findings
        .iter()
        .map(|finding| (finding.is_error(), finding.place.line()));
    assert_eq!(Vec::from_iter(found), [(true, 2), (false, 4)]);
    has(findings, "did you mean `connector`");
}

#[test]
fn each_engines_flags_are_read_in_the_masters_terms() {
    let read = |engine: &str, args: &str| {
        let recipe = recipe(&format!(
            "{{schema: 2, engine: {engine}, roles: {{agg: {{gpus: 8, args: {args}}}}}}}"
        ));
        let sizes = recipe.parallelism(Role::Agg).unwrap();
        let drafts = recipe
            .speculation(Role::Agg)
            .map(|found| (found.method, found.draft_length.unwrap().value));
        (
            sizes.tp.value,
            sizes.ep.value,
            sizes.dp_attention.value,
            sizes.gpus(),
            drafts,
        )
    };
    let expected = (8, 8, true, 8, Some(("mtp".to_owned(), 3)));
    let spellings = [
        (
            "sglang",
            "{tp-size: 8, dp_size: 8, ep-size: '8', enable-dp-attention: true, speculative-algo: EAGLE, speculative-num-steps: 3}",
        ),
        (
            "vllm",
            r#"{tensor-parallel-size: 2, data-parallel-size: 4, enable-expert-parallel: true, speculative-config: '{"method": "deepseek_mtp", "num_speculative_tokens": 3}'}"#,
        ),
        (
            "trtllm",
            "{tensor_parallel_size: 8, moe_expert_parallel_size: 8, enable_attention_dp: true, speculative_config: {decoding_type: MTP, num_nextn_predict_layers: 3}}",
        ),
        (
            "atom",
            "{enable-expert-parallel: true, enable-dp-attention: true, method: mtp, num-speculative-tokens: 3}",
        ),
    ];
    for (engine, args) in spellings {
        assert_eq!(read(engine, args), expected, "{engine}");
    }
    assert_eq!(
        read("sglang", "{tp: 2, dp: 2, pp-size: 2}"),
        (4, 1, false, 8, None)
    );
}

#[test]
fn the_manuals_recipes_are_valid_and_can_be_placed() {
    let validate = crate::support::validator();
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/recipes.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let blocks = manual
        .split("```yaml\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next());
    let recipes: Vec<&str> = blocks.filter(|block| block.contains("schema: 2")).collect();
    assert_eq!(recipes.len(), 4);
    for text in recipes {
        let file = SourceFile::new("manual.yaml", text);
        validate(&file).unwrap();
        for recipe in variants(&file, None).unwrap() {
            infersweep_launch::deploy(&recipe, &Default::default()).unwrap();
        }
    }
    for wrong in [
        "{schema: 2, engine: slang}",
        "{base: {schema: 2, roles: {agg: {nodes: many}}}}",
    ] {
        assert!(
            validate(&SourceFile::new("wrong.yaml", wrong)).is_err(),
            "{wrong}"
        );
    }
}

proptest! {
    #![proptest_config(crate::placement::seeded())]

    #[test]
    fn any_selector_gives_variants_or_an_error(selector in r"(zip_override_batch|override_|base)?[\[\]*?0-9a-zé:]{0,24}") {
        match select(Some(&selector)) {
            Ok(found) => prop_assert!(!found.is_empty()),
            Err(findings) => prop_assert!(findings.has_errors()),
        }
    }
}
