//! Choosing the points that `--reuse` takes from earlier runs, and saying why.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use infersweep_checks::moving_tag;
use infersweep_results::Record;
use jiff::Timestamp;

use super::PlanError;
use crate::earlier::{EarlierJob, Taken};
use crate::identity::{Identity, first_few};
use crate::job::{JobDir, JobSpec, Work};
use crate::manifest::Manifest;
use crate::{StoreError, listed};

/// The finished points of the runs that a request names. The first run to have a point gives it.
pub(super) struct Reuse {
    jobs: Vec<Offer>,
    /// Those that went to a repeat, since each repeat needs its own.
    spent: HashSet<ResultKey>,
}

/// What all copies of one result share, whichever runs hold them.
#[derive(PartialEq, Eq, Hash)]
struct ResultKey {
    conc: u32,
    date: Option<Timestamp>,
    /// A date is only to the second.
    figure_bits: [Option<u64>; 3],
}

struct Offer {
    run: PathBuf,
    job: EarlierJob,
}

/// What becomes of one point.
pub(super) struct Decision {
    pub taken: Option<Taken>,
    /// A sentence for the user.
    pub reason: String,
}

impl Reuse {
    pub fn read(runs: &[PathBuf]) -> Result<Self, PlanError> {
        let mut jobs = Vec::new();
        for run in runs {
            let manifest = Manifest::read(run)?.ok_or_else(|| PlanError::NotARun(run.clone()))?;
            let run = fs::canonicalize(run).map_err(StoreError::io(run))?;
            for name in &manifest.jobs {
                let dir = JobDir::in_run(&run, name);
                if dir.spec().exists() {
                    let job = EarlierJob::new(JobSpec::read(&dir)?, dir);
                    jobs.push(Offer {
                        run: run.clone(),
                        job,
                    });
                }
            }
        }
        Ok(Self {
            jobs,
            spent: HashSet::new(),
        })
    }

    /// One decision for each concurrency of `spec`.
    pub fn decide(&mut self, spec: &JobSpec) -> Vec<Decision> {
        let identity = Identity::of(spec);
        let decide = |&conc: &u32| {
            let (taken, why) = match self.find(spec, &identity, conc) {
                Ok((taken, why)) => (Some(taken), why),
                Err(why) => (None, format!("measured, because {why}")),
            };
            let reason = format!("{} at concurrency {conc}: {why}", spec.name);
            Decision { taken, reason }
        };
        spec.concurrencies().iter().map(decide).collect()
    }

    fn find(
        &mut self,
        spec: &JobSpec,
        identity: &Identity,
        conc: u32,
    ) -> Result<(Taken, String), String> {
        let is_alike = |offer: &&Offer| {
            offer.job.finished.contains(&conc)
                && offer.job.spec.eval.is_some() == spec.eval.is_some()
        };
        let alike: Vec<_> = self.jobs.iter().filter(is_alike).collect();
        let mut why_not = None;
        for Offer { run, job } in alike.iter().copied() {
            if !job.identity.equals(identity) {
                continue;
            }
            let record = job.record_at(conc).map(|stored| stored.record);
            if let Some(why) = reason_to_measure(spec, record.as_ref()) {
                why_not.get_or_insert(why);
                continue;
            }
            let origin = job.origin(run, conc);
            let point = record.as_ref().map(Record::point);
            let figures = point.map(|it| [it.throughput, it.ttft, it.latency]);
            let key = ResultKey {
                conc,
                date: origin.date,
                figure_bits: figures.unwrap_or_default().map(|it| it.map(f64::to_bits)),
            };
            if spec.repeat.is_some() && !self.spent.insert(key) {
                why_not.get_or_insert("the earlier result went to another repeat".to_owned());
                continue;
            }
            let mut why = format!("{origin}, where its inputs were the same");
            for caution in cautions(spec, record.as_ref(), &identity.unknown_to(&job.identity)) {
                why += &format!("; {caution}");
            }
            let (from, origin) = (job.dir.clone(), Some(origin));
            return Ok((Taken { from, conc, origin }, why));
        }
        let compared = alike
            .iter()
            .map(|it| (it, it.job.identity.differences(identity)));
        let nearest = compared.min_by_key(|(_, differences)| differences.len());
        Err(why_not.unwrap_or_else(|| match nearest {
            Some((Offer { run, job }, differences)) => format!(
                "the nearest earlier result, of {} in {}, differs in {}",
                job.spec.name,
                run.display(),
                first_few(&differences)
            ),
            None => "no earlier run has such a result".to_owned(),
        }))
    }
}

/// The first of the job's images whose tag may mean another image by now.
fn moving_image(spec: &JobSpec) -> Option<&str> {
    let images = spec
        .image_names()
        .chain([&spec.job.labels.image])
        .map(|name| spec.cluster.images.get(name).unwrap_or(name));
    images
        .map(String::as_str)
        .find(|image| moving_tag(image).is_some())
}

/// Why a result with equal inputs is measured again all the same.
fn reason_to_measure(spec: &JobSpec, record: Option<&Record>) -> Option<String> {
    let doubts = record.map_or(&[][..], |record| &record.point().audit.doubts);
    // Measuring a simulated point again would make it no truer.
    if !doubts.is_empty() && !spec.is_simulated() {
        let ids = listed(doubts.iter().map(|doubt| doubt.id()));
        return Some(format!("the earlier result is doubted ({ids})"));
    }
    let image = moving_image(spec).filter(|_| spec.has_containers())?;
    Some(format!(
        "the tag of {image} can move; pin a version or a digest to reuse its points"
    ))
}

/// What may have changed unseen since a result was measured.
fn cautions(spec: &JobSpec, record: Option<&Record>, unknown: &[&str]) -> Vec<String> {
    let mut cautions = Vec::new();
    if let Some(image) = moving_image(spec) {
        cautions.push(format!(
            "the tag of {image} can move, but no container runs it here"
        ));
    }
    if !spec.has_containers() && !spec.is_simulated() {
        let version = record.and_then(|it| it.point().provenance.engine_version.as_ref());
        cautions.push(match version {
            Some(version) => {
                format!("no image pins the engine, so check that its version is still {version}")
            }
            None => "the engine's version is unknown, so check that it has not changed".to_owned(),
        });
    }
    if matches!(spec.work, Work::Script { .. } | Work::Custom(_)) {
        cautions.push("a change in its script would not be noticed".to_owned());
    }
    if !unknown.is_empty() {
        cautions.push(format!("that run kept no digest of {}", first_few(unknown)));
    }
    cautions
}
