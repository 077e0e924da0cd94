//! The requests of a file's rows of text.

use std::sync::PoisonError;

use infersweep_openai::Api;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::body::openings;
use super::prompt::{DEFAULT_OUTPUT, Prompt};
use crate::dataset::{Counted, Entries, Entry, Input, Output, Script, State, Turn, inline_images};
use crate::{Corpus, Error, FileError, Plan, PromptFile};

impl Entries {
    /// The first `needed` usable entries, or all that there are.
    pub(super) fn pick(
        &self,
        needed: u64,
        plan: &Plan,
        file: &PromptFile,
        corpus: &Corpus,
    ) -> Result<Picked, Error> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let State {
            unread,
            counted,
            passed_over,
        } = &mut *state;
        let needed = usize::try_from(needed).unwrap_or(usize::MAX);
        let counter = Counter { plan, file, corpus };
        while counted.len() < needed && unread.len() > 0 {
            let batch: Vec<Entry> = unread.take(needed - counted.len()).collect();
            let batch = batch
                .into_par_iter()
                .map(|entry| counter.script(entry, self.is_timed));
            let batch = batch.collect::<Result<Vec<_>, _>>()?;
            *passed_over += batch.iter().filter(|script| script.is_none()).count();
            counted.extend(batch.into_iter().flatten());
        }
        if counted.is_empty() {
            return Err(counter.fault(
                "it holds no usable prompt (ShareGPT's must have 4 to 1,024 tokens)".to_owned(),
            ));
        }
        Ok(Picked {
            scripts: counted.clone(),
            passed_over: *passed_over,
        })
    }
}

/// The entries for one point.
pub(super) struct Picked {
    scripts: Vec<Script>,
    pub(super) passed_over: usize,
}

impl Picked {
    pub(super) fn len(&self) -> usize {
        self.scripts.len()
    }

    pub(super) fn prompt(&self, row: usize, turn: u32, model: usize) -> Option<Prompt> {
        let script = &self.scripts[row];
        let counted = script.get(turn as usize)?;
        Some(Prompt {
            opening: counted
                .openings
                .as_ref()
                .and_then(|all| all.get(model).cloned()),
            content: vec![counted.content.clone()],
            tokens: counted.tokens,
            is_estimate: counted.is_estimate,
            output: counted.output,
            delay: counted.delay,
            after_first: counted.after_first,
            is_last: turn as usize + 1 == script.len(),
        })
    }
}

struct Counter<'a> {
    plan: &'a Plan,
    file: &'a PromptFile,
    corpus: &'a Corpus,
}

impl Counter<'_> {
    fn fault(&self, problem: String) -> Error {
        let path = self.file.path.clone();
        FileError { path, problem }.into()
    }

    fn script(&self, entry: Entry, keeps_all: bool) -> Result<Option<Script>, Error> {
        let turns = entry
            .turns
            .into_iter()
            .map(|turn| self.count(turn, entry.line));
        let script = turns.collect::<Result<Script, _>>()?;
        // The limits of vLLM's sampler, so that results can be compared with its own.
        let asked = script[0].tokens.saturating_sub(self.corpus.0.overhead);
        let output = self.file.output.unwrap_or(script[0].output);
        let is_too_short = self.file.output.is_none() && output < 4;
        let fits = !is_too_short && (4..=1024).contains(&asked) && asked + output <= 2048;
        Ok((fits || keeps_all || !entry.is_sampled).then_some(script))
    }

    fn count(&self, turn: Turn, line: usize) -> Result<Counted, Error> {
        let Self { plan, corpus, .. } = *self;
        let output = match turn.output {
            Some(Output::Tokens(tokens)) => tokens,
            Some(Output::Like(answer)) if self.file.output.is_none() => {
                corpus.count(&answer)?.max(1)
            }
            _ => DEFAULT_OUTPUT,
        };
        // The client knows the template around one message, and not how tools or images are counted.
        let is_estimate = matches!(turn.input, Input::Messages(_))
            || turn
                .fields
                .as_ref()
                .is_some_and(|fields| fields.contains_key("tools"));
        let (content, tokens) = match turn.input {
            Input::TokenIds(ids) => (json!(ids).to_string(), ids.len() as u32),
            Input::Text(text) => {
                let framed = corpus.0.frame.around(&text);
                let ids = corpus.0.tokenizer.encode(&framed)?;
                let content = match plan.api {
                    Api::Chat => json!({ "role": "user", "content": text }),
                    _ if plan.token_ids => json!(ids),
                    _ => framed.into(),
                };
                (content.to_string(), ids.len() as u32)
            }
            Input::Messages(mut messages) => {
                let tokens = corpus.0.overhead + self.count_texts(&messages)?;
                inline_images(&mut messages)
                    .map_err(|problem| self.fault(format!("line {line}: {problem}")))?;
                let messages: Vec<_> = messages.iter().map(Value::to_string).collect();
                (messages.join(","), tokens)
            }
        };
        Ok(Counted {
            openings: turn.fields.map(|fields| openings(plan, &fields)),
            content: content.into(),
            tokens,
            is_estimate,
            output,
            delay: turn.delay,
            after_first: turn.after_first,
        })
    }

    fn count_texts(&self, messages: &[Value]) -> Result<u32, Error> {
        let mut tokens = 0;
        for content in messages.iter().map(|message| &message["content"]) {
            let parts = content
                .as_array()
                .into_iter()
                .flatten()
                .map(|part| &part["text"]);
            for text in parts.chain([content]).filter_map(Value::as_str) {
                tokens += self.corpus.count(text)?;
            }
        }
        Ok(tokens)
    }
}
