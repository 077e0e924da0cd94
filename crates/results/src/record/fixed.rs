//! The record of a fixed-length benchmark.

use serde_json::{Value, json};

use super::{Record, ours, request_counts};
use crate::fields::{Loose, OURS, Object, extend};
use crate::power::{self, NodeSamples, Window};
use crate::{Error, Result, Setup};

impl Record {
    /// The record of a point that `client` measured. `raw` has the shape of the result file of
    /// `benchmark_serving.py`. `power` is empty where none was sampled.
    pub fn fixed(
        setup: &Setup,
        conc: u32,
        client: &str,
        raw: &Value,
        power: &[NodeSamples],
    ) -> Result<Self> {
        if let Some(ran) = raw["max_concurrency"]
            .count::<u32>()
            .filter(|ran| *ran != conc)
        {
            return Err(Error::Unusable(format!(
                "the result is of concurrency {ran}, not {conc}"
            )));
        }
        let mut fields = Self::fixed_fields(setup, conc, raw)?;
        let mut ours = ours(&raw[OURS], Some((setup, client)));
        ours.extend(request_counts(raw));
        let power = power::of_nodes(power, &Window::of_result(raw), &setup.layout);
        fields.extend(power::unmeasured());
        Self::assemble(fields, ours, power)
    }

    pub(crate) fn fixed_fields(setup: &Setup, conc: u32, raw: &Value) -> Result<Object> {
        let rate = |key: &str| {
            let rate = raw[key].number().filter(|rate| *rate >= 0.0);
            rate.ok_or_else(|| Error::Unusable(format!("the client's result has no `{key}`")))
        };
        let (total, output) = (rate("total_token_throughput")?, rate("output_throughput")?);
        let (reading, generating) = setup.layout.gpus_by_phase();
        if reading == 0 {
            return Err(Error::Unusable(
                "the job has no prefill or aggregated GPU".into(),
            ));
        }
        let setup = Setup {
            marks: setup.marks.with_those_of(raw),
            ..setup.clone()
        };
        let mut fields = setup.record_fields(conc);
        let per_gpu = json!({
            "tput_per_gpu": total / f64::from(setup.layout.gpus()),
            "output_tput_per_gpu": output / f64::from(generating),
            "input_tput_per_gpu": (total - output) / f64::from(reading),
        });
        extend(&mut fields, per_gpu);
        for (key, value) in raw.as_object().into_iter().flatten() {
            let (Some(name), Some(ms)) = (key.strip_suffix("_ms"), value.number()) else {
                continue;
            };
            fields.insert(name.to_owned(), json!(ms / 1000.0));
            // One request, or one token each, makes a statistic zero. It then has no inverse.
            if name.contains("tpot") && ms > 0.0 {
                fields.insert(name.replace("tpot", "intvty"), json!(1000.0 / ms));
            }
        }
        Ok(fields)
    }
}
