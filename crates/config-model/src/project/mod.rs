//! A folder of configs, runners and recipes.

mod error;
mod keys;
mod recipe;
mod settings;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use infersweep_source::rules::{INPUT_LIMIT, INVALID_VALUE};
use infersweep_source::yaml::{self, Value};
use infersweep_source::{Finding, Findings, Place, ReadError, SourceFile, Step, Tree};

pub use self::error::{ProjectError, RecipeFileError};
pub use self::keys::KeyError;
pub use self::settings::{
    EvalSettings, PROJECT_FILE, Price, RuleLevel, Settings, SimulatorSettings,
};
use self::settings::{MASTERS, has_masters};
use crate::{Config, Dialect, RecipeRef, Runners, master, rules};

const THRESHOLDS: [&str; 2] = ["utils/evals/thresholds.yaml", "infx/evals/thresholds.yaml"];

/// What the command line says, over the project file. Paths are relative to the current
/// directory, or failing that to the project.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Overrides {
    /// Master config files to read in place of the project's.
    pub config_files: Vec<PathBuf>,
    /// A runners file to read in place of the project's.
    pub runners: Option<PathBuf>,
    /// More folders to look for recipes in.
    pub recipes: Vec<PathBuf>,
    /// The ids of rules whose errors become warnings.
    pub allow: Vec<String>,
    /// `FILE[:SELECTOR]` in the project's folder: a recipe to lower to configs, in place of the
    /// master config files.
    pub recipe: Option<String>,
    /// The GPUs of a node, for such a recipe if it doesn't say.
    pub gpus_per_node: Option<u32>,
}

/// A project: its settings, configs and runners, and what is wrong with them.
#[derive(Debug)]
pub struct Project {
    /// The folder that was asked for. Which part of it is the project depends on the revision.
    opened: Tree,
    tree: Tree,
    overrides: Overrides,
    settings: Settings,
    dialect: Dialect,
    runners: Runners,
    written: IndexMap<String, (Value, Place)>,
    configs: Vec<Config>,
    by_key: HashMap<String, usize>,
    findings: Findings,
    lowered: crate::alone::Lowered,
}

impl Project {
    /// Opens the project in a folder on disk.
    pub fn open(folder: impl AsRef<Path>, overrides: &Overrides) -> Result<Self, ProjectError> {
        Self::load(Tree::folder(folder.as_ref()), overrides)
    }

    /// The same project, with the same overrides, as it was at a git revision.
    pub fn at_revision(&self, revision: &str) -> Result<Self, ProjectError> {
        self.with_tree(self.opened.at(revision)?)
    }

    /// The project in another tree, with the same overrides.
    pub fn with_tree(&self, tree: Tree) -> Result<Self, ProjectError> {
        Self::load(tree, &self.overrides)
    }

    /// Opens the project in `tree`, or in its `inferencex-e2e/`.
    pub fn load(opened: Tree, overrides: &Overrides) -> Result<Self, ProjectError> {
        let (tree, mut settings) = Settings::find(&opened)?;
        let runners_optional =
            overrides.runners.is_none() && settings.runners == Settings::default().runners;
        overrides.apply(&tree, &mut settings);
        let mut findings = Findings::new();
        let runners = match tree.read(&settings.runners) {
            Err(ReadError::Missing(_)) if runners_optional || overrides.recipe.is_some() => {
                Runners::default()
            }
            file => Runners::read(&file?, &mut findings),
        };
        let mut project = Self {
            overrides: overrides.clone(),
            opened,
            tree,
            settings,
            dialect: Dialect::Current,
            runners,
            written: IndexMap::new(),
            configs: Vec::new(),
            by_key: HashMap::new(),
            findings,
            lowered: Default::default(),
        };
        match &overrides.recipe {
            Some(recipe) => project.add_recipe(recipe)?,
            None => project.add_master_configs()?,
        }
        let keys = project.configs.iter().map(|config| config.key.clone());
        project.by_key = keys.zip(0..).collect();
        Ok(project)
    }

    fn add_master_configs(&mut self) -> Result<(), ProjectError> {
        let (tree, runners) = (&self.tree, &self.runners);
        let (settings, findings) = (&mut self.settings, &mut self.findings);
        let masters = read_masters(tree, settings)?;
        if settings.evals.thresholds.is_none() {
            let found = THRESHOLDS.into_iter().find(|path| tree.is_file(path));
            settings.evals.thresholds = found.map(str::to_owned);
        }

        for file in &masters {
            gather(file, &mut self.written, findings);
        }
        let values: Vec<_> = self.written.values().map(|(value, _)| value).collect();
        if let Some(sign) = master::sign_of_older_dialect(&values, runners) {
            let folder = full_path(tree);
            return Err(ProjectError::TooOld { folder, sign });
        }
        let detected = || master::detect(values.into_iter(), runners);
        self.dialect = settings.dialect.unwrap_or_else(detected);
        let mut report = master::Report {
            dialect: self.dialect,
            runners,
            own_fields: &settings.fields,
            findings,
        };
        self.configs = master::read_configs(&self.written, &mut report);
        for file in &masters {
            master::pin_runner_warnings(file, findings);
        }
        let stopped = findings.len() >= master::MAX_FINDINGS;
        settings.apply_levels(&self.overrides.allow, findings);
        // After the levels, so that no setting can make half a project pass for the whole.
        if let Some(file) = masters.first().filter(|_| stopped) {
            let message = format!("reading stopped at {} findings", master::MAX_FINDINGS);
            let finding = Finding::error(INPUT_LIMIT, Place::at_line(file, 1), message);
            findings.push(finding.help("check that these are master config files"));
        }
        Ok(())
    }

    /// The project's folder. The paths in its settings are relative to this.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Its settings, with the overrides applied and the defaults filled in.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The dialect that its files were read in.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Its runners.
    pub fn runners(&self) -> &Runners {
        &self.runners
    }

    /// The configs that could be read, in the order of their files.
    pub fn configs(&self) -> &[Config] {
        &self.configs
    }

    /// The config with this key, if there is one and it could be read.
    pub fn config(&self, key: &str) -> Option<&Config> {
        self.by_key.get(key).map(|&index| &self.configs[index])
    }

    /// A config as it is written, whether or not it could be read.
    pub fn raw_config(&self, key: &str) -> Option<&Value> {
        self.written.get(key).map(|(value, _)| value)
    }

    /// The key of every config, whether or not it could be read.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.written.keys().map(String::as_str)
    }

    /// What is wrong with its configs and runners, at the project's levels.
    pub fn findings(&self) -> &Findings {
        &self.findings
    }

    /// The findings on these configs, and those that concern no one config.
    pub fn findings_about(&self, keys: &[impl AsRef<str>]) -> Findings {
        let keys: HashSet<&str> = keys.iter().map(AsRef::as_ref).collect();
        let concerns =
            |found: &&Finding| found.config.as_deref().is_none_or(|key| keys.contains(key));
        self.findings.iter().filter(concerns).cloned().collect()
    }

    /// Gives findings from elsewhere the levels that the project file and the overrides set.
    pub fn apply_levels(&self, findings: &mut Findings) {
        self.settings.apply_levels(&self.overrides.allow, findings);
    }

    /// Reads the file of a recipe: from the project, or else from one of its recipe roots.
    pub fn recipe_file(&self, recipe: &RecipeRef) -> Result<SourceFile, RecipeFileError> {
        let paths = recipe.candidates(&self.settings.recipes);
        for path in &paths {
            if let Some(file) = self.tree.read_if_exists(path)? {
                return Ok(file);
            }
        }
        Err(RecipeFileError::Missing {
            name: recipe.name.clone(),
            tried: paths.iter().map(|path| self.tree.shown(path)).collect(),
        })
    }
}

impl Overrides {
    fn apply(&self, tree: &Tree, settings: &mut Settings) {
        let locate = |path: &PathBuf| locate(tree, path).to_string_lossy().into_owned();
        if !self.config_files.is_empty() {
            settings.configs = self.config_files.iter().map(locate).collect();
        }
        if let Some(path) = &self.runners {
            settings.runners = locate(path);
        }
        settings.recipes.extend(self.recipes.iter().map(locate));
    }
}

/// A path from the command line, as `tree` reads it. One inside the project is made relative to
/// it, so that it can be read at any revision.
fn locate(tree: &Tree, path: &Path) -> PathBuf {
    match (path.canonicalize(), tree.root().canonicalize()) {
        (Ok(full), Ok(root)) => match full.strip_prefix(root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            Ok(inside) => inside.to_owned(),
            Err(_) => full,
        },
        _ => path.to_owned(),
    }
}

fn read_masters(tree: &Tree, settings: &mut Settings) -> Result<Vec<SourceFile>, ProjectError> {
    if !settings.configs.is_empty() {
        return settings
            .configs
            .iter()
            .map(|path| Ok(tree.read(path)?))
            .collect();
    }
    let mut files = Vec::new();
    for path in MASTERS {
        if let Some(file) = tree.read_if_exists(path)? {
            settings.configs.push(path.to_owned());
            files.push(file);
        }
    }
    if !files.is_empty() {
        return Ok(files);
    }
    let folder = full_path(tree);
    Err(match has_masters(&tree.subtree(".github")) {
        true => ProjectError::TooOld {
            folder,
            sign: "its configs are in .github/configs",
        },
        false => ProjectError::NotAProject(folder),
    })
}

fn full_path(tree: &Tree) -> PathBuf {
    let root = tree.root();
    root.canonicalize().unwrap_or(root)
}

/// Adds the configs of one master file, as written.
fn gather(
    file: &SourceFile,
    written: &mut IndexMap<String, (Value, Place)>,
    findings: &mut Findings,
) {
    let before = findings.len();
    let value = yaml::parse(file, findings);
    for finding in &mut findings[before..] {
        if let Some(Step::Key(key)) = finding.place.route().steps().first() {
            finding.config = Some(key.clone());
        }
    }
    let configs = match value {
        Some(Value::Map(configs)) => configs,
        Some(other) => {
            let message = format!("expected a map of configs, found {}", other.describe());
            let help = "start each config with its key, such as `my-model-fp8-h100-vllm:`";
            return findings.push(Finding::error(INVALID_VALUE, file.root(), message).help(help));
        }
        None => return,
    };
    for (key, value) in configs {
        let place = file.root().key(&key);
        if let Some((_, first)) = written.get(&key) {
            let message = format!("the config `{key}` is already defined");
            let finding = Finding::error(rules::DUPLICATE_CONFIG, place, message)
                .related(first.clone(), "defined here")
                .help("rename or remove one of them, and name each file once");
            findings.push(finding.config(key));
        } else {
            written.insert(key, (value, place));
        }
    }
}
