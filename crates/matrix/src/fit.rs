//! Whether a variant of a recipe is the one for a job.

use std::fmt::Display;

use infersweep_config_model::recipe::{EngineType, Nodes, Recipe, RoleSpec, Roles, Setting};
use infersweep_config_model::{Role, SpecDecoding, Worker};

use crate::Job;

impl Job {
    /// Gives a recipe without roles this job's, and a role without a size this job's size.
    pub fn fill_workers(&self, recipe: &mut Recipe) {
        let has_roles = recipe.roles != Roles::default();
        for (role, worker) in self.topology.workers() {
            if !has_roles {
                let mut spec = RoleSpec::default();
                spec.workers = worker.count;
                let roles = &mut recipe.roles;
                match role {
                    Role::Prefill => roles.prefill = Some(spec),
                    Role::Decode => roles.decode = Some(spec),
                    Role::Agg => roles.agg = Some(spec),
                }
            }
            if let Some(spec) = recipe.roles.get_mut(role)
                && (spec.nodes.is_none() || !self.topology.is_multinode())
            {
                spec.gpus.get_or_insert(worker.gpus_each());
            }
        }
    }

    /// The ways in which `recipe` is not what this job asks for at `concurrencies`. Its workers
    /// should be [filled in](Self::fill_workers) first.
    pub fn misfits(&self, recipe: &Recipe, concurrencies: &[u32]) -> Vec<Misfit> {
        let mut misfits = Misfits::default();
        let benchmark = &recipe.benchmark;
        let own = benchmark
            .env
            .get("CONC")
            .map(|text| text.trim().parse().into_iter().collect());
        let own: Vec<u32> = own.unwrap_or_else(|| benchmark.concurrencies.clone());
        if !own.is_empty() && !concurrencies.iter().all(|wanted| own.contains(wanted)) {
            let own: Vec<String> = own.iter().map(u32::to_string).collect();
            misfits.0.push(Misfit {
                message: format!("it is for concurrency {}", own.join(", ")),
                keys: Vec::new(),
            });
        }
        if let Some((own, agentic)) = benchmark
            .env
            .get("KV_OFFLOADING")
            .zip(self.workload.agentic())
        {
            let keys = ["benchmark", "env", "KV_OFFLOADING"];
            misfits.compare(
                "KV_OFFLOADING",
                &keys,
                own.as_str(),
                agentic.kv_offloading(),
            );
        }
        for role in Role::ALL {
            let wanted = self.topology.worker(role);
            let workers = recipe.workers(role);
            let count = wanted.map_or(0, |worker| worker.count);
            let keys = |key| ["roles", role.as_str(), key];
            misfits.compare(
                &format!("the number of {role} workers"),
                &keys("workers"),
                workers,
                count,
            );
            if let Some(worker) = wanted.filter(|_| workers > 0) {
                misfits.compare(
                    "`gpus`",
                    &keys("gpus"),
                    recipe.gpus_per_worker(role),
                    worker.gpus_each(),
                );
                compare_flags(&mut misfits, recipe, self, role, worker);
            }
        }
        if let Some(Nodes::Count(nodes)) = recipe.role(Role::Agg).and_then(|spec| spec.nodes)
            && !self.topology.is_multinode()
        {
            misfits.compare("`nodes`", &["roles", "agg", "nodes"], nodes, 1);
        }
        misfits.0
    }
}

/// One way in which a recipe is not what a job asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Misfit {
    /// Such as `TP is 4, not 2`.
    pub message: String,
    /// The keys that lead to the recipe's value. There are none if the concurrency differs.
    pub keys: Vec<String>,
}

#[derive(Default)]
struct Misfits(Vec<Misfit>);

impl Misfits {
    fn compare<T: PartialEq + Display>(&mut self, what: &str, keys: &[&str], recipe: T, job: T) {
        if recipe != job {
            self.0.push(Misfit {
                message: format!("{what} is {recipe}, not {job}"),
                keys: keys.iter().map(|&key| key.to_owned()).collect(),
            });
        }
    }

    fn compare_flag<T: PartialEq + Display>(
        &mut self,
        what: &str,
        role: Role,
        flag: Setting<'_, T>,
        job: T,
    ) {
        let keys = ["roles", role.as_str(), "args"].into_iter().chain(flag.key);
        self.compare(what, &Vec::from_iter(keys), flag.value, job);
    }
}

fn compare_flags(misfits: &mut Misfits, recipe: &Recipe, job: &Job, role: Role, worker: &Worker) {
    let Some(sizes) = recipe.parallelism(role) else {
        return;
    };
    let engine = recipe.engine_of(role).kind;
    if let Some(named) = EngineType::of_framework(&job.labels.framework) {
        let for_prefill = named.backend().prefill_by.filter(|_| role == Role::Prefill);
        misfits.compare(
            "the engine",
            &["engine"],
            engine,
            for_prefill.unwrap_or(named),
        );
    }
    misfits.compare_flag("TP", role, sizes.tp, worker.tp);
    if engine.backend().experts_by_switch {
        let switch = sizes.ep.with(sizes.ep.value > 1);
        misfits.compare_flag("expert parallelism", role, switch, worker.ep > 1);
    } else {
        misfits.compare_flag("EP", role, sizes.ep, worker.ep);
    }
    misfits.compare_flag("DP attention", role, sizes.dp_attention, worker.dp_attn);
    if let Some(ranks) = worker.attn_dp.filter(|_| worker.dp_attn)
        && sizes.dp.key.is_some()
    {
        misfits.compare_flag("the DP size of attention", role, sizes.dp, ranks);
    }
    misfits.compare_flag("PP", role, sizes.pp, worker.pp);
    misfits.compare_flag("DCP", role, sizes.dcp, worker.dcp);
    misfits.compare_flag("PCP", role, sizes.pcp, worker.pcp);
    if role == recipe.generating_role() {
        // A point that has stopped drafting may keep its label by saying so.
        let label = recipe.benchmark.env.get("SPEC_DECODING");
        let key = recipe.speculation(role).map(|speculation| speculation.key);
        let value = key.is_some() || label.is_some_and(|label| label != "none");
        let wanted = job.spec_decoding != SpecDecoding::None;
        misfits.compare_flag("speculation", role, Setting { value, key }, wanted);
    }
}
