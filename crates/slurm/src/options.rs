//! Long options of `sbatch` and `srun`.

use std::fmt::Display;

/// Long options in order, each named once. An empty value makes a flag such as `--exclusive`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(Vec<(String, String)>);

/// An option that Slurm would read as something else.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidOption {
    /// The name is not that of a long option.
    #[error("{0:?} is no name of a Slurm option; write its long name, like cpus-per-task")]
    Name(String),
    /// The value holds a line break or another control character.
    #[error("the value of --{0} holds a line break or a control character; write it on one line")]
    Value(String),
}

impl Options {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `name`, with or without its leading dashes, in place of any earlier value.
    pub fn set(&mut self, name: &str, value: impl Display) {
        let (name, value) = (name.trim_start_matches('-'), value.to_string());
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some(option) => option.1 = value,
            None => self.0.push((name.to_owned(), value)),
        }
    }

    /// [`set`](Self::set) for chaining.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.set(name, value);
        self
    }

    /// Drops `name`.
    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(known, _)| known != name);
    }

    /// The value of `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| value)
    }

    /// Names and values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Each as an argument of a client: `--NAME=VALUE`, or `--NAME` for a flag.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        self.iter().map(|(name, value)| match value {
            "" => format!("--{name}"),
            _ => format!("--{name}={value}"),
        })
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidOption> {
        for (name, value) in self.iter() {
            let plain = |b: u8| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_');
            if name.is_empty() || !name.bytes().all(plain) {
                return Err(InvalidOption::Name(name.to_owned()));
            }
            if value.contains(char::is_control) {
                return Err(InvalidOption::Value(name.to_owned()));
            }
        }
        Ok(())
    }
}
