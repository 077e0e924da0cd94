//! Tables and result files.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use infersweep_loadgen::{Metric, Plan, Report};
use serde_json::Value;

use super::flags::OutputFlags;
use crate::terminal;

/// Where the results of one call go.
pub(super) struct Results<'a> {
    flags: &'a OutputFlags,
    several: bool,
    written: Vec<PathBuf>,
    rows: String,
}

impl<'a> Results<'a> {
    /// Finds out now, and not after an hour of load, whether results can be written.
    pub(super) fn open(flags: &'a OutputFlags, several: bool) -> Result<Self> {
        let results = Self {
            flags,
            several,
            written: Vec::new(),
            rows: String::new(),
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

    fn are_saved(&self) -> bool {
        let flags = self.flags;
        flags.save_result
            || flags.save_detailed
            || flags.result_dir.is_some()
            || flags.result_filename.is_some()
    }

    fn path_of(&self, default_name: &str) -> PathBuf {
        let name = self
            .flags
            .result_filename
            .as_deref()
            .unwrap_or(Path::new(default_name));
        self.flags.result_dir.clone().unwrap_or_default().join(name)
    }

    /// Prints a point, and saves it if asked.
    pub(super) fn publish(&mut self, plan: &Plan, report: &Report) -> Result<()> {
        let json = report.to_json();
        let saved = self.are_saved().then(|| self.save(plan, &json));
        terminal::print(if self.flags.json {
            json.to_string()
        } else {
            report.to_string()
        })?;
        report.warnings().iter().for_each(terminal::warn);
        for (key, value) in self
            .flags
            .metadata
            .iter()
            .filter_map(|label| label.split_once('='))
        {
            if json[key.trim()] != value.trim() {
                terminal::warn(format_args!(
                    "--metadata {key} is left out: the result has its own"
                ));
            }
        }
        let median = |metric| report.latency(metric).median;
        let attainment = report
            .attainment()
            .map(|share| format!("{:.1}%", 100.0 * share));
        let _ = writeln!(
            self.rows,
            "{:>11} {:>14.1} {:>16.2} {:>16.2} {:>7}{}",
            plan.concurrency.unwrap_or_default(),
            report.output_throughput(),
            median(Metric::Ttft),
            median(Metric::Tpot),
            attainment.as_deref().unwrap_or("-"),
            if report.verdict().is_ok() {
                ""
            } else {
                "  failed"
            },
        );
        saved.transpose().map(drop)
    }

    /// The table of all points, if there were several.
    pub(super) fn summarise(&self) -> Result<()> {
        if self.several && !self.flags.json {
            let head = "concurrency   output tok/s   median TTFT ms   median TPOT ms    good";
            terminal::print(format!("\n{head}\n{}", self.rows))?;
        }
        Ok(())
    }

    fn save(&mut self, plan: &Plan, json: &Value) -> Result<()> {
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
            text("backend"),
            text("date")
        ));
        if !is_stream(&path) {
            path = self.own_file(path, plan);
        }
        infersweep_source::write_whole(&path, format!("{json}\n"))?;
        terminal::note(format_args!("wrote {}", path.display()));
        Ok(())
    }

    /// A name that no other point of this call has.
    fn own_file(&mut self, mut path: PathBuf, plan: &Plan) -> PathBuf {
        if self.several && self.flags.result_filename.is_some() {
            let concurrency = plan.concurrency.unwrap_or_default();
            path = with_suffix(&path, &format!("_conc{concurrency}"));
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
