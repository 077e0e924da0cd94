//! A recipe file, its variants, and the selectors that name them.

use std::sync::Arc;

use indexmap::IndexMap;
use infersweep_source::rules::{INPUT_LIMIT, INVALID_VALUE, UNKNOWN_FIELD};
use infersweep_source::yaml::{self, Decoder, Map, Value};
use infersweep_source::{Finding, Findings, Level, Place, SourceFile, Step, did_you_mean};

use super::layer::{Layer, Mode, dimensions};
use super::resolved::Origins;
use super::sweep::{self, Combination, Filter};
use super::{MAX_VARIANTS, Params, RECIPE_VARIANT, Resolved, label, lower, slips};
use crate::cluster::is_secret;
use crate::pattern::Pattern;

const OVERRIDE: &str = "override_";
const ZIP: &str = "zip_override_";

/// Splits `FILE:SELECTOR`. What follows the last colon is a selector only if it looks like one.
pub fn split_selector(text: &str) -> (&str, Option<&str>) {
    // The value of an axis may be a path or an image, with slashes and colons of its own.
    for ending in [".yaml:", ".yml:"] {
        if let Some((stem, selector)) = text.split_once(ending)
            && selector.contains('=')
        {
            return (&text[..stem.len() + ending.len() - 1], Some(selector));
        }
    }
    let is_selector = |word: &str| {
        let is_file = word.ends_with(".yaml") || word.ends_with(".yml");
        !word.is_empty() && !is_file && !word.contains(['/', '\\'])
    };
    match text.rsplit_once(':') {
        Some((file, selector)) if is_selector(selector) => (file, Some(selector)),
        _ => (text, None),
    }
}

/// A parsed recipe file: one recipe, or `base` with `override_*` and `zip_override_*` blocks.
#[derive(Clone, Debug)]
pub struct RecipeFile {
    root: Place,
    /// The whole recipe or its `base`, over any shared blocks.
    common: Vec<Layer>,
    /// Sorted, with the zips last. `None` for a file without `base`.
    overrides: Option<IndexMap<String, Arc<Value>>>,
}

impl RecipeFile {
    /// Parses a file. `None` comes with an error among the findings.
    pub fn parse(file: &SourceFile, findings: &mut Findings) -> Option<Self> {
        let root = file.root();
        let mut map = expect_map(yaml::parse(file, findings)?, &root, findings)?;
        let layer = |map, place| Layer {
            value: Arc::new(Value::Map(map)),
            place,
            mode: Mode::Base,
        };
        let Some(base) = map.shift_remove("base") else {
            let common = vec![layer(map, root.clone())];
            return Some(Self {
                root,
                common,
                overrides: None,
            });
        };
        let base = layer(
            expect_map(base, &root.key("base"), findings)?,
            root.key("base"),
        );
        let schema = Map::from_iter(map.shift_remove_entry("schema"));
        let mut overrides = IndexMap::new();
        for (key, value) in map {
            let place = root.key(&key);
            if key.starts_with(OVERRIDE) || key.starts_with(ZIP) {
                let value = if value.is_null() {
                    Map::new().into()
                } else {
                    value
                };
                overrides.insert(key, Arc::new(expect_map(value, &place, findings)?.into()));
            } else {
                let message = format!("`{key:.60}` has no effect beside `base`");
                let help = "move it into `base`, or name it `override_NAME` or `zip_override_NAME`";
                findings.push(Finding::warning(UNKNOWN_FIELD, place, message).help(help));
            }
        }
        overrides.sort_keys();
        Some(Self {
            common: vec![layer(schema, root.clone()), base],
            root,
            overrides: Some(overrides),
        })
    }

    /// This file as a fragment over a shared block.
    #[must_use]
    pub fn over(mut self, shared: &Self) -> Self {
        self.common.splice(..0, shared.common.iter().cloned());
        self
    }

    /// The variants that `selector` names: `base`, `override_NAME`, `zip_override_NAME`,
    /// `zip_override_NAME[INDEX]`, or a pattern with `*` or `?`. Without one, all but `base`.
    ///
    /// Each is there once for every combination of its `sweep` axes. `AXIS=VALUE` keeps one value
    /// of an axis, and the parts of a selector are joined by commas: `override_fp8,tp=4`.
    pub fn variants(&self, selector: Option<&str>) -> Result<Vec<Variant>, Findings> {
        let (mut blocks, mut filters) = (Vec::new(), Vec::new());
        for part in selector
            .into_iter()
            .flat_map(|selector| selector.split(','))
        {
            match part.split_once('=') {
                Some((axis, value)) => filters.push(Filter { axis, value }),
                None => blocks.push(part),
            }
        }
        let block = (!blocks.is_empty()).then(|| blocks.join(","));
        let mut variants = Vec::new();
        for whole in self.blocks(block.as_deref())? {
            let combinations =
                sweep::combinations(whole.layered(), &filters, &|steps| whole.place(steps))?;
            variants.extend(
                combinations
                    .into_iter()
                    .map(|combination| whole.with(combination)),
            );
            if variants.len() > MAX_VARIANTS {
                return Err(too_many(self.root.clone()));
            }
        }
        Ok(variants)
    }

    /// The `name` that its variants share, unless it has a placeholder.
    pub(crate) fn name(&self) -> Option<String> {
        let name = self.common.last()?.value.get("name")?.scalar_text()?;
        (!name.contains('{') && !label(&name).is_empty()).then(|| name.into_owned())
    }

    /// The variants that `selector` names, with their placeholders still in them.
    fn blocks(&self, selector: Option<&str>) -> Result<Vec<Variant>, Findings> {
        let refuse = |message: String, help: String| {
            Findings::from(Finding::error(RECIPE_VARIANT, self.root.clone(), message).help(help))
        };
        let overrides = match (&self.overrides, selector) {
            (None, None) => return Ok(vec![self.variant(None, None)]),
            (None, Some(selector)) => {
                let message = format!("the recipe has no `base`, and so no variant `{selector}`");
                return Err(refuse(message, format!("leave out `:{selector}`")));
            }
            (Some(overrides), None) if !overrides.is_empty() => overrides,
            (Some(_), None | Some("base")) => return Ok(vec![self.variant(Some("base"), None)]),
            (Some(overrides), Some(_)) => overrides,
        };
        let selector = selector.unwrap_or("*");
        let (name, index) = split_index(selector);
        let pattern = Pattern::new(name);
        let is_named = |key: &str| pattern.as_ref().map_or(key == name, |all| all.matches(key));

        let mut variants = Vec::new();
        for (key, value) in overrides.iter().filter(|(key, _)| is_named(key)) {
            let place = self.root.key(key);
            let over = |label: &str, mode| {
                let (value, place) = (Arc::clone(value), place.clone());
                self.variant(Some(label), Some(Layer { value, place, mode }))
            };
            if !key.starts_with(ZIP) {
                variants.push(over(key, Mode::Override));
                continue;
            }
            let length = zip_length(value, &place)?;
            let indices = index.map_or(0..length, |index| index..index.saturating_add(1));
            if indices.end > length {
                let message = format!("there is no `{selector}`: `{key}` has {length} variant(s)");
                let finding = Finding::error(RECIPE_VARIANT, place, message);
                return Err(finding
                    .help(format!("use an index from 0 to {}", length - 1))
                    .into());
            }
            if variants.len() + indices.len() > MAX_VARIANTS {
                return Err(too_many(place));
            }
            variants
                .extend(indices.map(|index| over(&format!("{key}[{index}]"), Mode::Zip(index))));
        }
        if variants.is_empty() {
            let names = overrides.keys().map(String::as_str).chain(["base"]);
            let message = format!("the recipe has no variant `{selector}`");
            return Err(refuse(message, did_you_mean(name, names)));
        }
        Ok(variants)
    }

    fn variant(&self, selector: Option<&str>, top: Option<Layer>) -> Variant {
        Variant {
            selector: selector.map(str::to_owned),
            block: selector.map(str::to_owned),
            combination: Combination::new(),
            layers: self.common.iter().cloned().chain(top).collect(),
        }
    }
}

fn too_many(place: Place) -> Findings {
    let message = format!("the file has more than {MAX_VARIANTS} variants, the limit");
    Finding::error(INPUT_LIMIT, place, message)
        .help("split it")
        .into()
}

fn expect_map(value: Value, place: &Place, findings: &mut Findings) -> Option<Map> {
    if let Value::Map(map) = value {
        return Some(map);
    }
    let message = format!("expected the keys of a recipe, found {}", value.describe());
    let help = "write `key: value` lines, such as `schema: 2`, `engine: sglang` and `roles:`";
    findings.push(Finding::error(INVALID_VALUE, place.clone(), message).help(help));
    None
}

fn split_index(selector: &str) -> (&str, Option<usize>) {
    let parts = selector
        .strip_suffix(']')
        .and_then(|open| open.rsplit_once('['));
    parts
        .filter(|(name, _)| name.starts_with(ZIP))
        .and_then(|(name, index)| Some((name, Some(index.parse().ok()?))))
        .unwrap_or((selector, None))
}

fn zip_length(zip: &Value, place: &Place) -> Result<usize, Findings> {
    let mut lists = Vec::new();
    dimensions(zip, place, &mut lists);
    let longest = lists.iter().max_by_key(|(length, _)| *length);
    let Some((longest, longest_place)) = longest.filter(|(length, _)| *length > 0) else {
        let finding = Finding::error(
            RECIPE_VARIANT,
            place.clone(),
            "this zip has no list of values",
        );
        return Err(finding
            .help("give a key a list, or name the block `override_NAME`")
            .into());
    };
    match lists
        .iter()
        .find(|(length, _)| ![1, *longest].contains(length))
    {
        None => Ok(*longest),
        Some((length, place)) => {
            let message =
                format!("this list has {length} items, but the zip has {longest} variants");
            Err(Finding::error(RECIPE_VARIANT, place.clone(), message)
                .related(longest_place.clone(), format!("this one has {longest}"))
                .help("give every list the same length, or one item; a literal list is `[[a, b]]`")
                .into())
        }
    }
}

/// One recipe of a file, not yet read.
#[derive(Clone, Debug)]
pub struct Variant {
    selector: Option<String>,
    /// The selector without the values of axes.
    block: Option<String>,
    combination: Combination,
    layers: Vec<Layer>,
}

impl Variant {
    /// The selector that names just this one. `None` in a file without `base` or `sweep`.
    pub fn selector(&self) -> Option<&str> {
        self.selector.as_deref()
    }

    pub(crate) fn block(&self) -> Option<&str> {
        self.block.as_deref()
    }

    pub(crate) fn is_swept(&self) -> bool {
        !self.combination.is_empty()
    }

    /// The values of its axes.
    pub(crate) fn axis_params(&self) -> Params {
        let shown = self
            .combination
            .iter()
            .filter(|choice| !choice.is_of_point && !is_secret(&choice.axis));
        shown
            .map(|choice| (choice.axis.clone(), serde_json::json!(choice.value)))
            .collect()
    }

    /// Where the value at a route of its merged layers was written.
    pub(crate) fn place(&self, steps: &[Step]) -> Place {
        Origins::new(self.layers.clone(), Vec::new(), false).place(steps)
    }

    fn with(&self, combination: Combination) -> Self {
        let values = combination
            .iter()
            .map(|choice| format!("{}={}", choice.axis, choice.label));
        let parts: Vec<String> = self.block.iter().cloned().chain(values).collect();
        Self {
            selector: (!parts.is_empty()).then(|| parts.join(",")),
            combination,
            ..self.clone()
        }
    }

    /// Its layers merged and its placeholders filled in, in the schema that they were written in.
    pub fn merged(&self) -> Value {
        self.merged_map().into()
    }

    pub(crate) fn merged_map(&self) -> Map {
        let mut merged = self.layered();
        sweep::apply(&mut merged, &self.combination);
        merged
    }

    fn layered(&self) -> Map {
        let mut merged = Map::new();
        for layer in &self.layers {
            layer.merge_into(&mut merged);
        }
        merged
    }

    /// Merges and decodes it. An unknown key is a warning. `None` comes with an error.
    pub fn read(&self, findings: &mut Findings) -> Option<Resolved> {
        self.decode(self.merged_map(), findings)
    }

    pub(crate) fn decode(&self, mut merged: Map, findings: &mut Findings) -> Option<Resolved> {
        let of_block = self.name_suffix().map(|suffix| format!("_{suffix}"));
        let suffix = of_block.unwrap_or_default() + &sweep::name_suffix(&self.combination);
        if !suffix.is_empty() {
            let base = merged.get("name").and_then(Value::scalar_text);
            let name = format!("{}{suffix}", base.as_deref().unwrap_or("unnamed"));
            merged.insert("name".into(), name.into());
        }
        let schema = merged.get("schema").map_or(Some(1), Value::as_i64);
        let (value, moves) = lower::lower(merged, schema == Some(1));
        let origins = Origins::new(self.layers.clone(), moves, schema == Some(1));
        if !matches!(schema, Some(1 | 2)) {
            let place = origins.place(&["schema".into()]);
            let finding = Finding::error(
                INVALID_VALUE,
                place,
                "infersweep reads recipe schemas 1 and 2",
            );
            findings.push(finding.help("write `schema: 2`, or use a newer infersweep"));
            return None;
        }
        let decoder = Decoder::new().unknown_keys(Some(Level::Warning));
        let recipe =
            decoder.decode_with(&value, &|steps: &[Step]| origins.place(steps), findings)?;
        let mut recipe = Resolved::new(recipe, self.selector.clone(), origins);
        let slips = slips::correct(&mut recipe);
        let is_readable = !slips.has_errors();
        findings.extend(slips);
        is_readable.then_some(recipe)
    }

    /// What is added to the name of `base`, unless the variant has a name of its own.
    fn name_suffix(&self) -> Option<String> {
        let (top, selector) = (self.layers.last()?, self.block()?);
        let own = top.value.get("name");
        match top.mode {
            Mode::Override if own.is_none() => Some(selector.strip_prefix(OVERRIDE)?.to_owned()),
            Mode::Zip(index) if own.and_then(Value::as_list).is_none() => {
                let group = split_index(selector).0.strip_prefix(ZIP)?;
                Some(format!("{group}_{index}"))
            }
            _ => None,
        }
    }
}
