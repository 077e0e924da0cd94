//! `infersweep run`, and the commands on a run directory.

mod display;
pub mod job;
pub mod manage;
pub mod tune;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use anyhow::Context;
use infersweep_config_model::Project;
use infersweep_results::Limit;
use infersweep_source::Findings;
use infersweep_sweep::{Driving, Evals, Plan, PlanError, Planner, Request, Run};

use self::display::showing_progress;
use super::project::{self, ProjectArgs};
use crate::exit::{Outcome, Verdict};
use crate::{interrupt, terminal};

/// Start the engines of a recipe or of configs, and measure them
///
/// It measures every point, scores the evals and draws the curves.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  infersweep run recipe.yaml
  infersweep run --project examples/quickstart
  infersweep run 'qwen3.5-fp4-gb300-*' --simulate --quick --no-evals
  infersweep run qwen3.5-fp4-gb300-dynamo-sglang --cluster gb300.yaml --conc 2048")]
pub struct Args {
    /// Config keys, with `*` and `?` as wildcards, or RECIPE.yaml[:SELECTOR] [default: every config]
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    #[command(flatten)]
    project: ProjectArgs,
    /// The run directory to make [default: runs/DATE-TIME in the project]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Keep only these of the configs' own concurrencies
    #[arg(long, value_name = "N", num_args = 1.., value_delimiter = ',')]
    conc: Vec<NonZeroU32>,
    /// Run only what the changelog's entries since REF ask for
    #[arg(long, value_name = "REF")]
    base_ref: Option<String>,
    /// Keep only the lowest concurrency of each curve, as `changelog plan` does
    #[arg(long, requires = "base_ref")]
    trim_conc: bool,
    /// Give an eval to every job that can have one, as `changelog plan` does
    #[arg(long, requires = "base_ref", conflicts_with = "no_evals")]
    all_evals: bool,
    /// A cluster file or srtslurm.yaml, the id of a cluster in runners.yaml, or `by-runner` for each job's own [default: this machine]
    #[arg(long, value_name = "FILE|ID")]
    cluster: Option<PathBuf>,
    /// Another folder to look for recipes in; may be repeated
    #[arg(long, value_name = "DIR")]
    recipes: Vec<PathBuf>,
    /// Swap each engine and frontend for the simulator
    #[arg(long)]
    simulate: bool,
    /// Send one request per slot at a sixteenth of the lengths, and ask 20 eval questions
    #[arg(long)]
    quick: bool,
    /// Replay agentic traces for 20 minutes after one warm-up, and mark the results as quick
    #[arg(long)]
    agentx_fast: bool,
    /// Print the jobs and their batch scripts, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// Measure the points and skip the evals
    #[arg(long, conflicts_with = "evals_only")]
    no_evals: bool,
    /// Run the evals and skip the points
    #[arg(long)]
    evals_only: bool,
    /// A folder with the eval's questions [default: download them]
    #[arg(long, value_name = "DIR")]
    eval_data: Option<PathBuf>,
    /// Ask only the first N questions of each eval
    #[arg(long, value_name = "N")]
    eval_limit: Option<NonZeroUsize>,
    /// Agentic traces: a file, a folder or a hub data set
    #[arg(long, value_name = "PATH")]
    traces: Option<PathBuf>,
    /// Take the points that these earlier runs have already measured with the same inputs
    #[arg(long, value_name = "RUN_DIR", num_args = 1..)]
    reuse: Vec<PathBuf>,
    /// Start the engines anew for each job, even where jobs could share a start
    #[arg(long)]
    fresh_start: bool,
    /// Measure each point N times, each time on another start, and report the spread
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    repeat: Option<u32>,
    /// Earlier results that predict the points and what they cost: anything that `report` reads
    #[arg(long, value_name = "RESULTS", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Find the best set-up that meets these limits: a ceiling on a time, a floor on a speed
    #[arg(long, value_name = "METRIC=LIMIT", num_args = 1.., value_delimiter = ',')]
    slo: Vec<Limit>,
    #[command(flatten)]
    driving: DrivingArgs,
}

/// The flags that `run` and `resume` share.
#[derive(clap::Args, Default)]
struct DrivingArgs {
    /// Go on although `check` finds errors in the jobs
    #[arg(long)]
    no_check: bool,
    /// Stop every job when one fails
    #[arg(long)]
    fail_fast: bool,
    /// Submit a config's jobs without waiting for a result from its smallest
    #[arg(long)]
    no_canary: bool,
    /// Don't check the cluster's paths from here, because only its nodes see them
    #[arg(long)]
    no_preflight: bool,
}

impl DrivingArgs {
    fn resolve(&self) -> anyhow::Result<Driving> {
        let program = std::env::current_exe().context("cannot find the path of this program")?;
        let mut driving = Driving::new(program);
        driving.fail_fast = self.fail_fast;
        driving.canary = !self.no_canary;
        driving.check_paths = !self.no_preflight;
        Ok(driving)
    }

    fn planner<'a>(&self, project: &'a Project, request: &Request) -> Planner<'a> {
        let planner = Planner::new(project, request);
        if self.no_check {
            planner.without_checks()
        } else {
            planner
        }
    }
}

impl Args {
    /// Where the run goes.
    fn folder(&self) -> PathBuf {
        let fresh = || Run::fresh_folder(&self.project.project.join("runs"));
        self.out.clone().unwrap_or_else(fresh)
    }

    fn hide_runs_from_git(&self) -> anyhow::Result<()> {
        let runs = self.project.project.join("runs");
        if self.out.is_none() && !runs.exists() {
            infersweep_source::write_whole(runs.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }

    fn request(&mut self) -> anyhow::Result<Request> {
        let recipe = self.project.take_recipe(&mut self.keys)?;
        anyhow::ensure!(
            recipe.is_none() || self.base_ref.is_none(),
            "a recipe that is run alone has no changelog; leave out --base-ref"
        );
        let mut request = Request::new(&self.project.project);
        request.recipe = recipe;
        request.keys = self.keys.clone();
        request.base_ref = self.base_ref.clone();
        (request.trim_conc, request.all_evals) = (self.trim_conc, self.all_evals);
        request.concurrencies = self.conc.iter().map(|conc| conc.get()).collect();
        request.recipes = self.recipes.clone();
        request.allow = self.project.allow.clone();
        request.cluster = self.cluster.clone();
        (request.simulate, request.quick) = (self.simulate, self.quick);
        request.evals = match (self.no_evals, self.evals_only) {
            (true, _) => Evals::Skipped,
            (_, true) => Evals::Only,
            _ => Evals::Included,
        };
        request.agentx_fast = self.agentx_fast;
        request.eval_data = self.eval_data.clone();
        request.eval_limit = self.eval_limit.map(NonZeroUsize::get);
        request.traces = self.traces.clone();
        request.reuse = self.reuse.clone();
        request.from = self.from.clone();
        request.fresh_start = self.fresh_start;
        request.repeat = self.repeat.and_then(NonZeroU32::new);
        Ok(request)
    }
}

pub fn run(mut args: Args) -> Outcome {
    let (request, driving) = (args.request()?, args.driving.resolve()?);
    let project = request.open_project()?;
    args.project.warn_of_unknown_rules(&project);
    let folder = args.folder();
    let planner = args.driving.planner(&project, &request);
    if args.dry_run {
        let Some(shown) = unless_errors(planner.dry_run(&folder, &driving))? else {
            return Ok(Verdict::Failed);
        };
        let passed = !shown.warnings.has_errors();
        tell(&shown.warnings, &shown.notes);
        terminal::print(shown.text)?;
        if !passed {
            terminal::note("note: a real run of the configs with errors would stop");
        }
        // Listing a whole project is not a request to run each of its configs.
        return Ok(Verdict::passed(
            passed || args.keys.is_empty() && args.base_ref.is_none() && request.recipe.is_none(),
        ));
    }
    let Some(plan) = plan(&planner)? else {
        return Ok(Verdict::Failed);
    };
    plan.preflight(&driving)?;
    terminal::note(plan.totals());
    if !request.from.is_empty() {
        terminal::note(plan.costs());
    }
    args.hide_runs_from_git()?;
    let mut run = Run::create(&folder, plan)?;
    run.set_slo(args.slo.into_iter().collect())?;
    let stop = interrupt::stop_flag_of_run(&folder)?;
    drive(run, &folder, &driving, &stop)
}

/// `None` if there are errors, which have then been shown.
fn plan(planner: &Planner<'_>) -> anyhow::Result<Option<Plan>> {
    Ok(unless_errors(planner.plan())?.inspect(|plan| tell(plan.warnings(), plan.notes())))
}

/// `None` if the input files have errors, which have then been shown.
pub(super) fn unless_errors<T>(planned: Result<T, PlanError>) -> anyhow::Result<Option<T>> {
    let (findings, other_way) = match &planned {
        Err(PlanError::Findings(findings)) => (findings, ""),
        Err(PlanError::Checks(findings)) => (findings, ", or go on with --no-check"),
        _ => return Ok(Some(planned?)),
    };
    project::show(findings);
    terminal::error(format_args!(
        "nothing was started; fix the errors above{other_way}"
    ));
    Ok(None)
}

fn tell(warnings: &Findings, notes: &[String]) {
    project::show(warnings);
    for note in notes {
        terminal::note(format_args!("note: {note}"));
    }
}

fn name_report(folder: &Path) {
    let report = folder.join("report.html");
    terminal::note(format_args!("report: {}", report.display()));
}

fn drive(mut run: Run, folder: &Path, driving: &Driving, stop: &AtomicBool) -> Outcome {
    let summary = showing_progress(folder, |on_event| run.drive(driving, stop, on_event))?;
    terminal::print(summary.report.table())?;
    for (job, failure) in summary.own_failures() {
        terminal::error(format_args!("{job}: {failure}"));
    }
    name_report(folder);
    if !summary.report.gaps().is_empty() {
        terminal::note(format_args!(
            "`infersweep resume {}` runs what is missing",
            terminal::as_typed(folder)
        ));
    }
    Ok(Verdict::passed(summary.passed()))
}
