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

use self::OneHook::{Cases, Changes, Configs};
use crate::{About, Case, Changed, Config, Context, Findings, Rule};

pub(crate) fn all() -> Vec<Box<dyn Rule>> {
    let with_one_hook = [
        Cases(acceptance_length::ABOUT, acceptance_length::check),
        Changes(append_only::ABOUT, append_only::check),
        Cases(architecture_override::ABOUT, architecture_override::check),
        Cases(chat_template::ABOUT, chat_template::check),
        Cases(client_labels::ABOUT, client_labels::check),
        Cases(concurrency_mismatch::ABOUT, concurrency_mismatch::check),
        Cases(context_length::ABOUT, context_length::check),
        Cases(draft_tokens::ABOUT, draft_tokens::check),
        Configs(engine_first::ABOUT, engine_first::check),
        Cases(engine_flag::ABOUT, engine_flag::check),
        Cases(engine_patch::ABOUT, engine_patch::check),
        Cases(framework_mismatch::ABOUT, framework_mismatch::check),
        Cases(gpu_count::ABOUT, gpu_count::check),
        Cases(hardware_mismatch::ABOUT, hardware_mismatch::check),
        Cases(image_mismatch::ABOUT, image_mismatch::check),
        Cases(kv_transfer_mismatch::ABOUT, kv_transfer_mismatch::check),
        Cases(length_mismatch::ABOUT, length_mismatch::check),
        Cases(missing_recipe::ABOUT, missing_recipe::check),
        Cases(model_mismatch::ABOUT, model_mismatch::check),
        Cases(no_effect::ABOUT, no_effect::check),
        Cases(parallel_size::ABOUT, parallel_size::check),
        Cases(precision_mismatch::ABOUT, precision_mismatch::check),
        Configs(repeated_point::ABOUT, repeated_point::check),
        Cases(retired::ABOUT, retired::check),
        Cases(script_size::ABOUT, script_size::check),
        Cases(speculation_mismatch::ABOUT, speculation_mismatch::check),
        Cases(synthetic_acceptance::ABOUT, synthetic_acceptance::check),
        Changes(unlisted_change::ABOUT, unlisted_change::check),
        Configs(upstream_image::ABOUT, upstream_image::check),
        Cases(worker_count::ABOUT, worker_count::check),
        Cases(world_size::ABOUT, world_size::check),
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
    Configs(About, fn(&Context, &Config, &mut Findings)),
    Cases(About, fn(&Context, &Case, &mut Findings)),
    Changes(About, fn(&Context, &Changed, &mut Findings)),
}

impl Rule for OneHook {
    fn about(&self) -> About {
        let (Configs(about, _) | Cases(about, _) | Changes(about, _)) = self;
        *about
    }

    fn check_config(&self, context: &Context, config: &Config, out: &mut Findings) {
        if let Configs(_, check) = self {
            check(context, config, out);
        }
    }

    fn check_case(&self, context: &Context, case: &Case, out: &mut Findings) {
        if let Cases(_, check) = self {
            check(context, case, out);
        }
    }

    fn check_change(&self, context: &Context, changed: &Changed, out: &mut Findings) {
        if let Changes(_, check) = self {
            check(context, changed, out);
        }
    }
}
