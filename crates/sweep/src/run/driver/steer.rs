//! Taking more jobs from the run's steering.

use super::Driver;
use crate::Phase;
use crate::run::admit::admit;
use crate::run::schedule::Turn;
use crate::run::{Event, Room, RunError};

impl Driver<'_> {
    /// Whether the start of `host` has served all its jobs and waits for more.
    fn is_idle(&self, host: usize) -> bool {
        let beat = self.flights.get(&host).and_then(|it| it.heartbeat.as_ref());
        beat.is_some_and(|beat| beat.activity.phase == Phase::Idle)
            && self.run.jobs[host].state.orders.expects_more
            && self.run.served_by(host) == [host]
    }

    /// Asks the steering for jobs while there is room, and lets go of the engines that get none.
    pub(super) fn steer(&mut self) -> Result<(), RunError> {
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
}
