//! What happens on a job's nodes before its processes start: the cluster's set-up script, and
//! fetching each image once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use infersweep_config_model::cluster::{Runtime, Span};
use rustix::fs::{Access, access};

use super::{Command, Error, Supervisor};
use crate::deployment::Node;

/// `PROGRAM NAME FULL_NAME`. An image that the node has is never replaced.
const PULL: &str = r#""$1" image inspect "$2" >/dev/null 2>&1 || exec "$1" pull "$3""#;

impl Supervisor {
    pub(super) fn prepare_nodes(&self, stop: &AtomicBool) -> Result<(), Error> {
        self.set_up_hosts(stop).map_err(|error| match error {
            Error::Failed { .. } | Error::TimedOut { .. } => Error::HostSetup(Box::new(error)),
            other => other,
        })?;
        self.fetch_images(stop)
    }

    fn set_up_hosts(&self, stop: &AtomicBool) -> Result<(), Error> {
        let site = self.site();
        let Some(setup) = site
            .cluster
            .host_setup
            .as_ref()
            .filter(|_| !self.deployment.simulated)
        else {
            return Ok(());
        };
        let script = site.path(&setup.script)?.display().to_string();
        let mut command = self.on_host("host-setup", ["bash", &script])?;
        for (name, value) in &setup.env {
            command
                .env
                .insert(name.clone(), site.expand(value.as_str())?);
        }
        let nodes = (0..self.deployment.nodes).map(Node).collect();
        self.run_on_each(&nodes, &command, setup.timeout.map(Span::duration), stop)
    }

    fn fetch_images(&self, stop: &AtomicBool) -> Result<(), Error> {
        let mut users: BTreeMap<&str, BTreeSet<Node>> = BTreeMap::new();
        for process in self.deployment.processes.iter() {
            if let Some(image) = self.binder.image_of(process) {
                users.entry(image).or_default().extend(process.nodes());
            }
        }
        let site = self.site();
        let runtime = site.cluster.container_runtime;
        let program = runtime.program().unwrap_or_default();
        let mut imported = BTreeMap::new();
        for (number, (name, mut nodes)) in users.into_iter().enumerate() {
            let (image, step) = (site.image(name)?, format!("image-{number}"));
            let command = match runtime.image_extension() {
                None => {
                    let full_name = with_registry(&image);
                    self.on_host(
                        &step,
                        ["bash", "-c", PULL, "pull", program, &image, &full_name],
                    )?
                }
                Some(_)
                    if Path::new(&image).is_absolute() && !site.is_node_local(image.as_ref()) =>
                {
                    continue;
                }
                Some(extension) => {
                    let scratch = || {
                        self.binder
                            .scratch("images")
                            .join(format!("{number}.{extension}"))
                    };
                    let file = self.file_to_keep(name)?.unwrap_or_else(scratch);
                    let reference = site.image_reference(name)?;
                    if Path::new(&reference).is_absolute() {
                        continue;
                    }
                    if !site.is_node_local(&file) {
                        nodes = nodes.into_iter().take(1).collect();
                    }
                    let url = match runtime {
                        Runtime::Pyxis if !reference.contains("://") => {
                            format!("docker://{reference}")
                        }
                        _ => reference,
                    };
                    let (script, path) = (include_str!("import.sh"), file.display().to_string());
                    imported.insert(image, file);
                    self.on_host(
                        &step,
                        ["bash", "-c", script, "import", program, &url, &path],
                    )?
                }
            };
            self.run_on_each(&nodes, &command, None, stop)?;
        }
        self.binder.imported.get_or_init(|| imported);
        Ok(())
    }

    /// Where later jobs will find the image `name`, if the cluster has such a place for it.
    fn file_to_keep(&self, name: &str) -> Result<Option<PathBuf>, Error> {
        let site = self.site();
        let image = site.image_name(name)?;
        let files: Vec<_> = site
            .cluster
            .cached_images(&image)
            .flat_map(|file| site.path(&file))
            .collect();
        // A kept file would go on standing for a tag that has since moved.
        let tag = image
            .rsplit('/')
            .next()
            .and_then(|name| name.split_once(':'));
        let is_fixed = tag.is_some_and(|(_, tag)| {
            tag.contains(|c: char| c.is_ascii_digit()) && !tag.contains("latest")
        });
        let is_writable = |file: &&PathBuf| {
            file.parent()
                .is_some_and(|folder| access(folder, Access::WRITE_OK).is_ok())
        };
        let existing = files.iter().find(|file| file.is_file());
        Ok(existing
            .or(files.first().filter(|_| is_fixed).filter(is_writable))
            .cloned())
    }

    fn on_host<const N: usize>(&self, name: &str, argv: [&str; N]) -> Result<Command, Error> {
        let mut command = Command::new(name, Node(0), argv);
        command.env.extend(self.site().environment()?);
        command.dir = Some(self.site().project.clone());
        Ok(command)
    }

    /// Runs `command` on all `nodes` side by side, or once if they are all this machine.
    fn run_on_each(
        &self,
        nodes: &BTreeSet<Node>,
        command: &Command,
        limit: Option<Duration>,
        stop: &AtomicBool,
    ) -> Result<(), Error> {
        let machines = if self.binder.spawner.is_local() {
            1
        } else {
            nodes.len()
        };
        let start = |&node: &Node| {
            let mut command = command.clone();
            command.name = format!("{}-{node}", command.name);
            command.nodes = vec![node];
            self.spawn(&command)
        };
        let running: Result<Vec<_>, _> = nodes.iter().take(machines).map(start).collect();
        running?
            .into_iter()
            .try_for_each(|step| step.wait(limit, stop))
    }
}

/// Podman does not assume Docker Hub for a name without a registry.
fn with_registry(image: &str) -> String {
    match image.split_once('/') {
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => image.to_owned(),
        _ => format!("docker.io/{image}"),
    }
}
