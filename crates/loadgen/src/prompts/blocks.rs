//! The requests of a trace of lengths, in which equal ids give equal blocks of text.

use std::sync::Arc;

use super::made_up::{HEADS, MadeUp};
use super::prompt::{DEFAULT_OUTPUT, Place, Prompt};
use crate::dataset::{LengthRow, LengthRows};
use crate::hash::mix;
use crate::{Corpus, Plan};

pub(super) struct Blocks {
    text: MadeUp,
    trace: Arc<LengthRows>,
    /// The number of block 0, which differs between points so that none finds another's cache.
    start: u64,
}

impl Blocks {
    pub(super) fn new(plan: &Plan, trace: &Arc<LengthRows>, corpus: &Corpus) -> Self {
        Self {
            text: MadeUp::new(plan, corpus),
            trace: Arc::clone(trace),
            start: mix(&[plan.seed, plan.skip, plan.concurrency.unwrap_or(0).into()]),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.trace.rows.len()
    }

    /// `round` counts how often the file has been started again. Each round has text of its own.
    pub(super) fn prompt(&self, place: Place, row: usize, round: u64) -> Prompt {
        let row @ LengthRow { input, output, .. } = &self.trace.rows[row];
        let is_warmup = matches!(place, Place::WarmUp(_));
        let start = mix(&[self.start, round, is_warmup.into()]);
        let words = input.saturating_sub(self.text.overhead()).max(1);
        // Blocks can be as short as 16 tokens, so they are joined and not sent piece by piece.
        let mut text = Vec::with_capacity(8 * words as usize);
        let mut left = words;
        let blocks = self
            .trace
            .blocks(row)
            .map(|id| (u64::from(id), self.trace.block_size));
        let rest = ((HEADS / 2).wrapping_add(place.step()), u32::MAX);
        for (number, size) in blocks.chain([rest]) {
            let tokens = size.min(left);
            for piece in self
                .text
                .text(start.wrapping_add(number), tokens, left == words)
            {
                text.extend_from_slice(&piece);
            }
            left -= tokens;
            if left == 0 {
                break;
            }
        }
        Prompt {
            opening: None,
            content: vec![self.text.lead.clone(), text.into(), self.text.tail.clone()],
            tokens: self.text.overhead() + words,
            is_estimate: false,
            output: if *output == 0 {
                DEFAULT_OUTPUT
            } else {
                *output
            },
            delay: None,
            after_first: None,
            is_last: true,
        }
    }
}
