//! Building a command line out of words.

use std::collections::BTreeMap;
use std::ops::Add;

use serde_json::Value;

use crate::recipe::{Arg, Args};

/// Text with holes for what is known only when a job starts.
///
/// The launcher's `Text` is the one such type. The engines are written against this trait because
/// their modules are needed here, below the launcher, to read recipes.
pub trait Word:
    Clone
    + Default
    + From<String>
    + From<u32>
    + for<'a> From<&'a str>
    + Add<Self, Output = Self>
    + for<'a> Add<&'a str, Output = Self>
{
    /// A node of the job.
    type Node: Copy;

    /// The address under which other processes reach a node.
    fn host(node: Self::Node) -> Self;
    /// The address that a server on a node listens on.
    fn bind(node: Self::Node) -> Self;
    /// The number of a port, which a local run replaces with a free one.
    fn port(node: Self::Node, port: u16) -> Self;
    /// The log folder as the process sees it.
    fn log_dir() -> Self;
    /// The log folder by its path on the node.
    fn host_log_dir() -> Self;
    /// The project's root as the process sees it.
    fn project_dir() -> Self;
    /// A word that no other start of a job shares.
    fn unique() -> Self;

    /// `HOST:PORT`.
    fn address(node: Self::Node, port: u16) -> Self {
        Self::host(node) + ":" + Self::port(node, port)
    }

    /// `parts` with `separator` between them.
    fn joined(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let joined = parts.into_iter().reduce(|all, part| all + separator + part);
        joined.unwrap_or_default()
    }
}

/// When a process is ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ready {
    /// When this path answers 200.
    Answers(String),
    /// When `/workers` lists every [server](super::Start::servers) as healthy.
    ListsWorkers,
}

impl Ready {
    pub(super) fn healthy() -> Option<Self> {
        Some(Self::Answers("/health".to_owned()))
    }
}

/// A command under construction, with what else its process needs.
#[derive(Debug, Default)]
pub struct CommandLine<T> {
    /// The program and its arguments.
    pub argv: Vec<T>,
    /// More arguments for a process that listens on one address only.
    pub when_bound: Vec<T>,
    /// What turns its metrics on.
    pub monitoring: Monitoring<T>,
    /// Its variables. A worker is given those of the recipe.
    pub env: BTreeMap<String, T>,
    /// Variables that the recipe may overrule.
    pub default_env: BTreeMap<String, T>,
    /// Variables to remove.
    pub env_unset: Vec<String>,
    /// The content of files by their paths under the log folder.
    pub files: BTreeMap<String, T>,
    /// Whether it names its GPUs itself, so that no variable must hide the others.
    pub names_its_gpus: bool,
    /// Whether a router gets the recipe's setup script and `environment`, as a worker does.
    pub is_set_up_like_a_worker: bool,
    /// Without it, a worker is ready when its frontend says so.
    pub ready: Option<Ready>,
}

/// What turns a process's metrics on. It is kept apart from the command, since a recipe may refuse
/// it, and since it is no reason to measure a point again.
#[derive(Debug, Default)]
pub struct Monitoring<T> {
    /// Arguments after the command's own.
    pub args: Vec<T>,
    /// Variables that the recipe may overrule.
    pub env: BTreeMap<String, T>,
    /// Other content for some of the command's files.
    pub files: BTreeMap<String, T>,
}

impl<T: Word> CommandLine<T> {
    /// A command that starts with `words`.
    pub fn new(words: impl IntoIterator<Item = impl Into<T>>) -> Self {
        let mut line = Self::default();
        line.words(words);
        line
    }

    /// Adds an argument.
    pub fn word(&mut self, word: impl Into<T>) -> &mut Self {
        self.argv.push(word.into());
        self
    }

    /// Adds arguments.
    pub fn words(&mut self, words: impl IntoIterator<Item = impl Into<T>>) -> &mut Self {
        self.argv.extend(words.into_iter().map(Into::into));
        self
    }

    /// Adds a flag and its value.
    pub fn flag(&mut self, flag: &str, value: impl Into<T>) -> &mut Self {
        self.word(flag).word(value)
    }

    /// Adds a flag if it has a value.
    pub fn optional(&mut self, flag: &str, value: Option<impl Into<T>>) -> &mut Self {
        match value {
            Some(value) => self.flag(flag, value),
            None => self,
        }
    }

    /// Adds a bare flag if it is on.
    pub fn switch(&mut self, flag: &str, on: bool) -> &mut Self {
        self.words(on.then_some(flag))
    }

    /// Adds `--host` and `--port` for a server.
    pub fn listen(&mut self, node: T::Node, port: u16) -> &mut Self {
        self.flag("--host", T::bind(node))
            .flag("--port", T::port(node, port))
    }

    /// Sets a variable.
    pub fn variable(&mut self, name: &str, value: impl Into<T>) -> &mut Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    /// Has a file written to the log folder, and returns its path.
    pub fn file(&mut self, name: &str, content: impl Into<T>) -> T {
        self.files.insert(name.to_owned(), content.into());
        T::log_dir() + "/" + name
    }

    /// Adds an engine's flags: sorted by key, and with `-` for `_`. The field after a dot keeps
    /// its spelling, since it is a key of JSON.
    pub fn engine_args(&mut self, args: &Args) -> &mut Self {
        let mut sorted: Vec<_> = args.0.iter().collect();
        sorted.sort_by_key(|(key, _)| *key);
        for (key, value) in sorted {
            let (flag, field) = key.split_at(key.find('.').unwrap_or(key.len()));
            let name = flag.replace('_', "-") + field;
            // vLLM reads the one argument after a dotted flag as JSON, so it can't be a bare switch.
            if !field.is_empty() && (value.is_boolean() || value.is_array()) {
                self.flag(&format!("--{name}"), value.to_string());
            } else {
                self.entry(&name, value);
            }
        }
        self
    }

    /// Adds flags in the recipe's order and spelling.
    pub fn args_as_written(&mut self, args: &Args) -> &mut Self {
        for (key, value) in &args.0 {
            self.entry(key, value);
        }
        self
    }

    /// Adds flags in the recipe's order and spelling, and repeats a flag for each item of a list.
    pub fn args_repeated(&mut self, args: &Args) -> &mut Self {
        for (key, value) in &args.0 {
            let items = Arg { key, value }.items();
            items.iter().for_each(|item| self.entry(key, item));
        }
        self
    }

    fn entry(&mut self, name: &str, value: &Value) {
        self.words(Args::words(name, value));
    }
}

/// A JSON object, spaced as Python writes it. Each value is JSON already.
pub(super) fn json_object<'a, T: Word>(fields: impl IntoIterator<Item = (&'a str, T)>) -> T {
    let field = |(key, value): (&str, T)| T::from(format!("{}: ", Value::from(key))) + value;
    T::from("{") + T::joined(fields.into_iter().map(field), ", ") + "}"
}

/// A value of a recipe as JSON.
pub(super) fn json<T: Word>(value: impl Into<Value>) -> T {
    T::from(value.into().to_string())
}

/// A word as a JSON string. It must need no escapes.
pub(super) fn json_string<T: Word>(word: T) -> T {
    T::from("\"") + word + "\""
}

/// Replaces each `{name}` that `value` knows. Other braces stay, such as those of JSON and of
/// `${NAME}`.
pub fn fill<T: Word>(template: &str, mut value: impl FnMut(&str) -> Option<T>) -> T {
    let is_name = |word: &str| {
        let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_plain && word.starts_with(|c: char| !c.is_ascii_digit())
    };
    let mut parts = template.split('{');
    let mut before = parts.next().unwrap_or_default();
    let mut text = T::from(before);
    for part in parts {
        let is_variable = (before.len() - before.trim_end_matches('$').len()) % 2 == 1;
        let named = part
            .split_once('}')
            .filter(|(name, _)| is_name(name) && !is_variable);
        text = match named.and_then(|(name, rest)| Some(value(name)? + rest)) {
            Some(filled) => text + filled,
            None => text + "{" + part,
        };
        before = part;
    }
    text
}
