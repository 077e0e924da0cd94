//! Building command lines, and texts with placeholders.

use infersweep_config_model::recipe::{Args, argument_text};
use serde_json::Value;

use crate::deployment::{Socket, Symbol, Text};

/// A command line under construction.
#[derive(Debug, Default)]
pub(super) struct Argv(pub Vec<Text>);

impl Argv {
    pub fn new(words: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        Self(words.into_iter().map(Into::into).collect())
    }

    pub fn word(&mut self, word: impl Into<Text>) -> &mut Self {
        self.0.push(word.into());
        self
    }

    pub fn words(&mut self, words: impl IntoIterator<Item = impl Into<Text>>) -> &mut Self {
        self.0.extend(words.into_iter().map(Into::into));
        self
    }

    pub fn flag(&mut self, flag: &str, value: impl Into<Text>) -> &mut Self {
        self.word(flag).word(value)
    }

    pub fn optional(&mut self, flag: &str, value: Option<impl Into<Text>>) -> &mut Self {
        match value {
            Some(value) => self.flag(flag, value),
            None => self,
        }
    }

    pub fn switch(&mut self, flag: &str, on: bool) -> &mut Self {
        self.words(on.then_some(flag))
    }

    /// `--host` and `--port` for a server at `socket`.
    pub fn listen(&mut self, socket: Socket) -> &mut Self {
        self.flag("--host", Symbol::Bind(socket.node))
            .flag("--port", Symbol::Port(socket))
    }

    /// An engine's flags: sorted by key, and with `-` for `_`.
    pub fn engine_args(&mut self, args: &Args) -> &mut Self {
        let mut sorted: Vec<_> = args.0.iter().collect();
        sorted.sort_by_key(|(key, _)| *key);
        for (key, value) in sorted {
            self.entry(&key.replace('_', "-"), value);
        }
        self
    }

    /// A router's flags, in the recipe's order and spelling.
    pub fn router_args(&mut self, args: &Args) -> &mut Self {
        for (key, value) in &args.0 {
            self.entry(key, value);
        }
        self
    }

    fn entry(&mut self, name: &str, value: &Value) {
        let flag = format!("--{name}");
        match value {
            Value::Null => self,
            Value::Bool(on) => self.switch(&flag, *on),
            Value::Array(items) => self.word(flag).words(items.iter().map(argument_text)),
            other => self.flag(&flag, argument_text(other)),
        };
    }
}

/// The fields of a JSON object, spaced as Python writes them, without the braces.
pub(super) fn json_fields<'a>(fields: impl IntoIterator<Item = (&'a str, &'a Value)>) -> String {
    let field = |(key, value)| format!("{}: {value}", Value::from(key));
    let fields: Vec<String> = fields.into_iter().map(field).collect();
    fields.join(", ")
}

/// Replaces each `{name}` that `value` knows. Other braces, such as JSON's, stay.
pub(super) fn fill(template: &str, mut value: impl FnMut(&str) -> Option<Text>) -> Text {
    let mut parts = template.split('{');
    let mut text = Text::from(parts.next().unwrap_or_default());
    for part in parts {
        let named = part.split_once('}').filter(|(name, _)| is_name(name));
        text = match named.and_then(|(name, rest)| Some(value(name)? + rest)) {
            Some(filled) => text + filled,
            None => text + "{" + part,
        };
    }
    text
}

/// Turns `$NAME` and `${NAME}` into symbols and `$$` into `$`. What lies between goes to `literal`.
pub(super) fn with_variables(template: &str, mut literal: impl FnMut(&str) -> Text) -> Text {
    let mut text = Text::default();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('$') {
        let braced = after
            .strip_prefix('{')
            .and_then(|open| open.split_once('}'));
        let end = after.find(|c| !is_name_character(c)).unwrap_or(after.len());
        let (name, tail) = braced.unwrap_or(after.split_at(end));
        text = text + literal(before);
        (text, rest) = match is_name(name) {
            true => (text + Symbol::Variable(name.to_owned()), tail),
            false => (text + "$", after.strip_prefix('$').unwrap_or(after)),
        };
    }
    text + literal(rest)
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| !c.is_ascii_digit()) && word.chars().all(is_name_character)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(template: &str) -> String {
        let port = |name: &str| (name == "port").then(|| Text::from(80));
        let text = with_variables(template, |literal| fill(literal, port));
        let binding = |symbol: &Symbol| Some(format!("<{symbol}>"));
        text.render(&binding).unwrap()
    }

    #[test]
    fn variables_and_placeholders_are_told_apart() {
        assert_eq!(expand("$A/${port}:{port}"), "<${A}>/<${port}>:80");
        assert_eq!(expand("$$A costs $5 or $"), "$A costs $5 or $");
        assert_eq!(expand(r#"{"a":{port},"b":{x}}"#), r#"{"a":80,"b":{x}}"#);
        assert_eq!(expand("${unclosed {port"), "${unclosed {port");
    }
}
