//! Templates that give the text which Jinja gives under Python.

use minijinja::value::{Value, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, UndefinedBehavior};
use minijinja_contrib::pycompat::unknown_method_callback;
use serde_json::Value as Json;

use super::{Pattern, is_space, to_text};

/// lm-eval's environment, with no template yet.
pub fn environment() -> Environment<'static> {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_keep_trailing_newline(true);
    jinja.set_unknown_method_callback(method);
    // Only an `if` without an `else` lets an undefined value get this far.
    jinja.set_formatter(|out, _, value| match value.is_undefined() {
        true => Ok(()),
        false => Ok(out.write_str(&printed(value)?)?),
    });
    jinja.add_filter("string", printed);
    jinja.add_filter("regex_replace", regex_replace);
    jinja.add_filter("round", round);
    jinja.add_filter("title", title);
    jinja.add_filter("tojson", to_json);
    jinja
}

fn template_error(why: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, why.to_string())
}

fn printed(value: &Value) -> Result<String, Error> {
    match serde_json::to_value(value).map_err(template_error)? {
        // The model would be asked about "None".
        Json::Null => Err(template_error("a value is missing")),
        value => Ok(to_text(&value)),
    }
}

fn method(state: &State, value: &Value, name: &str, args: &[Value]) -> Result<Value, Error> {
    if let ("index", ValueKind::Seq, [wanted]) = (name, value.kind(), args) {
        let index = value.try_iter()?.position(|item| item == *wanted);
        let absent = || template_error(format_args!("`{wanted}` is not in the list"));
        return index.map(Value::from).ok_or_else(absent);
    }
    let result = unknown_method_callback(state, value, name, args)?;
    // That gives a place in bytes, where Python counts letters.
    match (name, value.as_str(), result.as_usize()) {
        ("find" | "rfind", Some(text), Some(place)) => {
            let before = text.char_indices().take_while(|(at, _)| *at < place);
            Ok(before.count().into())
        }
        _ => Ok(result),
    }
}

fn regex_replace(
    text: &str,
    pattern: &str,
    with: &str,
    count: Option<usize>,
) -> Result<String, Error> {
    let pattern = Pattern::new(pattern).map_err(template_error)?;
    pattern
        .replace(text, with, count.unwrap_or(0))
        .map_err(template_error)
}

/// A half goes to the even neighbour, as it does when Rust prints a number.
fn round(number: Value, decimals: Option<u8>) -> Result<Value, Error> {
    if number.is_integer() {
        return Ok(number);
    }
    let (number, decimals) = (f64::try_from(number)?, usize::from(decimals.unwrap_or(0)));
    let rounded = format!("{number:.decimals$}").parse::<f64>();
    rounded.map(Value::from).map_err(template_error)
}

fn title(text: &str) -> String {
    let words = text.split_inclusive(|c: char| is_space(c) || "-({[<".contains(c));
    let capitalized = |word: &str| {
        let (first, rest) = word.split_at(word.chars().next().map_or(0, char::len_utf8));
        first.to_uppercase() + &rest.to_lowercase()
    };
    words.map(capitalized).collect()
}

/// With sorted keys, in ASCII, and safe in HTML.
fn to_json(value: &Value) -> Result<String, Error> {
    let mut value = serde_json::to_value(value).map_err(template_error)?;
    value.sort_all_objects();
    let mut json = String::new();
    for unit in spaced_json(&value).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte < 0x7f && !b"<>&'".contains(&byte) => json.push(byte.into()),
            _ => json += &format!("\\u{unit:04x}"),
        }
    }
    Ok(json)
}

fn spaced_json(value: &Json) -> String {
    let field = |(key, value): (&String, &Json)| {
        format!("{}: {}", Json::from(key.as_str()), spaced_json(value))
    };
    match value {
        Json::Array(items) => {
            let items: Vec<_> = items.iter().map(spaced_json).collect();
            format!("[{}]", items.join(", "))
        }
        Json::Object(fields) => {
            let fields: Vec<_> = fields.iter().map(field).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Json::Number(_) => to_text(value),
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each expectation is what Jinja gives.
    #[test]
    fn templates_give_what_they_give_in_python() {
        for (template, expected) in [
            ("{{ ['a', 'b'].index('b') }}", "1"),
            ("{{ 'é c'.find('c') }} {{ 'é'.find('c') }}", "2 -1"),
            (
                "{{ 2.5 | round }} {{ 2.675 | round(2) }} {{ 3 | round }}",
                "2.0 2.67 3",
            ),
            (r#"{{ "it's A-b (éA)" | title }}"#, "It's A-B (Éa)"),
            (
                "{{ {'z': [1, 2.0], 'a': '<é'} | tojson }}",
                r#"{"a": "\u003c\u00e9", "z": [1, 2.0]}"#,
            ),
        ] {
            let rendered = environment().render_str(template, ());
            assert_eq!(rendered.unwrap(), expected);
        }
    }
}
