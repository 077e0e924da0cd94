//! Slips in an engine's flags, such as `9,472` or `--tp-size`.
//!
//! Each would end the engine after its wait in the queue. One that can mean only one thing is read
//! so, with a warning. Any other is an error.

use std::collections::BTreeMap;

use infersweep_source::rules::INVALID_VALUE;
use infersweep_source::{Finding, Findings, Place, RuleId};
use serde_json::Value;

use super::args::{Arg, Args, argument_text, is_one_of};
use super::resolved::Resolved;
use crate::Role;
use crate::engine::Backend;

const FLAG_SLIP: RuleId = RuleId::new("flag-slip");

/// What is wrong with a value.
enum Slip {
    /// It can only mean this.
    Means(Value),
    /// It should be what this names.
    IsNot(&'static str),
}

/// Corrects the flags of every role and of the frontend. After an error the recipe is of no use.
pub(super) fn correct(recipe: &mut Resolved) -> Findings {
    let mut findings = Findings::new();
    for role in Role::ALL {
        let Some(written) = recipe
            .roles
            .get_mut(role)
            .map(|spec| std::mem::take(&mut spec.args))
        else {
            continue;
        };
        // Nothing is known of the values that a `command` takes.
        let engine = Some(recipe.engine_of(role).kind.backend())
            .filter(|engine| !engine.frameworks.is_empty());
        let place = |key: &str| recipe.arg_place(role, Some(key));
        let corrected = correct_flags(written, engine, place, &mut findings);
        if let Some(spec) = recipe.roles.get_mut(role) {
            spec.args = corrected;
        }
    }
    let written = std::mem::take(&mut recipe.frontend.args);
    let place = |key: &str| recipe.place(&["frontend", "args", key]);
    let corrected = correct_flags(written, None, place, &mut findings);
    recipe.frontend.args = corrected;
    findings
}

fn correct_flags(
    written: Args,
    engine: Option<&Backend>,
    place: impl Fn(&str) -> Place,
    findings: &mut Findings,
) -> Args {
    let mut corrected = Args::default();
    for (key, mut value) in written.0 {
        let warning = |message: String| Finding::warning(FLAG_SLIP, place(&key), message);
        let error = |message: String| Finding::error(INVALID_VALUE, place(&key), message);
        let name = key.strip_prefix("--").unwrap_or(&key);
        if name != key {
            let finding = warning(format!("`{key:.60}` is read as `{name:.60}`"));
            findings.push(finding.help("leave out the dashes"));
        }
        if let Some(help) = misshapen_key(name, &value, engine) {
            findings.push(error(format!("`{key:.60}` is not the name of a flag")).help(help));
        }
        let typed = with_its_zeros(&value, || place(&key)).unwrap_or_else(|| value.clone());
        let text = || argument_text(&typed);
        let ends_in_comma = |text: &str| text.len() > 1 && text.ends_with(',');
        match engine.and_then(|engine| slip(name, &typed, engine)) {
            Some(Slip::Means(meant)) => {
                let finding = warning(format!("`{name}: {:.60}` is read as {meant}", text()));
                findings.push(finding.help(format!("write `{name}: {meant}`")));
                value = meant;
            }
            Some(Slip::IsNot(expected)) => {
                let finding = error(format!("`{name}` takes {expected}, not `{:.60}`", text()));
                findings.push(finding.help(format!("write {expected}")));
            }
            None if typed.as_str().is_some_and(ends_in_comma) => {
                let finding = warning(format!(
                    "the comma at the end of `{name}: {:.60}` is part of the value",
                    text()
                ));
                findings.push(finding.help("remove it, unless it is meant"));
            }
            None => {}
        }
        corrected.0.insert(name.to_owned(), value);
    }
    if let Some(engine) = engine {
        findings.extend(overruled(&corrected, engine, place));
    }
    corrected
}

/// A number such as `8.000` as it was typed, since YAML has read it as 8.
fn with_its_zeros(value: &Value, place: impl Fn() -> Place) -> Option<Value> {
    let number = value.as_f64().filter(|_| value.is_f64())?;
    let (place, typed) = (place(), format!("{number}.000"));
    let source = place.file().text().get(place.span())?;
    (source.ends_with(&typed) && may_be_thousands(&typed)).then_some(Value::String(typed))
}

/// Whether it is a number such as `8.000`, which is 8 to some and 8000 to others.
fn may_be_thousands(text: &str) -> bool {
    let before = text.strip_suffix(".000");
    before.is_some_and(|it| matches!(it.parse::<u32>(), Ok(1..=999)))
}

/// A warning for each flag that the engine will not obey as it is written.
fn overruled(args: &Args, engine: &Backend, place: impl Fn(&str) -> Place) -> Findings {
    let mut findings = Findings::new();
    let mut last_by_name: BTreeMap<String, Arg<'_>> = BTreeMap::new();
    // This is the order of the command line, on which the last spelling of a flag wins.
    let sorted: BTreeMap<&String, &Value> = args.0.iter().collect();
    for (key, value) in sorted.into_iter().rev() {
        let arg = Arg { key, value };
        let dashed = key.replace('_', "-");
        if *value == Value::Bool(false) && is_one_of(key, engine.on_by_default) {
            if !args.mentions(&[&format!("no-{dashed}")]) {
                let message = format!(
                    "`{key}: false` only leaves the flag out, and the engine turns it on by default"
                );
                let finding = Finding::warning(FLAG_SLIP, place(key), message);
                findings.push(finding.help(format!("write `no-{dashed}: true`")));
            }
        } else if engine.takes_dashes_for_underscores && !Args::words(key, value).is_empty() {
            let name = engine.flags.size_named(key).map_or(dashed, str::to_owned);
            let last = *last_by_name.entry(name).or_insert(arg);
            if last.text() != arg.text() {
                let message = format!(
                    "`{key:.60}` has no effect: `{:.60}: {:.60}` is the same flag, and comes later on the command line",
                    last.key,
                    last.text()
                );
                let finding = Finding::warning(FLAG_SLIP, place(key), message);
                findings.push(finding.help("use one spelling in the recipe and all its overrides"));
            }
        }
    }
    findings
}

/// How to repair a key that is no flag.
fn misshapen_key(name: &str, value: &Value, engine: Option<&Backend>) -> Option<&'static str> {
    if value.is_null() && name.chars().all(|c| c.is_ascii_digit()) {
        Some("a comma ends the value before it: write a number without one, such as 9472 or 0.85")
    } else if value.is_null() && name.contains(['=', ' ']) {
        Some("write it as `NAME: VALUE`")
    } else if name.contains(|c| matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}')) {
        Some("it holds a typographic dash: write plain hyphens, and none before the name")
    } else if name.starts_with('-') && engine.is_some() {
        Some("write the flag's long name, without dashes")
    } else {
        None
    }
}

fn slip(name: &str, value: &Value, engine: &Backend) -> Option<Slip> {
    let text = match value {
        // A variable, a reference or a placeholder gets its value later.
        Value::String(text) if !text.contains(['$', '@', '{']) => text.trim().to_owned(),
        // An engine reads `4.0` in its file as 4.
        Value::Number(number) if !engine.args_in_file => number.to_string(),
        _ => return None,
    };
    let field = name.rsplit('.').next().unwrap_or(name).replace('_', "-");
    let words: Vec<&str> = field.split('-').collect();
    let is_size = engine.flags.size_named(name).is_some();
    if is_size || is_one_of(name, engine.flags.context_length) || is_count(&words) {
        whole_number(&text, is_size)
    } else if words.iter().any(|word| FRACTIONS.contains(word)) {
        fraction(&text, is_one_of(name, SHARES_OF_MEMORY))
    } else if matches!(words[0], "enable" | "disable" | "no" | "trust" | "enforce")
        && !engine.args_in_file
    {
        text.to_ascii_lowercase()
            .parse()
            .ok()
            .map(|on| Slip::Means(Value::Bool(on)))
    } else {
        None
    }
}

const FRACTIONS: &[&str] = &[
    "fraction",
    "utilization",
    "ratio",
    "threshold",
    "factor",
    "conservativeness",
];
const SHARES_OF_MEMORY: &[&str] = &["mem-fraction-static", "gpu-memory-utilization"];

/// Whether a flag's words show that it takes one whole number.
fn is_count(words: &[&str]) -> bool {
    match words {
        [.., "port" | "topk" | "steps"]
        | [.., "page" | "block" | "prefill", "size"]
        | ["stream", "interval"] => true,
        [before @ .., "tokens" | "len" | "seqs" | "requests" | "bs"]
        | [before @ .., "batch", "size"] => before.contains(&"max") || before.contains(&"num"),
        _ => false,
    }
}

/// Only a size must be a number. Other flags may take words, such as `auto` or `8k`.
fn whole_number(text: &str, is_size: bool) -> Option<Slip> {
    if text.replace('_', "").parse::<i64>().is_ok() {
        return None;
    }
    if may_be_thousands(text) {
        return Some(Slip::IsNot("a whole number without a point"));
    }
    let mut groups = text.split([',', ' ']);
    let in_thousands = groups
        .next()
        .is_some_and(|first| (1..=3).contains(&first.len()))
        && groups.all(|group| group.len() == 3);
    let number = match in_thousands {
        true => text.replace([',', ' '], "").parse::<f64>(),
        false => text.parse(),
    };
    match number {
        Ok(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
            Some(Slip::Means((number as i64).into()))
        }
        _ if is_size
            || text
                .chars()
                .all(|c| c.is_ascii_digit() || ",. ".contains(c)) =>
        {
            Some(Slip::IsNot("a whole number"))
        }
        _ => None,
    }
}

fn fraction(text: &str, is_share: bool) -> Option<Slip> {
    match text.replacen(',', ".", 1).parse::<f64>() {
        Ok(number) if is_share && !(0.0..=1.0).contains(&number) => {
            Some(Slip::IsNot("a number from 0 to 1"))
        }
        Err(_) if is_share => Some(Slip::IsNot("a number from 0 to 1")),
        // `1,024` could be a thousand or one.
        Ok(number)
            if number >= 1.0
                && text
                    .rsplit_once(',')
                    .is_some_and(|(_, rest)| rest.len() == 3) =>
        {
            Some(Slip::IsNot("a number without a comma"))
        }
        Ok(number) if text.contains(',') => Some(Slip::Means(number.into())),
        _ => None,
    }
}
