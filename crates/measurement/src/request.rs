//! One request of a replay, and reading it from aiperf's export.

use infersweep_source::Loose;
use serde::Deserialize;
use serde_json::Value;

const MAX_CATEGORY: usize = 120;

/// One request of a replay. It deserializes from a line of aiperf's `profile_export.jsonl`.
///
/// The figures of one that failed mean nothing. Its times are above zero.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Line")]
#[non_exhaustive]
pub struct Request {
    /// Whether it was sent before the measurement.
    pub warmup: bool,
    /// The kind of error, if it failed.
    pub error: Option<String>,
    /// When it was sent, in Unix nanoseconds.
    pub start_ns: Option<u64>,
    /// When its reply ended, in Unix nanoseconds.
    pub end_ns: Option<u64>,
    /// Milliseconds to the first token.
    pub ttft_ms: Option<f64>,
    /// Milliseconds to the last token.
    pub latency_ms: Option<f64>,
    /// Milliseconds per token from the first token to the last.
    pub itl_ms: Option<f64>,
    /// Milliseconds per token from the first token to the end of the reply.
    pub full_response_itl_ms: Option<f64>,
    /// Tokens in.
    pub input_tokens: Option<u32>,
    /// Tokens out.
    pub output_tokens: Option<u32>,
    /// The tokens out that the trace recorded.
    pub expected_output_tokens: Option<u32>,
}

#[derive(Deserialize)]
struct Line {
    metadata: Value,
    #[serde(default)]
    metrics: Value,
    #[serde(default)]
    error: Value,
}

impl From<Line> for Request {
    fn from(
        Line {
            metadata,
            metrics,
            error,
        }: Line,
    ) -> Self {
        let metric = |name: &str| metrics[name].get("value").unwrap_or(&metrics[name]);
        let time = |name: &str| {
            metadata[name]
                .as_u64()
                .or(metadata[name].count())
                .filter(|ns| *ns > 0)
        };
        Self {
            warmup: metadata["benchmark_phase"]
                .word()
                .is_some_and(|phase| phase != "profiling"),
            error: category(&error),
            start_ns: time("request_start_ns"),
            end_ns: time("request_end_ns"),
            ttft_ms: metric("time_to_first_token").positive(),
            latency_ms: metric("request_latency").positive(),
            itl_ms: metric("inter_token_latency").positive(),
            full_response_itl_ms: metric("full_response_inter_token_latency").positive(),
            input_tokens: metric("input_sequence_length").count(),
            output_tokens: metric("output_sequence_length").count(),
            expected_output_tokens: metric("expected_output_length").count(),
        }
    }
}

/// The error's type, else the start of its message.
fn category(error: &Value) -> Option<String> {
    let message = match error {
        Value::Null | Value::Bool(false) => return None,
        Value::Object(fields) if fields.is_empty() => return None,
        Value::Object(_) => {
            let first_of = |keys: &[&str]| keys.iter().find_map(|key| error[*key].word());
            if let Some(kind) = first_of(&["type", "error_type", "code", "class", "status"]) {
                return Some(kind);
            }
            first_of(&["message", "error"]).unwrap_or_default()
        }
        Value::Array(_) => String::new(),
        _ => error.word()?,
    };
    let start = message
        .split([':', '\n', '\r'])
        .next()
        .filter(|start| !start.is_empty());
    Some(
        start
            .unwrap_or("unknown")
            .chars()
            .take(MAX_CATEGORY)
            .collect(),
    )
}
