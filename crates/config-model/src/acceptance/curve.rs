//! Looking a length up in the golden curves.

use std::collections::BTreeSet;

use infersweep_source::yaml::{self, Value};
use infersweep_source::{Finding, Findings, Place, ReadError, Tree};

use super::identities::closest_curves;
use super::settings::{AcceptanceSettings, CurveRule, Thinking, built_in_rules};
use crate::recipe::Speculation;
use crate::short_model_name;

/// Where InferenceX keeps its curves, and where it moved them to.
const FOLDERS: [&str; 2] = ["golden_al_distribution", "infx/golden_al_distribution"];

/// A point of a golden curve.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Golden {
    /// Tokens for each step, the verifying one included.
    pub length: f64,
    /// The draft length that it was measured at.
    pub draft_length: u32,
    /// Where it stands.
    pub place: Place,
}

/// Why there is no golden length.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CurveError {
    /// No rule names a curve.
    #[error("no golden curve is known for `{model_prefix}` with the draft method `{method}`")]
    Unmapped {
        /// The config's `model-prefix`.
        model_prefix: String,
        /// The draft method.
        method: String,
    },
    /// Several curves fit, or a file holds several.
    #[error("the golden curve is ambiguous: it could be {}", .0.join(" or "))]
    Ambiguous(Vec<String>),
    /// The recipe doesn't say how many tokens it drafts.
    #[error("the recipe gives no draft length, which the golden curve is looked up by")]
    NoDraftLength,
    /// The curve's file can't be read.
    #[error("the golden curve is missing: {0}")]
    Unreadable(#[from] ReadError),
    /// The curve's file, or `identities.yaml`, is malformed.
    #[error("the golden curve can't be read at {}: {}", .0.place, .0.message)]
    Syntax(Box<Finding>),
    /// The file holds no curve, or an impossible length.
    #[error("the golden curve at {0} is not valid")]
    Invalid(String),
    /// The curve wasn't measured there.
    #[error(
        "the golden curve {file} has no length for {draft_length} draft token(s) under `{thinking}`"
    )]
    NoPoint {
        /// The curve's file.
        file: String,
        /// The thinking mode.
        thinking: Thinking,
        /// The draft length.
        draft_length: u32,
    },
}

impl CurveError {
    /// What to do about it.
    pub fn help(&self) -> &'static str {
        match self {
            Self::Unmapped { .. } | Self::Ambiguous(_) => {
                "select its curve in the curves' identities.yaml, or under `acceptance.curves` in infersweep.yaml"
            }
            Self::NoDraftLength => "set the number of speculative steps or tokens",
            Self::Unreadable(_) => {
                "add InferenceX's golden_al_distribution/ to the project, or set `acceptance.dir`"
            }
            Self::Syntax(_) => "repair the file",
            Self::Invalid(_) => {
                "write MODEL, then `thinking_on`, then `DRAFTS: LENGTH` with a length from 1 to drafts + 1"
            }
            Self::NoPoint { .. } => "use a draft length that the curve has, or measure this one",
        }
    }
}

/// The golden length of a model that drafts in this way.
pub fn golden(
    tree: &Tree,
    settings: &AcceptanceSettings,
    model_prefix: &str,
    speculation: &Speculation<'_>,
    thinking: Thinking,
) -> Result<Golden, CurveError> {
    let folder = folder(tree, settings);
    let name = curve_name(tree, folder, settings, model_prefix, speculation)?;
    let draft_length = speculation
        .draft_length
        .ok_or(CurveError::NoDraftLength)?
        .value;
    let file = tree.read(format!("{folder}/{name}.yaml"))?;

    let mut findings = Findings::new();
    let value = match (yaml::parse(&file, &mut findings), findings.last()) {
        (None, Some(error)) => return Err(CurveError::Syntax(error.clone().into())),
        (value, _) => value.unwrap_or_default(),
    };
    let is_curve = |modes: &Value| {
        [Thinking::On, Thinking::Off]
            .iter()
            .any(|mode| modes.get(&mode.to_string()).is_some())
    };
    let curves = value.as_map().into_iter().flatten();
    let curves: Vec<_> = curves.filter(|(_, modes)| is_curve(modes)).collect();
    let (model, modes) = match curves[..] {
        [] => return Err(CurveError::Invalid(file.path().to_owned())),
        [only] => only,
        _ => {
            let named = |(model, _): &(&String, _)| format!("`{model}` of {}", file.path());
            return Err(CurveError::Ambiguous(curves.iter().map(named).collect()));
        }
    };
    let (mode, drafts) = (thinking.to_string(), draft_length.to_string());
    let point = modes.get(&mode).and_then(|points| points.get(&drafts));
    let point = point.ok_or_else(|| CurveError::NoPoint {
        file: file.path().to_owned(),
        thinking,
        draft_length,
    })?;
    let place = file.root().key(model).key(mode).key(drafts);
    let possible = 1.0..=f64::from(draft_length) + 1.0;
    match point.as_f64().filter(|length| possible.contains(length)) {
        Some(length) => Ok(Golden {
            length,
            draft_length,
            place,
        }),
        None => Err(CurveError::Invalid(place.to_string())),
    }
}

fn folder<'a>(tree: &Tree, settings: &'a AcceptanceSettings) -> &'a str {
    // Curves from before the project moved into a folder of the repository may lie beside it.
    let is_in_folder = tree.root().ends_with("inferencex-e2e");
    let beside = is_in_folder.then_some("../golden_al_distribution");
    let found = || {
        FOLDERS
            .into_iter()
            .chain(beside)
            .find(|folder| tree.is_folder(folder))
    };
    settings.dir.as_deref().or_else(found).unwrap_or(FOLDERS[0])
}

/// The project file decides first, and then the folder's `identities.yaml`. Without that file,
/// InferenceX's older names apply.
fn curve_name(
    tree: &Tree,
    folder: &str,
    settings: &AcceptanceSettings,
    model_prefix: &str,
    speculation: &Speculation<'_>,
) -> Result<String, CurveError> {
    let mut names = curves_by_rule(&settings.curves, model_prefix, speculation);
    if names.is_empty() {
        names = match tree.read_if_exists(format!("{folder}/identities.yaml"))? {
            Some(file) => {
                closest_curves(&file, model_prefix, speculation).map_err(CurveError::Syntax)?
            }
            None => older_curves(tree, folder, model_prefix, speculation),
        };
    }
    match &names[..] {
        [] => Err(CurveError::Unmapped {
            model_prefix: model_prefix.to_owned(),
            method: speculation.method.clone(),
        }),
        [only] => Ok(only.trim_end_matches(".yaml").to_owned()),
        several => {
            let quoted = several.iter().map(|name| format!("`{name}`"));
            Err(CurveError::Ambiguous(quoted.collect()))
        }
    }
}

fn older_curves(
    tree: &Tree,
    folder: &str,
    model_prefix: &str,
    speculation: &Speculation<'_>,
) -> Vec<String> {
    let rules = built_in_rules();
    let usual = format!("{model_prefix}_{}", speculation.method);
    let is_listed = rules.iter().any(|rule| rule.curve == usual);
    match !is_listed && tree.is_file(format!("{folder}/{usual}.yaml")) {
        true => vec![usual],
        false => curves_by_rule(&rules, model_prefix, speculation),
    }
}

fn curves_by_rule(
    rules: &[CurveRule],
    model_prefix: &str,
    speculation: &Speculation<'_>,
) -> Vec<String> {
    // What the recipe leaves open rules nothing out, so that it shows as ambiguous.
    let allows = |wanted: &Option<String>, actual: &Option<String>| {
        let both = wanted.as_ref().zip(actual.as_ref());
        both.is_none_or(|(wanted, actual)| short_model_name(wanted) == short_model_name(actual))
    };
    let fits = |rule: &&CurveRule| {
        rule.model_prefix == model_prefix
            && rule.method.eq_ignore_ascii_case(&speculation.method)
            && allows(&rule.draft_model, &speculation.draft_model)
            && allows(&rule.draft_sampling, &speculation.draft_sampling)
    };
    let names: BTreeSet<&String> = rules.iter().filter(fits).map(|rule| &rule.curve).collect();
    names.into_iter().cloned().collect()
}
