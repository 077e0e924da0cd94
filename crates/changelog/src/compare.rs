//! What a change did to each entry: kept, altered, deleted or added it.

use std::collections::HashMap;

use crate::layout::{Block, LINK_START, Layout, lines};

/// All numbers are indices of blocks; pairs are (base, head), in the head's order.
#[derive(Debug)]
pub(crate) struct Comparison {
    /// The same but for blank lines and line ends.
    pub kept: Vec<(usize, usize)>,
    /// Still recognizable: two of keys, description and link are as they were.
    pub altered: Vec<(usize, usize)>,
    /// In the base alone.
    pub deleted: Vec<usize>,
    /// In the head alone.
    pub new: Vec<usize>,
}

impl Comparison {
    pub fn of(base: &Layout, head: &Layout) -> Self {
        let mut change = Self::by_equality(base, head, false);
        let mut lookalikes: HashMap<_, Vec<usize>> = HashMap::new();
        for &old in change.deleted.iter().rev() {
            for mark in marks(&base.blocks[old]) {
                lookalikes.entry(mark).or_default().push(old);
            }
        }
        let mut paired = vec![false; base.blocks.len()];
        for index in std::mem::take(&mut change.new) {
            let old = marks(&head.blocks[index]).iter().find_map(|mark| {
                let candidates = lookalikes.get_mut(mark)?;
                std::iter::from_fn(|| candidates.pop()).find(|&old| !paired[old])
            });
            match old {
                Some(old) => {
                    paired[old] = true;
                    change.altered.push((old, index));
                }
                None => change.new.push(index),
            }
        }
        change.deleted.retain(|&old| !paired[old]);
        change
    }

    /// Pairs only equal entries, so an altered one counts as deleted and as new.
    pub fn by_equality(base: &Layout, head: &Layout, ignore_comments: bool) -> Self {
        let same = |(old, new): &(&Block, &Block)| {
            old.bytes == new.bytes
                || old.compared_lines(ignore_comments) == new.compared_lines(ignore_comments)
        };
        let prefix = base
            .blocks
            .iter()
            .zip(&head.blocks)
            .take_while(same)
            .count();

        // Reversed, so that `pop` gives the earliest of equal entries.
        let mut waiting: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, block) in base.blocks.iter().enumerate().skip(prefix).rev() {
            let compared_lines = block.compared_lines(ignore_comments);
            waiting.entry(compared_lines).or_default().push(index);
        }
        let mut kept: Vec<_> = (0..prefix).map(|index| (index, index)).collect();
        let mut new = Vec::new();
        for (index, block) in head.blocks.iter().enumerate().skip(prefix) {
            let equal = waiting.get_mut(&block.compared_lines(ignore_comments));
            match equal.and_then(Vec::pop) {
                Some(old) => kept.push((old, index)),
                None => new.push(index),
            }
        }
        let mut deleted: Vec<_> = waiting.into_values().flatten().collect();
        deleted.sort_unstable();
        Self {
            kept,
            altered: Vec::new(),
            deleted,
            new,
        }
    }

    /// The base's index of the first kept entry that now stands after one that used to follow it.
    pub fn first_moved(&self) -> Option<usize> {
        let pair = self.kept.windows(2).find(|pair| pair[1].0 < pair[0].0);
        pair.map(|pair| pair[1].0)
    }
}

/// Each two of an entry's keys, description and link, without quotes and white space.
fn marks(block: &Block) -> Vec<Vec<u8>> {
    const FIELDS: [&[u8]; 3] = [b"config-keys:", b"description:", b"pr-link:"];
    let mut values: [Vec<u8>; 3] = Default::default();
    let mut current = None;
    for line in lines(block.bytes) {
        if line.get(2).is_some_and(u8::is_ascii_alphabetic) {
            let field = FIELDS.iter().position(|name| line[2..].starts_with(name));
            current = field.filter(|&field| values[field].is_empty());
        }
        if let Some(field) = current {
            let matters = |byte: &&u8| !byte.is_ascii_whitespace() && !b"\"'".contains(byte);
            values[field].extend(line.iter().filter(matters));
        }
    }
    // Unrelated entries share the placeholder.
    let usable = if values[2].ends_with(b"XXX") { 1 } else { 3 };
    let pairs = [(0, 1), (0, 2), (1, 2)].into_iter().take(usable);
    (pairs.map(|(a, b)| [&values[a][..], &values[b][..]].concat())).collect()
}

/// Whether the line with the link is all that differs.
pub(crate) fn only_link_differs(old: &[u8], new: &[u8]) -> bool {
    let masked = |bytes| lines(bytes).map(|line| (!line.starts_with(LINK_START)).then_some(line));
    masked(old).eq(masked(new))
}
