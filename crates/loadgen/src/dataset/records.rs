//! Cutting a file into records: JSON, CSV or plain lines.

use std::collections::HashSet;
use std::path::Path;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::columns::{Column, EXPECTED, plain};
use super::text::{LongLines, whole};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    /// Every value is text.
    Csv,
    Lines,
}

/// Calls `each` with the line of every record. Its error comes back with that line.
pub(super) fn read(
    path: &Path,
    mut each: impl FnMut(usize, Value, Format) -> Result<(), String>,
) -> Result<(), String> {
    let mut each = |line, record, format| {
        each(line, record, format).map_err(|problem| format!("line {line}: {problem}"))
    };
    if let Some(mut lines) = LongLines::open(path) {
        while let Some(piece) = lines.next_piece()? {
            json(&piece, &mut each)?;
        }
        return Ok(());
    }
    let text = &whole(path)?;
    let ending = path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase();
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    let is_json = match ending.as_str() {
        "json" | "jsonl" | "ndjson" => true,
        "csv" | "tsv" => false,
        // A line of prose may start with a bracket.
        "txt" => first_line.starts_with(['{', '[']) && is_json_so_far(first_line),
        _ => first_line.starts_with(['{', '[']),
    };
    if is_json {
        return json(text, &mut each);
    }
    let is_named_a_table = matches!(ending.as_str(), "csv" | "tsv");
    match (delimiter(first_line, is_named_a_table), ending.as_str()) {
        (Some(delimiter), _) => csv(text, delimiter, &mut each),
        (None, "tsv") => csv(text, b'\t', &mut each),
        (None, "csv") => csv(text, b',', &mut each),
        (None, _) => (1..)
            .zip(text.lines().map(str::trim))
            .filter(|(_, prompt)| !prompt.is_empty())
            .try_for_each(|(line, prompt)| each(line, prompt.into(), Format::Lines)),
    }
}

type Each<'a> = dyn FnMut(usize, Value, Format) -> Result<(), String> + 'a;

fn is_json_so_far(line: &str) -> bool {
    serde_json::from_str::<&RawValue>(line).map_or_else(|error| error.is_eof(), |_| true)
}

/// What parts the names of a header, if the line is one: short names, of which one is known. In a
/// file that may be prose, half of them must be.
fn delimiter(line: &str, is_named_a_table: bool) -> Option<u8> {
    let is_sentence = line.trim_end().ends_with(['?', '!', '.']);
    [b',', b'\t', b';'].into_iter().find(|&delimiter| {
        let names = || {
            line.split(char::from(delimiter))
                .map(|name| name.trim().trim_matches('"'))
        };
        let known = names().filter_map(Column::named).count();
        names().count() > 1
            && names().all(|name| name.split_whitespace().count() <= 3)
            && (is_named_a_table && known > 0 || 2 * known >= names().count() && !is_sentence)
    })
}

/// One array of rows, or one row after another. A list of messages is one row.
fn json(text: &str, each: &mut Each<'_>) -> Result<(), String> {
    let (mut line, mut counted) = (1, 0);
    let mut give = |row: &RawValue| {
        let offset = row.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..offset].matches('\n').count();
        counted = offset;
        let record = serde_json::from_str(row.get());
        each(
            line,
            record.map_err(|_| {
                format!(
                    "line {line}: the row is nested too deeply, or holds a bad number or escape"
                )
            })?,
            Format::Json,
        )
    };
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(value) = values.next() {
        let value = value.map_err(|error| not_json(text, values.byte_offset(), &error))?;
        let items: Option<Vec<&RawValue>> = serde_json::from_str(value.get()).ok();
        match items.filter(|items| !items.first().is_some_and(|first| is_message(first))) {
            Some(rows) => rows.into_iter().try_for_each(&mut give)?,
            None => give(value)?,
        }
    }
    Ok(())
}

/// A row that lacks its end fails only on a later line, so its own is named too.
fn not_json(text: &str, value_start: usize, error: &serde_json::Error) -> String {
    let rest = text[value_start..].trim_start();
    let line = 1 + text[..text.len() - rest.len()].matches('\n').count();
    match rest.starts_with('{') && error.line() > line {
        true => format!("line {line}: the row that starts here is broken: {error}; {EXPECTED}"),
        false => format!("{error}; {EXPECTED}"),
    }
}

fn is_message(item: &RawValue) -> bool {
    let item: Map<String, Value> = serde_json::from_str(item.get()).unwrap_or_default();
    let has = |key| item.contains_key(key);
    has("role") && has("content") || has("from") && has("value")
}

/// Where a quote opens that would swallow the rows after it: it is never closed, or only by a quote
/// in the middle of a later line's cell. The CSV reader accepts both.
fn unclosed_quote(text: &[u8], delimiter: u8) -> Option<usize> {
    let ends_cell = |byte: &u8| [delimiter, b'\n', b'\r'].contains(byte);
    let mut at = 0;
    loop {
        let start = at;
        // A doubled quote closes the text and opens it again.
        while text.get(at) == Some(&b'"') {
            match text[at + 1..].iter().position(|&byte| byte == b'"') {
                Some(length) => at += length + 2,
                None => return Some(start),
            }
        }
        let next = text[at..].iter().find(|&&byte| byte != b' ');
        if text[start..at].contains(&b'\n') && !next.is_none_or(ends_cell) {
            return Some(start);
        }
        at += text[at..].iter().position(ends_cell)? + 1;
    }
}

fn csv(text: &str, delimiter: u8, each: &mut Each<'_>) -> Result<(), String> {
    if let Some(at) = unclosed_quote(text.as_bytes(), delimiter) {
        let line = 1 + text[..at].matches('\n').count();
        return Err(format!(
            "line {line}: a double quote is not closed; put the whole cell in quotes, and double each quote inside it"
        ));
    }
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let names = reader.headers().map_err(|error| error.to_string())?.clone();
    let mut seen = HashSet::new();
    for name in &names {
        if Column::named(name).is_some() && !seen.insert(plain(name)) {
            return Err(format!("its header has `{name}` twice; remove one"));
        }
    }
    let mut cells = csv::StringRecord::new();
    while reader
        .read_record(&mut cells)
        .map_err(|error| error.to_string())?
    {
        let start = cells
            .position()
            .map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
        // The position is that of the blank lines before the record.
        let line = start.0
            + text.as_bytes()[start.1..]
                .iter()
                .take_while(|&&byte| byte == b'\n')
                .count();
        if cells.iter().all(str::is_empty) {
            continue;
        }
        if cells.iter().skip(names.len()).any(|cell| !cell.is_empty()) {
            return Err(format!(
                "line {line}: it has more cells than the header has names; put text that holds `{}` in double quotes",
                char::from(delimiter).escape_default()
            ));
        }
        let record = names
            .iter()
            .zip(&cells)
            .map(|(name, cell)| (name.to_owned(), cell.into()));
        each(line, Value::Object(record.collect()), Format::Csv)?;
    }
    Ok(())
}
