//! How alike the physical model's errors at two points are expected to be.

use crate::traits::Label::{self, *};
use crate::traits::{Shape, Traits};

/// One kind of error. It fades with the distances between two points.
struct Kind {
    /// Its usual size, as a share of the figure.
    size: f64,
    /// How fast it fades with other labels, with other workers and with another load.
    labels: f64,
    workers: f64,
    load: f64,
    /// At 1 it changes smoothly with the load, and at 0 it may bend anywhere.
    smoothness: f64,
}

const KINDS: [Kind; 4] = [
    // Of a kind of deployment, whatever it serves.
    Kind {
        size: 0.04,
        labels: 0.3,
        workers: 0.6,
        load: 0.4,
        smoothness: 1.0,
    },
    // Of a whole sweep.
    Kind {
        size: 0.085,
        labels: 1.0,
        workers: 0.35,
        load: 0.4,
        smoothness: 1.0,
    },
    // Of one curve and its close relatives.
    Kind {
        size: 0.09,
        labels: 2.0,
        workers: 1.1,
        load: 0.6,
        smoothness: 1.0,
    },
    // Of one batch size, as when an engine changes kernels there.
    Kind {
        size: 0.007,
        labels: 2.0,
        workers: 0.6,
        load: 4.0,
        smoothness: 0.6,
    },
];

/// How far apart two set-ups are. At 1, about a third of an error carries over.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Distance {
    labels: f64,
    workers: f64,
}

impl Distance {
    pub fn between(a: &Traits, b: &Traits) -> Self {
        let labels: [(Label, f64); 7] = [
            (Model, 1.9),
            (Hardware, 0.6),
            (Engine, 0.3),
            (Framework, 0.25),
            (Precision, 0.6),
            (Speculation, 0.6),
            (Disaggregated, 0.6),
        ];
        let differing =
            labels.map(|(label, weight)| if a.shares(b, &[label]) { 0.0 } else { weight });
        let lengths = (a.input - b.input).abs() + (a.output - b.output).abs();
        let pools = |a: &Shape, b: &Shape| {
            0.4 * (a.width - b.width).abs()
                + 0.06 * (a.workers - b.workers).abs()
                + 1.1 * (a.data_parallel - b.data_parallel).abs()
                + 0.1 * (a.expert_parallel - b.expert_parallel).abs()
        };
        Self {
            labels: differing.iter().sum::<f64>() + 0.2 * lengths,
            workers: pools(&a.decode, &b.decode)
                + 0.35 * pools(&a.prefill, &b.prefill)
                + params(a, b),
        }
    }

    /// One figure to rank neighbours by.
    pub fn total(self) -> f64 {
        self.labels + 0.7 * self.workers
    }

    pub fn likeness(self) -> Likeness {
        Likeness(KINDS.map(|it| {
            it.size.powi(2) * (-it.labels * self.labels - it.workers * self.workers).exp()
        }))
    }
}

fn params(a: &Traits, b: &Traits) -> f64 {
    const OTHER_VALUE: f64 = 0.4;
    let mut distance = OTHER_VALUE / 2.0 * (a.params.len() + b.params.len()) as f64;
    for ours in &a.params {
        if let Some(theirs) = b.params.iter().find(|it| it.name == ours.name) {
            distance -= OTHER_VALUE;
            distance += match ours.size.zip(theirs.size) {
                Some((ours, theirs)) => OTHER_VALUE / 2.0 * (ours - theirs).abs(),
                None => OTHER_VALUE * f64::from(ours.value != theirs.value),
            };
        }
    }
    distance
}

/// The covariance of each kind of error between two set-ups under the same load.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Likeness([f64; KINDS.len()]);

/// The requests for each decode worker, in a form that spares an exponential for each pair.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load {
    logarithm: f64,
    powers: [f64; KINDS.len()],
}

impl Load {
    pub fn new(traits: &Traits, conc: u32) -> Self {
        let logarithm = f64::from(conc.max(1)).ln() - traits.decode.workers;
        Self {
            logarithm,
            powers: KINDS.map(|it| (it.load * logarithm).exp()),
        }
    }
}

impl Likeness {
    /// The covariance under two loads: a mix of two Matérn kernels.
    pub fn under(&self, a: &Load, b: &Load) -> f64 {
        let (less, more) = if a.logarithm < b.logarithm {
            (a, b)
        } else {
            (b, a)
        };
        let apart = more.logarithm - less.logarithm;
        (0..KINDS.len())
            .map(|it| {
                self.0[it] * (1.0 + KINDS[it].smoothness * KINDS[it].load * apart) * less.powers[it]
                    / more.powers[it]
            })
            .sum()
    }
}
