//! How the tables and the JSON of `predict` and `tune` say which set-up a line is about.

use infersweep_results::Setup;
use serde_json::{Value, json};

use super::convert::plain;

/// `TP4, seqs=64`.
pub(crate) fn label(setup: &Setup) -> String {
    let params = setup
        .params
        .iter()
        .map(|(name, value)| format!("{name}={}", plain(value)));
    crate::listed([setup.topology()].into_iter().chain(params))
}

/// The headings of a [`setup_row`], followed by `more`.
pub(crate) fn setup_headings(more: &[&str]) -> Vec<String> {
    let all = ["config", "load", "set-up"].iter().chain(more);
    all.map(|it| it.to_string()).collect()
}

/// The cells that name a set-up, followed by `more`.
pub(crate) fn setup_row(setup: &Setup, more: impl IntoIterator<Item = String>) -> Vec<String> {
    let own = [
        setup.marks.beside(setup.name()),
        setup.workload.to_string(),
        label(setup),
    ];
    own.into_iter().chain(more).collect()
}

/// The fields that name a set-up, followed by those of the object `more`.
pub(crate) fn setup_json(setup: &Setup, more: Value) -> Value {
    let mut item = json!({
        "config": setup.name(),
        "load": setup.workload.to_string(),
        "topology": setup.topology(),
        "params": setup.params,
        "simulated": setup.marks.simulated,
    });
    for (field, value) in more.as_object().into_iter().flatten() {
        item[field] = value.clone();
    }
    item
}
