use std::collections::BTreeMap;
use std::num::NonZeroU32;

use infersweep_source::yaml::{self, Decoder, Map};
use infersweep_source::{Findings, Level, SourceFile};
use serde::Deserialize;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Entry {
    image: String,
    kind: Kind,
    workers: Vec<Worker>,
    #[serde(default)]
    args: Map,
    #[serde(default)]
    curve: BTreeMap<u32, f64>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Worker {
    #[serde(alias = "tensor")]
    tp: NonZeroU32,
    dp_attn: bool,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Prefill,
    Decode,
}

fn read(text: &str) -> (Option<Entry>, Findings) {
    let mut findings = Findings::new();
    let entry = yaml::read(&SourceFile::new("a.yaml", text), &mut findings);
    findings.sort();
    (entry, findings)
}

#[test]
fn every_problem_is_reported_once_at_its_place() {
    let text = "kind: prefil
workers:
  - {tp: 0, dp-attn: maybe}
  - tp: -1
    dp_attn: true
  - 7
  - dp-attn: false
curve: {one: 1.5}
";
    let (entry, findings) = read(text);
    assert_eq!(entry, None);
    insta::assert_snapshot!(findings);
}

#[test]
fn values_typed_as_people_type_them_give_the_clean_result() {
    let clean = "{image: '0.10', kind: decode, workers: [{tp: 8, dp-attn: true}], curve: {3: 2.0}}";
    let typed = "{image: 0.10, kind: decode, workers: [{tp: '8', dp-attn: Yes}], curve: {'3': 2}}";
    let (entry, findings) = read(typed);
    assert_eq!(
        (entry.unwrap(), findings),
        (read(clean).0.unwrap(), Findings::new())
    );
}

#[test]
fn a_switch_word_in_a_free_form_map_is_text_with_a_warning() {
    let (entry, findings) =
        read("image: on\nkind: decode\nworkers: []\nargs:\n  a: off\n  b: 'no'");
    assert_eq!(entry.unwrap().args["a"].as_str(), Some("off"));
    let found: Vec<_> = findings
        .iter()
        .map(|f| (f.rule.as_str(), f.place.line()))
        .collect();
    assert_eq!(found, [("ambiguous-boolean", 5)]);
}

#[test]
fn a_mistyped_required_key_is_an_error_even_where_unknown_keys_are_not() {
    let file = SourceFile::new("a.yaml", "tp: 1\ndp-atn: true\n");
    let mut findings = Findings::new();
    let value = yaml::parse(&file, &mut findings).unwrap();
    let lenient = Decoder::new().unknown_keys(Some(Level::Warning));
    assert_eq!(
        lenient.decode::<Worker>(&value, &file.root(), &mut findings),
        None
    );
    let found: Vec<_> = findings
        .iter()
        .map(|f| (f.rule.as_str(), f.level))
        .collect();
    assert_eq!(
        found,
        [
            ("unknown-field", Level::Warning),
            ("missing-field", Level::Error)
        ]
    );
}
