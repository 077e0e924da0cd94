//! The flags that say which change a command is about.

use std::path::PathBuf;

use anyhow::Context;
use infersweep_changelog::Change;
use infersweep_config_model::{Project, Settings};
use infersweep_source::Findings;

use crate::commands::project::ProjectArgs;
use crate::exit::{Outcome, Verdict};
use crate::terminal;

#[derive(clap::Args)]
pub struct ChangeArgs {
    /// The branch that the change goes into; the change starts at the merge base with it
    /// [default: the main branch]
    #[arg(long, value_name = "REF")]
    pub base_ref: Option<String>,
    /// The changelog [default: the project's, perf-changelog.yaml]
    #[arg(long, value_name = "FILE")]
    pub changelog_file: Option<PathBuf>,
    #[command(flatten)]
    pub project: ProjectArgs,
}

impl ChangeArgs {
    pub fn open(&self, head_ref: Option<&str>) -> anyhow::Result<Change> {
        let dir = &self.project.project;
        let base_ref = (self.base_ref.clone())
            .or_else(|| infersweep_changelog::main_branch(dir))
            .context("found no git branch `main` or `master` here; name one with --base-ref")?;
        let change = Change::open(dir, &base_ref, head_ref)?;
        Ok(match &self.changelog_file {
            Some(file) => change.with_file(file)?,
            None => change,
        })
    }

    pub fn head_project(&self, change: &Change) -> anyhow::Result<Project> {
        Ok(Project::load(
            change.head().clone(),
            &self.project.overrides(),
        )?)
    }

    /// Prints what breaks the rules, at the levels that the project and `--allow` give them.
    pub fn report(&self, change: &Change, mut findings: Findings) -> Outcome {
        if !findings.is_empty() {
            let (_, settings) = Settings::find(change.head())?;
            settings.apply_levels(&self.project.allow, &mut findings);
        }
        terminal::print(terminal::rendered(&findings, &std::io::stdout()))?;
        Ok(Verdict::passed(!findings.has_errors()))
    }
}
