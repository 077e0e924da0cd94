//! What a client says about its own measurement.

use infersweep_source::Loose;
use serde::Serialize;
use serde_json::Value;

use crate::{Doubt, Noise};

/// What a client says about its own measurement. That of any client but infersweep's is empty.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Audit {
    /// What it was asked to send.
    pub load: Option<Load>,
    /// The spread within the run.
    pub noise: Noises,
    /// What a reader of the figures should know, in plain sentences.
    pub warnings: Vec<String>,
    /// Why the figures may not be trusted, in order and each once.
    pub doubts: Vec<Doubt>,
    /// Whether the client checked, request by request, that the measurement adds up. If it did not,
    /// the reader of its record checks what the figures alone can show.
    pub checked: bool,
    /// Whether this is a second measurement, made because the first was spoilt by a stall.
    pub remeasured: bool,
}

/// What shapes a load besides its concurrency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Load {
    /// Requests a second, in an open loop.
    pub request_rate: Option<f64>,
    /// The longest random prompt.
    pub input_len: Option<u32>,
    /// The longest reply to one.
    pub output_len: Option<u32>,
    /// Lengths are uniform from this share of the longest to the longest.
    pub range_ratio: Option<f64>,
}

/// The noise of the main figures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Noises {
    /// Of the throughput, from the tenths of the steady state.
    pub throughput: Option<Noise>,
    /// Of the median time per output token, and so of its inverse.
    pub interactivity: Option<Noise>,
    /// Of the median time of a whole request.
    pub latency: Option<Noise>,
}

/// Whether a number of tokens is over 2% from the one that was due.
pub fn lengths_differ(found: f64, due: f64) -> bool {
    (found - due).abs() > 0.02 * due
}

impl Audit {
    /// Reads the value of the key `infersweep` in a raw result or a record of any release.
    pub fn from_json(json: &Value) -> Self {
        let text = |value: &Value| Some(value.as_str()?.to_owned());
        let checked = json["doubts"].is_array();
        let partial = json["partial"] == true;
        let is_replay = json.get("submission_valid").is_some();
        // The first release listed no doubts, and had only these signs of them.
        let signs = [
            (Doubt::Failed, json["rejected"].is_string() && !partial),
            (Doubt::Partial, partial),
            (
                Doubt::LengthsOff,
                !checked && !is_replay && miscounted(&json["tokens"]),
            ),
            (Doubt::InvalidReplay, json["submission_valid"] == false),
            (Doubt::ClientBound, json["client_bound"] == true),
        ];
        let mut audit = Self {
            load: json.get("load").map(|load| Load {
                request_rate: load["request_rate"].positive(),
                input_len: load["input_len"].count(),
                output_len: load["output_len"].count(),
                range_ratio: load["range_ratio"].number(),
            }),
            noise: Noises::from_json(json),
            warnings: json["warnings"].items().iter().filter_map(text).collect(),
            doubts: Vec::new(),
            checked,
            remeasured: json["first_measurement"].is_object(),
        };
        let listed = json["doubts"].items().iter();
        let listed = listed.filter_map(|it| Doubt::from_id(it["id"].as_str()?));
        let signalled = signs
            .into_iter()
            .filter_map(|(doubt, holds)| holds.then_some(doubt));
        audit.add_doubts(listed.chain(signalled));
        audit
    }

    /// Adds doubts, and keeps the list in order and without repeats.
    pub fn add_doubts(&mut self, doubts: impl IntoIterator<Item = Doubt>) {
        self.doubts.extend(doubts);
        self.doubts.sort_unstable();
        self.doubts.dedup();
    }
}

fn miscounted(tokens: &Value) -> bool {
    [&tokens["prompt"], &tokens["output"]].iter().any(|side| {
        let both = side["counted"].number().zip(side["intended"].number());
        both.is_some_and(|(counted, intended)| lengths_differ(counted, intended))
    })
}

impl Noises {
    fn from_json(audit: &Value) -> Self {
        let interval = |name: &str| {
            let ends = &audit["confidence_95"][name];
            Some([ends[0].number()?, ends[1].number()?])
        };
        let of_median =
            |name| Noise::of_median(interval(name)?, audit["requests"]["sent"].count()?);
        let throughput = audit["steady_state"]["output_throughput"]
            .number()
            .zip(interval("steady_output_throughput"))
            .and_then(|(mean, [_, high])| Noise::of_mean(mean, high));
        Self {
            throughput,
            interactivity: of_median("median_tpot_ms"),
            latency: of_median("median_e2el_ms"),
        }
    }
}
