//! Tests of the public API.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod decode;
mod files;
mod parse;
