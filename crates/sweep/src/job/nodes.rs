//! Telling a lost node from a process that died by itself.
//!
//! Slurm takes minutes to notice a crashed node. The job has long failed by then, and would blame
//! its recipe.

use std::thread;
use std::time::{Duration, Instant};

use infersweep_config_model::cluster::Scheduler;
use infersweep_launch::deployment::{Binding, Node, Symbol};
use infersweep_launch::supervise::{Command, Supervisor};

use super::JobSpec;
use crate::{Blame, Failure};

/// How long a node has to run `true`.
const PATIENCE: Duration = Duration::from_secs(30);

/// Blames the cluster for `failure` if one of the job's nodes can no longer start a process.
pub(super) fn reconsider(failure: Failure, spec: &JobSpec, supervisor: &Supervisor) -> Failure {
    if !failure.is_of_the_job() || spec.cluster.scheduler == Scheduler::Local {
        return failure;
    }
    // The first node runs this very code.
    let ask = |node: u32| {
        let command = Command::new(format!("node-check-{node}"), Node(node), ["true"]);
        supervisor
            .spawn(&command)
            .ok()
            .map(|asked| (Node(node), asked))
    };
    let asked: Vec<_> = (1..spec.nodes()).filter_map(ask).collect();
    let deadline = Instant::now() + PATIENCE;
    for (node, asked) in &asked {
        while matches!(asked.is_done(), Ok(false)) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(50));
        }
        if !matches!(asked.is_done(), Ok(true)) {
            let host = supervisor
                .value(&Symbol::Host(*node))
                .unwrap_or_else(|| node.to_string());
            let message = format!("the node {host} no longer answers\n{}", failure.message);
            return Failure::new(Blame::Cluster, message);
        }
    }
    failure
}
