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
        for (flag, value) in flags_among(&spec.extra_args) {
            let flag = flag.replace('_', "-");
            let (fault, help) = if sizes.contains(&flag.as_str()) {
                (
                    "is in `extra_args`, where no rule sees it",
                    "move it to `args`",
                )
            } else if flag == "load-format" && value == "dummy" {
                ("loads random weights", "remove it")
            } else {
                continue;
            };
            let place = recipe.place(&["roles", role.as_str(), "extra_args"]);
            let message = format!("`{flag}` of the {role} workers {fault}");
            out.push(ABOUT.finding(place, message).help(help));
        }
    }
}

/// Each flag among the words of a command line, with what follows its `=` or else the next word.
pub(super) fn flags_among(words: &[String]) -> impl Iterator<Item = (&str, &str)> {
    words.iter().enumerate().filter_map(move |(at, word)| {
        let flag = word.strip_prefix("--")?;
        let next = words.get(at + 1).map_or("", String::as_str);
        Some(flag.split_once('=').unwrap_or((flag, next)))
    })
}
