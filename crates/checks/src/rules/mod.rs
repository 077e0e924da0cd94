//! The built-in rules, one in each file.

pub(crate) mod acceptance_length;
pub(crate) mod append_only;
pub(crate) mod architecture_override;
pub(crate) mod chat_template;
pub(crate) mod client_labels;
pub(crate) mod concurrency_mismatch;
pub(crate) mod context_length;
pub(crate) mod draft_tokens;
pub(crate) mod engine_first;
pub(crate) mod engine_flag;
pub(crate) mod engine_patch;
pub(crate) mod framework_mismatch;
pub(crate) mod gpu_count;
pub(crate) mod hardware_mismatch;
pub(crate) mod image_mismatch;
pub(crate) mod kv_transfer_mismatch;
pub(crate) mod length_mismatch;
pub(crate) mod missing_recipe;
pub(crate) mod model_mismatch;
pub(crate) mod moving_reference;
pub(crate) mod no_effect;
pub(crate) mod parallel_size;
pub(crate) mod precision_mismatch;
pub(crate) mod readers;
pub(crate) mod repeated_point;
pub(crate) mod retired;
pub(crate) mod script_size;
pub(crate) mod speculation_mismatch;
pub(crate) mod synthetic_acceptance;
pub(crate) mod unlisted_change;
pub(crate) mod upstream_image;
pub(crate) mod worker_count;
pub(crate) mod world_size;

use self::OneHook::{OfCases, OfChanges, OfConfigs};
use crate::{About, Case, Changed, Config, Context, Findings, Rule};

pub(crate) fn all() -> Vec<Box<dyn Rule>> {
    let with_one_hook = [
        OfCases(acceptance_length::ABOUT, acceptance_length::check),
        OfChanges(append_only::ABOUT, append_only::check),
        OfCases(architecture_override::ABOUT, architecture_override::check),
        OfCases(chat_template::ABOUT, chat_template::check),
        OfCases(client_labels::ABOUT, client_labels::check),
        OfCases(concurrency_mismatch::ABOUT, concurrency_mismatch::check),
        OfCases(context_length::ABOUT, context_length::check),
        OfCases(draft_tokens::ABOUT, draft_tokens::check),
        OfConfigs(engine_first::ABOUT, engine_first::check),
        OfCases(engine_flag::ABOUT, engine_flag::check),
        OfCases(engine_patch::ABOUT, engine_patch::check),
        OfCases(framework_mismatch::ABOUT, framework_mismatch::check),
        OfCases(gpu_count::ABOUT, gpu_count::check),
        OfCases(hardware_mismatch::ABOUT, hardware_mismatch::check),
        OfCases(image_mismatch::ABOUT, image_mismatch::check),
        OfCases(kv_transfer_mismatch::ABOUT, kv_transfer_mismatch::check),
        OfCases(length_mismatch::ABOUT, length_mismatch::check),
        OfCases(missing_recipe::ABOUT, missing_recipe::check),
        OfCases(model_mismatch::ABOUT, model_mismatch::check),
        OfCases(no_effect::ABOUT, no_effect::check),
        OfCases(parallel_size::ABOUT, parallel_size::check),
        OfCases(precision_mismatch::ABOUT, precision_mismatch::check),
        OfConfigs(repeated_point::ABOUT, repeated_point::check),
        OfCases(retired::ABOUT, retired::check),
        OfCases(script_size::ABOUT, script_size::check),
        OfCases(speculation_mismatch::ABOUT, speculation_mismatch::check),
        OfCases(synthetic_acceptance::ABOUT, synthetic_acceptance::check),
        OfChanges(unlisted_change::ABOUT, unlisted_change::check),
        OfConfigs(upstream_image::ABOUT, upstream_image::check),
        OfCases(worker_count::ABOUT, worker_count::check),
        OfCases(world_size::ABOUT, world_size::check),
    ];
    let mut rules: Vec<Box<dyn Rule>> = vec![Box::new(moving_reference::MovingReference)];
    for rule in with_one_hook {
        rules.push(Box::new(rule));
    }
    rules.sort_by_key(|rule| rule.about().name);
    rules
}

/// A rule that needs only one of the hooks of [`Rule`], and has a function in its place.
enum OneHook {
    OfConfigs(About, fn(&Context, &Config, &mut Findings)),
    OfCases(About, fn(&Context, &Case, &mut Findings)),
    OfChanges(About, fn(&Context, &Changed, &mut Findings)),
}

impl Rule for OneHook {
    fn about(&self) -> About {
        let (OfConfigs(about, _) | OfCases(about, _) | OfChanges(about, _)) = self;
        *about
    }

    fn check_config(&self, context: &Context, config: &Config, out: &mut Findings) {
        if let OfConfigs(_, check) = self {
            check(context, config, out);
        }
    }

    fn check_case(&self, context: &Context, case: &Case, out: &mut Findings) {
        if let OfCases(_, check) = self {
            check(context, case, out);
        }
    }

    fn check_change(&self, context: &Context, changed: &Changed, out: &mut Findings) {
        if let OfChanges(_, check) = self {
            check(context, changed, out);
        }
    }
}
