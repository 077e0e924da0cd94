//! `infersweep compare`.

use std::path::PathBuf;

use infersweep_results::{Comparison, Report};

use crate::exit::{Outcome, Verdict};
use crate::terminal;

/// Show what changed between two sets of results: each point, the frontier and the evals.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  infersweep compare runs/old-image runs/new-image --max-regression 3\n  \
    infersweep compare old/1 new/1 --old old/2 --old old/3 --new new/2 --new new/3"
)]
pub struct Args {
    /// A run directory, or a file such as agg_bmk.json
    old: PathBuf,
    /// The same, after the change
    new: PathBuf,
    /// More old results (repeatable). Repeated runs tell noise from change
    #[arg(long = "old", value_name = "PATH")]
    more_old: Vec<PathBuf>,
    /// More new results (repeatable)
    #[arg(long = "new", value_name = "PATH")]
    more_new: Vec<PathBuf>,
    /// Exit 1 if anything got worse by more than this many percent, and not by noise
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    max_regression: Option<f64>,
    /// Don't count points and evals that the new side lacks as regressions
    #[arg(long, requires = "max_regression")]
    allow_missing: bool,
    /// How to print it
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Markdown,
}

fn share(percent: &str) -> Result<f64, &'static str> {
    let percent = percent.trim().trim_end_matches('%').parse::<f64>().ok();
    let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
    percent
        .map(|percent| percent / 100.0)
        .ok_or("write a percentage from 0 to 100, as in 2.5")
}

pub fn run(args: Args) -> Outcome {
    let old = Report::read(&[vec![args.old], args.more_old].concat())?;
    let new = Report::read(&[vec![args.new], args.more_new].concat())?;
    let comparison = Comparison::between(&old, &new);
    terminal::print(match args.format {
        Format::Table => comparison.table(),
        Format::Markdown => comparison.markdown(),
    })?;
    let mut regressions = args
        .max_regression
        .map(|limit| comparison.regressions(limit))
        .unwrap_or_default();
    if args.max_regression.is_some() && !args.allow_missing && !comparison.is_empty() {
        regressions.extend(
            comparison
                .missing()
                .map(|it| it + "; --allow-missing accepts that"),
        );
    }
    regressions.iter().for_each(terminal::error);
    if let Some(count @ 1..) = args
        .max_regression
        .map(|limit| comparison.inconclusive(limit))
    {
        terminal::warn(format_args!(
            "figures too noisy to rule out a regression of that size: {count}; add repeated runs with --old and --new"
        ));
    }
    anyhow::ensure!(
        !comparison.is_empty() || !regressions.is_empty(),
        "nothing to compare: the two sides must share a model, GPU, framework, precision and lengths, \
         and be simulated or quick alike"
    );
    Ok(Verdict::passed(regressions.is_empty()))
}
