//! Which golden curve belongs to which model and draft method.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The `acceptance` block of the project file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct AcceptanceSettings {
    /// The folder of the golden curves. The default is InferenceX's `golden_al_distribution`.
    pub dir: Option<String>,
    /// The thinking mode of jobs that set no `THINKING_MODE`.
    pub thinking: Thinking,
    /// Curves for models and draft methods. They come before the built-in ones.
    pub curves: Vec<CurveRule>,
}

/// Whether the model reasons before it answers, which changes how many drafts it accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Thinking {
    /// It does.
    #[default]
    #[serde(rename = "thinking_on")]
    On,
    /// It doesn't.
    #[serde(rename = "thinking_off")]
    Off,
}

/// Its key in a curve's file.
impl fmt::Display for Thinking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Names the curve of a model and a draft method.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub struct CurveRule {
    /// The config's `model-prefix`.
    pub model_prefix: String,
    /// The draft method, such as `mtp`, `eagle3` or `dspark`.
    pub method: String,
    /// The last part of the draft model's name, where a model has a curve for each.
    #[serde(default)]
    pub draft_model: Option<String>,
    /// `greedy` or `probabilistic`, where a model has a curve for each way to sample drafts.
    #[serde(default)]
    pub draft_sampling: Option<String>,
    /// The curve's file in the folder, without `.yaml`.
    pub curve: String,
}

/// The rules for InferenceX's curves, whose keys are not its configs' model names.
pub fn built_in_rules() -> Vec<CurveRule> {
    let rule = |model_prefix: &str, method: &str, curve: &str| CurveRule {
        model_prefix: model_prefix.to_owned(),
        method: method.to_owned(),
        draft_model: None,
        draft_sampling: None,
        curve: curve.to_owned(),
    };
    let kimi = |sampling: &str, curve| CurveRule {
        draft_sampling: Some(sampling.to_owned()),
        ..rule("kimik3", "dspark", curve)
    };
    let minimax = |draft_model: &str, curve| CurveRule {
        draft_model: Some(draft_model.to_owned()),
        ..rule("minimaxm3", "eagle3", curve)
    };
    vec![
        rule("dsv4", "mtp", "dsv4_mtp"),
        rule("dsv4", "dspark", "dsv4-pro-0813-dspark"),
        rule("dsv4dspark", "dspark", "dsv4-pro-0813-dspark"),
        rule("dsv4dsparkprob", "dspark", "dsv4-pro-0813-dspark"),
        rule("glm5.2", "mtp", "glm5.2_mtp"),
        rule("kimik2.5", "eagle3", "kimik2.5_eagle3"),
        kimi("greedy", "kimik3_dspark"),
        kimi(
            "probabilistic",
            "kimik3_dspark_probabilistic_sample_method_block_rejection_sample_method",
        ),
        minimax("MiniMax-M3-EAGLE3", "minimaxm3_eagle3"),
        minimax("MiniMax-M3-EAGLE3-GQA", "minimaxm3_eagle3_gqa"),
        rule("qwen3.5", "mtp", "qwen3.5_mtp"),
    ]
}
