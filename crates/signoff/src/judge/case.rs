//! The projects, the plan and the sweep that a pull request is judged on.

use std::collections::BTreeSet;

use infersweep_changelog::{Affected, Change, Effect, Plan, PlanOptions, affected};
use infersweep_config_model::{Overrides, Project, ScenarioType};
use infersweep_matrix::{Job, plan_keys};
use infersweep_source::{Findings, SourceFile};

use super::edits::Compared;
use crate::discussion::{self, SignOff};
use crate::error::Error;
use crate::evidence::{Evidence, Facts, Run};

/// What every check starts from.
pub(super) struct Case<'a> {
    pub evidence: &'a Evidence,
    pub facts: &'a Facts,
    pub sign_off: Option<SignOff<'a>>,
    pub run: Option<Run<'a>>,
    /// The project at the tip of the base branch, whose policy holds.
    pub main: Project,
    /// The project at the merge base.
    pub base: Project,
    pub head: Project,
    pub change: Change,
    pub affected: Vec<Affected>,
    pub compared: Compared,
    /// `None` if the changelog has no new entry.
    pub plan: Result<Option<Plan>, Findings>,
    /// The keys of the configs that the pull request alters or has measured.
    pub submitted: BTreeSet<String>,
    /// The throughput jobs of their scenarios that it alters or has measured.
    pub jobs: Vec<Job>,
}

impl<'a> Case<'a> {
    pub(super) fn new(evidence: &'a Evidence, allow: &[String]) -> Result<Self, Error> {
        let facts = &evidence.facts;
        let commit = &facts.pull.head.sha;
        let trees = [evidence.merge_base(commit), commit].map(|id| evidence.project_tree(id));
        let mut overrides = Overrides::default();
        overrides.allow = allow.to_vec();
        let [base, head] = trees.clone().map(|tree| Project::load(tree, &overrides));
        let (base, head) = (base?, head?);
        let [before, after] = trees;
        let change = Change::between(before, after)?;

        // The labels that trim a sweep are not heeded: only a whole one may be merged.
        let mut options = PlanOptions::default();
        options.all_evals = facts.has_label("all-evals");
        let plan = match change.plan(&head, &options) {
            Ok(plan) => Ok(Some(plan)),
            _ if change.new_entries().is_ok_and(|entries| entries.is_empty()) => Ok(None),
            // Corrected links are the one edit of history that the rules allow.
            _ if change.new_entries().is_err() && change.check(None).is_empty() => Ok(None),
            Err(infersweep_changelog::Error::Refused(findings)) => Err(findings),
            Err(error) => return Err(error.into()),
        };
        let affected = affected(&base, &head)?;
        let entries = change.new_entries().unwrap_or_default();
        let is_submitted = |key: &str, scenario| {
            let mut named = entries
                .iter()
                .map(|new| &new.entry)
                .filter(|it| !it.retired);
            let mut altered = affected
                .iter()
                .filter(|it| !matches!(it.effect, Effect::Removed | Effect::Reduced));
            named.any(|entry| entry.names(key) && entry.covers(scenario))
                || altered.any(|it| it.key == key && it.scenarios.contains(&scenario))
        };
        let all = plan_keys(&head, &[], &[]).map_err(infersweep_changelog::Error::from)?;
        let mut jobs = all.jobs;
        let old = plan_keys(&base, &[], &[]).map_err(infersweep_changelog::Error::from)?;
        let mut compared = Compared::default();
        compared.add(&base, &old.jobs);
        compared.add(&head, &jobs);
        jobs.retain(|job| {
            !job.is_eval_only() && is_submitted(&job.config, job.workload.scenario_type())
        });
        Ok(Self {
            sign_off: discussion::sign_off(facts),
            run: evidence.sweep_run(),
            submitted: jobs.iter().map(|job| job.config.clone()).collect(),
            main: head.with_tree(evidence.project_tree(&facts.main))?,
            evidence,
            facts,
            base,
            head,
            change,
            affected,
            compared,
            plan,
            jobs,
        })
    }

    /// A file of the base branch: the project's, or else the repository's.
    pub(super) fn main_file(&self, path: &str) -> Result<Option<SourceFile>, Error> {
        match self.main.tree().read_if_exists(path)? {
            None => Ok(self.evidence.tree(&self.facts.main).read_if_exists(path)?),
            found => Ok(found),
        }
    }

    /// The changed files whose effect no comparison shows.
    pub(super) fn code(&self) -> Vec<&'a str> {
        let paths = self.facts.paths();
        paths.filter(|path| self.compared.is_code(path)).collect()
    }

    /// Whether the changelog asks for no job at all.
    pub(super) fn runs_nothing(&self) -> bool {
        let empty = |plan: &Plan| plan.benchmarks.is_empty() && plan.evals.is_empty();
        (self.plan.as_ref()).is_ok_and(|plan| plan.as_ref().is_none_or(empty))
    }
}

/// The key and the scenario of each job's config.
pub(super) fn scenarios<'a>(
    jobs: impl IntoIterator<Item = &'a Job>,
) -> BTreeSet<(&'a String, ScenarioType)> {
    let scenario = |job: &'a Job| (&job.config, job.workload.scenario_type());
    jobs.into_iter().map(scenario).collect()
}
