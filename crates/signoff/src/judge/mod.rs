//! From evidence to a verdict.

mod checklist;
mod cookbook;
mod edits;
mod evals;
mod people;
mod policy;
mod results;
mod sweep;

use std::collections::BTreeSet;

use infersweep_changelog::{Affected, Change, Effect, Plan, PlanOptions, affected};
use infersweep_config_model::{Overrides, Project};
use infersweep_matrix::{Job, plan_keys};
use infersweep_source::{Finding, Findings, SourceFile};

use self::edits::Compared;
use self::results::Results;
use crate::discussion::{self, SignOff};
use crate::error::Error;
use crate::evidence::{Evidence, Facts, Run};
use crate::verdict::{Check, Status, Verdict};

/// Judges a pull request by its evidence alone. `allow` names rules whose errors are to be
/// warnings, as on the command line.
pub fn judge(evidence: &Evidence, allow: &[String]) -> Result<Verdict, Error> {
    let case = Case::new(evidence, allow)?;
    let rules = policy::Rules::run(&case);
    let results = case.run.as_ref().map(|run| Results::of(evidence, run));

    let (cookbook, chat_templates) = (cookbook::check(&case), rules.chat_templates());
    let (acceptance, append_only) = (rules.acceptance(), rules.append_only());
    let checklist = checklist::check(
        &case,
        &[
            ("single-node", cookbook.status),
            ("cookbook", cookbook.status),
            ("chat template", chat_templates.status),
            ("golden", acceptance.status),
            ("append-only", append_only.status),
        ],
    )?;
    let outcomes = [
        ("CODEOWNER", people::code_owner(&case)?),
        ("sweep", sweep::check(&case, results.as_ref())?),
        ("evals", evals::check(&case, results.as_ref())?),
        ("recipe link", cookbook),
        ("reuse command", people::reuse_command(&case)),
        ("checklist", checklist),
        ("upstream image, engine first", rules.images()),
        ("retired models", rules.retired()),
        ("architecture", rules.architecture()),
        ("chat templates", chat_templates),
        ("engine patches", rules.patches()),
        ("golden acceptance", acceptance),
        ("append-only", append_only),
        ("changelog", rules.changelog()),
        ("configs and recipes", rules.others()),
    ];
    let numbered = (0..).zip(outcomes);
    let checks: Vec<_> = numbered
        .map(|(number, (name, outcome))| outcome.settle(evidence, number, name))
        .collect();
    let worst = checks.iter().map(|check| check.status);
    Ok(Verdict {
        pull_request: case.facts.pull.number,
        head: case.facts.pull.head.sha.to_string(),
        signer: case.sign_off.as_ref().map(|it| it.author.to_owned()),
        status: worst.fold(Status::Pass, Status::max),
        checks,
    })
}

/// What every check starts from.
struct Case<'a> {
    evidence: &'a Evidence,
    facts: &'a Facts,
    sign_off: Option<SignOff<'a>>,
    run: Option<Run<'a>>,
    /// The project at the tip of the base branch, whose policy holds.
    main: Project,
    /// The project at the merge base.
    base: Project,
    head: Project,
    change: Change,
    affected: Vec<Affected>,
    compared: Compared,
    /// `None` if the changelog has no new entry.
    plan: Result<Option<Plan>, Findings>,
    /// The keys of the configs that the pull request alters or has measured.
    submitted: BTreeSet<String>,
    /// The throughput jobs of their scenarios that it alters or has measured.
    jobs: Vec<Job>,
}

impl<'a> Case<'a> {
    fn new(evidence: &'a Evidence, allow: &[String]) -> Result<Self, Error> {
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
    fn main_file(&self, path: &str) -> Result<Option<SourceFile>, Error> {
        match self.main.tree().read_if_exists(path)? {
            None => Ok(self.evidence.tree(&self.facts.main).read_if_exists(path)?),
            found => Ok(found),
        }
    }

    /// The changed files whose effect no comparison shows.
    fn code(&self) -> Vec<&'a str> {
        let paths = self.facts.paths();
        paths.filter(|path| self.compared.is_code(path)).collect()
    }

    /// Whether the changelog asks for no job at all.
    fn runs_nothing(&self) -> bool {
        let empty = |plan: &Plan| plan.benchmarks.is_empty() && plan.evals.is_empty();
        (self.plan.as_ref()).is_ok_and(|plan| plan.as_ref().is_none_or(empty))
    }
}

/// A check's result before it has a number.
#[derive(Clone, Debug)]
struct Outcome {
    status: Status,
    reason: String,
    facts: Vec<String>,
}

impl Status {
    fn because(self, reason: impl Into<String>) -> Outcome {
        Outcome {
            status: self,
            reason: reason.into(),
            facts: Vec::new(),
        }
    }
}

impl Outcome {
    fn with(mut self, facts: impl IntoIterator<Item = String>) -> Self {
        self.facts.extend(facts);
        self
    }

    /// A maintainer can settle what needs review, but never what failed.
    fn settle(mut self, evidence: &Evidence, number: u8, name: &'static str) -> Check {
        let accepted = discussion::accepted_by(&evidence.facts, number);
        if let (Status::NeedsReview, Some(login)) = (self.status, accepted) {
            self.status = Status::Pass;
            self.reason = format!("reviewed and accepted by `{login}`: {}", self.reason);
        }
        let mut seen = BTreeSet::new();
        self.facts.retain(|fact| seen.insert(fact.clone()));
        Check {
            number,
            name,
            status: self.status,
            reason: evidence.relative(self.reason),
            facts: (self.facts.into_iter().map(|fact| evidence.relative(fact))).collect(),
        }
    }
}

/// A finding on one line.
fn cite(finding: &Finding) -> String {
    format!(
        "`{}`: {} ({})",
        finding.place, finding.message, finding.rule
    )
}

/// "1 job", "2 jobs".
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Each item as code, with commas between.
fn listed(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| format!("`{item}`")).collect();
    items.join(", ")
}
