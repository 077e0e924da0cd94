//! Which points may share a plot, and which a curve.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::Report;
use crate::table::figure;
use crate::{Frontier, Marks, Point};

/// The points of one model under one load. Simulated, quick and real ones are kept apart.
pub(super) struct Section<'a> {
    pub model: &'a str,
    pub lengths: Option<(u32, u32)>,
    pub marks: Marks,
    pub series: Vec<Series<'a>>,
}

/// The points of one config.
pub(super) struct Series<'a> {
    pub name: String,
    /// Each with its place in the report, by GPUs, topology and concurrency.
    pub points: Vec<(usize, &'a Point)>,
}

impl Section<'_> {
    pub fn lengths(&self) -> String {
        match self.lengths {
            Some((isl, osl)) => format!("{} tokens in, {} out", whole(isl), whole(osl)),
            None => "agentic traces".into(),
        }
    }

    /// The lengths, and the marks if there are any.
    pub fn load(&self) -> String {
        self.marks.beside(self.lengths())
    }

    pub fn title(&self) -> String {
        format!("{}, {}", self.model, self.load())
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.series
            .iter()
            .flat_map(|series| series.points.iter().map(|(_, point)| *point))
    }
}

fn whole(count: u32) -> String {
    if count < 1000 {
        count.to_string()
    } else {
        figure(count.into())
    }
}

impl Series<'_> {
    /// The places in the report of the points on the frontier, by rising `x`. `place` puts a point
    /// on axes where more is better.
    pub fn frontier(&self, place: impl Fn(&Point) -> Option<(f64, f64)>) -> Vec<usize> {
        let placed = self.points.iter().map(|(_, point)| {
            place(point)
                .filter(|_| point.is_usable())
                .unwrap_or((f64::NAN, f64::NAN))
        });
        Frontier::of(placed)
            .members()
            .iter()
            .map(|member| self.points[*member].0)
            .collect()
    }

    /// The frontier of throughput against interactivity.
    pub fn main_frontier(&self) -> HashSet<usize> {
        self.frontier(|point| point.interactivity.zip(point.throughput))
            .into_iter()
            .collect()
    }
}

impl Report {
    pub(super) fn sections(&self) -> Vec<Section<'_>> {
        let mut groups = IndexMap::<_, IndexMap<_, Vec<_>>>::new();
        for (index, point) in self.points.iter().enumerate() {
            let setup = &point.setup;
            let section = (
                setup.marks,
                setup.model_prefix.as_str(),
                setup.workload.lengths(),
            );
            groups
                .entry(section)
                .or_default()
                .entry(setup.name())
                .or_default()
                .push((index, point));
        }
        groups.sort_by(|a, _, b, _| a.cmp(b));
        let section = |((marks, model, lengths), configs): (_, IndexMap<_, _>)| {
            let mut series: Vec<_> = configs
                .into_iter()
                .flat_map(|(name, points)| self.curves(name, points))
                .collect();
            series.sort_by(|a, b| a.name.cmp(&b.name));
            Section {
                model,
                lengths,
                marks,
                series,
            }
        };
        groups.into_iter().map(section).collect()
    }

    /// One curve for a config, unless it was measured with several images or, at the same point, in
    /// several inputs: a frontier over two runs would show the best of each.
    fn curves<'a>(&self, name: String, points: Vec<(usize, &'a Point)>) -> Vec<Series<'a>> {
        let mut first_input = HashMap::new();
        let repeated = points.iter().any(|(index, point)| {
            let input = self.input_of[*index];
            *first_input
                .entry((&point.setup.layout, &point.setup.workload, point.conc))
                .or_insert(input)
                != input
        });
        let images: HashSet<_> = points.iter().map(|(_, point)| &point.setup.image).collect();
        let mut curves = IndexMap::<_, Vec<_>>::new();
        for &(index, point) in &points {
            let input = repeated.then(|| self.inputs[self.input_of[index]].display().to_string());
            let image = (images.len() > 1).then(|| point.setup.image.clone());
            let apart = [image, input]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(", ");
            curves.entry(apart).or_default().push((index, point));
        }
        let series = |(apart, mut points): (String, Vec<(usize, &'a Point)>)| {
            points.sort_by_cached_key(|(_, point)| {
                (
                    point.setup.layout.gpus(),
                    point.setup.topology(),
                    point.conc,
                )
            });
            let name = if apart.is_empty() {
                name.clone()
            } else {
                format!("{name} ({apart})")
            };
            Series { name, points }
        };
        curves.into_iter().map(series).collect()
    }
}
