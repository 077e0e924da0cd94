//! A config's results over the days, and its lasting steps.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use indexmap::IndexMap;
use jiff::civil::Date;

use super::latest::{Identity, Numbered};
use super::sections::Series;
use super::steps::{LEAST_STEP, stretches};
use crate::Point;
use crate::group::group_by;
use crate::record::median;

/// How often the levels of the days and those of the points are fitted in turn.
const ROUNDS: usize = 3;

/// What became of a curve's throughput.
#[derive(Default)]
pub(super) struct History<'a> {
    /// For each day with a sound result, the change since the first such day.
    pub days: Vec<(Date, f64)>,
    /// The doubted results, on the same scale.
    pub doubted: Vec<Doubted<'a>>,
    pub steps: Vec<Step>,
}

pub(super) struct Doubted<'a> {
    pub day: Date,
    pub change: f64,
    pub point: &'a Point,
}

/// A lasting change of throughput.
pub(super) struct Step {
    /// The first day that has it.
    pub day: Date,
    pub change: f64,
    /// The places in the report of the first results that show it.
    pub points: Vec<usize>,
    /// The topologies that moved, unless all did.
    pub topologies: Vec<String>,
    /// What the records say was different: `image a → b`.
    pub causes: Vec<String>,
}

/// The sound results of one point, by day.
struct Track<'a> {
    topology: String,
    days: BTreeMap<Date, Vec<Numbered<'a>>>,
}

fn logarithm(point: &Point) -> Option<f64> {
    Some(point.main_throughput()?.ln())
}

impl Track<'_> {
    fn on(&self, day: Date) -> Option<f64> {
        median(
            self.days
                .get(&day)?
                .iter()
                .filter_map(|it| logarithm(it.point)),
        )
    }

    fn during(&self, days: &RangeInclusive<Date>) -> Option<f64> {
        median(
            self.days
                .range(days.clone())
                .filter_map(|(day, _)| self.on(*day)),
        )
    }

    /// How far it lies above `levels`.
    fn offset(&self, levels: &BTreeMap<Date, f64>) -> Option<f64> {
        median(
            self.days
                .keys()
                .filter_map(|day| Some(self.on(*day)? - levels.get(day)?)),
        )
    }
}

/// One level for each day, such that a result is about its point's offset plus its day's level
/// (Tukey's median polish). Days may lack points.
fn levels(tracks: &[&Track]) -> BTreeMap<Date, f64> {
    let days: BTreeSet<_> = tracks
        .iter()
        .flat_map(|it| it.days.keys())
        .copied()
        .collect();
    let (mut levels, mut offsets) = (BTreeMap::new(), vec![None; tracks.len()]);
    for _ in 0..ROUNDS {
        let mut level = 0.0;
        for &day in &days {
            let known = tracks.iter().zip(&offsets);
            let residuals = known
                .filter_map(|(track, offset): (_, &Option<f64>)| Some(track.on(day)? - (*offset)?));
            level = median(residuals).unwrap_or(level);
            levels.insert(day, level);
            for (track, offset) in tracks.iter().zip(&mut offsets) {
                *offset = offset.or(track.on(day).map(|value| value - level));
            }
        }
        offsets = tracks.iter().map(|track| track.offset(&levels)).collect();
    }
    levels
}

/// The days on either side of a step.
struct Sides {
    before: RangeInclusive<Date>,
    after: RangeInclusive<Date>,
}

fn sides_of_steps(tracks: &[&Track]) -> Vec<Sides> {
    let (days, levels): (Vec<_>, Vec<_>) = levels(tracks).into_iter().unzip();
    let results: usize = tracks.iter().map(|track| track.days.len()).sum();
    let points_a_day = results.div_ceil(days.len().max(1));
    let span = |nights: &Range<usize>| days[nights.start]..=days[nights.end - 1];
    let sides = |pair: &[Range<usize>]| Sides {
        before: span(&pair[0]),
        after: span(&pair[1]),
    };
    stretches(&levels, points_a_day)
        .windows(2)
        .map(sides)
        .collect()
}

impl Sides {
    fn change(&self, tracks: &[&Track]) -> Option<f64> {
        let each = |track: &&Track| Some(track.during(&self.after)? - track.during(&self.before)?);
        median(tracks.iter().filter_map(each))
    }

    /// The step in those of `topologies` that moved with `tracks`.
    fn step(&self, tracks: &[&Track], topologies: &IndexMap<&str, Vec<&Track>>) -> Option<Step> {
        let direction = self.change(tracks)?.signum();
        let measured = topologies
            .iter()
            .filter_map(|(name, its)| Some((*name, its, self.change(its)?)));
        let (moved, still): (Vec<_>, Vec<_>) =
            measured.partition(|(.., change)| change * direction > LEAST_STEP / 2.0);
        let tracks: Vec<_> = moved
            .iter()
            .flat_map(|(_, its, _)| its.iter().copied())
            .collect();
        let change = self.change(&tracks).filter(|it| it.abs() >= LEAST_STEP)?;
        let (mut points, mut causes) = (Vec::new(), BTreeSet::new());
        for track in tracks {
            let old = track.days.range(self.before.clone()).next_back();
            if let Some(((_, old), (_, new))) = old.zip(track.days.range(self.after.clone()).next())
            {
                points.extend(new.iter().map(|it| it.index));
                causes.extend(differences(old[0].point, new[0].point));
            }
        }
        points.sort_unstable();
        let names = moved.iter().filter(|_| !still.is_empty());
        Some(Step {
            day: *self.after.start(),
            change: change.exp_m1(),
            points,
            topologies: names.map(|(name, ..)| (*name).to_owned()).collect(),
            causes: causes.into_iter().collect(),
        })
    }
}

fn differences(old: &Point, new: &Point) -> Vec<String> {
    let facts = |point: &Point| {
        let version = point.provenance.engine_version.clone();
        [
            ("image", point.setup.image.clone()),
            ("engine version", version.unwrap_or_default()),
            ("model", point.setup.model.clone()),
            ("params", point.setup.params_in_words()),
        ]
    };
    let pairs = facts(old).into_iter().zip(facts(new));
    let known =
        pairs.filter(|((_, old), (_, new))| old != new && !old.is_empty() && !new.is_empty());
    known
        .map(|((what, old), (_, new))| format!("{what} {old} → {new}"))
        .collect()
}

impl<'a> Series<'a> {
    /// Empty unless some point was measured on several days.
    pub fn history(&self) -> History<'a> {
        let mut by_point = IndexMap::new();
        for numbered @ Numbered { point, .. } in &self.all {
            if let Some(day) = point.day().filter(|_| point.is_trusted()) {
                let track = by_point
                    .entry(Identity::of(point))
                    .or_insert_with(|| Track {
                        topology: point.setup.topology(),
                        days: BTreeMap::new(),
                    });
                track.days.entry(day).or_default().push(*numbered);
            }
        }
        let tracks: Vec<_> = by_point.values().filter(|it| it.days.len() > 1).collect();
        let levels = levels(&tracks);
        let Some(&first) = levels.values().next() else {
            return History::default();
        };
        let doubted = self.all.iter().filter(|it| !it.point.is_trusted());
        let doubted = doubted.filter_map(|&Numbered { point, .. }| {
            let day = point.day()?;
            let offset = by_point
                .get(&Identity::of(point))
                .and_then(|it| it.offset(&levels));
            let own = logarithm(point)
                .zip(offset)
                .map(|(value, offset)| value - offset);
            let level = own.or(levels.get(&day).copied()).unwrap_or(first);
            let change = (level - first).exp_m1();
            Some(Doubted { day, change, point })
        });
        History {
            days: levels
                .iter()
                .map(|(day, level)| (*day, (level - first).exp_m1()))
                .collect(),
            doubted: doubted.collect(),
            steps: steps(&tracks),
        }
    }
}

/// Those of the whole config, then those that only one topology has.
fn steps(tracks: &[&Track]) -> Vec<Step> {
    let topologies = group_by(tracks.iter().copied(), |track| track.topology.as_str());
    let mut steps = Vec::<Step>::new();
    let each = topologies.values().filter(|_| topologies.len() > 1);
    for group in [tracks].into_iter().chain(each.map(Vec::as_slice)) {
        let known = steps.len();
        for sides in sides_of_steps(group) {
            let Some(step) = sides.step(group, &topologies) else {
                continue;
            };
            // Fewer points may date the same step a night or two apart.
            let is_known = steps[..known].iter().any(|other| {
                let is_near = sides.before.start() < &other.day && &other.day <= sides.after.end();
                let has_group =
                    other.topologies.is_empty() || other.topologies.contains(&group[0].topology);
                is_near && has_group && other.change * step.change > 0.0
            });
            steps.extend((!is_known).then_some(step));
        }
    }
    steps.sort_by_key(|step| step.day);
    steps
}
