//! srt-slurm's DCGM package: `manifest.json`, `samples.csv` and `windows/*.json`.
//!
//! The package's own verdict is not trusted. It is worked out again from the files, and the two
//! must agree.

mod devices;
mod manifest;
mod windows;

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Power, Reasons, Window};
use crate::{Layout, Role, files};
use devices::Devices;
use manifest::Manifest;
use windows::Windows;

/// Where a package is, and who must have made it.
pub(crate) struct Package<'a> {
    /// What the other paths are relative to.
    pub base: &'a Path,
    pub dir: &'a Path,
    /// What the windows' result paths are relative to.
    pub results: &'a Path,
    /// The commit of srt-slurm.
    pub producer: Option<&'a str>,
}

struct Audit {
    reasons: Reasons,
    failures: Vec<String>,
    energy: Vec<(Option<Role>, f64)>,
    evidence: Value,
}

impl Audit {
    fn fail(&mut self, code: &str, why: String) {
        self.reasons.add(code);
        self.failures.push(why);
    }
}

impl Package<'_> {
    /// The power of the benchmark whose result is `raw`, and which ran during `window`.
    pub(crate) fn power(&self, raw: &Value, window: &Window, layout: &Layout) -> Power {
        let evidence = json!({
            "telemetry_source": self.dir.to_string_lossy(), "selected_window": null,
            "producer": {
                "producer_git_commit": null, "expected_producer_git_commit": self.producer,
                "exporter_image_sha256": null, "stored_publication_valid": null,
                "recomputed_publication_valid": null,
            },
            "expected_gpu_count": 0, "observed_gpu_count": 0, "per_gpu_role": {},
            "per_gpu_max_sample_gap_s": {}, "per_gpu_energy_j": {},
        });
        let mut audit = Audit {
            reasons: Reasons::default(),
            failures: Vec::new(),
            energy: Vec::new(),
            evidence,
        };
        let (dir, manifest) = (
            self.base.join(self.dir),
            self.base.join(self.dir).join("manifest.json"),
        );
        if !dir.is_dir() {
            audit.fail(
                "power_artifacts_missing",
                format!("power dir missing: {}", self.dir.display()),
            );
        } else if !manifest.is_file() {
            audit.fail(
                "manifest_missing",
                format!("{} has no manifest.json", self.dir.display()),
            );
        } else {
            match files::json(&manifest) {
                Ok(manifest) => self.examine(&mut audit, &manifest, raw, layout),
                Err(error) => audit.fail("manifest_malformed", error.to_string()),
            }
        }
        audit.evidence["failures"] = json!(audit.failures);
        Power::judge(window, &audit.reasons, &audit.energy, audit.evidence)
    }

    fn examine(&self, audit: &mut Audit, manifest: &Manifest, raw: &Value, layout: &Layout) {
        let (dir, results) = (self.base.join(self.dir), self.base.join(self.results));
        let made_by = manifest.rest["producer_git_commit"].as_str();
        match self.producer {
            None => audit.fail(
                "producer_pin_missing",
                "POWER_PRODUCER_SHA is not set".into(),
            ),
            Some(pin) if made_by != Some(pin) => {
                let made_by = made_by.unwrap_or("an unknown commit");
                audit.fail(
                    "producer_commit_mismatch",
                    format!("made by {made_by}, not {pin}"),
                );
            }
            Some(_) => {}
        }

        let mut faults = manifest.faults();
        let devices = Devices::read(&dir.join("samples.csv"), manifest, &mut faults);
        let windows = Windows::read(&dir, &results, manifest, &devices, &mut faults);
        let (stored, valid) = (
            manifest.rest["publication_valid"].as_bool(),
            faults.is_empty(),
        );
        faults
            .into_iter()
            .for_each(|fault| audit.fail("package_recompute_invalid", fault));
        if stored != Some(valid) {
            let stored = &manifest.rest["publication_valid"];
            audit.fail(
                "producer_verdict_mismatch",
                format!("publication_valid is {stored}, but should be {valid}"),
            );
        }
        for fault in manifest.topology_faults(layout) {
            audit.fail("topology_env_mismatch", fault);
        }

        let roles: IndexMap<_, _> = manifest
            .roles()
            .map(|(gpu, role)| (devices.label(gpu), role))
            .collect();
        let producer = &mut audit.evidence["producer"];
        producer["producer_git_commit"] = json!(made_by);
        producer["exporter_image_sha256"] =
            manifest.rest["dcgm_exporter"]["container_image_sha256"].clone();
        producer["stored_publication_valid"] = json!(stored);
        producer["recomputed_publication_valid"] = json!(valid);
        audit.evidence["expected_gpu_count"] = json!(manifest.expected_devices.len());
        audit.evidence["observed_gpu_count"] = json!(devices.len());
        audit.evidence["per_gpu_role"] = json!(roles);

        let window = match windows.of_result(raw, &results) {
            Ok(window) => window,
            Err((code, why)) => return audit.fail(code, why),
        };
        audit.evidence["selected_window"] = window.summary();
        if !audit.reasons.is_empty() {
            return;
        }
        for (gpu, role) in manifest.roles() {
            let Some(integral) = devices.integrate(gpu, window.start, window.end) else {
                return audit.fail(
                    "package_recompute_invalid",
                    "the window is not sampled".into(),
                );
            };
            audit.evidence["per_gpu_energy_j"][devices.label(gpu)] = json!(integral.joules);
            audit.evidence["per_gpu_max_sample_gap_s"][devices.label(gpu)] =
                json!(integral.longest_gap);
            audit.energy.push((Some(role), integral.joules));
        }
    }
}
