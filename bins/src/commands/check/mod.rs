//! `infersweep check`.

use std::path::PathBuf;

use anyhow::Context;
use infersweep_changelog::Change;
use infersweep_checks::{Checker, Registry, Report, output};
use infersweep_config_model::Project;
use infersweep_source::{Tree, did_you_mean};
use jiff::civil::Date;

use super::project::{ProjectArgs, today};
use crate::exit::{Outcome, Verdict};
use crate::terminal;

/// Find mistakes in configs and recipes before they cost a run
///
/// It reports what would waste a run, mislabel its results or break the project's rules. Exits 1 if
/// any finding is an error.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  infersweep check
  infersweep check --base-ref origin/main --pr 2238 --format github
  infersweep check --explain gpu-count")]
pub struct Args {
    /// Config keys, with `*` and `?` as wildcards, or RECIPE.yaml[:SELECTOR] [default: every config]
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    #[command(flatten)]
    project: ProjectArgs,
    /// Report only what the change since REF introduces, and check its changelog entries
    #[arg(long, value_name = "REF")]
    base_ref: Option<String>,
    /// Check this revision [default: the working tree]
    #[arg(long, value_name = "REF")]
    head_ref: Option<String>,
    /// The pull request's number, which new changelog entries must link to
    #[arg(long, value_name = "N", requires = "base_ref")]
    pr: Option<u32>,
    /// Another folder to look for recipes in; may be repeated
    #[arg(long, value_name = "DIR")]
    recipes: Vec<PathBuf>,
    /// The day against which retirements are held [default: today, in UTC]
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<Date>,
    /// Give each place a finding of its own, even where several have one cause
    #[arg(long)]
    every_place: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Print what a rule finds and why, and check nothing
    #[arg(long, value_name = "RULE", conflicts_with = "reference")]
    explain: Option<String>,
    /// Print that for every rule, as Markdown
    #[arg(long)]
    reference: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Github,
    Sarif,
}

pub fn run(mut args: Args) -> Outcome {
    let registry = Registry::built_in();
    if let Some(id) = &args.explain {
        let known = || did_you_mean(id, registry.catalogue().map(|about| about.name));
        let about = registry
            .about(id)
            .with_context(|| format!("there is no rule `{id}`; {}", known()))?;
        terminal::print(format!("{id} ({})\n\n{}", about.level, about.text))?;
        return Ok(Verdict::Fine);
    }
    if args.reference {
        terminal::print(registry.reference())?;
        return Ok(Verdict::Fine);
    }

    let mut report = check(&mut args)?;
    if !args.every_place {
        report.merge_repeats();
    }
    let findings = &report.findings;
    let prefix = || Tree::folder(&args.project.project).repository_prefix();
    terminal::print(match args.format {
        Format::Text => terminal::rendered(findings, &std::io::stdout()),
        Format::Json => format!("{:#}", output::json(&report)),
        Format::Github => output::github(findings, &prefix()),
        Format::Sarif => format!("{:#}", output::sarif(findings, &registry, &prefix())),
    })?;
    let (errors, waived) = (findings.error_count(), report.waived.len());
    let warnings = findings.len() - errors;
    terminal::note(format_args!(
        "{errors} error(s), {warnings} warning(s), {waived} waived"
    ));
    Ok(Verdict::passed(errors == 0))
}

fn check(args: &mut Args) -> anyhow::Result<Report> {
    let mut overrides = args.project.overrides();
    overrides.recipe = args.project.take_recipe(&mut args.keys)?;
    overrides.recipes = args.recipes.clone();
    let head = args.head_ref.as_deref();
    let tree = head.map_or(Ok(args.project.tree()), |head| args.project.tree().at(head))?;
    let project = Project::load(tree, &overrides)?;
    args.project.warn_of_unknown_rules(&project);
    let change = args
        .base_ref
        .as_ref()
        .map(|base| Change::open(&args.project.project, base, head));
    let change = change.transpose()?;
    let base = change
        .as_ref()
        .map(|change| project.with_tree(change.base().clone()))
        .transpose()?;

    let mut checker = Checker::new(&project).on(args.date.unwrap_or_else(today));
    if !args.keys.is_empty() {
        checker = checker.only_configs(project.resolve_keys(&args.keys)?);
    }
    if let Some((change, base)) = change.as_ref().zip(base.as_ref()) {
        checker = checker.with_change(change, base, args.pr);
    }
    Ok(checker.run_on_change())
}
