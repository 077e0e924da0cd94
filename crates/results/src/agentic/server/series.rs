//! Prometheus series, summarized over a replay.

use indexmap::IndexMap;
use infersweep_measurement::{self as measurement, Series};
use infersweep_source::Loose;
use serde::Deserialize;
use serde_json::Value;

use crate::group::group_by;

/// Prometheus series summarized over a replay. It deserializes from aiperf's
/// `server_metrics_export.json`; the default holds none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Export")]
pub struct ServerMetrics {
    pub(crate) metrics: measurement::ServerMetrics,
}

#[derive(Deserialize)]
struct Export {
    #[serde(default)]
    metrics: IndexMap<String, Value>,
}

impl From<Export> for ServerMetrics {
    fn from(export: Export) -> Self {
        let metric = |(name, metric): (String, Value)| {
            let series = metric["series"].items().iter();
            (name, series.map(read_series).collect())
        };
        Self {
            metrics: export.metrics.into_iter().map(metric).collect(),
        }
    }
}

fn read_series(json: &Value) -> Series {
    let fields = |key: &str| json[key].fields();
    let mut series = Series::default();
    series.endpoint_url = json["endpoint_url"].word();
    let labels = fields("labels").filter_map(|(name, value)| Some((name.clone(), value.word()?)));
    series.labels = labels.collect();
    let stats = fields("stats").filter_map(|(name, value)| Some((name.clone(), value.number()?)));
    series.stats = stats.collect();
    series
}

/// A label's value. An empty one is the same as none.
pub(super) fn label(series: &Series, name: &str) -> Option<String> {
    let value = series.labels.get(name);
    value.filter(|value| !value.is_empty()).cloned()
}

/// The series of one metric.
pub(super) struct Metric<'a>(pub Vec<&'a Series>);

impl ServerMetrics {
    pub(super) fn has(&self, prefix: &str) -> bool {
        self.metrics.keys().any(|name| name.starts_with(prefix))
    }

    /// Under the first of `names` that is there. A counter may have kept its `_total`.
    pub(super) fn any_of(&self, names: &[&str]) -> Metric<'_> {
        let find = |name: &&str| {
            self.metrics
                .get(*name)
                .or_else(|| self.metrics.get(&format!("{name}_total")))
        };
        let series = names.iter().find_map(find);
        Metric(series.into_iter().flatten().collect())
    }

    pub(super) fn get(&self, name: &str) -> Metric<'_> {
        self.any_of(&[name])
    }
}

impl<'a> Metric<'a> {
    pub(super) fn values(&self, stats: &[&str]) -> impl Iterator<Item = f64> {
        self.0.iter().filter_map(move |series| {
            stats
                .iter()
                .find_map(|stat| series.stats.get(*stat).copied())
        })
    }

    /// A counter's increase, over all workers.
    pub(super) fn total(&self) -> Option<f64> {
        self.values(&["total", "sum", "max", "avg"])
            .reduce(|a, b| a + b)
    }

    /// A gauge's highest value on any worker.
    pub(super) fn peak(&self) -> Option<f64> {
        self.values(&["max", "avg", "total"]).reduce(f64::max)
    }

    /// A gauge's mean on each worker, added up.
    pub(super) fn summed_mean(&self) -> Option<f64> {
        self.values(&["avg", "max", "total"]).reduce(|a, b| a + b)
    }

    pub(super) fn mean(&self) -> Option<f64> {
        Some(self.summed_mean()? / self.values(&["avg", "max", "total"]).count() as f64)
    }

    /// Series for which `key` gives nothing are left out.
    pub(super) fn split(
        &self,
        key: impl Fn(&Series) -> Option<String>,
    ) -> IndexMap<String, Metric<'a>> {
        let parts = group_by(self.0.iter().copied(), |series| key(series)).into_iter();
        parts
            .filter_map(|(key, series)| Some((key?, Metric(series))))
            .collect()
    }

    pub(super) fn totals_by(&self, name: &str) -> IndexMap<String, f64> {
        let parts = self.split(|series| label(series, name));
        parts
            .into_iter()
            .filter_map(|(key, part)| Some((key, part.total()?)))
            .collect()
    }
}
