//! Which job starts next. Pure, so that it is tested without a process or a scheduler.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use crate::sharing::StartKey;
use crate::{Blame, Failure};

/// The rules of a run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rules {
    pub in_flight: usize,
    pub canary: bool,
    pub fail_fast: bool,
}

/// What scheduling needs to know of a job.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub config: String,
    pub rank: CanaryRank,
    /// Higher is sooner.
    pub priority: i64,
    /// `None` if it needs a start of its own.
    pub start: Option<StartKey>,
    pub turn: Turn,
    /// Whether it has yielded any result, which shows that its config can run.
    pub has_result: bool,
    /// Further tries after a fault of the cluster.
    pub retries_left: u32,
}

/// The lowest job of a config is its canary: one with points before an eval, and then the smallest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CanaryRank {
    pub is_eval: bool,
    pub nodes: u32,
}

/// What the jobs of one config have shown so far.
#[derive(Clone, Copy, Default)]
struct ConfigProgress {
    has_result: bool,
    is_under_way: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Waiting,
    /// It was submitted.
    InFlight,
    /// The start of a job in flight serves it.
    Guest,
    Over,
}

/// What follows from the failure of a job.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Consequence {
    Retry,
    /// These waiting jobs are not worth starting.
    Skip(Vec<usize>),
    StopAll,
}

pub(super) struct Schedule {
    pub rules: Rules,
    jobs: Vec<Entry>,
}

impl Schedule {
    pub fn new(rules: Rules, jobs: Vec<Entry>) -> Self {
        Self { rules, jobs }
    }

    pub fn with_turn(&self, turn: Turn) -> Vec<usize> {
        (0..self.jobs.len())
            .filter(|&job| self.jobs[job].turn == turn)
            .collect()
    }

    pub fn is_over(&self) -> bool {
        self.jobs.iter().all(|job| job.turn == Turn::Over)
    }

    pub fn set_turn(&mut self, job: usize, turn: Turn) {
        self.jobs[job].turn = turn;
    }

    pub fn push(&mut self, job: Entry) {
        self.jobs.push(job);
    }

    pub fn note_result(&mut self, job: usize) {
        self.jobs[job].has_result = true;
    }

    /// How many more jobs could be in flight, beyond those that wait.
    pub fn free_places(&self) -> usize {
        let taken = self.with_turn(Turn::InFlight).len() + self.with_turn(Turn::Waiting).len();
        self.rules.in_flight.saturating_sub(taken)
    }

    /// The waiting jobs that the start of `host` can serve too, evals last.
    pub fn guests_for(&self, host: usize) -> Vec<usize> {
        let start = &self.jobs[host].start;
        let mut guests = self.with_turn(Turn::Waiting);
        guests.retain(|&job| job != host && start.is_some() && self.jobs[job].start == *start);
        guests.sort_by_key(|&job| self.jobs[job].rank.is_eval);
        guests
    }

    /// The job to start now, if any may.
    pub fn next(&self) -> Option<usize> {
        if self.with_turn(Turn::InFlight).len() >= self.rules.in_flight {
            return None;
        }
        let waiting = self.with_turn(Turn::Waiting);
        let urgency = |&job: &usize| Reverse(self.jobs[job].priority);
        if !self.rules.canary {
            return waiting.into_iter().min_by_key(urgency);
        }
        let mut configs: HashMap<&str, ConfigProgress> = HashMap::new();
        for job in &self.jobs {
            let config = configs.entry(&job.config).or_default();
            config.has_result |= job.has_result;
            config.is_under_way |= matches!(job.turn, Turn::InFlight | Turn::Guest);
        }
        let config = |job: usize| configs[self.jobs[job].config.as_str()];
        let needs_canary = |&job: &usize| !config(job).has_result && !config(job).is_under_way;
        let mut canaries: Vec<_> = waiting.iter().copied().filter(needs_canary).collect();
        canaries.sort_by_key(|&job| self.jobs[job].rank);
        let mut seen = HashSet::new();
        canaries.retain(|&job| seen.insert(&self.jobs[job].config));
        let others = waiting
            .iter()
            .copied()
            .filter(|&job| config(job).has_result);
        canaries.into_iter().chain(others).min_by_key(urgency)
    }

    /// Takes note that `job` failed.
    pub fn fail(&mut self, job: usize, failure: &Failure) -> Consequence {
        if failure.blame == Blame::Cluster && self.jobs[job].retries_left > 0 {
            self.jobs[job].retries_left -= 1;
            self.jobs[job].turn = Turn::Waiting;
            return Consequence::Retry;
        }
        self.jobs[job].turn = Turn::Over;
        if self.rules.fail_fast {
            return Consequence::StopAll;
        }
        let same_config = |other: &Entry| other.config == self.jobs[job].config;
        let config_cannot_run = self.rules.canary
            && failure.is_of_the_job()
            && !self
                .jobs
                .iter()
                .any(|other| same_config(other) && other.has_result);
        let mut skipped = self.with_turn(Turn::Waiting);
        skipped.retain(|&other| config_cannot_run && same_config(&self.jobs[other]));
        Consequence::Skip(skipped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: Rules = Rules {
        in_flight: 3,
        canary: true,
        fail_fast: false,
    };

    fn schedule(rules: Rules) -> Schedule {
        let jobs =
            [("a", 9), ("a", 2), ("a", 4), ("a", 5), ("b", 8)].map(|(config, nodes)| Entry {
                config: config.to_owned(),
                rank: CanaryRank {
                    is_eval: false,
                    nodes,
                },
                start: None,
                priority: 0,
                turn: Turn::Waiting,
                has_result: false,
                retries_left: 1,
            });
        Schedule::new(rules, jobs.into())
    }

    fn start_all(schedule: &mut Schedule) -> Vec<usize> {
        let start = || {
            schedule
                .next()
                .inspect(|&job| schedule.set_turn(job, Turn::InFlight))
        };
        std::iter::from_fn(start).collect()
    }

    fn failure(blame: Blame) -> Failure {
        Failure::new(blame, "")
    }

    #[test]
    fn each_config_sends_its_cheapest_job_first_and_the_rest_after_a_result() {
        let mut schedule = schedule(RULES);
        assert_eq!(start_all(&mut schedule), [1, 4]);
        schedule.note_result(1);
        assert_eq!(start_all(&mut schedule), [0], "three may be in flight");
        schedule.set_turn(4, Turn::Over);
        assert_eq!(start_all(&mut schedule), [2]);
    }

    #[test]
    fn a_higher_priority_starts_sooner_but_not_before_its_canary() {
        for (canary, order) in [(true, [4, 1].as_slice()), (false, &[0, 4, 1])] {
            let mut schedule = schedule(Rules { canary, ..RULES });
            (schedule.jobs[0].priority, schedule.jobs[4].priority) = (2, 1);
            assert_eq!(start_all(&mut schedule), order);
        }
    }

    #[test]
    fn a_dead_canary_takes_only_its_own_config_with_it() {
        let mut schedule = schedule(Rules {
            in_flight: 1,
            ..RULES
        });
        assert_eq!(start_all(&mut schedule), [1]);
        assert_eq!(
            schedule.fail(1, &failure(Blame::Recipe)),
            Consequence::Skip(vec![0, 2, 3])
        );
    }

    #[test]
    fn only_faults_of_the_cluster_are_retried_and_only_so_often() {
        let mut schedule = schedule(Rules {
            canary: false,
            ..RULES
        });
        assert_eq!(start_all(&mut schedule), [0, 1, 2]);
        assert_eq!(
            schedule.fail(0, &failure(Blame::Cluster)),
            Consequence::Retry
        );
        assert_eq!(start_all(&mut schedule), [0]);
        for (job, blame) in [
            (0, Blame::Cluster),
            (1, Blame::Recipe),
            (2, Blame::Cancelled),
        ] {
            assert_eq!(
                schedule.fail(job, &failure(blame)),
                Consequence::Skip(vec![])
            );
        }
        assert_eq!(start_all(&mut schedule), [3, 4]);
    }

    #[test]
    fn fail_fast_stops_everything_once_retries_are_spent() {
        let mut schedule = schedule(Rules {
            fail_fast: true,
            ..RULES
        });
        assert_eq!(
            schedule.fail(1, &failure(Blame::Cluster)),
            Consequence::Retry
        );
        assert_eq!(
            schedule.fail(1, &failure(Blame::Cluster)),
            Consequence::StopAll
        );
    }
}
