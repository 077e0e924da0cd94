//! Text whose token count is known without tokenizing it.
//!
//! Tokenizers cut text at spaces before they merge anything, so a run of words that are one token
//! each has as many tokens as words. The words are checked once and laid out in one shared pool, and
//! a prompt is a slice of it. Only a text's first word, which follows no space, needs its own check.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use infersweep_openai::{Api, Server};
use rayon::prelude::*;

use crate::dataset::Dataset;
use crate::samples::{TextCheck, Uncounted};
use crate::tokenizer::{Frame, Tokenizer};
use crate::{ChatTemplate, Error, Plan, Prompts, Sample, Samples, TokenizerError};

const POOL_TOKENS: usize = 1 << 17;
const FEWEST_WORDS: usize = 4;
/// The most that a chat template is taken to add, when it is not known.
const UNKNOWN_TEMPLATE: u32 = 128;

/// A tokenizer and the text prepared with it. Clones are cheap, and share everything.
///
/// It serves every plan with the same model, tokenizer, template, API, `token_ids`, prompt file and,
/// with a file, turns and body fields.
#[derive(Clone)]
pub struct Corpus(pub(crate) Arc<Prepared>);

pub(crate) struct Prepared {
    pub(crate) tokenizer: Tokenizer,
    warning: Option<String>,
    pub(crate) frame: Frame,
    /// Tokens that the frame adds.
    pub(crate) overhead: u32,
    /// Tokens that the server may rightly count beyond those that were meant.
    pub(crate) allowance: u32,
    /// Each word as it is spelled inside a JSON prompt: ` word`, or `,id`.
    pub(crate) words: Vec<String>,
    /// The same for words that can start a text.
    pub(crate) openers: Vec<String>,
    /// The frame, spelled for a JSON prompt. Empty where the server applies it.
    pub(crate) spelled_frame: (String, String),
    pool: Bytes,
    /// Where each token of the pool starts, and where the last ends.
    starts: Vec<u32>,
    pub(crate) file: Option<Dataset>,
}

impl Corpus {
    /// Loads the plan's tokenizer and prompt file, and prepares the text. `server` is asked only
    /// if it is to be the tokenizer.
    pub fn prepare(plan: &Plan, server: &Server) -> Result<Self, Error> {
        plan.validate()?;
        let file = match &plan.prompts {
            Prompts::File(file) => Some(Dataset::read(file, plan)?),
            Prompts::Random(_) => None,
        };
        let (tokenizer, warning) = Tokenizer::load(&plan.tokenizer, &plan.model, server)?;
        let frame = tokenizer.frame(plan.template)?;
        let mut words = Vec::new();
        for candidates in tokenizer.candidates()?.chunks(64) {
            keep_single_tokens(&tokenizer, candidates, &mut words)?;
        }
        if words.len() < FEWEST_WORDS {
            let reason = "its vocabulary has too few whole words".to_owned();
            return Err(TokenizerError::Inexact(reason).into());
        }
        let (mut openers, mut overhead) = find_openers(&tokenizer, &frame, &words)?;
        check_joined(&tokenizer, &frame, overhead, &openers[0], &words)?;

        let mut spelled_frame = (escape(&frame.before), escape(&frame.after));
        let mut allowance = tokenizer.added_tokens()?;
        let words: Vec<String> = if plan.token_ids {
            let before = tokenizer.encode(&frame.before)?;
            let after = tokenizer.encode(&frame.after)?;
            (overhead, allowance) = ((before.len() + after.len()) as u32, 0);
            spelled_frame = (
                before.iter().map(|id| format!("{id},")).collect(),
                after.iter().map(|id| format!(",{id}")).collect(),
            );
            openers = words.iter().map(|(_, id)| id.to_string()).collect();
            words.iter().map(|(_, id)| format!(",{id}")).collect()
        } else {
            words.iter().map(|(word, _)| format!(" {word}")).collect()
        };
        if plan.api == Api::Chat {
            spelled_frame = Default::default();
            if plan.template == ChatTemplate::None {
                allowance += template_length(&tokenizer).unwrap_or(UNKNOWN_TEMPLATE);
            }
        }

        let (pool, starts) = lay_out(&words);
        let mut tokenizer = tokenizer;
        // A vocabulary takes more memory than thousands of streams, and is rarely needed again.
        tokenizer.unload();
        Ok(Self(Arc::new(Prepared {
            tokenizer,
            warning,
            frame,
            overhead,
            allowance,
            words,
            openers,
            spelled_frame,
            pool,
            starts,
            file,
        })))
    }

    /// Exactly `tokens` tokens of the pool, from any `offset`. Each word follows a space, and none
    /// needs escaping in JSON. The pieces share the pool's memory.
    pub(crate) fn words(&self, offset: u64, tokens: u32) -> impl Iterator<Item = Bytes> + '_ {
        let Prepared { pool, starts, .. } = &*self.0;
        let mut at = (offset % POOL_TOKENS as u64) as usize;
        let mut left = tokens as usize;
        std::iter::from_fn(move || {
            let taken = left.min(POOL_TOKENS - at);
            let piece = pool.slice(starts[at] as usize..starts[at + taken] as usize);
            (at, left) = (0, left - taken);
            (taken > 0).then_some(piece)
        })
    }

    /// The seconds of each row of the prompt file after the first, if its rows have timestamps.
    pub(crate) fn times(&self) -> Option<&Arc<Vec<f64>>> {
        self.0.file.as_ref()?.times.as_ref()
    }

    /// The time from the first timestamp of the prompt file to its last, if it has any.
    pub fn recorded_span(&self) -> Option<Duration> {
        self.times()?.last().copied().map(Duration::from_secs_f64)
    }

    /// What is in the prompt file and will not be sent. Every point's warnings repeat it.
    pub fn file_warnings(&self) -> &[String] {
        let file = self.0.file.as_ref();
        file.map(|file| &file.notes[..]).unwrap_or_default()
    }

    /// The tokens in any text, without special ones.
    pub fn count(&self, text: &str) -> Result<u32, TokenizerError> {
        self.0.tokenizer.count(text)
    }

    /// Completes samples: counts the output of replies that had no `usage`, holds some of the others
    /// against their text, and names the tokenizer.
    pub(crate) fn finish(&self, samples: &mut Samples) {
        let requests = samples.requests.par_iter_mut();
        samples.text_checks = requests
            .filter_map(|sample| self.count_reply(sample))
            .collect();
        samples.template_tokens = self.0.overhead;
        samples.of_length_trace = self.0.file.as_ref().is_some_and(|it| it.states_lengths());
        self.0.tokenizer.name().clone_into(&mut samples.tokenizer);
        samples.prompt_allowance = self.0.allowance;
        samples.notes.extend(self.0.warning.clone());
    }

    fn count_reply(&self, sample: &mut Sample) -> Option<TextCheck> {
        let Uncounted {
            text,
            claimed,
            events,
            first_share,
            may_lack_markup,
        } = *sample.uncounted.take()?;
        let counted = self.count(&text);
        let is_guess = self.0.warning.is_some();
        let Some(claimed) = claimed else {
            // Every event holds at least one token, which beats having no count or a guess.
            sample.output_tokens = match counted {
                Ok(tokens) if is_guess => tokens.max(sample.events),
                Ok(tokens) => tokens.max(1),
                Err(_) => sample.events,
            };
            let at_first = (first_share * f64::from(sample.output_tokens)).round() as u32;
            sample.untimed_tokens = sample.untimed_tokens.max(at_first.saturating_sub(1));
            return None;
        };
        let least = counted.ok()?;
        let is_confirmed = !is_guess && !may_lack_markup && least.abs_diff(events) <= events / 50;
        let by_bytes = match self.0.tokenizer {
            // A real model's tokens are shorter than words.
            Tokenizer::Words if !is_confirmed => text.len() / if is_guess { 2 } else { 4 },
            _ => 0,
        };
        let most = least.max(events).max(by_bytes as u32);
        Some(TextCheck {
            claimed,
            least,
            most,
            is_confirmed,
        })
    }
}

/// Keeps the words that are one token after a space, with their ids. No word has fewer than one, so
/// a batch with the right total passes whole.
fn keep_single_tokens(
    tokenizer: &Tokenizer,
    candidates: &[String],
    kept: &mut Vec<(String, u32)>,
) -> Result<(), TokenizerError> {
    let lead = tokenizer.encode(&candidates[0])?.len();
    let ids = tokenizer.encode(&format!("{} {}", candidates[0], candidates.join(" ")))?;
    if ids.len() == lead + candidates.len() {
        kept.extend(candidates.iter().cloned().zip(ids[lead..].iter().copied()));
    } else if candidates.len() > 1 {
        let (left, right) = candidates.split_at(candidates.len() / 2);
        keep_single_tokens(tokenizer, left, kept)?;
        keep_single_tokens(tokenizer, right, kept)?;
    }
    Ok(())
}

/// The words that cost least right after the frame's opening, and the tokens that the frame adds.
fn find_openers(
    tokenizer: &Tokenizer,
    frame: &Frame,
    words: &[(String, u32)],
) -> Result<(Vec<String>, u32), TokenizerError> {
    let cost = |word: &str| tokenizer.count(&frame.around(&format!("{word} {}", words[0].0)));
    let tries = (tokenizer.search_budget() / cost(&words[0].0)?.max(1)).max(64);
    let (mut openers, mut least) = (Vec::new(), u32::MAX);
    for (word, _) in words.iter().take(tries as usize) {
        let tokens = cost(word)?;
        if tokens < least {
            least = tokens;
            openers.clear();
        }
        if tokens == least {
            openers.push(word.clone());
        }
    }
    Ok((openers, least.saturating_sub(2)))
}

/// Catches a vocabulary whose tokens span spaces, which would break every count.
fn check_joined(
    tokenizer: &Tokenizer,
    frame: &Frame,
    overhead: u32,
    opener: &str,
    words: &[(String, u32)],
) -> Result<(), TokenizerError> {
    const LENGTH: u32 = 2048;
    let mut rng = Rng::with_seed(1);
    let mut text = opener.to_owned();
    for _ in 1..LENGTH {
        let _ = write!(text, " {}", words[rng.u32(..words.len() as u32) as usize].0);
    }
    match tokenizer
        .count(&frame.around(&text))?
        .saturating_sub(overhead)
    {
        LENGTH => Ok(()),
        other => Err(TokenizerError::Inexact(format!(
            "{LENGTH} words of one token each make {other} tokens when joined"
        ))),
    }
}

/// What the server's chat template adds at most, if the tokenizer has it.
fn template_length(tokenizer: &Tokenizer) -> Option<u32> {
    let frame = tokenizer.frame(ChatTemplate::Model).ok();
    let frame = frame.filter(|frame| *frame != Frame::default())?;
    // The first word, chosen for a bare text, may be split after the frame's opening.
    Some(tokenizer.count(&frame.around("the")).ok()? + 2)
}

fn lay_out(words: &[String]) -> (Bytes, Vec<u32>) {
    let mut rng = Rng::with_seed(0);
    let mut pool = String::new();
    let mut starts = Vec::with_capacity(POOL_TOKENS + 1);
    starts.push(0);
    for _ in 0..POOL_TOKENS {
        pool.push_str(&words[rng.u32(..words.len() as u32) as usize]);
        starts.push(pool.len() as u32);
    }
    (pool.into(), starts)
}

/// Text as it stands between the quotes of a JSON string.
fn escape(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
