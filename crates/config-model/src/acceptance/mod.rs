//! Synthetic acceptance: making speculative decoding accept a measured number of drafts.

mod settings;

pub use self::settings::{AcceptanceSettings, CurveRule, Thinking, built_in_rules};
