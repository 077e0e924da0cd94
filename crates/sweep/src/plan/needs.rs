//! The variables, paths and programs that a job needs and would not find.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use infersweep_config_model::cluster::{Scheduler, Setting};
use infersweep_launch::deployment::{Process, Symbol, Text, Unbound};
use infersweep_launch::supervise::Site;
use rustix::fs::{Access, access};

use crate::job::JobSpec;

const UNLESS_ELSEWHERE: &str = "or pass --no-preflight if only the compute nodes have it";

/// Exits with 3 if the package that its argument names is not installed. It imports nothing of it.
const FIND_PACKAGE: &str =
    "import importlib.util, sys; sys.exit(0 if importlib.util.find_spec(sys.argv[1]) else 3)";

/// A path that must exist.
struct NeededPath {
    what: &'static str,
    path: PathBuf,
    /// The key of the cluster file that sets it.
    key: &'static str,
}

#[derive(Default)]
pub(super) struct Needs {
    /// Whether a Python has a package. Asking takes a start of Python.
    packages: HashMap<(PathBuf, String), bool>,
}

impl Needs {
    /// What `job` lacks. Paths and programs are looked for only with `check_paths`.
    pub fn unmet(&mut self, job: &JobSpec, check_paths: bool) -> Vec<String> {
        let (site, deployment) = (job.site(&job.project), &job.deployment);
        let texts = texts_with_variables(job);
        let mut problems: Vec<_> = texts
            .into_iter()
            .filter_map(|text| unset(site.expand(text).err()?))
            .collect();
        if check_paths {
            match needed_paths(job, &site) {
                Ok(paths) => {
                    problems.extend(paths.iter().filter_map(|needed| needed.problem(&site)))
                }
                Err(error) => problems.extend(unset(error)),
            }
            let processes = deployment
                .processes
                .iter()
                .filter(|_| !deployment.simulated);
            problems.extend(processes.filter_map(|process| self.missing_program(process, &site)));
        }
        problems
    }

    fn missing_program(&mut self, process: &Process, site: &Site) -> Option<String> {
        let cluster = &site.cluster;
        let is_local = cluster.scheduler == Scheduler::Local;
        let hint = if is_local {
            String::new()
        } else {
            format!(", {UNLESS_ELSEWHERE}")
        };
        let variables = site.environment().ok()?;
        let path = variables.iter().find(|(name, _)| name == "PATH");
        let path = path
            .map(|(_, path)| OsString::from(path))
            .or_else(|| env::var_os("PATH"))?;
        let missing = |program: &str| {
            Some(format!(
                "`{program}` is not installed; put it on PATH{hint}"
            ))
        };

        // A login node seldom has the runtime, and only a container can tell what is in it.
        if let Some(runtime) = cluster
            .container_runtime
            .program()
            .filter(|_| process.image.is_some())
        {
            let is_missing = is_local && find_program(runtime, &path, &site.project).is_none();
            return missing(runtime).filter(|_| is_missing);
        }
        // Any of these may provide the program.
        let is_prepared = cluster.preamble.is_some()
            || cluster.host_setup.is_some()
            || !process.preamble.is_empty()
            || ["PATH", "PYTHONPATH"]
                .iter()
                .any(|name| process.env.contains_key(*name));
        if is_prepared {
            return None;
        }
        let word = |at: usize| process.argv.get(at).and_then(Text::as_literal);
        let name = process.argv.first()?.render_variables().ok()?;
        let Some(program) = find_program(&name, &path, &site.project) else {
            return missing(&name).filter(|_| !site.is_node_local(Path::new(&name)));
        };
        let is_python = program.file_name()?.to_str()?.starts_with("python");
        let package = word(2)
            .filter(|_| is_python && word(1) == Some("-m"))?
            .split('.')
            .next()?;
        let is_installed = self
            .packages
            .entry((program.clone(), package.to_owned()))
            .or_insert_with(|| {
                let mut python = Command::new(&program);
                python
                    .args(["-c", FIND_PACKAGE, package])
                    .envs(variables)
                    .current_dir(&site.project);
                let asked = python.stdin(Stdio::null()).output();
                !asked.is_ok_and(|output| output.status.code() == Some(3))
            });
        (!*is_installed).then(|| {
            format!(
                "{} has no package `{package}`; install it, or set `container-runtime`{hint}",
                program.display()
            )
        })
    }
}

/// The file that a process in `folder` would execute for `name`.
fn find_program(name: &str, path: &OsString, folder: &Path) -> Option<PathBuf> {
    let candidates = match name.contains('/') {
        true => vec![folder.join(name)],
        false => env::split_paths(path)
            .map(|bin| folder.join(bin).join(name))
            .collect(),
    };
    let is_program = |file: &PathBuf| {
        fs::metadata(file).is_ok_and(|it| it.is_file()) && access(file, Access::EXEC_OK).is_ok()
    };
    candidates.into_iter().find(is_program)
}

impl NeededPath {
    fn problem(&self, site: &Site) -> Option<String> {
        let (what, path, key) = (self.what, self.path.display(), self.key);
        let problem = format!("{what} {path} does not exist; see `{key}` in the cluster file");
        (!self.path.exists() && !site.is_node_local(&self.path)).then(|| {
            match site.cluster.scheduler {
                Scheduler::Local => problem,
                _ => format!("{problem}, {UNLESS_ELSEWHERE}"),
            }
        })
    }
}

/// The settings in which `$NAME` is filled in, beside paths and the processes' own words.
fn texts_with_variables(job: &JobSpec) -> Vec<&str> {
    let (deployment, cluster) = (&job.deployment, &job.cluster);
    let of_setup = cluster
        .host_setup
        .iter()
        .flat_map(|setup| setup.env.values());
    let mut texts: Vec<_> = cluster
        .env
        .values()
        .chain(of_setup)
        .map(Setting::as_str)
        .collect();
    if job.has_containers() {
        let of_recipe = deployment.mounts.iter().map(|mount| &mount.container);
        let inside = cluster.mounts.values().chain(of_recipe);
        let others = cluster.container_options.iter().chain(&cluster.hub_cache);
        texts.extend(inside.chain(others).map(String::as_str));
    }
    if cluster.scheduler == Scheduler::Slurm {
        let options = cluster
            .sbatch_options
            .values()
            .chain(cluster.srun_options.values());
        texts.extend(options.map(Setting::as_str));
        let recipe = &deployment.scheduling;
        let queue = [
            cluster.partition.as_ref().or(recipe.partition.as_ref()),
            cluster.account.as_ref().or(recipe.account.as_ref()),
            cluster.qos.as_ref(),
            cluster.network_interface.as_ref(),
        ];
        let of_steps = deployment
            .processes
            .iter()
            .flat_map(|process| process.srun_options.values());
        let of_recipe = recipe.sbatch_directives.values().chain(of_steps);
        texts.extend(
            queue
                .into_iter()
                .flatten()
                .chain(of_recipe)
                .map(String::as_str),
        );
    }
    texts
}

/// Slurm sets its own variables only once the job runs.
fn unset(error: Unbound) -> Option<String> {
    match &error.0 {
        Symbol::Variable(name) if name.starts_with("SLURM") => None,
        Symbol::Variable(name) => Some(format!(
            "the cluster file or the recipe uses ${name}, which is not set; export it first"
        )),
        _ => Some(error.to_string()),
    }
}

fn needed_paths(job: &JobSpec, site: &Site) -> Result<Vec<NeededPath>, Unbound> {
    let (deployment, cluster) = (&job.deployment, &job.cluster);
    let mut paths = Vec::new();
    let mut need = |what, path, key| paths.push(NeededPath { what, path, key });

    if let Some(model) = site.model(deployment)?
        && (job.has_containers() || deployment.symbols().contains(&Symbol::Model))
    {
        need("the model", model, "models");
    }
    if cluster.configs.is_some() {
        need("the folder", site.configs()?, "configs");
    }
    if let Some(setup) = cluster
        .host_setup
        .as_ref()
        .filter(|_| !deployment.simulated)
    {
        need("the script", site.path(&setup.script)?, "host-setup");
    }
    if job.has_containers() {
        for name in job.image_names() {
            let image = PathBuf::from(site.image(name)?);
            if image.is_absolute() {
                need("the image", image, "images");
            }
        }
        for host in cluster.mounts.keys() {
            need("the mount", site.path(host)?, "mounts");
        }
        for host in deployment
            .mounts
            .iter()
            .filter_map(|mount| mount.host.as_literal())
        {
            need("the recipe's mount", site.project.join(host), "node-local");
        }
    }
    Ok(paths)
}
