//! Where processes run, and the spawner for this machine.

use std::process;

use infersweep_config_model::cluster::{Bind, Runtime};

use super::{Command, Error};
use crate::deployment::{ANY_ADDRESS, Node};

/// Knows the nodes of one job, and how to start a program on them.
pub trait Spawner: Send + Sync {
    /// The addresses of `node`, if the job has it.
    fn address(&self, node: Node) -> Option<Address>;

    /// Whether every node is this machine. If so, each port of the deployment is replaced by a
    /// free one. If not, [`launcher`](Self::launcher) must give a program that, like `srun`, passes
    /// `SIGINT` on to its tasks and kills them on `SIGTERM`.
    fn is_local(&self) -> bool;

    /// A program on this machine that runs `command`, prints its output, and ends as it does.
    /// The supervisor starts it, logs it and stops it.
    fn launcher(&self, command: &Command) -> Result<process::Command, Error>;
}

/// Where a node is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// The name or address under which other nodes reach it.
    pub host: String,
    /// The address that its servers listen on.
    pub bind: String,
}

impl Address {
    /// That of a node at `host`, whose servers listen as a cluster's `bind` says.
    pub fn new(host: String, bind: Bind) -> Self {
        let bind = match bind {
            Bind::Node => host.clone(),
            _ => ANY_ADDRESS.to_owned(),
        };
        Self { host, bind }
    }
}

/// Runs every node's processes on this machine, on 127.0.0.1.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalSpawner;

impl Spawner for LocalSpawner {
    fn address(&self, _: Node) -> Option<Address> {
        Some(Address::new("127.0.0.1".to_owned(), Bind::Node))
    }

    fn is_local(&self) -> bool {
        true
    }

    fn launcher(&self, command: &Command) -> Result<process::Command, Error> {
        let refuse = |reason: &str| Error::Unlaunchable {
            process: command.name.clone(),
            reason: reason.to_owned(),
        };
        let runtime = command
            .container
            .as_ref()
            .map(|container| container.runtime);
        if runtime == Some(Runtime::Pyxis) {
            return Err(refuse("pyxis needs Slurm; set `scheduler: slurm`"));
        }
        let (mut argv, env) = if runtime.is_some() || command.preamble.is_some() {
            command.for_launcher()
        } else {
            (command.argv.clone(), command.env.clone())
        };
        argv.splice(..0, command.mpirun());
        let (program, arguments) = argv
            .split_first()
            .ok_or_else(|| refuse("its command is empty"))?;
        let mut launcher = process::Command::new(program);
        launcher.args(arguments).envs(env);
        for name in &command.env_unset {
            launcher.env_remove(name);
        }
        if let Some(dir) = &command.dir {
            // The system would report this as a missing program.
            if !dir.is_dir() {
                return Err(refuse(&format!(
                    "its working folder {} does not exist; put the project back there",
                    dir.display()
                )));
            }
            launcher.current_dir(dir);
        }
        Ok(launcher)
    }
}
