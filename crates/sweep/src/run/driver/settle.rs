//! Announcing results, and what follows when a job ends: a retry, or the end of other jobs.

use std::time::{Duration, Instant};

use super::{Driver, Flight};
use crate::run::ending::{self, Ending};
use crate::run::schedule::{Consequence, Turn};
use crate::run::{Event, RunError};
use crate::{Blame, Failure, State};

/// How often the report is brought up to date while jobs end.
const COLLECT_EVERY: Duration = Duration::from_secs(30);

impl Driver<'_> {
    /// Announces what the start of `host` has measured, and ends the guests that it is done with.
    pub(super) fn catch_up(&mut self, host: usize) -> Result<(), RunError> {
        // Outcomes are read first: a job's records are all there by the time that it has one.
        let ended = ending::of_guests(self.run, host)?;
        for job in self.run.served_by(host) {
            self.announce_records(job);
        }
        ended
            .into_iter()
            .try_for_each(|ending| self.settle(ending, false))
    }

    pub(super) fn announce_records(&mut self, job: usize) {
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
    pub(super) fn end(&mut self, host: usize, seen: Option<Failure>) -> Result<(), RunError> {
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

    pub(super) fn skip(&mut self, jobs: Vec<usize>, why: &str) -> Result<(), RunError> {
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
