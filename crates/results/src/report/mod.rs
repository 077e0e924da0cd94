//! Results from any number of runs, for people.

mod csv;
mod html;
mod sections;
mod tables;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use infersweep_eval::Thresholds;
use serde_json::Value;

use crate::run::PLAN_FILE;
use crate::table::{Document, Style, plural};
use crate::{
    Collected, Doubt, Error, EvalRow, Gap, JudgedEval, Plan, Point, Prices, Record, Result, files,
    prices,
};

/// Points, evals, and the planned work that gave neither.
#[derive(Clone, Debug, Default)]
pub struct Report {
    points: Vec<Point>,
    /// For each point, its place in `inputs`.
    input_of: Vec<usize>,
    inputs: Vec<PathBuf>,
    evals: Vec<JudgedEval>,
    gaps: Vec<Gap>,
    prices: Prices,
}

impl Report {
    /// Reads run directories, folders of InferenceX's `agg_bmk.json` and `agg_eval_all.json`, and
    /// files of records or of eval rows.
    pub fn read(inputs: &[PathBuf]) -> Result<Self> {
        let mut report = Self::default();
        for input in inputs {
            if !input.is_dir() {
                let mut found = Collected::default();
                read_file(input, &mut found)?;
                report.add(input, input.parent().unwrap_or(Path::new("")), found, None);
                continue;
            }
            let mut plan = input
                .join(PLAN_FILE)
                .is_file()
                .then(|| Plan::read(input))
                .transpose()?;
            let found = match &mut plan {
                // The jobs' own folders are ahead of `agg_bmk.json` while a run goes on.
                Some(plan) if input.join("jobs").is_dir() => plan.gather(input),
                _ => read_folder(input, plan.is_some())?,
            };
            report.add(input, input, found, plan);
        }
        Ok(report)
    }

    /// A report of results that are in memory, with the built-in thresholds.
    pub fn of(records: Vec<Record>, evals: Vec<EvalRow>) -> Self {
        let mut report = Self::default();
        report.add(
            Path::new(""),
            Path::new(""),
            Collected {
                records,
                evals,
                skipped: Vec::new(),
            },
            None,
        );
        report
    }

    pub(crate) fn add(&mut self, input: &Path, base: &Path, found: Collected, plan: Option<Plan>) {
        self.gaps
            .extend(plan.iter().flat_map(|plan| plan.gaps(&found)));
        let usual = Thresholds::builtin();
        for row in found.evals {
            let planned = plan.as_ref().and_then(|plan| plan.threshold(&row));
            let threshold =
                planned.unwrap_or_else(|| usual.get(Some(&row.model_prefix), &row.task).value);
            self.evals.push(JudgedEval {
                row,
                threshold,
                base: base.to_owned(),
            });
        }
        self.points
            .extend(found.records.into_iter().map(Record::into_point));
        self.input_of.resize(self.points.len(), self.inputs.len());
        self.inputs.push(input.to_owned());
        self.prices
            .absorb(plan.map(|plan| plan.prices).unwrap_or_default());
    }

    /// Judges every eval by `thresholds`, in place of its run's or the built-in ones.
    pub fn set_thresholds(&mut self, thresholds: &Thresholds) {
        for JudgedEval { row, threshold, .. } in &mut self.evals {
            *threshold = thresholds.get(Some(&row.model_prefix), &row.task).value;
        }
    }

    /// The prices behind the cost and power figures.
    pub fn prices_mut(&mut self) -> &mut Prices {
        &mut self.prices
    }

    /// The names under which its GPUs can be priced: their runner types and kinds, in lower case.
    pub fn gpus(&self) -> BTreeSet<String> {
        let names = |hardware: &str| [hardware.to_lowercase(), prices::kind(hardware)];
        self.hardware().into_iter().flat_map(names).collect()
    }

    fn hardware(&self) -> BTreeSet<&str> {
        let setups = self.points.iter().map(|point| &point.setup);
        setups
            .flat_map(|setup| {
                let pools = setup.layout.pools();
                pools.map(|pool| pool.hardware.as_deref().unwrap_or(&setup.hardware))
            })
            .collect()
    }

    /// Every point, in the order read.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// Every eval.
    pub fn evals(&self) -> &[JudgedEval] {
        &self.evals
    }

    /// The jobs that failed or have not finished.
    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    /// Whether all that was planned is there, no point failed, and every eval passed.
    pub fn passed(&self) -> bool {
        self.gaps.is_empty()
            && self.points.iter().all(Point::is_usable)
            && self.evals.iter().all(JudgedEval::passed)
    }

    /// Each point, with the number of the input that it came from.
    pub(crate) fn points_by_input(&self) -> impl Iterator<Item = (&Point, usize)> {
        self.points.iter().zip(self.input_of.iter().copied())
    }

    /// Tables for a terminal: the points of each config, the evals, and what went wrong.
    pub fn table(&self) -> String {
        let mut out = Document::new(Style::Terminal);
        self.put_points(&mut out);
        out.table("Evals", &self.eval_table());
        out.table(tables::PROBLEMS, &self.problem_table(false));
        out.paragraph(&self.summary());
        out.finish()
    }

    /// The same for a CI summary, with what went wrong first.
    pub fn markdown(&self) -> String {
        let mut out = Document::new(Style::Markdown);
        out.paragraph(&self.summary());
        out.table(tables::PROBLEMS, &self.problem_table(false));
        out.table("Evals", &self.eval_table());
        for section in self
            .sections()
            .iter()
            .filter(|section| section.series.len() > 1)
        {
            out.table(
                &format!("Best set-up for {}", section.title()),
                &self.best_table(section),
            );
        }
        self.put_points(&mut out);
        out.finish()
    }

    fn put_points(&self, out: &mut Document) {
        for section in self.sections() {
            for series in &section.series {
                out.table(
                    &format!("{}: {}", series.name, section.load()),
                    &self.series_table(series),
                );
            }
        }
    }

    /// What is wrong, in a few words each.
    fn troubles(&self) -> Vec<String> {
        let points =
            |holds: fn(&Point) -> bool| self.points.iter().filter(|point| holds(point)).count();
        [
            (
                self.gaps.iter().filter(|gap| gap.failure.is_some()).count(),
                "failed job",
            ),
            (
                self.gaps.iter().map(|gap| gap.concurrencies.len()).sum(),
                "missing point",
            ),
            (
                self.gaps.iter().map(|gap| gap.evals.len()).sum(),
                "missing eval",
            ),
            (
                points(|point| !point.is_usable()),
                "failed or partial point",
            ),
            (
                points(|point| point.doubts.contains(&Doubt::LengthsOff)),
                "lengths-off point",
            ),
            (
                points(|point| point.doubts.contains(&Doubt::ClientBound)),
                "client-bound point",
            ),
            (
                self.evals.iter().filter(|eval| !eval.passed()).count(),
                "failed eval",
            ),
        ]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| plural(count, noun))
        .collect()
    }

    fn counts(&self) -> String {
        format!(
            "{} and {}",
            plural(self.points.len(), "point"),
            plural(self.evals.len(), "eval")
        )
    }

    /// One sentence: how much there is, and what is wrong.
    pub fn summary(&self) -> String {
        let troubles = self.troubles();
        let colon = if troubles.is_empty() { "" } else { "; " };
        format!("{}{colon}{}.", self.counts(), troubles.join(", "))
    }
}

fn read_file(path: &Path, found: &mut Collected) -> Result<()> {
    let json: Value = files::json(path)?;
    if json[0].get("task").is_some() {
        found.evals.extend(EvalRow::all_in(path, &json)?);
    } else if json.get("total_token_throughput").is_some() {
        return Err(Error::content(
            path,
            "this is a client's raw result; `infersweep results process` makes a record of it",
        ));
    } else {
        found.records.extend(Record::all_in(path, json)?);
    }
    Ok(())
}

/// The collected files of `dir`, also where InferenceX's artifacts unpack to.
fn read_folder(dir: &Path, planned: bool) -> Result<Collected> {
    let places = [
        ["agg_bmk.json", "results_bmk/agg_bmk.json"],
        ["agg_eval_all.json", "eval_results_all/agg_eval_all.json"],
    ];
    let find = |names: [&str; 2]| {
        names
            .map(|name| dir.join(name))
            .into_iter()
            .find(|path| path.is_file())
    };
    let paths: Vec<_> = places.into_iter().filter_map(find).collect();
    if paths.is_empty() && !planned {
        let problem = "no results here: name a run directory, or a folder with agg_bmk.json or \
            agg_eval_all.json, which `infersweep results collect` makes of single records";
        return Err(Error::content(dir, problem));
    }
    let mut found = Collected::default();
    paths
        .iter()
        .try_for_each(|path| read_file(path, &mut found))?;
    Ok(found)
}
