//! Reading and writing the files of this crate.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use infersweep_source::{decode_text, parse_python_json, read_bytes};
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

const MAX_BYTES: u64 = 512 << 20;

pub(crate) fn text(path: &Path) -> Result<String> {
    let mut bytes = read_bytes(path, MAX_BYTES)?;
    if name(path).ends_with(".gz") {
        let packed = std::mem::take(&mut bytes);
        let mut unpacked = MultiGzDecoder::new(&packed[..]).take(MAX_BYTES + 1);
        unpacked
            .read_to_end(&mut bytes)
            .map_err(Error::reading(path))?;
        if bytes.len() as u64 > MAX_BYTES {
            let problem = format!("it unpacks to over {} MiB; split it", MAX_BYTES >> 20);
            return Err(Error::content(path, problem));
        }
    }
    Ok(decode_text(path, bytes)?)
}

pub(crate) fn json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_file(path, &text(path)?, |text| serde_json::from_str(text))
}

fn parse_file<T>(
    path: &Path,
    text: &str,
    read: impl Fn(&str) -> serde_json::Result<T>,
) -> Result<T> {
    if text.trim().is_empty() {
        return Err(Error::content(
            path,
            "the file is empty, where JSON is expected",
        ));
    }
    parse_python_json(text, read).map_err(|error| Error::content(path, describe(&error)))
}

/// Gathers the rows of a file that holds a list of rows, one row, or one on each line. For a line that
/// is not JSON, `add` gets its problem. A file of plain JSON is never in memory as a whole.
pub(crate) fn rows<T: Default>(
    path: &Path,
    add: impl Fn(&mut T, Result<Value, String>),
) -> Result<T> {
    let add_value = |found: &mut T, row| add(found, Ok(row));
    // A pipe can be read only once.
    let about = path.metadata();
    if about.is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES) {
        let file = BufReader::new(File::open(path).map_err(Error::reading(path))?);
        if let Ok(rows) = all_rows(serde_json::Deserializer::from_reader(file), &add_value) {
            return Ok(rows);
        }
    }
    // The text may be compressed, or have a byte order mark, Python's `NaN` or a torn line.
    let text = text(path)?;
    // A reader counts its lines as it goes. `from_str` would count them from the top for each row.
    let whole = parse_file(path, &text, |text| {
        all_rows(
            serde_json::Deserializer::from_reader(text.as_bytes()),
            &add_value,
        )
    });
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    let starts_a_row = |line: &str| line.starts_with('{') && parse::<Value>(line).is_ok();
    if whole.is_ok() || text.starts_with('[') || !lines().take(2).any(starts_a_row) {
        return whole;
    }
    let mut found = T::default();
    for line in lines() {
        add(
            &mut found,
            parse(line).map_err(|error| describe_line(&error)),
        );
    }
    Ok(found)
}

fn all_rows<'de, T: Default>(
    mut json: serde_json::Deserializer<impl serde_json::de::Read<'de>>,
    add: &dyn Fn(&mut T, Value),
) -> serde_json::Result<T> {
    let mut rows = T::default();
    loop {
        let found = &mut rows;
        Rows { found, add }.deserialize(&mut json)?;
        match json.end() {
            Ok(()) => return Ok(rows),
            Err(error) if error.is_io() => return Err(error),
            Err(_another_follows) => {}
        }
    }
}

/// Takes one row, or a list of rows one by one.
struct Rows<'a, T> {
    found: &'a mut T,
    add: &'a dyn Fn(&mut T, Value),
}

impl<'de, T> DeserializeSeed<'de> for Rows<'_, T> {
    type Value = ();

    fn deserialize<D: serde::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de, T> Visitor<'de> for Rows<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a result, or a list of results")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<(), A::Error> {
        while let Some(row) = rows.next_element()? {
            (self.add)(self.found, row);
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<(), A::Error> {
        let row = Value::deserialize(MapAccessDeserializer::new(fields))?;
        (self.add)(self.found, row);
        Ok(())
    }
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
                Error::content(path, format!("line {number}: {}", describe_line(&error)))
            })
        })
        .collect()
}

fn describe(error: &serde_json::Error) -> String {
    match error.classify() {
        serde_json::error::Category::Eof => {
            format!("the JSON is cut short: {error}; copy or write the file again")
        }
        serde_json::error::Category::Syntax => {
            format!("this is not JSON: {error}; give a result file, such as agg_bmk.json")
        }
        _ => error.to_string(),
    }
}

fn describe_line(error: &serde_json::Error) -> String {
    describe(error).replace("at line 1 ", "at ")
}

fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    parse_python_json(text, |text| serde_json::from_str(text))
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
