//! One start of a deployment, and the jobs that it serves before it is stopped or dies.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::{Duration, Instant};

use infersweep_config_model::cluster::Scheduler;
use infersweep_launch::Deployment;
use infersweep_launch::deployment::Kind;
use infersweep_launch::supervise::{Event, LocalSpawner, Spawner, Supervisor};
use infersweep_results::NodeSamples;

use super::progress::{Monitor, Watch};
use super::queue::{Member, Queue};
use super::serving::{Ready, Serving};
use super::{Activity, Asker, JobSpec, Phase, TypedSecrets, Work};
use super::{command, eval, eval_command, nodes, point, power, replay, version};
use crate::failure::Blamed;
use crate::slurm::SrunSpawner;
use crate::{Blame, Failure, StoreError};

/// How long engines wait for a next point. A driver answers within its polling interval and the
/// delay of a network file system, unless it has died.
const LONGEST_IDLE: Duration = Duration::from_secs(120);

pub(super) struct Start<'a> {
    pub logs: &'a Path,
    pub program: &'a Path,
    pub secrets: &'a TypedSecrets,
    pub stop: &'a AtomicBool,
    pub on_stage: &'a (dyn Fn(Activity) + Sync),
}

/// How a start ended.
pub(super) enum Ended {
    /// The queue is empty, or what is left of it needs another start.
    Served,
    NeverReady(Failure),
    /// A request to stop, or a fault of the cluster, cut the first job short.
    Interrupted(Failure),
}

/// The processes of a start, and what watches them.
struct Engines<'a> {
    spec: &'a JobSpec,
    logs: &'a Path,
    supervisor: &'a Supervisor,
    monitor: &'a Monitor,
}

impl Start<'_> {
    /// Starts the deployment of the first job in `queue`, which all of them share.
    pub fn serve(&self, queue: &mut Queue) -> Result<Ended, StoreError> {
        let Some(spec) = queue.members.front().map(|first| first.spec.clone()) else {
            return Ok(Ended::Served);
        };
        std::fs::create_dir_all(self.logs).map_err(StoreError::io(self.logs))?;
        let mut deployment = spec.deployment.clone();
        // Unusable questions are found before an engine starts for them alone.
        if let Some(job) = queue
            .members
            .iter()
            .find(|job| job.spec.questions().is_some())
            && let Err(failure) =
                eval::prepare(&job.spec, &job.dir.with_logs(self.logs), &mut deployment)
            && spec.questions().is_some()
        {
            queue.fail_first(failure)?;
            return Ok(Ended::Served);
        }
        let supervisor = &match self.supervisor(&spec, &deployment) {
            Ok(supervisor) => supervisor,
            Err(failure) => return Ok(Ended::NeverReady(failure)),
        };
        let monitor = &Monitor::new(queue.served());
        let watch = Watch {
            dir: &queue.host.clone(),
            attempt: queue.attempt,
            supervisor,
            stop: self.stop,
            watchdog: spec.cluster.watchdog.duration(),
            on_stage: self.on_stage,
        };
        let engines = Engines {
            spec: &spec,
            logs: self.logs,
            supervisor,
            monitor,
        };
        monitor.during(&watch, || {
            let ended = engines.start_and_serve(queue);
            monitor.report(Activity::new(Phase::Stopping, None));
            supervisor.stop();
            ended
        })
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn supervisor(&self, spec: &JobSpec, deployment: &Deployment) -> Result<Supervisor, Failure> {
        let mut site = spec.site(self.logs);
        site.program = self.program.to_owned();
        self.secrets.restore(&mut site.cluster);
        let spawner: Box<dyn Spawner> = match spec.cluster.scheduler {
            Scheduler::Local => Box::new(LocalSpawner),
            Scheduler::Slurm => Box::new(SrunSpawner::in_allocation(spec).blame(Blame::Cluster)?),
            _ => unreachable!(),
        };
        Ok(Supervisor::new(deployment, spawner, site)?)
    }
}

impl Engines<'_> {
    fn start_and_serve(&self, queue: &mut Queue) -> Result<Ended, StoreError> {
        let measured = queue.members.iter().find(|job| !job.spec.points.is_empty());
        let started = self.start().and_then(|ready| {
            let power =
                measured.map(|job| power::start(&job.spec, &job.dir, job.attempt, self.supervisor));
            Ok((ready, power.transpose()?.unwrap_or_default()))
        });
        let (ready, (_samplers, power)) = match started {
            Ok(started) => started,
            Err(failure) => return Ok(Ended::NeverReady(self.explain(failure))),
        };
        let mut is_first = true;
        while queue.advance()? || self.wait_for_more(queue)? {
            self.monitor.serve(queue.served());
            let job = &mut queue.members[0];
            let tried = job.tried();
            let Err(failure) = self.measure(job, &ready, &power) else {
                (job.is_over, is_first) = (true, false);
                continue;
            };
            let (is_dead, failure) = (!self.is_alive(), self.explain(failure));
            if failure.is_interruption() {
                return Ok(Ended::Interrupted(failure));
            }
            let has_begun = job.tried() > tried;
            // Engines that died of the job before this one have cost it nothing.
            if has_begun || is_first || !is_dead {
                job.fail(failure);
                job.is_over = !(is_dead && has_begun && job.spec.work.is_ours());
            }
            // Engines that failed one point can't be trusted with the next, even if they live.
            break;
        }
        Ok(Ended::Served)
    }

    fn start(&self) -> Result<Ready, Failure> {
        let (deployment, began) = (&self.spec.deployment, Instant::now());
        let servers = deployment
            .processes
            .iter()
            .filter(|it| it.kind != Kind::Client);
        let (all, mut ready) = (servers.count() as u64, 0);
        self.supervisor.start(&self.monitor.halt, &mut |event| {
            ready += u64::from(matches!(event, Event::Ready { .. }));
            self.monitor
                .report(Activity::new(Phase::Starting, None).at(ready, Some(all)));
        })?;
        let startup = began.elapsed();
        // A script has not started its engine yet.
        let is_up = !matches!(self.spec.work, Work::Script { .. });
        Ok(Ready {
            startup,
            engine_version: is_up
                .then(|| version::of_engine(self.spec, self.supervisor))
                .flatten(),
            loads: Mutex::default(),
            prompts_sent: 0.into(),
        })
    }

    fn is_alive(&self) -> bool {
        self.monitor.halted().is_none() && self.supervisor.check().is_ok()
    }

    /// Puts the real cause in place of what the work itself could see.
    fn explain(&self, failure: Failure) -> Failure {
        match failure.blame {
            Blame::Cancelled => self.monitor.halted().unwrap_or(failure),
            _ => nodes::reconsider(failure, self.spec, self.supervisor),
        }
    }

    /// Keeps the engines up while the driver may still add a job, and returns whether it did.
    fn wait_for_more(&self, queue: &mut Queue) -> Result<bool, StoreError> {
        let deadline = Instant::now() + LONGEST_IDLE;
        while queue.orders.expects_more && self.is_alive() && Instant::now() < deadline {
            self.monitor.report(Activity::new(Phase::Idle, None));
            thread::sleep(Duration::from_millis(20));
            queue.read_orders()?;
            if queue.advance()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn measure(
        &self,
        member: &Member,
        ready: &Ready,
        power: &[NodeSamples],
    ) -> Result<(), Failure> {
        let (spec, dir) = (&member.spec, &member.dir.with_logs(self.logs));
        dir.set_damaged_records_aside();
        let job = Serving {
            spec,
            dir,
            setup: spec.setup(),
            supervisor: self.supervisor,
            monitor: self.monitor,
            power,
            ready,
            notes: &member.notes,
            point_began: Mutex::new(Instant::now()),
        };
        let asker = spec.eval.as_ref().map(|eval| &eval.asker);
        let measured = match (&spec.work, asker) {
            (Work::Script { result_file }, _) => command::run_script(&job, result_file),
            (_, Some(Asker::Task(questions))) => eval::ask(&job, questions),
            (_, Some(Asker::Command { process, .. })) => {
                job.each(|conc| eval_command::score(&job, process, conc))
            }
            (Work::FixedLength(load), None) => point::measure(&job, load),
            (Work::Replay(replay), None) => replay::measure(&job, replay),
            (Work::Custom(process), None) => command::run_custom(&job, process),
        };
        for name in self.supervisor.lost() {
            job.warn(format!("{name} ended early; see its log"));
        }
        measured
    }
}
