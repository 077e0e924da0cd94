//! Measuring a [`Plan`].

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use infersweep_openai::Server;
use serde::{Deserialize, Serialize};

use crate::arrivals::Schedule;
use crate::bad_plan::require;
use crate::drive::{self, Lane, Outcome, Progress, Request, Setup, Workload};
use crate::prompts::{Conversation, Place, Requests};
use crate::telemetry::Scraper;
use crate::{Arrivals, BadPlan, Corpus, Error, Plan, Samples};

/// Keeps a timed run against a dead server from recording failures as fast as it can.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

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
    require(
        corpus.times().is_some() || !matches!(plan.arrivals, Arrivals::Recorded { .. }),
        "recorded arrivals need a prompt file whose rows have timestamps",
    )?;
    let recorded = corpus.times().cloned().unwrap_or_default();
    let schedule = Schedule::new(plan.arrivals, plan.seed, recorded);
    let slots = plan.slots().unwrap_or(u64::MAX);
    let total = shard.requests(plan.requests, slots);
    let (lanes, connections) = match plan.slots() {
        Some(slots) => (shard.share(slots) as usize, shard.share(slots) as usize),
        None => {
            // Enough for two seconds of arrivals. More are opened as replies take longer.
            let rate = schedule.mean_rate() / f64::from(shard.count);
            let connections = ((2.0 * rate) as u64).clamp(16, 4096).min(total) as usize;
            (drive::threads_for(connections, plan.threads), connections)
        }
    };
    let workload = Arc::new(Fixed {
        requests: Requests::new(plan, corpus)?,
        schedule: Mutex::new(schedule),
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
        total: (plan.requests < u64::MAX && plan.turns == 1).then_some(total),
        warmups: (plan.turns == 1).then(|| shard.requests(plan.warmups, slots)),
        detailed: plan.detailed,
    };
    let scraped_here = if shard.index == 0 {
        &plan.metrics[..]
    } else {
        &[]
    };
    let scraper = Scraper::new(server, scraped_here).map_err(Error::Metrics)?;
    let (samples, scraped) = scraper.during(progress, |progress| {
        drive::run(Arc::clone(&workload), &setup, stop, progress)
    });
    let mut samples = samples?;
    samples.engines = scraped.tracks;
    samples.notes.extend(scraped.warnings);
    samples.notes.extend(server.detours());
    samples.sort();
    samples
        .notes
        .extend(workload.requests.notes(samples.places()));
    samples.repeats_prompts = workload.requests.repeats_prompts(samples.places());
    corpus.finish(&mut samples);
    Ok(samples)
}

/// Conversations that do not depend on each other, mostly of one request. Each lane is a slot, and
/// takes the next when it is free. Without a bound on concurrency, lanes only start them.
struct Fixed {
    plan: Plan,
    requests: Requests,
    schedule: Mutex<Schedule>,
    next_warmup: AtomicU64,
    shard: Shard,
    slots: u64,
}

/// A conversation that is about to start.
struct Opening {
    conversation: Conversation,
    request: Request,
    due: Instant,
    /// No turn starts at or after this time.
    deadline: Option<Instant>,
}

impl Fixed {
    fn next_warmup(&self) -> Option<Opening> {
        let numbers = std::iter::repeat_with(|| self.next_warmup.fetch_add(1, Ordering::Relaxed));
        let mut numbers = numbers.take_while(|&index| index < self.plan.warmups);
        let index = numbers.find(|&index| self.shard.owns(index, self.slots))?;
        let (conversation, request) = self.requests.begin(Place::WarmUp(index))?;
        Some(Opening {
            conversation,
            request,
            due: Instant::now(),
            deadline: None,
        })
    }

    /// The next conversation, for a lane that is free at `free`.
    fn next(&self, origin: Instant, free: Instant) -> Option<Opening> {
        let (index, offset) = {
            let mut schedule = self.schedule.lock().unwrap_or_else(PoisonError::into_inner);
            (schedule.by_ref())
                .take_while(|(index, _)| *index < self.plan.requests)
                .find(|(index, _)| self.shard.owns(*index, self.slots))?
        };
        let scheduled = offset.map(|offset| origin + offset);
        let due = scheduled.map_or(free, |scheduled| scheduled.max(free));
        let deadline = self
            .plan
            .duration
            .and_then(|limit| origin.checked_add(limit));
        if deadline.is_some_and(|deadline| due >= deadline) {
            return None;
        }
        let (conversation, mut request) = self.requests.begin(Place::Measured(index))?;
        request.scheduled = scheduled;
        Some(Opening {
            conversation,
            request,
            due,
            deadline,
        })
    }

    /// Sends every turn, and tells how the last went.
    async fn converse(&self, lane: &Lane, opening: &mut Opening) -> Outcome {
        let began = opening.due;
        loop {
            let outcome = lane
                .send(std::mem::take(&mut opening.request), opening.due)
                .await;
            let Some((request, wait)) = self.requests.follow(&mut opening.conversation, &outcome)
            else {
                return outcome;
            };
            opening.request = request;
            opening.due = (outcome.ended + wait.after_reply).max(began + wait.after_first_turn);
            if opening
                .deadline
                .is_some_and(|deadline| opening.due >= deadline)
            {
                return outcome;
            }
        }
    }

    async fn fill_slot(&self, lane: Lane) {
        while let Some(mut warmup) = self.next_warmup() {
            self.converse(&lane, &mut warmup).await;
        }
        let origin = lane.start().await;
        let mut free = origin;
        while let Some(mut opening) = self.next(origin, free) {
            let outcome = self.converse(&lane, &mut opening).await;
            free = outcome.ended;
            if outcome.failure.is_some() && self.plan.duration.is_some() {
                free += PAUSE_AFTER_FAILURE;
            }
        }
    }

    async fn dispatch(self: &Arc<Self>, lane: Lane) {
        let launch = |mut opening| {
            let (workload, sender) = (Arc::clone(self), lane.clone());
            lane.spawn(async move || drop(workload.converse(&sender, &mut opening).await))
        };
        let warmups: Vec<_> = std::iter::from_fn(|| self.next_warmup())
            .map(launch)
            .collect();
        for warmup in warmups {
            let _ = warmup.await;
        }
        let origin = lane.start().await;
        while let Some(opening) = self.next(origin, origin) {
            tokio::time::sleep_until(opening.due.into()).await;
            launch(opening);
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
