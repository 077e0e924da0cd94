//! Finding a job's recipe, and filling it in from the job.

use infersweep_config_model::recipe::{EngineType, FrontendType, Recipe, RecipeFile, Resolved};
use infersweep_config_model::{LLM_D, Project, RecipeFileError, RecipeRef};
use infersweep_matrix::Job;
use infersweep_source::{Finding, Findings, Place};

use crate::deploy::worker_nodes;
use crate::{CANNOT_LAUNCH, MISSING_RECIPE, Options, PLACEMENT, choose};

/// A job's recipe as written: the variant that fits it, over the project's shared blocks, with the
/// model and whatever else it leaves out filled in from the job.
///
/// `None` for a job that names no recipe, or with an error among the findings.
pub fn resolve(
    project: &Project,
    job: &Job,
    options: &Options,
    findings: &mut Findings,
) -> Option<Resolved> {
    let reference = job.active_recipe()?;
    if let Some(recipe) = project.own_recipe(reference) {
        return Some(recipe.clone());
    }
    let place = reference.place.clone();
    let file = match read(project, job, reference, findings) {
        Ok(file) => file?,
        Err(error) => {
            findings.push(unreadable(&error, job, place));
            return None;
        }
    };
    let variants = file.variants(reference.selector.as_deref());
    let named_here = |finding: Finding| finding.related(place.clone(), "named here");
    let variants = variants
        .map_err(|errors| findings.extend(errors.into_iter().map(named_here)))
        .ok()?;

    let mut candidates = Vec::new();
    for variant in variants {
        let mut found = Findings::new();
        let Some(mut recipe) = variant.read(&mut found) else {
            findings.extend(found);
            return None;
        };
        job.fill_workers(&mut recipe);
        candidates.push((recipe, found));
    }
    let recipes: Vec<&Resolved> = candidates.iter().map(|(recipe, _)| recipe).collect();
    let chosen = findings.value_of(choose::only_fit(&recipes, job, &place))?;
    let (mut recipe, warnings) = candidates.swap_remove(chosen);
    findings.extend(warnings);
    fill(&mut recipe, project, job, options);
    let excess = excess_nodes(&recipe, job);
    let fits = excess.is_none();
    findings.extend(excess);
    fits.then_some(recipe)
}

/// The error for workers that need more nodes than the entry's `num-nodes`.
fn excess_nodes(recipe: &Resolved, job: &Job) -> Option<Finding> {
    // A node without GPUs is refused when the workers are placed.
    let has_gpus = recipe.gpus_per_node() > 0;
    let stated = job.topology.nodes().filter(|_| has_gpus)?;
    let needed = worker_nodes(recipe);
    (needed > stated).then(|| {
        let message = format!(
            "`num-nodes` is {stated}, but the recipe's workers take {needed} nodes of {} GPUs",
            recipe.gpus_per_node()
        );
        Finding::error(PLACEMENT, job.place.key("num-nodes"), message)
            .related(recipe.place(&["roles", "agg"]), "the workers")
            .help("correct `num-nodes`, the role's `nodes`, or the GPUs of a node")
    })
}

/// The recipe of a job that has none: the simulator, in the master entry's topology.
pub(crate) fn for_simulator(project: &Project, job: &Job, options: &Options) -> Resolved {
    let mut recipe = Recipe::default();
    recipe.schema = 2;
    recipe.engine.kind = EngineType::Sim;
    recipe.engine.served_model_name = Some(job.labels.model.clone());
    recipe.frontend.kind = FrontendType::Sim;
    job.fill_workers(&mut recipe);
    fill(&mut recipe, project, job, options);
    recipe.into()
}

fn read(
    project: &Project,
    job: &Job,
    reference: &RecipeRef,
    findings: &mut Findings,
) -> Result<Option<RecipeFile>, RecipeFileError> {
    let mut file = RecipeFile::parse(&project.recipe_file(reference)?, findings);
    for path in job.shared_blocks() {
        if let Some(shared) = project.tree().read_if_exists(path)? {
            let both = file.zip(RecipeFile::parse(&shared, findings));
            file = both.map(|(file, shared)| file.over(&shared));
        }
    }
    Ok(file)
}

fn unreadable(error: &RecipeFileError, job: &Job, place: Place) -> Finding {
    match error {
        RecipeFileError::Missing { name, .. } if job.labels.framework == LLM_D => {
            let message = format!("this entry has no recipe: `{name}` is for llm-d's own scripts");
            Finding::error(MISSING_RECIPE, place, message)
                .help("to launch it with infersweep, give it an srt-slurm recipe")
        }
        RecipeFileError::Missing { name, tried } => {
            let message = format!("the recipe `{name}` is missing");
            let help = format!(
                "add it at {}, or give the checkout that has it with --recipes DIR",
                tried.join(" or ")
            );
            Finding::error(MISSING_RECIPE, place, message).help(help)
        }
        other => Finding::error(CANNOT_LAUNCH, place, other.to_string()),
    }
}

fn fill(recipe: &mut Recipe, project: &Project, job: &Job, options: &Options) {
    let labels = &job.labels;
    if recipe.name.is_empty() {
        recipe.name = job.config.clone();
    }
    let model = &mut recipe.model;
    model
        .path
        .get_or_insert_with(|| format!("hf:{}", labels.model));
    model.container.get_or_insert_with(|| labels.image.clone());
    model
        .precision
        .get_or_insert_with(|| labels.precision.clone());

    let of_cluster = options
        .cluster
        .as_ref()
        .and_then(|cluster| cluster.gpus_per_node);
    let known = of_cluster.or_else(|| project.runners().gpus_per_node(&labels.runner));
    let single = (!job.topology.is_multinode()).then(|| job.topology.gpus());
    // Where nothing else tells, a node is large enough for the entry's `num-nodes`.
    let implied = job
        .topology
        .nodes()
        .map(|nodes| job.topology.gpus().div_ceil(nodes));
    let implied = implied.filter(|&gpus| gpus > recipe.gpus_per_node());
    recipe.resources.gpus_per_node = recipe
        .resources
        .gpus_per_node
        .or(known.max(single))
        .or(implied);

    if !recipe.benchmark.is_custom() {
        return;
    }
    let env = &mut recipe.benchmark.env;
    if let Some(lengths) = job.workload.lengths() {
        env.entry("ISL".into()).or_insert(lengths.isl.to_string());
        env.entry("OSL".into()).or_insert(lengths.osl.to_string());
    }
    if let ([concurrency], false) = (&job.concurrencies[..], job.topology.is_multinode()) {
        env.entry("MODEL".into()).or_insert(labels.model.clone());
        env.entry("CONC".into()).or_insert(concurrency.to_string());
    }
}
