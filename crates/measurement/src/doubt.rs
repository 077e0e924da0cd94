//! The reasons not to trust a point.

use serde::ser::{Serialize, SerializeStruct, Serializer};

/// The share of a run that Little's law must account for. In 19 of 20 of InferenceX's published
/// points it accounts for over 0.9; the rest goes to the last requests, which run alone.
pub const LEAST_EXPLAINED: f64 = 0.78;

/// A reason not to trust a point. It serializes as its id and its cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Doubt {
    /// Too many requests failed, or nothing was generated.
    Failed,
    /// The measurement was cut short.
    Partial,
    /// The lengths are not those that the point is labelled with.
    LengthsOff,
    /// InferenceX would not accept the replay.
    InvalidReplay,
    /// The client could not keep up.
    ClientBound,
    /// For a time the server gave no output to anyone.
    Stalled,
    /// Little's law fails on the medians: the typical request explains too little of the run.
    Uneven,
    /// Little's law fails on the means: too few requests were in flight.
    UnderLoaded,
    /// Little's law is exceeded: the figures need more requests in flight than there were.
    Inconsistent,
    /// The start of each reply was held back, and came in one piece.
    Buffered,
    /// The text that came is not as long as `usage` says.
    UsageMismatch,
    /// The gaps between tokens don't add up to the time per token.
    GapsMismatch,
    /// Prompts that share nothing were served from a cache.
    CacheHits,
    /// The server generated more than this client received.
    OtherLoad,
    /// The throughput is far below that of a lower load.
    Collapse,
    /// Requests came faster than they were served, and queued at the client or at the server.
    BehindRate,
}

impl Doubt {
    /// Every doubt, in the order in which they are listed.
    pub const ALL: &[Self] = &[
        Self::Failed,
        Self::Partial,
        Self::LengthsOff,
        Self::InvalidReplay,
        Self::ClientBound,
        Self::Stalled,
        Self::Uneven,
        Self::UnderLoaded,
        Self::Inconsistent,
        Self::Buffered,
        Self::UsageMismatch,
        Self::GapsMismatch,
        Self::CacheHits,
        Self::OtherLoad,
        Self::Collapse,
        Self::BehindRate,
    ];

    /// Its name in tables and files, which never changes.
    pub fn id(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Partial => "partial",
            Self::LengthsOff => "lengths-off",
            Self::InvalidReplay => "invalid-replay",
            Self::ClientBound => "client-bound",
            Self::Stalled => "stalled",
            Self::Uneven => "uneven",
            Self::UnderLoaded => "under-loaded",
            Self::Inconsistent => "inconsistent",
            Self::Buffered => "buffered",
            Self::UsageMismatch => "usage-mismatch",
            Self::GapsMismatch => "gaps-mismatch",
            Self::CacheHits => "cache-hits",
            Self::OtherLoad => "other-load",
            Self::Collapse => "throughput-collapse",
            Self::BehindRate => "behind-rate",
        }
    }

    /// The doubt with this id.
    pub(crate) fn from_id(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|doubt| doubt.id() == id)
    }

    /// A sentence that says what is wrong, and names the likely cause.
    pub fn cause(self) -> &'static str {
        match self {
            Self::Failed => {
                "Too many requests failed or nothing was generated; the server's log should say why."
            }
            Self::Partial => "The measurement was stopped, or the server hung, before its end.",
            Self::LengthsOff => {
                "The prompts or replies were not of the stated lengths; the likely cause is another tokenizer, or a server that ignores ignore_eos."
            }
            Self::InvalidReplay => {
                "The replay was too short, scaled, or too often over the context for InferenceX to accept it."
            }
            Self::ClientBound => {
                "The client could not keep up, so the engine may be faster than it looks; give the client cores of its own."
            }
            Self::Stalled => {
                "The server stopped or slowed sharply for a part of the run, so throughput reads low; the likely cause is compiling kernels, a restart or a frozen host."
            }
            Self::Uneven => {
                "Some requests took far longer than the typical one, so the medians flatter the throughput beside them; the likely cause is a slow worker, an unfair queue or a passing stall."
            }
            Self::UnderLoaded => {
                "Far fewer requests were in flight than the stated concurrency, so throughput reads low; the likely cause is too few requests, one that hung, or pauses between them."
            }
            Self::Inconsistent => {
                "The throughput and latency would need more requests in flight than the stated concurrency; the likely cause is a wrong count of GPUs or a wrong label."
            }
            Self::Buffered => {
                "The first tokens of most replies arrived together, so the time to the first token reads high; the likely cause is a proxy that buffers."
            }
            Self::UsageMismatch => {
                "The server's token counts disagree with the text that it sent, so throughput and time per token may be wrong; the likely cause is a gateway that makes up `usage`, or output that it hides."
            }
            Self::GapsMismatch => {
                "Replies ended long after their last token, so the time per token reads higher than the gaps between tokens; the likely cause is a gateway that holds back the last event."
            }
            Self::CacheHits => {
                "Prompts came from the server's prefix cache, so prefill looks too fast; the likely cause is an earlier run with the same seed, or a file with fewer prompts than were sent."
            }
            Self::OtherLoad => {
                "The server generated more tokens than this client received, so it looks slower than it is; the likely cause is another client."
            }
            Self::Collapse => {
                "Throughput is far below that of a lower load; the likely cause is a stall, or a full KV cache that makes the engine preempt."
            }
            Self::BehindRate => {
                "Requests came faster than they were served, so the latencies are not those of the stated rate; lower the rate, or raise the concurrency if that held them back."
            }
        }
    }

    /// Whether the cause is often gone when the point is measured again.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Stalled | Self::Uneven)
    }
}

impl Serialize for Doubt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Doubt", 2)?;
        fields.serialize_field("id", self.id())?;
        fields.serialize_field("cause", self.cause())?;
        fields.end()
    }
}
