//! `job.json`: all that a job needs, so that it never reads the project's configs again.

use std::path::{Path, PathBuf};

use infersweep_config_model::Role;
use infersweep_config_model::cluster::Cluster;
use infersweep_eval::Task;
use infersweep_launch::deployment::Process;
use infersweep_launch::supervise::Site;
use infersweep_launch::{Deployment, FixedLength};
use infersweep_matrix::Job;
use infersweep_results::{Deployed, Marks, PlannedEval, PlannedJob, Record, Setup, Used};
use serde::{Deserialize, Serialize};

use super::{JobDir, Replay};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobSpec {
    pub format: u32,
    /// Its folder under `jobs/`.
    pub name: String,
    /// A hash of everything that bears on its results.
    pub id: String,
    pub job: Job,
    pub project: PathBuf,
    pub cluster: Cluster,
    pub quick: bool,
    pub deployment: Deployment,
    pub work: Work,
    /// The concurrencies to measure.
    pub points: Vec<u32>,
    pub eval: Option<EvalSpec>,
}

/// How a job's points are measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    /// By the load generator, with random prompts.
    FixedLength(FixedLength),
    /// By the load generator, with agentic traces.
    Replay(Replay),
    /// By the recipe's own command, once the deployment is ready.
    Custom(Box<Process>),
    /// By a script that also starts the engine. It is the deployment's only process.
    Script {
        /// Its raw result, in the log folder or the project's.
        result_file: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EvalSpec {
    pub task: Task,
    pub data: EvalData,
    pub limit: Option<usize>,
    pub max_tokens: u32,
    pub concurrencies: Vec<u32>,
    pub threshold: f64,
}

/// Where an eval's questions come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum EvalData {
    Folder(PathBuf),
    /// The task's own data set, through the download cache.
    Download,
    /// Sums in GSM8K's format, since a simulated run needs no download.
    MadeUp,
}

impl JobSpec {
    pub fn deployment(&self) -> &Deployment {
        &self.deployment
    }

    pub fn is_simulated(&self) -> bool {
        self.deployment.simulated
    }

    /// Whether its timings are made up: by the simulator, or by Dynamo's mocker.
    pub fn has_no_real_engine(&self) -> bool {
        let mut words = self
            .deployment
            .processes
            .iter()
            .flat_map(|process| &process.argv);
        self.is_simulated() || words.any(|word| word.as_literal() == Some("dynamo.mocker"))
    }

    /// The nodes that only generate load.
    pub fn client_nodes(&self) -> u32 {
        let shared_out = matches!(self.work, Work::FixedLength(_)) && !self.points.is_empty();
        if shared_out {
            self.cluster.client_nodes
        } else {
            0
        }
    }

    /// The nodes to allocate.
    pub fn nodes(&self) -> u32 {
        self.deployment.nodes + self.client_nodes()
    }

    pub fn site(&self, logs: &Path) -> Site {
        let mut site = Site::new(logs, &self.project);
        site.cluster = self.cluster.clone();
        site.job_image = Some(self.job.labels.image.clone());
        site
    }

    /// What its records say of it. GPUs are counted in the deployment, not in the master entry.
    pub fn setup(&self) -> Setup {
        let used = |role| Used {
            workers: self.deployment.workers_of(role).count() as u32,
            gpus: self.deployment.gpus(role),
        };
        let deployed = match (&self.work, used(Role::Agg)) {
            (Work::Script { .. }, _) => None,
            (_, all) if all.workers > 0 => Some(Deployed {
                prefill: all,
                decode: Used::default(),
            }),
            _ => Some(Deployed {
                prefill: used(Role::Prefill),
                decode: used(Role::Decode),
            }),
        };
        let mut marks = Marks::default();
        marks.simulated = self.has_no_real_engine();
        marks.quick = self.quick;
        Setup::of_job(&self.job, deployed, marks)
    }

    /// What the report holds its results against.
    pub fn planned(&self, failure: Option<String>) -> PlannedJob {
        let asked = self
            .eval
            .iter()
            .flat_map(|eval| eval.concurrencies.iter().map(move |_| eval));
        let evals = asked.map(|eval| PlannedEval::new(eval.task.name(), eval.threshold));
        let mut planned = PlannedJob::new(&self.name, self.setup(), self.points.clone());
        planned.evals = evals.collect();
        planned.failure = failure;
        planned
    }

    /// The points that have no record yet, or a damaged one.
    pub fn missing_points(&self, dir: &JobDir) -> Vec<u32> {
        let setup = self.setup();
        let missing = |&conc: &u32| Record::read(&dir.record(&setup.stem(conc))).is_err();
        self.points.iter().copied().filter(missing).collect()
    }

    /// The concurrencies at which its eval has no score yet.
    pub fn missing_evals(&self, dir: &JobDir) -> Vec<u32> {
        let all = self.eval.iter().flat_map(|eval| &eval.concurrencies);
        all.copied()
            .filter(|&conc| !super::eval::is_scored(&dir.eval(conc)))
            .collect()
    }

    /// How many of its points and evals are finished, and how many it has.
    pub fn tally(&self, dir: &JobDir) -> (usize, usize) {
        let evals = self
            .eval
            .as_ref()
            .map_or(0, |eval| eval.concurrencies.len());
        let all = self.points.len() + evals;
        (
            all - self.missing_points(dir).len() - self.missing_evals(dir).len(),
            all,
        )
    }
}
