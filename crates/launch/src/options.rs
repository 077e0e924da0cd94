//! The settings of planning.

use infersweep_config_model::cluster::{Cluster, Runtime};

/// How to plan.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Puts `infersweep sim` in the place of each process.
    pub simulate: bool,
    /// More flags for every simulated worker and frontend. A recipe's own come after them.
    pub sim_args: Vec<String>,
    /// How many times faster the simulated workers run, unless their recipe says.
    pub sim_speed: Option<f64>,
    /// Plans the job for an eval, with real acceptance, even if the matrix doesn't mark it so.
    pub eval_only: bool,
    /// For a plan that is only shown: a refusal over synthetic acceptance still gives a plan, and
    /// is an error among its [`findings`](crate::Plan::findings).
    pub preview: bool,
    /// What `{concurrency}` stands for, if not the job's highest.
    pub concurrency: Option<u32>,
    /// The cluster, for its models, its fabric, its GPUs and whether it has containers.
    pub cluster: Option<Cluster>,
}

impl Options {
    pub(crate) fn has_containers(&self) -> bool {
        let runtime = self
            .cluster
            .as_ref()
            .map(|cluster| cluster.container_runtime);
        runtime.is_some_and(|runtime| runtime != Runtime::None)
    }
}
