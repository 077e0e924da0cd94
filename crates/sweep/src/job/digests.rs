//! The inputs of a job that its description only names: variables and files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Digests of what a job's variables and files held when it was planned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct InputDigests {
    /// The version of the identity that they were taken for. Release 0.1.0 took none, which is 0.
    pub identity_version: u32,
    /// By what it is, such as `$NCCL_ALGO` or `eval questions`.
    pub digests: BTreeMap<String, String>,
}

/// A short text that differs whenever `parts` do.
pub(crate) fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    format!("{:.24}", format!("{:x}", hash.finalize()))
}
