//! What every process of a deployment is made from.

use std::collections::BTreeMap;

use infersweep_config_model::Role;
use infersweep_config_model::engine::{CommandLine, Ready, Start};
use infersweep_config_model::recipe::Resolved;
use infersweep_matrix::Job;

use super::entrance::Entrance;
use super::layout::Layout;
use super::ranks::{Rank, system_socket};
use crate::Options;
use crate::deployment::{
    File, MetricsEndpoint, Monitoring, Probe, Process, Readiness, Socket, Text, Worker,
};

/// A command line under construction.
pub(super) type Line = CommandLine<Text>;

pub(super) struct Blueprint<'a> {
    pub recipe: &'a Resolved,
    pub job: Option<&'a Job>,
    pub options: &'a Options,
    pub layout: &'a Layout,
    pub entrance: Entrance,
    pub simulated: bool,
    /// What the engines are told.
    pub start: Start<'a, Text>,
}

impl Blueprint<'_> {
    /// Where a rank answers requests about itself, such as for its metrics.
    pub fn control(&self, rank: &Rank<'_>) -> Option<Socket> {
        match (self.simulated, self.start.under_dynamo()) {
            (false, true) => rank.registers().then(|| system_socket(rank)),
            (false, false) => Some(rank.node.port(rank.http?)),
            (true, _) => rank.is_leader().then_some(rank.node.port(rank.http?)),
        }
    }

    pub fn leaders(&self) -> impl Iterator<Item = &Rank<'_>> {
        self.start.ranks.iter().filter(|rank| rank.is_leader())
    }

    /// A probe with the recipe's deadline.
    pub fn readiness(&self, socket: Socket, probe: Probe) -> Readiness {
        Readiness {
            socket,
            probe,
            deadline: self.recipe.health_check.deadline(),
        }
    }

    /// Gives a process, which serves at `socket` if it does, what an engine's module wrote for it.
    pub fn complete(&self, process: &mut Process, line: Line, socket: Option<Socket>) {
        let servers = |role| self.start.servers(role).len() as u32;
        let probe = line.ready.map(|ready| match ready {
            Ready::Answers(path) => Probe::Http { path },
            Ready::ListsWorkers => Probe::SglangRouter {
                prefill: servers(Role::Prefill),
                decode: servers(Role::Decode),
                regular: servers(Role::Agg),
            },
        });
        let readiness = socket
            .zip(probe)
            .map(|(socket, probe)| self.readiness(socket, probe));
        process.readiness.extend(readiness);
        process.argv.extend(line.argv);
        process.when_bound.args.extend(line.when_bound);
        process.env.extend(line.env);
        process.default_env.extend(line.default_env);
        process.env_unset.extend(line.env_unset);
        process.files.extend(files(line.files));
        if self.recipe.wants_metrics() {
            process.monitoring = Monitoring {
                args: line.monitoring.args,
                env: line.monitoring.env,
                files: files(line.monitoring.files).collect(),
            };
        }
    }

    pub fn workers(&self) -> Vec<Worker> {
        let worker = |leader: &Rank<'_>| Worker {
            role: leader.role(),
            index: leader.worker.index,
            nodes: leader.worker.nodes.clone(),
            gpus: leader.worker.gpus,
            control: self.control(leader),
        };
        self.leaders().map(worker).collect()
    }

    pub fn metrics(&self) -> Vec<MetricsEndpoint> {
        let endpoint = |rank: &Rank<'_>| {
            let serves_itself = !self.simulated && !self.start.under_dynamo();
            let engine = serves_itself.then(|| self.start.engine(rank).kind);
            if engine.is_some_and(|engine| engine.backend().metrics_path.is_none()) {
                return None;
            }
            Some(MetricsEndpoint {
                socket: self.control(rank)?,
                role: rank.role(),
                engine,
            })
        };
        self.start.ranks.iter().filter_map(endpoint).collect()
    }
}

fn files(by_path: BTreeMap<String, Text>) -> impl Iterator<Item = File> {
    by_path
        .into_iter()
        .map(|(path, content)| File { path, content })
}
