//! A load generator for OpenAI-compatible servers that audits its own numbers.
//!
//! A [`Plan`] describes one point, and a [`Planner`] makes those of a [`LoadSpec`]. A [`Corpus`]
//! holds the tokenizer and the prepared text, and serves any number of points.
//! [`measure`] gives [`Samples`], which can be merged across machines, and a
//! [`Report`] turns them into the JSON of `benchmark_serving.py`, a table, a verdict and a typed
//! measurement. A [`Bench`] measures several points in turn, or searches for the highest load.
//! [`trace`] replays agentic sessions on the same measuring loop.
//!
//! ```no_run
//! use std::sync::atomic::AtomicBool;
//! use infersweep_loadgen::{Corpus, Plan, Prompts, Random, Report, ReportOptions, Server, Shard};
//!
//! let server = Server::new("http://127.0.0.1:8000")?;
//! let mut plan = Plan::new("Qwen/Qwen3-8B");
//! plan.prompts = Prompts::Random(Random::new(1024, 256, 0.8));
//! plan.concurrency = Some(64);
//! plan.requests = 640;
//!
//! let corpus = Corpus::prepare(&plan, &server)?;
//! let stop = AtomicBool::new(false);
//! let samples =
//!     infersweep_loadgen::measure(&plan, &corpus, &server, Shard::WHOLE, &stop, &mut |_| {})?;
//! let report = Report::new(&plan, &samples, &ReportOptions::default());
//! println!("{report}");
//! report.verdict()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrivals;
mod bad_plan;
mod bench;
mod corpus;
mod dataset;
mod drive;
mod error;
mod hash;
mod measure;
mod plan;
mod planner;
mod prompts;
mod report;
mod samples;
mod search;
mod stats;
mod telemetry;
mod tokenizer;
pub mod trace;

pub use arrivals::Arrivals;
pub use bad_plan::BadPlan;
pub use bench::{Bench, Found, Observer};
pub use corpus::Corpus;
pub use drive::{Phase, Progress};
pub use error::{Error, FileError};
pub use infersweep_load::LoadSpec;
pub use infersweep_measurement::Doubt;
pub use infersweep_openai::{Api, Cause, Failure, Server, Timeouts};
pub use measure::{Shard, measure};
pub use plan::{ChatTemplate, Plan, PromptFile, Prompts, Random, TokenizerSource};
pub use planner::{Level, Planner};
pub use report::{Goodput, Metric, Rejection, Report, ReportOptions};
pub use samples::{Detail, Ending, Sample, Samples};
pub use search::{RateSearch, Search};
pub use stats::{Histogram, Summary};
pub use telemetry::MetricsEndpoint;
pub use tokenizer::TokenizerError;

/// The name and version that results give for this client.
pub const CLIENT: &str = concat!("infersweep ", env!("CARGO_PKG_VERSION"));
