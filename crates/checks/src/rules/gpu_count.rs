use super::worker_count::counts_replicas;
use crate::{About, Case, Context, Findings, Kind, Level};

pub(crate) const ABOUT: About = About::error(
    "gpu-count",
    Kind::Run,
    "A worker has other GPUs in the entry than in its recipe.

InferenceX divides agentic throughput by the entry's `num-worker` × `tp` × `pp` × `pcp-size`, so too
small a `tp` inflates tokens/s per GPU. For vLLM
with `tensor-parallel-size: 4` and `data-parallel-size: 4`, write `tp: 16`. On a fixed-length job, whose results
count the real GPUs, `tp: 4` beside `dp-attn` is only a warning.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    for (role, worker, recipe) in case.shared_roles() {
        let (ours, theirs) = (worker.gpus_each(), recipe.gpus_per_worker(role));
        if ours == theirs || counts_replicas(worker, recipe, role) {
            continue;
        }
        // The recipe's own flags agree with the entry, so `world-size` names the mistake.
        if case
            .misfitting_sizes(role)
            .is_some_and(|sizes| sizes.gpus() == ours)
        {
            continue;
        }
        let mut message = format!(
            "each {role} worker has {ours} GPU(s) by the entry's `tp`, but {theirs} in its recipe"
        );
        let (claimed, real) = (case.entry.topology.gpus(), recipe.total_gpus());
        if case.is_agentic() && claimed != real {
            let factor = f64::from(real) / f64::from(claimed);
            message += &format!(", so tokens/s per GPU would be {factor:.2} times the truth");
        }
        let mut finding = ABOUT.finding(case.role_place(role).key("tp"), message);
        let replicas = recipe.parallelism(role).map_or(1, |sizes| sizes.dp.value);
        let is_one_replica = worker.dp_attn
            && recipe.engine_of(role).kind.backend().experts_by_switch
            && ours.saturating_mul(replicas) == theirs;
        if is_one_replica && !case.is_agentic() {
            finding.level = Level::Warning;
        }
        let place = recipe.place(&["roles", role.as_str(), "gpus"]);
        let help = format!("make `tp` × `pp` × `pcp-size` come to {theirs}, or change the recipe");
        out.push(finding.related(place, "the recipe's GPUs").help(help));
    }
}
