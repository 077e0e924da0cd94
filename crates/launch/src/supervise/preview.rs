//! The commands of a deployment as a dry run prints them.

use std::process;

use infersweep_config_model::cluster::{Bind, Runtime, Scheduler, is_secret, url_password};
use infersweep_source::shell_quote;

use super::binding::{Binder, Purpose};
use super::{Address, Command, Error, LocalSpawner, Site, Spawner};
use crate::deployment::{Deployment, Node};

/// The nodes of an allocation that does not exist yet.
struct Unallocated(Bind);

impl Spawner for Unallocated {
    fn address(&self, node: Node) -> Option<Address> {
        Some(Address::new(node.to_string(), self.0))
    }

    fn is_local(&self) -> bool {
        false
    }

    fn launcher(&self, command: &Command) -> Result<process::Command, Error> {
        Err(Error::NoSuchNode(
            command.nodes.first().copied().unwrap_or(Node(0)),
        ))
    }
}

/// What each process of `deployment` would run at `site`, as one line of shell, in start order.
///
/// Nothing is written or started. Ports are the deployment's own, where a run on this machine takes
/// free ones, and `$NAME` is not filled in.
pub fn preview(deployment: &Deployment, site: Site) -> Result<Vec<String>, Error> {
    let is_local = site.cluster.scheduler == Scheduler::Local;
    let spawner: Box<dyn Spawner> = if is_local {
        Box::new(LocalSpawner)
    } else {
        Box::new(Unallocated(site.cluster.bind))
    };
    let binder = Binder::new(deployment, spawner, site, Purpose::Show)?;
    let processes = deployment.processes.iter();
    processes
        .map(|process| Ok(line(&binder.command(process)?, is_local)))
        .collect()
}

fn line(command: &Command, is_local: bool) -> String {
    let quoted = |words: &[String]| -> Vec<String> { words.iter().map(|it| quote(it)).collect() };
    let mut words = if is_local {
        command.mpirun()
    } else {
        Vec::new()
    };
    match &command.container {
        Some(container) if container.runtime == Runtime::Pyxis => {
            words.push(format!(
                "srun --container-image={}",
                shell_quote(&container.image)
            ));
        }
        Some(container) => words.extend(quoted(&container.call([]))),
        None => {}
    }
    let mut inside = Vec::new();
    inside.extend(
        command
            .preamble
            .iter()
            .map(|code| format!("{};", code.trim().replace('\n', "; "))),
    );
    for (name, value) in &command.env {
        let has_password = url_password(value).is_some_and(|it| !it.starts_with('$'));
        let value = if has_password || is_secret(name) && !value.starts_with('$') {
            "[secret]"
        } else {
            value
        };
        inside.push(format!("{name}={}", quote(value)));
    }
    inside.extend(quoted(&command.argv));
    if command.container.is_some() {
        words.push("...".to_owned());
    }
    [words, inside].concat().join(" ")
}

/// One word of Bash that stays on its line.
fn quote(word: &str) -> String {
    if !word.contains('\n') {
        return shell_quote(word).into();
    }
    let escaped = word.replace('\\', r"\\").replace('\'', r"\'");
    format!("$'{}'", escaped.replace('\n', r"\n"))
}
