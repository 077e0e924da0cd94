//! Merging two branches that both add to the changelog.

mod driver;
mod install;
mod side;

pub use driver::{MergeFiles, Resolution, merge_files};
pub use install::install_driver;

use crate::compare::{Comparison, only_link_differs};
use crate::entry::{self, Entry};
use crate::layout::{Block, Layout, append};
use crate::link::{Repository, relinked};

/// The three versions of a changelog that a merge starts from.
#[derive(Clone, Copy, Debug)]
pub struct Versions<'a> {
    /// At the merge base.
    pub base: &'a [u8],
    /// On the pull request's branch.
    pub branch: &'a [u8],
    /// On the main branch.
    pub main: &'a [u8],
}

/// Why a merge is left to a person.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsure {
    /// The branch did more than add entries or correct links.
    #[error("the branch alters, moves or deletes what stands at line {0} of the merge base")]
    AltersHistory(usize),
    /// An entry of the branch is not valid.
    #[error("the branch's entry at line {0} is not valid")]
    Invalid(usize),
    /// A new entry links to something else than the pull request.
    #[error("the branch's entry at line {line} links to {link}")]
    ForeignLink {
        /// Its first line.
        line: usize,
        /// Its `pr-link`.
        link: String,
    },
    /// The main branch has the same entry with another link.
    #[error("the main branch has the entry at line {0} too, with another link or text")]
    Contested(usize),
    /// The result would not be a YAML list.
    #[error("the main branch's changelog is not a list that entries can be added to")]
    NotAList,
    /// Under git: neither side is known to be the main branch.
    #[error(
        "cannot tell which side is the main branch; name it with \
         `infersweep changelog install --main-branch NAME`"
    )]
    WhichSide,
}

/// The main branch byte for byte, then the branch's own new entries, with their links filled in
/// if `pr` is given. A branch that only corrects links has its corrections applied instead.
///
/// ```
/// use infersweep_changelog::{Repository, Versions, merge};
///
/// let entry = |key: &str, link: &str| {
///     format!("- config-keys: [{key}]\n  description: [New image]\n  pr-link: {link}\n")
/// };
/// let base = entry("a", "https://example.com/r/pull/1");
/// let main = format!("{base}\n{}", entry("b", "https://example.com/r/pull/2"));
/// let branch = format!("{base}\n{}", entry("c", "XXX"));
///
/// let (base, branch) = (base.as_bytes(), branch.as_bytes());
/// let versions = Versions { base, branch, main: main.as_bytes() };
/// let merged = merge(versions, &Repository::new("https://example.com/r"), Some(3))?;
/// assert_eq!(merged, format!("{main}\n{}", entry("c", "https://example.com/r/pull/3")).as_bytes());
/// # Ok::<(), infersweep_changelog::Unsure>(())
/// ```
pub fn merge(versions: Versions, links: &Repository, pr: Option<u32>) -> Result<Vec<u8>, Unsure> {
    Merge::new(versions, links, pr).resolve(false)
}

struct Merge<'a> {
    base: Layout<'a>,
    branch: Layout<'a>,
    main: Layout<'a>,
    by_branch: Comparison,
    by_main: Comparison,
    links: &'a Repository,
    pr: Option<u32>,
}

impl<'a> Merge<'a> {
    fn new(versions: Versions<'a>, links: &'a Repository, pr: Option<u32>) -> Self {
        let [base, branch, main] = [versions.base, versions.branch, versions.main].map(Layout::of);
        Self {
            by_branch: Comparison::of(&base, &branch),
            by_main: Comparison::by_equality(&base, &main, false),
            base,
            branch,
            main,
            links,
            pr,
        }
    }

    /// `replay`: the base is an earlier commit of the same branch, as in a rebase.
    fn resolve(&self, replay: bool) -> Result<Vec<u8>, Unsure> {
        let change = &self.by_branch;
        if !self.base.shares_preamble(&self.branch) && !self.main.shares_preamble(&self.branch) {
            return Err(Unsure::AltersHistory(1));
        }
        let edited = change.altered.iter().map(|&(old, _)| old);
        let edited = edited.chain(change.first_moved());
        let merged = match edited.chain(change.deleted.iter().copied()).min() {
            None => self.appended()?,
            Some(first) => match self.reworked(first).filter(|_| replay) {
                Some(merged) => merged,
                None => self.corrected(first)?,
            },
        };
        if entry::is_list(&merged) {
            Ok(merged)
        } else {
            Err(Unsure::NotAList)
        }
    }

    fn appended(&self) -> Result<Vec<u8>, Unsure> {
        let on_main = self.by_main.new.iter();
        let on_main: Vec<_> = on_main
            .filter_map(|&index| Entry::of_block(self.main.blocks[index].bytes))
            .collect();
        let mut merged = self.main.bytes.to_vec();
        let mut contested = None;
        for &index in &self.by_branch.new {
            let block = &self.branch.blocks[index];
            let entry = read(block)?;
            let bytes = self.linked(block, &entry)?;
            // The same entry reaches the main branch when a commit is picked or squashed.
            let mut twins = on_main.iter().filter(|other| entry.same_but_link(other));
            if twins.clone().next().is_none() {
                append(&mut merged, &bytes);
            } else if !self.links.is_placeholder(&entry.pr_link)
                && twins.all(|twin| twin.pr_link != entry.pr_link)
            {
                contested = Some(block.line);
            }
        }
        match contested {
            // Dropping its only entry would leave the pull request without a sweep.
            Some(line) if merged.len() == self.main.bytes.len() => Err(Unsure::Contested(line)),
            _ => Ok(merged),
        }
    }

    fn linked(&self, block: &Block, entry: &Entry) -> Result<Vec<u8>, Unsure> {
        if self.pr.is_none() {
            return Ok(block.content().to_vec());
        }
        if !self.links.admits(&entry.pr_link, self.pr) {
            return Err(Unsure::ForeignLink {
                line: block.line,
                link: entry.pr_link.clone(),
            });
        }
        relinked(block.content(), &self.links.link(self.pr)).ok_or(Unsure::Invalid(block.line))
    }

    /// A later commit edits what an earlier one added. Those entries are known by now standing
    /// behind everything that the main branch added.
    fn reworked(&self, first_edited: usize) -> Option<Vec<u8>> {
        let own = self.main.blocks.get(self.by_main.new.last()? + 1..)?;
        let history = self.base.blocks.len().checked_sub(own.len())?;
        let same = |a: &[Block], b: &[Block]| {
            (a.iter().map(Block::content)).eq(b.iter().map(Block::content))
        };
        let (old, reworked) = self.branch.blocks.split_at_checked(history)?;
        let sure = first_edited >= history
            && !reworked.is_empty()
            && same(own, &self.base.blocks[history..])
            && same(old, &self.base.blocks[..history]);
        let mut merged = self.main.bytes[..own.first().filter(|_| sure)?.start].to_vec();
        for block in reworked {
            append(&mut merged, &self.linked(block, &read(block).ok()?).ok()?);
        }
        Some(merged)
    }

    fn corrected(&self, first_edited: usize) -> Result<Vec<u8>, Unsure> {
        let change = &self.by_branch;
        let alters = |index: usize| Unsure::AltersHistory(self.base.blocks[index].line);
        if !change.new.is_empty() || !change.deleted.is_empty() || change.first_moved().is_some() {
            return Err(alters(first_edited));
        }
        let mut replacements = vec![None; self.main.blocks.len()];
        let mut on_main = vec![None; self.base.blocks.len()];
        for &(old, index) in &self.by_main.kept {
            on_main[old] = Some(index);
        }
        for &(old, new) in &change.altered {
            let block = &self.branch.blocks[new];
            let link = read(block)?.pr_link;
            let correction = old == new
                && only_link_differs(self.base.blocks[old].content(), block.content())
                && self.links.is_canonical(&link);
            if !correction {
                return Err(alters(old));
            }
            let same = |&index: &usize| self.main.blocks[index].content() == block.content();
            match on_main[old] {
                Some(index) => replacements[index] = relinked(self.main.blocks[index].bytes, &link),
                None if self.by_main.new.iter().any(same) => {}
                None => return Err(Unsure::Contested(block.line)),
            }
        }
        let mut merged = self.main.preamble().to_vec();
        for (block, replacement) in self.main.blocks.iter().zip(&replacements) {
            merged.extend_from_slice(replacement.as_deref().unwrap_or(block.bytes));
        }
        Ok(merged)
    }
}

fn read(block: &Block) -> Result<Entry, Unsure> {
    Entry::of_block(block.bytes).ok_or(Unsure::Invalid(block.line))
}
