//! What the model is told: set-ups, and what was measured on them.

use std::collections::BTreeMap;

/// The workers of one role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Pool {
    /// How many there are.
    pub workers: u32,
    /// The GPUs of each.
    pub width: u32,
    /// The data-parallel ranks of attention in each: 1 where attention is not data parallel.
    pub ranks: u32,
    /// Whether the experts are spread over the GPUs.
    pub expert_parallel: bool,
}

impl Pool {
    /// Tensor-parallel workers of `width` GPUs each.
    pub fn new(workers: u32, width: u32) -> Self {
        Self {
            workers,
            width,
            ranks: 1,
            expert_parallel: false,
        }
    }

    pub(crate) fn count(&self) -> f64 {
        f64::from(self.workers.max(1))
    }

    pub(crate) fn gpus_each(&self) -> f64 {
        f64::from(self.width.max(1))
    }

    pub(crate) fn gpus(&self) -> f64 {
        self.count() * self.gpus_each()
    }
}

/// Names that the model compares for equality and otherwise knows nothing of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Labels {
    /// The model that is served.
    pub model: String,
    /// The kind of GPU.
    pub hardware: String,
    /// The engine.
    pub engine: String,
    /// The engine with its frontend.
    pub framework: String,
    /// The precision of the weights.
    pub precision: String,
    /// The method of speculative decoding.
    pub speculation: String,
}

/// One deployment under requests of one length. Its points differ only in their concurrency.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Setup {
    /// What is served, on what and by what.
    pub labels: Labels,
    /// Tokens in.
    pub isl: u32,
    /// Tokens out.
    pub osl: u32,
    /// The workers that generate. They also read the prompts, unless `prefill` does.
    pub decode: Pool,
    /// The workers that only read prompts.
    pub prefill: Option<Pool>,
    /// Any other settings in which it differs from its siblings. One that acts as a batch limit is
    /// recognised from the results, whatever its name.
    pub params: BTreeMap<String, String>,
}

impl Setup {
    /// Aggregated workers with no params.
    pub fn new(labels: Labels, isl: u32, osl: u32, workers: Pool) -> Self {
        Self {
            labels,
            isl,
            osl,
            decode: workers,
            prefill: None,
            params: BTreeMap::new(),
        }
    }

    /// All its GPUs.
    pub fn gpus(&self) -> f64 {
        self.decode.gpus() + self.prefill.map_or(0.0, |pool| pool.gpus())
    }

    /// The workers that read prompts.
    pub(crate) fn reader(&self) -> &Pool {
        self.prefill.as_ref().unwrap_or(&self.decode)
    }

    pub(crate) fn input(&self) -> f64 {
        f64::from(self.isl.max(1))
    }

    pub(crate) fn output(&self) -> f64 {
        f64::from(self.osl.max(1))
    }

    /// A param that is a positive number.
    pub(crate) fn number(&self, param: &str) -> Option<f64> {
        let number: f64 = self.params.get(param)?.parse().ok()?;
        is_positive(number).then_some(number)
    }
}

/// What a further metric, such as `p99_ttft`, rises and falls with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Follows {
    /// The time to the first token.
    FirstToken,
    /// The time for each later token.
    TokenTime,
    /// Its inverse.
    Interactivity,
    /// The time of a whole request.
    Latency,
    /// Its inverse, as a speed that counts the wait for the first token does.
    EndToEndSpeed,
    /// Tokens per second and GPU.
    Throughput,
    /// Its inverse, as a cost per token does.
    Cost,
    /// Tokens per second over all GPUs.
    TotalThroughput,
}

/// The figures of one point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Figures {
    /// Tokens in and out, per second and GPU.
    pub throughput: f64,
    /// The median tokens per second that one user sees.
    pub interactivity: f64,
    /// The further metrics, in the order that [`Model::fit`](crate::Model::fit) was given.
    pub further: Vec<Option<f64>>,
}

impl Figures {
    /// The two figures that every point has.
    pub fn new(throughput: f64, interactivity: f64) -> Self {
        Self {
            throughput,
            interactivity,
            further: Vec::new(),
        }
    }

    pub(crate) fn are_usable(&self) -> bool {
        is_positive(self.throughput) && is_positive(self.interactivity)
    }

    pub(crate) fn further(&self, metric: usize) -> Option<f64> {
        self.further
            .get(metric)
            .copied()
            .flatten()
            .filter(|it| is_positive(*it))
    }

    /// The requests that are being decoded at any moment, by Little's law.
    pub(crate) fn decoding(&self, setup: &Setup) -> f64 {
        let output_share = setup.output() / (setup.input() + setup.output());
        self.throughput * setup.gpus() * output_share / self.interactivity
    }
}

/// One measured point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Observation {
    /// What was measured.
    pub setup: Setup,
    /// The requests in flight.
    pub conc: u32,
    /// What came out.
    pub figures: Figures,
    /// Whether the measurement was short, and so is less exact.
    pub probe: bool,
}

impl Observation {
    /// A full measurement.
    pub fn new(setup: Setup, conc: u32, figures: Figures) -> Self {
        Self {
            setup,
            conc,
            figures,
            probe: false,
        }
    }
}

/// Also false for a figure so extreme that arithmetic on it would overflow.
fn is_positive(figure: f64) -> bool {
    (1e-12..1e12).contains(&figure)
}
