//! The frontend: the workers that have registered, and each request's way through them.

use std::cell::{Ref, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::cache::PrefixCache;
use crate::link::{GREETING, Message, Outbox, Registration, exchange};
use crate::metrics::Metrics;
use crate::notice::Notice;
use crate::prompt::Prompt;
use crate::settings::Stage;
use crate::work::{Failure, Sink, Work};

/// How often the requests of clients that have gone are cancelled.
const CANCEL_PERIOD: Duration = Duration::from_millis(100);
/// How many more requests than the idlest worker one may have, and still win by its cache.
const AFFINITY_SLACK: usize = 64;

pub struct RegisteredWorker {
    pub registration: Registration,
    /// Its requests in flight.
    pub load: usize,
    last_chosen: u64,
    outbox: Rc<Outbox>,
    /// What its cache should hold, going by the prompts sent to it.
    cache: PrefixCache,
}

/// A request at a worker.
struct Forwarded {
    sink: Rc<dyn Sink>,
    worker_id: u64,
    prompt_tokens: u32,
    /// Tokens still to come from this worker.
    tokens_left: u32,
    /// Tokens to come from a decode worker after it.
    decode_tokens: u32,
    started: bool,
}

#[derive(Default)]
struct Totals {
    requests: u64,
    prompt_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
}

#[derive(Default)]
struct Routes {
    workers: BTreeMap<u64, RegisteredWorker>,
    requests_at_workers: HashMap<u64, Forwarded>,
    /// Workers and requests take their ids from this one counter.
    last_id: u64,
    /// All the expected workers have been here at once.
    all_joined: bool,
    totals: Totals,
}

impl Routes {
    fn has(&self, stage: Stage) -> bool {
        self.workers.values().any(|m| m.registration.stage == stage)
    }

    fn is_disaggregated(&self) -> bool {
        self.has(Stage::Prefill) && self.has(Stage::Decode)
    }

    /// The worker that has most of the prompt cached, or else the one with least to do.
    fn choose(&mut self, stage: Stage, prompt: &Prompt) -> Option<u64> {
        let able = || {
            self.workers
                .iter()
                .filter(|(_, m)| m.registration.stage == stage)
        };
        let (&idlest, least) = able().min_by_key(|(_, worker)| {
            let gpus = worker.registration.gpus.get() as usize;
            (worker.load * 1024 / gpus, worker.last_chosen)
        })?;
        if able().count() == 1 {
            return Some(idlest);
        }
        let warmest = able()
            .filter(|(_, worker)| worker.load <= least.load + AFFINITY_SLACK)
            .map(|(&id, worker)| (worker.cache.cached_tokens(prompt), id))
            .max();
        let chosen = match warmest {
            Some((cached, id))
                if cached > least.cache.cached_tokens(prompt) + prompt.tokens / 8 =>
            {
                id
            }
            _ => idlest,
        };
        self.workers.get_mut(&chosen)?.cache.insert(prompt);
        Some(chosen)
    }

    fn dispatch(
        &mut self,
        stage: Stage,
        mut work: Work,
        sink: &Rc<dyn Sink>,
    ) -> Result<(), Failure> {
        let chosen = self.choose(stage, &work.prompt).ok_or(Failure::NoWorker)?;
        let worker = self.workers.get_mut(&chosen).ok_or(Failure::NoWorker)?;
        let decode_tokens = if stage == Stage::Prefill {
            work.output_tokens - 1
        } else {
            0
        };
        work.output_tokens -= decode_tokens;
        self.last_id += 1;
        let id = self.last_id;
        worker.load += 1;
        worker.last_chosen = id;
        let forwarded = Forwarded {
            sink: Rc::clone(sink),
            worker_id: chosen,
            prompt_tokens: work.prompt.tokens,
            tokens_left: work.output_tokens,
            decode_tokens,
            started: work.prefilled,
        };
        self.requests_at_workers.insert(id, forwarded);
        worker.outbox.send(&Message::Submit { id, work });
        Ok(())
    }

    fn finish(&mut self, id: u64) -> Option<Forwarded> {
        let forwarded = self.requests_at_workers.remove(&id)?;
        if let Some(worker) = self.workers.get_mut(&forwarded.worker_id) {
            worker.load -= 1;
        }
        Some(forwarded)
    }

    /// Does nothing for a request that has been cancelled.
    fn receive(&mut self, message: &Message) -> Option<()> {
        match *message {
            Message::Cached { id, tokens } => {
                self.requests_at_workers.get(&id)?.sink.cached(tokens);
                self.totals.cached_tokens += u64::from(tokens);
            }
            Message::Tokens { id, count } => {
                let forwarded = self.requests_at_workers.get_mut(&id)?;
                let count = count.min(forwarded.tokens_left);
                forwarded.sink.tokens(count);
                forwarded.started = true;
                forwarded.tokens_left -= count;
                self.totals.output_tokens += u64::from(count);
                if forwarded.tokens_left == 0 {
                    let forwarded = self.finish(id)?;
                    self.hand_over(&forwarded);
                }
            }
            Message::Failed { id, failure } => self.finish(id)?.sink.fail(failure),
            _ => {}
        }
        Some(())
    }

    fn hand_over(&mut self, forwarded: &Forwarded) {
        if forwarded.decode_tokens == 0 {
            return;
        }
        let work = Work {
            prompt: Prompt {
                tokens: forwarded.prompt_tokens,
                blocks: Vec::new(),
            },
            output_tokens: forwarded.decode_tokens,
            prefilled: true,
            arrived: Instant::now(),
        };
        if let Err(failure) = self.dispatch(Stage::Decode, work, &forwarded.sink) {
            forwarded.sink.fail(failure);
        }
    }

    fn join(&mut self, registration: Registration, outbox: Rc<Outbox>, expected: usize) -> u64 {
        outbox.send(&Message::Welcome);
        self.last_id += 1;
        let worker = RegisteredWorker {
            cache: PrefixCache::new(registration.cache_tokens),
            registration,
            load: 0,
            last_chosen: 0,
            outbox,
        };
        self.workers.insert(self.last_id, worker);
        self.all_joined |= self.workers.len() >= expected;
        self.last_id
    }

    fn leave(&mut self, id: u64) -> Option<RegisteredWorker> {
        for (_, forwarded) in self
            .requests_at_workers
            .extract_if(|_, forwarded| forwarded.worker_id == id)
        {
            forwarded.sink.fail(Failure::WorkerLost);
        }
        self.workers.remove(&id)
    }

    fn cancel_abandoned(&mut self) {
        for (id, forwarded) in self
            .requests_at_workers
            .extract_if(|_, forwarded| forwarded.sink.is_closed())
        {
            if let Some(worker) = self.workers.get_mut(&forwarded.worker_id) {
                worker.load -= 1;
                worker.outbox.send(&Message::Cancel { id });
            }
        }
    }
}

pub struct Frontend {
    expected: usize,
    routes: RefCell<Routes>,
}

impl Frontend {
    pub fn new(workers: NonZeroU32) -> Self {
        Self {
            expected: workers.get() as usize,
            routes: RefCell::default(),
        }
    }

    /// All its workers have come, and enough of them are left to serve a request.
    pub fn is_ready(&self) -> bool {
        let routes = self.routes.borrow();
        routes.all_joined && (routes.is_disaggregated() || routes.has(Stage::Aggregated))
    }

    pub fn workers(&self) -> Ref<'_, BTreeMap<u64, RegisteredWorker>> {
        Ref::map(self.routes.borrow(), |routes| &routes.workers)
    }

    pub fn submit(&self, work: Work, sink: &Rc<dyn Sink>) -> Result<(), Failure> {
        let routes = &mut self.routes.borrow_mut();
        let prompt_tokens = work.prompt.tokens;
        let stage = if routes.is_disaggregated() {
            Stage::Prefill
        } else {
            Stage::Aggregated
        };
        routes.dispatch(stage, work, sink)?;
        routes.totals.requests += 1;
        routes.totals.prompt_tokens += u64::from(prompt_tokens);
        Ok(())
    }

    /// Tells workers of clients that have gone, for ever.
    pub async fn drive(&self) {
        loop {
            tokio::time::sleep(CANCEL_PERIOD).await;
            self.routes.borrow_mut().cancel_abandoned();
        }
    }

    /// Serves a worker's link until it breaks, and then fails the worker's requests.
    pub async fn serve_link(&self, mut stream: TcpStream, notice: impl Fn(Notice)) {
        let mut greeting = [0; GREETING.len()];
        if stream.read_exact(&mut greeting).await.is_err() || greeting != GREETING {
            return;
        }
        let (outbox, mut joined) = (Rc::new(Outbox::default()), None);
        let receive = |message| {
            let routes = &mut self.routes.borrow_mut();
            match message {
                Message::Register(worker) if joined.is_none() => {
                    notice(Notice::WorkerJoined(worker.stage, worker.address.clone()));
                    joined = Some(routes.join(worker, Rc::clone(&outbox), self.expected));
                }
                message => _ = routes.receive(&message),
            }
        };
        let _ = exchange(&mut stream, &outbox, receive).await;
        if let Some(worker) = joined.and_then(|id| self.routes.borrow_mut().leave(id)) {
            let Registration { stage, address, .. } = worker.registration;
            notice(Notice::WorkerLost(stage, address));
        }
    }

    /// Under Dynamo's names.
    pub fn metrics(&self, model: &str) -> Metrics {
        let routes = self.routes.borrow();
        let queued = routes
            .requests_at_workers
            .values()
            .filter(|f| !f.started)
            .count();
        let totals = &routes.totals;
        let mut metrics = Metrics::new("model", model);
        metrics.gauge(
            "dynamo_frontend_inflight_requests",
            routes.requests_at_workers.len(),
        );
        metrics.gauge("dynamo_frontend_queued_requests", queued);
        metrics.counter("dynamo_frontend_output_tokens_total", totals.output_tokens);
        for (name, sum) in [
            (
                "dynamo_frontend_input_sequence_tokens",
                totals.prompt_tokens,
            ),
            ("dynamo_frontend_cached_tokens", totals.cached_tokens),
        ] {
            metrics.summary(name, sum, totals.requests);
        }
        metrics
    }
}
