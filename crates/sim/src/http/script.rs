//! What a reply says, and how it is written as JSON.

use std::fmt::Write;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::request::Api;
use crate::record::Tally;

/// The length of a reply to a request that sets none and asks no known question.
const DEFAULT_TOKENS: u32 = 16;
/// Each is one token for real tokenizers too.
const FILLER: [&str; 8] = [
    " this", " text", " is", " made", " up", " by", " a", " program",
];

/// The words of a reply, one for each token.
pub struct Words {
    /// Each with the white space before it, escaped for JSON. Without them it is filler.
    answer: Vec<String>,
    pub count: u32,
    finish_reason: &'static str,
}

impl Words {
    pub fn new(answer: Option<&str>, max_tokens: Option<u32>, room: u32) -> Self {
        let mut words = Vec::new();
        let mut rest = answer.unwrap_or_default().trim_end();
        while !rest.is_empty() {
            let after = rest
                .trim_start()
                .trim_start_matches(|c: char| !c.is_whitespace());
            let quoted = Value::from(&rest[..rest.len() - after.len()]).to_string();
            words.push(quoted[1..quoted.len() - 1].to_owned());
            rest = after;
        }
        let (count, whole) = match words.len() as u32 {
            0 => (max_tokens.unwrap_or(DEFAULT_TOKENS).min(room), None),
            whole => (
                max_tokens.unwrap_or(whole).min(room).min(whole),
                Some(whole),
            ),
        };
        Self {
            answer: words,
            count,
            finish_reason: if Some(count) == whole {
                "stop"
            } else {
                "length"
            },
        }
    }

    fn write(&self, tokens: Range<u32>, out: &mut String) {
        for token in tokens.map(|token| token as usize) {
            out.push_str(
                self.answer
                    .get(token)
                    .map_or(FILLER[token % FILLER.len()], |word| word),
            );
        }
    }
}

pub struct Script {
    api: Api,
    /// The start of each JSON object, up to its choices.
    head: String,
    pub words: Words,
}

impl Script {
    pub fn new(api: Api, streamed: bool, model: &str, number: u64, words: Words) -> Self {
        let (id, object) = match api {
            Api::Completions => ("cmpl", "text_completion"),
            Api::Chat if streamed => ("chatcmpl", "chat.completion.chunk"),
            Api::Chat => ("chatcmpl", "chat.completion"),
        };
        let created = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        let model = Value::from(model);
        let head = format!(
            r#"{{"id":"{id}-{number}","object":"{object}","created":{created},"model":{model},"system_fingerprint":"simulated","choices":["#
        );
        Self { api, head, words }
    }

    pub fn token_event(&self, tokens: Range<u32>, out: &mut String) {
        out.push_str("data: ");
        let opening = match self.api {
            Api::Completions => r#""text":""#,
            Api::Chat if tokens.start == 0 => r#""delta":{"role":"assistant","content":""#,
            Api::Chat => r#""delta":{"content":""#,
        };
        self.choice(opening, tokens, out);
        out.push_str("]}\n\n");
    }

    pub fn usage_event(&self, tally: Tally, out: &mut String) {
        out.push_str("data: ");
        out.push_str(&self.head);
        usage(tally, out);
        out.push_str("\n\n");
    }

    /// The reply to a request that is not streamed.
    pub fn whole(&self, tally: Tally) -> String {
        let mut out = String::new();
        let opening = match self.api {
            Api::Completions => r#""text":""#,
            Api::Chat => r#""message":{"role":"assistant","content":""#,
        };
        self.choice(opening, 0..self.words.count, &mut out);
        usage(tally, &mut out);
        out
    }

    fn choice(&self, opening: &str, tokens: Range<u32>, out: &mut String) {
        let is_last = tokens.end == self.words.count;
        out.push_str(&self.head);
        out.push_str(r#"{"index":0,"#);
        out.push_str(opening);
        self.words.write(tokens, out);
        out.push_str(if self.api == Api::Chat { "\"}" } else { "\"" });
        if is_last {
            let _ = write!(out, r#","finish_reason":"{}"}}"#, self.words.finish_reason);
        } else {
            out.push_str(r#","finish_reason":null}"#);
        }
    }
}

/// Closes the choices, and the object after its usage.
fn usage(tally: Tally, out: &mut String) {
    let (prompt, output, cached) = (
        tally.prompt_tokens,
        tally.output_tokens,
        tally.cached_tokens,
    );
    let total = u64::from(prompt) + u64::from(output);
    let _ = write!(
        out,
        r#"],"usage":{{"prompt_tokens":{prompt},"completion_tokens":{output},"total_tokens":{total},"prompt_tokens_details":{{"cached_tokens":{cached}}}}}}}"#
    );
}
