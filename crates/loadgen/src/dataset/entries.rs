//! The prompts and conversations of a file, as they are kept between points.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;

use super::row::Turn;

/// One prompt, or the turns of one conversation.
pub(crate) struct Entry {
    /// The line on which it starts.
    pub(crate) line: usize,
    pub(crate) turns: Vec<Turn>,
    /// Whether it is of ShareGPT, of whose entries only a sample is sent.
    pub(crate) is_sampled: bool,
    pub(super) seconds: f64,
}

/// A turn that is ready to be sent.
pub(crate) struct Counted {
    /// The start of the body for each model, if the row has request fields of its own.
    pub(crate) openings: Option<Vec<Bytes>>,
    pub(crate) content: Bytes,
    pub(crate) tokens: u32,
    pub(crate) is_estimate: bool,
    pub(crate) output: u32,
    pub(crate) delay: Option<Duration>,
    pub(crate) after_first: Option<f64>,
}

/// The turns of one entry.
pub(crate) type Script = Arc<[Counted]>;

/// A file's entries, which are tokenized only as far as points need them.
pub(crate) struct Entries {
    pub(crate) state: Mutex<State>,
    /// Whether every entry is kept, as its timestamp requires.
    pub(crate) is_timed: bool,
}

pub(crate) struct State {
    pub(crate) unread: std::vec::IntoIter<Entry>,
    pub(crate) counted: Vec<Script>,
    /// Entries of ShareGPT that were too short or too long.
    pub(crate) passed_over: usize,
}

impl Entries {
    pub(super) fn new(entries: Vec<Entry>, is_timed: bool) -> Self {
        let state = Mutex::new(State {
            unread: entries.into_iter(),
            counted: Vec::new(),
            passed_over: 0,
        });
        Self { state, is_timed }
    }
}
