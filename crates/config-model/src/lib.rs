//! Typed InferenceX master configs, runners, srt-slurm recipes, and project and cluster files.
//!
//! A [`Project`] reads every [`Dialect`] of those files into one model. A mistake in them is a
//! finding at its place, and hides no other config.
//!
//! ```
//! use infersweep_config_model::{Overrides, Project};
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("infersweep.yaml"), "configs: [master.yaml]")?;
//! std::fs::write(folder.path().join("master.yaml"), "
//! toy-fp8-h100-vllm:
//!   image: vllm/vllm-openai:v0.11.0
//!   model: toy/Toy-8B
//!   model-prefix: toy
//!   precision: fp8
//!   framework: vllm
//!   runner: h100
//!   multinode: false
//!   srt-recipe-dir: toy
//!   scenarios:
//!     fixed-seq-len:
//!     - isl: 8192
//!       osl: 1024
//!       search-space:
//!       - {tp: 4, conc-start: 4, conc-end: 24, srt-recipe: 8k1k.yaml}
//!       - {tp: 4, dcp-size: 3, conc-list: [1], srt-recipe: 8k1k.yaml}
//! ")?;
//!
//! let project = Project::open(folder.path(), &Overrides::default())?;
//! assert_eq!(project.configs()[0].entries[0].concurrencies.values(), [4, 8, 16, 24]);
//! assert_eq!(project.findings()[0].place.to_string(), "master.yaml:17");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod acceptance;
mod alone;
pub mod cluster;
mod config;
mod corpora;
mod dialect;
#[doc(hidden)]
pub mod engine;
mod master;
mod own_fields;
mod pattern;
pub mod policy;
mod project;
pub mod recipe;
mod recipe_ref;
pub mod rules;
mod runners;
pub mod schema;
mod sizes;
mod suite;
mod topology;
mod variables;
mod worker;

pub use alone::RecipeArgument;
pub use config::{
    Asks, Component, Concurrencies, Config, KvOffload, LLM_D, Labels, Lengths, Power, Scenario,
    ScenarioType, SearchEntry, SpecDecoding, UnknownName, short_model_name,
};
pub use corpora::Corpora;
pub use dialect::Dialect;
pub use own_fields::{FieldType, OwnFields};
pub use project::{
    EvalSettings, KeyError, Overrides, PROJECT_FILE, Price, Project, ProjectError, RecipeFileError,
    RuleLevel, Settings, SimulatorSettings,
};
pub use recipe_ref::{MULTI_NODE_RECIPES, RecipeRef};
pub use runners::{Hardware, Runners};
pub use sizes::{Size, Sizes};
pub use suite::Suite;
pub use topology::{Shape, Topology};
pub use variables::{Variables, VariablesError};
pub use worker::{AdditionalSettings, Role, TopologyError, Worker};
