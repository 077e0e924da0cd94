//! Owns everything that one job has started.

use std::fs;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::binding::{Binder, Purpose};
use super::group::{self, Group};
use super::{Command, Error, Site, Spawner};
use crate::deployment::{Binding, Deployment, Kind, Process, Socket, Symbol};

/// How often children and flags are looked at.
pub(super) const TICK: Duration = Duration::from_millis(20);

/// A deployment on real hosts and ports. Threads can share it, and dropping it stops it.
///
/// As a [`Binding`] it gives each symbol the value that it has outside containers.
pub struct Supervisor {
    pub(super) deployment: Deployment,
    pub(super) binder: Binder,
    endpoint: String,
    state: Mutex<State>,
    /// Held while stopping, so that a second caller returns no sooner than the first.
    stopping: Mutex<()>,
}

#[derive(Default)]
struct State {
    started: Vec<Started>,
    /// The first death, which is the likely cause of any others.
    death: Option<(Arc<Group>, ExitStatus)>,
    stopped: bool,
}

struct Started {
    group: Arc<Group>,
    /// Unset for an extra command.
    kind: Option<Kind>,
    critical: bool,
    runs_once: bool,
}

impl Supervisor {
    /// Chooses hosts and ports and creates the log folder, but starts nothing.
    pub fn new(
        deployment: &Deployment,
        spawner: Box<dyn Spawner>,
        site: Site,
    ) -> Result<Self, Error> {
        fs::create_dir_all(&site.logs).map_err(Error::file(&site.logs))?;
        let binder = Binder::new(deployment, spawner, site, Purpose::Run)?;
        Ok(Self {
            endpoint: match &deployment.external {
                Some(external) => external.base_url.render_variables()?,
                None => format!("http://{}", binder.address(deployment.endpoint)?),
            },
            deployment: deployment.clone(),
            binder,
            state: Mutex::default(),
            stopping: Mutex::default(),
        })
    }

    /// Where the OpenAI API is served: `http://HOST:PORT`, or an endpoint's own URL.
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// The real `HOST:PORT` of one of the deployment's sockets.
    pub fn address(&self, socket: Socket) -> Result<String, Error> {
        self.binder.address(socket)
    }

    /// The number that a node's driver has for the deployment's GPU number `gpu`: with
    /// `CUDA_VISIBLE_DEVICES=4,5`, GPU 0 is 4. There is none if the list names it by UUID.
    pub fn device(&self, gpu: u32) -> Option<u32> {
        match &self.binder.allowed {
            Some(allowed) => allowed.device(gpu).ok()?.parse().ok(),
            None => Some(gpu),
        }
    }

    /// The site that it was made with.
    pub fn site(&self) -> &Site {
        &self.binder.site
    }

    /// The command for `process`, with the cluster's container and variables. Writes its files.
    pub fn bind(&self, process: &Process) -> Result<Command, Error> {
        self.binder.command(process)
    }

    /// Fails if a critical process has ended. Does not block.
    pub fn check(&self) -> Result<(), Error> {
        let mut state = self.state();
        if state.death.is_none() && !state.stopped {
            let mut critical = state.started.iter().filter(|started| started.critical);
            state.death =
                critical.find_map(|started| Some((started.group.clone(), started.group.status()?)));
        }
        match &state.death {
            Some((group, status)) => Err(Error::Died {
                process: group.name.clone(),
                status: *status,
                tail: group.tail(),
            }),
            None => Ok(()),
        }
    }

    /// Blocks until `done` is raised, or fails as soon as a critical process ends.
    pub fn watch(&self, done: &AtomicBool) -> Result<(), Error> {
        while !done.load(Ordering::Relaxed) {
            self.check()?;
            thread::sleep(TICK);
        }
        self.check()
    }

    /// The processes of the deployment that have ended without being critical.
    pub fn lost(&self) -> Vec<String> {
        let state = self.state();
        let optional = state
            .started
            .iter()
            .filter(|started| started.kind.is_some() && !started.critical);
        let ended = optional.filter(|started| {
            let status = started.group.status();
            status.is_some_and(|status| !(started.runs_once && status.success()))
        });
        ended.map(|started| started.group.name.clone()).collect()
    }

    /// Runs `command` to its end: [`spawn`](Self::spawn), then [`Background::wait`].
    pub fn run(
        &self,
        command: &Command,
        limit: Option<Duration>,
        stop: &AtomicBool,
    ) -> Result<(), Error> {
        self.spawn(command)?.wait(limit, stop)
    }

    /// Starts `command` beside the deployment.
    pub fn spawn(&self, command: &Command) -> Result<Background<'_>, Error> {
        Ok(Background {
            supervisor: self,
            group: self.launch(command, None)?,
        })
    }

    /// Ends everything that was started, with all its descendants. Services go last, so that
    /// workers can sign off from them. Then their data folders are removed.
    pub fn stop(&self) {
        let _stopping = self.stopping.lock().unwrap_or_else(PoisonError::into_inner);
        let started = {
            let mut state = self.state();
            state.stopped = true;
            std::mem::take(&mut state.started)
        };
        let (services, others): (Vec<_>, _) = started
            .into_iter()
            .partition(|started| started.kind == Some(Kind::Service));
        for stage in [others, services] {
            let groups: Vec<_> = stage.into_iter().map(|started| started.group).collect();
            group::stop(&groups, self.site().grace);
        }
        self.binder.remove_scratch();
    }

    pub(super) fn launch(
        &self,
        command: &Command,
        process: Option<&Process>,
    ) -> Result<Arc<Group>, Error> {
        let spawner = &self.binder.spawner;
        let launcher = spawner.launcher(command)?;
        let log = self
            .site()
            .logs
            .join(format!("{}.log", command.name.replace('/', "_")));
        let mut state = self.state();
        if state.stopped {
            return Err(Error::Interrupted);
        }
        let group = Arc::new(Group::spawn(
            command,
            launcher,
            &log,
            spawner.is_local(),
            &self.binder.unique,
        )?);
        state.started.push(Started {
            group: Arc::clone(&group),
            kind: process.map(|process| process.kind),
            critical: process.is_some_and(|process| process.critical),
            runs_once: process.is_some_and(Process::runs_once),
        });
        Ok(group)
    }

    /// Fails if there is a reason not to go on. The flag comes first: whatever raised it may have
    /// ended the processes too.
    pub(super) fn proceed(&self, stop: &AtomicBool) -> Result<(), Error> {
        if stop.load(Ordering::Relaxed) || self.state().stopped {
            return Err(Error::Interrupted);
        }
        self.check()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Binding for Supervisor {
    fn value(&self, symbol: &Symbol) -> Option<String> {
        self.binder.value(symbol)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A command that runs beside a deployment. Dropping it stops it: it is asked to end (`SIGTERM`,
/// or `SIGINT` under Slurm), and killed after the site's grace.
#[must_use = "dropping it stops the command"]
pub struct Background<'a> {
    supervisor: &'a Supervisor,
    group: Arc<Group>,
}

impl Background<'_> {
    /// Whether it has ended well. Fails if it has ended otherwise. Does not block.
    pub fn is_done(&self) -> Result<bool, Error> {
        match self.group.status() {
            Some(status) if !status.success() => Err(Error::Failed {
                process: self.group.name.clone(),
                status,
                tail: self.group.tail(),
            }),
            status => Ok(status.is_some()),
        }
    }

    /// Waits for its end, and stops what it left running. A death in the deployment, `stop` and
    /// `limit` each end it early.
    pub fn wait(self, limit: Option<Duration>, stop: &AtomicBool) -> Result<(), Error> {
        let since = Instant::now();
        loop {
            let done = self.is_done();
            self.supervisor.proceed(stop)?;
            if done? {
                return Ok(());
            }
            if let Some(limit) = limit.filter(|limit| since.elapsed() > *limit) {
                return Err(Error::TimedOut {
                    process: self.group.name.clone(),
                    limit,
                    tail: self.group.tail(),
                });
            }
            thread::sleep(TICK);
        }
    }
}

impl Drop for Background<'_> {
    fn drop(&mut self) {
        group::stop(
            std::slice::from_ref(&self.group),
            self.supervisor.site().grace,
        );
        self.supervisor
            .state()
            .started
            .retain(|started| !Arc::ptr_eq(&started.group, &self.group));
    }
}
