use infersweep_source::yaml::{self, Map, Value};
use infersweep_source::{Findings, SourceFile};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

fn parse(text: &str) -> (Option<Value>, Findings) {
    let mut findings = Findings::new();
    (
        yaml::parse(&SourceFile::new("a.yaml", text), &mut findings),
        findings,
    )
}

fn as_json(text: &str) -> serde_json::Value {
    let (value, findings) = parse(text);
    assert!(findings.is_empty(), "{findings}");
    serde_json::to_value(value.unwrap()).unwrap()
}

#[track_caller]
fn refusal(text: &str) -> (String, usize) {
    let (value, findings) = parse(text);
    assert!(value.is_none());
    assert!(findings.to_string().contains("a.yaml"), "{findings}");
    (findings[0].rule.to_string(), findings[0].place.line())
}

#[test]
fn scalars_mean_what_they_mean_to_pyyaml() {
    assert_eq!(
        as_json("[2_063_920, '1_000', n, True, 12345e6, 1.0e-5, 0.90, 4:00:00, 010, ~]"),
        json!([
            2_063_920, "1_000", "n", true, "12345e6", 1e-5, 0.9, "4:00:00", "010", null
        ])
    );
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_merges_beat_later_ones() {
    let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]\n";
    assert_eq!(as_json(text)["c"], json!({"x": 3, "y": 1, "z": 2}));
    let root = SourceFile::new("a.yaml", text).root();
    assert_eq!(
        ["x", "y", "z", "absent"].map(|key| root.key("c").key(key).line()),
        [4, 1, 2, 3]
    );
}

#[test]
fn the_last_of_two_equal_keys_wins_with_a_warning() {
    let (value, findings) = parse("# größe\nargs:\n  tp: 4\n  ep: 1\n  tp: 8 # wider\n");
    assert_eq!(
        value.unwrap().get("args").unwrap().get("tp"),
        Some(&Value::Int(8))
    );
    insta::assert_snapshot!(findings);
}

#[test]
fn document_markers_change_nothing_but_a_second_document_is_refused() {
    for text in [
        "---\na: 1\n...\n",
        "a: 1",
        "a: 1\n---\n",
        "%YAML 1.1\n---\na: 1\n",
    ] {
        assert_eq!(as_json(text), json!({"a": 1}));
    }
    assert_eq!(as_json("# nothing\n"), json!(null));
    assert_eq!(refusal("a: 1\n---\nb: 2\n"), ("yaml-syntax".to_owned(), 2));
}

#[test]
fn a_tab_is_named_as_the_cause() {
    insta::assert_snapshot!(parse("a:\n\tb: 1\n").1);
}

#[test]
fn what_a_web_page_leaves_in_pasted_text_is_named_as_the_cause() {
    for (text, line, cause) in [
        ("a:\n  b:\u{a0}1\n  c: 2\n", 2, "no-break"),
        ("a: 1\nb:\u{a0}2\nc: 3\n", 2, "no-break"),
        ("```yaml\na: 1\n```\n", 1, "Markdown"),
    ] {
        let findings = parse(text).1;
        assert!(findings.to_string().contains(cause), "{findings}");
        assert_eq!(findings[0].place.line(), line, "{findings}");
    }
}

#[test]
fn bombs_are_refused() {
    let mut aliases = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        let items = vec![format!("*a{}", level - 1); 9].join(", ");
        aliases += &format!("a{level}: &a{level} [{items}]\n");
    }
    let wide = format!(
        "a: &a {}\nb: [{}]",
        "x".repeat(100_000),
        "*a, ".repeat(1000)
    );
    let deep = ["[", "{a: ", "[\"]\", ", "- "].map(|unit| unit.repeat(20_000));
    for text in deep
        .iter()
        .chain([&aliases, &wide, &"a: &a [*a]".to_owned()])
    {
        assert_eq!(refusal(text).0, "input-limit", "{text:.40}");
    }
}

#[test]
fn floats_are_spelt_as_python_spells_them() {
    let spelt = [0.9, 1.0, 1e-5, 0.0001, 1e15, 1e16, -2.5e-10].map(yaml::python_float);
    assert_eq!(
        spelt,
        [
            "0.9",
            "1.0",
            "1e-05",
            "0.0001",
            "1000000000000000.0",
            "1e+16",
            "-2.5e-10"
        ]
    );
}

#[test]
fn written_text_keeps_its_type_for_pyyaml() {
    let value = json!({"a": "off", "b": "4:00:00", "c": 1e-7, "d": "1_0", "e": "1.2.3"});
    let text = yaml::to_string(&value).unwrap();
    assert_eq!(
        text,
        "a: 'off'\nb: '4:00:00'\nc: 1.0e-7\nd: '1_0'\ne: 1.2.3\n"
    );
}

fn values() -> impl Strategy<Value = Value> {
    let word = "[0-9_e.:<a é\n#'-]{0,6}|yes|off|null";
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(Value::Int),
        prop::num::f64::NORMAL.prop_map(Value::Float),
        word.prop_map(Value::String),
    ];
    scalar.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
            prop::collection::vec(("[a-c1_é]{1,3}", inner), 0..4)
                .prop_map(|entries| Value::Map(Map::from_iter(entries))),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(600)
    })]

    #[test]
    fn what_is_written_reads_back(value in values()) {
        prop_assert_eq!(parse(&yaml::to_string(&value).unwrap()).0, Some(value));
    }

    #[test]
    fn any_text_gives_a_value_or_an_error_that_can_be_shown(
        text in "([a-cé1]|: |- |\n|  |\t|&a |\\*a|<<|[\\[\\]{},\"'#|>!?]|---){0,30}"
    ) {
        let (value, findings) = parse(&text);
        prop_assert_eq!(value.is_none(), findings.has_errors());
        prop_assert_eq!(findings.to_string().is_empty(), findings.is_empty());
        let place = SourceFile::new("a.yaml", text.as_str()).root().key("a").index(0);
        prop_assert!(text.get(place.span()).is_some());
    }
}

#[test]
fn a_quoted_digit_is_no_boolean() {
    let read = ["Yes", " off ", "1", "0"].map(|text| Value::from(text).as_bool());
    assert_eq!(read, [Some(true), Some(false), None, None]);
}
