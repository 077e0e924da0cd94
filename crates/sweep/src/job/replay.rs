//! Measuring agentic points by replaying traces.

use std::path::PathBuf;

use infersweep_launch::deployment::Kind;
use infersweep_loadgen::trace::{self, Source, Traces};
use infersweep_loadgen::{CLIENT, Progress};
use infersweep_measurement::Figures;
use infersweep_results::agentic;

use super::serving::Serving;
use super::{Activity, Phase, Replay, made_up, metrics, point};
use crate::failure::Blamed;
use crate::{Blame, Failure};

pub(super) fn measure(job: &Serving<'_>, replay: &Replay) -> Result<(), Failure> {
    let server = job.server()?;

    job.monitor.report(Activity::new(Phase::Preparing, None));
    let source = match &replay.traces {
        Some(source) => source.clone(),
        None => {
            let file = job.dir.path().join("made-up-traces.jsonl");
            made_up::write_traces(&file).blame(Blame::Cluster)?;
            Source::Path(file)
        }
    };
    let traces = Traces::load(&source).blame(Blame::Recipe)?;
    let mut plan = shared_plan(job, replay, source)?;
    let corpus = plan.corpus(&server).blame(Blame::Recipe)?;
    job.each(|conc| {
        plan.sessions = conc;
        let halt = &job.monitor.halt;
        let mut progress = |now: &Progress| job.monitor.report(point::activity(now, conc));
        let played = trace::replay(&plan, &traces, &corpus, &server, &[], halt, &mut progress);
        let played = played.blame(Blame::Recipe)?;
        let folder = job.dir.path().join(format!("replay-conc{conc}"));
        played.write(&folder).blame(Blame::Cluster)?;
        job.accept(played.verdict())?;
        for warning in played.warnings() {
            job.warn(format!("at concurrency {conc}: {warning}"));
        }
        let mut measurement = played.measurement();
        if let Figures::Replay(figures) = &mut measurement.figures {
            figures.kv_cache_tokens = agentic::kv_cache_tokens(&leader_logs(job));
        }
        point::record(job, conc, CLIENT, &measurement)
    })
}

/// The points of a job differ only in their number of sessions.
fn shared_plan(job: &Serving<'_>, replay: &Replay, source: Source) -> Result<trace::Plan, Failure> {
    let (spec, load) = (job.spec, &replay.load);
    let mut plan = trace::Plan::new(&spec.deployment.served_model_name, source, 1);

    plan.tokenizer = super::load::tokenizer(spec, load.tokenizer.as_deref())?;
    plan.context_length = load.max_context;
    plan.live_error_limit = load.live_error_limit.unwrap_or(plan.live_error_limit);
    plan.session_idle_cap = load.idle_cap.unwrap_or(plan.session_idle_cap);
    plan.warmup_limit = load.warmup_limit.unwrap_or(plan.warmup_limit);
    plan.extra_body = load.extra_body.clone();
    plan.metrics = metrics::endpoints(&spec.deployment, job.supervisor)?;
    plan.timeouts.silence = spec.cluster.watchdog.duration();
    if let Some(agentic) = spec.job.workload.agentic() {
        plan.length = trace::Length::Timed(agentic.duration);
    }
    if replay.fast {
        plan.warmups = 1;
    }
    Ok(if spec.quick { plan.quick() } else { plan })
}

/// One log for each worker, so that its cache is counted once.
fn leader_logs(job: &Serving<'_>) -> Vec<PathBuf> {
    let processes = job.spec.deployment.processes.iter();
    let leaders = processes.filter(|process| matches!(process.kind, Kind::Worker { rank: 0, .. }));
    leaders.map(|process| job.dir.log(&process.name)).collect()
}
