//! `infersweep matrix diff`.

use infersweep_config_model::Project;
use infersweep_matrix::diff;

use super::flags::{Format, Inputs};
use crate::commands::project::show;
use crate::exit::{Outcome, Verdict};
use crate::terminal;

/// List the points that a change adds, removes or alters, a changed recipe included.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  infersweep matrix diff --base-ref origin/main")]
pub struct Args {
    /// The branch that the change is for. What it gained since the change began is left out
    #[arg(long, value_name = "REF")]
    base_ref: String,
    /// The change [default: the working tree]
    #[arg(long, value_name = "REF")]
    head_ref: Option<String>,
    /// A table, or JSON with each point's row
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
}

pub fn run(args: &Args) -> Outcome {
    let folder = args.inputs.project.tree();
    let start = folder.merge_base(&args.base_ref, args.head_ref.as_deref().unwrap_or("HEAD"))?;
    let tree = match &args.head_ref {
        Some(revision) => folder.at(revision)?,
        None => folder,
    };
    let head = Project::load(tree, &args.inputs.overrides())?;
    let base = head.at_revision(&start)?;
    let diff = diff(&base, &head)?;

    // A broken entry has no points, which must not pass for their removal.
    let errors = head.findings().errors().chain(diff.findings.errors());
    if !show(&errors.cloned().collect()) {
        return Ok(Verdict::Failed);
    }
    if base.findings().has_errors() {
        terminal::warn(format_args!(
            "the configs at {} have errors; points of entries that cannot be read there show as added",
            args.base_ref
        ));
    }
    terminal::print(match args.format {
        Format::Json => serde_json::to_string(&diff)?,
        Format::Table => diff.to_string(),
    })?;
    Ok(Verdict::Fine)
}
