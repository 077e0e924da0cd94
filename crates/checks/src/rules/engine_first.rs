use crate::{About, Config, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "engine-first",
    Kind::Policy,
    "A model has a config for another engine on established hardware, and none for vLLM or SGLang.

`policy.first-engines` names the engines that must come first.",
);

pub(super) fn check(context: &Context, config: &Config, out: &mut Findings) {
    let (policy, labels) = (context.policy(), &config.labels);
    let is_first = |config: &Config| {
        config
            .labels
            .framework
            .split('-')
            .any(|word| policy.first_engines.iter().any(|engine| engine == word))
    };
    let Some(gpu) = policy.established(&labels.runner) else {
        return;
    };
    let is_same_model_and_gpu = |other: &&Config| {
        other.labels.model_prefix == labels.model_prefix
            && policy.established(&other.labels.runner) == Some(gpu)
    };
    if policy.first_engines.is_empty()
        || is_first(config)
        || context
            .project
            .configs()
            .iter()
            .filter(is_same_model_and_gpu)
            .any(is_first)
    {
        return;
    }
    let (model, engines) = (&labels.model_prefix, policy.first_engines.join(" or "));
    let message = format!(
        "{model} has a config for `{}` on {gpu}, but none for {engines}",
        labels.framework
    );
    let help = "submit one of those first, or give the exception in the sign-off";
    out.push(
        ABOUT
            .finding(config.place.key("framework"), message)
            .help(help),
    );
}
