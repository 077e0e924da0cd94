//! Which points may share a plot, and which a curve.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use super::latest::{Identity, LastResults, Latest, Numbered, Order, latest};
use super::prediction::Prediction;
use super::results::Report;
use crate::group::group_by;
use crate::record::Lengths;
use crate::setup::with_params;
use crate::table::figure;
use crate::{Frontier, Marks, Metric, Point, Setup};

/// With so many days that each have one set of params, the params are a config's history.
const DAYS_OF_A_HISTORY: usize = 3;

/// The points of one model under one load. Simulated, quick and real ones are kept apart.
pub(super) struct Section<'a> {
    pub model: &'a str,
    pub lengths: Option<(u32, u32)>,
    pub marks: Marks,
    pub series: Vec<Series<'a>>,
}

/// The points of one config with one set of params.
pub(super) struct Series<'a> {
    pub config: String,
    /// The config with its params.
    pub name: String,
    /// That of one of its points.
    pub setup: &'a Setup,
    /// The latest results, by GPUs, topology and load.
    pub points: Vec<Latest<'a>>,
    /// The results of an earlier image, version or recipe that were not measured again.
    pub outdated: Vec<&'a Point>,
    /// Every measurement, in the order of the report.
    pub all: Vec<Numbered<'a>>,
    pub predictions: Vec<&'a Prediction>,
}

impl Section<'_> {
    pub fn lengths(&self) -> String {
        let Some((isl, osl)) = self.lengths else {
            return "agentic traces".into();
        };
        if isl == 0 {
            return "prompts from a file".into();
        }
        let are_means = self.points().any(|point| point.raw_file.is_some());
        let about = if are_means { "about " } else { "" };
        format!("{about}{} tokens in, {} out", whole(isl), whole(osl))
    }

    /// The lengths, and the marks if there are any.
    pub fn load(&self) -> String {
        self.marks.beside(self.lengths())
    }

    pub fn title(&self) -> String {
        match self.model {
            "" => self.load(),
            model => format!("{model}, {}", self.load()),
        }
    }

    /// The latest results.
    pub fn points(&self) -> impl Iterator<Item = &Point> {
        let points = self.series.iter().flat_map(|series| &series.points);
        points.map(|latest| latest.point)
    }

    /// Throughput for each GPU, unless the GPUs of some point are unknown.
    pub fn throughput(&self) -> Metric {
        Metric::throughput(self.points().all(|point| point.gpus().is_some()))
    }
}

fn whole(count: u32) -> String {
    if count < 1000 {
        count.to_string()
    } else {
        figure(count.into())
    }
}

impl<'a> Series<'a> {
    /// The points on the frontier, by rising `x`. `place` puts a point on axes where more is better.
    pub fn frontier(&self, place: impl Fn(&Point) -> Option<(f64, f64)>) -> Vec<&Latest<'a>> {
        let placed = self.points.iter().map(|Latest { point, .. }| {
            let place = place(point).filter(|_| point.may_be_on_a_frontier());
            place.unwrap_or((f64::NAN, f64::NAN))
        });
        let frontier = Frontier::of(placed);
        let members = frontier.members().iter();
        members.map(|member| &self.points[*member]).collect()
    }

    /// The frontier of throughput against interactivity.
    pub fn main_frontier(&self) -> Vec<&Latest<'a>> {
        self.frontier(|point| point.interactivity.zip(point.main_throughput()))
    }
}

impl Report {
    pub(super) fn sections(&self) -> Vec<Section<'_>> {
        let mut groups = BTreeMap::<_, IndexMap<_, Vec<_>>>::new();
        let mut lengths = Lengths::default();
        for (index, (point, input)) in self.points_by_input().enumerate() {
            let setup = &point.setup;
            let section = (setup.marks, setup.model_prefix.as_str(), lengths.of(point));
            let config = groups.entry(section).or_default().entry(setup.name());
            config.or_default().push(Numbered {
                index,
                input,
                point,
            });
        }
        let mut sections = BTreeMap::new();
        for (section, configs) in groups {
            let configs = configs.into_iter().flat_map(told_apart_by_labels);
            let series = configs.flat_map(|(config, points)| self.curves(&config, &points));
            sections.insert(section, series.collect::<Vec<_>>());
        }
        for prediction in &self.predictions {
            let setup = &prediction.setup;
            let section = (
                setup.marks,
                setup.model_prefix.as_str(),
                setup.workload.lengths(),
            );
            add_prediction(sections.entry(section).or_default(), prediction);
        }
        let section = |((marks, model, lengths), mut series): (_, Vec<_>)| {
            series.sort_by_cached_key(|it: &Series| {
                let params = it.setup.params.values();
                let numbers: Vec<_> = params
                    .map(|value| value.as_f64().map(f64::to_bits))
                    .collect();
                (it.config.clone(), numbers, it.name.clone())
            });
            Section {
                model,
                lengths,
                marks,
                series,
            }
        };
        sections.into_iter().map(section).collect()
    }

    /// One curve for each set of a config's params, and for each server or image that it was
    /// measured with at the same time.
    fn curves<'a>(&self, config: &str, points: &[Numbered<'a>]) -> Vec<Series<'a>> {
        let files = (self.order == Order::ByDate).then(|| server_names(points));
        let files = files.flatten();
        let axes = params_that_make_curves(points);
        let by_name = group_by(points.iter().copied(), |Numbered { point, .. }| {
            let config = match files.zip(point.raw_file.as_deref()) {
                Some((name_of, file)) => format!("{config} ({})", name_of(file)),
                None => config.to_owned(),
            };
            let mut params = point.setup.params.clone();
            params.retain(|name, _| axes.contains(name.as_str()));
            let name = with_params(config.clone(), &params);
            (config, name)
        });
        let mut curves = Vec::new();
        for ((config, name), all) in by_name {
            let whole = self.curve(config, name, all);
            let mut images = HashMap::new();
            let side_by_side = whole.points.iter().any(|Latest { point, .. }| {
                *images
                    .entry(Identity::of(point))
                    .or_insert(&point.setup.image)
                    != &point.setup.image
            });
            if !side_by_side {
                curves.push(whole);
                continue;
            }
            let by_image = group_by(whole.all, |it| &it.point.setup.image);
            curves.extend(by_image.into_iter().map(|(image, all)| {
                let [config, name] =
                    [&whole.config, &whole.name].map(|it| format!("{it} ({image})"));
                self.curve(config, name, all)
            }));
        }
        curves
    }

    /// `all` is not empty.
    fn curve<'a>(&self, config: String, name: String, all: Vec<Numbered<'a>>) -> Series<'a> {
        let LastResults {
            current: mut points,
            outdated,
        } = latest(&all, self.order);
        points.sort_by_cached_key(|Latest { point, index, .. }| {
            let load = (point.conc, point.rate().map(f64::to_bits));
            (point.gpus(), point.setup.topology(), load, *index)
        });
        Series {
            config,
            name,
            setup: &points.first().map_or(all[0].point, |it| it.point).setup,
            points,
            outdated,
            all,
            predictions: Vec::new(),
        }
    }
}

/// Two projects may use one key, as two files named `recipe.yaml` do. Another GPU, engine or
/// precision is then another config, and not a later run of the same one.
fn told_apart_by_labels(
    (config, points): (String, Vec<Numbered<'_>>),
) -> IndexMap<String, Vec<Numbered<'_>>> {
    let labels: Vec<_> = points.iter().map(|it| it.point.setup.labels()).collect();
    let varies = |place: &usize| labels.iter().any(|it| it[*place] != labels[0][*place]);
    let varying: Vec<_> = (0..labels[0].len()).filter(varies).collect();
    let mut configs = IndexMap::<_, Vec<_>>::new();
    for (numbered, own) in points.into_iter().zip(&labels) {
        let words: Vec<_> = varying.iter().map(|place| own[*place].1.as_str()).collect();
        let name = match words.join(", ").as_str() {
            "" => config.clone(),
            words => format!("{config} ({words})"),
        };
        configs.entry(name).or_default().push(numbered);
    }
    configs
}

fn add_prediction<'a>(all: &mut Vec<Series<'a>>, prediction: &'a Prediction) {
    let setup = &prediction.setup;
    let name = with_params(setup.name(), &setup.params);
    match all.iter_mut().find(|series| series.name == name) {
        Some(series) => series.predictions.push(prediction),
        None => all.push(Series {
            config: setup.name(),
            name,
            setup,
            points: Vec::new(),
            outdated: Vec::new(),
            all: Vec::new(),
            predictions: vec![prediction],
        }),
    }
}

/// A param that is the request rate makes the points of a curve, and one that changed over the days
/// is a part of its history.
fn params_that_make_curves<'a>(points: &[Numbered<'a>]) -> HashSet<&'a str> {
    let points = || points.iter().map(|it| it.point);
    let is_rate = |name: &str| {
        let value = |point: &Point| point.setup.params.get(name).and_then(Value::as_f64);
        points().all(|point| point.rate().is_some() && value(point) == point.rate())
    };
    let names = points().flat_map(|point| point.setup.params.keys());
    let mut names: HashSet<_> = names.map(String::as_str).collect();
    names.retain(|name| !is_rate(name));
    let mut of_day = HashMap::new();
    let one_set_a_day = points().all(|point| {
        let values: Vec<_> = names
            .iter()
            .map(|name| point.setup.params.get(*name))
            .collect();
        *of_day.entry(point.day()).or_insert(values.clone()) == values
    });
    if one_set_a_day && of_day.len() >= DAYS_OF_A_HISTORY {
        names.clear();
    }
    names
}

/// Raw results without a label that share a load may be of different servers. This gives the
/// shortest part of their paths that tells them apart.
fn server_names(points: &[Numbered]) -> Option<fn(&Path) -> String> {
    let namings: [fn(&Path) -> String; 4] = [
        |_| String::new(),
        |file| text(file.parent().and_then(Path::file_name)),
        |file| text(file.file_stem()),
        |file| file.display().to_string(),
    ];
    let tells_apart = |name_of: &fn(&Path) -> String| {
        let mut files = HashMap::new();
        points.iter().all(|Numbered { point, .. }| {
            let file = point
                .raw_file
                .as_deref()
                .filter(|_| point.setup.config.is_none());
            file.is_none_or(|file| {
                *files
                    .entry((name_of(file), Identity::of(point)))
                    .or_insert(file)
                    == file
            })
        })
    };
    let shortest = namings.iter().position(tells_apart)?;
    (shortest > 0).then(|| namings[shortest])
}

fn text(name: Option<&std::ffi::OsStr>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}
