//! TensorRT-LLM, with one MPI task for each GPU.

use infersweep_config_model::Role;
use infersweep_config_model::recipe::Arg;
use serde_json::json;

use crate::deploy::Blueprint;
use crate::deploy::argv::Argv;
use crate::deploy::ranks::Rank;
use crate::deployment::{File, Mpi, Probe, Process, Symbol, Text};

pub(super) fn command(plan: &Blueprint<'_>, rank: &Rank<'_>, process: &mut Process) -> Argv {
    let (recipe, role) = (plan.recipe, rank.role());
    let args = plan.spec(role).args;
    // JSON is YAML, and leaves no doubt whether `on` is a word.
    let file = File {
        path: format!("trtllm_config_{role}.yaml"),
        content: format!("{:#}\n", json!(args)).into(),
    };
    let config = Text::from(Symbol::LogDir) + "/" + &file.path;
    process.files.push(file);
    process.mpi = Some(Mpi {
        nodes: rank.worker.nodes.clone(),
        tasks: rank.worker.gpus,
    });
    let shared_memory = Text::from("moe_shared_") + Symbol::Unique + "_" + rank.name();
    process
        .default_env
        .insert("TRTLLM_EPLB_SHM_NAME".into(), shared_memory);

    let is_grace = matches!(
        recipe.resources.gpu_type.as_deref(),
        Some("gb200" | "gb300")
    );
    let mut argv = Argv::default();
    if role != Role::Agg && recipe.engine.numa_memory_bind.unwrap_or(is_grace) {
        argv.words(["numactl", "-m", "0,1"]);
    }
    argv.word("trtllm-llmapi-launch");
    if let Some(socket) = plan.http(rank).filter(|_| !plan.under_dynamo()) {
        argv.word("trtllm-serve")
            .word(plan.model_argument())
            .listen(socket);
        for size in ["tensor", "moe_expert", "pipeline"] {
            let key = format!("{size}_parallel_size");
            argv.optional(&format!("--{key}"), args.find(&[&key]).map(Arg::text));
        }
        argv.flag("--config", config).optional(
            "--served_model_name",
            recipe.engine.served_model_name.as_ref(),
        );
        // Its router gives up on a worker that isn't there yet.
        process.readiness = vec![plan.readiness(socket, Probe::http("/health"))];
    } else {
        argv.words(["python3", "-m", "dynamo.trtllm"])
            .flag("--model-path", plan.model_argument())
            .flag("--served-model-name", &plan.served_name)
            .disaggregation_mode(role)
            .flag("--extra-engine-args", config)
            .request_plane(plan)
            .switch(
                "--publish-events-and-metrics",
                recipe.engine.publish_events_and_metrics,
            );
    }
    argv
}
