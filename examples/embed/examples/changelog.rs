//! Checks a branch's changelog, and lists what it asks for. Usage: changelog REPOSITORY BASE_REF

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use infersweep_changelog::Change;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [repository, base] = args.as_slice() else {
        return Err("name a repository and a base branch".into());
    };
    let change = Change::open(Path::new(repository), base, None)?;
    let findings = change.check(None);
    for finding in findings.iter() {
        eprintln!("{}: {}", finding.rule.as_str(), finding.message);
    }
    if findings.has_errors() {
        return Ok(ExitCode::FAILURE);
    }
    for new in change.new_entries()? {
        println!("measure {}", new.entry.config_keys.join(", "));
    }
    Ok(ExitCode::SUCCESS)
}
