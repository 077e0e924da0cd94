//! The tokenizer: one token for each whitespace-separated word.

use serde::{Deserialize, Serialize};

/// The tokens of one cache block.
pub const BLOCK_TOKENS: u32 = 16;

/// The ids of the words of `text`. An id is a hash, so there is no vocabulary.
pub fn tokenize(text: &str) -> impl Iterator<Item = u32> {
    text.split_whitespace().map(|word| {
        let mut hash = 0x811c_9dc5_u32;
        for &byte in word.as_bytes() {
            hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        }
        hash >> 1
    })
}

/// All that an engine needs to know of a prompt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prompt {
    pub tokens: u32,
    /// For each whole block, a hash of the prompt up to its end.
    pub blocks: Vec<u64>,
}

impl Prompt {
    pub fn of(ids: &[u32]) -> Self {
        let mut hash = 1_u64;
        let blocks = ids.chunks_exact(BLOCK_TOKENS as usize).map(|block| {
            for &id in block {
                hash = (hash ^ u64::from(id)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                hash ^= hash >> 32;
            }
            hash
        });
        Self {
            blocks: blocks.collect(),
            tokens: u32::try_from(ids.len()).unwrap_or(u32::MAX),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_of_white_space_does_not_matter() {
        let ids: Vec<_> = tokenize(" a\tb\r\n\u{a0}a ").collect();
        assert_eq!(ids, tokenize("a b a").collect::<Vec<_>>());
        assert_eq!((ids.len(), ids[0]), (3, ids[2]));
        assert_ne!(ids[0], ids[1]);
    }

    #[test]
    fn a_block_is_named_by_all_that_comes_before_it() {
        let ids: Vec<u32> = (0..50).collect();
        let mut other = ids.clone();
        other[20] = 99;
        let (first, second) = (Prompt::of(&ids), Prompt::of(&other));
        let same = first.blocks.iter().zip(&second.blocks).map(|(a, b)| a == b);
        assert_eq!(same.collect::<Vec<_>>(), [true, false, false]);
    }
}
