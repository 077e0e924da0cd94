//! A worker's engine: a schedule that hands out tokens, a prefix cache, and their counts.

mod batching;
mod paced;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use tokio::sync::Notify;

use crate::cache::PrefixCache;
use crate::metrics::Metrics;
use crate::prompt::BLOCK_TOKENS;
use crate::settings::{Timing, Worker};
use crate::work::{Sink, Work};

/// Decides when tokens come. It reads no clock, so a test can give it any.
trait Schedule {
    fn submit(&mut self, work: Work, sink: Rc<dyn Sink>, books: &mut Books);
    /// Hands out all that is due by `now`, and says when more will be.
    fn advance(&mut self, now: Instant, books: &mut Books) -> Option<Instant>;
    fn running(&self) -> usize;
    fn waiting(&self) -> usize;
}

struct Books {
    cache: PrefixCache,
    prompt_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
    drafts: u64,
    draft_tokens: u64,
    accepted_tokens: u64,
}

impl Books {
    fn new(cache_tokens: u64) -> Self {
        Self {
            cache: PrefixCache::new(cache_tokens),
            prompt_tokens: 0,
            cached_tokens: 0,
            output_tokens: 0,
            drafts: 0,
            draft_tokens: 0,
            accepted_tokens: 0,
        }
    }

    /// Takes a prompt through the cache, and returns the tokens left to prefill.
    fn admit(&mut self, work: &Work, sink: &dyn Sink) -> u32 {
        if work.prefilled {
            return 0;
        }
        let cached = self.cache.cached_tokens(&work.prompt);
        self.cache.insert(&work.prompt);
        self.prompt_tokens += u64::from(work.prompt.tokens);
        self.cached_tokens += u64::from(cached);
        sink.cached(cached);
        work.prompt.tokens - cached
    }

    fn emit(&mut self, count: u32, sink: &dyn Sink) {
        self.output_tokens += u64::from(count);
        sink.tokens(count);
    }
}

pub struct Engine {
    schedule: RefCell<Box<dyn Schedule>>,
    books: RefCell<Books>,
    arrival: Notify,
}

impl Engine {
    pub fn new(worker: &Worker) -> Self {
        Self {
            schedule: RefCell::new(match &worker.timing {
                Timing::Batching(costs) => Box::new(batching::Steps::new(costs, worker.gpus)),
                Timing::Paced(pace) => Box::new(paced::Paced::new(*pace)),
            }),
            books: RefCell::new(Books::new(worker.cache_tokens)),
            arrival: Notify::new(),
        }
    }

    pub fn submit(&self, work: Work, sink: Rc<dyn Sink>) {
        let books = &mut self.books.borrow_mut();
        self.schedule.borrow_mut().submit(work, sink, books);
        self.arrival.notify_one();
    }

    /// Keeps the schedule in step with the clock, for ever.
    pub async fn drive(&self) {
        loop {
            match self.advance() {
                Some(due) => {
                    let _ = tokio::time::timeout_at(due.into(), self.arrival.notified()).await;
                }
                None => self.arrival.notified().await,
            }
        }
    }

    fn advance(&self) -> Option<Instant> {
        let books = &mut self.books.borrow_mut();
        self.schedule.borrow_mut().advance(Instant::now(), books)
    }

    /// Under vLLM's names, so that whatever reads an engine's metrics can read these.
    pub fn metrics(&self, model: &str) -> Metrics {
        let (schedule, books) = (self.schedule.borrow(), self.books.borrow());
        let mut metrics = Metrics::new("model_name", model);
        metrics.gauge("vllm:num_requests_running", schedule.running());
        metrics.gauge("vllm:num_requests_waiting", schedule.waiting());
        metrics.gauge("vllm:kv_cache_usage_perc", books.cache.usage());
        let size = [
            ("block_size", BLOCK_TOKENS.into()),
            ("num_gpu_blocks", books.cache.capacity() as u64),
        ];
        metrics.info("vllm:cache_config_info", &size);
        for (name, value) in [
            ("prompt_tokens", books.prompt_tokens),
            ("generation_tokens", books.output_tokens),
            ("prefix_cache_queries", books.prompt_tokens),
            ("prefix_cache_hits", books.cached_tokens),
            ("spec_decode_num_drafts", books.drafts),
            ("spec_decode_num_draft_tokens", books.draft_tokens),
            ("spec_decode_num_accepted_tokens", books.accepted_tokens),
        ] {
            metrics.counter(&format!("vllm:{name}_total"), value);
        }
        metrics
    }
}

#[cfg(test)]
mod tests;
