//! Real configs, on the simulator.

use serde_json::Value;

use crate::support::{history, read_json, run, shared};

const KEY: &str = "qwen3.5-fp4-gb300-dynamo-sglang";

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn the_main_config_yields_ten_points_and_four_scores() {
    let checkout = history("pr-2238");
    let data = shared("evals/gsm8k");
    let args = [
        "run",
        KEY,
        "--simulate",
        "--quick",
        "--out",
        "out",
        "--eval-data",
    ];
    run(
        checkout.path(),
        &[&args[..], &[data.to_str().unwrap()]].concat(),
    )
    .exits(0)
    .says("94.0%  pass");

    let number = |record: &Value, field: &str| record[field].as_u64().unwrap();
    let records = read_json(checkout.path().join("out/agg_bmk.json"));
    let mut points: Vec<_> = (records.as_array().unwrap().iter())
        .map(|r| {
            (
                number(r, "num_prefill_gpu") + number(r, "num_decode_gpu"),
                number(r, "conc"),
            )
        })
        .collect();
    points.sort_unstable();
    let small = [1, 4, 8, 16, 32, 64, 256].map(|conc| (8, conc));
    assert_eq!(
        points,
        [&small[..], &[(36, 2048), (40, 5120), (44, 5120)]].concat()
    );

    let evals = read_json(checkout.path().join("out/agg_eval_all.json"));
    let asked: Vec<_> = evals
        .as_array()
        .unwrap()
        .iter()
        .map(|row| number(row, "n_eff"))
        .collect();
    assert_eq!(asked, [20; 4]);
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn every_real_config_can_be_planned() {
    let checkout = history("main");
    let planned = run(
        checkout.path(),
        &["run", "--dry-run", "--simulate", "--no-evals"],
    )
    .exits(0);
    assert!(planned.stdout.contains(KEY));
    planned.says("1820 jobs");
}
