//! What a driver and a job tell each other: `state.json` and `outcome.json`.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::JobDir;
use crate::{Blame, Failure, StoreError, store};

/// An executor's name for a submitted attempt, such as a Slurm job id.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Ticket(pub(crate) String);

impl fmt::Display for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Where a job stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// It waits for its turn.
    #[default]
    Pending,
    /// It is being handed over, and may or may not have arrived.
    Submitting,
    /// It is queued or running.
    Submitted {
        /// The scheduler's name for it.
        ticket: Ticket,
    },
    /// All its points are measured and its scores are high enough.
    Finished,
    /// It ended otherwise, or was never started.
    Failed(Failure),
}

impl State {
    pub(crate) fn is_in_flight(&self) -> bool {
        matches!(self, Self::Submitting | Self::Submitted { .. })
    }

    /// Why it failed, if it has.
    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Failed(failure) = self {
            Some(failure)
        } else {
            None
        }
    }

    /// How an attempt ended, from what it recorded and what its executor saw.
    pub(crate) fn ended(outcome: Option<&Outcome>, seen: Option<Failure>) -> Self {
        let own = match outcome.map(|outcome| outcome.failure.clone()) {
            Some(None) => return Self::Finished,
            Some(own) => own,
            None => None,
        };
        Self::Failed(match (own, seen) {
            (Some(own), Some(seen)) if seen.blame == Blame::Unknown => own,
            // A lost node or a time limit looks like a death or a stop from inside the job.
            (Some(own), Some(seen)) => {
                Failure::new(seen.blame, format!("{}\n{}", seen.message, own.message))
            }
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => Failure::new(
                Blame::Unknown,
                "the job was cut off before it could say why",
            ),
        })
    }
}

/// `state.json`: what the driver knows of a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct JobState {
    /// How many have been begun.
    pub attempts: u32,
    #[serde(flatten)]
    pub state: State,
    /// The time that its ended attempts held its GPUs.
    #[serde(default)]
    pub spent: Duration,
    /// The job whose start serves its latest attempt. Only that job is submitted, and this one
    /// stays [`State::Submitting`] until it is over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(default)]
    pub orders: Orders,
}

impl JobState {
    pub fn read(dir: &JobDir) -> Result<Self, StoreError> {
        Ok(store::read_if_exists(&dir.state())?.unwrap_or_default())
    }
}

/// What a submitted job is to do besides its own work. The driver may add to it while it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Orders {
    /// The jobs to serve after its own, with the same engines.
    pub guests: Vec<Guest>,
    /// Whether to keep the engines up for a while after the last of them.
    pub expects_more: bool,
    /// Whether to end at the first failure.
    pub fail_fast: bool,
}

/// An attempt at a job that another job's start serves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Guest {
    pub job: String,
    pub attempt: u32,
}

/// `outcome.json`: how an attempt ended, in its own words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub attempt: u32,
    pub failure: Option<Failure>,
    pub warnings: Vec<String>,
    /// How long it held its GPUs, with any start that it had to wait for.
    #[serde(default)]
    pub elapsed: Duration,
    /// What the job asked for when the attempt read it. Release 0.1.0 did not note this.
    #[serde(default)]
    pub concurrencies: Option<Vec<u32>>,
}

impl Outcome {
    pub fn was_asked_for(&self, conc: u32) -> bool {
        self.concurrencies
            .as_ref()
            .is_none_or(|asked| asked.contains(&conc))
    }
}
