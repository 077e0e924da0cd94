//! `infersweep eval gate`.

use std::path::PathBuf;

use infersweep_eval::{Gate, Thresholds};
use infersweep_source::Tree;

use crate::exit::{Outcome, Verdict};
use crate::terminal;

/// Hold infersweep's or lm-eval's results against the thresholds
///
/// Every filter must reach the model's threshold, else the task's default, else --min-score.
/// Exits 1 on a lower score, on an incomplete eval, and when there is nothing to judge.
#[derive(clap::Args)]
#[command(after_help = "Example:
  infersweep eval gate evals --model-prefix qwen3.5")]
pub struct Args {
    /// Result files, or folders to search for results*.json
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// The model whose thresholds apply [default: from meta_env.json, else $MODEL_PREFIX]
    #[arg(long, value_name = "NAME")]
    model_prefix: Option<String>,
    /// A YAML or JSON file of thresholds [default: the project's, else InferenceX's values]
    #[arg(long, value_name = "FILE")]
    thresholds: Option<PathBuf>,
    /// The project in which to look for thresholds
    #[arg(long, value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// The threshold of a task that has none [default: 0.85]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_score: Option<f64>,
    /// Read this in place of the meta_env.json beside each result
    #[arg(long, value_name = "FILE")]
    meta_env: Option<PathBuf>,
    /// Judge the figures whose name starts with this [default: "exact_match,"]
    #[arg(long, value_name = "TEXT")]
    metric_prefix: Option<String>,
    /// Require a result for exactly these concurrencies, such as "64 256"
    #[arg(long, value_name = "LIST", value_delimiter = ' ')]
    expected_concs: Option<Vec<u32>>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let value = text
        .parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value));
    value.ok_or("give a share from 0 to 1, such as 0.85")
}

pub fn run(args: Args) -> Outcome {
    anyhow::ensure!(
        args.project.is_dir(),
        "{} is not a folder; check --project",
        args.project.display()
    );
    let mut thresholds = match &args.thresholds {
        Some(path) => Thresholds::read(path)?,
        None => Thresholds::of_project(&Tree::folder(&args.project))?,
    };
    if let Some(value) = args.min_score {
        thresholds = thresholds.with_fallback(value);
    }
    let mut gate = Gate::new(thresholds);
    if let Some(prefix) = args.model_prefix.filter(|prefix| !prefix.is_empty()) {
        gate = gate.with_model_prefix(prefix);
    }
    if let Ok(prefix) = std::env::var("MODEL_PREFIX") {
        gate = gate.with_default_model_prefix(prefix);
    }
    if let Some(path) = args.meta_env {
        gate = gate.with_meta(path);
    }
    if let Some(prefix) = args.metric_prefix {
        gate = gate.with_metric_prefix(prefix);
    }
    if let Some(concurrencies) = args.expected_concs {
        gate = gate.with_concurrencies(concurrencies);
    }
    let judgement = gate.judge(&args.paths)?;
    terminal::print(judgement.to_string())?;
    Ok(Verdict::passed(judgement.passed()))
}
