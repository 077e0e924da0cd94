//! A job whose processes are ready, as the code that measures it sees it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::thread;
use std::time::{Duration, Instant};

use infersweep_launch::supervise::Supervisor;
use infersweep_results::{NodeSamples, Provenance, Setup};
use jiff::Timestamp;

use super::progress::{Monitor, locked};
use super::{JobDir, JobSpec};
use crate::failure::Blamed;
use crate::{Blame, Failure};

/// What an attempt at a job remembers from one start of its engines to the next.
#[derive(Default)]
pub(super) struct Notes {
    pub warnings: Vec<String>,
    /// The concurrencies that have had their try.
    pub tried: BTreeSet<u32>,
}

/// What is known of engines that have become ready.
pub(super) struct Ready {
    pub startup: Duration,
    pub engine_version: Option<String>,
    /// The concurrency of each load that they have had, in order.
    pub loads: Mutex<Vec<u32>>,
    /// How many prompts they have had, so that the next point takes other rows of a file.
    pub prompts_sent: AtomicU64,
}

pub(super) struct Serving<'a> {
    pub spec: &'a JobSpec,
    pub dir: &'a JobDir,
    pub setup: Setup,
    pub supervisor: &'a Supervisor,
    pub monitor: &'a Monitor,
    pub power: &'a [NodeSamples],
    pub ready: &'a Ready,
    pub notes: &'a Mutex<Notes>,
    /// When the work at the present concurrency began.
    pub point_began: Mutex<Instant>,
}

impl Serving<'_> {
    /// Where its requests go.
    pub fn server(&self) -> Result<infersweep_openai::Server, Failure> {
        self.spec.access(self.supervisor.endpoint()).server()
    }

    pub fn warn(&self, warning: String) {
        locked(self.notes).warnings.push(warning);
    }

    /// Fails if a process has died or the job was told to stop. Call it before keeping a result.
    pub fn proceed(&self) -> Result<(), Failure> {
        self.monitor
            .halted()
            .map_or_else(|| Ok(self.supervisor.check()?), Err)
    }

    /// Fails if the load generator rejects what it measured, or if a process has died meanwhile.
    pub fn accept(&self, verdict: Result<(), impl Display>) -> Result<(), Failure> {
        if verdict.is_err() {
            // Streams break a moment before their server is seen to have died, the real cause.
            thread::sleep(Duration::from_millis(500));
        }
        self.proceed()?;
        verdict.blame(Blame::Result)
    }

    /// How many earlier points on these engines had this concurrency. Such a point may have sent
    /// the same prompts, which the prefix cache would remember.
    pub fn earlier_loads_at(&self, conc: u32) -> u64 {
        locked(&self.ready.loads)
            .iter()
            .filter(|&&it| it == conc)
            .count() as u64
    }

    /// What the record of the point that has just been measured says of its making.
    pub fn provenance(&self) -> Provenance {
        let mut provenance = Provenance::default();
        provenance.date = Timestamp::from_second(Timestamp::now().as_second()).ok();
        provenance
            .engine_version
            .clone_from(&self.ready.engine_version);
        provenance.repeat = self.spec.repeat;
        // A script starts its own engine, and a command measures all its points in one go.
        if self.spec.work.is_ours() {
            provenance.startup = Some(self.ready.startup);
            provenance.load_time = Some(locked(&self.point_began).elapsed());
        }
        provenance
    }

    /// Does in turn each concurrency that has no result and that this attempt has not tried yet. A
    /// bad result fails the job, but the others are still wanted.
    pub fn each(&self, mut step: impl FnMut(u32) -> Result<(), Failure>) -> Result<(), Failure> {
        let mut bad = Vec::new();
        for conc in self.spec.missing(self.dir) {
            self.proceed()?;
            if !locked(self.notes).tried.insert(conc) {
                continue;
            }
            *locked(&self.point_began) = Instant::now();
            let stepped = step(conc);
            locked(&self.ready.loads).push(conc);
            if let Err(failure) = stepped {
                let failure = self.proceed().err().unwrap_or(failure);
                bad.push(format!("at concurrency {conc}: {}", failure.message));
                if failure.blame != Blame::Result {
                    return Err(Failure::new(failure.blame, bad.join("\n")));
                }
            }
        }
        if bad.is_empty() {
            Ok(())
        } else {
            Err(Failure::new(Blame::Result, bad.join("\n")))
        }
    }
}
