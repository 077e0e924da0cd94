//! The typed figures of a replay, which its record and its files are made from.

use std::time::Duration;

use infersweep_measurement::{self as measurement, Doubt, Figures, Measurement, Request};
use serde_json::{Value, json};

use super::Replay;
use super::report::is_overflow;
use crate::telemetry::telemetry;
use crate::{CLIENT, Ending, Sample};

impl Replay {
    /// Every request and the engines' metrics, with the doubts about them.
    pub fn measurement(&self) -> Measurement {
        let mut figures = measurement::Replay::default();
        figures.requests = self.requests().map(|(_, request)| request).collect();
        figures.theoretical_cache_hit_rate = self.theoretical_hit_rate();
        figures.server_metrics = self.facts.scraped.metrics.clone();
        figures.dataset = Some(json!(self.facts.dataset));

        let mut measurement = Measurement::new(Figures::Replay(figures));
        measurement.simulated = self.facts.simulated;
        measurement.quick = self.is_quick();
        measurement.audit = self.audit_summary();
        measurement.details = self.details();
        measurement.telemetry = Some(telemetry(&self.samples, &measurement.audit.doubts));
        measurement
    }

    fn audit_summary(&self) -> measurement::Audit {
        let mut audit = self.audit.summary(&self.samples, self.verdict().is_err());
        let is_invalid = !self.invalid_because().is_empty();
        audit.add_doubts(is_invalid.then_some(Doubt::InvalidReplay));
        audit
    }

    pub(super) fn is_quick(&self) -> bool {
        self.facts.plan.shorten > 1
    }

    /// The warm-ups and then the measured requests, each beside its sample.
    pub(super) fn requests(&self) -> impl Iterator<Item = (&Sample, Request)> {
        let warmups = self.samples.warmups.iter().map(|sample| {
            let mut request = request(sample, self.facts.began);
            request.warmup = true;
            (sample, request)
        });
        let measured = self.samples.requests.iter();
        warmups.chain(measured.map(|sample| (sample, request(sample, self.samples.origin_unix))))
    }

    /// What goes under the key `infersweep`.
    pub(super) fn details(&self) -> Value {
        let invalid = self.invalid_because();
        let mut details = json!(self.audit);
        details["measured_by"] = CLIENT.into();
        details["doubts"] = json!(self.audit_summary().doubts);
        details["partial"] = (self.samples.ending != Ending::Complete).into();
        details["rejected"] = self.verdict().err().map(|why| why.to_string()).into();
        details["submission_valid"] = invalid.is_empty().into();
        details["submission_invalid_reasons"] = invalid.into();
        details["reported_cache_hit_rate"] = self.reported_hit_rate().into();
        details["sessions"] = self.facts.plan.sessions.into();
        details["seed"] = self.facts.plan.seed.into();
        details
    }
}

/// `origin_unix` is what the sample's times count from.
fn request(sample: &Sample, origin_unix: Duration) -> Request {
    let mut request = Request::default();
    request.error = sample.failure.as_deref().map(|failure| {
        if is_overflow(failure) {
            "context_overflow".to_owned()
        } else {
            failure.cause.to_string()
        }
    });
    let sent = origin_unix + sample.sent;
    let millis = |time: Option<Duration>| Some(time?.as_secs_f64() * 1e3).filter(|ms| *ms > 0.0);
    request.start_ns = Some(sent.as_nanos() as u64);
    request.end_ns = Some((sent + sample.e2el()).as_nanos() as u64);
    request.ttft_ms = millis(sample.ttft());
    request.latency_ms = millis(Some(sample.e2el()));
    request.itl_ms = millis(sample.tpot());
    request.full_response_itl_ms = request.itl_ms;
    request.input_tokens = Some(sample.prompt_tokens);
    request.output_tokens = Some(sample.output_tokens);
    request.expected_output_tokens = Some(sample.intended_output);
    request
}
