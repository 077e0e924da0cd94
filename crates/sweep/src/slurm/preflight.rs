//! Finds what would keep jobs from starting, before any of them is in the queue.

use std::cell::OnceCell;
use std::env;

use infersweep_config_model::cluster::Runtime;
use infersweep_slurm::{BatchScript, Options, Partition, Slurm, TimeLimit};
use infersweep_source::did_you_mean;

use super::error::{refused, through_restart};
use super::script;
use crate::Driving;
use crate::executor::{ExecutorError, Problems};
use crate::job::JobSpec;

struct Preflight<'a> {
    slurm: &'a Slurm,
    driving: &'a Driving,
    partitions: Vec<Partition>,
    lacks_pyxis: OnceCell<bool>,
    /// The controller's objection to each request that it has been asked about.
    asked: Vec<(Options, Option<String>)>,
}

pub(super) fn problems(
    slurm: &Slurm,
    driving: &Driving,
    jobs: &[&JobSpec],
) -> Result<Vec<String>, ExecutorError> {
    let mut preflight = Preflight {
        slurm,
        driving,
        partitions: through_restart(|| slurm.partitions())?,
        lacks_pyxis: OnceCell::new(),
        asked: Vec::new(),
    };
    let mut found = Problems::default();
    for job in jobs {
        match preflight.allocation(job) {
            Err(ExecutorError::Refused(problem)) => found.add(job, [problem]),
            problems => found.add(job, problems?),
        }
        match preflight.on_nodes(job) {
            Ok(problems) => found.add(job, problems),
            Err(error) => found.add(job, [error.to_string()]),
        }
    }
    Ok(found.sentences())
}

impl Preflight<'_> {
    fn allocation(&mut self, job: &JobSpec) -> Result<Vec<String>, ExecutorError> {
        let options = script::request(&job.deployment, job.nodes(), &job.cluster)?;
        let gpus = script::gpus_per_node(&job.deployment, &job.cluster);
        if let Some(have) = job.cluster.gpus_per_node.filter(|&have| have < gpus) {
            return Ok(vec![format!(
                "it needs {gpus} GPUs on each node, and the cluster file gives `gpus-per-node: {have}`"
            )]);
        }
        let problems = self.limits(&options, job.nodes() as usize, gpus)?;
        if !problems.is_empty() {
            return Ok(problems);
        }
        if let Some((_, objection)) = self.asked.iter().find(|(asked, _)| *asked == options) {
            return Ok(objection.iter().cloned().collect());
        }
        let objection = self.objection(&options)?;
        self.asked.push((options, objection.clone()));
        Ok(objection.into_iter().collect())
    }

    /// Slurm accepts a job beyond these limits, and lets it wait for ever.
    fn limits(
        &self,
        options: &Options,
        nodes: usize,
        gpus: u32,
    ) -> Result<Vec<String>, ExecutorError> {
        let partition = match options.get("partition") {
            Some(several) if several.contains(',') => None,
            Some(name) => Some(
                self.partitions
                    .iter()
                    .find(|known| known.name == name)
                    .ok_or_else(|| {
                        let names = self.partitions.iter().map(|known| known.name.as_str());
                        refused(format!(
                            "the cluster has no partition `{name}`; {}",
                            did_you_mean(name, names)
                        ))
                    })?,
            ),
            None => self.partitions.iter().find(|known| known.default),
        };
        let Some(partition) = partition else {
            return Ok(Vec::new());
        };
        let name = &partition.name;
        let mut problems = Vec::new();
        if partition.availability != "up" {
            problems.push(format!(
                "the partition `{name}` is {}; name another",
                partition.availability
            ));
        }
        let gpus = if options.get("gres").is_some() {
            gpus
        } else {
            0
        };
        let fitting = partition
            .nodes
            .iter()
            .filter(|node| node.gpus >= gpus)
            .count();
        if partition.nodes.len() < nodes {
            problems.push(format!(
                "it needs {nodes} nodes, and the partition `{name}` has {}",
                partition.nodes.len()
            ));
        } else if fitting < nodes {
            problems.push(format!(
                "it needs {nodes} nodes with {gpus} GPUs, and the partition `{name}` has {fitting}; \
                 if Slurm doesn't schedule the GPUs, set `gres: none` in the cluster file"
            ));
        }
        // Either can lift a partition's limits.
        if options.get("qos").is_some() || options.get("reservation").is_some() {
            return Ok(problems);
        }
        if let Some(most) = partition.max_nodes.filter(|&most| most < nodes) {
            problems.push(format!(
                "it needs {nodes} nodes, and the partition `{name}` allows a job {most}"
            ));
        }
        let time = options
            .get("time")
            .and_then(|time| time.parse::<TimeLimit>().ok());
        if let Some(time) = time.filter(|&time| time > partition.max_time) {
            problems.push(format!(
                "it asks for {time}, and the partition `{name}` allows {}; set `time-limit` in the cluster file",
                partition.max_time
            ));
        }
        Ok(problems)
    }

    /// What the controller has against a request: a wrong account, say, or an unknown option.
    fn objection(&self, options: &Options) -> Result<Option<String>, ExecutorError> {
        let script = BatchScript::new("infersweep-preflight", options.clone()).map_err(refused)?;
        let test = || match self.slurm.test(&script) {
            Err(error) if error.is_queue_full() || self.may_pass(&error.to_string()) => Ok(()),
            tested => tested,
        };
        match through_restart(test) {
            // An objection that outlasts some tries is most likely one of the site's own rules.
            Err(ExecutorError::Refused(text) | ExecutorError::Unreachable(text)) => {
                let asked: Vec<_> = options.arguments().collect();
                Ok(Some(format!(
                    "{text}\nit was asked for {}; see `sbatch-options` in the cluster file",
                    asked.join(" ")
                )))
            }
            other => other.map(|()| None),
        }
    }

    /// Nodes that are busy or drained come back. The test speaks of drained nodes as it does of a
    /// request that no node fits; a real submission tells the two apart.
    fn may_pass(&self, objection: &str) -> bool {
        let mut nodes = self
            .partitions
            .iter()
            .flat_map(|partition| &partition.nodes);
        objection.contains("are busy")
            || objection.contains("down, drained")
            || (objection.contains("node configuration is not available")
                && nodes.any(|node| !node.in_service))
    }

    fn lacks_pyxis(&self) -> bool {
        *self.lacks_pyxis.get_or_init(|| {
            self.slurm
                .has_step_option("container-image")
                .is_ok_and(|has| !has)
        })
    }

    /// What keeps the compute nodes from running infersweep or its containers.
    fn on_nodes(&self, job: &JobSpec) -> Result<Vec<String>, ExecutorError> {
        let (site, cluster) = (job.site(&job.project), &job.cluster);
        let mut problems = Vec::new();
        let program = script::node_program(&site, &self.driving.program)?;
        let own = env::consts::ARCH;
        let arch = cluster
            .arch
            .as_deref()
            .map(|arch| arch.replace("arm64", "aarch64").replace("amd64", "x86_64"));
        if let Some(arch) = arch.filter(|arch| arch != own && program == self.driving.program) {
            problems.push(format!(
                "the compute nodes are {arch}, and this infersweep is built for {own}; name their build with \
                 `binary` in a cluster file, or in the variable {}",
                script::BINARY_VARIABLE
            ));
        }

        let contained = job.image_names().next().is_some();
        if contained && cluster.container_runtime == Runtime::Pyxis && self.lacks_pyxis() {
            problems.push(
                "this Slurm has no pyxis; see `container-runtime` in the cluster file".to_owned(),
            );
        }
        if self.driving.check_paths && !program.exists() && !site.is_node_local(&program) {
            problems.push(format!(
                "the program {} does not exist; see `binary` in the cluster file, or pass --no-preflight if only \
                 the compute nodes have it",
                program.display()
            ));
        }
        Ok(problems)
    }
}
