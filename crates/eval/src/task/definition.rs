//! The subset of lm-eval's task format that generate-and-extract tasks need.
//!
//! Any other key is refused: ignoring one, such as `fewshot_config`, would change the score.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub task: String,
    pub dataset_path: Option<String>,
    pub dataset_name: Option<String>,
    pub dataset_kwargs: Option<DatasetArguments>,
    pub training_split: Option<String>,
    pub validation_split: Option<String>,
    pub test_split: Option<String>,
    pub fewshot_split: Option<String>,
    pub process_docs: Option<String>,
    pub description: Option<String>,
    pub doc_to_text: String,
    pub doc_to_target: String,
    pub num_fewshot: Option<usize>,
    pub fewshot_delimiter: Option<String>,
    #[serde(default)]
    pub output_type: OutputType,
    pub generation_kwargs: Option<Map<String, Value>>,
    pub repeats: Option<u32>,
    #[serde(default = "whole_reply")]
    pub filter_list: Vec<Filter>,
    #[serde(default = "exact_match")]
    pub metric_list: Vec<Metric>,
    #[serde(default)]
    pub metadata: Map<String, Value>,
    // These have no bearing on a chat request or its score.
    pub tag: Option<Value>,
    pub task_alias: Option<String>,
    pub target_delimiter: Option<String>,
    pub should_decontaminate: Option<bool>,
    pub doc_to_decontamination_query: Option<String>,
}

impl Definition {
    /// lm-eval lays a task file over its own task of the same name.
    pub fn inherit(&mut self, base: Self) {
        fn fill<T>(own: &mut Option<T>, base: Option<T>) {
            *own = own.take().or(base);
        }
        fill(&mut self.description, base.description);
        fill(&mut self.generation_kwargs, base.generation_kwargs);
        fill(&mut self.num_fewshot, base.num_fewshot);
        if self.metadata.is_empty() {
            self.metadata = base.metadata;
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DatasetArguments {
    /// A file for each split.
    pub data_files: IndexMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputType {
    #[default]
    GenerateUntil,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    pub name: String,
    pub filter: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub function: Function,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group_select: Option<isize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub regex_pattern: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    Regex,
    TakeFirst,
    Lowercase,
    Uppercase,
    RemoveWhitespace,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    pub metric: MetricName,
    #[serde(default)]
    pub aggregation: Aggregation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub higher_is_better: Option<bool>,
    #[serde(default)]
    pub ignore_case: bool,
    #[serde(default)]
    pub ignore_punctuation: bool,
    #[serde(default)]
    pub ignore_numbers: bool,
    #[serde(default)]
    pub regexes_to_ignore: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricName {
    #[default]
    ExactMatch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    #[default]
    Mean,
}

fn whole_reply() -> Vec<Filter> {
    vec![Filter {
        name: "none".to_owned(),
        filter: Vec::new(),
    }]
}

fn exact_match() -> Vec<Metric> {
    vec![Metric::default()]
}
