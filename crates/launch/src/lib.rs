//! Turns an LLM serving recipe into a graph of processes, and supervises it.

#[cfg(feature = "supervise")]
pub mod supervise;
