//! Five real pull requests. Three have their commits in the reference history; the other two are
//! rebuilt in small.

use serde_json::json;

use super::pull::Pull;
use super::server::Reply;
use super::{CHANGELOG, MASTER, SCRIPT, opened, ready, signed};
use crate::support::history;

/// Swept at its first commit, and signed off by an owner of NVIDIA's configs.
fn real(number: u32, commits: &[&str], flags: &'static str, unticked: &[&str]) -> Pull {
    let main = format!("{}~", commits.last().unwrap());
    let mut pull = Pull::new(history("main"), number, &main, commits);
    pull.flags = flags;
    pull.sweep(900, 0);
    pull.say("owner-6", "COLLABORATOR", "/reuse-sweep-run 900");
    pull.sign_off("owner-6", unticked, "Multi-node, with no speculation.");
    pull
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn pr_2238_passes_with_its_earlier_sweep() {
    let unticked = ["chat templates", "golden", "single-node", "I linked"];
    let mut pull = real(2238, &["wip-2238-swept", "wip-2238-signed"], "", &unticked);
    (pull.verdict().is(&[], &[]))
        .says(1, "4 jobs (10 points) and 4 evals")
        .says(1, "can be reused")
        .says(2, "against 0.94 for gsm8k");

    pull.commits.pop();
    pull.verdict().is(&[13], &[]).says(13, "··⏎");
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn pr_2137_passes_once_the_later_rule_is_allowed() {
    let mut pull = real(
        2137,
        &["pr-2137"],
        "--allow kv-metadata",
        &["single-node", "If they are not"],
    );
    pull.date = "2026-07-13";
    pull.verdict()
        .is(&[], &[])
        .says(1, "6 jobs")
        .says(2, "3 evals");
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn pr_2362_passes() {
    let pull = real(2362, &["pr-2362"], "", &[]);
    pull.verdict()
        .is(&[], &[])
        .says(1, "5 jobs")
        .says(2, "5 evals");
}

fn single_node(more_points: &str, details: &str) -> Pull {
    let pull = opened();
    let flags = "0.86 --linear-attn-prefill-backend flashinfer";
    pull.edit(SCRIPT, "0.8", flags);
    pull.edit(MASTER, "v0.5.14", "v0.5.19");
    pull.append(MASTER, &format!("      - {{ tp: 4, {more_points} }}\n"));
    pull.announce("qwen-single");
    signed(pull, details)
}

fn cookbook(pull: &mut Pull, merged_at: Option<&str>) {
    let (path, mut described) = ("/repos/sgl-project/sglang/pulls/38374", pull.describe());
    described["merged_at"] = json!(merged_at);
    let file =
        json!({"filename": "a.mdx", "patch": "+  --linear-attn-prefill-backend flashinfer \\"});
    pull.routes.push((path.to_owned(), Reply::Json(described)));
    pull.routes
        .push((format!("{path}/files"), Reply::List(None, vec![file])));
}

#[test]
fn the_single_node_one_needs_its_merged_cookbook_link() {
    let mut pull = single_node("conc-list: [320, 640]", "Much like the cookbook.");
    pull.verdict().is(&[3], &[]).says(3, "link neither");

    pull.sign_off(
        "reviewer-1",
        &[],
        "[Cookbook](https://github.com/sgl-project/sglang/pull/38374).",
    );
    pull.verdict().is(&[3], &[]).says(3, "could not be found");
    cookbook(&mut pull, None);
    pull.verdict().is(&[3], &[]).says(3, "is not merged");
    cookbook(&mut pull, Some("2026-07-29T08:00:00Z"));
    (pull.verdict().is(&[], &[3]))
        .says(
            3,
            "in the linked change too: `--linear-attn-prefill-backend flashinfer`",
        )
        .says(3, "not in a linked change: `--mem-fraction-static 0.86`");

    pull.say(
        "reviewer-2",
        "MEMBER",
        format!("/signoff-accept {} 3", pull.head()),
    );
    pull.verdict().is(&[], &[]);
}

#[test]
fn the_single_node_one_s_overlapping_ranges_are_caught() {
    let mut pull = single_node("conc-start: 128, conc-end: 512", "sgl-project/sglang#38374");
    cookbook(&mut pull, Some("2026-07-29T08:00:00Z"));
    pull.verdict().is(&[14], &[3]).says(14, "128");
}

const AGENTIC_RECIPE: &str = "benchmarks/multi_node/srt-slurm-recipes/qwen/agentic/tp4.yaml";

/// An agentic config with MTP, whose recipe has `base` and a `zip_override`.
fn agentic() -> Pull {
    let pull = opened();
    pull.append(MASTER, include_str!("agentic/config.yaml"));
    pull.append(AGENTIC_RECIPE, include_str!("agentic/recipe.yaml"));
    pull.announce("qwen-agentic");
    pull
}

#[test]
fn pr_2978_is_caught_for_its_placeholder_and_for_wrong_speculation() {
    ready(agentic()).verdict().is(&[], &[]).says(11, "PASS");
    for (path, from, to, check, cause) in [
        (CHANGELOG, "pull/7", "pull/XXX", 13, "placeholder"),
        (MASTER, "ACCEPTANCE=true", "ACCEPTANCE=false", 11, "neither"),
        (MASTER, "LENGTH=3.25", "LENGTH=3.9", 11, "3.25"),
        (
            AGENTIC_RECIPE,
            "draft-tokens: 4",
            "draft-tokens: 3",
            11,
            "draft",
        ),
    ] {
        let pull = agentic();
        pull.edit(path, from, to);
        ready(pull)
            .verdict()
            .is(&[check], &[])
            .says(check as usize, cause);
    }
}
