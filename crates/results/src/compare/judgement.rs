//! Whether the new side is worse, not worse, or too uncertain to tell.

use infersweep_measurement::Doubt;

use super::change::Change;
use super::comparison::Comparison;
use super::curve::{CurveChange, FigureChange, GroupChange, PointChange};
use crate::Setup;
use crate::table::{figure, one_line, percent, plural};

/// A larger loss never passes as noise, however wide its interval.
pub(super) const LARGE_CHANGE: f64 = 0.1;
/// The interval of a loss is too wide if it reaches a large loss, and this far past the limit.
const LEEWAY: f64 = 0.05;
/// A point's loss is the noise of its curve if it is within so many times the scatter.
const WITHIN_SCATTER: f64 = 2.5;

/// What a [`Comparison`] comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Something got worse by more than the limit, and not by chance.
    Worse,
    /// Nothing did.
    NotWorse,
    /// Something may have, and more runs are needed.
    CannotTell,
}

/// A comparison held against a limit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Judgement {
    /// A line for each thing that got worse.
    pub worse: Vec<String>,
    /// A line for each thing that has to be measured again, with the reason.
    pub to_repeat: Vec<String>,
    /// What the old side has and the new lacks. It counts as worse unless the caller clears it.
    pub missing: Option<String>,
}

impl Judgement {
    /// One sure loss outweighs any uncertainty.
    pub fn outcome(&self) -> Outcome {
        if !self.worse.is_empty() || self.missing.is_some() {
            Outcome::Worse
        } else if self.to_repeat.is_empty() {
            Outcome::NotWorse
        } else {
            Outcome::CannotTell
        }
    }
}

impl Comparison {
    /// Holds every curve, point and eval against `limit` (0.05 is 5%).
    ///
    /// A frontier is judged only where the new side has other points: otherwise its points say the same.
    pub fn judge(&self, limit: f64) -> Judgement {
        let mut judge = Judge {
            limit,
            found: Judgement::default(),
        };
        let groups = || self.curves.iter().flat_map(|curve| &curve.groups);
        let configs = groups().filter(|group| group.topology.is_none()).count();
        let topologies = groups().count() - configs;
        let points = self.curves.iter().map(|curve| curve.points.len()).sum();
        // Two engines or GPUs are rarely swept at just the same points.
        let is_across = self.curves.iter().any(|it| it.across[0] != it.across[1]);
        for curve in &self.curves {
            let title = title(&curve.new);
            for group in &curve.groups {
                let tests = group.topology.as_ref().map_or(configs, |_| topologies);
                let subject = format!("{title}: {}", group.name());
                judge.figures(&subject, &group.figures, tests, Width::Matters);
            }
            for point in &curve.points {
                judge.point(&title, curve, point, points);
            }
            // A point that only one side doubts is on only one frontier, and bends it.
            let is_alike = |it: &PointChange| it.old.doubts.is_empty() == it.new.doubts.is_empty();
            // A frontier that only lost points says no more than that they are missing.
            let differs = curve.has_new_points || (is_across && !curve.same_points);
            let is_judged = differs && curve.points.iter().all(is_alike);
            for (speed, throughput) in curve.frontier_figures().filter(|_| is_judged) {
                let subject = format!("{title}: the frontier at {} tok/s/user", figure(speed));
                judge.figures(&subject, &[throughput], self.curves.len(), Width::Ignored);
            }
        }
        let mut found = judge.found;
        for eval in &self.evals {
            let (row, verdict) = (&eval.new.row, eval.verdict());
            let line = match row.deployment().as_str() {
                "" => format!("{}: {} is {verdict}", row.name(), row.task),
                deployment => format!("{}: {} on {deployment} is {verdict}", row.name(), row.task),
            };
            if eval.newly_fails() || (eval.fell_past(limit) && !eval.is_noise()) {
                found.worse.push(line);
            } else if eval.fell_past(limit) {
                found
                    .to_repeat
                    .push(line + ", but fell past the limit; ask more questions");
            }
        }
        if self.new_failures > 0 {
            let failures = plural(self.new_failures, "failed or unfinished job");
            found.worse.push(format!("the new side has {failures}"));
        }
        found.missing = self.missing().filter(|_| !self.is_empty() && !is_across);
        for line in found.worse.iter_mut().chain(&mut found.to_repeat) {
            *line = one_line(line);
        }
        found
    }

    /// What [`judge`](Self::judge) finds to be worse. A gate should also fail on
    /// [`missing`](Self::missing).
    pub fn regressions(&self, limit: f64) -> Vec<String> {
        self.judge(limit).worse
    }

    /// How many things [`judge`](Self::judge) can't tell about: a regression could hide there.
    pub fn inconclusive(&self, limit: f64) -> usize {
        self.judge(limit).to_repeat.len()
    }

    /// What the old side has and the new lacks, in words. A job that crashed is only an absent row
    /// in InferenceX's files.
    pub fn missing(&self) -> Option<String> {
        let lost = [
            (self.lost_points.len(), "point"),
            (self.lost_evals.len(), "eval"),
        ];
        let lost: Vec<_> = lost
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| plural(count, noun))
            .collect();
        (!lost.is_empty()).then(|| format!("the new side lacks {}", lost.join(" and ")))
    }
}

/// Whether an interval that leaves room for a large loss is reason enough to measure again.
#[derive(Clone, Copy, PartialEq)]
enum Width {
    Matters,
    Ignored,
}

struct Judge {
    limit: f64,
    found: Judgement,
}

impl Judge {
    fn is_past_limit(&self, change: &Change) -> bool {
        change.relative() < -self.limit
    }

    fn point(&mut self, title: &str, curve: &CurveChange, point: &PointChange, tests: usize) {
        if point.is_one_measurement {
            return;
        }
        let subject = format!("{title}: {}", point.name());
        let (old, new) = (&point.old.doubts, &point.new.doubts);
        if old.is_empty() && new.is_empty() {
            if point.new.remeasured && !point.old.remeasured {
                let line = format!("{subject}: only the new side stalled, in a first measurement");
                self.found.to_repeat.push(line);
            }
            // Its curve is known better than the point alone.
            let width = if curve.groups.is_empty() {
                Width::Matters
            } else {
                Width::Ignored
            };
            return self.figures(&subject, &point.figures, tests, width);
        }
        // A doubt that both sides share bends both alike, but a slow client hides the engine.
        let alike = old == new && !new.contains(&Doubt::ClientBound);
        if !alike
            || point
                .figures
                .iter()
                .any(|it| self.is_past_limit(&it.change))
        {
            let throughput = percent(point.throughput.relative());
            let doubts = point.doubts().join("; ");
            let line = format!("{subject}: throughput {throughput}, but it is doubted ({doubts})");
            self.found.to_repeat.push(line);
        }
    }

    /// `tests` is the number of things of the subject's kind that are judged.
    fn figures(&mut self, subject: &str, figures: &[FigureChange], tests: usize, width: Width) {
        let is_worse =
            |it: &&FigureChange| self.is_past_limit(&it.change) && it.change.is_sure_loss(tests);
        let is_open = |FigureChange {
                           change, scatter, ..
                       }: &&FigureChange| {
            let loss = -change.relative();
            let is_scatter = loss < LARGE_CHANGE && loss < WITHIN_SCATTER * scatter;
            let worst_loss = change.interval.map_or(loss, |(low, _)| -low);
            let too_wide =
                loss > self.limit / 2.0 && worst_loss > LARGE_CHANGE.max(self.limit + LEEWAY);
            (self.is_past_limit(change) && !is_scatter) || (too_wide && width == Width::Matters)
        };
        let worse: Vec<_> = figures
            .iter()
            .filter(is_worse)
            .map(|it| it.words())
            .collect();
        let open = figures.iter().find(is_open);
        if !worse.is_empty() {
            self.found
                .worse
                .push(format!("{subject}: {}", worse.join(", ")));
        } else if let Some(open) = open {
            let (words, interval) = (open.words(), open.interval().unwrap_or_default());
            let line = format!("{subject}: {words} ({interval}) could be noise or a real loss");
            self.found.to_repeat.push(line);
        }
    }
}

pub(super) fn title(setup: &Setup) -> String {
    (setup.marks).beside(format!("{}, {}", setup.name(), setup.lengths_in_words()))
}

impl GroupChange {
    pub(super) fn name(&self) -> String {
        let topology = self.topology.as_deref().unwrap_or("the whole curve");
        format!("{topology} ({})", plural(self.points, "point"))
    }
}

impl PointChange {
    fn name(&self) -> String {
        match self.topology.as_str() {
            "" => self.load.clone(),
            topology => format!("{topology} at {}", self.load),
        }
    }

    /// `old: stalled`, for each side that has any.
    pub(super) fn doubts(&self) -> Vec<String> {
        let sides = [("old", &self.old), ("new", &self.new)];
        let doubted = sides.into_iter().filter(|(_, it)| !it.doubts.is_empty());
        let words = doubted.map(|(side, it)| {
            let ids: Vec<_> = it.doubts.iter().map(|doubt| doubt.id()).collect();
            format!("{side}: {}", ids.join(", "))
        });
        words.collect()
    }
}

impl FigureChange {
    /// A relative change of the metric itself, from one of its goodness.
    pub(super) fn of_metric(&self, relative: f64) -> f64 {
        match self.metric.more_is_better() {
            true => relative,
            false => (1.0 + relative).recip() - 1.0,
        }
    }

    fn words(&self) -> String {
        let change = percent(self.of_metric(self.change.relative()));
        format!("{} {change}", self.metric.title())
    }

    /// `-4.0% to +1.2%`.
    pub(super) fn interval(&self) -> Option<String> {
        let (low, high) = self.change.interval?;
        let (a, b) = (self.of_metric(low), self.of_metric(high));
        Some(format!("{} to {}", percent(a.min(b)), percent(a.max(b))))
    }
}
