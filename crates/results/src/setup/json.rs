//! A set-up as the fields of InferenceX's files.

use std::collections::BTreeMap;

use infersweep_config_model::Sizes;
use infersweep_source::Loose;
use serde_json::{Value, json};

use super::{Component, Layout, Marks, Pool, Setup, Workload};
use crate::fields::{OURS, Object, object};

const AGENTIC: &str = "agentic-coding";

impl Setup {
    /// The fields of a record that say what was measured.
    pub(crate) fn record_fields(&self, conc: u32) -> Object {
        let mut fields = object(json!({
            "hw": self.hardware, "conc": conc, "image": self.image, "model": self.model,
            "infmax_model_prefix": self.model_prefix, "framework": self.framework,
            "precision": self.precision, "spec_decoding": self.spec_decoding,
            "disagg": self.disagg, "recipe_fingerprint": self.recipe_fingerprint,
        }));
        fields.extend(object(json!(self.marks)));
        let workload = match &self.workload {
            Workload::Fixed { isl, osl } => json!({"isl": isl, "osl": osl}),
            Workload::Agentic {
                kv_offloading,
                kv_offload_backend,
                cpu_dram_gb,
            } => json!({
                "scenario_type": AGENTIC, "kv_offloading": kv_offloading,
                "kv_offload_backend": kv_offload_backend, "allocated_cpu_dram_gb": cpu_dram_gb,
            }),
        };
        fields.extend(object(workload));
        if let Some(router) = &self.router {
            fields.insert("router".into(), json!(router));
        }
        if let Some(how) = &self.kv_p2p_transfer {
            fields.insert("kv_p2p_transfer".into(), json!(how));
        }
        fields.insert("is_multinode".into(), json!(self.layout.is_multinode()));
        let quoted = |flag: bool| json!(flag.to_string());
        let put_sizes = |fields: &mut Object, prefix: &str, sizes: Sizes| {
            fields.extend(sizes.fields(prefix));
            fields.insert(format!("{prefix}dp_attention"), quoted(sizes.dp_attention));
        };
        match &self.layout {
            Layout::Single(pool) => put_sizes(&mut fields, "", pool.sizes()),
            Layout::Multi { prefill, decode } => {
                if self.workload.is_agentic() {
                    let (p, d) = (prefill.sizes(), decode.sizes());
                    let both = json!({
                        "tp": p.tp.saturating_add(d.tp), "ep": p.ep.max(d.ep),
                        "dp_attention": quoted(p.dp_attention || d.dp_attention),
                    });
                    fields.extend(object(both));
                }
                for (role, pool) in [("prefill", prefill), ("decode", decode)] {
                    put_sizes(&mut fields, &format!("{role}_"), pool.sizes());
                    fields.insert(format!("{role}_num_workers"), json!(pool.workers));
                    fields.insert(format!("num_{role}_gpu"), json!(pool.gpus));
                    if let Some(hardware) = &pool.hardware {
                        fields.insert(format!("{role}_hw"), json!(hardware));
                    }
                }
            }
        }
        fields
    }

    /// The content of the `meta_env.json` that lies beside an eval's results.
    pub fn eval_meta(&self, conc: u32) -> serde_json::Map<String, Value> {
        let (prefill, decode) = match &self.layout {
            Layout::Single(pool) => (pool, pool),
            Layout::Multi { prefill, decode } => (prefill, decode),
        };
        let mut fields = object(json!({
            "is_multinode": self.layout.is_multinode(),
            "framework": self.framework, "precision": self.precision,
            "spec_decoding": self.spec_decoding, "recipe_fingerprint": self.recipe_fingerprint,
            "conc": conc,
        }));
        fields.extend(prefill.sizes().fields(""));
        for (role, pool) in [("prefill_", prefill), ("decode_", decode)] {
            fields.extend(pool.sizes().fields(role));
            fields.insert(format!("{role}num_workers"), json!(pool.workers));
        }
        let (isl, osl) = self.workload.lengths().unwrap_or_default();
        let labels = json!({
            "model": self.model, "infmax_model_prefix": self.model_prefix, "hw": self.hardware,
            "isl": isl.to_string(), "osl": osl.to_string(),
        });
        fields.extend(object(labels));
        fields.extend(object(json!(self.marks)));
        let ours = self.our_fields();
        if !ours.is_empty() {
            fields.insert(OURS.into(), ours.into());
        }
        fields
    }

    /// Its labels that InferenceX has no field for.
    pub(crate) fn our_fields(&self) -> Object {
        let mut ours = Object::new();
        if let Some(config) = &self.config {
            ours.insert("config".into(), json!(config));
        }
        if !self.params.is_empty() {
            ours.insert("params".into(), json!(self.params));
        }
        ours
    }

    /// Reads a record of any version, or names the field that it lacks.
    pub(crate) fn of_record(row: &Value) -> Result<Self, String> {
        let word = |key: &str| row[key].word();
        let need = |key: &str| {
            row[key]
                .count()
                .ok_or_else(|| format!("`{key}` is not a whole number"))
        };
        let component = |key: &str| {
            let name = row[key]["name"].word().or_else(|| word(key))?;
            Some(Component::new(name, row[key]["version"].word()))
        };
        // It is empty in the record of an endpoint.
        let hardware = row.get("hw").filter(|hw| !hw.is_null());
        let hardware = hardware
            .ok_or("`hw` is missing")?
            .word()
            .unwrap_or_default();
        let workload = if word("scenario_type").as_deref() == Some(AGENTIC) {
            Workload::Agentic {
                kv_offloading: word("kv_offloading").unwrap_or_else(|| "none".into()),
                kv_offload_backend: component("kv_offload_backend"),
                cpu_dram_gb: row["allocated_cpu_dram_gb"].count().unwrap_or(0),
            }
        } else {
            Workload::Fixed {
                isl: need("isl")?,
                osl: need("osl")?,
            }
        };
        let layout = if row["is_multinode"]
            .flag()
            .unwrap_or(row.get("prefill_tp").is_some())
        {
            need("prefill_tp")?;
            Layout::multi(Pool::of_row(row, "prefill"), Pool::of_row(row, "decode"))
        } else {
            need("tp")?;
            let stated = Pool::new(1, sizes_of(row, ""));
            Layout::Single(Pool {
                workers: row[OURS]["workers"].count().unwrap_or(stated.workers),
                gpus: row[OURS]["gpus"].count().unwrap_or(stated.gpus),
                ..stated
            })
        };
        let model = word("model").unwrap_or_default();
        Ok(Self {
            config: row[OURS]["config"].word(),
            hardware,
            image: word("image").unwrap_or_default(),
            model_prefix: word("infmax_model_prefix").unwrap_or_else(|| model.clone()),
            model,
            framework: word("framework").unwrap_or_default(),
            precision: word("precision").unwrap_or_default(),
            spec_decoding: word("spec_decoding").unwrap_or_else(|| "none".into()),
            disagg: row["disagg"].flag().unwrap_or(false),
            recipe_fingerprint: word("recipe_fingerprint").unwrap_or_default(),
            router: component("router"),
            kv_p2p_transfer: word("kv_p2p_transfer"),
            workload,
            layout,
            marks: Marks::of_file(row),
            params: params_of(row),
        })
    }
}

impl Pool {
    fn of_row(row: &Value, role: &str) -> Self {
        let workers = row[format!("{role}_num_workers")].count().unwrap_or(1);
        let stated = Self::new(workers, sizes_of(row, &format!("{role}_")));
        Self {
            gpus: row[format!("num_{role}_gpu")]
                .count()
                .unwrap_or(stated.gpus),
            hardware: row[format!("{role}_hw")].word(),
            ..stated
        }
    }
}

/// The sizes in the fields of `row` whose names start with `prefix`.
pub(crate) fn sizes_of(row: &Value, prefix: &str) -> Sizes {
    let attention = row[format!("{prefix}dp_attention")].flag();
    Sizes::from_fn(attention.unwrap_or(false), |size| {
        row[size.field(prefix)].count()
    })
}

pub(crate) fn params_of(row: &Value) -> BTreeMap<String, Value> {
    let params = row[OURS]["params"].as_object().cloned();
    params.into_iter().flatten().collect()
}
