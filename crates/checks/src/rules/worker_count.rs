use infersweep_config_model::recipe::Resolved;
use infersweep_config_model::{Role, Worker};

use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "worker-count",
    Kind::Run,
    "The entry and its recipe have different numbers of workers in a role.

An entry may count
the data-parallel replicas of one worker as workers, if the GPUs come out the same.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    for role in Role::ALL {
        let worker = case.entry.topology.worker(role);
        let ours = worker.map_or(0, |worker| worker.count);
        let theirs = recipe.workers(role);
        if ours != theirs && !worker.is_some_and(|worker| counts_replicas(worker, recipe, role)) {
            let message =
                format!("the entry has {ours} {role} worker(s), but its recipe starts {theirs}");
            let finding = ABOUT.finding(case.role_place(role).key("num-worker"), message);
            let place = recipe.place(&["roles", role.as_str(), "workers"]);
            out.push(
                finding
                    .related(place, "the recipe's workers")
                    .help("make `num-worker` and the recipe agree"),
            );
        }
    }
}

/// Whether `num-worker` counts the data-parallel ranks of the recipe's workers.
pub(super) fn counts_replicas(worker: &Worker, recipe: &Resolved, role: Role) -> bool {
    let workers = recipe.workers(role);
    let ranks = recipe.parallelism(role).map_or(1, |sizes| sizes.dp.value);
    ranks > 1 && worker.count == workers.saturating_mul(ranks) && worker.gpus() == recipe.gpus(role)
}
