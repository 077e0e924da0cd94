//! From flags to the points to measure: a list of them, or a search.

use std::time::Duration;

use anyhow::{Result, ensure};
use infersweep_loadgen::{Level, Plan, Planner, RateSearch, Search};

use super::flags::Args;

const FIRST_LOOK_CONCURRENCY: u32 = 4;
const FIRST_LOOK_DURATION: Duration = Duration::from_secs(20);
const HIGHEST_CONCURRENCY: u32 = 4096;
const HIGHEST_RATE: f64 = 4096.0;
/// A queue that grows slowly needs time to show.
const RATE_SEARCH_DURATION: Duration = Duration::from_secs(60);

pub(super) enum Points {
    Listed(Vec<Plan>),
    Concurrencies(Search),
    Rates(RateSearch),
}

impl Args {
    pub(super) fn has_several_points(&self) -> bool {
        self.varies_concurrency() || self.varies_rate()
    }

    pub(super) fn varies_concurrency(&self) -> bool {
        self.load.find_concurrency || self.load.max_concurrency.len() > 1
    }

    pub(super) fn varies_rate(&self) -> bool {
        self.load.find_rate || self.load.request_rate.len() > 1
    }

    /// Whether only the file can tell if its timestamps or a closed loop decide the one point.
    pub(super) fn may_follow_timestamps(&self) -> bool {
        let is_free = self.load.max_concurrency.is_empty() && self.rates() == [None];
        self.prompts.dataset_path.is_some() && is_free && !self.has_several_points()
    }

    pub(super) fn points(&self, planner: &Planner) -> Result<Points> {
        let load = &self.load;
        if !load.find_concurrency && !load.find_rate {
            let plans = self
                .levels(planner)
                .into_iter()
                .map(|level| self.plan(planner, level));
            return Ok(Points::Listed(plans.collect::<Result<_>>()?));
        }
        ensure!(
            load.attainment > 0.0 && load.attainment <= 1.0,
            "--attainment is a share above 0 and at most 1, such as 0.95"
        );
        if load.find_rate {
            let (rates, concurrency) = (self.rates(), None);
            ensure!(
                rates.len() == 1,
                "with --find-rate, --request-rate is one upper limit"
            );
            ensure!(
                load.max_concurrency.is_empty(),
                "--find-rate searches an open loop, whose queue a limit would hide; leave out --max-concurrency"
            );
            let most = rates[0].unwrap_or(HIGHEST_RATE);
            self.plan(
                planner,
                Level {
                    concurrency,
                    rate: Some(most),
                },
            )?;
            return Ok(Points::Rates(RateSearch::up_to(most)));
        }
        ensure!(
            load.max_concurrency.len() <= 1 && load.max_concurrency != [0],
            "with --find-concurrency, --max-concurrency is one upper limit of at least 1"
        );
        ensure!(
            self.rates() == [None],
            "--find-concurrency searches a closed loop; leave out --request-rate, or use --find-rate"
        );
        let most = load
            .max_concurrency
            .first()
            .copied()
            .unwrap_or(HIGHEST_CONCURRENCY);
        ensure!(
            load.num_prompts
                .is_none_or(|count| count >= u64::from(most)),
            "--num-prompts can't fill a concurrency of {most}; use --num-prompts-mult, or lower --max-concurrency"
        );
        self.plan(
            planner,
            Level {
                concurrency: Some(1),
                rate: None,
            },
        )?;
        Ok(Points::Concurrencies(Search::up_to(most)))
    }

    /// Every rate at every concurrency.
    fn levels(&self, planner: &Planner) -> Vec<Level> {
        let is_first_look = self.is_first_look() && !planner.follows_timestamps(Level::default());
        let concurrencies = match &self.load.max_concurrency[..] {
            [] => vec![is_first_look.then_some(FIRST_LOOK_CONCURRENCY)],
            given => given.iter().copied().map(Some).collect(),
        };
        let at = |concurrency| {
            self.rates()
                .into_iter()
                .map(move |rate| Level { concurrency, rate })
        };
        concurrencies.into_iter().flat_map(at).collect()
    }

    /// The planner's plan, with the command's own defaults for how long it lasts.
    pub(super) fn plan(&self, planner: &Planner, level: Level) -> Result<Plan> {
        let mut plan = planner.plan(level)?;
        if planner.has_extent() || planner.follows_timestamps(level) {
            return Ok(plan);
        }
        if self.load.find_rate {
            (plan.requests, plan.duration) = (u64::MAX, Some(RATE_SEARCH_DURATION));
        } else if self.is_first_look() {
            plan.duration = Some(FIRST_LOOK_DURATION);
        } else if self.server.model.is_some() && !self.has_several_points() {
            // As in benchmark_serving.py.
            plan.requests = 1000;
        }
        Ok(plan)
    }
}
