//! Holding result files against the thresholds.

mod batch;
mod thresholds;

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use crate::result_file::{concurrency_of, full_size};
use crate::{
    Error, Folder, JUDGED_METRIC, Meta, ResultFile, Score, Shortfall, files, judge_scores,
};
pub use thresholds::{Origin, Threshold, Thresholds};

/// Deep enough for `<runs>/<run>/jobs/<job>/<eval>/<model>`.
const DEEPEST: usize = 6;

/// Judges results: every filter of every task must reach its threshold.
#[derive(Clone, Debug)]
pub struct Gate {
    thresholds: Thresholds,
    metric_prefix: String,
    model_prefix: Option<String>,
    default_model_prefix: Option<String>,
    meta: Option<PathBuf>,
    concurrencies: Option<Vec<u32>>,
}

impl Gate {
    /// A gate on `exact_match`, which takes the model from the `meta_env.json` beside each result.
    pub fn new(thresholds: Thresholds) -> Self {
        Self {
            thresholds,
            metric_prefix: format!("{JUDGED_METRIC},"),
            model_prefix: None,
            default_model_prefix: None,
            meta: None,
            concurrencies: None,
        }
    }

    /// Uses this model's thresholds, whatever `meta_env.json` says.
    pub fn with_model_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.model_prefix = Some(prefix.into());
        self
    }

    /// Uses this model's thresholds where no `meta_env.json` names one.
    pub fn with_default_model_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.default_model_prefix = Some(prefix.into());
        self
    }

    /// Judges the figures whose `<metric>,<filter>` starts with `prefix`.
    pub fn with_metric_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.metric_prefix = prefix.into();
        self
    }

    /// Reads this file in place of the `meta_env.json` beside each result.
    pub fn with_meta(mut self, path: impl Into<PathBuf>) -> Self {
        self.meta = Some(path.into());
        self
    }

    /// Requires a result for exactly these concurrencies in each folder.
    pub fn with_concurrencies(mut self, concurrencies: Vec<u32>) -> Self {
        self.concurrencies = Some(concurrencies);
        self
    }

    /// Judges the given result files, and every `results*.json` in or under the given folders.
    pub fn judge(&self, paths: &[PathBuf]) -> Result<Judgement, Error> {
        let mut judgement = Judgement::default();
        let mut loose = Vec::new();
        for path in paths {
            let metadata = path.metadata().map_err(Error::io("read", path))?;
            if metadata.is_dir() {
                self.judge_tree(path, DEEPEST, &mut judgement)?;
            } else {
                loose.push(path.clone());
            }
        }
        loose.sort();
        for results in loose.chunk_by(|a, b| a.parent() == b.parent()) {
            let folder = results[0].parent().unwrap_or(Path::new(""));
            self.judge_folder(folder, results, &mut judgement)?;
        }
        if judgement.checks.is_empty() && judgement.problems.is_empty() {
            let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            let problem = format!(
                "nothing to judge: no results*.json in `{}`",
                paths.join("`, `")
            );
            judgement.problems.push(problem);
        }
        Ok(judgement)
    }

    /// Returns whether it found an eval, finished or not.
    fn judge_tree(&self, folder: &Path, depth: usize, out: &mut Judgement) -> Result<bool, Error> {
        let entries = files::list(folder)?;
        let Folder { results, journals } = Folder::holding(&entries);
        let mut found = !journals.is_empty();
        out.problems.extend(journals.iter().map(|journal| {
            format!(
                "{} belongs to an incomplete eval: run it again to finish it, or delete the file",
                journal.display()
            )
        }));
        for entry in entries.iter().filter(|e| !files::name(e).starts_with('.')) {
            if depth > 0 && entry.is_dir() && !entry.is_symlink() {
                found |= self.judge_tree(entry, depth - 1, out)?;
            }
        }
        if !results.is_empty() {
            self.judge_folder(folder, &results, out)?;
        } else if !found && folder.join(Meta::FILE).is_file() {
            let (folder, meta) = (folder.display(), Meta::FILE);
            out.problems.push(format!(
                "nothing to judge: {folder} has a {meta} but no results*.json"
            ));
        } else {
            return Ok(found);
        }
        Ok(true)
    }

    /// The results of one folder.
    fn judge_folder(
        &self,
        folder: &Path,
        results: &[PathBuf],
        out: &mut Judgement,
    ) -> Result<(), Error> {
        // lm-eval puts its results into a subfolder named after the model.
        let nearby = folder
            .ancestors()
            .take(2)
            .map(|f| f.join(Meta::FILE))
            .find(|f| f.is_file());
        let meta = self
            .meta
            .clone()
            .or(nearby)
            .map(|path| Meta::read(&path))
            .transpose()?;
        for mismatch in batch::mismatches(meta.as_ref(), results, self.concurrencies.as_deref()) {
            let folder = folder.join("");
            out.problems
                .push(format!("{}: {mismatch}", folder.display()));
        }

        let model = (self.model_prefix.as_deref())
            .or(meta.as_ref().and_then(Meta::model_prefix))
            .or(self.default_model_prefix.as_deref());
        // Another harness does not know that it asked the simulator, so only the meta file says so.
        let mark = meta.as_ref().and_then(|meta| meta.rest.get("simulated"));
        let simulated = mark.is_some_and(|mark| *mark == true);
        for path in results {
            self.judge_file(path, model, simulated, out)?;
        }
        Ok(())
    }

    fn judge_file(
        &self,
        path: &Path,
        model: Option<&str>,
        simulated: bool,
        out: &mut Judgement,
    ) -> Result<(), Error> {
        let mut file = ResultFile::read(path)?;
        let name = path.display();
        let prefix = &self.metric_prefix;
        file.scores
            .retain(|score| format!("{},{}", score.metric, score.filter).starts_with(prefix));
        if file.scores.is_empty() {
            out.problems.push(format!(
                "nothing to judge: {name} has no figure named `{prefix}…`"
            ));
        }
        let mut notes = file.replies.unwrap_or_default().warnings();
        if simulated || file.simulated {
            notes.push("the simulator answered, so the score says nothing about a model".into());
        }
        let scored: HashSet<_> = file.scores.iter().map(|it| it.task.clone()).collect();
        let tasks: BTreeSet<_> = scored.iter().map(String::as_str).collect();
        notes.extend(self.thresholds.misspelt_keys(model, &Vec::from_iter(tasks)));
        let (judged_before, mut unscored_groups) = (out.checks.len(), BTreeSet::new());
        for score in file.scores {
            if let Err(shortfall) = judge_scores([score.value], score.questions, 0.0) {
                let (task, filter) = (score.task.escape_debug(), score.filter.escape_debug());
                out.problems
                    .push(format!("{name}: {task} ({filter}) {shortfall}"));
                continue;
            }
            let group = score.group.as_deref();
            let Some(threshold) = self.thresholds.applying_to(model, &score.task, group) else {
                unscored_groups.extend(score.group.filter(|group| !scored.contains(group)));
                continue;
            };
            if let Some(all) = full_size(&score.task).filter(|_| !score.is_whole_set()) {
                notes.push(format!(
                    "this is not the whole {} set of {all} questions",
                    score.task
                ));
            }
            out.checks.push(Check {
                file: path.to_owned(),
                threshold,
                model: model.map(String::from),
                score,
            });
        }
        // A group without a score fails if it has a threshold, or if nothing else was judged.
        for group in unscored_groups {
            let is_named = self.thresholds.get(model, &group).origin != Origin::Fallback;
            if is_named || out.checks.len() == judged_before {
                out.problems.push(format!(
                    "nothing to judge: the group `{}` in {name} has no score of its own; give it an \
                     `aggregate_metric_list`, or give its tasks thresholds",
                    group.escape_debug()
                ));
            }
        }
        notes.dedup();
        out.notes
            .extend(notes.into_iter().map(|note| format!("{name}: {note}")));
        Ok(())
    }
}

/// One score against its threshold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Check {
    /// The result file.
    pub file: PathBuf,
    /// The model whose thresholds were looked up.
    pub model: Option<String>,
    /// What it scored.
    pub score: Score,
    /// What it had to reach.
    pub threshold: Threshold,
}

impl Check {
    /// Whether the score itself reaches the threshold. The interval is shown, and decides nothing.
    pub fn passed(&self) -> bool {
        self.shortfall().is_none()
    }

    /// Why it did not pass.
    pub fn shortfall(&self) -> Option<Shortfall> {
        judge_scores(
            [self.score.value],
            self.score.questions,
            self.threshold.value,
        )
        .err()
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verdict, sign) = if self.passed() {
            ("PASS", ">=")
        } else {
            ("FAIL", "<")
        };
        write!(f, "{verdict} ")?;
        if let Some(concurrency) = concurrency_of(&self.file) {
            write!(f, "[conc={concurrency}] ")?;
        }
        write!(f, "{} {sign} {}, ", self.score, self.threshold.value)?;
        match (self.threshold.origin, &self.model) {
            (Origin::Model, Some(model)) => write!(f, "the threshold of {}", model.escape_debug())?,
            (Origin::Fallback, _) => write!(f, "the fallback threshold")?,
            (_, Some(_)) => write!(f, "the task's default threshold")?,
            (_, None) => write!(f, "the task's default threshold, as no model is named")?,
        }
        let close = |(low, high)| (low..high).contains(&self.threshold.value);
        if self.score.interval().is_some_and(close) {
            write!(f, " (inside the interval)")?;
        }
        Ok(())
    }
}

/// What the [`Gate`] found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Judgement {
    /// Every score that was judged.
    pub checks: Vec<Check>,
    /// What fails the gate besides a low score: nothing to judge, or an incomplete run or batch.
    pub problems: Vec<String>,
    /// What a reader should know about the scores. These fail nothing.
    pub notes: Vec<String>,
}

impl Judgement {
    /// Whether there was something to judge, and all of it passed.
    pub fn passed(&self) -> bool {
        self.problems.is_empty() && !self.checks.is_empty() && self.checks.iter().all(Check::passed)
    }
}

impl fmt::Display for Judgement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for checks in self.checks.chunk_by(|a, b| a.file == b.file) {
            writeln!(f, "{}", checks[0].file.display())?;
            checks
                .iter()
                .try_for_each(|check| writeln!(f, "  {check}"))?;
        }
        self.notes
            .iter()
            .try_for_each(|note| writeln!(f, "note: {note}"))?;
        self.problems
            .iter()
            .try_for_each(|problem| writeln!(f, "FAIL {problem}"))
    }
}
