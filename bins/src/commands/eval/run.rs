//! `infersweep eval run`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use infersweep_eval::{Data, Error, Harness, HarnessJob, Meta, Plan, Score, Server, Task};
use infersweep_openai::{Api, Client, Model};
use infersweep_results::{Collected, collect_evals};
use infersweep_sweep::Run;

use crate::commands::gateway;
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
    /// The server, or the whole URL of its chat endpoint
    #[arg(long, value_name = "URL")]
    base_url: String,
    /// The served model's name [default: the one that the server lists]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// `gsm8k`, `gpqa`, or the YAML file of a task or a group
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
    /// Ask only the first N questions of each task
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Requests in flight
    #[arg(long, aliases = ["conc", "max-concurrency"], value_name = "N", default_value = "64")]
    concurrency: NonZeroU32,
    /// The longest reply [default: the task's own limit, else 12288, within the server's context]
    #[arg(long, value_name = "TOKENS")]
    max_tokens: Option<NonZeroU32>,
    /// The server's context length, from which the longest reply is derived as InferenceX does
    #[arg(long, value_name = "TOKENS", conflicts_with = "max_tokens")]
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    context: Option<u32>,
    /// Send the limit as max_completion_tokens, which some gateways require
    #[arg(long, conflicts_with = "use_legacy_max_tokens")]
    use_max_completion_tokens: bool,
    /// Send the limit as max_tokens, as lm-eval does. This is the default
    #[arg(long)]
    use_legacy_max_tokens: bool,
    /// Score only what follows the last TEXT in a reply, such as '</think>'
    #[arg(long, value_name = "TEXT")]
    think_end_token: Option<String>,
    /// Tries for each question
    #[arg(long, value_name = "N", default_value = "5")]
    attempts: NonZeroU32,
    /// The longest wait for one reply
    #[arg(long, value_name = "SECONDS", default_value = "1800")]
    timeout: NonZeroU32,
    /// The key to send as a bearer token. It is written nowhere
    #[arg(
        long,
        value_name = "KEY",
        env = "OPENAI_API_KEY",
        hide_env_values = true
    )]
    api_key: Option<String>,
    /// Headers for every request
    #[arg(long, value_name = "NAME=VALUE", num_args = 1..)]
    header: Vec<String>,
    /// The model's name among the thresholds, for meta_env.json [default: $MODEL_PREFIX]
    #[arg(long, value_name = "NAME")]
    model_prefix: Option<String>,
    /// Another harness to run in place of a task. It must leave an lm-eval result file in
    /// $EVAL_RESULT_DIR
    #[arg(last = true, value_name = "COMMAND")]
    #[arg(conflicts_with_all = ["task", "eval_data", "max_tokens", "context", "attempts", "timeout"])]
    #[arg(conflicts_with_all = ["use_max_completion_tokens", "use_legacy_max_tokens"])]
    #[arg(conflicts_with_all = ["think_end_token", "header"])]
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
    let server = gateway::server(&args.base_url, args.api_key.as_deref(), &args.header)?;
    let mut meta = Meta::from_variables(|name| std::env::var(name).ok())?;
    meta.conc = args.concurrency.get();
    if let Some(prefix) = &args.model_prefix {
        meta.infmax_model_prefix.clone_from(prefix);
    }
    let scores = if args.harness.is_empty() {
        ask(args, &server, &mut meta)?
    } else {
        identify(args, &server, &mut meta)?;
        let mut job = HarnessJob::new(server.url(), &meta.model, meta.conc);
        job.limit = args.limit.map(NonZeroUsize::get);
        job.api_key.clone_from(&args.api_key);
        Harness::new(args.harness.clone()).run(&job, &args.out, &*interrupt::stop_flag()?)?
    };
    meta.write(&args.out)?;
    let mut collected = Collected::default();
    collected.evals = collect_evals(&args.out)?;
    collected.write_evals(&args.out, "all")?;
    Ok(scores)
}

/// What the server's list of models tells.
struct Served {
    simulated: bool,
    context: Option<u32>,
}

/// Asks what is served, and fills the model in.
fn identify(args: &Args, server: &Server, meta: &mut Meta) -> anyhow::Result<Served> {
    let limit = Duration::from_secs(args.timeout.get().min(30).into());
    let mut client = Client::new(server.within(limit));
    let listed = infersweep_openai::blocking(client.models())?;
    let simulated = listed.iter().flatten().any(|model| model.is_simulated());
    if simulated {
        meta.rest.insert("simulated".into(), true.into());
        terminal::warn("this server is the simulator, so the score says nothing about a model");
    }
    let is_asked = |model: &&Model| args.model.as_ref().is_none_or(|name| *name == model.id);
    let context = listed
        .iter()
        .flatten()
        .find(is_asked)
        .and_then(|model| model.context);
    meta.model = match &args.model {
        Some(model) => model.clone(),
        None => {
            let advice = || {
                format!(
                    "cannot list the models of {}; check --base-url, or give --model",
                    server.url()
                )
            };
            match listed.with_context(advice)?.as_slice() {
                [only] => only.id.clone(),
                all => anyhow::bail!(
                    "the server lists {} models; choose one with --model",
                    all.len()
                ),
            }
        }
    };
    Ok(Served { simulated, context })
}

fn ask(args: &Args, server: &Server, meta: &mut Meta) -> anyhow::Result<Vec<Score>> {
    anyhow::ensure!(
        server.api().is_none_or(|api| api == Api::Chat),
        "an eval asks through the chat API; end --base-url with /chat/completions"
    );
    let mut task = Task::find(&args.task)?;
    if let Some(token) = &args.think_end_token {
        task = task.with_think_end_token(token);
    }
    let data = Data::locate(&task, args.eval_data.as_deref())?;
    let mut plan = Plan::new(task, data, "");
    plan.limit = args.limit.map(NonZeroUsize::get);
    plan.concurrency = args.concurrency.get();
    plan.attempts = args.attempts.get();
    plan.timeout = Duration::from_secs(args.timeout.get().into());
    let from_context = args.context.map(infersweep_eval::max_tokens_for);
    let chosen = args.max_tokens.map(NonZeroU32::get).or(from_context);
    if let Some(tokens) = chosen {
        plan.set_max_tokens(tokens);
    }
    plan.max_completion_tokens = args.use_max_completion_tokens;
    let questions = plan.questions()?;
    questions.warnings().iter().for_each(terminal::warn);
    let served = identify(args, server, meta)?;
    plan.simulated = served.simulated;
    if let (None, Some(context)) = (chosen, served.context) {
        plan.fit_into(context)?.iter().for_each(terminal::note);
    }
    plan.model.clone_from(&meta.model);

    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} answered{msg}, {elapsed}")?;
    let bar = ProgressBar::new(questions.len() as u64).with_style(style);
    let stop = interrupt::stop_flag()?;
    let scored = infersweep_eval::run(&plan, server, &args.out, &stop, &mut |now| {
        bar.set_length(now.total as u64);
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
    server.detours().iter().for_each(terminal::note);
    scored.replies.warnings().iter().for_each(terminal::warn);
    terminal::note(format_args!("wrote {}", scored.path.display()));
    Ok(scored.scores)
}
