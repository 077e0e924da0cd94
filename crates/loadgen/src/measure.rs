//! Measuring a [`Plan`].

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use infersweep_openai::{Failure, Server, TooFewDescriptors};
use serde::{Deserialize, Serialize};

use crate::arrivals::Schedule;
use crate::drive::{self, Lane, Progress, Request, Setup, Workload};
use crate::plan::require;
use crate::prompts::{Requests, Turn};
use crate::{BadPlan, Corpus, FileError, Plan, Samples, TokenizerError};

/// Keeps a timed run against a dead server from recording failures as fast as it can.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// Why nothing was measured. Requests that fail are no error: they are part of the [`Samples`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The plan makes no sense.
    #[error(transparent)]
    Plan(#[from] BadPlan),
    /// There is no usable tokenizer.
    #[error(transparent)]
    Tokenizer(#[from] TokenizerError),
    /// The prompt file can't be used.
    #[error(transparent)]
    File(#[from] FileError),
    /// The process may not open enough sockets.
    #[error(transparent)]
    Descriptors(#[from] TooFewDescriptors),
    /// Not one connection could be opened.
    #[error("{}; is the server running?", .0.message)]
    Unreachable(Failure),
    /// A timing thread could not start, or died.
    #[error("a timing thread failed: {0}")]
    Thread(std::io::Error),
}

/// One of several clients that share a plan. Together they send exactly the plan's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// The only client.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Client `index`, from 0, of `count`.
    pub fn new(index: u32, count: u32) -> Result<Self, BadPlan> {
        require(
            index < count,
            "a shard's index must be below the number of shards",
        )?;
        Ok(Self { index, count })
    }

    /// Requests are dealt to the plan's slots, and slots to shards.
    fn owns(self, request: u64, slots: u64) -> bool {
        request % slots % u64::from(self.count) == u64::from(self.index)
    }

    /// How many of `total` things, dealt in turn, come to this shard.
    fn share(self, total: u64) -> u64 {
        total
            .saturating_sub(self.index.into())
            .div_ceil(self.count.into())
    }

    fn requests(self, total: u64, slots: u64) -> u64 {
        total / slots * self.share(slots) + self.share(total % slots)
    }
}

/// Sends a plan's requests, and blocks until they are done or `stop` is set.
///
/// `progress` is called about ten times a second, on the calling thread.
pub fn measure(
    plan: &Plan,
    corpus: &Corpus,
    server: &Server,
    shard: Shard,
    stop: &AtomicBool,
    progress: &mut dyn FnMut(&Progress),
) -> Result<Samples, Error> {
    plan.validate()?;
    Shard::new(shard.index, shard.count)?;
    let slots = plan.slots().unwrap_or(u64::MAX);
    let total = shard.requests(plan.requests, slots);
    let (lanes, connections) = match plan.slots() {
        Some(slots) => (shard.share(slots) as usize, shard.share(slots) as usize),
        None => {
            // Enough for two seconds of arrivals. More are opened as replies take longer.
            let rate = plan.arrivals.rate().unwrap_or_default() / f64::from(shard.count);
            let connections = ((2.0 * rate) as u64).clamp(16, 4096).min(total) as usize;
            (drive::threads_for(connections, plan.threads), connections)
        }
    };
    let workload = Arc::new(Fixed {
        requests: Requests::new(plan, corpus)?,
        schedule: Mutex::new(Schedule::new(plan.arrivals, plan.seed)),
        next_warmup: AtomicU64::new(0),
        plan: plan.clone(),
        shard,
        slots,
    });
    let setup = Setup {
        server: server.clone().with_timeouts(plan.timeouts),
        path: plan.path().to_owned(),
        lanes: if total == 0 { 0 } else { lanes },
        connections,
        threads: plan.threads,
        total: (plan.requests < u64::MAX).then_some(total),
        warmups: Some(shard.requests(plan.warmups, slots)),
        detailed: plan.detailed,
    };
    let mut samples = drive::run(Arc::clone(&workload), &setup, stop, progress)?;
    samples.requests.sort_by_key(|sample| sample.id);
    let measured = samples.requests.last().map_or(0, |sample| sample.id + 1);
    samples.notes.extend(workload.requests.repetition(measured));
    corpus.finish(&mut samples);
    Ok(samples)
}

/// Requests that do not depend on each other. Each lane is a slot, and takes the next request when
/// it is free. Without a bound on concurrency, lanes only start requests.
struct Fixed {
    plan: Plan,
    requests: Requests,
    schedule: Mutex<Schedule>,
    next_warmup: AtomicU64,
    shard: Shard,
    slots: u64,
}

impl Fixed {
    fn next_warmup(&self) -> Option<Request> {
        let numbers = std::iter::repeat_with(|| self.next_warmup.fetch_add(1, Ordering::Relaxed));
        let mut numbers = numbers.take_while(|&index| index < self.plan.warmups);
        let index = numbers.find(|&index| self.shard.owns(index, self.slots))?;
        Some(self.requests.get(Turn::WarmUp(index)))
    }

    /// The next request and when it is due, for a lane that is free at `free`.
    fn next(&self, origin: Instant, free: Instant) -> Option<(Request, Instant)> {
        let (index, offset) = {
            let mut schedule = self.schedule.lock().unwrap_or_else(PoisonError::into_inner);
            std::iter::repeat_with(|| schedule.advance())
                .take_while(|(index, _)| *index < self.plan.requests)
                .find(|(index, _)| self.shard.owns(*index, self.slots))?
        };
        let scheduled = offset.map(|offset| origin + offset);
        let due = scheduled.map_or(free, |scheduled| scheduled.max(free));
        if self
            .plan
            .duration
            .is_some_and(|limit| due - origin >= limit)
        {
            return None;
        }
        let request = self.requests.get(Turn::Measured(index));
        Some((
            Request {
                scheduled,
                ..request
            },
            due,
        ))
    }

    async fn fill_slot(&self, lane: Lane) {
        while let Some(request) = self.next_warmup() {
            lane.send(request, Instant::now()).await;
        }
        let origin = lane.start().await;
        let mut free = origin;
        while let Some((request, due)) = self.next(origin, free) {
            let outcome = lane.send(request, due).await;
            free = outcome.ended;
            if outcome.failure.is_some() && self.plan.duration.is_some() {
                free += PAUSE_AFTER_FAILURE;
            }
        }
    }

    async fn dispatch(&self, lane: Lane) {
        let launch = |request, due| {
            let sender = lane.clone();
            lane.spawn(async move { sender.send(request, due).await })
        };
        let warmups = std::iter::from_fn(|| self.next_warmup());
        let warmups: Vec<_> = warmups
            .map(|request| launch(request, Instant::now()))
            .collect();
        for warmup in warmups {
            let _ = warmup.await;
        }
        let origin = lane.start().await;
        while let Some((request, due)) = self.next(origin, origin) {
            tokio::time::sleep_until(due.into()).await;
            launch(request, due);
        }
    }
}

impl Workload for Fixed {
    async fn lane(self: Arc<Self>, lane: Lane) {
        match self.plan.slots() {
            Some(_) => self.fill_slot(lane).await,
            None => self.dispatch(lane).await,
        }
    }
}
