//! What the errors of Slurm's clients mean. The phrases are parts of those in Slurm's
//! `slurm_errno.c`, `job_state_reason.c` and the clients' option parsers, in lower case.

/// Limits on the number of jobs in the queue, such as `QOSGrpSubmitJobsLimit`.
const QUEUE_IS_FULL: [&str; 3] = ["submitjob", "maxjobcount", "job queue full"];

/// The controller is away or busy, whatever else the client says beside it.
const OUTAGE: [&str; 7] = [
    "rate limit exceeded",
    "zero bytes were transmitted",
    "unable to contact slurm controller",
    "socket timed out",
    "temporarily",
    "connection refused",
    "standby mode",
];

/// These hold a word of [`FAULT_OF_REQUEST`], but speak of the cluster. A user or a group is invalid
/// while the site's directory service is away.
const FAULT_OF_CLUSTER: [&str; 8] = [
    "credential",
    "database",
    "file descriptor",
    "invalid group",
    "invalid protocol",
    "invalid user",
    "lua state",
    "munge",
];

/// The same request would be refused again.
const FAULT_OF_REQUEST: [&str; 27] = [
    "access denied",
    "account/partition",
    "ambiguous",
    "burst buffer",
    "cannot request more",
    "circular job dependency",
    "duplicate generic resource",
    "invalid",
    "job dependency problem",
    "job size specification",
    "job violates accounting/qos policy",
    "memory required by task",
    "memory specification can not be satisfied",
    "more processors requested",
    "mutually exclusive",
    "no partition specified",
    "node configuration is not available",
    "not in this partition",
    "not permitted",
    "not supported",
    "permission denied",
    "requires an argument",
    "too long",
    "topology configuration is not available",
    "unrecognized option",
    "unsupported",
    "usage threshold",
];

/// How `srun` begins when it could not start its tasks, or lost their node.
const STEP_NOT_RUN: [&str; 6] = [
    "application launch failed",
    "node failure on",
    "task launch for",
    "unable to confirm allocation",
    "unable to create step",
    "unable to create job step",
];

/// Why a client reported an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// It passes when one of the jobs in the queue ends.
    QueueIsFull,
    /// The controller is away or busy.
    Outage,
    Permanent,
    /// Whatever is not known to be anything else.
    Passing,
}

impl Cause {
    pub fn of(message: &str) -> Self {
        let message = message.to_ascii_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        if says(&QUEUE_IS_FULL) {
            Self::QueueIsFull
        } else if says(&OUTAGE) {
            Self::Outage
        } else if says(&FAULT_OF_REQUEST) && !says(&FAULT_OF_CLUSTER) {
            Self::Permanent
        } else {
            Self::Passing
        }
    }
}

/// Whether `line`, from the output of a step, is `srun` saying that the cluster failed to run it.
pub fn is_fault_of_cluster(line: &str) -> bool {
    line.strip_prefix("srun: error: ").is_some_and(|message| {
        let message = message.to_ascii_lowercase();
        STEP_NOT_RUN.iter().any(|start| message.starts_with(start))
            && Cause::of(&message) != Cause::Permanent
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_fault_of_the_request_is_permanent() {
        use Cause::{Outage, Passing, Permanent, QueueIsFull};
        let policy =
            "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
        for (message, expected) in [
            (&*format!("AssocMaxSubmitJobLimit\n{policy}"), QueueIsFull),
            (&format!("QOSGrpSubmitJobsLimit\n{policy}"), QueueIsFull),
            (&format!("MaxSubmitJobsPerAccount\n{policy}"), QueueIsFull),
            (
                &format!("QOSMaxWallDurationPerJobLimit\n{policy}"),
                Permanent,
            ),
            ("Invalid qos specification", Permanent),
            ("sbatch: unrecognized option '--segment=2'", Permanent),
            ("Requested node configuration is not available", Permanent),
            ("Invalid authentication credential", Passing),
            ("Rate limit exceeded, please retry momentarily", Outage),
            ("I/O error writing script/environment to file", Passing),
            ("Batch job submission failed: Invalid user id", Passing),
            ("System submissions disabled", Passing),
            ("signal: 2 (SIGINT)", Passing),
        ] {
            assert_eq!(Cause::of(message), expected, "{message}");
        }
    }

    #[test]
    fn a_step_that_never_ran_is_told_from_one_that_failed() {
        for (message, expected) in [
            (
                "Unable to confirm allocation for job 7: Unexpected message received",
                true,
            ),
            (
                "Task launch for StepId=7.1 failed on node n2: Job prolog failed",
                true,
            ),
            (
                "Unable to create step for job 7: More processors requested than permitted",
                false,
            ),
            ("n1: task 0: Exited with exit code 1", false),
        ] {
            let line = format!("srun: error: {message}");
            assert_eq!(is_fault_of_cluster(&line), expected, "{line}");
        }
    }
}
