//! From a job to everything that running it takes.

use std::collections::BTreeMap;
use std::fmt;

use infersweep_config_model::Project;
use infersweep_config_model::acceptance::{self, ACCEPTANCE_LENGTH};
use infersweep_config_model::cluster::Cluster;
use infersweep_config_model::recipe::{Dram, EngineType, References, Resolved};
use infersweep_matrix::Job;
use infersweep_source::{Finding, Findings, Level};
use serde::{Deserialize, Serialize};

use crate::deployment::Deployment;
use crate::load::{self, Load};
use crate::resolve;
use crate::script::{self, Script};
use crate::{CANNOT_LAUNCH, MISSING_RECIPE, Options, contract};

/// Everything that running a job takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// What to start.
    pub launch: Launch,
    /// What to measure it with. A [`Script`] brings its own client.
    pub load: Load,
    /// For every request of the load and of an eval. `$NAME` in a value is a variable.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// The recipe as it runs: one variant, filled in, in schema 2. A script has none.
    pub recipe_yaml: Option<String>,
    /// The acceptance length that is forced on speculative decoding.
    pub acceptance_length: Option<f64>,
    /// Warnings; with [`Options::preview`], perhaps errors too.
    #[serde(skip)]
    pub findings: Findings,
}

/// Findings don't count.
impl PartialEq for Plan {
    fn eq(&self, other: &Self) -> bool {
        self.launch == other.launch
            && self.load == other.load
            && self.headers == other.headers
            && self.recipe_yaml == other.recipe_yaml
            && self.acceptance_length == other.acceptance_length
    }
}

/// What a job starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Launch {
    /// Servers, to be loaded once they are ready.
    Deployment(Deployment),
    /// A script that starts a server, measures it and ends.
    Script(Script),
}

impl Launch {
    /// Its processes and nodes, whichever kind it is.
    pub fn deployment(&self) -> &Deployment {
        match self {
            Self::Deployment(deployment) => deployment,
            Self::Script(script) => &script.deployment,
        }
    }
}

/// Why a job can't be launched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct PlanError(Findings);

impl PlanError {
    /// The reasons, and any warnings met on the way.
    pub fn findings(&self) -> &Findings {
        &self.0
    }
}

/// The errors with their excerpts.
impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Findings::from_iter(self.0.errors().cloned()).fmt(f)
    }
}

/// Plans a job. It reads the job's recipe and golden curve from the project, and starts nothing.
pub fn plan(project: &Project, job: &Job, options: &Options) -> Result<Plan, PlanError> {
    let mut findings = Findings::new();
    let planned = plan_job(project, job, options, &mut findings);
    let plan = findings.value_of(planned);
    for finding in findings.iter_mut() {
        finding.config = Some(job.config.clone());
        // A simulated job may have a recipe that no file holds.
        if finding.place.file().path().is_empty() {
            finding.place = job.place.clone();
        }
    }
    match plan {
        Some(plan) => Ok(Plan { findings, ..plan }),
        None => Err(PlanError(findings)),
    }
}

/// Places a recipe by itself, with no job to fill it in.
pub fn deploy(recipe: &Resolved, options: &Options) -> Result<Deployment, Findings> {
    crate::deploy::deploy(recipe, None, options)
}

fn plan_job(
    project: &Project,
    job: &Job,
    options: &Options,
    findings: &mut Findings,
) -> Result<Plan, Findings> {
    let (mut recipe, acceptance_length) = match find_recipe(project, job, options, findings)? {
        Some(mut recipe) => {
            let length = set_acceptance(project, job, options, &mut recipe, findings)?;
            (recipe, length)
        }
        None if options.simulate => (resolve::for_simulator(project, job, options), None),
        None => return plan_script(project, job),
    };
    recipe.fill_references(&references(job, options, &recipe))?;

    let mut deployment = crate::deploy::deploy(&recipe, Some(job), options)?;
    if !deployment.simulated {
        for process in deployment.processes.iter_mut() {
            process.default_env.extend(contract::for_engines(job));
        }
    }
    let is_eval = options.eval_only || job.is_eval_only();
    let load = Load::of(project, &recipe, job, &deployment, is_eval)?;
    let yaml = recipe.to_yaml().map_err(|error| {
        let message = format!("the recipe can't be kept as YAML: {error}");
        recipe.cannot_launch(&[], message, "simplify its values")
    })?;
    Ok(Plan {
        launch: Launch::Deployment(deployment),
        load,
        headers: load::headers(&recipe)?,
        recipe_yaml: Some(yaml),
        acceptance_length,
        findings: Findings::new(),
    })
}

fn plan_script(project: &Project, job: &Job) -> Result<Plan, Findings> {
    if job.topology.is_multinode() {
        let message = "this multi-node entry names no recipe, and infersweep launches only recipes";
        let finding = Finding::error(CANNOT_LAUNCH, job.place.clone(), message);
        return Err(finding
            .help("give it an srt-slurm recipe, or use --simulate")
            .into());
    }
    Ok(Plan {
        launch: Launch::Script(script::of(project, job)?),
        load: Load::usual(project, job),
        headers: BTreeMap::new(),
        recipe_yaml: None,
        acceptance_length: None,
        findings: Findings::new(),
    })
}

/// The simulator does without a recipe that is missing.
fn find_recipe(
    project: &Project,
    job: &Job,
    options: &Options,
    findings: &mut Findings,
) -> Result<Option<Resolved>, Findings> {
    if job.active_recipe().is_none() {
        return Ok(None);
    }
    let mut found = Findings::new();
    let recipe = resolve::resolve(project, job, options, &mut found);
    let is_missing = |finding: &&mut Finding| finding.rule == MISSING_RECIPE;
    match (&recipe, found.iter_mut().find(is_missing)) {
        (Some(_), _) => project.apply_levels(&mut found),
        (None, Some(missing)) if options.simulate => {
            missing.level = Level::Warning;
            missing.message += ", so the master entry's topology is simulated";
        }
        (None, _) => return Err(found),
    }
    findings.extend(found);
    Ok(recipe)
}

fn set_acceptance(
    project: &Project,
    job: &Job,
    options: &Options,
    recipe: &mut Resolved,
    findings: &mut Findings,
) -> Result<Option<f64>, Findings> {
    if options.eval_only || job.is_eval_only() {
        acceptance::apply(recipe, None);
        return check_real_acceptance(recipe).map(|()| None);
    }
    let place = job.place.clone();
    let entry = acceptance::Entry::new(
        &job.labels,
        &job.topology,
        job.workload.agentic().is_some(),
        &place,
    );
    let settings = &project.settings().acceptance;
    let mut decision = acceptance::decide(project.tree(), settings, recipe, entry);
    project.apply_levels(&mut decision.findings);
    let length = decision.golden.map(|golden| golden.length);
    if length.is_some() && job.runs_eval() {
        let message =
            "this job would score an eval under synthetic acceptance, which garbles the text";
        let finding = Finding::error(ACCEPTANCE_LENGTH, place, message);
        return Err(finding.help("run the eval as a job of its own").into());
    }
    if decision.findings.has_errors() && !options.preview {
        return Err(decision.findings);
    }
    findings.extend(decision.findings);
    if length.is_some() {
        acceptance::apply(recipe, length);
    }
    Ok(length)
}

/// A length in a command or in `extra_args` can't be taken out for an eval.
fn check_real_acceptance(recipe: &Resolved) -> Result<(), Findings> {
    let forced = acceptance::all_declared(recipe);
    forced.first().map_or(Ok(()), |forced| {
        let message =
            "these arguments force an acceptance length, which would garble an eval's text";
        let finding = Finding::error(ACCEPTANCE_LENGTH, recipe.place(&forced.keys), message);
        Err(finding
            .help("set it in the role's `args` or `env`, where evals go without it")
            .into())
    })
}

fn references(job: &Job, options: &Options, recipe: &Resolved) -> References {
    let is_simulated = options.simulate || recipe.engine.kind == EngineType::Sim;
    let fabric = options.cluster.as_ref().map(Cluster::fabric_values);
    let offloading = job
        .workload
        .agentic()
        .filter(|agentic| agentic.kv_offload.is_some());
    let mut references = References::default();
    references.fabric = (!is_simulated).then(|| fabric.unwrap_or_default());
    references.dram = offloading.map(|agentic| Dram {
        total_gb: agentic.cpu_dram_gb,
        gpus: job.topology.lead().gpus_each().min(recipe.gpus_per_node()),
    });
    references
}
