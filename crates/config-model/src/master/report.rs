//! Checks that several parts of a master file share.

use indexmap::IndexMap;
use infersweep_source::rules::{INVALID_VALUE, MISSING_FIELD, UNKNOWN_FIELD};
use infersweep_source::yaml::{Decoder, Value};
use infersweep_source::{Finding, Findings, Place, RuleId};
use serde::de::DeserializeOwned;

use crate::rules::MISPLACED_FIELD;
use crate::{Component, Dialect, FieldType, Runners};

/// The highest concurrency that a config may ask for.
pub const MAX_CONCURRENCY: u32 = 1 << 20;
/// The longest `isl` or `osl`.
pub const MAX_LENGTH: u32 = 1 << 24;
/// The longest name, label or path in a config, in bytes.
pub const MAX_TEXT_BYTES: usize = 1024;

/// Reading stops at this many findings, since each costs far more memory than its mistake.
pub(crate) const MAX_FINDINGS: usize = 10_000;

/// What the configs are checked against, and what has been found in them.
pub(crate) struct Report<'a> {
    pub dialect: Dialect,
    pub runners: &'a Runners,
    /// The fields that the project file declares.
    pub own_fields: &'a IndexMap<String, FieldType>,
    pub findings: &'a mut Findings,
}

impl Report<'_> {
    pub fn is_full(&self) -> bool {
        self.findings.len() >= MAX_FINDINGS
    }

    pub fn decode<T: DeserializeOwned>(&mut self, value: &Value, place: &Place) -> Option<T> {
        // An unquoted version 1.10 is the number 1.1, so numbers do not pass for text.
        let decoder = Decoder::new().numbers_as_text(false);
        decoder.decode(value, place, self.findings)
    }

    /// Decodes a config, a scenario's block or an entry, where a project may have fields of its own.
    pub fn decode_level<T: DeserializeOwned>(&mut self, value: &Value, place: &Place) -> Option<T> {
        let before = self.findings.len();
        let decoded = self.decode(value, place);
        let depth = place.route().steps().len() + 1;
        for finding in &mut self.findings[before..] {
            let is_direct = finding.place.route().steps().len() == depth;
            if let Some(help) = &mut finding.help
                && finding.rule == UNKNOWN_FIELD
                && is_direct
                && !help.starts_with("did you mean")
            {
                *help += "; or declare a field of your own under `fields` in infersweep.yaml";
            }
        }
        decoded
    }

    pub fn error(
        &mut self,
        rule: RuleId,
        place: Place,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.findings
            .push(Finding::error(rule, place, message).help(help));
    }

    pub fn warning(
        &mut self,
        rule: RuleId,
        place: Place,
        message: String,
        help: impl Into<String>,
    ) {
        self.findings
            .push(Finding::warning(rule, place, message).help(help));
    }

    pub fn missing(&mut self, map: &Place, field: &str, help: &str) {
        let message = format!("`{field}` is missing");
        self.error(MISSING_FIELD, map.key(field), message, help);
    }

    /// Reports each of `fields` that the map has. Returns whether it has any.
    pub fn misplaced(&mut self, map: &Value, place: &Place, fields: &[&str], why: &str) -> bool {
        let before = self.findings.len();
        for field in fields.iter().filter(|field| map.get(field).is_some()) {
            let help = "remove it, or change what it conflicts with";
            self.error(
                MISPLACED_FIELD,
                place.key(field),
                format!("`{field}` {why}"),
                help,
            );
        }
        self.findings.len() > before
    }

    /// Reports fields that the legacy dialect lacks, if that is the one being read.
    pub fn later_fields(&mut self, map: &Value, place: &Place, fields: &[&str]) -> bool {
        let why = "is not in the legacy dialect, which this project is written in";
        self.dialect == Dialect::Legacy && self.misplaced(map, place, fields, why)
    }

    /// InferenceX takes these sizes only as bare whole numbers.
    pub fn bare_sizes(&mut self, map: &Value, place: &Place) {
        for field in ["pp", "dcp-size", "pcp-size", "dwdp-size", "num-nodes"] {
            if let Some(value @ (Value::String(_) | Value::Float(_))) = map.get(field) {
                let message = format!("`{field}` is {}", value.describe());
                let help = "write a whole number without quotes";
                self.error(INVALID_VALUE, place.key(field), message, help);
            }
        }
    }

    /// Returns whether `text`, the value of a field of `map`, can be used.
    pub fn text(&mut self, text: &str, map: &Place, field: &str) -> bool {
        let fault = match text.len() {
            0 => "is empty".to_owned(),
            1..=MAX_TEXT_BYTES => return true,
            _ => format!("is longer than {MAX_TEXT_BYTES} bytes"),
        };
        let message = format!("`{field}` {fault}");
        self.error(INVALID_VALUE, map.key(field), message, "give a name");
        false
    }

    /// Returns whether the component at `place` can be used.
    pub fn component(&mut self, component: &Component, place: &Place) -> bool {
        let version = component.version.as_deref();
        if version.is_some_and(|version| version.starts_with("image:")) {
            let help = "give the component's own release, package version or commit";
            self.error(
                INVALID_VALUE,
                place.key("version"),
                "`version` names an image",
                help,
            );
        }
        self.text(&component.name, place, "name")
            & version.is_none_or(|version| self.text(version, place, "version"))
    }

    /// Returns whether the `router` and `kv-p2p-transfer` of `map` can be used.
    pub fn metadata(
        &mut self,
        router: &Option<Component>,
        transfer: &Option<String>,
        map: &Place,
    ) -> bool {
        let router = router.as_ref().is_none_or(|router| {
            let place = map.key("router");
            if router.version.is_none() {
                self.missing(
                    &place,
                    "version",
                    "add the router's release or commit, in quotes",
                );
            }
            self.component(router, &place)
        });
        let transfer = transfer.as_ref();
        router & transfer.is_none_or(|name| self.text(name, map, "kv-p2p-transfer"))
    }
}
