//! The results of LLM serving benchmarks, in the files of
//! [InferenceX](https://github.com/SemiAnalysisAI/InferenceX), and what they say.
//!
//! - A [`Record`] is one measured point. It is made from a [`Setup`] and a client's raw result, with
//!   GPU power if a [`PowerSampler`] ran. An [`EvalRow`] is one accuracy score.
//! - [`collect_run`] gathers a run directory against its [`Plan`]. [`process`] and [`collect`] are
//!   the same steps as InferenceX's workflows take them.
//! - A [`Report`] draws any number of runs as HTML, Markdown, CSV or a table, and a [`Comparison`]
//!   says what changed between two reports.
//!
//! ```
//! use infersweep_results::{Comparison, Record, Report};
//!
//! let report = |tokens_per_gpu: f64| {
//!     let row = serde_json::json!({
//!         "hw": "b200", "infmax_model_prefix": "qwen3.5", "framework": "sglang", "precision": "fp8",
//!         "isl": 8192, "osl": 1024, "tp": 4, "conc": 64,
//!         "tput_per_gpu": tokens_per_gpu, "median_intvty": 50.0,
//!     });
//!     Record::from_json(row).map(|record| Report::of(vec![record], Vec::new()))
//! };
//! let (old, new) = (report(5000.0)?, report(4500.0)?);
//! assert!(new.html().contains("<svg"));
//! assert_eq!(
//!     Comparison::between(&old, &new).regressions(0.05),
//!     ["qwen3.5-fp8-b200-sglang, 8k1k: TP4 at conc 64: throughput -10.0%"],
//! );
//! # Ok::<(), infersweep_results::Error>(())
//! ```

pub mod agentic;
mod compare;
mod deprecated;
mod error;
mod evals;
mod fields;
mod files;
mod formats;
mod frontier;
mod group;
mod metric;
mod power;
mod prices;
mod provenance;
mod record;
mod report;
mod run;
mod setup;
mod slo;
mod table;
mod workflow;

pub use compare::{
    Change, Comparison, CurveChange, EvalChange, Flips, Judgement, Outcome, PointChange,
};
#[allow(deprecated, reason = "it was released")]
pub use deprecated::Doubt;
pub use error::{Error, Result};
pub use evals::{EvalOrigin, EvalRow, JudgedEval, collect_evals};
pub use frontier::Frontier;
pub use infersweep_config_model::{Component, Role};
pub use metric::Metric;
pub use power::{NodeSamples, PowerSampler};
pub use prices::Prices;
pub use provenance::{Provenance, Reused};
pub use record::{Point, Record, Requests};
pub use report::{Estimate, Prediction, Report, collect_run};
pub use run::{Gap, Plan, PlannedEval, PlannedJob};
pub use setup::{Deployed, Layout, Marks, Parallelism, Pool, Setup, Used, Workload};
pub use slo::{Limit, Slo};
pub use workflow::{Collected, Processed, collect, process};
