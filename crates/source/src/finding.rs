//! One problem at a place in a file, and a list of them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::ops::{Deref, DerefMut};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Place;

/// The permanent name of a kind of finding, in lower case with dashes.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct RuleId(Cow<'static, str>);

impl RuleId {
    /// An id for a constant.
    pub const fn new(id: &'static str) -> Self {
        Self(Cow::Borrowed(id))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for RuleId {
    fn from(id: String) -> Self {
        Self(Cow::Owned(id))
    }
}

impl From<&'static str> for RuleId {
    fn from(id: &'static str) -> Self {
        Self::new(id)
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// How much a finding matters.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Worth a look; nothing fails.
    Warning,
    /// The command fails.
    Error,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Another place that a finding concerns.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Related {
    /// The place.
    pub place: Place,
    /// What stands there.
    pub label: String,
}

/// One thing that a rule reports at a place in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule.
    pub rule: RuleId,
    /// How much it matters.
    pub level: Level,
    /// What is wrong.
    pub message: String,
    /// The primary place.
    pub place: Place,
    /// How to fix it.
    pub help: Option<String>,
    /// Other places.
    pub related: Vec<Related>,
    /// The key of the master config that it concerns.
    pub config: Option<String>,
}

impl Finding {
    /// A finding at any level.
    pub fn new(rule: RuleId, level: Level, place: Place, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            rule,
            level,
            message,
            place,
            help: None,
            related: Vec::new(),
            config: None,
        }
    }

    /// An error.
    pub fn error(rule: RuleId, place: Place, message: impl Into<String>) -> Self {
        Self::new(rule, Level::Error, place, message)
    }

    /// A warning.
    pub fn warning(rule: RuleId, place: Place, message: impl Into<String>) -> Self {
        Self::new(rule, Level::Warning, place, message)
    }

    /// Says how to fix it.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Adds another place.
    #[must_use]
    pub fn related(mut self, place: Place, label: impl Into<String>) -> Self {
        self.related.push(Related {
            place,
            label: label.into(),
        });
        self
    }

    /// Names the master config that it concerns.
    #[must_use]
    pub fn config(self, key: impl Into<String>) -> Self {
        Self {
            config: Some(key.into()),
            ..self
        }
    }

    /// Whether its level is [`Level::Error`].
    pub fn is_error(&self) -> bool {
        self.level == Level::Error
    }
}

/// A list of findings, which also serves as the error of a reader that found any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Findings(Vec<Finding>);

impl Findings {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether any is an error.
    pub fn has_errors(&self) -> bool {
        self.iter().any(Finding::is_error)
    }

    /// Those that are errors.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.iter().filter(|finding| finding.is_error())
    }

    /// How many are errors.
    pub fn error_count(&self) -> usize {
        self.errors().count()
    }

    /// The value of `result`, or else `None` with its findings added to these.
    pub fn value_of<T>(&mut self, result: Result<T, Self>) -> Option<T> {
        result.map_err(|found| self.0.extend(found)).ok()
    }

    /// Orders them by file, position and rule, and drops exact repeats.
    pub fn sort(&mut self) {
        let key = |finding: &Finding| {
            let Finding {
                rule,
                message,
                place,
                config,
                ..
            } = finding;
            let path = place.file().path().to_owned();
            (
                path,
                place.span().start,
                rule.clone(),
                message.clone(),
                config.clone(),
            )
        };
        let mut seen = HashSet::new();
        self.0.retain(|finding| seen.insert(key(finding)));
        self.0.sort_by_cached_key(key);
    }
}

impl Deref for Findings {
    type Target = Vec<Finding>;

    fn deref(&self) -> &Vec<Finding> {
        &self.0
    }
}

impl DerefMut for Findings {
    fn deref_mut(&mut self) -> &mut Vec<Finding> {
        &mut self.0
    }
}

impl From<Finding> for Findings {
    fn from(finding: Finding) -> Self {
        Self(vec![finding])
    }
}

impl FromIterator<Finding> for Findings {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        Self(findings.into_iter().collect())
    }
}

impl IntoIterator for Findings {
    type Item = Finding;
    type IntoIter = std::vec::IntoIter<Finding>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Findings {
    type Item = &'a Finding;
    type IntoIter = std::slice::Iter<'a, Finding>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
