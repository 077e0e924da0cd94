use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "world-size",
    Kind::Run,
    "An engine's flags ask for other GPUs than the recipe gives its worker.

With too few it does not start. With too many, the rest stand idle and are counted.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    for (role, _) in recipe.active_roles() {
        let Some(sizes) = case.misfitting_sizes(role) else {
            continue;
        };
        // The flag that differs from the entry is the likely mistake.
        let worker = case.entry.topology.worker(role);
        let suspect = match worker {
            Some(worker) if sizes.pp.value != worker.pp => sizes.pp.key,
            Some(worker) if sizes.pcp.value != worker.pcp => sizes.pcp.key,
            _ => sizes.tp.key,
        };
        let (asked, given) = (sizes.gpus(), recipe.gpus_per_worker(role));
        let flags = suspect.map_or("flags".to_owned(), |key| format!("flags, with `{key}`,"));
        let message =
            format!("the {role} {flags} ask for {asked} GPU(s), but each worker is given {given}");
        let finding = ABOUT
            .finding(recipe.arg_place(role, suspect), message)
            .related(
                recipe.place(&["roles", role.as_str(), "gpus"]),
                "the worker's GPUs",
            )
            .related(case.role_place(role).key("tp"), "the entry");
        out.push(finding.help("correct the parallel sizes, or the role's GPUs"));
    }
}
