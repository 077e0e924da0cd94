//! What an expansion gives, or why it gives nothing.

use std::fmt;

use infersweep_config_model::KeyError;
use infersweep_source::{Findings, counted};

use crate::Job;
use crate::table::list;

/// Jobs, and what came up while listing them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Matrix {
    /// The jobs, in InferenceX's order.
    pub jobs: Vec<Job>,
    /// Entries that do not fit their runners, at the project's levels. With an error here,
    /// InferenceX would give no matrix.
    pub findings: Findings,
    /// What the person who asked should know.
    pub notes: Vec<Note>,
}

impl Matrix {
    pub(crate) fn note_passed_over(
        &mut self,
        flag: &'static str,
        kinds: &'static str,
        stayed: impl Fn(&Job) -> bool,
    ) {
        let jobs = self.jobs.iter().filter(|job| stayed(job)).count();
        if jobs > 0 {
            self.notes.push(Note::PassedOver { flag, kinds, jobs });
        }
    }
}

/// Something about a matrix that may surprise.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// A filter left jobs that its name suggests it would drop.
    PassedOver {
        /// The filter.
        flag: &'static str,
        /// The kinds of job that it does not apply to.
        kinds: &'static str,
        /// How many stayed for that reason.
        jobs: usize,
    },
    /// Concurrencies were asked for that no selected entry has.
    NoSuchPoints(Vec<u32>),
    /// A job's recipe cannot be read, so its `node-count` comes from its config alone.
    Recipe(String),
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PassedOver { flag, kinds, jobs } => {
                let jobs = counted(*jobs, "job");
                write!(f, "{flag} does not apply to {kinds} jobs: {jobs} stayed")
            }
            Self::NoSuchPoints(points) => write!(
                f,
                "no selected entry has concurrency {}; --conc only keeps a config's own points",
                list(points)
            ),
            Self::Recipe(why) => f.write_str(why),
        }
    }
}

/// The options ask for something that cannot be had.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A key or a pattern names no config.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// A runner label is not in the runners file.
    #[error("the runners file has no label `{label}`; {advice}")]
    UnknownRunner {
        /// The label.
        label: String,
        /// What to try.
        advice: String,
    },
    /// An experiment name does not pick out one job.
    #[error("the exp-name `{name}` {problem}")]
    ExpName {
        /// The name.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A range would never grow.
    #[error("--step-size must be 2 or more")]
    StepSize,
    /// The bounds leave no concurrency.
    #[error("--min-conc is above --max-conc; swap them")]
    Bounds,
    /// The matrix would not fit in memory.
    #[error(
        "{0}: with this entry, the matrix is past the limit of about 200,000 jobs; select fewer"
    )]
    TooLarge(String),
}
