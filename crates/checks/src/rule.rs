//! What a validator is, and what it sees.

use std::sync::OnceLock;

use infersweep_changelog::Change;
use infersweep_config_model::policy::Policy;
use infersweep_config_model::{Config, Project};
use infersweep_source::{Finding, Findings, Level, Place, RuleId};
use jiff::civil::Date;

use crate::Case;
use crate::retirements::Retirements;

/// A validator. Implement [`about`](Self::about) and the hooks that it needs.
///
/// Hooks run in parallel. The findings of a config or a case get its key by themselves.
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Rule: Send + Sync {
    /// Its id, level and documentation.
    fn about(&self) -> About;

    /// Called once.
    fn check_project(&self, context: &Context, out: &mut Findings) {}

    /// Called for each config.
    fn check_config(&self, context: &Context, config: &Config, out: &mut Findings) {}

    /// Called for each search entry with each recipe that its jobs resolve to.
    fn check_case(&self, context: &Context, case: &Case, out: &mut Findings) {}

    /// Called once when a change is being checked.
    fn check_change(&self, context: &Context, changed: &Changed, out: &mut Findings) {}

    /// A finding with this rule's id and level.
    fn finding(&self, place: Place, message: impl Into<String>) -> Finding
    where
        Self: Sized,
    {
        self.about().finding(place, message)
    }

    /// A warning that says that it is unsure, for a heuristic.
    fn unsure(&self, place: Place, message: impl AsRef<str>) -> Finding
    where
        Self: Sized,
    {
        self.about().unsure(place, message)
    }
}

/// What a rule protects, which decides whether its errors stop a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Kind {
    /// That results are labelled with what really ran, and that GPU time isn't wasted.
    Run,
    /// What a project accepts. It stops no run.
    Policy,
    /// That a change and the changelog agree. It stops no run.
    Change,
    /// That a file can be read at all.
    Input,
}

/// A rule's id, level and documentation.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct About {
    /// Its permanent id, in lower case with dashes.
    pub name: &'static str,
    /// The level of its findings, unless the project sets another.
    pub level: Level,
    /// What it protects.
    pub kind: Kind,
    /// Markdown. The first paragraph is one sentence that says what is wrong.
    pub text: &'static str,
}

impl About {
    /// A rule whose findings are errors.
    pub const fn error(name: &'static str, kind: Kind, text: &'static str) -> Self {
        Self {
            name,
            level: Level::Error,
            kind,
            text,
        }
    }

    /// A rule whose findings are warnings.
    pub const fn warning(name: &'static str, kind: Kind, text: &'static str) -> Self {
        Self {
            name,
            level: Level::Warning,
            kind,
            text,
        }
    }

    /// Its name as an id.
    pub const fn id(&self) -> RuleId {
        RuleId::new(self.name)
    }

    pub(crate) fn finding(&self, place: Place, message: impl Into<String>) -> Finding {
        Finding::new(self.id(), self.level, place, message)
    }

    pub(crate) fn unsure(&self, place: Place, message: impl AsRef<str>) -> Finding {
        Finding::warning(self.id(), place, format!("unsure: {}", message.as_ref()))
    }

    /// The first paragraph, on one line.
    pub fn summary(&self) -> String {
        self.text
            .trim()
            .split("\n\n")
            .next()
            .unwrap_or_default()
            .replace('\n', " ")
    }
}

/// What every hook sees.
#[non_exhaustive]
pub struct Context<'a> {
    /// The project that is checked.
    pub project: &'a Project,
    /// The project whose policy, model list and golden curves count. A sign-off takes them from the
    /// base, so that a change can't loosen its own rules.
    pub authority: &'a Project,
    /// The day of the check. Without one, every announced retirement has happened.
    pub date: Option<Date>,
    /// The project before the change, when there is one.
    pub base: Option<&'a Project>,
    pub(crate) retirements: OnceLock<Retirements>,
}

impl Context<'_> {
    /// The policy in force.
    pub fn policy(&self) -> &Policy {
        &self.authority.settings().policy
    }
}

/// A change that is being checked.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Changed<'a> {
    /// Its changelog and trees.
    pub change: &'a Change,
    /// The project before it.
    pub base: &'a Project,
    /// The number of its pull request, if it has one.
    pub pr: Option<u32>,
}
