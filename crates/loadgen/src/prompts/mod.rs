//! The requests of a plan, each made on demand from its number.

mod file;
mod random;

use bytes::Bytes;
use fastrand::Rng;
use infersweep_openai::{Api, Body};
use serde_json::{Map, Value, json};

use crate::drive::Request;
use crate::plan::BadPlan;
use crate::{Corpus, Error, Plan, Prompts};
pub(crate) use file::Dataset;
pub use file::FileError;
use file::Picked;
use random::RandomText;

/// A request's place in the run.
#[derive(Clone, Copy)]
pub(crate) enum Turn {
    WarmUp(u64),
    Measured(u64),
}

enum Source {
    Random(RandomText),
    File(Picked),
}

pub(crate) struct Requests {
    /// For each model name, a body up to the value of its output length.
    openings: Vec<Bytes>,
    source: Source,
    seed: u64,
}

/// The end of a body: its output length and its prompt.
struct Prompt {
    body: Body,
    tokens: u32,
    output: u32,
}

impl Requests {
    pub(crate) fn new(plan: &Plan, corpus: &Corpus) -> Result<Self, Error> {
        let source = match (&plan.prompts, &corpus.0.dataset) {
            (Prompts::Random(random), _) => Source::Random(RandomText::new(plan, *random, corpus)?),
            (Prompts::File(file), Some(dataset)) => Source::File(dataset.pick(plan, file, corpus)?),
            (Prompts::File(_), None) => {
                return Err(
                    BadPlan("the corpus was prepared without the prompt file".to_owned()).into(),
                );
            }
        };
        let models = match &plan.adapters[..] {
            [] => std::slice::from_ref(&plan.model),
            adapters => adapters,
        };
        let openings = models.iter().map(|model| opening(plan, model)).collect();
        Ok(Self {
            openings,
            source,
            seed: plan.seed,
        })
    }

    pub(crate) fn get(&self, turn: Turn) -> Request {
        let (Turn::WarmUp(id) | Turn::Measured(id)) = turn;
        let model = mix(&[self.seed, id]) % self.openings.len() as u64;
        let body = Body::from(self.openings[model as usize].clone());
        let prompt = match &self.source {
            Source::Random(text) => text.prompt(turn, body),
            Source::File(picked) => picked.prompt(turn, body),
        };
        Request {
            body: prompt.body,
            headers: Vec::new(),
            prompt_tokens: prompt.tokens,
            output_tokens: prompt.output,
            id,
            scheduled: None,
        }
    }

    /// A warning, if a run of this many measured requests sent some prompt twice.
    pub(crate) fn repetition(&self, measured: u64) -> Option<String> {
        match &self.source {
            Source::Random(_) => None,
            Source::File(picked) => picked.repetition(measured),
        }
    }
}

#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn opening(plan: &Plan, model: &str) -> Bytes {
    let mut fields = Map::from_iter([
        ("model".to_owned(), model.into()),
        ("temperature".to_owned(), 0.0.into()),
        ("stream".to_owned(), true.into()),
        (
            "stream_options".to_owned(),
            json!({ "include_usage": true }),
        ),
    ]);
    if plan.ignore_eos {
        fields.insert("ignore_eos".to_owned(), true.into());
    }
    fields.extend(plan.extra_body.clone());
    fields.retain(|_, value| !value.is_null());
    let mut json = Value::Object(fields).to_string();
    json.pop();
    json.push_str(match plan.api {
        Api::Completions => r#","max_tokens":"#,
        Api::Chat => r#","max_completion_tokens":"#,
        _ => unreachable!(),
    });
    json.into()
}

/// Text as it stands between the quotes of a JSON string.
pub(crate) fn escape(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// A hash that is the same on every machine.
pub(crate) fn mix(parts: &[u64]) -> u64 {
    parts
        .iter()
        .fold(0, |hash, part| Rng::with_seed(hash ^ part).u64(..))
}
