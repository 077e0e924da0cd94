//! From samples to figures, and the verdict on them.

mod audit;
mod client;
mod expected;
mod identities;
mod in_flight;
mod json;
mod measurement;
mod metric;
mod steady;
mod text;
mod tokens;

use std::time::Duration;

use infersweep_measurement::{Doubt, FailureLimit};
use serde::{Deserialize, Serialize};

use crate::stats::{Summary, millis, ratio};
use crate::{Arrivals, Ending, Plan, Sample, Samples};
pub use audit::Audit;
pub use expected::Expected;
pub use metric::{Goodput, Metric};
use steady::Steady;

/// What a report shows, and how it is labelled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The result's `model_id`, if it is not the name that requests used.
    pub model_id: Option<String>,
    /// The result's `backend`, if it is not `openai` or `openai-chat`.
    pub backend: Option<String>,
    /// The latencies to summarise.
    pub metrics: Vec<Metric>,
    /// The percentiles to take, from 0 to 100.
    pub percentiles: Vec<f64>,
    /// The limits for goodput.
    pub goodput: Option<Goodput>,
    /// Labels for the top level of the result. They never replace a figure.
    pub metadata: Vec<(String, String)>,
    /// Marks the result as simulated, even if the server did not say so.
    pub simulated: bool,
    /// The name that reports show for what was measured.
    #[serde(default)]
    pub label: Option<String>,
    /// The GPUs behind the server.
    #[serde(default)]
    pub gpus: Option<u32>,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self {
            model_id: None,
            backend: None,
            metrics: Metric::ALL.to_vec(),
            percentiles: vec![90.0, 99.0, 99.9],
            goodput: None,
            metadata: Vec::new(),
            simulated: false,
            label: None,
            gpus: None,
        }
    }
}

/// Why a point's figures must not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejection {
    /// It was stopped.
    #[error("the run was interrupted, so the result is partial")]
    Interrupted,
    /// The server gave no output for this long.
    #[error("the server stalled: no stream gave any output for {0:?}")]
    Stalled(Duration),
    /// The workload gave up.
    #[error("the run was given up: {0}")]
    Aborted(String),
    /// Over 5% of the requests failed.
    #[error("{failed} of {sent} requests failed, which is over 5%: {causes}")]
    Failures {
        /// How many failed.
        failed: u64,
        /// How many ended.
        sent: u64,
        /// Each cause, with its count and a sample message.
        causes: String,
    },
    /// Nothing was generated.
    #[error("no output tokens were received")]
    NoOutput,
    /// Requests of the plan are in no sample, as when a client's part is missing.
    #[error("only {sent} of {planned} requests were recorded")]
    Missing {
        /// How many ended.
        sent: u64,
        /// How many the plan has.
        planned: u64,
    },
}

/// The figures of one point. `Display` gives the table, and [`to_json`](Self::to_json) the file.
#[derive(Debug)]
pub struct Report<'a> {
    plan: &'a Plan,
    samples: &'a Samples,
    options: ReportOptions,
    completed: u64,
    input_tokens: u64,
    output_tokens: u64,
    /// In the order of [`Metric::ALL`].
    latencies: [Summary; 4],
    steady: Option<Steady>,
    audit: Audit,
}

impl<'a> Report<'a> {
    /// Takes the figures.
    pub fn new(plan: &'a Plan, samples: &'a Samples, options: &ReportOptions) -> Self {
        let good = samples.successes();
        let percentiles = &options.percentiles;
        let summary = |metric: Metric| match metric {
            Metric::Itl if plan.detailed => {
                let gaps = good
                    .clone()
                    .flat_map(|sample| &sample.detail)
                    .flat_map(|detail| &detail.gaps);
                Summary::of(gaps.map(|&gap| f64::from(gap) / 1e3).collect(), percentiles)
            }
            Metric::Itl => samples.gaps.summary(percentiles),
            _ => Summary::of(metric.values(good.clone()), percentiles),
        };
        let closed = plan.arrivals == Arrivals::Closed;
        let random = plan.random().filter(|_| plan.turns == 1);
        // The turns of a file may each have a delay of their own.
        let may_pause = !plan.think_time.is_zero() || plan.turns > 1 && plan.random().is_none();
        let is_full = closed && !may_pause;
        let expected = Expected {
            concurrency: plan.concurrency.filter(|_| is_full).map(u64::from),
            shared_prefixes: random.is_none_or(|random| random.prefix > 0),
            ignore_eos: plan.ignore_eos,
            stated_lengths: plan.random().is_some() || samples.of_length_trace,
            alike: random.is_some_and(|random| random.range_ratio >= 0.5),
            has_one_rate: plan.arrivals.rate().is_some() && plan.turns == 1,
        };
        let output_tokens = good
            .clone()
            .map(|sample| u64::from(sample.output_tokens))
            .sum();
        let slots = plan.slots().filter(|_| closed);
        let steady = Steady::find(samples, slots, output_tokens, percentiles);
        let mut audit = Audit::of(samples, expected);
        let unsteady = steady
            .as_ref()
            .and_then(|steady| identities::output_is_steady(samples, expected, steady));
        if let Some(broken) = unsteady.filter(|_| samples.ending == Ending::Complete) {
            audit.raise(broken);
        }
        Self {
            plan,
            samples,
            options: ReportOptions {
                simulated: options.simulated || samples.simulated,
                ..options.clone()
            },
            completed: good.clone().count() as u64,
            input_tokens: good
                .clone()
                .map(|sample| u64::from(sample.prompt_tokens))
                .sum(),
            output_tokens,
            latencies: Metric::ALL.map(summary),
            steady,
            audit,
        }
    }

    /// Whether the figures may be used.
    pub fn verdict(&self) -> Result<(), Rejection> {
        let sent = self.samples.requests.len() as u64;
        let (failed, planned) = (sent - self.completed, self.plan.requests);
        Err(match &self.samples.ending {
            Ending::Interrupted => Rejection::Interrupted,
            Ending::Stalled(silence) => Rejection::Stalled(*silence),
            Ending::Aborted(reason) => Rejection::Aborted(reason.clone()),
            Ending::Complete if FailureLimit::FIXED_LENGTH.is_exceeded_by(failed, sent) => {
                Rejection::Failures {
                    failed,
                    sent,
                    causes: self.audit.causes(),
                }
            }
            Ending::Complete if self.output_tokens == 0 => Rejection::NoOutput,
            Ending::Complete if sent < planned && self.plan.duration.is_none() => {
                Rejection::Missing { sent, planned }
            }
            Ending::Complete => return Ok(()),
        })
    }

    /// What a reader of the figures should know, in plain sentences.
    pub fn warnings(&self) -> &[String] {
        self.audit.warnings()
    }

    /// The reasons not to trust the figures.
    pub fn doubts(&self) -> Vec<Doubt> {
        self.audit
            .summary(self.samples, self.verdict().is_err())
            .doubts
    }

    /// A latency's figures, in milliseconds.
    pub fn latency(&self, metric: Metric) -> &Summary {
        &self.latencies[metric as usize]
    }

    /// Output tokens a second, over the whole run.
    pub fn output_throughput(&self) -> f64 {
        self.per_second(self.output_tokens)
    }

    /// The share of all requests, failed ones too, that kept the goodput limits.
    pub fn attainment(&self) -> Option<f64> {
        Some(ratio(
            self.good_requests()? as f64,
            self.samples.requests.len() as f64,
        ))
    }

    fn good_requests(&self) -> Option<u64> {
        let limits = self.options.goodput?;
        Some(
            self.samples
                .successes()
                .filter(|sample| limits.kept_by(sample))
                .count() as u64,
        )
    }

    fn per_second(&self, count: u64) -> f64 {
        ratio(count as f64, self.samples.duration.as_secs_f64())
    }

    /// The best of the run's whole seconds. They are stretched to cover it, so it is never below
    /// the mean.
    fn peak_output_throughput(&self) -> f64 {
        let duration = self.samples.duration;
        let parts = (duration.as_secs() as u32).clamp(1, 1 << 20);
        let shares = self
            .samples
            .timeline
            .shares(Duration::ZERO, duration, duration, parts);
        let best = shares.into_iter().fold(0.0, f64::max);
        self.output_throughput() * (best * f64::from(parts)).max(1.0)
    }

    /// A summary of the time from `start` to `end` of each successful request that has both.
    fn span(
        &self,
        start: fn(&Sample) -> Option<Duration>,
        end: fn(&Sample) -> Option<Duration>,
    ) -> Summary {
        let span = |sample| Some(millis(end(sample)?.saturating_sub(start(sample)?)));
        Summary::of(
            self.samples.successes().filter_map(span).collect(),
            &self.options.percentiles,
        )
    }
}
