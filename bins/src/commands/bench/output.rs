//! Tables and result files.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use infersweep_loadgen::{Doubt, Metric, Plan, Report};
use serde_json::Value;

use super::flags::{Args, OutputFlags};
use crate::terminal;

/// Where the results of one call go.
pub(super) struct Results<'a> {
    flags: &'a OutputFlags,
    varies_concurrency: bool,
    varies_rate: bool,
    written: Vec<PathBuf>,
    rows: String,
    /// Warnings that were given before the first point.
    given: Vec<String>,
}

impl<'a> Results<'a> {
    /// Finds out now, and not after an hour of load, whether results can be written.
    pub(super) fn open(args: &'a Args) -> Result<Self> {
        let flags = &args.output;
        let results = Self {
            flags,
            varies_concurrency: args.varies_concurrency(),
            varies_rate: args.varies_rate(),
            written: Vec::new(),
            rows: String::new(),
            given: Vec::new(),
        };
        let path = results.path_of("result.json");
        ensure!(
            flags.result_filename.is_none() || !path.is_dir(),
            "{} is a folder; --result-dir takes one",
            path.display()
        );
        if results.are_saved() && !is_stream(&path) {
            let probe = path.with_added_extension(format!("{}.part", std::process::id()));
            let made = path.parent().map_or(Ok(()), fs::create_dir_all);
            let tried = made
                .and_then(|()| fs::write(&probe, ""))
                .and_then(|()| fs::remove_file(&probe));
            tried.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(results)
    }

    /// Gives now the warnings that every point would give.
    pub(super) fn warn_once(&mut self, warnings: &[String]) {
        warnings.iter().for_each(terminal::warn);
        self.given.extend_from_slice(warnings);
    }

    fn are_saved(&self) -> bool {
        let flags = self.flags;
        flags.save_result
            || flags.save_detailed
            || flags.out.is_some()
            || flags.result_dir.is_some()
            || flags.result_filename.is_some()
    }

    fn path_of(&self, default_name: &str) -> PathBuf {
        let name = self
            .flags
            .result_filename
            .as_deref()
            .unwrap_or(Path::new(default_name));
        let folder = self.flags.out.as_ref().or(self.flags.result_dir.as_ref());
        folder.cloned().unwrap_or_default().join(name)
    }

    /// Prints a point, and saves it if asked.
    pub(super) fn publish(&mut self, plan: &Plan, report: &Report) -> Result<()> {
        let labels = Value::Object(report.to_json_without_lengths());
        let saved = self.are_saved().then(|| self.save(plan, report, &labels));
        terminal::print(if self.flags.json {
            serde_json::to_string(report)?
        } else {
            report.to_string()
        })?;
        let is_new = |warning: &&String| !self.given.contains(*warning);
        report
            .warnings()
            .iter()
            .filter(is_new)
            .for_each(terminal::warn);
        for (key, value) in self
            .flags
            .metadata
            .iter()
            .filter_map(|label| label.split_once('='))
        {
            if labels[key.trim()] != value.trim() {
                terminal::warn(format_args!(
                    "--metadata {key} is left out: the result has its own"
                ));
            }
        }
        let median = |metric| report.latency(metric).median;
        let attainment = report
            .attainment()
            .map(|share| format!("{:.1}%", 100.0 * share));
        let rate = plan.arrivals.rate().unwrap_or(f64::INFINITY);
        let remarks: Vec<_> = report.doubts().into_iter().map(Doubt::id).collect();
        let row = format!(
            "{:>11}{} {:>14.1} {:>16.2} {:>16.2} {:>7}  {}",
            plan.concurrency
                .map_or("-".to_owned(), |slots| slots.to_string()),
            if self.varies_rate {
                format!(" {rate:>9.3}")
            } else {
                String::new()
            },
            report.output_throughput(),
            median(Metric::Ttft),
            median(Metric::Tpot),
            attainment.as_deref().unwrap_or("-"),
            remarks.join(", "),
        );
        let _ = writeln!(self.rows, "{}", row.trim_end());
        saved.transpose().map(drop)
    }

    /// Prints the table of all points if there were several, and writes the report of `--out`.
    pub(super) fn summarise(&self) -> Result<()> {
        if (self.varies_concurrency || self.varies_rate) && !self.flags.json {
            let rate = if self.varies_rate { "   asked/s" } else { "" };
            let figures = "   output tok/s   median TTFT ms   median TPOT ms    good";
            terminal::print(format!("\nconcurrency{rate}{figures}\n{}", self.rows))?;
        }
        if let Some(folder) = &self.flags.out {
            let (report, page) = (
                infersweep_results::Report::read(std::slice::from_ref(folder)),
                folder.join("report.html"),
            );
            // The results are safe, and the exit status is theirs.
            match report {
                Ok(report) => {
                    infersweep_results::Report::save(&page, &report.html())?;
                    terminal::note(format_args!("wrote {}", page.display()));
                }
                Err(error) => terminal::warn(format_args!("there is no report: {error}")),
            }
        }
        Ok(())
    }

    fn save(&mut self, plan: &Plan, report: &Report, json: &Value) -> Result<()> {
        let text = |key: &str| json[key].as_str().unwrap_or_default();
        let rate = plan.arrivals.rate().unwrap_or(f64::INFINITY);
        let concurrency = plan
            .concurrency
            .map(|slots| format!("-concurrency{slots}"))
            .unwrap_or_default();
        let model = text("model_id")
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let mut path = self.path_of(&format!(
            "{}-{rate:?}qps{concurrency}-{model}-{}.json",
            self.flags
                .name
                .as_deref()
                .unwrap_or(text("backend"))
                .replace('/', "-"),
            text("date")
        ));
        if !is_stream(&path) {
            path = self.own_file(path, plan);
        }
        infersweep_source::write_whole(&path, serde_json::to_string(report)? + "\n")?;
        terminal::note(format_args!("wrote {}", path.display()));
        Ok(())
    }

    /// A name that no other point of this call has.
    fn own_file(&mut self, mut path: PathBuf, plan: &Plan) -> PathBuf {
        if self.varies_concurrency && self.flags.result_filename.is_some() {
            let concurrency = plan.concurrency.unwrap_or_default();
            path = with_suffix(&path, &format!("_conc{concurrency}"));
        }
        if self.varies_rate && self.flags.result_filename.is_some() {
            let rate = plan.arrivals.rate().unwrap_or(f64::INFINITY);
            path = with_suffix(&path, &format!("_rate{rate}"));
        }
        // The same concurrency may be measured twice.
        self.written.push(path.clone());
        match self.written.iter().filter(|it| **it == path).count() {
            1 => path,
            nth => with_suffix(&path, &format!("_{nth}")),
        }
    }
}

/// A device or a pipe, which takes every point under its own name.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file())
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(suffix);
    path.with_file_name(name)
        .with_added_extension(path.extension().unwrap_or_default())
}
