//! Watching the jobs in flight, and cancelling them.

use std::time::{Duration, Instant};

use super::Driver;
use crate::executor::Observed;
use crate::job::Heartbeat;
use crate::run::{Event, RunError};
use crate::{Blame, Failure, Phase, Ticket};

/// How long a cancelled job may live on before it is cancelled again. `scancel` can exit with 0 and
/// have no effect.
const CANCEL_EVERY: Duration = Duration::from_secs(5);

impl Driver<'_> {
    pub(super) fn poll(&mut self) -> Result<(), RunError> {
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
    pub(super) fn cancel(&mut self, mut jobs: Vec<usize>, why: &Failure) -> Result<(), RunError> {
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
}
