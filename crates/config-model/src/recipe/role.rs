//! The three kinds of worker.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a worker does.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Reads prompts, and hands their KV cache on.
    Prefill,
    /// Generates tokens from a prefill worker's KV cache.
    Decode,
    /// Does both.
    Agg,
}

impl Role {
    /// All roles, in the order in which their workers are placed.
    pub const ALL: [Self; 3] = [Self::Prefill, Self::Decode, Self::Agg];

    /// Its key under `roles`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Prefill => "prefill",
            Self::Decode => "decode",
            Self::Agg => "agg",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
