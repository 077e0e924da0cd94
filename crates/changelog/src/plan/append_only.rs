//! `append-only: true`: the points that a change adds, provided that it does nothing else.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use infersweep_config_model::{Labels, Lengths, Project, ScenarioType, SpecDecoding};
use infersweep_matrix::Job;
use infersweep_source::yaml::{Map, Value};
use infersweep_source::{Finding, Findings, Place};

use super::entries::Request;
use crate::rules;

const HELP: &str = "undo that, or remove `append-only` to measure the config again";

fn not_append_only(place: &Place, key: &str, message: String) -> Finding {
    let place = place.key("append-only");
    (Finding::error(rules::APPEND_ONLY, place, message).config(key)).help(HELP)
}

/// Reports every edit outside the configs and scenarios that the entries name.
pub(super) fn check_scope(base: &Project, head: &Project, requests: &[Request]) -> Findings {
    let mut findings: Findings = base.findings().errors().cloned().collect();
    for key in base.keys().chain(head.keys()).collect::<IndexSet<_>>() {
        let naming: Vec<_> = requests.iter().filter(|by| by.keys.contains(key)).collect();
        let named = |scenario: &str| {
            let scenario = scenario.parse::<ScenarioType>();
            scenario.is_ok_and(|scenario| naming.iter().any(|by| by.entry.covers(scenario)))
        };
        let fault = match (base.raw_config(key), head.raw_config(key)) {
            (old, new) if old == new => None,
            _ if naming.is_empty() => Some("is changed too, but not named".to_owned()),
            (Some(old), Some(new)) => out_of_scope(old, new, named),
            _ => Some("is new, so it has no curve to add to".to_owned()),
        };
        if let Some((fault, by)) = fault.zip(naming.first().copied().or(requests.first())) {
            let message = format!("the change is not append-only: `{key}` {fault}");
            findings.push(not_append_only(by.place, key, message));
        }
    }
    findings
}

fn out_of_scope(old: &Value, new: &Value, named: impl Fn(&str) -> bool) -> Option<String> {
    let split = |config: &Value| {
        let mut fields = config.as_map().cloned().unwrap_or_default();
        match fields.swap_remove("scenarios") {
            Some(Value::Map(scenarios)) => (fields, scenarios),
            _ => (fields, Map::new()),
        }
    };
    let ((old_fields, old), (new_fields, new)) = (split(old), split(new));
    if old.len() != new.len() || old.keys().any(|name| !new.contains_key(name)) {
        return Some("gains or loses a scenario".to_owned());
    }
    let mut unnamed = old.iter().filter(|(name, _)| !named(name));
    let touched =
        unnamed.find(|&(name, was)| old_fields != new_fields || new.get(name) != Some(was));
    touched.map(|(name, _)| format!("changes for `{name}`, which `scenario-type` leaves out"))
}

/// The jobs of `head` cut down to the points that `base` lacks.
pub(super) fn added_points(
    base: &[Job],
    head: Vec<Job>,
    at: &Place,
    findings: &mut Findings,
) -> Vec<Job> {
    let mut refuse = |job: &Job, fault: String| {
        let message = format!("the change is not append-only: it {fault}");
        let finding = not_append_only(at, &job.config, message);
        findings.push(finding.related(job.place.clone(), job.topology.to_string()));
    };
    let curves: Vec<_> = head.iter().map(Job::fingerprint).collect();
    let mut at_head: HashMap<&str, HashSet<u32>> = HashMap::new();
    for (job, curve) in head.iter().zip(&curves) {
        at_head.entry(curve).or_default().extend(&job.concurrencies);
    }

    let mut known: IndexMap<String, (&Job, IndexSet<u32>)> = IndexMap::new();
    let mut images: HashMap<Series, HashSet<&str>> = HashMap::new();
    for job in base {
        let (_, points) = known
            .entry(job.fingerprint())
            .or_insert((job, IndexSet::new()));
        points.extend(&job.concurrencies);
        images
            .entry(Series::of(job))
            .or_default()
            .insert(&job.labels.image);
    }
    let mut intact = true;
    for (curve, (job, points)) in &known {
        let fault = match at_head.get(curve.as_str()) {
            None => Some(format!(
                "removes or alters {} at {}",
                job.topology, job.workload
            )),
            Some(kept) => (points.iter().find(|point| !kept.contains(point)))
                .map(|point| format!("removes concurrency {point} of {}", job.topology)),
        };
        if let Some(fault) = fault {
            intact = false;
            refuse(job, fault);
        }
    }
    if !intact {
        return Vec::new();
    }

    let mut points: HashMap<_, _> = (known.into_iter())
        .map(|(curve, (_, at))| (curve, at))
        .collect();
    let mut added = Vec::new();
    for (mut job, curve) in head.into_iter().zip(curves) {
        let seen = points.entry(curve).or_default();
        job.concurrencies.retain(|&point| seen.insert(point));
        if job.concurrencies.is_empty() {
            continue;
        }
        let image = job.labels.image.as_str();
        match images.get(&Series::of(&job)) {
            None => refuse(
                &job,
                "adds points that belong to no curve of the base".to_owned(),
            ),
            Some(had) if had.len() > 1 || !had.contains(image) => {
                refuse(
                    &job,
                    "adds points to a curve that has another image".to_owned(),
                );
            }
            Some(_) => {}
        }
        added.push(job);
    }
    if added.is_empty() {
        let message = "this `append-only` entry adds no point";
        let finding = Finding::error(rules::APPEND_ONLY, at.key("append-only"), message);
        findings.push(finding.help("add a concurrency or a topology to its configs"));
    }
    added
}

/// What the points of one line on InferenceX's dashboard share.
#[derive(PartialEq, Eq, Hash)]
struct Series {
    /// Without the image.
    labels: Labels,
    fixed: Option<(Lengths, SpecDecoding)>,
    offloads: bool,
    hardware: [Option<String>; 2],
}

impl Series {
    fn of(job: &Job) -> Self {
        let (mut labels, lengths) = (job.labels.clone(), job.workload.lengths());
        labels.image.clear();
        let pair = job.topology.pair();
        Self {
            labels,
            fixed: lengths.map(|lengths| (lengths, job.spec_decoding)),
            offloads: job.workload.kv_offload().is_some(),
            hardware: pair.map_or([None, None], |(a, b)| {
                [a.hardware.clone(), b.hardware.clone()]
            }),
        }
    }
}
