//! From a recipe to a deployment.

mod argv;
mod engines;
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

use infersweep_config_model::Role;
use infersweep_config_model::recipe::{EngineType, FrontendType, Phase, Recipe, RoleSpec};
use infersweep_matrix::Job;
use infersweep_source::RuleId;

use self::argv::with_variables;
use self::frontends::Entrance;
use self::layout::Layout;
use self::ranks::Rank;
use crate::deployment::{
    Deployment, MetricsEndpoint, ModelSource, Mount, Probe, Readiness, Scheduling, Socket,
    StartOrder, Symbol, Text, Worker,
};
use crate::{CANNOT_LAUNCH, Options, PLACEMENT};

/// Why a recipe can't be launched, and the keys that lead to the cause.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub rule: RuleId,
    pub keys: Vec<String>,
    /// What is wrong, and after `; ` what to do.
    pub problem: String,
}

impl Refusal {
    pub fn new(keys: &[&str], problem: impl Into<String>) -> Self {
        Self {
            rule: CANNOT_LAUNCH,
            keys: keys.iter().map(|&key| key.to_owned()).collect(),
            problem: problem.into(),
        }
    }
}

/// What every process of a deployment is made from.
struct Blueprint<'a> {
    recipe: &'a Recipe,
    job: Option<&'a Job>,
    options: &'a Options,
    layout: &'a Layout,
    ranks: &'a [Rank<'a>],
    entrance: Entrance,
    simulated: bool,
    model: Option<ModelSource>,
    served_name: String,
}

/// Places a recipe. Without a job, what only a job knows has a default.
pub(crate) fn deploy(
    recipe: &Recipe,
    job: Option<&Job>,
    options: &Options,
) -> Result<Deployment, Refusal> {
    let simulated = options.simulate || recipe.engine.kind == EngineType::Sim;
    if !simulated {
        support::check(recipe)?;
    }
    let misplaced = |refusal| Refusal {
        rule: PLACEMENT,
        ..refusal
    };
    let layout = Layout::of(recipe).map_err(misplaced)?;
    if job.is_some() && layout.workers.is_empty() {
        let problem = "the recipe has no workers; give `roles` some, or name a variant that has";
        return Err(misplaced(Refusal::new(&["roles"], problem)));
    }
    let ranks = ranks::of(recipe, &layout.workers).map_err(misplaced)?;
    let model = model_source(recipe, options);
    let plan = Blueprint {
        recipe,
        job,
        options,
        layout: &layout,
        ranks: &ranks,
        entrance: Entrance::of(recipe, &layout)?,
        simulated,
        served_name: served_name(recipe, model.as_ref()),
        model,
    };

    let mut order = StartOrder::default();
    let infra = services::add(&plan, Phase::Infra, &mut order, &[])?;
    let stores = services::add(&plan, Phase::BeforeWorkers, &mut order, &infra)?;
    let workers = workers::add(&plan, &mut order, &stores)?;
    let serving = frontends::add(&plan, &mut order, &workers);
    services::add(&plan, Phase::AfterFrontend, &mut order, &serving)?;
    for trigger in profiling::triggers(&plan) {
        order.add(trigger, &serving);
    }

    Ok(Deployment {
        name: recipe.name.clone(),
        nodes: layout.total_nodes,
        gpus_per_node: recipe.gpus_per_node(),
        processes: order,
        endpoint: plan.entrance.public,
        client_node: layout.client(recipe)?,
        workers: plan.workers(),
        metrics: plan.metrics(),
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
        simulated,
        served_model_name: plan.served_name,
        model: plan
            .model
            .filter(|model| !simulated && !has_variable(model)),
    })
}

impl Blueprint<'_> {
    fn spec(&self, role: Role) -> RoleSpec {
        self.recipe.role(role).cloned().unwrap_or_default()
    }

    fn under_dynamo(&self) -> bool {
        self.recipe.frontend.kind == FrontendType::Dynamo
    }

    /// The model as an engine's argument.
    fn model_argument(&self) -> Text {
        match &self.model {
            Some(model @ (ModelSource::Hub(name) | ModelSource::Path(name))) => match model {
                ModelSource::Path(_) if !has_variable(model) => Symbol::Model.into(),
                _ => with_variables(name, |literal| literal.into()),
            },
            // Only without a job, which would fill it in.
            None => Symbol::Model.into(),
        }
    }

    /// Where a rank serves the OpenAI API, if it does.
    fn http(&self, rank: &Rank<'_>) -> Option<Socket> {
        let is_direct = self.entrance.routers.is_empty();
        let own = rank.http?;
        Some(if is_direct { self.entrance.public } else { own })
    }

    /// Where a rank answers requests about itself, such as for its metrics.
    fn control(&self, rank: &Rank<'_>) -> Option<Socket> {
        match (self.simulated, self.under_dynamo()) {
            (false, true) => rank.registers().then(|| rank.system()),
            _ => self.http(rank).filter(|_| rank.is_leader()),
        }
    }

    fn leaders(&self) -> impl Iterator<Item = &Rank<'_>> {
        self.ranks.iter().filter(|rank| rank.is_leader())
    }

    /// A probe with the recipe's deadline.
    fn readiness(&self, socket: Socket, probe: Probe) -> Readiness {
        Readiness {
            socket,
            probe,
            deadline: self.recipe.health_check.deadline(),
        }
    }

    fn workers(&self) -> Vec<Worker> {
        let worker = |leader: &Rank<'_>| Worker {
            role: leader.role(),
            index: leader.worker.index,
            nodes: leader.worker.nodes.clone(),
            gpus: leader.worker.gpus,
            control: self.control(leader),
        };
        self.leaders().map(worker).collect()
    }

    fn metrics(&self) -> Vec<MetricsEndpoint> {
        let endpoint = |rank| {
            Some(MetricsEndpoint {
                socket: self.control(rank)?,
                role: rank.role(),
            })
        };
        self.ranks.iter().filter_map(endpoint).collect()
    }
}

/// A path with a variable is handed to the engine as it is, and is not mounted.
fn has_variable(model: &ModelSource) -> bool {
    matches!(model, ModelSource::Path(path) if path.contains('$'))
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

fn served_name(recipe: &Recipe, model: Option<&ModelSource>) -> String {
    let flag = recipe.served_model_flag().map(|(_, arg)| arg.text());
    flag.or_else(|| recipe.engine.served_model_name.clone())
        .or_else(|| {
            let (ModelSource::Hub(path) | ModelSource::Path(path)) = model?;
            let name = path.trim_end_matches('/').rsplit('/').next()?;
            (!name.is_empty() && !name.contains('$')).then(|| name.to_owned())
        })
        .unwrap_or_else(|| "model".to_owned())
}

fn mounts(recipe: &Recipe) -> Result<Vec<Mount>, Refusal> {
    let mount = |host: &str, container: &str| Mount {
        host: with_variables(host, |literal| literal.into()),
        container: container.to_owned(),
    };
    let listed = recipe.extra_mount.iter().map(|pair| {
        let (host, container) = pair.split_once(':').ok_or_else(|| {
            Refusal::new(
                &["extra_mount"],
                format!("write `{pair}` as HOST:CONTAINER"),
            )
        })?;
        Ok(mount(host, container))
    });
    let mapped = recipe.container_mounts.iter();
    listed
        .chain(mapped.map(|(host, container)| Ok(mount(host, container))))
        .collect()
}
