use infersweep_config_model::engine::Foreign;
use infersweep_config_model::recipe::Arg;

use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "engine-flag",
    Kind::Run,
    "A flag is another engine's, or contradicts the role that it is given to.

This also finds a `disaggregation-mode` of the wrong
role, `load-format: dummy`, which measures random weights, and a parallel size in `extra_args`, where no rule sees it.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(recipe) = &case.recipe else { return };
    for (role, spec) in recipe.active_roles() {
        let engine = recipe.engine_of(role).kind;
        let mut report = |flag: Option<Arg<'_>>, fault: &str, help: &str| {
            let Some(flag) = flag else { return };
            let message = format!("`{}` of the {role} workers {fault}", flag.key);
            out.push(
                ABOUT
                    .finding(recipe.arg_place(role, Some(flag.key)), message)
                    .help(help),
            );
        };
        for &Foreign { written, own } in engine.backend().foreign_flags {
            report(
                spec.args.find(&[written]),
                &format!("is no flag of {engine}"),
                &format!("write `{own}`"),
            );
        }
        let is_other_role = |mode: &Arg<'_>| {
            ["prefill", "decode"].contains(&&*mode.text()) && mode.text() != role.as_str()
        };
        let mode = spec
            .args
            .find(&["disaggregation-mode"])
            .filter(is_other_role);
        report(
            mode,
            "names another role",
            "remove it: the launcher sets it",
        );
        let dummy = spec
            .args
            .find(&["load-format"])
            .filter(|format| format.text() == "dummy");
        report(dummy, "loads random weights", "remove it");

        let sizes = engine.backend().flags.sizes().concat();
        for word in &spec.extra_args {
            let name = word
                .strip_prefix("--")
                .and_then(|flag| flag.split('=').next());
            let is_it = |size: &&str| name.is_some_and(|name| name.replace('_', "-") == *size);
            if let Some(size) = sizes.iter().copied().find(is_it) {
                let place = recipe.place(&["roles", role.as_str(), "extra_args"]);
                let message = format!(
                    "`{size}` of the {role} workers is in `extra_args`, where no rule sees it"
                );
                out.push(ABOUT.finding(place, message).help("move it to `args`"));
            }
        }
    }
}
