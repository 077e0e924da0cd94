//! Reading and writing the files of this crate.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

const MAX_BYTES: u64 = 512 << 20;

/// The text of a file, saved as UTF-8 or, as PowerShell's `>` does, as UTF-16.
pub(crate) fn text(path: &Path) -> Result<String> {
    let too_large = || Error::content(path, format!("the file is over {} MiB", MAX_BYTES >> 20));
    let file = std::fs::File::open(path).map_err(Error::reading(path))?;
    if file.metadata().is_ok_and(|about| about.len() > MAX_BYTES) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(Error::reading(path))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large());
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]]));
        char::decode_utf16(units)
            .collect::<Result<String, _>>()
            .ok()
    };
    let text = match bytes.as_slice() {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] => String::from_utf8(rest.to_vec()).ok(),
        _ => String::from_utf8(bytes).ok(),
    };
    text.filter(|text| !text.contains('\0'))
        .ok_or_else(|| Error::content(path, "this is not UTF-8 text; save it as UTF-8"))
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
