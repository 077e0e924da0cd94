//! Taking the digests of the variables and files that a job names.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};

use infersweep_config_model::cluster::{Scheduler, Setting, is_secret, url_password};
use infersweep_launch::deployment::{Symbol, Text};
use infersweep_launch::supervise::expand;
use infersweep_loadgen::trace::Source;
use infersweep_source::Tree;
use sha2::{Digest, Sha256};

use crate::identity::{VERSION, hardware_options, without_password};
use crate::job::{EvalData, InputDigests, JobSpec, Work, digest};

/// Reads each file once, however many jobs name it.
#[derive(Default)]
pub(super) struct Observer {
    read: HashMap<PathBuf, String>,
}

impl Observer {
    /// `peak` is what `{concurrency}` stands for, if not the job's highest.
    pub fn observe(&mut self, spec: &JobSpec, peak: Option<u32>) -> InputDigests {
        const PEAK: &str = "{concurrency}";
        let mut digests = BTreeMap::new();
        // A higher concurrency then changes the server of all the other points.
        if spec.recipe.as_ref().is_some_and(|text| text.contains(PEAK)) {
            let peak = peak.or(spec.job.concurrencies.iter().copied().max());
            digests.insert(PEAK.to_owned(), digest(peak.map(u32::to_le_bytes)));
        }
        let with_variables = settings_with_variables(spec);
        let symbols = with_variables.iter().flat_map(Text::symbols);
        for symbol in symbols.chain(spec.deployment.symbols()) {
            if let Symbol::Variable(name) = symbol
                && !is_secret(name)
                && !name.starts_with("SLURM")
            {
                let value = std::env::var_os(name).unwrap_or_default();
                digests.insert(
                    format!("${name}"),
                    digest([without_password(&value.to_string_lossy())]),
                );
            }
        }
        let site = spec.site(Path::new(""));
        let settings = spec.cluster.env.iter().filter(|(name, _)| !is_secret(name));
        let settings = settings.map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, text) in settings.chain(spec.model_alias_target().map(|path| ("model", path))) {
            // The stored job shows neither a variable's value nor a URL with a password.
            let is_unseen = |value: &String| value != text || url_password(text).is_some();
            if let Some(value) = expand(text).ok().filter(is_unseen) {
                digests.insert(
                    format!("the cluster's {name}"),
                    digest([without_password(&value)]),
                );
            }
        }
        let host_setup = spec.cluster.host_setup.as_ref();
        if let Some(script) = host_setup.and_then(|setup| site.path(&setup.script).ok()) {
            digests.insert("the host set-up script".to_owned(), self.content(&script));
        }
        if let Some(EvalData::Folder(folder)) = spec.questions().map(|questions| &questions.data) {
            digests.insert("eval questions".to_owned(), self.content(folder));
        }
        if let Some(Source::Path(path)) = spec.traces() {
            digests.insert("trace files".to_owned(), self.content(path));
        }
        if let Work::FixedLength(load) = &spec.work
            && let Some(path) = &load.spec.dataset_path
            && let Ok(path) = spec.prompt_file(path)
        {
            digests.insert("prompt file".to_owned(), self.content(&path));
        }
        InputDigests {
            identity_version: VERSION,
            digests,
        }
    }

    /// Of a file, or of the files in a folder. One that can't be read is reported by the preflight.
    fn content(&mut self, path: &Path) -> String {
        let of_file = |file: PathBuf| {
            let mut hash = Sha256::new();
            let _ = File::open(file).and_then(|mut file| std::io::copy(&mut file, &mut hash));
            hash.finalize()
        };
        let of_path = || match path.is_dir() {
            true => {
                let files = Tree::folder(path).files_in("").unwrap_or_default();
                digest(files.iter().map(|file| of_file(path.join(file))))
            }
            false => digest([of_file(path.into())]),
        };
        self.read.entry(path.into()).or_insert_with(of_path).clone()
    }
}

/// The parts of a job's identity in which `$NAME` is filled in, beside its processes' own words.
fn settings_with_variables(spec: &JobSpec) -> Vec<Text> {
    let (cluster, deployment) = (&spec.cluster, &spec.deployment);
    let images = spec
        .image_names()
        .map(|name| cluster.images.get(name).unwrap_or(name));
    let mut settings: Vec<&str> = images
        .chain(cluster.mounts.keys())
        .chain(cluster.mounts.values())
        .chain(&cluster.container_options)
        .map(String::as_str)
        .collect();
    let hardware = hardware_options(spec);
    settings.extend(hardware.iter().map(|(_, value)| value.as_str()));
    if cluster.scheduler == Scheduler::Slurm {
        settings.extend(cluster.network_interface.as_deref());
        settings.extend(cluster.srun_options.values().map(Setting::as_str));
        for process in deployment.processes.iter() {
            settings.extend(process.srun_options.values().map(String::as_str));
        }
    }
    let of_mounts = deployment.mounts.iter().map(|mount| mount.host.clone());
    let settings = settings
        .into_iter()
        .map(|text| Text::from(text).with_variables());
    settings.chain(of_mounts).collect()
}
