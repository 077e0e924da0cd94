//! InferenceX's first result files, which kept some labels only in their names.

use std::path::Path;

use infersweep_source::Loose;
use serde_json::Value;

use crate::files;

/// Adds the labels that later versions write. `file` is named as in `agg_dsr1_8k1k.json`.
pub(crate) fn add_labels(row: &mut Value, file: &Path) {
    let is_eval = !row["task"].is_null();
    let named = match is_eval {
        // The folder of the result is named as in `eval_dsr1_1k8k_...`.
        true => (row["source"].as_str().unwrap_or_default().split('/'))
            .find_map(|folder| Named::of(folder.strip_prefix("eval_")?)),
        false => files::name(file).strip_prefix("agg_").and_then(Named::of),
    };
    let speculates = row["mtp"].flag();
    let has_prefix = !row["model_prefix"].is_null();
    let Value::Object(fields) = row else { return };
    let mut supply = |key: &str, value: Value| {
        fields.entry(key).or_insert(value);
    };
    if let Some(Named { model, isl, osl }) = named {
        if !has_prefix {
            supply("infmax_model_prefix", model.into());
        }
        supply("isl", isl.into());
        supply("osl", osl.into());
    }
    // Only disaggregated jobs had this field, and their `tp` is the number of all their GPUs.
    if let Some(speculates) = speculates {
        let method = if speculates { "mtp" } else { "none" };
        supply("spec_decoding", method.into());
        supply("disagg", true.into());
    }
}

struct Named {
    model: String,
    isl: u32,
    osl: u32,
}

impl Named {
    /// From a name that starts as in `dsr1_8k1k`.
    fn of(name: &str) -> Option<Self> {
        let (model, rest) = name.split_once('_')?;
        let (isl, osl) = rest.split(['_', '.']).next()?.split_once('k')?;
        let tokens = |thousands: &str| thousands.parse::<u32>().ok()?.checked_mul(1024);
        Some(Self {
            model: model.to_owned(),
            isl: tokens(isl)?,
            osl: tokens(osl.strip_suffix('k')?)?,
        })
    }
}
