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
        }
    }

    /// The seconds that it takes if the server answers `rate` requests a second.
    pub fn seconds(self, rate: f64) -> f64 {
        let ends = self.measured.map(|count| count / rate).into_iter();
        self.warmups / rate + ends.chain(self.duration).reduce(f64::min).unwrap_or(0.0)
    }
}
