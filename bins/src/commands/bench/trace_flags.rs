//! The flags of `infersweep bench --traces`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;

use super::values::seconds;
use crate::typed::Typed;

/// The flags of the other workloads, which a replay would have to ignore.
const NOT_FOR_TRACES: &[&str] = &[
    "best_of",
    "burstiness",
    "custom_output_len",
    "dataset_name",
    "dataset_path",
    "dsv4",
    "find_concurrency",
    "goodput",
    "logprobs",
    "lora_modules",
    "metadata",
    "metric_percentiles",
    "no_ignore_eos",
    "num_prompts",
    "num_prompts_mult",
    "num_warmups",
    "percentile_metrics",
    "profile",
    "prompt_token_ids",
    "random_input_len",
    "random_output_len",
    "random_prefix_count",
    "random_prefix_len",
    "random_range_ratio",
    "request_rate",
    "result_filename",
    "save_detailed",
    "use_chat_template",
    "attainment",
    "find_rate",
    "flush_cache",
    "gpus",
    "gsp_prompts_per_group",
    "image_count",
    "image_resolution",
    "name",
    "no_self_timed",
    "out",
    "output_len",
    "per_chunk_usage",
    "self_timed",
    "skip_chat_template",
    "speed",
    "think_time",
    "timed_trace_chunk_hash_size",
    "timed_trace_sec_multiplier",
    "turns",
    "use_legacy_max_tokens",
];

#[derive(Args)]
#[command(next_help_heading = "Agentic traces")]
pub(super) struct TraceFlags {
    /// Replay agentic traces from a file, a folder or a hub data set. --max-concurrency then counts
    /// sessions [default: 1], --duration is 3600, and --num-warmups-mult is 10.
    #[arg(long, value_name = "SOURCE", conflicts_with_all = NOT_FOR_TRACES)]
    pub traces: Option<PathBuf>,
    /// Replay for 10 s, with a sixteenth of the lengths and a fiftieth of the think times.
    #[arg(long)]
    pub quick: bool,
    /// Play this many traces from start to end, with no warm-up, in place of --duration.
    #[arg(long, conflicts_with = "duration", value_name = "N")]
    pub plays: Option<u64>,
    /// Sessions start between these shares of their first trace [default: 0.25 0.75].
    #[arg(long, num_args = 2, action = clap::ArgAction::Set, value_names = ["FROM", "TO"])]
    pub start_between: Vec<f64>,
    /// How long requests may go on after the duration [default: 30].
    #[arg(long, value_parser = seconds, value_name = "SECONDS")]
    pub drain: Option<Duration>,
    /// Multiply the recorded think times; 0 removes them [default: 1].
    #[arg(long, value_name = "FACTOR")]
    pub think_scale: Option<f64>,
    /// The longest that a session waits with nothing in flight [default: 300].
    #[arg(long, value_parser = seconds, value_name = "SECONDS")]
    pub session_idle_cap: Option<Duration>,
    /// The longest that all sessions wait with nothing in flight [default: 10].
    #[arg(long, value_parser = seconds, value_name = "SECONDS")]
    pub system_idle_cap: Option<Duration>,
    /// Drop the traces that need more [default: what the server announces].
    #[arg(long, value_name = "TOKENS")]
    pub max_context_length: Option<u32>,
    /// The share of requests that may fail [default: 0.1].
    #[arg(long, value_name = "SHARE")]
    pub failed_request_threshold: Option<f64>,
    /// The headers that carry a conversation's id [default: X-Correlation-ID X-Dynamo-Session-ID
    /// X-SMG-Routing-Key].
    #[arg(long, num_args = 0.., value_name = "NAME")]
    pub session_header: Option<Vec<String>>,
    /// Send nothing, and print the messages of each request as a line of JSON.
    #[arg(long)]
    pub print_layouts: bool,
}

impl TraceFlags {
    /// clap's own `requires` lets a flag pass if what it requires conflicts with another flag.
    pub(super) fn refuse_without_traces(typed: &Typed) -> Result<()> {
        let own = Self::augment_args(clap::Command::new("traces"));
        match own
            .get_arguments()
            .find(|arg| typed.has(arg.get_id().as_str()))
        {
            Some(arg) => bail!("--{} needs --traces", arg.get_long().unwrap_or_default()),
            None => Ok(()),
        }
    }
}
