//! The engine's own figures: `server_metrics`.

mod engines;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::metrics::Profile;
use crate::fields::Loose;

/// Prometheus series summarized over a replay. It deserializes from aiperf's
/// `server_metrics_export.json`; the default holds none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct ServerMetrics {
    #[serde(default)]
    metrics: IndexMap<String, Value>,
}

/// The series of one metric.
struct Metric<'a>(Vec<&'a Value>);

impl ServerMetrics {
    fn has(&self, prefix: &str) -> bool {
        self.metrics.keys().any(|name| name.starts_with(prefix))
    }

    /// Under the first of `names` that is there. A counter may have kept its `_total`.
    fn any_of(&self, names: &[&str]) -> Metric<'_> {
        let find = |name: &&str| {
            self.metrics
                .get(*name)
                .or_else(|| self.metrics.get(&format!("{name}_total")))
        };
        let series = names
            .iter()
            .find_map(find)
            .and_then(|metric| metric["series"].as_array());
        Metric(series.into_iter().flatten().collect())
    }

    fn get(&self, name: &str) -> Metric<'_> {
        self.any_of(&[name])
    }

    pub(super) fn summary(&self, framework: &str, profile: &Profile) -> Value {
        let mut summary = blank(self.metrics.len());
        // What the client counted stands in for counters that the engine doesn't have.
        summary["tokens"]["prompt_total"] = json!(profile.total(|request| request.input_tokens));
        summary["tokens"]["generation_total"] =
            json!(profile.total(|request| request.output_tokens));
        summary["tokens"]["requests_completed"] = json!(profile.len());
        if !self.metrics.is_empty() {
            engines::read(self, framework, &mut summary);
        }
        summary
    }
}

impl<'a> Metric<'a> {
    fn values(&self, stats: &[&str]) -> impl Iterator<Item = f64> {
        self.0.iter().filter_map(move |series| {
            stats
                .iter()
                .find_map(|stat| series["stats"][*stat].number())
        })
    }

    /// A counter's increase, over all workers.
    fn total(&self) -> Option<f64> {
        self.values(&["total", "sum", "max", "avg"])
            .reduce(|a, b| a + b)
    }

    /// A gauge's highest value on any worker.
    fn peak(&self) -> Option<f64> {
        self.values(&["max", "avg", "total"]).reduce(f64::max)
    }

    /// A gauge's mean on each worker, added up.
    fn summed_mean(&self) -> Option<f64> {
        self.values(&["avg", "max", "total"]).reduce(|a, b| a + b)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.summed_mean()? / self.values(&["avg", "max", "total"]).count() as f64)
    }

    /// Series for which `key` gives nothing are left out.
    fn split(&self, key: impl Fn(&Value) -> Option<String>) -> IndexMap<String, Metric<'a>> {
        let mut parts = IndexMap::new();
        for series in &self.0 {
            if let Some(key) = key(series) {
                parts
                    .entry(key)
                    .or_insert_with(|| Metric(Vec::new()))
                    .0
                    .push(*series);
            }
        }
        parts
    }

    fn totals_by(&self, label: &str) -> IndexMap<String, f64> {
        let parts = self.split(|series| series["labels"][label].word());
        parts
            .into_iter()
            .filter_map(|(key, part)| Some((key, part.total()?)))
            .collect()
    }
}

fn blank(metrics: usize) -> Value {
    let nulls = |names: &str| {
        names
            .split_whitespace()
            .map(|name| (name, Value::Null))
            .collect::<Value>()
    };
    let mut blank = json!({
        "present": metrics > 0, "adapter": "none", "metric_count": metrics,
        "cache": nulls("gpu_cache_hit_rate cpu_cache_hit_rate external_cache_hit_rate
            overall_cache_hit_rate prefix_cache_hits prefix_cache_queries external_prefix_cache_hits
            external_prefix_cache_queries frontend_cache_hit_rate router_kv_hit_rate
            router_shared_cache_hit_rate frontend_cached_tokens frontend_input_tokens"),
        "kv_cache": nulls("gpu_usage_pct gpu_total_tokens cpu_usage_pct cpu_used_tokens cpu_total_tokens"),
        "kv_offload": nulls("bytes_gpu_to_cpu bytes_cpu_to_gpu time_gpu_to_cpu time_cpu_to_gpu
            bandwidth_gpu_to_cpu_bytes_per_second bandwidth_cpu_to_gpu_bytes_per_second"),
        "tokens": {"prompt_by_source": nulls("gpu_cache_hit cpu_or_external_cache_hit computed")},
        "sources": [],
    });
    blank["cache"]["cached_tokens_by_source"] = json!({});
    blank["tokens"]["prompt_by_source"]["raw"] = json!({});
    blank
}
