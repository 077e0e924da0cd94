//! What the pull request itself does to a file, whatever the base branch has done to it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use infersweep_config_model::Project;
use infersweep_matrix::Job;
use similar::{ChangeTag, TextDiff};

use crate::error::Error;
use crate::evidence::{CommitId, Evidence};

/// The lines around an edit that tell where it is.
const CONTEXT: usize = 3;
/// A diff can take quadratic time, so a longer file that differs at all counts as edited.
const MOST_LINES: usize = 10_000;

/// The lines that the head has more or fewer of than its merge base, sorted.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Edit {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl Edit {
    pub fn of(evidence: &Evidence, path: &str) -> Self {
        let head = &evidence.facts.pull.head.sha;
        let mut surplus: BTreeMap<String, isize> = BTreeMap::new();
        for (version, sign) in [(evidence.merge_base(head), -1), (head, 1)] {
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

/// The files that the pull request edits in another way at its head than it did at `swept`. That
/// includes an edit which it has taken back, and which GitHub therefore no longer lists.
pub(super) fn since(evidence: &Evidence, swept: &CommitId) -> Result<BTreeSet<String>, Error> {
    let head = &evidence.facts.pull.head.sha;
    let mut paths = BTreeSet::new();
    if swept == head {
        return Ok(paths);
    }
    paths.extend(evidence.facts.paths().map(str::to_owned));
    for commit in [evidence.merge_base(swept), swept] {
        paths.extend(evidence.tree(commit).files("")?);
    }
    paths.retain(|path| {
        let read = |commit| evidence.tree(commit).bytes(path).ok();
        let (then, now) = (read(swept), read(head));
        if then == now {
            return false;
        }
        let [old_base, base] = [swept, head].map(|commit| read(evidence.merge_base(commit)));
        if old_base == then && base == now {
            return false;
        }
        let (before, after) = (hunks(&old_base, &then), hunks(&base, &now));
        old_base == base || before.is_none() || before != after
    });
    Ok(paths)
}

/// An ordered diff without line numbers, which the base branch may shift.
fn hunks(old: &Option<Vec<u8>>, new: &Option<Vec<u8>>) -> Option<Vec<(ChangeTag, String)>> {
    fn text(bytes: &Option<Vec<u8>>) -> Option<&str> {
        let text = std::str::from_utf8(bytes.as_ref()?).ok()?;
        (text.lines().count() <= MOST_LINES).then_some(text)
    }
    let diff = TextDiff::from_lines(text(old)?, text(new)?);
    let groups = diff.grouped_ops(CONTEXT);
    let lines = groups.iter().flatten().flat_map(|op| diff.iter_changes(op));
    Some(lines.map(|it| (it.tag(), it.value().to_owned())).collect())
}

/// The files whose meaning is compared: master configs, runners, the changelog and the recipes that
/// jobs lead to. Any other YAML is as much code as a script.
#[derive(Default)]
pub(super) struct Compared(HashSet<PathBuf>);

impl Compared {
    /// Adds those of a project, which has these jobs.
    pub fn add(&mut self, project: &Project, jobs: &[Job]) {
        let (tree, settings) = (project.tree(), project.settings());
        let (mut recipes, mut named) = (HashSet::new(), settings.configs.clone());
        named.extend([settings.runners.clone(), settings.changelog.clone()]);
        for job in jobs {
            recipes.extend(job.recipe.iter().chain(&job.eval_recipe));
            named.extend(job.recipe.iter().flat_map(|_| job.shared_blocks()));
        }
        let recipes = recipes.iter().filter_map(|it| project.recipe_file(it).ok());
        let shown = (named.iter().map(|path| tree.shown(path)))
            .chain(recipes.map(|file| file.path().to_owned()));
        self.0.extend(shown.map(PathBuf::from));
    }

    /// Whether a file may sway a measurement in a way that comparing jobs and recipes can't show.
    pub fn is_code(&self, path: &str) -> bool {
        let path = Path::new(path);
        let extension = path.extension().and_then(|it| it.to_str());
        let inert = matches!(extension, Some("md" | "png" | "svg"))
            || path.ends_with("CODEOWNERS")
            || path.ends_with("LICENSE");
        !inert && !self.0.contains(path)
    }
}
