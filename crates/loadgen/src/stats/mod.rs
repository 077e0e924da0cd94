//! Percentiles, summaries and confidence intervals.

mod histogram;
#[cfg(test)]
mod tests;
mod timeline;

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

pub use histogram::Histogram;
pub(crate) use timeline::Timeline;

/// The `p`th percentile (0 to 100) of sorted values, interpolated as NumPy does. Zero for none.
pub fn percentile(sorted: &[f64], p: f64) -> f64 {
    interpolate(sorted.len() as u64, p, |rank| sorted[rank as usize])
}

fn interpolate(count: u64, p: f64, at: impl Fn(u64) -> f64) -> f64 {
    let Some(last) = count.checked_sub(1) else {
        return 0.0;
    };
    let rank = p.clamp(0.0, 100.0) / 100.0 * last as f64;
    let (low, high) = (at(rank as u64), at((rank as u64 + 1).min(last)));
    low + (high - low) * rank.fract()
}

/// The figures of one distribution. All are zero if it is empty.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The number of values.
    pub count: u64,
    /// Their mean.
    pub mean: f64,
    /// Their median.
    pub median: f64,
    /// Their population standard deviation.
    pub std: f64,
    /// Each percentile that was asked for, with its value.
    pub percentiles: Vec<(f64, f64)>,
}

impl Summary {
    /// Summarises values in any order.
    pub fn of(mut values: Vec<f64>, percentiles: &[f64]) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        let centre = mean(values.iter().copied());
        Self {
            count: values.len() as u64,
            mean: centre,
            median: percentile(&values, 50.0),
            std: mean(values.iter().map(|value| (value - centre).powi(2))).sqrt(),
            percentiles: percentiles
                .iter()
                .map(|&p| (p, percentile(&values, p)))
                .collect(),
        }
    }
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    ratio(sum, count)
}

/// A quotient that is zero where it would not be a number.
pub(crate) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// The 95% interval of the mean of values in time order.
///
/// Neighbours in time share a batch in the server, so they are not independent. The interval is
/// Student's over the means of up to ten consecutive groups, which nearly are.
pub fn mean_interval(values: &[f64]) -> Option<[f64; 2]> {
    let groups = values.len().min(10);
    let student = StudentsT::new(0.0, 1.0, groups.checked_sub(1)? as f64).ok()?;
    let edge = |group: usize| group * values.len() / groups;
    let centre = mean(values.iter().copied());
    let means = (0..groups).map(|group| mean(values[edge(group)..edge(group + 1)].iter().copied()));
    let squares: f64 = means.map(|group| (group - centre).powi(2)).sum();
    let error = (squares / (groups * (groups - 1)) as f64).sqrt();
    let half = student.inverse_cdf(0.975) * error;
    Some([centre - half, centre + half])
}

/// The 95% interval of the median of sorted, independent values. It needs at least six.
pub fn median_interval(sorted: &[f64]) -> Option<[f64; 2]> {
    let count = sorted.len() as u64;
    let below = Binomial::new(0.5, count).ok()?;
    // The wanted rank lies about one square root below the middle.
    let start = (count / 2).saturating_sub(count.isqrt() + 2);
    let rank = (start..count / 2)
        .take_while(|&rank| below.cdf(rank) <= 0.025)
        .last()?;
    Some([sorted[rank as usize], sorted[(count - 1 - rank) as usize]])
}
