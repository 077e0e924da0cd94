//! The limit on open files, which caps the number of streams.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The hard limit on open files is below what the load needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "this load needs {needed} open files, but the limit is {limit}; raise the hard limit \
     (`ulimit -Hn`, or `--ulimit nofile=` for a container) or lower the concurrency"
)]
#[non_exhaustive]
pub struct TooFewDescriptors {
    /// What was asked for.
    pub needed: u64,
    /// What the process may have.
    pub limit: u64,
}

/// Raises the soft limit on open files as far as it goes, and checks that it reaches `needed`.
pub fn raise_descriptor_limit(needed: u64) -> Result<(), TooFewDescriptors> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let Some(mut limit) = current else {
        return Ok(());
    };
    // macOS reports no hard limit, yet refuses values above a cap of its own.
    let hard = maximum.unwrap_or(1 << 20);
    for wanted in [hard, needed.min(hard)] {
        let current = Some(wanted);
        if wanted > limit && setrlimit(Resource::Nofile, Rlimit { current, maximum }).is_ok() {
            limit = wanted;
        }
    }
    if limit < needed {
        return Err(TooFewDescriptors { needed, limit });
    }
    Ok(())
}
