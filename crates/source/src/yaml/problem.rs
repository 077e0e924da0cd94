//! What serde raises while a value is decoded.

use std::fmt::Display;

use serde::de::{self, Expected, Unexpected};

use crate::{Step, did_you_mean};

#[derive(Debug, thiserror::Error)]
#[error("{kind:?}")]
pub(super) struct Problem {
    pub kind: Kind,
    /// Set by the innermost value that sees it.
    pub steps: Option<Vec<Step>>,
}

#[derive(Debug)]
pub(super) enum Kind {
    Missing(&'static str),
    Unknown {
        field: String,
        help: String,
    },
    Invalid {
        message: String,
        help: Option<String>,
    },
    /// A stand-in was refused. Whatever it stood in for has been reported.
    Placeholder,
}

impl From<Kind> for Problem {
    fn from(kind: Kind) -> Self {
        Self { kind, steps: None }
    }
}

impl de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        Kind::Invalid {
            message: message.to_string(),
            help: None,
        }
        .into()
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_value(found, expected)
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let expected = expected.to_string();
        let expected = if expected.starts_with("a nonzero") {
            "a number above 0"
        } else {
            &expected
        };
        match found {
            Unexpected::Unit => Self::custom(format_args!("expected {expected}, found nothing")),
            Unexpected::Seq => Self::custom(format_args!("expected {expected}, found a list")),
            Unexpected::Map => Self::custom(format_args!("expected {expected}, found a map")),
            found => Self::custom(format_args!("expected {expected}, found {found}")),
        }
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        let help = Some(did_you_mean(word, known.iter().copied()));
        Kind::Invalid {
            message: format!("`{word:.60}` is not a known value"),
            help,
        }
        .into()
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        let help = did_you_mean(field, known.iter().copied());
        Kind::Unknown {
            field: field.to_owned(),
            help,
        }
        .into()
    }

    fn missing_field(field: &'static str) -> Self {
        Kind::Missing(field).into()
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::custom(format_args!(
            "`{field}` is given under two spellings; keep one"
        ))
    }
}
