//! The generations of InferenceX's files.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which generation of InferenceX's files a project is written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dialect {
    /// Every entry names its recipe with `srt-recipe-dir` and `srt-recipe`.
    #[default]
    Current,
    /// `worker` and `num-nodes` exist, but multi-node recipes are still named by `CONFIG_FILE=`.
    Transitional,
    /// Recipes are named by `CONFIG_FILE=`, and aggregated workers are written as `prefill`.
    Legacy,
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
