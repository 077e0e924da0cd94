//! What a GPU costs and draws, and from that cost and power per token.

use std::collections::{BTreeMap, BTreeSet};

use infersweep_config_model::Settings;
use serde::{Deserialize, Serialize};

use crate::{Point, Setup};

/// The figures of InferenceX's dashboard: provisioned kW, and dollars an hour owned and rented.
const BUILT_IN: [(&str, f64, f64, f64); 9] = [
    ("h100", 1.37, 1.17, 2.00),
    ("h200", 1.37, 1.22, 2.90),
    ("b200", 1.71, 1.73, 3.70),
    ("b300", 1.90, 2.26, 4.25),
    ("gb200", 1.87, 1.86, 4.00),
    ("gb300", 2.12, 2.31, 5.00),
    ("mi300x", 1.39, 0.95, 1.30),
    ("mi325x", 1.69, 1.10, 1.60),
    ("mi355x", 2.09, 1.50, 2.90),
];

/// Stands where runs disagree. Like any figure that is not above zero, it gives no cost.
const DISPUTED: f64 = -1.0;

/// Prices and provisioned power by kind of GPU. The default has the built-in figures of GPUs that
/// a hyperscaler owns. An unknown GPU has no cost, rather than a guessed one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prices {
    rental: bool,
    usd_per_hour: BTreeMap<String, f64>,
    kilowatts: BTreeMap<String, f64>,
}

impl Prices {
    /// With the `prices` of a project file.
    pub fn of_project(settings: &Settings) -> Self {
        let mut prices = Self::default();
        for (gpu, price) in &settings.prices {
            prices
                .usd_per_hour
                .extend(price.usd_per_gpu_hour.map(|usd| (gpu.to_lowercase(), usd)));
            prices.kilowatts.extend(
                price
                    .watts_per_gpu
                    .map(|watts| (gpu.to_lowercase(), watts / 1000.0)),
            );
        }
        prices
    }

    /// Takes the built-in prices of rented GPUs where none is set.
    pub fn use_rental(&mut self) {
        self.rental = true;
    }

    /// Sets what an hour of one GPU costs. `gpu` is a runner type, or a kind (`b200`), which replaces
    /// what was set for its runner types.
    pub fn set_price(&mut self, gpu: &str, usd_per_hour: f64) {
        set(&mut self.usd_per_hour, gpu, usd_per_hour);
    }

    /// Sets the power provisioned for one GPU, with its share of the host and the cooling.
    pub fn set_kilowatts(&mut self, gpu: &str, kilowatts: f64) {
        set(&mut self.kilowatts, gpu, kilowatts);
    }

    /// The GPUs that have no price or no power figure because the runs of a report give different ones.
    pub fn disputed(&self) -> BTreeSet<&str> {
        let all = self.usd_per_hour.iter().chain(&self.kilowatts);
        all.filter(|(_, figure)| **figure == DISPUTED)
            .map(|(gpu, _)| gpu.as_str())
            .collect()
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.rental |= other.rental;
        for (own, other) in [
            (&mut self.usd_per_hour, other.usd_per_hour),
            (&mut self.kilowatts, other.kilowatts),
        ] {
            for (gpu, figure) in other {
                let known = own.entry(gpu).or_insert(figure);
                if *known != figure {
                    *known = DISPUTED;
                }
            }
        }
    }

    pub(crate) fn price(&self, hardware: &str) -> Option<f64> {
        look_up(&self.usd_per_hour, hardware, |row| {
            if self.rental { row.3 } else { row.2 }
        })
    }

    pub(crate) fn kilowatts(&self, hardware: &str) -> Option<f64> {
        look_up(&self.kilowatts, hardware, |row| row.1)
    }

    /// Where the price of `hardware` comes from.
    pub(crate) fn basis(&self, hardware: &str) -> &'static str {
        match look_up(&self.usd_per_hour, hardware, |_| 0.0) {
            Some(_) => "set by you",
            None if self.price(hardware).is_none() => "unknown or disputed: set one with --price",
            None if self.rental => "built in, rented",
            None => "built in, owned",
        }
    }

    /// Dollars per million tokens, in and out.
    pub fn cost(&self, point: &Point) -> Option<f64> {
        let per_hour = per_gpu(&point.setup, |hardware| self.price(hardware))?;
        Some(per_hour / (point.throughput? * 3600.0 / 1e6))
    }

    /// Tokens per second from a megawatt of provisioned power.
    pub fn tokens_per_megawatt(&self, point: &Point) -> Option<f64> {
        Some(
            point.throughput? * 1000.0
                / per_gpu(&point.setup, |hardware| self.kilowatts(hardware))?,
        )
    }
}

/// `b200` for `cluster:b200-dgxc`.
pub(crate) fn kind(hardware: &str) -> String {
    let label = hardware.rsplit(':').next().unwrap_or(hardware);
    label
        .split(['-', '_'])
        .next()
        .unwrap_or(label)
        .to_lowercase()
}

fn set(figures: &mut BTreeMap<String, f64>, gpu: &str, figure: f64) {
    let gpu = gpu.to_lowercase();
    figures.retain(|hardware, _| kind(hardware) != gpu);
    figures.insert(gpu, figure);
}

fn look_up(
    set: &BTreeMap<String, f64>,
    hardware: &str,
    column: impl Fn(&(&str, f64, f64, f64)) -> f64,
) -> Option<f64> {
    let kind = kind(hardware);
    let own = set
        .get(&hardware.to_lowercase())
        .or_else(|| set.get(&kind))
        .copied();
    let figure = own.or_else(|| BUILT_IN.iter().find(|row| row.0 == kind).map(column));
    figure.filter(|figure| figure.is_finite() && *figure > 0.0)
}

/// The mean over a set-up's GPUs, whose roles may be of different kinds.
fn per_gpu(setup: &Setup, figure: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let of_pools = setup.layout.pools().map(|pool| {
        Some(figure(pool.hardware.as_ref().unwrap_or(&setup.hardware))? * f64::from(pool.gpus))
    });
    let total = of_pools.sum::<Option<f64>>().filter(|total| *total > 0.0)?;
    Some(total / f64::from(setup.layout.gpus()))
}
