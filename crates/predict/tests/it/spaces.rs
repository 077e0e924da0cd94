//! Simulated spaces of set-ups, and a search through one.

use std::time::Duration;

use infersweep_predict::{
    Bound, Candidate, Effort, Figures, Follows, Goal, Labels, Limit, Limited, Methods, Model,
    Outcome, Pool, Search, Setup, Situation, Step,
};

use crate::engine::{self, Costs};

pub struct Space {
    pub candidates: Vec<Candidate>,
    costs: Costs,
    /// A worker crashes if its batch limit is above this many sequences for each GPU.
    room_per_gpu: u32,
    /// The SLO: a floor on interactivity and a ceiling on the median TTFT.
    pub speed: f64,
    pub first_token: Option<f64>,
}

/// What a search did.
pub struct Searched {
    pub search: Search,
    pub steps: Vec<Step>,
    pub spent: f64,
}

impl Space {
    /// Even seeds give aggregated workers, odd ones prefill and decode workers. There are 240 or 216.
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut around = |usual: f64| usual * 4_f64.powf(random.f64() - 0.5);
        let costs = Costs {
            step: around(0.02),
            sequence: around(0.0003),
            prompt_token: around(0.00005),
        };
        let (isl, osl) = (around(1024.0) as u32, around(128.0) as u32);
        let mut candidates = Vec::new();
        let mut add = |decode, prefill, params: &[(&str, u32)]| {
            let mut setup = Setup::new(Labels::default(), isl, osl, decode);
            setup.prefill = prefill;
            setup.params = params
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect();
            let concs = (1..10).map(|power| 1 << power).collect();
            candidates.push(Candidate::new(setup, concs, Duration::from_secs(120)));
        };
        let pools = |workers: &'static [u32], widths: &'static [u32]| {
            workers
                .iter()
                .flat_map(move |&count| widths.iter().map(move |&width| Pool::new(count, width)))
        };
        if seed.is_multiple_of(2) {
            for decode in pools(&[1, 2, 3], &[1, 2, 4, 8]) {
                for seqs in [8, 16, 32, 128, 512] {
                    for chunk in [512, 2048, 8192, 16384] {
                        add(decode, None, &[("seqs", seqs), ("chunk", chunk)]);
                    }
                }
            }
        } else {
            for decode in pools(&[1, 2], &[1, 2, 4, 8]) {
                for prefill in pools(&[1, 2, 3], &[1, 2, 4]) {
                    for seqs in [16, 64, 256] {
                        add(decode, Some(prefill), &[("seqs", seqs)]);
                    }
                }
            }
        }
        let speed = around(1.2) / costs.step;
        let first_token = seed
            .is_multiple_of(3)
            .then(|| around(8.0) * costs.prompt_token * f64::from(isl));
        Self {
            candidates,
            costs,
            room_per_gpu: 64,
            speed,
            first_token,
        }
    }

    pub fn goal(&self) -> Goal {
        let speed = Limit {
            figure: Limited::Interactivity,
            bound: Bound::AtLeast(self.speed),
        };
        let first_token = self.first_token.map(|most| Limit {
            figure: Limited::Further(0),
            bound: Bound::AtMost(most),
        });
        Goal::Best([speed].into_iter().chain(first_token).collect())
    }

    /// The throughput of a point if it meets the SLO, and otherwise nothing.
    pub fn worth(&self, outcome: &Outcome) -> f64 {
        let meets = |it: &Figures| {
            it.interactivity >= self.speed
                && self
                    .first_token
                    .is_none_or(|most| it.further[0] <= Some(most))
        };
        match outcome {
            Outcome::Measured(figures) if meets(figures) => figures.throughput,
            _ => 0.0,
        }
    }

    /// The most throughput within the SLO that a [`grid`](Self::grid) has.
    pub fn best_of(&self, grid: &[(Step, Outcome, f64)]) -> f64 {
        let worths = grid.iter().map(|(_, outcome, _)| self.worth(outcome));
        worths.fold(0.0, f64::max)
    }

    /// What comes of a step, and the GPU-seconds of its load.
    pub fn take(&self, step: Step) -> (Outcome, f64) {
        let candidate = &self.candidates[step.candidate];
        let setup = &candidate.setup;
        if setup.params["seqs"].parse::<u32>().unwrap() > self.room_per_gpu * setup.decode.width {
            return (Outcome::Crashed, 0.0);
        }
        let rounds = if step.effort == Effort::Probe { 3 } else { 10 };
        let seed = (step.candidate as u64) << 32 | u64::from(step.conc) << 2 | step.effort as u64;
        let figures = engine::measure(setup, self.costs, step.conc, rounds, seed);
        let cost = candidate.load_cost(step.conc, figures.throughput) * f64::from(rounds) / 10.0;
        (Outcome::Measured(figures), cost)
    }

    /// Every listed point with its outcome and the GPU-seconds of its load.
    pub fn grid(&self) -> Vec<(Step, Outcome, f64)> {
        let steps = self
            .candidates
            .iter()
            .enumerate()
            .flat_map(|(candidate, it)| {
                it.concs.iter().map(move |&conc| Step {
                    candidate,
                    conc,
                    effort: Effort::Full,
                })
            });
        steps
            .map(|step| {
                let (outcome, cost) = self.take(step);
                (step, outcome, cost)
            })
            .collect()
    }

    /// Searches with no earlier results, one deployment at a time.
    pub fn search(&self, goal: Goal, methods: Methods, budget: Option<f64>) -> Searched {
        let mut search = Search::new(
            Model::fit(&[], &[Follows::FirstToken]),
            self.candidates.clone(),
            goal,
            methods,
        );
        let (mut situation, mut steps, mut spent) = (Situation::default(), Vec::new(), 0.0);
        situation.budget = budget;
        while let Some(step) = search.next(&situation) {
            let (outcome, load) = self.take(step);
            spent += load;
            if situation.idle != [step.candidate] {
                spent += self.candidates[step.candidate].start_cost();
            }
            situation.idle = if outcome == Outcome::Crashed {
                vec![]
            } else {
                vec![step.candidate]
            };
            situation.budget = budget.map(|budget| budget - spent);
            search.record(step, outcome);
            steps.push(step);
        }
        Searched {
            search,
            steps,
            spent,
        }
    }
}
