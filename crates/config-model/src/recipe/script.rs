//! The bash script that stands for a recipe in InferenceX's older single-node entries.

use infersweep_source::Tree;

use crate::{Labels, ScenarioType, SpecDecoding};

/// The folder of a scenario's scripts, under `benchmarks/single_node`.
pub fn script_folder(scenario: ScenarioType) -> &'static str {
    match scenario {
        ScenarioType::FixedSeqLen => "fixed_seq_len",
        ScenarioType::AgenticCoding => "agentic",
    }
}

/// The paths that InferenceX's launchers try for a job's script, the most exact first.
pub fn script_candidates(
    labels: &Labels,
    speculation: SpecDecoding,
    scenario: ScenarioType,
) -> Vec<String> {
    let runner = labels.runner.trim_start_matches("cluster:");
    let gpu = runner.split(['-', '_']).next().unwrap_or(runner);
    let (folder, model, precision) = (
        script_folder(scenario),
        &labels.model_prefix,
        &labels.precision,
    );
    let stem = format!("benchmarks/single_node/{folder}/{model}_{precision}_{gpu}");
    let suffix = if speculation == SpecDecoding::Mtp {
        "_mtp"
    } else {
        ""
    };
    let mut paths = vec![format!("{stem}_{}{suffix}.sh", labels.framework)];
    // A script without an engine in its name runs SGLang or vLLM, never these.
    if !["trt", "atom"].contains(&labels.framework.as_str()) {
        paths.push(format!("{stem}{suffix}.sh"));
    }
    paths
}

/// The path of a job's script, if the tree has one.
pub fn benchmark_script(
    tree: &Tree,
    labels: &Labels,
    speculation: SpecDecoding,
    scenario: ScenarioType,
) -> Option<String> {
    let mut candidates = script_candidates(labels, speculation, scenario).into_iter();
    candidates.find(|path| tree.is_file(path))
}
