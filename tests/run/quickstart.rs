use crate::support::{read_json, repository, run};

#[test]
fn the_quickstart_yields_curves_and_a_score() {
    let scratch = tempfile::tempdir().unwrap();
    let out = scratch.path().join("a run");
    let args = [
        "run",
        "--project",
        "examples/quickstart",
        "--quick",
        "--out",
        out.to_str().unwrap(),
    ];
    run(&repository(""), &args)
        .exits(0)
        .says("4 jobs, 8 points and 1 eval")
        .says("gsm8k");

    let records = read_json(out.join("agg_bmk.json"));
    let records = records.as_array().unwrap();
    assert_eq!(records.len(), 8);
    for record in records {
        assert_eq!(
            (&record["simulated"], &record["quick"]),
            (&true.into(), &true.into())
        );
        assert!(record["tput_per_gpu"].as_f64().unwrap() > 0.0);
    }
    let wide = records.iter().find(|record| record["conc"] == 128).unwrap();
    assert_eq!(
        (&wide["num_prefill_gpu"], &wide["num_decode_gpu"]),
        (&8.into(), &8.into())
    );

    let evals = read_json(out.join("agg_eval_all.json"));
    assert_eq!(
        (&evals[0]["n_eff"], &evals[0]["simulated"]),
        (&20.into(), &true.into())
    );
    assert!(
        std::fs::read_to_string(out.join("report.html"))
            .unwrap()
            .contains("<svg")
    );
    assert_eq!(read_json(out.join("run.json"))["format"], 1);
}
