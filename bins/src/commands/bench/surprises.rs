//! Where a flag does nothing, or does something else in another client.

use infersweep_loadgen::Api;
use serde_json::{Map, Value};

use super::flags::{Args, Dataset};
use crate::terminal;
use crate::typed::has_no_effect;

/// The flags that set the body's field of their own name.
const FIELD_FLAGS: &str = "ignore_eos temperature top_p top_k min_p frequency_penalty \
    presence_penalty repetition_penalty best_of logprobs";

impl Args {
    pub(super) fn name_flags_without_effect(&self) {
        let (load, is_typed) = (&self.load, |id: &str| self.typed.has(id));
        if is_typed("burstiness") && self.rates() == [None] && !load.find_rate {
            has_no_effect("burstiness", "it shapes the arrivals of --request-rate");
        }
        for flag in ["host", "port"] {
            if is_typed(flag) && self.server.base_url.is_some() {
                has_no_effect(flag, "--base-url names the server");
            }
        }
        if is_typed("attainment") && !load.find_concurrency && !load.find_rate {
            has_no_effect("attainment", "it is for --find-concurrency and --find-rate");
        }
        let uses_deepseek =
            self.prompts.use_chat_template && self.ask_for_deepseek_v4().unwrap_or(false);
        for flag in ["tokenizer-mode", "custom-tokenizer"] {
            if is_typed(&flag.replace('-', "_")) && !uses_deepseek {
                let reason = "it only selects DeepSeek-V4's format for --use-chat-template";
                has_no_effect(flag, reason);
            }
        }
        self.name_flags_that_the_extra_body_overrules();
    }

    fn name_flags_that_the_extra_body_overrules(&self) {
        // JSON that can't be read is refused later.
        let json = self.body.extra_body.as_deref().unwrap_or_default();
        let extra: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
        let others = [
            ("no_ignore_eos", "ignore_eos"),
            ("lora_modules", "model"),
            ("served_model_name", "model"),
        ];
        let alike = FIELD_FLAGS.split_whitespace().map(|name| (name, name));
        for (id, field) in alike.chain(others) {
            if self.typed.has(id) && extra.contains_key(field) {
                let reason = format!("--extra-body sets `{field}`");
                has_no_effect(&id.replace('_', "-"), &reason);
            }
        }
    }

    pub(super) fn tell_where_vllm_differs(&self, api: Api) {
        let prompts = &self.prompts;
        if let Some(ratio) = prompts.random_range_ratio.filter(|&ratio| ratio < 1.0) {
            let difference = format!(
                "--random-range-ratio {ratio} draws each length from {:.0}% to 100% of the given one, as \
                 InferenceX and SGLang do; vLLM would draw within {0:.0}% of it. 1 gives exact lengths",
                100.0 * ratio
            );
            // A small ratio was most likely meant as vLLM's.
            if ratio <= 0.5 {
                terminal::warn(difference);
            } else {
                terminal::note(difference);
            }
        }
        let is_templated = matches!(
            prompts.dataset_name,
            Some(Dataset::Custom | Dataset::SpecBench)
        );
        let has_chosen = prompts.use_chat_template || prompts.skip_chat_template;
        if is_templated && api == Api::Completions && !has_chosen {
            terminal::warn(
                "prompts are sent bare, where vLLM would put the chat template around them; \
                 choose with --use-chat-template or --skip-chat-template",
            );
        }
        let has_length = prompts.custom_output_len.is_some() || prompts.output_len.is_some();
        if prompts.dataset_name == Some(Dataset::Custom) && !has_length {
            terminal::note(
                "a row's own output length is asked for, where vLLM would ask for 256; \
                 --custom-output-len sets one for all",
            );
        }
        if prompts.dataset_name == Some(Dataset::RandomMm) && prompts.image_resolution.is_none() {
            terminal::note(
                "images have 512x512 pixels, where vLLM mixes two sizes; --image-resolution sets it",
            );
        }
    }

    pub(super) fn tell_where_sglang_differs(&self) {
        let (prompts, backend) = (&self.prompts, self.server.backend.as_deref());
        if !backend.is_some_and(|name| name.starts_with("sglang")) || prompts.dataset_path.is_some()
        {
            return;
        }
        if prompts.dataset_name.is_none() {
            terminal::note(
                "prompts are random, where SGLang's own client downloads ShareGPT; \
                 --dataset-path takes that file",
            );
        } else if prompts.random_range_ratio.is_none() {
            terminal::note(
                "lengths are exact; SGLang's own client draws them from 1 up, as --random-range-ratio 0 does",
            );
        }
    }
}
