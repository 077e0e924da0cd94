//! Finding the lines of `unknown-runner` warnings without parsing their file again.
//!
//! InferenceX's own files have such warnings, so every matrix shows some, and resolving their
//! routes in the usual way would take a third of its time.

use std::collections::HashMap;
use std::ops::Range;

use infersweep_source::{Findings, Place, SourceFile};

use crate::rules::UNKNOWN_RUNNER;

/// Gives those warnings their spans, where `file` is laid out in the usual way.
pub(crate) fn pin_runner_warnings(file: &SourceFile, findings: &mut Findings) {
    let mut spans = None;
    for finding in findings.iter_mut() {
        if finding.rule != UNKNOWN_RUNNER || finding.place.file().path() != file.path() {
            continue;
        }
        let spans = spans.get_or_insert_with(|| runner_spans(file.text()));
        if let Some(span) = finding.config.as_deref().and_then(|key| spans.get(key)) {
            let steps = finding.place.route().steps().to_vec();
            finding.place = Place::at_span(file, span.clone()).join(steps);
        }
    }
}

fn runner_spans(text: &str) -> HashMap<&str, Range<usize>> {
    let (mut spans, mut key, mut start) = (HashMap::new(), None, 0);
    for line in text.split_inclusive('\n') {
        if !line.starts_with([' ', '#', '\n']) {
            key = line.trim_end().strip_suffix(':');
        } else if let Some(key) = key.filter(|_| line.starts_with("  runner: ")) {
            let field = line.split(" #").next().unwrap_or(line).trim_end();
            spans.insert(key, start + 2..start + field.len());
        }
        start += line.len();
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_parser() {
        let text =
            "a:\n  image: é\n\n# c\n  runner: h100  # old\n'b':\n  runner: x\nc:\n  runner: y";
        let (file, spans) = (SourceFile::new("m.yaml", text), runner_spans(text));
        for key in ["a", "c"] {
            assert_eq!(spans[key], file.root().key(key).key("runner").span());
        }
        assert!(!spans.contains_key("b"));
    }
}
