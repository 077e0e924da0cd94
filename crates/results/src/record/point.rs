//! The typed view of a record.

use serde_json::Value;

use crate::Setup;
use crate::fields::{Loose, OURS};

/// One job measured at one concurrency. Latencies are medians, in seconds. A figure that the
/// record lacks is `None`, never zero.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Point {
    /// What was measured.
    pub setup: Setup,
    /// Requests in flight, or for traces sessions.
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
    pub doubts: Vec<Doubt>,
    /// What the client itself warned of.
    pub warnings: Vec<String>,
    /// Known only of infersweep's own client.
    pub(crate) shape: Option<LoadShape>,
    pub(crate) throughput_noise: Option<Noise>,
    pub(crate) interactivity_noise: Option<Noise>,
    pub(crate) latency_noise: Option<Noise>,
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

/// A reason not to trust a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubt {
    /// Too many requests failed, or nothing was generated.
    Failed,
    /// The measurement was cut short.
    Partial,
    /// The client asked for, or the server counted, lengths over 2% from those that it is labelled with.
    LengthsOff,
    /// A replay was too short, or too many of its requests overflowed the context, for InferenceX to accept it.
    Invalid,
    /// The client could not keep up, so the engine may be faster than it looks.
    ClientBound,
}

impl Doubt {
    /// Its word in tables.
    pub fn label(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Partial => "partial",
            Self::Invalid => "invalid-replay",
            Self::LengthsOff => "lengths-off",
            Self::ClientBound => "client-bound",
        }
    }
}

/// What shapes a load besides its lengths and concurrency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LoadShape {
    /// Requests per second of an open loop.
    pub rate: Option<f64>,
    pub range_ratio: Option<f64>,
}

/// How far a figure could be off by chance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Noise {
    /// The standard error, as a share of the figure.
    pub relative_error: f64,
    pub degrees_of_freedom: f64,
}

impl Point {
    /// Whether the point may stand on a frontier or in a comparison.
    pub fn is_usable(&self) -> bool {
        !self
            .doubts
            .iter()
            .any(|doubt| matches!(doubt, Doubt::Failed | Doubt::Partial))
    }

    pub(super) fn of_record(row: &Value) -> Result<Self, String> {
        let (audit, setup) = (&row[OURS], Setup::of_record(row)?);
        let power_is_valid = row["power_valid"].number() == Some(1.0);
        let counts = &audit["request_counts"];
        let mut point = Self {
            setup,
            conc: row["conc"].count().ok_or("`conc` is not a whole number")?,
            throughput: row["tput_per_gpu"].positive(),
            input_throughput: row["input_tput_per_gpu"].positive(),
            output_throughput: row["output_tput_per_gpu"].positive(),
            interactivity: row["median_intvty"].positive(),
            e2e_interactivity: None,
            ttft: row["median_ttft"].positive(),
            latency: row["median_e2el"].positive(),
            cache_hit_rate: None,
            theoretical_cache_hit_rate: None,
            joules_per_token: row["joules_per_total_token"]
                .positive()
                .filter(|_| power_is_valid),
            requests: counts["completed"]
                .count()
                .zip(counts["failed"].count())
                .map(Requests::of),
            client: audit["measured_by"].word(),
            job: audit["job"].word(),
            doubts: Vec::new(),
            warnings: audit["warnings"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Loose::word)
                .collect(),
            shape: audit.get("load").map(|load| LoadShape {
                rate: load["request_rate"].positive(),
                range_ratio: load["range_ratio"].number(),
            }),
            throughput_noise: noise_of_steady_state(audit),
            interactivity_noise: noise_of_median(audit, "median_tpot_ms"),
            latency_noise: noise_of_median(audit, "median_e2el_ms"),
        };
        if row["request_metrics"].is_object() {
            point.read_replay(row);
        }

        point.doubts = point.find_doubts(row);
        Ok(point)
    }

    fn read_replay(&mut self, row: &Value) {
        let metrics = &row["request_metrics"];
        let per_gpu = |name: &str| metrics["throughput"]["per_gpu"][name].positive();
        let median = |name: &str| metrics["latency"][name]["p50"].positive();
        self.throughput = per_gpu("total_tput_tps");
        self.input_throughput = per_gpu("input_tput_tps");
        self.output_throughput = per_gpu("output_tput_tps");
        self.interactivity = median("full_response_intvty").or(median("intvty"));
        self.e2e_interactivity = median("e2e_norm_intvty");
        (self.ttft, self.latency) = (median("ttft"), median("e2el"));
        self.cache_hit_rate = row["server_metrics"]["cache"]["overall_cache_hit_rate"].number();
        self.theoretical_cache_hit_rate = metrics["cache"]["theoretical_cache_hit_rate"].number();
        // What was dropped and was no warm-up failed while it was measured.
        let count = |name: &str| row["request_accounting"][name].count::<u64>();
        let dropped = count("records_dropped_total").zip(count("records_warmup_dropped"));
        let failed = dropped.map(|(all, warmups)| all.saturating_sub(warmups));
        self.requests = count("records_profiled").zip(failed).map(Requests::of);
    }

    fn has_other_lengths(&self, audit: &Value) -> bool {
        let Some((isl, osl)) = self.setup.workload.lengths() else {
            return false;
        };
        let differ = |found: &Value, due: Option<f64>| {
            let both = found.as_f64().zip(due);
            both.is_some_and(|(found, due)| (found - due).abs() > 0.02 * due)
        };
        let miscounted = ["prompt", "output"].into_iter().any(|side| {
            let tokens = &audit["tokens"][side];
            differ(&tokens["counted"], tokens["intended"].as_f64())
        });
        let mislabelled = [("input_len", isl), ("output_len", osl)]
            .into_iter()
            .any(|(asked, label)| differ(&audit["load"][asked], Some(label.into())));
        // A quick point is shorter on purpose, and says so.
        miscounted || (mislabelled && !self.setup.marks.quick)
    }

    fn find_doubts(&self, row: &Value) -> Vec<Doubt> {
        let audit = &row[OURS];
        let (partial, bound) = (audit["partial"] == true, audit["client_bound"] == true);
        // InferenceX's limits on failed requests: one in 20, and for traces one in 10.
        let one_in = if self.setup.workload.lengths().is_some() {
            20
        } else {
            10
        };
        let failed = self.throughput.is_none()
            || (self.output_throughput.is_none() && row.get("output_tput_per_gpu").is_some())
            || self
                .requests
                .is_some_and(|it| it.failed.saturating_mul(one_in - 1) > it.completed)
            || (audit["rejected"].is_string() && !partial)
            || row["benchmark_outcome"]["status"] == "failed";
        [
            (Doubt::Failed, failed),
            (Doubt::Partial, partial),
            (Doubt::LengthsOff, self.has_other_lengths(audit)),
            // A quick replay is too short on purpose, and is labelled already.
            (
                Doubt::Invalid,
                audit["submission_valid"] == false && !self.setup.marks.quick,
            ),
            (Doubt::ClientBound, bound),
        ]
        .into_iter()
        .filter_map(|(doubt, holds)| holds.then_some(doubt))
        .collect()
    }
}

/// The load generator gives an interval from the throughput of each tenth of the steady state.
fn noise_of_steady_state(audit: &Value) -> Option<Noise> {
    const T_OF_TEN: f64 = 2.2622;
    let high = audit["confidence_95"]["steady_output_throughput"][1].positive()?;
    let margin = high / audit["steady_state"]["output_throughput"].positive()? - 1.0;
    Some(Noise {
        relative_error: margin / T_OF_TEN,
        degrees_of_freedom: 9.0,
    })
}

/// The load generator gives a median's interval from the order of the requests' figures.
fn noise_of_median(audit: &Value, name: &str) -> Option<Noise> {
    const Z: f64 = 1.96;
    let [low, high] = [0, 1].map(|end| audit["confidence_95"][name][end].positive());
    let requests = audit["requests"]["sent"].positive()?;
    Some(Noise {
        relative_error: (high? / low?).ln() / (2.0 * Z),
        degrees_of_freedom: (requests - 1.0).max(1.0),
    })
}

impl Requests {
    fn of((completed, failed): (u64, u64)) -> Self {
        Self { completed, failed }
    }
}
