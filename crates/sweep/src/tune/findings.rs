//! How a search ends: the answer, what it cost, and why the rest was skipped.

use std::fmt;
use std::path::PathBuf;

use infersweep_measurement::Doubt;
use infersweep_predict::{Answer, Effort, Skipped};
use infersweep_results::{Metric, Setup, Slo};
use infersweep_source::aligned;
use serde_json::{Value, json};

use super::searches::Searches;
use crate::forecast::{has_own_prompts, hours, label, setup_headings, setup_json, setup_row};
use crate::{counted, listed};

const UNREACHED: &str = "unreached";

/// What a search has found. It displays as the summary for people.
#[derive(Clone, Debug)]
pub struct Tuned {
    slo: Slo,
    further: Vec<Metric>,
    /// The set-up of each candidate.
    setups: Vec<Setup>,
    pub(super) winners: Vec<Winner>,
    /// A candidate of each model and load that has no answer.
    unanswered: Vec<usize>,
    skips: Vec<Skip>,
    probes: usize,
    steps: usize,
    gpu_seconds: f64,
    grid_gpu_seconds: f64,
    /// The indices of the records that a replay chose.
    measured: Option<Vec<usize>>,
    pub(super) stopped: bool,
    has_budget: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Winner {
    pub answer: Answer,
    pub recipe: Option<PathBuf>,
    is_client_bound: bool,
}

impl Winner {
    /// The id of the one doubt that an answer may have.
    fn doubt(&self) -> Option<&'static str> {
        self.is_client_bound.then(|| Doubt::ClientBound.id())
    }
}

/// Points of one candidate that were skipped for one reason.
#[derive(Clone, Debug)]
struct Skip {
    candidate: usize,
    concs: Vec<u32>,
    reason: &'static str,
    in_words: String,
}

impl Tuned {
    pub(super) fn of(searches: &Searches) -> Self {
        let ended = || searches.taken.iter().filter(|it| it.outcome.is_some());
        let mut tuned = Self {
            slo: searches.tuning.slo.clone(),
            further: searches.further.clone(),
            setups: searches.listed.iter().map(|it| it.setup.clone()).collect(),
            winners: Vec::new(),
            unanswered: Vec::new(),
            skips: Vec::new(),
            probes: ended().filter(|it| it.step.effort == Effort::Probe).count(),
            steps: ended().count(),
            gpu_seconds: searches.taken.iter().map(|it| it.gpu_seconds).sum(),
            grid_gpu_seconds: 0.0,
            measured: None,
            stopped: false,
            has_budget: searches.tuning.budget.is_some(),
        };
        for group in &searches.groups {
            let conclusion = searches.search(group).conclusion();
            tuned.grid_gpu_seconds += conclusion.grid_cost;
            tuned
                .unanswered
                .extend(group.first().filter(|_| conclusion.answer.is_empty()));
            tuned
                .winners
                .extend(conclusion.answer.into_iter().map(|mut answer| {
                    answer.candidate = group[answer.candidate];
                    let is_client_bound = ended().any(|it| {
                        (it.step.candidate, it.step.conc) == (answer.candidate, answer.conc)
                            && it.step.effort != Effort::Probe
                            && it.is_client_bound
                    });
                    Winner {
                        is_client_bound,
                        answer,
                        recipe: None,
                    }
                }));
            for (skipped, &candidate) in conclusion.skipped.iter().zip(group) {
                for run in skipped.chunk_by(|a, b| a.1 == b.1) {
                    let (reason, in_words) = explain(run[0].1, |other| match group[other] {
                        other if other == candidate => "a heavier load on it".to_owned(),
                        other => label(&tuned.setups[other]),
                    });
                    let concs = run.iter().map(|(conc, _)| *conc).collect();
                    tuned.skips.push(Skip {
                        candidate,
                        concs,
                        reason,
                        in_words,
                    });
                }
            }
        }
        tuned
    }

    /// A replay knows what the whole grid cost.
    pub(super) fn replayed(self, measured: Vec<usize>, grid_gpu_seconds: f64) -> Self {
        Self {
            measured: Some(measured),
            grid_gpu_seconds,
            ..self
        }
    }

    /// Whether each model and load has an answer.
    pub fn has_answer(&self) -> bool {
        self.unanswered.is_empty()
    }

    /// Whether the search was told to stop before its end. It can be resumed.
    pub fn was_stopped(&self) -> bool {
        self.stopped
    }

    /// The same as the summary, for programs.
    pub fn json(&self) -> Value {
        let winner = |it: &Winner| {
            let answer = &it.answer;
            let mut more = json!({
                "conc": answer.conc, "tput_per_gpu": answer.figures.throughput, "median_intvty": answer.figures.interactivity,
                "measurements": answer.measurements, "recipe": it.recipe.as_ref().map(|it| it.to_string_lossy()),
                "doubts": Vec::from_iter(it.doubt()),
            });
            for (metric, figure) in self.further.iter().zip(&answer.figures.further) {
                more[metric.to_string()] = json!(figure);
            }
            setup_json(&self.setups[answer.candidate], more)
        };
        let skip = |it: &Skip| {
            setup_json(
                &self.setups[it.candidate],
                json!({"concs": it.concs, "reason": it.reason, "message": it.in_words}),
            )
        };
        let mut json = json!({
            "answer": Vec::from_iter(self.winners.iter().map(winner)),
            "gpu_hours": self.gpu_seconds / 3600.0,
            "grid_gpu_hours": self.grid().map(|it| it / 3600.0),
            "stopped": self.stopped,
            "beyond_budget": self.beyond_budget(),
            "steps": self.steps,
            "probes": self.probes,
            "skipped": Vec::from_iter(self.skips.iter().map(skip)),
        });
        if let Some(measured) = &self.measured {
            json["measured"] = json!(measured);
        }
        json
    }

    /// How many listed points were worth measuring when the budget ran out.
    fn beyond_budget(&self) -> usize {
        let ran_out = self.has_budget && !self.stopped;
        let unreached = self
            .skips
            .iter()
            .filter(|it| ran_out && it.reason == UNREACHED);
        unreached.map(|it| it.concs.len()).sum()
    }

    /// The GPU-seconds of the whole grid, if they can be told.
    fn grid(&self) -> Option<f64> {
        (!self.setups.iter().any(has_own_prompts)).then_some(self.grid_gpu_seconds)
    }

    fn answer_table(&self) -> String {
        let mut headings = setup_headings(&["conc", "tok/s/GPU", "tok/s/user"]);
        headings.extend(self.further.iter().map(Metric::to_string));
        let numeric: Vec<_> = (3..headings.len()).collect();
        headings.extend(["measured", "recipe"].map(String::from));
        let mut lines = vec![headings];
        for winner in &self.winners {
            let (answer, figures) = (&winner.answer, &winner.answer.figures);
            let main = [
                answer.conc.to_string(),
                format!("{:.0}", figures.throughput),
                format!("{:.1}", figures.interactivity),
            ];
            let mut line = setup_row(&self.setups[answer.candidate], main);
            line.extend(
                figures
                    .further
                    .iter()
                    .map(|it| format!("{:.3}", it.unwrap_or(f64::NAN))),
            );
            let times = if answer.measurements > 1 {
                "twice"
            } else {
                "once"
            };
            line.push(listed([times].into_iter().chain(winner.doubt())));
            line.push(
                winner
                    .recipe
                    .as_ref()
                    .map_or_else(|| "-".to_owned(), |it| it.display().to_string()),
            );
            lines.push(line);
        }
        aligned(&lines, &numeric)
    }
}

/// The answer comes last, where a terminal leaves it in view.
impl fmt::Display for Tuned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.skips.is_empty() {
            let mut lines = vec![setup_headings(&["conc", "why"])];
            lines.extend(self.skips.iter().map(|it| {
                let cells = [listed(&it.concs), it.in_words.clone()];
                setup_row(&self.setups[it.candidate], cells)
            }));
            writeln!(f, "Not measured in full:\n{}", aligned(&lines, &[]))?;
        }
        let within = if self.slo.limits.is_empty() {
            String::new()
        } else {
            format!(" within {}", self.slo)
        };
        if self.stopped {
            writeln!(
                f,
                "The search was stopped before its end, so this is only what it has so far."
            )?;
        }
        if let left @ 1.. = self.beyond_budget() {
            let left = counted(left, "promising point");
            writeln!(
                f,
                "The budget ran out with {left} left, so there may be a better answer. To go on, give this run to another `tune` with --from."
            )?;
        }
        if !self.winners.is_empty() {
            let title = if within.is_empty() {
                "The frontier"
            } else {
                "The best set-up"
            };
            writeln!(f, "{title}{within}:\n{}", self.answer_table())?;
        }
        if self.winners.iter().any(|it| it.is_client_bound) {
            writeln!(
                f,
                "The client could not keep up, so the engines may do better than this; give it cores of its own."
            )?;
        }
        for &candidate in &self.unanswered {
            let setup = &self.setups[candidate];
            writeln!(
                f,
                "No point of {} at {} was measured{within}.",
                setup.model_prefix, setup.workload
            )?;
        }
        write!(f, "{}", counted(self.steps, "measurement"))?;
        if self.probes > 0 {
            write!(f, " ({})", counted(self.probes, "probe"))?;
        }
        write!(f, " took {} GPU-hours", hours(self.gpu_seconds))?;
        if let Some(grid) = self.grid() {
            let source = if self.measured.is_some() {
                ""
            } else {
                "predicted "
            };
            let percent = 100.0 * self.gpu_seconds / grid.max(f64::MIN_POSITIVE);
            write!(
                f,
                ": {percent:.0}% of the {source}{} of the whole grid",
                hours(grid)
            )?;
        }
        writeln!(f, ".")
    }
}

/// A reason's permanent id, and its words.
#[deny(clippy::wildcard_enum_match_arm)]
fn explain(skipped: Skipped, label: impl Fn(usize) -> String) -> (&'static str, String) {
    let (id, words) = match skipped {
        Skipped::LikeCrashed(other) => {
            return (
                "like-crashed",
                format!("likely to crash, as {} did", label(other)),
            );
        }
        Skipped::Failed => (
            "failed",
            "it failed at the start, or under this load or a lighter one",
        ),
        Skipped::Unusable => ("doubted", "its measurement could not be trusted"),
        Skipped::Saturated => ("saturated", "a lighter load already saturated it"),
        Skipped::MissesLimits => ("misses-slo", "predicted to miss the SLO"),
        Skipped::Beaten => ("beaten", "predicted to be beaten by the answer"),
        Skipped::SmallGain => ("small-gain", "the likely gain is too small for its cost"),
        Skipped::Unreached => (
            UNREACHED,
            "worth measuring, but the budget or the run ended first",
        ),
        _ => unreachable!(),
    };
    (id, words.to_owned())
}
