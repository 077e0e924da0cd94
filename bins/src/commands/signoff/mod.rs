//! `infersweep signoff`.

use crate::exit::Outcome;

/// Not built yet.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Outcome {
    anyhow::bail!("`signoff` is not built yet")
}
