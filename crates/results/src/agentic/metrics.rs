//! What the client's own records say: `request_metrics` and `request_accounting`.

use indexmap::IndexMap;
use infersweep_measurement::{Request, percentile};
use serde_json::{Value, json};
use statrs::statistics::Statistics;

use crate::power::Window;

const NANOS: u64 = 1_000_000_000;
/// Requests per second are counted second by second, for at most about twelve days.
const MAX_SECONDS: u64 = 1 << 20;
const PERCENTILES: [(&str, f64); 4] = [("p50", 50.0), ("p75", 75.0), ("p90", 90.0), ("p95", 95.0)];

/// The requests that count: no warm-ups and no failures.
pub(super) struct Profile<'a>(Vec<&'a Request>);

impl<'a> Profile<'a> {
    pub fn of(requests: &'a [Request]) -> Self {
        Self(
            requests
                .iter()
                .filter(|request| !request.warmup && request.error.is_none())
                .collect(),
        )
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// `None` if no request has the count.
    pub fn total(&self, tokens: fn(&Request) -> Option<u32>) -> Option<u64> {
        self.0
            .iter()
            .filter_map(|request| tokens(request))
            .map(u64::from)
            .reduce(|a, b| a + b)
    }

    fn totals(&self) -> (u64, u64) {
        (
            self.total(|it| it.input_tokens).unwrap_or(0),
            self.total(|it| it.output_tokens).unwrap_or(0),
        )
    }

    /// The first start and the last end.
    fn span_ns(&self) -> Option<(u64, u64)> {
        let start = self.0.iter().filter_map(|request| request.start_ns).min()?;
        let end = self.0.iter().filter_map(|request| request.end_ns).max()?;
        (end > start).then_some((start, end))
    }

    pub fn window(&self) -> Window {
        let ((start, end), (input, output)) = (self.span_ns().unwrap_or_default(), self.totals());
        Window::new(
            seconds(start),
            seconds(end),
            seconds(end - start),
            [self.len() as u64, input, output],
        )
    }

    fn values(&self, of: impl Fn(&Request) -> Option<f64>) -> Vec<f64> {
        self.0.iter().filter_map(|request| of(request)).collect()
    }

    pub fn metrics(&self, gpus: u32, theoretical_cache_hit_rate: Option<f64>) -> Value {
        let times =
            |ms: fn(&Request) -> Option<f64>| self.values(|request| Some(ms(request)? / 1000.0));
        let tokens = |count: fn(&Request) -> Option<u32>| {
            summary(self.values(|request| count(request).map(f64::from)))
        };
        let (itl, full_itl) = (times(|it| it.itl_ms), times(|it| it.full_response_itl_ms));
        let per_token = times(|it| {
            Some(it.latency_ms? / f64::from(it.output_tokens.filter(|count| *count > 0)?))
        });
        json!({
            "qps": self.qps(),
            "latency": {
                "ttft": summary(times(|it| it.ttft_ms)),
                "e2el": summary(times(|it| it.latency_ms)),
                "itl": summary(itl.clone()),
                "tpot": summary(itl.clone()),
                "intvty": inverse(itl),
                "e2e_norm_intvty": inverse(per_token),
                "full_response_itl": summary(full_itl.clone()),
                "full_response_intvty": inverse(full_itl),
            },
            "tokens": {
                "input": tokens(|it| it.input_tokens),
                "output_actual": tokens(|it| it.output_tokens),
                "output_expected": tokens(|it| it.expected_output_tokens),
            },
            "throughput": self.throughput(f64::from(gpus)),
            "cache": {"theoretical_cache_hit_rate": theoretical_cache_hit_rate},
        })
    }

    /// Replies that ended in each whole second after the first did.
    fn qps(&self) -> IndexMap<&'static str, f64> {
        let ends: Vec<_> = self.0.iter().filter_map(|request| request.end_ns).collect();
        let (first, last) = (
            ends.iter().min().unwrap_or(&0),
            ends.iter().max().unwrap_or(&0),
        );
        if first == last {
            return IndexMap::new();
        }
        let mut counts = vec![0.0; ((last - first) / NANOS).min(MAX_SECONDS) as usize];
        for end in &ends {
            if let Some(count) = counts.get_mut(((end - first) / NANOS) as usize) {
                *count += 1.0;
            }
        }
        let mut qps = IndexMap::from([("window_seconds", 1.0), ("samples", counts.len() as f64)]);
        qps.insert("mean", ends.len() as f64 / seconds(last - first));
        qps.extend(summary(counts));
        qps
    }

    /// Unlike a fixed-length record's, all three rates are divided by all GPUs.
    fn throughput(&self, gpus: f64) -> Value {
        let Some((start, end)) = self.span_ns() else {
            return json!({});
        };
        let (duration, (input, output)) = (seconds(end - start), self.totals());
        let [input, output, total] =
            [input, output, input + output].map(|tokens| tokens as f64 / duration);
        json!({
            "input": {"tokens_per_second": input},
            "output": {"tokens_per_second": output},
            "total": {"tokens_per_second": total},
            "duration_seconds": duration,
            "per_gpu": {
                "total_tput_tps": total / gpus,
                "output_tput_tps": output / gpus,
                "input_tput_tps": input / gpus,
            },
        })
    }
}

pub(super) fn accounting(requests: &[Request]) -> Value {
    let mut categories = IndexMap::<_, usize>::new();
    for error in requests.iter().filter_map(|request| request.error.as_ref()) {
        *categories.entry(error).or_default() += 1;
    }
    let profiled = Profile::of(requests).len();
    json!({
        "records_total": requests.len(),
        "records_profiled": profiled,
        "records_dropped_total": requests.len() - profiled,
        "records_warmup_dropped": requests.iter().filter(|request| request.warmup).count(),
        "records_error_dropped": categories.values().sum::<usize>(),
        "error_categories": categories,
    })
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// The mean, percentiles interpolated as NumPy does, and the deviation of the population.
fn summary(mut values: Vec<f64>) -> IndexMap<&'static str, f64> {
    if values.is_empty() {
        return IndexMap::new();
    }
    values.sort_by(f64::total_cmp);
    let mut summary = IndexMap::from([("mean", values.iter().sum::<f64>() / values.len() as f64)]);
    summary.extend(PERCENTILES.map(|(name, p)| (name, percentile(&values, p))));
    summary.insert("std", values.iter().population_std_dev());
    summary
}

/// Rates from times per token. Each statistic is the inverse of the times' own, so `p90` is the
/// slow tail; the deviation is that of the rates.
fn inverse(times: Vec<f64>) -> IndexMap<&'static str, f64> {
    let deviation = times.iter().map(|time| 1.0 / time).population_std_dev();
    let invert = |(name, time): (&'static str, f64)| {
        (name, if name == "std" { deviation } else { 1.0 / time })
    };
    summary(times).into_iter().map(invert).collect()
}
