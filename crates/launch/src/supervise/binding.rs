//! Gives a deployment's symbols their values, and turns its processes into commands.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use infersweep_config_model::cluster::Runtime;

use super::gpus::Allowed;
use super::ports::{self, Reservation};
use super::{Command, Container, Error, Site, Spawner};
use crate::deployment::{Deployment, Kind, Mount, Node, Process, Socket, Symbol};

pub(super) struct Binder {
    pub(super) spawner: Box<dyn Spawner>,
    pub(super) site: Site,
    pub(super) unique: String,
    pub(super) allowed: Option<Allowed>,
    ports: BTreeMap<Socket, Reservation>,
    model: Option<PathBuf>,
    configs: PathBuf,
    mounts: Vec<Mount>,
    runtime: Runtime,
}

impl Binder {
    pub(super) fn new(
        deployment: &Deployment,
        spawner: Box<dyn Spawner>,
        site: Site,
    ) -> Result<Self, Error> {
        if let Some(node) = (0..deployment.nodes)
            .map(Node)
            .find(|&node| spawner.address(node).is_none())
        {
            return Err(Error::NoSuchNode(node));
        }
        let mut ports = BTreeMap::new();
        if spawner.is_local() {
            let mut free = ports::reserve();
            for socket in deployment.sockets() {
                ports.insert(socket, free.next().ok_or(Error::NoFreePort)?);
            }
        }
        // This process's list holds for its own node. A job of several nodes has all their GPUs.
        let is_here = spawner.is_local() || deployment.nodes == 1;
        let allowed = if is_here && !deployment.simulated {
            Allowed::find(deployment, &site)?
        } else {
            None
        };
        Ok(Self {
            allowed,
            spawner,
            unique: format!("{:016x}", RandomState::new().hash_one(std::process::id())),
            ports,
            model: site.model(deployment)?,
            configs: site.configs()?,
            mounts: deployment.mounts.clone(),
            runtime: if deployment.simulated {
                Runtime::None
            } else {
                site.cluster.container_runtime
            },
            site,
        })
    }

    /// Removes what is named after [`Symbol::Unique`] in the log folder. No later start can use it,
    /// and etcd alone leaves 60 MB.
    pub(super) fn remove_scratch(&self) {
        for entry in fs::read_dir(&self.site.logs)
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry.file_name().to_string_lossy().ends_with(&self.unique) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    /// `HOST:PORT`.
    pub(super) fn address(&self, socket: Socket) -> Result<String, Error> {
        let address = self
            .spawner
            .address(socket.node)
            .ok_or(Error::NoSuchNode(socket.node))?;
        Ok(format!("{}:{}", address.host, self.port(socket)))
    }

    fn port(&self, socket: Socket) -> u16 {
        self.ports
            .get(&socket)
            .map_or(socket.port, |reserved| reserved.port)
    }

    /// The value of `symbol` outside any container.
    pub(super) fn value(&self, symbol: &Symbol) -> Option<String> {
        match symbol {
            Symbol::Host(node) => Some(self.spawner.address(*node)?.host),
            Symbol::Bind(node) => Some(self.spawner.address(*node)?.bind),
            Symbol::Port(socket) => Some(self.port(*socket).to_string()),
            Symbol::LogDir | Symbol::HostLogDir => Some(text(&self.site.logs)),
            Symbol::Model => self.model.as_deref().map(text),
            Symbol::ConfigsDir => Some(text(&self.configs)),
            Symbol::ProjectDir => Some(text(&self.site.project)),
            Symbol::Unique => Some(self.unique.clone()),
            Symbol::Infersweep => Some(text(&self.site.program)),
            Symbol::Variable(name) => std::env::var(name).ok(),
        }
    }

    /// The command for `process`, whose files it writes.
    pub(super) fn command(&self, process: &Process) -> Result<Command, Error> {
        let image = process
            .image
            .as_ref()
            .filter(|_| self.runtime != Runtime::None);
        let container = image
            .map(|image| self.container(process, image))
            .transpose()?;
        let binding = |symbol: &Symbol| match symbol {
            Symbol::LogDir | Symbol::Model | Symbol::ConfigsDir | Symbol::ProjectDir
                if container.is_some() =>
            {
                Some(symbol.to_string())
            }
            _ => self.value(symbol),
        };
        for file in &process.files {
            let path = self.site.logs.join(&file.path);
            let folder = path.parent().unwrap_or(&self.site.logs);
            fs::create_dir_all(folder).map_err(Error::file(folder))?;
            fs::write(&path, file.content.render(&binding)?).map_err(Error::file(&path))?;
        }
        let mut command =
            Command::new(&process.name, process.node, process.command_line(&binding)?);
        command.nodes = process.nodes().to_vec();
        command.mpi_tasks = process.mpi.as_ref().map(|mpi| mpi.tasks);
        let mut own = process.environment(&binding)?;
        if let Some(allowed) = &self.allowed {
            allowed.confine(&mut own)?;
        }
        command.env = self.site.environment()?.into_iter().chain(own).collect();
        command.env_unset.clone_from(&process.env_unset);
        command.preamble.clone_from(&self.site.cluster.preamble);
        command.dir = Some(self.site.project.clone());
        command.srun_options.clone_from(&process.srun_options);
        command.container = container;
        Ok(command)
    }

    fn container(&self, process: &Process, image: &str) -> Result<Container, Error> {
        let mut mounts = vec![
            (text(&self.site.logs), Symbol::LogDir.to_string()),
            (text(&self.site.logs), text(&self.site.logs)),
            (text(&self.site.project), Symbol::ProjectDir.to_string()),
        ];
        mounts.extend(
            self.model
                .as_deref()
                .map(|model| (text(model), Symbol::Model.to_string())),
        );
        if self.configs.is_dir() {
            mounts.push((text(&self.configs), Symbol::ConfigsDir.to_string()));
        }
        if process
            .texts()
            .any(|text| text.symbols().any(|symbol| *symbol == Symbol::Infersweep))
        {
            mounts.push((text(&self.site.program), text(&self.site.program)));
        }
        for (host, inside) in &self.site.cluster.mounts {
            mounts.push((text(&self.site.path(host)?), inside.clone()));
        }
        for mount in &self.mounts {
            let host = mount.host.render(&|symbol: &Symbol| self.value(symbol))?;
            mounts.push((text(&self.site.project.join(host)), mount.container.clone()));
        }
        if let Some((host, inside)) = mounts
            .iter()
            .find(|(host, inside)| host.contains([',', ':']) || inside.contains(','))
        {
            return Err(Error::Unlaunchable {
                process: process.name.clone(),
                reason: format!(
                    "{host} cannot be mounted at {inside}; use paths without commas and colons"
                ),
            });
        }
        Ok(Container {
            runtime: self.runtime,
            image: self.site.image(image)?,
            mounts,
            dir: (process.kind == Kind::Client).then(|| Symbol::ProjectDir.to_string()),
            root: process.needs_root,
        })
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
