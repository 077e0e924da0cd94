//! `infersweep schema`.

use crate::exit::Outcome;

/// Not built yet.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Outcome {
    anyhow::bail!("`schema` is not built yet")
}
