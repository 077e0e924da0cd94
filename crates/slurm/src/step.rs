//! Job steps.

use std::process::Command;

use crate::{InvalidOption, Options};

/// One `srun` inside an allocation, beside any other steps on the same nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    options: Options,
    command: Vec<String>,
}

impl Step {
    /// A step that runs `command` `tasks_per_node` times on each of `nodes`, and ends as soon
    /// as one task fails.
    pub fn new(name: &str, nodes: &[&str], tasks_per_node: usize, command: Vec<String>) -> Self {
        let options = Options::new()
            .with("job-name", name)
            .with("overlap", "")
            .with("kill-on-bad-exit", 1)
            .with("nodelist", nodes.join(","))
            .with("nodes", nodes.len())
            .with("ntasks", nodes.len() * tasks_per_node)
            .with("ntasks-per-node", tasks_per_node)
            // A site may set SLURM_EXPORT_ENV=NONE, which would leave the tasks without a PATH.
            .with("export", "ALL");
        Self { options, command }
    }

    /// Sets any other option of `srun`, or one of a plug-in such as pyxis.
    pub fn set(&mut self, name: &str, value: impl std::fmt::Display) {
        self.options.set(name, value);
    }

    /// The call to `srun`, for the caller to start and watch. [`Slurm::run`](crate::Slurm::run)
    /// does so for a short step.
    pub fn command(&self) -> Result<Command, InvalidOption> {
        self.options.validate()?;
        let mut srun = Command::new("srun");
        srun.args(self.options.arguments())
            .arg("--")
            .args(&self.command);
        Ok(srun)
    }
}
