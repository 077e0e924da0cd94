//! The limit on open files, which caps the number of streams.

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
    let raised = rlimit::increase_nofile_limit(u64::MAX);
    match raised.or_else(|_| rlimit::Resource::NOFILE.get_soft()) {
        Ok(limit) if limit < needed => Err(TooFewDescriptors { needed, limit }),
        // Where the limit can't even be read, the connections find it.
        _ => Ok(()),
    }
}
