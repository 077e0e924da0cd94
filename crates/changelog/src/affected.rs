//! The configs whose measurements a change can alter.

use std::collections::{BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use infersweep_config_model::recipe::benchmark_script;
use infersweep_config_model::{Project, ScenarioType};
use infersweep_matrix::{Change, ChangeKind, Field, diff};
use infersweep_source::Finding;

use crate::error::Error;
use crate::{rules, spelling};

/// A config with a job, recipe or benchmark script that differs between two projects.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Affected {
    /// Its key.
    pub key: String,
    /// What became of it.
    pub effect: Effect,
    /// The scenarios that differ.
    pub scenarios: BTreeSet<ScenarioType>,
    /// Those of them with throughput points that are new, or would be measured differently.
    pub to_measure: BTreeSet<ScenarioType>,
    /// What differs, a sentence for each thing.
    pub differences: IndexSet<String>,
}

/// What became of a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Effect {
    /// It gains points, and the others stay as they are.
    Extended,
    /// It loses points, and the others stay as they are.
    Reduced,
    /// Points of it would be measured differently, or it both gains and loses some.
    Altered,
    /// It is new.
    Added,
    /// It is gone.
    Removed,
}

/// The configs that differ between two projects. Comments, formatting and other spellings of an
/// engine's flag make no difference.
pub fn affected(base: &Project, head: &Project) -> Result<Vec<Affected>, Error> {
    let mut found = Found::default();
    let changes = diff(base, head)?.changes;
    let together = |a: &Change, b: &Change| {
        let (x, y) = (&a.job, &b.job);
        a.kind == b.kind
            && (&x.config, &x.topology, &x.workload) == (&y.config, &y.topology, &y.workload)
    };
    for group in changes.chunk_by(together) {
        let Change { kind, job, .. } = &group[0];
        let (key, workload) = (&job.config, &job.workload);
        let points: Vec<_> = group.iter().map(|it| it.concurrency.to_string()).collect();
        let points = format!(
            "{} at {workload}, concurrency {}",
            job.topology,
            points.join(", ")
        );
        let fields = spelling::meaningful(job, kind.fields());
        let to_measure = match kind {
            ChangeKind::Added => true,
            ChangeKind::Removed => false,
            ChangeKind::Altered { .. } if fields.is_empty() => continue,
            ChangeKind::Altered { .. } => fields.iter().any(|it| !it.name.starts_with("eval-")),
        };
        let (effect, sentences) = match kind {
            _ if base.raw_config(key).is_none() => (Effect::Added, vec![format!("Add {key}")]),
            _ if head.raw_config(key).is_none() => (Effect::Removed, vec![format!("Remove {key}")]),
            ChangeKind::Added => (Effect::Extended, vec![format!("Add {points}")]),
            ChangeKind::Removed => (Effect::Reduced, vec![format!("Remove {points}")]),
            ChangeKind::Altered { .. } => {
                (Effect::Altered, fields.into_iter().map(describe).collect())
            }
        };
        found.add(key, workload.scenario_type(), effect, to_measure, sentences);
    }

    let mut scripts = HashMap::new();
    for config in head
        .configs()
        .iter()
        .filter(|it| base.raw_config(&it.key).is_some())
    {
        let by_script = config
            .entries
            .iter()
            .filter(|it| !config.multinode && it.recipe.is_none());
        let kinds: IndexSet<_> = by_script
            .map(|it| (it.spec_decoding, it.scenario.scenario_type()))
            .collect();
        let has = |scenario| {
            let entries = base
                .config(&config.key)
                .into_iter()
                .flat_map(|it| &it.entries);
            entries
                .into_iter()
                .any(|it| (it.spec_decoding, it.scenario.scenario_type()) == scenario)
        };
        for (speculation, scenario) in kinds.into_iter().filter(|&kind| has(kind)) {
            let path =
                |it: &Project| benchmark_script(it.tree(), &config.labels, speculation, scenario);
            let (old, new) = (path(base), path(head));
            let Some(name) = new.clone().or(old.clone()) else {
                continue;
            };
            let differs = |(old, new): &(Option<String>, Option<String>)| {
                commands(base, old) != commands(head, new)
            };
            if *scripts.entry((old, new)).or_insert_with_key(differs) {
                found.add(
                    &config.key,
                    scenario,
                    Effect::Altered,
                    true,
                    vec![format!("Change {name}")],
                );
            }
        }
    }
    Ok(found.0.into_values().collect())
}

#[derive(Default)]
struct Found(IndexMap<String, Affected>);

impl Found {
    fn add(
        &mut self,
        key: &str,
        scenario: ScenarioType,
        effect: Effect,
        to_measure: bool,
        sentences: Vec<String>,
    ) {
        let config = self.0.entry(key.to_owned()).or_insert_with(|| Affected {
            key: key.to_owned(),
            effect,
            scenarios: BTreeSet::new(),
            to_measure: BTreeSet::new(),
            differences: IndexSet::new(),
        });
        if config.effect != effect {
            config.effect = Effect::Altered;
        }
        config.scenarios.insert(scenario);
        config.to_measure.extend(to_measure.then_some(scenario));
        config.differences.extend(sentences);
    }
}

fn describe(
    Field {
        name,
        before,
        after,
        ..
    }: &Field,
) -> String {
    let brief = |value: &serde_json::Value| {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        Some(text).filter(|text| text.len() <= 120)
    };
    match (brief(before), brief(after)) {
        _ if after.is_null() => format!("Remove {name}"),
        (_, Some(new)) if before.is_null() => format!("Set {name} to {new}"),
        (Some(old), Some(new)) if old == new => format!("Change {name} from {before} to {after}"),
        (Some(old), Some(new)) => format!("Change {name} from {old} to {new}"),
        _ => format!("Change {name}"),
    }
}

/// The lines of a script, without blank ones and comments. A comment after a continued line ends
/// the command, so it counts.
fn commands(project: &Project, path: &Option<String>) -> Option<Vec<String>> {
    let file = project.tree().read(path.as_ref()?).ok()?;
    let mut lines: Vec<String> = Vec::new();
    for line in file.text().lines() {
        let inert = line.trim().is_empty() || line.trim_start().starts_with('#');
        if !inert || lines.last().is_some_and(|last| last.ends_with('\\')) {
            lines.push(line.to_owned());
        }
    }
    Some(lines)
}

impl Affected {
    pub(crate) fn not_append_only(&self, head: &Project) -> Finding {
        let place = head.config(&self.key).map(|config| config.place.clone());
        let differences = Vec::from_iter(self.differences.iter().map(String::as_str)).join("; ");
        let message = format!("the change does more than add points: {differences:.400}");
        let finding = Finding::error(rules::APPEND_ONLY, place.unwrap_or_default(), message);
        finding
            .config(&self.key)
            .help("go without `append-only`, so that every point is measured again")
    }
}
