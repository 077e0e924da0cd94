//! Findings for programs. For people, use [`infersweep_source::render`].

mod github;
mod json;
mod sarif;

pub use github::github;
pub use json::json;
pub use sarif::sarif;

use crate::Finding;

/// The message, the related places and the fix, as plain lines.
fn full_text(finding: &Finding) -> String {
    let related = finding
        .related
        .iter()
        .map(|it| format!("{}: {}", it.place, it.label));
    let config = finding.config.iter().map(|key| format!("config: {key}"));
    let help = finding.help.iter().map(|help| format!("help: {help}"));
    let lines = std::iter::once(finding.message.clone())
        .chain(related)
        .chain(config)
        .chain(help);
    lines.collect::<Vec<_>>().join("\n")
}
