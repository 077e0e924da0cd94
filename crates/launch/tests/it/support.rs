//! Recipes and projects written in place.

use std::path::PathBuf;

use infersweep_config_model::recipe::{RecipeFile, Resolved, json_schema};
use infersweep_config_model::{Overrides, Project};
use infersweep_launch::deployment::{Process, Text};
use infersweep_launch::{Deployment, Options, Plan, PlanError, deploy, plan};
use infersweep_matrix::{Job, plan_keys};
use infersweep_source::{Findings, SourceFile, yaml};
use tempfile::TempDir;

pub fn variants(file: &SourceFile, selector: Option<&str>) -> Result<Vec<Resolved>, Findings> {
    let mut findings = Findings::new();
    let variants = RecipeFile::parse(file, &mut findings).map(|file| file.variants(selector));
    let variants = variants.transpose()?;
    let read = variants.and_then(|all| all.iter().map(|one| one.read(&mut findings)).collect());
    read.ok_or(findings)
}

#[track_caller]
pub fn recipe(text: &str) -> Resolved {
    variants(&SourceFile::new("recipe.yaml", text), None)
        .unwrap()
        .remove(0)
}

#[track_caller]
pub fn deployed(text: &str) -> Deployment {
    deploy(&recipe(text), &Options::default()).unwrap()
}

/// Why a recipe can't be launched.
#[track_caller]
pub fn refusal(text: &str) -> String {
    deploy(&recipe(text), &Options::default())
        .unwrap_err()
        .to_string()
}

#[track_caller]
pub fn process<'a>(deployment: &'a Deployment, name: &str) -> &'a Process {
    let mut processes = deployment.processes.iter();
    processes.find(|process| process.name == name).expect(name)
}

/// A process's command, with srtctl's paths and ports.
#[track_caller]
pub fn line(deployment: &Deployment, name: &str) -> String {
    Text::join(process(deployment, name).argv.clone(), " ").to_string()
}

#[track_caller]
pub fn has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// Holds a file against the JSON Schema of recipes.
pub fn validator() -> impl Fn(&SourceFile) -> Result<(), String> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler
        .add_resource("recipe.json", json_schema().to_value())
        .unwrap();
    let schema = compiler.compile("recipe.json", &mut schemas).unwrap();
    move |file| {
        let value = serde_json::json!(yaml::parse(file, &mut Findings::new()));
        schemas
            .validate(&value, schema)
            .map_err(|error| format!("{}: {error:#}", file.path()))
    }
}

pub fn simulated() -> Options {
    let mut options = Options::default();
    options.simulate = true;
    options
}

pub fn shared(path: &str) -> PathBuf {
    let root = std::env::var_os("INFERSWEEP_SHARED").expect("this test needs INFERSWEEP_SHARED");
    PathBuf::from(root).join(path)
}

const RUNNERS: &str = "
labels:
  cluster:lab: [lab_00]
clusters:
  lab: {gpus-per-node: 4, available-cpu-dram-mib: 1000000}
";

/// A project with one config, `demo`, whose recipe is `r.yaml`.
pub struct Demo {
    pub folder: TempDir,
}

impl Demo {
    /// `config` has the config's keys but for its usual labels.
    pub fn new(config: &str, recipe: &str) -> Self {
        let demo = Self {
            folder: TempDir::new().unwrap(),
        };
        let labels = "image: example/engine:1.0\nmodel: example/Model-7B\nmodel-prefix: qwen3.5\n\
            runner: cluster:lab\nprecision: fp8";
        let folder = if config.contains("srt-recipe") {
            "srt-recipe-dir: demo"
        } else {
            ""
        };
        let config = format!("{labels}\n{folder}\n{config}").replace('\n', "\n  ");
        demo.write(
            "infersweep.yaml",
            "configs: [master.yaml]\nrunners: runners.yaml\n",
        );
        demo.write("master.yaml", &format!("demo:\n  {config}\n"));
        demo.write("runners.yaml", RUNNERS);
        for nodes in ["single", "multi"] {
            demo.write(
                &format!("benchmarks/{nodes}_node/srt-slurm-recipes/demo/r.yaml"),
                recipe,
            );
        }
        demo
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// The plans of its throughput jobs.
    #[track_caller]
    pub fn plans(&self, options: &Options) -> Vec<Result<Plan, PlanError>> {
        let project = Project::open(self.folder.path(), &Overrides::default()).unwrap();
        assert!(!project.findings().has_errors(), "{}", project.findings());
        let jobs = jobs(&project).into_iter().filter(|job| !job.is_eval_only());
        jobs.map(|job| plan(&project, &job, options)).collect()
    }

    #[track_caller]
    pub fn plan(&self, options: &Options) -> Plan {
        self.plans(options)
            .remove(0)
            .unwrap_or_else(|error| panic!("{error}"))
    }

    #[track_caller]
    pub fn refusal(&self, options: &Options) -> PlanError {
        self.plans(options).remove(0).unwrap_err()
    }
}

pub fn jobs(project: &Project) -> Vec<Job> {
    plan_keys(project, &[], &[]).unwrap().jobs
}
