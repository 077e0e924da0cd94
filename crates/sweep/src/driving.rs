//! The options of `run` and `resume` that change how jobs are handled, and not what they measure.

use std::path::PathBuf;

/// The options for driving a run. No result depends on them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Driving {
    /// The `infersweep` program.
    pub program: PathBuf,
    /// Stop all jobs when one fails.
    pub fail_fast: bool,
    /// Under a scheduler, let each config's smallest job yield a result before its others start.
    pub canary: bool,
    /// Check that the cluster's paths exist where the run is submitted.
    pub check_paths: bool,
}

impl Driving {
    /// With a canary and every check.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            fail_fast: false,
            canary: true,
            check_paths: true,
        }
    }
}
