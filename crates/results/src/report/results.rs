//! The results that a report is of, and what was asked of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use infersweep_eval::Thresholds;
use infersweep_source::did_you_mean;

use super::latest::Order;
use super::points::Points;
use super::prediction::Prediction;
use crate::setup::gpu_kind;
use crate::table::plural;
use crate::{Error, Gap, JudgedEval, Point, Prices, Result, Slo, files};

/// Points, evals, and the planned work that gave neither.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(super) points: Points,
    /// For each point, the number of its input.
    pub(super) input_of: Vec<usize>,
    pub(super) order: Order,
    pub(super) evals: Vec<JudgedEval>,
    pub(super) gaps: Vec<Gap>,
    pub(super) skipped: Vec<String>,
    pub(super) predictions: Vec<Prediction>,
    pub(super) prices: Prices,
    pub(super) slo: Slo,
    pub(super) target_rps: Option<f64>,
}

impl Report {
    /// Judges every eval by `thresholds`, in place of its run's or the built-in ones.
    pub fn set_thresholds(&mut self, thresholds: &Thresholds) {
        for JudgedEval { row, threshold, .. } in &mut self.evals {
            *threshold = row.threshold(thresholds);
        }
    }

    /// Names as the best only set-ups that meet `slo`.
    pub fn set_slo(&mut self, slo: Slo) {
        self.slo = slo;
    }

    /// Counts the replicas of the best set-up that serve so many requests a second.
    pub fn set_target_rps(&mut self, requests_per_second: f64) {
        self.target_rps = Some(requests_per_second);
    }

    pub(super) fn has_question(&self) -> bool {
        !self.slo.limits.is_empty() || self.target_rps.is_some()
    }

    /// Draws a point that was not measured on the plots. It is in no table, and never the best.
    pub fn add_prediction(&mut self, prediction: Prediction) {
        self.predictions.push(prediction);
    }

    /// A sentence for each row of an input that could not be read and was left out.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// The prices behind the cost and power figures.
    pub fn prices_mut(&mut self) -> &mut Prices {
        &mut self.prices
    }

    /// Sets dollars an hour and provisioned kilowatts by runner type or kind of GPU, over those of the
    /// runs. Returns a warning for each GPU that the results lack, or on which the runs still disagree.
    pub fn set_prices(
        &mut self,
        usd_per_hour: &[(String, f64)],
        kilowatts: &[(String, f64)],
    ) -> Vec<String> {
        self.prices.set_all(usd_per_hour, kilowatts);
        let (known, mut warnings) = (self.gpus(), Vec::new());
        for (gpu, _) in usd_per_hour.iter().chain(kilowatts) {
            if !known.contains(&gpu.to_lowercase()) {
                let advice = did_you_mean(gpu, known.iter().map(String::as_str));
                warnings.push(format!("these results have no GPU `{gpu}`; {advice}"));
            }
        }
        for gpu in self.prices.disputed() {
            if known.contains(gpu) {
                warnings.push(format!(
                    "the runs disagree on the price or power of `{gpu}`, so what rests on it is \
                     left out; settle it with --price or --kw"
                ));
            }
        }
        warnings
    }

    /// Writes a report's text to `path`, unless the name is that of a file of results or configs.
    /// [`Report::json`] may go to a `.json` file that is new or holds an earlier report.
    pub fn save(path: &Path, text: &str) -> Result<()> {
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_json_report = |text: &str| text.starts_with("{\n\"points\": [");
        let holds_no_results =
            || !path.exists() || files::text(path).is_ok_and(|old| is_json_report(&old));
        let is_data = ["json", "jsonl", "gz", "yaml", "yml"]
            .iter()
            .any(|data| ending == *data);
        if is_data && !(ending == "json" && is_json_report(text) && holds_no_results()) {
            let problem = "a file of this name may hold results or configs: name another --out";
            return Err(Error::content(path, problem));
        }
        files::write(path, text)
    }

    /// The names under which its GPUs can be priced: their runner types and kinds, in lower case.
    pub fn gpus(&self) -> BTreeSet<String> {
        let names = |hardware: &str| [hardware.to_lowercase(), gpu_kind(hardware)];
        self.hardware().into_iter().flat_map(names).collect()
    }

    pub(super) fn hardware(&self) -> BTreeSet<&str> {
        let setups = self.points.iter().map(|point| &point.setup);
        setups
            .flat_map(|setup| {
                let pools = setup.layout.pools();
                pools.map(|pool| pool.hardware.as_deref().unwrap_or(&setup.hardware))
            })
            .filter(|hardware| !hardware.is_empty())
            .collect()
    }

    /// Every point, in the order read. Only the latest 1,000 keep their time series.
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

    /// What is wrong, in a few words each.
    pub(super) fn problem_counts(&self) -> Vec<String> {
        let (mut unusable, mut doubted) = (0, BTreeMap::<_, usize>::new());
        for point in self.points() {
            match point.audit.doubts.first() {
                Some(doubt) if point.is_usable() => *doubted.entry(*doubt).or_default() += 1,
                Some(_) => unusable += 1,
                None => {}
            }
        }
        let gaps = || self.gaps.iter();
        let counts = [
            (
                gaps().filter(|gap| gap.failure.is_some()).count(),
                "failed job",
            ),
            (
                gaps().map(|gap| gap.concurrencies.len()).sum(),
                "missing point",
            ),
            (gaps().map(|gap| gap.evals.len()).sum(), "missing eval"),
            (
                self.evals.iter().filter(|it| !it.passed()).count(),
                "failed eval",
            ),
            (self.skipped.len(), "skipped row"),
            (unusable, "failed or partial point"),
        ];
        let counted = counts.into_iter().filter(|(count, _)| *count > 0);
        let doubted = doubted.into_iter();
        let doubted = doubted.map(|(doubt, count)| plural(count, &format!("{} point", doubt.id())));
        counted
            .map(|(count, noun)| plural(count, noun))
            .chain(doubted)
            .collect()
    }

    pub(super) fn counts(&self) -> String {
        format!(
            "{} and {}",
            plural(self.points.len(), "point"),
            plural(self.evals.len(), "eval")
        )
    }

    /// One sentence: how much there is, and what is wrong.
    pub fn summary(&self) -> String {
        let problems = self.problem_counts();
        let colon = if problems.is_empty() { "" } else { "; " };
        format!("{}{colon}{}.", self.counts(), problems.join(", "))
    }
}
