//! Reading and writing the files of this crate.

use std::path::{Path, PathBuf};

use infersweep_source::{decode_text, read_bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

const MAX_BYTES: u64 = 512 << 20;

pub(crate) fn text(path: &Path) -> Result<String> {
    Ok(decode_text(path, read_bytes(path, MAX_BYTES)?)?)
}

pub(crate) fn json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = text(path)?;
    if text.trim().is_empty() {
        return Err(Error::content(
            path,
            "the file is empty, where JSON is expected",
        ));
    }
    parse(&text).map_err(|error| Error::content(path, describe(&error)))
}

/// The values of a file of JSON lines.
pub(crate) fn json_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = text(path)?;
    let lines = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
    lines
        .map(|(line, number): (_, u64)| {
            parse(line).map_err(|error| {
                let problem = describe(&error).replace("at line 1 ", "at ");
                Error::content(path, format!("line {number}: {problem}"))
            })
        })
        .collect()
}

fn describe(error: &serde_json::Error) -> String {
    match error.classify() {
        serde_json::error::Category::Eof => format!("the JSON is cut short: {error}"),
        serde_json::error::Category::Syntax => format!("this is not JSON: {error}"),
        _ => error.to_string(),
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text).or_else(|error| match without_non_finite(text) {
        Some(text) if error.is_syntax() => serde_json::from_str(&text),
        _ => Err(error),
    })
}

/// Python writes `NaN` and `Infinity`, which are not JSON. They mean that there is no figure.
fn without_non_finite(text: &str) -> Option<String> {
    let (mut out, mut copied) = (String::new(), 0);
    let (mut in_string, mut escaped) = (false, false);
    for (at, byte) in text.bytes().enumerate() {
        if in_string {
            in_string = escaped || byte != b'"';
            escaped = !escaped && byte == b'\\';
        } else if byte == b'"' {
            in_string = true;
        } else if at >= copied && matches!(byte, b'N' | b'I' | b'-') {
            let words = ["NaN", "Infinity", "-Infinity"];
            if let Some(word) = words.iter().find(|word| text[at..].starts_with(**word)) {
                out.push_str(&text[copied..at]);
                out.push_str("null");
                copied = at + word.len();
            }
        }
    }
    (copied > 0).then(|| out + &text[copied..])
}

/// The entries of a folder, in the order of their names.
pub(crate) fn list(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(dir).map_err(Error::reading(dir))?;
    let paths = entries.map(|entry| entry.map(|entry| entry.path()));
    let mut paths = paths
        .collect::<Result<Vec<_>, _>>()
        .map_err(Error::reading(dir))?;
    paths.sort();
    Ok(paths)
}

pub(crate) fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    Ok(infersweep_source::write_whole(path, text)?)
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value).map_err(|error| Error::content(path, error))?;
    write(path, &(text + "\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn pythons_non_finite_numbers_are_absent_figures_but_stay_in_strings() {
        let text = r#"{"a": NaN, "b": [-Infinity, -1, Infinity], "c": "é \" NaN \\", "d": NaN}"#;
        let expected = json!({"a": null, "b": [null, -1, null], "c": "é \" NaN \\", "d": null});
        assert_eq!(super::parse::<Value>(text).unwrap(), expected);
    }
}
