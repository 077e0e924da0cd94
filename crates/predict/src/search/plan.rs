//! Which open points are worth their cost.
//!
//! A plan starts as all of them. Points, and whole deployments with their start, are dropped while
//! the expected loss for each GPU-second saved is under a price. Judging a point by what the plan
//! would lose without it keeps the search from measuring what a later point would beat anyway.

use std::collections::BTreeMap;

use super::draws::{DRAWS, Draw};
use super::goal::Spot;

/// An open point, at the index that it has in the draws.
pub(super) struct Item {
    pub candidate: usize,
    pub cost: f64,
    /// The cost of starting its deployment: nothing if that is up.
    pub start: f64,
    /// It is being measured, so it stays in the plan and costs nothing more.
    pub pending: bool,
}

pub(super) struct Plan {
    items: Vec<Item>,
    draws: Vec<Draw>,
    kept: Vec<bool>,
    /// For each draw, what the kept points would give.
    results: Vec<Answer>,
}

struct Answer {
    spots: Vec<Spot>,
    regret: f64,
}

impl Plan {
    /// The points that gain at least `price` for each GPU-second, or the best of them that fit `budget`.
    pub fn new(items: Vec<Item>, draws: Vec<Draw>, price: f64, budget: f64) -> Self {
        let results = draws
            .iter()
            .map(|draw| Answer {
                spots: draw.whole.clone(),
                regret: 0.0,
            })
            .collect();
        let mut plan = Self {
            kept: vec![true; items.len()],
            items,
            draws,
            results,
        };
        // A rising price drops the least useful first, so that of two that are alike one stays.
        let mut asked = price / 8.0;
        while asked.is_normal()
            && !plan.visits().is_empty()
            && (asked <= price || plan.cost() > budget)
        {
            plan.prune(asked, if asked > price { budget } else { 0.0 });
            asked *= 2.0;
        }
        plan
    }

    /// The points that remain to be measured, for each candidate.
    pub fn visits(&self) -> BTreeMap<usize, Vec<usize>> {
        let mut visits: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, item) in self
            .items
            .iter()
            .enumerate()
            .filter(|(index, it)| self.kept[*index] && !it.pending)
        {
            visits.entry(item.candidate).or_default().push(index);
        }
        visits
    }

    /// The expected gain for each GPU-second of a visit, with its start.
    pub fn rate_of_visit(&self, visit: &[usize]) -> f64 {
        self.gain(visit) / self.cost_of_visit(visit)
    }

    /// The same for one point of a deployment that is up.
    pub fn rate_of_point(&self, point: usize) -> f64 {
        self.gain(&[point]) / self.items[point].cost
    }

    /// The chance that a point ends up in the answer.
    pub fn chance(&self, point: usize) -> f64 {
        let holding = self
            .results
            .iter()
            .filter(|it| it.spots.iter().any(|spot| spot.point == point));
        holding.count() as f64 / DRAWS as f64
    }

    fn cost(&self) -> f64 {
        self.visits()
            .values()
            .map(|visit| self.cost_of_visit(visit))
            .sum()
    }

    fn cost_of_visit(&self, visit: &[usize]) -> f64 {
        let start = visit.first().map_or(0.0, |&point| self.items[point].start);
        start
            + visit
                .iter()
                .map(|&point| self.items[point].cost)
                .sum::<f64>()
    }

    /// Drops what gains less than `price`, until the plan costs no more than `enough`.
    fn prune(&mut self, price: f64, enough: f64) {
        let mut cuts = Vec::new();
        for visit in self.visits().into_values() {
            cuts.extend(
                visit
                    .iter()
                    .filter(|_| visit.len() > 1)
                    .map(|&point| (self.rate_of_point(point), vec![point])),
            );
            cuts.push((self.rate_of_visit(&visit), visit));
        }
        cuts.retain(|(rate, _)| *rate < price);
        cuts.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, mut points) in cuts {
            points.retain(|&point| self.kept[point]);
            let Some(&first) = points.first() else {
                continue;
            };
            let mut others =
                (0..self.items.len()).filter(|it| self.kept[*it] && !points.contains(it));
            let stays_up = others.any(|it| self.items[it].candidate == self.items[first].candidate);
            let saved = self.cost_of_visit(&points)
                - if stays_up {
                    self.items[first].start
                } else {
                    0.0
                };
            let changes: Vec<_> = self.without(&points).collect();
            if self.loss(&changes) < price * saved && (enough == 0.0 || self.cost() > enough) {
                points.iter().for_each(|&point| self.kept[point] = false);
                changes
                    .into_iter()
                    .for_each(|(draw, answer)| self.results[draw] = answer);
            }
        }
    }

    fn gain(&self, points: &[usize]) -> f64 {
        self.loss(&self.without(points).collect::<Vec<_>>())
    }

    fn loss(&self, changes: &[(usize, Answer)]) -> f64 {
        let rises = changes
            .iter()
            .map(|(draw, answer)| answer.regret - self.results[*draw].regret);
        rises.sum::<f64>() / DRAWS as f64
    }

    /// The draws whose answer would change without `points`, each with its new answer.
    fn without(&self, points: &[usize]) -> impl Iterator<Item = (usize, Answer)> {
        let mut kept = self.kept.clone();
        points.iter().for_each(|&point| kept[point] = false);
        (self.draws.iter().zip(&self.results).enumerate()).filter_map(
            move |(index, (draw, result))| {
                // Measured points have indices past those of the open ones.
                let is_kept = |point: usize| kept.get(point).copied().unwrap_or(true);
                result.spots.iter().any(|it| !is_kept(it.point)).then(|| {
                    let spots = draw.answer(is_kept);
                    (
                        index,
                        Answer {
                            regret: draw.regret(&spots),
                            spots,
                        },
                    )
                })
            },
        )
    }
}
