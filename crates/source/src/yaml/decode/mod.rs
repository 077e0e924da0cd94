//! A [`Value`] to a serde type, with every problem reported.
//!
//! Serde stops at its first error. So a value of the wrong type is reported and replaced by a
//! placeholder on the spot, and after an error that serde itself raises, decoding starts again with
//! a placeholder at that place.

mod collections;
mod cursor;

use std::cell::RefCell;
use std::collections::HashSet;

use serde::de::DeserializeOwned;

use self::cursor::Cursor;
use super::problem::{Kind, Problem};
use super::trail::Trail;
use super::{Value, scalar};
use crate::rules::{AMBIGUOUS_BOOLEAN, INVALID_VALUE, MISSING_FIELD, UNKNOWN_FIELD};
use crate::{Finding, Findings, Level, Place, Step};

/// How often decoding starts again, which bounds its time.
const ATTEMPTS: usize = 32;
/// Past this many findings in one value, more would help nobody.
const MOST_FINDINGS: usize = 200;

/// Decodes the `value` that stands at `place`, with [`Decoder`]'s defaults.
pub fn decode<T: DeserializeOwned>(
    value: &Value,
    place: &Place,
    findings: &mut Findings,
) -> Option<T> {
    Decoder::new().decode(value, place, findings)
}

/// How strictly to decode.
///
/// Structs need no `deny_unknown_fields`. Serde buffers the content of `flatten` fields and of
/// untagged or internally tagged enums, so inside those, places are coarser, unknown keys go
/// unreported and quoted numbers are refused.
#[derive(Clone, Copy, Debug)]
pub struct Decoder {
    unknown_keys: Option<Level>,
    numbers_as_text: bool,
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new()
    }
}

impl Decoder {
    /// Unknown keys are errors, and a text field takes a number or a boolean as it was typed.
    pub const fn new() -> Self {
        Self {
            unknown_keys: Some(Level::Error),
            numbers_as_text: true,
        }
    }

    /// The level of an unknown key, or `None` to pass over it.
    #[must_use]
    pub const fn unknown_keys(self, level: Option<Level>) -> Self {
        Self {
            unknown_keys: level,
            ..self
        }
    }

    /// Whether a text field takes a number or a boolean.
    #[must_use]
    pub const fn numbers_as_text(self, accepted: bool) -> Self {
        Self {
            numbers_as_text: accepted,
            ..self
        }
    }

    /// Decodes the `value` that stands at `place`. `None` comes with an error among the findings.
    /// An unknown key is reported, but is no reason for `None`.
    pub fn decode<T: DeserializeOwned>(
        self,
        value: &Value,
        place: &Place,
        findings: &mut Findings,
    ) -> Option<T> {
        self.decode_with(value, &|steps| place.join(steps.iter().cloned()), findings)
    }

    /// Like [`decode`](Self::decode), for a value that was put together from several places:
    /// `origin` gives the place of what stands some steps into it.
    pub fn decode_with<T: DeserializeOwned>(
        self,
        value: &Value,
        origin: &dyn Fn(&[Step]) -> Place,
        findings: &mut Findings,
    ) -> Option<T> {
        let mut decoding = Decoding {
            options: self,
            origin,
            replaced: Vec::new(),
            dropped: Vec::new(),
            supplied: Vec::new(),
            report: RefCell::default(),
        };
        let mut decoded = None;
        for _ in 0..ATTEMPTS {
            let cursor = Cursor {
                value,
                trail: Trail::Root,
                decoding: &decoding,
            };
            match T::deserialize(cursor) {
                Ok(value) => decoded = Some(value),
                Err(problem) => {
                    if decoding.work_around(problem) {
                        continue;
                    }
                }
            }
            break;
        }
        let Report {
            findings: found,
            spoilt,
            ..
        } = decoding.report.into_inner();
        findings.extend(found);
        decoded.filter(|_| !spoilt)
    }
}

/// What is shared while one value is decoded.
struct Decoding<'a> {
    options: Decoder,
    origin: &'a dyn Fn(&[Step]) -> Place,
    /// Values for which a placeholder stands in.
    replaced: Vec<Vec<Step>>,
    /// Values that are left out, because no placeholder would do.
    dropped: Vec<Vec<Step>>,
    /// Missing fields for which a placeholder stands in, by their map.
    supplied: Vec<(Vec<Step>, &'static str)>,
    report: RefCell<Report>,
}

#[derive(Default)]
struct Report {
    findings: Vec<Finding>,
    /// Each attempt meets the earlier problems again.
    reported: HashSet<Vec<Step>>,
    /// Fields that an unknown key is probably a mistyping of.
    mistyped: HashSet<Vec<Step>>,
    /// Whether a placeholder went into the result.
    spoilt: bool,
}

impl Decoding<'_> {
    fn report(&self, steps: Vec<Step>, finding: impl FnOnce(Place) -> Finding) {
        let mut report = self.report.borrow_mut();
        if !report.reported.contains(&steps) {
            let finding = finding((self.origin)(&steps));
            // An error always gets through while there is none.
            let first_error = finding.is_error() && !report.findings.iter().any(Finding::is_error);
            if report.findings.len() < MOST_FINDINGS || first_error {
                report.findings.push(finding);
            }
            report.reported.insert(steps);
        }
    }

    fn invalid(&self, steps: Vec<Step>, message: &str, help: Option<String>) {
        self.report.borrow_mut().spoilt = true;
        let field = steps.iter().rev().find_map(|step| match step {
            Step::Key(key) => Some(format!("`{key:.60}`: ")),
            Step::Index(_) => None,
        });
        let message = field.unwrap_or_default() + message;
        // Under a step of its own, so that a warning about the same value can't hide it.
        let origin = (self.origin)(&steps);
        self.report(with(steps, Step::Index(usize::MAX)), |_| {
            let mut finding = Finding::error(INVALID_VALUE, origin, message);
            finding.help = help;
            finding
        });
    }

    fn unknown(&self, steps: Vec<Step>, key: &str, help: String, level: Level) {
        let message = format!("unknown field `{key:.60}`");
        self.report(steps, |place| {
            Finding::new(UNKNOWN_FIELD, level, place, message).help(help)
        });
    }

    fn check_switch_word(&self, trail: &Trail<'_>, word: &str) {
        if scalar::is_switch_word(word) && (self.origin)(&trail.steps()).plain_text().is_some() {
            let message = format!("`{word}` is text here, but Python's YAML reads a boolean");
            let help = format!("write `true` or `false` for a boolean, or `\"{word}\"` for text");
            self.report(trail.steps(), |place| {
                Finding::warning(AMBIGUOUS_BOOLEAN, place, message).help(help)
            });
        }
    }

    /// Reports what ended an attempt. Returns whether another can get further.
    fn work_around(&mut self, problem: Problem) -> bool {
        let steps = problem.steps.unwrap_or_default();
        self.report.get_mut().spoilt = true;
        match problem.kind {
            Kind::Missing(field) => {
                let inner = with(steps.clone(), field.into());
                let explained = self.dropped.contains(&inner)
                    || self.options.unknown_keys == Some(Level::Error)
                        && self.report.get_mut().mistyped.contains(&inner);
                if !explained {
                    self.report(inner.clone(), |place| {
                        Finding::error(MISSING_FIELD, place, format!("`{field}` is missing"))
                            .help(format!("add `{field}: ...` here"))
                    });
                }
                let supplied = (steps.clone(), field);
                if !self.dropped.contains(&inner) && !self.supplied.contains(&supplied) {
                    self.supplied.push(supplied);
                    return true;
                }
            }
            Kind::Unknown { field, help } => {
                let inner = with(steps.clone(), field.as_str().into());
                self.unknown(inner, &field, help, Level::Error);
            }
            Kind::Invalid { message, help } => {
                // A check across fields may have been fed placeholders.
                let report = self.report.get_mut();
                let inside = |known: &Vec<Step>| known.starts_with(&steps);
                if !(report.findings.iter().any(Finding::is_error)
                    && report.reported.iter().any(inside))
                {
                    self.invalid(steps.clone(), &message, help);
                }
            }
            Kind::Placeholder => {}
        }
        let next = if self.replaced.contains(&steps) {
            &mut self.dropped
        } else {
            &mut self.replaced
        };
        let progress = !steps.is_empty() && !next.contains(&steps);
        next.push(steps);
        progress
    }
}

fn with(mut steps: Vec<Step>, step: Step) -> Vec<Step> {
    steps.push(step);
    steps
}

/// Whether `trail` is one of `routes`, which is nearly always empty.
fn among(routes: &[Vec<Step>], trail: &Trail<'_>) -> bool {
    !routes.is_empty() && routes.contains(&trail.steps())
}
