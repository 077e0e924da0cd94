//! The results that a run uploaded, and the planned jobs that they belong to.

use std::collections::HashSet;

use infersweep_matrix::Job;
use infersweep_results::{EvalRow, Layout, Marks, Point, Record, Report, Setup, Workload};
use infersweep_source::Tree;

use crate::evidence::{Evidence, Run};

#[derive(Default)]
pub(super) struct Results {
    pub points: Vec<Point>,
    pub evals: Vec<EvalRow>,
    /// Artifacts that have expired, or can't be read.
    pub lost: Vec<String>,
}

impl Results {
    pub fn of(evidence: &Evidence, run: &Run) -> Self {
        let mut results = Self::default();
        // An agentic point can be both in its own artifact and in the collected one.
        let mut seen = HashSet::new();
        for artifact in run.artifacts {
            let (name, folder) = (&artifact.name, evidence.artifact_folder(artifact));
            if artifact.expired {
                results
                    .lost
                    .push(format!("the artifact `{name}` has expired"));
                continue;
            }
            for file in Tree::folder(&folder).files("").unwrap_or_default() {
                let path = folder.join(&file);
                let read = match file.rsplit('/').next().unwrap_or_default() {
                    file if file.starts_with("agg_eval_") => EvalRow::read_all(&path).map(|rows| {
                        let new = |row: &EvalRow| seen.insert(format!("{row:?}"));
                        results.evals.extend(rows.into_iter().filter(new));
                    }),
                    file if file == "agg_bmk.json" || name.starts_with("bmk_agentic_") => {
                        Record::read_all(&path).map(|records| {
                            let new = |record: &Record| seen.insert(record.json().to_string());
                            // A report adds the doubts that only a whole curve shows.
                            let new =
                                Report::of(records.into_iter().filter(new).collect(), Vec::new());
                            results.points.extend_from_slice(new.points());
                        })
                    }
                    _ => Ok(()),
                };
                (results.lost).extend(read.err().map(|error| format!("`{name}`: {error}")));
            }
        }
        results
    }
}

/// A job as its results will describe it.
pub(super) struct Expected(pub Setup);

impl Expected {
    pub fn of(job: &Job) -> Self {
        Self(Setup::of_job(job, None, Marks::default()))
    }

    /// The image and the checkpoint are left out, so that a wrong one can be named as such.
    pub fn describes(&self, point: &Point) -> bool {
        let (planned, ran) = (&self.0, &point.setup);
        let offloading = |setup: &Setup| match &setup.workload {
            Workload::Agentic { kv_offloading, .. } => Some(kv_offloading.clone()),
            _ => None,
        };
        self.has(labels_of(ran), ran.config.as_ref(), &ran.layout)
            && planned.workload.lengths() == ran.workload.lengths()
            && offloading(planned) == offloading(ran)
    }

    /// The GPUs of each role: as planned, and as a point that it describes counts them.
    pub fn gpus(&self, point: &Point) -> impl Iterator<Item = (u32, u32)> {
        let pools = self.0.layout.pools().zip(point.setup.layout.pools());
        pools.map(|(planned, ran)| (planned.gpus, ran.gpus))
    }

    pub fn other_gpus(&self, point: &Point) -> String {
        let (planned, ran): (Vec<_>, Vec<_>) = (self.gpus(point))
            .map(|(planned, ran)| (planned.to_string(), ran.to_string()))
            .unzip();
        format!(
            "counts {} GPUs, not {}",
            ran.join(" + "),
            planned.join(" + ")
        )
    }

    pub fn describes_eval(&self, row: &EvalRow) -> bool {
        let labels = [
            &row.model_prefix,
            &row.precision,
            &row.framework,
            &row.hw,
            &row.spec_decoding,
        ];
        self.has(labels, row.origin.config.as_ref(), &row.layout())
            && self.0.workload.lengths().unwrap_or_default() == (row.isl, row.osl)
    }

    fn has(&self, labels: [&String; 5], config: Option<&String>, layout: &Layout) -> bool {
        let it = &self.0;
        labels_of(it)
            .iter()
            .zip(labels)
            .all(|(a, b)| a.eq_ignore_ascii_case(b))
            && config.is_none_or(|key| Some(key) == it.config.as_ref())
            && shape(&it.layout) == shape(layout)
    }
}

/// The labels that points and evals both have.
fn labels_of(setup: &Setup) -> [&String; 5] {
    [
        &setup.model_prefix,
        &setup.precision,
        &setup.framework,
        &setup.hardware,
        &setup.spec_decoding,
    ]
}

/// What every version of InferenceX's result files says of the workers.
fn shape(layout: &Layout) -> Vec<(Option<u32>, u32, u32, bool)> {
    let counted = matches!(layout, Layout::Multi { .. });
    let pools = layout.pools().map(|pool| {
        let sizes = pool.sizes();
        (
            counted.then_some(pool.workers),
            sizes.tp,
            sizes.ep.max(1),
            sizes.dp_attention,
        )
    });
    pools.collect()
}

/// One point of a job, in words.
pub(super) fn name(job: &Job, concurrency: u32) -> String {
    let Job {
        config,
        topology,
        workload,
        ..
    } = job;
    format!("`{config}` {topology}, {workload}, concurrency {concurrency}")
}
