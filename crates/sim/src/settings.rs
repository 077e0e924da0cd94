//! What one simulated process is and how it behaves.

use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::answers::AnswerKey;

/// Everything about one process. Start from the default, a lone worker with one GPU.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The name that `/v1/models` lists. Requests may name any model.
    pub model: String,
    /// The process's part in a deployment.
    pub role: Role,
    /// A stream holds tokens back until it has this many, but for its first and last events.
    pub tokens_per_event: NonZeroU32,
    /// The most tokens that a prompt and its output may have together.
    pub context_length: Option<NonZeroU32>,
    /// Replies to eval questions.
    pub answers: Option<AnswerKey>,
    /// Whether `/tokenize` exists.
    pub tokenize: bool,
    /// What goes wrong on purpose.
    pub faults: Faults,
    /// Where to keep the true timings of each request.
    pub recording: Option<Recording>,
    /// Whether other simulators may listen on the same port. Linux deals connections among them.
    pub shares_port: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: "simulated".to_owned(),
            role: Role::Worker(Worker::new(Stage::Aggregated, NonZeroU32::MIN)),
            tokens_per_event: NonZeroU32::MIN,
            context_length: None,
            answers: None,
            tokenize: true,
            faults: Faults::default(),
            recording: None,
            shares_port: false,
        }
    }
}

/// A process's part in a deployment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Role {
    /// Generates tokens, for its own clients and for the frontends that it registers with.
    Worker(Worker),
    /// Routes requests to workers.
    Frontend {
        /// How many must register before it is ready.
        workers: NonZeroU32,
    },
    /// Only answers `/health`, in place of a process that serves no requests.
    Idle,
}

/// The part of a request that a frontend gives to a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stage {
    /// All of it.
    Aggregated,
    /// The prompt and the first token.
    Prefill,
    /// The tokens after the first.
    Decode,
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Aggregated => "aggregated",
            Self::Prefill => "prefill",
            Self::Decode => "decode",
        })
    }
}

/// One engine on some GPUs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Worker {
    /// What frontends use it for.
    pub stage: Stage,
    /// Its GPUs, which scale the times of [`Batching`].
    pub gpus: NonZeroU32,
    /// The size of its prefix cache.
    pub cache_tokens: u64,
    /// When its tokens come.
    pub timing: Timing,
    /// `host:port` of each frontend to register with.
    pub frontends: Vec<String>,
    /// How long the KV cache of a request takes to come from a prefill worker.
    pub transfer: Duration,
}

impl Worker {
    /// A worker with the default timing and a cache of a million tokens for each GPU.
    pub fn new(stage: Stage, gpus: NonZeroU32) -> Self {
        Self {
            stage,
            gpus,
            cache_tokens: u64::from(gpus.get()) * 1_000_000,
            timing: Timing::Batching(Batching::default()),
            frontends: Vec::new(),
            transfer: Duration::ZERO,
        }
    }
}

/// When a worker's tokens come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Timing {
    /// In steps that grow longer with the load.
    Batching(Batching),
    /// At fixed times, whatever the load.
    Paced(Pace),
}

/// The costs of continuous batching.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batching {
    /// Prompt tokens that one GPU takes in a second.
    pub prefill_rate: NonZeroU32,
    /// An empty step on one GPU. A quarter of it is fixed, and more GPUs share the rest.
    pub step: Duration,
    /// What each decoding sequence adds to a step on one GPU.
    pub sequence: Duration,
    /// The most sequences in a step. Others wait.
    pub max_batch: Option<NonZeroU32>,
    /// The tokens that the KV cache holds for running sequences. Past this, the newest is preempted.
    pub kv_capacity: Option<NonZeroU64>,
    /// Speculative decoding.
    pub speculation: Option<Speculation>,
    /// Divides every time. It must be positive.
    pub speed: f64,
}

impl Default for Batching {
    fn default() -> Self {
        Self {
            prefill_rate: const { NonZeroU32::new(40_000).expect("not zero") },
            step: Duration::from_millis(12),
            sequence: Duration::from_micros(200),
            max_batch: None,
            kv_capacity: None,
            speculation: None,
            speed: 1.0,
        }
    }
}

/// Speculative decoding: dearer steps that each give several tokens.
#[derive(Clone, Copy, Debug)]
pub struct Speculation {
    /// The mean tokens of a step, with the verification token: from 1 to `draft_tokens + 1`.
    pub acceptance_length: f64,
    /// The tokens drafted in a step.
    pub draft_tokens: u32,
}

/// Fixed token times, counted from the arrival of the request.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// Until the first token.
    pub ttft: Duration,
    /// From each token to the next.
    pub itl: Duration,
}

/// What goes wrong on purpose. Requests are counted by the process that has the fault.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Faults {
    /// For this long the process answers 503 and registers nowhere.
    pub startup_delay: Duration,
    /// The process ends this long after its start.
    pub crash_after: Option<Duration>,
    /// The process ends when it gets one request more than this.
    pub crash_after_requests: Option<u64>,
    /// Requests after this many never get a token.
    pub stall_after_requests: Option<u64>,
    /// Every such request gets an error halfway through its reply.
    pub error_every: Option<NonZeroU64>,
    /// Every such request loses its connection halfway through its reply.
    pub cut_every: Option<NonZeroU64>,
    /// Every such request is refused with 503.
    pub reject_every: Option<NonZeroU64>,
}

/// A file that gets one line of JSON for each request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recording {
    /// The file, which is replaced.
    pub path: PathBuf,
    /// Whether each line holds the body of the request.
    pub bodies: bool,
}

impl Recording {
    /// Times and counts, without the bodies.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            bodies: false,
        }
    }
}
