//! `manifest.json`: what the collector meant to sample, and how it ended.

use std::collections::{BTreeMap, BTreeSet};

use infersweep_source::Loose;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Layout, Role};

pub(super) const CLOCK: &str = "head_node_unix_clock";

/// Reasons that contradict a complete collection.
const FATAL: [&str; 5] = [
    "exporter_exited",
    "collector_exception",
    "collector_interrupted",
    "collector_join_timeout",
    "benchmark_child_reap_timeout",
];

/// Reasons that do so only where power was required.
const AT_START: [&str; 3] = [
    "exporter_startup_timeout",
    "exporter_launch_failed",
    "endpoint_resolution_failed",
];

#[derive(Deserialize)]
pub(super) struct Manifest {
    #[serde(default)]
    pub expected_devices: Vec<Expected>,
    #[serde(default)]
    pub expected_windows: Vec<Benchmark>,
    #[serde(flatten)]
    pub rest: Value,
}

#[derive(Clone, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Gpu {
    pub hostname: String,
    pub gpu_index: u32,
}

#[derive(Deserialize)]
pub(super) struct Expected {
    #[serde(flatten)]
    pub gpu: Gpu,
    assignments: Vec<Assignment>,
}

#[derive(Deserialize, PartialEq)]
struct Assignment {
    worker_role: Role,
    het_group: Option<u32>,
}

#[derive(Clone, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Benchmark {
    pub benchmark_type: String,
    pub concurrency: u32,
}

impl Manifest {
    fn assignments(&self) -> impl Iterator<Item = (&Gpu, &Assignment)> {
        self.expected_devices
            .iter()
            .filter_map(|device| Some((&device.gpu, device.assignments.first()?)))
    }

    pub fn roles(&self) -> impl Iterator<Item = (&Gpu, Role)> {
        self.assignments()
            .map(|(gpu, assignment)| (gpu, assignment.worker_role))
    }

    /// Where the manifest breaks version 1 of its format, or contradicts itself.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        let constants = json!({
            "schema_version": 1, "producer": "srt-slurm.dcgm-power",
            "source_metric": "DCGM_FI_DEV_POWER_USAGE", "unit": "W",
            "power_scope": "gpu_device_board_as_reported_by_dcgm", "timestamp_source": CLOCK,
            "status": "complete",
        });
        for (key, expected) in constants.fields() {
            if self.rest[key] != *expected {
                faults.push(format!("{key} is {}, not {expected}", self.rest[key]));
            }
        }
        let mut need = |keys: &[&str], kind: &str, fits: fn(&Value) -> bool| {
            let unfit = keys.iter().filter(|key| !fits(&self.rest[**key]));
            faults.extend(unfit.map(|key| format!("{key} must be {kind}")));
        };
        need(
            &["started_at_unix", "stopped_at_unix"],
            "a number",
            Value::is_number,
        );
        need(
            &["sample_interval_seconds", "request_timeout_seconds"],
            "above 0",
            |value| value.as_f64() > Some(0.0),
        );
        need(
            &["scrape_count", "sample_row_count"],
            "a count",
            Value::is_u64,
        );
        need(&["required"], "true or false", Value::is_boolean);
        need(&["reason_codes"], "a list of words", |value| {
            value
                .as_array()
                .is_some_and(|codes| codes.iter().all(Value::is_string))
        });
        need(
            &["dcgm_exporter"],
            "an object that names its image",
            |value| {
                value["container_image_resolved"]
                    .as_str()
                    .is_some_and(|image| !image.is_empty())
            },
        );
        let codes = self.rest["reason_codes"].items().iter();
        for code in codes.filter_map(Value::as_str) {
            if FATAL.contains(&code) || (self.rest["required"] == true && AT_START.contains(&code))
            {
                faults.push(format!(
                    "the collection is called complete, but ended with {code}"
                ));
            }
        }

        let mut groups = BTreeMap::new();
        for Expected { gpu, assignments } in &self.expected_devices {
            let agreed = assignments.first().is_some_and(|first| {
                assignments.iter().all(|other| other == first)
                    && *groups.entry(&gpu.hostname).or_insert(first.het_group) == first.het_group
            });
            if !agreed {
                faults.push(format!(
                    "{}/{} has no single role and het group",
                    gpu.hostname, gpu.gpu_index
                ));
            }
        }
        let gpus: BTreeSet<_> = self
            .expected_devices
            .iter()
            .map(|device| &device.gpu)
            .collect();
        if gpus.is_empty() || gpus.len() != self.expected_devices.len() {
            faults.push("expected_devices is empty or repeats a GPU".into());
        }
        let windows: BTreeSet<_> = self.expected_windows.iter().collect();
        if windows.is_empty() || windows.len() != self.expected_windows.len() {
            faults.push("expected_windows is empty or repeats a window".into());
        }
        faults
    }

    /// Where the sampled GPUs are not those that the result is divided by.
    pub fn topology_faults(&self, layout: &Layout) -> Vec<String> {
        let (prefill, decode) = match layout {
            Layout::Multi { prefill, decode } => (prefill.gpus, decode.gpus),
            Layout::Single(pool) => (pool.gpus, 0),
        };
        let mut faults = Vec::new();
        for (role, expected) in [
            (Role::Prefill, prefill),
            (Role::Decode, decode),
            (Role::Agg, 0),
        ] {
            let found = self.roles().filter(|(_, found)| *found == role).count();
            if found != expected as usize {
                faults.push(format!(
                    "{found} GPUs have the role {}, not {expected}",
                    role.as_str()
                ));
            }
        }
        let pairs: BTreeSet<_> = self
            .assignments()
            .map(|(_, it)| (it.worker_role, it.het_group))
            .collect();
        let roles: BTreeSet<_> = pairs.iter().map(|pair| pair.0).collect();
        let groups: BTreeSet<_> = pairs.iter().filter_map(|pair| pair.1).collect();
        if !groups.is_empty() && (roles.len() != pairs.len() || groups.len() != pairs.len()) {
            faults.push("the roles don't each have one het group of their own".into());
        }
        faults
    }
}
