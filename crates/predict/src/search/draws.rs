//! Possible outcomes of the unmeasured points, drawn from the model, and what leaving some of them
//! unmeasured would lose.

use nalgebra::DMatrix;

use super::goal::{Bound, Goal, Limit, Limited, Ranking, Spot, height};
use super::outlook::Open;
use crate::likeness::Distance;
use crate::setup::Follows;
use crate::traits::Traits;

pub(super) const DRAWS: usize = 256;
/// The interactivities at which two frontiers are compared.
const COMPARED: usize = 24;

/// One way that all points could turn out.
pub(super) struct Draw {
    ranking: Ranking,
    /// The answer if everything were measured.
    pub whole: Vec<Spot>,
    /// Its throughput at evenly falling interactivities, if it is a frontier.
    heights: Vec<Spot>,
}

impl Draw {
    fn new(goal: &Goal, spots: Vec<Spot>) -> Self {
        let ranking = Ranking::new(goal, spots);
        let whole = ranking.answer(|_| true);
        let mut heights = Vec::new();
        if let (Goal::Frontier, Some(fastest), Some(slowest)) = (goal, whole.first(), whole.last())
        {
            let step = (fastest.interactivity - slowest.interactivity) / COMPARED as f64;
            heights.extend((0..COMPARED).filter_map(|index| {
                let interactivity = fastest.interactivity - step * (index as f64 + 0.5);
                Some(Spot {
                    interactivity,
                    throughput: height(&whole, interactivity)?,
                    ..*slowest
                })
            }));
        }
        Self {
            ranking,
            whole,
            heights,
        }
    }

    pub fn answer(&self, among: impl Fn(usize) -> bool) -> Vec<Spot> {
        self.ranking.answer(among)
    }

    /// How bad it is to end with `answer`. An answer that is about 2% short of the whole grid's has
    /// missed, which counts 1, and one that is far short counts more.
    pub fn regret(&self, answer: &[Spot]) -> f64 {
        let short_of = |whole: &Spot, found: Option<f64>| {
            found.map_or(1.0, |found| {
                let gap = (whole.throughput - found).max(0.0);
                gap / (1.0 + gap)
            })
        };
        let Some(best) = self.whole.first() else {
            return 0.0;
        };
        let (short, weight) = if self.heights.is_empty() {
            (short_of(best, answer.first().map(|it| it.throughput)), 2.0)
        } else {
            let mut rest = answer;
            let shares = self.heights.iter().map(|it| {
                while rest
                    .get(1)
                    .is_some_and(|next| next.interactivity >= it.interactivity)
                {
                    rest = &rest[1..];
                }
                short_of(it, height(&rest[..rest.len().min(2)], it.interactivity))
            });
            (shares.sum::<f64>() / COMPARED as f64, 10.0)
        };
        ((short - 0.01) / 0.015).clamp(0.0, 1.0) + weight * short
    }
}

/// Draws the `open` points together, since what makes one faster than expected also speeds up its
/// like. The `measured` ones are the same in each draw.
pub(super) fn draws(
    goal: &Goal,
    further: &[Follows],
    traits: &[Traits],
    open: &[Open],
    measured: &[Spot],
) -> Vec<Draw> {
    let mut random = fastrand::Rng::with_seed(1);
    let factor = correlation(traits, open);
    let [speed, share, wait] =
        [(); 3].map(|()| &factor * DMatrix::from_fn(open.len(), DRAWS, |_, _| normal(&mut random)));
    let draw = |draw: usize| {
        let mut spots = measured.to_vec();
        for (index, point) in open.iter().enumerate() {
            let mut luck = fastrand::Rng::with_seed((point.candidate * DRAWS + draw) as u64);
            if luck.f64() < point.risk {
                continue;
            }
            // Real errors have heavier tails than a normal distribution.
            let stretch = (0.4 * normal(&mut luck)).exp();
            let [speed, share, wait] =
                [&speed, &share, &wait].map(|it| stretch * it[(index, draw)]);
            // While few requests wait, throughput and interactivity are tied by Little's law.
            let tie = point.belief.decoding.powf(0.7);
            let throughput = tie * speed + (1.0 - tie * tie).max(0.0).sqrt() * share;
            let is_met = |limit: &Limit| {
                let follows = match limit.figure {
                    Limited::Interactivity => Some(&Follows::Interactivity),
                    Limited::Further(metric) => further.get(metric),
                };
                let rise = match follows {
                    Some(Follows::Interactivity) => speed,
                    Some(Follows::TokenTime) => -speed,
                    Some(
                        Follows::Throughput | Follows::TotalThroughput | Follows::EndToEndSpeed,
                    ) => throughput,
                    Some(Follows::Latency | Follows::Cost) => -throughput,
                    Some(Follows::FirstToken) | None => wait,
                };
                let gain = if matches!(limit.bound, Bound::AtLeast(_)) {
                    rise
                } else {
                    -rise
                };
                limit.slack(&point.belief).at(gain) >= 0.0
            };
            if goal.limits().iter().all(is_met) {
                spots.push(Spot {
                    point: index,
                    interactivity: point.belief.interactivity.at(speed),
                    throughput: point.belief.throughput.at(throughput),
                });
            }
        }
        Draw::new(goal, spots)
    };
    (0..DRAWS).map(draw).collect()
}

/// The Cholesky factor of the points' correlation.
fn correlation(traits: &[Traits], open: &[Open]) -> DMatrix<f64> {
    let lower = DMatrix::from_fn(open.len(), open.len(), |row, column| {
        if row <= column {
            return f64::from(row == column);
        }
        let (a, b) = (&open[row], &open[column]);
        let likeness = Distance::between(&traits[a.candidate], &traits[b.candidate]).likeness();
        a.belief.correlation(&b.belief, &likeness)
    });
    lower.cholesky().map_or_else(
        || DMatrix::identity(open.len(), open.len()),
        |it| it.unpack(),
    )
}

/// By the Box-Muller transform.
fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}
