//! `infersweep changelog`.

mod edit;
mod merge;

use std::path::PathBuf;

use anyhow::Context;
use infersweep_changelog::{Change, Error, PlanOptions};
use infersweep_config_model::{Project, Settings};
use infersweep_source::{Colour, Findings, render};

use super::project::{self, ProjectArgs};
use crate::exit::{Outcome, Verdict};
use crate::terminal;

/// Plans, checks, drafts, repairs and merges the entries of the performance changelog.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  infersweep changelog add -m 'Update vLLM to 0.20'\n  \
    infersweep changelog plan --base-ref origin/main"
)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Plan(PlanArgs),
    Check(CheckArgs),
    Add(edit::AddArgs),
    Fix(edit::FixArgs),
    Merge(merge::MergeArgs),
    Install(merge::InstallArgs),
}

/// Prints the jobs that the new entries ask for, as the JSON of InferenceX's process_changelog.py.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  infersweep changelog plan --base-ref origin/main --trim-conc")]
struct PlanArgs {
    #[command(flatten)]
    change: ChangeArgs,
    /// The end of the change [default: the working tree]
    #[arg(long, value_name = "REF")]
    head_ref: Option<String>,
    /// Measure each topology at its lowest concurrency alone
    #[arg(long)]
    trim_conc: bool,
    /// Run an eval at every point that can have one
    #[arg(long)]
    all_evals: bool,
    /// Measure no throughput
    #[arg(long)]
    evals_only: bool,
}

/// Checks that a change leaves the old entries as they are, byte for byte.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  infersweep changelog check --base-ref origin/main --pr 2238")]
struct CheckArgs {
    #[command(flatten)]
    change: ChangeArgs,
    /// The end of the change [default: the working tree]
    #[arg(long, value_name = "REF")]
    head_ref: Option<String>,
    /// The pull request: new entries must link to it, or have the placeholder XXX
    #[arg(long, value_name = "N")]
    pr: Option<u32>,
}

#[derive(clap::Args)]
struct ChangeArgs {
    /// The branch that the change goes into; the change starts at the merge base with it
    /// [default: the main branch]
    #[arg(long, value_name = "REF")]
    base_ref: Option<String>,
    /// The changelog [default: the project's, perf-changelog.yaml]
    #[arg(long, value_name = "FILE")]
    changelog_file: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectArgs,
}

impl ChangeArgs {
    fn open(&self, head_ref: Option<&str>) -> anyhow::Result<Change> {
        let dir = &self.project.project;
        let base_ref = (self.base_ref.clone())
            .or_else(|| infersweep_changelog::main_branch(dir))
            .context("found no git branch `main` or `master` here; name one with --base-ref")?;
        let change = Change::open(dir, &base_ref, head_ref)?;
        Ok(match &self.changelog_file {
            Some(file) => change.with_file(file)?,
            None => change,
        })
    }

    fn head_project(&self, change: &Change) -> anyhow::Result<Project> {
        Ok(Project::load(
            change.head().clone(),
            &self.project.overrides(),
        )?)
    }

    /// Prints what breaks the rules, at the levels that the project and `--allow` give them.
    fn report(&self, change: &Change, mut findings: Findings) -> Outcome {
        if !findings.is_empty() {
            let (_, settings) = Settings::find(change.head())?;
            settings.apply_levels(&self.project.allow, &mut findings);
        }
        print(&findings)?;
        Ok(Verdict::passed(!findings.has_errors()))
    }
}

fn print(findings: &Findings) -> anyhow::Result<()> {
    let coloured = terminal::in_colour(&std::io::stdout());
    terminal::print(render(
        findings,
        if coloured {
            Colour::Always
        } else {
            Colour::Never
        },
    ))
}

pub fn run(args: Args) -> Outcome {
    let outcome = match args.command {
        Command::Plan(args) => plan(&args),
        Command::Check(args) => check(&args),
        Command::Add(args) => edit::add(args),
        Command::Fix(args) => edit::fix(&args),
        Command::Merge(args) => merge::merge(&args),
        Command::Install(args) => merge::install(&args),
    };
    match outcome.as_ref().err().and_then(anyhow::Error::downcast_ref) {
        Some(Error::Refused(findings)) => {
            project::show(findings);
            Ok(Verdict::Failed)
        }
        _ => outcome,
    }
}

fn plan(args: &PlanArgs) -> Outcome {
    let change = args
        .change
        .open(args.head_ref.as_deref())?
        .require_changelog()?;
    let mut options = PlanOptions::default();
    options.trim_conc = args.trim_conc;
    options.all_evals = args.all_evals;
    options.evals_only = args.evals_only;
    let plan = change.plan(&args.change.head_project(&change)?, &options)?;
    project::show(&plan.warnings);
    terminal::print(serde_json::to_string(&plan)?)?;
    Ok(Verdict::Fine)
}

fn check(args: &CheckArgs) -> Outcome {
    let change = args
        .change
        .open(args.head_ref.as_deref())?
        .require_changelog()?;
    let verdict = args.change.report(&change, change.check(args.pr))?;
    if verdict == Verdict::Fine {
        terminal::note("The changelog's history is intact.");
    }
    Ok(verdict)
}
