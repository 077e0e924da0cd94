//! From a recipe to a deployment.

mod blueprint;
mod download;
mod entrance;
mod external;
mod frontends;
mod layout;
mod nginx;
mod preamble;
mod profiling;
mod ranks;
mod services;
mod simulator;
mod support;
mod workers;

use infersweep_config_model::engine::Start;
use infersweep_config_model::recipe::{EngineType, Phase, Recipe, Resolved};
use infersweep_matrix::Job;
use infersweep_source::Findings;

use self::blueprint::Blueprint;
use self::entrance::Entrance;
use self::layout::Layout;
pub(crate) use self::layout::worker_nodes;
use crate::deployment::{Deployment, ModelSource, Mount, Scheduling, StartOrder, Symbol, Text};
use crate::{Options, PLACEMENT};

/// Places a recipe. Without a job, what only a job knows has a default.
pub(crate) fn deploy(
    recipe: &Resolved,
    job: Option<&Job>,
    options: &Options,
) -> Result<Deployment, Findings> {
    let simulated = options.simulate || recipe.engine.kind == EngineType::Sim;
    if !simulated && recipe.engine.kind == EngineType::Endpoint {
        return external::deploy(recipe);
    }
    if !simulated {
        support::check(recipe)?;
    }
    let misplaced = |mut errors: Findings| {
        errors.iter_mut().for_each(|error| error.rule = PLACEMENT);
        errors
    };
    let layout = Layout::of(recipe, job).map_err(misplaced)?;
    let ranks = ranks::of(recipe, &layout).map_err(misplaced)?;
    let model = model_source(recipe, options);
    let served_name = served_name(recipe, model.as_ref())?;
    let highest = job.and_then(|job| job.concurrencies.iter().copied().max());
    let blueprint = Blueprint {
        recipe,
        job,
        options,
        layout: &layout,
        entrance: Entrance::of(recipe, &layout)?,
        simulated,
        start: Start {
            recipe,
            ranks: &ranks,
            model: match &model {
                Some(ModelSource::Hub(name)) => name.into(),
                // Only a recipe without a job can lack a model.
                Some(ModelSource::Path(_)) | None => Symbol::Model.into(),
            },
            model_is_on_hub: matches!(model, Some(ModelSource::Hub(_))),
            served_name: &served_name,
            job_image: job.map(|job| job.labels.image.as_str()),
            topology: job.map(|job| &job.topology),
            lengths: job.and_then(|job| job.workload.lengths()),
            concurrency: options.concurrency.or(highest).unwrap_or(1),
        },
    };

    let mut order = StartOrder::default();
    let infra = services::add(&blueprint, Phase::Infra, &mut order, &[])?;
    let mut prepared = services::add(&blueprint, Phase::BeforeWorkers, &mut order, &infra)?;
    if let Some(download) = download::process(&blueprint, model.as_ref()) {
        prepared.push(order.add(download, &[]));
    }
    let workers = workers::add(&blueprint, &mut order, &prepared)?;
    let serving = frontends::add(&blueprint, &mut order, &workers)?;
    services::add(&blueprint, Phase::AfterFrontend, &mut order, &serving)?;
    for trigger in profiling::triggers(&blueprint) {
        order.add(trigger, &serving);
    }

    Ok(Deployment {
        name: recipe.name.clone(),
        nodes: layout.total_nodes,
        gpus_per_node: recipe.gpus_per_node(),
        processes: order,
        endpoint: blueprint.entrance.public,
        client_node: layout.client(recipe)?,
        workers: blueprint.workers(),
        metrics: blueprint.metrics(),
        mounts: if simulated {
            Vec::new()
        } else {
            mounts(recipe)?
        },
        scheduling: Scheduling {
            account: recipe.slurm.account.clone(),
            partition: recipe.slurm.partition.clone(),
            time_limit: recipe.slurm.time_limit.clone(),
            sbatch_directives: recipe.sbatch_directives.clone(),
        },
        external: None,
        simulated,
        made_up_timings: Some(simulated || recipe.generating_engine().backend().made_up_timings),
        served_model_name: served_name.clone(),
        model: model.filter(|_| !simulated),
    })
}

fn model_source(recipe: &Recipe, options: &Options) -> Option<ModelSource> {
    let written = recipe.model.path.as_deref()?;
    let cluster = options.cluster.as_ref();
    let path = cluster.and_then(|cluster| cluster.model_path(written));
    let path = path.unwrap_or(written);
    Some(match path.strip_prefix("hf:") {
        Some(name) => ModelSource::Hub(name.to_owned()),
        None => ModelSource::Path(path.to_owned()),
    })
}

/// Requests and records hold this name, so it must be known when the job is planned.
fn served_name(recipe: &Resolved, model: Option<&ModelSource>) -> Result<String, Findings> {
    let (name, keys) = match (recipe.served_model_flag(), &recipe.engine.served_model_name) {
        (Some((role, flag)), _) => (flag.text(), vec!["roles", role.as_str(), "args", flag.key]),
        (None, Some(name)) => (name.clone(), vec!["engine", "served_model_name"]),
        (None, None) => return Ok(last_part(model).unwrap_or("model").to_owned()),
    };
    if name.contains('$') {
        let message = "the served model's name can't hold a variable";
        return Err(recipe.cannot_launch(&keys, message, "write the name out, or leave it out"));
    }
    Ok(name)
}

fn last_part(model: Option<&ModelSource>) -> Option<&str> {
    let (ModelSource::Hub(path) | ModelSource::Path(path)) = model?;
    let name = path.trim_end_matches('/').rsplit('/').next()?;
    (!name.is_empty() && !name.contains('$')).then_some(name)
}

fn mounts(recipe: &Resolved) -> Result<Vec<Mount>, Findings> {
    let mount = |host: &str, container: &str| Mount {
        host: Text::from(host).with_variables(),
        container: container.to_owned(),
    };
    let listed = recipe.extra_mount.iter().map(|pair| {
        let (host, container) = pair.split_once(':').ok_or_else(|| {
            let message = format!("the mount `{pair}` has no path in the container");
            recipe.cannot_launch(&["extra_mount"], message, "write it as HOST:CONTAINER")
        })?;
        Ok(mount(host, container))
    });
    let mapped = recipe.container_mounts.iter();
    listed
        .chain(mapped.map(|(host, container)| Ok(mount(host, container))))
        .collect()
}
