//! From folders of lm-eval results to rows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use infersweep_eval::{Folder, JUDGED_METRIC, Meta, ResultFile, Score, concurrency_of};
use infersweep_source::Loose;
use serde_json::{Value, json};

use super::EvalRow;
use crate::{Error, Result, files};

/// The rows of `dir`, and of each folder in it, that has a `meta_env.json`. A folder gives its
/// latest result file, or in a batched run the latest of each concurrency that completed.
pub fn collect_evals(dir: &Path) -> Result<Vec<EvalRow>> {
    let mut rows = Vec::new();
    for folder in [dir.to_owned()].into_iter().chain(files::list(dir)?) {
        let meta = folder.join(Meta::FILE);
        if meta.is_file() {
            rows.extend(rows_in(&folder, &files::json(&meta)?)?);
        }
    }
    Ok(rows)
}

fn rows_in(folder: &Path, meta: &Value) -> Result<Vec<EvalRow>> {
    let mut rows = Vec::new();
    for (conc, (path, file)) in latest_results(folder, meta)? {
        let mut labels = EvalRow::of_fields(meta);
        labels.conc = conc.unwrap_or(labels.conc);
        labels.model = file.model.clone().unwrap_or(labels.model);
        labels.source = path.to_string_lossy().into_owned();
        labels.marks.simulated |= file.simulated;
        labels.marks.quick |= file.quick;
        let tasks = file.scores.chunk_by(|a, b| a.task == b.task);
        rows.extend(tasks.map(|scores| scored(labels.clone(), scores)));
    }
    Ok(rows)
}

/// The latest result, by its concurrency if the folder holds a batch.
fn latest_results(
    folder: &Path,
    meta: &Value,
) -> Result<BTreeMap<Option<u32>, (PathBuf, ResultFile)>> {
    let batch = meta["eval_concs"].as_array();
    let completed = batch.map(|all| meta["completed_eval_concs"].as_array().unwrap_or(all));
    let named_as_results = Folder::at(folder);
    // InferenceX also takes a file of any other name that says which lm-eval wrote it.
    let is_result = |path: &PathBuf| {
        let has_version = |json: Value| json.get("lm_eval_version").is_some();
        named_as_results.results().contains(path)
            || (files::name(path).ends_with(".json") && files::json(path).is_ok_and(has_version))
    };
    let mut paths = files::list(folder)?;
    paths.retain(is_result);
    paths.sort_by_cached_key(|path| path.metadata().and_then(|about| about.modified()).ok());
    let mut latest = BTreeMap::new();
    for path in paths {
        let conc = completed.and(concurrency_of(&path));
        let is_completed = |done: &Value| conc.is_some() && done.count() == conc;
        if completed.is_none_or(|done| done.iter().any(is_completed)) {
            // A broken result must not pass for one that was never planned.
            let file =
                ResultFile::read(&path).map_err(|error| Error::Unusable(error.to_string()))?;
            latest.insert(conc, (path, file));
        }
    }
    Ok(latest)
}

/// `scores` are of one task, and not empty.
fn scored(mut labels: EvalRow, scores: &[Score]) -> EvalRow {
    let judged = scores.iter().find(|score| score.metric == JUDGED_METRIC);
    let first = judged.unwrap_or(&scores[0]);
    let of_first_metric = || scores.iter().filter(|score| score.metric == first.metric);
    let filtered = |words: [&str; 2]| {
        of_first_metric().find(|score| words.iter().any(|word| score.filter.contains(word)))
    };
    let plain = of_first_metric().find(|score| matches!(score.filter.as_str(), "" | "none"));
    let strict = filtered(["strict", "resolved"]).or(plain.filter(|score| score.metric != "acc"));
    let flexible = filtered(["flex", "extract"]).filter(|score| !score.filter.contains("strict"));
    let (name, headline) = match (strict, flexible) {
        (Some(strict), _) => ("em_strict", strict),
        (None, Some(flexible)) => ("em_flexible", flexible),
        (None, None) => ("accuracy", first),
    };
    let has_field = |score: &Score| {
        let mut shown = [strict, flexible, Some(headline)].into_iter().flatten();
        !score.value.is_nan() && shown.any(|it| it.filter == score.filter)
    };
    let others = of_first_metric().filter(|score| !has_field(score));
    labels.origin.other_scores = others
        .map(|score| (score.filter.clone(), json!(score.value)))
        .collect();
    labels.origin.group.clone_from(&headline.group);
    let number = |score: &Score| Some(score.value).filter(|value| !value.is_nan());
    EvalRow {
        task: headline.task.clone(),
        em_strict: strict.and_then(number),
        em_strict_se: strict.and_then(|score| score.stderr),
        em_flexible: flexible.and_then(number),
        em_flexible_se: flexible.and_then(|score| score.stderr),
        n_eff: headline.questions,
        score: number(headline),
        score_name: Some(name.to_owned()),
        score_se: headline.stderr,
        ..labels
    }
}
