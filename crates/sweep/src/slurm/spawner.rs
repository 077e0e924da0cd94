//! Starts each process of a job as a step of its allocation.

use std::{env, process};

use indexmap::IndexMap;
use infersweep_config_model::cluster::{Runtime, Setting};
use infersweep_launch::deployment::Node;
use infersweep_launch::supervise::{Address, Command, Error, Spawner, expand};
use infersweep_slurm::{Options, Step, hostlist};

use super::error::refused;
use super::{address, script};
use crate::executor::ExecutorError;
use crate::job::JobSpec;

/// Variables that `srun` and the container runtimes read before the command's shell can set them.
const FOR_LAUNCHER: [&str; 4] = ["APPTAINER_", "ENROOT_", "NVIDIA_", "SLURM_"];

pub(crate) struct SrunSpawner {
    /// Each node's name in Slurm, and its addresses.
    nodes: Vec<(String, Address)>,
    options: IndexMap<String, Setting>,
}

impl SrunSpawner {
    /// The spawner for the allocation that this process runs in.
    pub fn in_allocation(spec: &JobSpec) -> Result<Self, ExecutorError> {
        let list = env::var("SLURM_JOB_NODELIST").map_err(|_| {
            refused("this job has to run in a Slurm allocation; submit it with `infersweep resume`")
        })?;
        let names = hostlist::expand(&list).map_err(refused)?;
        let interface = spec
            .cluster
            .network_interface
            .as_deref()
            .map(expand)
            .transpose();
        let hosts = address::of_nodes(&names, interface.map_err(refused)?.as_deref())?;
        let address = |host| Address::new(host, spec.cluster.bind);
        let nodes = names
            .into_iter()
            .zip(hosts.into_iter().map(address))
            .collect();
        Ok(Self {
            nodes,
            options: spec.cluster.srun_options.clone(),
        })
    }

    fn add_options(&self, command: &Command, step: &mut Step) {
        // Without a status to print, srun hands SIGINT on, which lets the tasks end in order.
        let mut options = Options::new().with("disable-status", "");
        if command.mpi_tasks.is_some() {
            options = options
                .with("mpi", "pmix")
                .with("oversubscribe", "")
                .with("cpu-bind", "none");
        }
        command
            .dir
            .iter()
            .for_each(|dir| options.set("chdir", dir.display()));
        let pyxis = command
            .container
            .as_ref()
            .filter(|container| container.runtime == Runtime::Pyxis);
        if let Some(container) = pyxis {
            options = options
                .with("container-image", &container.image)
                .with("container-mounts", container.mount_list())
                .with("no-container-entrypoint", "")
                .with("no-container-mount-home", "")
                // Engines write their caches to it, and enroot's default is read-only.
                .with("container-writable", "");
            container
                .dir
                .iter()
                .for_each(|dir| options.set("container-workdir", dir));
            if container.root {
                options.set("container-remap-root", "");
            }
        }
        command
            .srun_options
            .iter()
            .for_each(|(name, value)| options.set(name, value));
        script::apply(&self.options, &mut options);
        for (name, value) in script::with_variables(&options).iter() {
            // Only pyxis knows its options, and only with an image.
            if pyxis.is_some() || !name.contains("container-") {
                step.set(name, value);
            }
        }
    }
}

impl Spawner for SrunSpawner {
    fn address(&self, node: Node) -> Option<Address> {
        self.nodes
            .get(node.0 as usize)
            .map(|(_, address)| address.clone())
    }

    fn is_local(&self) -> bool {
        false
    }

    fn launcher(&self, command: &Command) -> Result<process::Command, Error> {
        let name = |&node: &Node| {
            self.nodes
                .get(node.0 as usize)
                .map(|(name, _)| name.as_str())
                .ok_or(Error::NoSuchNode(node))
        };
        let nodes = command
            .nodes
            .iter()
            .map(name)
            .collect::<Result<Vec<_>, _>>()?;
        let tasks = command
            .mpi_tasks
            .map_or(1, |tasks| tasks as usize / nodes.len().max(1));
        let (argv, carried) = command.for_launcher();
        let mut step = Step::new(&command.name, &nodes, tasks, argv);
        self.add_options(command, &mut step);
        let mut srun = step.command().map_err(|error| Error::Unlaunchable {
            process: command.name.clone(),
            reason: error.to_string(),
        })?;
        let early = command
            .env
            .iter()
            .filter(|(name, _)| FOR_LAUNCHER.iter().any(|prefix| name.starts_with(prefix)));
        srun.envs(carried).envs(early);
        Ok(srun)
    }
}

#[cfg(test)]
mod tests {
    use infersweep_launch::Deployment;
    use infersweep_launch::deployment::{Kind, Mpi, Process};
    use infersweep_launch::supervise::{LocalSpawner, Site, Supervisor};

    use super::*;

    /// The options of `srun` for a two-node MPI worker, and the variables that it gets.
    fn srun(runtime: Runtime) -> (String, Vec<String>) {
        let dir = tempfile::tempdir().unwrap();
        let mut worker = Process::new("decode-0", Kind::Frontend, Node(1), ["serve"]);
        worker.mpi = Some(Mpi {
            nodes: vec![Node(1), Node(2)],
            tasks: 8,
        });
        worker.image = Some("reg.example/engine:1".to_owned());
        worker.needs_root = true;
        worker.srun_options.extend([
            ("mem".into(), "0".into()),
            ("container-remap-root".into(), String::new()),
        ]);
        worker
            .env
            .insert("CUDA_VISIBLE_DEVICES".to_owned(), "2,3".into());
        let mut site = Site::new(dir.path(), "/project");
        site.cluster.container_runtime = runtime;
        site.cluster
            .env
            .insert("ENROOT_ROOTFS_WRITABLE".to_owned(), "1".into());
        let deployment = Deployment::new("demo", 3, Node(0).port(8000), "model");
        let command = Supervisor::new(&deployment, Box::new(LocalSpawner), site)
            .unwrap()
            .bind(&worker)
            .unwrap();

        let nodes = ["a", "b", "c"].map(|name| {
            (
                name.to_owned(),
                Address {
                    host: name.into(),
                    bind: name.into(),
                },
            )
        });
        let spawner = SrunSpawner {
            nodes: nodes.into(),
            options: [("mpi".to_owned(), "pmi2".into())].into(),
        };
        let srun = spawner.launcher(&command).unwrap();
        let options: Vec<_> = srun
            .get_args()
            .map(|word| word.to_str().unwrap())
            .take_while(|word| *word != "--")
            .collect();
        let variables = srun
            .get_envs()
            .map(|(name, _)| name.to_str().unwrap().to_owned());
        (
            options
                .join(" ")
                .replace(dir.path().to_str().unwrap(), "LOGS"),
            variables.collect(),
        )
    }

    const STEP: &str = "--job-name=decode-0 --overlap --kill-on-bad-exit=1 --nodelist=b,c --nodes=2 --ntasks=8 \
        --ntasks-per-node=4 --export=ALL --disable-status --mpi=pmi2 --oversubscribe --cpu-bind=none --chdir=/project";

    #[test]
    fn pyxis_gets_its_options_and_enroot_its_variables() {
        let (options, variables) = srun(Runtime::Pyxis);
        let container = "--container-image=reg.example#engine:1 \
            --container-mounts=LOGS:/logs,LOGS:LOGS,/project:/infmax-workspace --no-container-entrypoint \
            --no-container-mount-home --container-writable --container-remap-root";
        assert_eq!(options, format!("{STEP} {container} --mem=0"));
        assert_eq!(
            variables,
            [
                "ENROOT_ROOTFS_WRITABLE",
                "INFERSWEEP_VALUE_0",
                "INFERSWEEP_VALUE_1"
            ]
        );
    }

    #[test]
    fn without_pyxis_its_options_are_left_out() {
        for runtime in [Runtime::None, Runtime::Apptainer] {
            assert_eq!(srun(runtime).0, format!("{STEP} --mem=0"));
        }
    }
}
