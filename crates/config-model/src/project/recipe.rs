//! The project that a recipe makes when it is run alone.

use super::settings::RuleLevel;
use super::{Project, ProjectError};
use crate::acceptance::ACCEPTANCE_CURVE;
use crate::alone::{self, Source};
use crate::cluster::Cluster;
use crate::recipe::{Resolved, split_selector};
use crate::{EvalSettings, RecipeRef};

impl Project {
    /// A project file and a runners file in the folder still apply. Its master configs don't.
    pub(super) fn add_recipe(&mut self, recipe: &str) -> Result<(), ProjectError> {
        let (settings, findings) = (&mut self.settings, &mut self.findings);
        let (path, selector) = split_selector(recipe);
        let file = self.opened.read(path)?;
        let source = Source {
            file: &file,
            path,
            selector,
            gpus_per_node: self.overrides.gpus_per_node,
        };
        let mut lowered = alone::lower(&source, findings);
        settings.configs.clear();
        // Golden curves are a project's. Without one, drafts are accepted as the recipe says.
        let level = settings.rules.entry(ACCEPTANCE_CURVE.as_str().to_owned());
        level.or_insert(RuleLevel::Warning);
        if let Some(own) = lowered.evals.take() {
            let mut commands = std::mem::take(&mut settings.evals.commands);
            commands.extend(own.commands.clone());
            let thresholds = own.thresholds.clone().or(settings.evals.thresholds.take());
            settings.evals = EvalSettings {
                commands,
                thresholds,
                ..own
            };
        }
        // Half a recipe has no configs to go on with, so no setting lowers its errors.
        if !lowered.configs.is_empty() {
            settings.apply_levels(&self.overrides.allow, findings);
        }
        self.configs = std::mem::take(&mut lowered.configs);
        let keys = self.configs.iter().map(|config| config.key.clone());
        self.written = keys
            .map(|key| (key, (Default::default(), file.root())))
            .collect();
        self.lowered = lowered;
        Ok(())
    }

    /// A variant of the recipe that the project was made from, with its defaults filled in.
    pub fn own_recipe(&self, reference: &RecipeRef) -> Option<&Resolved> {
        self.lowered.recipes.get(reference)
    }

    /// The `cluster` block of the recipe that the project was made from.
    pub fn own_cluster(&self) -> Option<&Cluster> {
        self.lowered.cluster.as_ref()
    }
}
