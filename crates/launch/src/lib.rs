//! Turns an LLM serving recipe into a graph of processes, and supervises it.

pub mod deployment;
#[cfg(feature = "supervise")]
pub mod supervise;

pub use deployment::Deployment;
