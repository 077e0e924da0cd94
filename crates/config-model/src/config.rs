//! Master configs, as both dialects are lowered.

use std::fmt;
use std::str::FromStr;

use infersweep_source::Place;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::own_fields::OwnFields;
use crate::recipe::Params;
use crate::recipe_ref::RecipeRef;
use crate::topology::Topology;

/// One key of a master config file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The key.
    pub key: String,
    /// What all its jobs are labelled with.
    pub labels: Labels,
    /// Whether its entries have workers in place of a bare `tp`.
    pub multinode: bool,
    /// Its search entries: the fixed-length ones, then the agentic ones. Any that could not be
    /// read are missing here, and reported in the project's findings.
    pub entries: Vec<SearchEntry>,
    /// Where the key is.
    pub place: Place,
}

/// What a config says of all its jobs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Labels {
    /// The container image.
    pub image: String,
    /// The model, as its hub name.
    pub model: String,
    /// The model's short name, such as `qwen3.5`.
    pub model_prefix: String,
    /// The precision of the weights, such as `fp8`.
    pub precision: String,
    /// The serving stack, such as `dynamo-sglang`.
    pub framework: String,
    /// A label of `runners.yaml`.
    pub runner: String,
    /// Whether the config calls itself disaggregated. Its topologies say whether it is.
    pub disagg: bool,
}

/// The `framework` of llm-d, which InferenceX launches with llm-d's own scripts and files.
pub const LLM_D: &str = "llmd-vllm";

/// The last part of a model's name or path, in lower case: `qwen3-32b` for `Qwen/Qwen3-32B`.
pub fn short_model_name(model: &str) -> String {
    let last = model.trim_end_matches('/').rsplit('/').next();
    last.unwrap_or_default().to_lowercase()
}

/// One line of a search space: a topology and the concurrencies to measure it at.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchEntry {
    /// The load.
    pub scenario: Scenario,
    /// The workers.
    pub topology: Topology,
    /// The kind of speculative decoding.
    pub spec_decoding: SpecDecoding,
    /// The router: the entry's own, or the config's.
    pub router: Option<Component>,
    /// The KV transfer: the entry's own, or the config's.
    pub kv_p2p_transfer: Option<String>,
    /// The points.
    pub concurrencies: Concurrencies,
    /// How to start the workers.
    pub recipe: Option<RecipeRef>,
    /// The recipe of its eval-only jobs, if they have their own.
    pub eval_recipe: Option<RecipeRef>,
    /// Which power figures are asked for.
    pub power: Power,
    /// Where the entry is.
    pub place: Place,
    /// The project's own fields: the entry's, over its scenario's, over its config's.
    pub fields: OwnFields,
    /// What tells it from the other variants of its recipe.
    pub params: Params,
    /// What it asks for, if it says. Otherwise InferenceX's rules pick the jobs that get an eval.
    pub asks: Option<Asks>,
}

/// What a search entry asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Asks {
    /// Its points.
    Points,
    /// Its points, and an eval at the highest of them.
    PointsAndEval,
    /// That eval alone.
    Eval,
}

/// The load of a search entry.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scenario {
    /// `fixed-seq-len`.
    Fixed(Lengths),
    /// `agentic-coding`, with its KV offloading if it has any.
    Agentic(Option<KvOffload>),
}

impl Scenario {
    /// The key under `scenarios`.
    pub fn scenario_type(&self) -> ScenarioType {
        match self {
            Self::Fixed(_) => ScenarioType::FixedSeqLen,
            Self::Agentic(_) => ScenarioType::AgenticCoding,
        }
    }
}

/// Offloading of the KV cache to DRAM.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KvOffload {
    /// What does it.
    pub backend: Component,
    /// The share of a node's DRAM that it may use: above 0, and at most 1.
    pub dram_utilization: f64,
}

/// A kind of scenario that infersweep can run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ScenarioType {
    /// Random prompts of a set length.
    FixedSeqLen,
    /// A replay of agentic coding traces.
    AgenticCoding,
}

impl ScenarioType {
    /// Both, in the order of the matrix.
    pub const ALL: [Self; 2] = [Self::FixedSeqLen, Self::AgenticCoding];

    /// `fixed-seq-len` or `agentic-coding`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::FixedSeqLen => "fixed-seq-len",
            Self::AgenticCoding => "agentic-coding",
        }
    }
}

impl fmt::Display for ScenarioType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A name that is none of a fixed set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct UnknownName(&'static str);

impl FromStr for ScenarioType {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        let found = Self::ALL.into_iter().find(|kind| kind.as_str() == name);
        found.ok_or(UnknownName("fixed-seq-len or agentic-coding"))
    }
}

/// The tokens in and out of each request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lengths {
    /// The input sequence length.
    pub isl: u32,
    /// The output sequence length.
    pub osl: u32,
}

impl Lengths {
    /// `1k1k`.
    pub const SHORT: Self = Self::new(1024, 1024);
    /// `8k1k`.
    pub const LONG: Self = Self::new(8192, 1024);

    /// Lengths of `isl` tokens in and `osl` out.
    pub const fn new(isl: u32, osl: u32) -> Self {
        Self { isl, osl }
    }

    /// The context that InferenceX asks of an engine for them: their sum, and 256 to spare.
    pub fn max_model_len(self) -> u64 {
        u64::from(self.isl) + u64::from(self.osl) + 256
    }
}

impl fmt::Display for Lengths {
    /// `1k1k`, `8k1k` or `ISL_OSL`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::SHORT => f.write_str("1k1k"),
            Self::LONG => f.write_str("8k1k"),
            Self { isl, osl } => write!(f, "{isl}_{osl}"),
        }
    }
}

impl FromStr for Lengths {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        match name {
            "1k1k" => Ok(Self::SHORT),
            "8k1k" => Ok(Self::LONG),
            _ => Err(UnknownName("1k1k or 8k1k")),
        }
    }
}

/// The kind of speculative decoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SpecDecoding {
    /// No speculation.
    #[default]
    None,
    /// Multi-token prediction, or a draft head such as EAGLE.
    Mtp,
    /// A separate draft model.
    DraftModel,
}

impl SpecDecoding {
    /// `none`, `mtp` or `draft_model`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Mtp => "mtp",
            Self::DraftModel => "draft_model",
        }
    }
}

impl fmt::Display for SpecDecoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A part of the serving stack with a name of its own: a router, or a KV offload backend.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Component {
    /// Its name, such as `dynamo-router` or `hicache`.
    pub name: String,
    /// Its own release, package version or commit; not an image. A router must have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl Component {
    /// A component of that name and version.
    pub fn new(name: impl Into<String>, version: Option<String>) -> Self {
        Self {
            name: name.into(),
            version,
        }
    }
}

/// Which power figures an entry asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Power {
    /// `power`: sample the GPUs.
    pub gpu: bool,
    /// `cpu-power`: sample the CPUs too.
    pub cpu: bool,
    /// `require-power`: a point without a valid figure fails.
    pub required: bool,
}

/// The concurrencies of a search entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Concurrencies {
    /// `conc-list`.
    List(Vec<u32>),
    /// `conc-start` to `conc-end`, doubling.
    Range {
        /// The first point.
        start: u32,
        /// The last point, whether or not a step lands on it.
        end: u32,
    },
}

impl Concurrencies {
    /// The points.
    pub fn values(&self) -> Vec<u32> {
        self.stepped(2)
    }

    /// The points, with a range growing by `factor` (at least 2) at each step.
    pub fn stepped(&self, factor: u32) -> Vec<u32> {
        match *self {
            Self::List(ref values) => values.clone(),
            Self::Range { start, end } => {
                let grown = |conc: u32| conc.max(1).saturating_mul(factor.max(2)).min(end);
                let next = |&conc: &u32| (conc < end).then(|| grown(conc));
                std::iter::successors((start <= end).then_some(start), next).collect()
            }
        }
    }
}
