//! Random prompts, of which no two share more than their prefix.

use fastrand::Rng;

use super::images::Noise;
use super::made_up::{HEADS, MadeUp};
use super::prompt::{Place, Prompt};
use crate::bad_plan::{BadPlan, require};
use crate::hash::mix;
use crate::{Corpus, Plan, Random};

pub(super) struct RandomText {
    text: MadeUp,
    images: Option<Noise>,
    shape: Random,
    turns: u32,
    seed: u64,
    /// The first measured request's number. Warm-ups count down from it.
    start: u64,
}

impl RandomText {
    pub(super) fn new(plan: &Plan, mut shape: Random, corpus: &Corpus) -> Result<Self, BadPlan> {
        let text = MadeUp::new(plan, corpus);
        let overhead = text.overhead();
        let message = format!(
            "the chat template alone has {overhead} tokens, so the input length must be above that, not {}",
            shape.input
        );
        require(shape.input > overhead, &message)?;
        shape.input -= overhead;
        let point = [
            plan.seed,
            plan.skip,
            plan.concurrency.unwrap_or(0).into(),
            plan.arrivals.rate().unwrap_or(0.0).to_bits(),
            shape.input.into(),
            shape.output.into(),
            shape.prefix.into(),
        ];
        Ok(Self {
            text,
            images: plan.images.map(Noise::new),
            shape,
            turns: plan.turns,
            seed: plan.seed,
            start: mix(&point),
        })
    }

    pub(super) fn prompt(&self, place: Place, turn: u32) -> Prompt {
        let step = match (place.step(), turn) {
            (step, 0) => step,
            (step, later) => mix(&[step, later.into()]),
        };
        // Lengths leave out the point, so that all points of a sweep draw the same ones.
        let mut rng = Rng::with_seed(mix(&[self.seed, step, 1]));
        let mut length = |most: u32| {
            let least = (f64::from(most) * self.shape.range_ratio) as u32;
            rng.u32(least.clamp(1, most)..=most)
        };
        let (input, output) = (length(self.shape.input), length(self.shape.output));
        let number = self.start.wrapping_add(step);

        let mut content = Vec::with_capacity(6);
        if let Some(images) = &self.images {
            content.push(r#"{"role":"user","content":["#.into());
            content.extend(images.parts(mix(&[number])));
        }
        content.push(self.text.lead.clone());
        let shared = if turn == 0 { self.shape.prefix } else { 0 };
        if shared > 0 {
            let which = u64::from(rng.u32(..self.shape.prefixes));
            content.extend(self.text.text(
                self.start.wrapping_add(HEADS / 2 + which),
                shared,
                true,
            ));
        }
        content.extend(self.text.text(number, input, shared == 0));
        content.push(self.text.tail.clone());
        Prompt {
            opening: None,
            content,
            tokens: self.text.overhead() + shared + input,
            is_estimate: self.images.is_some(),
            output,
            delay: None,
            after_first: None,
            is_last: turn + 1 == self.turns,
        }
    }
}
