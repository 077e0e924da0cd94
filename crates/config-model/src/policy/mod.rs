//! What a project allows its configs to do, beyond being correct.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The `policy` block of the project file. The defaults are InferenceX's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// The Markdown file that says which models and scenarios are retired, and since when.
    pub models_file: String,
    /// The folder of the waivers for engine patches.
    pub waivers: String,
    /// The GPU types on which `upstream-images` and `first-engines` hold.
    pub established_hardware: Vec<String>,
    /// For each framework, the owners whose images it may run.
    pub upstream_images: IndexMap<String, Vec<String>>,
    /// A model needs a config for one of these engines before it gets one for any other.
    pub first_engines: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
        let owners = [("vllm", "vllm"), ("sglang", "lmsysorg")];
        Self {
            models_file: "MODELS.md".to_owned(),
            waivers: "docs/waiver".to_owned(),
            established_hardware: owned(&[
                "h100", "h200", "b200", "b300", "gb200", "gb300", "mi300x", "mi325x", "mi355x",
            ]),
            upstream_images: owners
                .map(|(engine, owner)| (engine.to_owned(), owned(&[owner])))
                .into(),
            first_engines: owned(&["vllm", "sglang"]),
        }
    }
}

impl Policy {
    /// The GPU type of a runner label, if it is established hardware.
    pub fn established(&self, runner: &str) -> Option<&str> {
        let gpu = runner
            .trim_start_matches("cluster:")
            .split(['-', '_'])
            .next()?;
        let mut known = self.established_hardware.iter().map(String::as_str);
        known.find(|known| known.eq_ignore_ascii_case(gpu))
    }
}
