//! What the model expects of each point that could still be measured.

use std::collections::BTreeSet;

use super::crashes::Risk;
use super::goal::{Goal, Ranking, Spot, height};
use super::progress::{Candidate, Progress};
use crate::model::{Belief, Local};
use crate::traits::Traits;

/// Concurrencies closer than this factor are not told apart.
const FINEST_STEP: f64 = 1.015;

/// A point that has no full measurement yet.
#[derive(Clone, Debug)]
pub(super) struct Open {
    pub candidate: usize,
    pub conc: u32,
    pub belief: Belief,
    /// The expected GPU-seconds of its full measurement.
    pub cost: f64,
    /// The chance that its deployment crashes.
    pub risk: f64,
}

/// What is expected of one candidate.
pub(super) struct Outlook {
    pub open: Vec<Open>,
    /// The GPU-seconds of one start and all its listed concurrencies.
    pub grid_cost: f64,
    pub risk: Risk,
}

/// One candidate as a search holds it.
pub(super) struct Entry<'a> {
    pub index: usize,
    pub candidate: &'a Candidate,
    pub traits: &'a Traits,
    pub progress: &'a Progress,
    pub risk: Risk,
}

impl Outlook {
    pub fn of(entry: &Entry<'_>, model: &Local<'_>, goal: &Goal, between: bool) -> Self {
        let Entry {
            candidate,
            progress,
            ..
        } = entry;
        let believe = |concs: &BTreeSet<u32>| -> Vec<Open> {
            let concs: Vec<_> = concs.iter().copied().collect();
            let beliefs = model.believe(&candidate.setup, entry.traits, &concs);
            let point = |(conc, belief): (u32, Belief)| Open {
                candidate: entry.index,
                conc,
                cost: candidate.load_cost(conc, belief.throughput.mean.exp()),
                belief,
                risk: entry.risk.chance,
            };
            concs.into_iter().zip(beliefs).map(point).collect()
        };
        let known = candidate
            .concs
            .iter()
            .chain(progress.points.keys())
            .copied()
            .collect();
        let mut open = believe(&known);
        let listed = open.iter().filter(|it| candidate.concs.contains(&it.conc));
        let grid_cost = candidate.start_cost() + listed.map(|it| it.cost).sum::<f64>();
        if between {
            let mut concs = near_the_limits(&open, goal);
            let within = progress.heaviest_within(goal);
            concs.retain(|&conc| Some(conc) > within);
            open.extend(believe(&concs));
        }
        let last = progress.saturated_at(&candidate.setup).unwrap_or(u32::MAX);
        open.retain(|it| it.conc <= last && progress.is_open(it.conc));
        Self {
            open,
            grid_cost,
            risk: entry.risk,
        }
    }
}

/// The concurrencies between those of `points` at which the limits may be just met. Throughput
/// rises with the load, so the best point lies there.
fn near_the_limits(points: &[Open], goal: &Goal) -> BTreeSet<u32> {
    let mut concs = BTreeSet::new();
    for pair in points.windows(2) {
        let [low, high] = [&pair[0], &pair[1]].map(|it| f64::from(it.conc));
        for deviations in [-1.0, 0.0, 1.0] {
            let crossings = goal.limits().iter().filter_map(|limit| {
                let [before, after] =
                    [&pair[0], &pair[1]].map(|it| limit.slack(&it.belief).at(deviations));
                (before > 0.0 && after < 0.0).then(|| before / (before - after))
            });
            // The hopeful guess rounds up, since one more request is a large step from a few.
            let round = if deviations > 0.0 {
                f64::ceil
            } else {
                f64::floor
            };
            let conc = crossings
                .reduce(f64::min)
                .map(|along| round(low * (high / low).powf(along)));
            concs.extend(
                conc.filter(|it| low * FINEST_STEP < *it && it * FINEST_STEP < high)
                    .map(|it| it as u32),
            );
        }
    }
    concs
}

/// The `count` points that are likeliest to be in the answer, each judged alone. `bonus` is added
/// to the logarithm of that chance.
pub(super) fn shortlist(
    open: Vec<&Open>,
    measured: &[Spot],
    goal: &Goal,
    count: usize,
    bonus: impl Fn(&Open) -> f64,
) -> Vec<Open> {
    if open.len() <= count {
        return open.into_iter().cloned().collect();
    }
    let likely = open
        .iter()
        .copied()
        .filter(|it| goal.slack(&it.belief) > 0.0 && it.risk < 0.5);
    let spot = |it: &Open| Spot {
        point: 0,
        interactivity: it.belief.interactivity.mean,
        throughput: it.belief.throughput.mean,
    };
    let expected = Ranking::new(
        goal,
        likely.map(spot).chain(measured.iter().copied()).collect(),
    )
    .answer(|_| true);
    let score = |point: &Open| {
        let Belief {
            throughput,
            interactivity,
            ..
        } = point.belief;
        let above = |level: f64| (throughput.mean - level) / throughput.deviation;
        let lead = match (goal, expected.first()) {
            (_, None) => 0.0,
            (Goal::Best(_), Some(best)) => above(best.throughput),
            (Goal::Frontier, Some(fastest)) => {
                let faster = (interactivity.mean - fastest.interactivity) / interactivity.deviation;
                height(&expected, interactivity.mean)
                    .map_or(faster, |level| faster.max(above(level) / 2.0))
            }
        };
        log_chance(lead)
            + log_chance(goal.slack(&point.belief))
            + (1.0 - point.risk).ln()
            + bonus(point)
    };
    let mut scored: Vec<_> = open.into_iter().map(|it| (score(it), it)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored
        .into_iter()
        .take(count)
        .map(|(_, it)| it.clone())
        .collect()
}

/// The logarithm of the chance that a figure is positive if it is expected to be `deviations` above
/// zero, by a logistic curve.
fn log_chance(deviations: f64) -> f64 {
    let odds = 1.7 * deviations.clamp(-1e6, 1e6);
    odds.min(0.0) - (-odds.abs()).exp().ln_1p()
}
