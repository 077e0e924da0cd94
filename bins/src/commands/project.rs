//! The flags and output that the commands on a project share.

use std::path::{Path, PathBuf};

use infersweep_checks::Registry;
use infersweep_config_model::{Overrides, Project, RecipeArgument};
use infersweep_source::{Finding, Findings, Tree, did_you_mean};
use jiff::tz::TimeZone;

use crate::terminal;

pub const FOREIGN_REPOSITORY: &str = "`repository` defaults to InferenceX's, but this is a clone of \
    another; write `repository: https://github.com/OWNER/NAME` in infersweep.yaml";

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

    /// Takes `FILE.yaml[:SELECTOR]` out of `keys`, for `Overrides::recipe`. Its folder becomes the
    /// project, unless --project names one.
    pub fn take_recipe(&mut self, keys: &mut Vec<String>) -> anyhow::Result<Option<String>> {
        let Some(named) = keys.iter().find_map(|key| RecipeArgument::parse(key)) else {
            return Ok(None);
        };
        anyhow::ensure!(
            keys.len() == 1,
            "name one recipe and no keys beside it; `FILE:SELECTOR` picks some of its variants"
        );
        keys.clear();
        if self.project != Path::new(".") {
            let path = std::path::absolute(named.folder)?.join(named.recipe);
            return Ok(Some(path.to_string_lossy().into_owned()));
        }
        self.project = named.folder;
        Ok(Some(named.recipe))
    }

    /// `--allow`, as overrides.
    pub fn overrides(&self) -> Overrides {
        let mut overrides = Overrides::default();
        overrides.allow = self.allow.clone();
        overrides
    }

    /// Opens the project with `overrides`, which start from [`overrides`](Self::overrides).
    pub fn open_with(&self, overrides: Overrides) -> anyhow::Result<Project> {
        let project = Project::load(self.tree(), &overrides)?;
        self.warn_of_unknown_rules(&project);
        Ok(project)
    }

    /// A mistyped id would leave its rule at the old level. It is no error, since a project may
    /// also be checked by a program with rules of its own.
    pub fn warn_of_unknown_rules(&self, project: &Project) {
        let registry = Registry::built_in();
        let flags = self.allow.iter().map(|id| ("--allow", id));
        let levels = project.settings().rules.keys();
        for (place, id) in flags.chain(levels.map(|id| ("the project's `rules`", id))) {
            if registry.about(id).is_none() {
                let advice = did_you_mean(id, registry.catalogue().map(|about| about.name));
                terminal::warn(format_args!(
                    "{place}: there is no built-in rule `{id}`; {advice}"
                ));
            }
        }
    }
}

/// The default of `--date`: this day in UTC.
pub fn today() -> jiff::civil::Date {
    jiff::Timestamp::now().to_zoned(TimeZone::UTC).date()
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
        terminal::note(terminal::rendered(&findings, &std::io::stderr()));
    }
    if findings.len() < all {
        terminal::note(format_args!("and {} more findings", all - findings.len()));
    }
    errors == 0
}
