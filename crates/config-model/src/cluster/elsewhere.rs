//! A cluster that is described elsewhere than in a cluster file: in a recipe's `cluster` block, or
//! in srt-slurm's `srtslurm.yaml`.

use infersweep_source::rules::UNKNOWN_FIELD;
use infersweep_source::yaml::{Map, Value};
use infersweep_source::{Finding, Findings, Place};

use super::Cluster;

/// The keys of `srtslurm.yaml`, each with the key of a cluster file that means the same.
const SRTSLURM_KEYS: [(&str, &str); 15] = [
    ("cluster", "name"),
    ("default_account", "account"),
    ("default_partition", "partition"),
    ("default_time_limit", "default-time-limit"),
    ("gpus_per_node", "gpus-per-node"),
    ("network_interface", "network-interface"),
    ("use_gpus_per_node_directive", "gres"),
    ("use_segment_sbatch_directive", "segment"),
    ("use_exclusive_sbatch_directive", "exclusive"),
    ("default_sbatch_directives", "sbatch-options"),
    ("srtctl_root", "configs"),
    ("model_paths", "models"),
    ("containers", "images"),
    ("default_mounts", "mounts"),
    ("default_bash_preamble", "preamble"),
];

/// Whether a file has srt-slurm's keys and none of ours. With both, it is ours with a slip.
pub(super) fn is_srtslurm(file: &Map) -> bool {
    let is_theirs = |key: &String| SRTSLURM_KEYS.iter().any(|(theirs, _)| theirs == key);
    let ours = serde_json::json!(Cluster::default());
    file.keys().any(is_theirs) && !file.keys().any(|key| ours.get(key).is_some())
}

impl Cluster {
    /// Reads a recipe's `cluster` block, where the scheduler is this machine unless it is named.
    pub(crate) fn in_recipe(
        mut block: Value,
        place: &Place,
        findings: &mut Findings,
    ) -> Option<Self> {
        if let Some(keys) = block.as_map_mut() {
            keys.entry("scheduler".into()).or_insert("local".into());
        }
        Self::decode(&block, &|key| place.key(key), place, findings)
    }

    pub(super) fn from_srtslurm(file: &Map, root: &Place, findings: &mut Findings) -> Option<Self> {
        let srtctl_defaults = [
            ("container-runtime", "pyxis".into()),
            ("segment", true.into()),
            ("exclusive", false.into()),
        ];
        let mut ours: Map = srtctl_defaults
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect();
        for (key, value) in file
            .iter()
            .filter(|(_, value)| !value.is_null() && value.as_str() != Some(""))
        {
            let value = match (key.as_str(), value.as_bool()) {
                ("use_gpus_per_node_directive", Some(true)) => continue,
                ("use_gpus_per_node_directive", Some(false)) => "none".into(),
                ("srtctl_root", _) => format!("{value}/configs").into(),
                // Slurm reads a bare number as minutes.
                ("default_time_limit", _) if value.as_i64().is_some() => format!("{value}m").into(),
                _ => value.clone(),
            };
            match SRTSLURM_KEYS.iter().find(|(theirs, _)| theirs == key) {
                Some((_, own)) => _ = ours.insert((*own).to_owned(), value),
                None => {
                    let message =
                        format!("`{key:.60}` of srtslurm.yaml has no effect in infersweep");
                    let help = "leave it for srtctl, or remove it";
                    findings
                        .push(Finding::warning(UNKNOWN_FIELD, root.key(key), message).help(help));
                }
            }
        }
        let place = |own: &str| {
            let found = SRTSLURM_KEYS.iter().find(|(_, ours)| *ours == own);
            found.map_or_else(|| root.clone(), |(theirs, _)| root.key(theirs))
        };
        Self::decode(&ours.into(), &place, root, findings)
    }
}
