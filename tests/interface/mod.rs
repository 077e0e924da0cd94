//! What others build on: the command line, the crates' public API and the GitHub action.
//!
//! An addition is fine; a line that leaves a snapshot breaks somebody. To accept a change:
//!
//! ```sh
//! INSTA_UPDATE=always cargo test -p infersweep --test cli interface::
//! ```

mod action;
mod api;
mod command_line;
