//! `infersweep changelog add` and `fix`.

use infersweep_changelog::rules;
use infersweep_source::write_whole;

use super::ChangeArgs;
use crate::exit::{Outcome, Verdict};
use crate::terminal;

/// Restores the old entries from the base, moves the new ones to the end and fills in their links.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  infersweep changelog fix --base-ref origin/main --pr 2238")]
pub struct FixArgs {
    #[command(flatten)]
    change: ChangeArgs,
    /// The pull request that the new entries link to
    #[arg(long, value_name = "N")]
    pr: Option<u32>,
    /// Say what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn fix(args: &FixArgs) -> Outcome {
    let change = args.change.open(None)?.require_changelog()?;
    let fixed = match change.fix(args.pr) {
        Ok(fixed) => fixed,
        Err(error) => {
            terminal::error(format_args!("{}: {error}", change.path().display()));
            return Ok(Verdict::Failed);
        }
    };
    if fixed.repairs.is_empty() {
        terminal::note("There is nothing to fix.");
    } else if !args.dry_run {
        write_whole(change.path(), &fixed.bytes)?;
    }
    for repair in &fixed.repairs {
        terminal::print(repair.to_string())?;
    }
    let change = change.with_changelog(fixed.bytes);
    let mut left = change.check(args.pr);
    // Without a number, a placeholder is all that the link can be.
    left.retain(|found| args.pr.is_some() || found.rule != rules::PLACEHOLDER);
    args.change.report(&change, left)
}
