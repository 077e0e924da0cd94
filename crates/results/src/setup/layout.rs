//! Workers and their GPUs, as result files state them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How one worker is split over its GPUs. Unlike a config's topology, this holds whatever a result
/// file says, such as the zeros that stand for an absent role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parallelism {
    /// Tensor parallelism.
    pub tp: u32,
    /// Pipeline parallelism.
    pub pp: u32,
    /// Decode context parallelism.
    pub dcp: u32,
    /// Prefill context parallelism.
    pub pcp: u32,
    /// Expert parallelism.
    pub ep: u32,
    /// Whether attention is data-parallel.
    pub dp_attention: bool,
}

impl Parallelism {
    /// EP and DCP share the GPUs of TP, and add none.
    pub(crate) fn gpus(self) -> u32 {
        self.tp.saturating_mul(self.pp).saturating_mul(self.pcp)
    }
}

impl fmt::Display for Parallelism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            tp,
            pp,
            dcp,
            pcp,
            ep,
            dp_attention,
        } = *self;
        let wide_experts = ep == tp && ep > 1;
        let kind = match (dp_attention, wide_experts) {
            (true, true) => "DEP",
            (true, false) => "DPA",
            (false, true) => "TEP",
            (false, false) => "TP",
        };
        write!(f, "{kind}{tp}")?;
        let ep = if wide_experts { 1 } else { ep };
        [("EP", ep), ("PP", pp), ("DCP", dcp), ("PCP", pcp)]
            .into_iter()
            .filter(|(_, size)| *size > 1)
            .try_for_each(|(name, size)| write!(f, "-{name}{size}"))
    }
}

/// The workers of one role.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pool {
    /// How many.
    pub workers: u32,
    /// The GPUs of all of them.
    pub gpus: u32,
    /// How each is split.
    pub parallelism: Parallelism,
    /// Their kind of GPU, where the roles have different kinds.
    pub hardware: Option<String>,
}

impl Pool {
    pub(crate) fn new(workers: u32, parallelism: Parallelism) -> Self {
        Self {
            workers,
            gpus: workers.saturating_mul(parallelism.gpus()),
            parallelism,
            hardware: None,
        }
    }
}

/// InferenceX's two shapes of record.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    /// A single-node job.
    Single(Pool),
    /// A multi-node job. Aggregated workers count as prefill, and `decode` then has no GPU.
    Multi {
        /// The prefill or aggregated workers.
        prefill: Pool,
        /// The decode workers.
        decode: Pool,
    },
}

impl Layout {
    pub(crate) fn multi(prefill: Pool, mut decode: Pool) -> Self {
        if decode.gpus == 0 {
            decode.parallelism = Parallelism {
                tp: 0,
                ep: 0,
                pp: 1,
                dcp: 1,
                pcp: 1,
                ..decode.parallelism
            };
        }
        Self::Multi { prefill, decode }
    }

    /// The roles that have GPUs.
    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        let pools = match self {
            Self::Single(pool) => [Some(pool), None],
            Self::Multi { prefill, decode } => [Some(prefill), Some(decode)],
        };
        pools.into_iter().flatten().filter(|pool| pool.gpus > 0)
    }

    /// All GPUs.
    pub fn gpus(&self) -> u32 {
        self.pools()
            .fold(0, |sum, pool| sum.saturating_add(pool.gpus))
    }

    /// The GPUs that read prompts, and those that generate.
    pub(crate) fn gpus_by_phase(&self) -> (u32, u32) {
        match self {
            Self::Multi { prefill, decode } if decode.gpus > 0 => (prefill.gpus, decode.gpus),
            _ => (self.gpus(), self.gpus()),
        }
    }
}

/// `TP8`, `2×TEP4` or `5P×DEP4 + 1D×DEP16`.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut write = |pool: &Pool, before: &str, role: &str| {
            f.write_str(before)?;
            if pool.workers > 1 || !role.is_empty() {
                write!(f, "{}{role}×", pool.workers)?;
            }
            write!(f, "{}", pool.parallelism)?;
            pool.hardware
                .iter()
                .try_for_each(|hardware| write!(f, " on {hardware}"))
        };
        match self {
            Self::Multi { prefill, decode } if decode.gpus > 0 => {
                write(prefill, "", "P")?;
                write(decode, " + ", "D")
            }
            Self::Single(pool) | Self::Multi { prefill: pool, .. } => write(pool, "", ""),
        }
    }
}
