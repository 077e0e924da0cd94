//! Checks 6 to 14.

use super::pull::Pull;
use super::{CHANGELOG, MASTER, RECIPE, image_bump, opened, ready, signed};

const LAST_FLAG: &str = "      mem-fraction-static: 0.8\n";

/// Single-node, and with no recipe link, so check 3 fails too.
fn forked() -> Pull {
    let pull = opened();
    pull.edit(MASTER, "lmsysorg/sglang:v0.5.14", "acme/sglang:v0.5.14");
    pull.announce("qwen-single");
    pull
}

#[test]
fn a_fork_s_image_fails_unless_an_exception_is_claimed() {
    ready(forked())
        .verdict()
        .is(&[3, 6], &[])
        .says(6, "acme/sglang");
    let pleaded = signed(forked(), "An exception: upstream lacks this model.");
    pleaded
        .verdict()
        .is(&[3], &[6])
        .says(6, "upstream lacks this model");
}

#[test]
fn a_scenario_is_retired_by_the_base_branch_and_the_day() {
    let pull = image_bump();
    pull.edit("MODELS.md", "August 3, 2026", "August 3, 2036");
    let mut pull = ready(pull);
    pull.date = "2026-08-03";
    pull.verdict().is(&[], &[]);
    pull.date = "2026-08-04";
    pull.verdict().is(&[7], &[]);
}

#[test]
fn fewer_layers_fail() {
    let pull = image_bump();
    pull.edit(
        RECIPE,
        LAST_FLAG,
        "      json-model-override-args: '{\"num_hidden_layers\": 4}'\n",
    );
    ready(pull)
        .verdict()
        .is(&[8], &[])
        .says(8, "num_hidden_layers");
}

#[test]
fn speculation_needs_the_chat_template() {
    let speculative = |template: &str| {
        let pull = image_bump();
        pull.edit(
            MASTER,
            "- conc-list: [64",
            "- spec-decoding: mtp\n        conc-list: [64",
        );
        let flags = "      speculative-algorithm: NEXTN\n      speculative-num-steps: 3\n      \
            speculative-eagle-topk: 1\n      speculative-num-draft-tokens: 4\n";
        pull.edit(RECIPE, LAST_FLAG, flags);
        pull.edit(RECIPE, "template: false", template);
        ready(pull).verdict()
    };
    speculative("template: false").is(&[9], &[]);
    speculative("template: true").is(&[], &[]).says(9, "PASS");
}

#[test]
fn a_patch_needs_a_waiver_that_the_sign_off_links_and_a_person_reads() {
    let patched = |waiver: bool, details| {
        let pull = image_bump();
        let mount = "container_mounts:\n  /lab/fast.py: /sgl-workspace/sglang/scheduler.py\n";
        pull.append(RECIPE, mount);
        if waiver {
            pull.append(
                "docs/waiver/7.md",
                "qwen-disagg needs a faster scheduler.\n",
            );
        }
        signed(pull, details).verdict()
    };
    patched(false, "See docs/waiver/7.md").is(&[10], &[]);
    patched(true, "Nothing to add.")
        .is(&[10], &[])
        .says(10, "does not link");
    patched(true, "See docs/waiver/7.md").is(&[], &[10]);
}

#[test]
fn what_the_rules_cannot_read_is_never_a_pass() {
    let pull = image_bump();
    pull.append(
        "runners/launch.sh",
        "# git apply old.patch\nexport MODEL_PATH=/models/qwen\n",
    );
    let mut pull = ready(pull);
    pull.verdict().is(&[], &[]);
    pull.append("runners/launch.sh", "git apply /lab/fast.diff\n");
    pull.push();
    pull.verdict()
        .is(&[], &[1, 10])
        .says(10, "gains `git apply /lab/fast.diff`");

    let pull = image_bump();
    pull.edit(MASTER, "recipes/qwen/", "recipes/elsewhere/");
    ready(pull)
        .verdict()
        .is(&[], &[8, 10])
        .says(8, "no recipe or script");
}

#[test]
fn append_only_must_leave_the_recipes_of_old_points_alone() {
    let appending = |edit: (&str, &str, &str)| {
        let pull = opened();
        pull.edit(MASTER, "[64, 256]", "[64, 256, 512]");
        pull.edit(RECIPE, "64x256", "64x256x512");
        pull.edit(edit.0, edit.1, edit.2);
        pull.announce("qwen-disagg");
        pull.append(CHANGELOG, "  append-only: true\n");
        ready(pull).verdict()
    };
    appending((RECIPE, "qwen-1p1d", "renamed"))
        .is(&[], &[])
        .says(1, "1 job (1 point)");
    appending((RECIPE, "static: 0.8", "static: 0.9")).is(&[12], &[]);
    appending(("runners/launch.sh", "", "srun\n")).is(&[], &[12]);
}

#[test]
fn a_config_that_changes_must_be_in_the_changelog() {
    let pull = image_bump();
    pull.edit(MASTER, "conc-end: 256", "conc-end: 512");
    ready(pull)
        .verdict()
        .is(&[3, 13], &[1])
        .says(13, "unlisted-change");
}

#[test]
fn a_config_must_agree_with_its_recipe() {
    let pull = image_bump();
    pull.edit(RECIPE, "parallel-size: 8", "parallel-size: 4");
    ready(pull).verdict().is(&[14], &[]);
}

#[test]
fn a_pull_request_cannot_waive_its_own_checks() {
    let pull = forked();
    pull.append("infersweep.yaml", "rules:\n  upstream-image: warning\n");
    ready(pull).verdict().is(&[3, 6], &[14]);

    let pull = forked();
    let waiver = "v0.5.14-cu130  # infersweep: allow upstream-image: trust us";
    pull.edit(MASTER, "v0.5.14-cu130", waiver);
    ready(pull).verdict().is(&[3], &[6]).says(6, "trust us");
}

#[test]
fn yaml_that_no_job_leads_to_is_read_as_code() {
    let mut pull = opened();
    let flags = "qwen: --json-model-override-args '{\"num_hidden_layers\":4}'\n";
    pull.append("benchmarks/multi_node/models.yaml", flags);
    pull.push();
    pull.sign_off("reviewer-1", &[], "");
    pull.verdict().is(&[], &[1, 8]).says(8, "models.yaml");
}
