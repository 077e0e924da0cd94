//! One config before and after: its points, its curves and its frontier.

use std::collections::BTreeSet;

use infersweep_measurement::{Doubt, Load};

use super::across::Across;
use super::change::{self, Change, Sample, Samples};
use super::sides::{Curve, Measured};
use crate::group::group_by;
use crate::record::{BETWEEN_RUNS, spread};
use crate::{Frontier, Metric, Setup};

/// How many speeds two frontiers are compared at.
const FRONTIER_STEPS: u32 = 5;
/// The fewest points that are judged together as a curve.
const LEAST_FOR_A_CURVE: usize = 3;
/// The fewest points whose scatter says anything of the noise.
const LEAST_FOR_SCATTER: usize = 5;
/// A quick point lasts a second or less, and differs so many times more between runs.
const QUICK_IS_NOISIER: f64 = 4.0;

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
    /// Whether the new side has a point that the old lacks.
    pub(super) has_new_points: bool,
    /// All its trusted points together, then those of each topology.
    pub(super) groups: Vec<GroupChange>,
    /// Throughput per GPU, or in total where a side's GPUs are unknown.
    pub(super) throughput_metric: Metric,
    /// What the old and the new side have for the labels that they were compared across.
    pub(super) across: [String; 2],
}

/// Several points together.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct GroupChange {
    /// `None` for the whole config.
    pub topology: Option<String>,
    pub points: usize,
    pub figures: Vec<FigureChange>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct FigureChange {
    pub metric: Metric,
    /// Of the inverse, if less is better.
    pub change: Change,
    /// How much the config's points differ in this change, where that stands in for repeats.
    pub scatter: f64,
}

/// One point, before and after.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PointChange {
    /// Its topology and params, for people.
    pub topology: String,
    /// Its concurrency.
    pub conc: u32,
    /// Tokens per second and GPU, or in total where a side's GPUs are unknown.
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
    /// Its concurrency and rate, in words.
    pub(super) load: String,
    pub(super) figures: Vec<FigureChange>,
    /// The relative change of the TTFT. It is not judged, since it swings between equal runs.
    pub(super) ttft: Option<f64>,
    pub(super) old: SideNotes,
    pub(super) new: SideNotes,
    /// Whether both sides hold copies of one measurement.
    pub(super) is_one_measurement: bool,
}

/// What one side's figures for a point rest on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SideNotes {
    pub doubts: BTreeSet<Doubt>,
    /// Whether it stalled once, and was measured again.
    pub remeasured: bool,
    /// Its repeats, its origin and its rate, in words.
    pub notes: Vec<String>,
}

/// The metrics that are judged, with throughput first.
pub(super) fn compared_metrics(throughput: Metric) -> Vec<Metric> {
    let others = Metric::listed().filter(|metric| metric.quantity.compared);
    [throughput].into_iter().chain(others).collect()
}

/// A point that both sides have.
struct Pair<'a> {
    old: &'a Measured<'a>,
    new: &'a Measured<'a>,
    topology: String,
    /// For each metric that is compared.
    samples: Vec<Option<Samples>>,
}

impl Pair<'_> {
    fn is_trusted(&self) -> bool {
        self.old.doubts().is_empty() && self.new.doubts().is_empty()
    }

    fn ttft_change(&self) -> Option<f64> {
        let [old, new] = [self.old, self.new].map(|side| side.samples(Metric::TTFT));
        // The samples are inverses.
        (!old.is_empty() && !new.is_empty())
            .then(|| change::geometric_mean(&old) / change::geometric_mean(&new) - 1.0)
    }

    fn is_one_measurement(&self) -> bool {
        let (old, new) = (&self.old.repeats, &self.new.repeats);
        old.len() == new.len() && old.iter().zip(new).all(|(a, b)| a.has_figures_of(b))
    }
}

/// The metrics that the points of one config are compared by, and how much they differ by chance.
struct NoiseLevels {
    metrics: Vec<Metric>,
    /// For each metric.
    scatters: Vec<f64>,
    between_runs: f64,
}

fn samples_at<'a>(pairs: &[&'a Pair], place: usize) -> Vec<&'a Samples> {
    let samples = pairs.iter().map(|pair| pair.samples[place].as_ref());
    samples.flatten().collect()
}

impl CurveChange {
    pub(super) fn between<'a>(old: &Curve<'a>, new: &Curve<'a>, across: &Across) -> Option<Self> {
        let mut all = old.values().chain(new.values());
        let throughput_metric = Metric::throughput(all.all(|it| it.point.gpus().is_some()));
        let metrics = compared_metrics(throughput_metric);
        let mut pairs: Vec<_> = (old.iter())
            .filter_map(|(key, old)| Some(pair(old, new.get(key)?, &metrics)))
            .collect();
        pairs.sort_by_key(|it| (it.new.point.gpus(), it.topology.clone(), it.new.point.conc));
        // A point that was not measured again would pull a curve's change towards zero.
        let measured_anew = |pair: &&Pair| pair.is_trusted() && !pair.is_one_measurement();
        let trusted: Vec<_> = pairs.iter().filter(measured_anew).collect();
        let setup = |curve: &Curve| Some(curve.first()?.1.point.setup.clone());
        let (old_setup, new_setup) = (setup(old)?, setup(new)?);
        let between_runs = match new_setup.marks.quick {
            true => BETWEEN_RUNS * QUICK_IS_NOISIER,
            false => BETWEEN_RUNS,
        };
        let scatter = |place| {
            let samples = samples_at(&trusted, place);
            (samples.len() >= LEAST_FOR_SCATTER).then(|| change::scatter(&samples, between_runs))
        };
        let noise = NoiseLevels {
            scatters: (0..metrics.len())
                .map(|it| scatter(it).unwrap_or(0.0))
                .collect(),
            metrics,
            between_runs,
        };

        let topologies = group_by(trusted.iter().copied(), |pair| &pair.topology);
        let mut groups = Vec::from_iter(noise.group(None, &trusted));
        if topologies.len() > 1 {
            let each = topologies.into_iter();
            groups.extend(each.filter_map(|(name, pairs)| noise.group(Some(name), &pairs)));
        }
        let frontiers = [old, new].map(|curve| frontier(curve, throughput_metric));
        Some(Self {
            across: [&old_setup, &new_setup].map(|setup| across.values(setup)),
            old: old_setup,
            new: new_setup,
            points: pairs.iter().filter_map(|it| noise.point(it)).collect(),
            frontier: noise.at_equal_interactivity(&frontiers).unwrap_or_default(),
            same_points: pairs.len() == old.len() && pairs.len() == new.len(),
            has_new_points: pairs.len() < new.len(),
            groups,
            throughput_metric,
        })
    }

    /// The change of throughput at each speed of the frontier.
    pub(super) fn frontier_figures(&self) -> impl Iterator<Item = (f64, FigureChange)> {
        self.frontier.iter().map(|&(speed, change)| {
            let figure = FigureChange {
                metric: self.throughput_metric,
                change,
                scatter: 0.0,
            };
            (speed, figure)
        })
    }
}

fn pair<'a>(old: &'a Measured<'a>, new: &'a Measured<'a>, metrics: &[Metric]) -> Pair<'a> {
    let samples = |metric: &Metric| {
        let (old, new) = (old.samples(*metric), new.samples(*metric));
        (!old.is_empty() && !new.is_empty()).then_some(Samples { old, new })
    };
    let (before, after) = (old.point.setup.deployment(), new.point.setup.deployment());
    Pair {
        old,
        new,
        topology: match before == after {
            true => after,
            false => format!("{before} → {after}"),
        },
        samples: metrics.iter().map(samples).collect(),
    }
}

impl NoiseLevels {
    /// The deviation of one run of a point. Scatter is that of a difference of two.
    fn deviation(&self, place: usize) -> f64 {
        self.between_runs.max(self.scatters[place] / 2_f64.sqrt())
    }

    fn point(&self, pair: &Pair) -> Option<PointChange> {
        let figure = |(place, metric): (usize, &Metric)| {
            let samples = pair.samples[place].as_ref()?;
            Some(FigureChange {
                metric: *metric,
                change: Change::of_point(samples, self.deviation(place)),
                scatter: if samples.are_repeated() {
                    0.0
                } else {
                    self.scatters[place]
                },
            })
        };
        let figures: Vec<_> = self.metrics.iter().enumerate().filter_map(figure).collect();
        let change = |metric| Some(figures.iter().find(|it| it.metric == metric)?.change);
        let (old, new) = (side_notes(pair.old), side_notes(pair.new));
        let either = |doubt| old.doubts.contains(&doubt) || new.doubts.contains(&doubt);
        let shape = |load: Load| (load.request_rate, load.range_ratio);
        let loads = pair.old.load().zip(pair.new.load());
        Some(PointChange {
            topology: pair.topology.clone(),
            conc: pair.new.point.conc,
            throughput: change(self.metrics[0])?,
            interactivity: change(Metric::INTERACTIVITY),
            pace: change(Metric::LATENCY),
            client_bound: either(Doubt::ClientBound),
            lengths_off: either(Doubt::LengthsOff),
            other_load: loads.is_some_and(|(old, new)| shape(old) != shape(new)),
            best_of_several: pair.old.recipes.max(pair.new.recipes) > 1,
            load: pair.new.point.load_in_words(),
            is_one_measurement: pair.is_one_measurement(),
            ttft: pair.ttft_change(),
            figures,
            old,
            new,
        })
    }

    fn group(&self, topology: Option<&String>, pairs: &[&Pair]) -> Option<GroupChange> {
        let figure = |(place, metric): (usize, &Metric)| {
            let samples = samples_at(pairs, place);
            let scatter = self.scatters[place].max(change::scatter(&samples, self.between_runs));
            (samples.len() >= LEAST_FOR_A_CURVE).then(|| FigureChange {
                metric: *metric,
                change: Change::of_curve(&samples, self.between_runs, scatter),
                scatter: 0.0,
            })
        };
        let figures: Vec<_> = self.metrics.iter().enumerate().filter_map(figure).collect();
        (!figures.is_empty()).then(|| GroupChange {
            topology: topology.cloned(),
            points: pairs.len(),
            figures,
        })
    }

    /// At speeds spaced evenly on a logarithmic scale, as sweeps are. Each has the noise of a point.
    fn at_equal_interactivity(&self, [old, new]: &[Frontier; 2]) -> Option<Vec<(f64, Change)>> {
        let (a, b) = (old.range()?, new.range()?);
        let (low, high) = Some((a.0.max(b.0), a.1.min(b.1))).filter(|(low, high)| low < high)?;
        let at = |step: u32| {
            let share = f64::from(step) / f64::from(FRONTIER_STEPS - 1);
            let speed = (low * (high / low).powf(share)).clamp(low, high);
            let side = |frontier: &Frontier| {
                Some(vec![Sample {
                    value: frontier.at(speed)?,
                    noise_within_run: None,
                }])
            };
            let (old, new) = (side(old)?, side(new)?);
            Some((
                speed,
                Change::of_point(&Samples { old, new }, self.deviation(0)),
            ))
        };
        (0..FRONTIER_STEPS).map(at).collect()
    }
}

fn side_notes(measured: &Measured) -> SideNotes {
    let reused = measured.repeats.iter().flat_map(|it| &it.provenance.reused);
    let mut notes: Vec<_> = reused.map(ToString::to_string).collect();
    notes.dedup();
    let runs = measured.repeats.len();
    let spread = spread(&measured.repeats);
    notes.extend(spread.map(|share| format!("{runs} runs, spread {:.1}%", share * 100.0)));
    notes.extend(measured.point.pace());
    let remeasured = measured.repeats.iter().any(|it| it.audit.remeasured);
    notes.extend(remeasured.then(|| "measured again after a stall".into()));
    SideNotes {
        doubts: measured.doubts(),
        remeasured,
        notes,
    }
}

fn frontier(curve: &Curve, throughput: Metric) -> Frontier {
    let trusted = curve.values().filter(|it| it.doubts().is_empty());
    Frontier::of(trusted.map(|measured| {
        let typical = |metric| change::geometric_mean(&measured.samples(metric));
        (typical(Metric::INTERACTIVITY), typical(throughput))
    }))
}
