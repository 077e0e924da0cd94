//! One job of the matrix to its `job.json`.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;
use infersweep_config_model::cluster::Cluster;
use infersweep_config_model::{Project, Suite};
use infersweep_eval::{DEFAULT_CONTEXT, Task, Thresholds, context_for, max_tokens_for};
use infersweep_launch::{Deployment, Launch, Load, Options, eval_command};
use infersweep_loadgen::trace::Source;
use infersweep_matrix::Job;
use infersweep_source::{Finding, Findings, Level, RuleId};

use super::endpoint::Endpoints;
use super::observe::Observer;
use super::priority::Priorities;
use super::{Names, PlanError};
use crate::job::{
    Asker, EvalData, EvalSpec, Expected, InputDigests, JobSpec, Questions, Replay, Work,
};
use crate::store::FORMAT;
use crate::{Evals, Request};

const VENDOR_EVAL: RuleId = RuleId::new("vendor-eval");

/// How many questions `--quick` asks.
const QUICK_QUESTIONS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Run,
    /// The plan is only shown, so a job that a run would refuse can be in it.
    Show,
}

/// What all jobs of a run share.
pub(super) struct Freezer<'a> {
    project: &'a Project,
    request: &'a Request,
    cluster: &'a Cluster,
    /// The clusters that take its place for the jobs of these runner labels.
    pub by_runner: HashMap<String, Cluster>,
    options: Options,
    /// Not read if there are no evals, so that they can't block such a run.
    eval: Option<ProjectEval>,
    traces: Option<Source>,
    observer: Observer,
    endpoints: Endpoints,
    notes: BTreeSet<String>,
}

impl<'a> Freezer<'a> {
    pub fn new(
        purpose: Purpose,
        project: &'a Project,
        request: &'a Request,
        cluster: &'a Cluster,
    ) -> Result<Self, PlanError> {
        let settings = project.settings();
        let mut options = Options::default();
        options.simulate = request.simulate || settings.simulate;
        let has_cluster = request.cluster.is_some() || project.own_cluster().is_some();
        options.cluster = has_cluster.then(|| cluster.clone());
        options.preview = purpose == Purpose::Show;
        options.sim_speed = settings.simulator.speed;
        let eval = (request.evals != Evals::Skipped)
            .then(|| eval_of(project))
            .transpose()?;
        let traces = request.traces.as_ref().map(Source::parse);
        let traces = traces.transpose()?;
        let (observer, endpoints, notes) = Default::default();
        Ok(Self {
            project,
            request,
            cluster,
            by_runner: HashMap::new(),
            options,
            eval,
            traces,
            observer,
            endpoints,
            notes,
        })
    }

    /// Freezes and names each job. Repeats come after all first measurements, so that a run that is
    /// cut short has every point once. An eval is not repeated.
    pub fn freeze_all(&mut self, jobs: &[Job], findings: &mut Findings) -> Vec<JobSpec> {
        let frozen = jobs
            .iter()
            .filter_map(|job| self.freeze(job.clone(), findings));
        let frozen: Vec<_> = frozen.collect();
        self.notes.extend(super::images::check_used(
            self.project,
            self.request,
            &frozen,
            findings,
        ));
        let priorities = Priorities::read(self.project, findings);
        let times = self.request.repeat.map_or(1, |times| times.get());
        let (mut names, mut specs) = (Names::default(), Vec::new());
        for round in 1..=times {
            for spec in frozen
                .iter()
                .filter(|spec| round == 1 || spec.eval.is_none())
            {
                let mut spec = spec.clone();
                spec.repeat = Some(round).filter(|_| times > 1 && spec.eval.is_none());
                spec.priority = priorities.of(&spec.job);
                let name = names.give(&spec);
                spec.rename(name);
                specs.push(spec);
            }
        }
        specs
    }

    /// `None` comes with a finding that says why.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn freeze(&mut self, job: Job, findings: &mut Findings) -> Option<JobSpec> {
        let suite = self.suite(&job);
        let command = self.project.settings().evals.command_for(&suite);
        let command = command.filter(|_| job.is_eval_only());
        if job.is_eval_only() && job.vendor_suite().is_some() && command.is_none() {
            let message = format!(
                "this job is due the eval suite {}, which needs its vendor's harness",
                suite.suite
            );
            let help = format!(
                "give its command as `evals.commands.{}` in infersweep.yaml",
                suite.framework
            );
            findings.extend(self.refuse_suite(&job, message, &help));
            return None;
        }
        let own_cluster = self.by_runner.get(&job.labels.runner).cloned();
        if own_cluster.is_some() {
            self.options.cluster.clone_from(&own_cluster);
        }
        self.options.concurrency = self.entry_peak(&job);
        let planned = infersweep_launch::plan(self.project, &job, &self.options);
        let planned = planned
            .map_err(|error| findings.extend(error.findings().clone()))
            .ok()?;
        findings.extend(planned.findings.into_iter().map(|mut finding| {
            if self.options.preview && finding.is_error() {
                finding.level = Level::Warning;
                finding.message += ", so a real run refuses this job";
            }
            finding
        }));
        let (deployment, work) = match planned.launch {
            Launch::Script(script) => (
                script.deployment,
                Work::Script {
                    result_file: script.result_file,
                },
            ),
            Launch::Deployment(deployment) => {
                let work = match planned.load {
                    Load::FixedLength(load) => Work::FixedLength(load),
                    Load::Custom(process) => Work::Custom(process),
                    Load::Agentic(load) => {
                        let traces = self.traces(&load.dataset, deployment.simulated);
                        let fast = self.request.agentx_fast && !job.is_eval_only();
                        Work::Replay(Replay { traces, load, fast })
                    }
                    _ => unreachable!(),
                };
                (deployment, work)
            }
            _ => unreachable!(),
        };
        if command.is_some() && matches!(work, Work::Script { .. }) {
            let message = format!(
                "the command of {} needs a recipe, since a script starts and stops its own engine",
                suite.suite
            );
            let help = "run it with `infersweep eval run -- COMMAND`";
            findings.extend(self.refuse_suite(&job, message, help));
            return None;
        }
        let points = if job.is_eval_only() {
            Vec::new()
        } else {
            distinct(&job.concurrencies)
        };
        let mut spec = JobSpec {
            format: FORMAT,
            name: String::new(),
            id: String::new(),
            project: std::path::absolute(self.project.tree().root()).unwrap_or_default(),
            cluster: own_cluster.unwrap_or_else(|| self.cluster.clone()),
            quick: self.request.quick,
            eval: self.eval(&job, &deployment),
            job,
            deployment,
            work,
            headers: planned.headers,
            points,
            recipe: planned.recipe_yaml,
            observed: InputDigests::default(),
            repeat: None,
            fresh_start: self.request.fresh_start,
            given: false,
            candidate: None,
            probe: false,
            expected: Expected::default(),
            priority: 0,
        };
        // A dry run leaves the server alone, unless it has to tell which points are the same.
        if !self.options.preview || !self.request.reuse.is_empty() {
            let identified = self.endpoints.identify(&mut spec);
            self.notes.extend(findings.value_of(identified)?);
        }
        spec.observed = self.observer.observe(&spec, self.options.concurrency);
        Some(spec)
    }

    pub fn into_notes(self) -> impl Iterator<Item = String> {
        self.notes.into_iter()
    }

    /// What a job's eval runs.
    fn suite(&self, job: &Job) -> Suite {
        let mut usual = self.project.settings().evals.usual_suite();
        if let Some(task) = self.eval.as_ref().and_then(|eval| eval.task.as_ref()) {
            task.name().clone_into(&mut usual.suite);
        }
        job.vendor_suite().cloned().unwrap_or(usual)
    }

    /// A run can go on without the job, so the level can be lowered.
    fn refuse_suite(&self, job: &Job, message: String, help: &str) -> Findings {
        let level = if self.options.preview {
            Level::Warning
        } else {
            Level::Error
        };
        let finding =
            Finding::new(VENDOR_EVAL, level, job.place.clone(), message).config(&job.config);
        let help = format!("{help}, or leave the eval out with `--allow vendor-eval`");
        let mut findings = finding.help(help).into();
        self.project.apply_levels(&mut findings);
        findings
    }

    /// One server measures all of such an entry's points, so `--conc` must not shrink it.
    fn entry_peak(&self, job: &Job) -> Option<u32> {
        let is_alone = self.request.recipe.is_some();
        let shares_server =
            (is_alone || job.topology.is_multinode()) && job.workload.lengths().is_some();
        let entries = &self
            .project
            .config(&job.config)
            .filter(|_| shares_server)?
            .entries;
        entries
            .iter()
            .find(|entry| entry.place == job.place && entry.recipe == job.recipe)?
            .concurrencies
            .values()
            .into_iter()
            .max()
    }

    fn traces(&mut self, dataset: &str, simulated: bool) -> Option<Source> {
        if self.traces.is_none() && simulated {
            self.notes.insert(
                "simulated replays play made-up sessions; --traces PATH gives real ones".to_owned(),
            );
            return None;
        }
        Some(
            self.traces
                .clone()
                .unwrap_or_else(|| Source::Hub(dataset.to_owned())),
        )
    }

    fn eval(&mut self, job: &Job, deployment: &Deployment) -> Option<EvalSpec> {
        let eval = self.eval.as_ref().filter(|_| job.is_eval_only())?;
        let (settings, suite) = (&self.project.settings().evals, self.suite(job));
        let threshold = eval
            .thresholds
            .get(Some(&job.labels.model_prefix), &suite.suite)
            .value;
        let prefix = Some(job.labels.model_prefix.as_str());
        let misspelt = eval.thresholds.misspelt_keys(prefix, &[&suite.suite]);
        self.notes.extend(misspelt);
        let asker = match settings.command_for(&suite) {
            Some(command) => Asker::Command {
                process: Box::new(eval_command(command, &suite, job, deployment)),
                suite: suite.suite,
            },
            None => Asker::Task(Box::new(self.questions(job, deployment.simulated)?)),
        };
        let limits = [
            settings.limit,
            self.request.quick.then_some(QUICK_QUESTIONS),
        ];
        Some(EvalSpec {
            asker,
            limit: self
                .request
                .eval_limit
                .or(limits.into_iter().flatten().min()),
            concurrencies: distinct(&job.eval_concurrencies()),
            threshold,
        })
    }

    fn questions(&mut self, job: &Job, simulated: bool) -> Option<Questions> {
        let task = self.eval.as_ref()?.task.as_ref()?;
        let settings = &self.project.settings().evals;
        let own = settings.data.as_ref();
        let own =
            own.and_then(|data| std::path::absolute(self.project.tree().root().join(data)).ok());
        let data = match self.request.eval_data.clone().or(own) {
            Some(folder) => EvalData::Folder(folder),
            None if simulated && *task == Task::gsm8k() => {
                let note = "simulated evals ask made-up sums; --eval-data DIR gives real questions";
                self.notes.insert(note.to_owned());
                EvalData::MadeUp
            }
            None => EvalData::Download,
        };
        let context = job
            .workload
            .lengths()
            .map_or(DEFAULT_CONTEXT, |it| context_for(it.isl, it.osl));
        let task = match &settings.think_end_token {
            Some(token) => task.clone().with_think_end_token(token),
            None => task.clone(),
        };
        let accuracy = self.project.settings().simulator.eval_accuracy;
        Some(Questions {
            task,
            data,
            max_tokens: settings.max_tokens.unwrap_or(max_tokens_for(context)),
            assumed_context: settings.max_tokens.is_none().then_some(context),
            max_completion_tokens: settings.use_max_completion_tokens,
            simulated_accuracy: accuracy.filter(|_| simulated),
        })
    }
}

/// What the project file says of evals.
struct ProjectEval {
    /// `None` if the project's task is the name of one of its commands.
    task: Option<Task>,
    thresholds: Thresholds,
}

fn eval_of(project: &Project) -> Result<ProjectEval, infersweep_eval::Error> {
    let (tree, settings) = (project.tree(), &project.settings().evals);
    let file = Some(tree.root().join(&settings.task)).filter(|file| file.is_file());
    let name = file
        .as_deref()
        .and_then(|file| file.to_str())
        .unwrap_or(&settings.task);
    let is_command = settings.commands.contains_key(&settings.task);
    let task = (!is_command).then(|| Task::find(name)).transpose()?;
    let thresholds = match &settings.thresholds {
        Some(path) => Thresholds::in_tree(tree, path)?,
        None => Thresholds::of_project(tree)?,
    };
    Ok(ProjectEval { task, thresholds })
}

/// A point that a config lists twice is measured once.
fn distinct(concurrencies: &[u32]) -> Vec<u32> {
    let distinct: IndexSet<u32> = concurrencies.iter().copied().collect();
    distinct.into_iter().collect()
}
