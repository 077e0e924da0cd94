//! The folders and settings that a deployment meets where it runs.

use std::env;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use infersweep_config_model::cluster::{Cluster, JOB_IMAGE};

use crate::deployment::{Deployment, ModelSource, Symbol, Text, Unbound};

/// Where InferenceX keeps setup scripts, and where srt-slurm does.
const CONFIGS: [&str; 2] = ["benchmarks/multi_node/srt-slurm-recipes/configs", "configs"];

/// Where one job runs. Its folders must have the same paths on every node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Site {
    /// The folder for the logs, and for the files that processes read.
    pub logs: PathBuf,
    /// The project's root. Processes start there, and relative paths count from there.
    pub project: PathBuf,
    /// The `infersweep` program; by default, the running one.
    pub program: PathBuf,
    /// Aliases, mounts, variables and the container runtime; by default, none.
    pub cluster: Cluster,
    /// The image that the job's master entry names, which an alias may stand for.
    pub job_image: Option<String>,
    /// How long a process has to end before it is killed; by default, 10 seconds.
    pub grace: Duration,
}

impl Site {
    /// A site with no cluster file.
    pub fn new(logs: impl Into<PathBuf>, project: impl Into<PathBuf>) -> Self {
        let absolute = |path: PathBuf| path::absolute(&path).unwrap_or(path);
        Self {
            logs: absolute(logs.into()),
            project: absolute(project.into()),
            program: env::current_exe().unwrap_or_else(|_| "infersweep".into()),
            cluster: Cluster::default(),
            job_image: None,
            grace: Duration::from_secs(10),
        }
    }

    /// `text` as an absolute path, with a leading `~`, `$NAME` and `${NAME}` filled in.
    pub fn path(&self, text: &str) -> Result<PathBuf, Unbound> {
        Ok(self.project.join(expand(text)?))
    }

    /// Whether only the compute nodes have `path`, each its own.
    pub fn is_node_local(&self, path: &Path) -> bool {
        let mut folders = self.cluster.node_local.iter().flat_map(|it| self.path(it));
        folders.any(|folder| path.starts_with(folder))
    }

    /// Where the weights of `deployment` are on the nodes, unless its engine downloads them.
    pub fn model(&self, deployment: &Deployment) -> Result<Option<PathBuf>, Unbound> {
        let Some(ModelSource::Path(name)) = &deployment.model else {
            return Ok(None);
        };
        self.path(self.cluster.model_path(name).unwrap_or(name))
            .map(Some)
    }

    /// The folder of setup scripts, which need not exist.
    pub fn configs(&self) -> Result<PathBuf, Unbound> {
        if let Some(folder) = &self.cluster.configs {
            return self.path(folder);
        }
        let [own, plain] = CONFIGS.map(|folder| self.project.join(folder));
        Ok(if own.is_dir() { own } else { plain })
    }

    /// What the container runtime is given for the image or alias `name`: the absolute path of a
    /// file, or else a registry reference.
    pub fn image(&self, name: &str) -> Result<String, Unbound> {
        let image = self.image_name(name)?;
        let cached = self
            .cluster
            .cached_images(&image)
            .map(|file| self.path(&file));
        match cached.flatten().find(|file| file.is_file()) {
            Some(file) => Ok(file.to_string_lossy().into_owned()),
            None => self.image_reference(name),
        }
    }

    /// The image that `name` stands for, as the recipe or the cluster file spells it.
    pub fn image_name(&self, name: &str) -> Result<String, Unbound> {
        self.expand(match self.cluster.images.get(name).map(String::as_str) {
            Some(JOB_IMAGE) => self.job_image.as_deref().unwrap_or(name),
            alias => alias.unwrap_or(name),
        })
    }

    /// Like [`image`](Self::image), whatever has been imported.
    pub(super) fn image_reference(&self, name: &str) -> Result<String, Unbound> {
        let image = self.image_name(name)?;
        let is_file =
            image.starts_with(['/', '.']) || image.ends_with(".sqsh") || image.ends_with(".sif");
        Ok(if is_file && !image.contains("://") {
            self.project.join(image).to_string_lossy().into_owned()
        } else {
            self.cluster.container_runtime.reference(&image)
        })
    }

    /// `text` with a leading `~`, `$NAME` and `${NAME}` filled in.
    pub fn expand(&self, text: &str) -> Result<String, Unbound> {
        expand(text)
    }

    /// The cluster's variables, with `$NAME` and `${NAME}` in their values filled in.
    pub fn environment(&self) -> Result<Vec<(String, String)>, Unbound> {
        let variables = self.cluster.env.iter();
        variables
            .map(|(name, value)| Ok((name.clone(), expand(value.as_str())?)))
            .collect()
    }
}

/// `text` with a leading `~`, `$NAME` and `${NAME}` filled in.
pub fn expand(text: &str) -> Result<String, Unbound> {
    let text = match text.strip_prefix("~/") {
        Some(rest) => Text::from(Symbol::Variable("HOME".to_owned())) + "/" + rest,
        None => Text::from(text),
    };
    text.with_variables().render_variables()
}
