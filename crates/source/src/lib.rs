//! Input files: reading a folder or a git revision, YAML, limits, findings and their places.
//!
//! A [`Tree`] gives [`SourceFile`]s. [`yaml::parse`] turns one into a [`yaml::Value`], and
//! [`yaml::decode`] turns that into any serde type. Each problem on the way is a [`Finding`] at a
//! [`Place`], and all of them are reported in one go.
//!
//! ```
//! use infersweep_source::{Findings, SourceFile, yaml};
//!
//! #[derive(serde::Deserialize)]
//! struct Worker {
//!     tp: u32,
//!     replicas: Option<u32>,
//! }
//!
//! let file = SourceFile::new("worker.yaml", "tp: eight\nreplica: 2\n");
//! let mut findings = Findings::new();
//! assert!(yaml::read::<Worker>(&file, &mut findings).is_none());
//!
//! let lines: Vec<_> = findings.iter().map(|finding| finding.place.line()).collect();
//! assert_eq!(lines, [1, 2]);
//! assert!(findings.to_string().contains("did you mean `replicas`?"));
//! ```

mod columns;
mod file;
mod finding;
mod git;
pub mod limits;
mod loose;
mod place;
mod plural;
mod render;
mod route;
pub mod rules;
mod shell;
mod suggest;
mod tree;
mod write;
pub mod yaml;

pub use columns::aligned;
pub use file::{Position, ReadError, SourceFile, decode_text, read_bytes};
pub use finding::{Finding, Findings, Level, Related, RuleId};
pub use git::{Git, GitError};
pub use loose::{Loose, parse_flag, parse_python_json};
pub use place::Place;
pub use plural::counted;
pub use render::{Colour, render};
pub use route::{Route, Step};
pub use shell::shell_quote;
pub use suggest::{closest, did_you_mean};
pub use tree::Tree;
pub use write::{PendingFile, WriteError, write_whole};
