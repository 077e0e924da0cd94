//! What a job is doing, and the watchdog that ends it when that stops changing.

use std::fmt;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use infersweep_launch::supervise::Supervisor;
use infersweep_source::PendingFile;
use serde::{Deserialize, Serialize};

use super::JobDir;
use crate::{Blame, Failure};

/// A stage of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Its processes are getting ready.
    Starting,
    /// The tokenizer and the prompts are being prepared.
    Preparing,
    /// Requests that don't count are being sent.
    WarmingUp,
    /// A point is being measured.
    Measuring,
    /// An eval's questions are being asked.
    Scoring,
    /// The recipe's own benchmark command or script runs.
    Command,
    /// Its processes are being stopped.
    Stopping,
    /// Its engines are up, and wait for the run to choose their next point.
    Idle,
}

/// What a job is doing, and how far it has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Activity {
    /// The stage.
    pub phase: Phase,
    /// The concurrency that it works on.
    pub concurrency: Option<u32>,
    /// Processes ready, requests ended, questions answered or bytes logged.
    pub done: u64,
    /// What `done` will reach, where that is known.
    pub total: Option<u64>,
}

impl Activity {
    pub(super) fn new(phase: Phase, concurrency: Option<u32>) -> Self {
        Self {
            phase,
            concurrency,
            done: 0,
            total: None,
        }
    }

    pub(super) fn at(self, done: u64, total: Option<u64>) -> Self {
        Self {
            done,
            total,
            ..self
        }
    }
}

/// The stage, without its counts.
impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.phase {
            Phase::Starting => "starting its processes",
            Phase::Preparing => "preparing prompts",
            Phase::WarmingUp => "warming up",
            Phase::Measuring => "measuring",
            Phase::Scoring => "asking the eval's questions",
            Phase::Command => "running its benchmark command",
            Phase::Stopping => "stopping its processes",
            Phase::Idle => "waiting for its next point",
        })?;
        self.concurrency
            .map_or(Ok(()), |conc| write!(f, " at concurrency {conc}"))
    }
}

/// `progress.json`. It changes every few seconds for as long as the job's own process lives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Heartbeat {
    pub attempt: u32,
    pub beat: u64,
    pub activity: Activity,
    /// The job being served, unless it is the submitted one itself.
    #[serde(default)]
    pub guest: Option<String>,
    /// How long the job being served has held the GPUs.
    #[serde(default)]
    pub elapsed: Duration,
}

impl Heartbeat {
    /// Whether both show the same stage of the same point of the same job.
    pub fn same_stage(&self, other: &Self) -> bool {
        let stage = |beat: &Self| (beat.activity.phase, beat.activity.concurrency);
        self.guest == other.guest && stage(self) == stage(other)
    }

    /// The longest time between two.
    pub const PERIOD: Duration = Duration::from_secs(5);

    /// This does not wait for the disk, and a failure is ignored: the next heartbeat replaces it.
    fn write(&self, dir: &JobDir) {
        let _ = PendingFile::create(&dir.progress()).and_then(|mut file| {
            file.write_all(&serde_json::to_vec(self)?)?;
            file.finish_without_sync()
        });
    }
}

/// Shared by the thread that does a job's work and the one that watches it.
pub(super) struct Monitor {
    /// Raised when the work must end. [`Monitor::halted`] says why.
    pub halt: AtomicBool,
    cause: Mutex<Option<Failure>>,
    current: Mutex<Current>,
}

/// What is being done, and for whom.
#[derive(Clone)]
struct Current {
    activity: Activity,
    changed: Instant,
    served: ServedJob,
}

/// Which job the engines serve, and since when.
#[derive(Clone)]
pub(super) struct ServedJob {
    /// `None` for the submitted job itself.
    pub guest: Option<String>,
    pub began: Instant,
}

impl Monitor {
    pub fn new(served: ServedJob) -> Self {
        Self {
            halt: AtomicBool::new(false),
            cause: Mutex::new(None),
            current: Mutex::new(Current {
                activity: Activity::new(Phase::Starting, None),
                changed: Instant::now(),
                served,
            }),
        }
    }

    pub fn report(&self, activity: Activity) {
        let mut current = locked(&self.current);
        if current.activity != activity {
            (current.activity, current.changed) = (activity, Instant::now());
        }
    }

    /// From now on the engines serve another job.
    pub fn serve(&self, served: ServedJob) {
        *locked(&self.current) = Current {
            activity: Activity::new(Phase::Preparing, None),
            changed: Instant::now(),
            served,
        };
    }

    pub fn halted(&self) -> Option<Failure> {
        locked(&self.cause).clone()
    }

    /// Does `work` while another thread watches the processes, `stop` and the clock.
    pub fn during<T>(&self, watch: &Watch<'_>, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let (_while_working, done) = mpsc::channel();
            scope.spawn(move || self.watch(watch, &done));
            work()
        })
    }

    fn watch(&self, watch: &Watch<'_>, done: &Receiver<()>) {
        const TICK: Duration = Duration::from_millis(20);
        const SHORTEST_BEAT: Duration = Duration::from_millis(250);
        let mut last: Option<(Heartbeat, Instant)> = None;
        while done.try_recv() == Err(TryRecvError::Empty) {
            let Current {
                activity,
                changed,
                served,
            } = locked(&self.current).clone();
            if !self.halt.load(Ordering::Relaxed) {
                let cause = watch.reason_to_halt(activity, changed.elapsed());
                let halt = cause.is_some();
                *locked(&self.cause) = cause;
                self.halt.store(halt, Ordering::Relaxed);
            }
            let beat = Heartbeat {
                attempt: watch.attempt,
                beat: last.as_ref().map_or(0, |(old, _)| old.beat + 1),
                activity,
                guest: served.guest,
                elapsed: served.began.elapsed(),
            };
            let new_stage = last.as_ref().is_none_or(|(old, _)| !old.same_stage(&beat));
            let due = last.as_ref().is_some_and(|(old, written)| {
                let period = if old.activity == activity {
                    Heartbeat::PERIOD
                } else {
                    SHORTEST_BEAT
                };
                written.elapsed() > period
            });
            if new_stage {
                (watch.on_stage)(activity);
            }
            if new_stage || due {
                beat.write(watch.dir);
                last = Some((beat, Instant::now()));
            }
            thread::sleep(TICK);
        }
    }
}

/// What a [`Monitor`] looks at.
pub(super) struct Watch<'a> {
    pub dir: &'a JobDir,
    pub attempt: u32,
    pub supervisor: &'a Supervisor,
    pub stop: &'a AtomicBool,
    pub watchdog: Duration,
    pub on_stage: &'a (dyn Fn(Activity) + Sync),
}

impl Watch<'_> {
    fn reason_to_halt(&self, activity: Activity, unchanged: Duration) -> Option<Failure> {
        let death = self.supervisor.check().err();
        // The flag comes first: whatever raised it may have ended the processes too.
        if self.stop.load(Ordering::Relaxed) {
            return Some(Failure::new(
                Blame::Cancelled,
                format!("stopped while {activity}"),
            ));
        }
        // Readiness has its own deadlines, and the load generator sees every token.
        let watched = matches!(
            activity.phase,
            Phase::Preparing | Phase::Scoring | Phase::Command
        );
        death.map(Failure::from).or_else(|| {
            (watched && unchanged > self.watchdog).then(|| {
                let limit = self.watchdog;
                Failure::new(
                    Blame::Recipe,
                    format!("no progress for {limit:?} while {activity}"),
                )
            })
        })
    }
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
