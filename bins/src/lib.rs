//! The commands behind the `infersweep` binaries: each parses flags, calls a crate and prints.
//!
//! This library only lets the four binaries share code. Embed the `infersweep-*` crates instead.
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     infersweep_cli::infersweep()
//! }
//! ```

mod cli;
mod commands;
mod exit;
mod help;
mod interrupt;
mod limits;
mod terminal;
mod typed;

pub use cli::*;
