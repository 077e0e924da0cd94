//! GPU power: sampling it, reading samples, and energy per token.
//!
//! A figure is given only if every GPU was sampled over the whole of the benchmark. Otherwise the
//! record says `power_valid: 0` and has none, and a validation file has the reasons.

mod accumulator;
mod dcgm;
mod reasons;
mod sampler;
mod series;
mod smi;
mod window;

use std::path::{Path, PathBuf};
use std::time::Duration;

use infersweep_measurement::TimeSeries;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use dcgm::Package;
pub use sampler::PowerSampler;
pub(crate) use window::Window;

use crate::fields::{Object, object, rounded};
use crate::{Layout, Result, Role, files};
use reasons::Reasons;
use sampler::unix_now;
use series::{MAX_GAP, Series};
use smi::Telemetry;
use window::Energy;

const METHOD: &str = "per_device_trapezoidal_with_linear_boundary_interpolation";

/// The power samples of one node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeSamples {
    /// What a [`PowerSampler`], `nvidia-smi` or `amd-smi` wrote.
    pub file: PathBuf,
    /// The indices of the GPUs that the deployment uses. Other GPUs are left out.
    pub gpus: Vec<(u32, Role)>,
}

/// The verdict on a point's samples.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Power {
    pub(crate) reasons: Reasons,
    /// Empty unless the samples are valid.
    metrics: Vec<(&'static str, f64)>,
    /// The rest of the validation file.
    evidence: Value,
    /// The samples of each GPU, where a run took them.
    samples: Vec<Series>,
}

impl Power {
    /// `energy` has each GPU's joules, and its role where roles are reported.
    fn judge(
        window: &Window,
        found: &Reasons,
        energy: &[(Option<Role>, f64)],
        evidence: Value,
    ) -> Self {
        let mut reasons = window.reasons.clone();
        reasons.add_all(found);
        let of = |role: Option<Role>| {
            let chosen = energy.iter().filter(|gpu| role.is_none() || gpu.0 == role);
            chosen.fold(Energy::default(), |sum, gpu| Energy {
                joules: sum.joules + gpu.1,
                gpus: sum.gpus + 1,
            })
        };
        let mut metrics = match &window.span {
            Some(span) if reasons.is_empty() => {
                span.metrics(of(None), of(Some(Role::Prefill)), of(Some(Role::Decode)))
            }
            _ => Vec::new(),
        };
        if metrics.iter().any(|(_, value)| !value.is_finite()) {
            reasons.add("non_finite_power_metric");
            metrics.clear();
        }
        let mut fields =
            object(json!({"benchmark_window": window.span, "integration_method": METHOD}));
        fields.extend(object(evidence));
        Self {
            reasons,
            metrics,
            evidence: fields.into(),
            samples: Vec::new(),
        }
    }

    /// The watts of all GPUs together in each step of `series`. Empty unless the samples are valid.
    pub(crate) fn watts(&self, window: &Window, series: &TimeSeries) -> Vec<Option<f32>> {
        let Some(span) = window.span.as_ref().filter(|_| self.reasons.is_empty()) else {
            return Vec::new();
        };
        let in_step = |step: usize| {
            let start = span.start + step as f64 * series.step_s;
            let end = span.end.min(start + series.step_s);
            let joules = self
                .samples
                .iter()
                .map(|gpu| Some(gpu.integrate(start, end)?.joules));
            TimeSeries::rounded(joules.sum::<Option<f64>>()? / (end - start))
        };
        (0..series.output_rate.len()).map(in_step).collect()
    }

    /// From one `nvidia-smi` or `amd-smi` file that must hold exactly `gpus` GPUs.
    pub(crate) fn of_smi_file(dir: &Path, file: &Path, window: &Window, gpus: u32) -> Self {
        let path = dir.join(file);
        let telemetry = window
            .span
            .as_ref()
            .map(|span| Telemetry::read(&path, span.near(), None));
        let (reasons, joules, mut evidence) = telemetry.unwrap_or_default().integrate(window, gpus);
        evidence["telemetry_source"] = json!(file.to_string_lossy());
        evidence["accumulator_check"] = accumulator::check(&path);
        let energy: Vec<_> = joules.into_values().map(|joules| (None, joules)).collect();
        Self::judge(window, &reasons, &energy, evidence)
    }

    pub(crate) fn record_fields(&self) -> Object {
        let mut fields = unmeasured();
        fields.insert(
            "power_valid".into(),
            json!(u8::from(self.reasons.is_empty())),
        );
        for &(name, value) in &self.metrics {
            let decimals = if name.ends_with("_w") || name.ends_with("_j") {
                3
            } else {
                6
            };
            fields.insert(name.into(), json!(rounded(value, decimals)));
        }
        fields
    }

    /// Writes the validation file for the raw result named `result`.
    pub(crate) fn write(&self, path: &Path, result: &str) -> Result<()> {
        let mut fields = object(json!({
            "schema_version": 1, "power_valid": self.reasons.is_empty(),
            "reasons": *self.reasons, "benchmark_result": result,
        }));
        fields.extend(object(self.evidence.clone()));
        let metrics = self
            .metrics
            .iter()
            .map(|&(name, value)| (name, rounded(value, 6)));
        fields.insert("metrics".into(), metrics.collect());
        files::write_json(path, &fields)
    }
}

/// The power fields of a record without a figure.
pub(crate) fn unmeasured() -> Object {
    object(json!({"power_metric_schema_version": 2, "power_valid": 0}))
}

/// From the samplers of a run, which may still be writing.
pub(crate) fn of_nodes(nodes: &[NodeSamples], window: &Window, layout: &Layout) -> Option<Power> {
    let used: Vec<_> = nodes.iter().filter(|node| !node.gpus.is_empty()).collect();
    if used.is_empty() {
        return None;
    }
    let (mut all, mut roles) = (Telemetry::default(), indexmap::IndexMap::new());
    for (number, node) in used.iter().enumerate() {
        let id = |index: &str| {
            if used.len() > 1 {
                format!("node{number}/{index}")
            } else {
                index.to_owned()
            }
        };
        roles.extend(
            node.gpus
                .iter()
                .map(|(index, role)| (id(&index.to_string()), *role)),
        );
        if let Some(span) = &window.span {
            let telemetry = once_closed(node, span);
            all.reasons.add_all(&telemetry.reasons);
            all.gpus.extend(
                telemetry
                    .gpus
                    .into_iter()
                    .map(|(index, series)| (id(&index), series)),
            );
        }
    }
    let samples = all.gpus.values().cloned().collect();
    let (reasons, joules, mut evidence) = all.integrate(window, layout.gpus());
    evidence["telemetry_source"] = used
        .iter()
        .map(|node| node.file.to_string_lossy())
        .collect();
    evidence["per_gpu_role"] = json!(roles);
    let energy: Vec<_> = joules
        .iter()
        .map(|(id, joules)| (roles.get(id).copied(), *joules))
        .collect();
    Some(Power {
        samples,
        ..Power::judge(window, &reasons, &energy, evidence)
    })
}

/// Reads a node's samples once they reach past the window, or no valid sample can still come.
fn once_closed(node: &NodeSamples, span: &window::Span) -> Telemetry {
    let indices: Vec<_> = node
        .gpus
        .iter()
        .map(|(index, _)| index.to_string())
        .collect();
    loop {
        let telemetry = Telemetry::read(&node.file, span.near(), Some(&indices));
        let open = telemetry
            .gpus
            .values()
            .any(|series| series.last_time() < Some(span.end));
        if !open || !(0.0..MAX_GAP).contains(&(unix_now() - span.end)) {
            return telemetry;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
