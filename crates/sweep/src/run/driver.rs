//! The loop that submits jobs, watches them and writes down every change before acting on it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use infersweep_source::write_whole;

use super::back_off::BackOff;
use super::contents::Contents;
use super::ending::{self, Ending};
use super::schedule::{CanaryRank, Consequence, Entry, Schedule, Turn};
use super::stopping::RunProcesses;
use super::{Event, Room, RunError, Steering};
use crate::executor::{Executor, Observed};
use crate::job::{Guest, Heartbeat, Orders};
use crate::sharing::StartKey;
use crate::{Blame, ExecutorError, Failure, Phase, State, StoreError, Ticket};

/// How long a scheduler may stay silent, as it does while it restarts.
const OUTAGE: Duration = Duration::from_secs(600);
/// The same while stopping, when a person is waiting.
const OUTAGE_WHILE_STOPPING: Duration = Duration::from_secs(20);
/// How long a cancelled job may live on before it is cancelled again. `scancel` can exit with 0 and
/// have no effect.
const CANCEL_EVERY: Duration = Duration::from_secs(5);
/// How often the report is brought up to date while jobs end.
const COLLECT_EVERY: Duration = Duration::from_secs(30);

/// The file that stands in for the logs of a guest.
const SHARED_NOTE: &str = "shared.txt";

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

    /// Whether the start of `host` has served all its jobs and waits for more.
    fn is_idle(&self, host: usize) -> bool {
        let beat = self.flights.get(&host).and_then(|it| it.heartbeat.as_ref());
        beat.is_some_and(|beat| beat.activity.phase == Phase::Idle)
            && self.run.jobs[host].state.orders.expects_more
            && self.run.served_by(host) == [host]
    }

    /// Asks the steering for jobs while there is room, and lets go of the engines that get none.
    fn steer(&mut self) -> Result<(), RunError> {
        let mut idle = self.schedule.with_turn(Turn::InFlight);
        idle.retain(|&host| self.is_idle(host));
        self.has_news |= !idle.is_empty();
        while self.may_ask_for_more() {
            let free = self.schedule.free_places();
            if free == 0 && idle.is_empty() {
                break;
            }
            let room = Room {
                free,
                idle: idle
                    .iter()
                    .map(|&host| &self.run.jobs[host].spec.job)
                    .collect(),
                gpu_time: (0..self.run.jobs.len())
                    .map(|job| self.run.gpu_time(job))
                    .sum(),
                held: (self.run.jobs.iter().enumerate())
                    .map(|(index, job)| (job.spec.name.as_str(), self.run.spent(index)))
                    .collect(),
            };
            let Some(plan) = self
                .steering
                .more(&room)
                .filter(|plan| !plan.jobs.is_empty())
            else {
                self.has_news = false;
                break;
            };
            for job in self.run.append(plan.jobs)? {
                self.schedule.push(admit(self.run, job, false)?);
                let spec = &self.run.jobs[job].spec;
                self.steering.on_event(Event::Added {
                    job: &spec.name,
                    row: &spec.job,
                });
                self.announce_records(job);
            }
            let mut still_idle = Vec::new();
            for host in idle {
                // The simulator is given an eval's answers only when it starts.
                let mut guests = self.schedule.guests_for(host);
                guests.retain(|&job| self.run.jobs[job].spec.eval.is_none());
                if guests.is_empty() {
                    still_idle.push(host);
                } else {
                    self.invite(host, guests)?;
                    self.run.jobs[host].save()?;
                }
            }
            idle = still_idle;
            // Jobs that wait for a place get that of idle engines.
            if self.schedule.free_places() == 0
                && !self.schedule.with_turn(Turn::Waiting).is_empty()
            {
                break;
            }
        }
        for host in idle {
            self.run.jobs[host].state.orders.expects_more = false;
            self.run.jobs[host].save()?;
        }
        Ok(())
    }

    /// Counts another attempt at `job`, and gives it an empty log folder.
    fn begin(&mut self, job: usize, host: Option<String>) -> Result<(), StoreError> {
        let stored = &mut self.run.jobs[job];
        stored.state.attempts += 1;
        (stored.state.host, stored.state.orders) = (host, Orders::default());
        let rotated = stored.dir.rotate_logs(stored.state.attempts);
        rotated.map_err(StoreError::io(stored.dir.path()))
    }

    /// Has the start of `host` serve `guests` too, once its state is saved.
    fn invite(&mut self, host: usize, guests: Vec<usize>) -> Result<(), StoreError> {
        let name = self.run.jobs[host].spec.name.clone();
        for guest in guests {
            self.begin(guest, Some(name.clone()))?;
            let stored = &mut self.run.jobs[guest];
            let note = format!(
                "This job shared the engines of {name}. Their logs are in ../../{name}/logs.\n"
            );
            write_whole(stored.dir.logs().join(SHARED_NOTE), note)?;
            stored.set(State::Submitting)?;
            let (job, attempt) = (stored.spec.name.clone(), stored.state.attempts);
            // A submission that is being repeated has said so before.
            if !self.submissions.is_failing() {
                self.steering.on_event(Event::Sharing {
                    job: &job,
                    host: &name,
                });
            }
            self.run.jobs[host]
                .state
                .orders
                .guests
                .push(Guest { job, attempt });
            self.schedule.set_turn(guest, Turn::Guest);
        }
        Ok(())
    }

    fn submit(&mut self, job: usize) -> Result<(), RunError> {
        self.stop_strays(job)?;
        self.begin(job, None)?;
        while self.executor.was_submitted(&self.run.attempt(job)) {
            self.run.jobs[job].state.attempts += 1;
        }
        self.invite(job, self.schedule.guests_for(job))?;
        let stored = &mut self.run.jobs[job];
        let takes_points = stored.spec.eval.is_none() && StartKey::of(&stored.spec).is_some();
        stored.state.orders.expects_more = takes_points && self.steering.adds_jobs();
        stored.state.orders.fail_fast = self.schedule.rules().fail_fast;
        stored.set(State::Submitting)?;
        self.schedule.set_turn(job, Turn::InFlight);
        self.flights.insert(job, Flight::new(false));
        match self.executor.submit(&self.run.attempt(job)) {
            Ok(ticket) => {
                (self.submissions, self.outage_of_submissions) = Default::default();
                self.run.jobs[job].set(State::Submitted {
                    ticket: ticket.clone(),
                })?;
                let ticket = Some(&ticket).filter(|_| !self.run.is_local());
                self.steering.on_event(Event::Submitted {
                    job: &self.run.jobs[job].spec.name,
                    ticket,
                });
                Ok(())
            }
            Err(ExecutorError::Refused(why)) => {
                self.end(job, Some(Failure::new(Blame::Recipe, why)))
            }
            Err(ExecutorError::QueueFull(_)) => {
                self.outage_of_submissions = None;
                if self.submissions.fail() {
                    self.steering.on_event(Event::Queued {
                        job: &self.run.jobs[job].spec.name,
                        reason: "not yet submitted, since the limit on submitted jobs is reached",
                    });
                }
                for served in self.run.served_by(job) {
                    self.run.jobs[served].state.attempts -= 1;
                }
                Ok(self.withdraw(job)?)
            }
            // It stays `Submitting`, and the next step finds out whether it arrived.
            Err(ExecutorError::Unreachable(why)) => {
                if self.submissions.fail() {
                    self.steering
                        .on_event(Event::Warning(&format!("{why}; trying again")));
                }
                // While other jobs run, they need watching anyway.
                if self
                    .outage_of_submissions
                    .get_or_insert_with(Instant::now)
                    .elapsed()
                    > OUTAGE
                    && self.flights.len() == 1
                {
                    return Err(RunError::NotSubmitted(why));
                }
                self.flights
                    .entry(job)
                    .and_modify(|flight| flight.unanswered = true);
                Ok(())
            }
        }
    }

    /// Ends the run's Slurm jobs that no state speaks of, so that two never work in one folder. Only
    /// an earlier driver or an earlier attempt at `job` can have left one.
    fn stop_strays(&mut self, job: usize) -> Result<(), RunError> {
        if self.run.is_local() || self.has_no_strays && self.run.jobs[job].state.attempts == 0 {
            return Ok(());
        }
        let tags: Vec<_> = self
            .flights
            .keys()
            .map(|&job| self.run.attempt(job).tag)
            .collect();
        if RunProcesses::new(&self.run.path, Some(&self.run.manifest)).stop(&tags)? > 0 {
            let warning = "cancelled a Slurm job of this run that its files did not know of";
            self.steering.on_event(Event::Warning(warning));
        }
        self.has_no_strays = true;
        Ok(())
    }

    /// Lets a job that never reached the scheduler wait again, with its guests.
    fn withdraw(&mut self, host: usize) -> Result<(), StoreError> {
        self.flights.remove(&host);
        for job in self.run.served_by(host) {
            let stored = &mut self.run.jobs[job];
            let _ = fs::remove_file(stored.dir.logs().join(SHARED_NOTE));
            stored.state.host = None;
            stored.set(State::Pending)?;
            self.schedule.set_turn(job, Turn::Waiting);
        }
        Ok(())
    }

    fn adopt(&mut self) -> Result<(), RunError> {
        for job in self.schedule.with_turn(Turn::InFlight) {
            if self.run.jobs[job].state.state != State::Submitting {
                continue;
            }
            let unanswered = self.flights.get(&job).is_some_and(|it| it.unanswered);
            match self.executor.adopt(&self.run.attempt(job))? {
                Some(ticket) => {
                    self.flights.insert(job, Flight::new(true));
                    (self.submissions, self.outage_of_submissions) = Default::default();
                    self.run.jobs[job].set(State::Submitted { ticket })?;
                }
                None if unanswered => self.withdraw(job)?,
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
            self.steering.on_event(Event::Adopted { job: name, ticket });
        }
        if let Some(reason) = queued_for {
            if flight.queued_for.as_ref() != Some(&reason) {
                self.steering.on_event(Event::Queued {
                    job: name,
                    reason: &reason,
                });
            }
            (flight.queued_for, flight.heard) = (Some(reason), Instant::now());
        } else if let Some(beat) = stored.heartbeat()
            && flight.heartbeat.as_ref() != Some(&beat)
        {
            let old = flight.heartbeat.replace(beat.clone());
            flight.heard = Instant::now();
            let new_stage = old.is_none_or(|old| !old.same_stage(&beat));
            // An idle start may have served a short job between two heartbeats.
            if new_stage || beat.activity.phase == Phase::Idle {
                self.catch_up(job)?;
            }
            // After its last guest has ended, what a start does is its host's business again.
            let served = self.run.served_at(job, Some(&beat));
            let is_served = |&it: &usize| self.run.jobs[it].spec.name == served;
            let served = self
                .run
                .served_by(job)
                .into_iter()
                .find(is_served)
                .unwrap_or(job);
            self.steering.on_event(Event::Spent {
                job: &self.run.jobs[served].spec.name,
                gpu_time: self.run.gpu_time(served),
            });
            self.steering.on_event(Event::Progress {
                job: &self.run.jobs[served].spec.name,
                activity: beat.activity,
                new_stage,
            });
            return Ok(());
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

    /// Cancels those of `jobs` that have not been cancelled just now. The first reason stands.
    fn cancel(&mut self, mut jobs: Vec<usize>, why: &Failure) -> Result<(), RunError> {
        jobs.retain(|job| {
            self.flights
                .get(job)
                .is_some_and(|it| it.cancelled.is_none_or(|at| at.elapsed() > CANCEL_EVERY))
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
            self.flights.entry(job).and_modify(|flight| {
                flight.verdict.get_or_insert_with(|| why.clone());
                flight.cancelled = Some(Instant::now());
            });
        }
        Ok(())
    }

    /// Announces what the start of `host` has measured, and ends the guests that it is done with.
    fn catch_up(&mut self, host: usize) -> Result<(), RunError> {
        // Outcomes are read first: a job's records are all there by the time that it has one.
        let ended = ending::of_guests(self.run, host)?;
        for job in self.run.served_by(host) {
            self.announce_records(job);
        }
        ended
            .into_iter()
            .try_for_each(|ending| self.settle(ending, false))
    }

    fn announce_records(&mut self, job: usize) {
        let stored = &self.run.jobs[job];
        for new in stored.dir.records() {
            if self.known_records.insert(new.path) {
                let (job, record) = (&stored.spec.name, &new.record);
                self.steering.on_event(Event::Measured { job, record });
                self.has_news = true;
            }
        }
        if !stored.spec.finished(&stored.dir).is_empty() {
            self.schedule.note_result(job);
        }
    }

    /// Ends a submitted job, and with it the guests that it has left.
    fn end(&mut self, host: usize, seen: Option<Failure>) -> Result<(), RunError> {
        let flight = self
            .flights
            .remove(&host)
            .unwrap_or_else(|| Flight::new(false));
        self.submissions.stop_waiting();
        // On a request to stop, a job may be cancelled before this loop has come to it.
        let was_cancelled = seen.as_ref().is_some_and(Failure::is_interruption);
        let stopped = self.reason_to_stop().filter(|_| was_cancelled);
        let endings = ending::of_start(self.run, host, flight.verdict.or(stopped).or(seen))?;
        for ending in &endings {
            self.announce_records(ending.job);
        }
        // Jobs that wait again come first, so that a failed canary takes them with it.
        let (waiting, ended): (Vec<_>, Vec<_>) = endings
            .into_iter()
            .partition(|it| it.state == State::Pending);
        waiting
            .into_iter()
            .chain(ended)
            .try_for_each(|ending| self.settle(ending, flight.inherited))
    }

    /// `unwatched` says that the attempt ended while no driver watched it.
    fn settle(&mut self, ending: Ending, unwatched: bool) -> Result<(), RunError> {
        let Ending {
            job,
            state,
            warnings,
            elapsed,
        } = ending;
        let stored = &mut self.run.jobs[job];
        let name = stored.spec.name.clone();
        for warning in warnings {
            self.steering
                .on_event(Event::Warning(&format!("{name}: {warning}")));
        }
        stored.state.spent += elapsed;
        self.has_news = true;
        if state == State::Pending {
            self.schedule.set_turn(job, Turn::Waiting);
            return Ok(stored.set(state)?);
        }
        let consequence = match state.failure().filter(|_| self.stopping.is_none()) {
            // Resuming gives another turn to what failed or was cut off while nothing watched.
            Some(_) if unwatched => {
                self.schedule.set_turn(job, Turn::Waiting);
                Consequence::Retry
            }
            Some(failure) => self.schedule.fail(job, failure),
            None => {
                self.schedule.set_turn(job, Turn::Over);
                Consequence::Skip(Vec::new())
            }
        };
        if let (Consequence::Retry, Some(failure)) = (&consequence, state.failure()) {
            self.steering.on_event(Event::Retrying {
                job: &name,
                failure,
            });
            return Ok(stored.set(State::Pending)?);
        }
        stored.set(state)?;
        self.steering.on_event(Event::Ended {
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
            self.steering.on_event(Event::Ended {
                job: &stored.spec.name,
                failure: Some(&failure),
            });
        }
        Ok(())
    }
}

/// Gives a job that lacks a result another turn, unless the run is only being cancelled.
pub(super) fn admit(run: &mut Contents, index: usize, stopping: bool) -> Result<Entry, StoreError> {
    let has_host = run.host_of(index).is_some();
    let job = &mut run.jobs[index];
    let missing = job.spec.missing(&job.dir).len();
    let turn = match &job.state.state {
        State::Submitting if has_host => Turn::Guest,
        State::Submitting | State::Submitted { .. } if job.state.host.is_none() => Turn::InFlight,
        State::Finished | State::Failed(_) if stopping => Turn::Over,
        // To a search, a set-up that fails is a finding.
        State::Failed(why) if job.spec.candidate.is_some() && why.is_of_the_job() => Turn::Over,
        // Nothing is left to measure, but a threshold may have changed.
        _ if missing == 0 => {
            let verdict = crate::job::judge(&job.spec, &job.dir);
            job.set(verdict.map_or_else(State::Failed, |()| State::Finished))?;
            Turn::Over
        }
        State::Pending => Turn::Waiting,
        _ => {
            job.set(State::Pending)?;
            Turn::Waiting
        }
    };
    Ok(Entry {
        config: job.spec.job.config.clone(),
        rank: CanaryRank {
            is_eval: job.spec.points.is_empty(),
            nodes: job.spec.nodes(),
        },
        priority: job.spec.priority,
        start: StartKey::of(&job.spec),
        turn,
        has_result: missing < job.spec.concurrencies().len(),
    })
}
