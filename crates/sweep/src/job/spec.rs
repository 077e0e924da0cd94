//! `job.json`: all that a job needs, so that it never reads the project's configs again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use infersweep_config_model::Role;
use infersweep_config_model::cluster::{Cluster, Runtime};
use infersweep_eval::{Folder, Task};
use infersweep_launch::deployment::{Kind, ModelSource, Process};
use infersweep_launch::supervise::Site;
use infersweep_launch::{Agentic, Deployment, FixedLength};
use infersweep_loadgen::trace::Source;
use infersweep_matrix::Job;
use infersweep_results::{Deployed, Layout, Marks, PlannedEval, PlannedJob, Setup, Used, Workload};
use serde::{Deserialize, Serialize};

use super::{Expected, InputDigests, JobDir, digest};
use crate::{StoreError, store};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobSpec {
    pub format: u32,
    /// Its folder under `jobs/`.
    pub name: String,
    /// Tells its attempts from other jobs' in a queue.
    pub id: String,
    pub job: Job,
    pub project: PathBuf,
    pub cluster: Cluster,
    pub quick: bool,
    pub deployment: Deployment,
    pub work: Work,
    /// For all of its requests, with their variables unread.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// The concurrencies to measure.
    pub points: Vec<u32>,
    pub eval: Option<EvalSpec>,
    /// The resolved recipe, which `recipe.yaml` repeats for people. A script has none.
    #[serde(default)]
    pub recipe: Option<String>,
    #[serde(default)]
    pub observed: InputDigests,
    /// Which of several measurements of its points it takes, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u32>,
    /// Whether it must have its engines to itself.
    #[serde(default)]
    pub fresh_start: bool,
    /// Whether a caller chose it, so that planning the request again says nothing of it.
    #[serde(default)]
    pub given: bool,
    /// In a search, the index of the candidate that it measures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidate: Option<usize>,
    /// Whether its load is cut short to steer a search. Its record is then never published.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub probe: bool,
    #[serde(default, skip_serializing_if = "Expected::is_empty")]
    pub expected: Expected,
    /// InferenceX's score, in thousandths. Higher is sooner.
    #[serde(default)]
    pub priority: i64,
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

impl Work {
    /// Whether requests are sent by the clock, and not whenever a slot is free.
    pub fn is_paced(&self) -> bool {
        let Self::FixedLength(load) = self else {
            return false;
        };
        load.request_rate.is_some_and(f64::is_finite) || load.spec.asks_for_timestamps()
    }

    /// Whether our own load generator does it, one point at a time.
    pub fn is_ours(&self) -> bool {
        matches!(self, Self::FixedLength(_) | Self::Replay(_))
    }
}

/// What a job replays, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replay {
    /// `None` plays made-up sessions, since a simulated run needs no download.
    pub traces: Option<Source>,
    pub load: Agentic,
    /// Whether it has one warm-up request for each session, as under InferenceX's `agentx-fast`.
    #[serde(default)]
    pub fast: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EvalSpec {
    #[serde(flatten)]
    pub asker: Asker,
    pub limit: Option<usize>,
    pub concurrencies: Vec<u32>,
    pub threshold: f64,
}

/// Who asks an eval's questions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Asker {
    /// infersweep, or the job's script.
    Task(Box<Questions>),
    /// A command of the project file, which scores them too.
    Command {
        suite: String,
        process: Box<Process>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Questions {
    pub task: Task,
    pub data: EvalData,
    pub max_tokens: u32,
    /// The context that `max_tokens` was derived from, unless the project set that limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assumed_context: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub max_completion_tokens: bool,
    /// The share of them that the simulator gets right, if the project sets one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulated_accuracy: Option<f64>,
}

impl EvalSpec {
    /// The task that its score is of.
    pub fn task_name(&self) -> &str {
        match &self.asker {
            Asker::Task(questions) => questions.task.name(),
            Asker::Command { suite, .. } => suite,
        }
    }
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

/// A file's prompts have their own lengths, so they must not pass for those that a config names.
fn label_prompt_file(setup: &mut Setup, file: &Path, output_len: Option<u32>) {
    setup.workload = Workload::Fixed {
        isl: 0,
        osl: output_len.unwrap_or(0),
    };
    let is_an_axis = (setup.params.values()).any(|value| value.as_str() == file.to_str());
    if let Some(name) = file.file_name().filter(|_| !is_an_axis) {
        let dataset = setup.params.entry("dataset".into());
        dataset.or_insert(name.to_string_lossy().into());
    }
}

impl JobSpec {
    pub fn read(dir: &JobDir) -> Result<Self, StoreError> {
        let mut spec: Self = store::read_versioned(&dir.spec())?;
        // Release 0.1.0 kept the recipe only in its own file.
        if spec.recipe.is_none() {
            spec.recipe = std::fs::read_to_string(dir.recipe()).ok();
        }
        Ok(spec)
    }

    pub fn write(&self, dir: &JobDir) -> Result<(), StoreError> {
        if let Some(recipe) = &self.recipe {
            infersweep_source::write_whole(dir.recipe(), recipe)?;
        }
        store::write(&dir.spec(), self)
    }

    /// Gives it a name, and an id that no earlier job of that name had.
    pub fn rename(&mut self, name: String) {
        self.name = name;
        self.id = digest(serde_json::to_vec(self));
    }

    /// Its points, or where its eval is asked. No job has both.
    pub fn concurrencies(&self) -> &[u32] {
        self.eval
            .as_ref()
            .map_or(&self.points, |eval| &eval.concurrencies)
    }

    /// The questions of its eval, unless a command brings its own.
    pub fn questions(&self) -> Option<&Questions> {
        match &self.eval.as_ref()?.asker {
            Asker::Task(questions) => Some(questions),
            Asker::Command { .. } => None,
        }
    }

    /// The same, unless its script asks them itself.
    pub fn questions_to_ask(&self) -> Option<&Questions> {
        let is_script = matches!(self.work, Work::Script { .. });
        self.questions().filter(|_| !is_script)
    }

    /// The traces that it replays, unless they are made up.
    pub fn traces(&self) -> Option<&Source> {
        match &self.work {
            Work::Replay(replay) => replay.traces.as_ref(),
            _ => None,
        }
    }

    /// Whether its processes run in their images.
    pub fn has_containers(&self) -> bool {
        self.cluster.container_runtime != Runtime::None && !self.is_simulated()
    }

    /// The image or the alias that each of its processes names.
    pub fn image_names(&self) -> impl Iterator<Item = &String> {
        let processes = self.deployment.processes.iter();
        processes.filter_map(|process| process.image.as_ref())
    }

    pub fn is_simulated(&self) -> bool {
        self.deployment.simulated
    }

    /// Whether the simulator answers, in the place of its engines or as its endpoint.
    pub fn talks_to_simulator(&self) -> bool {
        self.is_simulated() || self.deployment.external.is_some() && self.has_no_real_engine()
    }

    /// Whether its timings are made up: by the simulator, or by Dynamo's mocker.
    pub fn has_no_real_engine(&self) -> bool {
        self.deployment.has_made_up_timings()
    }

    /// The path that the cluster file gives for its model's alias.
    pub fn model_alias_target(&self) -> Option<&str> {
        match self.deployment.model.as_ref()? {
            ModelSource::Path(name) => self.cluster.model_path(name),
            _ => None,
        }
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
        marks.quick = self.quick
            || self.probe
            || matches!(self.work, Work::Replay(Replay { fast: true, .. }));
        let mut setup = Setup::of_job(&self.job, deployed, marks);
        if let (Some(_), Layout::Single(pool)) = (&self.deployment.external, &mut setup.layout) {
            // None, unless the recipe says what stands behind the URL.
            pool.gpus = self.deployment.total_gpus();
        }
        if let Work::FixedLength(load) = &self.work
            && let Some(file) = &load.spec.dataset_path
        {
            label_prompt_file(&mut setup, file, load.spec.output_len);
        }
        // A rehearsal is marked as one, and keeps all the labels of what it stands in for.
        if !self.is_simulated() {
            setup.image = self.image_that_runs().unwrap_or_default();
        }
        setup
    }

    /// The image of its engines, which need not be the one that the master entry names. There is
    /// none if they run on the nodes themselves.
    fn image_that_runs(&self) -> Option<String> {
        if self.cluster.container_runtime == Runtime::None {
            return None;
        }
        let runs_engine = |kind| matches!(kind, Kind::Worker { .. } | Kind::Client);
        let engine = self
            .deployment
            .processes
            .iter()
            .find(|it| runs_engine(it.kind))?;
        let (name, label) = (engine.image.as_ref()?, &self.job.labels.image);
        let image = self
            .site(Path::new(""))
            .image_name(name)
            .unwrap_or_else(|_| name.clone());
        let is_label = Runtime::Docker.reference(&image) == Runtime::Docker.reference(label);
        Some(if is_label { label.clone() } else { image })
    }

    /// What the report holds its results against.
    pub fn planned(&self, dir: &JobDir, failure: Option<String>) -> PlannedJob {
        let published = if self.probe {
            Vec::new()
        } else {
            self.points.clone()
        };
        let mut planned = PlannedJob::new(&self.name, self.setup(), published);
        if let Some(eval) = &self.eval {
            planned.evals.extend(eval.concurrencies.iter().map(|&conc| {
                let mut planned = PlannedEval::new(eval.task_name(), eval.threshold);
                planned.reused = dir.eval_origin(conc);
                planned.date = dir.eval_date(conc);
                planned
            }));
        }
        planned.failure = failure;
        planned
    }

    /// The points that have no record yet, or a damaged one.
    pub fn missing_points(&self, dir: &JobDir) -> Vec<u32> {
        let records = dir.records();
        let is_missing = |&conc: &u32| !records.iter().any(|it| it.record.point().conc == conc);
        self.points.iter().copied().filter(is_missing).collect()
    }

    /// The concurrencies that have no result yet.
    pub fn missing(&self, dir: &JobDir) -> Vec<u32> {
        let of_eval = self.eval.iter().flat_map(|eval| &eval.concurrencies);
        let has_no_score = |&conc: &u32| !Folder::at(&dir.eval(conc)).is_finished();
        let unscored = of_eval.copied().filter(has_no_score);
        unscored.chain(self.missing_points(dir)).collect()
    }

    /// The concurrencies that have their result.
    pub fn finished(&self, dir: &JobDir) -> Vec<u32> {
        let missing = self.missing(dir);
        let all = self.concurrencies().iter().copied();
        all.filter(|conc| !missing.contains(conc)).collect()
    }
}
