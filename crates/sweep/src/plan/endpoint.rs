//! Asking a server that is running already what it serves.

use std::collections::HashMap;

use infersweep_launch::CANNOT_LAUNCH;
use infersweep_openai::Model;
use infersweep_source::{Finding, Findings};

use crate::job::{JobSpec, models};

/// Each server is asked once, however many jobs it has.
#[derive(Default)]
pub(super) struct Endpoints {
    listed: HashMap<String, Result<Vec<Model>, String>>,
}

impl Endpoints {
    /// Gives an endpoint's job its model if the recipe names none, and marks it if the server is the
    /// simulator. Returns what the user should be told.
    pub fn identify(&mut self, spec: &mut JobSpec) -> Result<Option<String>, Findings> {
        let Some(external) = &spec.deployment.external else {
            return Ok(None);
        };
        let url = external.base_url.to_string();
        let list = || {
            models(
                &spec
                    .access("")
                    .server()
                    .map_err(|failure| failure.message)?,
            )
        };
        let listed = self.listed.entry(url.clone()).or_insert_with(list);
        let is_named = !spec.deployment.served_model_name.is_empty();
        let models = match listed {
            Ok(models) => models,
            // A gateway may list nothing, and a cluster's nodes may reach what this machine can't.
            Err(why) if is_named => {
                return Ok(Some(format!("{url} did not list its models: {why}")));
            }
            Err(why) => {
                let message = format!("{url} did not list its models: {why}");
                let help = "start the server, or name its model as `engine.served_model_name`";
                return Err(
                    Finding::error(CANNOT_LAUNCH, spec.job.place.clone(), message)
                        .help(help)
                        .into(),
                );
            }
        };
        if models.iter().any(Model::is_simulated) {
            spec.deployment.mark_timings_as_made_up();
        }
        let Some(first) = models.first().filter(|_| !is_named) else {
            return Ok(None);
        };
        let labels = &mut spec.job.labels;
        labels.model = first.root.clone().unwrap_or(first.id.clone());
        labels.model_prefix = first
            .id
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_lowercase();
        spec.deployment.served_model_name = first.id.clone();
        let note = || {
            format!(
                "{url} lists {} models, and {} is measured; `engine.served_model_name` picks another",
                models.len(),
                first.id
            )
        };
        Ok((models.len() > 1).then(note))
    }
}
