//! `infersweep status`, `resume` and `cancel`.

use std::path::PathBuf;

use anyhow::Context;
use infersweep_sweep::{self as sweep, Run};

use super::DrivingArgs;
use crate::exit::{Outcome, Verdict};
use crate::terminal;

/// Show where the jobs of a run stand. Exits 1 if any has failed or was cut off
#[derive(clap::Args)]
#[command(after_help = "Example:\n  infersweep status runs/20260301-120000")]
pub struct StatusArgs {
    /// The run directory
    run_dir: PathBuf,
    /// How to print it
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn status(args: StatusArgs) -> Outcome {
    let status = sweep::status(&args.run_dir, &DrivingArgs::default().resolve()?)?;
    terminal::print(match args.format {
        Format::Text => status.to_string(),
        Format::Json => serde_json::to_string_pretty(&status)?,
    })?;
    if !status.driven && !status.is_finished() {
        let folder = terminal::as_typed(&args.run_dir);
        terminal::note(format_args!(
            "nothing drives this run; `infersweep resume {folder}` does"
        ));
    }
    Ok(Verdict::passed(!status.has_failures()))
}

/// Go on with a run: keep its finished points, adopt its queued jobs and run what is missing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  infersweep resume runs/20260301-120000")]
pub struct ResumeArgs {
    /// The run directory
    run_dir: PathBuf,
    /// Run the jobs as they were first planned, without reading the project again
    #[arg(long)]
    frozen: bool,
    /// The project's folder, if it has moved [default: the one that the run was planned from]
    #[arg(long, value_name = "DIR", conflicts_with = "frozen")]
    project: Option<PathBuf>,
    #[command(flatten)]
    driving: DrivingArgs,
}

pub fn resume(args: ResumeArgs) -> Outcome {
    const OR_FROZEN: &str = "cannot plan the run again (--frozen runs its jobs as they were)";
    let driving = args.driving.resolve()?;
    let mut run = Run::open(&args.run_dir)?;
    if !args.frozen {
        let mut request = run.request().clone();
        request.project = args.project.unwrap_or(request.project);
        terminal::note(format_args!("project: {}", request.project.display()));
        let project = request.open_project().context(OR_FROZEN)?;
        let plan = super::plan(&project, &request, !args.driving.no_check)
            .context(OR_FROZEN)?
            .context(OR_FROZEN)?;
        plan.preflight(&driving)?;
        run.update(plan, &driving)?.iter().for_each(terminal::warn);
    }
    super::drive(run, &args.run_dir, &driving)
}

/// End every job of a run. Finished points are kept, and the run can be resumed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  infersweep cancel runs/20260301-120000")]
pub struct CancelArgs {
    /// The run directory
    run_dir: PathBuf,
}

pub fn cancel(args: CancelArgs) -> Outcome {
    terminal::print(sweep::cancel(&args.run_dir, &DrivingArgs::default().resolve()?)?.to_string())?;
    Ok(Verdict::Fine)
}
