//! Workers and their GPUs, as result files state them.

use std::fmt;

use infersweep_config_model::{Size, Sizes};
use serde::{Deserialize, Serialize};

/// [`Sizes`] as a run's `plan.json` stores them. [`Pool::sizes`] gives the sizes themselves.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    attn_dp: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    dwdp: Option<u32>,
}

impl From<Sizes> for Parallelism {
    fn from(sizes: Sizes) -> Self {
        Self {
            tp: sizes.tp,
            pp: sizes.pp,
            dcp: sizes.dcp,
            pcp: sizes.pcp,
            ep: sizes.ep,
            dp_attention: sizes.dp_attention,
            attn_dp: sizes.get(Size::AttnDp),
            dwdp: sizes.get(Size::Dwdp),
        }
    }
}

impl From<Parallelism> for Sizes {
    #[deny(clippy::wildcard_enum_match_arm)]
    fn from(stored: Parallelism) -> Self {
        Self::from_fn(stored.dp_attention, |size| match size {
            Size::Tp => Some(stored.tp),
            Size::Pp => Some(stored.pp),
            Size::Dcp => Some(stored.dcp),
            Size::Pcp => Some(stored.pcp),
            Size::Ep => Some(stored.ep),
            Size::AttnDp => stored.attn_dp,
            Size::Dwdp => stored.dwdp,
            _ => unreachable!(),
        })
    }
}

impl fmt::Display for Parallelism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Sizes::from(*self).fmt(f)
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
    /// `workers` that are each split as `sizes` says.
    pub fn new(workers: u32, sizes: Sizes) -> Self {
        Self {
            workers,
            gpus: workers.saturating_mul(sizes.gpus()),
            parallelism: sizes.into(),
            hardware: None,
        }
    }

    /// How each worker is split. A result file may say anything here, such as the zeros that stand
    /// for an absent role.
    pub fn sizes(&self) -> Sizes {
        self.parallelism.into()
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
            let mut absent = Sizes::default();
            (absent.tp, absent.ep) = (0, 0);
            absent.dp_attention = decode.parallelism.dp_attention;
            decode.parallelism = absent.into();
        }
        Self::Multi { prefill, decode }
    }

    pub(crate) fn is_multinode(&self) -> bool {
        matches!(self, Self::Multi { .. })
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

/// `TP8`, `2×TEP4` or `5P×DEP4 + 1D×DEP16`, and nothing where no GPU is known.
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
            _ if self.gpus() == 0 => Ok(()),
            Self::Multi { prefill, decode } if decode.gpus > 0 => {
                write(prefill, "", "P")?;
                write(decode, " + ", "D")
            }
            Self::Single(pool) | Self::Multi { prefill: pool, .. } => write(pool, "", ""),
        }
    }
}
