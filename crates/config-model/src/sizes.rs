//! How one worker is split over its GPUs, and the names that each size has in files and variables.

use std::fmt;

use serde_json::{Map, Value};

/// One of the numbers of [`Sizes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Size {
    /// [`Sizes::tp`].
    Tp,
    /// [`Sizes::pp`].
    Pp,
    /// [`Sizes::dcp`].
    Dcp,
    /// [`Sizes::pcp`].
    Pcp,
    /// [`Sizes::ep`].
    Ep,
    /// [`Sizes::attn_dp`].
    AttnDp,
    /// [`Sizes::dwdp`].
    Dwdp,
}

impl Size {
    /// Every size, in the order of InferenceX's files.
    pub const ALL: &[Self] = &[
        Self::Tp,
        Self::Pp,
        Self::Dcp,
        Self::Pcp,
        Self::Ep,
        Self::AttnDp,
        Self::Dwdp,
    ];

    /// Its key in a master config and in a matrix row, such as `dcp-size`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tp => "tp",
            Self::Pp => "pp",
            Self::Dcp => "dcp-size",
            Self::Pcp => "pcp-size",
            Self::Ep => "ep",
            Self::AttnDp => "attn-dp-size",
            Self::Dwdp => "dwdp-size",
        }
    }

    /// Its field in a result file, such as `dcp_size`, after `prefix`.
    pub fn field(self, prefix: &str) -> String {
        format!("{prefix}{}", self.key().replace('-', "_"))
    }

    /// Its variable in InferenceX's workflows, such as `DCP_SIZE`, after `prefix`.
    pub(crate) fn variable(self, prefix: &str) -> String {
        let name = self.field(prefix).to_uppercase();
        match self {
            Self::Pp => name + "_SIZE",
            Self::Ep if prefix.is_empty() => name + "_SIZE",
            _ => name,
        }
    }

    /// Its name in a topology's label, such as `DCP`.
    pub(crate) fn label(self) -> String {
        let name = self.key().trim_end_matches("-size");
        name.trim_start_matches("attn-").to_uppercase()
    }

    /// Whether files state it even when it is 1. Later sizes are left out then, so that the files
    /// of a job that doesn't use them stay as they were.
    fn is_always_stated(self) -> bool {
        matches!(self, Self::Tp | Self::Pp | Self::Dcp | Self::Pcp | Self::Ep)
    }
}

/// A worker's parallel sizes. Two workers that are split alike have equal sizes, however their
/// configs or result files spell them.
///
/// ```
/// use infersweep_config_model::Sizes;
///
/// let mut sizes = Sizes::default();
/// (sizes.tp, sizes.ep, sizes.pp, sizes.dp_attention) = (8, 8, 2, true);
/// assert_eq!((sizes.gpus(), sizes.dp()), (16, 8));
/// assert_eq!(sizes.to_string(), "DEP8-PP2");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Sizes {
    /// Tensor parallelism: the GPUs of one pipeline stage.
    pub tp: u32,
    /// Pipeline stages.
    pub pp: u32,
    /// Decode context parallelism, inside `tp`.
    pub dcp: u32,
    /// Prefill context parallelism.
    pub pcp: u32,
    /// Expert parallelism, inside `tp`.
    pub ep: u32,
    /// Whether attention is data parallel.
    pub dp_attention: bool,
    /// The data-parallel ranks of attention, where they are fewer than `tp`.
    pub attn_dp: Option<u32>,
    /// Distributed-weight data parallelism: the GPUs that share one copy of the weights.
    pub dwdp: u32,
}

/// One GPU.
impl Default for Sizes {
    fn default() -> Self {
        Self::from_fn(false, |_| None)
    }
}

impl Sizes {
    /// The sizes that `stated` gives. One that it leaves out has its default.
    pub fn from_fn(dp_attention: bool, mut stated: impl FnMut(Size) -> Option<u32>) -> Self {
        let tp = stated(Size::Tp).unwrap_or(1);
        Self {
            tp,
            pp: stated(Size::Pp).unwrap_or(1),
            dcp: stated(Size::Dcp).unwrap_or(1),
            pcp: stated(Size::Pcp).unwrap_or(1),
            ep: stated(Size::Ep).unwrap_or(1),
            dp_attention,
            attn_dp: stated(Size::AttnDp).filter(|ranks| dp_attention && *ranks != tp),
            dwdp: stated(Size::Dwdp).unwrap_or(1),
        }
    }

    /// One size, or `None` if files leave it out at this value.
    pub fn get(&self, size: Size) -> Option<u32> {
        let value = match size {
            Size::Tp => self.tp,
            Size::Pp => self.pp,
            Size::Dcp => self.dcp,
            Size::Pcp => self.pcp,
            Size::Ep => self.ep,
            Size::AttnDp => self.attn_dp?,
            Size::Dwdp => self.dwdp,
        };
        (size.is_always_stated() || value != 1).then_some(value)
    }

    /// The sizes that a result file or a job's environment states.
    pub fn stated(self) -> impl Iterator<Item = (Size, u32)> {
        let sizes = Size::ALL.iter();
        sizes.filter_map(move |&size| Some((size, self.get(size)?)))
    }

    /// The GPUs of one worker: TP × PP × PCP × DWDP. The other sizes divide the GPUs of TP.
    pub fn gpus(&self) -> u32 {
        let factors = [self.tp, self.pp, self.pcp, self.dwdp];
        factors.into_iter().fold(1, u32::saturating_mul)
    }

    /// The data-parallel ranks of attention: 1 where attention is not data parallel.
    pub fn dp(&self) -> u32 {
        match self.dp_attention {
            true => self.attn_dp.unwrap_or(self.tp),
            false => 1,
        }
    }

    /// The fields of a result file, each after `prefix`, such as `prefill_`.
    pub fn fields(&self, prefix: &str) -> Map<String, Value> {
        let sizes = self.stated();
        let mut fields: Map<_, _> = sizes
            .map(|(size, value)| (size.field(prefix), value.into()))
            .collect();
        fields.insert(format!("{prefix}dp_attention"), self.dp_attention.into());
        fields
    }

    /// The sizes above 1 that a label lists after TP and EP.
    pub(crate) fn after_tp_and_ep(self) -> impl Iterator<Item = (Size, u32)> {
        let sizes = self.stated();
        sizes.filter(|(size, value)| !matches!(size, Size::Tp | Size::Ep) && *value > 1)
    }
}

/// InferenceX's short form, such as `TP8`, `TEP4`, `DEP16` or `DPA8-EP4-PP2`.
impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wide_experts = self.ep == self.tp && self.ep > 1;
        let kind = match (self.dp_attention, wide_experts) {
            (true, true) => "DEP",
            (true, false) => "DPA",
            (false, true) => "TEP",
            (false, false) => "TP",
        };
        write!(f, "{kind}{}", self.tp)?;
        if self.ep > 1 && !wide_experts {
            write!(f, "-EP{}", self.ep)?;
        }
        self.after_tp_and_ep()
            .try_for_each(|(size, value)| write!(f, "-{}{value}", size.label()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A size that the list lacks would be in no row, record or label.
    #[test]
    fn the_list_has_every_size_that_is_read() {
        let mut read = Vec::new();
        Sizes::from_fn(true, |size| {
            read.push(size);
            None
        });
        assert_eq!(read, Size::ALL);
    }
}
