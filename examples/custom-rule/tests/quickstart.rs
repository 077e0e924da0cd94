use std::process::Command;

#[test]
fn the_rule_finds_the_quickstarts_wide_topology() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_custom-rule"));
    let output = command.arg("../quickstart").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text.contains("error[has-latency-point]"), "{text}");
    assert!(text.contains("configs/master.yaml"), "{text}");
}
