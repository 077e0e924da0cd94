//! Which points of the two sides are measurements of the same thing.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use infersweep_measurement::{Doubt, Load};

use super::across::Across;
use super::change::Sample;
use crate::record::Lengths;
use crate::{Layout, Marks, Metric, Point, Report, Workload};

#[derive(PartialEq, Eq, Hash)]
pub(super) struct CurveKey<'a> {
    config: Option<&'a str>,
    labels: [Option<String>; 5],
    disagg: Option<bool>,
    lengths: Option<(u32, u32)>,
    marks: Marks,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct PointKey<'a> {
    layout: Option<&'a Layout>,
    /// How a replay offloads its KV cache. Fixed lengths are in the curve's key.
    replay: Option<&'a Workload>,
    params: Vec<String>,
    conc: u32,
    /// The bits of the request rate, where it tells points apart.
    rate: Option<u64>,
}

pub(super) type Curve<'a> = IndexMap<PointKey<'a>, Measured<'a>>;
pub(super) type Side<'a> = IndexMap<CurveKey<'a>, Curve<'a>>;

/// The usable points of the old and the new report, under keys that are equal where they match.
pub(super) fn sides<'a>(reports: [&'a Report; 2], across: &Across) -> [Side<'a>; 2] {
    let [old, new] = reports.map(|report| -> HashSet<&str> {
        let points = report.points().iter();
        points.filter_map(|it| it.setup.config.as_deref()).collect()
    });
    // A key that only one side has, renamed or not recorded, is matched by its labels.
    let shared = &old & &new;
    let [old, new] = reports.map(|report| -> IndexSet<String> {
        let points = report.points().iter();
        points.map(|point| across.values(&point.setup)).collect()
    });
    // One run may hold both engines. Its first is then the old side, and its second the new.
    let holds_both = old.len() == 2 && old == new;
    let has_rates = reports.into_iter().any(|report| {
        let rates = report.points().iter().map(|it| it.rate().map(f64::to_bits));
        rates.collect::<HashSet<_>>().len() > 1
    });
    // SGLang's raw result may not say which model it is of.
    let mut all_points = reports.into_iter().flat_map(Report::points);
    let lacks_model = all_points.any(|point| point.setup.model_prefix.is_empty());
    let ignores = |label: &str| across.has(label) || (label == "model" && lacks_model);
    let mut lengths = Lengths::default();
    [0, 1].map(|side| {
        let mut all = IndexMap::<_, IndexMap<_, Vec<_>>>::new();
        for (point, input) in reports[side].points_by_input() {
            let setup = &point.setup;
            if !point.is_usable() || (holds_both && across.values(setup) != old[side]) {
                continue;
            }
            let curve = CurveKey {
                config: (setup.config.as_deref())
                    .filter(|config| across.is_empty() && shared.contains(config)),
                labels: setup
                    .labels()
                    .map(|(label, value)| (!ignores(label)).then_some(value)),
                disagg: (!across.has("topology")).then_some(setup.disagg),
                lengths: lengths.of(point),
                marks: setup.marks,
            };
            let key = PointKey {
                layout: across.keeps_topology().then_some(&setup.layout),
                replay: setup.workload.is_agentic().then_some(&setup.workload),
                params: across.other_params(&setup.params),
                conc: point.conc,
                rate: point
                    .rate()
                    .filter(|_| has_rates || point.conc == 0)
                    .map(f64::to_bits),
            };
            let curve = all.entry(curve).or_default();
            curve.entry(key).or_default().push((point, input));
        }
        let measured = |points: IndexMap<_, _>| -> Curve {
            let points = points.into_iter();
            points.map(|(key, all)| (key, Measured::of(all))).collect()
        };
        let curves = all.into_iter();
        curves
            .map(|(key, points)| (key, measured(points)))
            .collect()
    })
}

/// Every measurement of one point on one side.
pub(super) struct Measured<'a> {
    /// The first of `repeats`.
    pub point: &'a Point,
    /// Of the best recipe: one from each input and repeat.
    pub repeats: Vec<&'a Point>,
    pub recipes: usize,
}

impl<'a> Measured<'a> {
    /// `points` are with their inputs, and not empty.
    fn of(mut points: Vec<(&'a Point, usize)>) -> Self {
        let any = points[0].0;
        // An input with a history counts as its latest run.
        let mut latest = HashMap::new();
        for (point, input) in &points {
            let run = latest.entry((*input, point.provenance.repeat)).or_default();
            *run = (point.day(), point.run.as_deref()).max(*run);
        }
        points.retain(|(point, input)| {
            (point.day(), point.run.as_deref()) == latest[&(*input, point.provenance.repeat)]
        });
        if points.iter().any(|(point, _)| point.is_trusted()) {
            points.retain(|(point, _)| point.is_trusted());
        }
        // Two records of one input and repeat are of different recipes, even if nothing says so.
        // Two raw results are repeats.
        let mut seen = HashMap::<_, usize>::new();
        let mut recipes = IndexMap::<_, Vec<&Point>>::new();
        for (point, input) in points {
            let setup = &point.setup;
            let recipe = (&setup.recipe_fingerprint, &setup.image, setup.deployment());
            let run = (recipe.clone(), input, point.provenance.repeat);
            let nth = seen.entry(run).and_modify(|nth| *nth += 1).or_default();
            let nth = if point.raw_file.is_some() { 0 } else { *nth };
            let repeats = recipes.entry((recipe, nth)).or_default();
            // A copy, as of a reused point, says nothing of the noise.
            if !repeats.iter().any(|other| other.has_figures_of(point)) {
                repeats.push(point);
            }
        }
        let mean = |repeats: &[&Point]| {
            let throughputs = repeats.iter().filter_map(|point| point.main_throughput());
            throughputs.sum::<f64>() / repeats.len() as f64
        };
        let count = recipes.len();
        let best = (recipes.into_values()).max_by(|a, b| mean(a).total_cmp(&mean(b)));
        let repeats = best.unwrap_or_default();
        Self {
            point: repeats.first().copied().unwrap_or(any),
            repeats,
            recipes: count,
        }
    }

    pub fn doubts(&self) -> BTreeSet<Doubt> {
        let audits = self.repeats.iter().map(|point| &point.audit);
        audits.flat_map(|audit| &audit.doubts).copied().collect()
    }

    pub fn load(&self) -> Option<Load> {
        self.point.audit.load
    }

    /// A metric of which less is better is inverted.
    pub fn samples(&self, metric: Metric) -> Vec<Sample> {
        let sample = |point: &&Point| {
            let figure = point.figure(metric).filter(|figure| *figure > 0.0)?;
            Some(Sample {
                value: if metric.more_is_better() {
                    figure
                } else {
                    figure.recip()
                },
                noise_within_run: (metric.quantity.noise)(&point.audit.noise),
            })
        };
        self.repeats.iter().filter_map(sample).collect()
    }
}
