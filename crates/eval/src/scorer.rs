//! Extracting an answer from a reply, and comparing it with the target.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use crate::Error;
use crate::python::{Pattern, is_space};
use crate::task::definition::{Definition, Function, Metric, Step};

/// What a filter extracts when its pattern finds nothing.
const INVALID: &str = "[invalid]";

/// One filter's verdict on one reply. It serializes as `{"extracted": "18", "score": 1}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Grade {
    /// The answer that the filter found, or `[invalid]`.
    pub extracted: String,
    /// Whether it matches the target.
    #[serde(rename = "score", serialize_with = "as_number")]
    pub right: bool,
}

fn as_number<S: Serializer>(right: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u8(u8::from(*right))
}

/// The grade under each of a task's filters, by name and in the task's order.
pub type Grades = IndexMap<String, Grade>;

/// A task's filters and metric, compiled. [`Task::scorer`](crate::Task::scorer) makes one.
#[derive(Debug)]
pub struct Scorer {
    task: String,
    filters: IndexMap<String, Vec<Transform>>,
    metric: Metric,
    ignored: Vec<Pattern>,
}

impl Scorer {
    pub(crate) fn new(task: &Definition) -> Result<Self, String> {
        let [metric] = task.metric_list.as_slice() else {
            return Err("`metric_list` must hold one entry, with `metric: exact_match`".into());
        };
        if metric.higher_is_better == Some(false) {
            return Err("thresholds are minimums, so `higher_is_better` must be true".into());
        }
        let mut filters = IndexMap::new();
        for filter in &task.filter_list {
            let steps = filter.filter.iter().map(Transform::new);
            let steps = steps.collect::<Result<_, _>>()?;
            if filters.insert(filter.name.clone(), steps).is_some() {
                return Err(format!(
                    "two filters are named `{}`: rename one",
                    filter.name
                ));
            }
        }
        if filters.is_empty() {
            return Err("`filter_list` is empty: add a filter, or remove the key".into());
        }
        let ignored = metric.regexes_to_ignore.iter();
        Ok(Self {
            task: task.task.clone(),
            filters,
            ignored: ignored.map(|p| Pattern::new(p)).collect::<Result<_, _>>()?,
            metric: metric.clone(),
        })
    }

    /// Grades a response under every filter. It fails only if a pattern of the task runs away.
    pub fn grade(&self, target: &str, response: &str) -> Result<Grades, Error> {
        self.try_grade(target, response)
            .map_err(|problem| Error::Task {
                task: self.task.clone(),
                problem,
            })
    }

    fn try_grade(&self, target: &str, response: &str) -> Result<Grades, String> {
        let target = self.normalize(target)?;
        let mut grades = Grades::new();
        for (name, steps) in &self.filters {
            let mut extracted = response.to_owned();
            for step in steps {
                extracted = step.apply(extracted)?;
            }
            let right = self.normalize(&extracted)? == target;
            grades.insert(name.clone(), Grade { extracted, right });
        }
        Ok(grades)
    }

    fn normalize(&self, text: &str) -> Result<String, String> {
        let mut text = text.to_owned();
        for pattern in &self.ignored {
            text = pattern.delete(&text)?;
        }
        if self.metric.ignore_case {
            text = text.to_lowercase();
        }
        if self.metric.ignore_punctuation {
            text.retain(|c| !c.is_ascii_punctuation());
        }
        if self.metric.ignore_numbers {
            text.retain(|c| !c.is_ascii_digit());
        }
        Ok(text)
    }
}

#[derive(Debug)]
enum Transform {
    Extract {
        pattern: Box<Pattern>,
        /// Which match, from the end if negative.
        select: isize,
        fallback: String,
    },
    Map(fn(String) -> String),
}

impl Transform {
    fn new(step: &Step) -> Result<Self, String> {
        Ok(match step.function {
            Function::Regex => {
                let pattern = step.regex_pattern.as_deref();
                let pattern = pattern.ok_or("a `regex` filter needs a `regex_pattern`")?;
                Self::Extract {
                    pattern: Box::new(Pattern::new(pattern)?),
                    select: step.group_select.unwrap_or(0),
                    fallback: step.fallback.as_deref().unwrap_or(INVALID).to_owned(),
                }
            }
            // There is one reply to each question.
            Function::TakeFirst => Self::Map(|text| text),
            Function::Lowercase => Self::Map(|text| text.to_lowercase()),
            Function::Uppercase => Self::Map(|text| text.to_uppercase()),
            Function::RemoveWhitespace => {
                Self::Map(|text| text.trim_start_matches(is_space).into())
            }
        })
    }

    fn apply(&self, text: String) -> Result<String, String> {
        match self {
            Self::Map(map) => Ok(map(text)),
            Self::Extract {
                pattern,
                select,
                fallback,
            } => {
                let found = pattern.find_all(&text)?;
                let origin = if *select < 0 { found.len() } else { 0 };
                let chosen = origin
                    .checked_add_signed(*select)
                    .and_then(|i| *found.get(i)?);
                Ok(chosen
                    .map_or(fallback.as_str(), |text| text.trim_matches(is_space))
                    .into())
            }
        }
    }
}
