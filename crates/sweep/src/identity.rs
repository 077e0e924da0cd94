//! What a point's result depends on. Two points at one concurrency whose jobs have equal identities
//! measure the same thing.
//!
//! An identity lists the user's inputs, never what infersweep derives from them, and it is worked
//! out afresh from both jobs whenever two are compared. So no change in our own code makes a
//! finished point look new. To add a part that older jobs can't show, such as a digest, raise
//! [`VERSION`].

use std::collections::{BTreeMap, BTreeSet};

use infersweep_config_model::cluster::{Scheduler, is_secret, url_password};
use infersweep_launch::deployment::Kind;
use infersweep_slurm::Options;
use infersweep_source::{Findings, SourceFile, yaml};
use serde::Serialize;
use serde_json::Value;

use crate::job::{Asker, EvalData, JobSpec, Work};
use crate::slurm::add_site_options;

/// The version of the list below. Jobs of release 0.1.0 have 0.
pub(crate) const VERSION: u32 = 1;

/// The `sbatch` options that choose the hardware or set its speed.
const OF_HARDWARE: [&str; 12] = [
    "constraint",
    "cpu-freq",
    "gpu-freq",
    "gpus",
    "gpus-per-node",
    "gpus-per-socket",
    "gpus-per-task",
    "gres",
    "nodelist",
    "partition",
    "prefer",
    "tres-per-task",
];

/// The parts of a recipe that say only what it is called, when it runs, for how long, and at which
/// concurrencies. What it asks of the hardware counts together with the cluster's options.
const NOT_OF_A_RECIPE: [&str; 6] = [
    "recipe.name",
    "recipe.schema",
    "recipe.slurm",
    "recipe.sbatch-directives",
    "recipe.health-check",
    "recipe.benchmark.concurrencies",
];

#[derive(Clone, Debug)]
pub(crate) struct Identity {
    /// Each value under a dotted name, such as `recipe.roles.agg.args.max-num-seqs`.
    parts: BTreeMap<String, String>,
    /// `None` if the job was planned before they were taken.
    digests: Option<BTreeMap<String, String>>,
}

impl Identity {
    pub fn of(spec: &JobSpec) -> Self {
        let observed = &spec.observed;
        let mut identity = Self {
            parts: BTreeMap::new(),
            digests: (observed.identity_version > 0).then(|| observed.digests.clone()),
        };
        identity.add_row(spec);
        identity.add_load(spec);
        identity.add_cluster(spec);
        if let Some(text) = &spec.recipe {
            match yaml::parse(&SourceFile::new("", text), &mut Findings::new()) {
                Some(recipe) => identity.add("recipe", recipe),
                None => identity.add("recipe", text),
            }
        }
        identity
    }

    fn add_row(&mut self, spec: &JobSpec) {
        let (job, labels) = (&spec.job, &spec.job.labels);
        self.add("image", &labels.image);
        self.add("model", &labels.model);
        self.add("model-prefix", &labels.model_prefix);
        self.add("precision", &labels.precision);
        self.add("framework", &labels.framework);
        self.add("runner", &labels.runner);
        self.add("disagg", labels.disagg);
        self.add("topology", &job.topology);
        self.add("spec-decoding", job.spec_decoding);
        self.add("router", &job.router);
        self.add("kv-p2p-transfer", &job.kv_p2p_transfer);
        self.add("fields", &job.fields);
        self.add("require-power", job.power.required);
        self.add("simulated", spec.is_simulated());
        if spec.is_simulated() {
            self.add_simulator(spec);
        }
    }

    /// The project file's settings for the simulator. Only the workers' flags keep its speed, and
    /// earlier releases kept its accuracy there too.
    fn add_simulator(&mut self, spec: &JobSpec) {
        let mut processes = spec.deployment.processes.iter();
        let worker = processes.find(|process| matches!(process.kind, Kind::Worker { .. }));
        let flag = |name: &str| {
            let mut pairs = worker?.argv.windows(2);
            let last = pairs.rfind(|pair| pair[0].as_literal() == Some(name))?;
            Some(last[1].to_string())
        };
        self.add("simulator.speed", flag("--speed"));
        if let Some(questions) = spec.questions() {
            let stored = questions.simulated_accuracy.map(|it| it.to_string());
            self.add("simulator.accuracy", flag("--accuracy").or(stored));
        }
    }

    fn add_load(&mut self, spec: &JobSpec) {
        let workload = &spec.job.workload;
        self.add("quick", spec.quick);
        self.add("probe", spec.probe.then_some(true));
        self.add("lengths", workload.lengths());
        if let Some(agentic) = workload.agentic() {
            self.add("kv-offload", &agentic.kv_offload);
            self.add("cpu-dram-gb", agentic.cpu_dram_gb);
            self.add("duration", agentic.duration.as_secs());
        }
        if let Work::Replay(replay) = &spec.work {
            self.add("traces", &replay.traces);
        }
        if let Some(eval) = &spec.eval {
            self.add("eval.limit", eval.limit);
            self.add_asker(&eval.asker);
        }
    }

    fn add_asker(&mut self, asker: &Asker) {
        match asker {
            Asker::Task(questions) => {
                self.add("eval.task", &questions.task);
                self.add("eval.max-tokens", questions.max_tokens);
                // A folder counts by its digest, wherever it is.
                let data = match questions.data {
                    EvalData::Folder(_) => "folder",
                    EvalData::Download => "download",
                    EvalData::MadeUp => "made up",
                };
                self.add("eval.data", data);
            }
            Asker::Command { suite, process } => {
                self.add("eval.suite", suite);
                self.add("eval.command", process.argv.last().map(ToString::to_string));
            }
        }
    }

    /// What the cluster file comes to for this job. Other jobs' aliases have no part in it.
    fn add_cluster(&mut self, spec: &JobSpec) {
        let cluster = &spec.cluster;
        self.add("cluster.scheduler", cluster.scheduler);
        self.add("cluster.exclusive", cluster.exclusive);
        self.add("cluster.client-nodes", spec.client_nodes());
        self.add("cluster.container-runtime", cluster.container_runtime);
        self.add("cluster.container-options", &cluster.container_options);
        self.add("cluster.mounts", &cluster.mounts);
        self.add("cluster.preamble", &cluster.preamble);
        self.add("cluster.srun-options", &cluster.srun_options);
        self.add("cluster.network-interface", &cluster.network_interface);
        self.add("cluster.env", cluster.env_without_secrets());
        for (name, value) in hardware_options(spec) {
            self.add(&format!("sbatch.{name}"), value);
        }
        self.add("cluster.model", spec.model_alias_target());
        let images: BTreeSet<_> = spec
            .image_names()
            .filter_map(|name| cluster.images.get(name))
            .collect();
        self.add("cluster.images", images);
    }

    fn add(&mut self, name: &str, value: impl Serialize) {
        self.flatten(
            name.to_owned(),
            &serde_json::to_value(value).unwrap_or_default(),
        );
    }

    /// A credential that was renewed measures the same, so none is listed.
    fn flatten(&mut self, name: String, value: &Value) {
        match value {
            _ if NOT_OF_A_RECIPE.contains(&name.as_str()) => {}
            Value::Null => {}
            Value::Object(fields) => {
                for (key, value) in fields.iter().filter(|(key, _)| !is_secret(key)) {
                    // Engines read `max_num_seqs` and `max-num-seqs` alike.
                    let is_variable = key.contains(char::is_uppercase);
                    let key = if is_variable {
                        key.clone()
                    } else {
                        key.replace('_', "-")
                    };
                    self.flatten(format!("{name}.{key}"), value);
                }
            }
            Value::Array(items) => {
                let is_secret_flag = |item: &Value| {
                    let flag = item.as_str().and_then(|word| word.strip_prefix("--"));
                    flag.is_some_and(|flag| flag.split('=').next().is_some_and(is_secret))
                };
                let takes_value = |item: &Value| item.as_str().is_some_and(|it| !it.contains('='));
                for (index, item) in items.iter().enumerate() {
                    let before = index.checked_sub(1).map(|index| &items[index]);
                    let is_its_value =
                        before.is_some_and(|it| is_secret_flag(it) && takes_value(it));
                    if !is_secret_flag(item) && !is_its_value {
                        self.flatten(format!("{name}.{index}"), item);
                    }
                }
            }
            Value::String(text) => drop(self.parts.insert(name, without_password(text))),
            other => drop(self.parts.insert(name, other.to_string())),
        }
    }

    pub fn equals(&self, other: &Self) -> bool {
        self.parts == other.parts && self.differences(other).is_empty()
    }

    /// The names of the parts in which they differ. Digests count only if both have them.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let digests = self.digests.as_ref().zip(other.digests.as_ref());
        let differing = |(ours, theirs): (&'a BTreeMap<String, String>, &'a BTreeMap<_, _>)| {
            let names: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
            names
                .into_iter()
                .filter(move |name| ours.get(*name) != theirs.get(*name))
        };
        let lists = [(&self.parts, &other.parts)].into_iter().chain(digests);
        lists.flat_map(differing).map(String::as_str).collect()
    }

    /// What this has digests of, if `earlier` was planned before they were taken.
    pub fn unknown_to<'a>(&'a self, earlier: &Self) -> Vec<&'a str> {
        let ours = self.digests.iter().filter(|_| earlier.digests.is_none());
        ours.flat_map(BTreeMap::keys).map(String::as_str).collect()
    }
}

/// The `sbatch` options of a job that choose its hardware, with their variables unread.
pub(crate) fn hardware_options(spec: &JobSpec) -> Vec<(&'static str, String)> {
    if spec.cluster.scheduler != Scheduler::Slurm {
        return Vec::new();
    }
    let mut options = Options::new().with("gres", &spec.cluster.gres);
    add_site_options(&spec.deployment.scheduling, &spec.cluster, &mut options);
    let value = |name: &'static str| Some((name, options.get(name)?.to_owned()));
    OF_HARDWARE.into_iter().filter_map(value).collect()
}

/// `text` without the password of a URL, which may be renewed like any credential.
pub(crate) fn without_password(text: &str) -> String {
    match url_password(text) {
        Some(password) => text.replace(&format!(":{password}@"), ":@"),
        None => text.to_owned(),
    }
}

/// `a, b, c and 2 more`, for a message about differences.
pub(crate) fn first_few(names: &[&str]) -> String {
    const SHOWN: usize = 3;
    match names.split_at_checked(SHOWN) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
