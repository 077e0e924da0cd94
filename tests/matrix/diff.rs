//! `infersweep matrix diff`.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{CURRENT, CURRENT_RUNNERS, LEGACY, LEGACY_RUNNERS, MASTER, edited, matrix, project};
use crate::support::{git, history, write};

const RECIPE: &str = "benchmarks/multi_node/srt-slurm-recipes/toy/2p1d.yaml";
const WHOLE: &str = "\
name: first
resources: {prefill_nodes: 1, prefill_workers: 2, decode_nodes: 1, decode_workers: 1}
backend: {sglang_config: {decode: {mem-fraction-static: 0.8}}}
benchmark: {type: sa-bench, concurrencies: 16x64}
";

fn commit(dir: &TempDir) {
    git(dir.path(), &["init", "-q"]);
    git(dir.path(), &["add", "."]);
    git(dir.path(), &["commit", "-qm", "Change"]);
}

fn legacy() -> TempDir {
    let dir = project(LEGACY, LEGACY_RUNNERS);
    write(dir.path(), RECIPE, WHOLE);
    commit(&dir);
    dir
}

/// Each change as its kind, its concurrency and the names of its fields.
fn changes(dir: &TempDir, refs: &str) -> Value {
    let diff = matrix(dir, &format!("diff --format json --base-ref {refs}"));
    let brief = |change: &Value| {
        let fields = change["fields"].as_array().unwrap().iter();
        let names: Vec<_> = fields.map(|field| &field["name"]).collect();
        json!([change["change"], change["conc"], names])
    };
    diff.exits(0).json()["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(brief)
        .collect()
}

#[test]
fn lists_added_removed_and_altered_points() {
    let dir = legacy();
    write(
        dir.path(),
        MASTER,
        edited(LEGACY, "[8, 32]", "[8, 48]").replace("0.7", "0.5"),
    );
    write(dir.path(), RECIPE, edited(WHOLE, "0.8", "0.9"));
    insta::assert_snapshot!(matrix(&dir, "diff --base-ref main").exits(0).stdout, @r"
    CHANGE   CONFIG       LOAD     TOPOLOGY                 GPUS  POINTS AT
    added    toy-single   8k1k     TP2                         2  48
    removed  toy-single   8k1k     TP2                         2  32
    altered  toy-disagg   8k1k     2P(TP4) 1D(TP8 EP8 DPA)    16  64,16
               recipe.backend.sglang_config.decode.mem-fraction-static: 0.8 -> 0.9
    altered  toy-agentic  agentic  TP4 +native                 4  1,24
               total-cpu-dram-gb: 367 -> 262

    1 point added, 1 removed, 4 altered, 7 unchanged
    ");
}

#[test]
fn a_new_point_a_comment_and_a_name_alter_nothing() {
    let dir = legacy();
    write(
        dir.path(),
        MASTER,
        edited(LEGACY, "[64, 16]", "[16, 64, 128]"),
    );
    let recipe = edited(WHOLE, "16x64", "16x64x128").replace("first", "second # new");
    write(dir.path(), RECIPE, recipe);
    assert_eq!(changes(&dir, "main"), json!([["added", 128, []]]));
}

#[test]
fn a_recipe_that_is_deleted_or_broken_alters_its_points() {
    let dir = legacy();
    let both = json!([["altered", 64, ["recipe"]], ["altered", 16, ["recipe"]]]);
    write(dir.path(), RECIPE, "name: [");
    assert_eq!(changes(&dir, "main"), both);
    std::fs::remove_file(dir.path().join(RECIPE)).unwrap();
    assert_eq!(changes(&dir, "main"), both);
}

#[test]
fn a_variant_alters_only_its_own_point_and_a_shared_block_all() {
    let dir = project(CURRENT, CURRENT_RUNNERS);
    let path = "benchmarks/single_node/srt-slurm-recipes/toy/single.yaml";
    let block = "configs/srt-recipes/fixed-sequence-single.yaml";
    let recipe = "\
base: {schema: 2, engine: sglang, roles: {agg: {nodes: 1, args: {tensor-parallel-size: 4}}}}
zip_override_conc:
  benchmark: {env: {CONC: ['8', '16', '32', '64']}}
  roles: {agg: {args: {max-running-requests: [8, 16, 32, 64]}}}
";
    write(dir.path(), path, recipe);
    write(dir.path(), block, "environment: {COLOUR: red}");
    commit(&dir);

    write(dir.path(), path, edited(recipe, "16, 32,", "16, 48,"));
    let field = "recipe.roles.agg.args.max-running-requests";
    assert_eq!(changes(&dir, "main"), json!([["altered", 32, [field]]]));

    write(dir.path(), path, recipe);
    write(dir.path(), block, "environment: {COLOUR: blue}");
    let all = [8, 16, 32, 64].map(|conc| json!(["altered", conc, ["recipe.environment.COLOUR"]]));
    assert_eq!(changes(&dir, "main"), json!(all));
}

#[test]
fn what_the_base_branch_gained_is_not_taken_for_a_removal() {
    let dir = legacy();
    git(dir.path(), &["branch", "topic"]);
    write(dir.path(), MASTER, edited(LEGACY, "[8, 32]", "[8, 32, 64]"));
    commit(&dir);
    assert_eq!(changes(&dir, "main --head-ref topic"), json!([]));
    assert_eq!(changes(&dir, "topic"), json!([["added", 64, []]]));
}

#[test]
fn a_broken_entry_is_not_taken_for_a_removal() {
    let dir = legacy();
    write(dir.path(), MASTER, edited(LEGACY, "tp: 2,", "tp: two,"));
    assert_eq!(matrix(&dir, "diff --base-ref main").exits(1).stdout, "");
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn a_real_image_bump_alters_its_ten_points() {
    let ran = matrix(&history("pr-2238"), "diff --base-ref HEAD^").exits(0);
    ran.says("0 points added, 0 removed, 10 altered")
        .says("recipe.backend.sglang_config.decode.served-model-name");
}
