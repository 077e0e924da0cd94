//! The stretch of time that a benchmark measured, and the work done in it.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::reasons::Reasons;
use super::series::MAX_GAP;

/// Joules over the window, and the GPUs that used them.
#[derive(Clone, Copy, Default)]
pub(super) struct Energy {
    pub joules: f64,
    pub gpus: u32,
}

/// A result's window, and what is wrong with it.
pub(crate) struct Window {
    pub(super) span: Option<Span>,
    pub(super) reasons: Reasons,
}

#[derive(Serialize)]
pub(super) struct Span {
    #[serde(rename = "start_time_unix")]
    pub start: f64,
    #[serde(rename = "end_time_unix")]
    pub end: f64,
    reported_duration_s: f64,
    integration_duration_s: f64,
    completed: u64,
    total_input_tokens: u64,
    total_output_tokens: u64,
}

/// Whether the wall clock and the client's own clock agree on a duration.
pub(super) fn clocks_agree(wall: f64, reported: f64) -> bool {
    (wall - reported).abs() <= f64::max(0.5, wall * 0.01)
}

impl Window {
    /// `counts` are of requests, tokens in and tokens out.
    pub(crate) fn new(start: f64, end: f64, duration: f64, counts: [u64; 3]) -> Self {
        let mut reasons = Reasons::default();
        if !(end > start && duration > 0.0) {
            reasons.add("invalid_benchmark_window");
            return Self {
                span: None,
                reasons,
            };
        }
        if !clocks_agree(end - start, duration) {
            reasons.add("benchmark_duration_mismatch");
        }
        for (count, what) in
            counts
                .into_iter()
                .zip(["successful_query", "input_token", "output_token"])
        {
            if count == 0 {
                reasons.add(&format!("invalid_{what}_count"));
            }
        }
        let [completed, total_input_tokens, total_output_tokens] = counts;
        let span = Span {
            start,
            end,
            reported_duration_s: duration,
            integration_duration_s: end - start,
            completed,
            total_input_tokens,
            total_output_tokens,
        };
        Self {
            span: Some(span),
            reasons,
        }
    }
}

impl Span {
    /// The times of the samples that can bear on this window.
    pub fn near(&self) -> RangeInclusive<f64> {
        self.start - MAX_GAP..=self.end + MAX_GAP
    }

    pub fn metrics(
        &self,
        all: Energy,
        prefill: Energy,
        decode: Energy,
    ) -> Vec<(&'static str, f64)> {
        let (input, output) = (
            self.total_input_tokens as f64,
            self.total_output_tokens as f64,
        );
        let watts = |energy: Energy| energy.joules / self.integration_duration_s;
        let watts_each = |energy: Energy| watts(energy) / f64::from(energy.gpus);
        let mut metrics = vec![
            ("avg_power_w", watts_each(all)),
            ("avg_total_gpu_power_w", watts(all)),
            ("total_gpu_energy_j", all.joules),
            (
                "joules_per_successful_query",
                all.joules / self.completed as f64,
            ),
            ("joules_per_input_token", all.joules / input),
            ("joules_per_output_token", all.joules / output),
            ("joules_per_total_token", all.joules / (input + output)),
        ];
        if prefill.gpus > 0 {
            metrics.extend([
                ("prefill_gpu_energy_j", prefill.joules),
                ("prefill_avg_power_w", watts_each(prefill)),
                ("prefill_joules_per_input_token", prefill.joules / input),
            ]);
        }
        if decode.gpus > 0 {
            metrics.extend([
                ("decode_gpu_energy_j", decode.joules),
                ("decode_avg_power_w", watts_each(decode)),
                ("decode_joules_per_output_token", decode.joules / output),
            ]);
        }
        metrics
    }
}
