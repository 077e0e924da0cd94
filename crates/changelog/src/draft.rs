//! Drafting the entry that a change still lacks.

use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};
use infersweep_config_model::{Dialect, Project, ScenarioType};
use infersweep_source::Findings;

use crate::affected::{Affected, Effect, affected};
use crate::change::Change;
use crate::error::Error;
use crate::layout::append;
use crate::plan::PlanOptions;

/// What to say in a drafted entry.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DraftOptions {
    /// The description. If it is empty, the differences are described.
    pub description: Vec<String>,
    /// The pull request to link to, in place of the placeholder.
    pub pr: Option<u32>,
    /// Ask for the added points alone. The draft is refused if the change does more than add some.
    pub append_only: bool,
}

/// The entries that a change lacks.
#[derive(Debug)]
#[non_exhaustive]
pub struct Draft {
    /// Every config that the change affects, whether or not an entry names it already.
    pub affected: Vec<Affected>,
    /// The entries, as YAML. Empty if none is lacking.
    pub text: String,
    /// The head's changelog with them.
    pub changelog: Vec<u8>,
    /// Whether `append-only` would be accepted, and spare the points that exist.
    pub could_append: bool,
}

impl Change {
    /// An entry for the configs that the change affects and no new entry names yet. `head` is
    /// the project at the [head](Self::head). Nothing is written.
    pub fn draft(&self, head: &Project, options: &DraftOptions) -> Result<Draft, Error> {
        let errors: Findings = head.findings().errors().cloned().collect();
        if !errors.is_empty() {
            return Err(errors.into());
        }
        let entries = self.new_entries()?;
        let affected = affected(&head.with_tree(self.base().clone())?, head)?;

        // One entry for each set of scenarios, so that none measures more than changed.
        let mut groups: IndexMap<String, Vec<&Affected>> = IndexMap::new();
        for config in &affected {
            let naming = || (entries.iter()).filter(|new| new.entry.names(&config.key));
            let mut lacking = Vec::from_iter(config.scenarios.iter().copied());
            lacking.retain(|&kind| !naming().any(|new| new.entry.covers(kind)));
            let has = |scenario| {
                let mut entries = head
                    .config(&config.key)
                    .into_iter()
                    .flat_map(|it| &it.entries);
                entries.any(|entry| entry.scenario.scenario_type() == scenario)
            };
            let option = match lacking[..] {
                [] => continue,
                // The legacy dialect has no way to say that a config is gone.
                _ if config.effect == Effect::Removed && head.dialect() == Dialect::Legacy => {
                    continue;
                }
                _ if config.effect == Effect::Removed => "  retired: true\n".to_owned(),
                [only]
                    if ScenarioType::ALL
                        .into_iter()
                        .any(|it| it != only && has(it)) =>
                {
                    limited_to(only)
                }
                _ => String::new(),
            };
            groups.entry(option).or_default().push(config);
        }

        let link = self.links.link(options.pr);
        let written = |append_only: bool| {
            let (mut text, mut changelog) = (Vec::new(), self.new.bytes.clone());
            for (option, configs) in &groups {
                let mut entry = entry(configs, &options.description, &link) + option;
                if append_only {
                    entry += "  append-only: true\n";
                }
                append(&mut text, entry.as_bytes());
                append(&mut changelog, entry.as_bytes());
            }
            (String::from_utf8_lossy(&text).into_owned(), changelog)
        };
        let try_append_only = || {
            let change = self.clone().with_changelog(written(true).1);
            change.plan(head, &PlanOptions::default())
        };
        let only_adds = affected
            .iter()
            .all(|config| config.effect == Effect::Extended);
        if options.append_only && !groups.is_empty() {
            try_append_only()?;
            if let Some(config) = affected
                .iter()
                .find(|config| config.effect != Effect::Extended)
            {
                return Err(Findings::from(config.not_append_only(head)).into());
            }
        }
        let could_append = !groups.is_empty() && only_adds && try_append_only().is_ok();
        let (text, changelog) = written(options.append_only);
        Ok(Draft {
            affected,
            text,
            changelog,
            could_append,
        })
    }
}

fn limited_to(scenario: ScenarioType) -> String {
    format!("  scenario-type:\n    - {scenario}\n")
}

fn entry(configs: &[&Affected], description: &[String], link: &str) -> String {
    let mut text = String::from("- config-keys:\n");
    for config in configs {
        let _ = writeln!(text, "    - {}", scalar(&config.key));
    }
    let sentences = match description {
        [] => differences(configs),
        given => given.iter().cloned().collect(),
    };
    text += "  description:\n";
    for sentence in sentences {
        let _ = writeln!(text, "    - {}", quoted(&sentence));
    }
    text + &format!("  pr-link: {}\n", scalar(link))
}

/// What differs in these configs. A sentence that is not about all of them starts with their keys.
fn differences(configs: &[&Affected]) -> IndexSet<String> {
    let mut keys: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for config in configs {
        for sentence in &config.differences {
            keys.entry(sentence).or_default().push(&config.key);
        }
    }
    let attribute = |(sentence, keys): (&str, Vec<&str>)| match keys[..] {
        _ if keys.len() == configs.len() => sentence.to_owned(),
        // "Add KEY" and "Remove KEY".
        [key]
            if sentence
                .split_once(' ')
                .is_some_and(|(_, object)| object == key) =>
        {
            sentence.to_owned()
        }
        _ => format!("{}: {sentence}", keys.join(", ")),
    };
    keys.into_iter().map(attribute).collect()
}

/// Bare where no YAML reader can take it for anything but text.
fn scalar(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-._/:".contains(c);
    let bare = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.contains(['-', '/'])
        && !text.ends_with(':')
        && text.chars().all(plain);
    if bare { text.to_owned() } else { quoted(text) }
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted += "\\n",
            // YAML takes these for line ends, or refuses them.
            '\0'..' '
            | '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                quoted += &format!("\\u{:04x}", u32::from(character));
            }
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
