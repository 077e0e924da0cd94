//! What a source of prompts is asked for, and what it gives.

use std::time::Duration;

use bytes::Bytes;

/// What is asked for when neither the file nor the plan says.
pub(super) const DEFAULT_OUTPUT: u32 = 256;

/// A conversation's place in the run. Most have one request.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    WarmUp(u64),
    Measured(u64),
}

impl Place {
    /// A number that no other place has.
    pub(super) fn step(self) -> u64 {
        match self {
            Self::Measured(index) => index,
            Self::WarmUp(index) => !index,
        }
    }
}

/// What one turn adds to its conversation.
pub(super) struct Prompt {
    /// The start of the body, if it is not the plan's.
    pub(super) opening: Option<Bytes>,
    /// The value of `prompt`, or some items of `messages`.
    pub(super) content: Vec<Bytes>,
    pub(super) tokens: u32,
    pub(super) is_estimate: bool,
    pub(super) output: u32,
    /// The wait after the last reply, if it is not the plan's.
    pub(super) delay: Option<Duration>,
    /// The seconds after the start of its conversation before which it is not sent.
    pub(super) after_first: Option<f64>,
    pub(super) is_last: bool,
}
