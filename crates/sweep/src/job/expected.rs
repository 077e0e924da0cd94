//! What earlier results let expect of a job.

use std::iter::Sum;

use infersweep_predict::Estimate;
use infersweep_results::Point;
use serde::{Deserialize, Serialize};

/// A figure with its 90% interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn exactly(value: f64) -> Self {
        Self {
            value,
            low: value,
            high: value,
        }
    }

    pub fn times(self, factor: f64) -> Self {
        Self {
            value: self.value * factor,
            low: self.low * factor,
            high: self.high * factor,
        }
    }

    /// Whether `figure` is over twice as far off as the end of the interval, and by over a tenth.
    fn is_far_from(self, figure: f64) -> bool {
        let reach = (self.high / self.low).ln();
        (figure / self.value).ln().abs() > reach.max(0.1)
    }
}

impl From<Estimate> for Interval {
    fn from(
        Estimate {
            value, low, high, ..
        }: Estimate,
    ) -> Self {
        Self { value, low, high }
    }
}

/// The ends add up too, since the predictions of one run tend to err on the same side.
impl Sum for Interval {
    fn sum<I: Iterator<Item = Self>>(intervals: I) -> Self {
        intervals.fold(Self::default(), |sum, it| Self {
            value: sum.value + it.value,
            low: sum.low + it.low,
            high: sum.high + it.high,
        })
    }
}

/// Whether a point's requests came at a set rate. The model knows only closed loops.
pub(crate) fn is_paced(point: &Point) -> bool {
    point.audit.load.is_some_and(|it| it.request_rate.is_some())
}

/// The prediction of one of a job's points, as it was when the job was planned.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ExpectedPoint {
    pub conc: u32,
    pub throughput: Interval,
    pub interactivity: Interval,
}

/// What is expected of a job. No result depends on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Expected {
    /// In seconds.
    pub startup: Option<Interval>,
    pub points: Vec<ExpectedPoint>,
}

impl Expected {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn at(&self, conc: u32) -> Option<&ExpectedPoint> {
        self.points.iter().find(|it| it.conc == conc)
    }

    /// A note for each figure of `point` that lies far outside its interval.
    pub fn surprises(&self, point: &Point) -> Vec<String> {
        let Some(expected) = self.at(point.conc).filter(|_| !is_paced(point)) else {
            return Vec::new();
        };
        let figures = [
            ("tok/s/GPU", point.throughput, expected.throughput),
            ("tok/s/user", point.interactivity, expected.interactivity),
        ];
        let note = |(unit, figure, interval): (&str, Option<f64>, Interval)| {
            let (figure, Interval { low, high, .. }) =
                (figure.filter(|it| interval.is_far_from(*it))?, interval);
            Some(format!(
                "{figure:.0} {unit} is far outside the {low:.0} to {high:.0} that earlier results predict"
            ))
        };
        figures.into_iter().filter_map(note).collect()
    }
}
