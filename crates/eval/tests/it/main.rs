//! The eval crate through its public API.

#![allow(clippy::unwrap_used, reason = "tests")]

#[cfg(feature = "ask")]
mod asking;
mod data;
mod gate;
#[cfg(feature = "ask")]
mod mock;
mod reference;
#[cfg(feature = "ask")]
mod reported_faults;
mod support;
mod tasks;
