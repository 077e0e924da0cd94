//! infersweep's own JSON.

use serde_json::{Value, json};

use crate::{Finding, Findings, Report};

/// `{"findings": [...], "waived": [...]}`. Each has `rule`, `level`, `message`, `config`, `file`,
/// `line`, `column`, `help` and `related`.
pub fn json(report: &Report) -> Value {
    let all = |findings: &Findings| findings.iter().map(one).collect::<Vec<_>>();
    json!({"findings": all(&report.findings), "waived": all(&report.waived)})
}

fn one(finding: &Finding) -> Value {
    let related = finding.related.iter().map(|related| {
        let (file, start) = (related.place.file().path(), related.place.start());
        json!({"message": related.label, "file": file, "line": start.line, "column": start.column})
    });
    let start = finding.place.start();
    json!({
        "rule": finding.rule,
        "level": finding.level,
        "message": finding.message,
        "config": finding.config,
        "file": finding.place.file().path(),
        "line": start.line,
        "column": start.column,
        "help": finding.help,
        "related": related.collect::<Vec<_>>(),
    })
}
