//! `sweep:`: axes whose values fill a recipe's placeholders, in every combination.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use infersweep_source::limits::FILE_BYTES;
use infersweep_source::rules::{INPUT_LIMIT, INVALID_VALUE};
use infersweep_source::yaml::{Map, Value};
use infersweep_source::{Finding, Findings, Place, RuleId, Step, did_you_mean};

use super::placeholder::{self, Form, Use};
use super::route::at_mut;
use super::{MAX_VARIANTS, RECIPE_SWEEP, RECIPE_VARIANT};
use crate::cluster::is_secret;

pub(super) const SWEEP: &str = "sweep";
/// A list of rates is an axis without being declared.
const RATE: &str = "req_rate";
/// What a record says of its point in fields of their own.
const POINT_KEYS: [&str; 3] = ["concurrencies", "isl", "osl"];

/// Finds where the value at a route of the merged recipe was written.
pub(super) type Locate<'a> = &'a dyn Fn(&[Step]) -> Place;

/// One value of one axis.
#[derive(Debug)]
pub(super) struct Choice {
    pub axis: String,
    pub value: Value,
    /// The value as a selector spells it.
    pub label: String,
    /// Whether the axis is the concurrency or a length.
    pub is_of_point: bool,
}

/// One value of each axis.
pub(super) type Combination = Vec<Arc<Choice>>;

/// `AXIS=VALUE` in a selector.
pub(super) struct Filter<'a> {
    pub axis: &'a str,
    pub value: &'a str,
}

/// Takes the axes out of a merged recipe, and leaves a placeholder for a list of rates.
fn take_axes(recipe: &mut Map) -> Value {
    let mut axes = recipe.shift_remove(SWEEP).unwrap_or_default();
    if axes.is_null() {
        axes = Map::new().into();
    }
    let rates = at_mut(recipe, "benchmark.req_rate").filter(|rates| rates.as_list().is_some());
    if let Some((rates, axes)) = rates.zip(axes.as_map_mut()) {
        axes.insert(
            RATE.into(),
            std::mem::replace(rates, format!("{{{RATE}}}").into()),
        );
    }
    axes
}

/// Gives a merged recipe the values of one combination.
pub(super) fn apply(recipe: &mut Map, combination: &[Arc<Choice>]) {
    take_axes(recipe);
    if combination.is_empty() {
        return;
    }
    let value_of = |name: &str| {
        let choice = combination.iter().find(|choice| choice.axis == name)?;
        Some(&choice.value)
    };
    for value in recipe.values_mut() {
        placeholder::fill(value, &value_of);
    }
}

/// What srtctl adds to the name of a combination's recipe, such as `_tp4_epTrue`.
pub(super) fn name_suffix(combination: &[Arc<Choice>]) -> String {
    let part = |choice: &Arc<Choice>| match &choice.value {
        Value::Bool(on) => format!("_{}{}", choice.axis, if *on { "True" } else { "False" }),
        _ => format!("_{}{}", choice.axis, choice.label),
    };
    combination.iter().map(part).collect()
}

/// The combinations that pass `filters`, with the last axis changing fastest. A recipe without
/// axes has one, which is empty.
pub(super) fn combinations(
    mut recipe: Map,
    filters: &[Filter<'_>],
    locate: Locate<'_>,
) -> Result<Vec<Combination>, Findings> {
    let written = take_axes(&mut recipe);
    let mut findings = Findings::new();
    let mut axes = read_axes(&recipe, &written, locate, &mut findings);
    for filter in filters {
        findings.value_of(narrow(&mut axes, filter, locate));
    }
    let count = axes.iter().map(Vec::len).fold(1, usize::saturating_mul);
    if count > MAX_VARIANTS {
        let message = format!("these axes make {count} variants, and the limit is {MAX_VARIANTS}");
        let help = "give them fewer values, or name a part as `FILE:AXIS=VALUE`";
        findings.push(Finding::error(INPUT_LIMIT, locate(&[SWEEP.into()]), message).help(help));
    }
    if !findings.is_empty() {
        return Err(findings);
    }
    let mut all = vec![Combination::new()];
    for choices in &axes {
        let extend = |so_far: &Combination| {
            let with = |choice| [so_far.as_slice(), std::slice::from_ref(choice)].concat();
            Vec::from_iter(choices.iter().map(with))
        };
        all = all.iter().flat_map(extend).collect();
    }
    Ok(all)
}

/// How often a recipe uses an axis, and as what.
#[derive(Clone, Copy, Default)]
struct Usage {
    count: usize,
    /// As the concurrency or a length.
    is_of_point: bool,
    /// As a credential.
    is_secret: bool,
}

/// The choices of each axis. An axis with an error is left out.
fn read_axes(
    recipe: &Map,
    written: &Value,
    locate: Locate<'_>,
    findings: &mut Findings,
) -> Vec<Vec<Arc<Choice>>> {
    const MAX_AXES: usize = 32;
    let Some(written) = written.as_map().filter(|axes| axes.len() <= MAX_AXES) else {
        let message = format!("`sweep` must be a map of at most {MAX_AXES} axes");
        let finding = Finding::error(INVALID_VALUE, locate(&[SWEEP.into()]), message);
        findings.push(finding.help("write a line such as `tp: [2, 4, 8]` for each"));
        return Vec::new();
    };
    let mut usages: HashMap<String, Usage> = HashMap::new();
    let has_command = has_command(recipe);
    placeholder::each(recipe, &mut |found| {
        if written.contains_key(found.name) {
            let usage = usages.entry(found.name.to_owned()).or_default();
            usage.count += 1;
            usage.is_secret |= matches!(found.route.last(), Some(Step::Key(key)) if is_secret(key));
            usage.is_of_point |= found.form != Form::InText
                && POINT_KEYS
                    .iter()
                    .any(|&key| found.route.starts_with(&["benchmark".into(), key.into()]));
        } else if is_stray(&found, !written.is_empty(), has_command) && findings.len() < MAX_AXES {
            findings.push(stray(&found, written, locate));
        }
    });
    let axis = |(name, values): (&String, &Value)| {
        let usage = usages.get(name).copied().unwrap_or_default();
        findings.value_of(choices(name, values, usage, locate))
    };
    written.iter().filter_map(axis).collect()
}

/// An error at an axis under `sweep`.
fn at_axis(rule: RuleId, axis: &str, locate: Locate<'_>, message: String, help: &str) -> Findings {
    let place = locate(&[SWEEP.into(), axis.into()]);
    Finding::error(rule, place, message).help(help).into()
}

fn choices(
    axis: &str,
    values: &Value,
    usage: Usage,
    locate: Locate<'_>,
) -> Result<Vec<Arc<Choice>>, Findings> {
    let refuse = |message, help: &str| at_axis(RECIPE_SWEEP, axis, locate, message, help);
    if !placeholder::is_name(axis) {
        let message = format!("`{axis:.60}` can't be the name of an axis");
        let help = "start it with a letter, and use letters, digits, `_`, `-` and `.`";
        return Err(refuse(message, help));
    }
    let Some(values) = values.as_list().filter(|values| !values.is_empty()) else {
        let message = format!("the axis `{axis}` has no list of values");
        let help = format!("write them as `{axis}: [1, 2, 4]`");
        return Err(refuse(message, &help));
    };
    if usage.count == 0 {
        let message =
            format!("the axis `{axis}` is never used, so its variants would all be the same");
        let help = format!("write \"{{{axis}}}\" where its value belongs, or remove it");
        return Err(refuse(message, &help));
    }
    let (mut seen, mut labels) = (HashSet::new(), HashSet::new());
    let choice = |(value, position): (&Value, usize)| {
        let text = value.to_string();
        if text.len().saturating_mul(usage.count) as u64 > FILE_BYTES {
            let message =
                format!("a value of `{axis}` would make the recipe larger than a file may be");
            return Err(refuse(message, "shorten it"));
        }
        if usage.is_secret && value.as_str().is_some_and(|text| !text.contains('$')) {
            let message =
                format!("the axis `{axis}` holds secrets, and results are named after its values");
            let help = "put each in a variable, and write `$VARIABLE` in its place";
            return Err(refuse(message, help));
        }
        if !seen.insert(text) {
            let message = format!("the axis `{axis}` has {} twice", value.describe());
            return Err(refuse(message, "remove one"));
        }
        let mut label = label(&placeholder::as_text(value));
        while !labels.insert(label.clone()) {
            label += &format!("~{position}");
        }
        Ok(Arc::new(Choice {
            axis: axis.to_owned(),
            value: value.clone(),
            label,
            is_of_point: usage.is_of_point,
        }))
    };
    values.iter().zip(1..).map(choice).collect()
}

/// A value in the characters that a selector and a file's name may have.
pub(crate) fn label(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._+-~".contains(c));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    words.join("-").chars().take(100).collect()
}

fn narrow(
    axes: &mut [Vec<Arc<Choice>>],
    filter: &Filter<'_>,
    locate: Locate<'_>,
) -> Result<(), Findings> {
    let Filter { axis, value } = *filter;
    let refuse = |message, help: String| at_axis(RECIPE_VARIANT, axis, locate, message, &help);
    let Some(at) = axes.iter().position(|choices| choices[0].axis == axis) else {
        let names = axes.iter().map(|choices| choices[0].axis.as_str());
        return Err(refuse(
            format!("the recipe has no axis `{axis:.60}`"),
            did_you_mean(axis, names),
        ));
    };
    let Some(chosen) = axes[at].iter().find(|choice| choice.label == label(value)) else {
        let labels = axes[at].iter().map(|choice| choice.label.as_str());
        return Err(refuse(
            format!("the axis `{axis}` has no value `{value:.60}`"),
            did_you_mean(value, labels),
        ));
    };
    axes[at] = vec![Arc::clone(chosen)];
    Ok(())
}

fn has_command(recipe: &Map) -> bool {
    let roles = recipe.get("roles").and_then(Value::as_map);
    let of_roles = roles
        .into_iter()
        .flat_map(Map::values)
        .filter_map(|role| role.get("engine"));
    let mut engines = ["engine", "backend"]
        .iter()
        .filter_map(|key| recipe.get(*key))
        .chain(of_roles);
    engines.any(|engine| engine.get("command").is_some())
}

/// Whether a placeholder that is no axis would reach a program as it is. Braces inside text are
/// taken for one only in a recipe that has axes.
fn is_stray(found: &Use<'_>, has_axes: bool, has_command: bool) -> bool {
    let is_under = |keys: &[&str]| keys.iter().any(|&key| found.route.contains(&key.into()));
    let is_meant = found.form == Form::Whole || found.form == Form::InText && has_axes;
    let is_the_launchers = ["node", "node_id"].contains(&found.name)
        || has_command && is_under(&["engine", "backend", "args", "env"]);
    let is_for_a_program = is_under(&["services", "command", "cluster", "extra_body"]);
    is_meant && !is_the_launchers && !is_for_a_program
}

fn stray(found: &Use<'_>, axes: &Map, locate: Locate<'_>) -> Finding {
    let name = found.name;
    let help = match infersweep_source::closest(name, axes.keys().map(String::as_str)) {
        Some(axis) => format!("did you mean {{{axis}}}?"),
        None => format!("list its values, as in `sweep: {{{name:.60}: [1, 2, 4]}}`"),
    };
    let message = format!("the placeholder {{{name:.60}}} has no axis under `sweep`");
    Finding::error(RECIPE_SWEEP, locate(found.route), message).help(help)
}
