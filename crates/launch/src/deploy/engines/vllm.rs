//! vLLM, alone or as a Dynamo worker.

use infersweep_config_model::recipe::{Arg, Args, Profiler};

use super::json_object;
use crate::deploy::Blueprint;
use crate::deploy::argv::Argv;
use crate::deploy::ranks::{Rank, Split, port};
use crate::deployment::{Process, Symbol, Text};

pub(super) fn command(plan: &Blueprint<'_>, rank: &Rank<'_>, process: &mut Process) -> Argv {
    let internal = rank.node.port(port::VLLM + 50 * rank.number);
    let variables = [
        ("DYN_VLLM_KV_EVENT_PORT", Symbol::Port(rank.kv_events)),
        ("VLLM_NIXL_SIDE_CHANNEL_HOST", Symbol::Host(rank.node)),
        ("VLLM_NIXL_SIDE_CHANNEL_PORT", Symbol::Port(rank.nixl)),
        ("VLLM_PORT", Symbol::Port(internal)),
    ];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.into()));
    process.env.extend(variables);
    if rank.worker.spans_nodes() {
        process.env_unset.push("VLLM_PORT".into());
    }

    let mut args = plan.spec(rank.role()).args;
    let profiling = &plan.recipe.profiling;
    if let (Profiler::Nsys, Some(steps)) = (profiling.kind, profiling.steps(rank.role())) {
        let length = steps.stop_step.saturating_sub(steps.start_step);
        let config = json_object(&[
            ("profiler", "cuda".into()),
            ("delay_iterations", steps.start_step.into()),
            ("max_iterations", length.into()),
        ]);
        args.set("profiler-config", config);
    }
    let mut argv = match plan.under_dynamo() {
        true => dynamo_worker(plan, rank, &mut args),
        false => server(plan, rank, &mut args),
    };
    args.remove(&["connector"]);
    argv.engine_args(&args);
    argv
}

fn server(plan: &Blueprint<'_>, rank: &Rank<'_>, args: &mut Args) -> Argv {
    args.remove(&[
        "headless",
        "host",
        "port",
        "master-addr",
        "nnodes",
        "node-rank",
    ]);
    if !args.mentions(&["served-model-name"]) {
        args.set("served-model-name", plan.served_name.as_str());
    }
    let mut argv = Argv::new(["vllm", "serve"]);
    argv.word(plan.model_argument());
    match plan.http(rank) {
        Some(socket) => _ = argv.listen(socket),
        None => args.remove(&["api-server-count"]),
    }
    across_nodes(&mut argv, rank);
    argv.switch("--headless", !rank.is_leader())
        .optional("--device-ids", device_ids(plan, rank));
    argv
}

fn dynamo_worker(plan: &Blueprint<'_>, rank: &Rank<'_>, args: &mut Args) -> Argv {
    let connector = args.find(&["connector"]).map(Arg::text);
    let connector = connector.or_else(|| plan.recipe.engine.connector.clone());
    let mut argv = Argv::new(["python3", "-m", "dynamo.vllm"]);
    argv.flag("--model", plan.model_argument())
        .flag("--served-model-name", &plan.served_name)
        .disaggregation_mode(rank.role())
        .optional(
            "--kv-transfer-config",
            transfer_config(connector.as_deref()),
        )
        .optional("--device-ids", device_ids(plan, rank));
    ranks(&mut argv, rank, args);
    let kv_events = plan.spec(rank.role()).kv_events;
    argv.request_plane(plan).dump_config(rank).kv_events(
        rank,
        kv_events,
        Some("enable_kv_cache_events"),
    );
    argv
}

/// Tells a process which part of its worker it is, in place of the recipe's own word on that.
fn ranks(argv: &mut Argv, rank: &Rank<'_>, args: &mut Args) {
    const RPC_PORT: &str = "data-parallel-rpc-port";
    let leader = rank.worker.leader();
    let rpc_port: Text = match (rank.dp_rpc, args.find(&[RPC_PORT])) {
        (None, Some(own)) => own.text().into(),
        (given, _) => Symbol::Port(given.unwrap_or(leader.port(port::DP_RPC))).into(),
    };
    match rank.split {
        Split::Nodes | Split::SpanningReplicas => across_nodes(argv, rank),
        Split::Gpus => _ = argv.flag("--data-parallel-rank", rank.rank),
        Split::LocalReplicas(replicas) => {
            argv.flag("--data-parallel-size-local", replicas)
                .flag("--data-parallel-start-rank", rank.rank);
        }
    }
    if rank.split != Split::Nodes {
        args.remove(&[RPC_PORT]);
        argv.flag("--data-parallel-address", Symbol::Host(leader))
            .flag("--data-parallel-rpc-port", rpc_port);
    }
    let is_hybrid = matches!(rank.split, Split::LocalReplicas(_));
    if is_hybrid || rank.split == Split::SpanningReplicas {
        args.remove(&[
            "data-parallel-size-local",
            "data-parallel-start-rank",
            "data-parallel-hybrid-lb",
            "headless",
        ]);
    }
    argv.switch("--data-parallel-hybrid-lb", is_hybrid)
        .switch("--headless", !rank.registers());
}

fn across_nodes(argv: &mut Argv, rank: &Rank<'_>) {
    if rank.worker.spans_nodes() {
        argv.flag("--master-addr", Symbol::Host(rank.worker.leader()))
            .flag("--nnodes", rank.worker.nodes.len().to_string())
            .flag("--node-rank", rank.rank);
    }
}

fn device_ids(plan: &Blueprint<'_>, rank: &Rank<'_>) -> Option<String> {
    (!plan.recipe.engine.set_cuda_visible_devices).then(|| rank.gpu_list(","))
}

fn transfer_config(connector: Option<&str>) -> Option<String> {
    let connector = connector.unwrap_or("nixl");
    let (class, module) = match connector.to_ascii_lowercase().as_str() {
        "" | "none" | "null" => return None,
        "nixl" => ("NixlConnector", None),
        "lmcache" => ("LMCacheConnectorV1", None),
        "kvbm" => ("DynamoConnector", Some("kvbm.vllm_integration.connector")),
        _ => return Some(connector.to_owned()),
    };
    let mut fields = vec![("kv_connector", class.into())];
    fields.extend(module.map(|module| ("kv_connector_module_path", module.into())));
    fields.push(("kv_role", "kv_both".into()));
    Some(json_object(&fields))
}
