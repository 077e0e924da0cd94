//! What failed, what is missing, and what can't be trusted.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexMap;
use infersweep_eval::Shortfall;
use infersweep_measurement::Doubt;

use super::results::Report;
use crate::table::{Cell, Table, plural};
use crate::{Gap, JudgedEval, Point, Requests};

pub(super) const PROBLEMS: &str = "Failed or missing";

/// The points that have one doubt.
pub(super) struct Doubted {
    pub doubt: Doubt,
    count: usize,
    /// Which they are, from the latest back.
    pub table: Table,
}

impl Doubted {
    /// `3 stalled points`.
    pub fn heading(&self) -> String {
        plural(self.count, &format!("{} point", self.doubt.id()))
    }
}

pub(super) fn failed_requests(point: &Point) -> Option<String> {
    let Requests { completed, failed } = point.requests.filter(|requests| requests.failed > 0)?;
    let sent = completed.saturating_add(failed);
    Some(format!("{failed} of {sent} requests failed"))
}

impl Report {
    /// The gaps, then the failed evals unless their own table is near, then the skipped rows.
    pub(super) fn problem_table(&self, with_evals: bool) -> Table {
        let failed = self.evals.iter().filter(|it| with_evals && !it.passed());
        let skipped = |why: &String| ["skipped", "", "", "", why.as_str()].map(String::from);
        let rows = (self.gaps.iter().map(gap_row))
            .chain(failed.map(eval_row))
            .chain(self.skipped.iter().map(skipped));
        Table::new(
            &["State", "Config", "Topology", "What", "Why"],
            rows.map(|row| row.map(Cell::text).to_vec()),
        )
    }

    /// One item for each doubt that some point has, so that its cause is told once.
    pub(super) fn doubted(&self) -> Vec<Doubted> {
        let mut by_doubt = BTreeMap::<_, Vec<&Point>>::new();
        for point in self.points() {
            for doubt in &point.audit.doubts {
                by_doubt.entry(*doubt).or_default().push(point);
            }
        }
        let days: HashSet<_> = self.points.iter().map(Point::day).collect();
        let item = |(doubt, mut points): (Doubt, Vec<&Point>)| {
            points.sort_by_key(|point| std::cmp::Reverse(point.day()));
            Doubted {
                doubt,
                count: points.len(),
                table: doubted_table(&points, days.len() > 1),
            }
        };
        by_doubt.into_iter().map(item).collect()
    }
}

/// Points that differ only in their concurrency share a row.
fn doubted_table(points: &[&Point], with_days: bool) -> Table {
    let mut rows = IndexMap::<_, BTreeSet<u32>>::new();
    for point in points {
        let day = point.day().filter(|_| with_days);
        let notes = Vec::from_iter(point.pace().into_iter().chain(failed_requests(point)));
        let labels = [
            point.setup.marks.beside(point.setup.name()),
            point.setup.deployment(),
            point.setup.lengths_in_words(),
            day.map(|day| day.to_string()).unwrap_or_default(),
            notes.join(", "),
        ];
        let concs = rows.entry(labels).or_default();
        concs.extend(Some(point.conc).filter(|conc| *conc > 0));
    }
    let rows = rows.into_iter().map(|(labels, concs)| {
        let [config, topology, lengths, day, notes] = labels;
        let cells = [config, topology, lengths, listed(&concs), day, notes];
        cells.map(Cell::text).to_vec()
    });
    Table::new(
        &["Config", "Topology", "Lengths", "Conc", "Date", "Notes"],
        rows,
    )
}

fn listed<'a>(concurrencies: impl IntoIterator<Item = &'a u32>) -> String {
    Vec::from_iter(concurrencies.into_iter().map(u32::to_string)).join(", ")
}

fn gap_row(gap: &Gap) -> [String; 5] {
    let (state, why) = match &gap.failure {
        Some(why) => ("failed", why.lines().next().unwrap_or_default()),
        None => ("missing", "the job has not finished"),
    };
    let mut lacking = Vec::new();
    if !gap.concurrencies.is_empty() {
        lacking.push(format!("conc {}", listed(&gap.concurrencies)));
    }
    lacking.extend(gap.evals.iter().map(|task| format!("eval {task}")));
    if lacking.is_empty() {
        lacking.push("the job".into());
    }
    [
        state.into(),
        gap.setup.marks.beside(gap.setup.name()),
        gap.setup.deployment(),
        lacking.join("; "),
        why.into(),
    ]
}

fn eval_row(eval @ JudgedEval { row, .. }: &JudgedEval) -> [String; 5] {
    let why = match eval.shortfall() {
        Some(Shortfall::Below { score, threshold }) => format!(
            "{:.2}% is under the threshold of {:.2}%",
            score * 100.0,
            threshold * 100.0
        ),
        Some(other) => format!("the eval {other}"),
        None => String::new(),
    };
    [
        "failed".into(),
        row.marks.beside(row.name()),
        row.deployment(),
        format!("eval {} at conc {}", row.task, row.conc),
        why,
    ]
}
