//! `infersweep run`.

use crate::exit::Outcome;

/// Not built yet.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Outcome {
    anyhow::bail!("`run` is not built yet")
}
