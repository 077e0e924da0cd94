//! The kinds of value in a cluster file.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use infersweep_source::yaml::Value;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize, Serializer};

/// A length of time above zero: `90s`, `30m`, `4h`, `2d`, `4:00:00` or `1-12:00:00`.
///
/// A bare number is refused, as Slurm reads it as minutes and most other tools as seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(Duration);

impl Span {
    /// That many seconds.
    pub const fn from_secs(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// As a duration.
    pub const fn duration(self) -> Duration {
        self.0
    }

    fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| text.trim().parse::<u32>().ok().map(u64::from);
        let text = text.trim().to_ascii_lowercase();
        let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
        let seconds = match units
            .into_iter()
            .find_map(|(unit, size)| Some((text.strip_suffix(unit)?, size)))
        {
            Some((count, size)) => number(count)? * size,
            None => {
                let (days, clock) = text.split_once('-').unwrap_or(("0", &text));
                let [h, m, s] = clock.split(':').map(number).collect::<Option<Vec<_>>>()?[..]
                else {
                    return None;
                };
                ((number(days)? * 24 + h) * 60 + m) * 60 + s
            }
        };
        (1..=u64::from(u32::MAX))
            .contains(&seconds)
            .then(|| Self::from_secs(seconds))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            s if s % 3600 == 0 => write!(f, "{}h", s / 3600),
            s if s % 60 == 0 => write!(f, "{}m", s / 60),
            s => write!(f, "{s}s"),
        }
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Setting(text) = Setting::deserialize(deserializer)?;
        Self::parse(&text).ok_or_else(|| {
            de::Error::custom(format!(
                "`{text}` is no length of time; write it like 90s, 30m, 4h or 4:00:00"
            ))
        })
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A length of time, like 90s, 30m, 4h, 2d or 4:00:00.",
            "type": "string",
            "pattern": r"^([0-9]+ ?[smhdSMHD]|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+)$",
        })
    }
}

/// Text that may be written as a number, a boolean or a list, whose items are joined by commas.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Setting(String);

impl Setting {
    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// As the value of an option: empty for `true`, a bare flag, and none for `false`.
    pub fn as_option(&self) -> Option<&str> {
        match self.as_str() {
            "true" => Some(""),
            "false" => None,
            value => Some(value),
        }
    }
}

impl From<&str> for Setting {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        as_text(&Value::deserialize(deserializer)?).map(Self)
    }
}

fn as_text<E: de::Error>(value: &Value) -> Result<String, E> {
    match value {
        Value::Null | Value::Map(_) => Err(E::custom(format!(
            "expected text, a number, a boolean or a list of them, found {}",
            value.describe()
        ))),
        Value::List(items) => {
            let items: Result<Vec<String>, E> = items.iter().map(as_text).collect();
            Ok(items?.join(","))
        }
        Value::Float(number) => Ok(format!("{number:?}")),
        other => Ok(other.to_string()),
    }
}

impl JsonSchema for Setting {
    fn schema_name() -> Cow<'static, str> {
        "Setting".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "Text, a number, a boolean, or a list whose items are joined by commas.",
            "type": ["string", "number", "boolean", "array"],
            "items": { "type": ["string", "number", "boolean"] },
        })
    }
}
