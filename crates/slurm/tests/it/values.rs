use std::path::Path;
use std::process::Command;
use std::time::Duration;

use infersweep_slurm::hostlist::{self, expand};
use infersweep_slurm::{
    BatchScript, InvalidOption, Options, Reason, Step, TimeLimit, literal_path,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[test]
fn host_lists_expand_as_scontrol_does() {
    let cases = [
        (
            "gpu-[01-03,07],b[1-2]x[8-9]",
            "gpu-01 gpu-02 gpu-03 gpu-07 b1x8 b1x9 b2x8 b2x9",
        ),
        ("127.0.0.[11-12]", "127.0.0.11 127.0.0.12"),
        ("n[9-11].rack, login", "n9.rack n10.rack n11.rack login"),
        ("n[099-100]", "n099 n100"),
        ("", ""),
    ];
    for (list, hosts) in cases {
        assert_eq!(expand(list).unwrap().join(" "), hosts);
    }
}

#[test]
fn bad_and_huge_host_lists_are_refused() {
    for list in ["n[1-2", "n1]", "n[[1]]"] {
        assert_eq!(expand(list), Err(hostlist::Error::Brackets), "{list}");
    }
    for range in ["3-1", "", "a", "+1", "1-2-3"] {
        assert_eq!(
            expand(&format!("n[{range}]")),
            Err(hostlist::Error::Range(range.into()))
        );
    }
    for list in [
        "n[0-18446744073709551615]",
        "n[1-999][1-999]",
        &"[1]".repeat(9999),
    ] {
        assert_eq!(expand(list), Err(hostlist::Error::TooLarge));
    }
}

#[test]
fn time_limits_read_every_form_of_sbatch() {
    let cases = [
        ("90", "01:30:00"),
        ("4:30", "00:04:30"),
        ("36:00:00", "1-12:00:00"),
        ("2-3", "2-03:00:00"),
        ("2-3:04", "2-03:04:00"),
        ("infinite", "UNLIMITED"),
        ("0", "UNLIMITED"),
    ];
    for (text, shown) in cases {
        assert_eq!(text.parse::<TimeLimit>().unwrap().to_string(), shown);
    }
    for text in ["", "4h", "1:2:3:4", "1-"] {
        assert!(text.parse::<TimeLimit>().is_err(), "{text}");
    }
}

#[test]
fn only_limits_on_the_job_itself_are_permanent() {
    for reason in [
        "PartitionNodeLimit",
        "QOSMaxWallDurationPerJobLimit",
        "AssocMaxGRESPerNode",
        "QOSMinGRES",
    ] {
        assert!(Reason::new(reason).is_permanent(), "{reason}");
    }
    for reason in [
        "Resources",
        "QOSMaxJobsPerUserLimit",
        "AssocGrpGRES",
        "ReqNodeNotAvail, UnavailableNodes:n1",
    ] {
        assert!(!Reason::new(reason).is_permanent(), "{reason}");
    }
}

#[test]
fn directives_are_quoted_for_sbatch() {
    let options = Options::new()
        .with("--nodes", 1)
        .with("exclusive", "")
        .with("comment", r#"a "b" #c\"#)
        .with("output", literal_path(Path::new("/runs/50%j/out")))
        .with("job-name", "other")
        .with("nodes", 2);
    let script = BatchScript::new("demo", options)
        .unwrap()
        .export("A", "x y")
        .exec(["run", "$B"]);
    let expected = r#"#!/bin/bash
#SBATCH --job-name=demo
#SBATCH --nodes=2
#SBATCH --exclusive
#SBATCH --comment="a \"b\" #c\\"
#SBATCH --output=/runs/50%%j/out
set -e
export 'A=x y'
exec run '$B'
"#;
    assert_eq!(script.to_string(), expected);
}

#[test]
fn a_value_cannot_add_a_line() {
    let script = |name, value| BatchScript::new("demo", Options::new().with(name, value));
    assert_eq!(
        script("comment", "a\ndate"),
        Err(InvalidOption::Value("comment".into()))
    );
    assert_eq!(script("a b", "c"), Err(InvalidOption::Name("a b".into())));
}

#[test]
fn a_step_names_its_nodes_and_tasks() {
    let mut step = Step::new("w", &["a", "b"], 4, vec!["--odd".into()]);
    step.set("mpi", "pmix");
    let srun = step.command().unwrap();
    assert_eq!(
        srun.get_args()
            .map(|word| word.to_str().unwrap())
            .collect::<Vec<_>>()
            .join(" "),
        "--job-name=w --overlap --kill-on-bad-exit=1 --nodelist=a,b --nodes=2 --ntasks=8 \
         --ntasks-per-node=4 --export=ALL --mpi=pmix -- --odd"
    );
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_word_reaches_the_command_unchanged(word in "[ -~\n\té]{0,16}") {
        let script = BatchScript::new("demo", Options::new()).unwrap().command(["printf", "%s", &word]);
        let output = Command::new("sh").arg("-c").arg(script.to_string()).output().unwrap();
        prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), word);
    }

    #[test]
    fn expanded_hosts_are_a_list_of_themselves(list in r"([a-cé]{0,2}(\[[0-9]{1,2}(-[0-9]{1,2})?\])?[\[\], -]?){0,3}") {
        if let Ok(hosts) = expand(&list) {
            prop_assert_eq!(expand(&hosts.join(",")).unwrap(), hosts);
        }
    }

    #[test]
    fn time_limits_survive_printing(seconds in 1..9_000_000u64) {
        let limit = TimeLimit::Finite(Duration::from_secs(seconds));
        prop_assert_eq!(limit.to_string().parse::<TimeLimit>().unwrap(), limit);
    }
}
