//! `state.json`: what the driver knows of a job.

use serde::{Deserialize, Serialize};

use crate::job::{JobDir, Outcome};
use crate::{Blame, Failure, StoreError, Ticket, store};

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
    pub(super) fn is_in_flight(&self) -> bool {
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
    pub(super) fn ended(outcome: Option<&Outcome>, seen: Option<Failure>) -> Self {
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
            (None, None) => Failure::new(Blame::Unknown, "it was cut off before it could say why"),
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct JobState {
    /// How many have been begun.
    pub attempts: u32,
    #[serde(flatten)]
    pub state: State,
}

impl JobState {
    pub fn read(dir: &JobDir) -> Result<Self, StoreError> {
        Ok(store::read_if_exists(&dir.state())?.unwrap_or_default())
    }
}
