//! Workers and their parallel sizes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::topology::TopologyError;

/// What a worker does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Reads prompts and hands their KV cache on.
    Prefill,
    /// Generates tokens from a KV cache that it is handed.
    Decode,
    /// Does both.
    Agg,
}

impl Role {
    /// `prefill`, `decode` or `agg`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Prefill => "prefill",
            Self::Decode => "decode",
            Self::Agg => "agg",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A worker's `additional-settings`: lines of `NAME=value`.
///
/// Matrix rows and their fingerprints tell the three ways of having none apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AdditionalSettings {
    /// The key is not there.
    #[default]
    Absent,
    /// The key has no value.
    Null,
    /// The key has a list.
    List(Vec<String>),
}

impl AdditionalSettings {
    /// The lines as written.
    pub fn lines(&self) -> &[String] {
        match self {
            Self::List(lines) => lines,
            Self::Absent | Self::Null => &[],
        }
    }

    /// Each line as a name and a value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.lines().iter();
        lines.map(|line| line.split_once('=').unwrap_or((line, "")))
    }

    /// The value of `name`. As in a shell, the last one wins.
    pub fn get(&self, name: &str) -> Option<&str> {
        let found = self.iter().filter(|(key, _)| *key == name).last();
        found.map(|(_, value)| value)
    }
}

/// A set of identical workers. It is plain data until a [`Topology`](crate::Topology) accepts it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Worker {
    /// How many of them there are (`num-worker`).
    pub count: u32,
    /// Tensor parallel size.
    pub tp: u32,
    /// Pipeline parallel size.
    pub pp: u32,
    /// Decode context parallel size. It reuses the TP ranks' GPUs.
    pub dcp: u32,
    /// Prefill context parallel size.
    pub pcp: u32,
    /// Distributed-weight data parallel size, where the config gives one.
    pub dwdp: Option<u32>,
    /// Expert parallel size.
    pub ep: u32,
    /// Whether attention is data parallel.
    pub dp_attn: bool,
    /// The data parallel size of attention, where the config gives one.
    pub attn_dp: Option<u32>,
    /// The GPU type, when prefill and decode run on different ones.
    pub hardware: Option<String>,
    /// Environment for the launcher.
    pub settings: AdditionalSettings,
}

impl Default for Worker {
    /// One worker on one GPU.
    fn default() -> Self {
        Self {
            count: 1,
            tp: 1,
            pp: 1,
            dcp: 1,
            pcp: 1,
            dwdp: None,
            ep: 1,
            dp_attn: false,
            attn_dp: None,
            hardware: None,
            settings: AdditionalSettings::Absent,
        }
    }
}

impl Worker {
    /// `count` workers of tensor-parallel size `tp`, with no other parallelism.
    pub fn new(count: u32, tp: u32) -> Self {
        Self {
            count,
            tp,
            ..Self::default()
        }
    }

    /// The GPUs of one worker: TP × PP × PCP × DWDP.
    pub fn gpus_each(&self) -> u32 {
        let sizes = [self.tp, self.pp, self.pcp, self.dwdp.unwrap_or(1)];
        sizes.into_iter().fold(1, u32::saturating_mul)
    }

    /// The GPUs of all these workers.
    pub fn gpus(&self) -> u32 {
        self.count.saturating_mul(self.gpus_each())
    }

    /// Everything that is wrong with these sizes in `role`, whatever the count.
    pub(crate) fn faults(&self, role: Role) -> Vec<TopologyError> {
        let dwdp = self.dwdp.unwrap_or(1);
        let sizes = [
            ("tp", self.tp),
            ("pp", self.pp),
            ("dcp-size", self.dcp),
            ("pcp-size", self.pcp),
            ("ep", self.ep),
            ("dwdp-size", dwdp),
        ];
        let zeros = sizes.iter().filter(|(_, size)| *size == 0);
        let mut faults: Vec<_> = zeros.map(|(field, _)| TopologyError::Zero(field)).collect();
        if self.dcp > 0 && !self.tp.is_multiple_of(self.dcp) {
            let (tp, dcp) = (self.tp, self.dcp);
            faults.push(TopologyError::DcpDoesNotDivideTp { tp, dcp });
        }
        if let Some(size) = self.attn_dp
            && (!self.tp.is_multiple_of(size) || (size > 1) != self.dp_attn)
        {
            faults.push(TopologyError::AttentionSize);
        }
        if dwdp > 1 && role != Role::Prefill {
            faults.push(TopologyError::DwdpOutsidePrefill);
        } else if dwdp > 1 && (self.dp_attn || sizes[..5].iter().any(|(_, size)| *size > 1)) {
            faults.push(TopologyError::DwdpWithOtherSizes);
        }
        faults
    }
}

impl fmt::Display for Worker {
    /// The sizes that are not 1, such as `TP4 EP4 DPA`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TP{}", self.tp)?;
        let sizes = [
            ("EP", self.ep),
            ("PP", self.pp),
            ("DCP", self.dcp),
            ("PCP", self.pcp),
            ("DWDP", self.dwdp.unwrap_or(1)),
        ];
        for (name, size) in sizes.into_iter().filter(|(_, size)| *size != 1) {
            write!(f, " {name}{size}")?;
        }
        if self.dp_attn {
            f.write_str(" DPA")?;
            self.attn_dp
                .iter()
                .try_for_each(|size| write!(f, "{size}"))?;
        }
        self.hardware.iter().try_for_each(|gpu| write!(f, " {gpu}"))
    }
}
