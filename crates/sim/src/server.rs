//! One simulator from its start to its end.

use std::fs::File;
use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::sleep;

use crate::link::{self, Registration};
use crate::notice::{Notice, Signal};
use crate::process::{Backend, Process};
use crate::record::Recorder;
use crate::settings::{Role, Settings};
use crate::{http, listen};

/// How often the stop flag is read.
const STOP_POLL: Duration = Duration::from_millis(25);

/// Why a simulator cannot run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is taken, or is not one of this host's.
    #[error("cannot listen")]
    Listen(#[source] io::Error),
    /// The record of requests cannot be written.
    #[error("cannot write the record {}", .0.display())]
    Record(PathBuf, #[source] io::Error),
    /// The system has no thread or descriptor left.
    #[error("cannot start serving")]
    Start(#[source] io::Error),
}

/// Why a simulator ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The stop flag was raised.
    Stopped,
    /// A crash was among its faults.
    Crashed,
}

/// A simulator whose port is open. Connections wait until it runs.
#[derive(Debug)]
pub struct Simulator {
    listener: TcpListener,
    address: SocketAddr,
    settings: Settings,
    record: Option<File>,
}

impl Simulator {
    /// Opens the port, and raises this process's limit of descriptors as far as it may.
    pub fn bind(address: impl ToSocketAddrs, settings: Settings) -> Result<Self, Error> {
        let mut bound = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in address.to_socket_addrs().map_err(Error::Listen)? {
            bound = bound.or_else(|_| listen::bind(address, settings.shares_port));
        }
        let listener = bound.map_err(Error::Listen)?;
        http::stamp_arrivals(&listener);
        let record = settings.recording.as_ref().map(|recording| {
            File::create(&recording.path).map_err(|e| Error::Record(recording.path.clone(), e))
        });
        Ok(Self {
            address: listener.local_addr().map_err(Error::Listen)?,
            record: record.transpose()?,
            listener,
            settings,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves on this thread until `stop` is raised or it crashes. Open connections are dropped.
    pub fn run(self, stop: &AtomicBool, notify: impl FnMut(Notice)) -> Result<Ending, Error> {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().map_err(Error::Start)?;
        let (signals, signalled) = mpsc::unbounded_channel();
        let recorder = self.record.zip(self.settings.recording.as_ref());
        let recorder = recorder.map(|(file, recording)| Recorder {
            file,
            bodies: recording.bodies,
            signals: signals.clone(),
        });
        let process = Rc::new(Process::new(self.settings, recorder, signals));
        let ending = std::thread::scope(|scope| {
            let (accepted, connections) = mpsc::unbounded_channel();
            let listener = &self.listener;
            std::thread::Builder::new()
                .spawn_scoped(scope, move || listen::accept(listener, &accepted))
                .map_err(Error::Start)?;
            let tasks = LocalSet::new();
            tasks.spawn_local(serve_connections(Rc::clone(&process), connections));
            tasks.spawn_local(drive(Rc::clone(&process), self.address));
            tasks.block_on(&runtime, watch(&process, signalled, stop, notify))
        });
        // A name that is still being looked up must not hold up the end.
        runtime.shutdown_background();
        ending
    }
}

async fn watch(
    process: &Process,
    mut signalled: UnboundedReceiver<Signal>,
    stop: &AtomicBool,
    mut notify: impl FnMut(Notice),
) -> Result<Ending, Error> {
    let settings = &process.settings;
    let mut crash = std::pin::pin!(sleep(settings.faults.crash_after.unwrap_or(Duration::MAX)));
    let mut poll = tokio::time::interval(STOP_POLL);
    while !stop.load(Ordering::Relaxed) {
        tokio::select! {
            _ = poll.tick() => {}
            () = &mut crash => return Ok(Ending::Crashed),
            Some(signal) = signalled.recv() => match signal {
                Signal::Notice(notice) => notify(notice),
                Signal::Crash => return Ok(Ending::Crashed),
                Signal::RecordFailed(error) => {
                    let path = settings.recording.as_ref().map(|r| r.path.clone());
                    return Err(Error::Record(path.unwrap_or_default(), error));
                }
            },
        }
    }
    Ok(Ending::Stopped)
}

async fn drive(process: Rc<Process>, address: SocketAddr) {
    let settings = &process.settings;
    if !process.has_started() {
        sleep(settings.faults.startup_delay).await;
    }
    if let Role::Worker(worker) = &settings.role {
        let registration = Registration {
            stage: worker.stage,
            gpus: worker.gpus,
            cache_tokens: worker.cache_tokens,
            tokens_per_event: settings.tokens_per_event,
            context_length: settings.context_length,
            address: address.to_string(),
        };
        for frontend in worker.frontends.iter().cloned() {
            spawn_local(link::worker::serve_link(
                Rc::clone(&process),
                frontend,
                registration.clone(),
            ));
        }
    }
    match &process.backend {
        Backend::Engine(engine) => engine.drive().await,
        Backend::Frontend(frontend) => frontend.drive().await,
        Backend::Idle => {}
    }
}

async fn serve_connections(
    process: Rc<Process>,
    mut connections: UnboundedReceiver<io::Result<std::net::TcpStream>>,
) {
    let mut reported = false;
    while let Some(accepted) = connections.recv().await {
        let stream = accepted.and_then(|stream| {
            stream.set_nonblocking(true)?;
            stream.set_nodelay(true)?;
            TcpStream::from_std(stream)
        });
        match stream {
            Ok(stream) => _ = spawn_local(serve(Rc::clone(&process), stream)),
            Err(_) if reported => {}
            Err(error) => {
                reported = true;
                process.notice(Notice::CannotAccept(error.to_string()));
            }
        }
    }
}

async fn serve(process: Rc<Process>, stream: TcpStream) {
    if let Backend::Frontend(frontend) = &process.backend {
        let mut first = [0];
        if matches!(stream.peek(&mut first).await, Ok(1)) && link::GREETING.starts_with(&first) {
            return frontend
                .serve_link(stream, |notice| process.notice(notice))
                .await;
        }
    }
    http::serve(process, stream).await;
}
