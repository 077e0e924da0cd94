use infersweep_config_model::Role;
use infersweep_config_model::recipe::{EngineType, Resolved};

use crate::script::pattern;
use crate::{About, Case, Context, Findings, Kind, Level, Rule};

pub(crate) const ABOUT: About = About::error(
    "kv-transfer-mismatch",
    Kind::Run,
    "`kv-p2p-transfer` names another transport than the recipe's workers use.

TensorRT-LLM's `UCX` under `nixl` is a warning, since NIXL can itself run over UCX.",
);

pub(super) struct KvTransferMismatch;

impl Rule for KvTransferMismatch {
    fn about(&self) -> About {
        ABOUT
    }

    fn check_case(&self, _: &Context, case: &Case, out: &mut Findings) {
        let Some(label) = case
            .entry
            .kv_p2p_transfer
            .as_ref()
            .map(|label| label.to_lowercase())
        else {
            return;
        };
        for (role, _, recipe) in case.shared_roles().filter(|(role, ..)| *role != Role::Agg) {
            let Some((used, key)) = transport(recipe, role).filter(|(used, _)| *used != label)
            else {
                continue;
            };
            let message = format!(
                "`kv-p2p-transfer` is `{label}`, but the recipe's {role} workers use `{used}`"
            );
            let mut finding = self.finding(case.entry.place.clone(), message);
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
}

/// The transport in lower case, and the flag that picks it. `None` where the flags don't tell.
fn transport(recipe: &Resolved, role: Role) -> Option<(String, Option<&str>)> {
    let args = &recipe.role(role)?.args;
    match recipe.engine_of(role).kind {
        EngineType::Sglang => Some(match args.find(&["disaggregation-transfer-backend"]) {
            Some(flag) => (flag.text().to_lowercase(), Some(flag.key)),
            None => ("mooncake".to_owned(), None),
        }),
        EngineType::Trtllm => {
            let flag = args.find(&["cache-transceiver-config"])?;
            let backend = flag.value["backend"].as_str()?.to_lowercase();
            (backend != "default").then_some((backend, Some(flag.key)))
        }
        // Stores and offloading connectors move no cache from prefill to decode.
        EngineType::Vllm => {
            let flag = args.find(&["kv-transfer-config"])?;
            let text = flag.text();
            let connector = pattern!(r"\b(Nixl|Mooncake|MoRI)(?:IO)?Connector").captures(&text)?;
            Some((connector[1].to_lowercase(), Some(flag.key)))
        }
        _ => None,
    }
}
