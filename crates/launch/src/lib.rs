//! Turns an LLM serving recipe into a graph of processes, and supervises it.
//!
//! [`plan`] takes a job of a project's matrix to a [`Plan`]: its resolved recipe, its [`Deployment`]
//! and its [`Load`]. [`deploy`] places a recipe without a job. Both are pure. The `supervise`
//! feature adds what starts a deployment.
//!
//! ```
//! use infersweep_config_model::recipe::RecipeFile;
//! use infersweep_launch::{Options, deploy};
//! use infersweep_source::{Findings, SourceFile};
//!
//! let text = "
//! schema: 2
//! model: {path: 'hf:Qwen/Qwen3-32B'}
//! engine: sglang
//! roles:
//!   prefill: {nodes: 1, workers: 2}
//!   decode: {nodes: 2, workers: 1}
//! ";
//! let mut findings = Findings::new();
//! let file = RecipeFile::parse(&SourceFile::new("2p1d.yaml", text), &mut findings).unwrap();
//! let recipe = file.variants(None)?[0].read(&mut findings).unwrap();
//!
//! let deployment = deploy(&recipe, &Options::default())?;
//! assert_eq!((deployment.nodes, deployment.total_gpus()), (3, 12));
//! # Ok::<(), Findings>(())
//! ```

mod choose;
mod contract;
mod deploy;
pub mod deployment;
mod eval_command;
mod load;
mod options;
mod plan;
mod resolve;
mod script;
pub mod show;
#[cfg(feature = "supervise")]
pub mod supervise;

use infersweep_source::RuleId;

pub use deployment::Deployment;
pub use eval_command::eval_command;
pub use load::{Agentic, FixedLength, Load, Template, check_load};
pub use options::Options;
pub use plan::{Launch, Plan, PlanError, deploy, plan};
pub use resolve::resolve;
pub use script::Script;

/// A job's recipe is in none of the recipe roots.
pub const MISSING_RECIPE: RuleId = RuleId::new("missing-recipe");
/// A recipe's workers don't fit its nodes.
pub const PLACEMENT: RuleId = RuleId::new("placement");
/// A job or a recipe asks for something that infersweep can't launch.
pub const CANNOT_LAUNCH: RuleId = infersweep_config_model::recipe::CANNOT_LAUNCH;
