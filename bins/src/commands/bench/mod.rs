//! `infersweep bench`.

mod flags;
mod foreign;
mod output;
mod points;
mod progress;
mod resolve;
mod server;
mod surprises;
mod trace_flags;
mod traces;
mod values;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use infersweep_loadgen::{
    Bench, Found, Level, Observer, Phase, Plan, Progress, RateSearch, Report, Server,
};
use infersweep_openai::{Client, blocking};
use serde::Serialize;

use crate::exit::{Outcome, Verdict};
use crate::{interrupt, terminal};
pub use flags::Args;
use output::Results;
use points::Points;
use progress::Bar;
use trace_flags::TraceFlags;

pub fn run(args: Args) -> Outcome {
    // Every flag is checked before the server is asked anything.
    foreign::check(&args.typed)?;
    args.name_flags_without_effect();
    if let Some(source) = &args.traces.traces {
        wait_until_ready(&args)?;
        return traces::run(&args, source);
    }
    TraceFlags::refuse_without_traces(&args.typed)?;
    let mut planner = args.planner()?;
    let mut options = args.report_options()?;
    if !args.may_follow_timestamps() {
        args.points(&planner)?;
    }
    let mut results = Results::open(&args)?;
    args.tell_where_vllm_differs(planner.shared.api);
    args.tell_where_sglang_differs();

    wait_until_ready(&args)?;
    let server = args.server.server()?;
    let model = args.model(&server)?;
    options.model_id = Some(model.id);
    planner.shared.model = model.served;
    planner.shared.tokenizer = model.tokenizer;
    let corpus = planner.prepare(&server)?;
    results.warn_once(corpus.file_warnings());
    let stop = interrupt::stop_flag()?;
    let mut display = Display {
        args: &args,
        server: server.clone(),
        recorded_span: corpus.recorded_span(),
        results,
        bar: None,
        profiling: false,
    };
    let mut bench = Bench::new(server, corpus, options, &stop);
    let plan_at = |concurrency, rate| args.plan(&planner, Level { concurrency, rate });
    let attainment = args.load.attainment;
    // The file has been read by now, and its timestamps may change the points.
    match args.points(&planner)? {
        Points::Listed(plans) => {
            let passed = bench.sweep(&plans, &mut display)?;
            display.results.summarise()?;
            Ok(Verdict::passed(passed))
        }
        Points::Concurrencies(search) => {
            let plan_at = |slots| plan_at(Some(slots), None);
            let found = bench.search(search, attainment, plan_at, &mut display)?;
            display.results.summarise()?;
            conclude(&args, "concurrency", 1, found)
        }
        Points::Rates(search) => {
            let plan_at = |rate| plan_at(None, Some(rate));
            let found = bench.search_rate(search, attainment, plan_at, &mut display)?;
            display.results.summarise()?;
            conclude(&args, "rate", RateSearch::LEAST, found)
        }
    }
}

fn wait_until_ready(args: &Args) -> Result<()> {
    let limit = Duration::from_secs(args.server.ready_check_timeout_sec);
    if limit.is_zero() {
        return Ok(());
    }
    let (server, began) = (args.server.server()?.within(limit), Instant::now());
    while !blocking(Client::new(server.clone()).models())?.is_ok_and(|models| !models.is_empty()) {
        if began.elapsed() >= limit {
            bail!(
                "{} listed no model within --ready-check-timeout-sec; is the server running?",
                server.url()
            );
        }
        std::thread::sleep(Duration::from_millis(250));
    }
    Ok(())
}

/// Prints the answer of a search for the highest `load`, which starts at `least`.
fn conclude<T: std::fmt::Display + Serialize>(
    args: &Args,
    load: &str,
    least: T,
    found: Found<T>,
) -> Outcome {
    let percent = (1e4 * args.load.attainment).round() / 100.0;
    let goal = format!("{percent}% of the requests within the limits");
    let (best, at_limit) = match found {
        Found::Highest(best) => (best, false),
        Found::AtLimit(best) => (best, true),
        Found::Nothing => {
            terminal::error(format_args!("not even {load} {least} keeps {goal}"));
            return Ok(Verdict::passed(false));
        }
        Found::CutShort => return Ok(Verdict::passed(false)),
    };
    terminal::print(if args.output.json {
        let key = format!("highest_{load}");
        serde_json::json!({ key: best, "at_search_limit": at_limit }).to_string()
    } else if at_limit {
        format!("Highest {load} with {goal}: {best} (the limit of the search)")
    } else {
        format!("Highest {load} with {goal}: {best}")
    })?;
    Ok(Verdict::Fine)
}

/// Shows and saves each point, and runs the server's profiler around it.
struct Display<'a> {
    args: &'a Args,
    server: Server,
    recorded_span: Option<Duration>,
    results: Results<'a>,
    bar: Option<Bar>,
    profiling: bool,
}

impl Observer for Display<'_> {
    type Error = anyhow::Error;

    fn starting(&mut self, plan: &Plan) {
        progress::announce(plan, self.server.url(), self.recorded_span);
        self.bar = Some(Bar::new(&self.args.output));
    }

    fn progress(&mut self, progress: &Progress) {
        if progress.phase == Phase::Ready && self.args.server.flush_cache {
            self.tell_server("--flush-cache", "/flush_cache", "{}");
        }
        if progress.phase == Phase::Ready && self.args.server.profile {
            // What benchmark_serving.py sends. SGLang reads it, and vLLM ignores it.
            let settings = r#"{"num_steps":1,"merge_profiles":true,"profile_by_stage":true}"#;
            self.profiling = self.tell_server("--profile", "/start_profile", settings);
        }
        self.bar.iter().for_each(|bar| bar.show(progress));
    }

    fn measured(&mut self, plan: &Plan, report: &Report) -> Result<()> {
        self.bar = None;
        let published = self.results.publish(plan, report);
        if std::mem::take(&mut self.profiling) {
            self.tell_server("--profile", "/stop_profile", "{}");
        }
        published?;
        report.verdict().unwrap_or_else(terminal::error);
        Ok(())
    }
}

impl Display<'_> {
    /// Whether the server took it. Writing a trace can take minutes.
    fn tell_server(&self, flag: &str, path: &str, body: &'static str) -> bool {
        let mut client = Client::new(self.server.within(Duration::from_secs(1800)));
        let told = blocking(client.post(path, body)).map_err(anyhow::Error::from);
        let told = told.and_then(|reply| Ok(reply?));
        told.inspect_err(|error| terminal::warn(format_args!("{flag}: {path} failed: {error}")))
            .is_ok()
    }
}
