//! Handing jobs to the executor, and finding those whose submission was cut off.

use std::fs;
use std::time::Instant;

use infersweep_source::write_whole;

use super::{Driver, Flight, OUTAGE};
use crate::job::{Guest, Orders};
use crate::run::schedule::Turn;
use crate::run::stopping::RunProcesses;
use crate::run::{Event, RunError};
use crate::sharing::StartKey;
use crate::{Blame, ExecutorError, Failure, State, StoreError};

/// The file that stands in for the logs of a guest.
const SHARED_NOTE: &str = "shared.txt";

impl Driver<'_> {
    /// Counts another attempt at `job`, and gives it an empty log folder.
    fn begin(&mut self, job: usize, host: Option<String>) -> Result<(), StoreError> {
        let stored = &mut self.run.jobs[job];
        stored.state.attempts += 1;
        (stored.state.host, stored.state.orders) = (host, Orders::default());
        let rotated = stored.dir.rotate_logs(stored.state.attempts);
        rotated.map_err(StoreError::io(stored.dir.path()))
    }

    /// Has the start of `host` serve `guests` too, once its state is saved.
    pub(super) fn invite(&mut self, host: usize, guests: Vec<usize>) -> Result<(), StoreError> {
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

    pub(super) fn submit(&mut self, job: usize) -> Result<(), RunError> {
        self.stop_strays(job)?;
        self.begin(job, None)?;
        while self.executor.was_submitted(&self.run.attempt(job)) {
            self.run.jobs[job].state.attempts += 1;
        }
        self.invite(job, self.schedule.guests_for(job))?;
        let stored = &mut self.run.jobs[job];
        let takes_points = stored.spec.eval.is_none() && StartKey::of(&stored.spec).is_some();
        stored.state.orders.expects_more = takes_points && self.steering.adds_jobs();
        stored.state.orders.fail_fast = self.schedule.rules.fail_fast;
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

    pub(super) fn adopt(&mut self) -> Result<(), RunError> {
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
}
