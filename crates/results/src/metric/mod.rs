//! Metrics by the names that records give them, and a point's figures for them.

pub(crate) mod list;

use std::fmt;
use std::str::FromStr;

use infersweep_source::{Loose, did_you_mean};
use serde_json::Value;

use crate::Error;
use crate::fields::OURS;
use crate::table::Cell;
use list::{Better, QUANTITIES, Quantity, Scale, Source};

/// One figure of a point, such as `tput_per_gpu` or `p99_ttft`. It parses from, and displays as, its
/// field in a record.
#[derive(Clone, Copy)]
pub struct Metric {
    pub(crate) quantity: &'static Quantity,
    /// Only a distribution has one.
    pub(crate) statistic: Option<Statistic>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Statistic {
    Mean,
    Median,
    Percentile(f32),
}

impl Metric {
    /// Tokens in and out, per second and GPU.
    pub const THROUGHPUT: Self = Self::of(&list::THROUGHPUT);
    /// Tokens in and out per second, over all GPUs.
    pub const TOTAL_THROUGHPUT: Self = Self::of(&list::TOTAL_THROUGHPUT);
    /// Requests completed per second.
    pub const REQUEST_RATE: Self = Self::of(&list::REQUEST_RATE);
    /// The median tokens per second that one user sees once a reply has begun.
    pub const INTERACTIVITY: Self = Self::of(&list::INTERACTIVITY);
    /// The median time to the first token.
    pub const TTFT: Self = Self::of(&list::TTFT);
    /// The median time to the last token.
    pub const LATENCY: Self = Self::of(&list::LATENCY);
    /// The median tokens per second that one user sees, with the wait for the first.
    pub const E2E_INTERACTIVITY: Self = Self::of(&list::E2E_INTERACTIVITY);
    /// The median time for each token after the first.
    pub const TPOT: Self = Self::of(&list::TPOT);
    /// The median time between two events of a reply.
    pub const ITL: Self = Self::of(&list::ITL);

    /// The quantity itself, or the median of a distribution.
    pub(crate) const fn of(quantity: &'static Quantity) -> Self {
        let statistic = match quantity.source {
            Source::Distribution(_) => Some(Statistic::Median),
            _ => None,
        };
        Self {
            quantity,
            statistic,
        }
    }

    /// Throughput for each GPU, or in total.
    pub(crate) fn throughput(gpus_are_known: bool) -> Self {
        match gpus_are_known {
            true => Self::THROUGHPUT,
            false => Self::TOTAL_THROUGHPUT,
        }
    }

    /// Another statistic of the same distribution.
    pub(crate) fn at(self, statistic: Statistic) -> Self {
        Self {
            statistic: self.statistic.and(Some(statistic)),
            ..self
        }
    }

    /// Whether both are of one quantity, as `p99_ttft` and `median_ttft` are.
    pub fn has_quantity_of(self, other: Self) -> bool {
        self.quantity.name == other.quantity.name
    }

    /// One metric for each quantity.
    pub(crate) fn listed() -> impl Iterator<Item = Self> {
        QUANTITIES.iter().map(|quantity| Self::of(quantity))
    }

    /// The listed metrics, then the slow tails of the distributions.
    pub(crate) fn with_tails() -> impl Iterator<Item = Self> {
        let distributions = Self::listed().filter(|metric| metric.statistic.is_some());
        let tails = |median: Self| [90.0, 99.0].map(|p| median.at(Statistic::Percentile(p)));
        Self::listed().chain(distributions.flat_map(tails))
    }

    /// Whether a limit on it is a floor, as for a speed, and not a ceiling, as for a time.
    pub fn more_is_better(self) -> bool {
        self.quantity.better == Better::More
    }

    /// `value` on an axis where more is better.
    pub(crate) fn goodness(self, value: f64) -> f64 {
        if self.more_is_better() { value } else { -value }
    }

    /// Its heading in a table, where figures are medians unless they say otherwise.
    pub(crate) fn heading(self) -> String {
        self.unless_median(self.quantity.heading)
    }

    /// Its name in a sentence.
    pub(crate) fn title(self) -> String {
        self.unless_median(self.quantity.title)
    }

    fn unless_median(self, words: &str) -> String {
        match self.statistic {
            None | Some(Statistic::Median) => words.to_owned(),
            Some(statistic) => format!("{statistic} {words}"),
        }
    }

    /// Its unit on a plot.
    pub(crate) fn axis(self) -> String {
        match self.statistic {
            Some(statistic) => format!("{}, {statistic}", self.quantity.axis),
            None => self.quantity.axis.to_owned(),
        }
    }

    pub(crate) fn cell(self, value: Option<f64>) -> Cell {
        match self.quantity.scale {
            Scale::Share => Cell::percent(value),
            Scale::Plain | Scale::Seconds => Cell::figure(value),
        }
    }

    /// `p99 TTFT 1.25 s`, `cache hit rate 80.0%` or `30.2 tok/s/user`.
    pub(crate) fn in_words(self, value: f64) -> String {
        let text = self.cell(Some(value)).text;
        match self.quantity.scale {
            Scale::Seconds => format!("{} {text} s", self.title()),
            Scale::Share => format!("{} {text}", self.title()),
            Scale::Plain => format!("{text} {}", self.heading()),
        }
    }

    fn named(field: &str) -> Option<Self> {
        Self::listed().find_map(|metric| {
            let before = field.strip_suffix(metric.quantity.name)?;
            match metric.statistic {
                None => before.is_empty().then_some(metric),
                Some(_) => Some(metric.at(Statistic::named(before.strip_suffix('_')?)?)),
            }
        })
    }

    /// A record writes zero for a speed or a time that it could not measure.
    fn read(self, value: &Value) -> Option<(Self, f64)> {
        let figure = match self.quantity.scale {
            Scale::Share => value.number(),
            Scale::Plain | Scale::Seconds => value.positive(),
        };
        Some((self, figure?))
    }
}

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        self.statistic == other.statistic && self.has_quantity_of(*other)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(statistic) = self.statistic {
            write!(f, "{statistic}_")?;
        }
        f.write_str(self.quantity.name)
    }
}

impl fmt::Debug for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(field: &str) -> Result<Self, Error> {
        let field = field.trim().to_lowercase().replace('-', "_");
        Self::named(&field).ok_or_else(|| {
            let known: Vec<_> = Self::with_tails().map(|it| it.to_string()).collect();
            let of_it = known
                .iter()
                .filter(|it| it.split_once('_').is_some_and(|(_, rest)| rest == field));
            let advice = match Vec::from_iter(of_it.map(String::as_str)) {
                statistics if statistics.is_empty() => {
                    did_you_mean(&field, known.iter().map(String::as_str))
                }
                statistics => format!("use one of {}", statistics.join(", ")),
            };
            Error::Unusable(format!("no metric is named `{field}`; {advice}"))
        })
    }
}

impl Statistic {
    fn named(name: &str) -> Option<Self> {
        match name {
            "mean" => Some(Self::Mean),
            "median" | "p50" => Some(Self::Median),
            _ => {
                let percentile = name.strip_prefix('p')?.parse().ok();
                let possible = percentile.filter(|it| (0.0..=100.0).contains(it));
                possible.map(Self::Percentile)
            }
        }
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mean => f.write_str("mean"),
            Self::Median => f.write_str("median"),
            Self::Percentile(percentile) => write!(f, "p{percentile}"),
        }
    }
}

/// The figures that one point has.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Figures(Vec<(Metric, f64)>);

impl Figures {
    pub fn of_record(row: &Value) -> Self {
        let mut found = Vec::new();
        for metric in Metric::listed() {
            let name = metric.quantity.name;
            let field = || metric.read(row.get(name).unwrap_or(&row[OURS][name]));
            match metric.quantity.source {
                Source::Field => found.extend(field()),
                Source::FieldOr(pointer) => {
                    found.extend(field().or_else(|| metric.read(row.pointer(pointer)?)));
                }
                Source::Power => {
                    found.extend(field().filter(|_| row["power_valid"].number() == Some(1.0)));
                }
                Source::Distribution(names) => {
                    let latencies = &row["request_metrics"]["latency"];
                    let mut replayed = names.iter().map(|name| &latencies[name]);
                    let nested = replayed.find(|it| it["p50"].positive().is_some());
                    for (key, value) in nested.unwrap_or(row).fields() {
                        let statistic = match nested {
                            Some(_) => Some(key.as_str()),
                            None => key.strip_suffix(name).and_then(|it| it.strip_suffix('_')),
                        };
                        let statistic = statistic.and_then(Statistic::named);
                        found.extend(statistic.and_then(|it| metric.at(it).read(value)));
                    }
                }
                Source::Price | Source::ProvisionedPower => {}
            }
        }
        found.shrink_to_fit();
        Self(found)
    }

    pub fn get(&self, metric: Metric) -> Option<f64> {
        let found = self.0.iter().find(|(known, _)| *known == metric);
        found.map(|(_, figure)| *figure)
    }

    pub fn metrics(&self) -> impl Iterator<Item = Metric> {
        self.0.iter().map(|(metric, _)| *metric)
    }

    /// Adds a figure that was worked out, unless the record has its own.
    pub fn supply(&mut self, metric: Metric, figure: Option<f64>) {
        if let Some(figure) = figure.filter(|it| *it > 0.0 && self.get(metric).is_none()) {
            self.0.reserve_exact(1);
            self.0.push((metric, figure));
        }
    }
}
