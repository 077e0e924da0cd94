//! The record of a measurement, and the fields of a fixed-length one.

use infersweep_measurement::{Figures, Latency, Measurement, MissingField, Totals};
use serde_json::{Value, json};

use super::row::Record;
use crate::fields::{Object, object};
use crate::power::{self, NodeSamples, Window};
use crate::{Error, Layout, Result, Setup, agentic};

/// Longer lists in a client's audit are per request, and stay in its raw result.
const MAX_AUDIT_LIST: usize = 64;

impl Record {
    /// The record of a point that `client` measured. `power` is empty where none was sampled.
    pub fn measured(
        setup: &Setup,
        conc: u32,
        client: &str,
        measurement: &Measurement,
        power: &[NodeSamples],
    ) -> Result<Self> {
        let fields = fields(setup, conc, measurement)?;
        let mut ours = ours(measurement, Some((setup, client)));
        let window = window(measurement);
        let power = power::of_nodes(power, &window, &setup.layout);
        let mut telemetry = measurement.telemetry.clone();
        if let Some(telemetry) = &mut telemetry {
            if let Some(power) = &power {
                telemetry.series.power_w = power.watts(&window, &telemetry.series);
            }
            ours.insert("telemetry".into(), as_written(telemetry));
        }
        Self::assemble(fields, ours, power, measurement.audit.clone(), telemetry)
    }

    /// The same for `raw`, the content of a result file in the shape of `benchmark_serving.py`'s.
    pub fn fixed(
        setup: &Setup,
        conc: u32,
        client: &str,
        raw: &Value,
        power: &[NodeSamples],
    ) -> Result<Self> {
        Self::measured(setup, conc, client, &Measurement::from_json(raw)?, power)
    }
}

impl From<MissingField> for Error {
    fn from(missing: MissingField) -> Self {
        Self::Unusable(missing.to_string())
    }
}

/// Going through text keeps an `f32` as short as it was rounded to.
pub(crate) fn as_written(value: &impl serde::Serialize) -> Value {
    let text = serde_json::to_string(value).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

/// InferenceX's fields.
#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn fields(setup: &Setup, conc: u32, measurement: &Measurement) -> Result<Object> {
    // A mark that the client set can be added to, never taken away.
    let mut setup = setup.clone();
    setup.marks.simulated |= measurement.simulated;
    setup.marks.quick |= measurement.quick;
    match &measurement.figures {
        Figures::Fixed(totals) => fixed_fields(&setup, conc, totals),
        Figures::Replay(replay) => agentic::fields(&setup, conc, replay),
        _ => unreachable!(),
    }
}

/// The figures for each GPU are left out where the number of GPUs is unknown.
fn fixed_fields(setup: &Setup, conc: u32, totals: &Totals) -> Result<Object> {
    if let Some(ran) = totals.concurrency.filter(|ran| *ran != conc) {
        return Err(Error::Unusable(format!(
            "the result is of concurrency {ran}, not {conc}"
        )));
    }
    let (gpus, (reading, generating)) = (setup.layout.gpus(), setup.layout.gpus_by_phase());
    if gpus > 0 && reading == 0 {
        return Err(Error::Unusable(
            "the job has no prefill or aggregated GPU".into(),
        ));
    }
    let mut fields = setup.record_fields(conc);
    let (total, output) = (totals.total_throughput, totals.output_throughput);
    for (name, rate, gpus) in [
        ("tput_per_gpu", total, gpus),
        ("output_tput_per_gpu", output, generating),
        ("input_tput_per_gpu", total - output, reading),
    ] {
        fields.extend((gpus > 0).then(|| (name.to_owned(), json!(rate / f64::from(gpus)))));
    }
    for Latency { name, ms } in &totals.latencies {
        fields.insert(name.clone(), json!(ms / 1000.0));
        // One request, or one token each, makes a statistic zero. It then has no inverse.
        if name.contains("tpot") && *ms > 0.0 {
            fields.insert(name.replace("tpot", "intvty"), json!(1000.0 / ms));
        }
    }
    fields.extend(power::unmeasured());
    Ok(fields)
}

/// What goes under our key: the client's audit, and in a run what only the run knows.
pub(crate) fn ours(measurement: &Measurement, run: Option<(&Setup, &str)>) -> Object {
    let mut ours = object(summary(&measurement.details));
    // A caller may have added to the doubts that the client listed.
    if let Some(Value::Array(listed)) = ours.get_mut("doubts") {
        for doubt in &measurement.audit.doubts {
            if !listed.iter().any(|it| it["id"] == doubt.id()) {
                listed.push(json!(doubt));
            }
        }
    }
    if let Some((setup, client)) = run {
        ours.extend(setup.our_fields());
        ours.entry("measured_by").or_insert(client.into());
        if let Layout::Single(pool) = &setup.layout {
            ours.extend(object(json!({"gpus": pool.gpus, "workers": pool.workers})));
        }
    }
    // Outside a run, another client's record has InferenceX's fields and no more.
    if let Figures::Fixed(totals) = &measurement.figures
        && !ours.is_empty()
    {
        ours.extend(totals_for_our_key(totals));
    }
    ours
}

fn summary(audit: &Value) -> Value {
    let Value::Object(fields) = audit else {
        return audit.clone();
    };
    let short = |value: &Value| {
        value
            .as_array()
            .is_none_or(|list| list.len() <= MAX_AUDIT_LIST)
    };
    let kept = fields.iter().filter(|(_, value)| short(value));
    kept.map(|(key, value)| (key.clone(), summary(value)))
        .collect()
}

/// InferenceX's record says neither how many requests it rests on, nor what all GPUs did together.
fn totals_for_our_key(totals: &Totals) -> Object {
    let counts = totals.completed.zip(totals.failed);
    let mut fields = object(json!({
        "request_counts": counts.map(|(completed, failed)| json!({"completed": completed, "failed": failed})),
        "request_throughput": totals.request_throughput,
        "total_token_throughput": totals.total_throughput,
    }));
    fields.retain(|_, value| !value.is_null());
    fields
}

/// The time over which its power is measured.
#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn window(measurement: &Measurement) -> Window {
    match &measurement.figures {
        Figures::Fixed(totals) => {
            let times = [totals.start_unix, totals.end_unix, totals.duration];
            let [start, end, duration] = times.map(|time| time.unwrap_or(f64::NAN));
            let counts = [totals.completed, totals.input_tokens, totals.output_tokens];
            Window::new(start, end, duration, counts.map(|count| count.unwrap_or(0)))
        }
        Figures::Replay(replay) => agentic::window(replay),
        _ => unreachable!(),
    }
}
