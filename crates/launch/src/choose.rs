//! Choosing the one variant of a recipe that fits a job.

use std::fmt::Display;

use infersweep_config_model::recipe::{EngineType, Nodes, RECIPE_VARIANT, Resolved};
use infersweep_config_model::{Role, SpecDecoding, Worker};
use infersweep_matrix::Job;
use infersweep_source::{Finding, Findings, Place};

/// The index of the only recipe that fits. A multi-node job that names one variant takes it as it
/// is; the validators compare the two.
pub(crate) fn only_fit(recipes: &[&Resolved], job: &Job, place: &Place) -> Result<usize, Findings> {
    if recipes.len() == 1 && job.topology.is_multinode() {
        return Ok(0);
    }
    let misfits: Vec<Vec<String>> = recipes.iter().map(|recipe| misfits(recipe, job)).collect();
    let fitting: Vec<usize> = (0..recipes.len())
        .filter(|&at| misfits[at].is_empty())
        .collect();
    let name = |at: usize| recipes[at].selector().unwrap_or("the recipe");
    let concurrencies: Vec<String> = job.concurrencies.iter().map(u32::to_string).collect();
    let point = format!(
        "{} at concurrency {}",
        job.topology,
        concurrencies.join(", ")
    );
    let (message, help) = match fitting[..] {
        [only] => return Ok(only),
        [] => {
            let line = |at| format!("\n{}: {}", name(at), misfits[at].join("; "));
            let lines: String = (0..recipes.len()).map(line).collect();
            (
                format!("no variant of the recipe fits {point}"),
                format!("add one that does, or change the entry. The candidates:{lines}"),
            )
        }
        _ => {
            let names: Vec<&str> = fitting.iter().map(|&at| name(at)).collect();
            (
                format!(
                    "{} variants of the recipe fit {point}: {}",
                    names.len(),
                    names.join(", ")
                ),
                "name one with `FILE:SELECTOR`, or give each its `benchmark.env.CONC`".to_owned(),
            )
        }
    };
    Err(Finding::error(RECIPE_VARIANT, place.clone(), message)
        .help(help)
        .into())
}

/// The ways in which a recipe is not what a job asks for.
#[derive(Default)]
struct Misfits(Vec<String>);

impl Misfits {
    fn compare<T: PartialEq + Display>(&mut self, what: &str, recipe: T, job: T) {
        if recipe != job {
            self.0.push(format!("{what} is {recipe}, not {job}"));
        }
    }
}

fn misfits(recipe: &Resolved, job: &Job) -> Vec<String> {
    let mut misfits = Misfits::default();
    let benchmark = &recipe.benchmark;
    let own = benchmark
        .env
        .get("CONC")
        .map(|text| text.trim().parse().into_iter().collect());
    let own: Vec<u32> = own.unwrap_or_else(|| benchmark.concurrencies.clone());
    if !own.is_empty() && !job.concurrencies.iter().all(|wanted| own.contains(wanted)) {
        let own: Vec<String> = own.iter().map(u32::to_string).collect();
        misfits
            .0
            .push(format!("it is for concurrency {}", own.join(", ")));
    }
    if let Some((own, agentic)) = benchmark
        .env
        .get("KV_OFFLOADING")
        .zip(job.workload.agentic())
    {
        misfits.compare("KV_OFFLOADING", own.as_str(), agentic.kv_offloading());
    }
    for role in Role::ALL {
        let wanted = job.topology.worker(role);
        let workers = recipe.role(role).map_or(0, |spec| spec.workers);
        let count = wanted.map_or(0, |worker| worker.count);
        misfits.compare(&format!("the number of {role} workers"), workers, count);
        if let Some(worker) = wanted.filter(|_| workers > 0) {
            misfits.compare("`gpus`", recipe.gpus_per_worker(role), worker.gpus_each());
            compare_flags(&mut misfits, recipe, job, role, worker);
        }
    }
    if let Some(Nodes::Count(nodes)) = recipe.role(Role::Agg).and_then(|spec| spec.nodes)
        && !job.topology.is_multinode()
    {
        misfits.compare("`nodes`", nodes, 1);
    }
    misfits.0
}

fn compare_flags(misfits: &mut Misfits, recipe: &Resolved, job: &Job, role: Role, worker: &Worker) {
    let Some(sizes) = recipe.parallelism(role) else {
        return;
    };
    let engine = recipe.engine_of(role).kind;
    if let Some(wanted) = EngineType::of_framework(&job.labels.framework) {
        misfits.compare("the engine", engine, wanted);
    }
    misfits.compare("TP", sizes.tp.value, worker.tp);
    match engine {
        EngineType::Vllm | EngineType::Atom => {
            misfits.compare("expert parallelism", sizes.ep.value > 1, worker.ep > 1);
        }
        _ => misfits.compare("EP", sizes.ep.value, worker.ep),
    }
    misfits.compare("DP attention", sizes.dp_attention.value, worker.dp_attn);
    misfits.compare("PP", sizes.pp.value, worker.pp);
    misfits.compare("DCP", sizes.dcp.value, worker.dcp);
    misfits.compare("PCP", sizes.pcp.value, worker.pcp);
    if role == recipe.generating_role() {
        // A point that has stopped drafting may keep its label by saying so.
        let label = recipe.benchmark.env.get("SPEC_DECODING");
        let drafts =
            recipe.speculation(role).is_some() || label.is_some_and(|label| label != "none");
        misfits.compare(
            "speculation",
            drafts,
            job.spec_decoding != SpecDecoding::None,
        );
    }
}
