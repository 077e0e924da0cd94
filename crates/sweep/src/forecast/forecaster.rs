//! Learning from the results that a user passes.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::OnceLock;

use infersweep_predict::{self as predict, Model, Observation, Prediction};
use infersweep_results::{Metric, Point, Prices, Report, Setup};

use super::convert::{figures_of, follows, model_setup};
use crate::job::Interval;

/// Predicts points from earlier results.
///
/// Doubted and quick results inform nothing, and simulated ones only predictions of simulated
/// points. Of a point that was measured on several images, the latest counts.
#[derive(Debug)]
pub struct Forecaster {
    further: Vec<Metric>,
    real: Evidence,
    simulated: Evidence,
    passed_over: usize,
}

/// The results of real engines, or those of the simulator.
#[derive(Debug, Default)]
struct Evidence {
    observations: Vec<Observation>,
    hardware: BTreeSet<String>,
    params: BTreeSet<String>,
    starts: Vec<Start>,
    model: OnceLock<Model>,
}

#[derive(Debug)]
struct Start {
    labels: predict::Labels,
    seconds: f64,
}

impl Forecaster {
    /// Learns throughput, interactivity and the median TTFT from whatever [`Report::read`] reads.
    pub fn read(results: &[PathBuf]) -> Result<Self, infersweep_results::Error> {
        Ok(Self::new(Report::read(results)?.points()))
    }

    /// Learns them from `points`.
    pub fn new(points: &[Point]) -> Self {
        Self::with_metrics(points, vec![Metric::TTFT], &Prices::default())
    }

    pub(crate) fn with_metrics<'a>(
        points: impl IntoIterator<Item = &'a Point>,
        further: Vec<Metric>,
        prices: &Prices,
    ) -> Self {
        let (mut usable, mut passed_over) = (Vec::new(), 0);
        for point in points {
            let figures = figures_of(point, &further, prices)
                .filter(|_| point.is_trusted() && !point.setup.marks.quick);
            match model_setup(&point.setup).zip(figures) {
                Some((setup, figures)) => {
                    usable.push((point, Observation::new(setup, point.conc, figures)))
                }
                None => passed_over += 1,
            }
        }
        let mut latest = HashMap::new();
        let key = |point: &Point, it: &Observation| {
            (it.setup.clone(), it.conc, point.setup.marks.simulated)
        };
        for (point, observation) in usable.iter().filter(|(it, _)| it.provenance.date.is_some()) {
            let known: &mut &Point = latest.entry(key(point, observation)).or_insert(point);
            if point.provenance.date > known.provenance.date {
                *known = point;
            }
        }

        let (mut real, mut simulated) = (Evidence::default(), Evidence::default());
        for (point, observation) in usable {
            let evidence = if point.setup.marks.simulated {
                &mut simulated
            } else {
                &mut real
            };
            let labels = &observation.setup.labels;
            let start = |startup: std::time::Duration| Start {
                labels: labels.clone(),
                seconds: startup.as_secs_f64(),
            };
            evidence.starts.extend(point.provenance.startup.map(start));
            evidence.hardware.insert(labels.hardware.clone());
            evidence.params.extend(point.setup.params.keys().cloned());
            if latest
                .get(&key(point, &observation))
                .is_none_or(|it| it.setup.image == point.setup.image)
            {
                evidence.observations.push(observation);
            }
        }
        Self {
            further,
            real,
            simulated,
            passed_over,
        }
    }

    /// How many of the results inform nothing: doubted and quick ones, replays and open loops.
    pub(super) fn passed_over(&self) -> usize {
        self.passed_over
    }

    /// The params of `setup` that no result has, so that the model knows nothing of their effect.
    pub(super) fn unknown_params(&self, setup: &Setup) -> Vec<String> {
        let known = &self.evidence(setup).params;
        let unknown = setup.params.keys().filter(|name| !known.contains(*name));
        unknown.cloned().collect()
    }

    /// A hint for results that predict nothing, if that is because they are all simulated.
    pub(crate) fn hint(&self) -> &'static str {
        match self.real.observations.is_empty() && !self.simulated.observations.is_empty() {
            true => "; all these results are simulated, and predict only jobs with --simulate",
            false => "",
        }
    }

    /// Predicts `setup` at each of `concs`. The one further metric is the median TTFT. `None` for a
    /// replay of traces, for a quick run, or if no result is of its model or none on its hardware.
    pub fn predict(&self, setup: &Setup, concs: &[u32]) -> Option<Vec<Prediction>> {
        let converted = self.model_setup(setup).filter(|_| !setup.marks.quick)?;
        self.model(setup).predict(&converted, concs)
    }

    /// The model for set-ups that are as real or as simulated as `setup`.
    pub(crate) fn model(&self, setup: &Setup) -> &Model {
        let evidence = self.evidence(setup);
        let further: Vec<_> = self.further.iter().copied().map(follows).collect();
        evidence
            .model
            .get_or_init(|| Model::fit(&evidence.observations, &further))
    }

    /// A runner such as `b200-dgxc` that has no result of its own takes those of `b200`.
    pub(crate) fn model_setup(&self, setup: &Setup) -> Option<predict::Setup> {
        let (mut converted, known) = (model_setup(setup)?, &self.evidence(setup).hardware);
        let own = &converted.labels.hardware;
        let is_kind_of = |kind: &str, runner: &str| runner.split('-').any(|word| word == kind);
        let alike = known.get(own).or_else(|| {
            known
                .iter()
                .find(|it| is_kind_of(it, own) || is_kind_of(own, it))
        });
        if let Some(alike) = alike {
            converted.labels.hardware.clone_from(alike);
        }
        Some(converted)
    }

    /// The seconds that engines took to start with this model, and if possible this framework.
    pub(crate) fn startup(&self, setup: &Setup) -> Option<Interval> {
        let labels = model_setup(setup)?.labels;
        let of_model = || {
            self.evidence(setup)
                .starts
                .iter()
                .filter(|it| it.labels.model == labels.model)
        };
        let is_known = of_model().any(|it| it.labels.framework == labels.framework);
        let alike = of_model().filter(|it| !is_known || it.labels.framework == labels.framework);
        let mut seconds: Vec<_> = alike.map(|it| it.seconds).collect();
        seconds.sort_by(f64::total_cmp);
        let at = |share: f64| {
            seconds
                .get((seconds.len() as f64 * share) as usize)
                .copied()
        };
        let value = at(0.5)?;
        // A few starts that agree don't show how much a cold cache adds.
        Some(Interval {
            value,
            low: at(0.05)?.min(value / 1.25),
            high: at(0.95)?.max(value * 1.5),
        })
    }

    fn evidence(&self, setup: &Setup) -> &Evidence {
        if setup.marks.simulated {
            &self.simulated
        } else {
            &self.real
        }
    }
}
