//! What to expand: the flags of `generate_sweep_configs.py`.

use infersweep_config_model::{Concurrencies, Lengths, Scenario, ScenarioType, SearchEntry};

use crate::evals::EvalMode;

/// The options of both [`full_sweep`](crate::full_sweep) and [`test_config`](crate::test_config).
/// An empty list filters nothing out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Common {
    /// Keep only these kinds of scenario.
    pub scenarios: Vec<ScenarioType>,
    /// Keep only these lengths. Agentic jobs have none, and stay.
    pub seq_lens: Vec<Lengths>,
    /// In place of a config's runner label, give a job to each of its runners whose name holds this.
    pub runner_node_filter: Option<String>,
    /// What to do about evals.
    pub evals: EvalMode,
    /// Keep only the lowest concurrency of each curve.
    pub trim: bool,
}

impl Common {
    pub(crate) fn keeps(&self, scenario: &Scenario) -> bool {
        let lengths = match scenario {
            Scenario::Fixed(lengths) => admits(&self.seq_lens, lengths),
            _ => true,
        };
        lengths && admits(&self.scenarios, &scenario.scenario_type())
    }

    pub(crate) fn node_filter(&self) -> Option<&str> {
        let filter = self.runner_node_filter.as_deref();
        filter.filter(|filter| !filter.is_empty())
    }
}

pub(crate) fn admits<T: PartialEq>(filter: &[T], value: &T) -> bool {
    filter.is_empty() || filter.contains(value)
}

/// Which of the named configs' jobs to list. An empty list filters nothing out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TestConfig {
    /// Config keys, or patterns with `*` and `?`.
    pub keys: Vec<String>,
    /// Keep only these of the configs' own concurrencies.
    pub concurrencies: Vec<u32>,
    /// Keep only the jobs with these names. Each must match exactly one.
    pub exp_names: Vec<String>,
    /// The other options.
    pub common: Common,
}

/// Which of all the configs' jobs to list. An empty list filters nothing out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FullSweep {
    /// Keep the configs whose key starts with one of these.
    pub model_prefixes: Vec<String>,
    /// Keep the configs with one of these precisions.
    pub precisions: Vec<String>,
    /// Keep the configs with one of these frameworks.
    pub frameworks: Vec<String>,
    /// Keep the configs with one of these runner labels.
    pub runner_types: Vec<String>,
    /// Keep only the multi-node configs (`true`), or only the single-node ones.
    pub multinode: Option<bool>,
    /// The factor between the points of a range; 2 if not given.
    pub step_size: Option<u32>,
    /// Drop the points below this.
    pub min_conc: Option<i64>,
    /// Drop the points above this. A fixed-length entry with none left gets this one.
    pub max_conc: Option<i64>,
    /// Drop the single-node, fixed-length entries with a larger TP.
    pub max_tp: Option<i64>,
    /// Lower the EP of single-node, fixed-length entries to this.
    pub max_ep: Option<i64>,
    /// The other options.
    pub common: Common,
}

/// A limit as a size. Whatever is not positive becomes 0, which every size exceeds.
pub(crate) fn limit(value: Option<i64>) -> u32 {
    value.map_or(u32::MAX, |value| {
        u32::try_from(value.max(0)).unwrap_or(u32::MAX)
    })
}

impl FullSweep {
    /// The points that the bounds leave of an entry.
    pub(crate) fn points(&self, entry: &SearchEntry) -> Vec<u32> {
        let step = self.step_size.unwrap_or(2);
        let (min, max) = (limit(self.min_conc.or(Some(1))), limit(self.max_conc));
        let fixed = matches!(entry.scenario, Scenario::Fixed(_));
        if fixed && (min == 0 || max == 0) {
            return Vec::new();
        }
        let mut points = match entry.concurrencies {
            // Only here do the bounds move the ends of a range, and so the points between them.
            Concurrencies::Range { start, end } if fixed && !entry.topology.is_multinode() => {
                if end < min {
                    return Vec::new();
                }
                let (start, end) = (start.max(min).min(max), end.min(max));
                return Concurrencies::Range { start, end }.stepped(step);
            }
            ref other => other.stepped(step),
        };
        points.retain(|&conc| conc >= min);
        let any_above_min = !points.is_empty();
        points.retain(|&conc| conc <= max);
        if fixed && any_above_min && points.is_empty() {
            points.push(max);
        }
        points
    }
}
