//! Why a change or a merge could not be worked on.

use std::path::PathBuf;

use infersweep_config_model::ProjectError;
use infersweep_source::{Findings, GitError, ReadError, WriteError};

/// The work could not be done. No file has changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The change was read, and is at fault.
    #[error(transparent)]
    Refused(#[from] Findings),
    /// Neither the base nor the head has the changelog.
    #[error(
        "there is no {}; name the changelog in infersweep.yaml, or start one with \
         `infersweep changelog add`",
        .0.display()
    )]
    NoChangelog(PathBuf),
    /// The project could not be opened.
    #[error(transparent)]
    Project(#[from] ProjectError),
    /// Its configs could not be expanded.
    #[error(transparent)]
    Matrix(#[from] infersweep_matrix::Error),
    /// A file could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// A file could not be written.
    #[error(transparent)]
    Write(#[from] WriteError),
    /// Git could not answer.
    #[error(transparent)]
    Git(#[from] GitError),
}
