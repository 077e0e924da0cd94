//! The doubts that a record shows by itself. A check that needs a figure which it lacks is skipped.

use infersweep_measurement::{Doubt, FailureLimit, LEAST_EXPLAINED, lengths_differ};
use serde_json::Value;

use super::point::{MEAN_SHARE_OF_LENGTH, Point, Requests};
use crate::Metric;
use crate::metric::{Statistic, list};

/// No more than all of a run can be accounted for, but lengths are known only roughly.
const MOST_EXPLAINED: f64 = 1.25;

impl Point {
    /// What the record shows besides the client's own audit.
    pub(super) fn doubts_of_record(&self, row: &Value) -> Vec<Doubt> {
        let limit = match self.setup.workload.is_agentic() {
            true => FailureLimit::REPLAY,
            false => FailureLimit::FIXED_LENGTH,
        };
        let too_many =
            |it: Requests| limit.is_exceeded_by(it.failed, it.failed.saturating_add(it.completed));
        let failed = self.main_throughput().is_none()
            || (self.output_throughput.is_none() && row.get("output_tput_per_gpu").is_some())
            || self.requests.is_some_and(too_many)
            || row["benchmark_outcome"]["status"] == "failed";
        if failed {
            return vec![Doubt::Failed];
        }
        let mut doubts = Vec::from_iter(self.is_mislabelled().then_some(Doubt::LengthsOff));
        if let Some((isl, osl)) = self.lengths_of_closed_loop() {
            doubts.extend(self.is_buffered().then_some(Doubt::Buffered));
            let wrong_length = self.wrong_length(osl);
            doubts.extend(wrong_length.or_else(|| self.against_littles_law(isl, osl)));
        }
        // The lengths of a raw result were counted, so there is no label that they could be off.
        doubts.retain(|doubt| self.raw_file.is_none() || *doubt != Doubt::LengthsOff);
        doubts
    }

    /// Whether the client asked for other lengths than the label's.
    fn is_mislabelled(&self) -> bool {
        let (Some((isl, osl)), Some(load)) = (self.setup.workload.lengths(), self.audit.load)
        else {
            return false;
        };
        let differ = |asked: Option<u32>, label: u32| {
            asked.is_some_and(|asked| lengths_differ(asked.into(), label.into()))
        };
        // A quick point is shorter on purpose, and says so.
        !self.setup.marks.quick && (differ(load.input_len, isl) || differ(load.output_len, osl))
    }

    /// The longest prompt and reply of a closed loop, unless its client has made better checks.
    fn lengths_of_closed_loop(&self) -> Option<(u32, u32)> {
        if self.audit.checked || !self.is_usable() || self.rate().is_some() || self.conc == 0 {
            return None;
        }
        let lengths = match self.audit.load {
            Some(load) => load.input_len.zip(load.output_len),
            None if self.setup.marks.quick => None,
            None => self.setup.workload.lengths(),
        };
        lengths.filter(|(isl, _)| *isl > 0)
    }

    fn mean(&self, metric: Metric) -> Option<f64> {
        self.figure(metric.at(Statistic::Mean))
    }

    fn mean_share_of_length(&self) -> f64 {
        let range_ratio = self.audit.load.and_then(|load| load.range_ratio);
        range_ratio.map_or(MEAN_SHARE_OF_LENGTH, |shortest| (1.0 + shortest) / 2.0)
    }

    /// Whether most events came with the one before, though tokens were made apart.
    fn is_buffered(&self) -> bool {
        let (itl, tpot) = (Metric::of(&list::ITL), Metric::of(&list::TPOT));
        let gaps = self.figure(itl).zip(self.mean(tpot));
        gaps.is_some_and(|(gap, tpot)| gap < 0.02 * tpot)
    }

    /// A request takes the time to its first token, and a time per token for each of the others.
    fn wrong_length(&self, osl: u32) -> Option<Doubt> {
        let decoding = self.mean(Metric::LATENCY)? - self.mean(Metric::TTFT)?;
        let tokens = decoding / self.mean(Metric::of(&list::TPOT))? + 1.0;
        let share = tokens / (self.mean_share_of_length() * f64::from(osl));
        (!(LEAST_EXPLAINED..=MOST_EXPLAINED).contains(&share)).then_some(Doubt::LengthsOff)
    }

    /// The requests in flight equal the requests a second times the time of each.
    fn against_littles_law(&self, isl: u32, osl: u32) -> Option<Doubt> {
        let tokens = self.mean_share_of_length() * (f64::from(isl) + f64::from(osl));
        let rate = self.figure(Metric::TOTAL_THROUGHPUT)? / tokens;
        let explained = |time: f64| rate * time / f64::from(self.conc);
        let median = self.typical_latency(osl)?;
        let by_median = explained(median);
        let by_mean = self.mean(Metric::LATENCY).map(explained);
        let p99_ttft = self.figure(Metric::TTFT.at(Statistic::Percentile(99.0)));
        if !by_median.is_normal() {
            None
        } else if by_mean.unwrap_or(by_median) > MOST_EXPLAINED {
            Some(Doubt::Inconsistent)
        } else if by_mean.is_some_and(|share| share < LEAST_EXPLAINED) {
            Some(Doubt::UnderLoaded)
        } else if by_median >= LEAST_EXPLAINED {
            None
        } else if p99_ttft.is_some_and(|wait| wait > 2.0 * median) {
            Some(Doubt::Stalled)
        } else {
            Some(Doubt::Uneven)
        }
    }

    /// The time of a request that met no stall. A raw result may be of a dataset in which most
    /// replies are shorter than their mean `output_len`, so its median alone would be too low.
    fn typical_latency(&self, output_len: u32) -> Option<f64> {
        let median = self.latency?;
        let tpot = self.figure(Metric::of(&list::TPOT));
        Some(match (&self.raw_file, self.ttft, tpot) {
            (Some(_), Some(ttft), Some(tpot)) => {
                median.max(ttft + tpot * f64::from(output_len.saturating_sub(1)))
            }
            _ => median,
        })
    }
}
