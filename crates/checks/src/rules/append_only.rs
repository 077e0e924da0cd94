use infersweep_changelog::rules::PLAN;
use infersweep_changelog::{Error, PlanOptions};

use crate::{About, Changed, Context, Finding, Findings, Kind, Level, Place};

pub(crate) const ABOUT: About = About::error(
    "append-only",
    Kind::Change,
    "A change that calls itself `append-only` alters an existing point or its recipe.

Its new points would join a curve that was measured another way.",
);

pub(super) fn check(context: &Context, changed: &Changed, out: &mut Findings) {
    let Changed { change, pr, .. } = changed;
    out.extend(change.check(*pr));
    if change
        .new_entries()
        .is_ok_and(|entries| !entries.is_empty())
    {
        match change.plan(context.project, &PlanOptions::default()) {
            // A plan must equal upstream's, which does not look into recipes, so it only warns.
            Ok(plan) => out.extend(plan.warnings.into_iter().map(|mut finding| {
                if finding.rule == ABOUT.id() {
                    finding.level = Level::Error;
                }
                finding
            })),
            Err(Error::Refused(findings)) => out.extend(findings),
            Err(error) => out.push(Finding::error(PLAN, Place::default(), error.to_string())),
        }
    }
}
