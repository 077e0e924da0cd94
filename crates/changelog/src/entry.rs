//! One entry of the changelog.

use std::num::NonZeroU32;

use infersweep_config_model::ScenarioType;
use infersweep_source::rules::REPEATED_KEY;
use infersweep_source::yaml::{self, Decoder, Value};
use infersweep_source::{Finding, Findings, Level, Place, SourceFile};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::layout::Layout;
use crate::rules;

/// What one pull request changes, and so which configs are measured again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(deny_unknown_fields)]
#[non_exhaustive]
pub struct Entry {
    /// The configs to measure. `*` stands for any text.
    #[serde(alias = "config_keys")]
    #[schemars(length(min = 1))]
    pub config_keys: Vec<String>,
    /// What changed, one sentence to an item.
    #[schemars(length(min = 1))]
    pub description: Vec<String>,
    /// The URL of the pull request, or `XXX` until it has one.
    #[serde(alias = "pr_link")]
    pub pr_link: String,
    /// Run the evals, and measure no throughput.
    #[serde(default, alias = "evals_only")]
    pub evals_only: bool,
    /// Run an eval at every point that can have one, and measure no throughput.
    #[serde(default, alias = "all_evals")]
    pub all_evals: bool,
    /// Measure throughput, and run no eval.
    #[serde(default, alias = "no_evals")]
    pub no_evals: bool,
    /// Measure only the points that the change adds. It must leave every other point as it is.
    #[serde(default, alias = "append_only")]
    pub append_only: bool,
    /// The configs were deleted, so nothing runs.
    #[serde(default)]
    pub retired: bool,
    /// Drop the multi-node evals whose prefill workers have a smaller `ep` than this.
    #[serde(default, alias = "eval_min_prefill_ep")]
    pub eval_min_prefill_ep: Option<NonZeroU32>,
    /// Measure only these scenarios.
    #[serde(default, alias = "scenario_type")]
    #[schemars(length(min = 1))]
    pub scenario_type: Option<Vec<EntryScenario>>,
}

/// A scenario that an entry can be limited to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EntryScenario {
    /// Random prompts of a set length.
    FixedSeqLen,
    /// A replay of agentic coding traces.
    AgenticCoding,
    /// Video generation, for which infersweep plans no job.
    VideoGeneration,
}

impl EntryScenario {
    /// The name in the file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::FixedSeqLen => ScenarioType::FixedSeqLen.as_str(),
            Self::AgenticCoding => ScenarioType::AgenticCoding.as_str(),
            Self::VideoGeneration => "video-generation",
        }
    }
}

impl From<ScenarioType> for EntryScenario {
    #[deny(clippy::wildcard_enum_match_arm)]
    fn from(scenario: ScenarioType) -> Self {
        match scenario {
            ScenarioType::FixedSeqLen => Self::FixedSeqLen,
            ScenarioType::AgenticCoding => Self::AgenticCoding,
            _ => unreachable!(),
        }
    }
}

/// An entry that a change adds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewEntry {
    /// What it says.
    pub entry: Entry,
    /// Where it stands in the head's changelog.
    pub place: Place,
}

impl Entry {
    /// Whether one of its keys or wildcards is the config `key`.
    pub fn names(&self, key: &str) -> bool {
        self.config_keys.iter().any(|pattern| matches(pattern, key))
    }

    /// Whether it asks for this scenario of its configs.
    pub fn covers(&self, scenario: ScenarioType) -> bool {
        let listed = self.scenario_type.as_ref();
        listed.is_none_or(|listed| listed.contains(&scenario.into()))
    }

    /// The entry at `place`, with all that is wrong with it added to `findings`.
    pub(crate) fn decode(value: &Value, place: &Place, findings: &mut Findings) -> Option<Self> {
        let before = findings.len();
        let decoder = Decoder::new().numbers_as_text(false);
        let entry: Self = decoder.decode(value, place, findings)?;
        let scenarios = entry.scenario_type.as_ref();
        for (field, empty) in [
            ("config-keys", entry.config_keys.is_empty()),
            ("description", entry.description.is_empty()),
            ("scenario-type", scenarios.is_some_and(Vec::is_empty)),
        ] {
            if empty {
                let finding = Finding::error(
                    rules::ENTRY,
                    place.key(field),
                    format!("`{field}` is empty"),
                );
                findings.push(finding.help("list at least one item"));
            }
        }
        for (field, set) in [
            ("append-only", entry.append_only),
            ("no-evals", entry.no_evals),
        ] {
            if let Some(other) = entry.eval_option().filter(|_| set) {
                let message = format!("`{field}` runs no eval, but `{other}` selects evals");
                let finding = Finding::error(rules::ENTRY, place.key(field), message);
                findings.push(finding.help("remove one of the two"));
            }
        }
        (!findings[before..].iter().any(Finding::is_error)).then_some(entry)
    }

    fn eval_option(&self) -> Option<&'static str> {
        let options = [
            ("evals-only", self.evals_only),
            ("all-evals", self.all_evals),
            ("eval-min-prefill-ep", self.eval_min_prefill_ep.is_some()),
        ];
        options
            .into_iter()
            .find_map(|(name, set)| set.then_some(name))
    }

    /// The entry that `bytes` hold, if they hold exactly one and it is valid.
    pub(crate) fn of_block(bytes: &[u8]) -> Option<Self> {
        let file = SourceFile::from_bytes("", bytes.to_vec()).ok()?;
        let mut findings = Findings::new();
        let [value] = &items(&file, &mut findings)?[..] else {
            return None;
        };
        Self::decode(value, &file.root().index(0), &mut findings).filter(|_| !findings.has_errors())
    }

    pub(crate) fn same_but_link(&self, other: &Self) -> bool {
        let pr_link = other.pr_link.clone();
        *other
            == Self {
                pr_link,
                ..self.clone()
            }
    }
}

/// The items of a changelog. A repeated key is an error: two entries have usually run together.
pub(crate) fn items(file: &SourceFile, findings: &mut Findings) -> Option<Vec<Value>> {
    let value = yaml::parse(file, findings);
    for repeated in findings
        .iter_mut()
        .filter(|found| found.rule == REPEATED_KEY)
    {
        (repeated.rule, repeated.level) = (rules::FORMAT, Level::Error);
        repeated.help = Some("remove one, or start the next entry with `- config-keys:`".into());
    }
    match value? {
        Value::List(items) => Some(items),
        Value::Null => Some(Vec::new()),
        other => {
            let message = format!("the changelog is {}, not a list", other.describe());
            let finding = Finding::error(rules::FORMAT, file.root(), message);
            findings.push(finding.help("start each entry with `- config-keys:`"));
            None
        }
    }
}

/// Whether `bytes` are a YAML list whose items start where [`Layout`] takes them to.
pub(crate) fn is_list(bytes: &[u8]) -> bool {
    let file = SourceFile::from_bytes("", bytes.to_vec()).ok();
    let items = file.and_then(|file| items(&file, &mut Findings::new()));
    items.is_some_and(|items| items.len() == Layout::of(bytes).blocks.len())
}

/// Only `*` is special here, unlike in the keys on `matrix`'s command line.
pub(crate) fn matches(pattern: &str, key: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return pattern == key;
    };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = key
        .strip_prefix(start)
        .and_then(|key| key.strip_suffix(end));
    let after = |text: &str, part: &str| text.find(part).map(|at| at + part.len());
    inner.is_some_and(|inner| {
        let mut parts = middle.split('*');
        (parts.try_fold(inner, |text, part| Some(&text[after(text, part)?..]))).is_some()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_star_is_a_wildcard() {
        for (pattern, key, expected) in [
            ("*", "", true),
            ("a*b*c", "axbxbxc", true),
            ("a*b*c", "acb", false),
            ("ab*ba", "aba", false),
            ("a**b", "ab", true),
            ("q3.5*", "q3x5", false),
            ("fp?*", "fp8", false),
        ] {
            assert_eq!(super::matches(pattern, key), expected, "{pattern} on {key}");
        }
    }
}
