//! Random prompts: a head that no other prompt has, then a slice of the shared pool.

use bytes::Bytes;
use fastrand::Rng;
use infersweep_openai::{Api, Body};

use super::{Prompt, Turn, mix};
use crate::plan::{BadPlan, require};
use crate::{Corpus, Plan, Random};

/// Heads spell a number below this. Each point counts on from a start of its own.
const HEADS: u64 = 1 << 44;

pub(super) struct RandomText {
    corpus: Corpus,
    shape: Random,
    seed: u64,
    /// The first measured request's number. Warm-ups count down from it.
    start: u64,
    /// From the end of the output length to the first word.
    lead: String,
    tail: Bytes,
}

impl RandomText {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn new(plan: &Plan, mut shape: Random, corpus: &Corpus) -> Result<Self, BadPlan> {
        let overhead = corpus.0.overhead;
        let message = format!(
            "the chat template alone has {overhead} tokens, so the input length must be above that, not {}",
            shape.input
        );
        require(shape.input > overhead, &message)?;
        shape.input -= overhead;
        let (open, close) = match plan.api {
            Api::Chat => (r#","messages":[{"role":"user","content":""#, r#""}]}"#),
            Api::Completions if plan.token_ids => (r#","prompt":["#, "]}"),
            Api::Completions => (r#","prompt":""#, r#""}"#),
            _ => unreachable!(),
        };
        let (before, after) = &corpus.0.spelled_frame;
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
            corpus: corpus.clone(),
            shape,
            seed: plan.seed,
            start: mix(&point),
            lead: format!("{open}{before}"),
            tail: format!("{after}{close}").into(),
        })
    }

    pub(super) fn prompt(&self, turn: Turn, mut body: Body) -> Prompt {
        let step = match turn {
            Turn::Measured(index) => index,
            Turn::WarmUp(index) => !index,
        };
        // Lengths leave out the point, so that all points of a sweep draw the same ones.
        let mut rng = Rng::with_seed(mix(&[self.seed, step, 1]));
        let mut length = |most: u32| {
            let least = (f64::from(most) * self.shape.range_ratio) as u32;
            rng.u32(least.clamp(1, most)..=most)
        };
        let (input, output) = (length(self.shape.input), length(self.shape.output));

        let mut lead = format!("{output}{}", self.lead);
        let shared = self.shape.prefix;
        if shared > 0 {
            let which = u64::from(rng.u32(..self.shape.prefixes));
            let number = self.start.wrapping_add(HEADS / 2 + which);
            self.write(&mut body, std::mem::take(&mut lead), number, shared);
        }
        self.write(&mut body, lead, self.start.wrapping_add(step), input);
        body.push(self.tail.clone());
        let tokens = self.corpus.0.overhead + shared + input;
        Prompt {
            body,
            tokens,
            output,
        }
    }

    /// Appends `head` and the text of this number. A text that follows another has no `head`.
    fn write(&self, body: &mut Body, mut head: String, number: u64, mut tokens: u32) {
        let corpus = &*self.corpus.0;
        let mut list = if head.is_empty() {
            &corpus.words
        } else {
            &corpus.openers
        };
        // The lowest digit comes first, so that neighbours part at the first token.
        let (mut digits, mut range) = (number % HEADS, HEADS);
        while range > 1 && tokens > 0 {
            let base = list.len() as u64;
            head.push_str(&list[(digits % base) as usize]);
            (digits, range, tokens) = (digits / base, range.div_ceil(base), tokens - 1);
            list = &corpus.words;
        }
        body.push(head);
        body.extend(self.corpus.words(mix(&[number]), tokens));
    }
}
