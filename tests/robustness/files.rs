//! Every kind of file, as people save it and as it gets damaged.

use std::fs;

use super::{DRY_RUN, format_1};
use crate::support::{run, write};

const YAML: [&str; 4] = [
    "infersweep.yaml",
    "master.yaml",
    "recipes/old/split.yaml",
    "cluster.yaml",
];

#[test]
fn any_way_of_saving_gives_the_same_batch_script() {
    let dir = format_1();
    let clean = run(dir.path(), DRY_RUN).exits(0).stdout;
    let texts = YAML.map(|file| fs::read_to_string(dir.path().join(file)).unwrap());
    let ways: [fn(&str) -> Vec<u8>; 6] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| text.trim_end().into(),
        |text| format!("---\n{text}...\n").into(),
        |text| {
            text.replace(": true", ": yes")
                .replace(": false", ": False")
                .into()
        },
        |text| text.replace(": ", ":\t").replace('\n', "  \n").into(),
    ];
    for (number, save) in ways.iter().enumerate() {
        for (file, text) in YAML.iter().zip(&texts) {
            write(dir.path(), file, save(text));
        }
        assert_eq!(
            run(dir.path(), DRY_RUN).exits(0).stdout,
            clean,
            "way {number}"
        );
    }
}

#[test]
fn a_broken_file_is_refused_briefly_and_by_name() {
    let dir = format_1();
    let readers: [(&str, &[&str]); 5] = [
        ("run/run.json", &["status", "run"]),
        ("run/agg_bmk.json", &["report", "run/agg_bmk.json"]),
        (
            "limits.yaml",
            &["eval", "gate", "run", "--thresholds", "limits.yaml"],
        ),
        (
            "t.jsonl",
            &["bench", "--traces", "t.jsonl", "--print-layouts"],
        ),
        ("said.jsonl", &["eval", "score", "said.jsonl"]),
    ];
    let binary: Vec<u8> = (0..=255).rev().collect();
    let deep = "[".repeat(100_000);
    for (file, args) in YAML.map(|file| (file, DRY_RUN)).into_iter().chain(readers) {
        let path = dir.path().join(file);
        let clean = fs::read(&path).unwrap_or_default();
        let refuses = |what: &str| {
            let ran = run(dir.path(), args);
            assert!(matches!(ran.code, Some(1 | 2)), "{what} {file}: {ran:?}");
            assert!(ran.stderr.len() < 4000, "{what} {file}: {ran:?}");
            ran.says(file.rsplit('/').next().unwrap());
        };
        for (what, bytes) in [
            ("empty", &b""[..]),
            ("binary", &binary),
            ("cut", br#"{"a": [1, "b"#),
            ("deep", deep.as_bytes()),
        ] {
            fs::write(&path, bytes).unwrap();
            refuses(what);
        }
        fs::remove_file(&path).unwrap();
        std::os::unix::fs::symlink("/dev/zero", &path).unwrap();
        refuses("endless");
        fs::remove_file(&path).unwrap();
        fs::write(&path, clean).unwrap();
    }
}
