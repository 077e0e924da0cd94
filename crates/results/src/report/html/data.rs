//! The results as the page's script reads them. `script/data.js` describes the fields.

use std::fmt::{self, Write};

use infersweep_measurement::Doubt;
use serde_json::{Value, json};

use super::look::{CROSS, FEATURED, Looks, UNDERLINE};
use crate::fields::{Object, rounded};
use crate::metric::list::Shown;
use crate::record::BETWEEN_RUNS;
use crate::record::measured::as_written;
use crate::report::latest::Latest;
use crate::report::sections::{Section, Series};
use crate::report::tables::{columns, notes};
use crate::setup::gpu_kind;
use crate::{Metric, Point, Report};

/// Writes JSON that can't end its `<script>` element, without the fields that are null.
fn put(out: &mut String, mut value: Value) {
    if let Value::Object(fields) = &mut value {
        fields.retain(|_, field| !field.is_null());
    }
    out.push_str(&value.to_string().replace('<', "\\u003c"));
}

/// Writes `object`, and leaves it open inside a further field that is a list.
fn open_list(out: &mut String, object: Value, list: &str) -> fmt::Result {
    put(out, object);
    out.pop();
    write!(out, r#","{list}":["#)
}

fn close_list(out: &mut String) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push_str("]},");
}

impl Report {
    /// Point by point, since all of it as one value would take several times the memory.
    pub(super) fn write_data(
        &self,
        out: &mut String,
        sections: &[Section],
        looks: &Looks,
    ) -> fmt::Result {
        let metrics = self.metrics_of(sections);
        let doubts = Doubt::ALL
            .iter()
            .map(|it| (it.id().to_owned(), it.cause().into()));
        let page = json!({
            "metrics": metrics.iter().map(|metric| describe(*metric)).collect::<Value>(),
            "columns": columns(Shown::OnThePage).iter().map(Metric::to_string).collect::<Value>(),
            "causes": doubts.collect::<Object>(), "featured": FEATURED, "cross": CROSS,
            "underline": UNDERLINE, "noise": BETWEEN_RUNS,
            "slo": self.slo.as_typed(), "rps": self.target_rps,
        });
        open_list(out, page, "sections")?;
        for section in sections {
            let heading = json!({
                "title": section.title(), "model": section.model, "marks": section.marks.label(),
                "replay": section.lengths.is_none(),
            });
            open_list(out, heading, "series")?;
            for series in &section.series {
                open_list(out, describe_series(series, looks), "points")?;
                for latest in &series.points {
                    let mut point = self.describe_point(latest, &metrics);
                    if let Some(telemetry) = &latest.point.telemetry {
                        point["telemetry"] = as_written(&telemetry.series);
                    }
                    put(out, point);
                    out.push(',');
                }
                close_list(out);
            }
            close_list(out);
        }
        close_list(out);
        out.pop();
        Ok(())
    }

    /// Every metric that some point has a figure for, in the order of the list.
    fn metrics_of(&self, sections: &[Section]) -> Vec<Metric> {
        let mut metrics = self.with_limited(Metric::listed().collect());
        let recorded = sections
            .iter()
            .flat_map(Section::points)
            .flat_map(Point::metrics);
        for metric in recorded {
            if !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        metrics.sort_by_cached_key(|metric| {
            let place = Metric::listed().position(|it| it.quantity.name == metric.quantity.name);
            (
                place,
                *metric != Metric::of(metric.quantity),
                metric.to_string(),
            )
        });
        metrics
    }

    fn describe_point(&self, latest: &Latest, metrics: &[Metric]) -> Value {
        let Latest { point, index, .. } = latest;
        // At full precision, so that the page and the command agree on a limit.
        let figures = |point: &Point| -> Vec<_> {
            let figure = |metric: &Metric| self.prices.figure(point, *metric);
            metrics.iter().map(figure).collect()
        };
        let rough = |figure: Option<f64>| figure.map(|it| rounded(it, 6));
        let before = latest
            .before
            .map(|old| figures(old).into_iter().map(rough).collect::<Vec<_>>());
        let (diagnosis, notes) = (point.diagnosis(), notes(latest).join(", "));
        let unless_empty = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        json!({
            "index": index, "topology": point.setup.topology(), "conc": point.conc,
            "load": point.load_in_words(), "gpus": point.gpus(), "figures": figures(point),
            "usd": self.prices.usd_per_hour(&point.setup), "kw": self.prices.kilowatts_of(&point.setup),
            "doubts": (!point.is_trusted()).then(|| point.doubt_ids()),
            "void": (!point.is_usable()).then_some(true),
            "aside": (!point.may_be_on_a_frontier()).then_some(true),
            "notes": unless_empty(&notes), "warnings": unless_empty(&point.warnings.join("\n")),
            "params": unless_empty(&point.setup.params_in_words()),
            "image": unless_empty(&point.setup.image), "version": point.provenance.engine_version,
            "reused": point.provenance.reused.as_ref().map(ToString::to_string),
            "date": point.day(), "before": before, "change": latest.change(),
            "bottleneck": diagnosis.map(|it| it.bottleneck.id()),
            "diagnosis": diagnosis.map(ToString::to_string),
        })
    }
}

fn describe(metric: Metric) -> Value {
    json!({
        "name": metric.to_string(), "heading": metric.heading(), "title": metric.title(),
        "axis": metric.axis(), "more": metric.more_is_better(), "scale": metric.quantity.scale,
        "main": metric == Metric::of(metric.quantity),
    })
}

fn describe_series(series: &Series, looks: &Looks) -> Value {
    let (setup, history) = (series.setup, series.history());
    let days = history
        .days
        .iter()
        .map(|(day, change)| json!({"date": day, "change": rounded(*change, 4)}));
    let doubted = history.doubted.iter().map(|it| {
        let what = format!("{} at {}", it.point.setup.deployment(), it.point.load_in_words());
        json!({"date": it.day, "change": rounded(it.change, 4), "what": what, "doubts": it.point.doubt_ids()})
    });
    let steps = history.steps.iter().map(|step| {
        json!({
            "date": step.day, "change": step.change,
            "topologies": step.topologies.join(", "), "causes": step.causes.join("; "),
        })
    });
    let predictions = series.predictions.iter().map(|it| {
        json!({
            "what": format!("{} at conc {}", it.setup.topology(), it.conc),
            "estimates": {
                Metric::THROUGHPUT.to_string(): it.throughput,
                Metric::INTERACTIVITY.to_string(): it.interactivity,
            },
        })
    });
    json!({
        "name": series.name, "config": series.config, "look": looks.get(series.name.as_str()),
        "gpu": gpu_kind(&setup.hardware), "framework": setup.framework,
        "precision": setup.precision, "image": setup.image, "days": days.collect::<Value>(),
        "doubted": doubted.collect::<Value>(), "steps": steps.collect::<Value>(),
        "predictions": predictions.collect::<Value>(),
    })
}
