//! The flags, as they were typed.

use std::path::PathBuf;
use std::time::Duration;

use clap::ArgAction;
use clap::builder::ArgPredicate;
use infersweep_loadgen::Metric;

use super::foreign::{hidden_flags, with_underscores};
use super::trace_flags::TraceFlags;
use super::values::{metric, percentile, resolution, seconds};
use crate::typed::Typed;

/// Measure the latency and throughput of a server that is up
///
/// The server must speak the OpenAI API. This command takes the flags of InferenceX's, vLLM's and
/// SGLang's clients, and writes the result file of benchmark_serving.py.
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    infer_long_args = true,
    args = hidden_flags(),
    mut_args = with_underscores,
    after_help = "Examples:\n  infersweep bench --base-url http://127.0.0.1:8000\n  \
        infersweep bench --model Qwen/Qwen3-8B --random-input-len 8192 --random-output-len 1024 \\\n    \
        --max-concurrency 4,16,64 --ignore-eos --out results\n  \
        infersweep bench --backend openai-chat --dataset-path chats.jsonl --request-rate 1,2,4\n\n\
        Exit status: 0 fine, 1 over 5% of the requests failed or the run was cut short, \
        2 nothing could be measured."
)]
pub struct Args {
    #[command(flatten)]
    pub(super) typed: Typed,
    #[command(flatten)]
    pub(super) server: ServerFlags,
    #[command(flatten)]
    pub(super) prompts: PromptFlags,
    #[command(flatten)]
    pub(super) body: BodyFlags,
    #[command(flatten)]
    pub(super) load: LoadFlags,
    #[command(flatten)]
    pub(super) traces: TraceFlags,
    #[command(flatten)]
    pub(super) output: OutputFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub(super) struct ServerFlags {
    /// The server's URL, in place of --host and --port.
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The server's host.
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// The server's port.
    #[arg(long, default_value_t = 8000)]
    pub port: u16,
    /// openai-chat for the chat API; vllm, sglang, openai, dynamo, lmdeploy or scalellm for completions.
    #[arg(long, value_name = "NAME")]
    pub backend: Option<String>,
    /// The path to post to [default: /v1/completions or /v1/chat/completions].
    #[arg(long, value_name = "PATH")]
    pub endpoint: Option<String>,
    /// The model, which also names the tokenizer [default: the first that the server lists].
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// The model's name in requests, if it is not --model.
    #[arg(long, value_name = "NAME")]
    pub served_model_name: Option<String>,
    /// The key to send as a bearer token.
    #[arg(
        long,
        env = "OPENAI_API_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    pub api_key: Option<String>,
    /// Headers for every request.
    #[arg(long, alias = "headers", num_args = 1.., value_name = "NAME=VALUE")]
    pub header: Vec<String>,
    /// Prometheus endpoints to scrape beside the server's own /metrics. Write prefill=URL or
    /// decode=URL for a disaggregated worker.
    #[arg(long, num_args = 1.., value_delimiter = ',', value_name = "URL")]
    pub server_metrics: Vec<String>,
    /// The limit for opening a connection.
    #[arg(long, default_value = "30", value_parser = seconds, value_name = "SECONDS")]
    pub connect_timeout: Duration,
    /// The limit for one whole request.
    #[arg(long, alias = "timeout", default_value = "21600", value_parser = seconds, value_name = "SECONDS")]
    pub request_timeout: Duration,
    /// Fail a stream that falls silent for this long, and end the run if all do.
    #[arg(long, default_value = "900", value_parser = seconds, value_name = "SECONDS")]
    pub stall_timeout: Duration,
    /// Call the server's /start_profile and /stop_profile around the measurement.
    #[arg(long)]
    pub profile: bool,
    /// Call SGLang's /flush_cache between the warm-up and the measurement.
    #[arg(long)]
    pub flush_cache: bool,
    /// Wait this long for the server to list a model.
    #[arg(long, default_value_t = 0, value_name = "SECONDS")]
    pub ready_check_timeout_sec: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Dataset {
    /// Random text of exact lengths.
    #[value(alias = "random-ids")]
    Random,
    /// A ShareGPT file.
    Sharegpt,
    /// A file of JSON, CSV or plain lines, whose content tells its format.
    #[value(alias = "jsonl")]
    Custom,
    /// A file whose timestamps are followed. They are in seconds, unless a flag says otherwise.
    #[value(name = "timed_trace")]
    TimedTrace,
    /// Random text after one of 10 prefixes of 256 tokens.
    #[value(name = "prefix_repetition")]
    PrefixRepetition,
    /// Random text with an image.
    RandomMm,
    #[value(hide = true)]
    Image,
    #[value(hide = true)]
    GeneratedSharedPrefix,
    #[value(hide = true, name = "spec_bench", aliases = ["speed_bench", "speed-bench"])]
    SpecBench,
    #[value(hide = true, name = "burstgpt", aliases = ["custom_image", "openai", "mooncake"])]
    OtherFile,
    #[value(hide = true)]
    Hf,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Prompts")]
pub(super) struct PromptFlags {
    /// A folder, a hub name, `server` for the server's /tokenize, or `words` [default: the first
    /// that works of the model's, `server` and `words`].
    #[arg(long, value_name = "NAME")]
    pub tokenizer: Option<String>,
    /// Where prompts come from [default: random, or the file of --dataset-path].
    #[arg(long, value_name = "KIND")]
    pub dataset_name: Option<Dataset>,
    /// A file of prompts, conversations or timed requests.
    #[arg(long, value_name = "FILE")]
    pub dataset_path: Option<PathBuf>,
    /// The output length for prompts from a file, in place of the file's own.
    #[arg(long, visible_alias = "sharegpt-output-len", aliases = ["spec-bench-output-len", "speed-bench-output-len", "hf-output-len"], allow_negative_numbers = true, value_parser = -1..=i64::from(u32::MAX), value_name = "TOKENS")]
    pub custom_output_len: Option<i64>,
    /// The output length for any kind of prompts.
    #[arg(long, conflicts_with_all = ["custom_output_len", "random_output_len"], value_name = "TOKENS")]
    pub output_len: Option<u32>,
    /// The longest random prompt [default: 1024].
    #[arg(long, aliases = ["input-len", "prefix-repetition-suffix-len", "gsp-question-len"], value_name = "TOKENS")]
    pub random_input_len: Option<u32>,
    /// The longest output for random prompts [default: 128].
    #[arg(long, aliases = ["prefix-repetition-output-len", "gsp-output-len"], value_name = "TOKENS")]
    pub random_output_len: Option<u32>,
    /// Lengths are uniform from RATIO × length to length [default: 1].
    #[arg(long, alias = "gsp-range-ratio", value_name = "RATIO")]
    pub random_range_ratio: Option<f64>,
    /// Shared tokens before each random prompt [default: 0].
    #[arg(long, aliases = ["random-prefix", "prefix-repetition-prefix-len", "gsp-system-prompt-len"], value_name = "TOKENS")]
    pub random_prefix_len: Option<u32>,
    /// How many different shared prefixes there are [default: 1].
    #[arg(long, aliases = ["prefix-repetition-num-prefixes", "gsp-num-groups"], value_name = "N")]
    pub random_prefix_count: Option<u32>,
    /// Put the tokenizer's chat template around each prompt, within the input length.
    #[arg(long, alias = "apply-chat-template")]
    pub use_chat_template: bool,
    /// Send prompts without a chat template, which is the default.
    #[arg(long, conflicts_with = "use_chat_template")]
    pub skip_chat_template: bool,
    /// Use DeepSeek-V4's format, with thinking, as the chat template.
    #[arg(long, requires = "use_chat_template")]
    pub dsv4: bool,
    /// Send token ids in place of text.
    #[arg(long, alias = "tokenize-prompt")]
    pub prompt_token_ids: bool,
    /// Made-up images for each random prompt of the chat API.
    #[arg(long, alias = "random-mm-base-items-per-request", value_name = "N")]
    pub image_count: Option<u32>,
    /// Their size: 360p, 720p, 1080p, 4k or HEIGHTxWIDTH [default: 512x512].
    #[arg(long, value_parser = resolution, value_name = "SIZE")]
    pub image_resolution: Option<[u32; 2]>,
    /// Play conversations of up to N turns, with the server's own replies as their history.
    #[arg(long, aliases = ["gsp-num-turns", "agentic-max-turns"], value_name = "N")]
    pub turns: Option<u32>,
    /// The wait between a reply and the next turn [default: 0].
    #[arg(long, value_name = "SECONDS")]
    pub think_time: Option<f64>,
    /// Follow the file's timestamps [default without a rate or a concurrency].
    #[arg(long, aliases = ["fixed-schedule", "use-trace-timestamps"], overrides_with = "no_self_timed")]
    pub self_timed: bool,
    /// Ignore the file's timestamps.
    #[arg(long)]
    pub no_self_timed: bool,
    /// Follow the timestamps this many times as fast.
    #[arg(long, value_name = "FACTOR")]
    pub speed: Option<f64>,
    /// The seconds in one unit of the timestamps [default: 0.001 in JSON, 1 in CSV].
    #[arg(long, value_name = "SECONDS")]
    pub timed_trace_sec_multiplier: Option<f64>,
    /// The tokens that one of a trace's hash_ids stands for [default: what fits the lengths].
    #[arg(long, value_name = "TOKENS")]
    pub timed_trace_chunk_hash_size: Option<u32>,
    #[arg(long, hide = true)]
    pub gsp_prompts_per_group: Option<u64>,
    #[arg(long, hide = true)]
    pub tokenizer_mode: Option<String>,
    #[arg(long, hide = true)]
    pub custom_tokenizer: Option<String>,
    /// The seed of prompts, lengths and arrival times.
    #[arg(
        long,
        default_value_t = 0,
        default_value_if("traces", ArgPredicate::IsPresent, "42")
    )]
    pub seed: u64,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Request bodies")]
pub(super) struct BodyFlags {
    /// Make the server generate every token that is asked for [default without --model].
    #[arg(long, overrides_with = "no_ignore_eos")]
    pub ignore_eos: bool,
    /// Let the model stop when it likes.
    #[arg(long, alias = "disable-ignore-eos")]
    pub no_ignore_eos: bool,
    /// A JSON object of more fields. They replace the built-in ones, and null removes one.
    #[arg(long, alias = "extra-request-body", value_name = "JSON")]
    pub extra_body: Option<String>,
    /// Send max_tokens to the chat API, for servers that ignore max_completion_tokens.
    #[arg(long)]
    pub use_legacy_max_tokens: bool,
    /// Ask for the token count with every event, for servers that send many tokens in the first.
    #[arg(long)]
    pub per_chunk_usage: bool,
    /// The request's temperature [default: 0].
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    pub temperature: Option<f64>,
    /// The request's top_p.
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    pub top_p: Option<f64>,
    /// The request's top_k.
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    pub top_k: Option<i64>,
    /// The request's min_p.
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    pub min_p: Option<f64>,
    /// The request's frequency_penalty.
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    pub frequency_penalty: Option<f64>,
    /// The request's presence_penalty.
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    pub presence_penalty: Option<f64>,
    /// The request's repetition_penalty.
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    pub repetition_penalty: Option<f64>,
    /// The completions API's best_of.
    #[arg(long, default_value_t = 1, value_name = "N")]
    pub best_of: u32,
    /// The completions API's logprobs.
    #[arg(long, value_name = "N")]
    pub logprobs: Option<u32>,
    /// LoRA adapters, one of which each request names at random.
    #[arg(long, alias = "lora-name", num_args = 1.., value_name = "NAME")]
    pub lora_modules: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
pub(super) struct LoadFlags {
    /// The most requests in flight. Several values are measured one after another.
    #[arg(long, alias = "concurrency", action = ArgAction::Set, num_args = 1.., value_delimiter = ',', value_name = "N")]
    pub max_concurrency: Vec<u32>,
    /// Requests for each point [default: 1000, or 10 a slot with several points or no --model].
    #[arg(long, alias = "num-prompt", value_name = "N")]
    pub num_prompts: Option<u64>,
    /// Requests for each slot of concurrency.
    #[arg(long, conflicts_with = "num_prompts", value_name = "N")]
    pub num_prompts_mult: Option<u64>,
    /// Unmeasured requests before each point.
    #[arg(long, aliases = ["num-warmup", "warmup-requests"], default_value_t = 0, value_name = "N")]
    pub num_warmups: u64,
    /// Unmeasured requests for each slot of concurrency.
    #[arg(long, conflicts_with = "num_warmups", value_name = "N")]
    pub num_warmups_mult: Option<u64>,
    /// Start no request after this time.
    #[arg(long, value_parser = seconds, value_name = "SECONDS")]
    pub duration: Option<Duration>,
    /// Requests a second, or inf for a closed loop. Several values are measured one after another.
    #[arg(long, default_value = "inf", action = ArgAction::Set, num_args = 1.., value_delimiter = ',', value_name = "RATE")]
    pub request_rate: Vec<f64>,
    /// The shape of the gaps between arrivals: 1 is Poisson, less is burstier, inf is constant.
    #[arg(long, default_value_t = 1.0, value_name = "SHAPE")]
    pub burstiness: f64,
    /// Limits in milliseconds that a good request keeps, such as ttft:500 tpot:40 e2el:30s.
    #[arg(long, num_args = 1.., value_delimiter = ',', value_name = "METRIC:MS")]
    pub goodput: Vec<String>,
    /// Search for the highest concurrency, up to --max-concurrency or 4096, that meets --goodput.
    #[arg(long, requires = "goodput")]
    pub find_concurrency: bool,
    /// Search for the highest rate, up to --request-rate or 4096, that meets --goodput.
    #[arg(long, requires = "goodput", conflicts_with = "find_concurrency")]
    pub find_rate: bool,
    /// The share of requests that must be good in a search.
    #[arg(long, default_value_t = 0.95, value_name = "SHARE")]
    pub attainment: f64,
    /// Threads that send and read [default: by concurrency and cores].
    #[arg(long, alias = "rust-worker-threads", value_name = "N")]
    pub threads: Option<usize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub(super) struct OutputFlags {
    /// Write each point's result into this folder, and a report.html of all that are there.
    #[arg(long, conflicts_with_all = ["result_dir", "result_filename"], value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// What results and reports call this server.
    #[arg(long, aliases = ["label", "tag"], value_name = "LABEL")]
    pub name: Option<String>,
    /// The GPUs behind the server. Without it, reports show totals.
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..), value_name = "N")]
    pub gpus: Option<u32>,
    /// Write the result as JSON. --result-dir, --result-filename and --save-detailed imply it.
    #[arg(long)]
    pub save_result: bool,
    /// Add every request's times, gaps, text and error.
    #[arg(long, alias = "output-details")]
    pub save_detailed: bool,
    /// The folder for results.
    #[arg(long, value_name = "DIR")]
    pub result_dir: Option<PathBuf>,
    /// The result's name. With several points, each gets _conc<N> or _rate<R> before the extension.
    #[arg(long, alias = "output-file", value_name = "FILE")]
    pub result_filename: Option<PathBuf>,
    /// Print each result as a line of JSON in place of the table.
    #[arg(long)]
    pub json: bool,
    /// Labels for the result.
    #[arg(long, num_args = 0.., value_name = "KEY=VALUE")]
    pub metadata: Vec<String>,
    /// The latencies to summarise.
    #[arg(long, action = ArgAction::Set, default_value = "ttft,tpot,itl,e2el", value_delimiter = ',', value_parser = metric, value_name = "METRICS")]
    pub percentile_metrics: Vec<Metric>,
    /// The percentiles to take.
    #[arg(long, action = ArgAction::Set, default_value = "90,99,99.9", value_delimiter = ',', value_parser = percentile, value_name = "PERCENTILES")]
    pub metric_percentiles: Vec<f64>,
    /// Show no progress bar.
    #[arg(long)]
    pub disable_tqdm: bool,
}
