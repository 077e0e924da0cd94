//! The replies of the API of InferenceX's dashboard: benchmarks, history and evaluations.

use infersweep_source::Loose;
use serde_json::{Value, json};

use crate::fields::object;

/// Gives a row of the API the fields of a record or an eval row. Any other row stays as it is.
pub(crate) fn flatten(row: &mut Value) {
    if !row["metrics"].is_object() || row["hardware"].is_null() {
        return;
    }
    let mut labels = json!({
        "hw": row["hardware"], "infmax_model_prefix": row["model"],
        "spec_decoding": row["spec_method"],
        // The dashboard takes in only power that was valid.
        "power_valid": 1,
    });
    if row["is_multinode"].flag() == Some(true) {
        for role in ["prefill", "decode"] {
            labels[format!("num_{role}_gpu")] = json!(gpus(row, role));
        }
    } else {
        // A single node's sizes are given for both roles.
        for size in ["tp", "ep", "dp_attention"] {
            labels[size] = row[format!("decode_{size}")].clone();
        }
        labels["is_multinode"] = false.into();
    }
    let metrics = row["metrics"].take();
    if let Value::Object(fields) = row {
        fields.extend(object(labels));
        fields.extend(object(metrics));
    }
}

/// Some rows count TP × EP GPUs for each worker, though the experts share the GPUs of TP.
fn gpus(row: &Value, role: &str) -> Option<u64> {
    let count = |key: String| row[key].count::<u32>().map(u64::from);
    let stated = count(format!("num_{role}_gpu"))?;
    let [tp, ep, workers] =
        ["tp", "ep", "num_workers"].map(|key| count(format!("{role}_{key}")).unwrap_or(1));
    let is_product = stated == (tp * ep).saturating_mul(workers);
    Some(match is_product {
        true => tp.max(ep) * workers,
        false => stated,
    })
}
