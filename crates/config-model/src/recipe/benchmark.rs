//! The load that a recipe asks for, and profiling.

use infersweep_load::LoadSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Env, Placement, Role};

/// The load. A master entry that names the recipe gives the concurrencies and lengths in its place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Benchmark {
    /// `sa-bench` or `custom`; in a recipe that is run alone, also `gsm8k` or `gpqa`. Without it, the job's scenario picks the built-in workload.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// The prompt length that the recipe was written for.
    pub isl: Option<u32>,
    /// The output length that the recipe was written for.
    pub osl: Option<u32>,
    /// The concurrencies that the recipe was written for: a list, or as `"4x8x16"`.
    #[schemars(with = "serde_json::Value")]
    pub concurrencies: Vec<u32>,
    /// Requests a second, or `inf` (the default) for a closed loop. A list is an axis.
    #[schemars(with = "serde_json::Value")]
    pub req_rate: Option<f64>,
    /// Lengths vary between this share of the nominal one and all of it. The default is 0.8.
    pub random_range_ratio: Option<f64>,
    /// Measured requests for each slot. The default is 10.
    pub num_prompts_mult: Option<u32>,
    /// Warm-up requests for each slot. The default is 2.
    pub num_warmup_mult: Option<u32>,
    /// Wraps prompts in the chat template. The default is on.
    pub use_chat_template: Option<bool>,
    /// A folder or a hub name, where the model's own tokenizer can't be used.
    pub tokenizer: Option<String>,
    /// sa-bench's tokenizer class. One for DeepSeek-V4 selects that model's chat format.
    pub custom_tokenizer: Option<String>,
    /// `deepseek_v4` selects that model's chat format.
    pub tokenizer_mode: Option<String>,
    /// `random`, `custom` or `timed_trace`. By default, `dataset_path` and its content tell.
    pub dataset_name: Option<String>,
    /// A file of prompts, of conversations or of timed requests, from the project's folder.
    pub dataset_path: Option<String>,
    /// Accepted, with no effect: connections are always kept.
    pub reuse_http_connections: bool,
    /// `custom`: a bash command.
    pub command: Option<String>,
    /// `custom`: the command's own image.
    pub container_image: Option<String>,
    /// `custom`: the command's variables.
    pub env: Env,
    /// Where the client runs.
    pub placement: Placement,
    /// Whether all that ask for a dedicated node share one. The default is on.
    pub colocate_with_frontend: Option<bool>,
    /// The rest of what `infersweep bench` can send. A file has these keys beside the others.
    #[serde(skip_serializing_if = "LoadSpec::is_default")]
    #[schemars(flatten)]
    pub load: LoadSpec,
}

/// One of InferenceX's own benchmark scripts, for which infersweep has a workload built in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Driver {
    /// `srt_fixed_sequence.sh`.
    FixedLength,
    /// `agentic_srt.sh` or `srt_agentic.sh`.
    Agentic,
}

impl Benchmark {
    /// The types that are an eval task of that name.
    pub(crate) const EVAL_TYPES: [&str; 2] = ["gsm8k", "gpqa"];

    /// Whether it is a command of the recipe's.
    pub fn is_custom(&self) -> bool {
        self.kind.as_deref() == Some("custom")
    }

    /// The variable `name` of `env`, if it is a whole number.
    pub fn number(&self, name: &str) -> Option<u32> {
        self.env.get(name)?.trim().parse().ok()
    }

    /// Whether it is an eval, of the task that its type names.
    pub(crate) fn is_eval(&self) -> bool {
        self.kind
            .as_deref()
            .is_some_and(|kind| Self::EVAL_TYPES.contains(&kind))
    }

    /// The script of InferenceX that the custom command runs, if it does nothing else.
    pub fn driver(&self) -> Option<Driver> {
        let command = self.command.as_deref().filter(|_| self.is_custom())?;
        let mut words = command
            .split_whitespace()
            .skip_while(|word| *word == "bash");
        let script = words.next()?.trim_matches(['"', '\'']).rsplit('/').next()?;
        if !words.all(|word| word.starts_with("--")) {
            return None;
        }
        match script {
            "srt_fixed_sequence.sh" => Some(Driver::FixedLength),
            "agentic_srt.sh" | "srt_agentic.sh" => Some(Driver::Agentic),
            _ => None,
        }
    }
}

/// A profiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Profiler {
    /// No profiling.
    #[default]
    None,
    /// Nsight Systems, over a range of steps.
    Nsys,
    /// Nsight Systems, over a range of time.
    NsysTime,
    /// PyTorch's profiler, over a range of steps.
    Torch,
}

/// Profiling of the workers, into `profiles/` of the log folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Profiling {
    /// Which profiler.
    #[serde(rename = "type")]
    pub kind: Profiler,
    /// More arguments for `nsys profile`.
    pub extra_nsys_args: Vec<String>,
    /// The steps of the prefill workers.
    pub prefill: Option<Steps>,
    /// The steps of the decode workers.
    pub decode: Option<Steps>,
    /// The steps of the aggregated workers.
    pub aggregated: Option<Steps>,
    /// `nsys-time`: seconds from a worker's start to the capture.
    pub delay_secs: Option<u32>,
    /// `nsys-time`: the seconds to capture.
    pub duration_secs: Option<u32>,
    /// `nsys-time`: passed on to the workers. The default is 300.
    pub benchmark_duration_secs: Option<u32>,
}

impl Profiling {
    /// The steps of a role.
    pub fn steps(&self, role: Role) -> Option<Steps> {
        match role {
            Role::Prefill => self.prefill,
            Role::Decode => self.decode,
            Role::Agg => self.aggregated,
        }
    }
}

/// A range of engine steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Steps {
    /// The first. The default is 0.
    pub start_step: u32,
    /// The one after the last. The default is 50.
    pub stop_step: u32,
}

impl Steps {
    /// How many they are.
    pub fn count(self) -> u32 {
        self.stop_step.saturating_sub(self.start_step)
    }
}

impl Default for Steps {
    fn default() -> Self {
        Self {
            start_step: 0,
            stop_step: 50,
        }
    }
}
