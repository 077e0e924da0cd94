//! What a driver tells its caller.

use std::fmt;

use crate::{Activity, Blame, Failure, Ticket};

/// Something that happened to a job.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// An attempt was handed over.
    Submitted {
        /// The job's name.
        job: &'a str,
        /// Its id in the scheduler, unless it runs on this machine.
        ticket: Option<&'a Ticket>,
    },
    /// An earlier driver's attempt is being watched again.
    Adopted {
        /// The job's name.
        job: &'a str,
        /// Its id in the scheduler.
        ticket: &'a Ticket,
    },
    /// It waits in the queue, for a new reason.
    Queued {
        /// The job's name.
        job: &'a str,
        /// The scheduler's reason.
        reason: &'a str,
    },
    /// It has got further.
    Progress {
        /// The job's name.
        job: &'a str,
        /// What it is doing.
        activity: Activity,
        /// Whether that is a new stage.
        new_stage: bool,
    },
    /// It failed, and will be tried again.
    Retrying {
        /// The job's name.
        job: &'a str,
        /// Why it failed.
        failure: &'a Failure,
    },
    /// It is over.
    Ended {
        /// The job's name.
        job: &'a str,
        /// Why it failed, if it did.
        failure: Option<&'a Failure>,
    },
    /// Something is amiss, but the run goes on.
    Warning(&'a str),
}

/// One line. A failure's log is left to the summary.
impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Submitted { job, ticket: None } => write!(f, "{job}: started"),
            Self::Submitted {
                job,
                ticket: Some(id),
            } => write!(f, "{job}: submitted as job {id}"),
            Self::Adopted { job, ticket } => write!(f, "{job}: adopted job {ticket}"),
            Self::Queued { job, reason } => write!(f, "{job}: queued ({reason})"),
            Self::Progress { job, activity, .. } => write!(f, "{job}: {activity}"),
            Self::Retrying { job, failure } => {
                write!(
                    f,
                    "{job}: trying again after {}{}",
                    if matches!(failure.blame, Blame::Cancelled | Blame::Unknown) {
                        "it ended, "
                    } else {
                        "a "
                    },
                    failure.headline()
                )
            }
            Self::Ended { job, failure: None } => write!(f, "{job}: finished"),
            Self::Ended {
                job,
                failure: Some(why),
            } => write!(f, "{job}: {}", why.headline()),
            Self::Warning(text) => f.write_str(text),
        }
    }
}
