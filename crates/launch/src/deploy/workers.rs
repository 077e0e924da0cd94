//! The processes of the workers: what all engines share.

use std::collections::BTreeMap;

use infersweep_config_model::engine::{self, fill};
use infersweep_config_model::recipe::FrontendType;
use infersweep_source::Findings;

use super::blueprint::{Blueprint, Line};
use super::ranks::{Rank, kind_of, port, system_socket};
use super::{preamble, profiling, services, simulator};
use crate::deployment::{Mpi, Node, Probe, Process, ProcessId, StartOrder, Symbol, Text};

/// Keeps a line for each request out of the workers' logs.
const DYNAMO_LOG: &str = "info,dynamo_runtime::pipeline::network::ingress::push_handler=warn";

/// Adds every worker process, and returns their ids.
pub(super) fn add(
    blueprint: &Blueprint<'_>,
    order: &mut StartOrder,
    after: &[ProcessId],
) -> Result<Vec<ProcessId>, Findings> {
    let engine = &blueprint.recipe.engine;
    // One MPI step starts all of a worker.
    let is_started =
        |rank: &&Rank<'_>| rank.is_leader() || !blueprint.start.engine(rank).kind.backend().mpi;
    let ranks = blueprint.start.ranks.iter().filter(is_started);
    let mut on_node: BTreeMap<Node, Vec<ProcessId>> = BTreeMap::new();
    for rank in ranks {
        let mut process = match blueprint.simulated {
            true => simulator::worker(blueprint, rank),
            false => worker(blueprint, rank)?,
        };
        process.gpus = rank.gpu_ids.clone();
        process.critical = blueprint.start.spec(rank).critical.unwrap_or(true);
        let earlier = on_node.entry(rank.node).or_default();
        let mut after = after.to_vec();
        if let Some(batch) = earlier
            .len()
            .checked_div(engine.sequential_node_start as usize)
        {
            after.extend(&earlier[..batch * engine.sequential_node_start as usize]);
            if let Some(control) = blueprint
                .control(rank)
                .filter(|_| process.readiness.is_empty())
            {
                process.readiness = vec![blueprint.readiness(control, Probe::http("/health"))];
            }
        }
        earlier.push(order.add(process, &after));
    }
    Ok(on_node.into_values().flatten().collect())
}

fn worker(blueprint: &Blueprint<'_>, rank: &Rank<'_>) -> Result<Process, Findings> {
    let (recipe, spec) = (blueprint.recipe, blueprint.start.spec(rank));
    let backend = blueprint.start.engine(rank).kind.backend();
    let mut process = Process::new(
        rank.name(),
        kind_of(rank),
        rank.node,
        profiling::prefix(blueprint, rank),
    );
    process.image = spec.container.or_else(|| recipe.model.container.clone());
    process.srun_options = recipe.srun_options.clone();
    process.srun_options.extend(spec.srun_options);
    process.mpi = backend.mpi.then(|| Mpi {
        nodes: rank.worker.nodes.clone(),
        tasks: rank.worker.gpus,
    });

    // Later variables win: Dynamo's, the role's, the recipe's, then those of the placement.
    // As in srtctl, an engine that can run under Dynamo gets its variables even without it.
    if backend.frontends.contains(&FrontendType::Dynamo) {
        dynamo_variables(blueprint, rank, &mut process);
    }
    let placeholder = |name: &str| match name {
        "node" => Some(Text::from(Symbol::Host(rank.node))),
        "node_id" => Some(rank.node_id.into()),
        _ => None,
    };
    for (name, value) in spec.env.iter().chain(&recipe.environment) {
        process.set_env(name, fill(value, placeholder));
    }
    profiling::prepare(blueprint, rank, &mut process);
    services::join_mooncake(blueprint, &mut process);
    kvbm_variables(blueprint, rank, &mut process);

    let mut line = Line {
        env: std::mem::take(&mut process.env),
        ..Line::default()
    };
    engine::worker(&blueprint.start, rank, &mut line)?;
    line.words(spec.extra_args);
    if !line.names_its_gpus && rank.gpu_ids.len() < recipe.gpus_per_node() as usize {
        line.variable("CUDA_VISIBLE_DEVICES", rank.gpu_list(","));
    }
    blueprint.complete(
        &mut process,
        line,
        rank.http.map(|port| rank.node.port(port)),
    );
    if blueprint.entrance.routers.is_empty() && rank.is_leader() && process.readiness.is_empty() {
        let probe = |path| blueprint.readiness(blueprint.entrance.public, Probe::http(path));
        process.readiness = vec![probe("/health"), probe("/v1/models")];
    }
    process.read_variables();
    preamble::add(blueprint, &mut process);
    Ok(process)
}

fn dynamo_variables(blueprint: &Blueprint<'_>, rank: &Rank<'_>, process: &mut Process) {
    services::join_dynamo(blueprint, process);
    process.set_default_env("DYN_LOG", DYNAMO_LOG);
    process.set_env("HEAD_NODE_IP", Symbol::Host(blueprint.layout.head));
    process.set_env("DYN_SYSTEM_PORT", Symbol::Port(system_socket(rank)));
}

/// Gives each worker that uses Dynamo's KV block manager sockets of its own.
fn kvbm_variables(blueprint: &Blueprint<'_>, rank: &Rank<'_>, process: &mut Process) {
    let connector = process.env.get("DYN_CONNECTOR").and_then(Text::as_literal);
    if !connector.is_some_and(|name| name.eq_ignore_ascii_case("kvbm")) {
        return;
    }
    let mut leaders = blueprint.leaders();
    let Some(leader) = leaders.find(|leader| std::ptr::eq(leader.worker, rank.worker)) else {
        return;
    };
    let offset = (leader.kv_events - port::KV_EVENTS).saturating_mul(2);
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
