//! Fitting, and predicting with intervals.

use std::fmt;
use std::sync::Arc;

use crate::curve::{self, Curve, Merged};
use crate::effects::{Effects, Exposure};
use crate::errors::{Known, Miss, NOISE, Neighbours, Position, Wanted};
use crate::likeness::{Distance, Likeness, Load};
use crate::queue::{Nearby, Queue, Steady};
use crate::setup::{Follows, Observation, Setup};
use crate::traits::Label::{self, Framework, Hardware, Lengths, Precision, Speculation};
use crate::traits::{CURVE, FAMILY, Traits};

/// Throughput and interactivity come before the further metrics.
pub(crate) const MAIN_FIGURES: usize = 2;
/// The points that a prediction is corrected by.
const NEIGHBOURS: usize = 80;

/// What has been learned from some observations.
#[derive(Clone, Debug)]
pub struct Model {
    further: Vec<Follows>,
    effects: Effects,
    /// The param that acts as one.
    batch_limit: Option<String>,
    known: Vec<Arc<Known>>,
}

/// A figure with its 90% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The figure is as likely to be above this as below.
    pub value: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// What a point is expected to measure.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// Tokens in and out, per second and GPU.
    pub throughput: Estimate,
    /// The median tokens per second that one user sees.
    pub interactivity: Estimate,
    /// The further metrics. One that no result of this model on this hardware has is `None`.
    pub further: Vec<Option<Estimate>>,
    /// The nearest results that it rests on.
    pub basis: Basis,
    /// How many measured points those are.
    pub points: usize,
}

/// What a prediction rests on, from the surest to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Basis {
    /// This very point.
    SamePoint,
    /// The same deployment at lower and higher concurrencies.
    Between,
    /// The same deployment, all at lower or all at higher concurrencies.
    Beyond,
    /// Other deployments with the same labels and lengths.
    OtherTopologies,
    /// The same model, hardware and framework at other lengths, precisions or speculation.
    SameFamily,
    /// The model and the hardware, but never together with this framework.
    OtherFamilies,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SamePoint => "the same topology and load",
            Self::Between => "concurrencies on both sides",
            Self::Beyond => "concurrencies on one side",
            Self::OtherTopologies => "other topologies",
            Self::SameFamily => "other lengths or variants",
            Self::OtherFamilies => "other hardware or frameworks",
        })
    }
}

/// A normal distribution over the logarithm of a figure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Normal {
    pub mean: f64,
    pub deviation: f64,
}

impl Normal {
    /// The logarithm that lies so many deviations above the mean.
    pub fn at(self, deviations: f64) -> f64 {
        self.mean + deviations * self.deviation
    }

    fn keep_between(&mut self, a: f64, b: f64) {
        self.mean = self.mean.max(a.min(b)).min(a.max(b));
    }

    fn widened(self, deviation: f64) -> Self {
        Self {
            deviation: self.deviation.hypot(deviation),
            ..self
        }
    }

    fn estimate(self) -> Estimate {
        let margin = 1.645 * self.deviation;
        let [value, low, high] =
            [self.mean, self.mean - margin, self.mean + margin].map(|it| it.min(700.0).exp());
        Estimate { value, low, high }
    }
}

/// What is believed of one point.
#[derive(Clone, Debug)]
pub(crate) struct Belief {
    pub throughput: Normal,
    pub interactivity: Normal,
    /// `None` where no result has the metric.
    pub further: Vec<Option<Normal>>,
    /// The expected share of its requests that are being decoded.
    pub decoding: f64,
    position: Position,
    /// What the deviation of `position` is scaled by for throughput.
    scale: f64,
    /// How throughput depends on what is unknown of the costs.
    exposure: Exposure,
}

impl Belief {
    /// A figure seldom turns between two measured concurrencies of `curves`, so it is expected to
    /// lie between theirs.
    fn keep_between(&mut self, curves: &[&Known], conc: u32) {
        let points = || curves.iter().flat_map(|it| &it.points);
        let below = points()
            .filter(|it| it.conc < conc)
            .max_by_key(|it| it.conc);
        let above = points()
            .filter(|it| it.conc > conc)
            .min_by_key(|it| it.conc);
        if let Some((below, above)) = below.zip(above) {
            self.throughput
                .keep_between(below.throughput, above.throughput);
            self.interactivity
                .keep_between(below.interactivity, above.interactivity);
        }
    }

    /// The correlation of two points' throughputs.
    pub fn correlation(&self, other: &Self, likeness: &Likeness) -> f64 {
        let of_errors =
            self.scale * other.scale * self.position.covariance(&other.position, likeness);
        (of_errors + self.exposure.covariance(&other.exposure))
            / (self.throughput.deviation * other.throughput.deviation)
    }
}

impl Model {
    /// Learns from `observations`, whose further figures are the
    /// metrics that `further` describes. One without a positive throughput and interactivity is
    /// passed over.
    pub fn fit(observations: &[Observation], further: &[Follows]) -> Self {
        let empty = Self {
            further: further.to_vec(),
            effects: Effects::default(),
            batch_limit: None,
            known: Vec::new(),
        };
        empty.with(observations)
    }

    /// This model after more observations, in a time that hardly depends on those that it has.
    #[must_use]
    pub fn with(mut self, observations: &[Observation]) -> Self {
        let curves = curve::curves(observations, self.further.len());
        let traits: Vec<_> = curves.iter().map(|curve| Traits::of(curve.setup)).collect();
        self.batch_limit = curve::batch_limit(&curves).or(self.batch_limit);
        self.effects
            .learn(&curves, &traits, self.batch_limit.as_deref());
        for (Curve { setup, points }, traits) in curves.into_iter().zip(traits) {
            let queue = self.queue(setup, &traits);
            let points = points
                .iter()
                .map(|point| self.miss(setup, &traits, &queue, point))
                .collect();
            self.known.push(Arc::new(Known { traits, points }));
        }
        self
    }

    /// Predicts `setup` at each of `concs`. `None` if no observation is of its model, or none is on
    /// its hardware: nothing then says how large the one is or how fast the other.
    pub fn predict(&self, setup: &Setup, concs: &[u32]) -> Option<Vec<Prediction>> {
        let traits = Traits::of(setup);
        let sharing = |labels: &[Label]| -> Vec<&Known> {
            let known = self.known.iter().map(Arc::as_ref);
            known
                .filter(|it| it.traits.shares(&traits, labels))
                .collect()
        };
        let of_model = sharing(&[Label::Model]);
        if of_model.is_empty()
            || !self
                .known
                .iter()
                .any(|it| it.traits.shares(&traits, &[Hardware]))
        {
            return None;
        }
        let beliefs = self
            .around(
                |other| Distance::between(&traits, other).total(),
                NEIGHBOURS,
            )
            .believe(setup, &traits, concs);
        let has_metric = |metric: usize| {
            let alike = of_model
                .iter()
                .filter(|it| it.traits.shares(&traits, &[Hardware]));
            alike
                .flat_map(|it| &it.points)
                .any(|it| it.errors[MAIN_FIGURES + metric].is_some())
        };
        let own = sharing(CURVE);
        let prediction = |(mut belief, &conc): (Belief, &u32)| {
            let (basis, points) = basis(&of_model, &traits, conc);
            if basis == Basis::Between {
                belief.keep_between(&own, conc);
            }
            let further = belief.further.iter().enumerate();
            Prediction {
                throughput: belief.throughput.estimate(),
                interactivity: belief.interactivity.estimate(),
                further: further
                    .map(|(metric, it)| it.filter(|_| has_metric(metric)).map(Normal::estimate))
                    .collect(),
                basis,
                points,
            }
        };
        Some(beliefs.into_iter().zip(concs).map(prediction).collect())
    }

    pub(crate) fn further(&self) -> &[Follows] {
        &self.further
    }

    /// The model near some set-ups, corrected by the `points` that are at the least `distance`.
    pub(crate) fn around(&self, distance: impl Fn(&Traits) -> f64, points: usize) -> Local<'_> {
        let main = Wanted {
            figures: 0..MAIN_FIGURES,
            has_offset: false,
            scale: 1.0,
            points,
        };
        let further = |(metric, follows): (usize, &Follows)| {
            let figure = MAIN_FIGURES + metric;
            let scale = if *follows == Follows::FirstToken {
                4.0
            } else {
                1.5
            };
            let wanted = Wanted {
                figures: figure..figure + 1,
                has_offset: true,
                scale,
                points,
            };
            Neighbours::new(&self.known, &distance, &wanted)
        };
        Local {
            model: self,
            main: Neighbours::new(&self.known, &distance, &main),
            further: self.further.iter().enumerate().map(further).collect(),
        }
    }

    fn queue(&self, setup: &Setup, traits: &Traits) -> Queue {
        Queue::new(
            setup,
            &self.effects.costs(setup, traits),
            self.batch_limit_of(setup),
        )
    }

    fn batch_limit_of(&self, setup: &Setup) -> Option<f64> {
        setup.number(self.batch_limit.as_ref()?)
    }

    fn miss(&self, setup: &Setup, traits: &Traits, queue: &Queue, point: &Merged) -> Miss {
        let (steady, figures) = (queue.at(point.conc), &point.figures);
        let roughness = roughness(setup, &steady, point.conc);
        let main = [
            figures.throughput / steady.throughput,
            figures.interactivity * steady.token_time,
        ]
        .map(|it| it.ln() / roughness);
        let further = (self.further.iter().enumerate()).map(|(metric, follows)| {
            Some((figures.further(metric)? / queue.figure(&steady, *follows)).ln())
        });
        // A point far off the physical model may have stalled, and says less of its neighbours.
        let odd = 0.16 * main[0].abs().max(main[1].abs());
        Miss {
            conc: point.conc,
            load: Load::new(traits, point.conc),
            throughput: figures.throughput.ln(),
            interactivity: figures.interactivity.ln(),
            errors: main.into_iter().map(Some).chain(further).collect(),
            noise: odd.hypot(if point.probe { 2.5 * NOISE } else { NOISE }),
        }
    }
}

/// The model near some set-ups.
pub(crate) struct Local<'a> {
    model: &'a Model,
    main: Neighbours<'a>,
    further: Vec<Neighbours<'a>>,
}

impl Local<'_> {
    pub fn believe(&self, setup: &Setup, traits: &Traits, concs: &[u32]) -> Vec<Belief> {
        let effects = &self.model.effects;
        let nearby = Nearby::new(
            setup,
            &effects.costs(setup, traits),
            self.model.batch_limit_of(setup),
        );
        let (queue, unknowns) = (nearby.queue, effects.unknowns(traits));
        let likeness = self.main.likeness(traits);
        let of_further: Vec<_> = self.further.iter().map(|it| it.likeness(traits)).collect();
        let normal = |neighbours: &Neighbours<'_>,
                      figure,
                      position: &Position,
                      expected: f64,
                      roughness: f64| Normal {
            mean: expected.ln() + roughness * neighbours.error(figure, position),
            deviation: roughness * neighbours.scale(figure) * position.deviation,
        };
        let belief = |&conc: &u32| {
            let (steady, gradients) = nearby.at(conc);
            let exposure = unknowns.exposure(&(gradients.decoding - gradients.token_time));
            let (of_throughput, of_speed) = (
                exposure.deviation(),
                unknowns.exposure(&gradients.token_time).deviation(),
            );
            let roughness = roughness(setup, &steady, conc);
            let position = self.main.position(traits, &likeness, conc);
            let further = (self
                .further
                .iter()
                .zip(&of_further)
                .zip(&self.model.further))
            .map(|((neighbours, likeness), follows)| {
                let position = neighbours.position(traits, likeness, conc);
                (!neighbours.is_empty()).then(|| {
                    normal(
                        neighbours,
                        0,
                        &position,
                        queue.figure(&steady, *follows),
                        1.0,
                    )
                    .widened(of_throughput)
                })
            });
            Belief {
                throughput: normal(&self.main, 0, &position, steady.throughput, roughness)
                    .widened(of_throughput),
                interactivity: normal(&self.main, 1, &position, 1.0 / steady.token_time, roughness)
                    .widened(of_speed),
                further: further.collect(),
                decoding: steady.decoding,
                position,
                scale: roughness * self.main.scale(0),
                exposure,
            }
        };
        concs.iter().map(belief).collect()
    }
}

/// How large the physical model's errors are at a point, against the usual. They grow with the
/// batch, and where requests queue.
fn roughness(setup: &Setup, steady: &Steady, conc: u32) -> f64 {
    let batch = (f64::from(conc.max(1)) / setup.decode.count() / 32.0).clamp(1.0 / 32.0, 32.0);
    (1.0 + 0.6 * (1.0 - steady.decoding)) * batch.powf(0.16)
}

/// The nearest kind of result among those of a set-up's model, and how many points it has.
fn basis(of_model: &[&Known], traits: &Traits, conc: u32) -> (Basis, usize) {
    // Aggregated and disaggregated deployments are topologies of one another.
    const TOPOLOGIES: &[Label] = &[Hardware, Framework, Precision, Speculation, Lengths];
    let concs = |labels: &'static [Label]| {
        let curves = of_model
            .iter()
            .filter(move |it| it.traits.shares(traits, labels));
        curves.flat_map(|it| &it.points).map(|it| it.conc)
    };
    let on_curve = if concs(CURVE).any(|it| it == conc) {
        Basis::SamePoint
    } else if concs(CURVE).any(|it| it < conc) && concs(CURVE).any(|it| it > conc) {
        Basis::Between
    } else {
        Basis::Beyond
    };
    let nearest = [
        (on_curve, CURVE),
        (Basis::OtherTopologies, TOPOLOGIES),
        (Basis::SameFamily, FAMILY),
    ];
    let mut counted = nearest
        .into_iter()
        .map(|(basis, labels)| (basis, concs(labels).count()));
    counted
        .find(|(_, points)| *points > 0)
        .unwrap_or_else(|| (Basis::OtherFamilies, concs(&[]).count()))
}
