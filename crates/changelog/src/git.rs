//! The git commands that ask about branches and merges.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use infersweep_source::GitError;

/// Git, run in one folder.
#[derive(Clone, Copy)]
pub(crate) struct Git<'a>(pub &'a Path);

impl Git<'_> {
    /// Runs a command whose exit status must be one that `fine` accepts.
    pub fn output(
        self,
        args: &[impl AsRef<OsStr>],
        fine: fn(i32) -> bool,
    ) -> Result<Output, GitError> {
        let folder = self.0.to_owned();
        let mut command = Command::new("git");
        command.current_dir(self.0).args(args).stdin(Stdio::null());
        match command.output() {
            Ok(output) if output.status.code().is_some_and(fine) => Ok(output),
            Ok(output) => Err(GitError::Failed {
                folder,
                command: (args
                    .iter()
                    .take(1)
                    .map(|arg| arg.as_ref().to_string_lossy()))
                .collect(),
                message: String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            }),
            Err(cause) => Err(GitError::Run { folder, cause }),
        }
    }

    /// The trimmed output of a command that must succeed.
    pub fn text(self, args: &[&str]) -> Result<String, GitError> {
        let output = self.output(args, |status| status == 0)?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}
