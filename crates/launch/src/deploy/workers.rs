//! The processes of the workers: what all engines share.

use std::collections::BTreeMap;

use infersweep_config_model::recipe::EngineType;

use super::argv::fill;
use super::ranks::{Rank, port};
use super::{Blueprint, Refusal, engines, preamble, profiling, services, simulator};
use crate::deployment::{Node, Probe, Process, ProcessId, StartOrder, Symbol, Text};

/// Keeps a line for each request out of the workers' logs.
const DYNAMO_LOG: &str = "info,dynamo_runtime::pipeline::network::ingress::push_handler=warn";

/// Adds every worker process, and returns their ids.
pub(super) fn add(
    plan: &Blueprint<'_>,
    order: &mut StartOrder,
    after: &[ProcessId],
) -> Result<Vec<ProcessId>, Refusal> {
    let engine = &plan.recipe.engine;
    let is_mpi = engine.kind == EngineType::Trtllm;
    let ranks = plan.ranks.iter().filter(|rank| rank.is_leader() || !is_mpi);
    let mut on_node: BTreeMap<Node, Vec<ProcessId>> = BTreeMap::new();
    for rank in ranks {
        let mut process = match plan.simulated {
            true => simulator::worker(plan, rank),
            false => worker(plan, rank)?,
        };
        process.gpus = rank.gpu_ids.clone();
        process.critical = plan.spec(rank.role()).critical.unwrap_or(true);
        let earlier = on_node.entry(rank.node).or_default();
        let mut after = after.to_vec();
        if let Some(batch) = earlier
            .len()
            .checked_div(engine.sequential_node_start as usize)
        {
            after.extend(&earlier[..batch * engine.sequential_node_start as usize]);
            if let Some(control) = plan.control(rank).filter(|_| process.readiness.is_empty()) {
                process.readiness = vec![plan.readiness(control, Probe::http("/health"))];
            }
        }
        earlier.push(order.add(process, &after));
    }
    Ok(on_node.into_values().flatten().collect())
}

fn worker(plan: &Blueprint<'_>, rank: &Rank<'_>) -> Result<Process, Refusal> {
    let (recipe, spec) = (plan.recipe, plan.spec(rank.role()));
    let mut process = Process::new(
        rank.name(),
        rank.kind(),
        rank.node,
        profiling::prefix(plan, rank),
    );
    process.image = spec.container.or_else(|| recipe.model.container.clone());
    process.srun_options = recipe.srun_options.clone();
    process.srun_options.extend(spec.srun_options);

    // Later variables win: Dynamo's, the role's, the recipe's, then those of the placement.
    if recipe.engine.kind != EngineType::Command {
        dynamo_variables(plan, rank, &mut process);
    }
    let node_id = plan.layout.pool.iter().position(|&node| node == rank.node);
    let placeholder = |name: &str| match name {
        "node" => Some(Symbol::Host(rank.node).into()),
        "node_id" => Some(node_id?.to_string().into()),
        _ => None,
    };
    for (name, value) in spec.env.iter().chain(&recipe.environment) {
        process.env.insert(name.clone(), fill(value, placeholder));
    }
    profiling::prepare(plan, rank, &mut process);
    let picks_its_gpus =
        recipe.engine.kind == EngineType::Vllm && !recipe.engine.set_cuda_visible_devices;
    if !picks_its_gpus && rank.gpu_ids.len() < recipe.gpus_per_node() as usize {
        let gpus = rank.gpu_list(",").into();
        process.env.insert("CUDA_VISIBLE_DEVICES".into(), gpus);
    }
    services::join_mooncake(plan, &mut process);
    kvbm_variables(plan, rank, &mut process);

    engines::complete(plan, rank, &mut process)?;
    preamble::add(plan, &mut process);
    Ok(process)
}

fn dynamo_variables(plan: &Blueprint<'_>, rank: &Rank<'_>, process: &mut Process) {
    services::join_dynamo(plan, process);
    if plan.recipe.engine.kind == EngineType::Trtllm {
        // It has a flag for this.
        process.env.remove("DYN_REQUEST_PLANE");
    }
    process
        .default_env
        .insert("DYN_LOG".into(), DYNAMO_LOG.into());
    process.env.extend([
        ("HEAD_NODE_IP".into(), Symbol::Host(plan.layout.head).into()),
        ("DYN_SYSTEM_PORT".into(), Symbol::Port(rank.system()).into()),
    ]);
}

/// Gives each worker that uses Dynamo's KV block manager sockets of its own.
fn kvbm_variables(plan: &Blueprint<'_>, rank: &Rank<'_>, process: &mut Process) {
    let connector = process.env.get("DYN_CONNECTOR").and_then(Text::as_literal);
    if !connector.is_some_and(|name| name.eq_ignore_ascii_case("kvbm")) {
        return;
    }
    let mut leaders = plan.leaders();
    let Some(leader) = leaders.find(|leader| std::ptr::eq(leader.worker, rank.worker)) else {
        return;
    };
    let offset = (leader.kv_events.port - port::KV_EVENTS).saturating_mul(2);
    let socket = |n| Symbol::Port(leader.node.port(offset.saturating_add(port::KVBM + n)));
    let host = rank
        .worker
        .spans_nodes()
        .then_some(Symbol::Host(leader.node));
    let variables = [("PUB_PORT", socket(0)), ("ACK_PORT", socket(1))];
    for (name, value) in variables.into_iter().chain(host.map(|host| ("HOST", host))) {
        let name = format!("DYN_KVBM_LEADER_ZMQ_{name}");
        process.env.entry(name).or_insert(value.into());
    }
}
