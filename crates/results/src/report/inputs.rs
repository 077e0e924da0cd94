//! From files and folders to a report.

use std::path::{Path, PathBuf};

use infersweep_eval::{Meta, Thresholds};
use serde_json::Value;

use super::latest::Order;
use super::points::Points;
use super::results::Report;
use crate::formats::{dashboard, early, raw};
use crate::record::doubt_collapses;
use crate::run::PLAN_FILE;
use crate::{
    Collected, Error, EvalRow, JudgedEval, Plan, Point, Record, Result, collect_evals, files,
};

const AIPERF_SUMMARY: &str = "profile_export_aiperf.json";

/// What one input or one of its files holds. Records are dropped as they are read, since a point is much smaller.
#[derive(Default)]
struct Found {
    points: Points,
    evals: Vec<EvalRow>,
    skipped: Vec<String>,
}

impl Report {
    /// Reads run directories, and files or folders of records, of eval rows, of the replies of
    /// InferenceX's dashboard, or of load generators' raw results.
    pub fn read(inputs: &[PathBuf]) -> Result<Self> {
        let mut report = Self::default();
        for input in inputs {
            let mut found = Found::default();
            if !input.is_dir() {
                found.read_file(input)?;
                report.add(input.parent().unwrap_or(Path::new("")), found, None);
                continue;
            }
            let is_run = input.join(PLAN_FILE).is_file();
            let mut plan = is_run.then(|| Plan::read(input)).transpose()?;
            match &mut plan {
                // The jobs' own folders are ahead of `agg_bmk.json` while a run goes on.
                Some(plan) if input.join("jobs").is_dir() => {
                    found.evals = plan.gather(input, |it| found.points.push(it.into_point()));
                }
                _ => found.read_folder(input, is_run)?,
            }
            report.add(input, found, plan);
        }
        Ok(report)
    }

    /// A report of results that are in memory, with the built-in thresholds.
    pub fn of(records: Vec<Record>, evals: Vec<EvalRow>) -> Self {
        let mut report = Self::default();
        report.add(Path::new(""), Found::of(records, evals), None);
        report
    }

    /// `new`, with the latest results of `old` as the run before it.
    pub(crate) fn after(old: &Self, new: &Self) -> Self {
        let mut both = Self {
            order: Order::ByInput,
            evals: new.evals.clone(),
            gaps: new.gaps.clone(),
            skipped: [&old.skipped[..], &new.skipped].concat(),
            prices: new.prices.clone(),
            ..Self::default()
        };
        for (input, side) in [old, new].into_iter().enumerate() {
            let sections = side.sections();
            let series = sections.iter().flat_map(|section| &section.series);
            let latest = series.flat_map(|series| &series.points);
            both.points.extend(
                latest
                    .flat_map(|it| &it.repeats)
                    .map(|point| (*point).clone()),
            );
            both.input_of.resize(both.points.len(), input);
        }
        both
    }

    /// `base` is the folder that the evals' sources are relative to.
    fn add(&mut self, base: &Path, found: Found, plan: Option<Plan>) {
        let Found {
            mut points,
            evals,
            skipped,
        } = found;
        doubt_collapses(&mut points);
        self.skipped.extend(skipped);
        self.gaps
            .extend(plan.iter().flat_map(|plan| plan.gaps(&points, &evals)));
        let usual = Thresholds::builtin();
        for row in evals {
            let planned = plan.as_ref().and_then(|plan| plan.threshold(&row));
            let threshold = planned.unwrap_or_else(|| row.threshold(&usual));
            self.evals.push(JudgedEval {
                row,
                threshold,
                base: base.to_owned(),
            });
        }
        self.points.append(points);
        let input = self.input_of.last().map_or(0, |last| last + 1);
        self.input_of.resize(self.points.len(), input);
        if let Some(plan) = plan {
            self.prices.add_those_of_run(plan.prices);
        }
    }
}

/// Writes a run's `plan.json`, `agg_bmk.json`, `agg_eval_all.json` and `report.html`.
///
/// Records are the `agg_*.json` in each `jobs/<name>/`. Evals are in that folder or one of its own.
pub fn collect_run(run_dir: &Path, plan: &Plan) -> Result<Report> {
    plan.write(run_dir)?;
    let (mut plan, mut all) = (plan.clone(), Collected::default());
    all.evals = plan.gather(run_dir, |record| all.records.push(record));
    all.write_records(run_dir, "bmk")?;
    all.write_evals(run_dir, "all")?;
    let mut report = Report::default();
    report.set_slo(plan.slo.clone());
    let found = Found::of(all.records, all.evals);
    report.add(run_dir, found, Some(plan));
    files::write(&run_dir.join("report.html"), &report.html())?;
    Ok(report)
}

impl Found {
    fn add_row(&mut self, json: Result<Value, String>, file: &Path) {
        let number = self.points.len() + self.evals.len() + self.skipped.len() + 1;
        if let Err(problem) = json.and_then(|json| self.add_result(json, file)) {
            self.skipped.push(format!("row {number}: {problem}"));
        }
    }

    fn add_result(&mut self, mut json: Value, file: &Path) -> Result<(), String> {
        if !json.is_object() {
            return Err("not a result record, which is a JSON object".into());
        } else if raw::is_raw(&json) {
            self.points.push(raw::point(json, file)?);
            return Ok(());
        }
        dashboard::flatten(&mut json);
        early::add_labels(&mut json, file);
        if json["task"].is_string() {
            self.evals.push(EvalRow::of_fields(&json));
            return Ok(());
        }
        let point = Point::of_record(&json, None).map_err(|problem| match json.get("isl") {
            None if problem.contains("`isl`") => {
                "the record has no `isl`: add it and `osl`, or name the file as in agg_MODEL_8k1k.json".into()
            }
            _ => format!("not a result record: {problem}"),
        })?;
        self.points.push(point);
        Ok(())
    }

    fn of(records: Vec<Record>, evals: Vec<EvalRow>) -> Self {
        let mut found = Self {
            evals,
            ..Self::default()
        };
        found
            .points
            .extend(records.into_iter().map(Record::into_point));
        found
    }

    /// A bad row is skipped, unless the file has no other.
    fn read_file(&mut self, path: &Path) -> Result<()> {
        let rows = files::rows(path, |rows: &mut Self, json| rows.add_row(json, path))?;
        for problem in rows.skipped {
            let error = Error::content(path, problem);
            if rows.points.is_empty() && rows.evals.is_empty() {
                return Err(error);
            }
            self.skipped.push(format!("{error}; it is skipped"));
        }
        self.points.append(rows.points);
        self.evals.extend(rows.evals);
        Ok(())
    }

    /// The collected files of `dir`, also where InferenceX's artifacts unpack to. Without any, its
    /// single results.
    fn read_folder(&mut self, dir: &Path, is_run: bool) -> Result<()> {
        let places = [
            ["agg_bmk.json", "results_bmk/agg_bmk.json"],
            ["agg_eval_all.json", "eval_results_all/agg_eval_all.json"],
        ];
        let find = |names: [&str; 2]| {
            let mut paths = names.into_iter().map(|name| dir.join(name));
            paths.find(|path| path.is_file())
        };
        let collected: Vec<_> = places.into_iter().filter_map(find).collect();
        if is_run || !collected.is_empty() {
            return collected.iter().try_for_each(|path| self.read_file(path));
        }
        self.evals = collect_evals(dir)?;
        for path in single_results(dir)? {
            if let Err(error) = self.read_file(&path) {
                self.skipped.push(format!("{error}; the file is skipped"));
            }
        }
        if self.points.is_empty() && self.evals.is_empty() {
            let problem = "no results here: name a run directory, or a folder with records, evals \
                or a load generator's result files";
            return Err(Error::content(dir, problem));
        }
        Ok(())
    }
}

/// The files of `dir` that may hold results. A record stands for the raw result that it was
/// made of, and aiperf keeps each summary in a folder of its own among other files.
fn single_results(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = files::list(dir)?;
    let folders = paths.iter().map(PathBuf::as_path).chain([dir]);
    let summaries = folders.map(|folder| folder.join(AIPERF_SUMMARY));
    let summaries: Vec<_> = summaries.filter(|path| path.is_file()).collect();
    if !summaries.is_empty() || dir.join(Meta::FILE).is_file() {
        return Ok(summaries);
    }
    paths.retain(|path| {
        let name = files::name(path).trim_end_matches(".gz");
        path.is_file() && (name.ends_with(".json") || name.ends_with(".jsonl"))
    });
    let is_record = |path: &PathBuf| files::name(path).starts_with("agg_");
    let has_record = |path: &PathBuf| {
        let name = files::name(path).trim_start_matches("power_validation_");
        !is_record(path) && dir.join(format!("agg_{name}")).is_file()
    };
    paths.retain(|path| !has_record(path));
    Ok(paths)
}
