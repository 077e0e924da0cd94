//! How many requests of a point may fail.

/// The share of a point's requests that may fail before its figures must not be used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FailureLimit(pub f64);

impl FailureLimit {
    /// InferenceX's limit for fixed lengths.
    pub const FIXED_LENGTH: Self = Self(0.05);
    /// InferenceX's limit for a replay of traces.
    pub const REPLAY: Self = Self(0.1);

    /// Whether `failed` of `sent` requests are too many.
    pub fn is_exceeded_by(self, failed: u64, sent: u64) -> bool {
        failed as f64 / sent.max(1) as f64 > self.0
    }
}
