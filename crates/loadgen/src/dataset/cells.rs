//! The values of one record, which are taken by the meaning of their columns.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Map, Value};

use super::columns::{Column, EXPECTED, note_unused, plain};
use super::messages::embedded_format;
use super::records::Format;
use crate::plan::LONGEST;

/// A value under the name that the file gives it.
pub(super) struct Cell {
    column: Option<Column>,
    pub(super) name: String,
    pub(super) value: Value,
}

/// The cells of a row that have not been used yet.
pub(super) struct Cells {
    cells: Vec<Cell>,
    /// Whether they are those of a whole request, which is sent as it is.
    pub(super) is_request: bool,
}

/// A request field as a spreadsheet or a data frame writes it. `None` if it is text.
fn field_in_csv(name: &str, text: &str) -> Option<Value> {
    match plain(name).as_str() {
        "cache_salt" | "guided_grammar" | "guided_regex" => None,
        "stop" => serde_json::from_str(text).ok().filter(Value::is_array),
        // In any other field a comma may as well part thousands, or the items of a list.
        name if matches!(name, "temperature" | "top_p" | "min_p") || name.ends_with("_penalty") => {
            let number: f64 = text.replace(',', ".").parse().ok()?;
            number.is_finite().then(|| number.into())
        }
        _ => match text.to_ascii_lowercase().parse::<bool>() {
            Ok(flag) => Some(flag.into()),
            Err(_) => serde_json::from_str(text.strip_suffix(".0").unwrap_or(text)).ok(),
        },
    }
}

impl Cells {
    pub(super) fn of(record: Value, format: Format) -> Result<Self, String> {
        let record = match record {
            Value::Object(record) => record,
            Value::String(_) => Map::from_iter([("prompt".to_owned(), record)]),
            Value::Array(_) => Map::from_iter([("messages".to_owned(), record)]),
            _ => return Err(EXPECTED.to_owned()),
        };
        let mut cells = Self {
            cells: Vec::with_capacity(record.len()),
            is_request: false,
        };
        cells.add(record, format, None);
        if let Some(body) = cells.take(Column::Body) {
            cells.is_request = true;
            cells.add(body.object()?, Format::Json, Some(Column::Field));
        }
        Ok(cells)
    }

    /// `otherwise` is the column of a name that is not known.
    fn add(&mut self, record: Map<String, Value>, format: Format, otherwise: Option<Column>) {
        for (name, mut value) in record {
            let is_ours = matches!(name.as_str(), "model" | "stream" | "stream_options");
            let column = Column::named(&name).or(otherwise).filter(|_| !is_ours);
            // Spreadsheets and the hub's data sets hold lists and objects as text.
            if format == Format::Csv && column == Some(Column::Field) {
                let typed = value.as_str().and_then(|text| field_in_csv(&name, text));
                value = typed.unwrap_or(value);
            } else if let Some(text) = value.as_str()
                && column.is_some_and(|column| !column.is_prose())
                && (format == Format::Csv || text.starts_with(['[', '{']) && name != "stop")
                && let Ok(inner) = serde_json::from_str(text)
            {
                value = inner;
            }
            let is_sharegpt = column == Some(Column::Messages) && value[0].get("from").is_some();
            let column = is_sharegpt.then_some(Column::Conversation).or(column);
            let is_empty =
                value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
            if !is_empty || column == Some(Column::Conversation) && value.is_array() {
                self.cells.push(Cell {
                    column,
                    name,
                    value,
                });
            }
        }
    }

    pub(super) fn take(&mut self, column: Column) -> Option<Cell> {
        let at = self
            .cells
            .iter()
            .position(|cell| cell.column == Some(column))?;
        Some(self.cells.remove(at))
    }

    pub(super) fn take_all(&mut self, column: Column) -> Vec<Cell> {
        std::iter::from_fn(|| self.take(column)).collect()
    }

    pub(super) fn holds(&self, column: Column) -> bool {
        self.cells.iter().any(|cell| cell.column == Some(column))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.cells.iter().any(|cell| cell.name == name)
    }

    pub(super) fn first_unknown(&self) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.column.is_none())
    }

    pub(super) fn note_unused(self, unused: &mut BTreeSet<String>) {
        self.cells
            .iter()
            .for_each(|cell| note_unused(unused, &cell.name));
    }

    pub(super) fn length(&mut self, column: Column, least: u32) -> Result<Option<u32>, String> {
        let Some(cell) = self.take(column) else {
            return Ok(None);
        };
        // Data frames write whole numbers as `3.0`.
        let whole = cell.number().filter(|number| number.fract() == 0.0);
        match whole.filter(|number| (f64::from(least)..=f64::from(LONGEST)).contains(number)) {
            Some(tokens) => Ok(Some(tokens as u32)),
            None => Err(cell.wrong(&format!(
                "a whole number of at least {least}, and at most {LONGEST}"
            ))),
        }
    }

    pub(super) fn fields(&mut self) -> Result<Option<Box<Map<String, Value>>>, String> {
        let mut fields = Map::new();
        while let Some(cell) = self.take(Column::Fields) {
            self.add(cell.object()?, Format::Json, Some(Column::Field));
        }
        while let Some(Cell { name, value, .. }) = self.take(Column::Field) {
            let is_known = Column::named(&name).is_some();
            fields.insert(if is_known { plain(&name) } else { name }, value);
        }
        Ok((!fields.is_empty()).then(|| fields.into()))
    }

    /// A number counts in `unit`, and a date in UTC unless it names its zone.
    pub(super) fn seconds(
        &mut self,
        unit: Option<Duration>,
        usual: f64,
    ) -> Result<Option<f64>, String> {
        let (cell, usual) = match (self.take(Column::Timestamp), self.take(Column::Seconds)) {
            (_, Some(cell)) => (cell, 1.0),
            (Some(cell), None) => (cell, usual),
            (None, None) => return Ok(None),
        };
        let date = || {
            let text = cell.value.as_str()?.trim();
            let in_utc = || {
                text.parse::<jiff::civil::DateTime>()
                    .ok()?
                    .to_zoned(jiff::tz::TimeZone::UTC)
                    .ok()
            };
            let date = text.parse().ok().or_else(|| Some(in_utc()?.timestamp()))?;
            Some(jiff::Timestamp::as_microsecond(date) as f64 / 1e6)
        };
        let unit = unit.map_or(usual, |unit| unit.as_secs_f64());
        let seconds = cell.number().map(|number| number * unit).or_else(date);
        let seconds = seconds.filter(|seconds| seconds.is_finite());
        seconds
            .map(Some)
            .ok_or_else(|| cell.wrong("a number, or a date such as 2024-01-31 12:00:00.5"))
    }
}

impl Cell {
    pub(super) fn number(&self) -> Option<f64> {
        let number = self
            .value
            .as_f64()
            .or_else(|| self.value.as_str()?.trim().parse().ok());
        number.filter(|number| number.is_finite())
    }

    pub(super) fn wrong(&self, expected: &str) -> String {
        format!("`{:.60}` must be {expected}", self.name)
    }

    fn object(self) -> Result<Map<String, Value>, String> {
        match self.value {
            Value::Object(object) => Ok(object),
            _ => Err(self.wrong("an object")),
        }
    }

    pub(super) fn list(self) -> Result<Vec<Value>, String> {
        match self.value {
            Value::Array(items) => Ok(items),
            _ => Err(self.wrong("a list")),
        }
    }

    /// One text, or a list of them, which aiperf may group under `contents`.
    pub(super) fn texts(&self) -> Result<Vec<&str>, String> {
        fn each(value: &Value) -> impl Iterator<Item = &Value> {
            value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
                .iter()
        }
        let items = each(&self.value).flat_map(|item| each(item.get("contents").unwrap_or(item)));
        let texts = items.map(|item| {
            item.as_str()
                .or(item["url"].as_str())
                .or(item["bytes"]
                    .as_str()
                    .filter(|it| embedded_format(it).is_some()))
                .or(item["path"].as_str())
        });
        texts
            .collect::<Option<_>>()
            .ok_or_else(|| self.wrong("text"))
    }
}
