//! Starts the processes of a deployment, each once those before it are ready.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::group::Group;
use super::supervisor::TICK;
use super::{Command, Error, Supervisor, probe};
use crate::deployment::{Kind, Probe, Process, ProcessId};

/// How long the servers of a job that has just ended get to leave the ports.
const VACATE: Duration = Duration::from_secs(15);

/// A step of [`Supervisor::start`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A process has been started.
    Started {
        /// Its name.
        process: &'a str,
    },
    /// A process has passed its probes.
    Ready {
        /// Its name.
        process: &'a str,
        /// How many processes are ready now.
        ready: usize,
        /// How many there are.
        total: usize,
    },
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started { process } => write!(f, "started {process}"),
            Self::Ready {
                process,
                ready,
                total,
            } => write!(f, "{process} is ready ({ready} of {total})"),
        }
    }
}

enum Phase {
    Waiting(Box<Command>),
    Probing(Probing),
    Ready,
}

struct Probing {
    group: Arc<Group>,
    since: Instant,
    passed: usize,
    answer: String,
}

/// The index of a process, and what its current probe found.
type Answer = (usize, Result<(), String>);

impl Supervisor {
    /// Starts the processes in the order of the graph, and returns once all are ready. First it
    /// runs the cluster's set-up script and fetches the images.
    ///
    /// Those of [`Kind::Client`] are left for the caller to [`run`](Self::run). On an error, what
    /// has been started runs on until the supervisor is stopped or dropped.
    pub fn start(
        &self,
        stop: &AtomicBool,
        progress: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Error> {
        self.prepare_nodes(stop)?;
        let order = &self.deployment.processes;
        // All at once, so that a missing variable shows before any of them runs.
        let first_phase = |process: &Process| match process.kind {
            Kind::Client => Ok(Phase::Ready),
            _ => self.bind(process).map(Box::new).map(Phase::Waiting),
        };
        let mut phases: Vec<_> = order.iter().map(first_phase).collect::<Result<_, _>>()?;
        self.await_free_ports(stop)?;

        let servers = order.iter().filter(|process| process.kind != Kind::Client);
        let (total, mut ready) = (servers.count(), 0);
        let (sender, answers) = mpsc::channel::<Answer>();
        loop {
            for (index, process) in order.iter().enumerate() {
                let is_ready = |id: ProcessId| matches!(phases[id.index()], Phase::Ready);
                if let Phase::Waiting(command) = &phases[index]
                    && order.waits_for(ProcessId::new(index)).all(is_ready)
                {
                    self.proceed(stop)?;
                    let group = self.launch(command, Some(process))?;
                    progress(Event::Started {
                        process: &process.name,
                    });
                    self.probe(index, process, sender.clone())?;
                    let answer = "its probe got no answer".to_owned();
                    phases[index] = Phase::Probing(Probing {
                        group,
                        since: Instant::now(),
                        passed: 0,
                        answer,
                    });
                }
                if let Phase::Probing(probing) = &phases[index]
                    && probing.is_over(process)?
                {
                    phases[index] = Phase::Ready;
                    ready += 1;
                    progress(Event::Ready {
                        process: &process.name,
                        ready,
                        total,
                    });
                }
            }
            self.proceed(stop)?;
            if ready == total {
                return Ok(());
            }
            for (index, found) in answers
                .recv_timeout(TICK)
                .into_iter()
                .chain(answers.try_iter())
            {
                match (&mut phases[index], found) {
                    (Phase::Probing(probing), Ok(())) => probing.passed += 1,
                    (Phase::Probing(probing), Err(answer)) => probing.answer = answer,
                    _ => {}
                }
            }
        }
    }

    /// Probes on a thread of its own, so that a server that hangs delays neither the others nor
    /// Ctrl-C. The thread ends once nobody listens to it.
    fn probe(&self, index: usize, process: &Process, answers: Sender<Answer>) -> Result<(), Error> {
        let probes = process
            .readiness
            .iter()
            .map(|step| Ok((self.address(step.socket)?, step.probe.clone())));
        let probes = probes.collect::<Result<Vec<(String, Probe)>, Error>>()?;
        let since = Instant::now();
        let ask = move || {
            let mut probes = probes.iter().peekable();
            while let Some((address, probe)) = probes.peek() {
                let found = probe::ask(address, probe);
                let passed = found.is_ok();
                if answers.send((index, found)).is_err() {
                    return;
                }
                if passed {
                    probes.next();
                } else {
                    thread::sleep((since.elapsed() / 20).clamp(TICK, Duration::from_secs(2)));
                }
            }
        };
        let spawned = thread::Builder::new().name("probe".to_owned()).spawn(ask);
        spawned.map(drop).map_err(|cause| Error::Unlaunchable {
            process: process.name.clone(),
            reason: format!("its probe got no thread: {cause}"),
        })
    }

    /// A server left on a node would pass the probes, and be measured under this job's name.
    fn await_free_ports(&self, stop: &AtomicBool) -> Result<(), Error> {
        if self.binder.spawner.is_local() {
            return Ok(());
        }
        let probed = self
            .deployment
            .processes
            .iter()
            .flat_map(|process| &process.readiness);
        let sockets: BTreeSet<_> = probed
            .map(|step| step.socket)
            .chain([self.deployment.endpoint])
            .collect();
        let since = Instant::now();
        for socket in sockets {
            let address = self.address(socket)?;
            while probe::connect(&address).is_ok() {
                if stop.load(Ordering::Relaxed) {
                    return Err(Error::Interrupted);
                }
                if since.elapsed() > VACATE {
                    return Err(Error::PortTaken(address));
                }
                thread::sleep(TICK * 10);
            }
        }
        Ok(())
    }
}

impl Probing {
    fn is_over(&self, process: &Process) -> Result<bool, Error> {
        let Some(step) = process.readiness.get(self.passed) else {
            return Ok(true);
        };
        if self.group.status().is_some() {
            // The death of a critical process is for `check` to report.
            return Ok(!process.critical);
        }
        if self.since.elapsed() < step.deadline {
            return Ok(false);
        }
        Err(Error::NotReady {
            process: process.name.clone(),
            deadline: step.deadline,
            answer: self.answer.clone(),
            tail: self.group.tail(),
        })
    }
}
