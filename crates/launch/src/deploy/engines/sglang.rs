//! SGLang, alone or as a Dynamo worker.

use crate::deploy::Blueprint;
use crate::deploy::argv::Argv;
use crate::deploy::ranks::{Rank, port};
use crate::deployment::{Symbol, Text};

pub(super) fn command(plan: &Blueprint<'_>, rank: &Rank<'_>) -> Argv {
    let mut spec = plan.spec(rank.role());
    spec.args
        .remove(&["model-path", "served-model-name", "nccl-port"]);
    let module = match plan.under_dynamo() {
        true => "dynamo.sglang",
        false => "sglang.launch_server",
    };
    let http = plan.http(rank).map(Symbol::Port);
    let nccl = rank.node.port(port::NCCL + rank.number);

    let mut argv = Argv::new(["python3", "-m", module]);
    argv.flag("--model-path", plan.model_argument())
        .flag("--served-model-name", &plan.served_name)
        .flag("--host", Symbol::Bind(rank.node))
        .flag("--port", http.map_or(Text::from(0), Text::from))
        .flag("--nccl-port", Symbol::Port(nccl))
        .disaggregation_mode(rank.role())
        .optional(
            "--disaggregation-bootstrap-port",
            rank.bootstrap.map(Symbol::Port),
        );
    if rank.worker.spans_nodes() {
        let rendezvous = rank.worker.leader().port(port::DIST_INIT);
        argv.flag("--dist-init-addr", rendezvous.address())
            .flag("--nnodes", rank.worker.nodes.len().to_string())
            .flag("--node-rank", rank.rank);
    }
    if plan.under_dynamo() {
        argv.dump_config(rank);
    }
    argv.kv_events(rank, spec.kv_events, None);
    if plan.under_dynamo() {
        argv.request_plane(plan);
    }
    argv.engine_args(&spec.args);
    argv
}
