use infersweep_checks::{Registry, output};

use crate::fixture::{Fixture, MASTER};

#[test]
fn a_users_text_stays_text_in_every_format() {
    let fixture = Fixture::current();
    let report = fixture
        .edit(MASTER, "fp8", r#""fp4\n::error::100%[x](y)""#)
        .check();

    insta::assert_snapshot!(format!(
        "{}\n{:#}",
        output::github(&report.findings, "a,b/"),
        output::json(&report)
    ));

    let sarif = output::sarif(&report.findings, &Registry::built_in(), "my app/");
    let result = &sarif["runs"][0]["results"][0];
    let location = &result["locations"][0]["physicalLocation"];
    assert_eq!(result["ruleId"], "precision-mismatch");
    assert_eq!(location["artifactLocation"]["uri"], "my%20app/master.yaml");
    assert_eq!(location["region"]["startLine"], 17);
    assert!(
        result["message"]["text"]
            .as_str()
            .unwrap()
            .contains(r"\[x\](y)")
    );
}
