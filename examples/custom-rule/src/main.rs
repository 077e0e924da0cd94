//! `infersweep check`, with one more rule.

use std::{env, error::Error, process::ExitCode};

use infersweep_checks::{About, Case, Checker, Context, Findings, Kind, Project, Registry, Rule};

struct HasLatencyPoint;

impl Rule for HasLatencyPoint {
    fn about(&self) -> About {
        let text = "An entry starts above concurrency 16, so its curve has no low-latency end.";
        About::error("has-latency-point", Kind::Policy, text)
    }

    fn check_case(&self, _: &Context, case: &Case, out: &mut Findings) {
        let lowest = case.entry.concurrencies.values().into_iter().min();
        if let Some(lowest @ 17..) = lowest {
            let place = case.entry.place.key("conc-list");
            let finding = self.finding(place, format!("the lowest concurrency is {lowest}"));
            out.push(finding.help("add a point at 16 or below"));
        }
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let folder = env::args().nth(1).unwrap_or_else(|| ".".to_owned());
    let project = Project::open(folder, &Default::default())?;
    let rules = Registry::built_in().with(HasLatencyPoint)?;
    let findings = Checker::new(&project).with_rules(rules).run().findings;
    println!("{findings}");
    Ok(ExitCode::from(u8::from(findings.has_errors())))
}
