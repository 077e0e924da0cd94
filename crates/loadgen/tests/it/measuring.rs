//! The loop: slots, schedules, shards, and every way for a run to end.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use infersweep_loadgen::{Arrivals, Corpus, Phase, Plan, Samples, Shard, measure};
use serde_json::json;

use crate::mock::{Mock, number, pause, plan, result, warns};

/// Answers only when `count` requests are waiting.
fn in_waves(count: usize) -> Mock {
    let wave = Barrier::new(count);
    Mock::new(move |exchange| {
        wave.wait();
        exchange.answer();
    })
}

#[test]
fn a_closed_loop_fills_its_slots_on_several_threads_and_no_more() {
    let (mock, mut plan) = (in_waves(7), plan(7, 21));
    (plan.threads, plan.warmups) = (Some(3), 14);
    let mut phases = Vec::new();
    let corpus = Corpus::prepare(&plan, &mock.server).unwrap();
    let stop = AtomicBool::new(false);
    let samples = measure(
        &plan,
        &corpus,
        &mock.server,
        Shard::WHOLE,
        &stop,
        &mut |progress| {
            if progress.phase == Phase::Ready {
                phases.push(mock.bodies().len());
            }
        },
    );
    let result = result(&plan, &samples.unwrap());
    let audit = &result["infersweep"];
    assert_eq!((phases, mock.bodies().len()), (vec![14], 21));
    assert_eq!(
        json!([
            result["completed"],
            audit["concurrency"]["peak"],
            audit["client"]["threads"],
            audit["rejected"]
        ]),
        json!([21, 7, 3, null])
    );
}

#[test]
fn an_open_loop_does_not_wait_for_replies() {
    let (mock, mut plan) = (in_waves(40), plan(1, 40));
    (plan.concurrency, plan.arrivals) = (None, Arrivals::Constant { rate: 200.0 });
    for sample in mock.run(&plan).requests {
        let scheduled = sample.scheduled.unwrap();
        assert!(
            scheduled.abs_diff(Duration::from_millis(5 * sample.id)) < Duration::from_micros(1)
        );
        assert!(sample.succeeded() && sample.sent >= scheduled);
    }
}

#[test]
fn spare_connections_do_not_queue_ahead_of_a_request() {
    let mut plan = plan(1, 16);
    (plan.concurrency, plan.arrivals) = (None, Arrivals::Constant { rate: 0.1 });
    (plan.duration, plan.timeouts.silence) =
        (Some(Duration::from_secs(1)), Duration::from_secs(20));
    assert_eq!(Mock::with_one_thread().result(&plan)["completed"], 1);
}

#[test]
fn the_wait_for_a_slot_is_reported_from_the_schedule() {
    let mock = Mock::new(|exchange| {
        pause(50);
        exchange.answer();
    });
    let mut plan = plan(1, 9);
    plan.arrivals = Arrivals::Constant { rate: 1000.0 };
    let result = mock.result(&plan);
    let from_schedule =
        |figure| number(&result, &format!("/infersweep/from_schedule/{figure}/mean"));
    assert!(from_schedule("wait_ms") >= 4.0 * 49.0);
    let sum = from_schedule("wait_ms") + number(&result, "/mean_e2el_ms");
    assert!((from_schedule("e2el_ms") - sum).abs() < 1e-6);
}

#[test]
fn a_duration_stops_the_sending_and_lets_replies_finish() {
    let mock = Mock::new(|exchange| {
        pause(40);
        exchange.answer();
    });
    let mut plan = plan(2, u64::MAX);
    let limit = Duration::from_millis(100);
    plan.duration = Some(limit);
    let samples = mock.run(&plan);
    assert!(
        samples
            .requests
            .iter()
            .all(|sample| sample.succeeded() && sample.due < limit)
    );
    assert!((2..=6).contains(&samples.requests.len()));
    let result = result(&plan, &samples);
    assert_eq!(
        json!([result["num_prompts"], result["infersweep"]["rejected"]]),
        json!([samples.requests.len(), null])
    );
}

#[test]
fn shards_send_the_plan_between_them_and_merge_through_json() {
    let mock = Mock::answering();
    for (concurrency, shards) in [(5, 3), (1, 2)] {
        let mut plan = plan(concurrency, 23);
        plan.warmups = 7;
        let plan: Plan = serde_json::from_value(json!(plan)).unwrap();
        let corpus = Corpus::prepare(&plan, &mock.server).unwrap();
        let sorted_prompts = || {
            let mut prompts = mock.prompts();
            prompts.sort();
            prompts
        };
        let whole = result(&plan, &mock.run_shard(&plan, &corpus, Shard::WHOLE));
        let expected = sorted_prompts();
        let part = |index| {
            let samples = mock.run_shard(&plan, &corpus, Shard::new(index, shards).unwrap());
            let read: Samples = serde_json::from_str(&json!(samples).to_string()).unwrap();
            assert_eq!(read, samples);
            read
        };
        let parts: Vec<Samples> = (0..shards).map(part).collect();
        assert_eq!(sorted_prompts(), expected);
        let lacking = result(&plan, &Samples::merge(parts[1..].to_vec()).unwrap());
        assert!(lacking["infersweep"]["rejected"].is_string());

        let ttfts = parts
            .iter()
            .flat_map(|part| &part.requests)
            .map(|sample| sample.ttft().unwrap());
        let mut ttfts: Vec<_> = ttfts.collect();
        ttfts.sort();
        let merged = result(&plan, &Samples::merge(parts).unwrap());
        assert!((number(&merged, "/median_ttft_ms") - ttfts[11].as_secs_f64() * 1e3).abs() < 1e-9);
        assert_eq!(merged["input_lens"], whole["input_lens"]);
        assert_eq!(merged["infersweep"]["client"]["processes"], shards);
    }
}

fn hanging_from(first: usize) -> Mock {
    Mock::new(move |exchange| {
        if exchange.number < first {
            exchange.answer()
        } else {
            exchange.hang()
        }
    })
}

#[test]
fn a_stop_keeps_what_was_measured() {
    let (mock, plan) = (hanging_from(5), plan(2, 100));
    let corpus = Corpus::prepare(&plan, &mock.server).unwrap();
    let stop = AtomicBool::new(false);
    let samples = measure(
        &plan,
        &corpus,
        &mock.server,
        Shard::WHOLE,
        &stop,
        &mut |progress| {
            stop.fetch_or(
                progress.done == 5 && progress.in_flight == 2,
                Ordering::Relaxed,
            );
        },
    );
    let result = result(&plan, &samples.unwrap());
    let audit = &result["infersweep"];
    assert_eq!(
        json!([
            result["completed"],
            audit["partial"],
            audit["requests"]["abandoned"]
        ]),
        json!([5, true, 2])
    );
    assert!(audit["rejected"].to_string().contains("interrupted"));
}

#[test]
fn a_server_that_gives_nothing_ends_the_run() {
    let mut plan = plan(2, 100);
    plan.timeouts.silence = Duration::from_millis(200);
    let result = hanging_from(0).result(&plan);
    assert_eq!(result["infersweep"]["failures"]["timeout"]["count"], 2);
    assert!(
        result["infersweep"]["rejected"]
            .to_string()
            .contains("stalled")
    );
}

#[test]
fn a_stale_connection_costs_a_counted_retry_and_no_failure() {
    let mock = Mock::new(|exchange| {
        if exchange.number == 2 {
            exchange.close()
        } else {
            exchange.answer()
        }
    });
    let result = mock.result(&plan(1, 5));
    assert_eq!(
        json!([
            result["completed"],
            result["infersweep"]["requests"]["retried"]
        ]),
        json!([5, 1])
    );
    assert!(!warns(&result, "failed"));
}
