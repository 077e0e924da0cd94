//! How much a fixed-length load sends at one concurrency.

use infersweep_launch::FixedLength;

/// The requests of one point. Each turn of a conversation counts as one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Amount {
    pub warmups: f64,
    /// `None` if only the duration ends the measurement.
    pub measured: Option<f64>,
    /// The seconds after which no more are sent.
    pub duration: Option<f64>,
    /// The seconds between a reply and the next turn.
    pub think_time: f64,
}

impl Amount {
    pub fn of(load: &FixedLength, conc: u32) -> Self {
        let spec = load.to_spec();
        let turns = f64::from(spec.turns.unwrap_or(1));
        let for_each_slot = |count: u32| f64::from(count) * f64::from(conc);
        let has_multiple = spec.duration.is_none() || spec.num_prompts_mult.is_some();
        let measured = spec
            .num_prompts
            .map(|count| count as f64)
            .or(has_multiple.then(|| for_each_slot(load.num_prompts_mult)));
        let warmups = spec
            .num_warmups
            .map_or(for_each_slot(load.num_warmup_mult), |count| count as f64);
        Self {
            warmups: turns * warmups,
            measured: measured.map(|count| turns * count),
            duration: spec.duration,
            think_time: spec.think_time.unwrap_or(0.0),
        }
    }

    /// What `--quick` leaves of it: one conversation for each slot, without pauses.
    pub fn quick(load: &FixedLength, conc: u32) -> Self {
        Self {
            warmups: 0.0,
            measured: Some(f64::from(load.spec.turns.unwrap_or(1)) * f64::from(conc)),
            duration: None,
            think_time: 0.0,
        }
    }

    /// The seconds that it takes if the server answers `rate` requests a second.
    pub fn seconds(self, rate: f64) -> f64 {
        let ends = self.measured.map(|count| count / rate).into_iter();
        self.warmups / rate + ends.chain(self.duration).reduce(f64::min).unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quick_point_sends_every_turn_and_does_not_pause() {
        let mut load = FixedLength::default();
        (load.spec.turns, load.spec.think_time) = (Some(3), Some(60.0));
        let (full, quick) = (Amount::of(&load, 4), Amount::quick(&load, 4));
        assert_eq!((full.measured, full.think_time), (Some(120.0), 60.0));
        assert_eq!((quick.measured, quick.think_time), (Some(12.0), 0.0));
    }
}
