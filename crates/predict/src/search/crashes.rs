//! Learning from crashes where not to go.
//!
//! A crash is put down to one of its set-up's settings, to a pair of them, or to chance. A cause
//! that a working deployment also has is ruled out, and one that explains several crashes gains weight.

use std::collections::{BTreeMap, BTreeSet};

use super::progress::{Candidate, Progress};
use crate::setup::{Pool, Setup};

/// The weights of explanations before any evidence.
const ONE_SETTING: f64 = 1.0;
const TWO_SETTINGS: f64 = 0.3;
const CHANCE: f64 = 1.0;
/// What each further crash that a cause explains multiplies its weight by.
const EACH_CRASH: f64 = 6.0;
/// The share of crashes that come of too little memory, of which a wider worker has more.
const OUT_OF_MEMORY: f64 = 0.5;

/// The chance that a candidate crashes, and the candidate whose crash says so most.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Risk {
    pub chance: f64,
    pub like: Option<usize>,
}

/// Two settings by their numbers. One setting is a pair with itself.
type Cause = [usize; 2];

pub(super) fn risks(candidates: &[Candidate], progress: &[Progress]) -> Vec<Risk> {
    let mut risks = vec![Risk::default(); candidates.len()];
    let crashed: Vec<_> = (0..progress.len())
        .filter(|&it| progress[it].has_crashed())
        .collect();
    if crashed.is_empty() {
        return risks;
    }
    let mut causes = causes(candidates);
    let working = causes
        .iter()
        .zip(progress)
        .filter(|(_, it)| it.has_worked());
    let harmless: BTreeSet<Cause> = working.flat_map(|(causes, _)| causes).copied().collect();
    causes
        .iter_mut()
        .for_each(|it| it.retain(|cause| !harmless.contains(cause)));

    let weight = |cause: &Cause| {
        let explained = crashed
            .iter()
            .filter(|&&it| causes[it].contains(cause))
            .count();
        let before = if cause[0] == cause[1] {
            ONE_SETTING
        } else {
            TWO_SETTINGS
        };
        before * EACH_CRASH.powi(explained.min(8) as i32 - 1)
    };
    for &crash in &crashed {
        let weights: Vec<_> = causes[crash]
            .iter()
            .map(|cause| (cause, weight(cause)))
            .collect();
        let all = CHANCE + weights.iter().map(|(_, weight)| weight).sum::<f64>();
        for ((risk, causes), candidate) in risks.iter_mut().zip(&causes).zip(candidates) {
            let shared = weights.iter().filter(|(cause, _)| causes.contains(*cause));
            let mut chance = shared.map(|(_, weight)| weight).sum::<f64>() / all;
            if candidate.setup.decode.width > candidates[crash].setup.decode.width {
                chance *= 1.0 - OUT_OF_MEMORY;
            }
            if chance > risk.chance {
                *risk = Risk {
                    chance,
                    like: Some(crash),
                };
            }
        }
    }
    risks
}

fn causes(candidates: &[Candidate]) -> Vec<BTreeSet<Cause>> {
    let settings: Vec<_> = candidates.iter().map(|it| settings(&it.setup)).collect();
    let mut numbers = BTreeMap::new();
    for setting in settings.iter().flatten() {
        let next = numbers.len();
        numbers.entry(setting).or_insert(next);
    }
    let pairs = |own: &Vec<String>| {
        let own: Vec<usize> = own.iter().map(|setting| numbers[setting]).collect();
        own.iter()
            .flat_map(|&a| own.iter().map(move |&b| [a.min(b), a.max(b)]))
            .collect()
    };
    settings.iter().map(pairs).collect()
}

/// The number of workers is left out, since each of them starts alike.
fn settings(setup: &Setup) -> Vec<String> {
    let worker = |pool: Pool| Pool { workers: 1, ..pool };
    let mut settings = vec![
        format!("{:?}", setup.labels),
        format!("decode {:?}", worker(setup.decode)),
    ];
    settings.extend(
        setup
            .prefill
            .map(|pool| format!("prefill {:?}", worker(pool))),
    );
    settings.extend(setup.params.iter().map(|param| format!("{param:?}")));
    settings
}
