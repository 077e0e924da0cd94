use infersweep_config_model::SpecDecoding;
use infersweep_source::parse_flag;

use crate::script::pattern;
use crate::{About, Case, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "chat-template",
    Kind::Policy,
    "Speculative decoding is measured on raw prompts, without the model's chat template.

Drafts are accepted at another rate on text that no real client sends.",
);

pub(super) fn check(_: &Context, case: &Case, out: &mut Findings) {
    if case.entry.spec_decoding == SpecDecoding::None
        || case.is_agentic()
        || case.job().is_eval_only()
    {
        return;
    }
    if let Some(recipe) = &case.recipe {
        let benchmark = &recipe.benchmark;
        let variable = benchmark
            .env
            .get("USE_CHAT_TEMPLATE")
            .and_then(|value| parse_flag(value));
        let keys: &[&str] = match (variable, benchmark.use_chat_template) {
            (Some(false), _) => &["benchmark", "env", "USE_CHAT_TEMPLATE"],
            (None, Some(false)) => &["benchmark", "use_chat_template"],
            _ => return,
        };
        let finding = ABOUT.finding(
            recipe.place(keys),
            "speculative decoding is measured without the chat template",
        );
        let finding = finding.related(case.entry.place.key("spec-decoding"), "the entry");
        out.push(finding.help("set it to true"));
    }
    let templated = pattern!(r"--use-chat-template|--dsv4\b|openai-chat");
    if let Some(script) = case
        .script
        .as_ref()
        .filter(|script| script.find(templated).is_none())
    {
        let place = script
            .find(pattern!("run_benchmark_serving|infersweep bench"))
            .unwrap_or_else(|| script.place());
        let finding = ABOUT.unsure(
            place,
            "this script seems to measure speculative decoding without the chat template",
        );
        out.push(finding.help("pass `--use-chat-template` to the client"));
    }
}
