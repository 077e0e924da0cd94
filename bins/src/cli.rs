//! The command line of each binary.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    bench, changelog, check, compare, completions, eval, init, matrix, predict, recipe, report,
    results, run, schema, signoff, sim,
};
use crate::exit::{self, Outcome};
use crate::{help, limits};

/// Turn YAML descriptions of LLM serving set-ups into performance curves.
#[derive(Parser)]
#[command(
    name = "infersweep",
    version,
    after_help = "Example:\n  infersweep init demo && infersweep run --project demo\n\n\
        `infersweep COMMAND --help` describes a command and its flags.\n\
        Exit status: 0 fine, 1 the thing examined failed, 2 the command could not do its work."
)]
enum Everything {
    Init(init::Args),
    Run(Box<run::Args>),
    Tune(Box<run::tune::Args>),
    Predict(predict::Args),
    Status(run::manage::StatusArgs),
    Resume(run::manage::ResumeArgs),
    Cancel(run::manage::CancelArgs),
    #[command(hide = true)]
    Job(run::job::Args),
    #[command(flatten)]
    Ci(Ci),
    Recipe(recipe::Args),
    Bench(Box<bench::Args>),
    Eval(eval::Args),
    Results(results::Args),
    Report(report::Args),
    Compare(compare::Args),
    Sim(Box<sim::Args>),
    Schema(schema::Args),
    Completions(completions::Args),
}

#[derive(Subcommand)]
enum Ci {
    Matrix(matrix::Args),
    Changelog(changelog::Args),
    Check(check::Args),
    Signoff(signoff::Args),
}

impl Ci {
    fn run(self) -> Outcome {
        match self {
            Self::Matrix(args) => matrix::run(args),
            Self::Changelog(args) => changelog::run(args),
            Self::Check(args) => check::run(args),
            Self::Signoff(args) => signoff::run(args),
        }
    }
}

/// Plan, check and sign off the changes of an InferenceX-style repository.
#[derive(Parser)]
#[command(
    name = "infersweep-ci",
    version,
    after_help = "Example:\n  infersweep-ci check --base-ref origin/main"
)]
struct OnlyCi {
    #[command(subcommand)]
    command: Ci,
}

#[derive(Parser)]
#[command(name = "infersweep-bench", version)]
struct OnlyBench {
    #[command(flatten)]
    args: bench::Args,
}

#[derive(Parser)]
#[command(name = "infersweep-sim", version)]
struct OnlySim {
    #[command(flatten)]
    args: sim::Args,
}

/// The commands and flags of `infersweep`, for tools that describe them.
pub fn command_line() -> clap::Command {
    help::grouped(Everything::command())
}

/// Runs `infersweep`, which has every command.
pub fn infersweep() -> ExitCode {
    let words = limits::attached(std::env::args_os());
    let asked = Everything::from_arg_matches(&command_line().get_matches_from(words));
    exit::status(match asked.unwrap_or_else(|error| error.exit()) {
        Everything::Init(args) => init::run(args),
        Everything::Run(args) => run::run(*args),
        Everything::Tune(args) => run::tune::run(*args),
        Everything::Predict(args) => predict::run(args),
        Everything::Status(args) => run::manage::status(args),
        Everything::Resume(args) => run::manage::resume(args),
        Everything::Cancel(args) => run::manage::cancel(args),
        Everything::Job(args) => run::job::run(args),
        Everything::Ci(command) => command.run(),
        Everything::Recipe(args) => recipe::run(args),
        Everything::Bench(args) => bench::run(*args),
        Everything::Eval(args) => eval::run(args),
        Everything::Results(args) => results::run(args),
        Everything::Report(args) => report::run(args),
        Everything::Compare(args) => compare::run(args),
        Everything::Sim(args) => sim::run(*args),
        Everything::Schema(args) => schema::run(args),
        Everything::Completions(args) => completions::run(args, Everything::command()),
    })
}

/// Runs `infersweep-ci`: `matrix`, `changelog`, `check` and `signoff`.
pub fn infersweep_ci() -> ExitCode {
    exit::status(OnlyCi::parse().command.run())
}

/// Runs `infersweep-bench`, the same as `infersweep bench`.
pub fn infersweep_bench() -> ExitCode {
    exit::status(bench::run(OnlyBench::parse().args))
}

/// Runs `infersweep-sim`, the same as `infersweep sim`.
pub fn infersweep_sim() -> ExitCode {
    exit::status(sim::run(OnlySim::parse().args))
}
