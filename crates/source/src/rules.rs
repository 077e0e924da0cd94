//! The ids of the findings that reading a file can raise.

use crate::RuleId;

/// The file is not YAML, or holds several documents.
pub const YAML_SYNTAX: RuleId = RuleId::new("yaml-syntax");
/// The file is past one of the [`limits`](crate::limits).
pub const INPUT_LIMIT: RuleId = RuleId::new("input-limit");
/// A map has the same key twice. The last value is used.
pub const REPEATED_KEY: RuleId = RuleId::new("repeated-key");
/// An unquoted `yes`, `no`, `on` or `off` where both text and a boolean would make sense.
pub const AMBIGUOUS_BOOLEAN: RuleId = RuleId::new("ambiguous-boolean");
/// A key that has no meaning at its place.
pub const UNKNOWN_FIELD: RuleId = RuleId::new("unknown-field");
/// A required key is absent.
pub const MISSING_FIELD: RuleId = RuleId::new("missing-field");
/// A value of the wrong type, or outside its range.
pub const INVALID_VALUE: RuleId = RuleId::new("invalid-value");
