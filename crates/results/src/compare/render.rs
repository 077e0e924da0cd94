//! A comparison in words and tables, and its verdict.

use super::{Change, Comparison, CurveChange, EvalChange, PointChange};
use crate::table::{Cell, Document, Style, Table, figure, one_line, plural};
use crate::{EvalRow, Point, Setup};

/// A larger change is never called noise, however wide its interval.
const LARGE_CHANGE: f64 = 0.1;

impl Comparison {
    /// A line for each thing that got worse by more than `limit` (0.05 is 5%), unless its samples
    /// show that to be noise. So does an eval that newly fails its threshold, and work that failed.
    ///
    /// A frontier is judged only where the sides' points differ: otherwise its points say the same,
    /// and know their noise. A gate should also fail on [`missing`](Self::missing).
    pub fn regressions(&self, limit: f64) -> Vec<String> {
        let mut found = Vec::new();
        for curve in &self.curves {
            let mut check = |what: String, change: Option<&Change>| {
                if let Some(change) = change.filter(|change| change.regresses_past(limit)) {
                    found.push(format!(
                        "{}: {what} {}",
                        title(&curve.new),
                        percent(change.relative())
                    ));
                }
            };
            for PointChange {
                topology,
                conc,
                throughput,
                interactivity,
                pace,
                ..
            } in &curve.points
            {
                check(
                    format!("{topology} at conc {conc}: throughput"),
                    Some(throughput),
                );
                check(
                    format!("{topology} at conc {conc}: interactivity"),
                    interactivity.as_ref(),
                );
                check(
                    format!("{topology} at conc {conc}: end-to-end speed"),
                    pace.as_ref(),
                );
            }
            for (speed, change) in curve.frontier.iter().filter(|_| !curve.same_points) {
                check(
                    format!("the frontier at {} tok/s/user", figure(*speed)),
                    Some(change),
                );
            }
        }
        for eval in self.evals.iter().filter(|eval| eval.regresses_past(limit)) {
            let row = &eval.new.row;
            found.push(format!(
                "{}: {} on {} is {}",
                row.name(),
                row.task,
                row.layout(),
                verdict(eval)
            ));
        }
        if self.new_failures > 0 {
            found.push(format!(
                "the new side has {}",
                plural(self.new_failures, "failed or unfinished job")
            ));
        }
        found.iter().map(|line| one_line(line)).collect()
    }

    /// What the old side has and the new lacks, in words. A job that crashed is only an absent row
    /// in InferenceX's files.
    pub fn missing(&self) -> Option<String> {
        let lost = [
            (self.lost_points.len(), "point"),
            (self.lost_evals.len(), "eval"),
        ];
        let lost: Vec<_> = lost
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| plural(count, noun))
            .collect();
        (!lost.is_empty()).then(|| format!("the new side lacks {}", lost.join(" and ")))
    }

    /// How many of the points' figures pass as noise although their interval reaches past `limit`:
    /// a regression of that size could hide there.
    pub fn inconclusive(&self, limit: f64) -> usize {
        let reaches = |change: &Change| change.interval.is_some_and(|(low, _)| low < -limit);
        self.curves
            .iter()
            .flat_map(CurveChange::figures)
            .filter(|change| change.is_noise() && reaches(change))
            .count()
    }

    /// Tables for a terminal.
    pub fn table(&self) -> String {
        self.render(Style::Terminal)
    }

    /// The same as Markdown.
    pub fn markdown(&self) -> String {
        self.render(Style::Markdown)
    }

    fn render(&self, style: Style) -> String {
        let mut out = Document::new(style);
        for curve in &self.curves {
            let mut heading = title(&curve.new);
            let (old, new) = (&curve.old, &curve.new);
            for (old, new) in [(&old.model, &new.model), (&old.image, &new.image)] {
                if old != new {
                    heading += &format!(": {old} → {new}");
                }
            }
            out.table(&heading, &point_table(curve));
            let noise = curve.same_points && curve.figures().all(|change| change.is_noise());
            let caveat = if noise {
                " (every point is within noise, so this may be too)"
            } else {
                ""
            };
            let heading = if curve.points.is_empty() {
                format!("{heading}: the frontier")
            } else {
                "Its frontier".into()
            };
            let rows = curve.frontier.iter().map(|(speed, change)| {
                [vec![Cell::figure(Some(*speed))], change_cells(Some(change))].concat()
            });
            let headers = ["tok/s/user", "Old tok/s/GPU", "New", "Change", ""];
            out.table(
                &format!("{heading}, at equal interactivity{caveat}"),
                &Table::new(&headers, rows),
            );
        }
        let headers = [
            "Config", "Topology", "Conc", "Task", "Old", "New", "Fixed", "Broken", "p", "Verdict",
        ];
        out.table(
            "Evals",
            &Table::new(&headers, self.evals.iter().map(eval_cells)),
        );
        let lost_evals = self.lost_evals.iter().map(|eval| eval_labels(&eval.row));
        let headers = ["Config", "Topology", "Conc", "Task"];
        out.table(
            "Only in the old results",
            &Table::new(
                &headers,
                self.lost_points.iter().map(point_labels).chain(lost_evals),
            ),
        );
        out.table(
            "Only in the new results",
            &Table::new(&headers, self.new_points.iter().map(point_labels)),
        );
        out.paragraph(&self.summary());
        out.finish()
    }

    fn summary(&self) -> String {
        let changes: Vec<_> = self
            .curves
            .iter()
            .flat_map(|curve| &curve.points)
            .map(|point| point.throughput)
            .collect();
        let mut summary = format!(
            "{} and {} in common.",
            plural(changes.len(), "point"),
            plural(self.evals.len(), "eval")
        );
        if !changes.is_empty() {
            let mean = changes
                .iter()
                .map(|change| change.relative().ln_1p())
                .sum::<f64>()
                / changes.len() as f64;
            let worst = changes
                .iter()
                .map(Change::relative)
                .fold(f64::MAX, f64::min);
            summary += &format!(
                " Throughput per GPU: {} on geometric average, {} at worst.",
                percent(mean.exp_m1()),
                percent(worst)
            );
        }
        if changes.iter().any(|change| change.interval.is_none()) {
            summary +=
                " Without a 95% interval noise can't be told from change; repeated runs give one.";
        }
        if let Some(missing) = self.missing() {
            summary += &format!(" Of the old side's results, {missing}.");
        }
        if self.new_failures > 0 {
            summary += &format!(
                " The new side has {}.",
                plural(self.new_failures, "failed or unfinished job")
            );
        }
        summary
    }
}

fn title(setup: &Setup) -> String {
    setup
        .marks
        .beside(format!("{}, {}", setup.name(), setup.workload))
}

fn percent(share: f64) -> String {
    format!("{:+.1}%", share * 100.0)
}

fn point_table(curve: &CurveChange) -> Table {
    let row = |point: &PointChange| {
        let notes = [
            (point.other_load, "another request rate or range ratio"),
            (point.lengths_off, "lengths-off"),
            (point.client_bound, "client-bound"),
            (point.best_of_several, "best of several recipes"),
        ];
        let notes: Vec<_> = notes
            .into_iter()
            .filter_map(|(holds, note)| holds.then_some(note))
            .collect();
        [
            vec![Cell::text(&point.topology), Cell::count(point.conc)],
            change_cells(Some(&point.throughput)),
            change_cells(point.interactivity.as_ref()),
            vec![Cell::shown(
                point.pace.map(|pace| pace.old / pace.new - 1.0),
                percent,
            )],
            vec![Cell::text(notes.join(", "))],
        ]
        .concat()
    };
    let figures =
        ["Old tok/s/GPU", "Old tok/s/user"].map(|old| [old, "New", "Change", "95% interval"]);
    let headers = [
        &["Topology", "Conc"][..],
        figures.as_flattened(),
        &["Latency", "Notes"],
    ]
    .concat();
    Table::new(&headers, curve.points.iter().map(row))
}

fn change_cells(change: Option<&Change>) -> Vec<Cell> {
    let interval = change.and_then(|change| {
        let (low, high) = change.interval?;
        let word = if change.is_noise() && change.relative().abs() > LARGE_CHANGE {
            "inconclusive"
        } else if change.is_noise() {
            "within noise"
        } else if high < 0.0 {
            "WORSE"
        } else {
            "better"
        };
        Some(format!("{word} ({} to {})", percent(low), percent(high)))
    });
    vec![
        Cell::figure(change.map(|change| change.old)),
        Cell::figure(change.map(|change| change.new)),
        Cell::shown(change.map(Change::relative), percent),
        Cell::text(interval.unwrap_or_default()),
    ]
}

fn point_labels(point: &Point) -> Vec<Cell> {
    vec![
        Cell::text(title(&point.setup)),
        Cell::text(point.setup.topology()),
        Cell::count(point.conc),
        Cell::default(),
    ]
}

fn eval_labels(row: &EvalRow) -> Vec<Cell> {
    vec![
        Cell::text(row.marks.beside(row.name())),
        Cell::text(row.layout()),
        Cell::count(row.conc),
        Cell::text(&row.task),
    ]
}

fn eval_cells(eval: &EvalChange) -> Vec<Cell> {
    let (old, new) = eval.scores().unzip();
    let figures = vec![
        Cell::percent(old),
        Cell::percent(new),
        eval.flips
            .map(|flips| Cell::count(flips.fixed))
            .unwrap_or_default(),
        eval.flips
            .map(|flips| Cell::count(flips.broken))
            .unwrap_or_default(),
        Cell::shown(eval.p_value, |p| {
            if p < 0.001 {
                "<0.001".into()
            } else {
                format!("{p:.3}")
            }
        }),
        Cell::text(verdict(eval)),
    ];
    [eval_labels(&eval.new.row), figures].concat()
}

fn verdict(eval: &EvalChange) -> String {
    let word = match eval.scores() {
        None => "without a score",
        Some((old, new)) if old == new => "unchanged",
        Some(_) if eval.is_noise() => "within noise",
        Some((old, new)) if new < old => "WORSE",
        Some(_) => "better",
    };
    let test = if eval.flips.is_some() {
        "paired"
    } else {
        "unpaired: no samples"
    };
    format!(
        "{word} ({test}){}",
        if eval.newly_fails() {
            ", and now under its threshold"
        } else {
            ""
        }
    )
}
