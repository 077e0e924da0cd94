//! The bodies of completion, chat and tokenize requests.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::prompt::tokenize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Completions,
    Chat,
}

/// A prompt or the content of a message, in any of the shapes that the API allows.
enum Content<'a> {
    Text(Cow<'a, str>),
    Id(u32),
    List(Vec<Content<'a>>),
}

impl Content<'_> {
    fn append_ids(&self, ids: &mut Vec<u32>) {
        match self {
            Self::Text(text) => ids.extend(tokenize(text)),
            Self::Id(id) => ids.push(*id),
            Self::List(items) => items.iter().for_each(|item| item.append_ids(ids)),
        }
    }

    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Id(_) => Cow::Borrowed(""),
            Self::List(items) => Cow::Owned(items.iter().map(Self::text).collect()),
        }
    }
}

// By hand, because an untagged enum would buffer each prompt before reading it.
impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text, token ids or content parts")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Content::Text(Cow::Borrowed(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Content::Text(Cow::Owned(text.to_owned())))
    }

    fn visit_u64<E: Error>(self, id: u64) -> Result<Self::Value, E> {
        let id = u32::try_from(id).map_err(|_| E::custom("a token id is too large"))?;
        Ok(Content::Id(id))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Content::List)
    }

    /// A content part, of which only text counts.
    fn visit_map<A: MapAccess<'de>>(self, mut part: A) -> Result<Self::Value, A::Error> {
        let mut content = Content::List(Vec::new());
        while let Some(key) = part.next_key::<String>()? {
            if key == "text" {
                content = part.next_value()?;
            } else {
                part.next_value::<IgnoredAny>()?;
            }
        }
        Ok(content)
    }
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    role: Cow<'a, str>,
    #[serde(borrow)]
    content: Option<Content<'a>>,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

/// The fields that matter here. Others are accepted and unused.
#[derive(Deserialize)]
pub struct Request<'a> {
    /// llama-server's `/tokenize` calls it `content`.
    #[serde(borrow, alias = "content")]
    prompt: Option<Content<'a>>,
    #[serde(borrow)]
    messages: Option<Vec<Message<'a>>>,
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    n: Option<u32>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    ignore_eos: Option<bool>,
}

impl Request<'_> {
    /// What is wrong with it as a request to `api`.
    pub fn problem(&self, api: Api) -> Option<&'static str> {
        Some(match (api, &self.prompt, &self.messages) {
            (Api::Completions, None, _) => "`prompt` is missing",
            (Api::Chat, _, None) => "`messages` is missing",
            (_, Some(_), Some(_)) => "give `prompt` or `messages`, not both",
            (_, Some(Content::List(all)), _)
                if !matches!(all.get(1), None | Some(Content::Id(_))) =>
            {
                "the simulator takes one prompt in a request"
            }
            _ if self.n.is_some_and(|n| n != 1) => "the simulator takes only `n`: 1",
            _ if self.max_tokens() == Some(0) => "`max_tokens` must be at least 1",
            _ => return None,
        })
    }

    pub fn token_ids(&self) -> Vec<u32> {
        let messages = self
            .messages
            .iter()
            .flatten()
            .filter_map(|m| m.content.as_ref());
        let mut ids = Vec::new();
        for content in self.prompt.iter().chain(messages) {
            content.append_ids(&mut ids);
        }
        ids
    }

    /// The text in which to look for an eval's question. Load that ignores the end of a reply has
    /// none.
    pub fn question(&self) -> Option<Cow<'_, str>> {
        if self.ignore_eos == Some(true) {
            return None;
        }
        let content = match &self.messages {
            Some(messages) => &messages.iter().rfind(|m| m.role == "user")?.content,
            None => &self.prompt,
        };
        content.as_ref().map(Content::text)
    }

    pub fn max_tokens(&self) -> Option<u32> {
        self.max_completion_tokens.or(self.max_tokens)
    }

    pub fn streams(&self) -> bool {
        self.stream == Some(true)
    }

    pub fn wants_usage(&self) -> bool {
        self.stream_options
            .as_ref()
            .is_some_and(|options| options.include_usage == Some(true))
    }
}
