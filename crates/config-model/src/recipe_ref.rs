//! How a search entry names its recipe.

use std::fmt;
use std::hash::{Hash, Hasher};

use infersweep_source::Place;
use serde::{Deserialize, Serialize};

/// Where InferenceX keeps its single-node recipes.
pub const SINGLE_NODE_RECIPES: &str = "benchmarks/single_node/srt-slurm-recipes";
/// Where InferenceX keeps its multi-node recipes.
pub const MULTI_NODE_RECIPES: &str = "benchmarks/multi_node/srt-slurm-recipes";

/// A recipe file and a variant of it. [`Project::recipe_file`](crate::Project::recipe_file)
/// finds the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecipeRef {
    /// The path as rows have it: from the project's root, or `recipes/…` as in srt-slurm.
    pub path: String,
    /// The path below a recipe root.
    pub name: String,
    /// The variant, such as `override_c1` or `zip_override_conc[2]`.
    pub selector: Option<String>,
    /// Whether a `CONFIG_FILE=` or `EVAL_CONFIG_FILE=` setting names it. Such a recipe is whole;
    /// one that `srt-recipe` names may be a fragment.
    pub from_setting: bool,
    /// Where it is named. It is not saved, and takes no part in comparisons.
    #[serde(skip)]
    pub place: Place,
}

impl RecipeRef {
    /// `FILE` or `FILE:SELECTOR`, with the file's path from the project's root.
    pub fn new(reference: &str) -> Self {
        let (path, selector) = match reference.split_once(':') {
            Some((path, selector)) => (path, Some(selector.to_owned())),
            None => (reference, None),
        };
        let roots = [MULTI_NODE_RECIPES, SINGLE_NODE_RECIPES, "recipes"];
        let below = |root| path.strip_prefix(root)?.strip_prefix('/');
        Self {
            path: path.to_owned(),
            name: roots.into_iter().find_map(below).unwrap_or(path).to_owned(),
            selector,
            from_setting: false,
            place: Place::default(),
        }
    }

    /// Where the file may be, in order: in the project, then under each of the `roots`.
    pub(crate) fn candidates(&self, roots: &[String]) -> Vec<String> {
        let mut paths = Vec::new();
        if self.from_setting {
            paths.push(format!("{MULTI_NODE_RECIPES}/{}", self.name));
        }
        paths.push(self.path.clone());
        for root in roots {
            paths.push(format!("{root}/{}", self.name));
            if self.from_setting {
                paths.push(format!("{root}/{}", self.path));
            }
        }
        paths.dedup();
        paths
    }

    fn identity(&self) -> (&str, &Option<String>, bool) {
        (&self.path, &self.selector, self.from_setting)
    }
}

impl PartialEq for RecipeRef {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for RecipeRef {}

impl Hash for RecipeRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// `path`, or `path:selector`.
impl fmt::Display for RecipeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        self.selector
            .iter()
            .try_for_each(|name| write!(f, ":{name}"))
    }
}
