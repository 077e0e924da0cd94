//! What a recipe may ask for that can't be launched for real. The simulator needs none of it.

use infersweep_config_model::Role;
use infersweep_config_model::engine::unsupported;
use infersweep_config_model::recipe::{EngineType, Profiler, Resolved};
use infersweep_source::Findings;

pub(super) fn check(recipe: &Resolved) -> Result<(), Findings> {
    let engine = recipe.generating_engine();
    check_frontend(recipe, engine)?;
    check_prefill(recipe, engine)?;
    if recipe.profiling.kind == Profiler::Torch && engine.backend().mpi {
        let message = format!("the `{engine}` engine has no torch profiling");
        return Err(recipe.cannot_launch(&["profiling", "type"], message, "use `nsys`"));
    }
    let has_steps = |(role, _)| recipe.profiling.steps(role).is_some();
    if recipe.profiling.kind == Profiler::Torch && !recipe.active_roles().any(has_steps) {
        let help = "give a role its steps, such as `decode: {start_step: 0, stop_step: 50}`";
        return Err(recipe.cannot_launch(&["profiling"], "no worker would be profiled", help));
    }
    let refuse = |keys: &[&str], what| Err(unsupported(recipe, keys, what));
    if recipe.resources.het_jobs {
        return refuse(&["resources", "het_jobs"], "heterogeneous Slurm jobs");
    }
    if recipe.host_setup.find(&["commands"]).is_some() {
        return refuse(&["host_setup"], "commands on the bare nodes");
    }
    if recipe.dynamo.sidecar {
        return refuse(&["dynamo", "sidecar"], "Dynamo sidecars");
    }
    if !recipe.dynamo.source.patches.is_empty() {
        return refuse(&["dynamo", "source", "patches"], "a patched Dynamo");
    }
    Ok(())
}

/// `engine` is the one that generates tokens.
fn check_prefill(recipe: &Resolved, engine: EngineType) -> Result<(), Findings> {
    let found = recipe
        .role(Role::Prefill)
        .map(|_| recipe.engine_of(Role::Prefill).kind);
    match engine.backend().prefill_by {
        Some(needed) if found != Some(needed) => {
            let message = format!("the `{engine}` engine only decodes");
            let help = format!("give it `roles.decode`, and `roles.prefill` the `{needed}` engine");
            Err(recipe.cannot_launch(&["roles"], message, help))
        }
        None if found.is_some_and(|found| found != engine) => Err(unsupported(
            recipe,
            &["roles"],
            "roles with different engines",
        )),
        _ => Ok(()),
    }
}

fn check_frontend(recipe: &Resolved, engine: EngineType) -> Result<(), Findings> {
    let frontend = recipe.frontend.kind;
    let frontends = engine.backend().frontends;
    if frontends.is_empty() {
        return Err(unsupported(
            recipe,
            &["engine", "type"],
            &format!("the `{engine}` engine"),
        ));
    }
    if frontends.contains(&frontend) {
        return Ok(());
    }
    let names: Vec<String> = frontends.iter().map(|name| format!("`{name}`")).collect();
    let message =
        format!("infersweep can't launch the `{engine}` engine behind the `{frontend}` frontend");
    let help = format!("use {}", names.join(" or "));
    Err(recipe.cannot_launch(&["frontend", "type"], message, help))
}
