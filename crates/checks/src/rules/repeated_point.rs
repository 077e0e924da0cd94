use std::collections::HashMap;

use infersweep_config_model::SearchEntry;

use crate::{About, Config, Context, Findings, Kind};

pub(crate) const ABOUT: About = About::error(
    "repeated-point",
    Kind::Run,
    "A config lists the same point twice, in one entry or in entries that overlap.

It is measured twice, and one result overwrites the other. Entries with another recipe or other
`additional-settings` are different points.",
);

pub(super) fn check(_: &Context, config: &Config, out: &mut Findings) {
    let mut seen: HashMap<(String, u32), &SearchEntry> = HashMap::new();
    for entry in &config.entries {
        let curve = curve(entry);
        let (mut repeated, mut first) = (Vec::new(), entry);
        for conc in entry.concurrencies.values() {
            if let Some(earlier) = seen.insert((curve.clone(), conc), entry) {
                repeated.push(conc);
                first = earlier;
            }
        }
        if repeated.is_empty() {
            continue;
        }
        let message = format!(
            "{} is measured twice at concurrency {repeated:?}",
            entry.topology
        );
        let finding = ABOUT
            .finding(entry.place.clone(), message)
            .help("list each point once");
        out.push(match std::ptr::eq(first, entry) {
            true => finding,
            false => finding.related(first.place.clone(), "this entry overlaps it"),
        });
    }
}

/// All of an entry but its concurrencies, whichever way its defaults are written.
fn curve(entry: &SearchEntry) -> String {
    let workers = entry.topology.workers().map(|(role, worker)| {
        let mut settings = worker.settings.lines().to_vec();
        settings.sort();
        (
            role,
            worker.count,
            worker.to_string(),
            &worker.hardware,
            settings,
        )
    });
    let workers: Vec<_> = workers.collect();
    let recipe = entry.recipe.as_ref().map(ToString::to_string);
    let SearchEntry {
        scenario,
        spec_decoding,
        router,
        kv_p2p_transfer,
        fields,
        ..
    } = entry;
    format!(
        "{:?}",
        (
            scenario,
            workers,
            spec_decoding,
            router,
            kv_p2p_transfer,
            recipe,
            fields
        )
    )
}
