//! A worker's sizes, with the flags that set them.

use super::Setting;
use crate::Sizes;

/// A worker's parallel sizes, with the meanings that they have in a master config.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parallelism<'a> {
    /// The GPUs of a pipeline stage. Data-parallel ranks are inside it, so for vLLM this is
    /// `tensor-parallel-size` × `data-parallel-size`.
    pub tp: Setting<'a, u32>,
    /// The data-parallel ranks inside `tp`.
    pub dp: Setting<'a, u32>,
    /// Expert parallelism. vLLM and ATOM only switch it on, across all of `tp`.
    pub ep: Setting<'a, u32>,
    /// Pipeline stages.
    pub pp: Setting<'a, u32>,
    /// Decode context parallelism, which takes no GPUs of its own.
    pub dcp: Setting<'a, u32>,
    /// Prefill context parallelism.
    pub pcp: Setting<'a, u32>,
    /// Whether attention is data-parallel.
    pub dp_attention: Setting<'a, bool>,
}

impl<'a> Parallelism<'a> {
    /// The sizes alone, to hold them against a master entry's.
    pub fn sizes(&self) -> Sizes {
        Sizes {
            tp: self.tp.value,
            pp: self.pp.value,
            dcp: self.dcp.value,
            pcp: self.pcp.value,
            ep: self.ep.value,
            dp_attention: self.dp_attention.value,
            attn_dp: Some(self.dp.value)
                .filter(|&dp| self.dp_attention.value && dp != self.tp.value),
            ..Sizes::default()
        }
    }

    /// The GPUs that the engine will ask for.
    pub fn gpus(&self) -> u32 {
        self.sizes().gpus()
    }

    /// The `tp` of an engine whose data-parallel replicas each have the written `tp`.
    pub(crate) fn tp_across_replicas(&self) -> Setting<'a, u32> {
        Setting {
            value: self.tp.value.saturating_mul(self.dp.value),
            key: self.tp.key.or(self.dp.key),
        }
    }

    /// Spreads the experts over all of `tp`, if `switch` is on.
    pub(crate) fn spread_experts(&mut self, switch: Setting<'a, bool>) {
        self.ep = switch.with(if switch.value { self.tp.value } else { 1 });
    }
}
