//! `infersweep bench`.

mod flags;
mod output;
mod progress;
mod resolve;
mod server;
mod traces;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use infersweep_loadgen::{
    Corpus, Ending, Phase, Plan, Progress, Report, ReportOptions, Search, Server, Shard, measure,
};
use infersweep_openai::{Client, blocking};

use crate::exit::{Outcome, Verdict};
use crate::{interrupt, terminal};
pub use flags::Args;
use output::Results;
use progress::Bar;
use server::Model;

const SEARCH_LIMIT: u32 = 4096;

pub fn run(args: Args) -> Outcome {
    // Every flag is checked before the server is asked anything.
    args.foreign.refuse_unsupported()?;
    if let Some(source) = &args.traces.traces {
        return traces::run(&args, source);
    }
    let server = args.server.server()?;
    let mut options = args.report_options()?;
    let search = search(&args)?;
    let concurrencies = if search.is_some() {
        vec![Some(1)]
    } else {
        args.concurrencies()
    };
    let plans = concurrencies.into_iter().map(|slots| args.plan(slots));
    let plans = plans.collect::<Result<Vec<_>>>()?;
    let results = Results::open(&args.output, args.has_several_points())?;

    let model = args.model(&server)?;
    options.model_id = Some(model.id.clone());
    let corpus = Corpus::prepare(&for_model(plans[0].clone(), &model), &server)?;
    let mut bench = Bench {
        args: &args,
        server,
        model,
        corpus,
        options,
        results,
        stop: interrupt::stop_flag()?,
        prompts_used: 0,
    };
    let passed = match search {
        Some(search) => bench.search(search)?,
        None => bench.sweep(plans)?,
    };
    Ok(Verdict::passed(passed))
}

fn search(args: &Args) -> Result<Option<Search>> {
    let load = &args.load;
    if !load.find_concurrency {
        return Ok(None);
    }
    ensure!(
        load.attainment > 0.0 && load.attainment <= 1.0,
        "--attainment is a share above 0 and at most 1, such as 0.95"
    );
    ensure!(
        load.max_concurrency.len() <= 1 && load.max_concurrency != [0],
        "with --find-concurrency, --max-concurrency is one upper limit of at least 1"
    );
    ensure!(
        load.request_rate.is_infinite(),
        "--find-concurrency searches a closed loop; leave out --request-rate"
    );
    let most = load
        .max_concurrency
        .first()
        .copied()
        .unwrap_or(SEARCH_LIMIT);
    ensure!(
        load.num_prompts
            .is_none_or(|count| count >= u64::from(most)),
        "--num-prompts can't fill a concurrency of {most}; use --num-prompts-mult, or lower --max-concurrency"
    );
    Ok(Some(Search::up_to(most)))
}

fn for_model(mut plan: Plan, model: &Model) -> Plan {
    plan.model.clone_from(&model.served);
    plan.tokenizer = model.tokenizer.clone();
    plan
}

/// What the points of one call share.
struct Bench<'a> {
    args: &'a Args,
    server: Server,
    model: Model,
    corpus: Corpus,
    options: ReportOptions,
    results: Results<'a>,
    stop: Arc<AtomicBool>,
    prompts_used: u64,
}

/// How a point went.
struct Point {
    passed: bool,
    attainment: Option<f64>,
    /// It was interrupted or the server stalled, so nothing more is measured.
    cut_short: bool,
}

impl Bench<'_> {
    fn sweep(&mut self, plans: Vec<Plan>) -> Result<bool> {
        let (mut passed, planned) = (0, plans.len());
        for plan in plans {
            let point = self.point(plan)?;
            passed += usize::from(point.passed);
            if point.cut_short {
                break;
            }
        }
        self.results.summarise()?;
        Ok(passed == planned)
    }

    fn search(&mut self, mut search: Search) -> Result<bool> {
        let share = self.args.load.attainment;
        let mut bounded = false;
        while let Some(concurrency) = search.next_point() {
            let point = self.point(self.args.plan(Some(concurrency))?)?;
            if point.cut_short {
                self.results.summarise()?;
                return Ok(false);
            }
            let met = point.passed && point.attainment >= Some(share);
            bounded |= !met;
            search.record(concurrency, met);
        }
        self.results.summarise()?;
        let goal = format!(
            "{}% of the requests within the limits",
            (1e4 * share).round() / 100.0
        );
        let Some(best) = search.best() else {
            terminal::error(format_args!("not even concurrency 1 keeps {goal}"));
            return Ok(false);
        };
        terminal::print(if self.args.output.json {
            serde_json::json!({ "highest_concurrency": best, "at_search_limit": !bounded })
                .to_string()
        } else {
            let edge = if bounded {
                ""
            } else {
                " (the limit of the search)"
            };
            format!("Highest concurrency with {goal}: {best}{edge}")
        })?;
        Ok(true)
    }

    fn point(&mut self, plan: Plan) -> Result<Point> {
        let mut plan = for_model(plan, &self.model);
        plan.skip = self.prompts_used;
        progress::announce(&plan, self.server.url());
        let bar = Bar::new(&self.args.output);
        let mut profiling = false;
        let mut watch = |progress: &Progress| {
            if progress.phase == Phase::Ready && self.args.server.profile {
                // What benchmark_serving.py sends. SGLang reads it, and vLLM ignores it.
                let settings = r#"{"num_steps":1,"merge_profiles":true,"profile_by_stage":true}"#;
                profiling = self.tell_profiler("/start_profile", settings);
            }
            bar.show(progress);
        };
        let samples = measure(
            &plan,
            &self.corpus,
            &self.server,
            Shard::WHOLE,
            &self.stop,
            &mut watch,
        )?;
        drop(bar);
        self.prompts_used += (samples.warmups.len() + samples.requests.len()) as u64;

        let report = Report::new(&plan, &samples, &self.options);
        let published = self.results.publish(&plan, &report);
        if profiling {
            self.tell_profiler("/stop_profile", "{}");
        }
        published?;
        let verdict = report
            .verdict()
            .inspect_err(|rejection| terminal::error(rejection));
        Ok(Point {
            passed: verdict.is_ok(),
            attainment: report.attainment(),
            cut_short: samples.ending != Ending::Complete || self.stop.load(Ordering::Relaxed),
        })
    }

    /// Whether the server took it. Writing a trace can take minutes.
    fn tell_profiler(&self, path: &str, body: &'static str) -> bool {
        let mut client = Client::new(self.server.within(Duration::from_secs(1800)));
        let told = blocking(client.post(path, body)).map_err(anyhow::Error::from);
        let told = told.and_then(|reply| Ok(reply?));
        told.inspect_err(|error| terminal::warn(format_args!("--profile: {path} failed: {error}")))
            .is_ok()
    }
}
