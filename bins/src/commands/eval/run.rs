//! `infersweep eval run`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use infersweep_eval::{Data, Error, Harness, HarnessJob, Meta, Plan, Score, Server, Task};
use infersweep_openai::Client;
use infersweep_results::{Collected, collect_evals};
use infersweep_sweep::Run;

use crate::exit::{Outcome, Verdict};
use crate::{interrupt, terminal};

/// Put a task's questions to an OpenAI-compatible server, and score the answers
///
/// Exits 1, with no score, if any question got no answer. The same command then asks only the
/// rest. It applies no threshold: `infersweep eval gate` does.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  infersweep eval run --base-url http://127.0.0.1:8000 --task gsm8k --limit 20
  infersweep eval run --base-url http://127.0.0.1:8000 -- ./swebench.sh")]
pub struct Args {
    /// The server
    #[arg(long, value_name = "URL")]
    base_url: String,
    /// The served model's name [default: the one that the server lists]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// `gsm8k`, `gpqa`, or a task's YAML file
    #[arg(long, default_value = "gsm8k")]
    task: String,
    /// A folder with the task's data, in place of a download
    #[arg(long, value_name = "DIR")]
    eval_data: Option<PathBuf>,
    /// Where the results go, and where a cut run is resumed from
    #[arg(
        long,
        alias = "results-dir",
        value_name = "DIR",
        default_value = "eval_results"
    )]
    out: PathBuf,
    /// Ask only the first N questions
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Requests in flight
    #[arg(long, aliases = ["conc", "max-concurrency"], value_name = "N", default_value = "64")]
    concurrency: NonZeroU32,
    /// The longest reply [default: the task's own limit, else 12288]
    #[arg(long, value_name = "TOKENS")]
    max_tokens: Option<NonZeroU32>,
    /// The server's context length, from which the longest reply is derived as InferenceX does
    #[arg(long, value_name = "TOKENS", conflicts_with = "max_tokens")]
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    context: Option<u32>,
    /// Tries for each question
    #[arg(long, value_name = "N", default_value = "5")]
    attempts: NonZeroU32,
    /// The longest wait for one reply
    #[arg(long, value_name = "SECONDS", default_value = "1800")]
    timeout: NonZeroU32,
    /// Sent as a bearer token, and written nowhere
    #[arg(
        long,
        value_name = "KEY",
        env = "OPENAI_API_KEY",
        hide_env_values = true
    )]
    api_key: Option<String>,
    /// The model's name among the thresholds, for meta_env.json [default: $MODEL_PREFIX]
    #[arg(long, value_name = "NAME")]
    model_prefix: Option<String>,
    /// Another harness to run in place of a task. It must leave an lm-eval result file in
    /// $EVAL_RESULT_DIR
    #[arg(last = true, value_name = "COMMAND")]
    #[arg(conflicts_with_all = ["task", "eval_data", "max_tokens", "context", "attempts", "timeout"])]
    harness: Vec<String>,
}

pub fn run(args: Args) -> Outcome {
    match evaluate(&args) {
        Ok(scores) => {
            terminal::print(
                scores
                    .iter()
                    .map(|score| format!("{score}\n"))
                    .collect::<String>(),
            )?;
            Ok(Verdict::Fine)
        }
        Err(error) => match error.downcast_ref() {
            Some(Error::Incomplete(_) | Error::Harness { .. }) => {
                terminal::error(error);
                Ok(Verdict::Failed)
            }
            _ => Err(error),
        },
    }
}

fn evaluate(args: &Args) -> anyhow::Result<Vec<Score>> {
    anyhow::ensure!(
        !Run::is_in(&args.out),
        "{} is a run directory, whose scores this would replace; give another --out",
        args.out.display()
    );
    let mut server = Server::new(&args.base_url)?;
    if let Some(key) = args.api_key.as_deref().filter(|key| !key.is_empty()) {
        server = server.with_api_key(key)?;
    }
    let mut meta = Meta::from_variables(|name| std::env::var(name).ok())?;
    meta.conc = args.concurrency.get();
    if let Some(prefix) = &args.model_prefix {
        meta.infmax_model_prefix.clone_from(prefix);
    }
    let scores = if args.harness.is_empty() {
        ask(args, &server, &mut meta)?
    } else {
        identify(args, &server, &mut meta)?;
        let mut job = HarnessJob::new(&args.base_url, &meta.model, meta.conc);
        job.limit = args.limit.map(NonZeroUsize::get);
        Harness::new(args.harness.clone()).run(&job, &args.out, &*interrupt::stop_flag()?)?
    };
    meta.write(&args.out)?;
    let mut collected = Collected::default();
    collected.evals = collect_evals(&args.out)?;
    collected.write_evals(&args.out, "all")?;
    Ok(scores)
}

/// Fills in the served model, and returns whether the server is the simulator.
fn identify(args: &Args, server: &Server, meta: &mut Meta) -> anyhow::Result<bool> {
    let limit = Duration::from_secs(args.timeout.get().min(30).into());
    let mut client = Client::new(server.within(limit));
    let listed = infersweep_openai::blocking(client.models())?;
    let simulated = listed.iter().flatten().any(|model| model.is_simulated());
    if simulated {
        meta.rest.insert("simulated".into(), true.into());
        terminal::warn("this server is the simulator, so the score says nothing about a model");
    }
    meta.model = match &args.model {
        Some(model) => model.clone(),
        None => {
            let context = || {
                format!(
                    "cannot list the models of {}; check --base-url",
                    server.url()
                )
            };
            match listed.with_context(context)?.as_slice() {
                [only] => only.id.clone(),
                all => anyhow::bail!(
                    "the server lists {} models; choose one with --model",
                    all.len()
                ),
            }
        }
    };
    Ok(simulated)
}

fn ask(args: &Args, server: &Server, meta: &mut Meta) -> anyhow::Result<Vec<Score>> {
    let task = Task::find(&args.task)?;
    let data = Data::locate(&task, args.eval_data.as_deref())?;
    let mut plan = Plan::new(task, data, "");
    plan.limit = args.limit.map(NonZeroUsize::get);
    plan.concurrency = args.concurrency.get();
    plan.attempts = args.attempts.get();
    plan.timeout = Duration::from_secs(args.timeout.get().into());
    let from_context = args.context.map(infersweep_eval::max_tokens_for);
    if let Some(tokens) = args.max_tokens.map(NonZeroU32::get).or(from_context) {
        plan.max_tokens = tokens;
    }
    let questions = plan.questions()?;
    questions.warnings().iter().for_each(terminal::warn);
    plan.simulated = identify(args, server, meta)?;
    plan.model.clone_from(&meta.model);

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} answered{msg}, {elapsed}")?;
    let bar = ProgressBar::new(questions.len() as u64).with_style(style);
    let stop = interrupt::stop_flag()?;
    let scored = infersweep_eval::run(&plan, server, &args.out, &stop, &mut |now| {
        bar.set_position(now.answered as u64);
        if now.failed > 0 {
            bar.set_message(format!(", {} failed", now.failed));
        }
    });
    bar.finish_and_clear();

    let scored = scored?;
    if scored.resumed > 0 {
        terminal::note(format_args!(
            "{} answers come from an earlier, cut run",
            scored.resumed
        ));
    }
    scored.replies.warnings().iter().for_each(terminal::warn);
    terminal::note(format_args!("wrote {}", scored.path.display()));
    Ok(scored.scores)
}
