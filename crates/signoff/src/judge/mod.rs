//! From evidence to a verdict.

mod case;
mod checklist;
mod cookbook;
mod edits;
mod evals;
mod outcome;
mod people;
mod policy;
mod results;
mod sweep;

use self::case::Case;
use self::outcome::{Outcome, cite, listed};
use self::results::Results;
use crate::check_id::CheckId;
use crate::error::Error;
use crate::evidence::Evidence;
use crate::verdict::{Status, Verdict};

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
        (CheckId::CodeOwner, people::code_owner(&case)?),
        (CheckId::Sweep, sweep::check(&case, results.as_ref())?),
        (CheckId::Evals, evals::check(&case, results.as_ref())?),
        (CheckId::RecipeLink, cookbook),
        (CheckId::ReuseCommand, people::reuse_command(&case)),
        (CheckId::Checklist, checklist),
        (CheckId::Images, rules.images()),
        (CheckId::RetiredModels, rules.retired()),
        (CheckId::Architecture, rules.architecture()),
        (CheckId::ChatTemplates, chat_templates),
        (CheckId::EnginePatches, rules.patches()),
        (CheckId::GoldenAcceptance, acceptance),
        (CheckId::AppendOnly, append_only),
        (CheckId::Changelog, rules.changelog()),
        (CheckId::ConfigsAndRecipes, rules.others()),
    ];
    let checks = outcomes.map(|(id, outcome)| outcome.into_check(evidence, id));
    let worst = checks.iter().map(|check| check.status);
    Ok(Verdict {
        pull_request: case.facts.pull.number,
        head: case.facts.pull.head.sha.to_string(),
        signer: case.sign_off.as_ref().map(|it| it.author.to_owned()),
        status: worst.fold(Status::Pass, Status::max),
        checks: checks.into(),
    })
}
