//! What a job asks of Slurm, and its batch script.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use infersweep_config_model::cluster::{Cluster, Setting};
use infersweep_launch::Deployment;
use infersweep_launch::deployment::Scheduling;
use infersweep_launch::supervise::{Site, expand};
use infersweep_slurm::{BatchScript, Options, TimeLimit, literal_path};

use super::error::refused;
use crate::executor::{Attempt, ExecutorError};

/// Options whose other values would lose the job's output, or change what a job is.
const RESERVED: [&str; 8] = [
    "array",
    "error",
    "input",
    "requeue",
    "test-only",
    "wait",
    "wrap",
    "quiet",
];

/// Ways to ask for GPUs that Slurm won't combine with `--gres`.
const GPU_REQUESTS: [&str; 3] = ["gpus", "gpus-per-node", "gpus-per-task"];

/// Names the compute nodes' program for a cluster that doesn't, such as a record of `runners.yaml`.
pub(super) const BINARY_VARIABLE: &str = "INFERSWEEP_NODE_BINARY";

pub(crate) fn batch_script(
    attempt: &Attempt<'_>,
    program: &Path,
) -> Result<BatchScript, ExecutorError> {
    let spec = attempt.spec;
    let site = spec.site(&attempt.dir.logs());
    let options = request(&spec.deployment, spec.nodes(), &spec.cluster)?
        .with("chdir", site.project.display())
        .with("output", literal_path(&attempt.dir.batch_log()));
    let program = node_program(&site, program)?;
    let (program, dir) = (
        program.to_string_lossy(),
        attempt.dir.path().to_string_lossy(),
    );
    let script = BatchScript::new(&job_name(attempt), options).map_err(refused)?;
    Ok(script.exec([
        &program,
        "job",
        &dir,
        "--attempt",
        &attempt.number.to_string(),
    ]))
}

/// The `infersweep` that the compute nodes run.
pub(super) fn node_program(site: &Site, own: &Path) -> Result<PathBuf, ExecutorError> {
    let binary = site
        .cluster
        .binary
        .clone()
        .or_else(|| std::env::var(BINARY_VARIABLE).ok());
    binary.map_or(Ok(own.to_owned()), |binary| {
        site.path(&binary).map_err(refused)
    })
}

/// Readable in `squeue`, and shared with no other attempt.
pub(super) fn job_name(attempt: &Attempt<'_>) -> String {
    name_prefix(&attempt.spec.name) + &attempt.tag
}

/// How the Slurm job of every attempt at `job` is called, up to the attempt's tag.
pub(super) fn name_prefix(job: &str) -> String {
    let plain = |c: &char| c.is_ascii_alphanumeric() || "-_.".contains(*c);
    job.chars().filter(plain).take(80).chain(['.']).collect()
}

/// The GPUs to ask for on each node. The simulator uses none, so it makes do with what there is.
pub(super) fn gpus_per_node(deployment: &Deployment, cluster: &Cluster) -> u32 {
    let most = cluster.gpus_per_node.filter(|_| deployment.simulated);
    deployment.gpus_per_node.min(most.unwrap_or(u32::MAX))
}

/// How long a job may run.
pub(crate) fn time_limit(
    deployment: &Deployment,
    cluster: &Cluster,
) -> Result<TimeLimit, ExecutorError> {
    let single_node = cluster
        .single_node_time_limit
        .filter(|_| deployment.nodes == 1);
    let default_limit = single_node.unwrap_or(cluster.default_time_limit);
    let own = deployment.scheduling.time_limit.as_ref();
    Ok(
        match (cluster.time_limit, own.filter(|_| !deployment.simulated)) {
            (None, Some(text)) => text
                .parse()
                .map_err(|error| refused(format!("the recipe's `slurm.time_limit`: {error}")))?,
            (limit, _) => TimeLimit::Finite(limit.unwrap_or(default_limit).duration()),
        },
    )
}

/// The resources of a job.
pub(super) fn request(
    deployment: &Deployment,
    nodes: u32,
    cluster: &Cluster,
) -> Result<Options, ExecutorError> {
    // What a recipe asks for suits its engine, not the simulator.
    let recipe = if deployment.simulated {
        Default::default()
    } else {
        deployment.scheduling.clone()
    };
    let limit = time_limit(deployment, cluster)?;
    let mpi = deployment
        .processes
        .iter()
        .filter_map(|process| process.mpi.as_ref());
    let tasks = mpi
        .map(|mpi| mpi.tasks as usize / mpi.nodes.len().max(1))
        .max();

    let mut options = Options::new()
        .with("nodes", nodes)
        .with("ntasks-per-node", tasks.unwrap_or(1))
        .with("time", limit);
    let gpus = gpus_per_node(deployment, cluster);
    if cluster.gres != "none" && gpus > 0 {
        options.set("gres", cluster.gres.replace("{gpus}", &gpus.to_string()));
    }
    if cluster.is_exclusive(nodes) {
        options.set("exclusive", "");
    }
    // One node needs none, and Slurm before 24.05 refuses the option.
    if cluster.segment && nodes > 1 {
        options.set("segment", nodes);
    }
    add_site_options(&recipe, cluster, &mut options);

    if ["cluster", "clusters"]
        .iter()
        .any(|name| options.get(name).is_some())
    {
        return Err(refused(
            "with the sbatch option `clusters`, squeue and scancel would not find the job; \
             export SLURM_CLUSTERS instead",
        ));
    }
    RESERVED.iter().for_each(|name| options.remove(name));
    // Left to itself, Slurm restarts a job after a node failure, unseen by the count of retries.
    Ok(with_variables(&options)
        .with("nodes", nodes)
        .with("no-requeue", "")
        .with("export", "ALL"))
}

/// Adds the `sbatch` options that the recipe and the cluster file name. The cluster file wins over
/// the recipe, which was written for another site.
pub(crate) fn add_site_options(recipe: &Scheduling, cluster: &Cluster, options: &mut Options) {
    for (name, value) in [
        ("partition", &recipe.partition),
        ("account", &recipe.account),
    ] {
        value.iter().for_each(|value| options.set(name, value));
    }
    for (name, value) in &recipe.sbatch_directives {
        match name.trim_start_matches('-') {
            "segment" if !cluster.segment => {}
            "time" if cluster.time_limit.is_some() => {}
            _ => options.set(name, value),
        }
    }
    for (name, value) in [
        ("partition", &cluster.partition),
        ("account", &cluster.account),
        ("qos", &cluster.qos),
    ] {
        value.iter().for_each(|value| options.set(name, value));
    }
    if cluster.sbatch_options.contains_key("cpus-per-gpu") {
        options.remove("cpus-per-task");
    }
    apply(&cluster.sbatch_options, options);
    if GPU_REQUESTS.iter().any(|name| options.get(name).is_some()) {
        options.remove("gres");
    }
}

/// Fills in `$NAME`. A value with one that is not set stays as it is, for the preflight to report.
pub(super) fn with_variables(options: &Options) -> Options {
    options
        .iter()
        .fold(Options::new(), |filled, (name, value)| {
            filled.with(name, expand(value).as_deref().unwrap_or(value))
        })
}

/// Sets or removes the options that a cluster file names.
pub(super) fn apply(settings: &IndexMap<String, Setting>, options: &mut Options) {
    for (name, setting) in settings {
        match setting.as_option() {
            Some(value) => options.set(name, value),
            None => options.remove(name.trim_start_matches('-')),
        }
    }
}

#[cfg(test)]
mod tests {
    use infersweep_config_model::cluster::Span;
    use infersweep_launch::deployment::{Kind, Mpi, Node, Process};

    use super::*;

    fn deployment() -> Deployment {
        let mut deployment = Deployment::new("demo", 2, Node(0).port(8000), "model");
        deployment.gpus_per_node = 4;
        deployment.scheduling.partition = Some("theirs".to_owned());
        deployment.scheduling.time_limit = Some("480".to_owned());
        let directives = [
            ("mem", "0"),
            ("segment", "1"),
            ("cpus-per-task", "144"),
            ("array", "1-9"),
            ("nodes", "9"),
        ];
        deployment.scheduling.sbatch_directives = directives
            .map(|(name, value)| (name.into(), value.into()))
            .into();
        deployment
    }

    fn shown(deployment: &Deployment, cluster: &Cluster) -> String {
        let options = request(deployment, 2, cluster).unwrap();
        options
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn a_recipe_asks_for_resources_but_cannot_change_what_a_job_is() {
        let mut deployment = deployment();
        let mut worker = Process::new("worker", Kind::Frontend, Node(0), ["serve"]);
        worker.mpi = Some(Mpi {
            nodes: vec![Node(0), Node(1)],
            tasks: 8,
        });
        deployment.processes.add(worker, &[]);
        assert_eq!(
            shown(&deployment, &Cluster::default()),
            "nodes=2 ntasks-per-node=4 time=08:00:00 gres=gpu:4 exclusive= partition=theirs mem=0 cpus-per-task=144 \
             no-requeue= export=ALL"
        );
    }

    #[test]
    fn the_cluster_file_wins_over_the_recipe() {
        let mut cluster = Cluster::default();
        cluster.partition = Some("ours".to_owned());
        cluster.time_limit = Some(Span::from_secs(600));
        cluster.segment = true;
        let options = [
            ("mem", "false"),
            ("comment", "$CARGO_PKG_NAME"),
            ("cpus-per-gpu", "8"),
            ("gpus-per-node", "4"),
        ];
        cluster.sbatch_options = options
            .map(|(name, value)| (name.to_owned(), value.into()))
            .into();
        assert_eq!(
            shown(&deployment(), &cluster),
            "nodes=2 ntasks-per-node=1 time=00:10:00 exclusive= segment=1 partition=ours comment=infersweep-sweep cpus-per-gpu=8 gpus-per-node=4 \
             no-requeue= export=ALL"
        );
    }

    #[test]
    fn the_simulator_asks_only_for_nodes_and_the_gpus_that_they_have() {
        let mut deployment = deployment();
        deployment.simulated = true;
        let mut cluster = Cluster::default();
        cluster.gpus_per_node = Some(2);
        assert_eq!(
            shown(&deployment, &cluster),
            "nodes=2 ntasks-per-node=1 time=04:00:00 gres=gpu:2 exclusive= no-requeue= export=ALL"
        );
    }
}
