//! A recipe that is run alone, lowered to the configs that a master file would give.

mod defaults;
mod entry;
mod evals;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use infersweep_source::rules::INVALID_VALUE;
use infersweep_source::yaml::Value;
use infersweep_source::{Finding, Findings, SourceFile};

use self::evals::Asked;
use crate::cluster::Cluster;
use crate::recipe::{self, Params, Recipe, RecipeFile, Resolved, Variant, split_selector};
use crate::{Config, EvalSettings, Labels, RecipeRef, SearchEntry, rules};

/// A word of a command line that names a recipe, where a config's key could stand too.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecipeArgument {
    /// The recipe's folder, which serves as the project.
    pub folder: PathBuf,
    /// `FILE[:SELECTOR]` in that folder, for [`Overrides::recipe`](crate::Overrides::recipe).
    pub recipe: String,
}

impl RecipeArgument {
    /// `None` unless `word` is `PATH[:SELECTOR]` with a path that ends in `.yaml` or `.yml`.
    pub fn parse(word: &str) -> Option<Self> {
        let (path, _) = split_selector(word);
        let (file, ending) = (Path::new(path), Path::new(path).extension()?);
        let name = file.file_name()?.to_str()?;
        let folder = file
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let is_yaml = ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml");
        is_yaml.then(|| Self {
            folder: folder.unwrap_or(Path::new(".")).to_owned(),
            recipe: format!("{name}{}", &word[path.len()..]),
        })
    }
}

/// What a recipe says in place of a project's files.
#[derive(Debug, Default)]
pub(crate) struct Lowered {
    pub configs: Vec<Config>,
    /// Each variant with its defaults filled in.
    pub recipes: HashMap<RecipeRef, Resolved>,
    pub cluster: Option<Cluster>,
    pub evals: Option<EvalSettings>,
}

/// One variant, with the blocks that only a recipe run alone has.
struct Read {
    recipe: Resolved,
    params: Params,
    is_swept: bool,
    cluster: Option<Cluster>,
    evals: Option<Asked>,
    /// Why its workers can't exist on its nodes.
    misfit: Option<String>,
}

/// What lowering needs to know beside the file.
pub(crate) struct Source<'a> {
    pub file: &'a SourceFile,
    /// The file's path from the project's folder.
    pub path: &'a str,
    pub selector: Option<&'a str>,
    /// The GPUs of a node of the cluster that was asked for.
    pub gpus_per_node: Option<u32>,
}

pub(crate) fn lower(source: &Source<'_>, findings: &mut Findings) -> Lowered {
    let lowered = try_lower(source, findings);
    // Variants share most of their lines, and so most of their findings.
    findings.sort();
    lowered.unwrap_or_default()
}

fn try_lower(source: &Source<'_>, findings: &mut Findings) -> Option<Lowered> {
    let file = RecipeFile::parse(source.file, findings)?;
    let variants = findings.value_of(file.variants(source.selector))?;
    let stem = Path::new(source.path)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let of_overrides = override_params(&file, source.gpus_per_node);
    let mut all = Vec::new();
    for variant in &variants {
        let mut read = read(variant, &stem, source.gpus_per_node, findings)?;
        let own = variant.block().and_then(|block| of_overrides.get(block));
        read.params.extend(own.cloned().unwrap_or_default());
        all.push(read);
    }
    leave_out_misfits(&mut all, findings)?;

    let first = all.first()?;
    let settings = |read: &Read| {
        let evals = read.evals.as_ref();
        let evals = evals.map(|asked| (asked.asks, asked.settings.clone()));
        (read.cluster.clone(), evals)
    };
    let (cluster, evals) = settings(first);
    if let Some(other) = all.iter().find(|other| settings(other) != settings(first)) {
        let key = if other.cluster == cluster {
            "evals"
        } else {
            "cluster"
        };
        let message = format!("the variants differ in their {key}, which a run has only one of");
        let finding = Finding::error(INVALID_VALUE, other.recipe.place(&[key]), message);
        findings.push(finding.help("run them one by one, as `FILE:SELECTOR`"));
        return None;
    }
    let mut lowered = Lowered {
        cluster,
        evals: evals.map(|(_, own)| own),
        ..Lowered::default()
    };
    let mut by_labels: IndexMap<Labels, Vec<SearchEntry>> = IndexMap::new();
    for read in all {
        let reference = RecipeRef {
            path: source.path.to_owned(),
            name: source.path.to_owned(),
            selector: read.recipe.selector().map(str::to_owned),
            from_setting: false,
            place: source.file.root(),
        };
        let asks = read.evals.map_or(crate::Asks::Points, |asked| asked.asks);
        let entry = entry::of(&read.recipe, asks, read.params, &reference, findings)?;
        by_labels
            .entry(entry::labels(&read.recipe))
            .or_default()
            .push(entry);
        lowered.recipes.insert(reference, read.recipe);
    }
    let name = recipe::label(&file.name().unwrap_or(stem.into_owned()));
    let keys = config_keys(&name, &Vec::from_iter(by_labels.keys()));
    let config = |(key, (labels, entries)): (String, (Labels, Vec<SearchEntry>))| Config {
        key,
        labels,
        multinode: entries.iter().any(|entry| entry.topology.is_multinode()),
        entries,
        place: source.file.root(),
    };
    lowered.configs = keys.into_iter().zip(by_labels).map(config).collect();
    Some(lowered)
}

fn read(
    variant: &Variant,
    name: &str,
    gpus_per_node: Option<u32>,
    findings: &mut Findings,
) -> Option<Read> {
    let mut written = variant.merged_map();
    written.entry("name".into()).or_insert(name.into());
    let cluster = match written
        .shift_remove("cluster")
        .filter(|block| !block.is_null())
    {
        Some(block) => Some(Cluster::in_recipe(
            block,
            &variant.place(&["cluster".into()]),
            findings,
        )?),
        None => None,
    };
    let evals = evals::take(&mut written, variant, findings);
    let frontend = written
        .get("frontend")
        .and_then(|frontend| frontend.get("type"));
    let names_frontend =
        frontend.is_some_and(|kind| !kind.is_null()) || written.contains_key("dynamo");
    let mut recipe = variant.decode(written, findings)?;
    let gpus_per_node = gpus_per_node.or(cluster.as_ref().and_then(|own| own.gpus_per_node));
    if variant.is_swept() && defaults::drop_idle_gpus(&mut recipe) {
        let message = "some variants' flags use fewer GPUs than their workers are given";
        let finding = Finding::warning(
            rules::IMPOSSIBLE_TOPOLOGY,
            recipe.place(&["sweep"]),
            message,
        );
        findings.push(finding.help("they get, and are counted with, only the GPUs that they use"));
    }
    let misfit = defaults::size_workers(&mut recipe, gpus_per_node).err();
    if !names_frontend {
        defaults::use_own_server(&mut recipe);
    }
    let mut params = variant.axis_params();
    let prompts = recipe.benchmark.dataset_path.as_deref();
    let prompts = prompts.filter(|path| !params.values().any(|value| value == path));
    if let Some(file) = prompts.and_then(|path| Path::new(path).file_name()) {
        params
            .entry("dataset".into())
            .or_insert(file.to_string_lossy().into());
    }
    Some(Read {
        recipe,
        params,
        is_swept: variant.is_swept(),
        cluster,
        evals,
        misfit,
    })
}

impl Variant {
    /// Whether it is written to be run alone on one machine: it has a load, and says nothing of
    /// nodes. [`read_alone`](Self::read_alone) is then the way to read it.
    pub fn is_for_one_machine(&self) -> bool {
        let written = self.merged();
        let has_load = written
            .get("benchmark")
            .is_some_and(|load| load.get("concurrencies").is_some());
        let is_whole = written.get("model").is_some()
            || written.get("engine").and_then(Value::as_str) == Some("sim");
        has_load && is_whole && written.get("resources").is_none()
    }

    /// Like [`read`](Self::read), with the defaults of a recipe that is run alone.
    pub fn read_alone(&self, findings: &mut Findings) -> Option<Resolved> {
        read(self, "unnamed", None, findings).map(|read| read.recipe)
    }
}

/// The settings in which each `override_*` block differs from the others. All of them count, so
/// that a variant has the same params when it is selected alone.
fn override_params(file: &RecipeFile, gpus_per_node: Option<u32>) -> HashMap<String, Params> {
    let mut firsts: IndexMap<String, Resolved> = IndexMap::new();
    for variant in file.variants(None).unwrap_or_default() {
        if let Some(block) = variant.block().filter(|block| !firsts.contains_key(*block))
            && let Some(read) = read(&variant, "", gpus_per_node, &mut Findings::new())
        {
            firsts.insert(block.to_owned(), read.recipe);
        }
    }
    let recipes: Vec<&Recipe> = firsts.values().map(|recipe| &**recipe).collect();
    firsts
        .keys()
        .cloned()
        .zip(recipe::differences(&recipes))
        .collect()
}

/// A product of sizes has corners that can't exist. `None` if it has nothing else.
fn leave_out_misfits(all: &mut Vec<Read>, findings: &mut Findings) -> Option<()> {
    let count = all.len();
    let misfits: Vec<Read> = all
        .extract_if(.., |read| read.is_swept && read.misfit.is_some())
        .collect();
    let Some(Read {
        recipe,
        misfit: Some(why),
        ..
    }) = misfits.first()
    else {
        return Some(());
    };
    let (place, example) = (
        recipe.place(&["sweep"]),
        recipe.selector().unwrap_or_default(),
    );
    let finding = if all.is_empty() {
        Finding::error(
            rules::IMPOSSIBLE_TOPOLOGY,
            place,
            "no variant has sizes that can run",
        )
    } else {
        let message = format!(
            "{} of {count} variants have sizes that can't run, and are left out",
            misfits.len()
        );
        Finding::warning(rules::IMPOSSIBLE_TOPOLOGY, place, message)
    };
    findings.push(finding.help(format!("the first is `{example}`: {why}")));
    (!all.is_empty()).then_some(())
}

/// The recipe's name, followed by the labels in which its configs differ if it has several.
fn config_keys(name: &str, all: &[&Labels]) -> Vec<String> {
    let fields: [fn(&Labels) -> &str; 6] = [
        |labels| &labels.model,
        |labels| &labels.precision,
        |labels| &labels.runner,
        |labels| &labels.framework,
        |labels| &labels.image,
        |labels| if labels.disagg { "disagg" } else { "agg" },
    ];
    let mut keys: Vec<String> = Vec::new();
    for labels in all {
        let differing = fields
            .iter()
            .filter(|field| all.iter().any(|other| field(other) != field(labels)));
        let mut key = differing.fold(name.to_owned(), |key, field| {
            key + "_" + &recipe::label(field(labels))
        });
        if keys.contains(&key) {
            key += &format!("_{}", keys.len() + 1);
        }
        keys.push(key);
    }
    keys
}
