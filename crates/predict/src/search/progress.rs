//! The candidates of a search, and what has come of measuring them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::goal::Goal;
use crate::curve::median_figures;
use crate::setup::{Figures, Observation, Setup};

/// Real lengths are drawn from 80 to 100% of a set-up's.
const MEAN_SHARE_OF_LENGTH: f64 = 0.9;

/// A deployment that a search may start.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// What it is.
    pub setup: Setup,
    /// The concurrencies that a grid would measure.
    pub concs: Vec<u32>,
    /// How long it holds its GPUs before it takes a request.
    pub startup: Duration,
    /// The requests of a full measurement, for each one in flight.
    pub rounds: f64,
}

impl Candidate {
    /// A deployment that is measured with ten requests for each one in flight.
    pub fn new(setup: Setup, concs: Vec<u32>, startup: Duration) -> Self {
        Self {
            setup,
            concs,
            startup,
            rounds: 10.0,
        }
    }

    /// The GPU-seconds of one start.
    pub fn start_cost(&self) -> f64 {
        self.startup.as_secs_f64() * self.setup.gpus()
    }

    /// The GPU-seconds of a full measurement that gets `throughput` from each GPU.
    pub fn load_cost(&self, conc: u32, throughput: f64) -> f64 {
        let tokens = MEAN_SHARE_OF_LENGTH * (self.setup.input() + self.setup.output());
        self.rounds * f64::from(conc) * tokens / throughput
    }
}

/// One measurement to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// The index of its candidate.
    pub candidate: usize,
    /// The requests in flight.
    pub conc: u32,
    /// How it is measured.
    pub effort: Effort,
}

/// How a point is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effort {
    /// Briefly, to steer the search.
    Probe,
    /// In full.
    Full,
    /// In full once more and on another start, because it is the best so far.
    Confirm,
}

/// What came of a [`Step`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// Figures that can be trusted.
    Measured(Figures),
    /// No such figures, for a reason that says nothing of other points.
    Unusable,
    /// The engine gave way under this load, so it would under a heavier one.
    Overloaded,
    /// The deployment did not start.
    Crashed,
}

/// What is known of one candidate.
#[derive(Clone, Debug, Default)]
pub(super) struct Progress {
    pub points: BTreeMap<u32, Tried>,
    /// The lowest concurrency that it can't serve: 0 if it doesn't start.
    fails_from: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tried {
    pub probe: Option<Figures>,
    pub full: Vec<Figures>,
    /// A measurement of it failed, so it is neither tried again nor an answer.
    pub spoilt: bool,
}

impl Tried {
    /// The median of its full measurements.
    pub fn figures(&self) -> Option<Figures> {
        let further = self.full.first()?.further.len();
        Some(median_figures(
            &self.full.iter().collect::<Vec<_>>(),
            further,
        ))
    }
}

impl Progress {
    pub fn record(&mut self, step: Step, outcome: Outcome) {
        let tried = self.points.entry(step.conc).or_default();
        let fails_from = match outcome {
            Outcome::Measured(figures) if figures.are_usable() => {
                match step.effort {
                    Effort::Probe => tried.probe = Some(figures),
                    Effort::Full | Effort::Confirm => tried.full.push(figures),
                }
                return;
            }
            // A probe may have been too short to be trusted, so a full measurement can still follow.
            Outcome::Unusable if step.effort == Effort::Probe => return,
            Outcome::Measured(_) | Outcome::Unusable => None,
            Outcome::Overloaded => Some(step.conc),
            Outcome::Crashed => Some(0),
        };
        tried.spoilt = true;
        self.fails_from = self.fails_from.into_iter().chain(fails_from).min();
    }

    pub fn observations(&self, setup: &Setup) -> impl Iterator<Item = Observation> {
        self.points.iter().flat_map(move |(&conc, tried)| {
            let probe = tried.probe.iter().map(|figures| (figures, true));
            let all = probe.chain(tried.full.iter().map(|figures| (figures, false)));
            all.map(move |(figures, probe)| Observation {
                setup: setup.clone(),
                conc,
                figures: figures.clone(),
                probe,
            })
        })
    }

    /// The GPU-seconds of one start and of its full measurements, if it has been tried.
    pub fn spent(&self, candidate: &Candidate) -> f64 {
        let loads = self.points.iter().flat_map(|(&conc, tried)| {
            let full = tried.full.iter();
            full.map(move |it| candidate.load_cost(conc, it.throughput))
        });
        let starts = f64::from(!self.points.is_empty());
        starts * candidate.start_cost() + loads.sum::<f64>()
    }

    pub fn has_worked(&self) -> bool {
        self.latest().next().is_some()
    }

    pub fn has_crashed(&self) -> bool {
        self.fails_from.is_some() && !self.has_worked()
    }

    /// Whether it has failed at no load as light as `conc`.
    pub fn can_serve(&self, conc: u32) -> bool {
        self.fails_from.is_none_or(|first| conc < first)
    }

    /// Whether a measurement at `conc` could still add anything.
    pub fn is_open(&self, conc: u32) -> bool {
        self.can_serve(conc)
            && self
                .points
                .get(&conc)
                .is_none_or(|it| !it.spoilt && it.full.is_empty())
    }

    /// The highest concurrency that was within the limits when it was last measured.
    pub fn heaviest_within(&self, goal: &Goal) -> Option<u32> {
        self.latest()
            .filter(|(conc, figures)| !self.points[conc].spoilt && goal.admits(figures))
            .map(|(conc, _)| conc)
            .max()
    }

    /// Whether a load so close to `conc` has been tried that a probe could not tell them apart.
    pub fn has_tried_near(&self, conc: u32) -> bool {
        let near = conc - conc / 8..=conc.saturating_add(conc / 8);
        self.points.range(near).next().is_some()
    }

    /// The concurrency past which more requests only wait: the last ones added no throughput, and
    /// most were not being decoded.
    pub fn saturated_at(&self, setup: &Setup) -> Option<u32> {
        let mut most = 0.0_f64;
        self.latest().find_map(|(conc, figures)| {
            let is_flat = figures.throughput < 1.02 * most;
            most = most.max(figures.throughput);
            (is_flat && figures.decoding(setup) < 0.5 * f64::from(conc)).then_some(conc)
        })
    }

    fn latest(&self) -> impl Iterator<Item = (u32, &Figures)> {
        let points = self.points.iter();
        points
            .filter_map(|(&conc, tried)| Some((conc, tried.full.last().or(tried.probe.as_ref())?)))
    }
}
