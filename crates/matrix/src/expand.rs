//! Search entries to jobs.

use std::time::Duration;

use infersweep_config_model::{Dialect, Project, Role, Scenario};
use infersweep_source::Finding;

use crate::job::{Agentic, EvalMarks, Job, Workload};
use crate::nodes::NodeCounter;
use crate::selection::Selection;
use crate::{Error, Matrix, dram, rules};

/// How long an agentic replay lasts.
const REPLAY: Duration = Duration::from_secs(3600);
/// The most memory that the jobs of one matrix may take: some 200,000 ordinary ones.
const MOST_BYTES: usize = 400 << 20;

/// A matrix as it grows.
pub(crate) struct Expansion<'a> {
    project: &'a Project,
    nodes: NodeCounter<'a>,
    bytes: usize,
    pub matrix: Matrix,
}

impl<'a> Expansion<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self {
            project,
            nodes: NodeCounter::new(project),
            bytes: 0,
            matrix: Matrix::default(),
        }
    }

    pub fn add(&mut self, selection: &Selection) -> Result<(), Error> {
        let Selection {
            runners,
            points,
            topology,
            ..
        } = *selection;
        // An entry that cannot run is refused even if the flags leave none of its points.
        let workload = self.workload(selection);
        let Some(workload) = workload.filter(|_| !points.is_empty()) else {
            return Ok(());
        };
        let batch = match workload {
            Workload::Fixed(_) if topology.is_multinode() || selection.entry.asks.is_some() => {
                points.len()
            }
            _ => 1,
        };
        let settings = topology
            .settings()
            .map(|(name, value)| 32 + name.len() + value.len());
        let fields = selection
            .entry
            .fields
            .variables()
            .map(|(name, text)| name.len() + 32 * text.len());
        let each = 2048 + settings.chain(fields).sum::<usize>();
        let added = each
            .saturating_mul(runners.len())
            .saturating_mul(points.len() / batch);
        self.bytes = self.bytes.saturating_add(added);
        if self.bytes > MOST_BYTES {
            return Err(Error::TooLarge(selection.entry.place.to_string()));
        }
        if topology.is_multinode() {
            for runner in runners {
                let nodes = self.nodes.count(selection, runner, &mut self.matrix);
                for points in points.chunks(batch) {
                    self.push(selection, &workload, runner, points, nodes);
                }
            }
        } else {
            self.nodes.note_if_missing(selection, &mut self.matrix);
            for point in points.chunks(batch) {
                for runner in runners {
                    self.push(selection, &workload, runner, point, None);
                }
            }
        }
        Ok(())
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn workload(&mut self, selection: &Selection) -> Option<Workload> {
        let Selection { config, entry, .. } = *selection;
        let offload = match &entry.scenario {
            Scenario::Fixed(lengths) => return Some(Workload::Fixed(*lengths)),
            Scenario::Agentic(offload) => offload.as_ref(),
            _ => unreachable!(),
        };
        let node = self.project.runners().hardware(&config.labels.runner);
        let topology = &entry.topology;
        let budget = |worker: Option<_>| {
            offload.zip(worker).map_or(Ok(0), |(offload, worker)| {
                dram::budget_gb(topology, worker, node, offload.dram_utilization)
            })
        };
        let has_decode_budget = self.project.dialect() == Dialect::Current;
        let decode = topology.worker(Role::Decode).filter(|_| has_decode_budget);
        match (budget(Some(topology.lead())), budget(decode)) {
            (Ok(cpu_dram_gb), Ok(decode_cpu_dram_gb)) => Some(Workload::Agentic(Agentic {
                kv_offload: offload.map(|offload| offload.backend.clone()),
                cpu_dram_gb,
                duration: REPLAY,
                decode_cpu_dram_gb,
            })),
            (Err(why), _) | (_, Err(why)) => {
                let message = format!("this entry has no DRAM budget, and so no jobs: {why}");
                let place = entry.place.key("kv-offloading");
                let help = format!("check the sizes against `{}`'s nodes", config.labels.runner);
                let finding = Finding::error(rules::DRAM_BUDGET, place, message).help(help);
                self.matrix.findings.push(finding.config(&config.key));
                None
            }
        }
    }

    fn push(
        &mut self,
        Selection {
            config,
            entry,
            topology,
            ..
        }: &Selection,
        workload: &Workload,
        runner: &str,
        points: &[u32],
        node_count: Option<u32>,
    ) {
        let mut job = Job {
            config: config.key.clone(),
            name: String::new(),
            labels: config.labels.clone(),
            spec_decoding: entry.spec_decoding,
            router: entry.router.clone(),
            kv_p2p_transfer: entry.kv_p2p_transfer.clone(),
            topology: (*topology).clone(),
            workload: workload.clone(),
            concurrencies: points.to_vec(),
            eval: EvalMarks::default(),
            recipe: entry.recipe.clone(),
            eval_recipe: entry.eval_recipe.clone(),
            power: entry.power,
            node_count,
            params: entry.params.clone(),
            place: entry.place.clone(),
            dialect: self.project.dialect(),
            fields: entry.fields.clone(),
            vendor_suite: None,
            recipe_fingerprint: None,
        };
        runner.clone_into(&mut job.labels.runner);
        job.name = job.experiment_name();
        self.matrix.jobs.push(job);
    }
}
