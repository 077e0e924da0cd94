//! `infersweep sim` in the place of each process.

use infersweep_config_model::recipe::{EngineType, FrontendType, Recipe};
use infersweep_config_model::{Role, acceptance};
use infersweep_matrix::Workload;

use super::blueprint::{Blueprint, Line};
use super::ranks::{Rank, kind_of, system_socket};
use crate::deployment::{Kind, Probe, Process, Socket, Symbol};

/// The simulator's own prefix cache, to which offloading adds.
const CACHED_TOKENS_PER_GPU: u64 = 1_000_000;
/// About 70 kB of KV cache a token, as for a large model with latent attention.
const CACHED_TOKENS_PER_GB: u64 = 14_000;

fn command(role: &str, socket: Socket) -> Line {
    let mut line = Line::new([Symbol::Infersweep]);
    line.word("sim")
        .flag("--role", role)
        .listen(socket.node, socket.port);
    line
}

/// A worker's leader simulates all of its GPUs. Its other processes only hold their nodes.
pub(super) fn worker(blueprint: &Blueprint<'_>, rank: &Rank<'_>) -> Process {
    let Some(socket) = rank
        .http
        .map(|port| rank.node.port(port))
        .filter(|_| rank.is_leader())
    else {
        return stand_in(blueprint, rank.name(), kind_of(rank), system_socket(rank));
    };
    let (recipe, role) = (blueprint.recipe, rank.role());
    let speculation = recipe.speculation(role);
    let draft_length = speculation.and_then(|speculation| speculation.draft_length);
    let forced = acceptance::declared(recipe, role)
        .first()
        .and_then(|found| found.length);

    let mut line = command(
        if role == Role::Agg {
            "aggregated"
        } else {
            role.as_str()
        },
        socket,
    );
    line.flag("--model", blueprint.start.served_name)
        .flag("--gpus", rank.worker.gpus);
    for frontend in blueprint
        .entrance
        .routers
        .iter()
        .copied()
        .chain(blueprint.entrance.balancer())
    {
        line.flag("--frontend", frontend.address());
    }
    line.optional(
        "--tokens-per-event",
        recipe.stream_interval(role).filter(|&n| n > 0),
    )
    .optional(
        "--cache-tokens",
        cache_tokens(blueprint, rank).map(|n| n.to_string()),
    );
    line.optional("--max-batch", batch_limit(recipe, role));
    if let Some((length, drafts)) = forced.zip(draft_length) {
        line.flag("--acceptance-length", length.to_string())
            .flag("--draft-tokens", drafts.value);
    }
    let speed = blueprint.options.sim_speed.map(|it| it.to_string());
    line.optional("--speed", speed)
        .words(&blueprint.options.sim_args)
        .engine_args(&recipe.simulator);
    if recipe.engine_of(role).kind == EngineType::Sim {
        let mut spec = blueprint.start.spec(rank);
        spec.args.remove(&["served-model-name"]);
        line.engine_args(&spec.args).words(spec.extra_args);
    }

    let mut process = Process::new(rank.name(), kind_of(rank), rank.node, line.argv);
    if blueprint.entrance.routers.is_empty() || recipe.frontend.kind == FrontendType::TrtllmServe {
        process.readiness = vec![blueprint.readiness(socket, Probe::http("/health"))];
    }
    process.read_variables();
    process
}

/// The engine's own limit on a batch, where one scheduler does all of a worker's work.
fn batch_limit(recipe: &Recipe, role: Role) -> Option<u32> {
    let flag = recipe.engine_of(role).kind.backend().metrics?.batch_flag;
    let limit = recipe.role(role)?.args.find(&[flag])?.number()?;
    let has_replicas = recipe
        .parallelism(role)
        .is_some_and(|sizes| sizes.dp.value > 1 || sizes.dp_attention.value);
    // A simulator that keeps a fixed pace has no batches.
    let is_paced = recipe.simulator.mentions(&["ttft-ms"]);
    (role == Role::Agg && !has_replicas && !is_paced && limit > 0).then_some(limit)
}

/// The size of a worker's prefix cache, where it isn't the simulator's default.
fn cache_tokens(blueprint: &Blueprint<'_>, rank: &Rank<'_>) -> Option<u64> {
    if blueprint.recipe.disables_prefix_cache(rank.role()) {
        return Some(0);
    }
    let Workload::Agentic(agentic) = &blueprint.job?.workload else {
        return None;
    };
    agentic.kv_offload.as_ref()?;
    let in_dram = agentic.cpu_dram_gb.saturating_mul(CACHED_TOKENS_PER_GB);
    Some(in_dram.saturating_add(u64::from(rank.worker.gpus) * CACHED_TOKENS_PER_GPU))
}

/// A router, or nginx, which the workers register with as well.
pub(super) fn frontend(
    blueprint: &Blueprint<'_>,
    name: String,
    kind: Kind,
    socket: Socket,
) -> Process {
    let workers = blueprint.layout.workers.len() as u32;
    let mut line = command("frontend", socket);
    line.flag("--model", blueprint.start.served_name)
        .flag("--workers", workers)
        .words(&blueprint.options.sim_args);
    if blueprint.recipe.frontend.kind == FrontendType::Sim {
        line.engine_args(&blueprint.recipe.frontend.args);
    }
    let prefill = blueprint.recipe.workers(Role::Prefill);
    let decode = workers - prefill;
    let probe = match blueprint.start.under_dynamo() {
        true => Probe::Dynamo { prefill, decode },
        false => Probe::http("/readiness"),
    };
    let mut process = Process::new(name, kind, socket.node, line.argv);
    process.readiness = vec![blueprint.readiness(socket, probe)];
    process.read_variables();
    process
}

/// A process that only answers `/health`.
pub(super) fn stand_in(
    blueprint: &Blueprint<'_>,
    name: String,
    kind: Kind,
    socket: Socket,
) -> Process {
    let mut process = Process::new(name, kind, socket.node, command("idle", socket).argv);
    process.readiness = vec![blueprint.readiness(socket, Probe::Tcp)];
    process
}
