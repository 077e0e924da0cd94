//! Eval scores as the rows of `agg_eval_all.json`.

mod collect;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use infersweep_config_model::{Size, Sizes};
use infersweep_eval::{Shortfall, Thresholds, judge_scores};
use infersweep_source::Loose;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use collect::collect_evals;

use crate::fields::OURS;
use crate::provenance::Provenance;
use crate::setup::{name_of_labels, params_of, sizes_of, with_params};
use crate::{Error, Layout, Marks, Pool, Result, Reused, files};

/// One task's score on one deployment, with InferenceX's field names. `tp` and `ep` are a
/// single-node job's, and a multi-node job's prefill workers'.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(
    missing_docs,
    reason = "the fields that aren't documented are the labels of a record"
)]
#[non_exhaustive]
pub struct EvalRow {
    pub is_multinode: bool,
    pub model_prefix: String,
    pub model: String,
    /// The runner type, in upper case.
    pub hw: String,
    pub framework: String,
    pub precision: String,
    pub spec_decoding: String,
    pub isl: u32,
    pub osl: u32,
    pub tp: u32,
    pub ep: u32,
    pub prefill_tp: u32,
    pub prefill_ep: u32,
    pub prefill_num_workers: u32,
    pub decode_tp: u32,
    pub decode_ep: u32,
    pub decode_num_workers: u32,
    pub conc: u32,
    /// `true`, `false`, or where the roles differ `prefill=…,decode=…`.
    pub dp_attention: String,
    pub prefill_dp_attention: String,
    pub decode_dp_attention: String,
    pub task: String,
    /// The score under the strict filter; each `_se` is a standard error.
    pub em_strict: Option<f64>,
    pub em_strict_se: Option<f64>,
    /// The score under the flexible filter.
    pub em_flexible: Option<f64>,
    pub em_flexible_se: Option<f64>,
    /// The questions asked.
    pub n_eff: Option<u64>,
    /// The result file that the row was made from.
    pub source: String,
    /// The headline score: the strict one where there is one.
    pub score: Option<f64>,
    /// `em_strict`, `accuracy` or `em_flexible`.
    pub score_name: Option<String>,
    pub score_se: Option<f64>,
    /// Whether the score is real.
    #[serde(flatten)]
    pub marks: Marks,
    /// Where in a run the row comes from.
    #[serde(
        rename = "infersweep",
        default,
        skip_serializing_if = "EvalOrigin::is_unknown"
    )]
    pub origin: EvalOrigin,
}

/// What infersweep knows of an eval, and InferenceX's row has no field for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EvalOrigin {
    /// The key of the master config.
    pub config: Option<String>,
    /// The job's folder.
    pub job: Option<String>,
    /// The settings in which its set-up differs from the other variants of its recipe.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, Value>,
    /// The group that its task is a part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// When it was scored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date: Option<Timestamp>,
    /// Set if an earlier run scored it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused: Option<Reused>,
    /// The parallel sizes that InferenceX's row has no field for, by their names in a record.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    sizes: BTreeMap<String, u32>,
    /// The scores that the row's fields can't hold, by filter. One that is no number is null.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    other_scores: BTreeMap<String, Value>,
}

impl EvalOrigin {
    fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

impl EvalRow {
    /// Reads an `agg_eval_all.json` of any version.
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        let json: Value = files::json(path)?;
        let rows = json
            .as_array()
            .filter(|rows| rows.iter().all(|row| row["task"].is_string()));
        let rows = rows
            .ok_or_else(|| Error::content(path, "not a list of eval rows, each with a `task`"))?;
        Ok(rows.iter().map(Self::of_fields).collect())
    }

    /// From a row, or from a `meta_env.json`, which has a row's labels and no scores.
    pub(crate) fn of_fields(fields: &Value) -> Self {
        let Provenance { date, reused, .. } = Provenance::of_record(fields);
        let word = |keys: &[&str]| keys.iter().find_map(|key| fields[*key].word());
        let label = |keys: &[&str]| word(keys).unwrap_or_else(|| "unknown".into());
        let size = |keys: &[&str]| {
            keys.iter()
                .find_map(|key| fields[*key].count())
                .unwrap_or(1)
        };
        let count = |key: &str| fields[key].count().unwrap_or(0);
        let attention = |key: &str| {
            word(&[key, "dp_attention"])
                .unwrap_or_else(|| "none".into())
                .to_lowercase()
        };
        let is_multinode = fields["is_multinode"].flag().unwrap_or(false);
        let (prefill, decode) = (
            attention("prefill_dp_attention"),
            attention("decode_dp_attention"),
        );
        Self {
            is_multinode,
            model_prefix: label(&["infmax_model_prefix", "model_prefix"]),
            model: label(&["model"]),
            hw: label(&["hw"]).to_uppercase(),
            framework: label(&["framework"]).to_lowercase(),
            precision: label(&["precision"]).to_lowercase(),
            spec_decoding: label(&["spec_decoding"]),
            isl: count("isl"),
            osl: count("osl"),
            tp: size(&["tp", "prefill_tp"]),
            ep: size(&["ep", "prefill_ep"]),
            prefill_tp: size(&["prefill_tp", "tp"]),
            prefill_ep: size(&["prefill_ep", "ep"]),
            prefill_num_workers: size(&["prefill_num_workers"]),
            decode_tp: size(&["decode_tp", "tp"]),
            decode_ep: size(&["decode_ep", "ep"]),
            decode_num_workers: size(&["decode_num_workers"]),
            conc: count("conc"),
            dp_attention: match (is_multinode, prefill == decode) {
                (false, _) => attention("dp_attention"),
                (true, true) => prefill.clone(),
                (true, false) => format!("prefill={prefill},decode={decode}"),
            },
            prefill_dp_attention: prefill,
            decode_dp_attention: decode,
            task: label(&["task"]),
            em_strict: fields["em_strict"].number(),
            em_strict_se: fields["em_strict_se"].number(),
            em_flexible: fields["em_flexible"].number(),
            em_flexible_se: fields["em_flexible_se"].number(),
            n_eff: fields["n_eff"].count(),
            source: word(&["source"]).unwrap_or_default(),
            score: fields["score"].number(),
            score_name: word(&["score_name"]),
            score_se: fields["score_se"].number(),
            marks: Marks::of_file(fields),
            origin: EvalOrigin {
                config: fields[OURS]["config"].word(),
                job: fields[OURS]["job"].word(),
                params: params_of(fields),
                group: fields[OURS]["group"].word(),
                date,
                reused,
                sizes: other_sizes(fields, is_multinode),
                other_scores: other_scores(fields),
            },
        }
    }

    /// Each score with its standard error. One that is no number is NaN.
    fn scores(&self) -> impl Iterator<Item = (f64, Option<f64>)> {
        let own = [
            (self.score, self.score_se),
            (self.em_strict, self.em_strict_se),
            (self.em_flexible, self.em_flexible_se),
        ];
        let others = self.origin.other_scores.values();
        (own.into_iter()
            .filter_map(|(score, error)| Some((score?, error))))
        .chain(others.map(|score| (score.number().unwrap_or(f64::NAN), None)))
    }

    /// The lowest of the row's scores, with its standard error.
    pub fn lowest(&self) -> Option<(f64, Option<f64>)> {
        let numbers = self.scores().filter(|(score, _)| !score.is_nan());
        numbers.min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// What every filter must reach by `thresholds`: 0 for a task that only its group answers for.
    pub fn threshold(&self, thresholds: &Thresholds) -> f64 {
        let group = self.origin.group.as_deref();
        let threshold = thresholds.applying_to(Some(&self.model_prefix), &self.task, group);
        threshold.map_or(0.0, |threshold| threshold.value)
    }

    /// Why the row does not pass `threshold`, if it doesn't.
    pub fn shortfall(&self, threshold: f64) -> Option<Shortfall> {
        let scores = self.scores().map(|(score, _)| score);
        judge_scores(scores, self.n_eff, threshold).err()
    }

    /// The config's key, or for InferenceX's own files one made of the labels.
    pub fn name(&self) -> String {
        if let Some(config) = &self.origin.config {
            return config.clone();
        }
        let model = match self.model_prefix.as_str() {
            "unknown" => &self.model,
            prefix => prefix,
        };
        let hardware = self.hw.to_lowercase();
        name_of_labels(
            model,
            &self.precision,
            &hardware,
            &self.framework,
            &self.spec_decoding,
        )
    }

    /// Its topology and params, for people. An eval of a bare URL has only the default sizes.
    pub(crate) fn deployment(&self) -> String {
        let layout = self.layout();
        let is_known = self.hw != "UNKNOWN" || layout.gpus() > 1;
        let topology = is_known.then(|| layout.to_string());
        with_params(topology.unwrap_or_default(), &self.origin.params)
    }

    /// The workers, as far as a row describes them.
    pub fn layout(&self) -> Layout {
        let pool = |prefix: &str, workers, tp, ep, attention: &str| {
            let sizes = Sizes::from_fn(attention == "true", |size| match size {
                Size::Tp => Some(tp),
                Size::Ep => Some(ep),
                other => self.origin.sizes.get(&other.field(prefix)).copied(),
            });
            Pool::new(workers, sizes)
        };
        if !self.is_multinode {
            return Layout::Single(pool("", 1, self.tp, self.ep, &self.dp_attention));
        }
        Layout::multi(
            pool(
                "prefill_",
                self.prefill_num_workers,
                self.prefill_tp,
                self.prefill_ep,
                &self.prefill_dp_attention,
            ),
            pool(
                "decode_",
                self.decode_num_workers,
                self.decode_tp,
                self.decode_ep,
                &self.decode_dp_attention,
            ),
        )
    }
}

/// The sizes above 1 other than TP and EP: from a `meta_env.json`, or from a row that we wrote.
fn other_sizes(fields: &Value, is_multinode: bool) -> BTreeMap<String, u32> {
    let mut sizes = BTreeMap::deserialize(&fields[OURS]["sizes"]).unwrap_or_default();
    let prefixes: &[&str] = match is_multinode {
        true => &["prefill_", "decode_"],
        false => &[""],
    };
    for prefix in prefixes {
        let stated = sizes_of(fields, prefix).stated();
        let others =
            stated.filter(|(size, value)| !matches!(size, Size::Tp | Size::Ep) && *value > 1);
        sizes.extend(others.map(|(size, value)| (size.field(prefix), value)));
    }
    sizes
}

/// Those that we stored, and the row's own where they hold something other than a number.
fn other_scores(fields: &Value) -> BTreeMap<String, Value> {
    let mut scores = BTreeMap::deserialize(&fields[OURS]["other_scores"]).unwrap_or_default();
    let unreadable = ["em_strict", "em_flexible", "score"]
        .into_iter()
        .filter(|key| !fields[key].is_null() && fields[key].number().is_none());
    scores.extend(unreadable.map(|key| (key.to_owned(), Value::Null)));
    scores
}

/// An eval and the score that it had to reach.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JudgedEval {
    /// The eval.
    pub row: EvalRow,
    /// What every filter must reach.
    pub threshold: f64,
    /// The folder that the row's `source` is relative to.
    pub(crate) base: PathBuf,
}

impl JudgedEval {
    /// Whether there is a score, and every filter reached the threshold.
    pub fn passed(&self) -> bool {
        self.shortfall().is_none()
    }

    /// Why it did not pass.
    pub fn shortfall(&self) -> Option<Shortfall> {
        self.row.shortfall(self.threshold)
    }
}
