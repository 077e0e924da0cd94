//! Measuring fixed-length points with the load generator.

use std::sync::atomic::Ordering;

use infersweep_launch::FixedLength;
use infersweep_loadgen as loadgen;
use infersweep_loadgen::{
    CLIENT, Corpus, Plan, Prompts, Report, ReportOptions, Samples, Server, Shard,
};
use infersweep_measurement::{Doubt, Measurement};
use infersweep_results::Record;
use serde_json::json;

use super::serving::Serving;
use super::{Activity, Phase, load, metrics, shards};
use crate::failure::Blamed;
use crate::{Blame, Failure, store};

pub(super) fn measure(job: &Serving<'_>, load: &FixedLength) -> Result<(), Failure> {
    let server = job.server()?;
    let mut planner = job.spec.load_planner(load)?;
    // As for `bench`, an endpoint's URL may name the API.
    planner.shared.api = server
        .api()
        .filter(|_| !load.to_spec().chat)
        .unwrap_or(planner.shared.api);
    planner.shared.metrics = metrics::endpoints(&job.spec.deployment, job.supervisor)?;
    job.monitor.report(Activity::new(Phase::Preparing, None));
    let corpus = planner.prepare(&server).blame(Blame::Recipe)?;
    let mut options = ReportOptions::default();
    options.model_id = Some(job.spec.job.labels.model.clone());
    options.simulated = job.spec.has_no_real_engine();
    options.goodput = load.spec.goodput.map(Into::into);
    let points = Points {
        job,
        server,
        corpus,
        options,
    };
    job.each(|conc| {
        let plan = planner.plan(load::level(load, conc));
        points.measure(plan.blame(Blame::Recipe)?, conc)
    })
}

/// What the points of one job share.
struct Points<'a> {
    job: &'a Serving<'a>,
    server: Server,
    corpus: Corpus,
    options: ReportOptions,
}

impl Points<'_> {
    /// Measures a point, and once more if what spoilt it may have passed.
    fn measure(&self, plan: Plan, conc: u32) -> Result<(), Failure> {
        let (job, stem) = (self.job, self.job.setup.stem(conc));
        let mut measurement = self.attempt(plan.clone(), conc, 0)?;
        let doubts = measurement.audit.doubts.iter().copied();
        let passing: Vec<_> = doubts
            .filter(|doubt| doubt.may_pass())
            .map(Doubt::id)
            .collect();
        if !passing.is_empty() && !job.setup.marks.quick {
            let kept = job.dir.raw_result(&format!("{stem}_first"));
            std::fs::rename(job.dir.raw_result(&stem), &kept).blame(Blame::Cluster)?;
            let file = kept.file_name().unwrap_or_default().to_string_lossy();
            let warning = format!(
                "the first measurement was {}, so the point was measured again; {file} has the first",
                passing.join(" and ")
            );
            job.warn(format!("at concurrency {conc}: {warning}"));
            let first = json!({ "doubts": passing, "file": file });
            measurement = self.attempt(plan, conc, 1)?;
            measurement.details["first_measurement"] = first;
            measurement.audit.remeasured = true;
        }
        for warning in &measurement.audit.warnings {
            job.warn(format!("at concurrency {conc}: {warning}"));
        }
        record(job, conc, CLIENT, &measurement)
    }

    /// Writes the raw result whatever it shows, and fails if it is rejected.
    fn attempt(&self, mut plan: Plan, conc: u32, attempt: u64) -> Result<Measurement, Failure> {
        let job = self.job;
        // No prompt may be one that the engine's prefix cache has seen.
        let prompts_sent = &job.ready.prompts_sent;
        plan.skip = match plan.prompts {
            Prompts::Random(_) => 2 * job.earlier_loads_at(conc) + attempt,
            _ => prompts_sent.load(Ordering::Relaxed),
        };
        let samples = self.send(&plan, conc)?;
        prompts_sent.fetch_add(plan.warmups + samples.places(), Ordering::Relaxed);

        let report = Report::new(&plan, &samples, &self.options);
        let mut raw = report.to_json();
        if job.setup.marks.quick {
            raw["quick"] = true.into();
        }
        store::write(&job.dir.raw_result(&job.setup.stem(conc)), &raw)?;
        job.accept(report.verdict())?;
        let mut measurement = report.measurement();
        measurement.quick = job.setup.marks.quick;
        Ok(measurement)
    }

    fn send(&self, plan: &Plan, conc: u32) -> Result<Samples, Failure> {
        let Self {
            job,
            corpus,
            server,
            ..
        } = self;
        if job.spec.client_nodes() > 0 {
            return shards::measure(job, plan, conc);
        }
        let mut progress = |now: &loadgen::Progress| job.monitor.report(activity(now, conc));
        let halt = &job.monitor.halt;
        loadgen::measure(plan, corpus, server, Shard::WHOLE, halt, &mut progress)
            .blame(Blame::Recipe)
    }
}

/// Writes the record that marks a point as finished.
pub(super) fn record(
    job: &Serving<'_>,
    conc: u32,
    client: &str,
    measurement: &Measurement,
) -> Result<(), Failure> {
    let record = Record::measured(&job.setup, conc, client, measurement, job.power);
    let record = record
        .blame(Blame::Result)?
        .with_provenance(job.provenance());
    if job.spec.job.power.required && !job.spec.is_simulated() {
        let problems = record.power_problems();
        if record.point().joules_per_token.is_none() || !problems.is_empty() {
            let why = if problems.is_empty() {
                "no samples".into()
            } else {
                problems.join(", ")
            };
            let message = format!("the config requires power figures, and has none: {why}");
            return Err(Failure::new(Blame::Result, message));
        }
    }
    for surprise in job.spec.expected.surprises(record.point()) {
        job.warn(format!("at concurrency {conc}: {surprise}"));
    }
    let folder = if job.spec.probe {
        &job.dir.probe()
    } else {
        job.dir.path()
    };
    record
        .write(folder, &job.setup.stem(conc))
        .map(drop)
        .blame(Blame::Cluster)
}

pub(super) fn activity(progress: &loadgen::Progress, conc: u32) -> Activity {
    let phase = match progress.phase {
        loadgen::Phase::Ready | loadgen::Phase::Measuring => Phase::Measuring,
        _ => Phase::WarmingUp,
    };
    Activity::new(phase, Some(conc)).at(progress.done, progress.total)
}
