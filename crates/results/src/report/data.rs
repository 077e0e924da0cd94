//! The points as data, at full precision: CSV and JSON.

use std::collections::{HashMap, HashSet};

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::best::{Answer, Candidate};
use super::latest::Numbered;
use super::results::Report;
use super::sections::{Section, Series};
use crate::fields::{Object, object};
use crate::record::spread;
use crate::{Metric, Point};

/// Scripts read columns by their position, so metrics past these follow the labels at the end.
const FIRST_METRICS: usize = 12;

/// One measurement, and what its curve says of it.
struct Row<'a> {
    series: &'a Series<'a>,
    index: usize,
    point: &'a Point,
    is_latest: bool,
    on_frontier: bool,
    spread: Option<f64>,
}

impl Report {
    /// The points as CSV, earlier runs and repeats included. A figure that a point lacks is an empty
    /// cell.
    pub fn csv(&self) -> String {
        let mut out = csv::Writer::from_writer(Vec::new());
        let names = column_names();
        // Writing to memory can't fail.
        let _ = out.write_record(&names);
        for row in rows(&self.sections()) {
            let mut columns = self.columns(&row);
            columns["params"] = row.point.setup.params_in_words().into();
            let _ = out.write_record(names.iter().map(|name| cell(&columns[name])));
        }
        String::from_utf8_lossy(&out.into_inner().unwrap_or_default()).into_owned()
    }

    /// `{"points": [...], "best": [...], "changes": [...]}`. The points are in the order read, and
    /// the other two name them by their index.
    pub fn json(&self) -> String {
        let sections = self.sections();
        let mut rows = rows(&sections);
        rows.sort_by_key(|row| row.index);
        let mut out = String::from("{");
        let points = rows.iter().map(|row| {
            let mut columns = self.columns(row);
            let diagnosis = row.point.diagnosis();
            let words = json!({
                "evidence": diagnosis.map(|it| &it.evidence), "advice": diagnosis.map(|it| &it.advice),
            });
            columns.extend(object(words));
            columns.into()
        });
        put_list(&mut out, "points", points);
        out.push(',');
        put_list(
            &mut out,
            "best",
            sections.iter().map(|it| self.best_item(it)),
        );
        out.push(',');
        put_list(&mut out, "changes", sections.iter().flat_map(changes));
        out + "}\n"
    }

    fn columns(&self, row: &Row) -> Object {
        let Row { point, .. } = row;
        let (setup, provenance) = (&point.setup, &point.provenance);
        let (isl, osl) = setup.workload.lengths().unzip();
        // A record that has only a day keeps just that.
        let date = provenance
            .date
            .map(|date| match TimeZone::UTC.to_datetime(date) {
                civil if civil == civil.start_of_day() => civil.date().to_string(),
                _ => date.to_string(),
            });
        let mut columns = object(json!({
            "config": row.series.config, "model": setup.model, "hardware": setup.hardware,
            "framework": setup.framework, "precision": setup.precision,
            "spec_decoding": setup.spec_decoding, "image": setup.image,
            "workload": setup.workload.to_string(), "isl": isl, "osl": osl,
            "topology": setup.topology(), "gpus": point.gpus(),
            "conc": Some(point.conc).filter(|conc| *conc > 0), "request_rate": point.rate(),
            "params": setup.params, "simulated": setup.marks.simulated, "quick": setup.marks.quick,
        }));
        let of_its_run = json!({
            "on_frontier": row.on_frontier, "doubts": point.doubt_ids(), "client": point.client,
            "date": date, "reused_from": provenance.reused.as_ref().map(|it| it.run.to_string_lossy()),
            "repeat": provenance.repeat, "engine_version": provenance.engine_version,
            "latest": row.is_latest, "spread": row.spread,
            "bottleneck": point.diagnosis().map(|it| it.bottleneck.id()),
        });
        let limited = self.slo.limits.iter().map(|limit| limit.metric);
        for metric in Metric::with_tails().chain(limited) {
            columns.insert(metric.to_string(), json!(self.prices.figure(point, metric)));
        }
        columns.extend(object(of_its_run));
        columns
    }

    fn best_item(&self, section: &Section) -> Value {
        let (isl, osl) = section.lengths.unzip();
        let mut item = object(json!({
            "model": section.model, "isl": isl, "osl": osl,
            "simulated": section.marks.simulated, "quick": section.marks.quick, "point": null,
        }));
        match self.answer(section) {
            Answer::Best {
                best,
                basis,
                cheaper_at_rate,
                close_second,
            } => {
                item.extend(object(self.with_fleet(best)));
                item.insert("by".into(), basis.to_string().into());
                item.extend(
                    cheaper_at_rate.map(|it| ("cheaper_at_rate".into(), self.with_fleet(it))),
                );
                item.extend(close_second.map(|it| ("close_second".into(), json!(it.index))));
            }
            Answer::Nearest(nearest) => {
                let misses = self.misses(nearest.point).map(|(limit, value)| {
                    json!({"metric": limit.metric.to_string(), "limit": limit.value, "value": value})
                });
                let misses: Value = misses.collect();
                item.extend(object(json!({"nearest": nearest.index, "misses": misses})));
            }
            Answer::Unrecorded(metric) => {
                item.insert("unrecorded".into(), metric.to_string().into());
            }
            Answer::AllDoubted => {}
        }
        let doubted = self.doubted_best(section);
        item.extend(doubted.map(|it| ("doubted_best".into(), json!(it.index))));
        item.into()
    }

    fn with_fleet(&self, candidate: Candidate) -> Value {
        let (point, fleet) = (candidate.index, self.fleet(candidate.point));
        match self.target_rps {
            None => json!({"point": point}),
            Some(_) => json!({
                "point": point, "replicas": fleet.map(|it| it.replicas),
                "gpus": fleet.and_then(|it| it.gpus),
                "usd_per_hour": fleet.and_then(|it| it.usd_per_hour),
                "kilowatts": fleet.and_then(|it| it.kilowatts),
            }),
        }
    }
}

/// By section and curve, and there by GPUs, topology and concurrency.
fn rows<'a>(sections: &'a [Section<'a>]) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for series in sections.iter().flat_map(|section| &section.series) {
        let frontier: HashSet<_> = series.main_frontier().iter().map(|it| it.index).collect();
        let latest: HashMap<_, _> = series.points.iter().map(|it| (it.index, it)).collect();
        let mut all = series.all.clone();
        all.sort_by_cached_key(|it| (it.point.gpus(), it.point.setup.topology(), it.point.conc));
        rows.extend(all.into_iter().map(|Numbered { index, point, .. }| Row {
            series,
            index,
            point,
            is_latest: latest.contains_key(&index),
            on_frontier: frontier.contains(&index),
            spread: latest.get(&index).and_then(|it| spread(&it.repeats)),
        }));
    }
    rows
}

fn changes(section: &Section) -> Vec<Value> {
    let (isl, osl) = section.lengths.unzip();
    let mut changes = Vec::new();
    for series in &section.series {
        changes.extend(series.history().steps.into_iter().map(|step| {
            json!({
                "config": series.config, "params": series.setup.params,
                "isl": isl, "osl": osl, "date": step.day,
                "percent": step.change * 100.0, "points": step.points, "changed": step.causes,
            })
        }));
    }
    changes
}

/// One item on each line. They are written one by one, since all of them as values would be large.
fn put_list(out: &mut String, name: &str, items: impl Iterator<Item = Value>) {
    out.push_str(&format!("\n\"{name}\": ["));
    for (number, item) in items.enumerate() {
        out.push_str(if number == 0 { "\n" } else { ",\n" });
        out.push_str(&item.to_string());
    }
    out.push_str("\n]");
}

fn column_names() -> Vec<String> {
    let before = "config model hardware framework precision spec_decoding image workload isl osl \
        topology gpus conc simulated quick";
    let after = "on_frontier doubts client date reused_from repeat engine_version params \
        request_rate latest spread bottleneck";
    let metrics = || Metric::with_tails().map(|metric| metric.to_string());
    (before.split(' ').map(String::from))
        .chain(metrics().take(FIRST_METRICS))
        .chain(after.split(' ').map(String::from))
        .chain(metrics().skip(FIRST_METRICS))
        .collect()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run text that starts like a formula, quoted or not.
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        Value::Bool(_) | Value::Object(_) => value.to_string(),
    }
}
