//! A streamed reply: its events, their times, and whether it was whole.

mod chunk;
mod json;
mod pattern;
mod sse;
mod usage;

use std::time::{Duration, Instant};

use crate::{Cause, Failure};
use chunk::Chunk;
use pattern::Pattern;
use sse::{Framer, Kind};
pub use usage::Usage;

/// A reply past any of these is taken to be endless. A server that sends faster than it is read
/// would otherwise hold its thread, and every timer on it, until memory runs out.
const EVENTS_LIMIT: usize = 1 << 20;
const TEXT_LIMIT: usize = 32 << 20;
const FILLER_LIMIT: usize = 32 << 20;
/// Nearly no token has more bytes, even as escaped JSON.
const LONGEST_TOKEN: usize = 24;

/// The times and counts of one streamed reply.
///
/// The result does not depend on where the bytes are split. Once its buffers have grown, reading
/// an event allocates nothing.
#[derive(Debug, Default)]
pub struct Reply {
    /// When the request's first byte left.
    pub sent: Option<Instant>,
    /// When the head of the reply arrived.
    pub first_byte: Option<Instant>,
    /// The first event with content, reasoning or a tool call.
    pub first_token: Option<Instant>,
    /// The first event with content or a tool call.
    pub first_answer: Option<Instant>,
    /// The last event with generated output.
    pub last_token: Option<Instant>,
    /// The event with the finish reason.
    pub finished: Option<Instant>,
    /// When the last byte of the body arrived.
    pub closed: Option<Instant>,
    /// What the server counted.
    pub usage: Usage,
    /// Whether a stale connection made the request go out twice.
    pub retried: bool,
    /// Whether the server says, with `x-simulated`, that no model is behind it.
    pub simulated: bool,
    /// The output tokens up to the first event with output, if the server counts in every event.
    pub first_count: Option<u32>,
    /// How many choices there are beside the first. Times and gaps are those of the first alone.
    pub further_choices: u32,
    /// Events between the first output and the finish that had no text, as for a special token.
    pub blank_events: u32,
    /// Whether any output was marked as reasoning.
    pub reasoned: bool,
    /// Where in `text` the first event ends.
    first_event_end: usize,
    /// Where in `text` the reasoning ends.
    answer_start: usize,
    done: Option<Instant>,
    gaps: Vec<u32>,
    /// The last of `gaps`, whose memory is seldom in the processor's cache.
    last_gap: Option<u32>,
    text: Vec<u8>,
    /// The text of the further choices.
    further_text: Vec<u8>,
    /// The bytes that have come since the last output.
    filler: usize,
    framer: Framer,
    pattern: Pattern,
}

impl Reply {
    /// Reads more of the body, which arrived at `at`.
    pub fn feed(&mut self, bytes: &[u8], at: Instant) -> Result<(), Failure> {
        self.filler += bytes.len();
        let mut framer = std::mem::take(&mut self.framer);
        let result = framer.feed(bytes, |kind, data| self.event(kind, data, at));
        self.framer = framer;
        result?;
        let passed = if self.gaps.len() > EVENTS_LIMIT {
            "1,048,576 events"
        } else if self.text_bytes() > TEXT_LIMIT {
            "32 MiB of text"
        } else if self.filler > FILLER_LIMIT {
            "32 MiB without a token"
        } else {
            return Ok(());
        };
        // Or each lane would keep this much for its next request.
        (self.gaps, self.text, self.further_text) = Default::default();
        let message = format!("the stream does not end: it has passed {passed}");
        Err(Failure::new(Cause::Malformed, message))
    }

    /// Judges the reply, once its body has ended.
    pub fn finish(&mut self, at: Instant) -> Result<(), Failure> {
        self.closed = Some(at);
        let mut framer = std::mem::take(&mut self.framer);
        match framer.finish(|kind, data| self.event(kind, data, at)) {
            Err(failure) if failure.cause == Cause::Malformed => {
                return Err(Failure::new(
                    Cause::CutShort,
                    "the stream ended inside an event",
                ));
            }
            other => other?,
        }
        let complete = self.done.is_some() || self.finished.is_some();
        let (cause, message) = match (self.events(), self.usage.output) {
            (1.., _) if complete => return Ok(()),
            (events @ 1.., _) => (
                Cause::CutShort,
                format!("the stream ended after {events} events, with no finish_reason or [DONE]"),
            ),
            (0, _) if !complete && !framer.stray.is_empty() => {
                let chunk = Chunk::read(&framer.stray, &mut Vec::new());
                if chunk.is_some_and(|chunk| chunk.meaning.error) {
                    return Err(Failure::from_body(Cause::StreamError, &framer.stray));
                }
                let body = String::from_utf8_lossy(&framer.stray);
                (
                    Cause::Malformed,
                    format!("the reply is not an event stream: {body}"),
                )
            }
            (0, Some(tokens)) => (
                Cause::Empty,
                format!(
                    "the server counted {tokens} tokens but sent no text; if they are special \
                     tokens, send skip_special_tokens: false"
                ),
            ),
            (0, None) => (
                Cause::Empty,
                "the reply held no generated output".to_owned(),
            ),
        };
        Err(Failure::new(cause, message))
    }

    /// The number of events with generated output. One can hold many tokens.
    pub fn events(&self) -> usize {
        self.gaps.len() + usize::from(self.first_token.is_some())
    }

    /// The microseconds between those events.
    pub fn gaps(&self) -> &[u32] {
        &self.gaps
    }

    /// All generated text: reasoning, content and tool calls, in the order in which they came.
    /// That of further choices follows the first choice's.
    pub fn text(&self) -> String {
        unescape(&self.text) + &unescape(&self.further_text)
    }

    /// The first choice's text after its reasoning.
    pub fn answer(&self) -> String {
        unescape(self.text.get(self.answer_start..).unwrap_or_default())
    }

    /// The share of all text that the first event held, if that was plainly more than one token.
    pub fn first_event_share(&self) -> Option<f64> {
        let first = self.text.get(..self.first_event_end)?;
        let has_several = first.len() > LONGEST_TOKEN || first.trim_ascii().contains(&b' ');
        has_several.then(|| first.len() as f64 / self.text_bytes() as f64)
    }

    /// The size of the text of all choices.
    fn text_bytes(&self) -> usize {
        self.text.len() + self.further_text.len()
    }

    pub(crate) fn last_gap(&self) -> Option<Duration> {
        self.last_gap.map(|gap| Duration::from_micros(gap.into()))
    }

    pub(crate) fn done_at(&self) -> Option<Instant> {
        self.done
    }

    pub(crate) fn clear(&mut self) {
        let Self {
            mut gaps, mut text, ..
        } = std::mem::take(self);
        gaps.clear();
        text.clear();
        (self.gaps, self.text) = (gaps, text);
    }

    fn event(&mut self, kind: Kind, data: &[u8], at: Instant) -> Result<(), Failure> {
        if kind == Kind::Error {
            return Err(Failure::from_body(Cause::StreamError, data));
        }
        if data.is_empty() || self.done.is_some() {
            return Ok(());
        }
        if data == b"[DONE]" {
            self.done = Some(at);
            return Ok(());
        }
        let earlier_text = self.text.len();
        let Some(chunk) = self.pattern.read(data, &mut self.text) else {
            if kind == Kind::Other {
                return Ok(());
            }
            let message = format!("an event is not JSON: {}", String::from_utf8_lossy(data));
            return Err(Failure::new(Cause::Malformed, message));
        };
        let meaning = chunk.meaning;
        if meaning.error {
            return Err(Failure::from_body(Cause::StreamError, data));
        }
        if let Some(usage) = chunk.usage {
            self.usage.update(usage);
        }
        self.further_choices = self.further_choices.max(meaning.last_choice);
        if !meaning.has_first_choice {
            self.further_text.extend(self.text.drain(earlier_text..));
        }
        if meaning.reasoning {
            self.reasoned = true;
            if self.first_answer.is_none() && !meaning.answer && meaning.has_first_choice {
                self.answer_start = self.text.len();
            }
        }
        if meaning.answer || meaning.reasoning {
            self.filler = 0;
            if meaning.has_first_choice {
                self.output(at, meaning.answer);
            }
        } else if meaning.has_first_choice && chunk.finish_reason.is_none() {
            let is_running = self.first_token.is_some() && self.finished.is_none();
            self.blank_events = self.blank_events.saturating_add(is_running.into());
        }
        match chunk.finish_reason {
            Some(reason @ (b"error" | b"abort" | b"cancelled")) => {
                let message = format!("finish_reason is \"{}\"", reason.escape_ascii());
                return Err(Failure::new(Cause::StreamError, message));
            }
            Some(_) => self.finished = Some(at),
            None => {}
        }
        Ok(())
    }

    fn output(&mut self, at: Instant, answer: bool) {
        if self.first_token.is_none() {
            self.first_count = self.usage.output;
            self.first_event_end = self.text.len();
        }
        let first = *self.first_token.get_or_insert(at);
        let at = self.last_token.map_or(at, |last| at.max(last));
        if let Some(last) = self.last_token.replace(at) {
            // Rounded from the first event, so that the gaps add up to the whole.
            let micros = |at: Instant| at.duration_since(first).as_micros() as u64;
            let gap = (micros(at) - micros(last)).try_into().unwrap_or(u32::MAX);
            self.gaps.push(gap);
            self.last_gap = Some(gap);
        }
        if answer {
            self.first_answer.get_or_insert(at);
        }
    }
}

fn unescape(text: &[u8]) -> String {
    let escaped = String::from_utf8_lossy(text);
    serde_json::from_str(&format!("\"{escaped}\"")).unwrap_or_else(|_| escaped.into_owned())
}
