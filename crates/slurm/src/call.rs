//! Running one of Slurm's clients under a time-out.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use crate::cause::Cause;

/// Why a call to Slurm failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The client could not be started.
    #[error(
        "cannot run `{program}`: {cause}; run this on a login node, with Slurm's clients on PATH"
    )]
    Start {
        /// The client.
        program: &'static str,
        /// What the system said.
        cause: io::Error,
    },
    /// The client did not end in time, and was killed.
    #[error(
        "`{program}` gave no answer in {limit:?}; see whether `scontrol ping` reaches the controller"
    )]
    Timeout {
        /// The client.
        program: &'static str,
        /// How long it was given.
        limit: Duration,
    },
    /// The client reported an error.
    #[error("`{program}` failed: {message}")]
    Refused {
        /// The client.
        program: &'static str,
        /// What it wrote to stderr.
        message: String,
    },
    /// The client printed something that this crate cannot read.
    #[error("cannot read this output of `{program}`: {line:?}")]
    Output {
        /// The client.
        program: &'static str,
        /// The output.
        line: String,
    },
    /// A step has an option that Slurm would misread.
    #[error(transparent)]
    Option(#[from] crate::InvalidOption),
    /// A script or a receipt could not be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    /// Whether the same call may succeed later. Whatever a client reports is taken to pass, unless
    /// it is known to be the fault of the request.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Timeout { .. } => true,
            Self::Refused { message, .. } => Cause::of(message) != Cause::Permanent,
            // The login node is out of processes or memory for the moment.
            Self::Start { cause, .. } => matches!(
                cause.kind(),
                io::ErrorKind::WouldBlock | io::ErrorKind::OutOfMemory
            ),
            _ => false,
        }
    }

    /// Whether a job was refused because the user, the account or the cluster has as many jobs in
    /// the queue as allowed. That lasts until one of them ends.
    pub fn is_queue_full(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if Cause::of(message) == Cause::QueueIsFull)
    }

    /// Whether the controller is known to be away or busy, as it is while it restarts.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if Cause::of(message) == Cause::Outage)
    }

    /// Whether the controller itself said that it knows no such job.
    pub(crate) fn is_unknown_job(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("Invalid job id"))
    }
}

/// Runs `command` and returns its stdout, if that is a pipe.
pub(crate) fn run(
    program: &'static str,
    mut command: Command,
    limit: Duration,
) -> Result<String, Error> {
    let deadline = Instant::now() + limit;
    let start = |cause| Error::Start { program, cause };
    // In a group of its own, so that Ctrl-C does not end an `sbatch` before it has told the id.
    let mut child = command
        .process_group(0)
        .stdin(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(start)?;
    let pipes = [drain(child.stdout.take()), drain(child.stderr.take())];
    let [stdout, stderr] = pipes.map(|pipe| {
        pipe.recv_timeout(deadline.saturating_duration_since(Instant::now()))
            .ok()
    });
    while Instant::now() < deadline {
        let (Some(stdout), Some(stderr)) = (&stdout, &stderr) else {
            break;
        };
        match child.try_wait().map_err(start)? {
            Some(status) if status.success() => return Ok(stdout.clone()),
            Some(status) => {
                let message = match stderr.trim() {
                    "" => status.to_string(),
                    text => text.to_owned(),
                };
                return Err(Error::Refused { program, message });
            }
            None => thread::sleep(Duration::from_millis(1)),
        }
    }
    // Either fails only if the client has ended after all.
    let _ = child.kill();
    let _ = child.wait();
    Err(Error::Timeout { program, limit })
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if pipe.is_none_or(|mut pipe| pipe.read_to_end(&mut bytes).is_ok()) {
            let _ = sender.send(String::from_utf8_lossy(&bytes).into_owned());
        }
    });
    receiver
}
