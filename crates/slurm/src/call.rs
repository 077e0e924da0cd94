//! Running one of Slurm's clients under a time-out.

use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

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
    /// Whether the same call may well succeed later: the controller is away or busy, or the user
    /// has as many jobs in the queue as allowed.
    pub fn is_transient(&self) -> bool {
        const SIGNS: [&str; 8] = [
            "unable to contact slurm controller",
            "socket timed out",
            "temporarily",
            "connection refused",
            "connection reset",
            "zero bytes were transmitted",
            "in standby mode",
            "maxsubmitjob",
        ];
        match self {
            Self::Timeout { .. } => true,
            Self::Refused { message, .. } => {
                let message = message.to_ascii_lowercase();
                SIGNS.iter().any(|sign| message.contains(sign))
            }
            _ => false,
        }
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
    let mut child = command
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
