//! The jobs that one submission serves: the submitted job, which is the host, and then its guests.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Instant;

use super::progress::{ServedJob, locked};
use super::serving::Notes;
use super::{JobDir, JobSpec, JobState, Orders, Outcome, eval};
use crate::{Blame, Failure, StoreError, listed, store};

/// An attempt at one of the jobs.
pub(super) struct Member {
    pub spec: JobSpec,
    pub dir: JobDir,
    pub attempt: u32,
    pub notes: Mutex<Notes>,
    failure: Option<Failure>,
    /// Set when another start of its engines would not help it.
    pub is_over: bool,
}

impl Member {
    fn read(dir: JobDir, attempt: u32) -> Result<Self, StoreError> {
        Ok(Self {
            spec: JobSpec::read(&dir)?,
            dir,
            attempt,
            notes: Mutex::default(),
            failure: None,
            is_over: false,
        })
    }

    /// How many of its concurrencies have had their try.
    pub fn tried(&self) -> usize {
        locked(&self.notes).tried.len()
    }

    /// Adds to what went wrong. The last failure says whose fault it is that the job ended.
    pub fn fail(&mut self, mut failure: Failure) {
        if let Some(earlier) = self.failure.take() {
            failure.message = format!("{}\n{}", earlier.message, failure.message);
        }
        self.failure = Some(failure);
    }

    fn has_work(&self) -> bool {
        let is_untried = |conc: &u32| !locked(&self.notes).tried.contains(conc);
        !self.is_over && self.spec.missing(&self.dir).iter().any(is_untried)
    }

    fn verdict(&self) -> Result<(), Failure> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let missing = self.spec.missing_points(&self.dir);
        if !missing.is_empty() {
            let message = format!("no result at concurrency {}", listed(missing));
            return Err(Failure::new(Blame::Result, message));
        }
        eval::judge(&self.spec, &self.dir)
    }
}

pub(super) struct Queue {
    pub host: JobDir,
    pub attempt: u32,
    pub orders: Orders,
    /// The jobs that have no outcome yet. The first is being served.
    pub members: VecDeque<Member>,
    /// When the first member's turn came.
    began: Instant,
    /// How many results this submission has yielded for the jobs that have their outcome.
    results: usize,
    /// The first failure of any of the jobs.
    pub failure: Option<Failure>,
}

impl Queue {
    pub fn open(host: JobDir, attempt: u32) -> Result<Self, StoreError> {
        let mut queue = Self {
            members: [Member::read(host.clone(), attempt)?].into(),
            host,
            attempt,
            orders: Orders::default(),
            began: Instant::now(),
            results: 0,
            failure: None,
        };
        queue.read_orders()?;
        Ok(queue)
    }

    /// Takes in the guests that the driver has added.
    pub fn read_orders(&mut self) -> Result<(), StoreError> {
        let state = JobState::read(&self.host)?;
        if state.attempts != self.attempt {
            self.orders.expects_more = false;
            return Ok(());
        }
        for guest in state.orders.guests.iter().skip(self.orders.guests.len()) {
            let dir = self.host.sibling(&guest.job);
            self.members.push_back(Member::read(dir, guest.attempt)?);
        }
        self.orders = state.orders;
        Ok(())
    }

    /// Whether any of the jobs has a result.
    pub fn has_results(&self) -> bool {
        let has_some = |member: &Member| !member.spec.finished(&member.dir).is_empty();
        self.results > 0 || self.members.front().is_some_and(has_some)
    }

    /// The job that is being served, for the heartbeat.
    pub fn served(&self) -> ServedJob {
        let guest = self.members.front().filter(|it| it.dir != self.host);
        ServedJob {
            guest: guest.map(|guest| guest.spec.name.clone()),
            began: self.began,
        }
    }

    /// Writes the outcome of each job at the front that has nothing left to try. Returns whether a
    /// job with work is now first.
    pub fn advance(&mut self) -> Result<bool, StoreError> {
        while let Some(member) = self.members.front() {
            if member.has_work() && !(self.orders.fail_fast && member.failure.is_some()) {
                return Ok(true);
            }
            self.conclude_first()?;
        }
        Ok(false)
    }

    /// Ends the first job with `failure`.
    pub fn fail_first(&mut self, failure: Failure) -> Result<(), StoreError> {
        if let Some(member) = self.members.front_mut() {
            member.fail(failure);
        }
        self.conclude_first()
    }

    /// Ends every job, since their engines do not start.
    pub fn fail_all(&mut self, failure: Failure) -> Result<(), StoreError> {
        let first = self.members.front().map(|first| first.spec.name.clone());
        let shared = format!(
            "the engines that it shares with {} did not start",
            first.unwrap_or_default()
        );
        let shared = Failure::new(failure.blame, shared);
        self.fail_first(failure)?;
        while !self.members.is_empty() {
            self.fail_first(shared.clone())?;
        }
        Ok(())
    }

    fn conclude_first(&mut self) -> Result<(), StoreError> {
        let Some(member) = self.members.pop_front() else {
            return Ok(());
        };
        let outcome = Outcome {
            attempt: member.attempt,
            failure: member.verdict().err(),
            warnings: std::mem::take(&mut locked(&member.notes).warnings),
            elapsed: std::mem::replace(&mut self.began, Instant::now()).elapsed(),
            concurrencies: Some(member.spec.concurrencies().to_vec()),
        };
        // A node that the scheduler has given up may still run this, beside a later attempt.
        if JobState::read(&member.dir)?.attempts <= member.attempt {
            store::write(&member.dir.outcome(), &outcome)?;
        }
        self.results += member.spec.finished(&member.dir).len();
        if outcome.failure.is_some() && self.orders.fail_fast {
            self.members.clear();
            self.orders.expects_more = false;
        }
        self.failure = self.failure.take().or(outcome.failure);
        Ok(())
    }
}
