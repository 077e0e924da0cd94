//! Choosing the next deployment and load by expected gain for each GPU-second.
//!
//! A search keeps nothing but the outcomes that it was told. Each step fits the model to them, draws
//! possible results of the other points, and plans which of those are worth measuring.

mod conclusion;
mod crashes;
mod draws;
mod goal;
mod outlook;
mod plan;
mod progress;

pub use conclusion::{Answer, Conclusion, Skipped};
pub use goal::{Bound, Goal, Limit, Limited};
pub use progress::{Candidate, Effort, Outcome, Step};

use self::conclusion::Ending;
use self::goal::{Ranking, Spot};
use self::outlook::{Entry, Open, Outlook};
use self::plan::{Item, Plan};
use self::progress::Progress;
use crate::likeness::Distance;
use crate::model::Model;
use crate::traits::Traits;

/// The most open points that one step plans with.
const SHORTLIST: usize = 160;
/// The points from earlier results that correct the model, besides the search's own.
const EARLIER_POINTS: usize = 96;
/// The most points that correct it in all.
const MOST_POINTS: usize = 256;

/// A search over some candidates. Ask it for the [`next`](Self::next) step, take that, and
/// [`record`](Self::record) the outcome, until it has no more.
#[derive(Clone, Debug)]
pub struct Search {
    earlier: Model,
    candidates: Vec<Candidate>,
    traits: Vec<Traits>,
    progress: Vec<Progress>,
    goal: Goal,
    methods: Methods,
}

/// What a search may do besides measuring the listed points in full. By default, nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Methods {
    /// Try concurrencies between the listed ones, to come close to a limit.
    pub between: bool,
    /// Take short measurements first.
    pub probes: bool,
    /// Measure the best point a second time.
    pub confirm: bool,
}

/// Where things stand when a step is chosen.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Situation {
    /// The candidates that are up and have nothing to do.
    pub idle: Vec<usize>,
    /// The candidates that are up but can't take a step yet, besides those of the pending steps.
    pub busy: Vec<usize>,
    /// The steps that are under way.
    pub pending: Vec<Step>,
    /// The GPU-seconds that may still be spent, those of the pending steps included.
    pub budget: Option<f64>,
}

impl Situation {
    fn is_busy(&self, candidate: usize) -> bool {
        self.busy.contains(&candidate) || self.pending.iter().any(|it| it.candidate == candidate)
    }

    fn is_up(&self, candidate: usize) -> bool {
        self.idle.contains(&candidate) || self.is_busy(candidate)
    }

    fn is_pending(&self, point: &Open) -> bool {
        let mut steps = self.pending.iter();
        steps.any(|it| (it.candidate, it.conc) == (point.candidate, point.conc))
    }
}

impl Search {
    /// A search that starts from what the `earlier` model knows, which may be nothing.
    pub fn new(earlier: Model, candidates: Vec<Candidate>, goal: Goal, methods: Methods) -> Self {
        Self {
            earlier,
            traits: candidates.iter().map(|it| Traits::of(&it.setup)).collect(),
            progress: vec![Progress::default(); candidates.len()],
            candidates,
            goal,
            methods,
        }
    }

    /// The candidates, in the order that steps count them.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// Notes what came of a step. The order of the steps doesn't matter, so a search resumes by
    /// recording its earlier ones.
    pub fn record(&mut self, step: Step, outcome: Outcome) {
        if let Some(progress) = self.progress.get_mut(step.candidate) {
            progress.record(step, outcome);
        }
    }

    /// The next measurement, or `None` if none is worth its cost now. One may be once the pending
    /// steps have ended.
    pub fn next(&self, situation: &Situation) -> Option<Step> {
        let (outlooks, measured) = (self.outlooks(), self.measured());
        let left = self.budget_left(&outlooks, situation);
        let confirmation = self.confirmation(&measured).filter(|it| it.cost <= left);
        let budget = left - confirmation.as_ref().map_or(0.0, |it| it.cost);
        let (open, plan) = self.plan(&outlooks, &measured, situation, budget);
        let may_confirm =
            situation.pending.is_empty() && (situation.busy.is_empty() || plan.visits().is_empty());
        self.first_step(&plan, &open, situation)
            .or(confirmation.filter(|_| may_confirm).map(|it| it.step))
            .or_else(|| self.only_try(&open, situation))
    }

    /// The GPU-seconds that will be left once the pending steps have ended.
    fn budget_left(&self, outlooks: &[Outlook], situation: &Situation) -> f64 {
        let open = outlooks.iter().flat_map(|it| &it.open);
        let under_way = open.filter(|it| situation.is_pending(it)).map(|it| {
            match self.progress[it.candidate].has_worked() {
                true => it.cost,
                false => it.cost + self.candidates[it.candidate].start_cost(),
            }
        });
        situation.budget.unwrap_or(f64::MAX) - under_way.sum::<f64>()
    }

    /// The most promising open points, and which of them are worth measuring within `budget`.
    fn plan(
        &self,
        outlooks: &[Outlook],
        measured: &[Answer],
        situation: &Situation,
        budget: f64,
    ) -> (Vec<Open>, Plan) {
        let item = |point: &Open| Item {
            candidate: point.candidate,
            cost: point.cost,
            start: match situation.is_up(point.candidate) {
                true => 0.0,
                false => self.candidates[point.candidate].start_cost(),
            },
            pending: situation.is_pending(point),
        };
        let fits = |point: &&Open| {
            let it = item(point);
            it.pending || it.start + it.cost <= budget
        };
        let bonus = |point: &Open| match situation.is_up(point.candidate) {
            true if situation.is_pending(point) => f64::MAX,
            true => 2.0,
            false => 0.0,
        };
        let open = outlooks.iter().flat_map(|it| &it.open).filter(fits);
        let spots = spots(measured, SHORTLIST);
        let open = outlook::shortlist(open.collect(), &spots, &self.goal, SHORTLIST, bonus);
        let further = self.earlier.further();
        let draws = draws::draws(&self.goal, further, &self.traits, &open, &spots);
        let items = open.iter().map(item).collect();
        (open, Plan::new(items, draws, self.price(outlooks), budget))
    }

    /// A search that has measured nothing doesn't give up on a prediction alone. It tries the point
    /// that comes closest to the limits.
    fn only_try(&self, open: &[Open], situation: &Situation) -> Option<Step> {
        let has_begun =
            self.progress.iter().any(Progress::has_worked) || !situation.pending.is_empty();
        let slack = |point: &Open| self.goal.slack(&point.belief);
        let closest = open
            .iter()
            .filter(|it| !has_begun && it.risk < 0.9)
            .max_by(|a, b| slack(a).total_cmp(&slack(b)))?;
        Some(Step {
            candidate: closest.candidate,
            conc: closest.conc,
            effort: Effort::Full,
        })
    }

    /// The answer so far, and why each other listed point has not been measured.
    pub fn conclusion(&self) -> Conclusion {
        let (outlooks, measured) = (self.outlooks(), self.measured());
        let found = Ranking::new(&self.goal, spots(&measured, 0)).answer(|_| true);
        let (open, plan) = self.plan(&outlooks, &measured, &Situation::default(), f64::MAX);
        let visits = plan.visits();
        let skipped = |(index, outlook): (usize, &Outlook)| {
            let planned: Vec<_> = visits
                .get(&index)
                .into_iter()
                .flatten()
                .map(|&it| open[it].conc)
                .collect();
            let ending = Ending {
                goal: &self.goal,
                found: &found,
                progress: &self.progress[index],
                outlook,
                planned: &planned,
            };
            self.candidates[index]
                .concs
                .iter()
                .filter_map(|&conc| Some((conc, ending.why_skipped(conc)?)))
                .collect()
        };
        Conclusion {
            answer: found.iter().map(|it| measured[it.point].clone()).collect(),
            skipped: outlooks.iter().enumerate().map(skipped).collect(),
            grid_cost: outlooks.iter().map(|it| it.grid_cost).sum(),
        }
    }

    /// Stays on a deployment that is up while the plan has points there, and then starts the one
    /// that gains most for each GPU-second.
    fn first_step(&self, plan: &Plan, open: &[Open], situation: &Situation) -> Option<Step> {
        let is_probed = |point: &Open| {
            self.progress[point.candidate]
                .points
                .contains_key(&point.conc)
        };
        // Measuring a probed point in full can wait, unless coming back for it would likely cost more.
        let can_wait = |index: usize| {
            let (point, chance) = (&open[index], plan.chance(index));
            is_probed(point)
                && chance * self.candidates[point.candidate].start_cost()
                    < (1.0 - chance) * point.cost
        };
        let mut choices = Vec::new();
        for (candidate, visit) in plan.visits() {
            if situation.is_busy(candidate) {
                continue;
            }
            let is_up = situation.idle.contains(&candidate);
            let visit_rate = plan.rate_of_visit(&visit);
            choices.extend(visit.into_iter().map(|index| {
                let is_probed = is_probed(&open[index]);
                let is_urgent = if is_up { !can_wait(index) } else { !is_probed };
                Choice {
                    is_urgent,
                    is_up,
                    visit_rate,
                    is_new: !is_probed,
                    rate: plan.rate_of_point(index),
                    index,
                }
            }));
        }
        let choice = choices
            .into_iter()
            .reduce(|best, it| if it > best { it } else { best })?;
        let point = &open[choice.index];
        // A probe saves nothing on a load that is short beside the start, or on a sure answer.
        let is_long = point.cost > 0.2 * self.candidates[point.candidate].start_cost();
        let is_unexplored = !self.progress[point.candidate].has_tried_near(point.conc);
        let probe =
            self.methods.probes && is_unexplored && is_long && plan.chance(choice.index) < 0.7;
        Some(Step {
            candidate: point.candidate,
            conc: point.conc,
            effort: if probe { Effort::Probe } else { Effort::Full },
        })
    }

    /// The least expected gain that a GPU-second must bring.
    fn price(&self, outlooks: &[Outlook]) -> f64 {
        let grid: f64 = outlooks.iter().map(|it| it.grid_cost).sum();
        // A longer list of candidates is no reason to follow fainter chances.
        let yardstick = grid * (13.0 / outlooks.len() as f64).min(1.0);
        let misses = if self.goal == Goal::Frontier {
            1.5
        } else {
            0.65
        };
        // Noise can keep faint chances alive without end, so a search that has run long asks more.
        let each = self.candidates.iter().zip(&self.progress);
        let spent: f64 = each.map(|(it, progress)| progress.spent(it)).sum();
        let overrun = (spent / yardstick).max(1.0);
        misses * overrun.powi(4) / yardstick
    }

    fn outlooks(&self) -> Vec<Outlook> {
        let own = self
            .candidates
            .iter()
            .zip(&self.progress)
            .flat_map(|(it, progress)| progress.observations(&it.setup));
        let own: Vec<_> = own.collect();
        let model = self.earlier.clone().with(&own);
        let samples: Vec<_> = self
            .traits
            .iter()
            .step_by(self.traits.len().div_ceil(16).max(1))
            .collect();
        let distance = |other: &Traits| {
            samples
                .iter()
                .map(|it| Distance::between(it, other).total())
                .fold(f64::MAX, f64::min)
        };
        let local = model.around(distance, MOST_POINTS.min(own.len() + EARLIER_POINTS));
        let risks = crashes::risks(&self.candidates, &self.progress);
        let outlook = |(index, risk)| {
            let entry = Entry {
                index,
                candidate: &self.candidates[index],
                traits: &self.traits[index],
                progress: &self.progress[index],
                risk,
            };
            Outlook::of(&entry, &local, &self.goal, self.methods.between)
        };
        risks.into_iter().enumerate().map(outlook).collect()
    }

    /// The points that were within the limits each time that they were measured in full.
    fn measured(&self) -> Vec<Answer> {
        let mut measured = Vec::new();
        for (candidate, progress) in self.progress.iter().enumerate() {
            let sound = progress
                .points
                .iter()
                .filter(|(_, it)| !it.spoilt && it.full.iter().all(|it| self.goal.admits(it)));
            measured.extend(sound.filter_map(|(&conc, it)| {
                Some(Answer {
                    candidate,
                    conc,
                    figures: it.figures()?,
                    measurements: it.full.len(),
                })
            }));
        }
        measured
    }

    /// The second measurement of the best point, if it is still due.
    fn confirmation(&self, measured: &[Answer]) -> Option<Confirmation> {
        if !self.methods.confirm || self.goal == Goal::Frontier {
            return None;
        }
        let answer = Ranking::new(&self.goal, spots(measured, 0)).answer(|_| true);
        let best = &measured[answer.first()?.point];
        let candidate = &self.candidates[best.candidate];
        let is_due = best.measurements < 2 && self.progress[best.candidate].can_serve(best.conc);
        is_due.then(|| Confirmation {
            step: Step {
                candidate: best.candidate,
                conc: best.conc,
                effort: Effort::Confirm,
            },
            cost: candidate.start_cost() + candidate.load_cost(best.conc, best.figures.throughput),
        })
    }
}

/// The places of `measured` points, numbered from `first`.
fn spots(measured: &[Answer], first: usize) -> Vec<Spot> {
    let spot = |(it, point): (&Answer, _)| Spot {
        point,
        interactivity: it.figures.interactivity.ln(),
        throughput: it.figures.throughput.ln(),
    };
    measured.iter().zip(first..).map(spot).collect()
}

struct Confirmation {
    step: Step,
    /// Its GPU-seconds, with a start of its own.
    cost: f64,
}

/// A point that could be measured next. The greatest is chosen, by these fields in turn.
#[derive(PartialEq, PartialOrd)]
struct Choice {
    is_urgent: bool,
    is_up: bool,
    visit_rate: f64,
    is_new: bool,
    rate: f64,
    index: usize,
}
