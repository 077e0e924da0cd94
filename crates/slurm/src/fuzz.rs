//! What `squeue`, `sacct` and `sinfo` print, damaged at random.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::{JobState, JobStatus, hostlist, partition};

const JOBS: [&str; 3] = [
    "41|FAILED|768|gpu-[01-03,07]|NonZeroExitCode|first",
    "42|CANCELLED by 1000|0:15|None assigned|None|sec|ond",
    "43|RUNNING|0:0|n1|ReqNodeNotAvail, UnavailableNodes:n[4,6]|third",
];
const PARTITIONS: &str = "batch*|up|2-00:00:00|1-16|n1|idle|gpu:h100:8(S:0-1),gpu:4\n\
                          batch*|up|2-00:00:00|1-16|n2|mixed|(null)\n\
                          debug|down|infinite|1-infinite||n/a|gpu:2\n";

/// `text` with up to four stretches cut out or replaced.
fn damaged(text: &'static str) -> impl Strategy<Value = String> {
    let pieces = "|é|\0|\n|\r| |:|-|,|;|*|(|[|]|0|256|4294967295|18446744073709551616";
    let piece = select(pieces.split('|').chain(["|"]).collect::<Vec<_>>());
    prop::collection::vec((any::<Index>(), 0..6_usize, piece), 1..5).prop_map(move |edits| {
        let mut text: Vec<char> = text.chars().collect();
        for (at, length, piece) in edits {
            let at = at.index(text.len() + 1);
            text.splice(at..text.len().min(at + length), piece.chars());
        }
        text.into_iter().collect()
    })
}

#[test]
fn the_samples_are_read_before_they_are_damaged() {
    assert!(JOBS.iter().all(|line| JobStatus::parse(line).is_some()));
    assert!(partition::parse(PARTITIONS).is_ok());
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_damage_makes_a_job_succeed(line in select(&JOBS[..]).prop_flat_map(damaged)) {
        if let Some(job) = JobStatus::parse(&line) {
            prop_assert_ne!(&job.state, &JobState::Completed);
            prop_assert!(line.contains(&job.id.to_string()) && line.contains(&job.state.to_string()));
            prop_assert!(job.exit.is_none() || job.state.is_final());
            let hosts = hostlist::expand(&job.nodes).unwrap_or_default();
            prop_assert!(hosts.iter().all(|host| !host.is_empty() && !host.contains(['[', ']', ','])));
        }
    }

    #[test]
    fn sinfo_loses_no_node_or_quotes_the_line(output in damaged(PARTITIONS)) {
        match partition::parse(&output) {
            Ok(partitions) => {
                let named = output.lines().filter_map(|line| line.split('|').nth(4));
                let nodes: usize = partitions.iter().map(|it| it.nodes.len()).sum();
                prop_assert_eq!(nodes, named.filter(|node| !node.trim().is_empty()).count());
            }
            Err(quoted) => prop_assert!(output.lines().any(|line| line == quoted)),
        }
    }
}
