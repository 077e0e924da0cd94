//! A run's account of itself: what failed, whether the client kept up, and whether the load was
//! the intended one.

use std::collections::BTreeMap;

use infersweep_measurement::{self as measurement, Doubt};
use serde::Serialize;

use super::client::Client;
use super::expected::Expected;
use super::identities::{self, Broken};
use super::in_flight::Concurrency;
use super::tokens::Tokens;
use crate::{Ending, Sample, Samples};

/// The self-audit of a run. It serializes to fields that `docs/metrics.md` defines.
#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    warnings: Vec<String>,
    client_bound: bool,
    /// The caller writes them, with those that only it knows of.
    #[serde(skip)]
    doubts: Vec<Doubt>,
    requests: Requests,
    failures: BTreeMap<String, Counted>,
    client: Client,
    concurrency: Concurrency,
    tokens: Tokens,
}

#[derive(Clone, Debug, Serialize)]
struct Requests {
    sent: usize,
    failed: usize,
    abandoned: u64,
    retried: usize,
    warmups: usize,
    warmups_failed: usize,
}

#[derive(Clone, Debug, Serialize)]
struct Counted {
    count: u64,
    sample: String,
}

impl Audit {
    /// Audits a run.
    pub fn of(samples: &Samples, expected: Expected) -> Self {
        let mut failures = BTreeMap::new();
        for failure in samples.requests.iter().flat_map(|sample| &sample.failure) {
            let first = || Counted {
                count: 0,
                sample: failure.message.clone(),
            };
            failures
                .entry(failure.cause.to_string())
                .or_insert_with(first)
                .count += 1;
        }
        let failed = |list: &[Sample]| list.iter().filter(|sample| !sample.succeeded()).count();
        let (client, slow) = Client::of(samples);
        let mut audit = Self {
            warnings: samples.notes.clone(),
            client_bound: !slow.is_empty(),
            doubts: Vec::new(),
            requests: Requests {
                sent: samples.requests.len(),
                failed: failed(&samples.requests),
                abandoned: samples.abandoned,
                retried: samples
                    .requests
                    .iter()
                    .filter(|sample| sample.retried)
                    .count(),
                warmups: samples.warmups.len(),
                warmups_failed: failed(&samples.warmups),
            },
            failures,
            client,
            concurrency: Concurrency::of(samples, expected.concurrency),
            tokens: Tokens::of(samples),
        };
        if !slow.is_empty() {
            audit.warnings.push(format!(
                "the client was the bottleneck: {}; give it more threads, or cores of its own",
                slow.join(", and ")
            ));
        }
        audit.warn_of_load(samples, expected);
        audit.doubts = audit.tokens.doubts(expected);
        // The figures of a run that broke off or mostly failed are rejected, and need not add up.
        if samples.ending == Ending::Complete && 2 * audit.requests.failed < audit.requests.sent {
            let broken = identities::broken(samples, expected, &audit.concurrency, &audit.client);
            broken.into_iter().for_each(|it| audit.raise(it));
        }
        audit
    }

    /// Adds a doubt, and a warning that gives its evidence and its likely cause.
    pub(super) fn raise(&mut self, Broken { doubt, evidence }: Broken) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
            self.warnings
                .push(format!("{evidence} [{}]. {}", doubt.id(), doubt.cause()));
        }
    }

    /// What a reader of the figures should know, in plain sentences.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The part of it that a record's readers use. `rejected` is the verdict on the run.
    pub fn summary(&self, samples: &Samples, rejected: bool) -> measurement::Audit {
        let partial = samples.ending != Ending::Complete;
        let mut summary = measurement::Audit::default();
        summary.warnings.clone_from(&self.warnings);
        summary.add_doubts((rejected && !partial).then_some(Doubt::Failed));
        summary.checked = true;
        summary.add_doubts(self.doubts.iter().copied());
        summary.add_doubts(partial.then_some(Doubt::Partial));
        summary.add_doubts(self.client_bound.then_some(Doubt::ClientBound));
        summary
    }

    /// Each cause of failure, with its count and a sample message.
    pub fn causes(&self) -> String {
        let describe = |(cause, counted): (_, &Counted)| {
            format!("{} {cause} ({})", counted.count, counted.sample)
        };
        self.failures
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join("; ")
    }

    pub(super) fn rows(&self) -> [(&'static str, f64); 4] {
        [
            ("Peak concurrent requests:", self.concurrency.peak as f64),
            ("Tokens per event:", self.tokens.per_event),
            (
                "Busiest client thread (% of a core):",
                100.0 * self.client.busiest_thread,
            ),
            ("P99 send lag (ms):", self.client.send_lag_ms.p99),
        ]
    }

    fn warn_of_load(&mut self, samples: &Samples, expected: Expected) {
        let Requests {
            sent,
            failed,
            warmups,
            warmups_failed,
            ..
        } = self.requests;
        if failed > 0 {
            let causes = self.causes();
            self.warnings.push(format!(
                "{failed} of {sent} requests failed, and are in no figure: {causes}"
            ));
        }
        if let Some(failure) = samples
            .warmups
            .iter()
            .find_map(|sample| sample.failure.as_ref())
        {
            self.warnings.push(format!(
                "{warmups_failed} of {warmups} warm-up requests failed ({failure})"
            ));
        }
        let (intended, peak) = (self.concurrency.intended, self.concurrency.peak);
        if let Some(intended) =
            intended.filter(|&intended| peak < intended && failed < sent && samples.abandoned == 0)
        {
            self.warnings.push(format!(
                "the concurrency reached only {peak} of the intended {intended}"
            ));
        }
        self.warnings.extend(self.tokens.warnings(expected));
    }
}
