//! The one commented recipe that `init --engine` writes.

use std::num::NonZeroU32;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use infersweep_config_model::short_model_name;
use serde_json::json;

/// The flags that ask for a recipe in place of a project.
#[derive(clap::Args)]
#[command(next_help_heading = "One recipe")]
pub struct Question {
    /// Write one recipe for this engine, in place of a project
    #[arg(long, value_enum, requires = "model")]
    engine: Option<Engine>,
    /// The model: its name on the Hugging Face hub, or the path of its weights
    #[arg(long, value_name = "NAME", requires = "engine")]
    model: Option<String>,
    /// The tensor parallel sizes to compare [default: 1]
    #[arg(long, value_name = "N", num_args = 1.., value_delimiter = ',', requires = "engine")]
    tp: Vec<NonZeroU32>,
    /// Run the engine in its makers' image [default: the engine that is installed]
    #[arg(long, value_enum, value_name = "RUNTIME", requires = "engine")]
    container: Option<Runtime>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    Vllm,
    Sglang,
    Trtllm,
    LlamaCpp,
}

#[derive(Clone, Copy, ValueEnum)]
enum Runtime {
    Docker,
    Podman,
    Apptainer,
}

/// What the recipe says for one engine.
struct Words {
    image: &'static str,
    /// Lines of `args`.
    args: &'static [&'static str],
    /// The flag that limits a batch, as the example of another axis.
    batch: &'static str,
}

impl Engine {
    fn words(self) -> Words {
        match self {
            Self::Vllm => Words {
                image: "vllm/vllm-openai:latest",
                args: &[r#"tensor-parallel-size: "{tp}""#],
                batch: "max-num-seqs",
            },
            Self::Sglang => Words {
                image: "lmsysorg/sglang:latest",
                args: &[r#"tensor-parallel-size: "{tp}""#],
                batch: "max-running-requests",
            },
            Self::Trtllm => Words {
                image: "nvcr.io/nvidia/tensorrt-llm/release:latest",
                args: &[r#"tensor_parallel_size: "{tp}""#],
                batch: "max_batch_size",
            },
            Self::LlamaCpp => Words {
                image: "ghcr.io/ggml-org/llama.cpp:server-cuda",
                args: &["ctx-size: 98304 # the slots share it", "parallel: 64"],
                batch: "ubatch-size",
            },
        }
    }
}

impl Question {
    /// `None` if the flags ask for no recipe.
    pub fn recipe(&self) -> Result<Option<String>> {
        let (Some(engine), Some(model)) = (self.engine, self.model.as_deref()) else {
            return Ok(None);
        };
        let (name, Words { image, args, batch }) = (name_of(engine), engine.words());
        let mut sizes: Vec<u32> = self.tp.iter().map(|tp| tp.get()).collect();
        sizes.extend(sizes.is_empty().then_some(1));
        sizes.sort_unstable();
        sizes.dedup();
        let (image, cluster) = match self.container {
            Some(runtime) => (
                format!("container: {image} # name a release, so that runs can be repeated"),
                format!("cluster: {{container-runtime: {}}}", name_of(runtime)),
            ),
            None => (
                format!("# container: {image}"),
                "# cluster: {container-runtime: docker}".to_owned(),
            ),
        };
        Ok(Some(format!(
            include_str!("template/recipe.txt"),
            name = json!(format!("{}-{name}", short_model_name(model))),
            path = json!(model_path(model)?),
            image = image,
            engine = name,
            args = args.join("\n      "),
            batch = batch,
            sizes = sizes,
            cluster = cluster,
        )))
    }
}

/// The value of a flag as it is typed, which is also how a recipe spells it.
fn name_of(value: impl ValueEnum) -> String {
    let value = value.to_possible_value();
    value.map(|it| it.get_name().to_owned()).unwrap_or_default()
}

/// A path is made absolute, since a recipe's paths count from its own folder.
fn model_path(model: &str) -> Result<String> {
    ensure!(
        !model.trim().is_empty(),
        "--model is empty; give a name such as Qwen/Qwen3-32B"
    );
    if model.starts_with(['$', '~']) || model.starts_with("hf:") {
        return Ok(model.to_owned());
    }
    let is_path = model.starts_with(['/', '.'])
        || model.ends_with(".gguf")
        || std::path::Path::new(model).exists();
    Ok(match is_path {
        true => std::path::absolute(model)?.to_string_lossy().into_owned(),
        false => format!("hf:{model}"),
    })
}
