//! When a result was measured, on what, and which run it was taken from.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use infersweep_source::Loose;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fields::OURS;

/// What a run knows of a point besides its set-up and its figures. A record keeps it under the
/// `infersweep` key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Provenance {
    /// When it was measured.
    pub date: Option<Timestamp>,
    /// The version that the server gave for itself.
    pub engine_version: Option<String>,
    /// How long its deployment took to become ready.
    pub startup: Option<Duration>,
    /// How long its load ran, with the warm-up.
    pub load_time: Option<Duration>,
    /// Which of several measurements of the point it is, from 1.
    pub repeat: Option<u32>,
    /// Set if an earlier run measured it.
    pub reused: Option<Reused>,
}

/// The origin of a point or an eval that a run took over and did not measure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reused {
    /// The directory of the run that measured it.
    pub run: PathBuf,
    /// When that was, if the run says.
    pub date: Option<Timestamp>,
}

impl Reused {
    /// A result that `run` measured at `date`.
    pub fn new(run: impl Into<PathBuf>, date: Option<Timestamp>) -> Self {
        // JSON can hold only a path that is Unicode.
        let run = run.into().to_string_lossy().into_owned().into();
        Self { run, date }
    }
}

/// `reused from runs/monday (2026-03-02)`.
impl fmt::Display for Reused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "reused from {} ", self.run.display())?;
        match self.date {
            Some(date) => write!(f, "({})", day(date)),
            None => f.write_str("(date unknown)"),
        }
    }
}

impl Provenance {
    /// The dashboard's rows have their date at the top.
    pub(crate) fn of_record(row: &Value) -> Self {
        let ours = &row[OURS];
        let seconds = |key: &str| Duration::try_from_secs_f64(ours[key].number()?).ok();
        let reused = Reused::deserialize(&ours["reused"]).ok();
        let dates = [&ours["date"], &row["timestamp"], &row["date"]];
        let date = dates.into_iter().find_map(moment);
        Self {
            date: date.or(reused.as_ref().and_then(|reused| reused.date)),
            engine_version: ours["engine_version"].word(),
            startup: seconds("startup_seconds"),
            load_time: seconds("load_seconds"),
            repeat: ours["repeat"].count(),
            reused,
        }
    }

    /// Its fields under the `infersweep` key. One that it lacks is null.
    pub(crate) fn fields(&self) -> [(&'static str, Value); 6] {
        let seconds = |time: Option<Duration>| json!(time.map(|time| time.as_secs_f64()));
        let reused = serde_json::to_value(&self.reused).unwrap_or_default();
        [
            ("date", json!(self.date)),
            ("engine_version", json!(self.engine_version)),
            ("startup_seconds", seconds(self.startup)),
            ("load_seconds", seconds(self.load_time)),
            ("repeat", json!(self.repeat)),
            ("reused", reused),
        ]
    }
}

/// The day in UTC, so that a report reads the same everywhere.
pub(crate) fn day(moment: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(moment).date()
}

/// Reads RFC 3339, a bare day, or the `20260302-141500` of the benchmark clients. A time without an
/// offset is taken as UTC.
pub(crate) fn moment(value: &Value) -> Option<Timestamp> {
    let text = value.as_str()?.trim();
    text.parse().ok().or_else(|| {
        let of_a_client = jiff::civil::DateTime::strptime("%Y%m%d-%H%M%S", text);
        let civil = of_a_client.or_else(|_| text.parse()).ok()?;
        TimeZone::UTC.to_timestamp(civil).ok()
    })
}
