//! The matrix for people.

use infersweep_config_model::SpecDecoding;
use infersweep_config_model::cluster::is_secret;
use infersweep_config_model::recipe::argument_text;
use infersweep_source::{aligned, counted};

use crate::job::Job;

pub(crate) fn list(numbers: &[u32]) -> String {
    let numbers: Vec<_> = numbers.iter().map(u32::to_string).collect();
    numbers.join(",")
}

/// The topology, with whatever else sets a curve apart within its config.
pub(crate) fn setup(job: &Job) -> String {
    let mut text = job.topology.to_string();
    if job.spec_decoding != SpecDecoding::None {
        text += &format!(" +{}", job.spec_decoding);
    }
    if let Some(backend) = job.workload.kv_offload() {
        text += &format!(" +{}", backend.name);
    }
    let params = job
        .params
        .iter()
        .map(|(name, value)| (name.as_str(), value));
    let fields = job.fields.iter().filter(|(name, _)| !is_secret(name));
    for (name, value) in params.chain(fields) {
        text += &format!(" {name}={:.40}", argument_text(value));
    }
    text
}

/// What a list of jobs adds up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// The jobs.
    pub jobs: usize,
    /// The points at which throughput is measured.
    pub points: usize,
    /// The jobs that run an eval.
    pub evals: usize,
    /// The GPUs of all jobs together.
    pub gpus: u64,
    /// The GPUs of the largest job.
    pub largest: u32,
}

impl Totals {
    /// Adds `jobs` up.
    pub fn of(jobs: &[Job]) -> Self {
        let measured = jobs.iter().filter(|job| !job.is_eval_only());
        let gpus = jobs.iter().map(|job| job.topology.gpus());
        Self {
            jobs: jobs.len(),
            points: measured.map(|job| job.concurrencies.len()).sum(),
            evals: jobs.iter().filter(|job| job.runs_eval()).count(),
            gpus: gpus.clone().map(u64::from).sum(),
            largest: gpus.max().unwrap_or(0),
        }
    }
}

impl std::fmt::Display for Totals {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (jobs, points) = (counted(self.jobs, "job"), counted(self.points, "point"));
        let (evals, gpus, largest) = (counted(self.evals, "eval"), self.gpus, self.largest);
        write!(
            f,
            "{jobs}, {points}, {evals}; GPUs: {gpus} in all, {largest} in the largest job"
        )
    }
}

/// A table of `jobs` with their totals. Neighbours that differ only in concurrency share a line.
pub fn table(jobs: &[Job]) -> String {
    let head = [
        "CONFIG",
        "RUNNER",
        "LOAD",
        "TOPOLOGY",
        "GPUS",
        "JOBS",
        "POINTS AT",
        "EVALS AT",
    ];
    let mut lines = vec![head.map(str::to_owned).to_vec()];
    for line in jobs.chunk_by(|a, b| a.config == b.config && a.curve() == b.curve()) {
        let job = &line[0];
        let measured = line.iter().filter(|job| !job.is_eval_only());
        let points: Vec<_> = measured.flat_map(|job| job.concurrencies.clone()).collect();
        let evals: Vec<_> = line.iter().flat_map(Job::eval_concurrencies).collect();
        let or_dash = |numbers: &[u32]| match numbers {
            [] => "-".to_owned(),
            some => list(some),
        };
        lines.push(vec![
            job.config.clone(),
            job.labels.runner.clone(),
            job.workload.to_string(),
            setup(job),
            job.topology.gpus().to_string(),
            line.len().to_string(),
            or_dash(&points),
            or_dash(&evals),
        ]);
    }
    format!("{}\n{}\n", aligned(&lines, &[4, 5]), Totals::of(jobs))
}
