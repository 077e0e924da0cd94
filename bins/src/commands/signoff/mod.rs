//! `infersweep signoff`.

use std::path::PathBuf;

use anyhow::Context;
use infersweep_config_model::Settings;
use infersweep_signoff::{Evidence, Gather, GitHub, Posted, RepositoryName, judge};
use jiff::civil::Date;

use super::project::{FOREIGN_REPOSITORY, ProjectArgs, today};
use crate::exit::{Outcome, Verdict};
use crate::terminal;

/// Judge whether a pull request may be merged
///
/// It gathers the evidence from GitHub, with the token in GITHUB_TOKEN or GH_TOKEN. Exits 1 if a
/// check fails or still needs review.
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").required(true),
    after_help = "Example:\n  infersweep signoff --pr 2238 --out evidence --post\n  \
        infersweep signoff --evidence evidence"
)]
pub struct Args {
    /// The pull request to gather the evidence of
    #[arg(long, value_name = "N", group = "source")]
    pr: Option<u32>,
    /// Judge a folder that was gathered earlier, with no network
    #[arg(long, value_name = "DIR", group = "source")]
    evidence: Option<PathBuf>,
    /// A new folder to keep the evidence in [default: a temporary one]
    #[arg(long, value_name = "DIR", conflicts_with = "evidence")]
    out: Option<PathBuf>,
    /// The day of the review [default: today, in UTC]
    #[arg(long, value_name = "YYYY-MM-DD", conflicts_with = "evidence")]
    date: Option<Date>,
    /// The repository [default: the project's `repository`]
    #[arg(long, value_name = "OWNER/NAME", env = "GITHUB_REPOSITORY")]
    repo: Option<RepositoryName>,
    /// GitHub's API
    #[arg(long, value_name = "URL", env = "GITHUB_API_URL", default_value = GitHub::API)]
    api_url: String,
    /// Post the verdict on the pull request, or update the one posted before
    #[arg(long)]
    post: bool,
    /// Exit 0 if a maintainer's /use names a sweep that stands for the head, or none is due, whatever else fails
    #[arg(long, conflicts_with = "post")]
    reusable: bool,
    /// How to print the verdict
    #[arg(long, value_enum, default_value_t = Format::Markdown)]
    format: Format,
    #[command(flatten)]
    project: ProjectArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Markdown,
    Json,
}

impl Args {
    fn github(&self, repository: RepositoryName) -> GitHub {
        let tokens = ["GITHUB_TOKEN", "GH_TOKEN"].map(|name| std::env::var(name).ok());
        let token = tokens.into_iter().flatten().find(|token| !token.is_empty());
        GitHub::new(&self.api_url, repository, token.as_deref())
            .on_progress(|line| terminal::note(line))
    }

    fn gather(&self, pull_request: u32) -> anyhow::Result<Evidence> {
        let repository = match &self.repo {
            Some(repository) => repository.clone(),
            None => {
                let (tree, settings) = Settings::find(&self.project.tree())?;
                anyhow::ensure!(
                    !settings.names_foreign_repository(&tree),
                    "{FOREIGN_REPOSITORY}, or give --repo"
                );
                settings.repository.parse()?
            }
        };
        let dir = self.project.project.canonicalize();
        let dir = dir.with_context(|| format!("cannot open {}", self.project.project.display()))?;
        let clone = dir.ancestors().find(|folder| folder.join(".git").exists());
        let within = clone.and_then(|top| dir.strip_prefix(top).ok()?.to_str());
        let mut gather = Gather::new(pull_request, self.date.unwrap_or_else(today));
        gather.folder = self.out.as_deref();
        gather.project = within.unwrap_or_default();
        gather.clone = clone;
        Ok(self.github(repository).gather(&gather)?)
    }
}

#[deny(clippy::wildcard_enum_match_arm)]
pub fn run(args: Args) -> Outcome {
    let evidence = match &args.evidence {
        Some(folder) => Evidence::open(folder)?,
        None => args.gather(args.pr.context("give --pr or --evidence")?)?,
    };
    let verdict = judge(&evidence, &args.project.allow)?;
    terminal::print(match args.format {
        Format::Markdown => verdict.markdown(),
        Format::Json => serde_json::to_string_pretty(&verdict)?,
    })?;
    if args.post {
        terminal::note(
            match args.github(evidence.repository().clone()).post(&verdict)? {
                Posted::Created => "Posted the verdict.",
                Posted::Updated => "Updated the verdict that was posted before.",
                Posted::Unchanged => "The verdict that was posted before still stands.",
                _ => unreachable!(),
            },
        );
    }
    Ok(Verdict::passed(match args.reusable {
        true => verdict.reuses_a_sweep(),
        false => verdict.passed(),
    }))
}
