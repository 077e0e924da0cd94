//! Profiling of the workers with Nsight Systems or PyTorch.

use infersweep_config_model::recipe::Profiler;

use super::blueprint::{Blueprint, Line};
use super::ranks::Rank;
use crate::deployment::{File, Kind, Probe, Process, Symbol, Text};

/// Posts its first argument to each of the others in turn, until one takes it.
const POST: &str = r#"body=$1; shift; for url; do curl -sSf -H 'Content-Type: application/json' -d "$body" "$url" && exit; done; exit 1"#;

/// `nsys profile …`, to go in front of a worker's command.
pub(super) fn prefix(blueprint: &Blueprint<'_>, rank: &Rank<'_>) -> Vec<Text> {
    let profiling = &blueprint.recipe.profiling;
    if !matches!(profiling.kind, Profiler::Nsys | Profiler::NsysTime) {
        return Vec::new();
    }
    let is_mpi = blueprint.start.engine(rank).kind.backend().mpi;
    let mut line = Line::new(["nsys", "profile"]);
    line.flag("-t", if is_mpi { "cuda,nvtx,ucx" } else { "cuda,nvtx" })
        .switch("--sample=none", is_mpi)
        .word("--cuda-graph-trace=node");
    if profiling.kind == Profiler::NsysTime {
        line.optional("--delay", profiling.delay_secs)
            .optional("--duration", profiling.duration_secs);
    } else {
        line.words(["-c", "cudaProfilerApi", "--capture-range-end", "stop"]);
    }
    if is_mpi {
        line.words(["--kill", "none", "--wait", "all"]);
    }
    let part = match is_mpi {
        true => "rank%q{SLURM_PROCID}".to_owned(),
        false => format!("gpu{}", rank.gpu_list("-")),
    };
    let (role, index) = (rank.role(), rank.worker.index);
    let report = folder(Symbol::LogDir, rank)
        + "/"
        + Symbol::Host(rank.node)
        + format!("_{role}_w{index}_profile_{part}");
    line.flag("--force-overwrite", "true")
        .words(&profiling.extra_nsys_args)
        .switch(
            "--trace-fork-before-exec=true",
            blueprint.start.under_dynamo() && !is_mpi,
        )
        .flag("-o", report);
    line.argv
}

/// Sets the variables that engines and their patches read, and makes the folder of the reports.
#[deny(clippy::wildcard_enum_match_arm)]
pub(super) fn prepare(blueprint: &Blueprint<'_>, rank: &Rank<'_>, process: &mut Process) {
    let (profiling, role) = (&blueprint.recipe.profiling, rank.role());
    let steps = profiling.steps(role);
    let kind = match profiling.kind {
        Profiler::None => return,
        Profiler::Torch => {
            let reports = folder(Symbol::HostLogDir, rank);
            process.set_env("SGLANG_TORCH_PROFILER_DIR", reports);
            "torch"
        }
        Profiler::NsysTime => {
            let seconds = profiling.benchmark_duration_secs.unwrap_or(300);
            process.set_env("PROFILE_BENCHMARK_DURATION_SECS", seconds);
            "nsys-time"
        }
        Profiler::Nsys => {
            if let Some(steps) = steps {
                let range = format!("{}-{}", steps.start_step, steps.stop_step);
                process.set_env("TLLM_PROFILE_START_STOP", range);
                process.set_env("TLLM_LLMAPI_ENABLE_NVTX", "1");
            }
            "nsys"
        }
        _ => unreachable!(),
    };
    process.set_env("PROFILE_TYPE", kind);
    process.set_env("PROFILING_MODE", role.as_str());
    if let Some(steps) = steps {
        let prefix = format!("PROFILE_{}", role.as_str().to_uppercase());
        process.set_env(&format!("{prefix}_START_STEP"), steps.start_step);
        process.set_env(&format!("{prefix}_STOP_STEP"), steps.stop_step);
    }
    process.files.push(File {
        path: format!("profiles/{role}/.keep"),
        content: Text::default(),
    });
}

/// One request to each worker that arms its profiler. TensorRT-LLM goes by a variable instead.
#[deny(clippy::wildcard_enum_match_arm)]
pub(super) fn triggers(blueprint: &Blueprint<'_>) -> Vec<Process> {
    let activities = match blueprint.recipe.profiling.kind {
        Profiler::Torch => r#"["CPU", "GPU"]"#,
        Profiler::Nsys => r#"["CUDA_PROFILER"]"#,
        Profiler::None | Profiler::NsysTime => return Vec::new(),
        _ => unreachable!(),
    };
    if blueprint.simulated || blueprint.recipe.engine.kind.backend().mpi {
        return Vec::new();
    }
    // Dynamo has moved the route, and a recipe seldom tells which release its image holds.
    let paths: &[&str] = match blueprint.start.under_dynamo() {
        true => &["/engine/control/start_profile", "/engine/start_profile"],
        false => &["/start_profile"],
    };
    let trigger = |leader: &Rank<'_>| {
        let steps = blueprint.recipe.profiling.steps(leader.role())?;
        let (start, length) = (steps.start_step, steps.count());
        let body = Text::from(r#"{"output_dir": ""#)
            + folder(Symbol::LogDir, leader)
            + format!(
                r#"", "start_step": {start}, "num_steps": {length}, "activities": {activities}}}"#
            );
        let (name, control) = (
            format!("profile-{}", leader.name()),
            blueprint.control(leader)?,
        );
        let mut line = Line::new(["bash", "-c", POST, &name]);
        line.word(body)
            .words(paths.iter().map(|&path| control.url("http") + path));
        let mut process = Process::new(name, Kind::Service, leader.node, line.argv);
        process.image = blueprint.recipe.model.container.clone();
        process.critical = false;
        process.readiness = vec![blueprint.readiness(control, Probe::Ended)];
        Some(process)
    };
    blueprint.leaders().filter_map(trigger).collect()
}

fn folder(logs: Symbol, rank: &Rank<'_>) -> Text {
    Text::from(logs) + "/profiles/" + rank.role().as_str()
}
