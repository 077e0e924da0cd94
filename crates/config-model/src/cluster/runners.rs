//! A `clusters` record of InferenceX's `runners.yaml` as a [`Cluster`].

use indexmap::IndexMap;
use infersweep_source::rules::{INVALID_VALUE, MISSING_FIELD};
use infersweep_source::yaml::{self, Decoder};
use infersweep_source::{Finding, Findings, Place, SourceFile, did_you_mean};
use serde::Deserialize;

use super::{Cluster, JOB_IMAGE, Runtime, Scheduler, Setting, Span};

/// The image that srt-slurm's recipes mean by their aliases for nginx.
const NGINX: &str = "nginx:1.27.4";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Record {
    gpus_per_node: Option<u32>,
    arch: Option<String>,
    env: IndexMap<String, Setting>,
    models: Models,
    slurm: Option<Slurm>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Models {
    entries: IndexMap<String, Model>,
}

#[derive(Deserialize)]
struct Model {
    root: String,
    dir: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Slurm {
    partition: Option<String>,
    account: Option<String>,
    exclusive: bool,
    exclude: Vec<String>,
    gres: Option<String>,
    cpus_per_task: Option<Setting>,
    cpus_per_gpu: Option<Setting>,
    srun_args: Vec<String>,
    salloc_args: Vec<String>,
    volumes: IndexMap<String, Volume>,
    squash: Squash,
    srt_slurm: Srt,
}

#[derive(Deserialize)]
struct Volume {
    path: String,
    visibility: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Squash {
    dir: Option<String>,
    framework_dirs: IndexMap<String, Squash>,
    helper_dirs: IndexMap<String, Squash>,
    model_prefixes: IndexMap<String, Squash>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Srt {
    network_interface: Option<String>,
    fabric: IndexMap<String, Setting>,
    default_time_limit: Option<Span>,
    gpus_per_node_directive: Option<bool>,
    segment_directive: Option<bool>,
    container_aliases: Vec<String>,
    nginx_aliases: Vec<String>,
    env: IndexMap<String, Setting>,
    mounts: IndexMap<String, String>,
    volume_mounts: IndexMap<String, String>,
    host_setup: Option<yaml::Value>,
}

impl Cluster {
    /// Reads the record `clusters.ID` of a `runners.yaml`; `id` may be the label `cluster:ID`.
    /// Keys that mean nothing here are passed over. `None` comes with an error among the findings.
    pub fn from_runners(runners: &SourceFile, id: &str, findings: &mut Findings) -> Option<Self> {
        let before = findings.error_count();
        let id = id.strip_prefix("cluster:").unwrap_or(id);
        let (value, clusters) = (
            yaml::parse(runners, findings)?,
            runners.root().key("clusters"),
        );
        let records = value.get("clusters").and_then(yaml::Value::as_map);
        let Some(record) = records.and_then(|records| records.get(id)) else {
            let ids: Vec<_> = records
                .iter()
                .flat_map(|records| records.keys())
                .map(String::as_str)
                .collect();
            let message = format!("there is no cluster `{id}`");
            let help = match ids.join(", ") {
                ids if ids.is_empty() => "give the path of a cluster file".to_owned(),
                ids => format!("give the path of a cluster file, or one of: {ids}"),
            };
            findings.push(Finding::error(INVALID_VALUE, clusters, message).help(help));
            return None;
        };
        let place = clusters.key(id);
        let mut record: Record = Decoder::new()
            .unknown_keys(None)
            .decode(record, &place, findings)?;
        let Some(slurm) = record.slurm.take() else {
            let missing = Finding::error(
                MISSING_FIELD,
                place,
                format!("the cluster `{id}` has no `slurm` record"),
            );
            findings.push(
                missing
                    .help("only Slurm clusters can be used; for one server, leave out --cluster"),
            );
            return None;
        };
        let mut cluster = Self {
            name: Some(id.to_owned()),
            ..lower(record, slurm, &place, findings)
        };
        let origin = |key: &str| match key {
            "gres" => place.key("slurm").key(key),
            "mounts" => place.key("slurm").key("srt-slurm").key(key),
            _ => place.key(key),
        };
        cluster.finish(&origin, findings);
        (findings.error_count() == before).then_some(cluster)
    }
}

fn lower(record: Record, slurm: Slurm, place: &Place, findings: &mut Findings) -> Cluster {
    let (srt, srt_place) = (slurm.srt_slurm, place.key("slurm").key("srt-slurm"));
    if srt.host_setup.is_some() {
        let skipped = Finding::warning(
            INVALID_VALUE,
            srt_place.key("host-setup"),
            "infersweep runs no host set-up script",
        );
        findings
            .push(skipped.help("prepare the nodes first, or results may differ from InferenceX's"));
    }
    let mut volume = |name: &str, place: Place| {
        let found = slurm.volumes.get(name).map(|volume| volume.path.clone());
        if found.is_none() {
            let hint = did_you_mean(name, slurm.volumes.keys().map(String::as_str));
            let unknown = Finding::error(
                INVALID_VALUE,
                place,
                format!("`slurm.volumes` has no `{name}`"),
            );
            findings.push(unknown.help(hint));
        }
        found.unwrap_or_default()
    };
    let mut models = IndexMap::new();
    for (name, model) in record.models.entries {
        let root = volume(
            &model.root,
            place.key("models").key("entries").key(&name).key("root"),
        );
        models.insert(name, format!("{root}/{}", model.dir));
    }
    let mut mounts = srt.mounts;
    for (name, inside) in srt.volume_mounts {
        mounts.insert(
            volume(&name, srt_place.key("volume-mounts").key(&name)),
            inside,
        );
    }

    let mut sbatch_options = long_options(&slurm.salloc_args);
    let exclude = (!slurm.exclude.is_empty()).then(|| slurm.exclude.join(",").as_str().into());
    let requests = [
        ("exclude", exclude),
        ("cpus-per-task", slurm.cpus_per_task),
        ("cpus-per-gpu", slurm.cpus_per_gpu),
    ];
    sbatch_options.extend(
        requests
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?))),
    );

    let defaults = Cluster::default();
    let no_gres = (srt.gpus_per_node_directive == Some(false)).then(|| "none".to_owned());
    let aliases = |names: Vec<String>, image: &'static str| {
        names.into_iter().map(move |name| (name, image.to_owned()))
    };
    let on_nodes_only = slurm
        .volumes
        .values()
        .filter(|volume| volume.visibility.as_deref() == Some("node-local"));
    Cluster {
        scheduler: Scheduler::Slurm,
        partition: slurm.partition,
        account: slurm.account,
        gpus_per_node: record.gpus_per_node,
        gres: slurm
            .gres
            .or(no_gres)
            .unwrap_or_else(|| defaults.gres.clone()),
        exclusive: slurm.exclusive,
        // srt-slurm's default.
        segment: srt.segment_directive.unwrap_or(true),
        sbatch_options,
        srun_options: long_options(&slurm.srun_args),
        default_time_limit: srt
            .default_time_limit
            .unwrap_or(defaults.default_time_limit),
        arch: record.arch,
        network_interface: srt.network_interface.filter(|name| !name.is_empty()),
        container_runtime: Runtime::Pyxis,
        mounts,
        models,
        images: aliases(srt.container_aliases, JOB_IMAGE)
            .chain(aliases(srt.nginx_aliases, NGINX))
            .collect(),
        image_dirs: slurm.squash.folders(),
        node_local: on_nodes_only.map(|volume| volume.path.clone()).collect(),
        env: record.env.into_iter().chain(srt.env).collect(),
        fabric: srt.fabric,
        ..defaults
    }
}

/// Turns `--mem=0` and `--exclusive` into names and values.
fn long_options(arguments: &[String]) -> IndexMap<String, Setting> {
    let options = arguments
        .iter()
        .map(|argument| argument.split_once('=').unwrap_or((argument, "true")));
    options
        .map(|(name, value)| (name.trim_start_matches('-').to_owned(), value.into()))
        .collect()
}

impl Squash {
    fn folders(self) -> Vec<String> {
        let nested = [self.framework_dirs, self.model_prefixes, self.helper_dirs];
        let nested = nested
            .into_iter()
            .flat_map(IndexMap::into_values)
            .flat_map(Self::folders);
        self.dir.into_iter().chain(nested).collect()
    }
}
