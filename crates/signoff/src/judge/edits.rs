//! What the pull request itself does to a file, whatever the base branch has done to it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::evidence::{CommitId, Evidence};

/// The lines that a commit has more or fewer of than its merge base, sorted.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Edit {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl Edit {
    pub fn of(evidence: &Evidence, commit: &CommitId, path: &str) -> Self {
        let mut surplus: BTreeMap<String, isize> = BTreeMap::new();
        for (version, sign) in [(evidence.merge_base(commit), -1), (commit, 1)] {
            let bytes = evidence.tree(version).bytes(path).unwrap_or_default();
            for line in String::from_utf8_lossy(&bytes).lines() {
                *surplus.entry(line.to_owned()).or_default() += sign;
            }
        }
        let mut edit = Self::default();
        for (line, surplus) in surplus {
            let list = if surplus > 0 {
                &mut edit.added
            } else {
                &mut edit.removed
            };
            list.extend(std::iter::repeat_n(line, surplus.unsigned_abs()));
        }
        edit
    }
}

/// Whether a file may sway a measurement in a way that comparing jobs and recipes can't show.
pub(super) fn is_code(path: &str) -> bool {
    let extension = Path::new(path).extension().and_then(|it| it.to_str());
    let inert = matches!(extension, Some("md" | "yaml" | "yml" | "png" | "svg"));
    let is_workflow = path.starts_with(".github/workflows/");
    is_workflow || !(inert || path.ends_with("CODEOWNERS") || path.ends_with("LICENSE"))
}
