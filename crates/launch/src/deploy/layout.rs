//! Which nodes and GPUs each worker gets.

use std::collections::BTreeSet;

use infersweep_config_model::recipe::{
    FrontendType, Location, Nodes, Recipe, Resolved, ServiceType,
};
use infersweep_config_model::{Role, engine};
use infersweep_matrix::Job;
use infersweep_source::Findings;

use crate::deployment::Node;

/// The most nodes in a job.
const MAX_NODES: u32 = 1000;
/// The most GPUs in a node. More workers than these would run out of HTTP ports.
const MAX_GPUS_PER_NODE: u32 = 32;

type Placed = engine::Placed<Node>;

/// The nodes of a job and what is on them.
#[derive(Debug)]
pub(super) struct Layout {
    pub total_nodes: u32,
    /// The nodes that aren't dedicated to something else.
    pub pool: Vec<Node>,
    pub head: Node,
    pub infra: Node,
    dedicated_client: Option<Node>,
    pub workers: Vec<Placed>,
}

impl Layout {
    pub fn of(recipe: &Resolved, job: Option<&Job>) -> Result<Self, Findings> {
        check_sizes(recipe)?;
        let pool_size = worker_nodes(recipe);
        if pool_size > MAX_NODES {
            let message =
                format!("the workers need {pool_size} nodes, and the limit is {MAX_NODES}");
            return Err(recipe.cannot_launch(&["roles"], message, "use fewer or smaller workers"));
        }
        let mut layout = Self::around_pool(recipe, pool_size);
        layout.workers = place(recipe, &layout.pool)?;
        if job.is_some() && layout.workers.is_empty() {
            let help = "give `roles` some, or name a variant that has";
            return Err(recipe.cannot_launch(&["roles"], "the recipe has no workers", help));
        }
        Ok(layout)
    }

    /// Whether clients talk to a worker itself, and not to a router.
    pub fn is_direct(&self, recipe: &Recipe) -> bool {
        use FrontendType as F;
        match recipe.frontend.kind {
            F::Sglang | F::Vllm | F::None => true,
            F::TrtllmServe => !recipe.is_disaggregated(),
            F::Sim => self.workers.len() == 1,
            _ => false,
        }
    }

    /// Dedicated nodes come before the pool, except the client's, which comes last.
    fn around_pool(recipe: &Recipe, pool_size: u32) -> Self {
        let dedicated = Some(Location::Dedicated);
        let for_infra = recipe.services.iter().any(|service| {
            let is_infra = matches!(
                service.kind,
                ServiceType::Etcd | ServiceType::Nats | ServiceType::MooncakeMaster
            );
            is_infra && service.enabled != Some(false) && service.placement.node == dedicated
        });
        let for_frontend = recipe.frontend.placement.node == dedicated;
        let for_client = recipe.benchmark.placement.node == dedicated;
        let shared = recipe.benchmark.colocate_with_frontend != Some(false);

        let before = match shared {
            true => u32::from((for_infra || for_frontend) && !for_client),
            false => u32::from(for_infra) + u32::from(for_frontend),
        };
        let last = Node(before + pool_size);
        let reserved = |position| {
            if shared && for_client {
                last
            } else {
                Node(position)
            }
        };
        let head = match for_frontend {
            true => reserved(before.saturating_sub(1)),
            false => Node(before),
        };
        Self {
            total_nodes: last.0 + u32::from(for_client),
            pool: (before..last.0).map(Node).collect(),
            head,
            infra: if for_infra { reserved(0) } else { head },
            dedicated_client: for_client.then_some(last),
            workers: Vec::new(),
        }
    }

    /// The nodes that a location names. `dedicated` is the head's, which callers may overrule.
    pub fn nodes_at(&self, location: Location) -> Vec<Node> {
        let of_role = |role| {
            self.workers
                .iter()
                .filter(move |worker| worker.role == role)
        };
        let all_of = |role| -> BTreeSet<Node> {
            of_role(role)
                .flat_map(|worker| worker.nodes.clone())
                .collect()
        };
        match location {
            Location::Infra => vec![self.infra],
            Location::FirstDecode => {
                Vec::from_iter(of_role(Role::Decode).next().map(Placed::leader))
            }
            Location::LastDecode => {
                Vec::from_iter(of_role(Role::Decode).next_back().map(Placed::leader))
            }
            Location::Prefill => Vec::from_iter(all_of(Role::Prefill)),
            Location::Decode => Vec::from_iter(all_of(Role::Decode)),
            Location::Agg => Vec::from_iter(all_of(Role::Agg)),
            Location::Workers => self.pool.clone(),
            Location::All => (0..self.total_nodes).map(Node).collect(),
            _ => vec![self.head],
        }
    }

    /// The one node of the `frontend` or `benchmark` section.
    pub fn node_for(
        &self,
        recipe: &Resolved,
        section: &str,
        location: Option<Location>,
    ) -> Result<Node, Findings> {
        match self.nodes_at(location.unwrap_or(Location::Head))[..] {
            [node] => Ok(node),
            _ => Err(recipe.cannot_launch(
                &[section, "placement", "node"],
                format!("`placement.node` must name one node for the {section}"),
                "use `head` or `dedicated`",
            )),
        }
    }

    pub fn client(&self, recipe: &Resolved) -> Result<Node, Findings> {
        match self.dedicated_client {
            Some(node) => Ok(node),
            None => self.node_for(recipe, "benchmark", recipe.benchmark.placement.node),
        }
    }
}

fn check_sizes(recipe: &Resolved) -> Result<(), Findings> {
    if !(1..=MAX_GPUS_PER_NODE).contains(&recipe.gpus_per_node()) {
        let message = format!("a node must have from 1 to {MAX_GPUS_PER_NODE} GPUs");
        let help = "correct `resources.gpus_per_node`";
        return Err(recipe.cannot_launch(&["resources", "gpus_per_node"], message, help));
    }
    let roles: Vec<Role> = recipe.active_roles().map(|(role, _)| role).collect();
    if !matches!(roles[..], [] | [Role::Agg] | [Role::Prefill, Role::Decode]) {
        let help = "give workers to both `prefill` and `decode`, or to `agg` alone";
        return Err(recipe.cannot_launch(&["roles"], "these roles can't serve a request", help));
    }
    match roles
        .iter()
        .find(|&&role| recipe.gpus_per_worker(role) == 0)
    {
        Some(role) => Err(recipe.cannot_launch(
            &["roles", role.as_str(), "gpus"],
            format!("each {role} worker would get no GPU"),
            "give the role more nodes or fewer workers",
        )),
        None => Ok(()),
    }
}

/// Whether vLLM's option to pack prefill and decode workers together takes effect.
fn packs_roles(recipe: &Recipe) -> bool {
    let engine = &recipe.engine;
    engine.allow_prefill_decode_colocation
        && recipe.is_disaggregated()
        && (engine.allow_prefill_decode_colocation_across_nodes
            || recipe.total_gpus() <= recipe.gpus_per_node())
}

/// The nodes that the workers take.
pub(crate) fn worker_nodes(recipe: &Recipe) -> u32 {
    let per_node = recipe.gpus_per_node();
    if packs_roles(recipe) {
        return recipe.total_gpus().div_ceil(per_node);
    }
    let nodes = Role::ALL.into_iter().filter_map(|role| {
        let spec = recipe.roles.get(role)?;
        let gpus = recipe.gpus_per_worker(role).max(1);
        Some(match spec.nodes {
            Some(Nodes::Count(nodes)) => nodes,
            Some(Nodes::Colocate) => 0,
            None if gpus >= per_node || recipe.resources.spread_workers => {
                spec.workers.saturating_mul(gpus.div_ceil(per_node))
            }
            None => spec.workers.div_ceil(per_node / gpus),
        })
    });
    nodes.fold(0, u32::saturating_add).max(1)
}

/// Walks the pool once: prefill, then decode or aggregated workers.
fn place(recipe: &Resolved, pool: &[Node]) -> Result<Vec<Placed>, Findings> {
    let per_node = recipe.gpus_per_node();
    let mut workers = Vec::new();
    // The node to fill next, and how many of its GPUs are taken.
    let (mut at, mut taken) = (0, 0);
    for (role, spec) in recipe.active_roles() {
        let gpus = recipe.gpus_per_worker(role);
        if role == Role::Decode && taken > 0 && at + 1 < pool.len() && !packs_roles(recipe) {
            (at, taken) = (at + 1, 0);
        }
        let (span, on_each) = (gpus.div_ceil(per_node) as usize, gpus.min(per_node));
        for index in 0..spec.workers {
            if taken + on_each > per_node {
                (at, taken) = (at + 1, 0);
            }
            let Some(nodes) = pool.get(at..at + span) else {
                let message = format!(
                    "{role} worker {index} needs {gpus} GPU(s), which the {} node(s) of {per_node} \
                     no longer have",
                    pool.len()
                );
                let help = "add nodes, or use fewer or smaller workers";
                return Err(recipe.cannot_launch(
                    &["roles", role.as_str(), "workers"],
                    message,
                    help,
                ));
            };
            workers.push(Placed {
                role,
                index,
                nodes: nodes.to_vec(),
                gpu_ids: (taken..taken + on_each).collect(),
                gpus,
            });
            taken += on_each;
            if taken == per_node || recipe.resources.spread_workers {
                (at, taken) = (at + span, 0);
            }
        }
    }
    Ok(workers)
}
