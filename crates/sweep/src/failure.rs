//! Why a job failed, and whose fault that was.

use std::fmt;

use infersweep_launch::supervise;
use infersweep_slurm::is_fault_of_cluster;
use serde::{Deserialize, Serialize};

use crate::StoreError;

/// Whose fault a failure was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Blame {
    /// A node failed, the job was preempted, or a port or a disk was not to be had. Only these are
    /// tried again.
    Cluster,
    /// The recipe does not start, stay up or finish in time.
    Recipe,
    /// It ran, but too many requests failed or a score is too low.
    Result,
    /// Someone or something asked it to stop.
    Cancelled,
    /// It ended without saying why.
    Unknown,
}

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cluster => "fault of the cluster",
            Self::Recipe => "fault of the recipe",
            Self::Result => "bad result",
            Self::Cancelled => "cancelled",
            Self::Unknown => "cause unknown",
        })
    }
}

/// Why a job did not finish.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{blame}: {message}")]
#[non_exhaustive]
pub struct Failure {
    /// Whose fault it was.
    pub blame: Blame,
    /// What happened, with the end of the log that shows it.
    pub message: String,
}

impl Failure {
    pub(crate) fn new(blame: Blame, message: impl fmt::Display) -> Self {
        Self {
            blame,
            message: supervise::without_secrets(&message.to_string()),
        }
    }

    /// Whether the job itself is at fault, so that it would fail again.
    pub(crate) fn is_of_the_job(&self) -> bool {
        matches!(self.blame, Blame::Recipe | Blame::Result)
    }

    /// Whether a stop or the cluster cut the job short, so that it never had its full turn.
    pub(crate) fn is_interruption(&self) -> bool {
        matches!(self.blame, Blame::Cancelled | Blame::Cluster)
    }

    /// The blame and the first line of the message.
    pub(crate) fn headline(&self) -> String {
        format!(
            "{}: {}",
            self.blame,
            self.message.lines().next().unwrap_or_default()
        )
    }
}

impl From<supervise::Error> for Failure {
    fn from(error: supervise::Error) -> Self {
        use supervise::Error::{
            Died, Failed, File, HostSetup, Interrupted, NoFreePort, NotReady, PortTaken,
        };
        let blame = match &error {
            Interrupted => Blame::Cancelled,
            PortTaken(_) | NoFreePort | File { .. } | HostSetup(_) => Blame::Cluster,
            Died { tail, .. } | Failed { tail, .. } | NotReady { tail, .. }
                if tail.lines.iter().any(|line| is_fault_of_cluster(line)) =>
            {
                Blame::Cluster
            }
            _ => Blame::Recipe,
        };
        Self::new(blame, error)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::new(Blame::Cluster, error)
    }
}

/// Turns the error of another crate into a [`Failure`].
pub(crate) trait Blamed<T> {
    fn blame(self, blame: Blame) -> Result<T, Failure>;
}

impl<T, E: fmt::Display> Blamed<T> for Result<T, E> {
    fn blame(self, blame: Blame) -> Result<T, Failure> {
        self.map_err(|error| Failure::new(blame, error))
    }
}
