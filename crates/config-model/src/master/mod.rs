//! Reading master config files of any dialect into [`Config`]s.

mod detect;
mod entry;
pub(crate) mod file;
mod own_fields;
mod pin;
mod recipes;
mod report;
mod workers;
mod written;

use indexmap::IndexMap;
use infersweep_source::rules::{INVALID_VALUE, UNKNOWN_FIELD};
use infersweep_source::yaml::Value;
use infersweep_source::{Place, closest, did_you_mean};

pub(crate) use self::detect::{detect, sign_of_older_dialect};
use self::entry::Block;
pub(crate) use self::own_fields::is_taken;
pub(crate) use self::pin::pin_runner_warnings;
pub(crate) use self::report::{MAX_CONCURRENCY, MAX_FINDINGS, MAX_LENGTH, Report};
use self::written::Scope;
use crate::config::{Config, Labels, Lengths, ScenarioType, SearchEntry};
use crate::runners::CLUSTER;
use crate::{Dialect, OwnFields, rules};

/// Lowers each config whose own fields can be read, until the report is full.
pub(crate) fn read_configs(
    written: &IndexMap<String, (Value, Place)>,
    report: &mut Report,
) -> Vec<Config> {
    let mut configs = Vec::new();
    for (key, (value, place)) in written {
        if report.is_full() {
            break;
        }
        let first = report.findings.len();
        configs.extend(lower(key, value, place, report));
        for finding in &mut report.findings[first..] {
            finding.config = Some(key.clone());
        }
    }
    configs
}

fn lower(key: &str, value: &Value, place: &Place, report: &mut Report) -> Option<Config> {
    if key.contains('*') {
        let help = "rename it: `*` stands for any text in changelogs and on the command line";
        report.error(
            rules::CONFIG_KEY,
            place.clone(),
            "a config's key holds `*`",
            help,
        );
    }
    let mut fields = OwnFields::default();
    let rest = own_fields::take(value, place, &mut fields, report);
    let head = report.decode_level::<file::Config>(&rest, place);
    let head = head.filter(|head| check_head(head, value, place, report));
    // The entries are read whatever became of the head, so that their problems are reported too.
    let flag = |name| value.get(name).and_then(Value::as_bool);
    let scope = Scope {
        multinode: flag("multinode"),
        disagg: flag("disagg").unwrap_or(false),
        head: head.as_ref(),
        place,
    };
    let entries = scenarios(value.get("scenarios")?, &scope, &fields, report);
    let head = head?;
    check_runner(&head.runner, value, place, report);
    check_transfer(&head, value, &entries, place, report);
    Some(Config {
        key: key.to_owned(),
        labels: Labels {
            image: head.image,
            model: head.model,
            model_prefix: head.model_prefix,
            precision: head.precision,
            framework: head.framework,
            runner: head.runner,
            disagg: head.disagg && head.multinode,
        },
        multinode: head.multinode,
        entries,
        place: place.clone(),
    })
}

/// Returns whether the config can be used.
fn check_head(head: &file::Config, value: &Value, place: &Place, report: &mut Report) -> bool {
    if let Some(quoted @ ("true" | "false" | "True" | "False")) =
        value.get("multinode").and_then(Value::as_str)
    {
        let (place, help) = (
            place.key("multinode"),
            format!("write {quoted} without quotes"),
        );
        report.error(
            INVALID_VALUE,
            place,
            "`multinode` is text, not a boolean",
            help,
        );
    }
    if !head.multinode {
        let why = "needs `multinode: true`";
        report.misplaced(value, place, &["kv-p2p-transfer"], why);
        if head.disagg {
            report.misplaced(value, place, &["disagg"], why);
        }
    }
    report.later_fields(value, place, &["srt-recipe-dir"]);
    let texts = [
        ("image", &head.image),
        ("model", &head.model),
        ("model-prefix", &head.model_prefix),
        ("precision", &head.precision),
        ("framework", &head.framework),
        ("runner", &head.runner),
    ];
    let mut usable = recipes::check_dir(head, place, report);
    for (field, text) in texts {
        usable &= report.text(text, place, field);
    }
    usable & report.metadata(&head.router, &head.kv_p2p_transfer, place)
}

fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_list).unwrap_or_default()
}

/// The blocks of one kind of scenario, as written.
fn blocks(config: &Value, kind: ScenarioType) -> &[Value] {
    items(
        config
            .get("scenarios")
            .and_then(|all| all.get(kind.as_str())),
    )
}

/// Every search entry of a config, as written.
fn written_entries(config: &Value) -> impl Iterator<Item = &Value> {
    let blocks = ScenarioType::ALL
        .into_iter()
        .flat_map(|kind| blocks(config, kind));
    blocks.flat_map(|block| items(block.get("search-space")))
}

fn scenarios(
    all: &Value,
    scope: &Scope,
    fields: &OwnFields,
    report: &mut Report,
) -> Vec<SearchEntry> {
    let place = scope.place.key("scenarios");
    let mut any = other_scenarios(all, &place, report);
    let mut entries = Vec::new();
    for kind in ScenarioType::ALL {
        let Some(list) = all.get(kind.as_str()) else {
            continue;
        };
        let place = place.key(kind.as_str());
        any |= report
            .decode::<Option<Vec<serde::de::IgnoredAny>>>(list, &place)
            .is_none();
        for (index, value) in items(Some(list)).iter().enumerate() {
            if report.is_full() {
                return entries;
            }
            any = true;
            let place = place.index(index);
            let mut fields = fields.clone();
            let rest = own_fields::take(value, &place, &mut fields, report);
            let block = match kind {
                ScenarioType::FixedSeqLen => fixed(&rest, &place, report),
                ScenarioType::AgenticCoding => agentic(&rest, &place, report),
            };
            let place = place.key("search-space");
            for (index, value) in items(value.get("search-space")).iter().enumerate() {
                if report.is_full() {
                    return entries;
                }
                entries.extend(entry::read(
                    value,
                    place.index(index),
                    kind,
                    block.as_ref(),
                    scope,
                    fields.clone(),
                    report,
                ));
            }
        }
    }
    if !any {
        let help = "add a `fixed-seq-len` or an `agentic-coding` list";
        report.error(
            rules::NO_SCENARIO,
            place,
            "this config has no scenario",
            help,
        );
    }
    entries
}

/// Reports the scenario types that are not ours. Returns whether there are any.
fn other_scenarios(all: &Value, place: &Place, report: &mut Report) -> bool {
    let known = ScenarioType::ALL.map(ScenarioType::as_str);
    let names = all.as_map().into_iter().flat_map(|map| map.keys());
    let mut any = false;
    for name in names.filter(|name| !known.contains(&name.as_str())) {
        any = true;
        if report.is_full() {
            break;
        } else if report.dialect == Dialect::Legacy || closest(name, known).is_some() {
            let message = format!("unknown scenario type `{name:.60}`");
            report.error(
                UNKNOWN_FIELD,
                place.key(name),
                message,
                did_you_mean(name, known),
            );
        } else {
            let message = format!("infersweep cannot run `{name:.60}` scenarios, and skips them");
            let help = "it runs `fixed-seq-len` and `agentic-coding`";
            report.warning(rules::SCENARIO_SKIPPED, place.key(name), message, help);
        }
    }
    any
}

fn fixed(value: &Value, place: &Place, report: &mut Report) -> Option<Block> {
    let block: file::Fixed = report.decode_level(value, place)?;
    report.later_fields(value, place, &["require-power"]);
    let lengths = Lengths::new(block.isl, block.osl);
    if block.require_power && lengths != Lengths::LONG {
        let message = "`require-power` is only for an `isl` of 8192 and an `osl` of 1024";
        report.error(
            rules::POWER_SETTINGS,
            place.key("require-power"),
            message,
            "remove it",
        );
    }
    let mut usable = true;
    for (field, length) in [("isl", block.isl), ("osl", block.osl)] {
        if !(1..=MAX_LENGTH).contains(&length) {
            let help = format!("give a number of tokens from 1 to {MAX_LENGTH}");
            report.error(
                INVALID_VALUE,
                place.key(field),
                format!("`{field}` is {length}"),
                help,
            );
            usable = false;
        }
    }
    usable.then_some(Block::Fixed(block))
}

fn agentic(value: &Value, place: &Place, report: &mut Report) -> Option<Block> {
    let block: file::Agentic = report.decode_level(value, place)?;
    if let Some(share) = block.dram_utilization
        && (share <= 0.0 || share > 1.0)
    {
        let message = format!("`dram-utilization` is {share}");
        let help = "give a share above 0 and at most 1, such as 0.8";
        report.error(INVALID_VALUE, place.key("dram-utilization"), message, help);
        return None;
    }
    Some(Block::Agentic(block))
}

fn check_runner(runner: &str, config: &Value, at: &Place, report: &mut Report) {
    if !runner.starts_with(CLUSTER) && !blocks(config, ScenarioType::AgenticCoding).is_empty() {
        let message = format!("an agentic config needs a `{CLUSTER}` runner, not `{runner}`");
        let help = "name one cluster, so that every point runs on the same hardware";
        report.error(rules::AGENTIC_RUNNER, at.key("runner"), message, help);
    }
    if let Some(advice) = report.runners.advice_on(runner) {
        let message = format!("the runners file has no label `{runner}`");
        report.warning(rules::UNKNOWN_RUNNER, at.key("runner"), message, advice);
    }
}

fn check_transfer(
    head: &file::Config,
    config: &Value,
    entries: &[SearchEntry],
    place: &Place,
    report: &mut Report,
) {
    if !head.multinode || !head.disagg || head.kv_p2p_transfer.is_some() {
        return;
    }
    let mut missing = |place: Place, help: &str| {
        let message = "a disaggregated config needs `kv-p2p-transfer`";
        report.error(rules::KV_METADATA, place, message, help);
    };
    let names_one = |entry: &Value| entry.get("kv-p2p-transfer").is_some_and(|v| !v.is_null());
    if !written_entries(config).any(names_one) {
        let help = "name what carries the KV cache here, such as `kv-p2p-transfer: nixl`";
        return missing(place.key("disagg"), help);
    }
    for entry in entries
        .iter()
        .filter(|entry| entry.kv_p2p_transfer.is_none())
    {
        missing(
            entry.place.clone(),
            "other entries of this config have it; add it here too",
        );
    }
}
