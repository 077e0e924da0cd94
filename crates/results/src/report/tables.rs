//! The report's tables, whatever they are written as.

use std::collections::HashSet;

use indexmap::IndexMap;
use infersweep_eval::score_interval;

use super::best::{Candidate, reaches, speeds};
use super::latest::Latest;
use super::problems::failed_requests;
use super::results::Report;
use super::sections::{Section, Series};
use crate::fields::rounded;
use crate::metric::list::{self, Shown};
use crate::provenance::day;
use crate::record::spread;
use crate::table::{Cell, Table, percent};
use crate::{JudgedEval, Metric, Point};

pub(super) const STEPS: &str = "Lasting changes";

/// The metrics of a table that goes into so much `detail`, with throughput first.
pub(super) fn columns(detail: Shown) -> Vec<Metric> {
    let mut metrics: Vec<_> = Metric::listed().collect();
    metrics.retain(|metric| metric.quantity.shown <= detail);
    metrics.sort_by_key(|metric| metric.quantity.shown != Shown::WithoutGpus);
    metrics
}

/// Its failed requests, its rate, its repeats and its origin.
pub(super) fn notes(latest: &Latest) -> Vec<String> {
    let Latest { point, repeats, .. } = latest;
    let mut notes = Vec::from_iter(failed_requests(point));
    notes.extend(point.pace());
    if point.audit.remeasured {
        notes.push("measured again after a stall".into());
    }
    notes.extend(spread(repeats).map(|share| {
        format!(
            "median of {} runs, spread {:.1}%",
            repeats.len(),
            share * 100.0
        )
    }));
    notes.extend(point.provenance.reused.iter().map(ToString::to_string));
    notes
}

/// Names the point of the frontier that has both more throughput and more interactivity.
fn beaten(point: &Point, frontier: &[&Latest]) -> Option<String> {
    let speed = point
        .interactivity
        .filter(|_| point.may_be_on_a_frontier())?;
    let better = frontier
        .get(frontier.partition_point(|it| !reaches(it.point, speed)))?
        .point;
    let (topology, load) = (better.setup.topology(), better.load_in_words());
    (!std::ptr::eq(better, point)).then(|| match topology == point.setup.topology() {
        true => format!("beaten by {load}"),
        false => format!("beaten by {topology} at {load}"),
    })
}

/// For each curve and bottleneck, the evidence at the highest load that has it.
pub(super) fn bottleneck_table(section: &Section) -> Table {
    let mut rows = IndexMap::new();
    for series in &section.series {
        for Latest { point, .. } in &series.points {
            let Some(diagnosis) = point.diagnosis() else {
                continue;
            };
            let key = [
                series.name.clone(),
                point.setup.topology(),
                diagnosis.bottleneck.id().into(),
            ];
            let [name, topology, id] = key.each_ref().map(Cell::text);
            let conc = Cell::concurrency(point.conc);
            rows.insert(key, vec![name, topology, conc, id, Cell::text(diagnosis)]);
        }
    }
    let headers = [
        "Config",
        "Topology",
        "Conc",
        "Bottleneck",
        "Why, and what to try",
    ];
    Table::new(&headers, rows.into_values())
}

/// From the latest step back.
pub(super) fn step_table(section: &Section) -> Table {
    let mut steps = Vec::new();
    for series in &section.series {
        steps.extend(
            series
                .history()
                .steps
                .into_iter()
                .map(|step| (series, step)),
        );
    }
    steps.sort_by_key(|(_, step)| std::cmp::Reverse(step.day));
    let rows = steps.into_iter().map(|(series, step)| {
        vec![
            Cell::text(step.day),
            Cell::text(&series.name),
            Cell::shown(Some(step.change), percent),
            Cell::text(step.topologies.join(", ")),
            Cell::text(step.causes.join("; ")),
        ]
    });
    Table::new(
        &["From", "Config", "Throughput", "Only in", "What changed"],
        rows,
    )
}

impl Report {
    /// `metrics`, and those that the SLO limits.
    pub(super) fn with_limited(&self, mut metrics: Vec<Metric>) -> Vec<Metric> {
        for limit in &self.slo.limits {
            if !metrics.contains(&limit.metric) {
                metrics.push(limit.metric);
            }
        }
        metrics
    }

    /// The latest results. A table on the page has several configs, and names them.
    pub(super) fn point_table(&self, curves: &[Series], detail: Shown) -> Table {
        let metrics = self.with_limited(columns(detail));
        let mut days = curves
            .iter()
            .flat_map(|it| &it.all)
            .map(|it| it.point.day());
        let first_day = days.next().flatten();
        let has_days = days.any(|day| day != first_day);
        let mut rows = Vec::new();
        for series in curves {
            let frontier = series.main_frontier();
            for latest @ Latest { point, .. } in &series.points {
                let mut cells = vec![
                    Cell::optional((detail == Shown::OnThePage).then_some(&series.config)),
                    Cell::text(point.setup.topology()),
                    Cell::text(point.setup.params_in_words()),
                    point.gpus().map(Cell::count).unwrap_or_default(),
                    Cell::concurrency(point.conc),
                ];
                cells.extend(metrics.iter().map(|metric| {
                    let wanted =
                        metric.quantity.shown != Shown::WithoutGpus || point.gpus().is_none();
                    metric.cell(self.prices.figure(point, *metric).filter(|_| wanted))
                }));
                let mut remarks: Vec<_> = point.doubt_ids().into_iter().map(String::from).collect();
                remarks.extend(notes(latest).into_iter().chain(beaten(point, &frontier)));
                cells.extend([
                    Cell::text(match self.misses(point).next() {
                        Some(_) => "missed",
                        None if self.slo.limits.is_empty() => "",
                        None => "met",
                    }),
                    Cell::optional(point.day().filter(|_| has_days)),
                    Cell::shown(latest.change(), percent),
                    Cell::optional(point.diagnosis().map(|it| it.bottleneck.id())),
                    Cell::text(remarks.join(", ")),
                ]);
                rows.push(cells);
            }
        }
        let mut headers =
            Vec::from(["Config", "Topology", "Params", "GPUs", "Conc"].map(String::from));
        headers.extend(metrics.into_iter().map(Metric::heading));
        headers.extend(
            [
                "SLO",
                "Date",
                "Throughput vs. run before",
                "Bottleneck",
                "Notes",
            ]
            .map(String::from),
        );
        Table::new(&headers, rows)
    }

    pub(super) fn eval_table(&self) -> Table {
        let headers = [
            "Config",
            "Topology",
            "Conc",
            "Task",
            "Questions",
            "Strict",
            "Flexible",
            "Score",
            "Threshold",
            "Verdict",
            "Date",
            "Notes",
        ];
        let days: HashSet<_> = self
            .evals
            .iter()
            .map(|it| it.row.origin.date.map(day))
            .collect();
        let row = |eval @ JudgedEval { row, .. }: &JudgedEval| {
            let score = |score| {
                Cell::shown(score, |score| {
                    let interval = row.n_eff.and_then(|asked| score_interval(score, asked));
                    let interval = interval
                        .map(|(low, high)| format!(" ({:.1} to {:.1})", low * 100.0, high * 100.0));
                    format!("{:.2}%{}", score * 100.0, interval.unwrap_or_default())
                })
            };
            let other = row
                .score
                .filter(|_| row.em_strict.or(row.em_flexible).is_none());
            vec![
                Cell::text(row.marks.beside(row.name())),
                Cell::text(row.deployment()),
                Cell::count(row.conc),
                Cell::text(&row.task),
                row.n_eff.map(Cell::count).unwrap_or_default(),
                score(row.em_strict),
                score(row.em_flexible),
                score(other),
                Cell::percent(Some(eval.threshold)),
                Cell::text(match row.lowest() {
                    None => "FAIL: no score",
                    Some(_) if eval.passed() => "pass",
                    Some(_) => "FAIL",
                }),
                Cell::optional(row.origin.date.filter(|_| days.len() > 1).map(day)),
                Cell::optional(row.origin.reused.as_ref()),
            ]
        };
        Table::new(&headers, self.evals.iter().map(row))
    }

    /// For a few speeds, the best of the points that meet the SLO and are at least that fast.
    pub(super) fn best_table(&self, section: &Section) -> Table {
        let ranked = self.ranked(section);
        let basis = self.basis(&ranked);
        let metrics = [section.throughput(), Metric::of(&list::COST), Metric::TTFT];
        let metrics = self.with_limited(metrics.into());
        let (mut rows, mut named) = (Vec::new(), None);
        // From the fastest down, so that a point stands for the highest speed that it reaches.
        for speed in speeds(&ranked).into_iter().rev() {
            let mut fast_enough = ranked.iter().filter(|it| reaches(it.point, speed));
            let Some(best) = fast_enough.next().filter(|it| named != Some(it.index)) else {
                continue;
            };
            named = Some(best.index);
            let next = fast_enough.find(|it| !std::ptr::eq(it.series, best.series));
            let at_least = |speed: f64| match speed > 0.0 {
                true => format!("≥ {}", rounded(speed, 6)),
                false => "any".into(),
            };
            let mut cells = vec![
                Cell::shown(Some(speed), at_least),
                Cell::text(&best.series.name),
                Cell::text(best.point.setup.topology()),
                Cell::concurrency(best.point.conc),
            ];
            cells.extend(
                metrics
                    .iter()
                    .map(|it| it.cell(self.prices.figure(best.point, *it))),
            );
            cells.push(Cell::optional(
                next.and_then(|next| self.runner_up(next, best, basis)),
            ));
            let reused = best.point.provenance.reused.iter().map(ToString::to_string);
            cells.push(Cell::text(
                Vec::from_iter(best.point.pace().into_iter().chain(reused)).join(", "),
            ));
            rows.push(cells);
        }
        let best = format!("Best by {}", basis.title());
        let mut headers = vec!["tok/s/user".into(), best, "Topology".into(), "Conc".into()];
        headers.extend(metrics.into_iter().map(Metric::heading));
        headers.extend(["Next best", "Notes"].map(String::from));
        Table::new(&headers, rows.into_iter().rev())
    }

    /// `fast (cost +25.0%)`.
    fn runner_up(&self, next: &Candidate, best: &Candidate, basis: Metric) -> Option<String> {
        let ratio =
            self.prices.figure(next.point, basis)? / self.prices.figure(best.point, basis)?;
        let (name, change) = (&next.series.name, percent(ratio - 1.0));
        Some(format!("{name} ({} {change})", basis.title()))
    }
}
