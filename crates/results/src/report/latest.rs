//! Of all the measurements of a curve's points, those that stand for it today.

use std::collections::HashMap;

use jiff::civil::Date;

use crate::group::group_by;
use crate::{Layout, Point, Workload};

/// A point, with its place in the report and the number of the input that it came from.
#[derive(Clone, Copy)]
pub(super) struct Numbered<'a> {
    pub index: usize,
    pub input: usize,
    pub point: &'a Point,
}

/// What two measurements of one point of a curve have in common.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Identity<'a> {
    pub layout: &'a Layout,
    /// How a replay offloads its KV cache. Fixed lengths are alike in a whole curve.
    replay: Option<&'a Workload>,
    conc: u32,
    rate_bits: Option<u64>,
}

impl<'a> Identity<'a> {
    pub fn of(point: &'a Point) -> Self {
        let workload = &point.setup.workload;
        Self {
            layout: &point.setup.layout,
            replay: workload.is_agentic().then_some(workload),
            conc: point.conc,
            rate_bits: point.rate().map(f64::to_bits),
        }
    }
}

/// How the runs of a report follow each other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Order {
    #[default]
    ByDate,
    /// The old side of a comparison, then the new.
    ByInput,
}

#[derive(PartialEq, Eq, Hash)]
struct Run<'a> {
    input: usize,
    day: Option<Date>,
    id: Option<&'a str>,
}

impl<'a> Numbered<'a> {
    fn run(&self) -> Run<'a> {
        Run {
            input: self.input,
            day: self.point.day(),
            id: self.point.run.as_deref(),
        }
    }

    /// Repeats may go on past midnight.
    fn is_of_one_run_with(&self, later: &Self) -> bool {
        let (repeat, next) = (self.point.provenance.repeat, later.point.provenance.repeat);
        self.run() == later.run()
            || (self.input == later.input && repeat.is_some() && next > repeat)
    }
}

/// The latest result for one point.
pub(super) struct Latest<'a> {
    /// The place of `point` in the report.
    pub index: usize,
    /// Of its repeats, the one with the median throughput, so that luck doesn't pick it.
    pub point: &'a Point,
    pub repeats: Vec<&'a Point>,
    /// The last sound result of an earlier run.
    pub before: Option<&'a Point>,
}

impl Latest<'_> {
    /// The change of its throughput since the run before.
    pub fn change(&self) -> Option<f64> {
        Some(self.point.main_throughput()? / self.before?.main_throughput()? - 1.0)
    }
}

#[derive(Default)]
pub(super) struct LastResults<'a> {
    pub current: Vec<Latest<'a>>,
    /// Most of the others of their run were measured again without them, after a change.
    pub outdated: Vec<&'a Point>,
}

/// Whether both were measured with one recipe and one engine, as far as their records say.
fn is_unchanged(old: &Point, new: &Point) -> bool {
    old.setup.image == new.setup.image
        && old.setup.recipe_fingerprint == new.setup.recipe_fingerprint
        && old.setup.params == new.setup.params
        && old.provenance.engine_version == new.provenance.engine_version
}

/// The last result for each point of a curve.
pub(super) fn latest<'a>(points: &[Numbered<'a>], order: Order) -> LastResults<'a> {
    let mut points = points.to_vec();
    points.sort_by_key(|it| {
        let date = it.point.provenance.date.filter(|_| order == Order::ByDate);
        (date, it.input, it.point.run.as_deref())
    });
    let by_identity = group_by(points, |it| Identity::of(it.point));
    // For each run, its points that were measured again after a change, less those that still stand.
    let mut replaced = HashMap::<_, i64>::new();
    let mut found = Vec::new();
    for measurements in by_identity.values() {
        let runs = measurements.chunk_by(Numbered::is_of_one_run_with);
        let runs: Vec<_> = runs.map(recipes).collect();
        let Some((last, earlier)) = runs.split_last() else {
            continue;
        };
        let medians: Vec<_> = last.iter().map(|repeats| median(repeats)).collect();
        let is_copy = |old: &Numbered| {
            medians
                .iter()
                .any(|new| new.point.has_figures_of(old.point))
        };
        let earlier = earlier.iter().flatten().map(|repeats| median(repeats));
        let earlier: Vec<_> = earlier.filter(|old| !is_copy(old)).collect();
        // The new side of a comparison stands alone, whatever changed.
        let is_rerun = |old: &Numbered| {
            order == Order::ByDate && medians.iter().any(|new| is_unchanged(old.point, new.point))
        };
        for old in earlier.iter().filter(|old| !is_rerun(old)) {
            *replaced.entry(old.run()).or_default() += 1;
        }
        // Which of several recipes an earlier result was of is not known.
        let before = earlier
            .iter()
            .rfind(|old| last.len() == 1 && old.point.is_trusted());
        for (repeats, new) in last.iter().zip(&medians) {
            *replaced.entry(new.run()).or_default() -= 1;
            let latest = Latest {
                index: new.index,
                point: new.point,
                repeats: repeats.iter().map(|it| it.point).collect(),
                before: before.map(|old| old.point),
            };
            found.push((new.run(), latest));
        }
    }
    let mut results = LastResults::default();
    for (run, latest) in found {
        match replaced[&run] > 0 {
            true => results.outdated.push(latest.point),
            false => results.current.push(latest),
        }
    }
    results
}

/// The repeats of each recipe that one run measured at one point, by rising throughput. Doubted
/// results give way to sound ones of their recipe.
fn recipes<'a>(run: &[Numbered<'a>]) -> Vec<Vec<Numbered<'a>>> {
    let by_recipe = group_by(run.iter().copied(), |it| {
        let setup = &it.point.setup;
        (&setup.recipe_fingerprint, &setup.image)
    });
    let mut found = Vec::new();
    for mut repeats in by_recipe.into_values() {
        if repeats.iter().any(|it| it.point.is_trusted()) {
            repeats.retain(|it| it.point.is_trusted());
        }
        let throughput = |it: &Numbered| it.point.main_throughput().unwrap_or(0.0);
        repeats.sort_by(|a, b| throughput(a).total_cmp(&throughput(b)));
        // A search numbers only the second measurement of its winner.
        let are_numbered = repeats
            .iter()
            .any(|it| it.point.provenance.repeat.is_some());
        if are_numbered || repeats.iter().all(|it| it.point.raw_file.is_some()) {
            found.push(repeats);
        } else {
            // InferenceX's records of two recipes may differ in nothing but their figures.
            found.extend(repeats.into_iter().map(|only| vec![only]));
        }
    }
    found
}

/// The lower of the two in the middle, if there are two.
fn median<'a>(repeats: &[Numbered<'a>]) -> Numbered<'a> {
    repeats[(repeats.len() - 1) / 2]
}
