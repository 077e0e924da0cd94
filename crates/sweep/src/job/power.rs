//! A power sampler on each node that has workers.

use std::collections::{BTreeMap, BTreeSet};

use infersweep_config_model::Role;
use infersweep_launch::deployment::{Kind, Node};
use infersweep_launch::supervise::{Background, Command, Supervisor};
use infersweep_results::NodeSamples;

use super::{JobDir, JobSpec};
use crate::Failure;

/// The samplers run until they are dropped. On a node without NVML, one ends at once and leaves no
/// file, so that the point has no figure.
pub(super) fn start<'a>(
    spec: &JobSpec,
    dir: &JobDir,
    attempt: u32,
    supervisor: &'a Supervisor,
) -> Result<(Vec<Background<'a>>, Vec<NodeSamples>), Failure> {
    let mut used: BTreeMap<Node, BTreeSet<(u32, Role)>> = BTreeMap::new();
    if !spec.is_simulated() && !spec.points.is_empty() {
        for process in spec.deployment.processes.iter() {
            let Kind::Worker { role, .. } = process.kind else {
                continue;
            };
            let devices = process
                .gpus
                .iter()
                .map(|&gpu| Some((supervisor.device(gpu)?, role)));
            // No figure is better than that of someone else's GPU.
            let Some(devices) = devices.collect::<Option<Vec<_>>>() else {
                return Ok(Default::default());
            };
            for &node in process.nodes() {
                used.entry(node).or_default().extend(&devices);
            }
        }
    }
    let program = supervisor.site().program.to_string_lossy();
    let start = |(node, gpus): (Node, BTreeSet<_>)| {
        let file = dir
            .path()
            .join(format!("power-{node}-attempt{attempt}.csv"));
        let argv = [
            &program,
            "results",
            "sample-power",
            "--out",
            &file.to_string_lossy(),
        ];
        let sampler = supervisor.spawn(&Command::new(format!("power-{node}"), node, argv))?;
        Ok((
            sampler,
            NodeSamples {
                file,
                gpus: gpus.into_iter().collect(),
            },
        ))
    };
    used.into_iter().map(start).collect()
}
