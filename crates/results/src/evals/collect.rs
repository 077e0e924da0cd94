//! From folders of lm-eval results to rows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use infersweep_eval::{ResultFile, Score};
use serde_json::Value;

use super::EvalRow;
use crate::fields::Loose;
use crate::{Error, Result, files};

const META: &str = "meta_env.json";

/// The rows of `dir`, and of each folder in it, that has a `meta_env.json`. A folder gives its
/// latest result file, or in a batched run the latest of each concurrency that completed.
pub fn collect_evals(dir: &Path) -> Result<Vec<EvalRow>> {
    let mut rows = Vec::new();
    let folders = [dir.to_owned()].into_iter().chain(files::list(dir)?);
    for folder in folders.filter(|folder| folder.join(META).is_file()) {
        let meta: Value = files::json(&folder.join(META))?;
        for (conc, path) in latest_results(&folder, &meta)? {
            let file =
                ResultFile::read(&path).map_err(|error| Error::Unusable(error.to_string()))?;
            let mut labels = EvalRow::of_fields(&meta);
            labels.conc = conc.unwrap_or(labels.conc);
            labels.model = file.model.clone().unwrap_or(labels.model);
            labels.source = path.to_string_lossy().into_owned();
            labels.marks.simulated |= file.simulated;
            labels.marks.quick |= file.quick;
            let tasks = file.scores.chunk_by(|a, b| a.task == b.task);
            rows.extend(tasks.map(|scores| scored(labels.clone(), scores)));
        }
    }
    Ok(rows)
}

fn latest_results(folder: &Path, meta: &Value) -> Result<BTreeMap<Option<u32>, PathBuf>> {
    let batch = meta["eval_concs"].as_array();
    let completed = batch.map(|all| meta["completed_eval_concs"].as_array().unwrap_or(all));
    let mut found = Vec::new();
    for path in files::list(folder)? {
        let Some(stem) = files::name(&path).strip_suffix(".json") else {
            continue;
        };
        let conc = completed.and(concurrency_in(stem));
        if completed
            .is_some_and(|done| conc.is_none() || !done.iter().any(|done| done.count() == conc))
        {
            continue;
        }
        match files::json::<Value>(&path) {
            Ok(json) if json.get("lm_eval_version").is_some() => {
                found.push((
                    path.metadata().and_then(|about| about.modified()).ok(),
                    conc,
                    path,
                ));
            }
            // A broken result must not pass for one that was never planned.
            Err(error) if stem.starts_with("results") => return Err(error),
            _ => {}
        }
    }
    found.sort();
    Ok(found
        .into_iter()
        .map(|(_, conc, path)| (conc, path))
        .collect())
}

/// `…_conc64`, or `…_conc64_2` where a name was taken.
fn concurrency_in(stem: &str) -> Option<u32> {
    let (_, tail) = stem.rsplit_once("_conc")?;
    let (conc, repeat) = tail.split_once('_').unwrap_or((tail, "0"));
    repeat.parse::<u32>().and(conc.parse()).ok()
}

/// `scores` are of one task, and not empty.
fn scored(labels: EvalRow, scores: &[Score]) -> EvalRow {
    let of_first_metric = || {
        scores
            .iter()
            .filter(|score| score.metric == scores[0].metric)
    };
    let filtered = |words: [&str; 2]| {
        of_first_metric().find(|score| words.iter().any(|word| score.filter.contains(word)))
    };
    let plain = of_first_metric().find(|score| matches!(score.filter.as_str(), "" | "none"));
    let strict = filtered(["strict", "resolved"]).or(plain.filter(|score| score.metric != "acc"));
    let flexible = filtered(["flex", "extract"]).filter(|score| !score.filter.contains("strict"));
    let (name, headline) = match (strict, flexible) {
        (Some(strict), _) => ("em_strict", strict),
        (None, Some(flexible)) => ("em_flexible", flexible),
        (None, None) => ("accuracy", &scores[0]),
    };
    EvalRow {
        task: headline.task.clone(),
        em_strict: strict.map(|score| score.value),
        em_strict_se: strict.and_then(|score| score.stderr),
        em_flexible: flexible.map(|score| score.value),
        em_flexible_se: flexible.and_then(|score| score.stderr),
        n_eff: headline.questions,
        score: Some(headline.value),
        score_name: Some(name.to_owned()),
        score_se: headline.stderr,
        ..labels
    }
}
