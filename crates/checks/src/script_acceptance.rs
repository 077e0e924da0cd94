//! The acceptance lengths that a script seems to force, and how it seems to draft.

use infersweep_config_model::engine::Forcing;
use infersweep_config_model::recipe::{EngineType, Recipe, RoleSpec};
use infersweep_source::Place;
use regex::Regex;
use serde_json::json;

use crate::script::{Script, pattern};

/// One number that a script gives as an acceptance length.
pub(crate) struct Forced {
    /// Tokens for each step, the verifying one included.
    pub length: f64,
    pub place: Place,
    /// A recipe whose aggregated workers draft as the script seems to there.
    pub drafting: Recipe,
}

/// A number that follows a name.
struct Named<'a> {
    name: &'a str,
    value: f64,
    place: Place,
}

/// Each length in the script. There are none if it is computed, or no draft length is written.
pub(crate) fn forced(script: &Script, framework: &str) -> Vec<Forced> {
    let drafts = numbers(
        script,
        pattern!(
            r"(?i)num[-_]spec\w*[-_]tokens$|spec\w*[-_]num[-_](tokens|steps)$|max_draft_len|dspark-block-size|num-mtp"
        ),
    );
    let lengths = numbers(
        script,
        pattern!(r"(?i)acc(ept[a-z]*)?[-_]len(gth)?$|_AL$|num_accepted_tokens$"),
    );
    let with_drafts = |length: Named<'_>| {
        // Each branch of a script sets its own pair, so the nearest draft length belongs to it.
        let drafting = drafts.iter().filter(|drafts| drafts.value > 0.0);
        let nearest =
            drafting.min_by_key(|drafts| drafts.place.line().abs_diff(length.place.line()))?;
        let way = Forcing::all().find(|way| way.name() == length.name);
        Some(Forced {
            length: length.value + way.map_or(0.0, Forcing::less),
            place: length.place,
            drafting: drafting_like(script, framework, nearest.value as u32),
        })
    };
    lengths.into_iter().filter_map(with_drafts).collect()
}

/// The numbers after the variables, flags and fields of JSON whose names `wanted` matches.
fn numbers<'a>(script: &'a Script, wanted: &Regex) -> Vec<Named<'a>> {
    let assignment = pattern!(r#"([\w-]+)[\\"']*[=:\s]\s*[\\"']*(?:\$\{\w+:-)?(\d+(?:\.\d+)?)"#);
    let in_line = |(code, place): (&'a str, Place)| {
        assignment.captures_iter(code).filter_map(move |parts| {
            let (_, [name, value]) = parts.extract();
            let value = value.parse().ok().filter(|_| wanted.is_match(name))?;
            Some(Named {
                name,
                value,
                place: place.clone(),
            })
        })
    };
    script.lines().flat_map(in_line).collect()
}

/// vLLM's flag can say all that chooses a curve, whichever engine the script starts.
fn drafting_like(script: &Script, framework: &str, drafts: u32) -> Recipe {
    let first = |pattern: &Regex| {
        script
            .lines()
            .find_map(|(code, _)| Some(pattern.find(code)?.as_str()))
    };
    let is_drawn = first(pattern!("probabilistic")).is_some()
        || EngineType::of_framework(framework) == Some(EngineType::Atom);
    let is_by_block = first(pattern!("rejection_sample_method|block-verification")).is_some();
    let config = json!({
        "method": first(pattern!("(?i)dspark|dflash|eagle3")).unwrap_or("mtp"),
        "model": first(pattern!(r"\w[\w.-]*-EAGLE3[\w.-]*")),
        "num_speculative_tokens": drafts,
        "draft_sample_method": if is_drawn { "probabilistic" } else { "greedy" },
        "rejection_sample_method": if is_by_block { "block" } else { "standard" },
    });
    let mut workers = RoleSpec::default();
    workers.workers = 1;
    workers.args.set("speculative-config", config);
    let mut recipe = Recipe::default();
    recipe.engine.kind = EngineType::Vllm;
    recipe.roles.agg = Some(workers);
    recipe
}
