//! A prefix cache of limited size.

use lru::LruCache;

use crate::prompt::{BLOCK_TOKENS, Prompt};

/// Holds the blocks used last. A prompt loses its end before its start.
pub struct PrefixCache {
    capacity: usize,
    /// It has no limit of its own, which could not be 0 and would take its memory at once.
    blocks: LruCache<u64, ()>,
}

impl PrefixCache {
    pub fn new(tokens: u64) -> Self {
        Self {
            capacity: usize::try_from(tokens / u64::from(BLOCK_TOKENS)).unwrap_or(usize::MAX),
            blocks: LruCache::unbounded(),
        }
    }

    /// In blocks.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The leading tokens of `prompt` that need no prefill. The last token always does.
    pub fn cached_tokens(&self, prompt: &Prompt) -> u32 {
        let blocks = prompt.blocks.iter();
        let hits = blocks.take_while(|b| self.blocks.contains(*b)).count() as u32;
        hits.min(prompt.tokens.saturating_sub(1) / BLOCK_TOKENS) * BLOCK_TOKENS
    }

    pub fn insert(&mut self, prompt: &Prompt) {
        let kept = &prompt.blocks[..prompt.blocks.len().min(self.capacity)];
        for &block in kept.iter().rev() {
            self.blocks.put(block, ());
            if self.blocks.len() > self.capacity {
                self.blocks.pop_lru();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn prompt(blocks: &[u32]) -> Prompt {
        let ids = blocks.iter().flat_map(|&id| [id; BLOCK_TOKENS as usize]);
        Prompt::of(&ids.chain([0]).collect::<Vec<_>>())
    }

    #[test]
    fn a_wholly_cached_prompt_still_computes_its_last_token() {
        let (mut cache, whole) = (PrefixCache::new(1000), Prompt::of(&[7; 32]));
        cache.insert(&whole);
        assert_eq!(cache.cached_tokens(&whole), 16);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_list_in_order_of_use(
            capacity in 0..12_usize,
            prompts in prop::collection::vec(prop::collection::vec(0..3_u32, 0..6), 0..20),
        ) {
            let mut cache = PrefixCache::new(capacity as u64 * 16);
            let mut list: Vec<u64> = Vec::new();
            for prompt in prompts.iter().map(|blocks| prompt(blocks)) {
                let hits = prompt.blocks.iter().take_while(|b| list.contains(b)).count();
                prop_assert_eq!(cache.cached_tokens(&prompt), hits as u32 * 16);
                cache.insert(&prompt);
                list.retain(|block| !prompt.blocks.contains(block));
                list.splice(0..0, prompt.blocks);
                list.truncate(capacity);
            }
        }
    }
}
