//! A recipe placed on nodes and GPUs: a graph of processes with commands and readiness probes.
//!
//! A deployment is a pure value. It names no real host, port or folder: its [`Text`]s hold
//! [`Symbol`]s, which whoever starts it replaces.

mod graph;
mod probe;
mod process;
mod text;

use std::collections::BTreeSet;

use indexmap::IndexMap;
pub(crate) use infersweep_config_model::Role;
use infersweep_config_model::recipe::EngineType;
use serde::{Deserialize, Serialize};

pub use self::graph::{ProcessId, StartOrder};
pub use self::probe::{Probe, Readiness};
pub(crate) use self::process::Monitoring;
pub use self::process::{Extras, File, Kind, Mpi, Process};
pub use self::text::{ANY_ADDRESS, Binding, Node, Socket, Symbol, Text, Unbound};

/// Everything that has to run before a job can be measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Deployment {
    /// The recipe's name.
    pub name: String,
    /// How many nodes it needs, dedicated ones included. They are `Node(0)` and up.
    pub nodes: u32,
    /// The GPUs of each node.
    pub gpus_per_node: u32,
    /// The processes. The deployment is ready when all of them are.
    pub processes: StartOrder,
    /// Where the OpenAI API is served, over plain HTTP.
    pub endpoint: Socket,
    /// The `model` of a request.
    pub served_model_name: String,
    /// The weights, for [`Symbol::Model`]. A simulated deployment has none.
    pub model: Option<ModelSource>,
    /// Where the load generator belongs.
    pub client_node: Node,
    /// The workers in launch order: prefill, decode, aggregated.
    pub workers: Vec<Worker>,
    /// The Prometheus endpoints of the engines.
    pub metrics: Vec<MetricsEndpoint>,
    /// Mounts that the recipe adds to every container.
    pub mounts: Vec<Mount>,
    /// What the recipe asks of the scheduler.
    pub scheduling: Scheduling,
    /// Whether the simulator stands in for the engine.
    pub simulated: bool,
    /// The server that is running already, in place of any processes and of `endpoint`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external: Option<External>,
    /// Whether no engine runs a model. Release 0.1.0 did not store this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) made_up_timings: Option<bool>,
}

impl Deployment {
    /// An empty deployment that serves `served_model_name` at `endpoint`.
    pub fn new(name: &str, nodes: u32, endpoint: Socket, served_model_name: &str) -> Self {
        Self {
            name: name.to_owned(),
            nodes,
            gpus_per_node: 0,
            processes: StartOrder::default(),
            endpoint,
            served_model_name: served_model_name.to_owned(),
            model: None,
            client_node: endpoint.node,
            workers: Vec::new(),
            metrics: Vec::new(),
            mounts: Vec::new(),
            scheduling: Scheduling::default(),
            simulated: false,
            external: None,
            made_up_timings: None,
        }
    }

    /// Whether its timings are made up: by the simulator, or by Dynamo's mocker.
    pub fn has_made_up_timings(&self) -> bool {
        let starts_mocker = || {
            let mut words = self.processes.iter().flat_map(|process| &process.argv);
            words.any(|word| word.as_literal() == Some("dynamo.mocker"))
        };
        self.simulated || self.made_up_timings.unwrap_or_else(starts_mocker)
    }

    /// Notes that the server behind an endpoint has turned out to be the simulator.
    pub fn mark_timings_as_made_up(&mut self) {
        self.made_up_timings = Some(true);
    }

    /// Has the simulator answer an eval's questions from `file` in the log folder, and get the share
    /// `accuracy` right unless the recipe says otherwise. A real engine is left as it is.
    pub fn give_answer_key(&mut self, file: &str, accuracy: Option<f64>) {
        let own = |process: &Process| -> Option<Vec<Text>> {
            let is_flag = |word: &Text| word.to_string().starts_with("--accuracy");
            let words = &process.argv[process.argv.iter().rposition(is_flag)?..];
            let has_value_apart = words[0].as_literal() == Some("--accuracy");
            Some(words.get(..=usize::from(has_value_apart))?.to_vec())
        };
        // A recipe's flags go to its workers, but a frontend writes the replies.
        let of_recipe = self.processes.iter().find_map(own);
        let of_project = accuracy.map(|share| vec![format!("--accuracy={share}").into()]);
        let flag = of_recipe.or(of_project).unwrap_or_default();
        // Every process of a simulated deployment is the simulator.
        for process in self.processes.iter_mut().filter(|_| self.simulated) {
            let path = Text::from(Symbol::HostLogDir) + "/" + file;
            process.argv.extend(["--answer-key".into(), path]);
            if own(process).is_none() {
                process.argv.extend_from_slice(&flag);
            }
        }
    }

    /// The GPUs that the workers of `role` use. Idle GPUs of a partly used node don't count.
    pub fn gpus(&self, role: Role) -> u32 {
        self.workers_of(role).map(|worker| worker.gpus).sum()
    }

    /// The GPUs that all workers use.
    pub fn total_gpus(&self) -> u32 {
        self.workers.iter().map(|worker| worker.gpus).sum()
    }

    /// The workers of one role.
    pub fn workers_of(&self, role: Role) -> impl Iterator<Item = &Worker> {
        self.workers
            .iter()
            .filter(move |worker| worker.role == role)
    }

    /// Every symbol in a command, a variable or a file.
    pub fn symbols(&self) -> BTreeSet<&Symbol> {
        let texts = self.processes.iter().flat_map(Process::texts);
        let external = self.external.iter();
        let external = external.flat_map(|it| std::iter::once(&it.base_url).chain(&it.api_key));
        texts.chain(external).flat_map(Text::symbols).collect()
    }

    /// Every socket that is named anywhere. A local run maps each to a free port.
    #[cfg(feature = "supervise")]
    pub(crate) fn sockets(&self) -> BTreeSet<Socket> {
        let named = self
            .symbols()
            .into_iter()
            .filter_map(|symbol| match symbol {
                Symbol::Port(socket) => Some(*socket),
                _ => None,
            });
        let probes = self.processes.iter().flat_map(|process| &process.readiness);
        named
            .chain(probes.map(|readiness| readiness.socket))
            .chain(self.metrics.iter().map(|metrics| metrics.socket))
            .chain(self.workers.iter().filter_map(|worker| worker.control))
            .chain([self.endpoint])
            .collect()
    }
}

/// A server that infersweep neither starts nor stops.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct External {
    /// Its address.
    pub base_url: Text,
    /// Its key, which is always a variable.
    pub api_key: Option<Text>,
}

/// Where a model's weights are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelSource {
    /// A Hugging Face repository, which the engine downloads (`hf:NAME` in a recipe).
    Hub(String),
    /// A path on the nodes, or an alias that the cluster file turns into one.
    Path(String),
}

/// One instance of an engine, which may be several processes on several nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Worker {
    /// What it does.
    pub role: Role,
    /// Its number within its role.
    pub index: u32,
    /// Its nodes, the leader first.
    pub nodes: Vec<Node>,
    /// Its GPUs on all of them together.
    pub gpus: u32,
    /// Where its leader answers HTTP requests of its own, if it does.
    pub control: Option<Socket>,
}

/// An engine's Prometheus endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MetricsEndpoint {
    /// The role of its worker.
    pub role: Role,
    /// Where its [`path`](Self::path) is served.
    pub socket: Socket,
    /// The engine, if that serves them itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) engine: Option<EngineType>,
}

impl MetricsEndpoint {
    /// The path of its URL.
    pub fn path(&self) -> &'static str {
        let own = self.engine.and_then(|engine| engine.backend().metrics_path);
        own.unwrap_or("/metrics")
    }
}

/// A folder of the node that a container sees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mount {
    /// The path on the node.
    pub host: Text,
    /// The path in the container.
    pub container: String,
}

/// A recipe's wishes for Slurm.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scheduling {
    /// `slurm.account`.
    pub account: Option<String>,
    /// `slurm.partition`.
    pub partition: Option<String>,
    /// `slurm.time_limit`, in one of Slurm's formats.
    pub time_limit: Option<String>,
    /// `sbatch` options without their dashes. An empty value is a bare flag.
    pub sbatch_directives: IndexMap<String, String>,
}
