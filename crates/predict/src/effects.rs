//! Learning the costs of deployments.
//!
//! The logarithm of each cost is a sum of effects: one of the model, one of the GPU, one of a
//! worker's width with this engine, and so on down to one of the deployment itself. An effect stays
//! near zero until the results say otherwise, so a set-up borrows from all that share something
//! with it.

use std::collections::HashMap;

use nalgebra::Matrix6;

use crate::curve::Curve;
use crate::queue::{self, Costs, Nearby};
use crate::setup::Setup;
use crate::traits::Label::{self, *};
use crate::traits::{CURVE, FAMILY, Shape, Traits};

const PASSES: usize = 14;

/// What an effect is multiplied by.
#[derive(Clone, Copy)]
enum Per {
    One,
    Width,
    DataParallel,
    DataParallelWidth,
    ExpertParallel,
    Workers,
    Input,
    Output,
}

struct Effect {
    /// The set-ups that share these have the same effect.
    among: &'static [Label],
    per: Per,
    /// How large it is expected to be, before any result is seen.
    spread: f64,
}

const fn effect(among: &'static [Label], per: Per, spread: f64) -> Effect {
    Effect { among, per, spread }
}

const VARIANT: &[Label] = &[
    Model,
    Hardware,
    Framework,
    Precision,
    Speculation,
    Disaggregated,
];
const SWEEP: &[Label] = &[
    Model,
    Hardware,
    Framework,
    Precision,
    Speculation,
    Disaggregated,
    Lengths,
];

/// From the widest groups to the narrowest.
const EFFECTS: [Effect; 32] = [
    effect(&[], Per::One, 2.0),
    effect(&[], Per::Width, 0.3),
    effect(&[], Per::DataParallel, 0.5),
    effect(&[], Per::DataParallelWidth, 0.3),
    effect(&[], Per::ExpertParallel, 0.2),
    effect(&[], Per::Input, 0.2),
    effect(&[], Per::Output, 0.1),
    effect(&[Model], Per::One, 0.5),
    effect(&[Hardware], Per::One, 0.4),
    effect(&[Speculation], Per::One, 0.3),
    effect(&[Disaggregated], Per::One, 0.3),
    effect(&[Precision], Per::One, 0.2),
    effect(&[Framework], Per::One, 0.12),
    effect(&[Framework], Per::Workers, 0.06),
    effect(&[Disaggregated], Per::Width, 0.1),
    effect(&[Disaggregated], Per::DataParallel, 0.2),
    effect(&[Model], Per::Width, 0.08),
    effect(&[Model], Per::DataParallel, 0.15),
    effect(&[Model], Per::Input, 0.05),
    effect(&[Hardware], Per::Width, 0.05),
    effect(&[Framework], Per::DataParallel, 0.15),
    effect(&[Model, Precision], Per::One, 0.1),
    effect(&[Model, Speculation], Per::One, 0.1),
    effect(&[Model, Engine], Per::One, 0.1),
    effect(&[Model, Hardware], Per::One, 0.08),
    effect(FAMILY, Per::One, 0.1),
    effect(FAMILY, Per::Width, 0.05),
    effect(FAMILY, Per::DataParallel, 0.12),
    effect(FAMILY, Per::ExpertParallel, 0.06),
    effect(VARIANT, Per::One, 0.12),
    effect(SWEEP, Per::One, 0.04),
    effect(CURVE, Per::One, 0.03),
];

/// The first effects, which are fitted before the others.
const WIDEST: usize = 13;

/// The expected size of the effect of one value of a param.
const PARAM_SPREAD: f64 = 0.08;

/// How much each cost varies, against the step time.
const VARIABILITY: Costs = Costs::new(1.0, 1.2, 0.75, 1.5, 3.0, 3.0);

impl Per {
    /// The cost of prefill goes with the workers that read prompts, and the others with decode.
    fn of(self, traits: &Traits) -> Costs {
        let of = |shape: &Shape| {
            let width = shape.width - 4_f64.ln();
            match self {
                Self::One => 1.0,
                Self::Width => width,
                Self::DataParallel => shape.data_parallel,
                Self::DataParallelWidth => shape.data_parallel * width,
                Self::ExpertParallel => shape.expert_parallel,
                Self::Workers => shape.workers,
                Self::Input => traits.input - 2048_f64.ln(),
                Self::Output => traits.output - 1024_f64.ln(),
            }
        };
        let mut factors = Costs::repeat(of(&traits.decode));
        factors[queue::PREFILL] = of(&traits.prefill);
        factors
    }
}

/// One effect in one group of set-ups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Group {
    effect: usize,
    key: u64,
}

/// How an effect bears on one set-up.
struct Term {
    group: Group,
    factors: Costs,
    spread: f64,
}

fn terms(traits: &Traits) -> impl Iterator<Item = Term> {
    let listed = EFFECTS.iter().enumerate().map(|(effect, it)| Term {
        group: Group {
            effect,
            key: traits.key(it.among),
        },
        factors: it.per.of(traits),
        spread: it.spread,
    });
    let params = traits.params.iter().map(move |param| Term {
        group: Group {
            effect: EFFECTS.len(),
            key: traits.key(&[Engine]) ^ param.value,
        },
        factors: Costs::repeat(1.0),
        spread: PARAM_SPREAD,
    });
    listed
        .chain(params)
        .filter(|term| term.factors != Costs::zeros())
}

impl Term {
    fn prior(&self) -> Belief {
        let precisions = VARIABILITY.map(|it| (it * self.spread).powi(-2));
        Belief {
            mean: Costs::zeros(),
            precision: Matrix6::from_diagonal(&precisions),
        }
    }
}

/// What is still unknown of a set-up's costs: for each of its groups, how independent unit errors
/// would move them.
pub(crate) struct Unknowns(Vec<(Group, Matrix6<f64>)>);

/// How those unit errors would move one figure.
#[derive(Clone, Debug)]
pub(crate) struct Exposure(Vec<(Group, Costs)>);

impl Unknowns {
    /// `gradient` says how the figure's logarithm changes with the costs.
    pub fn exposure(&self, gradient: &Costs) -> Exposure {
        // A larger deviation than this would only show that the model is not a straight line.
        const LARGEST: f64 = 0.7;
        let mut exposure = Exposure(
            self.0
                .iter()
                .map(|(group, moves)| (*group, moves * gradient))
                .collect(),
        );
        let shrink = LARGEST / exposure.deviation().hypot(LARGEST);
        exposure.0.iter_mut().for_each(|(_, it)| *it *= shrink);
        exposure
    }
}

impl Exposure {
    pub fn deviation(&self) -> f64 {
        self.0
            .iter()
            .map(|(_, it)| it.norm_squared())
            .sum::<f64>()
            .sqrt()
    }

    pub fn covariance(&self, other: &Self) -> f64 {
        let mut theirs = other.0.iter().peekable();
        let shared = self.0.iter().filter_map(|(group, ours)| {
            while theirs.next_if(|(it, _)| it < group).is_some() {}
            theirs
                .next_if(|(it, _)| it == group)
                .map(|(_, it)| ours.dot(it))
        });
        shared.sum()
    }
}

/// A normal distribution over an effect on each cost.
#[derive(Clone, Debug)]
struct Belief {
    mean: Costs,
    precision: Matrix6<f64>,
}

/// All that has been learned of costs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Effects(HashMap<Group, Belief>);

/// A group while it is fitted.
struct Fitting {
    group: Group,
    before: Belief,
    now: Belief,
    /// Its curves, each with its factors.
    members: Vec<(usize, Costs)>,
}

/// How the misfit of a curve changes with its costs, near those that it has now.
struct Slope {
    descent: Costs,
    curvature: Matrix6<f64>,
}

impl Effects {
    pub fn costs(&self, setup: &Setup, traits: &Traits) -> Costs {
        let known = terms(traits)
            .filter_map(|term| Some(self.0.get(&term.group)?.mean.component_mul(&term.factors)));
        queue::first_guess(setup) + known.sum::<Costs>()
    }

    pub fn unknowns(&self, traits: &Traits) -> Unknowns {
        let moves = |term: Term| {
            // Nearby points tell much of what a known group leaves open, and a new group has none.
            let known = self.0.get(&term.group).map(|it| it.precision * 2.0);
            let precision = known.unwrap_or_else(|| term.prior().precision * 0.5);
            let moves = precision
                .cholesky()?
                .l_dirty()
                .solve_lower_triangular(&Matrix6::from_diagonal(&term.factors))?;
            Some((term.group, moves))
        };
        let mut unknowns: Vec<_> = terms(traits).filter_map(moves).collect();
        unknowns.sort_by_key(|(group, _)| *group);
        Unknowns(unknowns)
    }

    /// Learns from more curves by Gauss-Newton steps on one group after another. What was believed
    /// before is the prior.
    pub fn learn(&mut self, curves: &[Curve<'_>], traits: &[Traits], batch_limit: Option<&str>) {
        let mut costs: Vec<_> = (curves.iter().zip(traits))
            .map(|(curve, traits)| self.costs(curve.setup, traits))
            .collect();
        let mut groups = self.groups(traits);
        // A few curves take no time, and may lie orders of magnitude from the first guess.
        let passes = if curves.len() < 100 {
            3 * PASSES
        } else {
            PASSES
        };
        for pass in 0..passes {
            let slope = |(curve, costs)| Slope::of(curve, costs, batch_limit);
            let mut slopes: Vec<_> = curves.iter().zip(&costs).map(slope).collect();
            // The wide groups go first, or narrow ones would each take up what all have in common.
            let open = WIDEST + pass * 40 / passes;
            for group in groups.iter_mut().filter(|it| it.group.effect < open) {
                group.step(&mut slopes, &mut costs);
            }
        }
        self.0
            .extend(groups.into_iter().map(|it| (it.group, it.now)));
    }

    fn groups(&self, traits: &[Traits]) -> Vec<Fitting> {
        let mut groups = HashMap::new();
        for (curve, traits) in traits.iter().enumerate() {
            for term in terms(traits) {
                let Term { group, factors, .. } = term;
                let fitting = groups.entry(group).or_insert_with(|| {
                    let before = self.0.get(&group).cloned().unwrap_or_else(|| term.prior());
                    Fitting {
                        group,
                        now: before.clone(),
                        before,
                        members: Vec::new(),
                    }
                });
                fitting.members.push((curve, factors));
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|it| it.group);
        groups
    }
}

impl Fitting {
    fn step(&mut self, slopes: &mut [Slope], costs: &mut [Costs]) {
        let mut precision = self.before.precision;
        let mut descent = precision * (self.before.mean - self.now.mean);
        for (curve, factors) in &self.members {
            let slope = &slopes[*curve];
            precision += slope
                .curvature
                .component_mul(&(factors * factors.transpose()));
            descent += slope.descent.component_mul(factors);
        }
        let Some(factored) = precision.cholesky() else {
            return;
        };
        let step = factored.solve(&descent);
        self.now = Belief {
            mean: self.now.mean + step,
            precision,
        };
        for (curve, factors) in &self.members {
            let (slope, change) = (&mut slopes[*curve], step.component_mul(factors));
            slope.descent -= slope.curvature * change;
            costs[*curve] += change;
        }
    }
}

impl Slope {
    /// The misfit is that of each point's token time and of its share of decoding requests.
    fn of(curve: &Curve<'_>, costs: &Costs, batch_limit: Option<&str>) -> Self {
        let usual_errors = [0.1, 0.06];
        let limit = batch_limit.and_then(|param| curve.setup.number(param));
        let nearby = Nearby::new(curve.setup, costs, limit);
        // The curvature that it starts with keeps a step short where the curve says little of a cost.
        let mut slope = Self {
            descent: Costs::zeros(),
            curvature: Matrix6::identity(),
        };
        for point in &curve.points {
            let (expected, gradients) = nearby.at(point.conc);
            let decoding = point.figures.decoding(curve.setup) / f64::from(point.conc);
            let misfits = [
                (
                    1.0 / (point.figures.interactivity * expected.token_time),
                    gradients.token_time,
                ),
                (decoding / expected.decoding, gradients.decoding),
            ];
            for ((ratio, gradient), usual) in misfits.into_iter().zip(usual_errors) {
                let (error, gradient) = (ratio.ln() / usual, gradient / usual);
                // A stalled run pulls no harder than a point that is a little off.
                let weight = 1.0 / error.hypot(1.0);
                slope.descent += gradient * (weight * error);
                slope.curvature += gradient * (gradient.transpose() * weight);
            }
        }
        slope
    }
}
