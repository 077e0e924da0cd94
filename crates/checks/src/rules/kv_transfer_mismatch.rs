use infersweep_config_model::Role;
use infersweep_config_model::recipe::Setting;

use crate::{About, Case, Context, Findings, Kind, Level};

pub(crate) const ABOUT: About = About::error(
    "kv-transfer-mismatch",
    Kind::Run,
    "`kv-p2p-transfer` names another transport than the recipe's workers use.

TensorRT-LLM's `UCX` under `nixl` is a warning, since NIXL can itself run over UCX.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    let Some(label) = case
        .entry
        .kv_p2p_transfer
        .as_ref()
        .map(|label| label.to_lowercase())
    else {
        return;
    };
    for (role, _, recipe) in case.shared_roles().filter(|(role, ..)| *role != Role::Agg) {
        let read = recipe.engine_of(role).kind.backend().transport;
        let transport = recipe.role(role).and_then(|spec| read(&spec.args));
        let Some(Setting { value: used, key }) = transport.filter(|used| used.value != label)
        else {
            continue;
        };
        let message =
            format!("`kv-p2p-transfer` is `{label}`, but the recipe's {role} workers use `{used}`");
        let mut finding = ABOUT.finding(case.entry.place.clone(), message);
        if (label.as_str(), used.as_str()) == ("nixl", "ucx") {
            finding.level = Level::Warning;
        }
        let finding = finding.related(case.field_place("kv-p2p-transfer"), "the label");
        out.push(
            finding
                .related(recipe.arg_place(role, key), "what is used")
                .help("make the two agree"),
        );
        return;
    }
}
