//! `runners.yaml`: which machines a runner label stands for.

use indexmap::IndexMap;
use infersweep_source::rules::INVALID_VALUE;
use infersweep_source::yaml::{self, Decoder, Value};
use infersweep_source::{Finding, Findings, Place, SourceFile, did_you_mean};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::rules::RUNNER_CLUSTER;

/// The start of a label that names exactly one fleet.
pub(crate) const CLUSTER: &str = "cluster:";

/// Runner labels, and the nodes behind them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "InferenceX runners")]
pub(crate) struct RunnersFile {
    /// The runners that each label stands for. A config's `runner` is one of these labels.
    labels: IndexMap<String, Vec<String>>,
    /// A record for each `cluster:ID` label, under its ID. `--cluster ID` reads the rest of it.
    #[serde(default, rename = "clusters", skip_serializing)]
    #[schemars(with = "IndexMap<String, Hardware>")]
    _clusters: IndexMap<String, IgnoredAny>,
    /// In the legacy dialect: the nodes of each label.
    #[serde(default, skip_serializing)]
    hardware: IndexMap<String, LegacyHardware>,
}

/// The nodes of one label.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct LegacyHardware {
    /// The GPUs of one node.
    #[schemars(range(min = 1))]
    gpus_per_node: u32,
    /// The DRAM that a job can use on one node, in MiB.
    #[schemars(range(min = 1))]
    available_cpu_dram_mib: u64,
}

/// One fleet of identical nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "ClusterRecord")]
#[non_exhaustive]
pub struct Hardware {
    /// The GPUs of one node.
    #[schemars(range(min = 1))]
    pub gpus_per_node: u32,
    /// The DRAM that a job can use on one node, in MiB. KV offloading needs it.
    #[serde(rename = "available-cpu-dram-mib")]
    #[schemars(range(min = 1))]
    pub cpu_dram_mib: Option<u64>,
}

/// The runners of a project. It may have none.
#[derive(Clone, Debug, Default)]
pub struct Runners {
    labels: IndexMap<String, Vec<String>>,
    hardware: IndexMap<String, Hardware>,
    has_clusters: bool,
    has_bare_labels: bool,
    file: Option<SourceFile>,
}

impl Runners {
    /// Reads what can be read of a runners file.
    pub fn read(file: &SourceFile, findings: &mut Findings) -> Self {
        let mut runners = Self {
            file: Some(file.clone()),
            ..Self::default()
        };
        if let Some(value) = yaml::parse(file, findings) {
            runners.fill(&value, &file.root(), findings);
        }
        runners
    }

    fn fill(&mut self, value: &Value, root: &Place, findings: &mut Findings) {
        let is_label =
            |(key, nodes): (&String, &Value)| key != "labels" && nodes.as_list().is_some();
        let top = value.as_map().filter(|top| !top.is_empty());
        self.has_bare_labels = top.is_some_and(|top| top.iter().all(is_label));
        let decoder = Decoder::new().numbers_as_text(false);
        if let Some(file) = decoder.decode::<RunnersFile>(value, root, findings) {
            self.labels = file.labels;
            for (label, node) in file.hardware {
                let place = root.key("hardware").key(&label);
                let node = Hardware {
                    gpus_per_node: node.gpus_per_node,
                    cpu_dram_mib: Some(node.available_cpu_dram_mib),
                };
                self.add(label, node, &place, findings);
            }
        }
        for (label, _) in self.labels.iter().filter(|(_, nodes)| nodes.is_empty()) {
            let message = format!("the label `{label}` has no runners");
            let finding = Finding::error(INVALID_VALUE, root.key("labels").key(label), message);
            findings.push(finding.help("list a runner, or remove the label"));
        }
        let Some(clusters) = value.get("clusters").and_then(Value::as_map) else {
            return;
        };
        self.has_clusters = true;
        for (id, record) in clusters {
            let place = root.key("clusters").key(id);
            let tolerant = decoder.unknown_keys(None);
            if let Some(node) = tolerant.decode(record, &place, findings) {
                self.add(format!("{CLUSTER}{id}"), node, &place, findings);
            }
        }
        self.check_membership(clusters, &root.key("labels"), findings);
    }

    fn add(&mut self, label: String, node: Hardware, at: &Place, out: &mut Findings) {
        let zero = match (node.gpus_per_node, node.cpu_dram_mib) {
            (0, _) => "gpus-per-node",
            (_, Some(0)) => "available-cpu-dram-mib",
            _ => {
                self.hardware.insert(label, node);
                return;
            }
        };
        let finding = Finding::error(INVALID_VALUE, at.key(zero), format!("`{zero}` is 0"));
        out.push(finding.help("give what one node has"));
    }

    /// Each runner is in exactly one cluster, and each cluster has a record.
    fn check_membership(&self, records: &yaml::Map, labels: &Place, findings: &mut Findings) {
        let mut report = |place, message: String, help: String| {
            findings.push(Finding::error(RUNNER_CLUSTER, place, message).help(help));
        };
        let mut homes = IndexMap::new();
        for (label, runners) in &self.labels {
            let Some(id) = label.strip_prefix(CLUSTER) else {
                continue;
            };
            if !records.contains_key(id) {
                let help = format!("add `{id}` under `clusters`");
                report(labels.key(label), format!("`{label}` has no record"), help);
            }
            for (index, runner) in runners.iter().enumerate() {
                if let Some(other) = homes.insert(runner, label).filter(|other| *other != label) {
                    let message = format!("`{runner}` is in both `{other}` and `{label}`");
                    let help = "keep it in one of them".to_owned();
                    report(labels.key(label).index(index), message, help);
                }
            }
        }
        for (label, runners) in &self.labels {
            for (index, runner) in runners.iter().enumerate() {
                if homes.insert(runner, label).is_none() {
                    let help = format!("list it under one `{CLUSTER}ID` label too");
                    let message = format!("`{runner}` is in no cluster");
                    report(labels.key(label).index(index), message, help);
                }
            }
        }
    }

    /// The file that they were read from.
    pub fn file(&self) -> Option<&SourceFile> {
        self.file.as_ref()
    }

    /// Every label, in the file's order.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.keys().map(String::as_str)
    }

    /// The runners that `label` stands for; none if there is no such label.
    pub fn nodes(&self, label: &str) -> &[String] {
        self.labels.get(label).map_or(&[], Vec::as_slice)
    }

    /// The node that the file describes for exactly this label.
    pub fn hardware(&self, label: &str) -> Option<&Hardware> {
        self.hardware.get(label)
    }

    /// The GPUs per node of a label, a runner or a GPU type: its own figure, or else the one that
    /// all fleets of its GPU family share. `gb300` and `cluster:gb300-nv` are one family.
    pub fn gpus_per_node(&self, label: &str) -> Option<u32> {
        if let Some(node) = self.hardware(label) {
            return Some(node.gpus_per_node);
        }
        let fleets = self.hardware.iter();
        let same_family = fleets.filter(|(other, _)| family(other) == family(label));
        let mut sizes = same_family.map(|(_, node)| node.gpus_per_node);
        sizes
            .next()
            .filter(|&first| sizes.all(|size| size == first))
    }

    /// Advice on a `runner` that is neither a label nor a runner's name; `None` if it is fine.
    pub(crate) fn advice_on(&self, runner: &str) -> Option<String> {
        let known = self.labels.is_empty()
            || self.labels.contains_key(runner)
            || self.labels.values().flatten().any(|name| name == runner);
        let cluster = format!("{CLUSTER}{runner}");
        let meant = if self.labels.contains_key(&cluster) {
            &cluster
        } else {
            runner
        };
        (!known).then(|| did_you_mean(meant, self.labels()))
    }

    pub(crate) fn has_clusters(&self) -> bool {
        self.has_clusters
    }

    /// Whether the file is only a map of labels, as it was before the legacy dialect.
    pub(crate) fn has_bare_labels(&self) -> bool {
        self.has_bare_labels
    }
}

fn family(label: &str) -> &str {
    let label = label.strip_prefix(CLUSTER).unwrap_or(label);
    label.split_once('-').map_or(label, |(family, _)| family)
}
