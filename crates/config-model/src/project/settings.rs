//! The project file, `infersweep.yaml`.

use indexmap::IndexMap;
use infersweep_source::rules::INVALID_VALUE;
use infersweep_source::yaml::{self, Value};
use infersweep_source::{Finding, Findings, Level, Place, SourceFile, Tree};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::ProjectError;
use crate::acceptance::AcceptanceSettings;
use crate::own_fields::{is_reserved, variable_of};
use crate::policy::Policy;
use crate::{Corpora, Dialect, FieldType, Suite, master};

/// The name of the project file.
pub const PROJECT_FILE: &str = "infersweep.yaml";
/// The newest format of the project file that this release reads.
const FORMAT: u32 = 1;
/// The folder of InferenceX's repository that is the project today.
const NESTED: &str = "inferencex-e2e";
/// InferenceX's master config files.
pub(super) const MASTERS: [&str; 2] = ["configs/amd-master.yaml", "configs/nvidia-master.yaml"];

/// An infersweep project. Every key is optional, and the defaults are InferenceX's layout.
/// Paths are relative to the project's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[schemars(title = "infersweep project")]
#[non_exhaustive]
pub struct Settings {
    /// The version of this file's format.
    #[schemars(range(min = 1, max = 1))]
    pub format: u32,
    /// The dialect of the configs. It is detected if not given.
    pub dialect: Option<Dialect>,
    /// The master config files. If not given: those of `configs/amd-master.yaml` and
    /// `configs/nvidia-master.yaml` that exist.
    pub configs: Vec<String>,
    /// The runners file. If it is not given, the project needs none.
    pub runners: String,
    /// Folders to look for recipes in, after `benchmarks/{single,multi}_node/srt-slurm-recipes`.
    pub recipes: Vec<String>,
    /// The changelog.
    pub changelog: String,
    /// The repository that the changelog's pull request links point to.
    pub repository: String,
    /// Levels for rules, by their ids.
    pub rules: IndexMap<String, RuleLevel>,
    /// What eval jobs ask, and what they must score.
    pub evals: EvalSettings,
    /// What a GPU costs, by its type, such as `b200`.
    pub prices: IndexMap<String, Price>,
    /// Whether `infersweep run` uses the simulator without being given `--simulate`.
    pub simulate: bool,
    /// How the simulator behaves in a run.
    pub simulator: SimulatorSettings,
    /// Where the golden acceptance lengths are, and which belongs to which model.
    pub acceptance: AcceptanceSettings,
    /// What `infersweep check` holds configs to, beyond being correct.
    pub policy: Policy,
    /// The agentic traces that each model replays.
    pub corpora: Corpora,
    /// The types of the project's own fields, by their names. A config, a scenario or an entry may
    /// set them, and they go into its rows and its jobs' environment.
    pub fields: IndexMap<String, FieldType>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            format: FORMAT,
            dialect: None,
            configs: Vec::new(),
            runners: "configs/runners.yaml".to_owned(),
            recipes: Vec::new(),
            changelog: "perf-changelog.yaml".to_owned(),
            repository: "https://github.com/SemiAnalysisAI/InferenceX".to_owned(),
            rules: IndexMap::new(),
            evals: EvalSettings::default(),
            prices: IndexMap::new(),
            simulate: false,
            simulator: SimulatorSettings::default(),
            acceptance: AcceptanceSettings::default(),
            policy: Policy::default(),
            corpora: Corpora::default(),
            fields: IndexMap::new(),
        }
    }
}

/// What becomes of a rule's findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RuleLevel {
    /// They are not reported.
    Off,
    /// They are reported, and nothing fails.
    Warning,
    /// They fail the command.
    Error,
}

/// What eval jobs ask, and what they must score.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct EvalSettings {
    /// A built-in task's name, a task file, or a name in `commands`.
    pub task: String,
    /// The folder of the task's questions. Without one, they are downloaded.
    pub data: Option<String>,
    /// The thresholds file. If not given: InferenceX's, where the project has it.
    pub thresholds: Option<String>,
    /// Whether `infersweep run` gives every config an eval. InferenceX's rule picks only busy
    /// points at 8k1k; a config that has none then gets one at its highest concurrency.
    pub every_config: bool,
    /// Ask only this many questions, from the first.
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
    /// The longest reply, in tokens.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u32>,
    /// Sends that limit as `max_completion_tokens`, which some gateways require.
    pub use_max_completion_tokens: bool,
    /// Scores only what follows the last such text in a reply, such as `</think>`.
    pub think_end_token: Option<String>,
    /// A further suite for every agentic job of a model, by its `model-prefix`. These come before
    /// InferenceX's vendor suites, and `null` takes one of those away.
    pub suites: IndexMap<String, Option<Suite>>,
    /// Bash commands that score a live deployment in place of infersweep, by the suite or task that
    /// they run, or else by its framework. Each leaves a `results*.json` in `$EVAL_RESULT_DIR`.
    pub commands: IndexMap<String, String>,
}

impl EvalSettings {
    /// The further suite of a model's agentic jobs. The legacy dialect has no built-in ones.
    pub fn suite_of(&self, model_prefix: &str, dialect: Dialect) -> Option<Suite> {
        match self.suites.get(model_prefix) {
            Some(own) => own.clone(),
            None if dialect == Dialect::Legacy => None,
            None => Suite::of_inferencex(model_prefix),
        }
    }

    /// The project's task, as a suite of the framework `lm-eval`.
    pub fn usual_suite(&self) -> Suite {
        Suite {
            framework: "lm-eval".to_owned(),
            suite: self.task.clone(),
        }
    }

    /// The command that runs a suite, if the project has one.
    pub fn command_for(&self, suite: &Suite) -> Option<&str> {
        let find = |name: &String| self.commands.get(name).map(String::as_str);
        find(&suite.suite).or_else(|| find(&suite.framework))
    }
}

impl Default for EvalSettings {
    fn default() -> Self {
        Self {
            task: "gsm8k".to_owned(),
            data: None,
            thresholds: None,
            every_config: false,
            limit: None,
            max_tokens: None,
            use_max_completion_tokens: false,
            think_end_token: None,
            suites: IndexMap::new(),
            commands: IndexMap::new(),
        }
    }
}

/// What one GPU costs to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// US dollars for an hour of one GPU.
    pub usd_per_gpu_hour: Option<f64>,
    /// The watts provisioned for one GPU, with its share of the node and of cooling.
    pub watts_per_gpu: Option<f64>,
}

/// How the simulator behaves in a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct SimulatorSettings {
    /// The share of eval questions that it answers correctly.
    #[schemars(range(min = 0, max = 1))]
    pub eval_accuracy: Option<f64>,
    /// How many times faster than its model of an engine it runs.
    pub speed: Option<f64>,
}

impl Settings {
    /// Finds the project in `tree` and reads its settings, but none of its configs. The tree that
    /// comes back is the project's own: `inferencex-e2e/`, in InferenceX's repository.
    pub fn find(tree: &Tree) -> Result<(Tree, Self), ProjectError> {
        let read = |tree: &Tree| -> Result<Option<Self>, ProjectError> {
            let file = tree.read_if_exists(PROJECT_FILE)?;
            file.as_ref().map(Self::read).transpose()
        };
        let settings = read(tree)?.unwrap_or_default();
        if settings.configs.is_empty() {
            let nested = tree.subtree(NESTED);
            if let Some(own) = read(&nested)? {
                return Ok((nested, own));
            }
            if has_masters(&nested) || nested.is_file(Self::default().runners) {
                return Ok((nested, settings));
            }
        }
        Ok((tree.clone(), settings))
    }

    /// Whether `repository` was left at InferenceX's, although `tree` is a clone of something else
    /// on GitHub. A fork of InferenceX is no such clone.
    pub fn names_foreign_repository(&self, tree: &Tree) -> bool {
        if self.repository != Self::default().repository {
            return false;
        }
        let mut remotes: Vec<_> = tree.remotes().iter().map(|it| it.to_lowercase()).collect();
        remotes.retain(|address| address.contains("github"));
        // Its former name still leads there.
        let is_upstream = |address: &String| {
            ["/inferencex", "/inferencemax"]
                .iter()
                .any(|name| address.contains(name))
        };
        !remotes.is_empty() && !remotes.iter().any(is_upstream)
    }

    /// Reads a project file.
    pub fn read(file: &SourceFile) -> Result<Self, ProjectError> {
        let mut findings = Findings::new();
        let Some(value) = yaml::parse(file, &mut findings) else {
            return Err(ProjectError::Settings(findings));
        };
        // A newer file's other keys would only mislead.
        let format = value.get("format").and_then(Value::as_i64);
        if let Some(format) = format.filter(|&format| format > FORMAT.into()) {
            let path = file.path().to_owned();
            return Err(ProjectError::NewerFormat { path, format });
        }
        let settings: Option<Self> = yaml::decode(&value, &file.root(), &mut findings);
        if let Some(settings) = &settings {
            settings.check(&file.root(), &mut findings);
            settings.check_names(&file.root(), &mut findings);
        }
        match settings {
            // Levels come from this very file, so nothing in it passes as a warning.
            Some(mut settings) if findings.is_empty() => {
                let url = &mut settings.repository;
                url.truncate(url.trim_end_matches('/').trim_end_matches(".git").len());
                Ok(settings)
            }
            _ => {
                findings
                    .iter_mut()
                    .for_each(|finding| finding.level = Level::Error);
                Err(ProjectError::Settings(findings))
            }
        }
    }

    fn check(&self, root: &Place, findings: &mut Findings) {
        let mut require = |holds: bool, place: Place, help: &str| {
            if !holds {
                let message = format!("`{}` is out of range", place.route());
                findings.push(Finding::error(INVALID_VALUE, place, message).help(help));
            }
        };
        require(self.format > 0, root.key("format"), "write `format: 1`");
        let url = ["https://", "http://"]
            .iter()
            .any(|scheme| self.repository.starts_with(scheme));
        let help = "give its web address, such as `https://github.com/OWNER/NAME`";
        require(url, root.key("repository"), help);
        let (evals, help) = (root.key("evals"), "give 1 or more");
        require(self.evals.limit != Some(0), evals.key("limit"), help);
        require(
            self.evals.max_tokens != Some(0),
            evals.key("max-tokens"),
            help,
        );
        let simulator = root.key("simulator");
        let share = self
            .simulator
            .eval_accuracy
            .is_none_or(|share| (0.0..=1.0).contains(&share));
        require(
            share,
            simulator.key("eval-accuracy"),
            "give a share from 0 to 1",
        );
        let mut positives = vec![(self.simulator.speed, simulator.key("speed"))];
        for (gpu, price) in &self.prices {
            let place = root.key("prices").key(gpu);
            positives.push((price.usd_per_gpu_hour, place.key("usd-per-gpu-hour")));
            positives.push((price.watts_per_gpu, place.key("watts-per-gpu")));
        }
        for (number, place) in positives {
            let positive = number.is_none_or(|number| number > 0.0 && number.is_finite());
            require(positive, place, "give a number above 0");
        }
    }

    /// Checks the names that end up in rows, variables and addresses.
    fn check_names(&self, root: &Place, findings: &mut Findings) {
        let mut refuse = |place: Place, message: String, help: &str| {
            findings.push(Finding::error(INVALID_VALUE, place, message).help(help));
        };
        let is_made_of = |name: &str, others: &str| {
            let fits = |c: char| c.is_ascii_alphanumeric() || others.contains(c);
            !name.is_empty() && name.chars().all(fits)
        };
        let mut by_variable = IndexMap::new();
        for name in self.fields.keys() {
            let variable = variable_of(name);
            let place = root.key("fields").key(name);
            if !is_made_of(name, "-_") || !name.starts_with(char::is_alphabetic) {
                let help = "start it with a letter, and go on with letters, digits, `-` and `_`";
                refuse(
                    place,
                    format!("`{name:.60}` cannot be the name of a field"),
                    help,
                );
            } else if master::is_taken(&name.to_lowercase().replace('_', "-")) {
                let message = format!("InferenceX has a field `{name}` already");
                refuse(place, message, "give yours another name");
            } else if is_reserved(&variable) {
                let message = format!("the field `{name}` would replace the variable {variable}");
                refuse(place, message, "give it another name");
            } else if let Some(other) = by_variable.insert(variable.clone(), name) {
                let message =
                    format!("the fields `{other}` and `{name}` would both set {variable}");
                refuse(place, message, "rename one of them");
            }
        }
        for (model, suite) in &self.evals.suites {
            let place = root.key("evals").key("suites").key(model);
            let names = suite
                .iter()
                .flat_map(|it| [("framework", &it.framework), ("suite", &it.suite)]);
            for (key, name) in names.filter(|(_, name)| !is_made_of(name, "-_.")) {
                let message = format!("`{name:.60}` cannot be the name of a {key}");
                refuse(
                    place.key(key),
                    message,
                    "use letters, digits, `.`, `-` and `_`",
                );
            }
        }
        let commands = self.evals.commands.iter();
        for (name, _) in commands.filter(|(_, command)| command.trim().is_empty()) {
            let place = root.key("evals").key("commands").key(name);
            refuse(
                place,
                format!("the command of `{name:.60}` is empty"),
                "write one, or remove it",
            );
        }
        let (corpora, place) = (&self.corpora, root.key("corpora"));
        let mut named = Vec::from_iter(corpora.default.iter().map(|it| (place.key("default"), it)));
        for (key, table) in [("models", &corpora.models), ("aliases", &corpora.aliases)] {
            named.extend(
                table
                    .iter()
                    .map(|(name, it)| (place.key(key).key(name), it)),
            );
        }
        for (place, corpus) in named {
            let parts: Vec<_> = corpus.split('/').collect();
            if parts.len() != 2 || !parts.iter().all(|part| is_made_of(part, "-_.")) {
                let help = "write `OWNER/NAME`; traces on disk are given with `run --traces`";
                refuse(
                    place,
                    format!("`{corpus:.100}` is not a data set on the hub"),
                    help,
                );
            }
        }
    }

    /// Gives each finding the level that `rules` sets, then lowers the `allowed` ones to warnings.
    pub fn apply_levels(&self, allowed: &[String], findings: &mut Findings) {
        findings.retain_mut(|finding| {
            let id = finding.rule.as_str();
            match self.rules.get(id) {
                Some(RuleLevel::Off) => return false,
                Some(RuleLevel::Warning) => finding.level = Level::Warning,
                Some(RuleLevel::Error) => finding.level = Level::Error,
                None => {}
            }
            if allowed.iter().any(|rule| rule == id) {
                finding.level = Level::Warning;
            }
            true
        });
    }
}

/// Whether `tree` has one of InferenceX's master config files.
pub(super) fn has_masters(tree: &Tree) -> bool {
    MASTERS.iter().any(|path| tree.is_file(path))
}
