//! The client against stand-ins for Slurm's programs, and the values that need no cluster.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod client;
mod values;
