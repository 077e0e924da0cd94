//! Replaying recorded sessions of coding agents.
//!
//! A trace holds no text: each request has its lengths, its times and one id for each block of its
//! prompt. A replay rebuilds chats in which equal ids give equal text, and plays a number of
//! sessions at once, with their think times and subagents.
//!
//! ```no_run
//! use std::sync::atomic::AtomicBool;
//! use infersweep_loadgen::{Server, trace};
//!
//! let server = Server::new("http://127.0.0.1:8000")?;
//! let plan = trace::Plan::new("Qwen/Qwen3-8B", trace::Source::parse("traces.jsonl")?, 24).quick();
//! let traces = trace::Traces::load(&plan.traces)?;
//! let corpus = plan.corpus(&server)?;
//! let stop = AtomicBool::new(false);
//! let replay = trace::replay(&plan, &traces, &corpus, &server, &[], &stop, &mut |_| {})?;
//! replay.write("result".as_ref())?;
//! replay.verdict()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chat;
mod error;
mod export;
mod facts;
mod format;
#[cfg(test)]
mod fuzz;
mod hung;
mod idle;
mod measurement;
mod plan;
mod play;
mod read;
mod report;
mod sessions;
mod streams;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use infersweep_openai::{Client, Model, blocking};

use crate::drive::{self, Setup};
use crate::telemetry::{MetricsEndpoint, Scraper};
use crate::{Corpus, Ending, Progress, Server};
pub use chat::{Layout, Role};
pub use error::Error;
pub use plan::{Length, Plan};
pub use read::{Source, Traces};
pub use report::{Rejection, Replay};

/// For a question to a server that is not part of the load.
const ASIDE_TIMEOUT: Duration = Duration::from_secs(10);

/// What `/v1/models` says of the served model, if anything.
fn served_model(server: &Server, model: &str) -> Option<Model> {
    let mut client = Client::new(server.within(ASIDE_TIMEOUT));
    let models = blocking(client.models()).ok()?.ok()?;
    let named = models.iter().find(|entry| entry.id == model);
    named.or(models.first()).cloned()
}

/// Plays the traces against `server`, and blocks until the plan ends or `stop` is set.
///
/// The server's own `/metrics` and each URL in `metrics` are scraped while the clock runs.
pub fn replay(
    plan: &Plan,
    traces: &Traces,
    corpus: &Corpus,
    server: &Server,
    metrics: &[String],
    stop: &AtomicBool,
    progress: &mut dyn FnMut(&Progress),
) -> Result<Replay, Error> {
    plan.validate()?;
    let mut endpoints = vec![MetricsEndpoint::own()];
    endpoints.extend(plan.metrics.iter().cloned());
    endpoints.extend(metrics.iter().map(|url| MetricsEndpoint::new(url)));
    let scraper = Scraper::new(server, &endpoints).map_err(Error::Metrics)?;
    let scraper = scraper.keeping_every_series(plan.metrics_interval);
    let served = served_model(server, &plan.model);
    let context = plan.context_length.or_else(|| served.as_ref()?.context);
    let fitting = traces.within(context.unwrap_or(u32::MAX), plan.shorten)?;
    let dataset = facts::Dataset::new(&plan.traces, traces, fitting.len());

    let sessions = Arc::new(sessions::Sessions::new(plan, fitting, corpus)?);
    let lanes = plan.sessions as usize;
    let setup = Setup {
        server: server.clone().with_timeouts(plan.timeouts),
        path: plan.wire().path().to_owned(),
        lanes,
        connections: lanes,
        threads: plan.threads,
        total: None,
        warmups: None,
        detailed: false,
    };
    let (samples, mut scraped) = scraper.during(progress, |progress| {
        drive::run(Arc::clone(&sessions), &setup, stop, progress)
    });
    let mut samples = samples?;
    samples.engines = std::mem::take(&mut scraped.tracks);
    samples.notes.extend(server.detours());
    corpus.finish(&mut samples);
    let facts = facts::Facts {
        plan: plan.clone(),
        began: sessions.began,
        sent: sessions.take_log(),
        simulated: served.as_ref().is_some_and(Model::is_simulated),
        dataset,
        scraped,
    };
    Ok(Replay::new(facts, samples))
}

/// Hears of each replay of a [`sweep`].
pub trait Observer {
    /// What ends the sweep early.
    type Error: From<Error>;

    /// A replay is about to start.
    fn starting(&mut self, _plan: &Plan) {}

    /// Called about ten times a second.
    fn progress(&mut self, _progress: &Progress) {}

    /// A replay has ended, well or not.
    fn replayed(&mut self, plan: &Plan, replay: &Replay) -> Result<(), Self::Error>;
}

/// Does a [`replay`] of each plan until one is cut short, and tells whether the figures of all may
/// be used.
pub fn sweep<O: Observer>(
    plans: &[Plan],
    traces: &Traces,
    corpus: &Corpus,
    server: &Server,
    metrics: &[String],
    stop: &AtomicBool,
    observer: &mut O,
) -> Result<bool, O::Error> {
    let mut accepted = 0;
    for plan in plans {
        observer.starting(plan);
        let mut progress = |now: &Progress| observer.progress(now);
        let played = replay(plan, traces, corpus, server, metrics, stop, &mut progress)?;
        observer.replayed(plan, &played)?;
        accepted += usize::from(played.verdict().is_ok());
        if played.samples().ending != Ending::Complete || stop.load(Ordering::Relaxed) {
            break;
        }
    }
    Ok(accepted == plans.len())
}

#[cfg(test)]
mod tests;
