//! The requests of a plan, each made on demand from its number.

mod blocks;
mod body;
mod file;
mod images;
mod made_up;
mod picked;
mod prompt;
mod random;

use std::time::Duration;

use bytes::Bytes;
use infersweep_openai::{Api, Body};
use serde_json::{Map, json};

use crate::drive::{Outcome, Request};
use crate::hash::mix;
use crate::{BadPlan, Corpus, Error, Plan, Prompts};
pub(crate) use body::opening;
use body::openings;
use file::FromFile;
pub(crate) use prompt::Place;
use random::RandomText;

enum Source {
    Random(RandomText),
    File(FromFile),
}

pub(crate) struct Requests {
    /// For each model name, a body up to the value of its output length.
    openings: Vec<Bytes>,
    source: Source,
    chat: bool,
    think_time: Duration,
    seed: u64,
}

/// The requests of one place, each of which holds the earlier ones and the server's replies.
pub(crate) struct Conversation {
    place: Place,
    turn: u32,
    /// The messages so far.
    history: Vec<Bytes>,
    tokens: u32,
}

/// A later turn leaves when both times have passed.
pub(crate) struct Wait {
    pub(crate) after_reply: Duration,
    pub(crate) after_first_turn: Duration,
}

impl Requests {
    pub(crate) fn new(plan: &Plan, corpus: &Corpus) -> Result<Self, Error> {
        let source = match (&plan.prompts, &corpus.0.file) {
            (Prompts::Random(random), _) => Source::Random(RandomText::new(plan, *random, corpus)?),
            (Prompts::File(file), Some(prepared)) => {
                Source::File(FromFile::new(plan, file, prepared, corpus)?)
            }
            (Prompts::File(_), None) => {
                return Err(
                    BadPlan("the corpus was prepared without the prompt file".to_owned()).into(),
                );
            }
        };
        Ok(Self {
            openings: openings(plan, &Map::new()),
            source,
            chat: plan.api == Api::Chat,
            think_time: plan.think_time,
            seed: plan.seed,
        })
    }

    /// A conversation, and its first request.
    pub(crate) fn begin(&self, place: Place) -> Option<(Conversation, Request)> {
        let mut conversation = Conversation {
            place,
            turn: 0,
            history: Vec::new(),
            tokens: 0,
        };
        let (request, _) = self.request(&mut conversation)?;
        Some((conversation, request))
    }

    /// The next turn and the wait before it, unless the last was answered or one has failed.
    pub(crate) fn follow(
        &self,
        conversation: &mut Conversation,
        last: &Outcome,
    ) -> Option<(Request, Wait)> {
        let answer = last.answer.as_ref().filter(|_| last.failure.is_none())?;
        let message = json!({ "role": "assistant", "content": answer });
        conversation.history.push(format!(",{message},").into());
        conversation.tokens = conversation.tokens.saturating_add(last.output_tokens);
        conversation.turn += 1;
        self.request(conversation)
    }

    fn request(&self, conversation: &mut Conversation) -> Option<(Request, Wait)> {
        let Conversation { place, turn, .. } = *conversation;
        let (Place::WarmUp(id) | Place::Measured(id)) = place;
        let model = (mix(&[self.seed, id]) % self.openings.len() as u64) as usize;
        let prompt = match &self.source {
            Source::Random(text) => text.prompt(place, turn),
            Source::File(file) => file.prompt(place, turn, model)?,
        };
        let (field, end) = if self.chat {
            (r#""messages":["#, "]}")
        } else {
            (r#""prompt":"#, "}")
        };
        let mut body = Body::from(
            prompt
                .opening
                .unwrap_or_else(|| self.openings[model].clone()),
        );
        body.push(format!("{},{field}", prompt.output));
        body.extend(conversation.history.iter().cloned());
        if !prompt.is_last {
            conversation.history.extend_from_slice(&prompt.content);
        }
        body.extend(prompt.content);
        body.push(end);
        conversation.tokens = conversation.tokens.saturating_add(prompt.tokens);
        let request = Request {
            body,
            prompt_tokens: conversation.tokens,
            output_tokens: prompt.output,
            id,
            prompt_is_estimate: prompt.is_estimate || turn > 0,
            wants_answer: !prompt.is_last,
            ..Request::default()
        };
        let after_first = prompt.after_first.unwrap_or(0.0).clamp(0.0, 1e9);
        let wait = Wait {
            after_reply: prompt.delay.unwrap_or(self.think_time),
            after_first_turn: Duration::from_secs_f64(after_first),
        };
        Some((request, wait))
    }

    /// Whether a run that got through this many measured places sent a file's prompt a second time.
    pub(crate) fn repeats_prompts(&self, measured: u64) -> bool {
        matches!(&self.source, Source::File(file) if file.repeats_prompts(measured))
    }

    /// What a reader should know of a run that got through this many measured places.
    pub(crate) fn notes(&self, measured: u64) -> Vec<String> {
        match &self.source {
            Source::Random(_) => Vec::new(),
            Source::File(file) => file.notes(measured),
        }
    }
}
