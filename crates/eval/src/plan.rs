//! Everything that decides an eval's requests.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::task::definition::Definition;
use crate::{Data, Error, Task};

/// The context that InferenceX assumes when it knows no better.
pub const DEFAULT_CONTEXT: u32 = 16_384;

/// The context that InferenceX gives the eval of a fixed-length job.
pub fn context_for(input_length: u32, output_length: u32) -> u32 {
    input_length
        .saturating_add(output_length)
        .saturating_add(256)
}

/// The longest reply that leaves room for the prompt in `context` tokens, by InferenceX's rule.
pub fn max_tokens_for(context: u32) -> u32 {
    const PROMPT_ROOM: u32 = 4096;
    const LONGEST: u32 = 16_384;
    if context > PROMPT_ROOM {
        LONGEST.min(context - PROMPT_ROOM)
    } else {
        context / 2
    }
}

/// One task to put to one model. It holds no address and no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// What to ask and how to score it.
    pub task: Task,
    /// Where the questions are.
    pub data: Data,
    /// The name under which the server knows the model.
    pub model: String,
    /// Ask only this many questions of each task, from the start.
    pub limit: Option<usize>,
    /// The longest reply. See [`max_tokens_for`].
    pub max_tokens: u32,
    /// Whether [`set_max_tokens`](Self::set_max_tokens) has overruled the tasks' own limits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_one_limit: bool,
    /// Sends that limit as `max_completion_tokens`, which some gateways require.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub max_completion_tokens: bool,
    /// The room that [`fit_into`](Self::fit_into) has found for a reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    room: Option<u32>,
    /// Requests in flight.
    pub concurrency: u32,
    /// Tries for each question.
    pub attempts: u32,
    /// The wait before the second try. It doubles with each further one, up to 10 s. A
    /// server's `Retry-After` goes before it.
    pub backoff: Duration,
    /// The longest wait for one reply.
    pub timeout: Duration,
    /// Marks the results as the simulator's.
    pub simulated: bool,
    /// Marks the results as those of a quick run.
    pub quick: bool,
}

impl Plan {
    /// A plan with InferenceX's defaults.
    pub fn new(task: Task, data: Data, model: impl Into<String>) -> Self {
        Self {
            max_tokens: default_max_tokens(&task),
            task,
            data,
            model: model.into(),
            limit: None,
            has_one_limit: false,
            max_completion_tokens: false,
            room: None,
            concurrency: 64,
            attempts: 5,
            backoff: Duration::from_millis(500),
            timeout: Duration::from_secs(1800),
            simulated: false,
            quick: false,
        }
    }

    /// Gives every task this longest reply, whatever its own limit.
    pub fn set_max_tokens(&mut self, tokens: u32) {
        (self.max_tokens, self.has_one_limit) = (tokens, true);
    }

    /// The longest reply in one task of the plan. Those of a group keep their own limits until the
    /// plan's is changed.
    pub(crate) fn max_tokens_of(&self, task: &Definition) -> u32 {
        let is_unchanged = !self.has_one_limit && self.max_tokens == default_max_tokens(&self.task);
        let own = task.max_tokens().filter(|_| is_unchanged);
        own.unwrap_or(self.max_tokens)
            .min(self.room.unwrap_or(u32::MAX))
    }

    /// Cuts each limit on a reply to what fits after the longest prompt in a server's `context`.
    /// If that changes any, it returns a sentence that says so.
    pub fn fit_into(&mut self, context: u32) -> Result<Option<String>, Error> {
        let room = self.questions()?.room_in(context);
        self.room = (room < self.max_tokens).then_some(room);
        let note = |room| {
            format!("replies may have {room} tokens, to fit the server's context of {context}")
        };
        Ok(self.room.map(note))
    }
}

fn default_max_tokens(task: &Task) -> u32 {
    let otherwise = max_tokens_for(DEFAULT_CONTEXT);
    let limits = task.definitions().into_iter();
    let limits = limits.map(|task| task.max_tokens().unwrap_or(otherwise));
    limits.max().unwrap_or(otherwise)
}
