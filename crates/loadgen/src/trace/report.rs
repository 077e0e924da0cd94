//! What a replay measured, and the verdict on it.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use infersweep_measurement::FailureLimit;

use super::Length;
use super::facts::{Dataset, Facts};
use super::hung::fail_hung;
use super::sessions::Sent;
use crate::report::{Audit, Expected};
use crate::stats::{Summary, ratio};
use crate::{Ending, Failure, Sample, Samples};

/// InferenceX takes no shorter replay, and none with more of its requests over the context.
const SHORTEST_VALID: Duration = Duration::from_secs(900);
const OVERFLOW_LIMIT: f64 = 0.01;
/// How vLLM, SGLang, Dynamo, llama-server and the hosted APIs say that a prompt is too long.
const OVERFLOW_PHRASES: [&str; 5] = [
    "context length",
    "maximum context",
    "context_length_exceeded",
    "context size",
    "prompt is too long",
];
/// The most tokens that a play's marker is taken to have, and a template to add to a message.
const MARKER_TOKENS: u32 = 24;
const MESSAGE_TOKENS: u32 = 12;

/// Why a replay's figures must not be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejection {
    /// It was cut short, or nothing was generated.
    #[error(transparent)]
    Run(crate::Rejection),
    /// Every session was thinking, or every request outlasted the drain.
    #[error("no request was both sent and answered in time; replay for longer")]
    Empty,
    /// The sessions spent this share of their time on requests that were never answered.
    #[error("the sessions spent {:.0}% of their time waiting for requests that hung", .0 * 100.0)]
    Hung(f64),
    /// Too many requests failed.
    #[error("{failed} of {sent} requests failed, which is over {}%: {causes}", (limit * 1e4).round() / 100.0)]
    Failures {
        /// How many failed.
        failed: usize,
        /// How many ended.
        sent: usize,
        /// The share that may fail.
        limit: f64,
        /// Each cause, with its count and a sample message.
        causes: String,
    },
}

/// A finished replay. `Display` gives a table, and [`write`](Self::write) the files.
#[derive(Debug)]
pub struct Replay {
    pub(super) facts: Facts,
    pub(super) samples: Samples,
    pub(super) audit: Audit,
    /// The share of the sessions' time that went to requests that hung.
    hung: f64,
}

pub(super) fn is_overflow(failure: &Failure) -> bool {
    let message = failure.message.to_lowercase();
    OVERFLOW_PHRASES
        .iter()
        .any(|phrase| message.contains(phrase))
}

impl Replay {
    pub(super) fn new(mut facts: Facts, mut samples: Samples) -> Self {
        let hung = fail_hung(&facts, &mut samples);
        samples.requests.sort_by_key(|sample| sample.sent);
        let messages = facts
            .sent
            .iter()
            .map(|sent| sent.messages)
            .max()
            .unwrap_or(0);
        samples.prompt_allowance += MARKER_TOKENS + MESSAGE_TOKENS * messages as u32;
        samples.notes.append(&mut facts.scraped.warnings);
        let Dataset {
            traces, too_long, ..
        } = facts.dataset;
        if too_long > 0 {
            let all = traces + too_long;
            samples.notes.push(format!(
                "{too_long} of {all} traces exceed the context, and were dropped"
            ));
        }
        if samples.abandoned > 0 && samples.ending == Ending::Complete {
            samples.notes.push(format!(
                "{} requests were still in flight after the drain of {:?}, and are in no figure",
                samples.abandoned, facts.plan.drain
            ));
        }
        let expected = Expected {
            concurrency: None,
            shared_prefixes: true,
            ignore_eos: true,
            ..Expected::default()
        };
        let audit = Audit::of(&samples, expected);
        Self {
            facts,
            samples,
            audit,
            hung,
        }
    }

    /// Whether the figures may be used.
    pub fn verdict(&self) -> Result<(), Rejection> {
        let (sent, limit) = (self.samples.requests.len(), self.facts.plan.error_limit);
        let failed = sent - self.samples.successes().count();
        Err(Rejection::Run(match &self.samples.ending {
            Ending::Interrupted => crate::Rejection::Interrupted,
            Ending::Stalled(silence) => crate::Rejection::Stalled(*silence),
            Ending::Aborted(reason) if failed > 0 => {
                crate::Rejection::Aborted(format!("{reason}: {}", self.audit.causes()))
            }
            Ending::Aborted(reason) => crate::Rejection::Aborted(reason.clone()),
            Ending::Complete if FailureLimit(limit).is_exceeded_by(failed as u64, sent as u64) => {
                let causes = self.audit.causes();
                return Err(Rejection::Failures {
                    failed,
                    sent,
                    limit,
                    causes,
                });
            }
            Ending::Complete if self.hung > limit => return Err(Rejection::Hung(self.hung)),
            Ending::Complete if sent == 0 => return Err(Rejection::Empty),
            Ending::Complete if failed == sent => crate::Rejection::NoOutput,
            Ending::Complete => return Ok(()),
        }))
    }

    /// What a reader of the figures should know, in plain sentences.
    pub fn warnings(&self) -> &[String] {
        self.audit.warnings()
    }

    /// Every request's record.
    pub fn samples(&self) -> &Samples {
        &self.samples
    }

    /// Why InferenceX would not take this replay, if it would not.
    pub(crate) fn invalid_because(&self) -> Vec<&'static str> {
        let (plan, requests) = (&self.facts.plan, &self.samples.requests);
        let overflows = requests
            .iter()
            .flat_map(|sample| &sample.failure)
            .filter(|f| is_overflow(f));
        let overflows = ratio(overflows.count() as f64, requests.len() as f64);
        let long = matches!(plan.length, Length::Timed(duration) if duration >= SHORTEST_VALID);
        let reasons = [
            (self.verdict().is_err(), "it was rejected"),
            (self.facts.simulated, "the engine is simulated"),
            (!long, "it is not a timed replay of 900 s or more"),
            (
                plan.shorten != 1 || plan.think_scale != 1.0,
                "its lengths or think times were scaled",
            ),
            (
                overflows > OVERFLOW_LIMIT,
                "over 1% of its requests exceeded the context",
            ),
        ];
        reasons
            .into_iter()
            .filter_map(|(holds, reason)| holds.then_some(reason))
            .collect()
    }

    /// Of the blocks in the prompts that were answered, the share that had come earlier in their
    /// own trace: the hit rate of a cache without limit. A system prompt comes before the play's
    /// marker, so an earlier play's counts too.
    pub fn theoretical_hit_rate(&self) -> Option<f64> {
        let mut played = HashSet::new();
        let log = self.facts.sent.iter();
        let again: Vec<_> = log
            .map(|sent| !played.insert((&sent.trace.id, sent.stream)))
            .collect();
        share(self.samples.successes().map(|sample| {
            let sent = self.origin_of(sample);
            let stream = &sent.trace.streams[sent.stream];
            let turn = &stream.turns[sent.turn];
            let reopens = sent.turn == 0 && again[sample.id as usize];
            let system = if reopens { stream.system_blocks } else { 0 };
            (turn.seen.max(system), turn.blocks)
        }))
    }

    /// The share of prompt tokens that came from the server's cache, by its own `usage`.
    pub fn reported_hit_rate(&self) -> Option<f64> {
        let good = self.samples.successes();
        // Some engines leave the count out when it is zero.
        good.clone().find_map(|sample| sample.cached_tokens)?;
        share(good.map(|sample| (sample.cached_tokens.unwrap_or(0), sample.prompt_tokens)))
    }

    pub(super) fn origin_of(&self, sample: &Sample) -> &Sent {
        &self.facts.sent[sample.id as usize]
    }
}

fn share(pairs: impl Iterator<Item = (u32, u32)>) -> Option<f64> {
    let add = |(parts, wholes), (part, whole)| (parts + f64::from(part), wholes + f64::from(whole));
    let (part, whole) = pairs.fold((0.0, 0.0), add);
    (whole > 0.0).then(|| part / whole)
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:=^50}", " Trace Replay Result ")?;
        if self.facts.simulated {
            writeln!(f, "Simulated: these figures describe no real hardware")?;
        }
        if self.samples.ending != Ending::Complete {
            writeln!(f, "Partial: the replay did not finish")?;
        }
        let mut row = |label: &str, value: Option<f64>| match value {
            Some(value) => writeln!(
                f,
                "{:<40} {}",
                format!("{label}:"),
                (value * 100.0).round() / 100.0
            ),
            None => Ok(()),
        };
        let good = self.samples.successes();
        let first = good
            .clone()
            .map(|sample| sample.sent)
            .min()
            .unwrap_or_default();
        let last = good
            .clone()
            .map(|sample| sample.ended)
            .max()
            .unwrap_or_default();
        let seconds = last.saturating_sub(first).as_secs_f64();
        let rate = |tokens: fn(&Sample) -> u32| {
            (seconds > 0.0).then(|| good.clone().map(tokens).map(f64::from).sum::<f64>() / seconds)
        };
        let (sent, answered) = (self.samples.requests.len(), good.clone().count());
        let percent = |share: Option<f64>| share.map(|share| share * 100.0);
        for (label, value) in [
            ("Sessions", Some(self.facts.plan.sessions.into())),
            ("Traces", Some(self.facts.dataset.traces as f64)),
            ("Successful requests", Some(answered as f64)),
            ("Failed requests", Some((sent - answered) as f64)),
            ("First request to last reply (s)", Some(seconds)),
            (
                "Input token throughput (tok/s)",
                rate(|sample| sample.prompt_tokens),
            ),
            (
                "Output token throughput (tok/s)",
                rate(|sample| sample.output_tokens),
            ),
            (
                "Theoretical cache hit rate (%)",
                percent(self.theoretical_hit_rate()),
            ),
            (
                "Server's cache hit rate (%)",
                percent(self.reported_hit_rate()),
            ),
        ] {
            row(label, value)?;
        }
        type Latency = fn(&Sample) -> Option<Duration>;
        let latencies: [(&str, Latency); 4] = [
            ("TTFT", Sample::ttft),
            ("TPOT", Sample::tpot),
            ("E2EL", |sample| Some(sample.e2el())),
            ("E2EL per output token", |sample| {
                sample.e2el().checked_div(sample.output_tokens)
            }),
        ];
        for (name, latency) in latencies {
            let values = good
                .clone()
                .filter_map(latency)
                .map(|time| time.as_secs_f64() * 1e3);
            let summary = Summary::of(values.collect(), &[50.0, 90.0]);
            for (p, value) in summary.percentiles {
                row(
                    &format!("P{p} {name} (ms)"),
                    (summary.count > 0).then_some(value),
                )?;
            }
        }
        for reason in self.invalid_because() {
            writeln!(f, "Not valid for InferenceX: {reason}")?;
        }
        write!(f, "{:=^50}", "")
    }
}
