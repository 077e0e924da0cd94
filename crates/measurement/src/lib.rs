//! What one point of an LLM serving benchmark measured, its noise, and the reasons to doubt it.
//!
//! A load generator makes a [`Measurement`], and a result record is made from it. The file of
//! another client is read into the same type. This crate does no I/O.
//!
//! ```
//! use infersweep_measurement::{Doubt, Figures, Measurement};
//!
//! let measurement = Measurement::from_json(&serde_json::json!({
//!     "output_throughput": 400.0, "total_token_throughput": 3600.0, "median_ttft_ms": 250.0,
//!     "infersweep": {"client_bound": true},
//! }))?;
//! assert_eq!(measurement.audit.doubts, [Doubt::ClientBound]);
//! let Figures::Fixed(totals) = measurement.figures else { unreachable!() };
//! assert_eq!(totals.latencies[0].name, "median_ttft");
//! # Ok::<(), infersweep_measurement::MissingField>(())
//! ```

mod audit;
mod bottleneck;
mod doubt;
mod failures;
mod measurement;
mod replay;
mod request;
mod stats;
mod telemetry;

pub use audit::{Audit, Load, Noises, lengths_differ};
pub use bottleneck::{Bottleneck, Diagnosis};
pub use doubt::{Doubt, LEAST_EXPLAINED};
pub use failures::FailureLimit;
pub use measurement::{Figures, Latency, Measurement, MissingField, Totals};
pub use replay::{Replay, Series, ServerMetrics};
pub use request::Request;
pub use stats::{Noise, mean_interval, median_interval, percentile, percentile_by_rank};
pub use telemetry::{Distribution, Telemetry, TimeSeries};
