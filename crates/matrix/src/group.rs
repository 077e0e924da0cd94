//! Grouping jobs without moving them.

use std::hash::Hash;

use indexmap::IndexMap;

use crate::job::Job;

/// The indices of the jobs that share a key, in order of first appearance. A job without a key
/// is in no group.
pub(crate) fn by<'a, K: Hash + Eq>(
    jobs: &'a [Job],
    key: impl Fn(&'a Job) -> Option<K>,
) -> Vec<Vec<usize>> {
    let mut groups: IndexMap<K, Vec<usize>> = IndexMap::new();
    for (index, job) in jobs.iter().enumerate() {
        if let Some(key) = key(job) {
            groups.entry(key).or_default().push(index);
        }
    }
    groups.into_values().collect()
}

/// The job of a group with the highest concurrency; the first, on a tie.
pub(crate) fn highest(jobs: &[Job], group: &[usize]) -> Option<usize> {
    let backwards = group.iter().rev().copied();
    backwards.max_by_key(|&index| jobs[index].highest())
}
