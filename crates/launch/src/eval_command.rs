//! A project's own command for an eval.

use infersweep_config_model::Suite;
use infersweep_matrix::Job;

use crate::contract;
use crate::deployment::{Deployment, Kind, Process};

/// The process that runs `command` with bash, on the client's node and in no container. It is told
/// of the job as InferenceX's workflows tell their scripts. Whoever starts it adds the server's
/// address, the concurrency and the folder for its results.
pub fn eval_command(command: &str, suite: &Suite, job: &Job, deployment: &Deployment) -> Process {
    let argv = ["bash", "-c", command];
    let mut process = Process::new("eval", Kind::Client, deployment.client_node, argv);
    process.default_env = contract::for_client(job);
    process.set_env("EVAL_FRAMEWORK", &suite.framework);
    process.set_env("EVAL_SUITE", &suite.suite);
    process.set_env("MODEL_NAME", &deployment.served_model_name);
    let external = deployment.external.as_ref();
    if let Some(key) = external.and_then(|external| external.api_key.clone()) {
        process.set_env("OPENAI_API_KEY", key);
    }
    process
}
