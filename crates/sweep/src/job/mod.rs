//! One job, from launch to results. The same code runs on this machine and inside a batch script.

mod command;
mod dir;
mod eval;
mod made_up;
mod nodes;
mod point;
mod power;
mod progress;
mod replay;
mod runner;
mod shards;
mod spec;

pub(crate) use dir::JobDir;
pub(crate) use eval::judge;
pub(crate) use progress::Heartbeat;
pub use progress::{Activity, Phase};
pub(crate) use replay::Replay;
pub(crate) use runner::Outcome;
pub use runner::run_job;
pub use shards::run_shard;
pub(crate) use spec::{EvalData, EvalSpec, JobSpec, Work};
