//! GitHub Actions annotations.

use std::fmt::Write;

use crate::Finding;

/// One workflow command for each finding. `prefix` leads from the repository's top to the project,
/// and is empty or ends with `/`.
pub fn github(findings: &[Finding], prefix: &str) -> String {
    let mut text = String::new();
    for finding in findings {
        let start = finding.place.start();
        let _ = writeln!(
            text,
            "::{} file={},line={},col={},title={}::{}",
            finding.level,
            property(&format!("{prefix}{}", finding.place.file().path())),
            start.line,
            start.column,
            property(finding.rule.as_str()),
            data(&super::full_text(finding)),
        );
    }
    text
}

/// Without this, a line break in a user's text would start a command of its own.
fn data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
