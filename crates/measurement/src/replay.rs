//! What a replay of traces measured.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::Request;

/// A replay of traces. InferenceX's figures are taken from its requests.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Replay {
    /// Every request, warm-ups and failures included.
    pub requests: Vec<Request>,
    /// The share of prompt blocks that had been sent before, from 0 to 1.
    pub theoretical_cache_hit_rate: Option<f64>,
    /// What the engines' Prometheus endpoints showed.
    pub server_metrics: ServerMetrics,
    /// The tokens that the workers' KV caches hold, if their logs say. It replaces the figure in
    /// `server_metrics`.
    pub kv_cache_tokens: Option<u64>,
    /// Where the traces came from, as the record is to state it.
    pub dataset: Option<Value>,
}

/// The series of each Prometheus metric. A counter's name is without its `_total`.
pub type ServerMetrics = BTreeMap<String, Vec<Series>>;

/// One Prometheus series, summarised over a measurement. It serializes as aiperf writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Series {
    /// Where it was read.
    pub endpoint_url: Option<String>,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// A counter's increase as `total`, a histogram's as `sum` and `count`, or a gauge's `avg` and
    /// `max`.
    pub stats: BTreeMap<String, f64>,
}
