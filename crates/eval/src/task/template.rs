//! Turning a row of data into text.

use minijinja::{Environment, UndefinedBehavior};
use serde_json::Value;

use super::definition::Definition;
use crate::data::Row;

/// A key of the task whose value is a Jinja template, or the name of a column.
#[derive(Clone, Copy)]
pub enum Part {
    Description,
    Text,
    Target,
}

impl Part {
    fn key(self) -> &'static str {
        match self {
            Self::Description => "description",
            Self::Text => "doc_to_text",
            Self::Target => "doc_to_target",
        }
    }

    fn source(self, task: &Definition) -> &str {
        match self {
            Self::Description => task.description.as_deref().unwrap_or_default(),
            Self::Text => &task.doc_to_text,
            Self::Target => &task.doc_to_target,
        }
    }
}

pub struct Templates<'t> {
    task: &'t Definition,
    jinja: Environment<'t>,
}

impl<'t> Templates<'t> {
    pub fn new(task: &'t Definition) -> Result<Self, String> {
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        jinja.set_keep_trailing_newline(true);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        for part in [Part::Description, Part::Text, Part::Target] {
            jinja
                .add_template(part.key(), part.source(task))
                .map_err(|error| format!("`{}` is not a template: {error}", part.key()))?;
        }
        Ok(Self { task, jinja })
    }

    pub fn render(&self, part: Part, row: &Row) -> Result<String, String> {
        let source = part.source(self.task);
        let unusable = |why: &dyn std::fmt::Display| {
            let columns: Vec<&str> = row.keys().map(String::as_str).collect();
            let (key, columns) = (part.key(), columns.join(", "));
            format!("`{key}` can't be filled in: {why}. The row's columns are: {columns}")
        };
        match row.get(source) {
            Some(Value::String(text)) => return Ok(text.clone()),
            Some(Value::Number(number)) => return Ok(number.to_string()),
            Some(_) => {
                return Err(unusable(&format_args!(
                    "`{source}` is not text or a number"
                )));
            }
            // lm-eval would take a mistyped column name for the text of every question.
            None if !matches!(part, Part::Description) && !source.contains('{') => {
                return Err(unusable(&format_args!("there is no column `{source}`")));
            }
            None => {}
        }
        let template = self
            .jinja
            .get_template(part.key())
            .map_err(|e| unusable(&e))?;
        let lacking = |name: &String| row.get(name).is_none_or(Value::is_null);
        // An empty cell must count as missing, or the model would be asked about "none".
        let filled: Row = row
            .clone()
            .into_iter()
            .filter(|(_, v)| !v.is_null())
            .collect();
        template.render(&filled).map_err(|error| {
            match template
                .undeclared_variables(false)
                .into_iter()
                .filter(lacking)
                .min()
            {
                Some(name) => unusable(&format_args!("the row has no value for `{name}`")),
                None => unusable(&error),
            }
        })
    }
}
