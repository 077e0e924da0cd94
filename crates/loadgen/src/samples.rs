//! What a run recorded, before any percentile is taken.

use std::time::Duration;

use infersweep_openai::Failure;
use serde::{Deserialize, Serialize};

use crate::stats::{Histogram, Timeline};
use crate::telemetry::Tracks;

/// One request. Its times count from the origin of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// The workload's number for it.
    pub id: u64,
    /// When an open loop meant to start it.
    pub scheduled: Option<Duration>,
    /// When it could go: its time had come, and a slot was free.
    pub due: Duration,
    /// When its first byte left.
    pub sent: Duration,
    /// When the head of the reply arrived.
    pub first_byte: Option<Duration>,
    /// The first content, reasoning or tool call.
    pub first_token: Option<Duration>,
    /// The first content or tool call.
    pub first_answer: Option<Duration>,
    /// The last output or the finish reason, whichever came later; or when it failed.
    pub ended: Duration,
    /// Events with generated output.
    pub events: u32,
    /// The prompt's length by the client's tokenizer.
    pub intended_prompt: u32,
    /// The tokens that were asked for.
    pub intended_output: u32,
    /// The server's count, else the intended one.
    pub prompt_tokens: u32,
    /// The server's count, else the tokenizer's. Zero after a failure.
    pub output_tokens: u32,
    /// Prompt tokens that the server took from its cache, if it says.
    pub cached_tokens: Option<u32>,
    /// Whether the server counted the output.
    pub has_usage: bool,
    /// Whether a stale connection made it go out twice.
    pub retried: bool,
    /// Why it failed, if it did.
    pub failure: Option<Box<Failure>>,
    /// Kept only in a detailed run.
    pub detail: Option<Box<Detail>>,
    /// Output tokens, beyond one, that did not arrive after the first token: hidden reasoning, the
    /// rest of what came with the first token, and other choices.
    #[serde(default)]
    pub untimed_tokens: u32,
    #[serde(default)]
    pub(crate) signs: Signs,
    /// The reply's text, until the tokenizer has counted it.
    #[serde(skip)]
    pub(crate) uncounted: Option<Box<Uncounted>>,
}

/// What the audit needs to know of a reply beside its times and counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Signs {
    /// The client could not count the whole prompt, as with images, tools or a history.
    pub(crate) prompt_is_estimate: bool,
    /// For how long its start was held back, if it came whole or in bursts. Otherwise 0.
    pub(crate) held_ms: u16,
    /// How long after its last token its finish reason came, if that was long. Otherwise 0.
    pub(crate) late_ms: u16,
}

/// A text that stands in for a missing `usage`, or that `usage` is to be held against.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Uncounted {
    pub(crate) text: String,
    /// The tokens that `usage` says were sent.
    pub(crate) claimed: Option<u32>,
    /// The events that stood for a token, with text or without.
    pub(crate) events: u32,
    /// The share of the text that came at the time of the first token.
    pub(crate) first_share: f64,
    /// Whether the server may have cut out the tokens that mark reasoning or a tool call.
    pub(crate) may_lack_markup: bool,
}

/// One reply's `usage` beside what its text allows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TextCheck {
    pub(crate) claimed: u32,
    pub(crate) least: u32,
    pub(crate) most: u32,
    /// Whether the events and the tokenizer gave the same count, which leaves `usage` less room.
    #[serde(default)]
    pub(crate) is_confirmed: bool,
}

/// The bulky parts of a reply.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Detail {
    /// Microseconds between events with output.
    pub gaps: Vec<u32>,
    /// All generated text.
    pub text: String,
}

impl Sample {
    /// Whether the reply was whole.
    pub fn succeeded(&self) -> bool {
        self.failure.is_none()
    }

    /// Time to the first token.
    pub fn ttft(&self) -> Option<Duration> {
        Some(self.first_token?.saturating_sub(self.sent))
    }

    /// The time from the first token to the end, for each token that arrived in it.
    pub fn tpot(&self) -> Option<Duration> {
        let decoding = self.ended.saturating_sub(self.first_token?);
        let tpot = decoding.checked_div(self.timed_tokens());
        tpot.filter(|_| !self.came_at_once())
    }

    fn timed_tokens(&self) -> u32 {
        let after_first = self.output_tokens.saturating_sub(1);
        after_first.saturating_sub(self.untimed_tokens)
    }

    /// Whether it has several tokens whose pace is hidden, as when all came in one event or one read.
    pub(crate) fn came_at_once(&self) -> bool {
        let has_no_span = self.events < 2 || self.first_token == Some(self.ended);
        self.output_tokens > 1 && (has_no_span || self.timed_tokens() == 0)
    }

    /// Time from sending to the end of the reply.
    pub fn e2el(&self) -> Duration {
        self.ended.saturating_sub(self.sent)
    }

    fn delay(&mut self, by: Duration) {
        let optional = [
            &mut self.scheduled,
            &mut self.first_byte,
            &mut self.first_token,
            &mut self.first_answer,
        ];
        let times = [&mut self.due, &mut self.sent, &mut self.ended];
        for time in optional.into_iter().flatten().chain(times) {
            *time += by;
        }
    }
}

/// How a run came to its end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// Everything was sent, and has ended.
    #[default]
    Complete,
    /// The stop flag was raised.
    Interrupted,
    /// No stream gave any output for this long.
    Stalled(Duration),
    /// The workload gave up, for this reason.
    Aborted(String),
}

/// The record of a run, or of one client's part in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Samples {
    /// The origin, as time since the Unix epoch.
    pub origin_unix: Duration,
    /// From the origin to the end of the last request.
    pub duration: Duration,
    /// Why it ended.
    pub ending: Ending,
    /// The measured requests.
    pub requests: Vec<Sample>,
    /// The requests before the origin. Their times count from when the client began to connect.
    pub warmups: Vec<Sample>,
    /// Measured requests that were dropped in flight, and are in no figure.
    pub abandoned: u64,
    /// The gaps between events with output, in successful requests.
    pub gaps: Histogram,
    /// Whether the server said that it is the simulator.
    pub simulated: bool,
    /// Who counted tokens.
    pub tokenizer: String,
    /// Tokens that the server may rightly count in a prompt beyond the intended ones.
    pub prompt_allowance: u32,
    /// Warnings from the preparation of the load.
    pub notes: Vec<String>,
    /// The tokens of the chat template, which every prompt shares.
    #[serde(default)]
    pub(crate) template_tokens: u32,
    #[serde(default)]
    pub(crate) text_checks: Vec<TextCheck>,
    /// Whether the requests are the rows of a trace that gives both their lengths.
    #[serde(default)]
    pub(crate) of_length_trace: bool,
    /// Whether some rows of the prompt file had been sent before.
    #[serde(default)]
    pub(crate) repeats_prompts: bool,
    pub(crate) timeline: Timeline,
    pub(crate) effort: Effort,
    /// What the engines' metrics showed.
    #[serde(default)]
    pub(crate) engines: Tracks,
}

/// What the client itself did while it measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Effort {
    pub(crate) processes: u32,
    /// For each timing thread, its CPU time and its share of a core.
    pub(crate) threads: Vec<(Duration, f64)>,
    /// How late a timing thread came round to a timer.
    pub(crate) loop_lag: Histogram,
    /// How long output lay in the kernel before it was read.
    pub(crate) read_lag: Histogram,
    /// Reads of output that the kernel gave no time for.
    pub(crate) unstamped_reads: u64,
}

impl Samples {
    /// Joins the parts of one run on the earliest origin. Each part's latencies are its own, so a
    /// difference between the machines' clocks moves only the duration.
    pub fn merge(parts: Vec<Self>) -> Option<Self> {
        let used = |part: &&Self| !part.requests.is_empty();
        let origins = parts.iter().filter(used).map(|part| part.origin_unix);
        let origin_unix = origins.min().unwrap_or(parts.first()?.origin_unix);
        let mut whole = Self {
            origin_unix,
            ..Self::default()
        };
        for part in parts {
            whole.absorb(part);
        }
        whole.sort();
        Some(whole)
    }

    /// Puts the requests in the workload's order, and the turns of a conversation in theirs.
    pub(crate) fn sort(&mut self) {
        let requests = &mut self.requests;
        requests.sort_unstable_by_key(|sample| (sample.id, sample.sent));
    }

    /// Adds a part whose origin is no earlier than this one's.
    pub(crate) fn absorb(&mut self, mut part: Self) {
        let delay = part.origin_unix.saturating_sub(self.origin_unix);
        for sample in &mut part.requests {
            sample.delay(delay);
            self.duration = self.duration.max(sample.ended);
        }
        if self.ending == Ending::Complete {
            self.ending = part.ending;
        }
        move_all(part.requests, &mut self.requests);
        self.text_checks.append(&mut part.text_checks);
        self.of_length_trace |= part.of_length_trace;
        self.repeats_prompts |= part.repeats_prompts;
        self.template_tokens = part.template_tokens;
        self.warmups.append(&mut part.warmups);
        self.abandoned += part.abandoned;
        self.simulated |= part.simulated;
        self.gaps.merge(&part.gaps);
        self.engines.0.append(&mut part.engines.0);
        self.timeline.merge(&part.timeline, delay);
        self.tokenizer = part.tokenizer;
        self.prompt_allowance = part.prompt_allowance;
        part.notes.retain(|note| !self.notes.contains(note));
        self.notes.append(&mut part.notes);
        self.effort.processes += part.effort.processes;
        self.effort.threads.append(&mut part.effort.threads);
        self.effort.loop_lag.merge(&part.effort.loop_lag);
        self.effort.read_lag.merge(&part.effort.read_lag);
        self.effort.unstamped_reads += part.effort.unstamped_reads;
    }

    /// How many of a plan's measured prompts or conversations were begun.
    pub fn places(&self) -> u64 {
        let ids = self.requests.iter().map(|sample| sample.id);
        ids.max().map_or(0, |last| last + 1)
    }

    /// The measured requests that succeeded.
    pub fn successes(&self) -> impl Iterator<Item = &Sample> + Clone {
        self.requests.iter().filter(|sample| sample.succeeded())
    }
}

/// Appends in steps, so that a million samples are never in memory twice.
fn move_all(mut from: Vec<Sample>, to: &mut Vec<Sample>) {
    const STEP: usize = 1 << 16;
    if to.is_empty() {
        *to = from;
        return;
    }
    from.reverse();
    to.reserve_exact(from.len());
    while !from.is_empty() {
        to.extend(from.drain(from.len().saturating_sub(STEP)..).rev());
        from.shrink_to_fit();
    }
}
