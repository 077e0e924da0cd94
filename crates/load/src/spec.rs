//! The settings of a load.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What is sent, and how much of it. Whatever is left out has its default, and is not serialized.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct LoadSpec {
    /// Posts to `/v1/chat/completions` and not to `/v1/completions`.
    #[serde(skip_serializing_if = "is_default")]
    pub chat: bool,
    /// The path to post to, if it is not the API's usual one.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint: Option<String>,
    /// Headers for every request. In a recipe `$NAME` stands for a variable, so that no key is stored.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// More fields for every body. They replace the built-in ones, and `null` removes one.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_body: Map<String, Value>,
    /// Makes the server generate every token that is asked for. The default is on.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_eos: Option<bool>,
    /// Sends `max_tokens` to the chat API, in place of `max_completion_tokens`.
    #[serde(skip_serializing_if = "is_default")]
    pub use_legacy_max_tokens: bool,
    /// Asks for the token count with every event, for servers that send many tokens in each.
    #[serde(skip_serializing_if = "is_default")]
    pub per_chunk_usage: bool,
    /// Sends token ids in place of text.
    #[serde(skip_serializing_if = "is_default")]
    pub prompt_token_ids: bool,
    /// LoRA adapters, one of which each request names at random.
    #[serde(skip_serializing_if = "is_default")]
    pub lora_modules: Vec<String>,

    /// The kind of prompts. The default is `random`, or what the file's content shows.
    #[serde(skip_serializing_if = "is_default")]
    pub dataset_name: Option<Dataset>,
    /// A file of prompts, of conversations or of timed requests.
    #[serde(skip_serializing_if = "is_default")]
    pub dataset_path: Option<PathBuf>,
    /// The longest random prompt. The default is 1,024.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub input_len: Option<u32>,
    /// The longest reply to a random prompt (128), or the length of each reply to a file's prompts.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub output_len: Option<u32>,
    /// Random lengths are uniform from this share of the longest to the longest. The default is 1.
    #[serde(skip_serializing_if = "is_default")]
    pub random_range_ratio: Option<f64>,
    /// Tokens of shared text before each random prompt.
    #[serde(skip_serializing_if = "is_default")]
    pub random_prefix_len: Option<u32>,
    /// How many different shared texts there are. The default is 1.
    #[serde(skip_serializing_if = "is_default")]
    pub random_prefix_count: Option<u32>,
    /// Made-up images for each random prompt of the chat API.
    #[serde(skip_serializing_if = "is_default")]
    pub images: Option<Images>,
    /// The most turns of a conversation, each sent with the server's earlier replies. The default is 1.
    #[serde(skip_serializing_if = "is_default")]
    pub turns: Option<u32>,
    /// Seconds between a reply and the next turn.
    #[serde(skip_serializing_if = "is_default")]
    pub think_time: Option<f64>,
    /// Whether a file's timestamps are followed. By default, unless a rate or a concurrency is given.
    #[serde(skip_serializing_if = "is_default")]
    pub self_timed: Option<bool>,
    /// Plays a file's timestamps this many times as fast. The default is 1.
    #[serde(skip_serializing_if = "is_default")]
    pub speed: Option<f64>,
    /// The seconds in one unit of a file's timestamps. The default is 0.001 in JSON and 1 in CSV.
    #[serde(skip_serializing_if = "is_default")]
    pub timestamp_unit: Option<f64>,
    /// The tokens that one of a trace's `hash_ids` stands for. By default the lengths tell.
    #[serde(skip_serializing_if = "is_default")]
    pub block_size: Option<u32>,
    /// Decides prompts, lengths and arrival times.
    #[serde(skip_serializing_if = "is_default")]
    pub seed: u64,

    /// Measured requests, or conversations, for each point.
    #[serde(skip_serializing_if = "is_default")]
    pub num_prompts: Option<u64>,
    /// The same for each slot of concurrency. The default is 10.
    #[serde(skip_serializing_if = "is_default")]
    pub num_prompts_mult: Option<u64>,
    /// Unmeasured requests before each point.
    #[serde(skip_serializing_if = "is_default")]
    pub num_warmups: Option<u64>,
    /// The same for each slot of concurrency.
    #[serde(skip_serializing_if = "is_default")]
    pub num_warmup_mult: Option<u64>,
    /// No request starts after this many seconds.
    #[serde(skip_serializing_if = "is_default")]
    pub duration: Option<f64>,
    /// The shape of the gaps between arrivals at a rate: 1 (the default) is Poisson, less is burstier.
    #[serde(skip_serializing_if = "is_default")]
    pub burstiness: Option<f64>,
    /// The limits that a good request keeps.
    #[serde(skip_serializing_if = "is_default")]
    pub goodput: Option<GoodputLimits>,
}

impl LoadSpec {
    /// Whether nothing is set.
    pub fn is_default(&self) -> bool {
        is_default(self)
    }

    /// Makes a stated `ignore_eos` overrule the rows of a file, as otherwise only `extra_body` does.
    pub fn put_ignore_eos_before_rows(&mut self) {
        if let Some(ignore) = self.ignore_eos.filter(|_| self.dataset_path.is_some()) {
            let field = self.extra_body.entry("ignore_eos");
            field.or_insert(ignore.then_some(true).into());
        }
    }

    /// Whether it says that its file's timestamps are to be followed, at any concurrency.
    pub fn asks_for_timestamps(&self) -> bool {
        let is_implied = self.dataset_name == Some(Dataset::TimedTrace)
            || self.speed.is_some()
            || self.timestamp_unit.is_some();
        self.self_timed.unwrap_or(is_implied)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The kind of a load's prompts, by vLLM's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Dataset {
    /// Random text of exact lengths.
    Random,
    /// A file, whose content tells its format.
    #[serde(alias = "sharegpt", alias = "jsonl", alias = "custom_image")]
    #[serde(alias = "spec_bench", alias = "openai", alias = "burstgpt")]
    Custom,
    /// A file whose rows must have timestamps.
    #[serde(alias = "mooncake")]
    TimedTrace,
}

/// Images of noise, no two alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Images {
    /// How many each request has. The default is 1.
    pub count: u32,
    /// In pixels. The default is 512.
    pub width: u32,
    /// In pixels. The default is 512.
    pub height: u32,
}

impl Default for Images {
    fn default() -> Self {
        Self {
            count: 1,
            width: 512,
            height: 512,
        }
    }
}

/// The limits that a good request keeps, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct GoodputLimits {
    /// On the time to the first token.
    pub ttft: Option<f64>,
    /// On the time per output token.
    pub tpot: Option<f64>,
    /// On the whole request.
    pub e2el: Option<f64>,
}
