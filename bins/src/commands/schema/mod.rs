//! `infersweep schema`.

use infersweep_config_model::cluster::Cluster;
use infersweep_config_model::{recipe, schema};
use schemars::schema_for;

use crate::exit::{Outcome, Verdict};
use crate::terminal;

/// Print the JSON Schema of a kind of file, for editors.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  infersweep schema master > master.schema.json\n\n\
    Then start the YAML file with:\n  # yaml-language-server: $schema=master.schema.json"
)]
pub struct Args {
    /// The kind of file
    name: Name,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// A master config file
    Master,
    /// runners.yaml
    Runners,
    /// perf-changelog.yaml
    Changelog,
    /// An srt-slurm recipe
    Recipe,
    /// infersweep.yaml
    Project,
    /// A cluster file
    Cluster,
}

pub fn run(args: Args) -> Outcome {
    let schema = match args.name {
        Name::Master => schema::master(),
        Name::Runners => schema::runners(),
        Name::Changelog => schema_for!(Vec<infersweep_changelog::Entry>),
        Name::Recipe => recipe::json_schema(),
        Name::Project => schema::project(),
        Name::Cluster => schema_for!(Cluster),
    };
    terminal::print(serde_json::to_string_pretty(&schema)?)?;
    Ok(Verdict::Fine)
}
