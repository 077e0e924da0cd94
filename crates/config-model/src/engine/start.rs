//! What an engine is told about the deployment that it is started in.

use infersweep_source::Findings;

use super::command_line::{CommandLine, Word, json, json_object, json_string};
use super::release::Release;
use crate::recipe::{Args, Engine, FrontendType, Resolved, RoleSpec};
use crate::{Lengths, Role, Topology};

/// A worker on its nodes.
#[derive(Debug)]
pub struct Placed<Node> {
    /// What it does.
    pub role: Role,
    /// Its number within its role.
    pub index: u32,
    /// Its nodes, the leader first.
    pub nodes: Vec<Node>,
    /// The same on each of its nodes.
    pub gpu_ids: Vec<u32>,
    /// What the recipe asks for, which is less than its nodes hold if it doesn't fill the last.
    pub gpus: u32,
}

impl<Node: Copy> Placed<Node> {
    /// Its first node.
    pub fn leader(&self) -> Node {
        self.nodes[0]
    }

    /// Whether it has several nodes.
    pub fn spans_nodes(&self) -> bool {
        self.nodes.len() > 1
    }
}

/// How a worker is split into processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// One on each node. The first serves, and the others follow it.
    Nodes,
    /// One, which spreads requests over its own data-parallel ranks.
    InnerReplicas,
    /// One on each node, for a data-parallel worker whose replicas span nodes.
    SpanningReplicas,
    /// One on each node, which serves so many data-parallel ranks.
    LocalReplicas(u32),
    /// One for each GPU, each a data-parallel rank.
    Gpus,
}

/// One process of a worker. Its ports are on its own node.
#[derive(Debug)]
pub struct Rank<'a, Node> {
    /// Its worker.
    pub worker: &'a Placed<Node>,
    /// How that worker is split.
    pub split: Split,
    /// Its node.
    pub node: Node,
    /// The position of its node among those that have workers.
    pub node_id: u32,
    /// Its GPUs.
    pub gpu_ids: Vec<u32>,
    /// Its node's position in the worker, or its first data-parallel rank.
    pub rank: u32,
    /// Its position among all ranks of the job, which spaces their ports.
    pub number: u16,
    /// Where it serves the OpenAI API, if it does.
    pub http: Option<u16>,
    /// Where decode workers find a prefill worker. It is a port of the process that serves.
    pub bootstrap: Option<(Node, u16)>,
    /// Where it publishes KV events.
    pub kv_events: u16,
    /// Where it agrees on transfers of the KV cache.
    pub transfer: u16,
    /// Where data-parallel ranks meet. It is a port of the worker's leader.
    pub dp_rpc: Option<u16>,
}

impl<Node> Rank<'_, Node> {
    /// The role of its worker.
    pub fn role(&self) -> Role {
        self.worker.role
    }

    /// Whether it is its worker's first process.
    pub fn is_leader(&self) -> bool {
        self.rank == 0
    }

    /// Whether a router knows it as an instance of its own.
    pub fn registers(&self) -> bool {
        self.is_leader() || matches!(self.split, Split::LocalReplicas(_) | Split::Gpus)
    }

    /// Such as `decode-0-rank1`.
    pub fn name(&self) -> String {
        let worker = format!("{}-{}", self.role(), self.worker.index);
        match self.rank {
            0 => worker,
            rank => format!("{worker}-rank{rank}"),
        }
    }

    /// Its GPUs with `separator` between them.
    pub fn gpu_list(&self, separator: &str) -> String {
        let ids: Vec<String> = self.gpu_ids.iter().map(u32::to_string).collect();
        ids.join(separator)
    }
}

/// The deployment that a process is started in.
pub struct Start<'a, T: Word> {
    /// The recipe.
    pub recipe: &'a Resolved,
    /// The processes of all workers.
    pub ranks: &'a [Rank<'a, T::Node>],
    /// The weights, as an engine's argument.
    pub model: T,
    /// Whether that is a name on the Hugging Face hub, and not a path.
    pub model_is_on_hub: bool,
    /// The `model` of requests.
    pub served_name: &'a str,
    /// The image that the master entry names, if there is a job.
    pub job_image: Option<&'a str>,
    /// The master entry's workers, if there is a job.
    pub topology: Option<&'a Topology>,
    /// The master entry's lengths, if it has any.
    pub lengths: Option<Lengths>,
    /// The highest concurrency that will be measured.
    pub concurrency: u32,
}

impl<T: Word> Start<'_, T> {
    /// The engine of a process, with its options.
    pub fn engine(&self, rank: &Rank<'_, T::Node>) -> &Engine {
        self.recipe.engine_of(rank.role())
    }

    /// A copy of what the recipe says about the role of a process.
    pub fn spec(&self, rank: &Rank<'_, T::Node>) -> RoleSpec {
        self.recipe.role(rank.role()).cloned().unwrap_or_default()
    }

    /// Whether the frontend is Dynamo's.
    pub fn under_dynamo(&self) -> bool {
        self.recipe.frontend.kind == FrontendType::Dynamo
    }

    /// How Dynamo's parts send requests to each other.
    pub fn request_plane(&self) -> &str {
        self.recipe.dynamo.request_plane.as_deref().unwrap_or("tcp")
    }

    /// The release of a process's engine, if the recipe states it or its makers' image tells.
    pub(super) fn release(&self, rank: &Rank<'_, T::Node>, repository: &str) -> Option<Release> {
        let recipe = self.recipe;
        let own = recipe
            .role(rank.role())
            .and_then(|spec| spec.container.as_deref());
        let named = own.or(recipe.model.container.as_deref());
        // An alias or a file stands for the master entry's image.
        let image = named.filter(|image| image.contains(':')).or(self.job_image);
        let stated = recipe
            .identity
            .frameworks
            .get(&self.engine(rank).kind.to_string());
        let tagged = image.and_then(|image| Release::of_image(image, repository));
        tagged.or_else(|| Release::parse(stated?))
    }

    /// The port of a process of an engine that can't span nodes.
    pub(super) fn port_on_one_node(&self, rank: &Rank<'_, T::Node>) -> Result<u16, Findings> {
        rank.http
            .filter(|_| !rank.worker.spans_nodes())
            .ok_or_else(|| {
                let message = format!(
                    "a worker of the `{}` engine must fit one node",
                    self.engine(rank).kind
                );
                let help = "raise `resources.gpus_per_node`, or give it fewer GPUs";
                self.recipe
                    .cannot_launch(&["roles", rank.role().as_str(), "gpus"], message, help)
            })
    }

    /// The processes of a role that serve the OpenAI API, each with its `HOST:PORT`.
    pub fn servers(&self, role: Role) -> Vec<(&Rank<'_, T::Node>, T)> {
        let ranks = self.ranks.iter().filter(|rank| rank.role() == role);
        let servers = ranks.filter_map(|rank| Some((rank, T::address(rank.node, rank.http?))));
        servers.collect()
    }
}

/// The flags that Dynamo's workers share.
impl<T: Word> CommandLine<T> {
    pub(super) fn disaggregation_mode(&mut self, role: Role) -> &mut Self {
        let mode = (role != Role::Agg).then(|| role.as_str());
        self.optional("--disaggregation-mode", mode)
    }

    pub(super) fn dump_config(&mut self, node: T::Node) -> &mut Self {
        let file = T::host_log_dir() + "/" + T::host(node) + "_config.json";
        self.flag("--dump-config-to", file)
    }

    /// The role's `own` settings go over the usual ones and the engine's `switch`.
    pub(super) fn kv_events(
        &mut self,
        rank: &Rank<'_, T::Node>,
        own: Option<Args>,
        switch: Option<&str>,
    ) -> &mut Self {
        let Some(own) = own else {
            return self;
        };
        let mut config = Args::default();
        config.set("publisher", "zmq");
        config.set("topic", "kv-events");
        config
            .0
            .extend(switch.map(|key| (key.to_owned(), true.into())));
        config.0.extend(own.0);
        config.remove(&["endpoint"]);
        let endpoint = json_string(T::from("tcp://*:") + T::port(rank.node, rank.kv_events));
        let fields = config
            .0
            .iter()
            .map(|(key, value)| (key.as_str(), json::<T>(value.clone())));
        let config = json_object(fields.chain([("endpoint", endpoint)]));
        self.flag("--kv-events-config", config)
    }
}

/// The error for something that can be simulated, but not launched for real.
pub fn unsupported(recipe: &Resolved, keys: &[&str], what: &str) -> Findings {
    let message = format!("infersweep can't launch {what}");
    recipe.cannot_launch(keys, message, "change the recipe, or use --simulate")
}

/// The `worker` of an engine that has no command.
pub(super) fn no_worker<T: Word>(
    start: &Start<'_, T>,
    rank: &Rank<'_, T::Node>,
    _: &mut CommandLine<T>,
) -> Result<(), Findings> {
    let what = format!("the `{}` engine", start.engine(rank).kind);
    Err(unsupported(start.recipe, &["engine", "type"], &what))
}
