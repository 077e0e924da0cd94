use infersweep_config_model::{Sizes, Topology, Worker};
use infersweep_measurement::{Doubt, Measurement};
use infersweep_results::{Deployed, Marks, Record, Setup, Used};
use infersweep_results::{EvalRow, Pool, collect_evals};
use proptest::prelude::*;
use serde_json::json;

use crate::fixtures::{job, raw, record, single, write, write_eval};

#[test]
fn throughput_is_divided_by_the_gpus_that_ran_not_those_of_the_entry() {
    let entry = job(Topology::disaggregated(Worker::new(1, 4), Worker::new(1, 4)).unwrap());
    let ran = Deployed {
        prefill: Used {
            workers: 4,
            gpus: 16,
        },
        decode: Used {
            workers: 1,
            gpus: 4,
        },
    };
    let setup = Setup::of_job(&entry, Some(ran), Marks::default());
    let record = record(&setup, 4, &raw(1000.0, 10.0));

    let row = record.json();
    let per_gpu =
        ["tput_per_gpu", "input_tput_per_gpu", "output_tput_per_gpu"].map(|key| &row[key]);
    assert_eq!(per_gpu, [&json!(50.0); 3]);
    assert_eq!(
        (&row["prefill_num_workers"], &row["num_prefill_gpu"]),
        (&json!(4), &json!(16))
    );
    assert_eq!(record.point().setup, setup);
    assert_eq!(setup.topology(), "4P×TP4 + 1D×TP4");
    let stem = format!(
        "model_8k1k_fp8_vllm_prefill-tp4-pp1-dcp1-pcp1-ep1-dpfalse-nw4_decode-tp4-pp1-dcp1-pcp1-ep1-dpfalse-nw1\
         _disagg-true_spec-none_conc4_cluster-b200-lab_recipe-{}_gpus_20_ctx_16_gen_4",
        &entry.fingerprint()[..16]
    );
    assert_eq!(setup.stem(4), stem);
}

#[test]
fn a_single_node_record_keeps_the_gpus_that_ran() {
    let ran = Deployed {
        prefill: Used {
            workers: 2,
            gpus: 8,
        },
        ..Deployed::default()
    };
    let setup = Setup::of_job(
        &job(Topology::single_node(Worker::new(1, 4)).unwrap()),
        Some(ran),
        Marks::default(),
    );
    let record = record(&setup, 4, &raw(800.0, 10.0));
    assert_eq!(
        (
            record.point().throughput,
            record.point().setup.layout.gpus()
        ),
        (Some(100.0), 8)
    );
}

#[test]
fn eval_metadata_keeps_a_single_nodes_expert_parallelism() {
    let mut wide = Worker::new(1, 8);
    wide.ep = 8;
    wide.dp_attn = true;
    let meta = Setup::of_job(
        &job(Topology::single_node(wide).unwrap()),
        None,
        Marks::default(),
    )
    .eval_meta(64);
    assert_eq!(
        (&meta["ep"], &meta["dp_attention"], &meta["isl"]),
        (&json!(8), &json!(true), &json!("8192"))
    );
}

#[test]
fn a_simulator_that_the_client_noticed_marks_the_record() {
    let mut result = raw(100.0, 10.0);
    assert!(
        record(&single(1), 4, &result)
            .json()
            .get("simulated")
            .is_none()
    );
    result["simulated"] = json!(true);
    assert_eq!(record(&single(1), 4, &result).json()["simulated"], true);
}

#[test]
fn the_clients_audit_and_its_failures_become_doubts() {
    let doubts = |key: &str, value| {
        let mut result = raw(100.0, 10.0);
        result[key] = value;
        record(&single(1), 4, &result).point().audit.doubts.clone()
    };
    assert_eq!(doubts("completed", json!(95)), []);
    assert_eq!(doubts("completed", json!(94)), [Doubt::Failed]);
    assert_eq!(doubts("output_throughput", json!(0)), [Doubt::Failed]);
    assert_eq!(
        doubts(
            "infersweep",
            json!({"partial": true, "rejected": "interrupted"})
        ),
        [Doubt::Partial]
    );
    assert_eq!(
        doubts("infersweep", json!({"client_bound": true})),
        [Doubt::ClientBound]
    );
}

#[test]
fn a_result_of_another_concurrency_is_refused() {
    let mut result = raw(100.0, 10.0);
    result["max_concurrency"] = json!(8);
    let error = Record::fixed(&single(1), 4, "test", &result, &[]).unwrap_err();
    assert_eq!(error.to_string(), "the result is of concurrency 8, not 4");
}

#[test]
fn files_saved_on_windows_read_alike_and_broken_ones_name_their_row() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("agg_bmk.json");
    let read = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        Record::read_all(&path)
    };
    let rows = [record(&single(1), 4, &raw(100.0, 10.0))];
    let text = format!(
        "\u{feff}{}",
        serde_json::to_string_pretty(&rows)
            .unwrap()
            .replace('\n', "\r\n")
    );
    assert_eq!(read(text.as_bytes()).unwrap(), rows);
    assert_eq!(
        read(
            &text
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>()
        )
        .unwrap(),
        rows
    );

    let problem = |text: &str| read(text.as_bytes()).unwrap_err().to_string();
    assert!(
        problem(&json!([rows[0], {"conc": 1}]).to_string())
            .ends_with("row 2: not a result record: `hw` is missing")
    );
    assert!(problem(&text[..40]).contains("cut short"));
    assert!(problem(&"[".repeat(100_000)).contains("recursion limit"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), ..ProptestConfig::with_cases(64) })]

    #[test]
    fn stems_are_plain_file_names_that_tell_points_apart(model in "[./a-z é$]{0,300}", hardware in "[./:a-z\n]{0,80}") {
        let mut setup = single(1);
        (setup.model_prefix, setup.hardware) = (model, hardware);
        let stem = setup.stem(4);
        prop_assert!(stem.len() <= 200 && !stem.starts_with(['.', '-']));
        prop_assert!(stem.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)));
        prop_assert_ne!(stem, setup.stem(8));
    }
}

#[test]
fn every_parallel_size_reaches_the_record_the_plan_and_the_eval_row() {
    let mut distributed = Worker::new(2, 1);
    distributed.dwdp = Some(4);
    let mut attention = Worker::new(1, 8);
    (attention.dp_attn, attention.attn_dp, attention.pp) = (true, Some(2), 2);
    let topology = Topology::disaggregated(distributed, attention).unwrap();
    let setup = Setup::of_job(&job(topology), None, Marks::default());
    assert_eq!(setup.topology(), "2P×TP1-DWDP4 + 1D×DPA8-PP2-DP2");
    assert_eq!(setup.layout.gpus(), 24);

    let row = record(&setup, 4, &raw(1000.0, 10.0)).json().clone();
    assert_eq!(row["prefill_dwdp_size"], 4);
    assert!(row.get("decode_dwdp_size").is_none());
    assert_eq!(Record::from_json(row).unwrap().point().setup, setup);
    assert_eq!(
        serde_json::from_value::<Setup>(json!(setup)).unwrap(),
        setup
    );

    let dir = tempfile::tempdir().unwrap();
    write_eval(dir.path(), &setup, &[true, false]);
    let file = dir.path().join("rows");
    write(&file, json!(collect_evals(dir.path()).unwrap()));
    assert_eq!(EvalRow::read_all(&file).unwrap()[0].layout(), setup.layout);

    let mut next = 8..;
    let all = Sizes::from_fn(true, |_| next.next());
    assert_eq!(Pool::new(1, all).sizes(), all);
    assert_eq!(Worker::with_sizes(1, all).sizes(), all);
}

#[test]
fn each_broken_identity_of_a_record_is_named() {
    let doubts = |changes: serde_json::Value| {
        // Ten requests at a time, each with 900 tokens in and out, and each taking ten seconds.
        let mut row = json!({
            "hw": "b200", "tp": 1, "conc": 10, "isl": 1000, "osl": 1000, "tput_per_gpu": 1800,
            "mean_ttft": 1, "p99_ttft": 2, "mean_tpot": 0.01, "median_itl": 0.01,
            "mean_e2el": 10, "median_e2el": 10,
        });
        for (key, value) in changes.as_object().unwrap() {
            row[key] = value.clone();
        }
        Record::from_json(row).unwrap().point().audit.doubts.clone()
    };
    assert_eq!(doubts(json!({})), []);
    let unknown = json!({"conc": 20, "mean_e2el": null, "median_e2el": null, "median_itl": null});
    assert_eq!(doubts(unknown), []);
    assert_eq!(doubts(json!({"conc": 20})), [Doubt::UnderLoaded]);
    assert_eq!(doubts(json!({"conc": 5})), [Doubt::Inconsistent]);
    assert_eq!(doubts(json!({"median_e2el": 7})), [Doubt::Uneven]);
    let stalled = json!({"median_e2el": 7, "p99_ttft": 30});
    assert_eq!(doubts(stalled), [Doubt::Stalled]);
    assert_eq!(doubts(json!({"osl": 2000})), [Doubt::LengthsOff]);
    assert_eq!(doubts(json!({"median_itl": 1e-5})), [Doubt::Buffered]);
}

#[test]
fn a_new_record_has_its_measurements_audit_and_reads_back_alike() {
    let mut result = raw(100.0, 10.0);
    result["infersweep"] = json!({
        "doubts": [{"id": "stalled"}], "requests": {"sent": 100},
        "confidence_95": {"median_tpot_ms": [9.0, 11.0]}, "telemetry": {"ttft": [1.5, 2.5]},
    });
    let mut measurement = Measurement::from_json(&result).unwrap();
    let record = |it: &Measurement| Record::measured(&single(1), 4, "test", it, &[]).unwrap();
    let made = record(&measurement);
    assert!(made.point().audit.noise.interactivity.is_some());
    assert_eq!(made, Record::from_json(made.json().clone()).unwrap());
    measurement.audit.add_doubts([Doubt::OtherLoad]);
    let made = record(&measurement);
    assert_eq!(
        made.point().audit.doubts,
        [Doubt::Stalled, Doubt::OtherLoad]
    );
    assert_eq!(made, Record::from_json(made.json().clone()).unwrap());
}
