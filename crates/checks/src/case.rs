//! A search entry together with what it launches.

use std::collections::HashMap;

use infersweep_config_model::acceptance::Entry;
use infersweep_config_model::recipe::{Parallelism, Resolved, benchmark_script};
use infersweep_config_model::{Config, Project, RecipeRef, Role, SearchEntry, Worker};
use infersweep_launch::{Deployment, Options, check_load};
use infersweep_matrix::Job;
use infersweep_source::{Findings, Place};

use crate::Script;

/// The jobs of one search entry that share a recipe.
#[non_exhaustive]
pub struct Case<'a> {
    /// The config.
    pub config: &'a Config,
    /// The entry.
    pub entry: &'a SearchEntry,
    /// Its jobs; at least one.
    pub jobs: Vec<&'a Job>,
    /// Their recipe, if they name one and it can be read.
    pub recipe: Option<Resolved>,
    /// That recipe on nodes and GPUs, if it can be placed and its engine launched.
    pub deployment: Option<Deployment>,
    /// The bash script of a single-node entry without a recipe, if the project has it.
    pub script: Option<Script>,
    /// What reading and placing the recipe found.
    pub(crate) found: Findings,
}

impl<'a> Case<'a> {
    /// `jobs` are those of `config`.
    pub(crate) fn all(project: &Project, config: &'a Config, jobs: &[&'a Job]) -> Vec<Self> {
        // The variants of a recipe that is run alone are entries at one place.
        let named = |recipe: &Option<RecipeRef>| recipe.as_ref().map(RecipeRef::to_string);
        let entries: HashMap<_, _> = config
            .entries
            .iter()
            .map(|it| ((it.place.route(), named(&it.recipe)), it))
            .collect();
        let mut cases: Vec<Self> = Vec::new();
        for &job in jobs {
            let Some(&entry) = entries.get(&(job.place.route(), named(&job.recipe))) else {
                continue;
            };
            let mut found = Findings::new();
            let recipe = infersweep_launch::resolve(project, job, &Options::default(), &mut found);
            let is_same_case = |case: &&mut Self| {
                std::ptr::eq(case.entry, entry)
                    && case.job().is_eval_only() == job.is_eval_only()
                    && case.recipe.as_ref().map(Resolved::selector)
                        == recipe.as_ref().map(Resolved::selector)
            };
            if let Some(case) = cases.last_mut().filter(is_same_case) {
                case.jobs.push(job);
                case.found.extend(found);
                continue;
            }
            let deployment = recipe.as_ref().and_then(|recipe| place(recipe, &mut found));
            // Any other load that infersweep refuses may be one that srtctl runs.
            let is_for_infersweep =
                |recipe: &&Resolved| entry.asks.is_some() || !recipe.benchmark.load.is_default();
            if let (Some(recipe), Some(deployment)) =
                (recipe.as_ref().filter(is_for_infersweep), &deployment)
            {
                found.value_of(check_load(project, recipe, job, deployment));
            }
            let script = script(project, config, entry);
            cases.push(Self {
                config,
                entry,
                jobs: vec![job],
                recipe,
                deployment,
                script,
                found,
            });
        }
        cases
    }

    /// The first of its jobs.
    pub fn job(&self) -> &'a Job {
        self.jobs[0]
    }

    /// Whether it replays traces.
    pub fn is_agentic(&self) -> bool {
        self.job().workload.agentic().is_some()
    }

    /// Where the entry describes a role's workers.
    pub fn role_place(&self, role: Role) -> Place {
        let keys: &[&str] = if role == Role::Decode {
            &["decode"]
        } else {
            &["prefill", "worker"]
        };
        let mut blocks = keys.iter().map(|key| self.entry.place.key(key));
        blocks
            .find(Place::exists)
            .unwrap_or_else(|| self.entry.place.clone())
    }

    /// Where a field is given: by the entry, or else by its config.
    pub fn field_place(&self, field: &str) -> Place {
        let places = [self.entry.place.key(field), self.config.place.key(field)];
        places
            .into_iter()
            .find(Place::exists)
            .unwrap_or_else(|| self.entry.place.clone())
    }

    /// What the entry says about synthetic acceptance.
    pub(crate) fn acceptance_entry(&self) -> Entry<'a> {
        let (labels, entry) = (&self.config.labels, self.entry);
        Entry::new(labels, &entry.topology, self.is_agentic(), &entry.place)
    }

    /// A role's sizes, if its flags ask for other GPUs than its recipe gives a worker.
    pub(crate) fn misfitting_sizes(&self, role: Role) -> Option<Parallelism<'_>> {
        let recipe = self.recipe.as_ref()?;
        // With distributed weights, one worker is several copies of the engine.
        let copies = self
            .entry
            .topology
            .worker(role)
            .and_then(|worker| worker.dwdp);
        let flags_tell = copies.unwrap_or(1) == 1 && recipe.role(role)?.extra_args.is_empty();
        let sizes = recipe.parallelism(role).filter(|_| flags_tell)?;
        (sizes.gpus() != recipe.gpus_per_worker(role)).then_some(sizes)
    }

    /// The roles that have workers in both the entry and the recipe.
    pub(crate) fn shared_roles(&self) -> impl Iterator<Item = (Role, &'a Worker, &Resolved)> {
        self.entry.topology.workers().filter_map(|(role, worker)| {
            Some((
                role,
                worker,
                self.recipe.as_ref().filter(|it| it.role(role).is_some())?,
            ))
        })
    }
}

/// What infersweep can't launch may still be right for another launcher, so only misfits count.
fn place(recipe: &Resolved, found: &mut Findings) -> Option<Deployment> {
    let mut errors = Findings::new();
    let deployment = errors.value_of(infersweep_launch::deploy(recipe, &Options::default()));
    errors.retain(|error| error.rule == infersweep_launch::PLACEMENT);
    found.extend(errors);
    deployment
}

fn script(project: &Project, config: &Config, entry: &SearchEntry) -> Option<Script> {
    if entry.recipe.is_some() || config.multinode {
        return None;
    }
    let (tree, scenario) = (project.tree(), entry.scenario.scenario_type());
    Script::read(
        tree,
        &benchmark_script(tree, &config.labels, entry.spec_decoding, scenario)?,
    )
}
