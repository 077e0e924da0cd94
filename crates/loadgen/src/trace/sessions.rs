//! The workload: each lane warms a session up, and then plays one trace after another.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use fastrand::Rng;
use infersweep_measurement::FailureLimit;
use infersweep_openai::{HeaderName, HeaderValue};
use tokio::sync::mpsc;
use tokio::time::{sleep_until, timeout, timeout_at};

use super::chat::{Scale, Writer};
use super::idle::{Activity, Idleness};
use super::play::{MAIN, Play};
use super::streams::Trace;
use super::{Length, Plan};
use crate::drive::{Lane, Outcome, Request, Workload};
use crate::hash::mix;
use crate::prompts::opening;
use crate::{BadPlan, Corpus};

/// No replay is given up on fewer replies than this, or than it has sessions.
const FEWEST_TO_JUDGE: u64 = 10;
const DYNAMO_SESSION: &str = "x-dynamo-session-id";
const DYNAMO_PARENT: HeaderName = HeaderName::from_static("x-dynamo-parent-session-id");

/// Which recorded request a sample is. Its place in the log is the sample's id.
#[derive(Debug)]
pub struct Sent {
    pub trace: Arc<Trace>,
    pub play: u64,
    pub stream: usize,
    pub turn: usize,
    pub messages: usize,
    pub at_unix: Duration,
}

pub struct Sessions {
    /// As time since the Unix epoch.
    pub began: Duration,
    plan: Plan,
    traces: Vec<Arc<Trace>>,
    writer: Arc<Writer>,
    headers: Vec<HeaderName>,
    /// Differs in every replay, so that none finds an earlier one's chats in the server's cache.
    run: u64,
    next_play: AtomicU64,
    replies: AtomicU64,
    failures: AtomicU64,
    idleness: Idleness,
    log: Mutex<Vec<Sent>>,
}

impl Sessions {
    pub fn new(plan: &Plan, traces: Vec<Arc<Trace>>, corpus: &Corpus) -> Result<Self, BadPlan> {
        let began = UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(Self {
            began,
            plan: plan.clone(),
            traces,
            writer: Arc::new(Writer {
                corpus: corpus.clone(),
                opening: opening(&plan.wire(), &plan.model, &Default::default()),
                seed: plan.seed,
                shorten: plan.shorten,
            }),
            headers: plan.header_names()?,
            run: mix(&[began.as_nanos() as u64, std::process::id().into()]),
            next_play: AtomicU64::new(plan.sessions.into()),
            replies: AtomicU64::new(0),
            failures: AtomicU64::new(0),
            idleness: Idleness::new(plan.sessions as usize, plan.system_idle_cap),
            log: Mutex::default(),
        })
    }

    pub fn take_log(&self) -> Vec<Sent> {
        std::mem::take(&mut self.log.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn play(&self, number: u64) -> Option<Play> {
        if matches!(self.plan.length, Length::Plays(plays) if number >= plays) {
            return None;
        }
        let trace = &self.traces[(number % self.traces.len() as u64) as usize];
        Some(Play::new(Arc::clone(trace), number, self.plan.think_scale))
    }

    fn next_play(&self) -> Option<Play> {
        self.play(self.next_play.fetch_add(1, Relaxed))
    }

    fn session_headers(&self, play: u64, stream: usize) -> Vec<(HeaderName, HeaderValue)> {
        let id = |stream| HeaderValue::try_from(format!("{play:016x}-{stream}")).ok();
        let own = self.headers.iter().map(|name| (name.clone(), stream));
        let has_parent = stream != MAIN && self.headers.iter().any(|name| name == DYNAMO_SESSION);
        let all = own.chain(has_parent.then_some((DYNAMO_PARENT, MAIN)));
        all.filter_map(|(name, stream)| Some((name, id(stream)?)))
            .collect()
    }

    /// Sends the turn that a stream is at. `output` replaces its recorded length.
    fn send(
        &self,
        lane: &Lane,
        play: &Play,
        stream: usize,
        output: Option<u32>,
        due: Instant,
    ) -> impl Future<Output = Outcome> + use<> {
        let (trace, chat) = (Arc::clone(&play.trace), play.chat(stream).clone());
        let (scale, turn) = (Scale::new(&trace, self.plan.shorten), play.turn(stream));
        let (output, marker) = (
            output.unwrap_or(scale.output(turn)),
            mix(&[self.run, play.number]),
        );
        let mut log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let mut request = Request {
            headers: self.session_headers(marker, stream),
            prompt_tokens: scale.input(turn),
            output_tokens: output,
            id: log.len() as u64,
            ..Request::default()
        };
        log.push(Sent {
            trace: Arc::clone(&trace),
            play: play.number,
            stream,
            turn: chat.turns - 1,
            messages: chat.message_count(),
            at_unix: UNIX_EPOCH.elapsed().unwrap_or_default(),
        });
        let (lane, writer) = (lane.clone(), Arc::clone(&self.writer));
        async move {
            let write = move || writer.body(&trace, stream, &chat, marker, output);
            request.body = lane.offload(write).await;
            lane.send(request, due).await
        }
    }

    async fn prime(&self, lane: &Lane, play: &Play, stream: usize) -> Result<(), String> {
        match self
            .send(lane, play, stream, Some(1), Instant::now())
            .await
            .failure
        {
            Some(failure) if stream == MAIN => Err(format!(
                "the warm-up of {} failed with {failure}",
                play.trace.id
            )),
            _ => Ok(()),
        }
    }

    /// Gives the play with which the lane's measurement begins.
    async fn warm_up(&self, lane: &Lane) -> Result<Option<Play>, String> {
        let number = lane.index() as u64;
        let Some(mut play) = self.play(number) else {
            return Ok(None);
        };
        let (earliest, latest) = self.plan.start;
        let chance = Rng::with_seed(mix(&[self.plan.seed, number])).f64();
        for stream in play.seek(earliest + chance * (latest - earliest)) {
            self.prime(lane, &play, stream).await?;
        }
        let mut left = self.plan.warmups;
        while left > 0 {
            if let Some(stream) = play.skip() {
                self.prime(lane, &play, stream).await?;
                left -= 1;
            } else if let Some(next) = self.next_play() {
                play = next;
            } else {
                return Ok(None);
            }
        }
        Ok(Some(play))
    }

    fn count(&self, lane: &Lane, outcome: &Outcome) {
        let failed = u64::from(outcome.failure.is_some());
        let replies = self.replies.fetch_add(1, Relaxed) + 1;
        let failures = self.failures.fetch_add(failed, Relaxed) + failed;
        let limit = self.plan.live_error_limit;
        if replies >= FEWEST_TO_JUDGE.max(self.plan.sessions.into())
            && FailureLimit(limit).is_exceeded_by(failures, replies)
        {
            let percent = (limit * 1e4).round() / 100.0;
            lane.abort(format!(
                "{failures} of the first {replies} requests failed, which is over {percent}%"
            ));
        }
    }

    /// Plays to the end of the trace and says so, or to the `deadline`. Times count from `origin`.
    async fn perform(
        &self,
        lane: &Lane,
        mut play: Play,
        origin: Instant,
        deadline: Duration,
    ) -> bool {
        let mut skipped = self.idleness.skipped.subscribe();
        let mut allowed_for = *skipped.borrow_and_update();
        let (landing, mut landed) = mpsc::unbounded_channel();
        let give_up = origin + deadline + self.plan.drain;
        let cap = self.plan.session_idle_cap;
        play.begin(origin.elapsed());
        loop {
            let now = origin.elapsed();
            if now >= deadline {
                // The run waits for the requests in flight, each of which minds the drain.
                return false;
            }
            while let Some((due, stream)) = play.next().filter(|(due, _)| *due <= now) {
                play.send(stream, now);
                let sending = self.send(lane, &play, stream, None, origin + due);
                let landing = landing.clone();
                lane.spawn(async move || {
                    if let Ok(outcome) = timeout_at(give_up.into(), sending).await {
                        let _ = landing.send((stream, outcome));
                    }
                });
            }
            let mut next = play.next().map(|(due, _)| due);
            let activity = match &mut next {
                _ if play.in_flight() => Activity::Busy,
                Some(due) => {
                    play.hasten(due.saturating_sub(now + cap));
                    *due = (*due).min(now + cap);
                    Activity::Until(*due + allowed_for)
                }
                None => return true,
            };
            self.idleness.report(lane.index(), activity, now);
            let wake = origin + next.map_or(deadline, |due| due.min(deadline));
            tokio::select! {
                Some((stream, outcome)) = landed.recv() => {
                    self.count(lane, &outcome);
                    play.land(stream, outcome.ended.saturating_duration_since(origin));
                }
                Ok(()) = skipped.changed() => {
                    let total = *skipped.borrow_and_update();
                    play.hasten(total - std::mem::replace(&mut allowed_for, total));
                }
                () = sleep_until(wake.into()) => {}
            }
        }
    }
}

impl Workload for Sessions {
    async fn lane(self: Arc<Self>, lane: Lane) {
        let limit = self.plan.warmup_limit;
        let late = |_| Err(format!("the warm-up took over {limit:?}"));
        let mut play = match timeout(limit, self.warm_up(&lane))
            .await
            .unwrap_or_else(late)
        {
            Ok(play) => play,
            Err(reason) => return lane.abort(reason),
        };
        let origin = lane.start().await;
        let deadline = match self.plan.length {
            Length::Timed(duration) => duration,
            Length::Plays(_) => Duration::from_secs(u32::MAX.into()),
        };
        while let Some(current) = play.take() {
            if !self.perform(&lane, current, origin, deadline).await {
                return;
            }
            play = self.next_play();
        }
        self.idleness
            .report(lane.index(), Activity::Ended, origin.elapsed());
    }
}
