//! `meta_env.json`: the set-up that an eval ran on, as InferenceX's collectors read it.

use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{Error, files};

const UNKNOWN: &str = "unknown";

/// The labels and topology that go beside an eval's results. The fields have the file's names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "the topology's fields repeat the master config's"
)]
pub struct Meta {
    pub is_multinode: bool,
    pub framework: String,
    pub precision: String,
    pub spec_decoding: String,
    pub recipe_fingerprint: String,
    pub tp: u32,
    pub pp: u32,
    pub dcp_size: u32,
    pub pcp_size: u32,
    pub conc: u32,
    /// In a folder with one result for each concurrency, those that were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eval_concs: Option<Vec<u32>>,
    /// Those of `eval_concs` that were scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_eval_concs: Option<Vec<u32>>,
    /// Those of `eval_concs` that were not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_eval_concs: Option<Vec<u32>>,
    pub ep: u32,
    pub dp_attention: bool,
    pub prefill_tp: u32,
    pub prefill_pp: u32,
    pub prefill_dcp_size: u32,
    pub prefill_pcp_size: u32,
    pub prefill_ep: u32,
    pub prefill_dp_attention: bool,
    pub prefill_num_workers: u32,
    pub decode_tp: u32,
    pub decode_pp: u32,
    pub decode_dcp_size: u32,
    pub decode_pcp_size: u32,
    pub decode_ep: u32,
    pub decode_dp_attention: bool,
    pub decode_num_workers: u32,
    pub model: String,
    /// The name under which thresholds are looked up, such as `qwen3.5`.
    pub infmax_model_prefix: String,
    pub hw: String,
    #[serde(serialize_with = "as_text", deserialize_with = "number_or_text")]
    pub isl: u32,
    #[serde(serialize_with = "as_text", deserialize_with = "number_or_text")]
    pub osl: u32,
    /// Any other fields, such as `simulated`.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Meta {
    /// The file's name.
    pub const FILE: &str = "meta_env.json";

    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        files::parse_json(&path.to_string_lossy(), &files::read_bytes(path)?)
    }

    /// Writes [`Meta::FILE`] into `folder`.
    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        files::write_json(&folder.join(Self::FILE), self)
    }

    /// The model's name among the thresholds, unless it is unknown.
    pub fn model_prefix(&self) -> Option<&str> {
        Some(self.infmax_model_prefix.as_str()).filter(|prefix| !["", UNKNOWN].contains(prefix))
    }

    /// The set-up that the variables of InferenceX's workflows describe: `TP`, `PREFILL_EP`, `ISL`
    /// and so on. `lookup` gives a variable's value.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let variables = Variables(&lookup);
        let mut meta = Self::unlabelled(variables.role("PREFILL")?, variables.role("DECODE")?);
        meta.is_multinode = variables.flag(&["IS_MULTINODE"]);
        meta.isl = variables.number(&["ISL"])?.unwrap_or(0);
        meta.osl = variables.number(&["OSL"])?.unwrap_or(0);
        for (label, name) in [
            (&mut meta.framework, "FRAMEWORK"),
            (&mut meta.precision, "PRECISION"),
            (&mut meta.spec_decoding, "SPEC_DECODING"),
            (&mut meta.recipe_fingerprint, "RECIPE_FINGERPRINT"),
            (&mut meta.infmax_model_prefix, "MODEL_PREFIX"),
            (&mut meta.hw, "RUNNER_TYPE"),
        ] {
            if let Some((_, value)) = variables.first(&[name]) {
                *label = value;
            }
        }
        Ok(meta)
    }

    fn unlabelled(prefill: Role, decode: Role) -> Self {
        Self {
            is_multinode: false,
            framework: UNKNOWN.into(),
            precision: UNKNOWN.into(),
            spec_decoding: String::new(),
            recipe_fingerprint: String::new(),
            tp: prefill.tp,
            pp: prefill.pp,
            dcp_size: prefill.dcp,
            pcp_size: prefill.pcp,
            conc: 1,
            eval_concs: None,
            completed_eval_concs: None,
            failed_eval_concs: None,
            ep: prefill.ep,
            dp_attention: prefill.dp_attention,
            prefill_tp: prefill.tp,
            prefill_pp: prefill.pp,
            prefill_dcp_size: prefill.dcp,
            prefill_pcp_size: prefill.pcp,
            prefill_ep: prefill.ep,
            prefill_dp_attention: prefill.dp_attention,
            prefill_num_workers: prefill.workers,
            decode_tp: decode.tp,
            decode_pp: decode.pp,
            decode_dcp_size: decode.dcp,
            decode_pcp_size: decode.pcp,
            decode_ep: decode.ep,
            decode_dp_attention: decode.dp_attention,
            decode_num_workers: decode.workers,
            model: String::new(),
            infmax_model_prefix: UNKNOWN.into(),
            hw: UNKNOWN.into(),
            isl: 0,
            osl: 0,
            rest: Map::new(),
        }
    }
}

/// One GPU, with no labels.
impl Default for Meta {
    fn default() -> Self {
        let role = Role {
            tp: 1,
            pp: 1,
            dcp: 1,
            pcp: 1,
            ep: 1,
            dp_attention: false,
            workers: 1,
        };
        Self::unlabelled(role, role)
    }
}

impl TryFrom<Map<String, Value>> for Meta {
    type Error = Error;

    fn try_from(fields: Map<String, Value>) -> Result<Self, Error> {
        Self::deserialize(Value::Object(fields)).map_err(|error| Error::invalid(Self::FILE, error))
    }
}

fn as_text<S: Serializer>(number: &u32, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}

fn number_or_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) if text.is_empty() => Ok(0),
        Value::String(text) => text.trim().parse().map_err(serde::de::Error::custom),
        number => u32::deserialize(number).map_err(serde::de::Error::custom),
    }
}

#[derive(Clone, Copy)]
struct Role {
    tp: u32,
    pp: u32,
    dcp: u32,
    pcp: u32,
    ep: u32,
    dp_attention: bool,
    workers: u32,
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    /// The first of `names` that is set and not blank, with its value.
    fn first<'n>(&self, names: &[&'n str]) -> Option<(&'n str, String)> {
        let mut set = names
            .iter()
            .filter_map(|name| Some((*name, self.0(name)?.trim().to_owned())));
        set.find(|(_, value)| !value.is_empty())
    }

    fn number(&self, names: &[&str]) -> Result<Option<u32>, Error> {
        let parse = |(name, value): (&str, String)| {
            let problem = format!("`{value}` is not a whole number; correct or unset the variable");
            value
                .parse()
                .map_err(|_| Error::invalid(format_args!("${name}"), problem))
        };
        self.first(names).map(parse).transpose()
    }

    fn flag(&self, names: &[&str]) -> bool {
        let value = self.first(names).map(|(_, value)| value.to_lowercase());
        matches!(value.as_deref(), Some("1" | "true" | "yes" | "on"))
    }

    /// A role's own variables, or else those of a single-node job.
    fn role(&self, role: &str) -> Result<Role, Error> {
        let own = |name: &str| format!("{role}_{name}");
        let size = |names: &[&str]| self.number(names).map(|size| size.unwrap_or(1));
        let tp = size(&[&own("TP"), &own("TP_SIZE"), "TP"])?;
        let ep = size(&[&own("EP"), "EP_SIZE"])?;
        let over_all_ranks = ep == 1 && self.flag(&[&own("ENABLE_EP")]);
        Ok(Role {
            tp,
            pp: size(&[&own("PP_SIZE"), "PP_SIZE"])?,
            dcp: size(&[&own("DCP_SIZE"), "DCP_SIZE"])?,
            pcp: size(&[&own("PCP_SIZE"), "PCP_SIZE"])?,
            ep: if over_all_ranks { tp } else { ep },
            dp_attention: self.flag(&[
                &own("DP_ATTN"),
                &own("DP_ATTENTION"),
                &own("ENABLE_DP"),
                "DP_ATTENTION",
            ]),
            workers: size(&[
                &own("NUM_WORKERS"),
                if role == "PREFILL" { "xP" } else { "yD" },
            ])?,
        })
    }
}
