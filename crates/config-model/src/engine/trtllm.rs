//! TensorRT-LLM, with one MPI task for each GPU, and its router.

use infersweep_source::Findings;

use super::backend::{Backend, FlagNames, Forcing, MetricNames, foreign};
use super::command_line::{CommandLine, Ready, Word, json, json_object, json_string};
use super::start::{Rank, Split, Start};
use crate::Role;
use crate::recipe::{Args, FrontendType, Parallelism, Resolved, Setting, Speculation};

pub(super) const BACKEND: Backend = Backend {
    frameworks: &["trt", "trtllm"],
    frontends: &[FrontendType::Dynamo, FrontendType::TrtllmServe],
    options: &["publish_events_and_metrics", "numa_memory_bind"],
    flags: FlagNames {
        tp: &["tensor_parallel_size"],
        pp: &["pipeline_parallel_size"],
        ep: &["moe_expert_parallel_size"],
        dp_attention: &["enable_attention_dp"],
        context_length: &["max_seq_len"],
        ..FlagNames::NONE
    },
    foreign_flags: &[
        foreign("tp-size", "tensor_parallel_size"),
        foreign("ep-size", "moe_expert_parallel_size"),
        foreign("enable-dp-attention", "enable_attention_dp"),
        foreign("max-model-len", "max_seq_len"),
        foreign("context-length", "max_seq_len"),
    ],
    args_in_file: true,
    sizes: Some(sizes),
    speculation,
    // It counts accepted drafts, without the token that verification adds.
    forcing: Some(Forcing::Variable {
        name: "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS",
        less: 1.0,
        with: &[],
    }),
    transport,
    disables_prefix_cache: |args| {
        let cache = args.map("kv_cache_config");
        cache.and_then(|cache| cache.switch("enable_block_reuse")) == Some(false)
    },
    split,
    mpi: true,
    downloads_model: true,
    metrics_path: Some("/prometheus/metrics"),
    metrics: Some(MetricNames {
        prefixes: &["trtllm_"],
        running: &["num_requests_running"],
        waiting: &["num_requests_waiting"],
        kv_usage: &["kv_cache_utilization"],
        prompt_tokens: &["prompt_tokens"],
        generation_tokens: &["generation_tokens"],
        batch_flag: "max_batch_size",
        kv_flag: "kv_cache_config.free_gpu_memory_fraction",
        ..MetricNames::NONE
    }),
    ..Backend::PLAIN
};

fn sizes<'a>(sizes: &mut Parallelism<'a>, _: &'a Args, _: u32) {
    if sizes.dp_attention.value {
        sizes.dp = sizes.tp;
    }
}

fn speculation(args: &Args) -> Option<Speculation<'_>> {
    let config = args.map("speculative_config")?;
    let mut found = Speculation::new(config.key, config.text("decoding_type").unwrap_or_default());
    found.draft_length = config
        .number("max_draft_len")
        .or(config.number("num_nextn_predict_layers"));
    found.draft_model = config
        .text("speculative_model")
        .or(config.text("speculative_model_dir"));
    found.draft_sampling = config.text("draft_sample_method");
    let is_relaxed = config.switch("use_relaxed_acceptance_for_thinking") == Some(true);
    found.verification = Some(if is_relaxed { "relaxed" } else { "standard" }.to_owned());
    Some(found)
}

fn transport(args: &Args) -> Option<Setting<'_, String>> {
    let config = args.map("cache_transceiver_config")?;
    let value = config.text("backend")?.to_lowercase();
    (value != "default").then_some(Setting::by(config.key, value))
}

/// MPI gives each node the same number of ranks, so a partly filled node would get too many.
fn split(recipe: &Resolved, role: Role) -> Result<Split, Findings> {
    let (gpus, per_node) = (recipe.gpus_per_worker(role), recipe.gpus_per_node());
    if gpus <= per_node || gpus.is_multiple_of(per_node) {
        return Ok(Split::Nodes);
    }
    let message = format!(
        "a TensorRT-LLM worker of {gpus} GPUs does not fill whole nodes of {per_node}, and would \
         get {} MPI ranks",
        gpus.next_multiple_of(per_node)
    );
    let help = format!("use a multiple of {per_node}");
    Err(recipe.cannot_launch(&["roles", role.as_str(), "gpus"], message, help))
}

pub(super) fn worker<T: Word>(
    start: &Start<'_, T>,
    rank: &Rank<'_, T::Node>,
    line: &mut CommandLine<T>,
) -> Result<(), Findings> {
    let (engine, role, args) = (start.engine(rank), rank.role(), start.spec(rank).args);
    let file = format!("trtllm_config_{role}.yaml");
    let config = line.file(&file, yaml(&args));
    turn_metrics_on(start, &args, file, line);
    let shared_memory = T::from("moe_shared_") + T::unique() + "_" + rank.name().as_str();
    line.default_env
        .insert("TRTLLM_EPLB_SHM_NAME".into(), shared_memory);
    // The worker gets `--request-plane` in place of this variable.
    line.env.remove("DYN_REQUEST_PLANE");

    let is_grace = matches!(
        start.recipe.resources.gpu_type.as_deref(),
        Some("gb200" | "gb300")
    );
    if role != Role::Agg && engine.numa_memory_bind.unwrap_or(is_grace) {
        line.words(["numactl", "-m", "0,1"]);
    }
    line.word("trtllm-llmapi-launch");
    if let Some(port) = rank.http.filter(|_| !start.under_dynamo()) {
        line.word("trtllm-serve")
            .word(start.model.clone())
            .listen(rank.node, port);
        for names in [BACKEND.flags.tp, BACKEND.flags.ep, BACKEND.flags.pp] {
            let size = args.find(names);
            let size = size.map(|size| {
                size.number()
                    .map_or(size.text(), |number| number.to_string())
            });
            line.optional(&format!("--{}", names[0]), size);
        }
        line.flag("--config", config)
            .optional("--served_model_name", engine.served_model_name.as_deref());
        // Its router gives up on a worker that isn't there yet.
        line.ready = Ready::healthy().filter(|_| role != Role::Agg);
    } else {
        line.words(["python3", "-m", "dynamo.trtllm"])
            .flag("--model-path", start.model.clone())
            .flag("--served-model-name", start.served_name)
            .disaggregation_mode(role)
            .flag("--extra-engine-args", config)
            .flag("--request-plane", start.request_plane())
            .switch(
                "--publish-events-and-metrics",
                engine.publish_events_and_metrics,
            );
    }
    Ok(())
}

/// JSON is YAML, and leaves no doubt whether `on` is a word.
fn yaml(args: &Args) -> String {
    format!("{:#}\n", serde_json::json!(args))
}

/// A recipe that sets either key has made its own choice.
fn turn_metrics_on<T: Word>(
    start: &Start<'_, T>,
    args: &Args,
    file: String,
    line: &mut CommandLine<T>,
) {
    const KEYS: [&str; 2] = ["return_perf_metrics", "enable_iter_perf_stats"];
    if args.mentions(&KEYS) {
        return;
    }
    if start.under_dynamo() {
        // Its flag would also publish KV events, and releases without this variable ignore it.
        line.monitoring
            .env
            .insert("DYN_TRTLLM_PUBLISH_METRICS".into(), "true".into());
    } else {
        let mut args = args.clone();
        KEYS.iter().for_each(|key| args.set(key, true));
        line.monitoring.files.insert(file, yaml(&args).into());
    }
}

pub(super) fn router<T: Word>(
    start: &Start<'_, T>,
    node: T::Node,
    port: u16,
    line: &mut CommandLine<T>,
) {
    let frontend = &start.recipe.frontend;
    let servers = |role, routing: &Args| {
        let servers = start.servers(role);
        let mut fields = vec![("num_instances", json::<T>(servers.len()))];
        let urls = servers.into_iter().map(|(_, address)| json_string(address));
        fields.push(("urls", T::from("[") + T::joined(urls, ", ") + "]"));
        if !routing.is_empty() {
            fields.push(("router", json::<T>(serde_json::json!(routing))));
        }
        json_object(fields)
    };
    let mut fields = vec![
        (
            "context_servers",
            servers(Role::Prefill, &frontend.ctx_router),
        ),
        (
            "generation_servers",
            servers(Role::Decode, &frontend.gen_router),
        ),
        ("hostname", json_string(T::bind(node))),
        ("port", T::port(node, port)),
    ];
    let extra = frontend.server_config_extra.0.iter();
    fields.extend(extra.map(|(key, value)| (key.as_str(), json::<T>(value.clone()))));
    let config = line.file("ser.yaml", json_object(fields) + "\n");
    line.words(["trtllm-serve", "disaggregated"])
        .flag("--config", config)
        .args_as_written(&frontend.args);
    line.ready = Ready::healthy();
}
