//! Checks 6 to 14: what the rules of `infersweep check` find in the submitted configs.

use std::collections::BTreeSet;

use infersweep_changelog::rules::PLACEHOLDER;
use infersweep_checks::{Checker, ids, suspicion};
use infersweep_config_model::recipe::benchmark_script;
use infersweep_config_model::{PROJECT_FILE, SpecDecoding, acceptance};
use infersweep_launch::{Options, resolve};
use infersweep_matrix::Job;
use infersweep_source::{Finding, Findings, Level, RuleId, counted};

use super::edits::Edit;
use super::{Case, Outcome, cite, listed};
use crate::verdict::Status::{Fail, NeedsReview, NotApplicable, Pass};

const IMAGES: &[RuleId] = &[ids::UPSTREAM_IMAGE, ids::ENGINE_FIRST];
const ACCEPTANCE: &[RuleId] = &[
    ids::ACCEPTANCE_LENGTH,
    ids::ACCEPTANCE_CURVE,
    ids::DRAFT_TOKENS,
    ids::SYNTHETIC_ACCEPTANCE,
];
/// The rules that have a check to themselves.
const SINGLE: &[RuleId] = &[
    ids::RETIRED,
    ids::ARCHITECTURE_OVERRIDE,
    ids::CHAT_TEMPLATE,
    ids::ENGINE_PATCH,
    ids::APPEND_ONLY,
];

pub(super) struct Rules<'a> {
    case: &'a Case<'a>,
    /// Errors first. What a comment waives is among the warnings.
    findings: Findings,
    waived_errors: Findings,
}

impl<'a> Rules<'a> {
    pub fn run(case: &'a Case<'a>) -> Self {
        let report = Checker::new(&case.head)
            .on(case.facts.date)
            .only_configs(&case.submitted)
            .with_policy_of(&case.main)
            .with_change(&case.change, &case.base, Some(case.facts.pull.number))
            .run();
        let (mut findings, mut waived_errors) = (report.findings, Findings::new());
        for mut waived in report.waived {
            waived.message += &format!(" ({})", waived.help.as_deref().unwrap_or("waived"));
            waived_errors.extend(waived.is_error().then(|| waived.clone()));
            waived.level = Level::Warning;
            findings.push(waived);
        }
        // A config may keep a retired scenario that this pull request leaves alone.
        findings.retain(|it| {
            it.rule != ids::RETIRED || case.jobs.iter().any(|job| job.place == it.place)
        });
        findings.sort_by_key(|found| !found.is_error());
        Self {
            case,
            findings,
            waived_errors,
        }
    }

    fn of(&self, rules: &[RuleId]) -> Vec<&Finding> {
        let findings = self.findings.iter();
        findings
            .filter(|found| rules.contains(&found.rule))
            .collect()
    }

    /// Errors fail. Warnings are what a rule is unsure of, or what was waived, and need review.
    fn verdict(&self, rules: &[RuleId], fault: &str, otherwise: Outcome) -> Outcome {
        let findings = self.of(rules);
        let outcome = match findings.first() {
            None => return otherwise,
            Some(first) if first.is_error() => Fail.because(fault),
            Some(_) => NeedsReview.because(format!("it takes a person to tell whether {fault}")),
        };
        outcome.with(findings.into_iter().map(cite))
    }

    /// A pass, unless there is no job that it could be about.
    fn clean(&self, about: fn(&Job) -> bool, kind: &str, reason: &str) -> Outcome {
        let jobs = self.case.jobs.iter().filter(|job| about(job));
        let keys: BTreeSet<_> = jobs.map(|job| &job.config).collect();
        match keys.len() {
            0 => NotApplicable.because(format!("no {kind} is submitted")),
            1..=3 => Pass.because(format!("{reason}: {}", listed(keys))),
            many => Pass.because(format!("{reason}: {}", counted(many, "config"))),
        }
    }

    /// Like [`clean`](Self::clean), for rules that must have read how each job is launched.
    fn read_and_clean(&self, about: fn(&Job) -> bool, kind: &str, reason: &str) -> Outcome {
        let head = &self.case.head;
        let unread = |job: &&Job| match &job.recipe {
            Some(recipe) => head.recipe_file(recipe).is_err(),
            None if job.topology.is_multinode() => true,
            None => benchmark_script(
                head.tree(),
                &job.labels,
                job.spec_decoding,
                job.workload.scenario_type(),
            )
            .is_none(),
        };
        let jobs = self
            .case
            .jobs
            .iter()
            .filter(|job| about(job))
            .filter(unread);
        let keys: BTreeSet<_> = jobs.map(|job| &job.config).collect();
        match keys.is_empty() {
            true => self.clean(about, kind, reason),
            false => NeedsReview.because(format!(
                "no recipe or script of {} is here to be read",
                listed(keys)
            )),
        }
    }

    /// Adds what `rule` would suspect in the lines that the pull request adds to any code, such as
    /// a launcher, which no config leads to.
    fn with_added_code(&self, mut outcome: Outcome, rule: &RuleId, question: &str) -> Outcome {
        let mut suspects = Vec::new();
        for path in self.case.code() {
            let added = Edit::of(self.case.evidence, path).added;
            let is_suspect = |line: &&String| suspicion(line).as_ref() == Some(rule);
            if !added.is_empty() && suspicion(path).as_ref() == Some(rule) {
                suspects.push(format!("`{path}` changes"));
            }
            let lines = added.iter().filter(is_suspect);
            suspects.extend(lines.map(|line| format!("`{path}` gains `{}`", line.trim())));
        }
        if !suspects.is_empty() && outcome.status < NeedsReview {
            outcome = NeedsReview.because(question);
        }
        outcome.with(suspects)
    }

    /// Turns a failure into a question where the sign-off's details offer an excuse.
    fn excusable(&self, outcome: Outcome, words: &[&str], question: &str) -> Outcome {
        let excuse = self
            .case
            .sign_off
            .as_ref()
            .and_then(|it| it.detail_about(words));
        match excuse.filter(|_| outcome.status == Fail) {
            Some(excuse) => (NeedsReview.because(question))
                .with([format!("details: {excuse}")])
                .with(outcome.facts),
            None => outcome,
        }
    }

    pub fn images(&self) -> Outcome {
        let clean = self.clean(
            |_| true,
            "config",
            "no fork's image, and no engine out of turn",
        );
        let outcome = self.verdict(
            IMAGES,
            "an image is a fork's, or an engine comes before vLLM and SGLang",
            clean,
        );
        let words = ["exception", "new hardware", "new model architecture"];
        self.excusable(
            outcome,
            &words,
            "is the exception that the sign-off claims fair?",
        )
    }

    pub fn retired(&self) -> Outcome {
        let reason = format!("not retired on {}", self.case.facts.date);
        let clean = self.clean(|_| true, "config", &reason);
        self.verdict(
            &[ids::RETIRED],
            "a retired model or scenario is submitted",
            clean,
        )
    }

    pub fn architecture(&self) -> Outcome {
        let rule = ids::ARCHITECTURE_OVERRIDE;
        let clean = self.read_and_clean(
            |_| true,
            "config",
            "no override of the model's architecture",
        );
        let outcome = self.verdict(
            std::slice::from_ref(&rule),
            "the model's architecture is overridden",
            clean,
        );
        self.with_added_code(
            outcome,
            &rule,
            "does this code override the model's architecture?",
        )
    }

    pub fn chat_templates(&self) -> Outcome {
        let clean = self.read_and_clean(
            speculates,
            "speculative config",
            "measured through the chat template",
        );
        self.verdict(
            &[ids::CHAT_TEMPLATE],
            "speculative decoding is measured without a chat template",
            clean,
        )
    }

    pub fn patches(&self) -> Outcome {
        let rule = ids::ENGINE_PATCH;
        let clean = self.read_and_clean(|_| true, "config", "no sign of a patch");
        let mut outcome = self.verdict(std::slice::from_ref(&rule), "the engine is patched", clean);

        let folder = &self.case.main.settings().policy.waivers;
        let files = self.case.head.tree().files_in(folder).unwrap_or_default();
        let cited = |path: &&String| outcome.facts.iter().any(|fact| fact.contains(*path));
        let waivers: Vec<_> = files.iter().filter(cited).collect();
        let linked = |path: &&String| {
            let sign_off = self.case.sign_off.as_ref();
            sign_off.is_some_and(|it| it.detail_about(&[&path.to_lowercase()]).is_some())
        };
        if outcome.status == NeedsReview && !waivers.is_empty() {
            let names = listed(&waivers);
            outcome = match waivers.iter().all(linked) {
                true => NeedsReview.because(format!(
                    "does {names} cover exactly this patch, with a reason and a plan to remove it?"
                )),
                false => Fail.because(format!("the sign-off does not link the waiver {names}")),
            }
            .with(outcome.facts);
        }
        self.with_added_code(outcome, &rule, "does this code patch the engine?")
    }

    pub fn acceptance(&self) -> Outcome {
        let about = |job: &Job| speculates(job) && job.workload.agentic().is_some();
        let clean = self.read_and_clean(
            about,
            "agentic speculative config",
            "at the golden acceptance length",
        );
        let outcome = self.verdict(
            ACCEPTANCE,
            "an acceptance length or a draft count is wrong",
            clean,
        );
        let real = self
            .case
            .jobs
            .iter()
            .filter(|job| about(job) && ran_with_real_acceptance(self.case, job));
        let real: Vec<_> = real
            .map(|job| format!("`{}`: `{}`", job.place, job.config))
            .collect();
        if !real.is_empty() {
            let reason = "neither the entry nor the recipe forces the golden acceptance length";
            return Fail.because(reason).with(real).with(outcome.facts);
        }
        let mut errors = self.of(ACCEPTANCE).into_iter().filter(|it| it.is_error());
        match errors.all(|error| error.rule == ids::ACCEPTANCE_CURVE) {
            true => self.excusable(
                outcome,
                &["golden", "acceptance"],
                "there is no golden curve; is the sign-off's source sound?",
            ),
            false => outcome,
        }
    }

    pub fn append_only(&self) -> Outcome {
        let case = self.case;
        let entries = case.change.new_entries().unwrap_or_default();
        if !entries.iter().any(|new| new.entry.append_only) {
            return NotApplicable.because("no new entry is `append-only`");
        }
        let of_plan = case.plan.as_ref().err().into_iter();
        let faults: Vec<_> = of_plan
            .flat_map(Findings::errors)
            .chain(self.of(&[ids::APPEND_ONLY]))
            .map(cite)
            .collect();
        let code = case.code();
        if !faults.is_empty() {
            Fail.because("the change does more than add points to a curve")
                .with(faults)
        } else if code.is_empty() {
            Pass.because("points are only added, and every other keeps its row and recipe")
        } else {
            let reason =
                "points are only added; do the changes to these files reach the new points alone?";
            NeedsReview.because(reason).with([listed(code)])
        }
    }

    pub fn changelog(&self) -> Outcome {
        let case = self.case;
        // A placeholder is fine while the pull request is open, but the merge would keep it.
        let mut findings = case.change.check(None);
        findings.retain(|found| found.rule == PLACEHOLDER);
        case.main.apply_levels(&mut findings);
        findings.extend(
            self.findings
                .iter()
                .filter(|it| is_about_changelog(it))
                .cloned(),
        );
        findings.retain(Finding::is_error);
        if !findings.is_empty() {
            let number = case.facts.pull.number;
            let reason = format!(
                "the changelog is not ready; `infersweep changelog add` and `fix --pr {number}` can help"
            );
            Fail.because(reason).with(findings.iter().map(cite))
        } else if matches!(case.plan, Ok(None)) {
            NotApplicable.because("there is no new entry, and none is needed")
        } else {
            Pass.because("history is intact, and the new entries are complete")
        }
    }

    pub fn others(&self) -> Outcome {
        let claimed = [IMAGES, ACCEPTANCE, SINGLE].concat();
        let unclaimed = |it: &&Finding| !claimed.contains(&it.rule) && !is_about_changelog(it);
        let (errors, warnings): (Vec<_>, Vec<_>) = self
            .findings
            .iter()
            .filter(unclaimed)
            .partition(|it| it.is_error());
        let configures_checks =
            |path: &&str| path.ends_with(PROJECT_FILE) || path.ends_with(".gitattributes");
        let settings_files = self.case.facts.paths().filter(configures_checks);
        let waived = self
            .waived_errors
            .iter()
            .filter(|it| !claimed.contains(&it.rule));
        let questions: Vec<_> = settings_files
            .map(|path| format!("`{path}` changes"))
            .chain(waived.map(cite))
            .collect();
        if !errors.is_empty() {
            Fail.because("`infersweep check` finds mistakes")
                .with(errors.into_iter().map(cite))
        } else if !questions.is_empty() {
            NeedsReview
                .because("the pull request has a say in its own checks; does that hide anything?")
                .with(questions)
        } else {
            let clean = self.clean(|_| true, "config", "`infersweep check` finds no error");
            clean.with(
                warnings
                    .into_iter()
                    .map(|found| format!("warning: {}", cite(found))),
            )
        }
    }
}

/// infersweep forces the golden length by itself. InferenceX's older launchers have to be asked.
fn ran_with_real_acceptance(case: &Case, job: &Job) -> bool {
    let by_old_launcher = case.run.as_ref().is_some_and(|run| run.has_job_groups())
        && job
            .recipe
            .as_ref()
            .is_some_and(|recipe| recipe.from_setting);
    let entry = acceptance::Entry::new(&job.labels, &job.topology, true, &job.place);
    if !by_old_launcher || entry.asks_for_synthetic() {
        return false;
    }
    let recipe = resolve(&case.head, job, &Options::default(), &mut Findings::new());
    recipe.is_some_and(|recipe| {
        let (tree, settings) = (case.main.tree(), &case.main.settings().acceptance);
        acceptance::decide(tree, settings, &recipe, entry)
            .golden
            .is_some()
            && acceptance::declared(&recipe, recipe.generating_role()).is_empty()
    })
}

fn is_about_changelog(finding: &Finding) -> bool {
    finding.rule.as_str().starts_with("changelog-") || finding.rule == ids::UNLISTED_CHANGE
}

fn speculates(job: &Job) -> bool {
    job.spec_decoding != SpecDecoding::None
}
