//! Readiness, in the words of the frontends that the simulator stands in for.

use serde_json::{Value, json};

use crate::frontend::Frontend;
use crate::process::{Backend, Process};
use crate::settings::Stage;

/// Whether the process is healthy, and Dynamo's list of instances.
pub fn health(process: &Process) -> (bool, Value) {
    let Backend::Frontend(frontend) = &process.backend else {
        return (true, json!({"status": "healthy", "simulated": true}));
    };
    let workers = frontend.workers();
    let instances = workers.iter().map(|(id, worker)| {
        let registration = &worker.registration;
        json!({
            "component": if registration.stage == Stage::Prefill { "prefill" } else { "backend" },
            "endpoint": "generate",
            "namespace": "dynamo",
            "instance_id": id,
            "transport": {"tcp": registration.address},
        })
    });
    let ready = frontend.is_ready();
    let body = json!({
        "status": if ready { "healthy" } else { "notready" },
        "instances": instances.collect::<Value>(),
        "simulated": true,
    });
    (ready, body)
}

/// sglang-router's list of workers.
pub fn workers(frontend: &Frontend, model: &str) -> Value {
    let workers = frontend.workers();
    let listed = workers.iter().map(|(id, worker)| {
        json!({
            "id": id.to_string(),
            "url": format!("http://{}", worker.registration.address),
            "model_id": model,
            "worker_type": match worker.registration.stage {
                Stage::Aggregated => "regular",
                Stage::Prefill => "prefill",
                Stage::Decode => "decode",
            },
            "is_healthy": true,
            "load": worker.load,
        })
    });
    let count = |stage| {
        workers
            .values()
            .filter(|m| m.registration.stage == stage)
            .count()
    };
    json!({
        "workers": listed.collect::<Value>(),
        "total": workers.len(),
        "stats": {
            "prefill_count": count(Stage::Prefill),
            "decode_count": count(Stage::Decode),
            "regular_count": count(Stage::Aggregated),
        },
        "simulated": true,
    })
}

/// The model, once it can be served.
pub fn models(process: &Process) -> Value {
    let model = process.can_serve().then(|| {
        json!({
            "id": process.settings.model,
            "object": "model",
            "created": 0,
            "owned_by": "infersweep-sim",
            "max_model_len": process.context_length(),
            "simulated": true,
        })
    });
    json!({"object": "list", "data": model.as_slice()})
}
