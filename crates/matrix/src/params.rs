//! Params for the entries of a master config that only their recipes' variants tell apart.

use std::collections::{HashMap, HashSet};

use infersweep_config_model::recipe::{Params, Recipe, RecipeFile, Resolved, differences};
use infersweep_config_model::{Config, Project, RecipeRef, SearchEntry};
use infersweep_source::Findings;

use crate::Job;

/// Gives each such job the settings in which its variant differs from the others.
pub(crate) fn tell_apart(project: &Project, jobs: &mut [Job]) {
    for jobs in jobs.chunk_by_mut(|one, other| one.config == other.config) {
        let config = project.config(&jobs[0].config);
        let params = config
            .map(|config| of_config(project, config))
            .unwrap_or_default();
        for job in jobs {
            if let Some(own) = job
                .recipe
                .as_ref()
                .and_then(|recipe| params.get(&recipe.to_string()))
            {
                job.params.clone_from(own);
            }
        }
    }
}

/// By the `FILE:SELECTOR` of each variant.
fn of_config(project: &Project, config: &Config) -> HashMap<String, Params> {
    let mut alike: HashMap<_, Vec<&SearchEntry>> = HashMap::new();
    for entry in &config.entries {
        let Some(recipe) = &entry.recipe else {
            continue;
        };
        let scenario = format!("{:?}", entry.scenario);
        let labels = (
            &entry.topology,
            scenario,
            entry.spec_decoding,
            &entry.router,
        );
        alike.entry((&recipe.path, labels)).or_default().push(entry);
    }
    // Variants that are each tuned for other concurrencies make one curve.
    let overlapping = alike
        .values()
        .filter(|entries| share_a_concurrency(entries));
    overlapping
        .filter_map(|entries| of_entries(project, entries))
        .flatten()
        .collect()
}

fn share_a_concurrency(entries: &[&SearchEntry]) -> bool {
    let mut seen = HashSet::new();
    let mut points = entries
        .iter()
        .flat_map(|entry| entry.concurrencies.values());
    entries.len() > 1 && !points.all(|conc| seen.insert(conc))
}

/// `None` if a variant can't be read, which planning reports.
fn of_entries(project: &Project, entries: &[&SearchEntry]) -> Option<Vec<(String, Params)>> {
    let references: Vec<&RecipeRef> = entries
        .iter()
        .filter_map(|entry| entry.recipe.as_ref())
        .collect();
    let file = RecipeFile::parse(
        &project.recipe_file(references.first()?).ok()?,
        &mut Findings::new(),
    )?;
    let read = |reference: &&RecipeRef| match &file.variants(reference.selector.as_deref()).ok()?[..]
    {
        [only] => only.read(&mut Findings::new()),
        _ => None,
    };
    let recipes: Vec<Resolved> = references.iter().map(read).collect::<Option<_>>()?;
    let recipes: Vec<&Recipe> = recipes.iter().map(|recipe| &**recipe).collect();
    Some(
        references
            .into_iter()
            .map(RecipeRef::to_string)
            .zip(differences(&recipes))
            .collect(),
    )
}
