//! A replay's files, in the shapes of aiperf's, which InferenceX's tools read.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use infersweep_measurement::Request;
use infersweep_source::PendingFile;
use serde_json::{Map, Value, json};

use super::{Error, Replay};
use crate::Sample;

/// Writes each value on a line of its own, and then renames the file into place.
fn write_lines(path: &Path, values: impl IntoIterator<Item = Value>) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let mut file = BufWriter::new(PendingFile::create(path)?);
        for value in values {
            serde_json::to_writer(&mut file, &value)?;
            file.write_all(b"\n")?;
        }
        file.into_inner()?.finish()
    };
    write().map_err(|error| Error::Write(path.to_owned(), error))
}

impl Replay {
    /// Writes `profile_export.jsonl`, `profile_export_aiperf.json` and `server_metrics_export.json`
    /// into `folder`, which is made if need be.
    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        fs::create_dir_all(folder).map_err(|error| Error::Write(folder.to_owned(), error))?;
        let metrics = self.facts.scraped.metrics.iter();
        let metrics = metrics.map(|(name, series)| (name, json!({ "series": series })));
        let metrics = json!({ "metrics": Value::from_iter(metrics) });
        write_lines(&folder.join("server_metrics_export.json"), [metrics])?;
        write_lines(&folder.join("profile_export_aiperf.json"), [self.to_json()])?;
        let lines = self
            .requests()
            .map(|(sample, request)| self.line(sample, &request));
        write_lines(&folder.join("profile_export.jsonl"), lines)
    }

    /// The content of `profile_export_aiperf.json`: the hit rates and the self-audit.
    pub fn to_json(&self) -> Value {
        let hit_rate = self
            .theoretical_hit_rate()
            .map(|rate| json!({"unit": "%", "avg": rate * 100.0}));
        json!({
            "simulated": self.facts.simulated,
            "quick": self.is_quick(),
            "theoretical_prefix_cache_hit": hit_rate,
            "metadata": {"dataset": self.facts.dataset},
            "infersweep": self.details(),
        })
    }

    fn line(&self, sample: &Sample, request: &Request) -> Value {
        let sent = self.origin_of(sample);
        let (trace, stream) = (&sent.trace.id, &sent.trace.streams[sent.stream].name);
        let millis = |time: Option<Duration>| {
            time.map(|t| json!({"value": t.as_secs_f64() * 1e3, "unit": "ms"}))
        };
        let tokens = |count: u32| Some(json!({"value": count, "unit": "tokens"}));
        let metrics = [
            ("time_to_first_token", millis(sample.ttft())),
            ("request_latency", millis(Some(sample.e2el()))),
            ("inter_token_latency", millis(sample.tpot())),
            ("full_response_inter_token_latency", millis(sample.tpot())),
            ("input_sequence_length", tokens(sample.prompt_tokens)),
            ("output_sequence_length", tokens(sample.output_tokens)),
            ("expected_output_length", tokens(sample.intended_output)),
            (
                "usage_prompt_cache_read_tokens",
                sample.cached_tokens.and_then(tokens),
            ),
        ];
        let metrics = metrics.into_iter().filter(|_| sample.succeeded());
        let metrics: Map<_, _> = metrics
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect();
        let failure = request.error.as_ref().zip(sample.failure.as_ref());
        let error =
            failure.map(|(kind, failure)| json!({"type": kind, "message": failure.message}));
        json!({
            "metadata": {
                "conversation_id": if sent.stream == 0 { trace.clone() } else { format!("{trace}::sa:{stream}") },
                "session_num": sent.play,
                "turn_index": sent.turn,
                "benchmark_phase": if request.warmup { "warmup" } else { "profiling" },
                "request_start_ns": request.start_ns,
                "request_end_ns": request.end_ns,
            },
            "metrics": metrics,
            "error": error,
        })
    }
}
