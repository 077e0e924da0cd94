//! What was measured: a model, an engine, a workload and a layout of GPUs.

mod environment;
mod job;
mod json;
mod layout;

use std::collections::BTreeMap;
use std::fmt;

use infersweep_config_model::{Component, Lengths};
use infersweep_source::Loose;
use serde::{Deserialize, Serialize};

use crate::table::plural;

pub use job::{Deployed, Used};
pub(crate) use json::{params_of, sizes_of};
pub use layout::{Layout, Parallelism, Pool};

/// Leaves room for `power_validation_`, `.json` and a temporary suffix within 255 bytes.
const MAX_STEM: usize = 200;

/// Everything that a record says besides its concurrency and its figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    /// The key of the master config. InferenceX's own files don't have it.
    pub config: Option<String>,
    /// The runner type, such as `gb300` or `cluster:b200-dgxc`.
    pub hardware: String,
    /// The container image.
    pub image: String,
    /// The model's full name.
    pub model: String,
    /// The model's short name, such as `qwen3.5`.
    pub model_prefix: String,
    /// The engine and its frontend, such as `dynamo-sglang`.
    pub framework: String,
    /// The precision of the weights.
    pub precision: String,
    /// The method of speculative decoding, or `none`.
    pub spec_decoding: String,
    /// Whether prefill and decode run on different workers.
    pub disagg: bool,
    /// InferenceX's hash of the matrix row; empty if there is none.
    pub recipe_fingerprint: String,
    /// The router in front of the workers.
    pub router: Option<Component>,
    /// How the KV cache travels between workers.
    pub kv_p2p_transfer: Option<String>,
    /// The requests.
    pub workload: Workload,
    /// The workers and their GPUs.
    pub layout: Layout,
    /// Whether the figures are real.
    pub marks: Marks,
    /// The settings in which it differs from the other variants of its recipe.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, serde_json::Value>,
}

/// The kind of requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Workload {
    /// Random prompts of about one length.
    Fixed {
        /// Tokens in.
        isl: u32,
        /// Tokens out.
        osl: u32,
    },
    /// Replayed coding sessions.
    Agentic {
        /// Where the KV cache overflows to: `none` or `dram`.
        kv_offloading: String,
        /// What moves it there.
        kv_offload_backend: Option<Component>,
        /// The host memory set aside for it.
        cpu_dram_gb: u64,
    },
}

impl Workload {
    /// Tokens in and out; `None` for traces. Results are comparable when this is equal.
    pub fn lengths(&self) -> Option<(u32, u32)> {
        match *self {
            Self::Fixed { isl, osl } => Some((isl, osl)),
            Self::Agentic { .. } => None,
        }
    }

    pub(crate) fn is_agentic(&self) -> bool {
        matches!(self, Self::Agentic { .. })
    }
}

/// InferenceX's short name: `8k1k`, `32_16` or `agentic`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lengths() {
            Some((isl, osl)) => Lengths { isl, osl }.fmt(f),
            None => f.write_str("agentic"),
        }
    }
}

/// What keeps a result from being taken for a real measurement.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[non_exhaustive]
pub struct Marks {
    /// The engine was the simulator.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
    /// The load was cut down.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quick: bool,
}

impl Marks {
    /// `simulated`, `quick` or both; `None` for a real result.
    pub fn label(self) -> Option<&'static str> {
        match (self.simulated, self.quick) {
            (true, true) => Some("simulated, quick"),
            (true, false) => Some("simulated"),
            (false, true) => Some("quick"),
            (false, false) => None,
        }
    }

    /// `text`, with the label in brackets if there is one.
    pub fn beside(self, text: String) -> String {
        match self.label() {
            Some(label) => format!("{text} ({label})"),
            None => text,
        }
    }

    /// The marks that a file states.
    pub(crate) fn of_file(json: &serde_json::Value) -> Self {
        let has = |mark: &str| json[mark].flag() == Some(true);
        Self {
            simulated: has("simulated"),
            quick: has("quick"),
        }
    }
}

impl Setup {
    /// InferenceX's name for the files of one point, in characters that are safe in a path. It
    /// leaves out the later sizes, which the fingerprint tells apart.
    pub fn stem(&self, conc: u32) -> String {
        let sizes = |pool: &Pool| {
            let it = pool.sizes();
            format!(
                "tp{}-pp{}-dcp{}-pcp{}-ep{}",
                it.tp, it.pp, it.dcp, it.pcp, it.ep
            )
        };
        let role = |pool: &Pool| {
            format!(
                "{}-dp{}-nw{}",
                sizes(pool),
                pool.parallelism.dp_attention,
                pool.workers
            )
        };
        let (layout, gpus) = match &self.layout {
            Layout::Single(pool) => (
                format!("{}-dpa{}", sizes(pool), pool.parallelism.dp_attention),
                String::new(),
            ),
            Layout::Multi { prefill, decode } => {
                let mut gpus = format!("_gpus_{}", self.layout.gpus());
                if decode.gpus > 0 {
                    gpus += &format!("_ctx_{}_gen_{}", prefill.gpus, decode.gpus);
                }
                (
                    format!("prefill-{}_decode-{}", role(prefill), role(decode)),
                    gpus,
                )
            }
        };
        let Self {
            model_prefix,
            workload,
            precision,
            framework,
            disagg,
            spec_decoding,
            ..
        } = self;
        let head = safe(&format!(
            "{model_prefix}_{workload}_{precision}_{framework}_{layout}_disagg-{disagg}_spec-{spec_decoding}"
        ));
        let mut tail = format!("_conc{conc}_{:.32}", safe(&self.hardware));
        if !self.recipe_fingerprint.is_empty() {
            tail += &format!("_recipe-{:.16}", safe(&self.recipe_fingerprint));
        }
        tail += &gpus;
        // The tail tells the points of a job apart, so it is the head that gives way.
        format!("{head:.room$}{tail}", room = MAX_STEM - tail.len())
    }

    /// The config's key, or for InferenceX's own files one made of the labels in its manner.
    pub fn name(&self) -> String {
        if let Some(config) = &self.config {
            return config.clone();
        }
        let (model, precision) = (&self.model_prefix, &self.precision);
        let name = name_of_labels(
            model,
            precision,
            &self.hardware,
            &self.framework,
            &self.spec_decoding,
        );
        match self.disagg && !self.framework.contains("disagg") {
            true => name + "-disagg",
            false if name.is_empty() => "server".into(),
            false => name,
        }
    }

    /// What two set-ups must share to be one config, by the names that `compare --across` takes.
    pub(crate) fn labels(&self) -> [(&'static str, String); 5] {
        [
            ("model", self.model_prefix.clone()),
            ("gpu", gpu_kind(&self.hardware)),
            ("framework", self.framework.clone()),
            ("precision", self.precision.clone()),
            ("spec_decoding", self.spec_decoding.clone()),
        ]
    }

    /// `8k1k`, or `300 in, 100 out`.
    pub(crate) fn lengths_in_words(&self) -> String {
        match self.workload.lengths() {
            Some((0, _)) => "prompts from a file".into(),
            Some((isl, osl)) if isl % 1024 == 0 && osl % 1024 == 0 => {
                format!("{}k{}k", isl / 1024, osl / 1024)
            }
            Some((isl, osl)) => format!("{isl} in, {osl} out"),
            None => self.workload.to_string(),
        }
    }

    /// The layout for people, with KV offloading where it is on: `5P×DEP4 + 1D×DEP16`.
    pub fn topology(&self) -> String {
        let layout = self.layout_in_words();
        match &self.workload {
            Workload::Agentic {
                kv_offloading,
                kv_offload_backend,
                ..
            } if kv_offloading != "none" => {
                let by = kv_offload_backend
                    .as_ref()
                    .map_or(kv_offloading, |backend| &backend.name);
                format!("{layout}, KV offload {by}")
            }
            _ => layout,
        }
    }

    /// Its topology and params, for people.
    pub(crate) fn deployment(&self) -> String {
        with_params(self.topology(), &self.params)
    }

    pub(crate) fn params_in_words(&self) -> String {
        with_params(String::new(), &self.params)
    }

    /// With the number of GPUs where the sizes don't add up to it.
    fn layout_in_words(&self) -> String {
        let gpus = plural(self.layout.gpus() as usize, "GPU");
        let adds_up = |pool: &Pool| pool.gpus == pool.workers.saturating_mul(pool.sizes().gpus());
        match &self.layout {
            _ if self.layout.gpus() == 0 => String::new(),
            // Neither a raw result nor an early disaggregated record says how its GPUs are split.
            Layout::Single(pool) if pool.workers == 0 || (pool.workers == 1 && self.disagg) => gpus,
            layout if layout.pools().all(adds_up) => layout.to_string(),
            layout => format!("{layout} ({gpus})"),
        }
    }
}

/// A name in the manner of InferenceX's config keys, from the labels that are known.
pub(crate) fn name_of_labels(
    model: &str,
    precision: &str,
    hardware: &str,
    framework: &str,
    spec_decoding: &str,
) -> String {
    // Early runner types were named after their engine, as `b200-trt` is.
    let engine = format!("-{framework}");
    let hardware = hardware.strip_suffix(&engine).unwrap_or(hardware);
    let mut parts = vec![model, precision, hardware, framework, spec_decoding];
    parts.retain(|part| !["", "none", "unknown"].contains(part));
    parts.join("-")
}

/// `b200` for `cluster:b200-dgxc`.
pub(crate) fn gpu_kind(hardware: &str) -> String {
    let label = hardware.rsplit(':').next().unwrap_or(hardware);
    label
        .split(['-', '_'])
        .next()
        .unwrap_or(label)
        .to_lowercase()
}

/// `seqs=64`.
pub(crate) fn param(name: &str, value: &serde_json::Value) -> String {
    match value.as_str() {
        Some(text) => format!("{name}={text}"),
        None => format!("{name}={value}"),
    }
}

/// `TP4, seqs=64`.
pub(crate) fn with_params(text: String, params: &BTreeMap<String, serde_json::Value>) -> String {
    let mut parts = Vec::from_iter(Some(text).filter(|text| !text.is_empty()));
    parts.extend(params.iter().map(|(name, value)| param(name, value)));
    parts.join(", ")
}

fn safe(text: &str) -> String {
    let keep = |(at, c): (usize, char)| {
        let fine = c.is_ascii_alphanumeric() || (at > 0 && matches!(c, '.' | '-' | '_'));
        match (fine, at) {
            (true, _) => c,
            (false, 0) => '_',
            (false, _) => '-',
        }
    };
    text.chars().enumerate().map(keep).collect()
}
