use crate::{About, Case, Context, Findings, Kind, Rule};

pub(crate) const ABOUT: About = About::error(
    "world-size",
    Kind::Run,
    "An engine's flags ask for other GPUs than the recipe gives its worker.

With too few it does not start. With too many, the rest stand idle and are counted.",
);

pub(super) struct WorldSize;

impl Rule for WorldSize {
    fn about(&self) -> About {
        ABOUT
    }

    fn check_case(&self, _: &Context, case: &Case, out: &mut Findings) {
        let Some(recipe) = &case.recipe else { return };
        for (role, spec) in recipe.active_roles() {
            // With distributed weights, one worker is several copies of the engine.
            let worker = case.entry.topology.worker(role);
            let copies = worker.and_then(|worker| worker.dwdp).unwrap_or(1);
            let Some(sizes) = recipe
                .parallelism(role)
                .filter(|_| copies == 1 && spec.extra_args.is_empty())
            else {
                continue;
            };
            let (asked, given) = (sizes.gpus(), recipe.gpus_per_worker(role));
            if asked != given {
                let message = format!(
                    "the {role} flags (tp × pp) ask for {asked} GPU(s), but each worker is given {given}"
                );
                let finding = self
                    .finding(recipe.arg_place(role, sizes.tp.key), message)
                    .related(
                        recipe.place(&["roles", role.as_str(), "gpus"]),
                        "the worker's GPUs",
                    )
                    .related(case.role_place(role).key("tp"), "the entry");
                out.push(finding.help("correct the parallel sizes, or the role's GPUs"));
            }
        }
    }
}
