//! A job's name, which people read, and its id, which says whether results can be kept.

use std::collections::HashSet;
use std::fmt::Write;

use infersweep_config_model::cluster::Cluster;
use infersweep_launch::Symbol;
use infersweep_matrix::Job;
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

/// A hash of the row, the resolved recipe and whatever else could change a result.
pub(super) fn id(spec: &JobSpec, recipe: Option<&str>) -> String {
    let mut bearing = spec.clone();
    // These decide when and for how long a job runs, not what it measures.
    let (cluster, plain) = (&mut bearing.cluster, Cluster::default());
    (cluster.time_limit, cluster.watchdog) = (plain.time_limit, plain.watchdog);
    (cluster.retries, cluster.max_jobs) = (plain.retries, plain.max_jobs);
    (cluster.account, cluster.qos) = (None, None);
    bearing.project.clear();
    if let Some(eval) = &mut bearing.eval {
        eval.threshold = 0.0;
    }

    let mut hash = Sha256::new();
    let mut add = |bytes: &[u8]| {
        hash.update(bytes.len().to_le_bytes());
        hash.update(bytes);
    };
    add(&serde_json::to_vec(&bearing).unwrap_or_default());
    add(recipe.unwrap_or_default().as_bytes());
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
