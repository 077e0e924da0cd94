//! One measured point, and reading it from a client's file.

use infersweep_source::Loose;
use serde::Deserialize;
use serde_json::Value;

use crate::{Audit, Replay, Telemetry};

/// What a client measured at one point. Its figures are totals, which know of no GPU.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Measurement {
    /// The figures.
    pub figures: Figures,
    /// Whether no real engine answered.
    pub simulated: bool,
    /// Whether the load was cut down for a quick look.
    pub quick: bool,
    /// The noise, the doubts and the warnings. Doubts that are added to a checked one are stored too.
    pub audit: Audit,
    /// The audit with all its further figures, as a record stores it under the key `infersweep`.
    pub details: Value,
    /// How it went over time, and its bottleneck. Only infersweep's own client gives this.
    pub telemetry: Option<Telemetry>,
}

/// The figures of each kind of load.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Figures {
    /// Of requests that don't depend on each other.
    Fixed(Totals),
    /// Of sessions that were replayed.
    Replay(Replay),
}

/// The figures of a point of independent requests. Only successful requests are in them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Totals {
    /// The most requests that were allowed in flight.
    pub concurrency: Option<u32>,
    /// When the clock started, in seconds since the Unix epoch.
    pub start_unix: Option<f64>,
    /// When the last request ended.
    pub end_unix: Option<f64>,
    /// The seconds between them, by the client's steady clock.
    pub duration: Option<f64>,
    /// The requests that succeeded.
    pub completed: Option<u64>,
    /// Those that did not.
    pub failed: Option<u64>,
    /// Tokens in.
    pub input_tokens: Option<u64>,
    /// Tokens out.
    pub output_tokens: Option<u64>,
    /// Requests a second.
    pub request_throughput: Option<f64>,
    /// Tokens out a second.
    pub output_throughput: f64,
    /// Tokens in and out a second.
    pub total_throughput: f64,
    /// Every statistic of every latency.
    pub latencies: Vec<Latency>,
}

/// One statistic of one latency.
#[derive(Clone, Debug, PartialEq)]
pub struct Latency {
    /// Its field in a record, such as `p99_ttft`.
    pub name: String,
    /// Its value in milliseconds.
    pub ms: f64,
}

/// A result file lacks a figure without which it says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the client's result has no `{0}`")]
pub struct MissingField(&'static str);

impl Measurement {
    /// Real figures of a full load, with no audit.
    pub fn new(figures: Figures) -> Self {
        Self {
            figures,
            simulated: false,
            quick: false,
            audit: Audit::default(),
            details: Value::Null,
            telemetry: None,
        }
    }

    /// `figures`, with the marks and the audit that the client's `file` states.
    pub fn of_file(figures: Figures, file: &Value) -> Self {
        let ours = &file["infersweep"];
        Self {
            figures,
            simulated: file["simulated"].flag() == Some(true),
            quick: file["quick"].flag() == Some(true),
            audit: Audit::from_json(ours),
            details: ours.clone(),
            telemetry: Telemetry::deserialize(&ours["telemetry"]).ok(),
        }
    }

    /// Reads a result file in the shape of `benchmark_serving.py`'s.
    pub fn from_json(raw: &Value) -> Result<Self, MissingField> {
        Ok(Self::of_file(Figures::Fixed(Totals::from_json(raw)?), raw))
    }
}

impl Totals {
    fn from_json(raw: &Value) -> Result<Self, MissingField> {
        let rate = |key: &'static str| {
            let rate = raw[key].number().filter(|rate| *rate >= 0.0);
            rate.ok_or(MissingField(key))
        };
        let latency = |(key, value): (&String, &Value)| {
            let name = key.strip_suffix("_ms")?.to_owned();
            value.number().map(|ms| Latency { name, ms })
        };
        let completed = raw["completed"].count();
        let sent: Option<u64> = raw["num_prompts"].count();
        let unanswered = || Some(sent?.saturating_sub(completed?));
        Ok(Self {
            concurrency: raw["max_concurrency"].count(),
            start_unix: raw["benchmark_start_time_unix"].number(),
            end_unix: raw["benchmark_end_time_unix"].number(),
            duration: raw["duration"].number(),
            completed,
            failed: raw["failed"].count().or_else(unanswered),
            input_tokens: raw["total_input_tokens"].count(),
            output_tokens: raw["total_output_tokens"].count(),
            request_throughput: raw["request_throughput"].number(),
            total_throughput: rate("total_token_throughput")?,
            output_throughput: rate("output_throughput")?,
            latencies: raw.fields().filter_map(latency).collect(),
        })
    }
}
