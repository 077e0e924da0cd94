//! `infersweep schema`.

use std::path::Path;

use infersweep_source::{Findings, SourceFile, Tree, yaml};
use serde_json::{Value, json};

use crate::support::{history, read_json, repository, run, shared};

const NAMES: [&str; 6] = [
    "master",
    "runners",
    "changelog",
    "recipe",
    "project",
    "cluster",
];

struct Validator(boon::Schemas, boon::SchemaIndex);

impl Validator {
    fn of(name: &str) -> Self {
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        let schema = run(Path::new("."), &["schema", name]).exits(0).json();
        compiler.add_resource("urn:schema", schema).unwrap();
        let index = compiler.compile("urn:schema", &mut schemas).unwrap();
        Self(schemas, index)
    }

    fn check(&self, file: &SourceFile) -> Result<(), String> {
        let value = json!(yaml::parse(file, &mut Findings::new()).unwrap());
        let result = self.0.validate(&value, self.1);
        result.map_err(|error| format!("{}: {error:#}", file.path()))
    }
}

/// The schema that a file of a project falls under.
fn kind(path: &str) -> Option<&'static str> {
    let name = path.rsplit('/').next()?.strip_suffix(".yaml")?;
    match name {
        "runners" => Some("runners"),
        "perf-changelog" => Some("changelog"),
        "infersweep" => Some("project"),
        _ if name.ends_with("master") => Some("master"),
        _ if path.contains("recipes/") => Some("recipe"),
        _ if path.starts_with("clusters/") => Some("cluster"),
        _ => None,
    }
}

/// Validates every file under `folder` that has a schema, and returns how many there were.
fn validate_all(folder: &Path) -> usize {
    let tree = Tree::folder(folder);
    let (paths, mut count, mut failures) = (tree.files("").unwrap(), 0, Vec::new());
    for name in NAMES {
        let validator = Validator::of(name);
        for path in paths.iter().filter(|path| kind(path) == Some(name)) {
            failures.extend(validator.check(&tree.read(path).unwrap()).err());
            count += 1;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    count
}

#[test]
fn the_committed_schemas_are_up_to_date() {
    for name in NAMES {
        let printed = run(Path::new("."), &["schema", name]).exits(0).json();
        let path = format!("schemas/{name}.json");
        let is_current = read_json(repository(&path)) == printed;
        assert!(is_current, "run `cargo run -- schema {name} > {path}`");
    }
}

#[test]
fn every_field_of_a_config_or_a_project_is_described() {
    fn undescribed(schema: &Value, found: &mut Vec<String>) {
        let fields = schema["properties"].as_object().into_iter().flatten();
        let bare = fields.filter(|(_, field)| field.get("description").is_none());
        found.extend(bare.map(|(name, _)| name.clone()));
        for (_, inner) in schema["$defs"].as_object().into_iter().flatten() {
            undescribed(inner, found);
        }
    }
    let mut found = Vec::new();
    for name in ["master", "runners", "project"] {
        undescribed(&run(Path::new("."), &["schema", name]).json(), &mut found);
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn the_examples_validate() {
    assert!(validate_all(&repository("examples")) > 0);
}

#[test]
fn mistakes_do_not_validate() {
    let master = include_str!("../matrix/fixtures/current.yaml");
    assert_eq!(
        Validator::of("master").check(&SourceFile::new("good", master)),
        Ok(())
    );
    for (name, text) in [
        ("master", master.replace("conc-list", "conc_list").as_str()),
        ("master", &master.replace("tp: 4", "tp: 0")),
        ("master", &master.replace("  precision: fp8\n", "")),
        ("runners", "labels: {h100: h100-a_0}"),
        ("changelog", "- {config-keys: [a], description: [b]}"),
        ("recipe", "{schema: 2, roles: {agg: {workers: many}}}"),
        ("project", "rules: {kv-metadata: quiet}"),
        ("cluster", "scheduler: pbs"),
    ] {
        let result = Validator::of(name).check(&SourceFile::new("bad", text));
        assert!(result.is_err(), "{name} lets this pass:\n{text}");
    }
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn the_real_files_validate() {
    assert!(validate_all(history("main").path()) > 469);
    assert_eq!(validate_all(&shared("inferencex/later")), 11);
}
