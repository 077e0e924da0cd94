//! The order in which processes start.

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use serde::{Deserialize, Serialize};

use super::Process;

/// A process in its [`StartOrder`]. Ids count up from zero.
pub type ProcessId = NodeIndex;

/// Processes, with an edge from each to those that start only once it is ready.
///
/// A process can wait only for earlier ones, so there is no cycle, and ids are in a valid order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StartOrder(DiGraph<Process, ()>);

impl StartOrder {
    /// Adds a process that starts once all of `after` are ready.
    pub fn add(&mut self, process: Process, after: &[ProcessId]) -> ProcessId {
        let id = self.0.add_node(process);
        for &earlier in after.iter().filter(|&&earlier| earlier < id) {
            self.0.add_edge(earlier, id, ());
        }
        id
    }

    /// The processes in the order of their ids.
    pub fn iter(&self) -> impl Iterator<Item = &Process> {
        self.0.node_weights()
    }

    /// The processes in the order of their ids, to adjust them.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Process> {
        self.0.node_weights_mut()
    }

    /// The processes that `id` waits for.
    pub(crate) fn waits_for(&self, id: ProcessId) -> impl Iterator<Item = ProcessId> {
        self.0.neighbors_directed(id, Direction::Incoming)
    }

    /// The processes in stages, each of which waits only for earlier stages.
    pub fn stages(&self) -> Vec<Vec<&Process>> {
        let mut depths: Vec<usize> = Vec::new();
        let mut stages: Vec<Vec<&Process>> = Vec::new();
        for id in self.0.node_indices() {
            let earlier = self.waits_for(id).filter_map(|id| depths.get(id.index()));
            let depth = earlier.max().map_or(0, |depth| depth + 1);
            depths.push(depth);
            stages.resize(stages.len().max(depth + 1), Vec::new());
            stages[depth].push(&self.0[id]);
        }
        stages
    }

    fn edges(&self) -> impl Iterator<Item = (ProcessId, ProcessId)> {
        let edges = self.0.raw_edges().iter();
        edges.map(|edge| (edge.source(), edge.target()))
    }
}

impl PartialEq for StartOrder {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter()) && self.edges().eq(other.edges())
    }
}
