use infersweep_config_model::recipe::{Arg, EngineType};

use crate::{About, Case, Context, Findings, Kind, Rule};

pub(crate) const ABOUT: About = About::error(
    "engine-flag",
    Kind::Run,
    "A flag is another engine's, or contradicts the role that it is given to.

An engine refuses a spelling that it does not know. This also finds a `disaggregation-mode` of the wrong
role, and `load-format: dummy`, which measures random weights.",
);

pub(super) struct EngineFlag;

impl Rule for EngineFlag {
    fn about(&self) -> About {
        ABOUT
    }

    fn check_case(&self, _: &Context, case: &Case, out: &mut Findings) {
        let Some(recipe) = &case.recipe else { return };
        for (role, spec) in recipe.active_roles() {
            let engine = recipe.engine_of(role).kind;
            let mut report = |flag: Option<Arg<'_>>, fault: &str, help: &str| {
                let Some(flag) = flag else { return };
                let message = format!("`{}` of the {role} workers {fault}", flag.key);
                out.push(
                    self.finding(recipe.arg_place(role, Some(flag.key)), message)
                        .help(help),
                );
            };
            for (foreign, own) in foreign_spellings(engine) {
                report(
                    spec.args.find(&[foreign]),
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
        }
    }
}

/// Other engines' spellings, each with this engine's.
fn foreign_spellings(engine: EngineType) -> &'static [(&'static str, &'static str)] {
    match engine {
        EngineType::Sglang => &[
            ("enable-attention-dp", "enable-dp-attention"),
            ("enable-expert-parallel", "ep-size"),
            ("moe-expert-parallel-size", "ep-size"),
            ("max-model-len", "context-length"),
        ],
        EngineType::Vllm => &[
            ("tp-size", "tensor-parallel-size"),
            ("dp-size", "data-parallel-size"),
            ("pp-size", "pipeline-parallel-size"),
            ("ep-size", "enable-expert-parallel"),
            ("enable-dp-attention", "data-parallel-size"),
            ("context-length", "max-model-len"),
        ],
        EngineType::Trtllm => &[
            ("tp-size", "tensor_parallel_size"),
            ("ep-size", "moe_expert_parallel_size"),
            ("enable-dp-attention", "enable_attention_dp"),
            ("max-model-len", "max_seq_len"),
            ("context-length", "max_seq_len"),
        ],
        _ => &[],
    }
}
