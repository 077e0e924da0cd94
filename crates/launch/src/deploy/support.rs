//! What a recipe may ask for that can't be launched for real. The simulator needs none of it.

use infersweep_config_model::recipe::{EngineType, FrontendType, Profiler, Recipe};

use super::Refusal;

pub(super) fn check(recipe: &Recipe) -> Result<(), Refusal> {
    check_pairing(recipe)?;
    let engine = recipe.engine.kind;
    if recipe.profiling.kind == Profiler::Torch && engine == EngineType::Trtllm {
        let problem = "TensorRT-LLM has no torch profiling; use `nsys`";
        return Err(Refusal::new(&["profiling", "type"], problem));
    }
    let mut roles = recipe.active_roles();
    let mixes_engines = roles.any(|(role, _)| recipe.engine_of(role).kind != engine);
    let asked: [(bool, &[&str], &str); 5] = [
        (mixes_engines, &["roles"], "roles with different engines"),
        (
            recipe.resources.het_jobs,
            &["resources", "het_jobs"],
            "heterogeneous Slurm jobs",
        ),
        (
            recipe.host_setup.find(&["commands"]).is_some(),
            &["host_setup"],
            "commands on the bare nodes",
        ),
        (
            recipe.dynamo.sidecar,
            &["dynamo", "sidecar"],
            "Dynamo sidecars",
        ),
        (
            !recipe.dynamo.source.patches.is_empty(),
            &["dynamo", "source", "patches"],
            "a patched Dynamo",
        ),
    ];
    match asked.into_iter().find(|(is_asked, ..)| *is_asked) {
        Some((_, keys, what)) => Err(unsupported(keys, what)),
        None => Ok(()),
    }
}

pub(super) fn unsupported(keys: &[&str], what: &str) -> Refusal {
    let problem = format!("infersweep can't launch {what}; change the recipe, or use --simulate");
    Refusal::new(keys, problem)
}

fn check_pairing(recipe: &Recipe) -> Result<(), Refusal> {
    use FrontendType as F;
    let (engine, frontend) = (recipe.engine.kind, recipe.frontend.kind);
    let frontends: &[F] = match engine {
        EngineType::Sglang => &[F::Dynamo, F::SglangRouter, F::Sglang],
        EngineType::Vllm => &[F::Dynamo, F::Vllm],
        EngineType::Trtllm => &[F::Dynamo, F::TrtllmServe],
        EngineType::Mocker => &[F::Dynamo],
        EngineType::Command => &[F::None, F::SglangRouter],
        other => {
            return Err(unsupported(
                &["engine", "type"],
                &format!("the `{other}` engine"),
            ));
        }
    };
    if frontends.contains(&frontend) {
        return Ok(());
    }
    let names: Vec<String> = frontends.iter().map(|name| format!("`{name}`")).collect();
    let problem = format!(
        "infersweep can't launch the `{engine}` engine behind the `{frontend}` frontend; use {}",
        names.join(" or ")
    );
    Err(Refusal::new(&["frontend", "type"], problem))
}
