//! The flags, as they were typed.

use std::path::PathBuf;
use std::time::Duration;

use clap::ArgAction;
use clap::builder::ArgPredicate;
use infersweep_loadgen::Metric;

/// Loads an OpenAI-compatible server, and reports its latency and throughput.
///
/// It takes the flags and writes the result file of InferenceX's benchmark_serving.py.
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    infer_long_args = true,
    after_help = "Examples:\n  infersweep bench --base-url http://127.0.0.1:8000\n  \
        infersweep bench --model Qwen/Qwen3-8B --random-input-len 8192 --random-output-len 1024 \\\n    \
        --max-concurrency 4,16,64 --ignore-eos --save-result\n\n\
        Exit status: 0 fine, 1 over 5% of the requests failed or the run was cut short, \
        2 nothing could be measured."
)]
pub struct Args {
    #[command(flatten)]
    pub(super) server: ServerFlags,
    #[command(flatten)]
    pub(super) prompts: PromptFlags,
    #[command(flatten)]
    pub(super) body: BodyFlags,
    #[command(flatten)]
    pub(super) load: LoadFlags,
    #[command(flatten)]
    pub(super) traces: super::traces::TraceFlags,
    #[command(flatten)]
    pub(super) output: OutputFlags,
    #[command(flatten)]
    pub(super) foreign: ForeignFlags,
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
    /// Sent as a bearer token.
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
    /// The limit for opening a connection.
    #[arg(long, default_value = "30", value_parser = seconds, value_name = "SECONDS")]
    pub connect_timeout: Duration,
    /// The limit for one whole request.
    #[arg(long, alias = "timeout", default_value = "21600", value_parser = seconds, value_name = "SECONDS")]
    pub request_timeout: Duration,
    /// Fails a stream that falls silent for this long, and ends the run if all do.
    #[arg(long, default_value = "900", value_parser = seconds, value_name = "SECONDS")]
    pub stall_timeout: Duration,
    /// Calls the server's /start_profile and /stop_profile around the measurement.
    #[arg(long)]
    pub profile: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Dataset {
    /// Random text of exact lengths.
    Random,
    /// A ShareGPT file.
    Sharegpt,
    /// A JSONL file.
    #[value(alias = "jsonl")]
    Custom,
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
    /// A JSONL or ShareGPT file of prompts.
    #[arg(long, value_name = "FILE")]
    pub dataset_path: Option<PathBuf>,
    /// The output length for prompts from a file, in place of the file's own.
    #[arg(long, visible_alias = "sharegpt-output-len", value_name = "TOKENS")]
    pub custom_output_len: Option<u32>,
    /// The longest random prompt [default: 1024].
    #[arg(long, value_name = "TOKENS")]
    pub random_input_len: Option<u32>,
    /// The longest output for random prompts [default: 128].
    #[arg(long, value_name = "TOKENS")]
    pub random_output_len: Option<u32>,
    /// Lengths are uniform from RATIO × length to length [default: 1].
    #[arg(long, value_name = "RATIO")]
    pub random_range_ratio: Option<f64>,
    /// Shared tokens before each random prompt [default: 0].
    #[arg(long, value_name = "TOKENS")]
    pub random_prefix_len: Option<u32>,
    /// How many different shared prefixes there are [default: 1].
    #[arg(long, requires = "random_prefix_len", value_name = "N")]
    pub random_prefix_count: Option<u32>,
    /// Puts the tokenizer's chat template around each prompt, within the input length.
    #[arg(long)]
    pub use_chat_template: bool,
    /// Uses DeepSeek-V4's format, with thinking, as the chat template.
    #[arg(long, requires = "use_chat_template")]
    pub dsv4: bool,
    /// Sends token ids in place of text.
    #[arg(long)]
    pub prompt_token_ids: bool,
    /// Decides prompts, lengths and arrival times.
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
    /// Makes the server generate every token that is asked for [default without --model].
    #[arg(long, overrides_with = "no_ignore_eos")]
    pub ignore_eos: bool,
    /// Lets the model stop when it likes.
    #[arg(long)]
    pub no_ignore_eos: bool,
    /// A JSON object of more fields. They replace the built-in ones, and null removes one.
    #[arg(long, value_name = "JSON")]
    pub extra_body: Option<String>,
    /// The completions API's best_of.
    #[arg(long, default_value_t = 1, value_name = "N")]
    pub best_of: u32,
    /// The completions API's logprobs.
    #[arg(long, value_name = "N")]
    pub logprobs: Option<u32>,
    /// LoRA adapters, one of which each request names at random.
    #[arg(long, num_args = 1.., value_name = "NAME")]
    pub lora_modules: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
pub(super) struct LoadFlags {
    /// The most requests in flight. Several values are measured one after another.
    #[arg(long, alias = "concurrency", action = ArgAction::Set, num_args = 1.., value_delimiter = ',', value_name = "N")]
    pub max_concurrency: Vec<u32>,
    /// Requests for each point [default: 1000, or 10 a slot with several points or no --model].
    #[arg(long, value_name = "N")]
    pub num_prompts: Option<u64>,
    /// Requests for each slot of concurrency.
    #[arg(long, conflicts_with = "num_prompts", value_name = "N")]
    pub num_prompts_mult: Option<u64>,
    /// Unmeasured requests before each point.
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub num_warmups: u64,
    /// Unmeasured requests for each slot of concurrency.
    #[arg(long, conflicts_with = "num_warmups", value_name = "N")]
    pub num_warmups_mult: Option<u64>,
    /// Starts no request after this time.
    #[arg(long, value_parser = seconds, value_name = "SECONDS")]
    pub duration: Option<Duration>,
    /// Requests a second, or inf for a closed loop.
    #[arg(long, default_value = "inf", value_name = "RATE")]
    pub request_rate: f64,
    /// The shape of the gaps between arrivals: 1 is Poisson, less is burstier, inf is constant.
    #[arg(long, default_value_t = 1.0, value_name = "SHAPE")]
    pub burstiness: f64,
    /// Limits in milliseconds that a good request keeps, such as ttft:500 tpot:40 e2el:30000.
    #[arg(long, num_args = 1.., value_delimiter = ',', value_name = "METRIC:MS")]
    pub goodput: Vec<String>,
    /// Searches for the highest concurrency, up to --max-concurrency or 4096, that meets --goodput.
    #[arg(long, requires = "goodput")]
    pub find_concurrency: bool,
    /// The share of requests that must be good in that search.
    #[arg(
        long,
        default_value_t = 0.95,
        requires = "find_concurrency",
        value_name = "SHARE"
    )]
    pub attainment: f64,
    /// Threads that send and read [default: by concurrency and cores].
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub(super) struct OutputFlags {
    /// Writes the result as JSON. --result-dir, --result-filename and --save-detailed imply it.
    #[arg(long)]
    pub save_result: bool,
    /// Adds every request's times, gaps, text and error.
    #[arg(long)]
    pub save_detailed: bool,
    /// The folder for results.
    #[arg(long, value_name = "DIR")]
    pub result_dir: Option<PathBuf>,
    /// The result's name. With several points, each gets _conc<N> before the extension.
    #[arg(long, value_name = "FILE")]
    pub result_filename: Option<PathBuf>,
    /// Prints each result as a line of JSON in place of the table.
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
    /// Shows no progress bar.
    #[arg(long)]
    pub disable_tqdm: bool,
}

/// Flags of `benchmark_serving.py` that need nothing here, or are refused with a reason.
#[derive(clap::Args)]
pub(super) struct ForeignFlags {
    #[arg(long, hide = true)]
    trust_remote_code: bool,
    #[arg(long, hide = true)]
    reuse_http_connections: bool,
    #[arg(long, hide = true, allow_negative_numbers = true)]
    random_num_workers: Option<i64>,
    #[arg(long, hide = true)]
    pub tokenizer_mode: Option<String>,
    #[arg(long, hide = true)]
    pub custom_tokenizer: Option<String>,
    #[arg(long, hide = true)]
    pub use_beam_search: bool,
    #[arg(long, hide = true, aliases = ["sonnet-output-len", "sonnet-prefix-len"])]
    pub sonnet_input_len: Option<String>,
    #[arg(long, hide = true, aliases = ["hf-split", "hf-output-len"])]
    pub hf_subset: Option<String>,
}

pub(super) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let value = text
        .trim()
        .parse()
        .ok()
        .filter(|value| (1e-6..=1e9).contains(value));
    value
        .map(Duration::from_secs_f64)
        .ok_or("give a number of seconds above 0")
}

fn metric(text: &str) -> Result<Metric, &'static str> {
    let named = |metric: &Metric| metric.name().eq_ignore_ascii_case(text.trim());
    Metric::ALL
        .into_iter()
        .find(named)
        .ok_or("the metrics are ttft, tpot, itl and e2el")
}

fn percentile(text: &str) -> Result<f64, &'static str> {
    let value = text
        .trim()
        .parse()
        .ok()
        .filter(|value| (0.0..=100.0).contains(value));
    value.ok_or("a percentile is a number from 0 to 100")
}
