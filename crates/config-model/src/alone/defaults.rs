//! What a recipe that is run alone may leave out: the defaults suit one machine.

use crate::recipe::{EngineType, FrontendType, Nodes, Recipe, RoleSpec, Roles};
use crate::{Role, Worker};

/// The GPUs of the largest usual machine.
const MACHINE_GPUS: u32 = 8;
/// The flags that give the simulator its GPUs.
const SIMULATOR_GPUS: [&str; 3] = ["gpus", "tensor-parallel-size", "tp-size"];

/// Takes from each worker the GPUs that its flags leave idle, and returns whether there were any.
/// A recipe that sweeps its sizes often states only the GPUs of the largest.
pub(super) fn drop_idle_gpus(recipe: &mut Recipe) -> bool {
    let mut has_dropped = false;
    for role in Role::ALL {
        let stated = recipe
            .parallelism(role)
            .filter(|sizes| sizes.tp.key.is_some());
        let needed = stated.map(|sizes| sizes.gpus());
        if let Some((needed, spec)) = needed.zip(recipe.roles.get_mut(role))
            && spec.gpus.is_some_and(|given| needed < given)
        {
            spec.gpus = Some(needed);
            has_dropped = true;
        }
    }
    has_dropped
}

/// Gives each worker the GPUs that its flags ask for, and the nodes their size. An error says why
/// the workers can't exist.
pub(super) fn size_workers(recipe: &mut Recipe, gpus_per_node: Option<u32>) -> Result<(), String> {
    if recipe.roles == Roles::default() {
        recipe.roles.agg = Some(RoleSpec {
            workers: 1,
            ..RoleSpec::default()
        });
    }
    recipe.resources.gpus_per_node = recipe.resources.gpus_per_node.or(gpus_per_node);
    let sized = Role::ALL.map(|role| size_role(recipe, role));
    if recipe.resources.gpus_per_node.is_none() {
        recipe.resources.gpus_per_node = node_size(recipe);
    }
    let names_nodes = recipe.active_roles().any(|(_, spec)| spec.nodes.is_some());
    if !names_nodes
        && recipe.total_gpus() <= recipe.gpus_per_node()
        && !recipe.resources.spread_workers
        && let Some(decode) = &mut recipe.roles.decode
    {
        decode.nodes = Some(Nodes::Colocate);
    }
    sized.into_iter().collect()
}

fn size_role(recipe: &mut Recipe, role: Role) -> Result<(), String> {
    let Some(spec) = recipe.role(role) else {
        return Ok(());
    };
    // Arguments that are passed on unread may hold the sizes.
    let sizes = recipe
        .parallelism(role)
        .filter(|sizes| spec.extra_args.is_empty() || sizes.tp.key.is_some());
    let sizes = sizes.map(|sizes| sizes.sizes());
    let on_nodes = match (spec.nodes, recipe.resources.gpus_per_node) {
        (Some(Nodes::Count(nodes)), Some(each)) => Some(nodes.saturating_mul(each) / spec.workers),
        _ => None,
    };
    let of_simulator = spec
        .args
        .find(&SIMULATOR_GPUS)
        .filter(|_| recipe.engine_of(role).kind == EngineType::Sim);
    let needed = sizes
        .map(|sizes| sizes.gpus())
        .or(of_simulator.and_then(|flag| flag.number()));
    let room = [spec.gpus, on_nodes].into_iter().flatten().min();
    if let Some((needed, room)) = needed
        .or(spec.gpus)
        .zip(room)
        .filter(|(needed, room)| needed > room)
    {
        return Err(format!(
            "each {role} worker needs {needed} GPUs, and has {room}"
        ));
    }
    // What stands behind an endpoint is not guessed.
    let is_started = recipe.engine.kind != EngineType::Endpoint;
    let gpus = spec
        .gpus
        .or(needed)
        .or((is_started && spec.nodes.is_none()).then_some(1));
    if let Some(spec) = recipe.roles.get_mut(role) {
        spec.gpus = gpus;
    }
    if let Some(fault) = sizes.and_then(|sizes| Worker::with_sizes(1, sizes).faults(role).pop()) {
        return Err(fault.to_string());
    }
    match sizes.filter(|sizes| !sizes.gpus().is_multiple_of(sizes.ep)) {
        Some(sizes) => Err(format!(
            "{} GPU(s) can't be split into {} groups of experts",
            sizes.gpus(),
            sizes.ep
        )),
        None => Ok(()),
    }
}

/// The least that holds the workers on the nodes that they name, or else on one machine.
fn node_size(recipe: &Recipe) -> Option<u32> {
    if recipe.engine.kind == EngineType::Endpoint {
        return recipe
            .role(Role::Agg)
            .and_then(|spec| spec.gpus)
            .or(Some(1));
    }
    let colocated = recipe
        .active_roles()
        .filter(|(_, spec)| spec.nodes == Some(Nodes::Colocate));
    let shared = colocated
        .map(|(role, _)| recipe.gpus(role))
        .fold(0, u32::saturating_add);
    let mut named = None;
    for (role, spec) in recipe.active_roles() {
        spec.gpus?;
        if let Some(Nodes::Count(nodes @ 1..)) = spec.nodes {
            named = named.max(Some(
                recipe.gpus(role).saturating_add(shared).div_ceil(nodes),
            ));
        }
    }
    named.or(Some(recipe.total_gpus().clamp(1, MACHINE_GPUS)))
}

/// Puts the engine's own server in the place of Dynamo, where one worker does everything.
pub(super) fn use_own_server(recipe: &mut Recipe) {
    use FrontendType as F;
    let is_direct =
        |kind: &&FrontendType| matches!(kind, F::Sglang | F::Vllm | F::TrtllmServe | F::None);
    let own = recipe
        .engine
        .kind
        .backend()
        .frontends
        .iter()
        .find(is_direct);
    if let Some(&own) = own.filter(|_| recipe.workers(Role::Agg) == 1) {
        recipe.frontend.kind = own;
    }
}
