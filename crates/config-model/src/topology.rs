//! Workers and their parallel sizes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most GPUs that one topology may have. It keeps every GPU count well inside a `u32`.
pub const MAX_GPUS: u32 = 1 << 20;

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

/// A set of identical workers. It is plain data until a [`Topology`] accepts it.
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

/// Why workers do not make a topology.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TopologyError {
    /// A size or a count is zero.
    #[error("`{0}` must be at least 1")]
    Zero(&'static str),
    /// DCP ranks are TP ranks, so they have to come out even.
    #[error("`tp` ({tp}) is not a multiple of `dcp-size` ({dcp})")]
    DcpDoesNotDivideTp {
        /// The tensor parallel size.
        tp: u32,
        /// The decode context parallel size.
        dcp: u32,
    },
    /// The size of attention's data parallelism contradicts the other fields.
    #[error("`attn-dp-size` must divide `tp`, and be above 1 exactly when `dp-attn` is true")]
    AttentionSize,
    /// DWDP on a decode or aggregated worker.
    #[error("only prefill workers can have a `dwdp-size` above 1")]
    DwdpOutsidePrefill,
    /// DWDP beside another kind of parallelism.
    #[error("with `dwdp-size` above 1, every other size must be 1 and `dp-attn` false")]
    DwdpWithOtherSizes,
    /// One role names its hardware and the other does not.
    #[error("`hardware` must be given for both `prefill` and `decode`, or for neither")]
    HardwareOnOneSide,
    /// A single-node topology with several workers.
    #[error("a single-node topology has exactly one worker")]
    SeveralOnOneNode,
    /// More than [`MAX_GPUS`].
    #[error("a topology can have at most {MAX_GPUS} GPUs")]
    TooManyGpus,
}

/// Prefill and decode workers, or aggregated ones, that can exist.
///
/// ```
/// use infersweep_config_model::{Topology, Worker};
///
/// let prefill = Worker::new(5, 4);
/// let mut decode = Worker::new(1, 16);
/// (decode.ep, decode.dp_attn) = (16, true);
/// assert_eq!(Topology::disaggregated(prefill, decode)?.gpus(), 36);
///
/// let mut impossible = Worker::new(1, 4);
/// impossible.dcp = 3;
/// assert!(Topology::single_node(impossible).is_err());
/// # Ok::<(), infersweep_config_model::TopologyError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Parts")]
pub struct Topology(Parts);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Parts {
    SingleNode(Worker),
    Aggregated {
        worker: Worker,
        nodes: Option<u32>,
        /// The older dialect writes a decode role with no workers, and rows repeat it.
        idle: Option<Worker>,
    },
    Disaggregated {
        prefill: Worker,
        decode: Worker,
    },
}

/// A view of a [`Topology`] to match on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape<'a> {
    /// One aggregated worker on one node (`multinode: false`).
    SingleNode(&'a Worker),
    /// Aggregated workers on any number of nodes.
    Aggregated(&'a Worker),
    /// Prefill workers that hand their KV cache to decode workers.
    Disaggregated {
        /// The prefill workers.
        prefill: &'a Worker,
        /// The decode workers.
        decode: &'a Worker,
    },
}

impl TryFrom<Parts> for Topology {
    type Error = TopologyError;

    fn try_from(parts: Parts) -> Result<Self, TopologyError> {
        let topology = Self(parts);
        for (role, worker) in topology.workers() {
            if let Some(fault) = worker.faults(role).into_iter().next() {
                return Err(fault);
            }
            if worker.count == 0 {
                return Err(TopologyError::Zero("num-worker"));
            }
        }
        match &topology.0 {
            Parts::SingleNode(worker) if worker.count > 1 => Err(TopologyError::SeveralOnOneNode),
            Parts::Aggregated { nodes: Some(0), .. } => Err(TopologyError::Zero("num-nodes")),
            Parts::Aggregated {
                worker: prefill,
                idle: Some(decode),
                ..
            }
            | Parts::Disaggregated { prefill, decode }
                if prefill.hardware.is_some() != decode.hardware.is_some() =>
            {
                Err(TopologyError::HardwareOnOneSide)
            }
            _ if topology.gpus() > MAX_GPUS => Err(TopologyError::TooManyGpus),
            _ => Ok(topology),
        }
    }
}

impl Topology {
    /// One worker on one node.
    pub fn single_node(worker: Worker) -> Result<Self, TopologyError> {
        Parts::SingleNode(worker).try_into()
    }

    /// Aggregated workers, on `nodes` nodes if that is known.
    pub fn aggregated(worker: Worker, nodes: Option<u32>) -> Result<Self, TopologyError> {
        let idle = None;
        Parts::Aggregated {
            worker,
            nodes,
            idle,
        }
        .try_into()
    }

    /// Prefill and decode workers.
    pub fn disaggregated(prefill: Worker, decode: Worker) -> Result<Self, TopologyError> {
        Parts::Disaggregated { prefill, decode }.try_into()
    }

    /// A `prefill` and a `decode` block. With no decode workers, the others are aggregated.
    pub(crate) fn from_pair(prefill: Worker, decode: Worker) -> Result<Self, TopologyError> {
        if decode.count > 0 {
            return Self::disaggregated(prefill, decode);
        }
        let (worker, nodes, idle) = (prefill, None, Some(decode));
        Parts::Aggregated {
            worker,
            nodes,
            idle,
        }
        .try_into()
    }

    /// Which kind of topology this is, with its workers.
    pub fn shape(&self) -> Shape<'_> {
        match &self.0 {
            Parts::SingleNode(worker) => Shape::SingleNode(worker),
            Parts::Aggregated { worker, .. } => Shape::Aggregated(worker),
            Parts::Disaggregated { prefill, decode } => Shape::Disaggregated { prefill, decode },
        }
    }

    /// The roles that have workers: `Agg`, or `Prefill` and then `Decode`.
    pub fn workers(&self) -> impl Iterator<Item = (Role, &Worker)> {
        let (first, second) = match self.shape() {
            Shape::SingleNode(worker) | Shape::Aggregated(worker) => ((Role::Agg, worker), None),
            Shape::Disaggregated { prefill, decode } => {
                ((Role::Prefill, prefill), Some((Role::Decode, decode)))
            }
        };
        std::iter::once(first).chain(second)
    }

    /// The workers of one role.
    pub fn worker(&self, role: Role) -> Option<&Worker> {
        let found = self.workers().find(|(own, _)| *own == role);
        found.map(|(_, worker)| worker)
    }

    /// The workers that read prompts: the prefill or the aggregated ones.
    pub fn lead(&self) -> &Worker {
        match self.shape() {
            Shape::SingleNode(worker) | Shape::Aggregated(worker) => worker,
            Shape::Disaggregated { prefill, .. } => prefill,
        }
    }

    /// The `prefill` and `decode` that InferenceX's rows and results give a multi-node topology.
    /// Aggregated workers stand as `prefill`, beside a `decode` whose count is zero.
    pub fn pair(&self) -> Option<(&Worker, std::borrow::Cow<'_, Worker>)> {
        use std::borrow::Cow;
        match &self.0 {
            Parts::SingleNode(_) => None,
            Parts::Disaggregated { prefill, decode }
            | Parts::Aggregated {
                worker: prefill,
                idle: Some(decode),
                ..
            } => Some((prefill, Cow::Borrowed(decode))),
            Parts::Aggregated { worker, .. } => {
                let idle = Worker {
                    count: 0,
                    settings: AdditionalSettings::Absent,
                    ..worker.clone()
                };
                Some((worker, Cow::Owned(idle)))
            }
        }
    }

    /// The `additional-settings` of all roles, as names and values, prefill's first.
    pub fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        let second = match &self.0 {
            Parts::SingleNode(_) => None,
            Parts::Aggregated { idle, .. } => idle.as_ref(),
            Parts::Disaggregated { decode, .. } => Some(decode),
        };
        let workers = std::iter::once(self.lead()).chain(second);
        workers.flat_map(|worker| worker.settings.iter())
    }

    /// One of the [`settings`](Self::settings). As in a shell, the last one wins.
    pub fn setting(&self, name: &str) -> Option<&str> {
        let found = self.settings().filter(|(key, _)| *key == name).last();
        found.map(|(_, value)| value)
    }

    /// Whether the config says `multinode: true`. Such a topology may still fit one node.
    pub fn is_multinode(&self) -> bool {
        !matches!(self.0, Parts::SingleNode(_))
    }

    /// Whether there are both prefill and decode workers.
    pub fn is_disaggregated(&self) -> bool {
        matches!(self.0, Parts::Disaggregated { .. })
    }

    /// The number of nodes, where the config itself settles it.
    pub fn nodes(&self) -> Option<u32> {
        match self.0 {
            Parts::SingleNode(_) => Some(1),
            Parts::Aggregated { nodes, .. } => nodes,
            Parts::Disaggregated { .. } => None,
        }
    }

    /// The GPUs of all workers.
    pub fn gpus(&self) -> u32 {
        let each = self.workers().map(|(_, worker)| worker.gpus());
        each.fold(0, u32::saturating_add)
    }
}

impl fmt::Display for Topology {
    /// Such as `TP8`, `2×(TP16 EP32 DPA)` or `5P(TP4) 1D(TP16 EP16 DPA)`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape() {
            Shape::SingleNode(worker) => write!(f, "{worker}"),
            Shape::Aggregated(worker) => write!(f, "{}×({worker})", worker.count),
            Shape::Disaggregated { prefill, decode } => {
                write!(
                    f,
                    "{}P({prefill}) {}D({decode})",
                    prefill.count, decode.count
                )
            }
        }
    }
}
