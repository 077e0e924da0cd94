//! What differs between two reports.

use super::across::Across;
use super::curve::CurveChange;
use super::evals::{self, EvalChange};
use super::sides::{Side, sides};
use crate::{JudgedEval, Point, Report, Result};

/// What differs between an old and a new [`Report`].
///
/// Points are matched by model, GPU kind, framework, precision, speculation, load, topology, params and
/// concurrency, whatever their images. Simulated or quick results match only their like.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The curves that both sides have.
    pub curves: Vec<CurveChange>,
    /// The evals that both sides have.
    pub evals: Vec<EvalChange>,
    /// Points that the old side has and the new lacks.
    pub lost_points: Vec<Point>,
    /// Points that only the new side has.
    pub new_points: Vec<Point>,
    /// Evals that the old side has and the new lacks.
    pub lost_evals: Vec<JudgedEval>,
    /// The new side's jobs and points that failed or did not finish.
    pub new_failures: usize,
}

impl Comparison {
    /// Compares `new` with `old`. Where a report was read from several inputs, they are taken for
    /// repeated runs.
    pub fn between(old: &Report, new: &Report) -> Self {
        Self::of(old, new, &Across::nothing([old, new]))
    }

    /// The same for sides that differ in `labels`: `framework`, `precision`, `gpu`, `model`,
    /// `spec_decoding`, `topology`, `config`, `endpoint` (all of these), or the name of a param.
    /// If both reports hold the same two values, the first is taken as old and the second as new.
    pub fn across(old: &Report, new: &Report, labels: &[impl AsRef<str>]) -> Result<Self> {
        Ok(Self::of(old, new, &Across::new(labels, [old, new])?))
    }

    fn of(old: &Report, new: &Report, across: &Across) -> Self {
        let [before, after] = sides([old, new], across);
        let (evals, lost_evals) = evals::pair(old.evals(), new.evals(), across);
        let curves = (before.iter())
            .filter_map(|(key, old)| CurveChange::between(old, after.get(key)?, across))
            .collect();
        let unusable = new.points().iter().filter(|point| !point.is_usable());
        Self {
            curves,
            evals,
            lost_points: only_in(&before, &after),
            new_points: only_in(&after, &before),
            lost_evals,
            new_failures: new.gaps().len() + unusable.count(),
        }
    }

    /// Whether the sides have no point, stretch of frontier or eval in common.
    pub fn is_empty(&self) -> bool {
        self.evals.is_empty()
            && self
                .curves
                .iter()
                .all(|curve| curve.points.is_empty() && curve.frontier.is_empty())
    }
}

fn only_in<'a>(these: &Side<'a>, those: &Side<'a>) -> Vec<Point> {
    let points = these.iter().flat_map(|(key, curve)| {
        let other = those.get(key);
        (curve.iter()).filter(move |(point, _)| other.is_none_or(|it| !it.contains_key(*point)))
    });
    points.map(|(_, measured)| measured.point.clone()).collect()
}
