//! YAML as InferenceX's and srt-slurm's files mean it. Only this module knows `serde_yaml`.
//!
//! The files were written for PyYAML, so `2_063_920` is a number and `1e5` is text, `<<` merges
//! apply, and the last of two equal keys wins, with a warning. `yes`, `no`, `on` and `off` are
//! booleans in boolean fields and text elsewhere.

mod decode;
mod nesting;
mod outline;
mod parse;
mod placeholder;
mod problem;
mod scalar;
mod trail;
mod value;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use decode::{Decoder, decode};
pub(crate) use outline::Outline;
pub use parse::parse;
pub use scalar::python_float;
pub use value::{Map, Value};

use crate::{Findings, SourceFile};

/// [`parse`], then [`decode`].
pub fn read<T: DeserializeOwned>(file: &SourceFile, findings: &mut Findings) -> Option<T> {
    decode(&parse(file, findings)?, &file.root(), findings)
}

/// A value has no YAML form.
#[derive(Debug, thiserror::Error)]
#[error("cannot write YAML: {0}")]
pub struct EmitError(String);

/// Writes a value as a YAML document that both [`parse`] and PyYAML read back as the same value.
pub fn to_string<T: Serialize + ?Sized>(value: &T) -> Result<String, EmitError> {
    let text = serde_yaml::to_string(value).map_err(|error| EmitError(error.to_string()))?;
    Ok(scalar::respell_for_pyyaml(text))
}
