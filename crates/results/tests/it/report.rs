use infersweep_config_model::{Topology, Worker};
use infersweep_results::{
    Comparison, EvalRow, Marks, Plan, PlannedEval, PlannedJob, Prices, Provenance, Record, Report,
    Reused, Setup, collect_run,
};
use serde_json::json;

use crate::fixtures::{job, raw, record, single, write, write_eval};

fn planned(name: &str, setup: Setup, concurrencies: &[u32], threshold: Option<f64>) -> PlannedJob {
    let evals = threshold.map(|threshold| PlannedEval::new("gsm8k", threshold));
    let mut job = PlannedJob::new(name, setup, concurrencies.into());
    job.evals = evals.into_iter().collect();
    job
}

#[test]
fn a_run_is_held_against_its_plan_wherever_it_is_read_from() {
    let run = tempfile::tempdir().unwrap();
    let (run, setup) = (run.path(), single(2));
    record(&setup, 4, &raw(1000.0, 10.0))
        .write(&run.join("jobs/a"), &setup.stem(4))
        .unwrap();
    write_eval(&run.join("jobs/a/eval"), &setup, &[true, true, true, false]);
    let mut died = planned("b", single(4), &[16], Some(0.5));
    died.failure = Some("decode-0 died\nout of memory".into());
    let collected = collect_run(
        run,
        &Plan::new(vec![planned("a", setup, &[4, 8], Some(0.7)), died]),
    )
    .unwrap();

    let expected = "\
demo: 8,192 tokens in, 1,024 out
  Topology  GPUs  Conc  tok/s/GPU  tok/s/user  TTFT (s)  Latency (s)
  TP2          2     4        500         100     0.200         10.0

Evals
  Config  Topology  Conc  Task   Questions                 Strict  Threshold  Verdict
  demo    TP2          4  gsm8k          4  75.00% (30.1 to 95.4)      70.0%  pass

Failed or missing
  State    Config  Topology  What                 Why
  missing  demo    TP2       conc 8               the job has not finished
  failed   demo    TP4       conc 16; eval gsm8k  decode-0 died

1 point and 1 eval; 1 failed job, 2 missing points, 1 missing eval.
";
    assert_eq!(collected.table(), expected);
    assert!(!collected.passed());
    assert!(
        std::fs::read_to_string(run.join("report.html"))
            .unwrap()
            .contains("out of memory")
    );
    assert_eq!(
        EvalRow::read_all(&run.join("agg_eval_all.json")).unwrap()[0].source,
        "jobs/a/eval/results_1.json"
    );
    assert_eq!(
        Record::read_all(&run.join("agg_bmk.json")).unwrap().len(),
        1
    );

    assert_eq!(Report::read(&[run.into()]).unwrap().table(), expected);
    std::fs::remove_dir_all(run.join("jobs")).unwrap();
    assert_eq!(Report::read(&[run.into()]).unwrap().table(), expected);
    // Without the plan, the built-in threshold of 0.90 applies.
    assert!(
        !Report::read(&[run.join("agg_eval_all.json")])
            .unwrap()
            .passed()
    );
}

#[test]
fn a_broken_record_fails_its_job_and_a_newer_plan_is_refused() {
    let run = tempfile::tempdir().unwrap();
    write(&run.path().join("jobs/a/agg_r.json"), "{");
    let report = collect_run(
        run.path(),
        &Plan::new(vec![planned("a", single(1), &[4], None)]),
    )
    .unwrap();
    assert!(
        report.gaps()[0]
            .failure
            .as_ref()
            .unwrap()
            .contains("agg_r.json: the JSON is cut short")
    );

    write(&run.path().join("plan.json"), json!({"format": 2}));
    assert!(
        Report::read(&[run.path().into()])
            .unwrap_err()
            .to_string()
            .contains("format 2 is newer")
    );
}

#[test]
fn simulated_and_failed_points_never_hide_real_ones() {
    let (real, mut simulated) = (single(1), single(1));
    simulated.marks.simulated = true;
    let mut failed = raw(5000.0, 2.0);
    failed["completed"] = json!(50);
    let records = vec![
        record(&real, 1, &raw(100.0, 10.0)),
        record(&real, 2, &raw(90.0, 20.0)),
        record(&real, 3, &failed),
        record(&simulated, 4, &raw(9000.0, 1.0)),
    ];
    let report = Report::of(records, Vec::new());
    let csv = report.csv();
    let on_frontier: Vec<_> = csv
        .lines()
        .skip(1)
        .map(|line| line.split(',').nth(27).unwrap())
        .collect();
    assert_eq!(on_frontier, ["true", "false", "false", "true"]);

    let html = report.html();
    let sections: Vec<_> = html.split("<section class=\"load\"").skip(1).collect();
    let stamps = |section: &&str| {
        (
            section.matches("<figure>").count(),
            section.matches(">SIMULATED<").count(),
        )
    };
    assert_eq!(
        sections.iter().map(stamps).collect::<Vec<_>>(),
        [(4, 0), (4, 4)]
    );
}

#[test]
fn names_stay_text_in_every_format() {
    let mut setup = single(1);
    setup.config = Some("=1+1,\"<script>|`x`\u{1b}[2J".into());
    (setup.model_prefix, setup.hardware, setup.image) =
        ("<script>".into(), "<script>".into(), "\"><script>".into());
    let report = Report::of(vec![record(&setup, 4, &raw(100.0, 10.0))], Vec::new());
    assert_eq!(report.html().matches("<script>").count(), 1);
    assert!(
        report
            .markdown()
            .contains(r#"=1+1,"&lt;script&gt;\|\`x\` \[2J"#)
    );
    assert!(report.csv().contains("\n\"'=1+1,\"\"<script>"));
    assert!(!report.table().contains('\u{1b}'));
}

#[test]
fn cost_follows_the_users_prices_and_an_unknown_gpu_has_none() {
    let on = |hardware: &str, count| {
        let mut worker = Worker::new(count, 1);
        worker.hardware = Some(hardware.into());
        worker
    };
    let job = job(Topology::disaggregated(on("h100", 3), on("future", 1)).unwrap());
    let record = record(
        &Setup::of_job(&job, None, Marks::default()),
        4,
        &raw(4000.0, 10.0),
    );
    let mut prices = Prices::default();
    assert_eq!(
        (
            prices.cost(record.point()),
            prices.tokens_per_megawatt(record.point())
        ),
        (None, None)
    );

    prices.use_rental();
    prices.set_price("Future", 8.4);
    prices.set_kilowatts("h100", 1.0);
    prices.set_kilowatts("future", 5.0);
    // (3 × $2.00 + $8.40) an hour for 14.4 million tokens, and 4,000 tokens/s from 8 kW.
    assert!((prices.cost(record.point()).unwrap() - 1.0).abs() < 1e-12);
    assert_eq!(prices.tokens_per_megawatt(record.point()), Some(500_000.0));
}

#[test]
fn the_best_set_up_is_named_for_each_speed() {
    let point = |config: &str, throughput, tpot| {
        let mut setup = single(1);
        setup.config = Some(config.into());
        record(&setup, 4, &raw(throughput, tpot))
    };
    let records = vec![
        point("dense", 1000.0, 20.0),
        point("dense", 100.0, 10.0),
        point("fast", 800.0, 20.0),
        point("fast", 400.0, 10.0),
    ];
    let markdown = Report::of(records, Vec::new()).markdown();
    assert!(
        markdown
            .contains("| ≥ 40 | dense | TP1 | 4 | 1,000 | 0.481 | 0.200 | fast (cost +25.0%) |"),
        "{markdown}"
    );
    assert!(
        markdown.contains("| ≥ 100 | fast | TP1 | 4 | 400 | 1.20 | 0.200 | dense (cost +300.0%) |"),
        "{markdown}"
    );
}

#[test]
fn flags_settle_a_price_on_which_runs_disagree() {
    let dir = tempfile::tempdir().unwrap();
    let run = |usd: f64| {
        let run = dir.path().join(usd.to_string());
        let point = record(&single(1), 4, &raw(1000.0, 10.0));
        write(&run.join("agg_bmk.json"), json!([point]));
        let prices = json!({"usd_per_hour": {"cluster:b200-lab": usd}});
        let plan = json!({"format": 1, "jobs": [], "prices": prices});
        write(&run.join("plan.json"), plan);
        run
    };
    let mut report = Report::read(&[run(2.0), run(3.0)]).unwrap();
    let point = report.points()[0].clone();
    assert!(report.set_prices(&[], &[])[0].contains("disagree"));
    assert_eq!(report.prices_mut().cost(&point), None);

    assert_eq!(report.set_prices(&[("B200".into(), 3.6)], &[]), [""; 0]);
    assert_eq!(report.prices_mut().cost(&point), Some(1.0));
    let both = [("cluster:b200-lab".into(), 7.2), ("b200".into(), 1.0)];
    report.set_prices(&both, &[]);
    assert_eq!(report.prices_mut().cost(&point), Some(2.0));
}

#[test]
fn a_reused_point_or_eval_shows_its_origin_everywhere() {
    let run = tempfile::tempdir().unwrap();
    let mut provenance = Provenance::default();
    provenance.date = "2026-03-02T23:00:00Z".parse().ok();
    provenance.startup = Some(std::time::Duration::from_millis(1500));
    provenance.repeat = Some(1);
    provenance.reused = Some(Reused::new("runs/monday", provenance.date));
    record(&single(1), 4, &raw(1000.0, 10.0))
        .with_provenance(provenance.clone())
        .write(&run.path().join("jobs/a"), "first")
        .unwrap();
    write_eval(&run.path().join("jobs/a/eval"), &single(1), &[true]);
    let mut job = planned("a", single(1), &[4], Some(0.5));
    job.evals[0].reused = Some(Reused::new("runs/friday", provenance.date));
    let mut report = collect_run(run.path(), &Plan::new(vec![job])).unwrap();
    assert_eq!(report.points()[0].provenance, provenance);
    report.set_target_rps(1.0);
    assert!(report.answers()[0].contains("reused from runs/monday"));
    assert!(report.html().contains(r#"<path class="reused""#));
    let collected = ["agg_bmk.json", "agg_eval_all.json"].map(|name| run.path().join(name));
    let collected = Report::read(&collected).unwrap();
    let compared = Comparison::between(&collected, &report).table();
    for text in [
        report.table(),
        report.markdown(),
        report.html(),
        collected.table(),
        compared,
    ] {
        assert!(text.contains("reused from runs/monday (2026-03-02)"));
        assert!(text.contains("reused from runs/friday (2026-03-02)"));
    }
    assert!(
        report
            .csv()
            .contains(",2026-03-02T23:00:00Z,runs/monday,1,")
    );
}

#[test]
fn rows_are_read_from_a_list_from_lines_and_from_what_python_or_windows_saved() {
    let dir = tempfile::tempdir().unwrap();
    let row = |conc| json!(record(&single(1), conc, &raw(100.0, 10.0))).to_string();
    let (a, b) = (row(1), row(2));
    let with_nan = a.replacen('{', r#"{"std_ttft": NaN,"#, 1);
    for text in [
        format!("[{a},{b}]"),
        format!("{a}\r\n\r\n{b}\r\n"),
        format!("\u{feff}[{with_nan},{b}]"),
    ] {
        let file = dir.path().join("a.json");
        write(&file, &text);
        let report = Report::read(&[file]).unwrap();
        let concs: Vec<_> = report.points().iter().map(|point| point.conc).collect();
        assert_eq!(concs, [1, 2]);
    }
}

#[test]
fn a_score_that_is_no_share_is_not_said_to_be_under_its_threshold() {
    let dir = tempfile::tempdir().unwrap();
    let page = |score: f64| {
        let path = dir.path().join("agg_eval_all.json");
        write(&path, json!([{"task": "gsm8k", "em_strict": score}]));
        Report::read(&[path]).unwrap().html()
    };
    assert!(page(0.5).contains("50.00% is under the threshold of 90.00%"));
    assert!(page(12.5).contains("the eval scored 12.5, which is not a share from 0 to 1"));
}
