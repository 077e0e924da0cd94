//! Whether an eval's score moved: question by question where the samples are there.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use infersweep_source::Loose;
use serde::Deserialize;
use serde_json::Value;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};

use super::across::Across;
use crate::group::group_by;
use crate::{JudgedEval, files};

const SIGNIFICANCE: f64 = 0.05;

/// One task on one deployment, before and after.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EvalChange {
    /// Before.
    pub old: JudgedEval,
    /// After.
    pub new: JudgedEval,
    /// The questions whose answer changed, if both sides have their samples.
    pub flips: Option<Flips>,
    /// The chance of so large a difference between equal engines: by McNemar's exact test on
    /// `flips`, else from the two standard errors.
    pub p_value: Option<f64>,
}

/// Of the questions that both sides answered, those that only one got right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flips {
    /// Wrong before, right after.
    pub fixed: u64,
    /// Right before, wrong after.
    pub broken: u64,
}

impl EvalChange {
    fn between(old: &JudgedEval, new: &JudgedEval) -> Self {
        let flips = answers(old).zip(answers(new)).and_then(|(old, new)| {
            let pairs: Vec<_> = old
                .iter()
                .filter_map(|(question, was)| Some((*was, *new.get(question)?)))
                .collect();
            let count = |pair| pairs.iter().filter(|other| **other == pair).count() as u64;
            (!pairs.is_empty()).then(|| Flips {
                fixed: count((false, true)),
                broken: count((true, false)),
            })
        });
        let p_value = flips.map_or_else(|| unpaired(old, new), mcnemar);
        Self {
            old: old.clone(),
            new: new.clone(),
            flips,
            p_value,
        }
    }

    /// The headline scores, before and after.
    pub fn scores(&self) -> Option<(f64, f64)> {
        Some((headline(&self.old)?.0, headline(&self.new)?.0))
    }

    /// Whether the test shows that the difference could be chance.
    pub fn is_noise(&self) -> bool {
        self.p_value.is_some_and(|p| p >= SIGNIFICANCE)
    }

    pub(super) fn newly_fails(&self) -> bool {
        self.old.passed() && !self.new.passed()
    }

    pub(super) fn fell_past(&self, limit: f64) -> bool {
        self.scores()
            .is_some_and(|(old, new)| new < old * (1.0 - limit))
    }

    /// What became of the score, in words.
    pub(super) fn verdict(&self) -> String {
        let word = match self.scores() {
            None => "without a score",
            Some((old, new)) if old == new => "unchanged",
            Some(_) if self.is_noise() => "within noise",
            Some((old, new)) if new < old => "WORSE",
            Some(_) => "better",
        };
        let test = if self.flips.is_some() {
            "paired"
        } else {
            "unpaired: no samples"
        };
        format!(
            "{word} ({test}){}",
            if self.newly_fails() {
                ", and now under its threshold"
            } else {
                ""
            }
        )
    }
}

/// The evals of both sides, and those that only the old side has. Evals that look alike are
/// paired in their order.
pub(super) fn pair(
    old: &[JudgedEval],
    new: &[JudgedEval],
    across: &Across,
) -> (Vec<EvalChange>, Vec<JudgedEval>) {
    let (old, new) = (by_deployment(old, across), by_deployment(new, across));
    let (mut changes, mut lost) = (Vec::new(), Vec::new());
    for (key, before) in &old {
        match new.get(key) {
            Some(after) => changes.extend(
                before
                    .iter()
                    .zip(after)
                    .map(|(old, new)| EvalChange::between(old, new)),
            ),
            None => lost.push(before[0].clone()),
        }
    }
    (changes, lost)
}

fn by_deployment<'a>(
    evals: &'a [JudgedEval],
    across: &Across,
) -> IndexMap<impl std::hash::Hash + Eq + use<>, Vec<&'a JudgedEval>> {
    group_by(evals, |eval| {
        let row = &eval.row;
        let labels = [
            ("model", &row.model_prefix),
            ("gpu", &row.hw),
            ("framework", &row.framework),
            ("precision", &row.precision),
            ("spec_decoding", &row.spec_decoding),
        ];
        let is_stated = |value: &str| !["none", "unknown"].contains(&value);
        (
            labels.map(|(label, value)| {
                (!across.has(label) && is_stated(value)).then(|| value.clone())
            }),
            across.keeps_topology().then(|| row.layout()),
            row.isl,
            row.osl,
            row.conc,
            row.task.clone(),
            // Scores on different sets of questions can't be compared.
            row.n_eff,
            row.marks,
            across.other_params(&row.origin.params),
        )
    })
}

fn headline(eval: &JudgedEval) -> Option<(f64, Option<f64>)> {
    eval.row
        .score
        .map(|score| (score, eval.row.score_se))
        .or(eval.row.lowest())
}

/// Whether each question was answered right under the headline filter, from the
/// `samples_<task>_<time>.jsonl` beside `results_<time>.json`.
fn answers(eval: &JudgedEval) -> Option<HashMap<(u64, String), bool>> {
    #[derive(Deserialize)]
    struct Sample {
        doc_id: u64,
        #[serde(default)]
        doc_hash: String,
        #[serde(default)]
        filter: String,
        #[serde(alias = "acc")]
        exact_match: Value,
    }
    // `source` may have been written from another working directory.
    let source = Path::new(&eval.row.source);
    let places = [eval.base.join(source), eval.base.join(source.file_name()?)];
    let results = places.into_iter().find(|path| path.is_file())?;
    let time = files::name(&results)
        .strip_prefix("results_")?
        .strip_suffix(".json")?;
    let path = results
        .parent()?
        .join(format!("samples_{}_{time}.jsonl", eval.row.task));
    let samples: Vec<Sample> =
        files::json_lines(Some(&path).filter(|path| path.is_file())?).ok()?;
    let strict = samples
        .iter()
        .find(|sample| sample.filter.contains("strict"));
    let filter = strict.or(samples.first())?.filter.clone();
    let chosen = samples.into_iter().filter(|sample| sample.filter == filter);
    let right = |score: &Value| score.number().map(|score| score > 0.5).or(score.flag());
    chosen
        .map(|sample| {
            Some((
                (sample.doc_id, sample.doc_hash),
                right(&sample.exact_match)?,
            ))
        })
        .collect()
}

fn mcnemar(Flips { fixed, broken }: Flips) -> Option<f64> {
    let coin = Binomial::new(0.5, fixed + broken).ok()?;
    Some((2.0 * coin.cdf(fixed.min(broken))).min(1.0))
}

fn unpaired(old: &JudgedEval, new: &JudgedEval) -> Option<f64> {
    let ((old, old_error), (new, new_error)) = (headline(old)?, headline(new)?);
    let error = old_error?.hypot(new_error?);
    (error > 0.0).then(|| 2.0 * Normal::standard().sf((new - old).abs() / error))
}
