//! The processes of each worker, and their ports.

use std::collections::BTreeMap;

use infersweep_config_model::Role;
use infersweep_config_model::recipe::{DpLaunchMode, EngineType, FrontendType, Recipe};

use super::Refusal;
use super::layout::Placed;
use crate::deployment::{Kind, Node, Socket};

/// With more, the system ports would run into the frontend's.
const MAX_RANKS: usize = 500;

/// srtctl's port numbers, which recipes and firewalls count on.
pub(super) mod port {
    pub const ETCD: u16 = 2379;
    pub const ETCD_PEER: u16 = 2380;
    pub const NATS: u16 = 4222;
    pub const KV_EVENTS: u16 = 5200;
    pub const NIXL: u16 = 5400;
    pub const KVBM: u16 = 5600;
    pub const HTTP: u16 = 6100;
    pub const BOOTSTRAP: u16 = 7200;
    pub const SYSTEM: u16 = 7500;
    pub const PUBLIC: u16 = 8000;
    pub const ROUTER: u16 = 8180;
    pub const DIST_INIT: u16 = 8300;
    pub const DP_RPC: u16 = 8400;
    pub const MOONCAKE: u16 = 8700;
    pub const MOONCAKE_METADATA: u16 = 8701;
    pub const MOONCAKE_METRICS: u16 = 8702;
    pub const NCCL: u16 = 17500;
    pub const VLLM: u16 = 20000;
    pub const ROUTER_METRICS: u16 = 29000;
}

/// How a worker is split into processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Split {
    /// One on each node. The first serves, and the others follow it.
    Nodes,
    /// The same for a data-parallel vLLM worker whose replicas span nodes.
    SpanningReplicas,
    /// One on each node, which serves so many data-parallel ranks.
    LocalReplicas(u32),
    /// One for each GPU, each a data-parallel rank.
    Gpus,
}

/// One process of a worker.
#[derive(Debug)]
pub(super) struct Rank<'a> {
    pub worker: &'a Placed,
    pub split: Split,
    pub node: Node,
    pub gpu_ids: Vec<u32>,
    /// Its node's position in the worker, or its first data-parallel rank.
    pub rank: u32,
    /// Its position among all ranks of the job, which spaces their ports.
    pub number: u16,
    pub http: Option<Socket>,
    pub bootstrap: Option<Socket>,
    pub kv_events: Socket,
    pub nixl: Socket,
    pub dp_rpc: Option<Socket>,
}

impl Rank<'_> {
    pub fn role(&self) -> Role {
        self.worker.role
    }

    pub fn is_leader(&self) -> bool {
        self.rank == 0
    }

    /// Whether Dynamo lists it as an instance.
    pub fn registers(&self) -> bool {
        self.is_leader() || matches!(self.split, Split::LocalReplicas(_) | Split::Gpus)
    }

    /// Where Dynamo serves its health and metrics.
    pub fn system(&self) -> Socket {
        self.node.port(port::SYSTEM + self.number)
    }

    pub fn name(&self) -> String {
        let worker = format!("{}-{}", self.role(), self.worker.index);
        match self.rank {
            0 => worker,
            rank => format!("{worker}-rank{rank}"),
        }
    }

    pub fn kind(&self) -> Kind {
        Kind::Worker {
            role: self.role(),
            index: self.worker.index,
            rank: self.rank,
        }
    }

    /// Its GPUs with `separator` between them.
    pub fn gpu_list(&self, separator: &str) -> String {
        let ids: Vec<String> = self.gpu_ids.iter().map(u32::to_string).collect();
        ids.join(separator)
    }
}

/// Hands out ports, so that no two processes on a node share one.
#[derive(Default)]
struct Ports(BTreeMap<(u16, Option<Node>), u16>);

impl Ports {
    /// The next `count` ports from `base` up that are free on `node`, or in the whole job.
    fn take(&mut self, base: u16, node: Option<Node>, count: u32) -> u16 {
        let next = self.0.entry((base, node)).or_insert(base);
        let first = *next;
        *next = first.saturating_add(count.try_into().unwrap_or(u16::MAX));
        first
    }

    fn on(&mut self, node: Node, base: u16, count: u32) -> Socket {
        node.port(self.take(base, Some(node), count))
    }
}

/// The processes of all workers, in launch order.
pub(super) fn of<'a>(recipe: &Recipe, workers: &'a [Placed]) -> Result<Vec<Rank<'a>>, Refusal> {
    let mut ports = Ports::default();
    let mut ranks = Vec::new();
    for worker in workers {
        let split = split(recipe, worker)?;
        let parts = parts(worker, split);
        if ranks.len() + parts.len() > MAX_RANKS {
            let problem = format!("the workers need more than {MAX_RANKS} processes, the limit");
            return Err(Refusal::new(&["roles"], problem));
        }
        let replicas = match split {
            Split::Nodes | Split::SpanningReplicas => None,
            _ => recipe.parallelism(worker.role).map(|sizes| sizes.dp.value),
        };
        // Data-parallel ranks add their number to one NIXL port.
        let shared_nixl = replicas.map(|replicas| ports.take(port::NIXL, None, replicas));
        let dp_rpc = replicas.map(|_| ports.on(worker.leader(), port::DP_RPC, 1));
        let mut bootstrap = None;
        for (node, gpu_ids, rank) in parts {
            let (serves, local_replicas) = match split {
                Split::LocalReplicas(replicas) => (true, replicas),
                _ => (rank == 0, 1),
            };
            // Followers must name their leader's bootstrap port.
            if serves && worker.role == Role::Prefill {
                bootstrap = Some(ports.on(node, port::BOOTSTRAP, 1));
            }
            ranks.push(Rank {
                worker,
                split,
                node,
                gpu_ids,
                rank,
                number: ranks.len() as u16,
                http: serves.then(|| ports.on(node, port::HTTP, 32)),
                bootstrap,
                kv_events: node.port(ports.take(port::KV_EVENTS, None, local_replicas)),
                nixl: node.port(shared_nixl.unwrap_or_else(|| ports.take(port::NIXL, None, 1))),
                dp_rpc,
            });
        }
    }
    Ok(ranks)
}

/// The node, GPUs and rank of each process.
fn parts(worker: &Placed, split: Split) -> Vec<(Node, Vec<u32>, u32)> {
    let nodes = worker.nodes.iter().copied();
    let step = match split {
        Split::Nodes | Split::SpanningReplicas => 1,
        Split::LocalReplicas(replicas) => replicas,
        Split::Gpus => {
            let gpus = nodes.flat_map(|node| worker.gpu_ids.iter().map(move |&gpu| (node, gpu)));
            let numbered = gpus.zip(0..);
            return numbered
                .map(|((node, gpu), rank)| (node, vec![gpu], rank))
                .collect();
        }
    };
    let numbered = nodes.zip(0..);
    numbered
        .map(|(node, position)| (node, worker.gpu_ids.clone(), position * step))
        .collect()
}

fn split(recipe: &Recipe, worker: &Placed) -> Result<Split, Refusal> {
    let engine = recipe.engine_of(worker.role);
    let under_dynamo = recipe.frontend.kind == FrontendType::Dynamo;
    let sizes = recipe.parallelism(worker.role);
    let Some((sizes, dp_key)) = sizes
        .filter(|_| engine.kind == EngineType::Vllm && under_dynamo)
        .and_then(|sizes| Some((sizes, sizes.dp.key?)))
    else {
        return Ok(Split::Nodes);
    };
    if engine.dp_launch_mode == Some(DpLaunchMode::PerGpu) {
        return Ok(Split::Gpus);
    }
    let refuse = |problem| Refusal::new(&["roles", worker.role.as_str(), "args", dp_key], problem);
    let on_node = worker.gpu_ids.len() as u32;
    let (needed, given) = (sizes.gpus(), on_node * worker.nodes.len() as u32);
    if needed != given {
        return Err(refuse(format!(
            "the parallel sizes need {needed} GPUs, but each {} worker has {given}; make them agree",
            worker.role
        )));
    }
    let replica = needed / sizes.dp.value;
    if on_node.is_multiple_of(replica) {
        Ok(Split::LocalReplicas(on_node / replica))
    } else if replica.is_multiple_of(on_node) {
        Ok(Split::SpanningReplicas)
    } else {
        Err(refuse(format!(
            "replicas of {replica} GPUs can't be spread evenly over nodes that each give {on_node}"
        )))
    }
}
