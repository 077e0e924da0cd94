//! What one check found, and the wording that the checks share.

use std::collections::BTreeSet;

use infersweep_source::Finding;

use crate::check_id::CheckId;
use crate::discussion;
use crate::evidence::Evidence;
use crate::verdict::{Check, Status};

/// A check's result, before a maintainer's acceptance is applied.
#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub status: Status,
    pub reason: String,
    pub facts: Vec<String>,
}

impl Status {
    pub(super) fn because(self, reason: impl Into<String>) -> Outcome {
        Outcome {
            status: self,
            reason: reason.into(),
            facts: Vec::new(),
        }
    }
}

impl Outcome {
    pub(super) fn with(mut self, facts: impl IntoIterator<Item = String>) -> Self {
        self.facts.extend(facts);
        self
    }

    /// A maintainer can settle what needs review, but never what failed.
    pub(super) fn into_check(mut self, evidence: &Evidence, id: CheckId) -> Check {
        let accepted = discussion::accepted_by(&evidence.facts, id);
        if let (Status::NeedsReview, Some(login)) = (self.status, accepted) {
            self.status = Status::Pass;
            self.reason = format!("reviewed and accepted by `{login}`: {}", self.reason);
        }
        let mut seen = BTreeSet::new();
        self.facts.retain(|fact| seen.insert(fact.clone()));
        Check {
            number: id.number(),
            name: id.name(),
            status: self.status,
            reason: evidence.relative(self.reason),
            facts: (self.facts.into_iter().map(|fact| evidence.relative(fact))).collect(),
        }
    }
}

/// A finding on one line.
pub(super) fn cite(finding: &Finding) -> String {
    format!(
        "`{}`: {} ({})",
        finding.place, finding.message, finding.rule
    )
}

/// Each item as code, with commas between.
pub(super) fn listed(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| format!("`{item}`")).collect();
    items.join(", ")
}
