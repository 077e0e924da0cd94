//! A request on its way to an engine, and the way back for its tokens.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::prompt::Prompt;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub prompt: Prompt,
    /// At least one.
    pub output_tokens: u32,
    /// Another worker has taken the prompt.
    pub prefilled: bool,
    #[serde(skip, default = "Instant::now")]
    pub arrived: Instant,
}

/// Why a request ends early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// The engine reports an error.
    Injected,
    /// The client's connection is dropped without a word.
    Cut,
    Overloaded,
    NoWorker,
    WorkerLost,
}

impl Failure {
    pub fn message(self) -> &'static str {
        match self {
            Self::Injected => "simulated engine error",
            Self::Cut => "simulated loss of the connection",
            Self::Overloaded => "simulated overload",
            Self::NoWorker => "no worker is available",
            Self::WorkerLost => "the worker was lost",
        }
    }
}

/// Where the tokens of one request go: to a client, or to the frontend that sent it.
pub trait Sink {
    /// The prefix cache held this many tokens of the prompt.
    fn cached(&self, tokens: u32);
    fn tokens(&self, count: u32);
    fn fail(&self, failure: Failure);
    /// Nobody waits for more.
    fn is_closed(&self) -> bool;
}
