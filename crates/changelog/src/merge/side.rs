//! Which of the two sides that git hands a merge driver is the main branch.
//!
//! Git's "ours" is whatever is checked out: the pull request when main is merged into it, but
//! main when the pull request is merged or rebased.

use std::cmp::Ordering;

use infersweep_source::Git;

use crate::compare::Comparison;
use crate::entry::Entry;
use crate::layout::Layout;
use crate::link::Repository;
use crate::trunk::Trunk;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Ours,
    Theirs,
}

/// The commit that `git merge` or `git pull` is merging: it exports `GITHEAD_<id>` for each. None
/// means that a commit is being replayed on top of ours (rebase, cherry-pick, stash).
pub(super) fn commit_being_merged() -> Option<String> {
    std::env::vars_os().find_map(|(name, _)| {
        let id = name.to_str()?.strip_prefix("GITHEAD_")?;
        let is_id = id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| id.to_owned())
    })
}

/// The side that has more commits of the main branch. On a tie the links decide, and failing that
/// it is ours: either order then leaves the main branch's entries intact.
pub(super) fn main_side(git: Git, theirs: &str, by_links: Option<Side>) -> Option<Side> {
    let lacked = Trunk::find(git)
        .and_then(|trunk| Some((trunk.lacked_by(git, "HEAD")?, trunk.lacked_by(git, theirs)?)));
    match lacked.map(|(ours, theirs)| ours.cmp(&theirs)) {
        Some(Ordering::Less) => Some(Side::Ours),
        Some(Ordering::Greater) => Some(Side::Theirs),
        Some(Ordering::Equal) => by_links.or(Some(Side::Ours)),
        None => by_links,
    }
}

/// The other side, if just one has new entries with a placeholder or with the link of `pr`.
pub(super) fn main_side_by_links(
    [base, ours, theirs]: [&[u8]; 3],
    links: &Repository,
    pr: Option<u32>,
) -> Option<Side> {
    let base = Layout::of(base);
    let is_pull_request = |side: &[u8]| {
        let side = Layout::of(side);
        let new = Comparison::by_equality(&base, &side, false).new.into_iter();
        new.filter_map(|index| Entry::of_block(side.blocks[index].bytes))
            .any(|entry| links.is_placeholder(&entry.pr_link) || entry.pr_link == links.link(pr))
    };
    match (is_pull_request(ours), is_pull_request(theirs)) {
        (true, false) => Some(Side::Theirs),
        (false, true) => Some(Side::Ours),
        _ => None,
    }
}
