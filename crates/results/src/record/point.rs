//! The typed view of a record.

use std::path::Path;

use infersweep_measurement::{Audit, Diagnosis, Doubt, Telemetry};
use infersweep_source::Loose;
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::Value;

use crate::fields::{OURS, rounded};
use crate::metric::{Figures, Statistic, list};
use crate::provenance::day;
use crate::{Metric, Provenance, Setup};

/// InferenceX draws each length from 80 to 100% of its label.
pub(super) const MEAN_SHARE_OF_LENGTH: f64 = 0.9;

/// One job measured at one concurrency. Latencies are medians, in seconds. A figure that the
/// record lacks is `None`, never zero.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Point {
    /// What was measured.
    pub setup: Setup,
    /// Requests in flight, or for traces sessions. It is 0 for an open loop with no limit on them.
    pub conc: u32,
    /// Tokens in and out, per second and GPU.
    pub throughput: Option<f64>,
    /// Tokens in, per second and prefill GPU (for traces, any GPU).
    pub input_throughput: Option<f64>,
    /// Tokens out, per second and decode GPU (for traces, any GPU).
    pub output_throughput: Option<f64>,
    /// Tokens per second that one user sees once a reply has begun.
    pub interactivity: Option<f64>,
    /// The same, counted from the sending of the request. Traces only.
    pub e2e_interactivity: Option<f64>,
    /// The time to the first token.
    pub ttft: Option<f64>,
    /// The time to the last token.
    pub latency: Option<f64>,
    /// The share of prompt tokens that the engine had cached. Traces only.
    pub cache_hit_rate: Option<f64>,
    /// The share that an endless cache would have had. Traces only.
    pub theoretical_cache_hit_rate: Option<f64>,
    /// Measured GPU energy per token, in or out.
    pub joules_per_token: Option<f64>,
    /// How many requests were measured.
    pub requests: Option<Requests>,
    /// The program that measured them.
    pub client: Option<String>,
    /// The job's folder in its run.
    pub job: Option<String>,
    /// Why the figures may not be trusted.
    #[deprecated(note = "`audit.doubts` names every doubt")]
    #[allow(deprecated, reason = "the field's own type")]
    pub doubts: Vec<crate::deprecated::Doubt>,
    /// What the client itself warned of.
    pub warnings: Vec<String>,
    /// When it was measured, and whether by another run.
    pub provenance: Provenance,
    /// Its load and its noise, and every doubt: the client's, and those that the record shows.
    pub audit: Audit,
    /// How it went over time and what limits it, if its client kept that.
    pub telemetry: Option<Box<Telemetry>>,
    figures: Figures,
    /// The workflow run that measured it, which tells apart two runs in one file.
    pub(crate) run: Option<String>,
    /// The file, if it was read from a client's raw result.
    pub(crate) raw_file: Option<Box<Path>>,
}

/// The requests of a point, warm-ups apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requests {
    /// Those that succeeded.
    pub completed: u64,
    /// Those that did not.
    pub failed: u64,
}

impl Point {
    /// Whether it has figures that mean anything: it neither failed nor was cut short.
    pub fn is_usable(&self) -> bool {
        let is_void = |doubt: &Doubt| matches!(doubt, Doubt::Failed | Doubt::Partial);
        !self.audit.doubts.iter().any(is_void)
    }

    /// Whether nothing speaks against its figures.
    pub fn is_trusted(&self) -> bool {
        self.audit.doubts.is_empty()
    }

    /// A slow client only makes an engine look worse, so such a point hides no sound one.
    pub(crate) fn may_be_on_a_frontier(&self) -> bool {
        matches!(self.audit.doubts[..], [] | [Doubt::ClientBound])
    }

    pub(crate) fn doubt_ids(&self) -> Vec<&'static str> {
        self.audit.doubts.iter().map(|doubt| doubt.id()).collect()
    }

    #[allow(deprecated, reason = "the released field is kept in step")]
    pub(crate) fn add_doubts(&mut self, doubts: impl IntoIterator<Item = Doubt>) {
        self.audit.add_doubts(doubts);
        self.doubts = self.audit.doubts.iter().map(|it| (*it).into()).collect();
        self.doubts.dedup();
    }

    /// Its throughput for each GPU, or in total where the GPUs are unknown.
    pub(crate) fn main_throughput(&self) -> Option<f64> {
        self.figure(Metric::throughput(self.gpus().is_some()))
    }

    pub(crate) fn day(&self) -> Option<Date> {
        self.provenance.date.map(day)
    }

    /// The requests a second of an open loop.
    pub(crate) fn rate(&self) -> Option<f64> {
        self.audit.load?.request_rate
    }

    /// `conc 8`, or `conc 8, paced at 5 requests/s`.
    pub(crate) fn load_in_words(&self) -> String {
        match (self.conc, self.rate()) {
            (0, Some(rate)) => format!("{rate} requests/s"),
            (0, None) => "all requests at once".into(),
            (conc, Some(rate)) => format!("conc {conc}, paced at {rate} requests/s"),
            (conc, None) => format!("conc {conc}"),
        }
    }

    pub(crate) fn pace(&self) -> Option<String> {
        Some(format!("paced at {} requests/s", self.rate()?))
    }

    /// Whether both are copies of one measurement.
    pub(crate) fn has_figures_of(&self, other: &Self) -> bool {
        self.figures == other.figures
    }

    /// What limits it, if its telemetry settles that.
    pub fn diagnosis(&self) -> Option<&Diagnosis> {
        self.telemetry.as_ref()?.diagnosis.as_ref()
    }

    /// The metrics that it has a figure for.
    pub(crate) fn metrics(&self) -> impl Iterator<Item = Metric> {
        self.figures.metrics()
    }

    /// Its figure for `metric`. [`Prices::figure`](crate::Prices::figure) also knows those that rest on prices.
    pub fn figure(&self, metric: Metric) -> Option<f64> {
        self.figures.get(metric)
    }

    /// A client's raw result doesn't say how many GPUs served it.
    pub(crate) fn gpus(&self) -> Option<u32> {
        Some(self.setup.layout.gpus()).filter(|gpus| *gpus > 0)
    }

    /// The point of a row from a file. `raw_file` is the client's raw result, if `row` was made of one.
    pub(crate) fn of_record(row: &Value, raw_file: Option<&Path>) -> Result<Self, String> {
        let telemetry = Deserialize::deserialize(&row[OURS]["telemetry"]).unwrap_or(None);
        Self::new(row, Audit::from_json(&row[OURS]), telemetry, raw_file)
    }

    /// The point with InferenceX's fields in `row`, and with what its client says of it.
    #[allow(deprecated, reason = "the released field is kept in step")]
    pub(super) fn new(
        row: &Value,
        audit: Audit,
        telemetry: Option<Telemetry>,
        raw_file: Option<&Path>,
    ) -> Result<Self, String> {
        let setup = Setup::of_record(row)?;
        let figures = Figures::of_record(row);
        let figure = |quantity| figures.get(Metric::of(quantity));
        let mut point = Self {
            setup,
            conc: row["conc"].count().ok_or("`conc` is not a whole number")?,
            throughput: figure(&list::THROUGHPUT),
            input_throughput: figure(&list::INPUT_THROUGHPUT),
            output_throughput: figure(&list::OUTPUT_THROUGHPUT),
            interactivity: figure(&list::INTERACTIVITY),
            e2e_interactivity: figure(&list::E2E_INTERACTIVITY),
            ttft: figure(&list::TTFT),
            latency: figure(&list::LATENCY),
            cache_hit_rate: figure(&list::CACHE_HITS),
            theoretical_cache_hit_rate: figure(&list::CACHE_CEILING),
            joules_per_token: figure(&list::ENERGY),
            requests: Requests::of_record(row),
            client: row[OURS]["measured_by"].word(),
            job: row[OURS]["job"].word(),
            doubts: Vec::new(),
            warnings: audit.warnings.clone(),
            provenance: Provenance::of_record(row),
            audit,
            telemetry: telemetry.map(Box::new),
            figures,
            run: row["run_id"].word().or(row["run_url"].word()),
            raw_file: raw_file.map(Box::from),
        };
        // A quick replay is too short on purpose, and is labelled already.
        if point.setup.marks.quick {
            point.audit.doubts.retain(|it| *it != Doubt::InvalidReplay);
        }
        let total = (point.throughput.zip(point.gpus())).map(|(each, gpus)| each * f64::from(gpus));
        point.figures.supply(Metric::TOTAL_THROUGHPUT, total);
        point.add_percentiles();
        let rate = point.request_rate(row);
        point.figures.supply(Metric::REQUEST_RATE, rate);
        point.add_doubts(point.doubts_of_record(row));
        Ok(point)
    }

    /// An SLO may limit a slow tail that the client was not asked to state.
    fn add_percentiles(&mut self) {
        let Some(Telemetry { ttft, tpot, .. }) = self.telemetry.as_deref() else {
            return;
        };
        for (metric, distribution) in [(Metric::TTFT, ttft), (Metric::of(&list::TPOT), tpot)] {
            for (percentile, ms) in distribution.percentiles().filter(|(it, _)| *it > 50.0) {
                let statistic = Statistic::Percentile(percentile as f32);
                let seconds = rounded(f64::from(ms) / 1000.0, 7);
                self.figures.supply(metric.at(statistic), Some(seconds));
                if metric != Metric::TTFT && seconds > 0.0 {
                    let speed = rounded(seconds.recip(), 3);
                    self.figures
                        .supply(Metric::INTERACTIVITY.at(statistic), Some(speed));
                }
            }
        }
    }

    /// Requests per second, for a record that doesn't state them.
    fn request_rate(&self, row: &Value) -> Option<f64> {
        let completed = self.requests.map(|requests| requests.completed as f64);
        let Some((isl, osl)) = self.setup.workload.lengths() else {
            let duration = &row["request_metrics"]["throughput"]["duration_seconds"];
            return Some(completed? / duration.positive()?);
        };
        let tokens_per_second = self.figure(Metric::TOTAL_THROUGHPUT)?;
        let counted = |side: &str| row[OURS]["tokens"][side]["counted"].positive();
        if let (Some(prompt), Some(output), Some(completed)) =
            (counted("prompt"), counted("output"), completed)
        {
            return Some(tokens_per_second * completed / (prompt + output));
        }
        let tokens = MEAN_SHARE_OF_LENGTH * (f64::from(isl) + f64::from(osl));
        // By Little's law no more can finish than this, whatever the lengths were.
        let latency = self.figure(Metric::LATENCY.at(Statistic::Mean));
        let most = latency.map_or(f64::MAX, |latency| f64::from(self.conc) / latency);
        (tokens > 0.0).then(|| most.min(tokens_per_second / tokens))
    }
}

impl Requests {
    fn of_record(row: &Value) -> Option<Self> {
        let (counts, replay) = (&row[OURS]["request_counts"], &row["request_accounting"]);
        if replay.is_null() {
            return Some(Self {
                completed: counts["completed"].count()?,
                failed: counts["failed"].count()?,
            });
        }
        // What was dropped and was no warm-up failed while it was measured.
        let dropped: u64 = replay["records_dropped_total"].count()?;
        Some(Self {
            completed: replay["records_profiled"].count()?,
            failed: dropped.saturating_sub(replay["records_warmup_dropped"].count()?),
        })
    }
}
