//! What a project allows its configs to do, beyond being correct.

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
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            models_file: "MODELS.md".to_owned(),
            waivers: "docs/waiver".to_owned(),
        }
    }
}
