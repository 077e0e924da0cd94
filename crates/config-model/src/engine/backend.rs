//! What an engine's module says about it.

use infersweep_source::Findings;

use super::list::EngineType;
use super::start::Split;
use crate::Role;
use crate::recipe::{Args, FrontendType, Parallelism, Resolved, Setting, Speculation, is_one_of};

/// Converts the sizes that the flags state into a master config's terms, given the worker's GPUs.
type Sizing = for<'a> fn(&mut Parallelism<'a>, &'a Args, u32);

/// The facts about one engine. Its module starts from `Backend::PLAIN` and sets what differs.
#[derive(Clone, Copy, Debug)]
pub struct Backend {
    /// The words for it in a master config's `framework`. With none, it may stand in for any.
    pub frameworks: &'static [&'static str],
    /// What it can be launched behind. With none, it can only be checked and simulated. If
    /// `None` comes first, that is a recipe's default.
    pub frontends: &'static [FrontendType],
    /// The engine of the prefill workers, if this one only decodes.
    pub prefill_by: Option<EngineType>,
    /// The keys of a recipe's `engine` that not every engine reads.
    pub options: &'static [&'static str],
    /// The flags that infersweep sets itself, and drops from a role's `args`.
    pub set_by_launcher: &'static [&'static str],
    /// The names of the flags that infersweep reads.
    pub flags: FlagNames,
    /// Other engines' flags that it refuses.
    pub foreign_flags: &'static [Foreign],
    /// The switches that are on unless `--no-NAME` is given, so that `NAME: false` does nothing.
    pub on_by_default: &'static [&'static str],
    /// Whether a role's `args` are the keys of a file, and not flags of a command line.
    pub args_in_file: bool,
    /// Whether `_` and `-` in a key of `args` make the same flag.
    pub takes_dashes_for_underscores: bool,
    /// How its flags give the parallel sizes. `None` if they don't.
    pub sizes: Option<Sizing>,
    /// Whether expert parallelism is a switch, which has no size of its own.
    pub experts_by_switch: bool,
    /// How it drafts tokens, if it does.
    pub speculation: fn(&Args) -> Option<Speculation<'_>>,
    /// How it is told an acceptance length.
    pub forcing: Option<Forcing>,
    /// What moves the KV cache from prefill to decode, in lower case, if the flags tell.
    pub transport: fn(&Args) -> Option<Setting<'_, String>>,
    /// Whether the flags switch its prefix cache off.
    pub disables_prefix_cache: fn(&Args) -> bool,
    /// How a worker of a role becomes processes.
    pub split: fn(&Resolved, Role) -> Result<Split, Findings>,
    /// Whether a worker is one MPI task for each GPU. It is then profiled by its variables alone.
    pub mpi: bool,
    /// Whether it takes an `hf:` model from Hugging Face's cache, and downloads it if need be.
    pub downloads_model: bool,
    /// Where it serves its metrics without Dynamo, if it does.
    pub metrics_path: Option<&'static str>,
    /// Whether it runs no model, and only imitates an engine's timings.
    pub made_up_timings: bool,
    /// The names of its Prometheus metrics.
    pub metrics: Option<MetricNames>,
}

impl Backend {
    /// A server that clients talk to directly, and whose flags tell infersweep nothing.
    pub(super) const PLAIN: Self = Self {
        frameworks: &[],
        frontends: &[FrontendType::None],
        prefill_by: None,
        options: &[],
        set_by_launcher: &[],
        flags: FlagNames::NONE,
        foreign_flags: &[],
        on_by_default: &[],
        args_in_file: false,
        takes_dashes_for_underscores: false,
        sizes: None,
        experts_by_switch: false,
        speculation: |_| None,
        forcing: None,
        transport: |_| None,
        disables_prefix_cache: |_| false,
        split: |_, _| Ok(Split::Nodes),
        mpi: false,
        downloads_model: false,
        metrics_path: Some("/metrics"),
        made_up_timings: false,
        metrics: None,
    };
}

/// The names that an engine has for each flag, the usual one first.
#[derive(Clone, Copy, Debug)]
pub struct FlagNames {
    /// The tensor parallel size.
    pub tp: &'static [&'static str],
    /// The data parallel size.
    pub dp: &'static [&'static str],
    /// The pipeline parallel size.
    pub pp: &'static [&'static str],
    /// The expert parallel size.
    pub ep: &'static [&'static str],
    /// The decode context parallel size.
    pub dcp: &'static [&'static str],
    /// The prefill context parallel size.
    pub pcp: &'static [&'static str],
    /// The switch for data-parallel attention.
    pub dp_attention: &'static [&'static str],
    /// The longest prompt plus output.
    pub context_length: &'static [&'static str],
}

impl FlagNames {
    pub(super) const NONE: Self = Self {
        tp: &[],
        dp: &[],
        pp: &[],
        ep: &[],
        dcp: &[],
        pcp: &[],
        dp_attention: &[],
        context_length: &[],
    };

    /// The names of each parallel size.
    pub fn sizes(&self) -> [&'static [&'static str]; 6] {
        [self.tp, self.dp, self.pp, self.ep, self.dcp, self.pcp]
    }

    /// The usual name of the parallel size that `key` sets, if it sets one.
    pub fn size_named(&self, key: &str) -> Option<&'static str> {
        let mut sizes = self.sizes().into_iter();
        Some(sizes.find(|names| is_one_of(key, names))?[0])
    }
}

/// Another engine's flag, and what this engine has for it.
#[derive(Clone, Copy, Debug)]
pub struct Foreign {
    /// The other engine's name.
    pub written: &'static str,
    /// This engine's name.
    pub own: &'static str,
}

pub(super) const fn foreign(written: &'static str, own: &'static str) -> Foreign {
    Foreign { written, own }
}

/// Where an engine takes the acceptance length that is forced on it.
#[derive(Clone, Copy, Debug)]
pub enum Forcing {
    /// In a variable.
    Variable {
        /// The variable.
        name: &'static str,
        /// What is subtracted from the length to give the variable's value.
        less: f64,
        /// Variables that go with it, and their values.
        with: &'static [(&'static str, &'static str)],
    },
    /// In a flag.
    Flag(&'static str),
    /// In a field of a flag whose value is a map.
    Field {
        /// The flag.
        flag: &'static str,
        /// The field.
        name: &'static str,
        /// A field that goes with it, and its value.
        with: (&'static str, &'static str),
    },
}

impl Forcing {
    /// The name of the variable, flag or field.
    pub fn name(self) -> &'static str {
        match self {
            Self::Variable { name, .. } | Self::Flag(name) | Self::Field { name, .. } => name,
        }
    }

    /// What is subtracted from the length to give the engine's number.
    pub fn less(self) -> f64 {
        match self {
            Self::Variable { less, .. } => less,
            Self::Flag(_) | Self::Field { .. } => 0.0,
        }
    }
}

/// The names of an engine's Prometheus metrics, without its prefix and a counter's `_total`.
/// Where releases differ, the newest name comes first.
#[derive(Clone, Copy, Debug)]
pub struct MetricNames {
    /// What each name starts with, such as `vllm:`.
    pub prefixes: &'static [&'static str],
    /// The requests in the batch.
    pub running: &'static [&'static str],
    /// The requests in the queue.
    pub waiting: &'static [&'static str],
    /// The used share of the KV cache.
    pub kv_usage: &'static [&'static str],
    /// The count of prompt tokens.
    pub prompt_tokens: &'static [&'static str],
    /// The count of generated tokens.
    pub generation_tokens: &'static [&'static str],
    /// The count of tokens that the prefix cache had.
    pub cache_hits: &'static [&'static str],
    /// The count of tokens that the prefix cache was asked for.
    pub cache_queries: &'static [&'static str],
    /// The count of requests that were put back into the queue for want of KV cache.
    pub preemptions: &'static [&'static str],
    /// The requests whose KV cache is on its way here, where they are not among the waiting.
    pub transferring: &'static [&'static str],
    /// The sum of the seconds that such transfers took, where they are.
    pub transfer_seconds: &'static [&'static str],
    /// The setting to raise if requests wait for a place in the batch.
    pub batch_flag: &'static str,
    /// The setting to raise if they wait for KV cache.
    pub kv_flag: &'static str,
}

impl MetricNames {
    pub(super) const NONE: Self = Self {
        prefixes: &[],
        running: &[],
        waiting: &[],
        kv_usage: &[],
        prompt_tokens: &[],
        generation_tokens: &[],
        cache_hits: &[],
        cache_queries: &[],
        preemptions: &[],
        transferring: &[],
        transfer_seconds: &[],
        batch_flag: "",
        kv_flag: "",
    };

    /// Dynamo's own, whatever the engine. Its "queued" requests are all those with no token yet.
    pub const DYNAMO: Self = Self {
        prefixes: &["dynamo_"],
        kv_usage: &["component_gpu_cache_usage_percent"],
        prompt_tokens: &["frontend_input_sequence_tokens_sum"],
        generation_tokens: &["frontend_output_tokens"],
        cache_hits: &["frontend_cached_tokens_sum"],
        cache_queries: &["frontend_input_sequence_tokens_sum"],
        ..Self::NONE
    };

    /// Each of `names` with each prefix.
    pub fn in_full(&self, names: &[&str]) -> Vec<String> {
        let prefixed = |name| {
            self.prefixes
                .iter()
                .map(move |prefix| format!("{prefix}{name}"))
        };
        names.iter().flat_map(prefixed).collect()
    }
}
