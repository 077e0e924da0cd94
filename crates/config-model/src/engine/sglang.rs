//! SGLang, alone or as a Dynamo worker, and its router.

use infersweep_source::Findings;

use super::backend::{Backend, FlagNames, Forcing, MetricNames, foreign};
use super::command_line::{CommandLine, Word};
use super::release::Release;
use super::router::Listed;
use super::start::{Rank, Start};
use crate::recipe::{Arg, Args, FrontendType, Parallelism, Setting, Speculation};

const DIST_INIT_PORT: u16 = 8300;
const NCCL_PORTS: u16 = 17500;
/// The flags, by age, with which a worker talks gRPC to the router.
const GRPC: &[&str] = &["grpc-mode", "smg-grpc-mode"];
const WITHOUT_GRPC: Release = Release { major: 1, minor: 0 };

pub(super) const BACKEND: Backend = Backend {
    frameworks: &["sglang"],
    frontends: &[
        FrontendType::Dynamo,
        FrontendType::SglangRouter,
        FrontendType::Sglang,
    ],
    set_by_launcher: &["model-path", "nccl-port", "port"],
    flags: FlagNames {
        tp: &["tensor-parallel-size", "tp-size", "tp"],
        dp: &["data-parallel-size", "dp-size", "dp"],
        pp: &["pipeline-parallel-size", "pp-size", "pp"],
        ep: &["expert-parallel-size", "ep-size", "ep"],
        dcp: &["decode-context-parallel-size", "dcp-size", "dcp"],
        pcp: &["prefill-context-parallel-size", "pcp-size", "pcp"],
        dp_attention: &["enable-dp-attention"],
        context_length: &["context-length"],
    },
    foreign_flags: &[
        foreign("enable-attention-dp", "enable-dp-attention"),
        foreign("enable-expert-parallel", "ep-size"),
        foreign("moe-expert-parallel-size", "ep-size"),
        foreign("max-model-len", "context-length"),
    ],
    takes_dashes_for_underscores: true,
    sizes: Some(sizes),
    speculation,
    forcing: Some(Forcing::Variable {
        name: "SGLANG_SIMULATE_ACC_LEN",
        less: 0.0,
        with: &[
            ("SGLANG_SIMULATE_ACC_METHOD", "match-expected"),
            ("SGLANG_SIMULATE_ACC_TOKEN_MODE", "real-draft-token"),
        ],
    }),
    transport,
    downloads_model: true,
    disables_prefix_cache: |args| args.switch(&["disable-radix-cache"]).value,
    metrics: Some(MetricNames {
        prefixes: &["sglang:"],
        running: &["num_running_reqs"],
        waiting: &["num_queue_reqs"],
        kv_usage: &["token_usage"],
        prompt_tokens: &["prompt_tokens"],
        generation_tokens: &["generation_tokens"],
        cache_hits: &["cached_tokens"],
        cache_queries: &["prompt_tokens"],
        preemptions: &["num_retracted_requests"],
        transferring: &["num_decode_transfer_queue_reqs"],
        batch_flag: "max-running-requests",
        kv_flag: "mem-fraction-static",
        ..MetricNames::NONE
    }),
    ..Backend::PLAIN
};

fn sizes<'a>(sizes: &mut Parallelism<'a>, args: &'a Args, _: u32) {
    // Attention splits a prompt among some of the `tp` ranks.
    if let Some(inside) = args.number(&["attn-cp-size", "attention-context-parallel-size"])
        && inside.value > 1
        && sizes.tp.value.is_multiple_of(inside.value)
    {
        sizes.tp.value /= inside.value;
        sizes.pcp = inside;
    }
    // Without DP attention, data parallelism is whole replicas.
    if !sizes.dp_attention.value {
        sizes.tp = sizes.tp_across_replicas();
    }
}

fn speculation(args: &Args) -> Option<Speculation<'_>> {
    let algorithm = args.find(&["speculative-algorithm", "speculative-algo"])?;
    let mut found = Speculation::new(algorithm.key, algorithm.text());
    let window = args.number(&["speculative-num-draft-tokens"]);
    match found.method.as_str() {
        "dspark" => found.draft_length = args.number(&["speculative-dspark-block-size"]),
        "dflash" => {
            found.draft_length = window.map(|window| window.with(window.value.saturating_sub(1)));
        }
        _ => {
            let branches = args.number(&["speculative-eagle-topk"]);
            found.draft_length = args.number(&["speculative-num-steps"]);
            found.window = window.filter(|_| branches.is_none_or(|branches| branches.value <= 1));
        }
    }
    let draft_model = args.find(&["speculative-draft-model-path", "speculative-draft-model"]);
    found.draft_model = draft_model.map(Arg::text);
    let by_block = args.switch(&["speculative-use-block-verification"]).value;
    found.verification = Some(if by_block { "block" } else { "standard" }.to_owned());
    Some(found)
}

fn transport(args: &Args) -> Option<Setting<'_, String>> {
    let flag = args.find(&["disaggregation-transfer-backend"]);
    let name = |flag: Arg<'_>| Some(flag.text().to_lowercase());
    Some(Setting::of(flag, name, "mooncake".to_owned()))
}

pub(super) fn worker<T: Word>(
    start: &Start<'_, T>,
    rank: &Rank<'_, T::Node>,
    line: &mut CommandLine<T>,
) -> Result<(), Findings> {
    let mut spec = start.spec(rank);
    refuse_grpc(start, rank, &spec.args)?;
    spec.args.remove(BACKEND.set_by_launcher);
    spec.args.remove(&["served-model-name"]);
    if !spec.args.mentions(&["enable-metrics"]) {
        line.monitoring.args.push("--enable-metrics".into());
    }
    let module = match start.under_dynamo() {
        true => "dynamo.sglang",
        false => "sglang.launch_server",
    };
    let http = rank
        .http
        .map_or(T::from("0"), |port| T::port(rank.node, port));
    let bootstrap = rank.bootstrap.map(|(node, port)| T::port(node, port));

    line.words(["python3", "-m", module])
        .flag("--model-path", start.model.clone())
        .flag("--served-model-name", start.served_name)
        .flag("--host", T::bind(rank.node))
        .flag("--port", http)
        .flag("--nccl-port", T::port(rank.node, NCCL_PORTS + rank.number))
        .disaggregation_mode(rank.role())
        .optional("--disaggregation-bootstrap-port", bootstrap);
    if rank.worker.spans_nodes() {
        line.flag(
            "--dist-init-addr",
            T::address(rank.worker.leader(), DIST_INIT_PORT),
        )
        .flag("--nnodes", rank.worker.nodes.len().to_string())
        .flag("--node-rank", rank.rank);
    }
    if start.under_dynamo() {
        line.dump_config(rank.node);
    }
    line.kv_events(rank, spec.kv_events, None)
        .optional(
            "--request-plane",
            start.under_dynamo().then(|| start.request_plane()),
        )
        .engine_args(&spec.args);
    Ok(())
}

fn refuse_grpc<T: Word>(
    start: &Start<'_, T>,
    rank: &Rank<'_, T::Node>,
    args: &Args,
) -> Result<(), Findings> {
    let grpc = args.switch(GRPC);
    let is_gone = start.release(rank, "lmsysorg/sglang") >= Some(WITHOUT_GRPC);
    match grpc
        .key
        .filter(|_| grpc.value && is_gone && !args.mentions(&["encoder-only"]))
    {
        Some(key) => Err(start.recipe.cannot_launch(
            &["roles", rank.role().as_str(), "args", key],
            format!("SGLang 1.0 and later don't serve a model with `{key}`"),
            "remove it, and the router talks HTTP to the workers",
        )),
        None => Ok(()),
    }
}

pub(super) fn router<T: Word>(
    start: &Start<'_, T>,
    node: T::Node,
    port: u16,
    line: &mut CommandLine<T>,
) {
    let describe = |server: &Rank<'_, T::Node>| {
        let args = start.spec(server).args;
        Listed {
            scheme: if args.switch(GRPC).value {
                "grpc"
            } else {
                "http"
            },
            // The worker obeys the recipe's own bootstrap port, so the router must name that one.
            bootstrap: match args.find(&["disaggregation-bootstrap-port"]) {
                Some(own) => Some(T::from(own.text())),
                None => server.bootstrap.map(|(node, port)| T::port(node, port)),
            },
        }
    };
    line.words(["python", "-m", "sglang_router.launch_router"])
        .list_servers(start, "--pd-disaggregation", describe)
        .listen(node, port)
        .args_as_written(&start.recipe.frontend.args)
        .bind_router_metrics(start, node);
}
