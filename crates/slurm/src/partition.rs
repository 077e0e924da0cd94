//! Partitions and their nodes, from `sinfo`.

use crate::TimeLimit;

/// A queue and its limits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partition {
    /// Its name.
    pub name: String,
    /// Whether a job that names no partition goes here.
    pub default: bool,
    /// `up`, `down`, `drain` or `inact`.
    pub availability: String,
    /// The longest time limit that a job may have.
    pub max_time: TimeLimit,
    /// The most nodes that a job may have, if the partition sets a limit.
    pub max_nodes: Option<usize>,
    /// All its nodes, in whatever state.
    pub nodes: Vec<Node>,
}

/// A compute node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// Its name in Slurm.
    pub name: String,
    /// The GPUs that Slurm schedules on it: 0 where they are no generic resource.
    pub gpus: u32,
    /// Whether it is plainly idle or at work: not down, drained, reserved or powered off.
    pub in_service: bool,
}

pub(crate) const SINFO_FIELDS: &str = "--format=%P|%a|%l|%s|%N|%T|%G";

/// Reads one line per node and partition. The error is the line that could not be read.
pub(crate) fn parse(output: &str) -> Result<Vec<Partition>, &str> {
    let mut partitions: Vec<Partition> = Vec::new();
    for line in output.lines().filter(|line| line.contains('|')) {
        let fields: Vec<_> = line.split('|').map(str::trim).collect();
        let [marked, availability, time, size, node, state, gres] = fields[..] else {
            return Err(line);
        };
        let name = marked.trim_end_matches('*');
        let node = (!node.is_empty()).then(|| Node {
            name: node.to_owned(),
            gpus: gpus(gres),
            in_service: matches!(state, "idle" | "mixed" | "allocated" | "completing"),
        });
        if let Some(partition) = partitions.iter_mut().find(|known| known.name == name) {
            partition.nodes.extend(node);
            continue;
        }
        partitions.push(Partition {
            name: name.to_owned(),
            default: marked != name,
            availability: availability.to_owned(),
            max_time: time.parse().map_err(|_| line)?,
            max_nodes: size.rsplit('-').next().and_then(|most| most.parse().ok()),
            nodes: node.into_iter().collect(),
        });
    }
    Ok(partitions)
}

/// Counts the GPUs in a list like `gpu:h100:8(S:0,1),nic:2`.
fn gpus(gres: &str) -> u32 {
    gres.split(',')
        .filter_map(|item| {
            item.strip_prefix("gpu:")?
                .split('(')
                .next()?
                .rsplit(':')
                .next()?
                .parse()
                .ok()
        })
        .fold(0, u32::saturating_add)
}
