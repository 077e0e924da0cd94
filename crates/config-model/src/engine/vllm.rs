//! vLLM: alone, behind a router, or as a Dynamo worker.

use infersweep_source::Findings;

use super::backend::{Backend, FlagNames, Forcing, MetricNames, foreign};
use super::command_line::{CommandLine, Ready, Word, json, json_object, json_string};
use super::release::Release;
use super::start::{Rank, Split, Start};
use crate::Role;
use crate::recipe::{
    Arg, Args, DpLaunchMode, FrontendType, Parallelism, Profiler, Resolved, ServiceType, Setting,
    Speculation, Steps,
};

const DP_RPC_PORT: u16 = 8400;
const INTERNAL_PORTS: u16 = 20000;
const WITH_DEVICE_IDS: Release = Release {
    major: 0,
    minor: 24,
};
const PROFILER: &str = "profiler-config";
const SPECULATION: &str = "speculative-config";

pub(super) const BACKEND: Backend = Backend {
    frameworks: &["vllm"],
    frontends: &[
        FrontendType::Dynamo,
        FrontendType::Vllm,
        FrontendType::VllmRouter,
    ],
    options: &["connector", "dp_launch_mode", "set_cuda_visible_devices"],
    set_by_launcher: &[
        "headless",
        "host",
        "port",
        "master-addr",
        "nnodes",
        "node-rank",
    ],
    flags: FlagNames {
        tp: &["tensor-parallel-size"],
        dp: &["data-parallel-size"],
        pp: &["pipeline-parallel-size"],
        dcp: &["decode-context-parallel-size"],
        pcp: &["prefill-context-parallel-size"],
        context_length: &["max-model-len"],
        ..FlagNames::NONE
    },
    foreign_flags: &[
        foreign("tp-size", "tensor-parallel-size"),
        foreign("dp-size", "data-parallel-size"),
        foreign("pp-size", "pipeline-parallel-size"),
        foreign("ep-size", "enable-expert-parallel"),
        foreign("enable-dp-attention", "data-parallel-size"),
        foreign("context-length", "max-model-len"),
    ],
    on_by_default: &[
        "enable-prefix-caching",
        "enable-chunked-prefill",
        "async-scheduling",
    ],
    takes_dashes_for_underscores: true,
    sizes: Some(sizes),
    experts_by_switch: true,
    speculation,
    forcing: Some(Forcing::Field {
        flag: SPECULATION,
        name: "synthetic_acceptance_length",
        with: ("rejection_sample_method", "synthetic"),
    }),
    transport,
    disables_prefix_cache: |args| args.switch(&["no-enable-prefix-caching"]).value,
    split,
    downloads_model: true,
    metrics: Some(MetricNames {
        prefixes: &["vllm:"],
        running: &["num_requests_running"],
        waiting: &["num_requests_waiting"],
        kv_usage: &["kv_cache_usage_perc", "gpu_cache_usage_perc"],
        prompt_tokens: &["prompt_tokens"],
        generation_tokens: &["generation_tokens"],
        cache_hits: &["prefix_cache_hits"],
        cache_queries: &["prefix_cache_queries"],
        preemptions: &["num_preemptions"],
        transfer_seconds: &["nixl_xfer_time_seconds_sum"],
        batch_flag: "max-num-seqs",
        kv_flag: "gpu-memory-utilization",
        ..MetricNames::NONE
    }),
    ..Backend::PLAIN
};

fn sizes<'a>(sizes: &mut Parallelism<'a>, args: &'a Args, _: u32) {
    sizes.tp = sizes.tp_across_replicas();
    sizes.spread_experts(args.switch(&["enable-expert-parallel"]));
    sizes.dp_attention = sizes.dp.with(sizes.dp.value > 1);
}

fn speculation(args: &Args) -> Option<Speculation<'_>> {
    let config = args.map(SPECULATION)?;
    let mut found = Speculation::new(config.key, config.text("method").unwrap_or_default());
    found.draft_length = config.number("num_speculative_tokens");
    found.draft_model = config.text("model");
    found.draft_sampling = config
        .text("draft_sample_method")
        .or(Some("greedy".to_owned()));
    found.verification = Some(match config.text("rejection_sample_method").as_deref() {
        // InferenceX verifies by block where a recipe's synthetic acceptance is taken away.
        Some("block" | "synthetic") => "block".to_owned(),
        _ => "standard".to_owned(),
    });
    found.adaptive = config.switch("enable_adaptive_verification") == Some(true);
    Some(found)
}

/// Stores and offloading connectors move no cache from prefill to decode.
fn transport(args: &Args) -> Option<Setting<'_, String>> {
    const CONNECTORS: [(&str, &str); 4] = [
        ("NixlConnector", "nixl"),
        ("MooncakeConnector", "mooncake"),
        ("MoRIConnector", "mori"),
        ("MoRIIOConnector", "mori"),
    ];
    args.parts("kv-transfer-config").find_map(|part| {
        let text = part.text();
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        let (_, name) =
            words.find_map(|word| CONNECTORS.iter().find(|(class, _)| word.starts_with(class)))?;
        Some(Setting::by(part.key, (*name).to_owned()))
    })
}

/// Behind Dynamo or vLLM's router, each node of a data-parallel worker serves its own replicas.
fn split(recipe: &Resolved, role: Role) -> Result<Split, Findings> {
    let has_router = recipe.frontend.kind == FrontendType::VllmRouter;
    let Some((sizes, dp_key)) = recipe
        .parallelism(role)
        .filter(|_| has_router || recipe.frontend.kind == FrontendType::Dynamo)
        .and_then(|sizes| Some((sizes, sizes.dp.key?)))
    else {
        return Ok(Split::Nodes);
    };
    let refuse = |message: String, help| {
        Err(recipe.cannot_launch(&["roles", role.as_str(), "args", dp_key], message, help))
    };
    match (recipe.engine_of(role).dp_launch_mode, has_router) {
        (Some(DpLaunchMode::PerGpu), false) => return Ok(Split::Gpus),
        (Some(DpLaunchMode::PerGpu), true) => {
            let message = "vLLM's router can't reach ranks that are launched `per_gpu`";
            return refuse(message.to_owned(), "remove `engine.dp_launch_mode`");
        }
        _ => {}
    }
    let gpus = recipe.gpus_per_worker(role);
    let on_node = gpus.min(recipe.gpus_per_node());
    let (needed, given) = (sizes.gpus(), gpus.next_multiple_of(on_node));
    if needed != given {
        let message =
            format!("the parallel sizes need {needed} GPUs, but each {role} worker has {given}");
        return refuse(message, "make them agree");
    }
    let replica = needed / sizes.dp.value;
    if has_router && gpus == on_node {
        Ok(Split::InnerReplicas)
    } else if on_node.is_multiple_of(replica) {
        Ok(Split::LocalReplicas(on_node / replica))
    } else if replica.is_multiple_of(on_node) {
        Ok(Split::SpanningReplicas)
    } else {
        let message = format!(
            "replicas of {replica} GPUs can't be spread evenly over nodes that each give {on_node}"
        );
        refuse(
            message,
            "use a replica that divides a node, or that fills whole nodes",
        )
    }
}

pub(super) fn worker<T: Word>(
    start: &Start<'_, T>,
    rank: &Rank<'_, T::Node>,
    line: &mut CommandLine<T>,
) -> Result<(), Findings> {
    let port = |port| T::port(rank.node, port);
    line.variable("DYN_VLLM_KV_EVENT_PORT", port(rank.kv_events))
        .variable("VLLM_NIXL_SIDE_CHANNEL_HOST", T::host(rank.node))
        .variable("VLLM_NIXL_SIDE_CHANNEL_PORT", port(rank.transfer))
        .variable("VLLM_PORT", port(INTERNAL_PORTS + 50 * rank.number));
    if rank.worker.spans_nodes() {
        line.env_unset.push("VLLM_PORT".into());
    }
    let release = start.release(rank, "vllm/vllm-openai");
    line.names_its_gpus = !start.engine(rank).set_cuda_visible_devices
        && release.is_none_or(|release| release >= WITH_DEVICE_IDS);
    join_mooncake_store(start, line);
    let transfer = transfer_config(start, rank)?;

    let mut args = start.spec(rank).args;
    args.remove(BACKEND.set_by_launcher);
    let profiling = &start.recipe.profiling;
    let steps = profiling.steps(rank.role());
    if let (Profiler::Nsys, Some(steps)) = (profiling.kind, steps) {
        let (first, length) = (steps.start_step, steps.count());
        let config = format!(
            r#"{{"profiler": "cuda", "delay_iterations": {first}, "max_iterations": {length}}}"#
        );
        args.set(PROFILER, config);
    }
    match start.under_dynamo() {
        true => dynamo_worker(start, rank, line, &mut args, transfer),
        false => server(start, rank, line, &mut args, transfer),
    }
    args.remove(&["connector"]);
    line.engine_args(&args);
    if profiling.kind == Profiler::Torch && args.map(PROFILER).is_none() {
        let config = steps.map(|steps| torch_profiler::<T>(rank.role(), steps));
        line.optional("--profiler-config", config);
    }
    Ok(())
}

/// Without this, vLLM has no route that starts the profiler.
fn torch_profiler<T: Word>(role: Role, steps: Steps) -> T {
    let folder = T::log_dir() + "/profiles/" + role.as_str();
    json_object([
        ("profiler", json::<T>("torch")),
        ("torch_profiler_dir", json_string(folder)),
        // The API server counts no steps, and would be profiled to the end.
        ("ignore_frontend", json::<T>(true)),
        ("delay_iterations", T::from(steps.start_step)),
        ("max_iterations", T::from(steps.count())),
    ])
}

fn server<T: Word>(
    start: &Start<'_, T>,
    rank: &Rank<'_, T::Node>,
    line: &mut CommandLine<T>,
    args: &mut Args,
    transfer: Option<T>,
) {
    if !args.mentions(&["served-model-name"]) {
        args.set("served-model-name", start.served_name);
    }
    line.words(["vllm", "serve"]).word(start.model.clone());
    match rank.http {
        Some(port) => _ = line.listen(rank.node, port),
        None => args.remove(&["api-server-count"]),
    }
    name_its_part(rank, line, args);
    name_its_gpus(rank, line);
    if rank.role() != Role::Agg && args.map("kv-transfer-config").is_none() {
        line.optional("--kv-transfer-config", transfer);
    }
    // A router looks for its workers only when it starts.
    line.ready = Ready::healthy().filter(|_| start.recipe.frontend.kind != FrontendType::Vllm);
}

fn dynamo_worker<T: Word>(
    start: &Start<'_, T>,
    rank: &Rank<'_, T::Node>,
    line: &mut CommandLine<T>,
    args: &mut Args,
    transfer: Option<T>,
) {
    line.words(["python3", "-m", "dynamo.vllm"])
        .flag("--model", start.model.clone())
        .flag("--served-model-name", start.served_name)
        .disaggregation_mode(rank.role())
        .optional("--kv-transfer-config", transfer);
    name_its_gpus(rank, line);
    name_its_part(rank, line, args);
    line.flag("--request-plane", start.request_plane())
        .dump_config(rank.node)
        .kv_events(
            rank,
            start.spec(rank).kv_events,
            Some("enable_kv_cache_events"),
        );
}

/// Tells a process which part of its worker it is, and drops the recipe's own flags for that.
fn name_its_part<T: Word>(rank: &Rank<'_, T::Node>, line: &mut CommandLine<T>, args: &mut Args) {
    const RPC_PORT: &str = "data-parallel-rpc-port";
    let leader = rank.worker.leader();
    let rpc_port = match (rank.dp_rpc, args.find(&[RPC_PORT])) {
        (None, Some(own)) => T::from(own.text()),
        (given, _) => T::port(leader, given.unwrap_or(DP_RPC_PORT)),
    };
    match rank.split {
        Split::InnerReplicas => return,
        Split::Nodes | Split::SpanningReplicas if !rank.worker.spans_nodes() => {}
        Split::Nodes | Split::SpanningReplicas => {
            line.flag("--master-addr", T::host(leader))
                .flag("--nnodes", rank.worker.nodes.len().to_string())
                .flag("--node-rank", rank.rank);
        }
        Split::Gpus => _ = line.flag("--data-parallel-rank", rank.rank),
        Split::LocalReplicas(replicas) => {
            line.flag("--data-parallel-size-local", replicas)
                .flag("--data-parallel-start-rank", rank.rank);
        }
    }
    if rank.split != Split::Nodes {
        args.remove(&[RPC_PORT]);
        line.flag("--data-parallel-address", T::host(leader))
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
    line.switch("--data-parallel-hybrid-lb", is_hybrid)
        .switch("--headless", !rank.registers());
}

fn name_its_gpus<T: Word>(rank: &Rank<'_, T::Node>, line: &mut CommandLine<T>) {
    let ids = line.names_its_gpus.then(|| rank.gpu_list(","));
    line.optional("--device-ids", ids);
}

/// The value of `--kv-transfer-config` for the role's own connector, else the engine's, else NIXL.
fn transfer_config<T: Word>(
    start: &Start<'_, T>,
    rank: &Rank<'_, T::Node>,
) -> Result<Option<T>, Findings> {
    let args = start.spec(rank).args;
    let own = args.find(&["connector"]).map(Arg::text);
    let named = own.or_else(|| start.engine(rank).connector.clone());
    let connector = named.unwrap_or_else(|| "nixl".to_owned());
    let (class, module) = match connector.to_ascii_lowercase().as_str() {
        "" | "none" | "null" => return Ok(None),
        "nixl" => ("NixlConnector", None),
        "lmcache" => ("LMCacheConnectorV1", None),
        "kvbm" => ("DynamoConnector", Some("kvbm.vllm_integration.connector")),
        name if name.contains(['{', '$']) => return Ok(Some(T::from(connector))),
        // Any other word would reach vLLM where it expects JSON.
        name => {
            let keys = match args.mentions(&["connector"]) {
                true => vec!["roles", rank.role().as_str(), "args", "connector"],
                false => vec!["engine", "connector"],
            };
            let message = format!("infersweep has no connector `{name:.60}` for vLLM");
            let help = "use `nixl`, `lmcache`, `kvbm` or `none`, or give the JSON of `--kv-transfer-config`";
            return Err(start.recipe.cannot_launch(&keys, message, help));
        }
    };
    let mut fields = vec![("kv_connector", json::<T>(class))];
    fields.extend(module.map(|module| ("kv_connector_module_path", json::<T>(module))));
    fields.push(("kv_role", json::<T>("kv_both")));
    Ok(Some(json_object(fields)))
}

/// vLLM reads the settings of a Mooncake store from a file.
fn join_mooncake_store<T: Word>(start: &Start<'_, T>, line: &mut CommandLine<T>) {
    const ADDRESS: &str = "master_server_address";
    let master = start.recipe.service(ServiceType::MooncakeMaster);
    let master = master.filter(|master| master.enabled != Some(false));
    let Some((master, address)) = master.zip(line.env.get("MOONCAKE_MASTER").cloned()) else {
        return;
    };
    let store = master.options.find(&["store_config"]);
    let fields = store
        .and_then(|arg| arg.value.as_object())
        .into_iter()
        .flatten();
    let fields = fields
        .filter(|(key, _)| *key != ADDRESS)
        .map(|(key, value)| (key.as_str(), json::<T>(value.clone())));
    let config = json_object(fields.chain([(ADDRESS, json_string(address))]));
    let path = line.file("mooncake_store_config.json", config + "\n");
    line.variable("MOONCAKE_CONFIG_PATH", path);
}
