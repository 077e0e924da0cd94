//! A job's name, which people read, and its id, which says whether results can be kept.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use infersweep_config_model::cluster::Cluster;
use infersweep_launch::deployment::{Scheduling, Symbol};
use infersweep_matrix::Job;
use infersweep_source::{Findings, SourceFile, yaml};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::job::{EvalData, JobSpec};

/// Hands out names that are safe as folders and differ even where letter case doesn't count.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    /// Such as `qwen3.5-fp4_8k1k_1p-tp4-1d-tp4`, with `_c64` for a single point and `_eval`.
    pub fn give(&mut self, job: &Job) -> String {
        let topology = slug(&job.topology.to_string());
        let mut name = format!("{:.80}_{}_{topology:.80}", slug(&job.config), job.workload);
        if let [conc] = job.concurrencies[..] {
            name += &format!("_c{conc}");
        }
        if job.is_eval_only() {
            name += "_eval";
        }
        let (mut unique, mut count) = (name.clone(), 1);
        while !self.0.insert(unique.clone()) {
            count += 1;
            unique = format!("{name}_{count}");
        }
        unique
    }
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    let words: Vec<_> = words
        .map(|word| word.trim_matches('.'))
        .filter(|w| !w.is_empty())
        .collect();
    if words.is_empty() {
        "job".to_owned()
    } else {
        words.join("-").to_ascii_lowercase()
    }
}

/// The spec without what decides only when, where exactly and for how long it runs.
fn without_scheduling(spec: &JobSpec) -> JobSpec {
    let mut bearing = spec.clone();
    bearing.project.clear();
    bearing.cluster = Cluster::default();
    bearing.deployment.scheduling = Scheduling::default();
    for readiness in bearing
        .deployment
        .processes
        .iter_mut()
        .flat_map(|it| &mut it.readiness)
    {
        readiness.deadline = Duration::ZERO;
    }
    if let Some(eval) = &mut bearing.eval {
        eval.threshold = 0.0;
    }
    bearing
}

/// What the cluster file comes to for this job. Other jobs' aliases have no part in it.
fn surroundings(spec: &JobSpec) -> serde_json::Value {
    let (site, cluster) = (spec.site(Path::new("")), &spec.cluster);
    let images = spec
        .deployment
        .processes
        .iter()
        .filter_map(|process| process.image.as_ref());
    let images: BTreeSet<_> = images
        .map(|name| cluster.images.get(name).unwrap_or(name))
        .collect();
    // A credential that was renewed measures the same.
    let is_secret = |name: &str| {
        ["TOKEN", "KEY", "SECRET", "PASSWORD"]
            .iter()
            .any(|end| name.ends_with(end))
    };
    let env = cluster.env.iter().filter(|(name, _)| !is_secret(name));
    let env = env.map(|(name, value)| {
        (
            name,
            site.expand(value.as_str())
                .unwrap_or_else(|_| value.as_str().to_owned()),
        )
    });
    json!({
        "scheduler": cluster.scheduler,
        "partition": cluster.partition.as_ref().or(spec.deployment.scheduling.partition.as_ref()),
        "exclusive": cluster.exclusive,
        "client-nodes": spec.client_nodes(),
        "runtime": cluster.container_runtime,
        "mounts": cluster.mounts,
        "preamble": cluster.preamble,
        "srun-options": cluster.srun_options,
        "network-interface": cluster.network_interface,
        "model": site.model(&spec.deployment).ok().flatten().map(|path| path.display().to_string()),
        "images": images,
        "env": env.collect::<BTreeMap<_, _>>(),
    })
}

fn recipe_without_scheduling(text: &str) -> Option<yaml::Value> {
    let mut recipe = yaml::parse(&SourceFile::new("", text), &mut Findings::new())?;
    let is_scheduling = |key: &str| ["slurm", "sbatch_directives", "health_check"].contains(&key);
    recipe.as_map_mut()?.retain(|key, _| !is_scheduling(key));
    Some(recipe)
}

/// A hash of the row, the resolved recipe and whatever else could change a result.
pub(super) fn id(spec: &JobSpec, recipe: Option<&str>) -> String {
    let mut hash = Sha256::new();
    let mut add = |bytes: &[u8]| {
        hash.update(bytes.len().to_le_bytes());
        hash.update(bytes);
    };
    let recipe = recipe.map(|text| recipe_without_scheduling(text).unwrap_or_else(|| text.into()));
    add(
        &serde_json::to_vec(&(without_scheduling(spec), surroundings(spec), recipe))
            .unwrap_or_default(),
    );
    for symbol in spec.deployment.symbols() {
        if let Symbol::Variable(name) = symbol {
            add(std::env::var_os(name)
                .unwrap_or_default()
                .as_encoded_bytes());
        }
    }
    if let Some(EvalData::Folder(folder)) = spec.eval.as_ref().map(|eval| &eval.data) {
        let tree = infersweep_source::Tree::folder(folder);
        for file in tree.files_in("").unwrap_or_default() {
            add(&tree.bytes(file).unwrap_or_default());
        }
    }
    hash.finalize()[..12]
        .iter()
        .fold(String::new(), |mut hex, byte| {
            let _ = write!(hex, "{byte:02x}");
            hex
        })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_key_gives_one_plain_folder_name(key in "(\\PC|[./\\\\ -]){0,20}") {
            let slug = super::slug(&key);
            prop_assert!(slug.starts_with(|c: char| c.is_ascii_alphanumeric()));
            prop_assert!(slug.bytes().all(|c| c.is_ascii_alphanumeric() || b".-".contains(&c)));
        }
    }
}
