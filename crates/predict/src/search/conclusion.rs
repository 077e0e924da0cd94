//! How a search ends: its answer, and why it left the rest unmeasured.

use super::goal::{Goal, Spot, height};
use super::outlook::Outlook;
use super::progress::Progress;
use crate::setup::Figures;

/// A point that was measured in full and is within the limits.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// The index of its candidate.
    pub candidate: usize,
    /// The requests in flight.
    pub conc: u32,
    /// The medians of its full measurements.
    pub figures: Figures,
    /// How many of those it had.
    pub measurements: usize,
}

/// What a search has found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Conclusion {
    /// The best point, or the frontier by falling interactivity. It is empty if no point met the limits.
    pub answer: Vec<Answer>,
    /// For each candidate, its listed concurrencies that were not measured in full, and why.
    pub skipped: Vec<Vec<(u32, Skipped)>>,
    /// The expected GPU-seconds of the whole grid, with one start of each candidate.
    pub grid_cost: f64,
}

/// Why a point was not measured in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skipped {
    /// Its deployment did not start, or failed under this load or a lighter one.
    Failed,
    /// Its measurement could not be trusted.
    Unusable,
    /// It shares settings with this candidate, which crashed.
    LikeCrashed(usize),
    /// A lighter load already saturated its deployment.
    Saturated,
    /// It is expected to miss a limit.
    MissesLimits,
    /// It is expected to be beaten by the answer.
    Beaten,
    /// It may improve the answer, but not by enough for its cost.
    SmallGain,
    /// It was worth measuring, but the budget or the search ended first.
    Unreached,
}

/// Where one candidate stands at the end.
pub(super) struct Ending<'a> {
    pub goal: &'a Goal,
    /// The answer.
    pub found: &'a [Spot],
    pub progress: &'a Progress,
    pub outlook: &'a Outlook,
    /// Its concurrencies that a search without a budget would still measure.
    pub planned: &'a [u32],
}

impl Ending<'_> {
    /// `None` if the point was measured in full.
    pub fn why_skipped(&self, conc: u32) -> Option<Skipped> {
        let tried = self.progress.points.get(&conc);
        if tried.is_some_and(|it| !it.spoilt && !it.full.is_empty()) {
            return None;
        }
        let Some(point) = self.outlook.open.iter().find(|it| it.conc == conc) else {
            return Some(if !self.progress.can_serve(conc) {
                Skipped::Failed
            } else if tried.is_some_and(|it| it.spoilt) {
                Skipped::Unusable
            } else {
                Skipped::Saturated
            });
        };
        let belief = &point.belief;
        let to_beat = match self.goal {
            Goal::Frontier => height(self.found, belief.interactivity.mean),
            Goal::Best(_) => self.found.first().map(|it| it.throughput),
        };
        Some(match self.outlook.risk.like {
            _ if self.planned.contains(&conc) => Skipped::Unreached,
            Some(crashed) if self.outlook.risk.chance > 0.5 => Skipped::LikeCrashed(crashed),
            _ if self.goal.slack(belief) < 0.0 => Skipped::MissesLimits,
            _ if to_beat.is_some_and(|level| belief.throughput.mean < level) => Skipped::Beaten,
            _ => Skipped::SmallGain,
        })
    }
}
