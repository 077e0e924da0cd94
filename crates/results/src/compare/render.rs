//! A comparison in words and tables.

use super::change::Change;
use super::comparison::Comparison;
use super::curve::{CurveChange, FigureChange, PointChange, compared_metrics};
use super::evals::EvalChange;
use super::judgement::{LARGE_CHANGE, title};
use crate::table::{Cell, Document, Style, Table, percent, plural};
use crate::{EvalRow, Metric, Point};

impl Comparison {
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
        self.tables(&mut |heading, table| out.table(heading, table));
        out.paragraph(&self.summary());
        out.finish()
    }

    /// Hands each table to `put`, with its heading.
    pub(super) fn tables(&self, put: &mut dyn FnMut(&str, &Table)) {
        for curve in &self.curves {
            let mut heading = title(&curve.new);
            let (old, new) = (&curve.old, &curve.new);
            for (old, new) in [
                (&curve.across[0], &curve.across[1]),
                (&old.model, &new.model),
                (&old.image, &new.image),
            ] {
                if old != new && !old.is_empty() && !new.is_empty() {
                    heading += &format!(": {old} → {new}");
                }
            }
            put(&heading, &point_table(curve));
            let heading = if curve.points.is_empty() {
                format!("{heading}: the frontier")
            } else {
                "Its frontier".into()
            };
            let caveat = match curve.same_points || curve.points.is_empty() {
                true => "",
                false => ", with the points that only one side has",
            };
            put(
                &format!("{heading}, at equal interactivity{caveat}"),
                &frontier_table(curve),
            );
        }
        let headers = [
            "Config", "Topology", "Conc", "Task", "Old", "New", "Fixed", "Broken", "p", "Verdict",
            "Notes",
        ];
        put(
            "Evals",
            &Table::new(&headers, self.evals.iter().map(eval_cells)),
        );
        let lost_evals = self.lost_evals.iter().map(|eval| eval_labels(&eval.row));
        let headers = ["Config", "Topology", "Conc", "Task"];
        put(
            "Only in the old results",
            &Table::new(
                &headers,
                self.lost_points.iter().map(point_labels).chain(lost_evals),
            ),
        );
        put(
            "Only in the new results",
            &Table::new(&headers, self.new_points.iter().map(point_labels)),
        );
    }

    pub(super) fn summary(&self) -> String {
        let points = || self.curves.iter().flat_map(|curve| &curve.points);
        let changes: Vec<_> = points().map(|point| point.throughput).collect();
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
                " Throughput: {} on geometric average, {} at worst.",
                percent(mean.exp_m1()),
                percent(worst)
            );
        }
        let doubted = points().filter(|it| !it.doubts().is_empty()).count();
        let copied = points().filter(|it| it.is_one_measurement).count();
        for (count, what) in [(doubted, "Doubted"), (copied, "Not measured again")] {
            if count > 0 {
                summary += &format!(" {what}: {}.", plural(count, "point"));
            }
        }
        let slower = points().filter(|it| it.ttft > Some(1.0)).count();
        if slower > 0 {
            summary += &format!(
                " TTFT, which is not judged, more than doubled at {}.",
                plural(slower, "point")
            );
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

/// The points, then the curves that they form. The main figures are shown with their values.
fn point_table(curve: &CurveChange) -> Table {
    let metrics = compared_metrics(curve.throughput_metric);
    let cells = |figures: &[FigureChange], are_measured: bool| {
        let of = |metric: &Metric| {
            let figure = figures.iter().find(|figure| figure.metric == *metric);
            let mut cells = change_cells(figure);
            if !metric.more_is_better() {
                return vec![cells.remove(2)];
            } else if !are_measured {
                cells[..2].fill(Cell::default());
            }
            cells
        };
        metrics.iter().flat_map(of).collect::<Vec<_>>()
    };
    let points = curve.points.iter().map(|point| {
        let labels = vec![Cell::text(&point.topology), Cell::concurrency(point.conc)];
        let last = vec![Cell::shown(point.ttft, percent), notes(point)];
        [labels, cells(&point.figures, true), last].concat()
    });
    let groups = curve.groups.iter().rev().map(|group| {
        let labels = vec![Cell::text(group.name()), Cell::default()];
        [
            labels,
            cells(&group.figures, false),
            vec![Cell::default(); 2],
        ]
        .concat()
    });
    let headings = metrics
        .iter()
        .flat_map(|metric| match metric.more_is_better() {
            true => change_headings(*metric),
            false => vec![format!("Change in {}", metric.title())],
        });
    let labels = ["Topology", "Conc"].map(String::from).into_iter();
    let last = ["Change in TTFT", "Notes"].map(String::from);
    let headers: Vec<_> = labels.chain(headings).chain(last).collect();
    Table::new(&headers, points.chain(groups))
}

fn notes(point: &PointChange) -> Cell {
    let mut notes = point.doubts();
    if point.old.notes == point.new.notes {
        notes.extend(point.new.notes.iter().cloned());
    } else {
        for (side, of_side) in [("old", &point.old), ("new", &point.new)] {
            notes.extend(of_side.notes.iter().map(|note| format!("{side}: {note}")));
        }
    }
    let others = [
        (point.is_one_measurement, "the same measurement"),
        (point.other_load, "another request rate or range ratio"),
        (point.best_of_several, "best of several recipes"),
    ];
    let holding = others.into_iter().filter(|(holds, _)| *holds);
    notes.extend(holding.map(|(_, note)| note.to_owned()));
    Cell::text(notes.join("; "))
}

fn frontier_table(curve: &CurveChange) -> Table {
    let metric = curve.throughput_metric;
    let row = |(speed, figure): (f64, FigureChange)| {
        [vec![Cell::figure(Some(speed))], change_cells(Some(&figure))].concat()
    };
    let headers = [
        vec![Metric::INTERACTIVITY.heading()],
        change_headings(metric),
    ]
    .concat();
    Table::new(&headers, curve.frontier_figures().map(row))
}

fn change_headings(metric: Metric) -> Vec<String> {
    let old = format!("Old {}", metric.heading());
    vec![old, "New".into(), "Change".into(), "95% interval".into()]
}

fn change_cells(figure: Option<&FigureChange>) -> Vec<Cell> {
    let interval = figure.and_then(|figure| {
        let change = figure.change;
        let word = match (change.is_noise(), change.relative()) {
            (true, relative) if relative.abs() > LARGE_CHANGE => "inconclusive",
            (true, _) => "within noise",
            (false, ..0.0) => "lower",
            (false, _) => "higher",
        };
        Some(format!("{word} ({})", figure.interval()?))
    });
    vec![
        Cell::figure(figure.map(|it| it.change.old)),
        Cell::figure(figure.map(|it| it.change.new)),
        Cell::shown(figure.map(|it| it.of_metric(it.change.relative())), percent),
        Cell::optional(interval),
    ]
}

fn point_labels(point: &Point) -> Vec<Cell> {
    vec![
        Cell::text(title(&point.setup)),
        Cell::text(point.setup.deployment()),
        Cell::concurrency(point.conc),
        Cell::default(),
    ]
}

fn eval_labels(row: &EvalRow) -> Vec<Cell> {
    vec![
        Cell::text(row.marks.beside(row.name())),
        Cell::text(row.deployment()),
        Cell::count(row.conc),
        Cell::text(&row.task),
    ]
}

fn eval_cells(eval: &EvalChange) -> Vec<Cell> {
    let (old, new) = eval.scores().unzip();
    let reused = [("old", &eval.old), ("new", &eval.new)]
        .into_iter()
        .filter_map(|(side, eval)| Some(format!("{side}: {}", eval.row.origin.reused.as_ref()?)));
    let flips = eval.flips.map(|it| [it.fixed, it.broken].map(Cell::count));
    let [fixed, broken] = flips.unwrap_or_default();
    let figures = vec![
        Cell::percent(old),
        Cell::percent(new),
        fixed,
        broken,
        Cell::shown(eval.p_value, |p| {
            if p < 0.001 {
                "<0.001".into()
            } else {
                format!("{p:.3}")
            }
        }),
        Cell::text(eval.verdict()),
        Cell::text(reused.collect::<Vec<_>>().join("; ")),
    ];
    [eval_labels(&eval.new.row), figures].concat()
}
