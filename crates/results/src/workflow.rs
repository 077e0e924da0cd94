//! The steps of InferenceX's workflows, with their environment variables and files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use infersweep_config_model::Variables;
use infersweep_measurement::Measurement;
use infersweep_source::Loose;
use serde_json::Value;

use crate::agentic::{self, REQUESTS_FILE};
use crate::power::{Package, Power};
use crate::record::measured;
use crate::{Error, EvalRow, Layout, Record, Result, Setup, collect_evals, files};

/// What [`process`] wrote.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Processed {
    /// The record.
    pub record: Record,
    /// Its file.
    pub path: PathBuf,
    /// Whether `REQUIRE_POWER` is set and the power samples are not valid.
    pub lacks_required_power: bool,
}

/// Turns a client's result into a record, as `process_result.py` and `process_agentic_result.py`
/// do. `variable` looks up the environment, whose paths are relative to `dir`.
///
/// A job is agentic if `SCENARIO_TYPE` says so, or if `KV_OFFLOADING` is set and `ISL` is not.
pub fn process(dir: &Path, variable: &dyn Fn(&str) -> Option<String>) -> Result<Processed> {
    let variables = Variables::new(variable);
    let agentic = match variables.get("SCENARIO_TYPE") {
        Some(scenario) => scenario == "agentic-coding",
        None => {
            variables.get("KV_OFFLOADING").is_some()
                && variables.get("ISL").is_none_or(|isl| isl == "0")
        }
    };
    let mut setup = Setup::of_environment(&variables, agentic);
    let stem = variables.require("RESULT_FILENAME");
    let conc = agentic.then(|| variables.count("CONC", 1, None));
    let requires_power = variables.flag("REQUIRE_POWER");
    variables.finish()?;
    let path_in =
        |name: &str, default: &str| PathBuf::from(variables.get(name).unwrap_or(default.into()));

    let (record, path) = if let Some(conc) = conc {
        let results = dir.join(path_in("RESULT_DIR", "results"));
        let measurement = agentic::read(&artifacts(&results), &worker_logs(&results))?;
        let window = measured::window(&measurement);
        let samples = Path::new("gpu_metrics.csv");
        let power = (requires_power || results.join(samples).is_file())
            .then(|| Power::of_smi_file(&results, samples, &window, setup.layout.gpus()));
        if let Some(power) = &power {
            power.write(&results.join("power_validation.json"), REQUESTS_FILE)?;
        }
        let record = record_of(&setup, conc, &measurement, power)?;
        let out = dir.join(path_in("AGENTIC_OUTPUT_DIR", ""));
        let path = out.join(format!("{stem}.json"));
        files::write_json(&path, &record)?;
        (record, path)
    } else {
        let raw_path = dir.join(format!("{stem}.json"));
        let raw: Value = files::json(&raw_path)?;
        let lacks =
            |key: &str| Error::content(&raw_path, format!("the client's result has no `{key}`"));
        let conc = raw["max_concurrency"].count();
        let conc = conc.ok_or_else(|| lacks("max_concurrency"))?;
        setup.model = raw["model_id"].word().ok_or_else(|| lacks("model_id"))?;
        let measurement =
            Measurement::from_json(&raw).map_err(|error| Error::content(&raw_path, error))?;
        let window = measured::window(&measurement);
        let power = match setup.layout {
            Layout::Single(_) => {
                let usual = ["gpu_metrics.csv", "/workspace/gpu_metrics.csv"].map(PathBuf::from);
                let named = path_in("GPU_METRICS_CSV", "gpu_metrics.csv");
                let file = [&named]
                    .into_iter()
                    .chain(&usual)
                    .find(|file| dir.join(file).is_file());
                Power::of_smi_file(dir, file.unwrap_or(&named), &window, setup.layout.gpus())
            }
            Layout::Multi { .. } => Package {
                base: dir,
                dir: &path_in("POWER_ARTIFACT_DIR", "LOGS/power"),
                results: &path_in("POWER_RESULT_ROOT", "LOGS"),
                producer: variables.get("POWER_PRODUCER_SHA").as_deref(),
            }
            .power(&raw, &window, &setup.layout),
        };
        let record = record_of(&setup, conc, &measurement, Some(power));
        let record = record.map_err(|error| Error::content(&raw_path, error))?;
        let stem = files::name(&raw_path)
            .strip_suffix(".json")
            .unwrap_or(&stem);
        let path = record.write(raw_path.parent().unwrap_or(dir), stem)?;
        (record, path)
    };
    let lacks_required_power = requires_power && !record.power_problems().is_empty();
    Ok(Processed {
        record,
        path,
        lacks_required_power,
    })
}

fn record_of(
    setup: &Setup,
    conc: u32,
    measurement: &Measurement,
    power: Option<Power>,
) -> Result<Record> {
    let fields = measured::fields(setup, conc, measurement)?;
    let (audit, telemetry) = (measurement.audit.clone(), measurement.telemetry.clone());
    Record::assemble(
        fields,
        measured::ours(measurement, None),
        power,
        audit,
        telemetry,
    )
}

/// aiperf writes into `aiperf_artifacts`, or into a folder of that.
fn artifacts(results: &Path) -> PathBuf {
    let usual = results.join("aiperf_artifacts");
    let mut candidates = [usual.clone()]
        .into_iter()
        .chain(files::list(&usual).unwrap_or_default());
    candidates
        .find(|dir| dir.join(REQUESTS_FILE).is_file())
        .unwrap_or(usual)
}

/// A single node's `server.log`, and srt-slurm's `watchtower-*.out` here or up to three folders up.
fn worker_logs(results: &Path) -> Vec<PathBuf> {
    let folders = results
        .ancestors()
        .take(4)
        .map(|dir| Path::new(".").join(dir));
    let mut logs: Vec<_> = folders
        .flat_map(|dir| files::list(&dir).unwrap_or_default())
        .collect();
    logs.retain(|log| {
        files::name(log).starts_with("watchtower-") && files::name(log).ends_with(".out")
    });
    logs.push(results.join("server.log"));
    let distinct: BTreeSet<_> = logs
        .iter()
        .filter_map(|log| log.canonicalize().ok())
        .collect();
    distinct.into_iter().collect()
}

/// What [`collect`] found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Collected {
    /// Every record, in the order of the files' paths.
    pub records: Vec<Record>,
    /// Every eval.
    pub evals: Vec<EvalRow>,
    /// The JSON files that are neither.
    pub skipped: Vec<PathBuf>,
}

/// Gathers the records anywhere under `dir` and the evals in its folders, as `collect_results.py`
/// and `collect_eval_results.py` do.
pub fn collect(dir: &Path) -> Result<Collected> {
    let mut collected = Collected {
        evals: collect_evals(dir)?,
        ..Collected::default()
    };
    let mut pending = vec![dir.to_owned()];
    while let Some(path) = pending.pop() {
        if path == dir || (path.is_dir() && !path.is_symlink()) {
            pending.extend(files::list(&path)?.into_iter().rev());
        } else if files::name(&path).ends_with(".json") && files::name(&path) != "meta_env.json" {
            let json: Value = files::json(&path)?;
            if json.get("hw").is_some() {
                collected.records.extend(Record::all_in(&path, json)?);
            } else if json.get("lm_eval_version").is_none() {
                collected.skipped.push(path);
            }
        }
    }
    Ok(collected)
}

impl Collected {
    /// Writes `agg_<name>.json` into `dir`, and returns its path.
    pub fn write_records(&self, dir: &Path, name: &str) -> Result<PathBuf> {
        let path = dir.join(format!("agg_{name}.json"));
        files::write_json(&path, &self.records).map(|()| path)
    }

    /// Writes `agg_eval_<name>.json` into `dir`, and returns its path.
    pub fn write_evals(&self, dir: &Path, name: &str) -> Result<PathBuf> {
        let path = dir.join(format!("agg_eval_{name}.json"));
        files::write_json(&path, &self.evals).map(|()| path)
    }
}
