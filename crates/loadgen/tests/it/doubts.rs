//! Servers that make a figure wrong, and the doubt that each raises.

use infersweep_loadgen::Arrivals;
use serde_json::{Value, json};

use crate::mock::{Exchange, Mock, doubts, number, pause, plan, warns};

fn measure(concurrency: u32, requests: u32, script: fn(&mut Exchange)) -> Value {
    let load = json!({"input_len": 32, "output_len": 40, "num_prompts": requests});
    Mock::new(script).load(load, Some(concurrency)).unwrap()
}

/// Forty tokens in four events, with these milliseconds before each.
fn stream(exchange: &mut Exchange, waits: [u64; 4]) {
    for wait in waits {
        pause(wait);
        exchange.text(&" a".repeat(10));
    }
    exchange.usage(32, 40);
}

#[test]
fn a_sound_server_raises_none_even_with_long_prefills() {
    let result = measure(2, 4, |exchange| stream(exchange, [1200, 30, 30, 30]));
    assert_eq!(doubts(&result), [""; 0]);
}

#[test]
fn a_long_stream_interval_is_no_stall() {
    let result = measure(1, 1, |exchange| stream(exchange, [10, 1100, 1100, 1100]));
    assert_eq!(doubts(&result), [""; 0]);
}

#[test]
fn a_first_event_of_many_tokens_is_untimed_without_usage_too() {
    let result = measure(1, 1, |exchange| {
        exchange.text(&" a".repeat(30));
        pause(500);
        exchange.text(&" a".repeat(10));
        exchange.done();
    });
    let tokens = number(&result, "/mean_itl_ms") / number(&result, "/mean_tpot_ms");
    assert_eq!(tokens.round(), 10.0);
}

#[test]
fn a_freeze_is_a_stall() {
    let result = measure(1, 9, |exchange| {
        let freeze = if exchange.number == 4 { 3000 } else { 0 };
        stream(exchange, [10, 10 + freeze, 10, 10]);
    });
    assert_eq!(doubts(&result), ["stalled"]);
    assert!(warns(&result, "no request got any output for 3."));
}

#[test]
fn a_slow_worker_breaks_littles_law_on_medians_and_a_tail_on_means() {
    let result = measure(4, 12, |exchange| {
        stream(exchange, [if exchange.number == 0 { 900 } else { 20 }; 4]);
    });
    assert_eq!(doubts(&result), ["uneven", "under-loaded"]);
}

#[test]
fn usage_is_held_against_the_text() {
    let result = measure(2, 4, |exchange| {
        for _ in 0..10 {
            pause(1);
            exchange.text(" a");
        }
        exchange.usage(32, 40);
    });
    assert_eq!(doubts(&result), ["usage-mismatch"]);
}

#[test]
fn a_proxy_that_holds_replies_back_is_named() {
    let whole = measure(2, 2, |exchange| {
        pause(1000);
        exchange.text(&" a".repeat(40));
        exchange.usage(32, 40);
    });
    assert_eq!(doubts(&whole), ["buffered"]);
    let late = measure(3, 3, |exchange| {
        exchange.text(&" a".repeat(20));
        pause(30);
        exchange.text(&" a".repeat(20));
        pause(2000);
        exchange.event(json!({"choices": [{"finish_reason": "length"}]}));
        exchange.usage(32, 40);
    });
    assert_eq!(doubts(&late), ["gaps-mismatch"]);
}

#[test]
fn cached_prompts_and_short_replies_are_doubted() {
    let result = measure(1, 2, |exchange| {
        exchange.event(json!({"usage": {"prompt_tokens_details": {"cached_tokens": 30}}}));
        exchange.text(" a a");
        exchange.usage(32, 2);
    });
    assert_eq!(doubts(&result), ["lengths-off", "cache-hits"]);
}

#[test]
fn cached_prompts_of_a_file_are_doubted_once_its_rows_are_sent_again() {
    let mock = Mock::new(|exchange| {
        exchange.event(json!({"usage": {"prompt_tokens_details": {"cached_tokens": 30}}}));
        exchange.text(" a a");
        exchange.usage(32, 2);
    });
    for (requests, is_doubted) in [(2, false), (4, true)] {
        let result = mock.file("p.txt", "a\nb\n", json!({"num_prompts": requests}), Some(1));
        assert_eq!(doubts(&result.unwrap()).contains(&"cache-hits"), is_doubted);
    }
}

#[test]
fn a_rate_at_which_the_servers_queue_grows_is_doubted() {
    for is_one_at_a_time in [true, false] {
        let turn = std::sync::Mutex::new(());
        let mock = Mock::new(move |exchange| {
            let _turn = is_one_at_a_time.then(|| turn.lock().unwrap());
            pause(200);
            exchange.answer();
        });
        let mut plan = plan(20, 20);
        plan.arrivals = Arrivals::Constant { rate: 40.0 };
        assert_eq!(
            doubts(&mock.result(&plan)).contains(&"behind-rate"),
            is_one_at_a_time
        );
    }
}

#[test]
fn usage_has_less_room_where_events_and_text_agree() {
    let is_doubted = |events: usize, text: &'static str, usage: u64| {
        let mock = Mock::new(move |exchange| {
            (0..events).for_each(|_| exchange.text(text));
            exchange.usage(32, usage);
        });
        let load = json!({"input_len": 32, "output_len": usage, "num_prompts": 2});
        doubts(&mock.load(load, Some(1)).unwrap()).contains(&"usage-mismatch")
    };
    assert!(is_doubted(40, " word", 49) && is_doubted(32, " word", 40));
    // A few special tokens, and several tokens in each event whose text tokenizes differently.
    assert!(!is_doubted(40, " word", 47) && !is_doubted(20, " a a", 49));
}

#[test]
fn short_replies_to_a_trace_are_doubted_if_it_gives_their_lengths() {
    let mock = Mock::new(|exchange| {
        exchange.text(" a a");
        exchange.usage(8, 2);
    });
    for (output, is_doubted) in [("80", true), ("2", false), ("", false)] {
        let trace = format!("input_length,output_length\n8,{output}");
        let result = mock.file("t.csv", &trace, json!({"num_prompts": 1}), Some(1));
        assert_eq!(
            doubts(&result.unwrap()).contains(&"lengths-off"),
            is_doubted
        );
    }
}

#[test]
fn a_rate_that_the_concurrency_cannot_serve_is_doubted() {
    let mock = Mock::new(|exchange| {
        pause(400);
        exchange.answer();
    });
    for (concurrency, is_doubted) in [(1, true), (8, false)] {
        let mut plan = plan(concurrency, 8);
        plan.arrivals = Arrivals::Constant { rate: 40.0 };
        let result = mock.result(&plan);
        assert_eq!(doubts(&result).contains(&"behind-rate"), is_doubted);
    }
}
