//! What a workload can do: wait for the clock, send, and start helpers.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use infersweep_openai::{Body, Cause, Failure, HeaderName, HeaderValue, Heard, Reply};
use tokio::task::JoinHandle;

use super::local::{Channel, Local};
use super::shared::OnDrop;
use super::timed::Timed;
use crate::samples::{Signs, Uncounted};
use crate::{Detail, Ending, Sample};

/// How many replies of each thread have their `usage` held against their text.
const TEXTS_CHECKED: u32 = 16;

/// Decides what is sent, and when.
pub trait Workload: Send + Sync + 'static {
    /// Runs one lane to its end. It runs on a timing thread, so it must not block or compute for
    /// long: see [`Lane::offload`].
    fn lane(self: Arc<Self>, lane: Lane) -> impl Future<Output = ()>;
}

/// A request for a stream.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Its JSON.
    pub body: Body,
    /// Headers beyond the server's.
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// The prompt's length by the client's tokenizer.
    pub prompt_tokens: u32,
    /// The tokens that it asks for.
    pub output_tokens: u32,
    /// Any number, which comes back as [`Sample::id`].
    pub id: u64,
    /// When an open loop meant to start it, even if no slot was free then.
    pub scheduled: Option<Instant>,
    /// Whether `prompt_tokens` leaves something out, so that the server may rightly count otherwise.
    pub prompt_is_estimate: bool,
    /// Whether the lane needs the reply's text.
    pub wants_answer: bool,
}

/// What a lane learns from a reply.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// When the reply's last byte arrived, or the request failed.
    pub ended: Instant,
    /// Why it failed, if it did.
    pub failure: Option<Failure>,
    /// The text after any reasoning, if the request wanted it.
    pub answer: Option<String>,
    /// The tokens that were generated.
    pub output_tokens: u32,
}

/// One lane's handle on the measuring loop. It stays on its timing thread.
#[derive(Clone)]
pub struct Lane {
    local: Rc<Local>,
    index: usize,
    arrived: Rc<Cell<bool>>,
}

impl Lane {
    pub(super) fn new(local: Rc<Local>, index: usize) -> Self {
        Self {
            local,
            index,
            arrived: Rc::default(),
        }
    }

    /// Which lane this is, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Ends this lane's warm-up, waits until all lanes have, and gives the origin of the clock.
    pub async fn start(&self) -> Instant {
        if let Some(origin) = self.local.origin.get() {
            return origin;
        }
        if !self.arrived.replace(true) {
            Box::pin(self.local.arrive()).await;
        }
        Box::pin(self.local.wait_for_origin()).await
    }

    /// Sends a request at `due`, reads its reply and records it. Any delay after `due` is counted
    /// as the client's own. Dropping the future abandons the request.
    pub async fn send(&self, request: Request, due: Instant) -> Outcome {
        if due > Instant::now() {
            Box::pin(tokio::time::sleep_until(due.into())).await;
        }
        let local = &*self.local;
        let counters = local.counters();
        counters.in_flight.fetch_add(1, Relaxed);
        let mut flight = Flight {
            local,
            request,
            due,
            began: Instant::now(),
            origin: local.origin.get(),
            channel: Some(local.take_channel()),
        };
        let measured = flight.origin.is_some();
        let heard = |heard: Heard| {
            local.pace.note(heard);
            // Only this thread writes it, so it needs no locked instruction.
            counters
                .pulse
                .store(counters.pulse.load(Relaxed) + 1, Relaxed);
            let effort = &mut local.record.borrow_mut().effort;
            match heard.lag {
                Some(lag) if measured => effort.read_lag.record(lag),
                None if measured => effort.unstamped_reads += 1,
                _ => {}
            }
        };
        let mut result = Ok(());
        if let Some(Channel { client, reply }) = flight.channel.as_deref_mut() {
            let Request { headers, body, .. } = &flight.request;
            result = client
                .stream(&local.shared.setup.path, headers, body, reply, heard)
                .await;
        }
        flight.land(result.err())
    }

    /// Runs a helper beside this lane, on the same thread. The run waits for it.
    pub fn spawn<T: 'static>(&self, task: impl AsyncFnOnce() -> T + 'static) -> JoinHandle<T> {
        let local = Rc::clone(&self.local);
        // A future in place of the closure would be in the task twice, or cost each token a pointer.
        tokio::task::spawn_local(async move {
            // The runtime would swallow a panic, and leave a run that looks whole.
            let _guard = OnDrop(|| {
                if std::thread::panicking() {
                    local
                        .shared
                        .halt(Ending::Aborted("a lane panicked".to_owned()));
                }
            });
            task().await
        })
    }

    /// Computes something away from the timing threads.
    pub async fn offload<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        rayon::spawn(move || drop(sender.send(work())));
        match receiver.await {
            Ok(value) => value,
            Err(_) => {
                self.abort("work beside the timing threads was lost");
                std::future::pending().await
            }
        }
    }

    /// Ends the whole run. Requests in flight are abandoned.
    pub fn abort(&self, reason: impl Into<String>) {
        self.local.shared.halt(Ending::Aborted(reason.into()));
    }
}

/// A request in flight, which leaves a record however it ends.
struct Flight<'a> {
    local: &'a Local,
    request: Request,
    due: Instant,
    began: Instant,
    /// Absent for a warm-up.
    origin: Option<Instant>,
    /// Absent once it is recorded.
    channel: Option<Box<Channel>>,
}

impl Flight<'_> {
    fn land(&mut self, failure: Option<Failure>) -> Outcome {
        let local = self.local;
        let channel = self.channel.take().unwrap_or_else(|| local.take_channel());
        let reply = &channel.reply;
        let ended = reply
            .closed
            .filter(|_| failure.is_none())
            .unwrap_or_else(Instant::now);
        let sample = self.sample(reply, failure.clone(), ended);
        let output_tokens = sample.output_tokens;
        let answer = self.request.wants_answer.then(|| reply.answer());

        let counters = local.counters();
        counters.done.fetch_add(1, Relaxed);
        counters.failed.fetch_add(failure.is_some().into(), Relaxed);
        if failure
            .as_ref()
            .is_none_or(|failure| failure.cause != Cause::Timeout)
        {
            counters.pulse.fetch_add(1, Relaxed);
        }
        let record = &mut *local.record.borrow_mut();
        record.simulated |= reply.simulated;
        if self.origin.is_none() {
            record.warmups.push(Sample {
                detail: None,
                uncounted: None,
                ..sample
            });
        } else {
            if let Some(first) = sample.first_token.filter(|_| sample.succeeded()) {
                record.timeline.spread(first, reply.gaps(), output_tokens);
                for &gap in reply.gaps() {
                    record.gaps.record(Duration::from_micros(gap.into()));
                }
            }
            record.requests.push(sample);
        }
        local.give_back(channel);
        Outcome {
            ended,
            failure,
            answer,
            output_tokens,
        }
    }

    fn sample(&self, reply: &Reply, failure: Option<Failure>, closed: Instant) -> Sample {
        let origin = self.origin.unwrap_or(self.local.shared.began);
        let time = |at: Instant| at.saturating_duration_since(origin);
        let succeeded = failure.is_none();
        let last_output = reply.last_token.max(reply.finished).filter(|_| succeeded);
        let events = reply.events() as u32;
        let timed = Timed::of(reply, self.request.output_tokens);
        let uncounted = || {
            Box::new(Uncounted {
                text: reply.text(),
                claimed: timed.streamed_tokens,
                events: events.saturating_add(reply.blank_events),
                first_share: timed.first_share,
                may_lack_markup: reply.reasoned || self.request.prompt_is_estimate,
            })
        };
        let needs_count = succeeded && (reply.usage.output.is_none() || self.takes_check(&timed));
        let choices = reply.further_choices.saturating_add(1);
        let detail = || {
            Box::new(Detail {
                gaps: reply.gaps().to_vec(),
                text: reply.text(),
            })
        };
        Sample {
            id: self.request.id,
            scheduled: self.request.scheduled.map(time),
            due: time(self.due),
            sent: time(reply.sent.unwrap_or(self.began)),
            first_byte: reply.first_byte.map(time),
            first_token: reply.first_token.map(time),
            first_answer: reply.first_answer.map(time),
            ended: time(last_output.unwrap_or(closed)),
            events,
            intended_prompt: self.request.prompt_tokens,
            intended_output: self.request.output_tokens.saturating_mul(choices),
            prompt_tokens: reply.usage.prompt.unwrap_or(self.request.prompt_tokens),
            output_tokens: if succeeded {
                reply.usage.generated().unwrap_or(events)
            } else {
                0
            },
            cached_tokens: reply.usage.cached,
            has_usage: reply.usage.output.is_some(),
            retried: reply.retried,
            failure: failure.map(Box::new),
            detail: self.local.shared.setup.detailed.then(detail),
            untimed_tokens: timed.untimed_tokens,
            signs: Signs {
                prompt_is_estimate: self.request.prompt_is_estimate,
                held_ms: timed.held.map_or(0, whole_millis),
                late_ms: timed.late.map_or(0, whole_millis),
            },
            uncounted: needs_count.then(uncounted),
        }
    }

    /// Whether this reply is one of the few whose text is tokenized to check its `usage`. One event
    /// for each token proves the count already, and spares loading the tokenizer again.
    fn takes_check(&self, timed: &Timed) -> bool {
        let taken = &self.local.texts_checked;
        let takes =
            self.origin.is_some() && !timed.event_for_each_token && taken.get() < TEXTS_CHECKED;
        taken.set(taken.get() + u32::from(takes));
        takes
    }
}

fn whole_millis(time: Duration) -> u16 {
    time.as_millis().try_into().unwrap_or(u16::MAX)
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        self.local.counters().in_flight.fetch_sub(1, Relaxed);
        if self.channel.is_none() {
            return;
        }
        if let Some(Ending::Stalled(silence)) = self.local.shared.ending.get() {
            let message = format!("no stream gave any output for {silence:?}");
            self.land(Some(Failure::new(Cause::Timeout, message)));
        } else if self.origin.is_some() {
            self.local.record.borrow_mut().abandoned += 1;
        }
    }
}
