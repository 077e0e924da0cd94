//! `{NAME}` in the values of a recipe.

use std::ops::Range;

use infersweep_source::Step;
use infersweep_source::yaml::{Map, Value};

/// One placeholder in a recipe.
pub(super) struct Use<'a> {
    pub name: &'a str,
    pub route: &'a [Step],
    pub form: Form,
}

/// How a placeholder is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// `"{tp}"`.
    Whole,
    /// `{tp}`, which YAML reads as a map with one empty key.
    Unquoted,
    /// `"image:{tag}"`.
    InText,
    /// `"{{tp}}"`, as a chat template has its own variables.
    Doubled,
}

/// Whether an axis may have this name.
pub(super) fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && word.chars().all(is_part_of_name)
}

fn is_part_of_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

/// Each name in braces, and where it stands with them. `${NAME}` is a shell's variable.
fn in_text(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    text.match_indices('{').filter_map(|(open, _)| {
        let rest = &text[open + 1..];
        let (name, after) = rest.split_at(rest.find(|c| !is_part_of_name(c))?);
        let is_placeholder =
            is_name(name) && after.starts_with('}') && !text[..open].ends_with('$');
        is_placeholder.then(|| (name, open..open + name.len() + 2))
    })
}

/// The name in an unquoted `{NAME}`, which YAML reads as a map with one empty key.
pub(super) fn unquoted(map: &Map) -> Option<&str> {
    let (name, value) = map.first().filter(|_| map.len() == 1)?;
    value.is_null().then_some(name.as_str())
}

/// Calls `found` for each placeholder in the values of `recipe`.
pub(super) fn each(recipe: &Map, found: &mut dyn FnMut(Use<'_>)) {
    for (key, value) in recipe {
        visit(value, &mut vec![key.as_str().into()], found);
    }
}

fn visit(value: &Value, route: &mut Vec<Step>, found: &mut dyn FnMut(Use<'_>)) {
    let children: Vec<(Step, &Value)> = match value {
        Value::String(text) => {
            for (name, span) in in_text(text) {
                let form = match text[..span.start].ends_with('{') {
                    _ if span.len() == text.len() => Form::Whole,
                    true => Form::Doubled,
                    false => Form::InText,
                };
                found(Use { name, route, form });
            }
            return;
        }
        Value::Map(map) => {
            if let Some(name) = unquoted(map) {
                let form = Form::Unquoted;
                return found(Use { name, route, form });
            }
            let entries = map.iter();
            entries
                .map(|(key, item)| (key.as_str().into(), item))
                .collect()
        }
        Value::List(items) => (0..).map(Step::Index).zip(items).collect(),
        _ => return,
    };
    for (step, child) in children {
        route.push(step);
        visit(child, route, found);
        route.pop();
    }
}

/// Replaces the placeholders that `value_of` knows. One that is a whole value keeps its type.
pub(super) fn fill<'a>(value: &mut Value, value_of: &dyn Fn(&str) -> Option<&'a Value>) {
    match value {
        Value::String(text) => {
            let (mut filled, mut done) = (String::new(), 0);
            let known = in_text(text).filter_map(|(name, span)| Some((value_of(name)?, span)));
            for (own, span) in known.collect::<Vec<_>>() {
                if span.len() == text.len() {
                    *value = own.clone();
                    return;
                }
                filled += &text[done..span.start];
                filled += &as_text(own);
                done = span.end;
            }
            *text = filled + &text[done..];
        }
        Value::Map(map) => match unquoted(map).and_then(value_of) {
            Some(own) => *value = own.clone(),
            None => map.values_mut().for_each(|item| fill(item, value_of)),
        },
        Value::List(items) => items.iter_mut().for_each(|item| fill(item, value_of)),
        _ => {}
    }
}

/// A value inside other text. The items of a list are joined by commas, as srtctl joins them.
pub(super) fn as_text(value: &Value) -> String {
    match value {
        Value::List(items) => Vec::from_iter(items.iter().map(Value::to_string)).join(","),
        other => other.to_string(),
    }
}
