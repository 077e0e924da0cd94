//! InferenceX's single-node jobs that are a bash script.

use infersweep_config_model::Project;
use infersweep_config_model::recipe::script_candidates;
use infersweep_matrix::Job;
use infersweep_source::{Finding, Findings};
use serde::{Deserialize, Serialize};

use crate::deployment::{Deployment, Kind, Mount, Node, Process, Role, Symbol, Text, Worker};

use crate::{CANNOT_LAUNCH, contract};

/// The port that InferenceX's launchers give to scripts.
const PORT: u16 = 8888;

/// A script that starts a server, measures it and ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Script {
    /// Its one process, of [`Kind::Client`], and its GPUs.
    pub deployment: Deployment,
    /// The name of the file that it leaves: in the log folder (`$RESULT_DIR`), or in the project's
    /// root, which is its working folder and a container's `/workspace`.
    pub result_file: String,
}

pub(crate) fn of(project: &Project, job: &Job) -> Result<Script, Findings> {
    let candidates =
        script_candidates(&job.labels, job.spec_decoding, job.workload.scenario_type());
    let Some(path) = candidates.iter().find(|path| project.tree().is_file(path)) else {
        let message = format!(
            "this entry names no recipe, and there is no script {}",
            candidates[0]
        );
        let finding = Finding::error(CANNOT_LAUNCH, job.place.clone(), message);
        return Err(finding
            .help("add a recipe or that script, or use --simulate")
            .into());
    };
    let (node, gpus) = (Node(0), job.topology.gpus());
    let socket = node.port(PORT);

    let argv = ["bash".into(), Text::from(Symbol::ProjectDir) + "/" + path];
    let mut process = Process::new("script", Kind::Client, node, argv);
    process.gpus = (0..gpus).collect();
    process.image = Some(job.labels.image.clone());
    process.needs_root = true;
    process.env = contract::for_client(job);
    process.set_env("PORT", Symbol::Port(socket));
    process
        .preamble
        .push(r#"cd "$INFMAX_CONTAINER_WORKSPACE""#.to_owned());

    let mut deployment = Deployment::new(&job.config, 1, socket, &job.labels.model);
    deployment.gpus_per_node = gpus;
    deployment.processes.add(process, &[]);
    deployment.workers.push(Worker {
        role: Role::Agg,
        index: 0,
        nodes: vec![node],
        gpus,
        control: None,
    });
    deployment.mounts.push(Mount {
        host: Symbol::ProjectDir.into(),
        container: "/workspace".into(),
    });
    Ok(Script {
        deployment,
        result_file: contract::result_name(job) + ".json",
    })
}
