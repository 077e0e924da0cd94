use infersweep_config_model::Role;

use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::warning(
    "client-labels",
    Kind::Run,
    r#"The recipe's `benchmark.env` makes InferenceX's client record other sizes than the entry's.

With `IS_MULTINODE: "false"` that client labels its result from `TP` and `EP_SIZE`, and takes 1 for an
`EP_SIZE` that is not set."#,
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    let env = &recipe.benchmark.env;
    if !env
        .get("IS_MULTINODE")
        .is_some_and(|value| value.eq_ignore_ascii_case("false"))
    {
        return;
    }
    let worker = case.entry.topology.lead();
    for (field, ours, variable, unset) in [
        ("tp", worker.tp, "TP", None),
        ("ep", worker.ep, "EP_SIZE", Some(1)),
    ] {
        let theirs = env
            .get(variable)
            .map_or(unset, |text| text.trim().parse().ok());
        let Some(theirs) = theirs.filter(|&theirs| theirs != ours) else {
            continue;
        };
        let message =
            format!("`{field}` is {ours}, but the recipe's client would publish {theirs}");
        let finding = ABOUT.finding(case.role_place(Role::Agg).key(field), message);
        let place = recipe.place(&["benchmark", "env", variable]);
        out.push(
            finding
                .related(place, "the client's variables")
                .help(format!("set `{variable}: \"{ours}\"` there")),
        );
    }
}
