//! SARIF 2.1.0, for code scanning.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::{Finding, Place, Registry};

/// A log with one run. `prefix` is as for [`github`](super::github).
pub fn sarif(findings: &[Finding], registry: &Registry, prefix: &str) -> Value {
    let rules = registry.catalogue().map(|about| {
        json!({
            "id": about.name,
            "shortDescription": {"text": about.summary()},
            "help": {"text": about.text, "markdown": about.text},
            "defaultConfiguration": {"level": about.level},
        })
    });
    let results = findings.iter().map(|finding| {
        let related = finding.related.iter().enumerate().map(|(id, related)| {
            let physical = location(&related.place, prefix);
            json!({"id": id, "physicalLocation": physical, "message": message(&related.label)})
        });
        json!({
            "ruleId": finding.rule,
            "level": finding.level,
            "message": message(&super::full_text(finding)),
            "locations": [{"physicalLocation": location(&finding.place, prefix)}],
            "relatedLocations": related.collect::<Vec<_>>(),
        })
    });
    let driver = json!({
        "name": "infersweep",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": rules.collect::<Vec<_>>(),
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": driver},
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

/// SARIF reads `[text](target)` in a message as a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]")})
}

fn location(place: &Place, prefix: &str) -> Value {
    let mut uri = String::new();
    for byte in prefix.bytes().chain(place.file().path().bytes()) {
        let _ = match byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
            true => uri.write_char(byte.into()),
            false => write!(uri, "%{byte:02X}"),
        };
    }
    let (start, end) = (place.start(), place.end());
    json!({
        "artifactLocation": {"uri": uri},
        "region": {
            "startLine": start.line,
            "startColumn": start.column,
            "endLine": end.line,
            "endColumn": end.column,
        },
    })
}
