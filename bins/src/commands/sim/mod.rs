//! `infersweep sim`.

mod values;

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args as _;
use infersweep_sim::{
    AnswerKey, Batching, Ending, Faults, Pace, Recording, Role, Settings, Simulator, Speculation,
    Stage, Timing, Worker,
};

use crate::exit::{Outcome, Verdict};
use crate::typed::{Typed, has_no_effect};
use crate::{interrupt, terminal};

/// Serve the OpenAI API from a simulated engine
///
/// Its speeds predict no real hardware.
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Examples:\n  infersweep sim --port 8000 --gpus 4\n\n  \
        infersweep sim --role frontend --port 8000 --workers 2 &\n  \
        infersweep sim --role prefill --port 0 --gpus 4 --frontend 127.0.0.1:8000 &\n  \
        infersweep sim --role decode --port 0 --gpus 8 --frontend 127.0.0.1:8000"
)]
pub struct Args {
    #[command(flatten)]
    typed: Typed,
    /// The part that this process plays
    #[arg(long, value_enum, default_value_t = Part::Aggregated)]
    role: Part,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 takes a free one
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// Share the port with other simulators that have this flag, to serve more than one core can
    #[arg(long)]
    share_port: bool,
    /// The model name to list; requests may name any
    #[arg(long, value_name = "NAME", default_value = "simulated")]
    model: String,
    /// How many workers a frontend waits for before it is ready
    #[arg(long, value_name = "N", default_value = "1")]
    workers: NonZeroU32,
    /// Tokens to gather into each event of a stream, after the first
    #[arg(long, value_name = "N", default_value = "1")]
    tokens_per_event: NonZeroU32,
    /// Refuse requests whose prompt and output have more tokens
    #[arg(long, value_name = "TOKENS")]
    context_length: Option<NonZeroU32>,
    /// Answer /tokenize with 404, for a client that has a tokenizer of its own
    #[arg(long)]
    no_tokenize: bool,
    /// JSON lines of {"question", "right", "wrong"} to answer evals from
    #[arg(long, value_name = "FILE")]
    answer_key: Option<PathBuf>,
    /// The share of the key's questions that get the right reply
    #[arg(long, value_name = "SHARE", default_value_t = 0.98, value_parser = values::share)]
    accuracy: f64,
    /// Write each request's true timings here, as JSON lines
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Add each request's body to the record
    #[arg(long, requires = "record")]
    record_bodies: bool,
    #[command(flatten)]
    worker: WorkerArgs,
    #[command(flatten)]
    faults: FaultArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// A worker that serves whole requests
    Aggregated,
    /// A worker that a frontend gives the prompts
    Prefill,
    /// A worker that a frontend gives all tokens but the first
    Decode,
    /// Routes requests to the workers that register with it
    Frontend,
    /// Only answers /health
    Idle,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Worker")]
struct WorkerArgs {
    /// A frontend to register with; may be repeated
    #[arg(long, value_name = "HOST:PORT", value_parser = values::address)]
    frontend: Vec<String>,
    /// The worker's GPUs
    #[arg(long, aliases = ["tensor-parallel-size", "tp-size"], value_name = "N", default_value = "1")]
    gpus: NonZeroU32,
    /// Run this many times faster
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = values::factor)]
    speed: f64,
    /// Prompt tokens that one GPU takes in a second
    #[arg(long, value_name = "TOKENS", default_value_t = Batching::default().prefill_rate)]
    prefill_rate: NonZeroU32,
    /// An empty step on one GPU [default: 12]
    #[arg(long, value_name = "MS", value_parser = values::milliseconds)]
    step_ms: Option<Duration>,
    /// What each sequence adds to a step on one GPU [default: 0.2]
    #[arg(long, value_name = "MS", value_parser = values::milliseconds)]
    sequence_ms: Option<Duration>,
    /// The most sequences in a step
    #[arg(long, alias = "max-num-seqs", value_name = "N")]
    max_batch: Option<NonZeroU32>,
    /// The KV cache of running sequences. Past it they wait, or are preempted
    #[arg(long, value_name = "TOKENS")]
    kv_capacity_tokens: Option<NonZeroU64>,
    /// How long a request's KV cache takes to reach a decode worker
    #[arg(long, value_name = "MS", default_value = "0", value_parser = values::milliseconds)]
    transfer_ms: Duration,
    /// The size of the prefix cache; 0 turns it off [default: 1000000 for each GPU]
    #[arg(long, value_name = "TOKENS")]
    cache_tokens: Option<u64>,
    /// Decode speculatively, with this mean of tokens in a step
    #[arg(long, value_name = "TOKENS", value_parser = values::factor)]
    acceptance_length: Option<f64>,
    /// Tokens drafted in a step [default: the fewest that allow the acceptance length]
    #[arg(long, value_name = "N", requires = "acceptance_length")]
    draft_tokens: Option<u32>,
    /// Keep a fixed pace instead of batching: the time to the first token
    #[arg(
        long,
        value_name = "MS",
        value_parser = values::milliseconds,
        requires = "itl_ms",
        conflicts_with_all = ["prefill_rate", "step_ms", "sequence_ms", "max_batch", "kv_capacity_tokens", "acceptance_length"]
    )]
    ttft_ms: Option<Duration>,
    /// The time between tokens at a fixed pace
    #[arg(long, value_name = "MS", value_parser = values::milliseconds, requires = "ttft_ms")]
    itl_ms: Option<Duration>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Faults")]
struct FaultArgs {
    /// Answer 503 and register nowhere for this long
    #[arg(long, value_name = "SECS", default_value = "0", value_parser = values::seconds)]
    startup_delay: Duration,
    /// Exit with status 1 after this long
    #[arg(long, value_name = "SECS", value_parser = values::seconds)]
    crash_after_secs: Option<Duration>,
    /// Exit with status 1 when one more request than this arrives
    #[arg(long, value_name = "N")]
    crash_after_requests: Option<u64>,
    /// Give no token to requests after this many
    #[arg(long, value_name = "N")]
    stall_after_requests: Option<u64>,
    /// Send an error halfway through every Nth reply
    #[arg(long, value_name = "N")]
    error_every: Option<NonZeroU64>,
    /// Drop the connection halfway through every Nth reply
    #[arg(long, value_name = "N")]
    cut_every: Option<NonZeroU64>,
    /// Refuse every Nth request with 503
    #[arg(long, value_name = "N")]
    reject_every: Option<NonZeroU64>,
}

impl WorkerArgs {
    fn role(&self, stage: Stage) -> anyhow::Result<Role> {
        let mut worker = Worker::new(stage, self.gpus);
        worker.frontends.clone_from(&self.frontend);
        worker.cache_tokens = self.cache_tokens.unwrap_or(worker.cache_tokens);
        worker.transfer = self.transfer_ms.div_f64(self.speed);
        worker.timing = match self.ttft_ms.zip(self.itl_ms) {
            Some((ttft, itl)) => Timing::Paced(Pace {
                ttft: ttft.div_f64(self.speed),
                itl: itl.div_f64(self.speed),
            }),
            None => Timing::Batching(self.batching()?),
        };
        Ok(Role::Worker(worker))
    }

    fn batching(&self) -> anyhow::Result<Batching> {
        let mut costs = Batching::default();
        costs.speed = self.speed;
        costs.prefill_rate = self.prefill_rate;
        costs.step = self.step_ms.unwrap_or(costs.step);
        costs.sequence = self.sequence_ms.unwrap_or(costs.sequence);
        costs.max_batch = self.max_batch;
        costs.kv_capacity = self.kv_capacity_tokens;
        if let Some(acceptance_length) = self.acceptance_length {
            let draft_tokens = self
                .draft_tokens
                .unwrap_or(acceptance_length.ceil() as u32 - 1);
            ensure!(
                (1.0..=f64::from(draft_tokens) + 1.0).contains(&acceptance_length),
                "--acceptance-length counts the verification token, so it must be from 1 to \
                 --draft-tokens + 1, not {acceptance_length}"
            );
            costs.speculation = Some(Speculation {
                acceptance_length,
                draft_tokens,
            });
        }
        Ok(costs)
    }
}

impl FaultArgs {
    fn faults(&self) -> Faults {
        let mut faults = Faults::default();
        faults.startup_delay = self.startup_delay;
        faults.crash_after = self.crash_after_secs;
        faults.crash_after_requests = self.crash_after_requests;
        faults.stall_after_requests = self.stall_after_requests;
        faults.error_every = self.error_every;
        faults.cut_every = self.cut_every;
        faults.reject_every = self.reject_every;
        faults
    }
}

impl Args {
    fn name_unused_flags(&self) {
        if self.typed.has("accuracy") && self.answer_key.is_none() {
            has_no_effect("accuracy", "it is for the questions of --answer-key");
        }
        if self.typed.has("workers") && !matches!(self.role, Part::Frontend) {
            has_no_effect("workers", "it is for --role frontend");
        }
        if matches!(self.role, Part::Frontend | Part::Idle) {
            let of_workers = WorkerArgs::augment_args(clap::Command::new(""));
            let flags = of_workers.get_arguments();
            let typed = flags.filter(|flag| self.typed.has(flag.get_id().as_str()));
            for flag in typed.filter_map(clap::Arg::get_long) {
                has_no_effect(flag, "it is for a worker");
            }
        }
    }

    fn settings(&self) -> anyhow::Result<Settings> {
        let mut settings = Settings::default();
        settings.model.clone_from(&self.model);
        settings.role = match self.role {
            Part::Aggregated => self.worker.role(Stage::Aggregated)?,
            Part::Prefill => self.worker.role(Stage::Prefill)?,
            Part::Decode => self.worker.role(Stage::Decode)?,
            Part::Frontend => Role::Frontend {
                workers: self.workers,
            },
            Part::Idle => Role::Idle,
        };
        settings.tokens_per_event = self.tokens_per_event;
        settings.context_length = self.context_length;
        settings.tokenize = !self.no_tokenize;
        settings.shares_port = self.share_port;
        settings.faults = self.faults.faults();
        if let Some(path) = &self.answer_key {
            settings.answers = Some(AnswerKey::read(path, self.accuracy)?);
        }
        settings.recording = self.record.clone().map(|path| {
            let mut recording = Recording::new(path);
            recording.bodies = self.record_bodies;
            recording
        });
        Ok(settings)
    }
}

pub fn run(args: Args) -> Outcome {
    args.name_unused_flags();
    let stop = interrupt::stop_flag()?;
    let (host, port) = (args.host.as_str(), args.port);
    let simulator = Simulator::bind((host, port), args.settings()?)
        .with_context(|| format!("the simulator cannot start on {host}:{port}"))?;
    terminal::print(format!("listening on http://{}", simulator.address()))?;
    let ending = simulator.run(&stop, terminal::note)?;
    if ending == Ending::Crashed {
        terminal::error("simulated crash");
    }
    Ok(Verdict::passed(ending == Ending::Stopped))
}
