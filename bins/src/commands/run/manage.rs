//! `infersweep status`, `resume` and `cancel`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::thread;

use anyhow::Context;
use infersweep_sweep::{self as sweep, Driving, Run, Tuner};

use super::{DrivingArgs, tune};
use crate::commands::predict;
use crate::exit::{Outcome, Verdict};
use crate::{interrupt, terminal};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// Show where the jobs of a run stand
///
/// Exits 1 if any has failed or was cut off.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  infersweep status runs/20260301-120000")]
pub struct StatusArgs {
    /// The run directory
    run_dir: PathBuf,
    /// How to print it
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Show it again whenever it changes, until no job is running or queued
    #[arg(long)]
    watch: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn status(args: StatusArgs) -> Outcome {
    let driving = DrivingArgs::default().resolve()?;
    let mut shown = String::new();
    let status = loop {
        let status = sweep::status(&args.run_dir, &driving)?;
        let text = match args.format {
            Format::Text if args.watch && std::io::stdout().is_terminal() => {
                format!("{CLEAR_SCREEN}{status}")
            }
            Format::Text => status.to_string(),
            // One document on each line, for a reader that follows the output.
            Format::Json if args.watch => serde_json::to_string(&status)?,
            Format::Json => serde_json::to_string_pretty(&status)?,
        };
        if text != shown {
            terminal::print(&text)?;
            shown = text;
        }
        if !args.watch || !status.is_under_way() {
            break status;
        }
        thread::sleep(status.refresh_interval());
    };
    if !status.driven && !status.is_finished() {
        let folder = terminal::as_typed(&args.run_dir);
        terminal::note(format_args!(
            "nothing drives this run; `infersweep resume {folder}` does"
        ));
    }
    Ok(Verdict::passed(!status.has_failures()))
}

/// Go on with a run that was stopped or has failed
///
/// It keeps the finished points, adopts the queued jobs and runs what is missing.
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
    let driving = args.driving.resolve()?;
    if Tuner::is_in(&args.run_dir) {
        anyhow::ensure!(
            args.project.is_none(),
            "a search keeps its own copy of its set-ups; leave out --project"
        );
        return tune::drive(
            Tuner::open(&args.run_dir)?,
            &args.run_dir,
            &driving,
            predict::Format::Table,
        );
    }
    let mut run = Run::open(&args.run_dir)?;
    // Ctrl-C is handled from here on, since jobs may be queued while the run is planned again.
    let stop = interrupt::stop_flag_of_run(&args.run_dir)?;
    if !args.frozen && run.was_planned_from_request() {
        let planned = plan_again(&mut run, &args, &driving);
        if !stop.load(Ordering::Relaxed) {
            planned?;
        }
    }
    super::drive(run, &args.run_dir, &driving, &stop)
}

fn plan_again(run: &mut Run, args: &ResumeArgs, driving: &Driving) -> anyhow::Result<()> {
    const OR_FROZEN: &str = "cannot plan the run again (--frozen runs its jobs as they were)";
    let mut request = run.request_to_resume();
    request.project = args.project.clone().unwrap_or(request.project);
    terminal::note(format_args!("project: {}", request.project.display()));
    let project = request.open_project().context(OR_FROZEN)?;
    let plan = super::plan(&args.driving.planner(&project, &request))
        .context(OR_FROZEN)?
        .context(OR_FROZEN)?;
    plan.preflight(driving)?;
    run.update(plan, driving)?.iter().for_each(terminal::warn);
    Ok(())
}

/// End every job of a run
///
/// Finished points are kept, and the run can be resumed.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  infersweep cancel runs/20260301-120000")]
pub struct CancelArgs {
    /// The run directory
    run_dir: PathBuf,
}

pub fn cancel(args: CancelArgs) -> Outcome {
    let status = sweep::cancel(&args.run_dir, &DrivingArgs::default().resolve()?)?;
    terminal::print(status.to_string())?;
    if status.driven {
        terminal::warn(
            "the jobs are ended, but their driver does not answer; if it is suspended, it stops after `fg`",
        );
    }
    Ok(Verdict::Fine)
}
