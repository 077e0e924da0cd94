//! `infersweep recipe`.

use std::io;

use infersweep_config_model::recipe::{RecipeFile, Resolved, split_selector};
use infersweep_launch::show::{Drawing, Placement};
use infersweep_launch::{Deployment, Options, deploy};
use infersweep_source::{Findings, SourceFile};

use crate::exit::{Outcome, Verdict};
use crate::terminal;

const EXAMPLE: &str = "Example:\n  infersweep recipe show recipes/disagg.yaml:override_low_latency";

/// Show what a recipe would start, without running it
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Draw a recipe's nodes, GPUs and start order.
    #[command(after_help = EXAMPLE)]
    Show(Show),
}

#[derive(clap::Args)]
struct Show {
    /// The recipe. A selector is `base`, `override_NAME`, `zip_override_NAME[INDEX]`, a pattern or `AXIS=VALUE`;
    /// without one, every variant but `base` is shown.
    #[arg(value_name = "FILE[:SELECTOR]")]
    recipe: String,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Add each process's files, variables and command to the text.
    #[arg(long)]
    commands: bool,
    /// Show what `run --simulate` would start.
    #[arg(long)]
    simulate: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A drawing for people.
    Text,
    /// An array with the processes of each variant.
    Json,
    /// Each variant merged, in schema 2.
    Yaml,
}

pub fn run(args: Args) -> Outcome {
    let Command::Show(show) = args.command;
    let (path, selector) = split_selector(&show.recipe);
    let mut findings = Findings::new();
    let variants = place(
        &SourceFile::open(path)?,
        selector,
        show.simulate,
        &mut findings,
    );
    findings.sort();
    if !findings.is_empty() {
        terminal::note(terminal::rendered(&findings, &io::stderr()).trim_end());
    }
    let is_shown = |(_, deployment): &(Resolved, Option<Deployment>)| {
        deployment.is_some() || matches!(show.format, Format::Yaml)
    };
    if variants.iter().any(is_shown) {
        terminal::print(show.format(path, &variants)?)?;
    }
    Ok(Verdict::passed(!findings.has_errors()))
}

/// The variants that can be read. One that can't be placed has no deployment, and leaves an error.
fn place(
    file: &SourceFile,
    selector: Option<&str>,
    simulate: bool,
    findings: &mut Findings,
) -> Vec<(Resolved, Option<Deployment>)> {
    let mut options = Options::default();
    options.simulate = simulate;
    let variants = RecipeFile::parse(file, findings).map(|file| file.variants(selector));
    let variants = variants.and_then(|found| findings.value_of(found));
    let placed = variants.iter().flatten().filter_map(|variant| {
        let recipe = match variant.is_for_one_machine() {
            true => variant.read_alone(findings)?,
            false => variant.read(findings)?,
        };
        let deployment = findings.value_of(deploy(&recipe, &options));
        Some((recipe, deployment))
    });
    placed.collect()
}

impl Show {
    fn format(
        &self,
        path: &str,
        variants: &[(Resolved, Option<Deployment>)],
    ) -> anyhow::Result<String> {
        let placed = variants
            .iter()
            .filter_map(|(recipe, deployment)| Some((recipe, deployment.as_ref()?)));
        Ok(match self.format {
            Format::Json => {
                let placement = |(recipe, deployment)| Placement::new(path, recipe, deployment);
                serde_json::to_string_pretty(&Vec::from_iter(placed.map(placement)))?
            }
            Format::Yaml => {
                let documents = variants.iter().map(|(recipe, _)| recipe.to_yaml());
                documents.collect::<Result<Vec<_>, _>>()?.join("---\n")
            }
            Format::Text => {
                let drawings = placed.map(|(recipe, deployment)| {
                    let selector = recipe.selector().map(|selector| format!(":{selector}"));
                    let mut drawing = Drawing::new(deployment);
                    drawing.commands = self.commands;
                    format!("{path}{}\n{drawing}", selector.unwrap_or_default())
                });
                Vec::from_iter(drawings).join("\n")
            }
        })
    }
}
