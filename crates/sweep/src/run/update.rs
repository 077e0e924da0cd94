//! Putting a new plan in place of a run's old one, so that only what is new gets measured.

use std::collections::BTreeSet;

use super::contents::{Contents, supersede, supersede_job, superseded_jobs, write_job};
use super::{Run, RunError, status};
use crate::earlier::{EarlierJob, Taken};
use crate::identity::{Identity, first_few};
use crate::job::{JobDir, JobSpec};
use crate::manifest::Planning;
use crate::plan::{Names, PlannedJob};
use crate::{Driving, Plan, Request, listed};

/// A job of the new plan.
struct NewJob {
    planned: PlannedJob,
    identity: Identity,
    /// The old job whose folder and name it keeps.
    continues: Option<usize>,
}

impl NewJob {
    /// Whether the results of `old` would do for it.
    fn equals(&self, old: &EarlierJob) -> bool {
        self.is_like(old) && self.identity.equals(&old.identity)
    }

    fn is_like(&self, old: &EarlierJob) -> bool {
        let (new, old) = (&self.planned.spec, &old.spec);
        new.job.config == old.job.config
            && new.repeat == old.repeat
            && new.eval.is_some() == old.eval.is_some()
    }

    fn asks_for(&self, conc: u32) -> bool {
        self.planned.spec.concurrencies().contains(&conc)
    }

    fn shared_with(&self, old: &JobSpec) -> usize {
        old.concurrencies()
            .iter()
            .filter(|&&conc| self.asks_for(conc))
            .count()
    }
}

impl Run {
    /// Whether its jobs are those that its request asks for. If a caller chose them, there is
    /// nothing to plan again.
    pub fn was_planned_from_request(&self) -> bool {
        let run = &self.contents;
        run.jobs.iter().any(|job| !job.spec.given) || !run.lost.is_empty()
    }

    /// Its request, narrowed to the configs that it has, so that a config that someone has added to
    /// the project since can neither join the run nor stop it.
    pub fn request_to_resume(&self) -> Request {
        let mut request = self.request().clone();
        if self.contents.lost.is_empty() && request.base_ref.is_none() {
            request.keys = configs(&self.contents).into_iter().collect();
        }
        request
    }

    /// Puts a new plan of the same request in place of the old. Each point whose inputs are the same
    /// keeps its result, and the other results move to `superseded/`, from where undoing the edit
    /// brings them back. Configs that the run never had are left out.
    /// Returns what a user should be warned of.
    pub fn update(&mut self, mut plan: Plan, driving: &Driving) -> Result<Vec<String>, RunError> {
        let run = &self.contents;
        let secrets = plan.typed_secrets();
        let mut warnings = keep_own_configs(run, &mut plan)?;
        let stored = run.jobs.iter().filter(|job| !job.spec.given);
        let mut old: Vec<_> = stored
            .map(|job| EarlierJob::new(job.spec.clone(), job.dir.clone()))
            .collect();
        // A job's folder is deleted to have it measured again.
        let superseded = match run.lost.is_empty() {
            true => superseded_jobs(&run.path),
            false => Vec::new(),
        };
        let mut new = pair(&old, plan.jobs);
        let successor =
            |new: &[NewJob], index| new.iter().position(|job| job.continues == Some(index));

        let live = status::look(run, driving)?;
        for (index, job) in old.iter().enumerate() {
            let kept = successor(&new, index).map_or(0, |it| new[it].shared_with(&job.spec));
            let is_live = live
                .iter()
                .any(|it| it.name == job.spec.name && it.state.is_in_flight());
            if is_live && kept < job.spec.concurrencies().len() {
                return Err(RunError::ChangedInFlight(job.spec.name.clone()));
            }
        }
        warnings.extend(old.iter().filter_map(|job| what_is_lost(job, &new)));
        let continued = new
            .iter()
            .filter_map(|job| Some((job, &old[job.continues?])));
        let unknown: BTreeSet<_> = continued
            .flat_map(|(new, old)| new.identity.unknown_to(&old.identity))
            .collect();
        if !unknown.is_empty() {
            warnings.push(format!(
                "the release that planned this run kept no digest of {}, which is taken to be unchanged",
                first_few(&Vec::from_iter(unknown))
            ));
        }

        // First forget the jobs that go, so that a kill in between leaves a run that still opens.
        let mut manifest = run.manifest.clone();
        let dropped: Vec<_> = (0..old.len())
            .filter(|&index| successor(&new, index).is_none())
            .collect();
        manifest
            .jobs
            .retain(|name| dropped.iter().all(|&index| old[index].spec.name != *name));
        manifest.write(&run.path)?;
        for index in dropped {
            old[index].dir = supersede_job(&run.path, &old[index].spec.name)?;
        }

        let given = run
            .jobs
            .iter()
            .filter(|job| job.spec.given)
            .map(|job| job.spec.name.clone());
        let kept = new
            .iter()
            .filter_map(|job| Some(old[job.continues?].spec.name.clone()));
        let mut names = Names::without(kept.chain(given.clone()));
        for job in &mut new {
            job.planned.taken = results_elsewhere(job, &old, &superseded);
            let PlannedJob { spec, taken } = &mut job.planned;
            match job.continues.map(|index| &old[index]) {
                Some(earlier) => {
                    (spec.name, spec.id) = (earlier.spec.name.clone(), earlier.spec.id.clone());
                    spec.write(&earlier.dir)?;
                    earlier.relabel(spec)?;
                    taken
                        .iter()
                        .try_for_each(|taken| taken.copy_to(spec, &earlier.dir))?;
                }
                None => {
                    spec.rename(names.give(spec));
                    write_job(&run.path, &job.planned)?;
                }
            }
        }
        warnings.extend(new.iter().filter_map(|job| what_is_back(job, &superseded)));
        // Only now, since another job may have taken them over.
        for (job, earlier) in new
            .iter()
            .filter_map(|job| Some((job, &old[job.continues?])))
        {
            let unwanted = earlier
                .spec
                .concurrencies()
                .iter()
                .filter(|&&conc| !job.asks_for(conc));
            let files: Vec<_> = unwanted
                .flat_map(|&conc| earlier.dir.results_at(conc))
                .collect();
            if !files.is_empty() {
                let folder = supersede(&run.path, &earlier.spec.name, &files)?;
                // It says what they were measured with, in case they are wanted again.
                earlier.spec.write(&JobDir::new(folder))?;
            }
        }

        let then = manifest
            .resumed
            .last()
            .unwrap_or(&manifest.first)
            .describe();
        let now = Planning::now(plan.revision);
        if then != now.describe() {
            warnings.push(format!(
                "the run was planned by {then}, and goes on with {}; a change of weights, images or scripts is not noticed",
                now.describe()
            ));
            manifest.resumed.push(now);
        }
        manifest.simulated = new.iter().any(|job| job.planned.spec.has_no_real_engine());
        manifest.quick = plan.request.quick;
        manifest.inputs = Request {
            keys: manifest.inputs.keys,
            ..plan.request
        };
        (manifest.cluster, manifest.prices) = (plan.cluster, plan.prices);
        manifest.jobs = new
            .into_iter()
            .map(|job| job.planned.spec.name)
            .chain(given)
            .collect();
        manifest.write(&run.path)?;
        self.contents = Contents {
            secrets,
            ..Contents::read(&run.path)?
        };
        Ok(warnings)
    }
}

fn configs(run: &Contents) -> BTreeSet<String> {
    let planned = run.jobs.iter().filter(|job| !job.spec.given);
    planned.map(|job| job.spec.job.config.clone()).collect()
}

/// Drops the jobs of configs that the run never had, with a warning for each config.
fn keep_own_configs(run: &Contents, plan: &mut Plan) -> Result<Vec<String>, RunError> {
    let mut own = configs(run);
    let specs = plan.jobs.iter().map(|job| &job.spec);
    let was_lost = |spec: &&JobSpec| run.lost.iter().any(|folder| folder.ends_with(&spec.name));
    own.extend(specs.filter(was_lost).map(|spec| spec.job.config.clone()));
    let asked: BTreeSet<_> = plan.jobs().map(|job| job.config.clone()).collect();
    // Such as after a checkout of another branch, whose changelog asks for something else.
    if let Some(gone) = own.difference(&asked).next() {
        return Err(RunError::OtherConfigs(gone.clone()));
    }
    plan.jobs.retain(|job| own.contains(&job.spec.job.config));
    let left_out = |config| {
        format!(
            "{config} was not part of this run, so it is left out; `infersweep run` measures it"
        )
    };
    Ok(asked.difference(&own).map(left_out).collect())
}

/// Lets each new job continue the equal old job with which it shares most concurrencies.
fn pair(old: &[EarlierJob], planned: Vec<PlannedJob>) -> Vec<NewJob> {
    let mut continued = BTreeSet::new();
    let pair = |planned: PlannedJob| {
        let identity = Identity::of(&planned.spec);
        let mut job = NewJob {
            planned,
            identity,
            continues: None,
        };
        let shared = |index: &usize| job.shared_with(&old[*index].spec);
        let fits = |index: &usize| {
            !continued.contains(index) && shared(index) > 0 && job.equals(&old[*index])
        };
        // Of equals, `max_by_key` gives the last.
        job.continues = (0..old.len()).rev().filter(fits).max_by_key(shared);
        continued.extend(job.continues);
        job
    };
    planned.into_iter().map(pair).collect()
}

/// The results for `job` that other old jobs have, as when two entries have been merged, or that
/// were superseded by an edit that is now undone.
fn results_elsewhere(job: &NewJob, old: &[EarlierJob], superseded: &[EarlierJob]) -> Vec<Taken> {
    let own = job.continues.map_or(&[][..], |index| &old[index].finished);
    let wanted = job
        .planned
        .spec
        .concurrencies()
        .iter()
        .filter(|conc| !own.contains(conc));
    let find = |&conc: &u32| {
        // If the run has had this point all along, its result was deleted to have it measured again.
        let had_it = |it: &EarlierJob| it.spec.concurrencies().contains(&conc) && job.equals(it);
        let superseded = if old.iter().any(had_it) {
            &[]
        } else {
            superseded
        };
        let earlier = old
            .iter()
            .chain(superseded)
            .find(|it| it.finished.contains(&conc) && job.equals(it))?;
        Some(Taken {
            from: earlier.dir.clone(),
            conc,
            origin: None,
        })
    };
    wanted.filter_map(find).collect()
}

/// Says which results of `job` come from `superseded`.
fn what_is_back(job: &NewJob, superseded: &[EarlierJob]) -> Option<String> {
    let is_back = |taken: &&Taken| superseded.iter().any(|it| it.dir == taken.from);
    let back = listed(job.planned.taken.iter().filter(is_back).map(|it| it.conc));
    let name = &job.planned.spec.name;
    (!back.is_empty())
        .then(|| format!("{name}: took back the results at concurrency {back} from superseded/"))
}

/// Says why the results of `old` that no new job takes over are set aside.
fn what_is_lost(old: &EarlierJob, new: &[NewJob]) -> Option<String> {
    let is_kept = |conc: u32| new.iter().any(|job| job.asks_for(conc) && job.equals(old));
    let lost: Vec<_> = old
        .finished
        .iter()
        .copied()
        .filter(|&conc| !is_kept(conc))
        .collect();
    let first = *lost.first()?;
    let alike = new
        .iter()
        .filter(|job| job.asks_for(first) && job.is_like(old));
    let nearest = alike
        .map(|job| old.identity.differences(&job.identity))
        .min_by_key(Vec::len);
    let why = match nearest {
        Some(differences) => format!("its inputs have changed ({})", first_few(&differences)),
        None => format!(
            "the project no longer asks for it at concurrency {}",
            listed(lost)
        ),
    };
    Some(format!(
        "{}: {why}; the old results are in superseded/",
        old.spec.name
    ))
}
