//! What `predict` prints.

use std::collections::HashMap;

use infersweep_predict::{Estimate, Prediction};
use infersweep_results::{self as results, Point, Report, Setup};
use infersweep_source::aligned;
use serde_json::{Value, json};

use super::convert::model_setup;
use super::forecaster::Forecaster;
use super::naming::{setup_headings, setup_json, setup_row};
use crate::counted;
use crate::job::is_paced;

/// A point to predict.
#[derive(Clone, Debug)]
pub struct Asked {
    pub(crate) setup: Setup,
    pub(crate) conc: u32,
    /// Whether its requests come at a set rate, of which the model knows nothing.
    pub(crate) is_paced: bool,
}

/// Takes the set-up and the load of a record, and none of its figures.
impl From<&Point> for Asked {
    fn from(point: &Point) -> Self {
        Self {
            setup: point.setup.clone(),
            conc: point.conc,
            is_paced: is_paced(point),
        }
    }
}

/// Some points, each with its prediction if there is anything to go on.
#[derive(Clone, Debug)]
pub struct Predictions {
    points: Vec<Predicted>,
    passed_over: usize,
    hint: &'static str,
}

#[derive(Clone, Debug)]
struct Predicted {
    setup: Setup,
    conc: u32,
    prediction: Option<Prediction>,
    unknown_params: Vec<String>,
}

impl Predictions {
    /// Predicts each point, and keeps their order.
    pub fn new(forecaster: &Forecaster, asked: impl IntoIterator<Item = Asked>) -> Self {
        let mut points = Vec::new();
        // The points of one curve share most of the work.
        let mut curves: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, it) in asked.into_iter().enumerate() {
            if it.conc > 0 && !it.is_paced {
                let curve = (model_setup(&it.setup), it.setup.marks);
                curves.entry(curve).or_default().push(index);
            }
            points.push(Predicted {
                unknown_params: forecaster.unknown_params(&it.setup),
                setup: it.setup,
                conc: it.conc,
                prediction: None,
            });
        }
        for curve in curves.into_values() {
            let concs: Vec<_> = curve.iter().map(|&index| points[index].conc).collect();
            let predictions = forecaster.predict(&points[curve[0]].setup, &concs);
            for (index, prediction) in curve.into_iter().zip(predictions.into_iter().flatten()) {
                points[index].prediction = Some(prediction);
            }
        }
        Self {
            points,
            passed_over: forecaster.passed_over(),
            hint: forecaster.hint(),
        }
    }

    /// Why results were passed over, and why points have no prediction.
    pub fn notes(&self) -> Vec<String> {
        let (mut notes, unknown) = (Vec::new(), self.iter().filter(Option::is_none).count());
        if self.passed_over > 0 {
            let results = counted(self.passed_over, "result");
            notes.push(format!("passed over {results}: doubted and quick points, replays and open loops inform no prediction"));
        }
        if unknown > 0 {
            notes.push(format!(
                "nothing to go on for {}: a prediction is for a closed loop of fixed lengths, and needs a result of its model and \
                one on its hardware{}",
                counted(unknown, "point"), self.hint
            ));
        }
        notes
    }

    /// Each point's prediction, in order.
    pub fn iter(&self) -> impl Iterator<Item = Option<&Prediction>> {
        self.points.iter().map(|it| it.prediction.as_ref())
    }

    /// An array with an object or null for each point.
    pub fn json(&self) -> Value {
        let estimate = |it: Estimate| json!({"value": it.value, "low": it.low, "high": it.high});
        let item = |point: &Predicted| {
            let it = point.prediction.as_ref()?;
            let figures = json!({
                "conc": point.conc,
                "tput_per_gpu": estimate(it.throughput),
                "median_intvty": estimate(it.interactivity),
                "median_ttft": first_token(it).map(estimate),
                "basis": basis(it, &point.unknown_params),
            });
            Some(setup_json(&point.setup, figures))
        };
        self.points.iter().map(item).collect()
    }

    /// A table for people, in which `~` marks every figure as predicted.
    pub fn table(&self) -> String {
        let headings = ["conc", "tok/s/GPU", "tok/s/user", "TTFT ms", "rests on"];
        let mut lines = vec![setup_headings(&headings)];
        for Predicted {
            setup,
            conc,
            prediction,
            unknown_params,
        } in &self.points
        {
            let mut line = setup_row(setup, [conc.to_string()]);
            line.extend(match prediction {
                Some(it) => [
                    cell(it.throughput, 1.0),
                    cell(it.interactivity, 1.0),
                    first_token(it).map_or_else(|| "-".to_owned(), |it| cell(it, 1000.0)),
                    basis(it, unknown_params),
                ],
                None => ["-", "-", "-", "nothing to go on"].map(String::from),
            });
            lines.push(line);
        }
        aligned(&lines, &[3, 4, 5, 6])
            + "\nPredicted, not measured. The brackets hold 90% intervals, for an image and engine flags like those of the results.\n"
    }

    /// Puts the predictions on the plots of `report`.
    pub fn add_to(&self, report: &mut Report) {
        let estimate = |it: Estimate| results::Estimate::new(it.value, it.low, it.high);
        for Predicted {
            setup,
            conc,
            prediction,
            ..
        } in &self.points
        {
            if let Some(it) = prediction {
                report.add_prediction(results::Prediction::new(
                    setup.clone(),
                    *conc,
                    estimate(it.throughput),
                    estimate(it.interactivity),
                ));
            }
        }
    }
}

fn first_token(prediction: &Prediction) -> Option<Estimate> {
    prediction.further.first().copied().flatten()
}

fn basis(prediction: &Prediction, unknown_params: &[String]) -> String {
    let basis = format!(
        "{} ({})",
        prediction.basis,
        counted(prediction.points, "point")
    );
    match unknown_params {
        [] => basis,
        names => format!(
            "{basis}; no result shows the effect of {}",
            crate::listed(names)
        ),
    }
}

fn cell(estimate: Estimate, factor: f64) -> String {
    let [value, low, high] = [estimate.value, estimate.low, estimate.high].map(|it| it * factor);
    let digits = usize::from(value < 100.0);
    format!("~{value:.digits$} ({low:.digits$}-{high:.digits$})")
}
