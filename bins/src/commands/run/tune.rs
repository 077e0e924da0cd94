//! `infersweep tune`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use infersweep_config_model::cluster::Span;
use infersweep_results::{Point, Record, Report};
use infersweep_sweep::{Driving, Tuned, Tuner, Tuning, replay};
use serde::Deserialize;

use super::display::showing_progress;
use crate::commands::predict::Format;
use crate::exit::{Outcome, Verdict};
use crate::{interrupt, terminal};

/// Search for the best set-up without measuring every point
///
/// It finds the frontier, or the best set-up within an SLO, for fewer GPU hours than the whole grid.
#[derive(clap::Args)]
#[group(id = "tune")]
#[command(after_help = "Examples:
  infersweep tune recipe.yaml --slo p99_ttft=2s median_intvty=30 --budget 20h
  infersweep tune qwen3.5-fp4-gb300-dynamo-sglang --cluster gb300.yaml --from agg_bmk.json
  infersweep tune --replay runs/monday --slo median_intvty=50

Exits 1 if no point meets the SLO. `infersweep resume` goes on with a search that was cut off.")]
pub struct Args {
    #[command(flatten)]
    run: super::Args,
    /// Search these records, or a run's, in place of a cluster, and measure nothing
    #[arg(long, value_name = "RECORDS", conflicts_with_all = [
        "keys", "project", "allow", "out", "conc", "base_ref", "cluster", "recipes", "simulate", "quick", "dry_run",
        "traces", "reuse", "fresh_start", "repeat", "no_check", "fail_fast", "no_canary", "no_preflight",
    ])]
    replay: Option<PathBuf>,
    /// The GPU time to spend at most, such as 20h or 90m
    #[arg(long, value_name = "TIME", value_parser = time)]
    budget: Option<Duration>,
    /// How long a start of the engines takes [default: as measured, and until then 600s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    startup: Option<Duration>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = Format::Table, conflicts_with = "dry_run")]
    format: Format,
}

fn time(text: &str) -> Result<Duration, serde_json::Error> {
    Span::deserialize(serde_json::Value::from(text)).map(Span::duration)
}

pub fn run(args: Args) -> Outcome {
    let Args {
        mut run, format, ..
    } = args;
    let has_evals =
        run.evals_only || run.all_evals || run.eval_data.is_some() || run.eval_limit.is_some();
    anyhow::ensure!(
        !has_evals,
        "`tune` runs no evals; score a winner with `infersweep run`"
    );
    let mut tuning = Tuning::default();
    (tuning.budget, tuning.startup) = (args.budget, args.startup);
    (tuning.slo, tuning.from) = (run.slo.drain(..).collect(), run.from.clone());
    if let Some(path) = &args.replay {
        return show(&replay(&recorded(path)?, tuning)?, format);
    }
    run.no_evals = true;
    if run.dry_run {
        terminal::note("note: this is the whole grid, of which a search measures a part");
        return super::run(run);
    }

    let (mut request, driving) = (run.request()?, run.driving.resolve()?);
    request.from.clear();
    let project = request.open_project()?;
    run.project.warn_of_unknown_rules(&project);
    let Some(plan) = super::plan(&run.driving.planner(&project, &request))? else {
        return Ok(Verdict::Failed);
    };
    plan.preflight(&driving)?;
    let folder = run.folder();
    run.hide_runs_from_git()?;
    drive(
        Tuner::create(&folder, plan, tuning)?,
        &folder,
        &driving,
        format,
    )
}

/// The points of a file of records, of a run, or of a folder of single results such as `bench`'s.
fn recorded(path: &Path) -> anyhow::Result<Vec<Point>> {
    let collected = path.join("agg_bmk.json");
    if !path.is_dir() || collected.is_file() {
        let records = Record::read_all(if path.is_dir() { &collected } else { path })?;
        return Ok(records.iter().map(|it| it.point().clone()).collect());
    }
    let report = Report::read(&[path.to_owned()])?;
    report.skipped().iter().for_each(terminal::note);
    let points = report.points();
    anyhow::ensure!(
        points.iter().all(|it| it.setup.layout.gpus() > 0),
        "a result in {} doesn't say how many GPUs served it; give `bench` --gpus N",
        path.display()
    );
    Ok(points.to_vec())
}

pub(super) fn drive(mut tuner: Tuner, folder: &Path, driving: &Driving, format: Format) -> Outcome {
    let stop = interrupt::stop_flag_of_run(folder)?;
    tuner.notes().iter().for_each(terminal::note);
    let tuned = showing_progress(folder, |on_event| tuner.drive(driving, &stop, on_event))?;
    let verdict = show(&tuned, format);
    super::name_report(folder);
    if tuned.was_stopped() {
        terminal::note(format_args!(
            "`infersweep resume {}` goes on with the search",
            terminal::as_typed(folder)
        ));
    }
    verdict
}

fn show(tuned: &Tuned, format: Format) -> Outcome {
    terminal::print(match format {
        Format::Table => tuned.to_string(),
        Format::Json => serde_json::to_string_pretty(&tuned.json())?,
    })?;
    Ok(Verdict::passed(tuned.has_answer() && !tuned.was_stopped()))
}
