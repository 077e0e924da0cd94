//! One program of a deployment.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{ANY_ADDRESS, Binding, Node, Readiness, Role, Symbol, Text, Unbound};

/// A program, where it runs and when it is ready. Under Slurm it is one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Process {
    /// Unique in its deployment and safe as a file name, such as `decode-0-rank1`.
    pub name: String,
    /// What it is for.
    pub kind: Kind,
    /// Its node; with [`mpi`](Self::mpi), the first of them.
    pub node: Node,
    /// The GPUs that it uses on each of its nodes. The command or the environment already says so.
    pub gpus: Vec<u32>,
    /// Set if it is started as MPI tasks.
    pub mpi: Option<Mpi>,
    /// The program and its arguments. No shell reads them.
    pub argv: Vec<Text>,
    /// Variables to set.
    pub env: BTreeMap<String, Text>,
    /// Variables to remove, whoever set them.
    pub env_unset: Vec<String>,
    /// What it needs besides to listen on one address only.
    pub when_bound: Extras,
    /// Bash commands that must succeed first: a setup script, or the install of Dynamo. They find
    /// the paths that they need in [`env`](Self::env) and [`default_env`](Self::default_env).
    pub preamble: Vec<String>,
    /// Variables that the preamble reads or that every process of its kind gets. `env` wins.
    pub default_env: BTreeMap<String, Text>,
    /// Its container image, or an alias that the cluster file knows. `None` runs on the node itself.
    pub image: Option<String>,
    /// Whether it must be root inside its container.
    pub needs_root: bool,
    /// `srun` options from the recipe, without their dashes. An empty value is a bare flag.
    pub srun_options: IndexMap<String, String>,
    /// Files to write before it starts.
    pub files: Vec<File>,
    /// It is ready when all of these have passed, in order; with none, as soon as it has started.
    pub readiness: Vec<Readiness>,
    /// Whether its end fails the job.
    pub critical: bool,
    #[serde(default, skip_serializing_if = "Monitoring::is_empty")]
    pub(crate) monitoring: Monitoring,
}

/// What turns an engine's metrics on. It is no part of what identifies a point.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Monitoring {
    pub args: Vec<Text>,
    pub env: BTreeMap<String, Text>,
    /// They take the place of the process's files with the same paths.
    pub files: Vec<File>,
}

impl Monitoring {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What a process is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// etcd, NATS, Mooncake's master or another helper.
    Service,
    /// An engine, or one part of it.
    Worker {
        /// The role of its worker.
        role: Role,
        /// The number of its worker within that role.
        index: u32,
        /// Its node's rank in the worker, or its first data-parallel rank under vLLM.
        rank: u32,
    },
    /// A router in front of workers.
    Frontend,
    /// nginx in front of several routers.
    Balancer,
    /// A benchmark command or script, which runs to its end.
    Client,
}

/// How a process is spread over MPI tasks (`srun --mpi=pmix --oversubscribe --cpu-bind=none`).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mpi {
    /// Its nodes, the leader first.
    pub nodes: Vec<Node>,
    /// Its tasks on all of them together, the same number on each.
    pub tasks: u32,
}

/// Additions to a process that apply only when its node's bind address isn't [`ANY_ADDRESS`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Extras {
    /// Arguments after its own.
    pub args: Vec<Text>,
    /// Variables, unless it sets them itself.
    pub env: BTreeMap<String, Text>,
}

/// A file that a process reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct File {
    /// Its path under the log folder. Create its parent folders. Several processes may list the
    /// same file, with the same content.
    pub path: String,
    /// Its content.
    pub content: Text,
}

impl Process {
    /// A critical process with no container, variables or probes.
    pub fn new(
        name: impl Into<String>,
        kind: Kind,
        node: Node,
        argv: impl IntoIterator<Item = impl Into<Text>>,
    ) -> Self {
        Self {
            name: name.into(),
            kind,
            node,
            gpus: Vec::new(),
            mpi: None,
            argv: argv.into_iter().map(Into::into).collect(),
            env: BTreeMap::new(),
            env_unset: Vec::new(),
            when_bound: Extras::default(),
            preamble: Vec::new(),
            default_env: BTreeMap::new(),
            image: None,
            needs_root: false,
            srun_options: IndexMap::new(),
            files: Vec::new(),
            readiness: Vec::new(),
            critical: true,
            monitoring: Monitoring::default(),
        }
    }

    pub(crate) fn set_env(&mut self, name: &str, value: impl Into<Text>) {
        self.env.insert(name.to_owned(), value.into());
    }

    pub(crate) fn set_default_env(&mut self, name: &str, value: impl Into<Text>) {
        self.default_env.insert(name.to_owned(), value.into());
    }

    /// All of its nodes, the leader first.
    pub fn nodes(&self) -> &[Node] {
        match &self.mpi {
            Some(mpi) => &mpi.nodes,
            None => std::slice::from_ref(&self.node),
        }
    }

    /// Its [`argv`](Self::argv), and then the flags that turn its metrics on.
    pub fn arguments(&self) -> impl Iterator<Item = &Text> {
        self.argv.iter().chain(&self.monitoring.args)
    }

    /// Its [`files`](Self::files), with the settings that turn its metrics on.
    pub fn files_to_write(&self) -> impl Iterator<Item = &File> {
        self.files.iter().map(|file| {
            let mut monitored = self.monitoring.files.iter();
            monitored
                .find(|other| other.path == file.path)
                .unwrap_or(file)
        })
    }

    /// Whether it is meant to end before the load starts.
    #[cfg(feature = "supervise")]
    pub(crate) fn runs_once(&self) -> bool {
        self.readiness
            .iter()
            .any(|step| step.probe == super::Probe::Ended)
    }

    /// What to execute. A preamble puts `bash` in front, which hands the arguments on unread.
    pub fn command_line(&self, binding: &(impl Binding + ?Sized)) -> Result<Vec<String>, Unbound> {
        let mut line = Vec::new();
        if !self.preamble.is_empty() {
            let script = format!("set -e\n{}\nexec \"$@\"", self.preamble.join("\n"));
            line.extend(["bash".into(), "-c".into(), script, self.name.clone()]);
        }
        let extras = self.extras(binding).into_iter().flat_map(|more| &more.args);
        for argument in self.arguments().chain(extras) {
            line.push(argument.render(binding)?);
        }
        Ok(line)
    }

    /// The variables to set, without those of [`env_unset`](Self::env_unset).
    pub fn environment(
        &self,
        binding: &(impl Binding + ?Sized),
    ) -> Result<BTreeMap<String, String>, Unbound> {
        let extras = self.extras(binding).into_iter().flat_map(|more| &more.env);
        extras
            .chain(&self.monitoring.env)
            .chain(&self.default_env)
            .chain(&self.env)
            .filter(|(name, _)| !self.env_unset.contains(name))
            .map(|(name, value)| Ok((name.clone(), value.render(binding)?)))
            .collect()
    }

    /// Every text of it that may hold a symbol.
    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        let variables = [&self.env, &self.default_env, &self.when_bound.env];
        (self.argv.iter().chain(&self.when_bound.args))
            .chain(variables.into_iter().flat_map(BTreeMap::values))
            .chain(self.files.iter().map(|file| &file.content))
    }

    /// Makes `$NAME` a variable in its arguments, its variables and its files. A script that
    /// follows a shell's `-c` is left to that shell, which knows more variables.
    pub(crate) fn read_variables(&mut self) {
        let is_shell = |word: &Text| {
            let program = word.as_literal().and_then(|path| path.rsplit('/').next());
            matches!(program, Some("sh" | "bash"))
        };
        let is_script = |words: &[Text]| {
            let flag = words[1].as_literal().unwrap_or_default();
            is_shell(&words[0])
                && flag.starts_with('-')
                && !flag.starts_with("--")
                && flag.ends_with('c')
        };
        let is_engine = matches!(self.kind, Kind::Worker { .. });
        let script = self
            .argv
            .windows(2)
            .position(is_script)
            .filter(|_| !is_engine);
        let words = self.argv.iter_mut().enumerate();
        let words = words.filter(|(at, _)| script.is_none_or(|shell| *at != shell + 2));
        let files = self.files.iter_mut().chain(&mut self.monitoring.files);
        let texts = words
            .map(|(_, word)| word)
            .chain(self.env.values_mut())
            .chain(files.map(|file| &mut file.content));
        for text in texts {
            *text = std::mem::take(text).with_variables();
        }
    }

    fn extras(&self, binding: &(impl Binding + ?Sized)) -> Option<&Extras> {
        let address = binding.value(&Symbol::Bind(self.node))?;
        (address != ANY_ADDRESS).then_some(&self.when_bound)
    }
}
