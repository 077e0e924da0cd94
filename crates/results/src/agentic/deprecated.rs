//! The released types of a replay, which a `Measurement` replaces.

#![allow(deprecated, reason = "this module defines them")]

use std::path::{Path, PathBuf};

use infersweep_measurement::{self as measurement, Figures, Measurement};
use serde::Deserialize;
use serde_json::Value;

use super::{ServerMetrics, kv_cache_tokens};
use crate::{Marks, NodeSamples, Record, Result, Setup};

/// What a client recorded while it replayed traces at one concurrency.
#[deprecated(note = "`agentic::read` gives a `Measurement`")]
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Replay {
    /// Every request, warm-ups and failures included.
    pub requests: Vec<Request>,
    /// The share of prompt blocks that had been sent before, from 0 to 1.
    pub theoretical_cache_hit_rate: Option<f64>,
    /// What the engine's Prometheus endpoints showed.
    pub server_metrics: ServerMetrics,
    /// The tokens that the workers' KV caches hold. It replaces the figure in `server_metrics`.
    pub kv_cache_tokens: Option<u64>,
    /// The client's audit of itself.
    pub audit: Option<Value>,
    /// Where the traces came from.
    pub dataset: Option<Value>,
    /// Whether the client saw that the engine was the simulator, or cut the load down.
    pub marks: crate::Marks,
}

impl Replay {
    /// Reads `profile_export.jsonl` in `dir`, and `profile_export_aiperf.json` and
    /// `server_metrics_export.json` if they are there.
    pub fn read(dir: &Path) -> Result<Self> {
        let read = super::read(dir, &[])?;
        let Figures::Replay(replay) = read.figures else {
            unreachable!("the figures of a replay were read");
        };
        Ok(Self {
            requests: replay.requests.into_iter().map(Request::from).collect(),
            theoretical_cache_hit_rate: replay.theoretical_cache_hit_rate,
            server_metrics: ServerMetrics {
                metrics: replay.server_metrics,
            },
            kv_cache_tokens: None,
            audit: Some(read.details).filter(Value::is_object),
            dataset: replay.dataset,
            marks: Marks {
                simulated: read.simulated,
                quick: read.quick,
            },
        })
    }

    /// Takes `kv_cache_tokens` from the logs of vLLM or SGLang workers, where they state it.
    pub fn read_worker_logs(&mut self, logs: &[PathBuf]) {
        self.kv_cache_tokens = kv_cache_tokens(logs);
    }
}

impl Record {
    /// The record of a replay that was read from the files of `client`. `power` is empty where none was sampled.
    #[deprecated(note = "`Record::measured` takes what `agentic::read` gives")]
    pub fn agentic(
        setup: &Setup,
        conc: u32,
        client: &str,
        replay: &Replay,
        power: &[NodeSamples],
    ) -> Result<Self> {
        let mut figures = measurement::Replay::default();
        figures.requests = replay.requests.iter().map(Request::to_current).collect();
        figures.theoretical_cache_hit_rate = replay.theoretical_cache_hit_rate;
        figures.server_metrics = replay.server_metrics.metrics.clone();
        figures.kv_cache_tokens = replay.kv_cache_tokens;
        figures.dataset = replay.dataset.clone();
        let mut measurement = Measurement::new(Figures::Replay(figures));
        measurement.details = replay.audit.clone().unwrap_or_default();
        measurement.audit = measurement::Audit::from_json(&measurement.details);
        measurement.simulated = replay.marks.simulated;
        measurement.quick = replay.marks.quick;
        Self::measured(setup, conc, client, &measurement, power)
    }
}

// A copy, since cargo-semver-checks takes a re-export from another crate for a removal.
/// One request of a replay. It deserializes from a line of aiperf's `profile_export.jsonl`.
#[deprecated(note = "use `infersweep_measurement::Request`, which has the same fields")]
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "measurement::Request")]
#[non_exhaustive]
pub struct Request {
    /// Whether it was sent before the measurement.
    pub warmup: bool,
    /// The kind of error, if it failed.
    pub error: Option<String>,
    /// When it was sent, in Unix nanoseconds.
    pub start_ns: Option<u64>,
    /// When its reply ended, in Unix nanoseconds.
    pub end_ns: Option<u64>,
    /// Milliseconds to the first token.
    pub ttft_ms: Option<f64>,
    /// Milliseconds to the last token.
    pub latency_ms: Option<f64>,
    /// Milliseconds per token from the first token to the last.
    pub itl_ms: Option<f64>,
    /// Milliseconds per token from the first token to the end of the reply.
    pub full_response_itl_ms: Option<f64>,
    /// Tokens in.
    pub input_tokens: Option<u32>,
    /// Tokens out.
    pub output_tokens: Option<u32>,
    /// The tokens out that the trace recorded.
    pub expected_output_tokens: Option<u32>,
}

impl From<measurement::Request> for Request {
    fn from(request: measurement::Request) -> Self {
        Self {
            warmup: request.warmup,
            error: request.error,
            start_ns: request.start_ns,
            end_ns: request.end_ns,
            ttft_ms: request.ttft_ms,
            latency_ms: request.latency_ms,
            itl_ms: request.itl_ms,
            full_response_itl_ms: request.full_response_itl_ms,
            input_tokens: request.input_tokens,
            output_tokens: request.output_tokens,
            expected_output_tokens: request.expected_output_tokens,
        }
    }
}

impl Request {
    fn to_current(&self) -> measurement::Request {
        let mut request = measurement::Request::default();
        request.warmup = self.warmup;
        request.error = self.error.clone();
        request.start_ns = self.start_ns;
        request.end_ns = self.end_ns;
        request.ttft_ms = self.ttft_ms;
        request.latency_ms = self.latency_ms;
        request.itl_ms = self.itl_ms;
        request.full_response_itl_ms = self.full_response_itl_ms;
        request.input_tokens = self.input_tokens;
        request.output_tokens = self.output_tokens;
        request.expected_output_tokens = self.expected_output_tokens;
        request
    }
}
