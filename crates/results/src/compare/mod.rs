//! Two sets of results side by side: did the change make it worse?

mod change;
mod evals;
mod render;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

pub use change::Change;
pub use evals::{EvalChange, Flips};

use crate::record::{LoadShape, Noise};
use crate::{Doubt, Frontier, JudgedEval, Layout, Marks, Point, Report, Setup, Workload, prices};
use change::Samples;

/// How many speeds two frontiers are compared at.
const FRONTIER_STEPS: u32 = 5;

/// What differs between an old and a new [`Report`].
///
/// Points are matched by model, GPU kind, framework, precision, speculation, load, topology and
/// concurrency, whatever their images. Simulated or quick results match only their like.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The curves that both sides have.
    pub curves: Vec<CurveChange>,
    /// The evals that both sides have.
    pub evals: Vec<EvalChange>,
    /// Points that the old side has and the new lacks.
    pub lost_points: Vec<Point>,
    /// Points that only the new side has.
    pub new_points: Vec<Point>,
    /// Evals that the old side has and the new lacks.
    pub lost_evals: Vec<JudgedEval>,
    /// The new side's jobs and points that failed or did not finish.
    pub new_failures: usize,
}

/// One config under one load, before and after.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CurveChange {
    /// The set-up of one of its old points.
    pub old: Setup,
    /// The set-up of one of its new points.
    pub new: Setup,
    /// The points that both sides have.
    pub points: Vec<PointChange>,
    /// Throughput per GPU at equal interactivity, over the range that both frontiers cover.
    pub frontier: Vec<(f64, Change)>,
    /// Whether both sides have just the same points.
    pub same_points: bool,
}

/// One point, before and after.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PointChange {
    /// Its topology, for people.
    pub topology: String,
    /// Its concurrency.
    pub conc: u32,
    /// Tokens per second and GPU.
    pub throughput: Change,
    /// Tokens per second and user.
    pub interactivity: Option<Change>,
    /// One over the median time to the last token, which a longer wait for the first one lowers too.
    pub pace: Option<Change>,
    /// Whether the client was the bottleneck on either side.
    pub client_bound: bool,
    /// Whether either side ran other lengths than it is labelled with.
    pub lengths_off: bool,
    /// Whether the sides differ in their request rate, or in the spread of their lengths.
    pub other_load: bool,
    /// Whether a side has several recipes at this point, of which the fastest was taken.
    pub best_of_several: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct CurveKey<'a> {
    config: Option<&'a str>,
    labels: [&'a str; 4],
    gpu: String,
    disagg: bool,
    lengths: Option<(u32, u32)>,
    marks: Marks,
}

type PointKey<'a> = (&'a Layout, &'a Workload, u32);

/// Every measurement of one point on one side.
struct Measured<'a> {
    /// Of the best recipe, one from each input.
    repeats: Vec<&'a Point>,
    recipes: usize,
}

type Curve<'a> = IndexMap<PointKey<'a>, Measured<'a>>;

impl Comparison {
    /// Compares `new` with `old`. Where a report was read from several inputs, they are taken for
    /// repeated runs.
    pub fn between(old: &Report, new: &Report) -> Self {
        let configs = |report: &Report| -> HashSet<String> {
            report
                .points()
                .iter()
                .filter_map(|point| point.setup.config.clone())
                .collect()
        };
        // A key that only one side has, renamed or not recorded, is matched by its labels.
        let shared = &configs(old) & &configs(new);
        let (before, after) = (curves(old, &shared), curves(new, &shared));
        let (evals, lost_evals) = evals::pair(old.evals(), new.evals());
        Self {
            curves: before
                .iter()
                .filter_map(|(key, old)| CurveChange::between(old, after.get(key)?))
                .collect(),
            evals,
            lost_points: only_in(&before, &after),
            new_points: only_in(&after, &before),
            lost_evals,
            new_failures: new.gaps().len()
                + new
                    .points()
                    .iter()
                    .filter(|point| !point.is_usable())
                    .count(),
        }
    }

    /// Whether the sides have no point, stretch of frontier or eval in common.
    pub fn is_empty(&self) -> bool {
        self.evals.is_empty()
            && self
                .curves
                .iter()
                .all(|curve| curve.points.is_empty() && curve.frontier.is_empty())
    }
}

fn curves<'a>(report: &'a Report, shared: &HashSet<String>) -> IndexMap<CurveKey<'a>, Curve<'a>> {
    let mut all = IndexMap::<_, IndexMap<_, Vec<_>>>::new();
    for (point, input) in report
        .points_by_input()
        .filter(|(point, _)| point.is_usable())
    {
        let setup = &point.setup;
        let key = CurveKey {
            config: setup
                .config
                .as_deref()
                .filter(|config| shared.contains(*config)),
            labels: [
                &setup.model_prefix,
                &setup.framework,
                &setup.precision,
                &setup.spec_decoding,
            ]
            .map(String::as_str),
            gpu: prices::kind(&setup.hardware),
            disagg: setup.disagg,
            lengths: setup.workload.lengths(),
            marks: setup.marks,
        };
        all.entry(key)
            .or_default()
            .entry((&setup.layout, &setup.workload, point.conc))
            .or_default()
            .push((point, input));
    }
    let curve = |points: IndexMap<_, _>| {
        points
            .into_iter()
            .map(|(key, all)| (key, Measured::of(all)))
            .collect()
    };
    all.into_iter()
        .map(|(key, points)| (key, curve(points)))
        .collect()
}

fn only_in<'a>(
    these: &IndexMap<CurveKey<'a>, Curve<'a>>,
    those: &IndexMap<CurveKey<'a>, Curve<'a>>,
) -> Vec<Point> {
    let points = these.iter().flat_map(|(key, curve)| {
        curve.iter().filter(|(point, _)| {
            those
                .get(key)
                .is_none_or(|other| !other.contains_key(*point))
        })
    });
    points
        .filter_map(|(_, measured)| measured.repeats.first().copied().cloned())
        .collect()
}

impl<'a> Measured<'a> {
    fn has(&self, doubt: Doubt) -> bool {
        self.repeats
            .iter()
            .any(|point| point.doubts.contains(&doubt))
    }

    fn shape(&self) -> Option<LoadShape> {
        self.repeats.first()?.shape
    }

    /// Two records in one input are of different recipes, even if nothing in them says so.
    fn of(points: Vec<(&'a Point, usize)>) -> Self {
        let (mut seen, mut recipes) = (HashMap::<_, usize>::new(), IndexMap::<_, Vec<_>>::new());
        for (point, input) in points {
            let recipe = (&point.setup.recipe_fingerprint, &point.setup.image);
            let nth = seen
                .entry((recipe, input))
                .and_modify(|nth| *nth += 1)
                .or_default();
            recipes.entry((recipe, *nth)).or_default().push(point);
        }
        let mean = |repeats: &[&Point]| {
            repeats
                .iter()
                .filter_map(|point| point.throughput)
                .sum::<f64>()
                / repeats.len() as f64
        };
        let count = recipes.len();
        let best = recipes
            .into_values()
            .max_by(|a, b| mean(a).total_cmp(&mean(b)));
        Self {
            repeats: best.unwrap_or_default(),
            recipes: count,
        }
    }

    fn samples(&self, of: fn(&Point) -> (Option<f64>, Option<Noise>)) -> Samples {
        self.repeats
            .iter()
            .map(|point| of(point))
            .filter_map(|(figure, noise)| Some((figure?, noise)))
            .collect()
    }

    fn throughput(&self) -> Samples {
        self.samples(|point| (point.throughput, point.throughput_noise))
    }

    fn pace(&self) -> Samples {
        self.samples(|point| (point.latency.map(f64::recip), point.latency_noise))
    }

    fn interactivity(&self) -> Samples {
        self.samples(|point| (point.interactivity, point.interactivity_noise))
    }
}

impl CurveChange {
    fn figures(&self) -> impl Iterator<Item = Change> {
        self.points
            .iter()
            .flat_map(|point| [Some(point.throughput), point.interactivity])
            .flatten()
    }

    fn between<'a>(old: &Curve<'a>, new: &Curve<'a>) -> Option<Self> {
        let setup = |curve: &Curve| Some(curve.first()?.1.repeats.first()?.setup.clone());
        let mut shared: Vec<_> = old
            .iter()
            .filter_map(|(key, old)| Some((key, old, new.get(key)?)))
            .collect();
        shared.sort_by_cached_key(|((layout, _, conc), ..)| {
            (layout.gpus(), layout.to_string(), *conc)
        });
        Some(Self {
            old: setup(old)?,
            new: setup(new)?,
            points: shared
                .iter()
                .filter_map(|(_, old, new)| PointChange::between(old, new))
                .collect(),
            frontier: at_equal_interactivity(&frontier(old), &frontier(new)).unwrap_or_default(),
            same_points: shared.len() == old.len() && shared.len() == new.len(),
        })
    }
}

impl PointChange {
    fn between(old: &Measured, new: &Measured) -> Option<Self> {
        let point = new.repeats.first()?;
        Some(Self {
            topology: point.setup.topology(),
            conc: point.conc,
            throughput: Change::between(&old.throughput(), &new.throughput())?,
            interactivity: Change::between(&old.interactivity(), &new.interactivity()),
            pace: Change::between(&old.pace(), &new.pace()),
            lengths_off: old.has(Doubt::LengthsOff) || new.has(Doubt::LengthsOff),
            client_bound: old.has(Doubt::ClientBound) || new.has(Doubt::ClientBound),
            other_load: old.shape().zip(new.shape()).is_some_and(|(a, b)| a != b),
            best_of_several: old.recipes.max(new.recipes) > 1,
        })
    }
}

fn frontier(curve: &Curve) -> Frontier {
    let typical = |samples: Samples| Some(change::estimate(&samples)?.0);
    Frontier::of(curve.values().filter_map(|measured| {
        typical(measured.interactivity()).zip(typical(measured.throughput()))
    }))
}

/// At speeds spaced evenly on a logarithmic scale, as sweeps are.
fn at_equal_interactivity(old: &Frontier, new: &Frontier) -> Option<Vec<(f64, Change)>> {
    let (a, b) = (old.range()?, new.range()?);
    let (low, high) = Some((a.0.max(b.0), a.1.min(b.1))).filter(|(low, high)| low < high)?;
    let at = |step: u32| {
        let speed = (low * (high / low).powf(f64::from(step) / f64::from(FRONTIER_STEPS - 1)))
            .clamp(low, high);
        Some((
            speed,
            Change {
                old: old.at(speed)?,
                new: new.at(speed)?,
                interval: None,
            },
        ))
    };
    (0..FRONTIER_STEPS).map(at).collect()
}
