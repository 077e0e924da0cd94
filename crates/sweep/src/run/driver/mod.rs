//! The loop that submits jobs, watches them and writes down every change before acting on it.

mod settle;
mod steer;
mod submit;
mod watch;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::back_off::BackOff;
use super::contents::Contents;
use super::schedule::{Schedule, Turn};
use super::{Event, RunError, Steering};
use crate::executor::Executor;
use crate::job::Heartbeat;
use crate::{Blame, ExecutorError, Failure, State, Ticket};

/// How long a scheduler may stay silent, as it does while it restarts.
const OUTAGE: Duration = Duration::from_secs(600);
/// The same while stopping, when a person is waiting.
const OUTAGE_WHILE_STOPPING: Duration = Duration::from_secs(20);

/// What the driver remembers of an attempt in flight.
struct Flight {
    /// Whether an earlier driver began it, and this one has not yet seen it alive.
    inherited: bool,
    /// Whether its submission ended in an error, so that it may or may not have arrived.
    unanswered: bool,
    queued_for: Option<String>,
    heartbeat: Option<Heartbeat>,
    /// When it was last queued or its heartbeat last changed.
    heard: Instant,
    /// Why the driver is cancelling it.
    verdict: Option<Failure>,
    /// When it last did so.
    cancelled: Option<Instant>,
}

impl Flight {
    fn new(inherited: bool) -> Self {
        Self {
            inherited,
            unanswered: false,
            queued_for: None,
            heartbeat: None,
            heard: Instant::now(),
            verdict: None,
            cancelled: None,
        }
    }
}

pub(super) struct Driver<'a> {
    run: &'a mut Contents,
    executor: Box<dyn Executor>,
    schedule: Schedule,
    flights: HashMap<usize, Flight>,
    steering: &'a mut dyn Steering,
    /// Whether anything has happened since the steering last had nothing to add.
    has_news: bool,
    /// The records that have been announced, or that were there before this driver.
    known_records: HashSet<PathBuf>,
    /// Why every job is being ended.
    stopping: Option<String>,
    asked_to_stop: &'a dyn Fn() -> bool,
    /// Submissions that the scheduler has put off.
    submissions: BackOff,
    /// Since when they have been failing, for another reason than a full queue.
    outage_of_submissions: Option<Instant>,
    /// Whether the queue is known to hold no job of the run but those in flight.
    has_no_strays: bool,
    collected: Instant,
}

impl<'a> Driver<'a> {
    pub fn new(
        run: &'a mut Contents,
        executor: Box<dyn Executor>,
        schedule: Schedule,
        steering: &'a mut dyn Steering,
        asked_to_stop: &'a dyn Fn() -> bool,
    ) -> Self {
        let inherited = schedule.with_turn(Turn::InFlight).into_iter();
        let flights = inherited.map(|job| (job, Flight::new(true))).collect();
        let records = run.jobs.iter().flat_map(|job| job.dir.records());
        Self {
            known_records: records.map(|stored| stored.path).collect(),
            run,
            executor,
            schedule,
            flights,
            steering,
            has_news: true,
            stopping: None,
            asked_to_stop,
            submissions: BackOff::default(),
            outage_of_submissions: None,
            has_no_strays: false,
            collected: Instant::now(),
        }
    }

    pub fn work(mut self) -> Result<(), RunError> {
        let mut outage = BackOff::default();
        while !self.schedule.is_over() || self.may_ask_for_more() {
            match self.step() {
                Ok(()) => outage = BackOff::default(),
                Err(RunError::Executor(ExecutorError::Unreachable(why))) => {
                    if outage.fail() {
                        self.steering
                            .on_event(Event::Warning(&format!("{why}; trying again")));
                    }
                    let patience = if self.is_stopping() {
                        OUTAGE_WHILE_STOPPING
                    } else {
                        OUTAGE
                    };
                    if outage.lasted() > patience {
                        return Err(ExecutorError::Unreachable(why).into());
                    }
                }
                Err(error) => return Err(error),
            }
            let wake = Instant::now() + self.executor.poll_interval();
            let was_stopping = self.stopping.is_some();
            while (Instant::now() < wake || outage.is_waiting() && !was_stopping)
                && !self.schedule.is_over()
                && self.is_stopping() == was_stopping
            {
                thread::sleep(Duration::from_millis(50));
            }
        }
        Ok(())
    }

    fn is_stopping(&mut self) -> bool {
        if self.stopping.is_none() && (self.asked_to_stop)() {
            self.stopping = Some("the run was stopped".to_owned());
        }
        self.stopping.is_some()
    }

    fn step(&mut self) -> Result<(), RunError> {
        // Before anything that reads or writes, and may fail.
        self.cancel_all_if_stopping()?;
        self.adopt()?;
        self.poll()?;
        self.steer()?;
        while !self.is_stopping() && !self.submissions.is_waiting() {
            let Some(job) = self.schedule.next() else {
                break;
            };
            self.submit(job)?;
        }
        self.cancel_all_if_stopping()?;
        if let Some(why) = self.stopping.clone() {
            self.skip(self.schedule.with_turn(Turn::Waiting), &why)?;
        }
        Ok(())
    }

    /// Why a job ends, if it ends because all do.
    fn reason_to_stop(&mut self) -> Option<Failure> {
        self.is_stopping();
        Some(Failure::new(Blame::Cancelled, self.stopping.as_ref()?))
    }

    fn cancel_all_if_stopping(&mut self) -> Result<(), RunError> {
        let all = self.tickets().into_iter().map(|(job, _)| job).collect();
        self.reason_to_stop()
            .map_or(Ok(()), |why| self.cancel(all, &why))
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

    fn may_ask_for_more(&self) -> bool {
        self.has_news && self.stopping.is_none() && self.steering.adds_jobs()
    }
}
