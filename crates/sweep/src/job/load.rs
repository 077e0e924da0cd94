//! What a job's fixed-length load means to the load generator.

use std::path::{Path, PathBuf};

use infersweep_launch::deployment::ModelSource;
use infersweep_launch::supervise::expand;
use infersweep_launch::{FixedLength, Template};
use infersweep_loadgen::{ChatTemplate, Level, LoadSpec, Planner, TokenizerSource};

use super::JobSpec;
use crate::failure::Blamed;
use crate::{Blame, Failure};

/// `--quick` divides the lengths by this.
pub(crate) const QUICK_DIVISOR: u32 = 16;
/// And asks for so many tokens after a prompt from a file.
const QUICK_OUTPUT: u32 = 16;
/// It leaves a prompt that holds a chat template this long, since the template alone takes dozens.
const QUICK_TEMPLATED_INPUT: u32 = 128;

/// The master entry gives the lengths, and the recipe the rest.
fn definition(job: &JobSpec, load: &FixedLength) -> Result<LoadSpec, Failure> {
    let mut spec = load.to_spec();
    spec.put_ignore_eos_before_rows();
    if let Some(path) = &mut spec.dataset_path {
        *path = job.prompt_file(path)?;
    } else {
        let lengths = job
            .job
            .workload
            .lengths()
            .ok_or("its config gives no lengths");
        let lengths = lengths.blame(Blame::Recipe)?;
        (spec.input_len, spec.output_len) = (Some(lengths.isl), Some(lengths.osl));
    }
    if job.quick {
        let has_template = load.template != Template::None && !job.talks_to_simulator();
        let least = spec.input_len.filter(|_| has_template);
        spec = shortened(spec);
        spec.input_len = (spec.input_len).max(least.map(|full| full.min(QUICK_TEMPLATED_INPUT)));
    }
    Ok(spec)
}

/// One short request for each slot, with no warm-up.
fn shortened(mut spec: LoadSpec) -> LoadSpec {
    // A time per token takes two tokens, and one more for the random range to leave them.
    let shorten = |length: u32| (length / QUICK_DIVISOR).max(length.min(4));
    spec.input_len = spec.input_len.map(shorten);
    spec.output_len = Some(spec.output_len.map_or(QUICK_OUTPUT, shorten));
    spec.random_prefix_len = spec.random_prefix_len.map(shorten);
    (spec.num_prompts, spec.num_prompts_mult) = (None, Some(1));
    (spec.num_warmups, spec.num_warmup_mult) = (None, None);
    (spec.duration, spec.think_time) = (None, None);
    spec
}

impl JobSpec {
    /// A recipe's `dataset_path` with its variables filled in, from the project's folder.
    pub(crate) fn prompt_file(&self, written: &Path) -> Result<PathBuf, Failure> {
        let path = expand(&written.to_string_lossy());
        Ok(self.project.join(path.blame(Blame::Recipe)?))
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    pub(crate) fn load_planner(&self, load: &FixedLength) -> Result<Planner, Failure> {
        let mut planner = Planner::new(definition(self, load)?).blame(Blame::Recipe)?;
        let shared = &mut planner.shared;
        shared.model.clone_from(&self.deployment.served_model_name);
        shared.tokenizer = tokenizer(self, load.tokenizer.as_deref())?;
        shared.template = match load.template {
            _ if self.talks_to_simulator() => ChatTemplate::None,
            Template::None => ChatTemplate::None,
            Template::Model => ChatTemplate::Model,
            Template::DeepSeekV4Thinking => ChatTemplate::DeepSeekV4,
            Template::DeepSeekV4Chat => ChatTemplate::DeepSeekV4Chat,
            _ => unreachable!(),
        };
        shared.timeouts.silence = self.cluster.watchdog.duration();
        Ok(planner)
    }
}

pub(super) fn level(load: &FixedLength, conc: u32) -> Level {
    Level {
        concurrency: Some(conc),
        rate: load.request_rate.filter(|&rate| rate != f64::INFINITY),
    }
}

/// The recipe's own choice, else the weights' folder, else the model's name on the hub.
pub(super) fn tokenizer(spec: &JobSpec, named: Option<&str>) -> Result<TokenizerSource, Failure> {
    if spec.talks_to_simulator() {
        return Ok(TokenizerSource::Words);
    }
    let weights = spec
        .site(Path::new(""))
        .model(&spec.deployment)
        .blame(Blame::Recipe)?;
    let name = match (named, weights, &spec.deployment.model) {
        (Some(name), ..) => {
            let name = expand(name).blame(Blame::Recipe)?;
            return Ok(TokenizerSource::HuggingFace(name));
        }
        (_, Some(folder), _) if folder.is_dir() => folder.to_string_lossy().into_owned(),
        (_, _, Some(ModelSource::Hub(name))) => name.clone(),
        _ => spec.job.labels.model.clone(),
    };
    Ok(TokenizerSource::Auto(name))
}
