use std::process::Command;

#[test]
fn the_rule_finds_the_quickstarts_wide_topology() {
    let args = ["run", "--quiet", "--example", "custom-rule", "../quickstart"];
    let output = Command::new(env!("CARGO")).args(args).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text.contains("error[has-latency-point]"), "{text}");
    assert!(text.contains("configs/master.yaml"), "{text}");
}
