//! One figure before and after, and whether chance explains the difference.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::record::Noise;

/// A figure on both sides. More is better.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// Before; the geometric mean, if it was measured several times.
    pub old: f64,
    /// After.
    pub new: f64,
    /// The 95% confidence interval of [`Self::relative`], where the samples give one.
    pub interval: Option<(f64, f64)>,
}

/// One side's measurements of a positive figure, each with its own noise if known.
pub(super) type Samples = Vec<(f64, Option<Noise>)>;

impl Change {
    /// Welch's interval for the difference of the logarithms.
    pub(super) fn between(old: &Samples, new: &Samples) -> Option<Self> {
        let ((old, old_noise), (new, new_noise)) = (estimate(old)?, estimate(new)?);
        let interval = old_noise.zip(new_noise).and_then(|(a, b)| {
            let parts =
                [a, b].map(|noise| (noise.relative_error.powi(2), noise.degrees_of_freedom));
            let variance = parts[0].0 + parts[1].0;
            let freedom = variance.powi(2)
                / parts
                    .iter()
                    .map(|(part, freedom)| part * part / freedom)
                    .sum::<f64>();
            // Identical repeats are copies of one measurement, and say nothing of its noise.
            let t = StudentsT::new(0.0, 1.0, freedom.min(1e4))
                .ok()
                .filter(|_| variance > 1e-24)?;
            let margin = t.inverse_cdf(0.975) * variance.sqrt();
            Some((
                new / old * (-margin).exp() - 1.0,
                new / old * margin.exp() - 1.0,
            ))
        });
        Some(Self { old, new, interval })
    }

    /// The change as a share of the old figure: -0.1 is a tenth worse.
    pub fn relative(&self) -> f64 {
        self.new / self.old - 1.0
    }

    /// Whether the samples show that it could be chance. Without an interval it is not noise.
    pub fn is_noise(&self) -> bool {
        self.interval
            .is_some_and(|(low, high)| (low..=high).contains(&0.0))
    }

    pub(super) fn regresses_past(&self, limit: f64) -> bool {
        self.relative() < -limit && !self.is_noise()
    }
}

/// Repeated runs show the noise themselves. A single one has only its own estimate.
pub(super) fn estimate(samples: &Samples) -> Option<(f64, Option<Noise>)> {
    if samples.len() < 2 {
        return samples.first().copied();
    }
    let (logs, count) = (
        || samples.iter().map(|sample| sample.0.ln()),
        samples.len() as f64,
    );
    let noise = Noise {
        relative_error: logs().std_dev() / count.sqrt(),
        degrees_of_freedom: count - 1.0,
    };
    Some((logs().mean().exp(), Some(noise)))
}
