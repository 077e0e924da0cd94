//! Cluster files: where and how a project's jobs run.

mod elsewhere;
mod read;
mod record;
mod runners;
mod secrets;
#[cfg(test)]
mod tests;
mod values;

use std::num::NonZeroU32;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::secrets::{is_secret, url_password};
pub use self::values::{Setting, Span};

/// The newest format of cluster file that this release reads.
pub const FORMAT: u32 = 1;

/// As the value of an image alias: the image that the job's master entry names.
pub const JOB_IMAGE: &str = "{image}";

/// One cluster, or one server. The default is this machine, with no containers.
///
/// Paths are those on the compute nodes. They may hold `~/` and `$NAME`, and relative ones count
/// from the project's root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct Cluster {
    /// The version of this file's format.
    #[schemars(range(min = 1, max = FORMAT))]
    pub format: u32,
    /// A name for messages.
    pub name: Option<String>,
    /// What starts the jobs.
    #[serde(default)]
    pub scheduler: Scheduler,
    /// The Slurm partition. Without one, the recipe's, or else Slurm's default.
    pub partition: Option<String>,
    /// The Slurm account. Without one, the recipe's, or else Slurm's default.
    pub account: Option<String>,
    /// The Slurm quality of service.
    pub qos: Option<String>,
    /// The GPUs of each node.
    #[schemars(range(min = 1))]
    pub gpus_per_node: Option<u32>,
    /// The value of `sbatch --gres`, where `{gpus}` stands for the GPUs needed on each node.
    /// `none` asks for no GPUs, for clusters that don't schedule them.
    pub gres: String,
    /// Whether a job has its nodes to itself.
    pub exclusive: bool,
    /// Whether to keep each job within one NVLink domain (`sbatch --segment`, Slurm 24.05 on).
    pub segment: bool,
    /// More `sbatch` options, without their dashes. They replace a recipe's; `true` makes a bare
    /// flag and `false` removes the option.
    pub sbatch_options: IndexMap<String, Setting>,
    /// More `srun` options, written likewise.
    pub srun_options: IndexMap<String, Setting>,
    /// The time limit of every job, whatever its recipe says.
    pub time_limit: Option<Span>,
    /// The time limit of a job whose recipe has none.
    pub default_time_limit: Span,
    /// How often a job is submitted again after a fault of the cluster.
    pub retries: u32,
    /// The most jobs to have queued or running at once.
    pub max_jobs: Option<NonZeroU32>,
    /// How long a running job may go without progress before it is ended.
    pub watchdog: Span,
    /// The compute nodes' architecture, as `uname -m` prints it.
    pub arch: Option<String>,
    /// The `infersweep` program for the compute nodes. Without one, the program that submits.
    pub binary: Option<String>,
    /// The address that servers listen on.
    pub bind: Bind,
    /// The interface whose address a node is reached at. Without one, its name's address.
    pub network_interface: Option<String>,
    /// Extra nodes that share the load generator. With none, it runs on the job's first node.
    pub client_nodes: u32,
    /// What runs the recipes' images.
    pub container_runtime: Runtime,
    /// Paths on the nodes, each with the path at which every container sees it.
    pub mounts: IndexMap<String, String>,
    /// The folder that recipes know as `/configs`: setup scripts, `etcd` and `nats-server`.
    pub configs: Option<String>,
    /// Model names or aliases, each with the path of its weights.
    pub models: IndexMap<String, String>,
    /// Image names or aliases, each with a file, a registry reference, or `{image}` for the image
    /// of the job's master entry.
    pub images: IndexMap<String, String>,
    /// Folders of imported images, such as `lmsysorg_sglang_v0.5.8.sqsh`, to look in before pulling.
    /// An image that is in none of them is imported into the first.
    pub image_dirs: Vec<String>,
    /// Folders that only compute nodes have. Paths in them are not checked before submitting.
    pub node_local: Vec<String>,
    /// Variables for every process. A recipe's own come first. Write a secret as `$NAME`, which is
    /// filled in when the job starts. One that is typed here is serialized as `$NAME` too.
    #[serde(serialize_with = "secrets::serialize_without_secrets")]
    pub env: IndexMap<String, Setting>,
    /// Bash code to run before every process, such as `ulimit -l unlimited`.
    pub preamble: Option<String>,
    /// The values of `@fabric.NAME`.
    pub fabric: IndexMap<String, Setting>,
    /// The time limit of a job on one node whose recipe has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub single_node_time_limit: Option<Span>,
    /// More arguments of `docker run`, `podman run` or `apptainer exec`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub container_options: Vec<String>,
    /// The variable that gives a process its GPUs, if not `CUDA_VISIBLE_DEVICES`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visible_devices_variable: Option<String>,
    /// A script that prepares each node before a job's engines start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_setup: Option<HostSetup>,
    /// Whether a job on one node has it to itself, if that differs from `exclusive`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub single_node_exclusive: Option<bool>,
    /// Where containers keep models from the hub, if not in the user's Hugging Face cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hub_cache: Option<String>,
}

/// A Bash script that runs on each node of a job, outside any container.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct HostSetup {
    /// Its path.
    pub script: String,
    /// Its variables, beside the cluster's.
    #[serde(default, serialize_with = "secrets::serialize_without_secrets")]
    pub env: IndexMap<String, Setting>,
    /// How long it may take.
    #[serde(default)]
    pub timeout: Option<Span>,
}

/// What starts the jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scheduler {
    /// One `sbatch` for each job. A cluster file that names no scheduler means this one.
    #[default]
    Slurm,
    /// infersweep itself, on this machine.
    Local,
}

/// The address that servers listen on under Slurm. On one machine it is always 127.0.0.1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Bind {
    /// Every interface: 0.0.0.0.
    #[default]
    Any,
    /// Only the address that the node is reached at.
    Node,
}

/// What runs container images.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Runtime {
    /// Nothing: the engines are installed on the nodes, and images are ignored.
    #[default]
    None,
    /// NVIDIA's Slurm plug-in for enroot.
    #[serde(alias = "enroot")]
    Pyxis,
    /// Apptainer.
    Apptainer,
    /// Docker.
    Docker,
    /// Podman.
    Podman,
}

impl Runtime {
    /// The program that fetches images and starts containers.
    pub fn program(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Pyxis => Some("enroot"),
            Self::Apptainer => Some("apptainer"),
            Self::Docker => Some("docker"),
            Self::Podman => Some("podman"),
        }
    }

    /// The ending of its image files. Docker and Podman have none: each node stores its images.
    pub fn image_extension(self) -> Option<&'static str> {
        match self {
            Self::None | Self::Pyxis => Some("sqsh"),
            Self::Apptainer => Some("sif"),
            Self::Docker | Self::Podman => None,
        }
    }

    /// A registry reference such as `nvcr.io/nvidia/sglang:1` in this runtime's spelling.
    pub fn reference(self, image: &str) -> String {
        match self {
            Self::Docker | Self::Podman => {
                image.trim_start_matches("docker://").replacen('#', "/", 1)
            }
            _ if image.contains("://") => image.to_owned(),
            Self::None => image.to_owned(),
            Self::Apptainer => format!("docker://{}", image.replacen('#', "/", 1)),
            Self::Pyxis => enroot_reference(&image.replacen('#', "/", 1)),
        }
    }
}

/// enroot takes `REGISTRY#IMAGE:TAG`, and a digest only in the place of the tag.
fn enroot_reference(image: &str) -> String {
    let (registry, name) = match image.split_once('/') {
        Some((host, name)) if host.contains(['.', ':']) => (format!("{host}#"), name),
        _ => (String::new(), image),
    };
    match name.split_once('@') {
        Some((tagged, digest)) => {
            format!(
                "{registry}{}:{digest}",
                tagged.split(':').next().unwrap_or(tagged)
            )
        }
        None => registry + name,
    }
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            format: FORMAT,
            name: None,
            scheduler: Scheduler::Local,
            partition: None,
            account: None,
            qos: None,
            gpus_per_node: None,
            gres: "gpu:{gpus}".to_owned(),
            exclusive: true,
            segment: false,
            sbatch_options: IndexMap::new(),
            srun_options: IndexMap::new(),
            time_limit: None,
            default_time_limit: Span::from_secs(4 * 3600),
            retries: 2,
            max_jobs: None,
            watchdog: Span::from_secs(30 * 60),
            arch: None,
            binary: None,
            bind: Bind::Any,
            network_interface: None,
            client_nodes: 0,
            container_runtime: Runtime::None,
            mounts: IndexMap::new(),
            configs: None,
            models: IndexMap::new(),
            images: IndexMap::new(),
            image_dirs: Vec::new(),
            node_local: Vec::new(),
            env: IndexMap::new(),
            preamble: None,
            fabric: IndexMap::new(),
            single_node_time_limit: None,
            container_options: Vec::new(),
            visible_devices_variable: None,
            host_setup: None,
            single_node_exclusive: None,
            hub_cache: None,
        }
    }
}

impl Cluster {
    /// Whether a job on so many nodes has them to itself.
    pub fn is_exclusive(&self, nodes: u32) -> bool {
        let own = self.single_node_exclusive.filter(|_| nodes == 1);
        own.unwrap_or(self.exclusive)
    }

    /// The path of a model's weights: that of the alias `name`, or, for a Hugging Face name such as
    /// `hf:Qwen/Qwen3-8B`, that of `Qwen/Qwen3-8B` or `Qwen3-8B`.
    pub fn model_path(&self, name: &str) -> Option<&str> {
        let repository = name.strip_prefix("hf:").unwrap_or(name);
        let is_path = repository.starts_with(['/', '.', '~', '$']);
        let short = repository
            .split_once('/')
            .filter(|_| !is_path)
            .map(|(_, short)| short);
        let mut names = [name, repository].into_iter().chain(short);
        names
            .find_map(|name| self.models.get(name))
            .map(String::as_str)
    }

    /// The files in [`image_dirs`](Self::image_dirs) that may hold `image`.
    pub fn cached_images(&self, image: &str) -> impl Iterator<Item = String> {
        let stem = |image: &str, filler| image.replace(['/', ':', '@', '#'], filler);
        let stems = [
            stem(image, "_"),
            stem(image, "+"),
            stem(image.trim_start_matches("nvcr.io/"), "+"),
        ];
        let ending = self.container_runtime.image_extension();
        let files = self.image_dirs.iter().filter_map(move |dir| {
            let ending = ending?;
            Some(stems.clone().map(|stem| format!("{dir}/{stem}.{ending}")))
        });
        files.flatten()
    }

    /// The secrets that the file spells out, each with its variable's name. They are left out when
    /// it is serialized, so a job has to be given them through its environment.
    pub fn typed_secrets(&self) -> impl Iterator<Item = (&str, String)> {
        let of_setup = self.host_setup.iter().flat_map(|setup| &setup.env);
        let variables = self.env.iter().chain(of_setup);
        variables.filter_map(|(name, value)| Some((name.as_str(), secrets::typed(name, value)?)))
    }

    /// Its [`env`](Self::env) as it is serialized, where a typed secret stands as `$NAME`.
    pub fn env_without_secrets(&self) -> IndexMap<String, String> {
        secrets::without_secrets(&self.env)
    }

    /// Every `@fabric` name with its value.
    pub fn fabric_values(&self) -> IndexMap<String, String> {
        self.fabric
            .iter()
            .map(|(name, value)| (name.clone(), value.as_str().to_owned()))
            .collect()
    }
}
