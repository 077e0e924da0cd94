//! From flags to a plan and the points to measure.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use infersweep_loadgen::{
    Api, Arrivals, ChatTemplate, Goodput, Plan, PromptFile, Prompts, Random, ReportOptions,
};
use serde_json::{Map, Value};

use super::flags::{Args, BodyFlags, Dataset, ForeignFlags, PromptFlags};

/// Without --model and any load flag: a short look that even a laptop's CPU can serve.
const FIRST_LOOK_CONCURRENCY: u32 = 4;
const FIRST_LOOK_LENGTHS: (u32, u32) = (256, 64);
const FIRST_LOOK_DURATION: Duration = Duration::from_secs(20);
const REQUESTS_PER_SLOT: u64 = 10;

impl Args {
    fn is_first_look(&self) -> bool {
        let load = &self.load;
        self.server.model.is_none()
            && load.max_concurrency.is_empty()
            && load.request_rate.is_infinite()
            && !load.find_concurrency
    }

    /// The concurrencies that were asked for. `None` is no limit.
    pub(super) fn concurrencies(&self) -> Vec<Option<u32>> {
        match &self.load.max_concurrency[..] {
            [] => vec![self.is_first_look().then_some(FIRST_LOOK_CONCURRENCY)],
            given => given.iter().copied().map(Some).collect(),
        }
    }

    pub(super) fn has_several_points(&self) -> bool {
        self.load.find_concurrency || self.load.max_concurrency.len() > 1
    }

    /// The plan for one point, but for its model and tokenizer, which may need the server.
    pub(super) fn plan(&self, concurrency: Option<u32>) -> Result<Plan> {
        let load = &self.load;
        let mut plan = Plan::new("");
        plan.api = self.server.api()?;
        plan.path = self.server.path();
        plan.adapters.clone_from(&self.body.lora_modules);
        plan.template = self.template()?;
        plan.token_ids = self.prompts.prompt_token_ids;
        plan.prompts = self.prompts.prompts(self.is_first_look())?;
        plan.seed = self.prompts.seed;
        plan.ignore_eos =
            self.body.ignore_eos || self.server.model.is_none() && !self.body.no_ignore_eos;
        plan.extra_body = self.body.extra_body(plan.api)?;
        plan.timeouts = self.server.timeouts();
        plan.threads = load.threads;
        plan.detailed = self.output.save_detailed;
        plan.arrivals = Arrivals::at(load.request_rate, load.burstiness);
        plan.concurrency = concurrency;
        plan.duration = load.duration;

        let per_slot = |count: u64, flag: &str| match concurrency {
            Some(slots) => Ok(count.saturating_mul(slots.into())),
            None => bail!("{flag} needs --max-concurrency"),
        };
        plan.warmups = match load.num_warmups_mult {
            Some(count) => per_slot(count, "--num-warmups-mult")?,
            None => load.num_warmups,
        };
        // With --model and one point, the defaults are those of benchmark_serving.py.
        let own_defaults = self.server.model.is_none() || self.has_several_points();
        plan.requests = match (load.num_prompts, load.num_prompts_mult, concurrency) {
            (Some(count), ..) => count,
            (_, Some(count), _) => per_slot(count, "--num-prompts-mult")?,
            _ if load.duration.is_some() => u64::MAX,
            (.., Some(slots)) if own_defaults => {
                plan.duration = self.is_first_look().then_some(FIRST_LOOK_DURATION);
                REQUESTS_PER_SLOT * u64::from(slots)
            }
            _ => 1000,
        };
        plan.validate()?;
        Ok(plan)
    }

    fn template(&self) -> Result<ChatTemplate> {
        let deepseek = self.foreign.ask_for_deepseek_v4()?;
        Ok(match (self.prompts.use_chat_template, self.prompts.dsv4) {
            (false, _) => ChatTemplate::None,
            (true, true) => ChatTemplate::DeepSeekV4,
            (true, false) if deepseek => ChatTemplate::DeepSeekV4Chat,
            (true, false) => ChatTemplate::Model,
        })
    }

    pub(super) fn report_options(&self) -> Result<ReportOptions> {
        let label = |label: &String| {
            let (key, value) = label
                .split_once('=')
                .context("--metadata takes KEY=VALUE")?;
            anyhow::Ok((key.trim().to_owned(), value.trim().to_owned()))
        };
        let default_backend = (self.server.api()? == Api::Completions).then(|| "vllm".to_owned());
        let mut options = ReportOptions::default();
        options.backend = self.server.backend.clone().or(default_backend);
        options.metrics = self.output.percentile_metrics.clone();
        options.percentiles = self.output.metric_percentiles.clone();
        options.goodput = goodput(&self.load.goodput)?;
        options.metadata = self
            .output
            .metadata
            .iter()
            .map(label)
            .collect::<Result<_>>()?;
        Ok(options)
    }
}

impl PromptFlags {
    fn prompts(&self, first_look: bool) -> Result<Prompts> {
        let Some(path) = self.dataset_path.clone() else {
            ensure!(
                self.dataset_name.is_none_or(|name| name == Dataset::Random),
                "this --dataset-name needs --dataset-path"
            );
            ensure!(
                self.custom_output_len.is_none(),
                "--custom-output-len and --sharegpt-output-len need --dataset-path; use --random-output-len"
            );
            let (input, output) = if first_look {
                FIRST_LOOK_LENGTHS
            } else {
                (1024, 128)
            };
            let mut random = Random::new(
                self.random_input_len.unwrap_or(input),
                self.random_output_len.unwrap_or(output),
                self.random_range_ratio.unwrap_or(1.0),
            );
            random.prefix = self.random_prefix_len.unwrap_or(0);
            random.prefixes = self.random_prefix_count.unwrap_or(1);
            return Ok(Prompts::Random(random));
        };
        ensure!(
            self.dataset_name != Some(Dataset::Random),
            "--dataset-name random reads no --dataset-path; leave out one of them"
        );
        let lengths = self
            .random_input_len
            .or(self.random_output_len)
            .or(self.random_prefix_len);
        ensure!(
            lengths.is_none() && self.random_range_ratio.is_none(),
            "the --random-* flags don't apply to --dataset-path; --custom-output-len sets the output length"
        );
        let mut file = PromptFile::new(path);
        file.output = self.custom_output_len;
        Ok(Prompts::File(file))
    }
}

impl BodyFlags {
    pub(super) fn extra_body(&self, api: Api) -> Result<Map<String, Value>> {
        let mut fields = Map::new();
        if self.best_of != 1 {
            fields.insert("best_of".to_owned(), self.best_of.into());
        }
        if let Some(logprobs) = self.logprobs {
            fields.insert("logprobs".to_owned(), logprobs.into());
        }
        ensure!(
            fields.is_empty() || api == Api::Completions,
            "--best-of and --logprobs belong to the completions API; for chat, use --extra-body"
        );
        if let Some(json) = &self.extra_body {
            let extra: Map<_, _> = serde_json::from_str(json)
                .context(r#"--extra-body takes a JSON object, such as '{"top_k": 1}'"#)?;
            fields.extend(extra);
        }
        Ok(fields)
    }
}

impl ForeignFlags {
    pub(super) fn refuse_unsupported(&self) -> Result<()> {
        ensure!(
            !self.use_beam_search,
            "--use-beam-search is not supported: beam search does not stream"
        );
        ensure!(
            self.sonnet_input_len.is_none(),
            "--sonnet-input-len, --sonnet-output-len and --sonnet-prefix-len are not supported; \
             use --random-input-len, --random-output-len and --random-prefix-len"
        );
        ensure!(
            self.hf_subset.is_none(),
            "--hf-subset, --hf-split and --hf-output-len are not supported; save the data set as \
             JSONL and give --dataset-path"
        );
        Ok(())
    }

    /// Other Python tokenizers can't run here, so they are refused.
    fn ask_for_deepseek_v4(&self) -> Result<bool> {
        let flags = [
            ("--tokenizer-mode", &self.tokenizer_mode),
            ("--custom-tokenizer", &self.custom_tokenizer),
        ];
        let mut deepseek = false;
        for (flag, value) in flags {
            match value.as_deref() {
                None | Some("auto" | "slow") => {}
                Some(name) if name.contains("deepseek_v4") => deepseek = true,
                Some(name) => bail!(
                    "{flag} {name} is not supported: it needs Python; leave it out, or use \
                     --tokenizer server"
                ),
            }
        }
        Ok(deepseek)
    }
}

fn goodput(pairs: &[String]) -> Result<Option<Goodput>> {
    let mut limits = Goodput::default();
    for pair in pairs.iter().flat_map(|pairs| pairs.split_whitespace()) {
        let bad = || format!("--goodput takes ttft:MS, tpot:MS or e2el:MS, not {pair}");
        let (name, millis) = pair.split_once(':').with_context(bad)?;
        let limit = millis
            .parse::<f64>()
            .ok()
            .and_then(|ms| Duration::try_from_secs_f64(ms / 1e3).ok());
        *match name {
            "ttft" => &mut limits.ttft,
            "tpot" => &mut limits.tpot,
            "e2el" => &mut limits.e2el,
            _ => bail!(bad()),
        } = Some(limit.with_context(bad)?);
    }
    Ok((limits != Goodput::default()).then_some(limits))
}
