//! `infersweep matrix`.

use crate::exit::Outcome;

/// Not built yet.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Outcome {
    anyhow::bail!("`matrix` is not built yet")
}
