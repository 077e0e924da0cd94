//! The simulator as a client sees it.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod api;
mod deployment;
mod faults;
mod support;
