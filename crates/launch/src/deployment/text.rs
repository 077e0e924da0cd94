//! Text with holes for what is known only when a deployment starts.

use std::fmt;

use infersweep_config_model::engine::Word;
use serde::{Deserialize, Serialize};

/// The bind address that listens on every interface.
pub const ANY_ADDRESS: &str = "0.0.0.0";

/// A node of a deployment, by its position in the allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Node(pub u32);

impl Node {
    /// A port on this node.
    pub fn port(self, port: u16) -> Socket {
        Socket { node: self, port }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node{}", self.0)
    }
}

/// A port on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Socket {
    /// The node.
    pub node: Node,
    /// The port that it has where the node is a machine of its own.
    pub port: u16,
}

impl Socket {
    /// `HOST:PORT`.
    pub fn address(self) -> Text {
        Text::from(Symbol::Host(self.node)) + ":" + Symbol::Port(self)
    }

    /// `SCHEME://HOST:PORT`.
    pub fn url(self, scheme: &str) -> Text {
        Text::from(scheme) + "://" + self.address()
    }
}

impl fmt::Display for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.node, self.port)
    }
}

/// A hole in a [`Text`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Symbol {
    /// The name or address under which other processes reach a node.
    Host(Node),
    /// The address that a server on a node listens on: [`ANY_ADDRESS`] unless one is set.
    Bind(Node),
    /// The number of a port.
    Port(Socket),
    /// The job's log folder as the process sees it: `/logs` in a container.
    LogDir,
    /// The job's log folder by its path on the node, in a container too.
    HostLogDir,
    /// The deployment's [`ModelSource::Path`](super::ModelSource) as the process sees it: `/model`
    /// in a container.
    Model,
    /// The folder of setup scripts and of the `etcd` and `nats-server` programs, as the process
    /// sees it: `/configs` in a container.
    ConfigsDir,
    /// The project's root as the process sees it: `/infmax-workspace` in a container.
    ProjectDir,
    /// A word of letters and digits that no other start of a job shares.
    Unique,
    /// The `infersweep` program.
    Infersweep,
    /// An environment variable of whoever starts the job. It must be set.
    Variable(String),
    /// The temporary folder of the process's node: `/tmp` in a container.
    TempDir,
}

/// The value that a symbol has for srtctl, with hosts as `node0`, `node1` and so on.
impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(node) => node.fmt(f),
            Self::Bind(_) => f.write_str(ANY_ADDRESS),
            Self::Port(socket) => socket.port.fmt(f),
            Self::LogDir => f.write_str("/logs"),
            Self::HostLogDir => f.write_str("{log_dir}"),
            Self::Model => f.write_str("/model"),
            Self::ConfigsDir => f.write_str("/configs"),
            Self::ProjectDir => f.write_str("/infmax-workspace"),
            Self::TempDir => f.write_str("/tmp"),
            Self::Unique => f.write_str("{unique}"),
            Self::Infersweep => f.write_str("infersweep"),
            Self::Variable(name) => write!(f, "${{{name}}}"),
        }
    }
}

/// Gives symbols their values.
pub trait Binding {
    /// The value of `symbol`, if it has one.
    fn value(&self, symbol: &Symbol) -> Option<String>;
}

impl<F: Fn(&Symbol) -> Option<String>> Binding for F {
    fn value(&self, symbol: &Symbol) -> Option<String> {
        self(symbol)
    }
}

/// A symbol that a [`Binding`] has no value for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Unbound(pub Symbol);

impl fmt::Display for Unbound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Symbol::Variable(name) => write!(
                f,
                "the recipe uses the environment variable {name}, which is not set; export it first"
            ),
            other => write!(f, "nothing stands for `{other}` here"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    Literal(String),
    // Wrapped, so that a symbol without fields is not read back as a literal.
    Symbol { symbol: Symbol },
}

/// An argument, a variable's value or a file's content. Build one with `From` and `+`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Text(Vec<Piece>);

/// Most texts have no symbol, and are stored as plain strings.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Plain(String),
    Pieces(Vec<Piece>),
}

impl From<Stored> for Text {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Plain(text) => text.into(),
            Stored::Pieces(pieces) => Self::default() + Self(pieces),
        }
    }
}

impl From<Text> for Stored {
    fn from(text: Text) -> Self {
        match text.as_literal() {
            Some(literal) => Self::Plain(literal.to_owned()),
            None => Self::Pieces(text.0),
        }
    }
}

impl Text {
    /// The text with every symbol replaced.
    pub fn render(&self, binding: &(impl Binding + ?Sized)) -> Result<String, Unbound> {
        let mut text = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Literal(literal) => text.push_str(literal),
                Piece::Symbol { symbol } => {
                    let value = binding.value(symbol);
                    text.push_str(&value.ok_or_else(|| Unbound(symbol.clone()))?);
                }
            }
        }
        Ok(text)
    }

    /// The text with the variables of this process filled in. Any other symbol is an error.
    pub fn render_variables(&self) -> Result<String, Unbound> {
        self.render(&|symbol: &Symbol| match symbol {
            Symbol::Variable(name) => std::env::var(name).ok(),
            _ => None,
        })
    }

    /// The text, if it holds no symbol.
    pub fn as_literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [] => Some(""),
            [Piece::Literal(literal)] => Some(literal),
            _ => None,
        }
    }

    /// Its symbols, in order.
    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Literal(_) => None,
            Piece::Symbol { symbol } => Some(symbol),
        })
    }

    /// `parts` with `separator` between them.
    pub fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        Self::joined(parts, separator)
    }

    /// The same text, in which `$NAME` and `${NAME}` are variables and `$$` is a dollar sign.
    #[must_use]
    pub fn with_variables(self) -> Self {
        self.0
            .into_iter()
            .fold(Self::default(), |text, piece| match piece {
                Piece::Literal(literal) => text + parse_variables(&literal),
                Piece::Symbol { symbol } => text + symbol,
            })
    }
}

fn parse_variables(mut rest: &str) -> Text {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut text = Text::default();
    while let Some((before, after)) = rest.split_once('$') {
        let braced = after
            .strip_prefix('{')
            .and_then(|open| open.split_once('}'));
        let end = after.find(|c| !is_in_name(c)).unwrap_or(after.len());
        let (name, tail) = braced.unwrap_or(after.split_at(end));
        let is_name =
            name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_in_name);
        (text, rest) = match is_name {
            true => (text + before + Symbol::Variable(name.to_owned()), tail),
            false => (
                text + before + "$",
                after.strip_prefix('$').unwrap_or(after),
            ),
        };
    }
    text + rest
}

impl Word for Text {
    type Node = Node;

    fn host(node: Node) -> Self {
        Symbol::Host(node).into()
    }

    fn bind(node: Node) -> Self {
        Symbol::Bind(node).into()
    }

    fn port(node: Node, port: u16) -> Self {
        Symbol::Port(node.port(port)).into()
    }

    fn log_dir() -> Self {
        Symbol::LogDir.into()
    }

    fn host_log_dir() -> Self {
        Symbol::HostLogDir.into()
    }

    fn project_dir() -> Self {
        Symbol::ProjectDir.into()
    }

    fn unique() -> Self {
        Symbol::Unique.into()
    }
}

/// Shows each symbol as srtctl would fill it in.
impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Literal(literal) => f.write_str(literal),
            Piece::Symbol { symbol } => symbol.fmt(f),
        })
    }
}

impl From<String> for Text {
    fn from(literal: String) -> Self {
        if literal.is_empty() {
            return Self::default();
        }
        Self(vec![Piece::Literal(literal)])
    }
}

impl From<&str> for Text {
    fn from(literal: &str) -> Self {
        literal.to_owned().into()
    }
}

impl From<&String> for Text {
    fn from(literal: &String) -> Self {
        literal.clone().into()
    }
}

impl From<u32> for Text {
    fn from(number: u32) -> Self {
        number.to_string().into()
    }
}

impl From<Symbol> for Text {
    fn from(symbol: Symbol) -> Self {
        Self(vec![Piece::Symbol { symbol }])
    }
}

impl<T: Into<Self>> std::ops::Add<T> for Text {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        for piece in more.into().0 {
            match (self.0.last_mut(), piece) {
                (Some(Piece::Literal(last)), Piece::Literal(next)) => last.push_str(&next),
                (_, piece) => self.0.push(piece),
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use infersweep_config_model::engine::fill;

    use super::*;

    fn expand(template: &str) -> String {
        let port = |name: &str| (name == "port").then(|| Text::from(80));
        let binding = |symbol: &Symbol| Some(format!("<{symbol}>"));
        fill(template, port)
            .with_variables()
            .render(&binding)
            .unwrap()
    }

    #[test]
    fn variables_and_placeholders_are_told_apart() {
        assert_eq!(expand("$A/${port}:{port}"), "<${A}>/<${port}>:80");
        assert_eq!(
            expand("$$A costs $5 or $ or $${port}"),
            "$A costs $5 or $ or $80"
        );
        assert_eq!(expand(r#"{"a":{port},"b":{x}}"#), r#"{"a":80,"b":{x}}"#);
        assert_eq!(expand("${unclosed {port"), "${unclosed {port");
    }
}
