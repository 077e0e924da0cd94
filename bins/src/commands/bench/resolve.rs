//! From flags to the definition of a load.

use anyhow::{Context, Result, anyhow, bail, ensure};
use infersweep_load::{BadLoad, GoodputLimits, Images, LoadSpec, Problem};
use infersweep_loadgen::{Api, ChatTemplate, MetricsEndpoint, Planner, ReportOptions};
use serde_json::{Map, Value};

use super::flags::{Args, BodyFlags, Dataset, PromptFlags};
use crate::typed::has_no_effect;

/// The lengths that a kind of random prompts has unless flags say otherwise.
#[derive(Clone, Copy, Default)]
struct Usual {
    input: Option<u32>,
    output: Option<u32>,
    prefix: Option<u32>,
    prefixes: Option<u32>,
}

impl Usual {
    fn new(input: u32, output: u32) -> Self {
        Self {
            input: Some(input),
            output: Some(output),
            ..Self::default()
        }
    }

    fn with_prefixes(self, prefixes: u32, prefix: u32) -> Self {
        Self {
            prefix: Some(prefix),
            prefixes: Some(prefixes),
            ..self
        }
    }
}

impl Args {
    /// Without --model and any load flag: a short look that even a laptop's CPU can serve.
    pub(super) fn is_first_look(&self) -> bool {
        let load = &self.load;
        self.server.model.is_none()
            && load.max_concurrency.is_empty()
            && self.rates() == [None]
            && !load.find_concurrency
            && !load.find_rate
    }

    /// The rates that were asked for. `None` is a closed loop.
    pub(super) fn rates(&self) -> Vec<Option<f64>> {
        let rates = self.load.request_rate.iter();
        rates
            .map(|&rate| (rate != f64::INFINITY).then_some(rate))
            .collect()
    }

    /// What plans the points, but for the model and the tokenizer, which may need the server.
    pub(super) fn planner(&self) -> Result<Planner> {
        let load = self.load_spec()?;
        load.check().map_err(in_flags)?;
        let mut planner = Planner::new(load)?;
        planner.shared.template = self.template()?;
        planner.shared.timeouts = self.server.timeouts();
        planner.shared.threads = self.load.threads;
        planner.shared.detailed = self.output.save_detailed;
        let named = self.server.server_metrics.iter();
        planner.shared.metrics = vec![MetricsEndpoint::own()];
        (planner.shared.metrics).extend(named.map(|url| MetricsEndpoint::new(url)));
        Ok(planner)
    }

    fn load_spec(&self) -> Result<LoadSpec> {
        let (api, body, flags) = (self.server.api()?, &self.body, &self.load);
        let mut load = LoadSpec::default();
        load.chat = api == Api::Chat;
        load.endpoint = self.server.path();
        load.extra_body = body.extra_body(api)?;
        // The clients that these names come from always ask for it.
        let is_implied = matches!(
            self.prompts.dataset_name,
            Some(
                Dataset::TimedTrace
                    | Dataset::RandomMm
                    | Dataset::Image
                    | Dataset::GeneratedSharedPrefix
            )
        ) || self.server.model.is_none();
        load.ignore_eos = Some(body.ignore_eos || is_implied && !body.no_ignore_eos);
        load.use_legacy_max_tokens = body.use_legacy_max_tokens;
        load.per_chunk_usage = body.per_chunk_usage;
        load.lora_modules.clone_from(&body.lora_modules);
        load.num_prompts = flags.num_prompts;
        load.num_prompts_mult = flags.num_prompts_mult;
        load.num_warmups = flags
            .num_warmups_mult
            .is_none()
            .then_some(flags.num_warmups);
        load.num_warmup_mult = flags.num_warmups_mult;
        load.duration = flags.duration.map(|duration| duration.as_secs_f64());
        load.burstiness = Some(flags.burstiness);
        load.goodput = goodput(&flags.goodput)?;
        self.prompts.describe(&mut load, self.is_first_look())?;
        if body.ignore_eos || body.no_ignore_eos {
            load.put_ignore_eos_before_rows();
        }
        Ok(load)
    }

    fn template(&self) -> Result<ChatTemplate> {
        let deepseek = self.ask_for_deepseek_v4()?;
        Ok(match (self.prompts.use_chat_template, self.prompts.dsv4) {
            (false, _) => ChatTemplate::None,
            (true, true) => ChatTemplate::DeepSeekV4,
            (true, false) if deepseek => ChatTemplate::DeepSeekV4Chat,
            (true, false) => ChatTemplate::Model,
        })
    }

    /// Other Python tokenizers can't run here, so they are refused.
    pub(super) fn ask_for_deepseek_v4(&self) -> Result<bool> {
        let flags = [
            ("--tokenizer-mode", &self.prompts.tokenizer_mode),
            ("--custom-tokenizer", &self.prompts.custom_tokenizer),
        ];
        let mut deepseek = false;
        for (flag, value) in flags {
            match value.as_deref() {
                None | Some("auto" | "slow" | "hf") => {}
                Some(name) if name.contains("deepseek_v4") => deepseek = true,
                Some(name) => bail!(
                    "{flag} {name} is not supported: it needs Python; leave it out, or use \
                     --tokenizer server"
                ),
            }
        }
        Ok(deepseek)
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
        options.goodput = goodput(&self.load.goodput)?.map(Into::into);
        options.metadata = self
            .output
            .metadata
            .iter()
            .map(label)
            .collect::<Result<_>>()?;
        options.label.clone_from(&self.output.name);
        options.gpus = self.output.gpus;
        Ok(options)
    }
}

/// The fault of a load, with the flag in place of the key.
fn in_flags(BadLoad { key, problem, .. }: BadLoad) -> anyhow::Error {
    let flag = match key {
        "input_len" => "random-input-len".to_owned(),
        "images" => "image-count".to_owned(),
        "timestamp_unit" => "timed-trace-sec-multiplier".to_owned(),
        "block_size" => "timed-trace-chunk-hash-size".to_owned(),
        _ => key.replace('_', "-"),
    };
    let help = match problem {
        Problem::NeedsFile => "give --dataset-path".to_owned(),
        Problem::NeedsChat => "give --backend openai-chat".to_owned(),
        _ => problem.help(),
    };
    anyhow!("--{flag} {problem}; {help}")
}

impl PromptFlags {
    fn describe(&self, load: &mut LoadSpec, is_first_look: bool) -> Result<()> {
        use infersweep_load::Dataset as Kind;
        let has_file = self.dataset_path.is_some();
        let (kind, usual) = match self.dataset_name {
            Some(Dataset::PrefixRepetition) => {
                (Kind::Random, Usual::new(256, 128).with_prefixes(10, 256))
            }
            Some(Dataset::GeneratedSharedPrefix) => {
                (Kind::Random, Usual::new(128, 256).with_prefixes(64, 2048))
            }
            Some(Dataset::TimedTrace) => (Kind::TimedTrace, Usual::default()),
            None if has_file => (Kind::Custom, Usual::default()),
            None | Some(Dataset::Random) if is_first_look => (Kind::Random, Usual::new(256, 64)),
            None | Some(Dataset::Random | Dataset::RandomMm | Dataset::Image) => {
                (Kind::Random, Usual::default())
            }
            Some(_) => (Kind::Custom, Usual::default()),
        };
        ensure!(
            self.dataset_name != Some(Dataset::Hf)
                || self
                    .dataset_path
                    .as_ref()
                    .is_some_and(|path| path.is_file()),
            "--dataset-name hf downloads nothing; save the data set as JSON lines, and give that file as --dataset-path"
        );
        ensure!(
            has_file || self.custom_output_len.is_none(),
            "--custom-output-len and --sharegpt-output-len need --dataset-path; use --random-output-len"
        );
        ensure!(
            !has_file || self.random_output_len.is_none(),
            "the --random-* flags don't apply to --dataset-path; --custom-output-len sets the output length"
        );
        // vLLM's -1 leaves the lengths to the file.
        let custom_output = self
            .custom_output_len
            .and_then(|tokens| u32::try_from(tokens).ok());
        load.dataset_name = Some(kind);
        load.dataset_path.clone_from(&self.dataset_path);
        load.input_len = self.random_input_len.or(usual.input);
        load.output_len = self
            .random_output_len
            .or(custom_output)
            .or(self.output_len)
            .or(usual.output);
        load.random_range_ratio = self.random_range_ratio;
        load.random_prefix_len = self.random_prefix_len.or(usual.prefix);
        load.random_prefix_count = self.random_prefix_count.or(usual.prefixes);
        load.images = self.images();
        load.prompt_token_ids = self.prompt_token_ids;
        load.turns = self.turns;
        load.think_time = self.think_time;
        load.self_timed = (self.self_timed || self.no_self_timed).then_some(self.self_timed);
        load.speed = self.speed;
        // Under vLLM's name for the data set, timestamps are in vLLM's unit.
        let is_in_seconds = kind == Kind::TimedTrace && !self.no_self_timed;
        load.timestamp_unit = self
            .timed_trace_sec_multiplier
            .or(is_in_seconds.then_some(1.0));
        load.block_size = self.timed_trace_chunk_hash_size;
        load.seed = self.seed;
        if self.dataset_name == Some(Dataset::GeneratedSharedPrefix)
            || self.gsp_prompts_per_group.is_some()
        {
            let groups = u64::from(load.random_prefix_count.unwrap_or(1));
            let all = groups.saturating_mul(self.gsp_prompts_per_group.unwrap_or(16));
            match load.num_prompts.or(load.num_prompts_mult) {
                None => load.num_prompts = Some(all),
                Some(_) if self.gsp_prompts_per_group.is_some() => {
                    has_no_effect("gsp-prompts-per-group", "the number of prompts is given");
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn images(&self) -> Option<Images> {
        let mut images = Images::default();
        let is_sglang = self.dataset_name == Some(Dataset::Image);
        let size = self.image_resolution.or(is_sglang.then_some([1920, 1080]));
        [images.width, images.height] = size.unwrap_or([images.width, images.height]);
        images.count = self.image_count.unwrap_or(images.count);
        let is_wanted = self.dataset_name == Some(Dataset::RandomMm)
            || size.is_some()
            || self.image_count.is_some();
        is_wanted.then_some(images)
    }
}

impl BodyFlags {
    pub(super) fn extra_body(&self, api: Api) -> Result<Map<String, Value>> {
        ensure!(
            self.best_of == 1 && self.logprobs.is_none() || api == Api::Completions,
            "--best-of and --logprobs belong to the completions API; for chat, use --extra-body"
        );
        let given = [
            (
                "best_of",
                Value::from((self.best_of != 1).then_some(self.best_of)),
            ),
            ("logprobs", self.logprobs.into()),
            ("temperature", self.temperature.into()),
            ("top_p", self.top_p.into()),
            ("top_k", self.top_k.into()),
            ("min_p", self.min_p.into()),
            ("frequency_penalty", self.frequency_penalty.into()),
            ("presence_penalty", self.presence_penalty.into()),
            ("repetition_penalty", self.repetition_penalty.into()),
        ];
        let given = given.into_iter().filter(|(_, value)| !value.is_null());
        let mut fields: Map<_, _> = given
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        if let Some(json) = &self.extra_body {
            let extra: Map<_, _> = serde_json::from_str(json)
                .context(r#"--extra-body takes a JSON object, such as '{"top_k": 1}'"#)?;
            fields.extend(extra);
        }
        Ok(fields)
    }
}

fn goodput(pairs: &[String]) -> Result<Option<GoodputLimits>> {
    let mut limits = GoodputLimits::default();
    for pair in pairs.iter().flat_map(|pairs| pairs.split_whitespace()) {
        let bad = || format!("--goodput takes ttft:MS, tpot:MS or e2el:MS, not {pair}");
        let (name, time) = pair.split_once(':').with_context(bad)?;
        let (number, millis_each) = match (time.strip_suffix("ms"), time.strip_suffix('s')) {
            (None, Some(seconds)) => (seconds, 1000.0),
            (millis, _) => (millis.unwrap_or(time), 1.0),
        };
        *match name {
            "ttft" => &mut limits.ttft,
            "tpot" => &mut limits.tpot,
            "e2el" => &mut limits.e2el,
            _ => bail!(bad()),
        } = Some(millis_each * number.parse::<f64>().ok().with_context(bad)?);
    }
    Ok((limits != GoodputLimits::default()).then_some(limits))
}
