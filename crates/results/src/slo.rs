//! Limits on metrics.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::metric::list::{self, Scale};
use crate::{Error, Metric, Point, Prices};

/// A ceiling on a time or a cost, or a floor on a speed. It parses from `p99_ttft=2s`,
/// `median_tpot=50ms` or `median_intvty=30`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    /// What is limited.
    pub metric: Metric,
    /// The worst figure that meets it, in the unit of a record.
    pub value: f64,
}

impl Limit {
    /// Whether `figure` meets it.
    pub fn admits(&self, figure: f64) -> bool {
        self.metric.goodness(figure) >= self.metric.goodness(self.value)
    }
}

impl FromStr for Limit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let limit = Self::parse(text)?;
        let Self { metric, value } = limit;
        let is_per_token = [list::TPOT.name, list::ITL.name].contains(&metric.quantity.name);
        let has_unit = text.trim_end().ends_with(['s', 'S']);
        // Other tools take times in milliseconds, and every point would meet so many seconds.
        let is_too_long = (is_per_token && value >= 1.0)
            || (metric.has_quantity_of(Metric::TTFT) && value >= 100.0);
        if is_too_long && !has_unit {
            return Err(Error::Unusable(format!(
                "the limit on {metric} needs a unit: write {metric}={value}ms, or {value}s for seconds"
            )));
        }
        Ok(limit)
    }
}

impl Limit {
    /// Takes every bare time as seconds, as a stored limit has it.
    fn parse(text: &str) -> Result<Self, Error> {
        let (metric, limit) = text.split_once('=').ok_or_else(|| {
            Error::Unusable(format!(
                "`{text}` is not a limit: write METRIC=LIMIT, as in p99_ttft=2s"
            ))
        })?;
        let (metric, limit): (Metric, _) = (metric.parse()?, limit.trim().to_lowercase());
        let (units, example): (&[(&str, f64)], _) = match metric.quantity.scale {
            Scale::Seconds => (&[("ms", 1000.0), ("s", 1.0), ("", 1.0)], "2s or 250ms"),
            Scale::Share => (&[("%", 100.0), ("", 1.0)], "80% or 0.8"),
            Scale::Plain => (&[("", 1.0)], "30"),
        };
        let value = units.iter().find_map(|(unit, parts)| {
            Some(limit.strip_suffix(unit)?.trim().parse::<f64>().ok()? / parts)
        });
        // No share reaches 80, so such a limit would be met by every point or by none.
        let is_possible = |value: f64| metric.quantity.scale != Scale::Share || value <= 1.0;
        match value.filter(|value| value.is_finite() && *value > 0.0 && is_possible(*value)) {
            Some(value) => Ok(Self { metric, value }),
            None => Err(Error::Unusable(format!(
                "`{limit}` is not a limit on {metric}: write a figure above zero, such as {example}"
            ))),
        }
    }
}

/// `p99_ttft ≤ 2 s`.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { metric, value } = self;
        let sign = if metric.more_is_better() {
            '≥'
        } else {
            '≤'
        };
        write!(f, "{metric} {sign} {value}")?;
        match metric.quantity.scale {
            Scale::Seconds => f.write_str(" s"),
            Scale::Plain | Scale::Share => Ok(()),
        }
    }
}

/// A service level objective: limits that must all be met. Collect it from [`Limit`]s.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Slo {
    /// Its limits. With none, every point meets it.
    pub limits: Vec<Limit>,
}

impl Slo {
    /// Whether it has no limits.
    pub fn is_empty(&self) -> bool {
        self.limits.is_empty()
    }

    /// As `--slo` takes it, with the unit of each time.
    pub(crate) fn as_typed(&self) -> String {
        let typed = |Limit { metric, value }: &Limit| match metric.quantity.scale {
            Scale::Seconds => format!("{metric}={value}s"),
            Scale::Plain | Scale::Share => format!("{metric}={value}"),
        };
        Vec::from_iter(self.limits.iter().map(typed)).join(" ")
    }

    /// Whether the point has a figure within each limit.
    pub fn is_met_by(&self, point: &Point, prices: &Prices) -> bool {
        self.limits.iter().all(|limit| {
            let figure = prices.figure(point, limit.metric);
            figure.is_some_and(|figure| limit.admits(figure))
        })
    }
}

impl FromIterator<Limit> for Slo {
    fn from_iter<I: IntoIterator<Item = Limit>>(limits: I) -> Self {
        Self {
            limits: limits.into_iter().collect(),
        }
    }
}

/// A list of limits, with times in seconds: `["p99_ttft=2"]`.
impl Serialize for Slo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = |limit: &Limit| format!("{}={}", limit.metric, limit.value);
        serializer.collect_seq(self.limits.iter().map(stored))
    }
}

impl<'de> Deserialize<'de> for Slo {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let limits = Vec::<String>::deserialize(deserializer)?;
        let parse = |text: &String| Limit::parse(text).map_err(serde::de::Error::custom);
        limits.iter().map(parse).collect()
    }
}

impl fmt::Display for Slo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limits: Vec<_> = self.limits.iter().map(Limit::to_string).collect();
        f.write_str(&limits.join(" and "))
    }
}
