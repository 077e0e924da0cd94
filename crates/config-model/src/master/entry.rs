//! One search entry.

use infersweep_source::yaml::Value;
use infersweep_source::{Finding, Place};

use super::file::{self, KvOffloading};
use super::report::{MAX_CONCURRENCY, Report};
use super::written::{Scope, Written};
use super::{own_fields, recipes, workers};
use crate::Size;
use crate::config::{
    Concurrencies, KvOffload, Lengths, Power, Scenario, ScenarioType, SearchEntry,
};
use crate::{Component, OwnFields, rules};

/// What stands beside a `search-space`.
pub(super) enum Block {
    Fixed(file::Fixed),
    Agentic(file::Agentic),
}

pub(super) fn read(
    value: &Value,
    place: Place,
    kind: ScenarioType,
    block: Option<&Block>,
    scope: &Scope,
    mut fields: OwnFields,
    report: &mut Report,
) -> Option<SearchEntry> {
    let rest = own_fields::take(value, &place, &mut fields, report);
    let before = report.findings.len();
    let entry: file::Entry = report.decode_level(&rest, &place)?;
    // A mistyped field would come back as a missing one.
    let mistyped = report.findings[before..].iter().any(Finding::is_error);
    let written = Written {
        entry: &entry,
        value,
        place: &place,
        multinode: scope.multinode.unwrap_or(entry.tp.is_none()),
    };
    let checked = report.findings.len();
    check_fields(&written, kind, report);
    let topology = workers::topology(&written, scope.disagg, report);
    let concurrencies = concurrencies(&written, mistyped, report);
    let scenario = block.and_then(|block| scenario(&written, block, report));
    let recipes = recipes::of_entry(&written, topology.as_ref(), scope, report);
    let usable = report.metadata(&entry.router, &entry.kv_p2p_transfer, &place);
    if mistyped {
        let later = report.findings.split_off(checked).into_iter();
        let news =
            later.filter(|found| found.place.route() == place.route() || found.place.exists());
        report.findings.extend(news);
    }

    let head = scope.head?;
    for (field, twice) in [
        ("router", entry.router.is_some() && head.router.is_some()),
        (
            "kv-p2p-transfer",
            entry.kv_p2p_transfer.is_some() && head.kv_p2p_transfer.is_some(),
        ),
    ] {
        if twice {
            let message = format!("`{field}` is given both by the config and by this entry");
            let finding = Finding::error(rules::METADATA_SCOPE, place.key(field), message)
                .related(scope.place.key(field), "the config's")
                .help("give it once for the config, or in each entry");
            report.findings.push(finding);
        }
    }
    let multinode = written.multinode;
    let [recipe, eval_recipe] = recipes.filter(|_| usable)?;
    let transfer = entry
        .kv_p2p_transfer
        .or_else(|| head.kv_p2p_transfer.clone());
    Some(SearchEntry {
        params: Default::default(),
        asks: None,
        scenario: scenario?,
        topology: topology?,
        concurrencies: concurrencies?,
        spec_decoding: entry.spec_decoding,
        router: entry.router.or_else(|| head.router.clone()),
        kv_p2p_transfer: transfer.filter(|_| multinode),
        recipe,
        eval_recipe,
        fields,
        power: Power {
            gpu: entry.power && multinode,
            cpu: entry.cpu_power,
            required: matches!(block, Some(Block::Fixed(fixed)) if fixed.require_power),
        },
        place,
    })
}

fn check_fields(written: &Written, kind: ScenarioType, report: &mut Report) {
    let Written {
        entry,
        value,
        place,
        multinode,
    } = *written;
    let later = ["worker", "num-nodes", "eval-srt-recipe", "power"];
    report.later_fields(value, place, &["srt-recipe", "attn-dp-size", "cpu-power"]);
    report.bare_sizes(value, place);
    if multinode {
        report.later_fields(value, place, &later);
        let why = "belongs inside a worker when `multinode` is true";
        // `ep` follows below, and `dwdp-size` is never a field of an entry.
        let sizes = Size::ALL
            .iter()
            .filter(|size| !matches!(size, Size::Ep | Size::Dwdp));
        let sizes: Vec<_> = sizes.map(|size| size.key()).collect();
        report.misplaced(value, place, &sizes, why);
        let before = report.findings.len();
        report.misplaced(value, place, &["ep", "dp-attn"], why);
        if kind == ScenarioType::AgenticCoding {
            // InferenceX lets these two pass, and ignores them.
            for finding in &mut report.findings[before..] {
                finding.level = infersweep_source::Level::Warning;
            }
        }
    } else {
        let why = "needs `multinode: true`";
        report.misplaced(value, place, &["prefill", "decode", "kv-p2p-transfer"], why);
        report.misplaced(value, place, &later, why);
    }
    if kind == ScenarioType::FixedSeqLen {
        let why = "is only for `agentic-coding` entries";
        report.misplaced(value, place, &["kv-offloading", "kv-offload-backend"], why);
    }
    // A single-node job samples its GPUs without being asked.
    if multinode && entry.cpu_power && !entry.power {
        let (place, message) = (place.key("cpu-power"), "`cpu-power` needs `power`");
        report.error(rules::POWER_SETTINGS, place, message, "add `power: true`");
    }
}

fn concurrencies(written: &Written, mistyped: bool, report: &mut Report) -> Option<Concurrencies> {
    let Written { entry, place, .. } = *written;
    let mut refuse = |place: Place, message: String, help: &str| {
        report.error(rules::CONCURRENCIES, place, message, help);
    };
    let either = "give `conc-list`, or both `conc-start` and `conc-end`";
    let list = entry.conc_list.as_deref().filter(|list| !list.is_empty());
    let found = match (list, entry.conc_start.zip(entry.conc_end)) {
        (Some(list), None) => Concurrencies::List(list.to_vec()),
        (None, Some((start, end))) if start <= end => Concurrencies::Range { start, end },
        (None, Some((start, end))) => {
            let message = format!("`conc-start` ({start}) is above `conc-end` ({end})");
            refuse(place.key("conc-start"), message, "swap them");
            return None;
        }
        (Some(_), Some(_)) => {
            let message = "this entry has both a list and a range of concurrencies";
            refuse(place.key("conc-list"), message.to_owned(), either);
            return None;
        }
        (None, None) if mistyped => return None,
        (None, None) => {
            refuse(
                place.clone(),
                "this entry has no concurrencies".to_owned(),
                either,
            );
            return None;
        }
    };
    let bad = |conc: &u32| !(1..=MAX_CONCURRENCY).contains(conc);
    let outside = match &found {
        Concurrencies::List(list) => {
            let index = list.iter().position(bad);
            index.map(|index| (place.key("conc-list").index(index), list[index]))
        }
        Concurrencies::Range { start, .. } if bad(start) => Some((place.key("conc-start"), *start)),
        Concurrencies::Range { end, .. } => bad(end).then(|| (place.key("conc-end"), *end)),
    };
    if let Some((place, conc)) = outside {
        let help = format!("give a number from 1 to {MAX_CONCURRENCY}");
        refuse(
            place,
            format!("a concurrency of {conc} cannot be run"),
            &help,
        );
        return None;
    }
    Some(found)
}

fn scenario(written: &Written, block: &Block, report: &mut Report) -> Option<Scenario> {
    let Written {
        entry,
        place,
        multinode,
        ..
    } = *written;
    let dram_utilization = match block {
        Block::Fixed(fixed) => return Some(Scenario::Fixed(Lengths::new(fixed.isl, fixed.osl))),
        Block::Agentic(agentic) => agentic.dram_utilization,
    };
    let (field, message, help) = match (entry.kv_offloading, &entry.kv_offload_backend) {
        (Some(KvOffloading::Dram), Some(_)) => match dram_utilization {
            Some(dram_utilization) => {
                let backend = backend(written, report)?;
                return Some(Scenario::Agentic(Some(KvOffload {
                    backend,
                    dram_utilization,
                })));
            }
            None => (
                "kv-offloading",
                "`kv-offloading: dram` needs a `dram-utilization`",
                "add one beside `search-space`, such as `dram-utilization: 0.8`",
            ),
        },
        (Some(KvOffloading::Dram), None) => (
            "kv-offloading",
            "`kv-offloading: dram` needs a `kv-offload-backend`",
            "add one, such as `kv-offload-backend: {name: hicache}`",
        ),
        (_, Some(_)) => (
            "kv-offload-backend",
            "`kv-offload-backend` needs `kv-offloading: dram`",
            "set that, or remove the backend",
        ),
        (None, None) if !multinode => (
            "kv-offloading",
            "a single-node agentic entry must give `kv-offloading`",
            "add `kv-offloading: none` or `kv-offloading: dram`",
        ),
        (_, None) => return Some(Scenario::Agentic(None)),
    };
    report.error(rules::KV_OFFLOADING, place.key(field), message, help);
    None
}

fn backend(written: &Written, report: &mut Report) -> Option<Component> {
    let field = "kv-offload-backend";
    let (value, place) = (written.value.get(field)?, written.place.key(field));
    let backend = match value.as_str() {
        Some(name) => {
            let help = format!("write `{field}: {{name: {name:.60}}}`");
            report.error(
                rules::KV_METADATA,
                place.clone(),
                format!("`{field}` is a bare name"),
                help,
            );
            Component {
                name: name.to_owned(),
                version: None,
            }
        }
        None => report.decode(value, &place)?,
    };
    report.component(&backend, &place).then_some(backend)
}
