//! What a role's flags say about speculative decoding, in each engine's spellings.

use serde_json::{Map, Value};

use super::args::whole_number;
use super::{Arg, Args, EngineType, Recipe, Role, Setting};

/// How a role's workers draft tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Speculation<'a> {
    /// The key under the role's `args` that switches it on.
    pub key: &'a str,
    /// `mtp` for the model's own draft layers, whatever the engine calls them; else the engine's
    /// word in lower case, such as `eagle3` or `dspark`. Empty if the flags can't be read.
    pub method: String,
    /// The tokens drafted in each step, without the one that verification adds.
    pub draft_length: Option<Setting<'a, u32>>,
    /// SGLang's `speculative-num-draft-tokens`, where drafts form a chain and it must therefore be
    /// the draft length plus one.
    pub window: Option<Setting<'a, u32>>,
    /// A separate draft model.
    pub draft_model: Option<String>,
    /// `greedy` or `probabilistic`, where it is known.
    pub draft_sampling: Option<String>,
}

impl Speculation<'_> {
    /// The window and the value that it should have, if they differ.
    pub(crate) fn wrong_window(&self) -> Option<(Setting<'_, u32>, u32)> {
        let expected = self.draft_length?.value.saturating_add(1);
        let window = self.window.filter(|window| window.value != expected)?;
        Some((window, expected))
    }
}

impl Recipe {
    /// How a role's workers draft tokens, if they do.
    pub fn speculation(&self, role: Role) -> Option<Speculation<'_>> {
        let args = &self.role(role)?.args;
        let mut found = match self.engine_of(role).kind {
            EngineType::Sglang | EngineType::Tokenspeed => sglang(args),
            EngineType::Vllm => vllm(args),
            EngineType::Trtllm => trtllm(args),
            EngineType::Atom => atom(args),
            _ => None,
        }?;
        found.method.make_ascii_lowercase();
        let own_layers = found.method == "eagle" && found.draft_model.is_none();
        if own_layers || found.method == "nextn" || found.method.ends_with("_mtp") {
            found.method = "mtp".to_owned();
        }
        Some(found)
    }
}

/// A flag whose value is a map, written as such or as JSON.
pub(crate) fn json_object(arg: Arg<'_>) -> Option<Map<String, Value>> {
    match arg.value {
        Value::String(text) => serde_json::from_str(text).ok(),
        other => other.as_object().cloned(),
    }
}

fn number<'a>(args: &'a Args, name: &str) -> Option<Setting<'a, u32>> {
    let arg = args.find(&[name])?;
    Some(Setting {
        value: arg.number()?,
        key: Some(arg.key),
    })
}

fn sglang(args: &Args) -> Option<Speculation<'_>> {
    let algorithm = args.find(&["speculative-algorithm", "speculative-algo"])?;
    let window = number(args, "speculative-num-draft-tokens");
    let is_chain = number(args, "speculative-eagle-topk").is_none_or(|topk| topk.value <= 1);
    let (draft_length, window) = match algorithm.text().to_ascii_lowercase().as_str() {
        "dspark" => (number(args, "speculative-dspark-block-size"), None),
        "dflash" => {
            let length = window.map(|window| Setting {
                value: window.value.saturating_sub(1),
                ..window
            });
            (length, None)
        }
        _ => (
            number(args, "speculative-num-steps"),
            window.filter(|_| is_chain),
        ),
    };
    let draft_model = args.find(&["speculative-draft-model-path", "speculative-draft-model"]);
    Some(Speculation {
        key: algorithm.key,
        method: algorithm.text(),
        draft_length,
        window,
        draft_model: draft_model.map(Arg::text),
        draft_sampling: None,
    })
}

/// Reads an engine that keeps all of it in one map, given that engine's names for the fields.
fn from_map<'a>(arg: Arg<'a>, method: &str, lengths: &[&str], model: &[&str]) -> Speculation<'a> {
    let config = json_object(arg).unwrap_or_default();
    let text = |name: &str| Some(config.get(name)?.as_str()?.to_owned());
    let length = lengths
        .iter()
        .find_map(|name| whole_number(config.get(*name)?));
    Speculation {
        key: arg.key,
        method: text(method).unwrap_or_default(),
        draft_length: length.map(|value| Setting {
            value,
            key: Some(arg.key),
        }),
        window: None,
        draft_model: model.iter().find_map(|name| text(name)),
        draft_sampling: text("draft_sample_method"),
    }
}

fn vllm(args: &Args) -> Option<Speculation<'_>> {
    // Its fields can also be given one by one.
    let dotted = || {
        let method = args.find(&["speculative-config.method", "speculative-config.model"])?;
        let text = |name| args.find(&[name]).map(Arg::text);
        Some(Speculation {
            key: method.key,
            method: text("speculative-config.method").unwrap_or_default(),
            draft_length: number(args, "speculative-config.num_speculative_tokens"),
            window: None,
            draft_model: text("speculative-config.model"),
            draft_sampling: text("speculative-config.draft_sample_method"),
        })
    };
    let whole = args.find(&["speculative-config"]);
    let whole = whole.map(|arg| from_map(arg, "method", &["num_speculative_tokens"], &["model"]));
    let mut found = whole.or_else(dotted)?;
    found.draft_sampling.get_or_insert_with(|| "greedy".into());
    Some(found)
}

fn trtllm(args: &Args) -> Option<Speculation<'_>> {
    Some(from_map(
        args.find(&["speculative-config"])?,
        "decoding_type",
        &["max_draft_len", "num_nextn_predict_layers"],
        &["speculative_model", "speculative_model_dir"],
    ))
}

fn atom(args: &Args) -> Option<Speculation<'_>> {
    let method = args.find(&["method"])?;
    Some(Speculation {
        key: method.key,
        method: method.text(),
        draft_length: number(args, "num-speculative-tokens"),
        window: None,
        draft_model: args.find(&["draft-model"]).map(Arg::text),
        draft_sampling: Some("probabilistic".to_owned()),
    })
}
