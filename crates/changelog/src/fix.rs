//! Repairing a changelog: the base byte for byte, then the change's own entries.

use std::collections::HashSet;
use std::fmt;

use crate::compare::{Comparison, only_link_differs};
use crate::entry::Entry;
use crate::layout::{Block, Layout, append, is_blank, lines, visible, without_end};
use crate::link::{Repository, relinked};

/// A repaired changelog.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fixed {
    /// The whole file.
    pub bytes: Vec<u8>,
    /// What was done. Empty if the file was right.
    pub repairs: Vec<Repair>,
}

/// One thing that a fix did. Lines are those of the base.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repair {
    /// An old entry that had been altered or deleted is back.
    Restored {
        /// Its first line.
        line: usize,
        /// The lines that had been put into it.
        dropped: Vec<String>,
    },
    /// This many new entries stood among the old ones.
    Moved(usize),
    /// A new entry's link was replaced.
    Linked {
        /// The link that it had.
        from: String,
        /// The pull request's.
        to: String,
    },
    /// Git's conflict markers are gone, and the new entries of both sides are kept.
    Conflict,
    /// Blank lines, line ends or the order of old entries.
    Spacing,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Restored { line, dropped } => {
                write!(f, "restored what stands at line {line}")?;
                (dropped.iter()).try_for_each(|line| write!(f, "\n  dropped: {line}"))
            }
            Self::Moved(1) => write!(f, "moved the new entry to the end"),
            Self::Moved(count) => write!(f, "moved {count} new entries to the end"),
            Self::Linked { from, to } => write!(f, "replaced the link {from} with {to}"),
            Self::Conflict => write!(f, "resolved the conflict"),
            Self::Spacing => write!(
                f,
                "restored the base's bytes, and the space between entries"
            ),
        }
    }
}

/// A changelog that a fix would lose part of.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FixError {
    /// Two entries have run together.
    #[error(
        "two entries have run together at line {0}: start the new one with `- config-keys:` in \
         the first column, then run the fix again"
    )]
    RunTogether(usize),
    /// The file is UTF-16, or binary.
    #[error("the changelog is not UTF-8 text: save it as UTF-8, then run the fix again")]
    Encoding,
    /// A conflict's markers are incomplete.
    #[error("a conflict is half resolved: remove its other markers, then run the fix again")]
    Markers,
}

pub(crate) fn fix(
    base: &[u8],
    head: &[u8],
    links: &Repository,
    pr: Option<u32>,
) -> Result<Fixed, FixError> {
    if head.contains(&0) || str::from_utf8(head).is_err() {
        return Err(FixError::Encoding);
    }
    let versions = sides_of_conflict(head)?;
    let versions: Vec<_> = versions.iter().map(|bytes| Layout::of(bytes)).collect();
    let base = Layout::of(base);
    let mut found = Found::default();
    for version in &versions {
        found.add(&base, version)?;
    }
    let Found {
        new,
        mut corrections,
        mut repairs,
    } = found;

    let mut bytes = if base.blocks.is_empty() {
        let preamble = String::from_utf8_lossy(versions[0].preamble());
        preamble.replace(['\u{feff}', '\r'], "").into_bytes()
    } else {
        base.preamble().to_vec()
    };
    corrections.sort_by_key(|&(old, _)| std::cmp::Reverse(old));
    corrections.dedup_by_key(|&mut (old, _)| old);
    for (index, old) in base.blocks.iter().enumerate() {
        let correction = corrections.pop_if(|(old, _)| *old == index);
        // Corrected links may stay only in a change that adds nothing.
        let corrected = correction.as_ref().and_then(|(_, block)| {
            let link = Entry::of_block(block.bytes)?.pr_link;
            let differs = Entry::of_block(old.bytes)?.pr_link != link;
            let stays = new.is_empty() && differs && links.is_canonical(&link);
            stays.then(|| [block.content(), &old.bytes[old.content().len()..]].concat())
        });
        if let (Some((_, block)), None) = (&correction, &corrected) {
            repairs.push(restored(old.line, old.bytes, block.bytes));
        }
        bytes.extend_from_slice(corrected.as_deref().unwrap_or(old.bytes));
    }
    for entry in with_links(&new, links, pr, &mut repairs) {
        append(&mut bytes, &entry);
    }
    if !bytes.is_empty() && !bytes.ends_with(b"\n") {
        bytes.push(b'\n');
    }
    if versions.len() > 1 {
        repairs = (repairs.into_iter())
            .filter(
                |repair| !matches!(repair, Repair::Restored { dropped, .. } if dropped.is_empty()),
            )
            .chain([Repair::Conflict])
            .collect();
    } else if repairs.is_empty() && bytes != head {
        repairs.push(Repair::Spacing);
    }
    Ok(Fixed { bytes, repairs })
}

/// What one or two versions have that the base lacks.
#[derive(Default)]
struct Found<'a> {
    new: Vec<&'a Block<'a>>,
    /// Old entries, by their index in the base, whose link alone has changed.
    corrections: Vec<(usize, &'a Block<'a>)>,
    repairs: Vec<Repair>,
}

impl<'a> Found<'a> {
    fn add(&mut self, base: &Layout, head: &'a Layout<'a>) -> Result<(), FixError> {
        let change = Comparison::of(base, head);
        if !base.blocks.is_empty() && !base.shares_preamble(head) {
            if count(head.preamble(), "pr-link:") > count(base.preamble(), "pr-link:") {
                return Err(FixError::RunTogether(1));
            }
            (self.repairs).push(restored(1, base.preamble(), head.preamble()));
        }
        for &(old, new) in &change.altered {
            let (index, old, new) = (old, &base.blocks[old], &head.blocks[new]);
            let grew = |field| count(new.bytes, field) > count(old.bytes, field);
            if grew("pr-link:") || grew("description:") {
                return Err(FixError::RunTogether(new.line));
            } else if only_link_differs(old.content(), new.content()) {
                self.corrections.push((index, new));
            } else {
                self.repairs.push(restored(old.line, old.bytes, new.bytes));
            }
        }
        let deleted = change.deleted.iter().map(|&old| &base.blocks[old]);
        (self.repairs).extend(deleted.map(|old| restored(old.line, old.bytes, b"")));

        let old = change.kept.iter().chain(&change.altered);
        let last_old = old.map(|&(_, index)| index).max();
        let moved = change.new.iter().filter(|&&index| Some(index) < last_old);
        if let count @ 1.. = moved.count() {
            self.repairs.push(Repair::Moved(count));
        }
        let known: HashSet<_> = self.new.iter().map(|block| block.content()).collect();
        let new = change.new.iter().map(|&index| &head.blocks[index]);
        (self.new).extend(new.filter(|block| !known.contains(block.content())));
        Ok(())
    }
}

/// The new entries, linked to `pr`. The link of another pull request is replaced only if every
/// new entry has it, as when one was copied: otherwise that entry may really be the other's.
fn with_links(
    new: &[&Block],
    links: &Repository,
    pr: Option<u32>,
    repairs: &mut Vec<Repair>,
) -> Vec<Vec<u8>> {
    let to = links.link(pr);
    let had: Vec<_> = (new.iter())
        .map(|block| Entry::of_block(block.bytes).map(|entry| entry.pr_link))
        .collect();
    let all_same = had.windows(2).all(|pair| pair[0] == pair[1]);
    let wrong =
        |link: &String| pr.is_some() && *link != to && (all_same || !links.is_canonical(link));
    let entries = new.iter().zip(had).map(|(block, link)| {
        let from = link.filter(wrong);
        let Some((bytes, from)) = relinked(block.content(), &to).zip(from) else {
            return block.content().to_vec();
        };
        let to = to.clone();
        repairs.push(Repair::Linked { from, to });
        bytes
    });
    entries.collect()
}

fn restored(line: usize, old: &[u8], new: &[u8]) -> Repair {
    let known: HashSet<_> = lines(old).map(without_end).collect();
    let dropped = lines(new).map(without_end);
    let dropped = dropped.filter(|line| !is_blank(line) && !known.contains(line));
    Repair::Restored {
        line,
        dropped: dropped.map(visible).collect(),
    }
}

/// How many lines start with `field`, however they are indented.
fn count(bytes: &[u8], field: &str) -> usize {
    let starts = |line: &&[u8]| line.trim_ascii_start().starts_with(field.as_bytes());
    lines(bytes).filter(starts).count()
}

/// The two files that conflict markers stand for, or the one file if it has none.
fn sides_of_conflict(text: &[u8]) -> Result<Vec<Vec<u8>>, FixError> {
    #[derive(Clone, Copy, PartialEq)]
    enum In {
        Both,
        Ours,
        Base,
        Theirs,
    }
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let (mut part, mut conflicts) = (In::Both, false);
    for line in lines(text) {
        part = match (line.get(..7).unwrap_or_default(), part) {
            (b"<<<<<<<", In::Both) => In::Ours,
            (b"|||||||", In::Ours) => In::Base,
            (b"=======", In::Ours | In::Base) => In::Theirs,
            (b">>>>>>>", In::Theirs) => In::Both,
            (b"<<<<<<<" | b"|||||||" | b"=======" | b">>>>>>>", _) => {
                return Err(FixError::Markers);
            }
            _ => {
                if matches!(part, In::Both | In::Ours) {
                    ours.extend_from_slice(line);
                }
                if matches!(part, In::Both | In::Theirs) {
                    theirs.extend_from_slice(line);
                }
                continue;
            }
        };
        conflicts = true;
    }
    match (part, conflicts) {
        (In::Both, false) => Ok(vec![ours]),
        (In::Both, true) => Ok(vec![ours, theirs]),
        _ => Err(FixError::Markers),
    }
}
