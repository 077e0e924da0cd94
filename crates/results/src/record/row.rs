//! A record as its file holds it.

use std::path::{Path, PathBuf};

use infersweep_measurement::{Audit, Telemetry};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::point::Point;
use crate::fields::{OURS, Object};
use crate::power::Power;
use crate::{Error, Provenance, Result, Setup, files};

/// One row of `agg_bmk.json`. It serializes as that row, and keeps the fields that it doesn't know.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    json: Value,
    point: Point,
    power: Option<Power>,
}

impl Record {
    /// Reads a row of any version of InferenceX or infersweep.
    pub fn from_json(json: Value) -> Result<Self> {
        let point = Point::of_record(&json, None).map_err(Error::Unusable)?;
        Ok(Self {
            json,
            point,
            power: None,
        })
    }

    /// Reads a file with one record.
    pub fn read(path: &Path) -> Result<Self> {
        Self::in_file(path, "", files::json(path)?)
    }

    /// Reads an `agg_bmk.json`, or a file with one record.
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        Self::all_in(path, files::json(path)?)
    }

    pub(crate) fn all_in(path: &Path, json: Value) -> Result<Vec<Self>> {
        let Value::Array(rows) = json else {
            return Ok(vec![Self::in_file(path, "", json)?]);
        };
        let read =
            |(row, number): (Value, u64)| Self::in_file(path, &format!("row {number}: "), row);
        rows.into_iter().zip(1..).map(read).collect()
    }

    fn in_file(path: &Path, place: &str, json: Value) -> Result<Self> {
        let problem = |error| Error::content(path, format!("{place}not a result record: {error}"));
        Self::from_json(json).map_err(problem)
    }

    /// Writes `agg_<stem>.json` into `dir` and returns its path. Where power was sampled,
    /// `power_validation_<stem>.json` says whether the samples could be used.
    pub fn write(&self, dir: &Path, stem: &str) -> Result<PathBuf> {
        if let Some(power) = &self.power {
            power.write(
                &dir.join(format!("power_validation_{stem}.json")),
                &format!("{stem}.json"),
            )?;
        }
        let path = dir.join(format!("agg_{stem}.json"));
        files::write_json(&path, self)?;
        Ok(path)
    }

    /// What was measured, and the main figures.
    pub fn point(&self) -> &Point {
        &self.point
    }

    /// The whole row.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Why the power samples that this record was made with gave no figure, as InferenceX's codes.
    pub fn power_problems(&self) -> &[String] {
        self.power.as_ref().map_or(&[], |power| &power.reasons)
    }

    pub(crate) fn into_point(self) -> Point {
        self.point
    }

    pub(crate) fn assemble(
        mut fields: Object,
        ours: Object,
        power: Option<Power>,
        audit: Audit,
        telemetry: Option<Telemetry>,
    ) -> Result<Self> {
        if let Some(power) = &power {
            fields.extend(power.record_fields());
        }
        if !ours.is_empty() {
            fields.insert(OURS.into(), ours.into());
        }
        let json = fields.into();
        let point = Point::new(&json, audit, telemetry, None).map_err(Error::Unusable)?;
        Ok(Self { json, point, power })
    }

    /// Notes when, on what and by which run the point was measured, in place of what it said before.
    #[must_use]
    pub fn with_provenance(mut self, provenance: Provenance) -> Self {
        for (key, value) in provenance.fields() {
            self.set_ours(key, value);
        }
        self.point.provenance = provenance;
        self
    }

    /// Labels a record that another run measured as a point of `setup`, which may be named otherwise.
    #[must_use]
    pub fn for_setup(mut self, setup: &Setup) -> Self {
        let params = Some(&setup.params).filter(|params| !params.is_empty());
        self.set_ours("config", json!(setup.config));
        self.set_ours("params", json!(params));
        self.point.setup.config.clone_from(&setup.config);
        self.point.setup.params.clone_from(&setup.params);
        self
    }

    /// Notes the job whose folder holds this record.
    pub(crate) fn of_job(mut self, job: &str) -> Self {
        self.set_ours("job", job.into());
        self.point.job = Some(job.to_owned());
        self
    }

    /// Sets a field under the `infersweep` key. Null removes it.
    fn set_ours(&mut self, key: &str, value: Value) {
        match (&mut self.json[OURS], value) {
            (Value::Object(ours), Value::Null) => drop(ours.shift_remove(key)),
            (_, Value::Null) => {}
            (ours @ (Value::Object(_) | Value::Null), value) => ours[key] = value,
            _ => {}
        }
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
