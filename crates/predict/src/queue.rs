//! The physical model: a closed loop of requests through prefill and batched decoding.

use nalgebra::Vector6;

use crate::setup::{Follows, Setup};

/// The logarithms of a deployment's costs, at the indices below.
pub(crate) type Costs = Vector6<f64>;

/// The seconds of a decode step with an empty batch: reading the weights, and overhead.
const STEP: usize = 0;
/// The seconds that a batch of [`USUAL_BATCH`] adds to a step.
const BATCH: usize = 1;
/// How that grows with the batch. It is less than in proportion where sequences share experts.
const GROWTH: usize = 2;
/// The seconds in which a worker reads 1,000 prompt tokens.
pub(crate) const PREFILL: usize = 3;
/// The time that a request spends outside the engine's steps, as a share of its decoding.
const OVERHEAD: usize = 4;
/// The sequences that a worker has room for.
const ROOM: usize = 5;

const USUAL_BATCH: f64 = 32.0;

/// The orders of magnitude from which a fit starts. Wider workers are faster and have more room.
pub(crate) fn first_guess(setup: &Setup) -> Costs {
    let (width, reader) = (
        setup.decode.gpus_each() / 4.0,
        setup.reader().gpus_each() / 4.0,
    );
    let context = (setup.input() + setup.output()) / 2048.0;
    let costs = Costs::new(
        0.005 / width.powf(0.25),
        0.01 / width.sqrt(),
        2.0,
        0.03 / reader.powf(0.75),
        0.03,
        1000.0 * width / context.sqrt(),
    );
    costs.map(f64::ln)
}

/// A deployment with known costs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Queue {
    step: f64,
    batch: f64,
    exponent: f64,
    /// The seconds of a worker that one prompt takes.
    prompt: f64,
    overhead: f64,
    room: f64,
    batch_limit: f64,
    workers: f64,
    /// The workers that only read prompts.
    readers: Option<f64>,
    /// One rank reads a prompt alone, with its share of the worker's speed.
    ranks: f64,
    output: f64,
    /// Tokens in and out, per GPU, for each token out.
    tokens_per_gpu: f64,
    gpus: f64,
}

/// The steady state at one concurrency.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Steady {
    pub throughput: f64,
    pub token_time: f64,
    /// The share of the requests in flight that are being decoded. The others wait.
    pub decoding: f64,
}

impl Queue {
    /// `batch_limit` is for each rank.
    pub fn new(setup: &Setup, costs: &Costs, batch_limit: Option<f64>) -> Self {
        let cost = |index: usize| costs[index].clamp(-30.0, 30.0).exp();
        let growth = cost(GROWTH);
        Self {
            step: cost(STEP),
            batch: cost(BATCH),
            exponent: 1.2 * growth / (1.0 + growth),
            prompt: cost(PREFILL) * setup.input() / 1000.0,
            overhead: cost(OVERHEAD),
            room: cost(ROOM),
            batch_limit: batch_limit
                .map_or(f64::MAX, |it| it * f64::from(setup.decode.ranks.max(1))),
            workers: setup.decode.count(),
            readers: setup.prefill.map(|pool| pool.count()),
            ranks: f64::from(setup.reader().ranks.max(1)),
            output: setup.output(),
            tokens_per_gpu: (setup.input() + setup.output()) / setup.output() / setup.gpus(),
            gpus: setup.gpus(),
        }
    }

    pub fn at(&self, conc: u32) -> Steady {
        let conc = f64::from(conc.max(1));
        let (decoding, token_time) = match self.readers {
            None => self.aggregated(conc),
            Some(readers) => self.disaggregated(conc, readers),
        };
        Steady {
            throughput: decoding / token_time * self.tokens_per_gpu,
            token_time,
            decoding: decoding / conc,
        }
    }

    /// The figure that a further metric follows, up to a factor.
    pub fn figure(&self, steady: &Steady, follows: Follows) -> f64 {
        let latency = self.output * steady.token_time / steady.decoding;
        match follows {
            Follows::FirstToken => latency * (1.0 - steady.decoding).max(1e-6),
            Follows::TokenTime => steady.token_time,
            Follows::Interactivity => 1.0 / steady.token_time,
            Follows::Latency => latency,
            Follows::EndToEndSpeed => 1.0 / latency,
            Follows::Throughput => steady.throughput,
            Follows::Cost => 1.0 / steady.throughput,
            Follows::TotalThroughput => steady.throughput * self.gpus,
        }
    }

    /// The requests being decoded, and the time for each token. Every prompt holds up the others
    /// of its worker.
    fn aggregated(&self, conc: f64) -> (f64, f64) {
        let admitted = self.admitted(conc);
        let others = (admitted / self.workers - 1.0).max(0.0);
        let token_time = self.step + self.batch_time(admitted) + others * self.prompt / self.output;
        (admitted * self.decoding_share(token_time), token_time)
    }

    /// The slower role sets the rate, and Little's law gives the batch that goes with that rate.
    fn disaggregated(&self, conc: f64, readers: f64) -> (f64, f64) {
        let most = self.admitted(conc * self.decoding_share(self.step + self.batch_time(conc)));
        let decode_rate = most / (self.step + self.batch_time(most));
        let rate = soft_min(decode_rate, readers * self.output / self.prompt);
        // Newton's method on the logarithm of the batch, from below.
        let mut decoding = rate * self.step;
        for _ in 0..3 {
            let batch_time = self.batch_time(decoding);
            let token_time = self.step + batch_time;
            let slope = (1.0 - self.exponent * batch_time / token_time).max(0.1);
            decoding = most.min(decoding * (rate * token_time / decoding).powf(1.0 / slope));
        }
        (decoding, decoding / rate)
    }

    fn admitted(&self, requests: f64) -> f64 {
        soft_min(requests, self.workers * self.room).min(self.workers * self.batch_limit)
    }

    fn batch_time(&self, decoding: f64) -> f64 {
        self.batch * ((decoding / self.workers).max(1.0) / USUAL_BATCH).powf(self.exponent)
    }

    /// The share of a request's time in which it is decoded, if nothing is full.
    fn decoding_share(&self, token_time: f64) -> f64 {
        1.0 / (1.0 + self.overhead + self.prompt * self.ranks / (self.output * token_time))
    }
}

/// A deployment, and the same with each of its costs a little higher.
pub(crate) struct Nearby {
    pub queue: Queue,
    nudged: [Queue; 6],
}

/// How the logarithms of a steady state's figures change with the costs.
pub(crate) struct Gradients {
    pub token_time: Costs,
    pub decoding: Costs,
}

impl Nearby {
    const NUDGE: f64 = 1e-5;

    pub fn new(setup: &Setup, costs: &Costs, batch_limit: Option<f64>) -> Self {
        let nudged =
            |cost| Queue::new(setup, &(costs + Costs::ith(cost, Self::NUDGE)), batch_limit);
        Self {
            queue: Queue::new(setup, costs, batch_limit),
            nudged: std::array::from_fn(nudged),
        }
    }

    pub fn at(&self, conc: u32) -> (Steady, Gradients) {
        let (steady, nudged) = (self.queue.at(conc), self.nudged.map(|it| it.at(conc)));
        let gradient = |figure: fn(&Steady) -> f64| {
            Costs::from_fn(|cost, _| (figure(&nudged[cost]) / figure(&steady) - 1.0) / Self::NUDGE)
        };
        (
            steady,
            Gradients {
                token_time: gradient(|it| it.token_time),
                decoding: gradient(|it| it.decoding),
            },
        )
    }
}

/// The lesser of two limits, and less where they are close, since queues form before a limit is met.
fn soft_min(a: f64, b: f64) -> f64 {
    let (less, more) = (a.min(b), a.max(b));
    less / (1.0 + (less / more).powi(8)).sqrt().sqrt().sqrt()
}
