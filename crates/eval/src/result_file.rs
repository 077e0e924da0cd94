//! Reading a `results_*.json`, whether infersweep, lm-eval or another harness wrote it.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use infersweep_source::Loose;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::task::definition::{GPQA, GSM8K};
use crate::{Error, ReplyCounts, files};

/// The number of questions in the whole set of one of InferenceX's tasks.
pub fn full_size(task: &str) -> Option<u64> {
    match task {
        GSM8K => Some(1319),
        GPQA => Some(396),
        "swebench_lite" => Some(300),
        _ => None,
    }
}

/// One figure of one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// Such as `gsm8k`.
    pub task: String,
    /// Such as `exact_match`.
    pub metric: String,
    /// Such as `strict-match`.
    pub filter: String,
    /// The share of right answers.
    pub value: f64,
    /// Its standard error.
    pub stderr: Option<f64>,
    /// How many questions were asked.
    pub questions: Option<u64>,
    /// How many the data held.
    pub available: Option<u64>,
    /// The group that the task is a part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

/// Wilson's 95% confidence interval of a score, which stays meaningful for few questions and near 1.
pub fn score_interval(score: f64, questions: u64) -> Option<(f64, f64)> {
    let p = Some(score).filter(|p| (0.0..=1.0).contains(p))?;
    let n = Some(questions).filter(|n| *n > 0)? as f64;
    let z = Normal::standard().inverse_cdf(0.975);
    let centre = p + z * z / (2.0 * n);
    let spread = z * (p * (1.0 - p) / n + z * z / (4.0 * n * n)).sqrt();
    let bound = |side: f64| ((centre + side * spread) / (1.0 + z * z / n)).clamp(0.0, 1.0);
    Some((bound(-1.0), bound(1.0)))
}

impl Score {
    /// Its [`score_interval`].
    pub fn interval(&self) -> Option<(f64, f64)> {
        score_interval(self.value, self.questions?)
    }

    /// Whether every question was asked, of a data set that has the task's [`full_size`].
    pub fn is_whole_set(&self) -> bool {
        self.questions.is_some() && self.questions == self.whole_set()
    }

    fn whole_set(&self) -> Option<u64> {
        full_size(&self.task).or(self.available)
    }
}

/// Such as `gsm8k strict-match 0.9500 (95% interval 0.7639 to 0.9911, 20 of 1319 questions)`.
impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (task, filter) = (self.task.escape_debug(), self.filter.escape_debug());
        write!(f, "{task} {filter} {:.4}", self.value)?;
        let (Some((low, high)), Some(asked)) = (self.interval(), self.questions) else {
            return Ok(());
        };
        write!(f, " (95% interval {low:.4} to {high:.4}, {asked} ")?;
        if let Some(all) = self.available.filter(|all| *all != asked) {
            write!(f, "of {all} ")?;
        }
        write!(
            f,
            "question{})",
            if self.available == Some(1) { "" } else { "s" }
        )
    }
}

/// The scores in a result file of lm-eval's format.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ResultFile {
    /// The served model's name.
    pub model: Option<String>,
    /// Every `<metric>,<filter>` of every task. One that is not a number has the value NaN.
    pub scores: Vec<Score>,
    /// The kinds of reply, if infersweep wrote the file.
    pub replies: Option<ReplyCounts>,
    /// Whether the simulator answered.
    pub simulated: bool,
    /// Whether it comes from a quick run.
    pub quick: bool,
}

impl ResultFile {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&path.to_string_lossy(), &files::read_bytes(path)?)
    }

    /// Reads a file's content. Errors call it `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let file: Value = files::parse_json(name, bytes)?;
        let Some(results) = file["results"].as_object() else {
            return Err(Error::invalid(
                name,
                "not an lm-eval result file: it has no `results`",
            ));
        };
        let mut groups = HashMap::new();
        for (group, members) in file["group_subtasks"].fields() {
            let members = members.items().iter();
            let members = members.filter_map(Value::as_str).filter(|it| it != group);
            groups.extend(members.map(|member| (member, group)));
        }
        let mut scores = Vec::new();
        for (task, figures) in results {
            let counts = &file["n-samples"][task];
            for (key, value) in figures.fields() {
                let Some((metric, filter)) = key.split_once(',') else {
                    continue;
                };
                if !metric.ends_with("_stderr") {
                    scores.push(Score {
                        task: task.clone(),
                        metric: metric.to_owned(),
                        filter: filter.to_owned(),
                        // Other harnesses may quote their numbers.
                        value: value.number().unwrap_or(f64::NAN),
                        stderr: figures[format!("{metric}_stderr,{filter}")].number(),
                        questions: counts["effective"].count(),
                        available: counts["original"].count(),
                        group: groups.get(task.as_str()).map(|group| group.to_string()),
                    });
                }
            }
        }
        let models = [&file["model_name"], &file["config"]["model_args"]["model"]];
        let mut models = models.into_iter().filter_map(Value::as_str);
        Ok(Self {
            model: models.find(|name| !name.is_empty()).map(String::from),
            scores,
            replies: ReplyCounts::deserialize(&file["infersweep"]["replies"]).ok(),
            simulated: file["simulated"] == true,
            quick: file["quick"] == true,
        })
    }
}

/// The concurrency of one result of a batch, whose name ends in `_concN.json` or `_concN_2.json`.
pub fn concurrency_of(path: &Path) -> Option<u32> {
    let name = files::name(path);
    let (_, numbers) = name.strip_suffix(".json")?.rsplit_once("_conc")?;
    let (concurrency, copy) = numbers.split_once('_').unwrap_or((numbers, "0"));
    copy.parse::<u32>().and(concurrency.parse()).ok()
}
