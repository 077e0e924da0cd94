//! What jobs will take: their tokens, hours and GPU-hours.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::time::Duration;

use infersweep_config_model::Lengths;
use infersweep_config_model::cluster::Scheduler;
use infersweep_launch::FixedLength;
use infersweep_matrix::{Job, Workload};
use infersweep_results::{Marks, Setup};
use infersweep_slurm::TimeLimit;
use infersweep_source::aligned;

use super::amount::Amount;
use super::convert::has_own_prompts;
use super::forecaster::Forecaster;
use super::naming::label;
use crate::job::{Expected, ExpectedPoint, Interval, JobSpec, QUICK_DIVISOR, Work};
use crate::sharing::StartKey;
use crate::{counted, slurm};

/// The seconds of a start of which no result tells.
pub(crate) const USUAL_STARTUP: Interval = Interval {
    value: 600.0,
    low: 120.0,
    high: 1800.0,
};
/// The upper bound takes each request to get this many tokens a second, its wait included.
const SLOWEST: f64 = 4.0;

/// What some jobs are expected to take.
#[derive(Clone, Debug)]
pub struct Costs(Vec<Cost>);

#[derive(Clone, Debug)]
struct Cost {
    name: String,
    gpus: f64,
    tokens: f64,
    /// The index of the job whose start serves it, which may be its own.
    host: usize,
    /// `None` if a point of it can't be predicted.
    seconds: Option<Interval>,
    most_seconds: f64,
    is_start_assumed: bool,
    has_eval: bool,
    /// Its prompts come from a file, so only its start is counted.
    has_own_prompts: bool,
    time_limit: Option<Duration>,
}

/// One job as far as its cost goes.
struct Demand<'a> {
    name: &'a str,
    job: &'a Job,
    setup: Setup,
    load: &'a FixedLength,
    concs: &'a [u32],
    expected: &'a Expected,
}

impl Forecaster {
    pub(crate) fn expect(&self, setup: &Setup, concs: &[u32]) -> Expected {
        let predictions = self.predict(setup, concs).into_iter().flatten().zip(concs);
        let points = predictions.map(|(it, &conc)| ExpectedPoint {
            conc,
            throughput: it.throughput.into(),
            interactivity: it.interactivity.into(),
        });
        Expected {
            startup: self.startup(setup),
            points: points.collect(),
        }
    }
}

/// What one point takes.
struct PointCost {
    tokens: f64,
    seconds: Option<Interval>,
    most_seconds: f64,
}

impl PointCost {
    fn of_replay(seconds: f64) -> Self {
        // Its warm-up can take as long again.
        let high = 2.0 * seconds;
        Self {
            tokens: 0.0,
            seconds: Some(Interval {
                high,
                ..Interval::exactly(seconds)
            }),
            most_seconds: high,
        }
    }
}

impl Demand<'_> {
    #[deny(clippy::wildcard_enum_match_arm)]
    fn point(&self, conc: u32) -> PointCost {
        match &self.job.workload {
            Workload::Fixed(lengths) => self.fixed_length_point(*lengths, conc),
            Workload::Agentic(replay) => PointCost::of_replay(replay.duration.as_secs_f64()),
            _ => unreachable!(),
        }
    }

    fn fixed_length_point(&self, lengths: Lengths, conc: u32) -> PointCost {
        let (amount, share) = match self.setup.marks.quick {
            true => (
                Amount::quick(self.load, conc),
                1.0 / f64::from(QUICK_DIVISOR),
            ),
            false => (Amount::of(self.load, conc), 1.0),
        };
        let (input, output) = (
            share * f64::from(lengths.isl),
            share * f64::from(lengths.osl),
        );
        let tokens_each = f64::midpoint(1.0, self.load.random_range_ratio) * (input + output)
            + share * f64::from(self.load.spec.random_prefix_len.unwrap_or(0));
        // The requests a second, if each takes `latency` while every slot is busy.
        let rate = |latency: f64| {
            let closed = f64::from(conc.max(1)) / (latency + amount.think_time);
            self.load
                .request_rate
                .filter(|it| *it > 0.0)
                .map_or(closed, |paced| paced.min(closed))
        };
        let gpus = f64::from(self.setup.layout.gpus().max(1));
        let rate_at = |throughput: f64| rate(f64::from(conc) * tokens_each / (throughput * gpus));
        let throughput = self.expected.at(conc).map(|it| it.throughput);
        let slowest = rate(output / SLOWEST);
        let by_duration = || {
            let rate = throughput.map_or(slowest, |it| rate_at(it.value));
            rate * amount.duration.unwrap_or(0.0)
        };
        PointCost {
            tokens: tokens_each * (amount.warmups + amount.measured.unwrap_or_else(by_duration)),
            seconds: throughput.map(|it| Interval {
                value: amount.seconds(rate_at(it.value)),
                low: amount.seconds(rate_at(it.high)),
                high: amount.seconds(rate_at(it.low)),
            }),
            most_seconds: amount.seconds(slowest),
        }
    }

    fn cost(&self, host: usize, starts: bool) -> Cost {
        let points: Vec<_> = self.concs.iter().map(|&conc| self.point(conc)).collect();
        let most_seconds: f64 = points.iter().map(|it| it.most_seconds).sum();
        let start = starts.then(|| self.expected.startup.unwrap_or(USUAL_STARTUP));
        Cost {
            name: self.name.to_owned(),
            gpus: self.setup.layout.gpus().into(),
            tokens: points.iter().map(|it| it.tokens).sum(),
            host,
            seconds: points
                .iter()
                .map(|it| it.seconds)
                .chain(start.map(Some))
                .sum(),
            most_seconds: most_seconds + start.map_or(0.0, |it| it.high),
            is_start_assumed: starts && self.expected.startup.is_none(),
            has_eval: self.job.is_eval_only(),
            has_own_prompts: has_own_prompts(&self.setup),
            time_limit: None,
        }
    }

    fn with_spec<T>(
        spec: &JobSpec,
        concs: &[u32],
        expected: &Expected,
        then: impl FnOnce(Demand<'_>) -> T,
    ) -> T {
        let usual = FixedLength::default();
        let load = if let Work::FixedLength(load) = &spec.work {
            load
        } else {
            &usual
        };
        then(Demand {
            name: &spec.name,
            job: &spec.job,
            setup: spec.setup(),
            load,
            concs,
            expected,
        })
    }
}

impl Costs {
    /// The jobs of a matrix under the usual load. Those with one topology are taken to share a start.
    pub fn of_jobs(jobs: &[Job], forecaster: &Forecaster) -> Self {
        let (usual, mut started) = (FixedLength::default(), HashSet::new());
        let cost = |(index, job): (usize, &Job)| {
            let setup = Setup::of_job(job, None, Marks::default());
            let concs: &[u32] = if job.is_eval_only() {
                &[]
            } else {
                &job.concurrencies
            };
            let deployment = format!("{} {} {}", job.config, setup.workload, label(&setup));
            let name = format!(
                "{deployment} at {}{}",
                crate::listed(&job.concurrencies),
                if concs.is_empty() { " (eval)" } else { "" }
            );
            // Each replay has a start of its own.
            let starts = started.insert(deployment) || job.workload.agentic().is_some();
            let expected = forecaster.expect(&setup, concs);
            Demand {
                name: &name,
                job,
                setup,
                load: &usual,
                concs,
                expected: &expected,
            }
            .cost(index, starts)
        };
        Self(jobs.iter().enumerate().map(cost).collect())
    }

    /// Each job with the concurrencies that it has to measure.
    pub(crate) fn of_specs<'a>(specs: impl IntoIterator<Item = (&'a JobSpec, Vec<u32>)>) -> Self {
        let mut hosts = HashMap::new();
        let cost = |(index, (spec, concs)): (usize, (&JobSpec, Vec<u32>))| {
            let host = StartKey::of(spec).map_or(index, |key| *hosts.entry(key).or_insert(index));
            let cost = Demand::with_spec(spec, &concs, &spec.expected, |it| {
                it.cost(host, host == index && spec.deployment.external.is_none())
            });
            Cost {
                time_limit: time_limit(spec),
                ..cost
            }
        };
        Self(specs.into_iter().enumerate().map(cost).collect())
    }

    /// Whether any point could be predicted. If not, there are only tokens and an upper bound.
    pub fn has_predictions(&self) -> bool {
        self.0
            .iter()
            .any(|it| it.seconds.is_some() && it.tokens > 0.0)
    }

    /// A line for each job.
    pub fn table(&self) -> String {
        let mut lines = vec![
            ["job", "tokens", "hours", "GPU-hours"]
                .map(String::from)
                .to_vec(),
        ];
        lines.extend(self.0.iter().map(|it| {
            vec![
                it.name.clone(),
                tokens(it.tokens),
                it.time(1.0),
                it.time(it.gpus),
            ]
        }));
        aligned(&lines, &[1, 2, 3])
    }

    /// What the `job`th job takes, in words.
    pub(crate) fn of_job(&self, job: usize) -> String {
        let it = &self.0[job];
        if it.has_own_prompts {
            return "its tokens and hours depend on its file of prompts".to_owned();
        }
        let mut words = format!("{} tokens; {} hours", tokens(it.tokens), it.time(1.0));
        // Nobody has said what stands behind such an endpoint.
        if it.gpus > 0.0 {
            words += &format!(", {} GPU-hours", it.time(it.gpus));
        }
        words
    }

    /// A warning for each start whose jobs may not end within its time limit.
    pub fn warnings(&self) -> Vec<String> {
        let mut totals = vec![Interval::default(); self.0.len()];
        for it in self.0.iter().filter(|it| it.tokens > 0.0 || !it.has_eval) {
            totals[it.host] = [totals[it.host], it.seconds.unwrap_or_default()]
                .into_iter()
                .sum();
        }
        let warning = |(it, total): (&Cost, Interval)| {
            let limit = it.time_limit?.as_secs_f64();
            let verdict = if total.value > limit {
                "won't"
            } else {
                "may not"
            };
            (total.high > limit).then(|| format!(
                "{} {verdict} fit its time limit of {}: it needs about {}, and up to {}; raise the cluster's `time-limit`",
                it.name, clock(limit), clock(total.value), clock(total.high)
            ))
        };
        self.0.iter().zip(totals).filter_map(warning).collect()
    }
}

impl Cost {
    /// Its hours times `factor`.
    fn time(&self, factor: f64) -> String {
        match self.seconds {
            Some(seconds) => interval(seconds.times(factor)),
            None => format!("at most {}", hours(self.most() * factor)),
        }
    }

    fn most(&self) -> f64 {
        self.time_limit.map_or(self.most_seconds, |limit| {
            self.most_seconds.min(limit.as_secs_f64())
        })
    }
}

/// The totals, and what they take for granted.
impl fmt::Display for Costs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} tokens",
            tokens(self.0.iter().map(|it| it.tokens).sum())
        )?;
        let is_predicted = |it: &&Cost| it.seconds.is_some() && self.has_predictions();
        let (predicted, rest): (Vec<_>, Vec<_>) = self.0.iter().partition(is_predicted);
        if !predicted.is_empty() {
            let total = |factor: fn(&Cost) -> f64| {
                interval(
                    predicted
                        .iter()
                        .filter_map(|it| Some(it.seconds?.times(factor(it))))
                        .sum(),
                )
            };
            write!(
                f,
                "; {} hours of jobs and {} GPU-hours, as predicted",
                total(|_| 1.0),
                total(|it| it.gpus)
            )?;
            if predicted.iter().any(|it| it.is_start_assumed) {
                write!(
                    f,
                    " with {} minutes for a start",
                    USUAL_STARTUP.value / 60.0
                )?;
            }
        }
        if !rest.is_empty() {
            let total = |factor: fn(&Cost) -> f64| {
                hours(rest.iter().map(|it| it.most() * factor(it)).sum())
            };
            if rest.iter().any(|it| it.gpus > 0.0) {
                write!(f, "; at most {} GPU-hours", total(|it| it.gpus))?;
            } else {
                write!(f, "; at most {} hours", total(|_| 1.0))?;
            }
            match predicted.is_empty() {
                true => write!(
                    f,
                    " if each request gets {SLOWEST} tok/s (--from with results of the same model and GPU predicts it)"
                )?,
                false => write!(
                    f,
                    " more for {} with nothing to go on",
                    counted(rest.len(), "job")
                )?,
            }
        }
        if self.0.iter().any(|it| it.has_own_prompts) {
            f.write_str("; the prompts from files come on top")?;
        }
        if self.0.iter().any(|it| it.has_eval) {
            f.write_str("; the evals' questions come on top")?;
        }
        Ok(())
    }
}

fn time_limit(spec: &JobSpec) -> Option<Duration> {
    match slurm::time_limit(&spec.deployment, &spec.cluster) {
        Ok(TimeLimit::Finite(limit)) if spec.cluster.scheduler == Scheduler::Slurm => Some(limit),
        _ => None,
    }
}

/// The seconds that a job still needs for `concs`. What the run's `own` results predict goes before
/// what was expected of it.
pub(crate) fn time_left(
    spec: &JobSpec,
    concs: &[u32],
    starts: bool,
    own: &Forecaster,
) -> Option<f64> {
    let setup = Some(spec.setup()).filter(|it| !has_own_prompts(it))?;
    let mut expected = own.expect(&setup, concs);
    expected.points.extend(&spec.expected.points);
    expected.startup = expected.startup.or(spec.expected.startup);
    Some(
        Demand::with_spec(spec, concs, &expected, |it| it.cost(0, starts))
            .seconds?
            .value,
    )
}

/// Seconds as hours, to two or more digits.
pub(crate) fn hours(seconds: f64) -> String {
    let hours = seconds / 3600.0;
    let digits = if hours > 0.0 {
        (1.0 - hours.log10().floor()).clamp(0.0, 4.0) as usize
    } else {
        0
    };
    format!("{:.digits$}", hours + 0.0)
}

/// `1:05:00`.
pub(crate) fn clock(seconds: f64) -> String {
    let seconds = seconds as u64;
    format!(
        "{}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )
}

fn interval(seconds: Interval) -> String {
    format!(
        "~{} ({}-{})",
        hours(seconds.value),
        hours(seconds.low),
        hours(seconds.high)
    )
}

fn tokens(count: f64) -> String {
    let units = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    match units.into_iter().find(|(size, _)| count >= *size) {
        Some((size, unit)) => format!("{:.1}{unit}", count / size),
        None => format!("{:.0}", count + 0.0),
    }
}
