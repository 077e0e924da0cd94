//! `infersweep bench --traces`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use infersweep_loadgen::trace::{self, Length, Plan, Replay, Source, Traces};
use infersweep_loadgen::{Api, Progress};

use super::flags::{Args, OutputFlags};
use super::progress::Bar;
use crate::exit::{Outcome, Verdict};
use crate::typed::has_no_effect;
use crate::{interrupt, terminal};

/// The plan for one point, but for its model and tokenizer, which may need the server.
fn plan(args: &Args, source: &Source, sessions: u32) -> Result<Plan> {
    let flags = &args.traces;
    let mut plan = Plan::new("", source.clone(), sessions);
    if flags.quick {
        plan = plan.quick();
    }
    if let Some(plays) = flags.plays {
        (plan.length, plan.start, plan.warmups) = (Length::Plays(plays), (0.0, 0.0), 0);
    }
    plan.length = args.load.duration.map_or(plan.length, Length::Timed);
    if let [from, to] = flags.start_between[..] {
        plan.start = (from, to);
    }
    if let Some(warmups) = args.load.num_warmups_mult {
        plan.warmups = warmups
            .try_into()
            .context("--num-warmups-mult is too large")?;
    }
    if let Some(limit) = flags.failed_request_threshold {
        (plan.error_limit, plan.live_error_limit) = (limit, limit);
    }
    plan.drain = flags.drain.unwrap_or(plan.drain);
    plan.think_scale = flags.think_scale.unwrap_or(plan.think_scale);
    plan.session_idle_cap = flags.session_idle_cap.unwrap_or(plan.session_idle_cap);
    plan.system_idle_cap = flags.system_idle_cap.unwrap_or(plan.system_idle_cap);
    plan.session_headers = flags.session_header.clone().unwrap_or(plan.session_headers);
    plan.context_length = flags.max_context_length;
    plan.path = args.server.path();
    plan.timeouts = args.server.timeouts();
    plan.extra_body = args.body.extra_body(Api::Chat)?;
    plan.seed = args.prompts.seed;
    plan.threads = args.load.threads;
    plan.validate()?;
    Ok(plan)
}

pub(super) fn run(args: &Args, source: &Path) -> Outcome {
    if args.typed.has("backend") && args.server.api()? != Api::Chat {
        has_no_effect("backend", "traces are played to the chat API");
    }
    let source = Source::parse(source)?;
    let counts = match &args.load.max_concurrency[..] {
        [] => &[1],
        given => given,
    };
    let plans = counts.iter().map(|&sessions| plan(args, &source, sessions));
    let mut plans = plans.collect::<Result<Vec<_>>>()?;
    let traces = Traces::load(&source)?;
    for path in traces.passed_over() {
        terminal::note(format_args!(
            "passed over {}, which holds no trace",
            path.display()
        ));
    }
    if args.traces.print_layouts {
        for layout in traces.layouts() {
            terminal::print(serde_json::to_string(&layout)?)?;
        }
        return Ok(Verdict::Fine);
    }
    let server = args.server.server()?;
    let output = &args.output;
    let folder = output
        .result_dir
        .clone()
        .or(output.save_result.then(|| ".".into()));
    if let Some(folder) = &folder {
        fs::create_dir_all(folder).with_context(|| format!("cannot write {}", folder.display()))?;
    }

    let model = args.model(&server)?;
    for plan in &mut plans {
        plan.model.clone_from(&model.served);
        plan.tokenizer = model.tokenizer.clone();
    }
    let corpus = plans[0].corpus(&server)?;
    let (stop, metrics) = (interrupt::stop_flag()?, &args.server.server_metrics);
    let mut display = Display {
        output,
        url: server.url(),
        traces: traces.len(),
        folder,
        several: plans.len() > 1,
        bar: None,
    };
    let passed = trace::sweep(
        &plans,
        &traces,
        &corpus,
        &server,
        metrics,
        &stop,
        &mut display,
    )?;
    Ok(Verdict::passed(passed))
}

/// Shows and saves each replay.
struct Display<'a> {
    output: &'a OutputFlags,
    url: &'a str,
    traces: usize,
    folder: Option<PathBuf>,
    several: bool,
    bar: Option<Bar>,
}

impl trace::Observer for Display<'_> {
    type Error = anyhow::Error;

    #[deny(clippy::wildcard_enum_match_arm)]
    fn starting(&mut self, plan: &Plan) {
        let extent = match plan.length {
            Length::Timed(duration) => format!("for {duration:?}"),
            Length::Plays(plays) => format!("for {plays} plays"),
            _ => unreachable!(),
        };
        terminal::note(format_args!(
            "{} at {}: {} traces in {} sessions {extent}",
            plan.model, self.url, self.traces, plan.sessions
        ));
        self.bar = Some(Bar::new(self.output));
    }

    fn progress(&mut self, progress: &Progress) {
        self.bar.iter().for_each(|bar| bar.show(progress));
    }

    fn replayed(&mut self, plan: &Plan, replay: &Replay) -> Result<()> {
        self.bar = None;
        terminal::print(if self.output.json {
            replay.to_json().to_string()
        } else {
            replay.to_string()
        })?;
        replay.warnings().iter().for_each(terminal::warn);
        if let Some(mut folder) = self.folder.clone() {
            folder.extend(self.several.then(|| format!("conc{}", plan.sessions)));
            replay.write(&folder)?;
            terminal::note(format_args!("wrote the result in {}", folder.display()));
        }
        replay.verdict().unwrap_or_else(terminal::error);
        Ok(())
    }
}
