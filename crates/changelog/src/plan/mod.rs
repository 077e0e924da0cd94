//! The sweep that a change's new entries ask for.

mod append_only;
mod entries;
mod json;

use std::collections::HashSet;

use indexmap::IndexMap;
use infersweep_config_model::{Dialect, Project, ScenarioType};
use infersweep_matrix::{
    EvalMode, Job, TestConfig, cover_recipes, distinct_evals, test_config, trim_plan,
};
use infersweep_source::{Finding, Findings, Level, Place};

use self::entries::Request;
use crate::affected::{Effect, affected};
use crate::change::Change;
use crate::entry::{Entry, NewEntry};
use crate::error::Error;
use crate::rules;

/// The flags of a plan, which a pull request's labels set in CI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlanOptions {
    /// Measure each topology at its lowest concurrency alone.
    pub trim_conc: bool,
    /// Run an eval at every point that can have one.
    pub all_evals: bool,
    /// Measure no throughput.
    pub evals_only: bool,
}

/// The jobs that a change asks for. It serializes as `process_changelog.py`'s JSON.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The change's new entries.
    pub entries: Vec<Entry>,
    /// The jobs that measure throughput.
    pub benchmarks: Vec<Job>,
    /// The jobs that run an eval, and nothing else.
    pub evals: Vec<Job>,
    /// What is odd about the entries or their jobs.
    pub warnings: Findings,
    base_ref: String,
    head_ref: String,
    dialect: Dialect,
}

impl Change {
    /// The jobs that the new entries ask for. `project` is the one at the [head](Self::head).
    pub fn plan(&self, project: &Project, options: &PlanOptions) -> Result<Plan, Error> {
        let entries = self.new_entries()?;
        let mut findings: Findings = project.findings().errors().cloned().collect();
        findings.extend(contradictions(&entries, self.new.file.root(), *options));
        let resolve = |entry| Request::resolve(entry, project, &mut findings);
        let mut requests: Vec<_> = entries.iter().map(resolve).collect();
        if findings.has_errors() {
            return Err(findings.into());
        }
        let base = match entries.iter().any(|new| new.entry.append_only) {
            true => Some(project.with_tree(self.base().clone())?),
            false => None,
        };
        if let Some(base) = &base {
            let out_of_scope = append_only::check_scope(base, project, &requests);
            if out_of_scope.has_errors() {
                return Err(out_of_scope.into());
            }
        }

        // Where two entries name a config the first one counts, so the wider selection goes first.
        requests.sort_by_key(|request| !request.entry.all_evals);
        let (mut benchmarks, mut evals) = (Vec::new(), Vec::new());
        let (mut measured, mut scored) = (Claims::default(), Claims::default());
        for request in &requests {
            let (entry, start) = (request.entry, (benchmarks.len(), evals.len()));
            if !(options.evals_only || entry.evals_only || entry.all_evals) {
                for group in measured.claim(request) {
                    let mut jobs = group.jobs(project, EvalMode::None, &mut findings)?;
                    if let Some(base) = &base {
                        let old = group.jobs(base, EvalMode::None, &mut findings)?;
                        jobs = append_only::added_points(&old, jobs, request.place, &mut findings);
                    }
                    benchmarks.extend(jobs);
                }
            }
            if !(entry.append_only || entry.no_evals) {
                let all = options.all_evals || entry.all_evals;
                let mode = if all { EvalMode::All } else { EvalMode::Only };
                let least = entry.eval_min_prefill_ep.map_or(0, u32::from);
                for group in scored.claim(request) {
                    let jobs = group.jobs(project, mode, &mut findings)?.into_iter();
                    evals.extend(jobs.filter(|job| {
                        !job.topology.is_multinode() || job.topology.lead().ep >= least
                    }));
                }
            }
            if requests.len() == 1 && !entry.retired && start == (benchmarks.len(), evals.len()) {
                let message = "this entry asks for no job";
                let finding = Finding::warning(rules::PLAN, request.place.clone(), message);
                findings.push(finding.help("compare its options with its configs' scenarios"));
            }
        }
        if let Some(base) = base.filter(|_| !findings.has_errors()) {
            // InferenceX compares rows alone, and the plan has to stay its plan.
            let configs = affected(&base, project)?.into_iter();
            for config in configs.filter(|config| config.effect != Effect::Extended) {
                let mut finding = config.not_append_only(project);
                finding.level = Level::Warning;
                findings.push(finding);
            }
        }
        if options.trim_conc {
            benchmarks = trim_plan(benchmarks);
        }
        findings.extend(cover_recipes(project, &mut benchmarks));
        findings.sort();
        if findings.has_errors() {
            return Err(findings.into());
        }
        Ok(Plan {
            entries: entries.iter().map(|new| new.entry.clone()).collect(),
            benchmarks,
            evals: distinct_evals(evals),
            warnings: findings,
            base_ref: self.base_ref.clone(),
            head_ref: self.head_ref.clone(),
            dialect: project.dialect(),
        })
    }
}

fn contradictions(entries: &[NewEntry], file: Place, options: PlanOptions) -> Findings {
    let refuse =
        |place, message: String, help| Finding::error(rules::PLAN, place, message).help(help);
    let mut findings = Findings::new();
    if entries.is_empty() {
        let message = "the changelog has no new entry".to_owned();
        findings.push(refuse(
            file,
            message,
            "draft one with `infersweep changelog add`",
        ));
    }
    let flag = (options.all_evals.then_some("--all-evals"))
        .or(options.evals_only.then_some("--evals-only"));
    let mixed = entries.iter().any(|new| !new.entry.append_only);
    for NewEntry { entry, place } in entries {
        if entry.append_only && mixed {
            let message =
                "an `append-only` entry cannot share a sweep with a regular one".to_owned();
            let help = "move it to a pull request of its own";
            findings.push(refuse(place.key("append-only"), message, help));
        }
        for (field, set) in [
            ("append-only", entry.append_only),
            ("no-evals", entry.no_evals),
        ] {
            if let Some(flag) = flag.filter(|_| set) {
                let message = format!("`{field}` runs no eval, but `{flag}` selects evals");
                let help = "drop the flag, or the pull request's label of that name";
                findings.push(refuse(place.key(field), message, help));
            }
        }
    }
    findings
}

/// The scenarios of configs that an earlier entry has asked for already.
#[derive(Default)]
struct Claims<'a>(HashSet<(&'a str, ScenarioType)>);

/// Configs that are expanded together. That matters: evals are picked across a whole group.
struct Group {
    scenarios: Vec<ScenarioType>,
    keys: Vec<String>,
}

impl<'a> Claims<'a> {
    fn claim(&mut self, request: &Request<'a>) -> Vec<Group> {
        let mut groups: IndexMap<Vec<ScenarioType>, Vec<String>> = IndexMap::new();
        for &key in &request.keys {
            let mut scenarios = ScenarioType::ALL.to_vec();
            scenarios.retain(|&kind| request.entry.covers(kind) && self.0.insert((key, kind)));
            if !scenarios.is_empty() {
                groups.entry(scenarios).or_default().push(key.to_owned());
            }
        }
        let groups = groups.into_iter();
        (groups.map(|(scenarios, keys)| Group { scenarios, keys })).collect()
    }
}

impl Group {
    fn jobs(
        &self,
        project: &Project,
        evals: EvalMode,
        findings: &mut Findings,
    ) -> Result<Vec<Job>, Error> {
        let mut selection = TestConfig::default();
        selection.keys.clone_from(&self.keys);
        selection.common.scenarios.clone_from(&self.scenarios);
        selection.common.evals = evals;
        let matrix = test_config(project, &selection)?;
        findings.extend(matrix.findings);
        Ok(matrix.jobs)
    }
}
