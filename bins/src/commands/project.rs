//! The flags and output that the commands on a project share.

use std::path::PathBuf;

use infersweep_config_model::{Overrides, Project};
use infersweep_source::{Colour, Finding, Findings, Tree, closest, render};

use crate::terminal;

/// More findings than this are only counted.
const MOST_SHOWN: usize = 200;

#[derive(clap::Args, Clone, Debug)]
pub struct ProjectArgs {
    /// The project's folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub project: PathBuf,
    /// Lower this rule's errors to warnings; may be repeated
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    pub allow: Vec<String>,
}

impl ProjectArgs {
    /// The folder on disk.
    pub fn tree(&self) -> Tree {
        Tree::folder(&self.project)
    }

    /// `--allow`, as overrides.
    pub fn overrides(&self) -> Overrides {
        let mut overrides = Overrides::default();
        overrides.allow = self.allow.clone();
        overrides
    }

    /// Opens the project, with these flags added to a command's own `overrides`.
    pub fn open_with(&self, mut overrides: Overrides) -> anyhow::Result<Project> {
        overrides.allow.clone_from(&self.allow);
        let project = Project::load(self.tree(), &overrides)?;
        self.warn_of_mistyped_rules(project.findings());
        Ok(project)
    }

    /// A mistyped `--allow` would leave its user looking at the error that they meant to lower.
    fn warn_of_mistyped_rules(&self, findings: &Findings) {
        for allowed in &self.allow {
            let rules = findings.iter().map(|finding| finding.rule.as_str());
            if let Some(meant) = closest(allowed, rules).filter(|meant| meant != allowed) {
                terminal::warn(format_args!("--allow {allowed}: did you mean `{meant}`?"));
            }
        }
    }
}

/// Shows findings on stderr, in the order of their files. Returns whether none is an error.
pub fn show(findings: &Findings) -> bool {
    let mut findings = findings.clone();
    findings.sort();
    let (all, errors) = (findings.len(), findings.error_count());
    if all > MOST_SHOWN && errors > 0 {
        findings.retain(Finding::is_error);
    }
    findings.truncate(MOST_SHOWN);
    if all > 0 {
        let coloured = terminal::in_colour(&std::io::stderr());
        let colour = if coloured {
            Colour::Always
        } else {
            Colour::Never
        };
        terminal::note(render(&findings, colour));
    }
    if findings.len() < all {
        terminal::note(format_args!("and {} more findings", all - findings.len()));
    }
    errors == 0
}
