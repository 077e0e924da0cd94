//! One attempt at a job: start, measure what is missing, score, stop.

use std::fmt::Display;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::Duration;

use infersweep_launch::deployment::Kind;
use infersweep_launch::supervise::{Event, Supervisor};
use infersweep_results::{NodeSamples, Setup};
use serde::{Deserialize, Serialize};

use super::progress::{Monitor, Watch};
use super::{Activity, JobDir, JobSpec, Phase, Work, command, eval, nodes, point, power, replay};
use crate::failure::Blamed;
use crate::run::JobState;
use crate::{Blame, Failure, StoreError, backend, store};

/// `outcome.json`: how an attempt ended, in its own words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub attempt: u32,
    pub failure: Option<Failure>,
    pub warnings: Vec<String>,
}

impl Outcome {
    pub fn read(dir: &JobDir, attempt: u32) -> Result<Option<Self>, StoreError> {
        let outcome = store::read_if_exists::<Self>(&dir.outcome())?;
        Ok(outcome.filter(|outcome| outcome.attempt == attempt))
    }
}

/// Runs attempt number `attempt` of the job in `folder`, and returns why it failed, if it did.
///
/// A driver calls this, or a batch script through `infersweep job`. Finished points are left as they
/// are. `program` is the `infersweep` program, and `on_stage` hears of each new stage.
pub fn run_job(
    folder: &Path,
    attempt: u32,
    program: &Path,
    stop: &AtomicBool,
    on_stage: &(dyn Fn(Activity) + Sync),
) -> Result<Option<Failure>, StoreError> {
    let dir = JobDir::new(std::path::absolute(folder).map_err(StoreError::io(folder))?);
    let spec: JobSpec = store::read_versioned(&dir.spec())?;
    // A submission can reach the queue after its driver was killed and another took over.
    let is_overtaken = || JobState::read(&dir).map(|state| state.attempts > attempt);
    if is_overtaken()? {
        return Ok(Some(Failure::new(
            Blame::Cancelled,
            "a later attempt has taken its place",
        )));
    }
    let warnings = Mutex::default();
    let runner = Runner {
        spec: &spec,
        dir: &dir,
        attempt,
        program,
        stop,
        warnings: &warnings,
    };
    let failure = runner.run(on_stage).err();
    let warnings = warnings.into_inner().unwrap_or_default();
    let outcome = Outcome {
        attempt,
        failure,
        warnings,
    };
    // So can a job on a node that the scheduler has given up.
    if !is_overtaken()? {
        store::write(&dir.outcome(), &outcome)?;
    }
    Ok(outcome.failure)
}

struct Runner<'a> {
    spec: &'a JobSpec,
    dir: &'a JobDir,
    attempt: u32,
    program: &'a Path,
    stop: &'a AtomicBool,
    warnings: &'a Mutex<Vec<String>>,
}

/// A job whose processes are ready.
pub(super) struct Serving<'a> {
    pub spec: &'a JobSpec,
    pub dir: &'a JobDir,
    pub setup: Setup,
    pub supervisor: &'a Supervisor,
    pub monitor: &'a Monitor,
    pub power: &'a [NodeSamples],
    warnings: &'a Mutex<Vec<String>>,
}

impl Serving<'_> {
    pub fn warn(&self, warning: String) {
        if let Ok(mut warnings) = self.warnings.lock() {
            warnings.push(warning);
        }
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

    /// Does each concurrency in turn. A bad result fails the job, but the others are still wanted.
    pub fn each(
        &self,
        concurrencies: &[u32],
        mut step: impl FnMut(u32) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut bad = Vec::new();
        for &conc in concurrencies {
            self.proceed()?;
            if let Err(failure) = step(conc) {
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

impl Runner<'_> {
    fn run(&self, on_stage: &(dyn Fn(Activity) + Sync)) -> Result<(), Failure> {
        let (finished, all) = self.spec.tally(self.dir);
        if finished < all {
            self.launch(on_stage)?;
        }
        let missing = self.spec.missing_points(self.dir);
        if !missing.is_empty() {
            return Err(Failure::new(
                Blame::Result,
                format!("no result at concurrency {}", crate::listed(missing)),
            ));
        }
        eval::judge(self.spec, self.dir)
    }

    fn launch(&self, on_stage: &(dyn Fn(Activity) + Sync)) -> Result<(), Failure> {
        let Self {
            spec,
            dir,
            attempt,
            stop,
            ..
        } = *self;
        let mut deployment = spec.deployment.clone();
        let questions = eval::prepare(spec, dir, &mut deployment)?;
        let mut site = spec.site(&dir.logs());
        site.program = self.program.to_owned();
        let spawner = backend::spawner(spec).blame(Blame::Cluster)?;
        let supervisor = &Supervisor::new(&deployment, spawner, site)?;

        let monitor = Monitor::new();
        let watchdog = spec.cluster.watchdog.duration();
        monitor.during(
            &Watch {
                dir,
                attempt,
                supervisor,
                stop,
                watchdog,
                on_stage,
            },
            || {
                let served = self.serve(supervisor, &monitor, questions.as_ref());
                // Interrupted work does not know what halted it.
                let served = served.map_err(|failure| match failure.blame {
                    Blame::Cancelled => monitor.halted().unwrap_or(failure),
                    _ => nodes::reconsider(failure, spec, supervisor),
                });
                monitor.report(Activity::new(Phase::Stopping, None));
                supervisor.stop();
                served
            },
        )
    }

    fn serve(
        &self,
        supervisor: &Supervisor,
        monitor: &Monitor,
        questions: Option<&infersweep_eval::Plan>,
    ) -> Result<(), Failure> {
        let Self {
            spec,
            dir,
            warnings,
            ..
        } = *self;
        let all = spec
            .deployment
            .processes
            .iter()
            .filter(|p| p.kind != Kind::Client)
            .count();
        let mut ready = 0;
        supervisor.start(&monitor.halt, &mut |event| {
            ready += u64::from(matches!(event, Event::Ready { .. }));
            monitor.report(Activity::new(Phase::Starting, None).at(ready, Some(all as u64)));
        })?;

        let (_samplers, power) = power::start(spec, dir, self.attempt, supervisor)?;
        let setup = spec.setup();
        let job = Serving {
            spec,
            dir,
            setup,
            supervisor,
            monitor,
            power: &power,
            warnings,
        };
        let measured = match &spec.work {
            Work::FixedLength(load) => point::measure(&job, load),
            Work::Replay(replay) => replay::measure(&job, replay),
            Work::Custom(process) => command::run_custom(&job, process),
            Work::Script { result_file } => command::run_script(&job, result_file),
        };
        for name in supervisor.lost() {
            job.warn(format!("{name} ended early; see its log"));
        }
        measured?;
        questions.map_or(Ok(()), |questions| eval::ask(&job, questions))
    }
}
