//! A run's telemetry: its figures in equal steps of time, and its bottleneck.

use std::ops::Range;
use std::time::Duration;

use infersweep_measurement::{Distribution, Doubt, Telemetry, TimeSeries};

use super::diagnosis::{balanced_ratio, diagnose};
use super::evidence::Evidence;
use super::reading::Figure;
use super::track::Track;
use crate::samples::{Sample, Samples};

/// A shorter step would show single batches.
pub(super) const SHORTEST_STEP_S: f64 = 0.25;

pub fn telemetry(samples: &Samples, doubts: &[Doubt]) -> Telemetry {
    let distribution = |latency: fn(&Sample) -> Option<Duration>| {
        let times = samples.successes().filter_map(latency);
        Distribution::of(times.map(|time| time.as_secs_f64() * 1e3).collect())
    };
    let mut telemetry = Telemetry::default();
    telemetry.series = series(samples);
    telemetry.ttft = distribution(Sample::ttft);
    telemetry.tpot = distribution(Sample::tpot);
    if let Some(evidence) = Evidence::of(samples, doubts) {
        telemetry.diagnosis = diagnose(&evidence);
        telemetry.balanced_prefill_ratio = balanced_ratio(&evidence).and_then(TimeSeries::rounded);
    }
    telemetry
}

fn series(samples: &Samples) -> TimeSeries {
    let (end, tracks) = (samples.duration, &samples.engines);
    let count = ((end.as_secs_f64() / SHORTEST_STEP_S) as usize).clamp(1, TimeSeries::MOST_STEPS);
    let step_s = end.as_secs_f64() / count as f64;
    let over_time = |value: &dyn Fn(&Range<f64>) -> Option<f64>| {
        let steps = (0..count).map(|index| index as f64 * step_s..(index + 1) as f64 * step_s);
        let values: Vec<_> = steps
            .map(|it| value(&it).and_then(TimeSeries::rounded))
            .collect();
        if values.iter().any(Option::is_some) {
            values
        } else {
            Vec::new()
        }
    };
    // A sum that lacks a worker would be a wrong number, so its step has none.
    let each = |figure, value: &dyn Fn(&Track) -> Option<f64>| {
        let values: Option<Vec<f64>> = tracks.sources(figure).into_iter().map(value).collect();
        values.filter(|values| !values.is_empty())
    };
    let gauges = |figure, step: &Range<f64>| each(figure, &|track| track.gauge(figure, step));
    let increase = |figure, step: &Range<f64>| {
        let increases = each(figure, &|track| track.increase(figure, step))?;
        Some(increases.iter().sum::<f64>())
    };

    let tokens: f64 = samples
        .successes()
        .map(|it| f64::from(it.output_tokens))
        .sum();
    let shares = samples
        .timeline
        .shares(Duration::ZERO, end, end, count as u32);
    let rate = |share: f64| TimeSeries::rounded(share * tokens / step_s);
    let mut series = TimeSeries::default();
    series.step_s = step_s;
    series.output_rate = shares.into_iter().map(rate).collect();
    series.running = over_time(&|step| Some(gauges(Figure::Running, step)?.iter().sum()));
    series.waiting = over_time(&|step| Some(gauges(Figure::Waiting, step)?.iter().sum()));
    series.kv_usage =
        over_time(&|step| gauges(Figure::KvUsage, step)?.into_iter().reduce(f64::max));
    series.preemptions = over_time(&|step| Some(increase(Figure::Preemptions, step)? / step_s));
    series.cache_hit_rate = over_time(&|step| {
        let rate = increase(Figure::CacheHits, step)? / increase(Figure::CacheQueries, step)?;
        rate.is_finite().then(|| rate.min(1.0))
    });
    series
}
