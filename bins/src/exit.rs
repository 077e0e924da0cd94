//! How a command ends.

use std::process::ExitCode;

use crate::terminal;

/// The end of a command that could do its work. One that could not returns an error: status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Status 0.
    Fine,
    /// Status 1: the thing examined failed (a finding, a score, a job).
    Failed,
}

impl Verdict {
    pub fn passed(passed: bool) -> Self {
        if passed { Self::Fine } else { Self::Failed }
    }
}

/// What every command returns.
pub type Outcome = anyhow::Result<Verdict>;

pub fn status(outcome: Outcome) -> ExitCode {
    match outcome {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Failed) => ExitCode::from(1),
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}
