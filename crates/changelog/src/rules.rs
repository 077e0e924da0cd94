//! The ids of the findings about a changelog.

use infersweep_source::RuleId;

/// The file has a CR, a tab, a repeated key or no final newline, or is not a list of entries.
pub const FORMAT: RuleId = RuleId::new("changelog-format");
/// An entry is empty, or has options that exclude each other.
pub const ENTRY: RuleId = RuleId::new("changelog-entry");
/// Bytes that the base has were altered, moved or deleted.
pub const HISTORY: RuleId = RuleId::new("changelog-history");
/// A new entry stands before an old one.
pub const ORDER: RuleId = RuleId::new("changelog-order");
/// A new entry does not follow exactly one empty line, or is followed by one at the end.
pub const SPACING: RuleId = RuleId::new("changelog-spacing");
/// A link is not that of the pull request.
pub const LINK: RuleId = RuleId::new("changelog-link");
/// A new entry outside a pull request still has `XXX` for its link.
pub const PLACEHOLDER: RuleId = RuleId::new("changelog-placeholder");
/// A new entry names a config that does not exist.
pub const KEY: RuleId = RuleId::new("changelog-key");
/// The new entries can't make one sweep: there are none, or they contradict each other or a flag.
pub const PLAN: RuleId = RuleId::new("changelog-plan");
/// A change that calls itself `append-only` does something else than add points to a curve.
pub const APPEND_ONLY: RuleId = RuleId::new("append-only");
