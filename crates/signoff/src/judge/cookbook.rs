//! Check 3: a single-node recipe is documented upstream.

use std::collections::BTreeSet;

use super::edits::Edit;
use super::{Case, Outcome, listed, people};
use crate::discussion::RecipeLink;
use crate::evidence::LinkedPull;
use crate::verdict::Status::{Fail, NeedsReview, NotApplicable};

pub(super) fn check(case: &Case) -> Outcome {
    let documented = |framework: &str| ["vllm", "sglang"].contains(&framework);
    let single = case.jobs.iter().filter(|job| !job.topology.is_multinode());
    let jobs: Vec<_> = single
        .filter(|job| documented(&job.labels.framework))
        .collect();
    if jobs.is_empty() {
        return NotApplicable.because("no single-node vLLM or SGLang config is submitted");
    }
    let Some(sign_off) = &case.sign_off else {
        return people::no_sign_off();
    };

    let (mut facts, mut merged, mut pages) = (Vec::new(), Vec::new(), 0);
    for link in sign_off.recipe_links() {
        facts.push(match link {
            RecipeLink::Page(url) => {
                pages += 1;
                format!("`{url}` is linked; whether it has this recipe was not checked")
            }
            RecipeLink::Pull { repository, number } => {
                let mut pulls = case.facts.linked.iter();
                let pull = pulls.find(|it| it.repository == repository && it.number == number);
                merged.extend(pull.filter(|pull| pull.merged_at.is_some()));
                let state = match pull.map(|pull| pull.merged_at) {
                    None => "could not be found".to_owned(),
                    Some(None) => "is not merged".to_owned(),
                    Some(Some(time)) => format!("was merged on {}", time.strftime("%F")),
                };
                format!("`{repository}#{number}` {state}")
            }
        });
    }
    if facts.is_empty() {
        return Fail.because(
            "the sign-off's details link neither a merged pull request of vllm-project/recipes \
             or sgl-project/sglang, nor a published recipe",
        );
    }
    if merged.is_empty() && pages == 0 {
        return Fail.because("no linked recipe is merged").with(facts);
    }
    let configs: BTreeSet<_> = (jobs.iter())
        .map(|job| {
            format!(
                "`{}` serves `{}` as {}",
                job.config, job.labels.model, job.topology
            )
        })
        .collect();
    NeedsReview
        .because("does the linked recipe have the same model, parallelism, precision and kernels?")
        .with(facts)
        .with(flags(case, &merged))
        .with(configs)
}

/// The server flags that the pull request sets, by whether the linked changes mention them.
fn flags(case: &Case, merged: &[&LinkedPull]) -> Vec<String> {
    let paths = case
        .facts
        .paths()
        .filter(|path| path.contains("benchmarks/single_node/"));
    let mut set = BTreeSet::new();
    for path in paths {
        let edit = Edit::of(case.evidence, path);
        let before: BTreeSet<_> = edit
            .removed
            .iter()
            .flat_map(|line| settings(line))
            .collect();
        let after = edit.added.iter().flat_map(|line| settings(line));
        set.extend(after.filter(|setting| !before.contains(setting)));
    }
    let patches = merged
        .iter()
        .flat_map(|pull| &pull.files)
        .flat_map(|file| &file.patch);
    let lines = patches
        .flat_map(|patch| patch.lines())
        .filter(|line| !line.starts_with('-'));
    let upstream: BTreeSet<_> = lines.flat_map(settings).collect();
    let (found, absent): (Vec<_>, Vec<_>) = set.iter().partition(|it| upstream.contains(*it));
    let groups = [
        ("in the linked change too", found),
        ("not in a linked change", absent),
    ];
    let groups = groups.into_iter().filter(|(_, flags)| !flags.is_empty());
    (groups.map(|(where_, flags)| format!("set here, and {where_}: {}", listed(flags)))).collect()
}

/// Each `--flag value` of a line of shell or prose, or its `flag: value` if it is YAML.
fn settings(line: &str) -> Vec<String> {
    let line = line.trim();
    let is_key = |key: &str| key.contains('-') && !key.starts_with('-') && !key.contains(' ');
    match line.split_once(": ") {
        _ if line.starts_with('#') => return Vec::new(),
        Some((key, "true")) if is_key(key) => return vec![format!("--{key}")],
        Some((key, value)) if is_key(key) => {
            return vec![format!("--{key} {}", value.trim_matches('"'))];
        }
        _ => {}
    }
    let words = line.split(|c: char| c.is_whitespace() || "=\\\"'`;,".contains(c));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let flags = words
        .iter()
        .enumerate()
        .filter(|(_, word)| word.starts_with("--") && word.len() > 2);
    let with_value = |(at, flag): (usize, &&str)| match words.get(at + 1) {
        Some(value) if !value.starts_with(['-', '>', '&']) => format!("{flag} {value}"),
        _ => (*flag).to_owned(),
    };
    flags.map(with_value).collect()
}
