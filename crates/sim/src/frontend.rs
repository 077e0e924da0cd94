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
use crate::prompt::Prompt;
use crate::server::Notice;
use crate::settings::Stage;
use crate::work::{Failure, Sink, Work};

/// How often the requests of clients that have gone are cancelled.
const SWEEP: Duration = Duration::from_millis(100);
/// How many more requests than the idlest worker one may have, and still win by its cache.
const AFFINITY_SLACK: usize = 64;

pub struct Member {
    pub registration: Registration,
    /// Its requests in flight.
    pub load: usize,
    last_chosen: u64,
    outbox: Rc<Outbox>,
    /// What its cache should hold, going by the prompts sent to it.
    cache: PrefixCache,
}

/// A request at a worker.
struct Flight {
    sink: Rc<dyn Sink>,
    member: u64,
    prompt_tokens: u32,
    /// Tokens still to come from this worker, and from a decode worker after it.
    here: u32,
    later: u32,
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
    members: BTreeMap<u64, Member>,
    flights: HashMap<u64, Flight>,
    /// Numbers both members and flights.
    last_id: u64,
    /// All the expected workers have been here at once.
    assembled: bool,
    totals: Totals,
}

impl Routes {
    fn has(&self, stage: Stage) -> bool {
        self.members.values().any(|m| m.registration.stage == stage)
    }

    fn is_disaggregated(&self) -> bool {
        self.has(Stage::Prefill) && self.has(Stage::Decode)
    }

    /// The worker that has most of the prompt cached, or else the one with least to do.
    fn choose(&mut self, stage: Stage, prompt: &Prompt) -> Option<u64> {
        let able = || {
            self.members
                .iter()
                .filter(|(_, m)| m.registration.stage == stage)
        };
        let (&idlest, least) = able().min_by_key(|(_, member)| {
            let gpus = member.registration.gpus.get() as usize;
            (member.load * 1024 / gpus, member.last_chosen)
        })?;
        if able().count() == 1 {
            return Some(idlest);
        }
        let warmest = able()
            .filter(|(_, member)| member.load <= least.load + AFFINITY_SLACK)
            .map(|(&id, member)| (member.cache.cached_tokens(prompt), id))
            .max();
        let chosen = match warmest {
            Some((cached, id))
                if cached > least.cache.cached_tokens(prompt) + prompt.tokens / 8 =>
            {
                id
            }
            _ => idlest,
        };
        self.members.get_mut(&chosen)?.cache.insert(prompt);
        Some(chosen)
    }

    fn dispatch(
        &mut self,
        stage: Stage,
        mut work: Work,
        sink: &Rc<dyn Sink>,
    ) -> Result<(), Failure> {
        let chosen = self.choose(stage, &work.prompt).ok_or(Failure::NoWorker)?;
        let member = self.members.get_mut(&chosen).ok_or(Failure::NoWorker)?;
        let later = if stage == Stage::Prefill {
            work.output_tokens - 1
        } else {
            0
        };
        work.output_tokens -= later;
        self.last_id += 1;
        let id = self.last_id;
        member.load += 1;
        member.last_chosen = id;
        let flight = Flight {
            sink: Rc::clone(sink),
            member: chosen,
            prompt_tokens: work.prompt.tokens,
            here: work.output_tokens,
            later,
            started: work.prefilled,
        };
        self.flights.insert(id, flight);
        member.outbox.send(&Message::Submit { id, work });
        Ok(())
    }

    fn land(&mut self, id: u64) -> Option<Flight> {
        let flight = self.flights.remove(&id)?;
        if let Some(member) = self.members.get_mut(&flight.member) {
            member.load -= 1;
        }
        Some(flight)
    }

    /// Does nothing for a request that has been cancelled.
    fn receive(&mut self, message: &Message) -> Option<()> {
        match *message {
            Message::Cached { id, tokens } => {
                self.flights.get(&id)?.sink.cached(tokens);
                self.totals.cached_tokens += u64::from(tokens);
            }
            Message::Tokens { id, count } => {
                let flight = self.flights.get_mut(&id)?;
                let count = count.min(flight.here);
                flight.sink.tokens(count);
                flight.started = true;
                flight.here -= count;
                self.totals.output_tokens += u64::from(count);
                if flight.here == 0 {
                    let flight = self.land(id)?;
                    self.hand_over(&flight);
                }
            }
            Message::Failed { id, failure } => self.land(id)?.sink.fail(failure),
            _ => {}
        }
        Some(())
    }

    fn hand_over(&mut self, flight: &Flight) {
        if flight.later == 0 {
            return;
        }
        let work = Work {
            prompt: Prompt {
                tokens: flight.prompt_tokens,
                blocks: Vec::new(),
            },
            output_tokens: flight.later,
            prefilled: true,
            arrived: Instant::now(),
        };
        if let Err(failure) = self.dispatch(Stage::Decode, work, &flight.sink) {
            flight.sink.fail(failure);
        }
    }

    fn join(&mut self, registration: Registration, outbox: Rc<Outbox>, expected: usize) -> u64 {
        outbox.send(&Message::Welcome);
        self.last_id += 1;
        let member = Member {
            cache: PrefixCache::new(registration.cache_tokens),
            registration,
            load: 0,
            last_chosen: 0,
            outbox,
        };
        self.members.insert(self.last_id, member);
        self.assembled |= self.members.len() >= expected;
        self.last_id
    }

    fn leave(&mut self, member: u64) -> Option<Member> {
        for (_, flight) in self.flights.extract_if(|_, flight| flight.member == member) {
            flight.sink.fail(Failure::WorkerLost);
        }
        self.members.remove(&member)
    }

    fn cancel_abandoned(&mut self) {
        for (id, flight) in self.flights.extract_if(|_, flight| flight.sink.is_closed()) {
            if let Some(member) = self.members.get_mut(&flight.member) {
                member.load -= 1;
                member.outbox.send(&Message::Cancel { id });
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
        routes.assembled && (routes.is_disaggregated() || routes.has(Stage::Aggregated))
    }

    pub fn members(&self) -> Ref<'_, BTreeMap<u64, Member>> {
        Ref::map(self.routes.borrow(), |routes| &routes.members)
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
            tokio::time::sleep(SWEEP).await;
            self.routes.borrow_mut().cancel_abandoned();
        }
    }

    /// Serves a worker's link until it breaks, and then fails the worker's requests.
    pub async fn attend(&self, mut stream: TcpStream, notice: impl Fn(Notice)) {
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
        if let Some(member) = joined.and_then(|id| self.routes.borrow_mut().leave(id)) {
            let Registration { stage, address, .. } = member.registration;
            notice(Notice::WorkerLost(stage, address));
        }
    }

    /// Under Dynamo's names.
    pub fn metrics(&self, model: &str) -> Metrics {
        let routes = self.routes.borrow();
        let queued = routes.flights.values().filter(|f| !f.started).count();
        let totals = &routes.totals;
        let mut metrics = Metrics::new("model", model);
        metrics.gauge("dynamo_frontend_inflight_requests", routes.flights.len());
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
