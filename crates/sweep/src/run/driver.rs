//! The loop that submits jobs, watches them and writes down every change before acting on it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::directory::{Contents, Stored};
use super::driving::cancel_marker;
use super::schedule::{Consequence, Schedule, Turn};
use super::{Event, RunError, State};
use crate::executor::{Executor, Observed};
use crate::job::{Heartbeat, Outcome};
use crate::{Blame, ExecutorError, Failure, StoreError, Ticket};

/// How long a scheduler may stay silent, as it does while it restarts.
const OUTAGE: Duration = Duration::from_secs(600);
/// The same while stopping, when a person is waiting.
const OUTAGE_WHILE_STOPPING: Duration = Duration::from_secs(20);
/// How often the report is brought up to date while jobs end.
const COLLECT_EVERY: Duration = Duration::from_secs(30);

/// What the driver remembers of an attempt in flight.
struct Flight {
    /// Whether an earlier driver began it, and this one has not yet seen it alive.
    inherited: bool,
    queued_for: Option<String>,
    heartbeat: Option<Heartbeat>,
    /// When it was last queued or its heartbeat last changed.
    heard: Instant,
    /// Why the driver is cancelling it.
    verdict: Option<Failure>,
}

impl Flight {
    fn new(inherited: bool) -> Self {
        Self {
            inherited,
            queued_for: None,
            heartbeat: None,
            heard: Instant::now(),
            verdict: None,
        }
    }
}

pub(super) struct Driver<'a> {
    run: &'a mut Contents,
    executor: Box<dyn Executor>,
    schedule: Schedule,
    flights: HashMap<usize, Flight>,
    on_event: &'a mut dyn FnMut(Event<'_>),
    /// Why every job is being ended.
    stopping: Option<String>,
    collected: Instant,
}

impl<'a> Driver<'a> {
    pub fn new(
        run: &'a mut Contents,
        executor: Box<dyn Executor>,
        schedule: Schedule,
        on_event: &'a mut dyn FnMut(Event<'_>),
    ) -> Self {
        let inherited = schedule.with_turn(Turn::InFlight).into_iter();
        let flights = inherited.map(|job| (job, Flight::new(true))).collect();
        Self {
            run,
            executor,
            schedule,
            flights,
            on_event,
            stopping: None,
            collected: Instant::now(),
        }
    }

    pub fn work(mut self, stop: &AtomicBool) -> Result<(), RunError> {
        let marker = cancel_marker(&self.run.path);
        let asked_to_stop = || stop.load(Ordering::Relaxed) || marker.exists();
        let mut silent_since: Option<Instant> = None;
        while !self.schedule.is_over() {
            if asked_to_stop() {
                self.stopping
                    .get_or_insert_with(|| "the run was stopped".to_owned());
            }
            match self.step() {
                Ok(()) => silent_since = None,
                Err(RunError::Executor(ExecutorError::Unreachable(why))) => {
                    let since = *silent_since.get_or_insert_with(|| {
                        (self.on_event)(Event::Warning(&format!("{why}; trying again")));
                        Instant::now()
                    });
                    let patience = if self.stopping.is_some() {
                        OUTAGE_WHILE_STOPPING
                    } else {
                        OUTAGE
                    };
                    if since.elapsed() > patience {
                        return Err(ExecutorError::Unreachable(why).into());
                    }
                }
                Err(error) => return Err(error),
            }
            let wake = Instant::now() + self.executor.poll_interval();
            let news = || self.stopping.is_none() && asked_to_stop();
            while Instant::now() < wake && !self.schedule.is_over() && !news() {
                thread::sleep(Duration::from_millis(50));
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<(), RunError> {
        self.adopt()?;
        self.poll()?;
        while self.stopping.is_none() {
            let Some(job) = self.schedule.next() else {
                break;
            };
            self.submit(job)?;
        }
        if let Some(why) = self.stopping.clone() {
            self.skip(self.schedule.with_turn(Turn::Waiting), &why)?;
            let all = self.tickets().into_iter().map(|(job, _)| job).collect();
            self.cancel(all, &Failure::new(Blame::Cancelled, why))?;
        }
        Ok(())
    }

    fn tickets(&self) -> Vec<(usize, Ticket)> {
        let ticket = |job: usize| match &self.run.jobs[job].state.state {
            State::Submitted { ticket } => Some((job, ticket.clone())),
            _ => None,
        };
        self.schedule
            .with_turn(Turn::InFlight)
            .into_iter()
            .filter_map(ticket)
            .collect()
    }

    fn submit(&mut self, job: usize) -> Result<(), RunError> {
        let stored = &mut self.run.jobs[job];
        stored.state.attempts += 1;
        stored
            .dir
            .rotate_logs(stored.state.attempts)
            .map_err(StoreError::io(stored.dir.path()))?;
        stored.set(State::Submitting)?;
        self.schedule.set_turn(job, Turn::InFlight);
        self.flights.insert(job, Flight::new(false));
        match self.executor.submit(&self.run.attempt(job)) {
            Ok(ticket) => {
                self.run.jobs[job].set(State::Submitted {
                    ticket: ticket.clone(),
                })?;
                let ticket = Some(&ticket).filter(|_| !self.run.is_local());
                (self.on_event)(Event::Submitted {
                    job: &self.run.jobs[job].spec.name,
                    ticket,
                });
                Ok(())
            }
            Err(ExecutorError::Refused(why)) => {
                self.end(job, Some(Failure::new(Blame::Recipe, why)))
            }
            // It stays `Submitting`, and the next step finds out whether it arrived.
            Err(error) => Err(error.into()),
        }
    }

    fn adopt(&mut self) -> Result<(), RunError> {
        for job in self.schedule.with_turn(Turn::InFlight) {
            if self.run.jobs[job].state.state != State::Submitting {
                continue;
            }
            self.flights.insert(job, Flight::new(true));
            match self.executor.adopt(&self.run.attempt(job))? {
                Some(ticket) => self.run.jobs[job].set(State::Submitted { ticket })?,
                None => self.end(job, None)?,
            }
        }
        Ok(())
    }

    fn poll(&mut self) -> Result<(), RunError> {
        let tickets = self.tickets();
        if tickets.is_empty() {
            return Ok(());
        }
        let attempts = tickets
            .iter()
            .map(|(job, ticket)| (self.run.attempt(*job), ticket.clone()));
        let observations = self.executor.poll(&attempts.collect::<Vec<_>>())?;
        for ((job, ticket), observed) in tickets.into_iter().zip(observations) {
            match observed {
                Observed::Ended(seen) => self.end(job, seen)?,
                Observed::NeverStarts(failure) => self.cancel(vec![job], &failure)?,
                Observed::Queued(reason) => self.alive(job, &ticket, Some(reason))?,
                Observed::Running => self.alive(job, &ticket, None)?,
            }
        }
        Ok(())
    }

    fn alive(
        &mut self,
        job: usize,
        ticket: &Ticket,
        queued_for: Option<String>,
    ) -> Result<(), RunError> {
        let (stored, Some(flight)) = (&self.run.jobs[job], self.flights.get_mut(&job)) else {
            return Ok(());
        };
        let name = &stored.spec.name;
        if std::mem::take(&mut flight.inherited) {
            (self.on_event)(Event::Adopted { job: name, ticket });
        }
        if let Some(reason) = queued_for {
            if flight.queued_for.as_ref() != Some(&reason) {
                (self.on_event)(Event::Queued {
                    job: name,
                    reason: &reason,
                });
            }
            (flight.queued_for, flight.heard) = (Some(reason), Instant::now());
        } else if let Some(beat) = Heartbeat::read(&stored.dir, stored.state.attempts)
            && flight.heartbeat != Some(beat)
        {
            let activity = beat.activity;
            let new_stage = flight
                .heartbeat
                .is_none_or(|old| !old.activity.same_stage(&activity));
            (self.on_event)(Event::Progress {
                job: name,
                activity,
                new_stage,
            });
            (flight.heartbeat, flight.heard) = (Some(beat), Instant::now());
            prove(&mut self.schedule, job, stored);
        }
        // A job watches its own work. This is for when the job's own process hangs, and leaves time
        // for a network file system to show a heartbeat.
        let limit = stored.spec.cluster.watchdog.duration() + 24 * Heartbeat::PERIOD;
        if flight.heard.elapsed() > limit {
            let why = format!("the job gave no sign of life for {limit:?}");
            self.cancel(vec![job], &Failure::new(Blame::Cluster, why))?;
        }
        Ok(())
    }

    /// Cancels those of `jobs` that are not being cancelled already.
    fn cancel(&mut self, mut jobs: Vec<usize>, why: &Failure) -> Result<(), RunError> {
        jobs.retain(|job| {
            self.flights
                .get(job)
                .is_some_and(|flight| flight.verdict.is_none())
        });
        let tickets = self
            .tickets()
            .into_iter()
            .filter(|(job, _)| jobs.contains(job));
        let tickets: Vec<_> = tickets.map(|(_, ticket)| ticket).collect();
        if !tickets.is_empty() {
            self.executor.cancel(&tickets)?;
        }
        for job in jobs {
            self.flights
                .entry(job)
                .and_modify(|flight| flight.verdict = Some(why.clone()));
        }
        Ok(())
    }

    fn end(&mut self, job: usize, seen: Option<Failure>) -> Result<(), RunError> {
        let flight = self
            .flights
            .remove(&job)
            .unwrap_or_else(|| Flight::new(false));
        let stored = &mut self.run.jobs[job];
        let name = stored.spec.name.clone();
        let outcome = Outcome::read(&stored.dir, stored.state.attempts)?;
        for warning in outcome.iter().flat_map(|outcome| &outcome.warnings) {
            (self.on_event)(Event::Warning(&format!("{name}: {warning}")));
        }
        prove(&mut self.schedule, job, stored);
        let state = State::ended(outcome.as_ref(), flight.verdict.or(seen));
        let consequence = match state.failure() {
            // Resuming gives another turn to what failed or was cut off while nothing watched.
            Some(failure) if flight.inherited && self.stopping.is_none() => {
                (self.on_event)(Event::Retrying {
                    job: &name,
                    failure,
                });
                self.schedule.set_turn(job, Turn::Waiting);
                return Ok(stored.set(State::Pending)?);
            }
            Some(failure) if self.stopping.is_none() => self.schedule.fail(job, failure),
            _ => {
                self.schedule.set_turn(job, Turn::Over);
                Consequence::Skip(Vec::new())
            }
        };
        if let (Consequence::Retry, Some(failure)) = (&consequence, state.failure()) {
            (self.on_event)(Event::Retrying {
                job: &name,
                failure,
            });
            return Ok(stored.set(State::Pending)?);
        }
        stored.set(state)?;
        (self.on_event)(Event::Ended {
            job: &name,
            failure: stored.state.state.failure(),
        });
        match consequence {
            Consequence::Skip(jobs) => self.skip(jobs, &format!("the canary {name} failed"))?,
            _ => self.stopping = Some(format!("{name} failed, and the run fails fast")),
        }
        if self.collected.elapsed() > COLLECT_EVERY {
            self.run.collect()?;
            self.collected = Instant::now();
        }
        Ok(())
    }

    fn skip(&mut self, jobs: Vec<usize>, why: &str) -> Result<(), RunError> {
        for job in jobs {
            let failure = Failure::new(Blame::Cancelled, format!("not started, because {why}"));
            let stored = &mut self.run.jobs[job];
            stored.set(State::Failed(failure.clone()))?;
            self.schedule.set_turn(job, Turn::Over);
            (self.on_event)(Event::Ended {
                job: &stored.spec.name,
                failure: Some(&failure),
            });
        }
        Ok(())
    }
}

/// Notes a job's first result. A tally reads every result, so none is taken after that.
fn prove(schedule: &mut Schedule, job: usize, stored: &Stored) {
    if !schedule.is_proven(job) && stored.spec.tally(&stored.dir).0 > 0 {
        schedule.prove(job);
    }
}
