//! `node-count`: the nodes that a scheduler sets aside for a multi-node job.

use std::collections::HashMap;

use infersweep_config_model::recipe::RecipeFile;
use infersweep_config_model::{Dialect, Project, RecipeRef, Worker};
use infersweep_source::yaml::Value;
use infersweep_source::{Finding, Findings};

use crate::selection::Selection;
use crate::{Matrix, Note, rules};

pub(crate) struct NodeCounter<'a> {
    project: &'a Project,
    /// Recipe files by their paths; `None` for one that cannot be read.
    files: HashMap<String, Option<RecipeFile>>,
}

impl<'a> NodeCounter<'a> {
    pub fn new(project: &'a Project) -> Self {
        let files = HashMap::new();
        Self { project, files }
    }

    /// The config's own count, else the recipe's, else what the workers' GPUs come to.
    pub fn count(
        &mut self,
        selection: &Selection,
        runner: &str,
        matrix: &mut Matrix,
    ) -> Option<u32> {
        let dialect = self.project.dialect();
        if dialect == Dialect::Legacy {
            return None;
        }
        let Selection {
            config,
            entry,
            topology,
            ..
        } = *selection;
        if topology.nodes().is_some() {
            self.note_if_missing(selection, matrix);
            return topology.nodes();
        }
        let in_recipe = entry.recipe.as_ref().and_then(|recipe| {
            Written::of(
                self.file(recipe, matrix)?,
                recipe.selector.as_deref(),
                dialect,
            )?
            .nodes()
        });
        if in_recipe.is_some() {
            return in_recipe;
        }
        let (prefill, decode) = topology.pair()?;
        let roles = [(prefill, "PREFILL_NODES"), (&*decode, "DECODE_NODES")];
        match roles.map(|(worker, setting)| self.estimate(worker, setting, runner)) {
            [Ok(prefill), Ok(decode)] => Some(prefill.saturating_add(decode)),
            // A project without runners has no scheduler to tell.
            _ if self.project.runners().file().is_none() => None,
            [Err(why), _] | [_, Err(why)] => {
                let message = format!("this entry's nodes cannot be counted: {why}");
                let help = "give each role of its recipe `nodes`, or describe the cluster in the runners file";
                let finding = Finding::error(rules::NODE_COUNT, entry.place.clone(), message);
                matrix.findings.push(finding.help(help).config(&config.key));
                None
            }
        }
    }

    fn estimate(&self, worker: &Worker, setting: &str, runner: &str) -> Result<u32, String> {
        let given = worker.settings.iter().filter(|(name, _)| *name == setting);
        let counts: Vec<u32> = given.filter_map(|(_, value)| value.parse().ok()).collect();
        if let Some(&first) = counts.first() {
            let sound = first > 0 && counts.iter().all(|&count| count == first);
            return sound
                .then_some(first)
                .ok_or_else(|| format!("`{setting}` must be one number above 0"));
        }
        let label = worker.hardware.as_deref().unwrap_or(runner);
        let per_node = self.project.runners().gpus_per_node(label);
        let per_node =
            per_node.ok_or_else(|| format!("`{label}` has no single `gpus-per-node`"))?;
        Ok(worker.gpus().div_ceil(per_node))
    }

    /// Notes a recipe that the rows name and that is not there.
    pub fn note_if_missing(&mut self, selection: &Selection, matrix: &mut Matrix) {
        let recipe = selection.entry.recipe.as_ref();
        let Some(recipe) = recipe.filter(|recipe| !recipe.from_setting) else {
            return;
        };
        if !self.files.contains_key(&recipe.path)
            && let Err(error) = self.project.recipe_file(recipe)
        {
            self.files.insert(recipe.path.clone(), None);
            matrix.notes.push(Note::Recipe(error.to_string()));
        }
    }

    fn file(&mut self, recipe: &RecipeRef, matrix: &mut Matrix) -> Option<&RecipeFile> {
        let read = || {
            let file = self
                .project
                .recipe_file(recipe)
                .map_err(|error| error.to_string())?;
            let unreadable = || format!("the recipe {} is not valid YAML", file.path());
            RecipeFile::parse(&file, &mut Findings::new()).ok_or_else(unreadable)
        };
        let cached = self.files.entry(recipe.path.clone());
        let noted = |why: String| matrix.notes.push(Note::Recipe(why));
        cached
            .or_insert_with(|| read().map_err(noted).ok())
            .as_ref()
    }
}

/// A variant as it is written. InferenceX counts from the file alone, before anything is filled in
/// and whether or not it could be launched, so this does too.
struct Written(Value);

impl Written {
    /// InferenceX reads only a variant that is named exactly, and before the current dialect no zip.
    fn of(file: &RecipeFile, selector: Option<&str>, dialect: Dialect) -> Option<Self> {
        let variant = match file.variants(None).as_deref() {
            Ok([whole]) if whole.selector().is_none() => whole.clone(),
            _ => file.variants(Some(selector?)).ok()?.pop()?,
        };
        let is_read = |name: &str| {
            Some(name) == selector && (dialect == Dialect::Current || !name.starts_with("zip_"))
        };
        variant
            .selector()
            .is_none_or(is_read)
            .then(|| Self(variant.merged()))
    }

    fn get(&self, path: &[&str]) -> Option<&Value> {
        path.iter().try_fold(&self.0, |value, key| value.get(key))
    }

    fn flag(&self, path: &[&str]) -> Option<bool> {
        self.get(path)?.as_bool()
    }

    fn nodes(&self) -> Option<u32> {
        let count = |value: &Value| u32::try_from(value.as_i64()?).ok();
        let mut nodes = 0u32;
        for role in ["prefill", "decode", "agg"] {
            if self.get(&["roles", role]).is_some() {
                let given = self.get(&["roles", role, "nodes"])?;
                let shared = (given.as_str() == Some("colocate")).then_some(0);
                nodes = nodes.saturating_add(shared.or_else(|| count(given))?);
            }
        }
        let services = self
            .get(&["services"])
            .and_then(Value::as_list)
            .unwrap_or_default();
        let enabled =
            |service: &&Value| service.get("enabled").and_then(Value::as_bool) != Some(false);
        let services = services.iter().filter(enabled);
        let pools = services
            .clone()
            .filter_map(|service| count(service.get("nodes")?));
        let dedicated = |node: Option<&Value>| node.and_then(Value::as_str) == Some("dedicated");
        let discovery = services
            .filter(|service| {
                matches!(
                    service.get("type").and_then(Value::as_str),
                    Some("etcd" | "nats")
                )
            })
            .map(|service| dedicated(service.get("placement").and_then(|at| at.get("node"))))
            .max()
            .or_else(|| self.flag(&["infra", "etcd_nats_dedicated_node"]));
        let mut apart = u32::from(discovery == Some(true));
        for (section, older) in [
            ("frontend", "dedicated_node"),
            ("benchmark", "client_dedicated_node"),
        ] {
            let placed = dedicated(self.get(&[section, "placement", "node"]));
            apart += u32::from(placed || self.flag(&[section, older]) == Some(true));
        }
        if self.flag(&["benchmark", "colocate_with_frontend"]) != Some(false) {
            apart = apart.min(1);
        }
        (nodes > 0).then(|| pools.fold(nodes.saturating_add(apart), u32::saturating_add))
    }
}
