//! What streams mean, wherever their bytes are split.

use std::time::{Duration, Instant};

use infersweep_openai::{Cause, Failure, Reply};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const DONE: &str = "[DONE]";

/// All that a reply tells, with times as the numbers of the events.
#[derive(Debug, PartialEq)]
pub struct Read {
    pub result: Result<(), Failure>,
    pub first_token: Option<u64>,
    pub first_answer: Option<u64>,
    pub gaps: Vec<u32>,
    pub text: String,
    pub usage: [Option<u32>; 3],
}

/// Feeds piece `n` at second `n`, in parts of at most `step` bytes after a first part of `first`.
fn read_split(pieces: &[&[u8]], first: usize, step: usize) -> Read {
    let start = Instant::now();
    let mut reply = Reply::default();
    let mut feed = |(second, piece): (u64, &&[u8])| {
        let (head, rest) = piece.split_at(first.min(piece.len()));
        let at = start + Duration::from_secs(second);
        [head]
            .into_iter()
            .chain(rest.chunks(step))
            .try_for_each(|part| reply.feed(part, at))
    };
    let result = (0..)
        .zip(pieces)
        .try_for_each(&mut feed)
        .and_then(|()| reply.finish(start));
    let second = |at: Option<Instant>| at.map(|at| (at - start).as_secs());
    Read {
        result,
        first_token: second(reply.first_token),
        first_answer: second(reply.first_answer),
        gaps: reply.gaps().iter().map(|gap| gap / 1_000_000).collect(),
        text: reply.text(),
        usage: [reply.usage.prompt, reply.usage.output, reply.usage.cached],
    }
}

/// Reads the pieces whole, byte by byte, and cut at every offset, and requires one result.
pub fn read_raw(pieces: &[&[u8]]) -> Read {
    let whole = read_split(pieces, 0, usize::MAX);
    assert_eq!(read_split(pieces, 0, 1), whole);
    for cut in 1..pieces.iter().map(|piece| piece.len()).max().unwrap_or(0) {
        assert_eq!(read_split(pieces, cut, usize::MAX), whole, "cut at {cut}");
    }
    whole
}

fn read(events: &[&str]) -> Read {
    let framed: Vec<String> = events
        .iter()
        .map(|data| format!("data: {data}\n\n"))
        .collect();
    read_raw(&framed.iter().map(String::as_bytes).collect::<Vec<_>>())
}

fn delta(fields: &str) -> String {
    format!(
        r#"{{"choices":[{{"index":0,"delta":{{{fields}}},"finish_reason":null}}],"usage":null}}"#
    )
}

fn word() -> String {
    delta(r#""content":" a""#)
}

#[track_caller]
fn assert_fails(read: Read, cause: Cause, message: &str) {
    let failure = read.result.unwrap_err();
    assert!(
        failure.cause == cause && failure.message.contains(message),
        "{failure}"
    );
}

#[test]
fn a_role_is_no_token() {
    for opening in [
        r#""role":"assistant""#,
        r#""role":"assistant","content":"""#,
        r#""content":null,"tool_calls":[]"#,
    ] {
        let read = read(&[&delta(opening), &word(), &word(), DONE]);
        assert_eq!(
            (read.result, read.first_token, read.gaps),
            (Ok(()), Some(1), vec![1])
        );
    }
}

#[test]
fn reasoning_is_output_but_no_answer() {
    for thought in [
        r#""reasoning":"hm""#,
        r#""content":"","reasoning_content":"hm""#,
        r#""reasoning":"hm","reasoning_content":"hm""#,
        r#""reasoning":null,"reasoning_content":"hm""#,
    ] {
        let read = read(&[&delta(""), &delta(thought), &word(), DONE]);
        assert_eq!(
            (read.first_token, read.first_answer, &*read.text),
            (Some(1), Some(2), "hm a")
        );
    }
}

#[test]
fn a_reply_that_only_reasons_succeeds() {
    let read = read(&[&delta(r#""reasoning":"hm""#), DONE]);
    assert_eq!(
        (read.result, read.first_token, read.first_answer),
        (Ok(()), Some(0), None)
    );
}

#[test]
fn tool_calls_and_content_parts_are_answers() {
    let call = r#""tool_calls":[{"index":0,"type":"function","function":{"name":"f","arguments":"{\"a\""}}]"#;
    let read = read(&[
        &delta(call),
        &delta(r#""content":[{"type":"text","text":"!"}]"#),
        DONE,
    ]);
    assert_eq!(
        (read.first_answer, &*read.text, read.gaps),
        (Some(0), "f{\"a\"!", vec![1])
    );
}

#[test]
fn an_error_inside_a_stream_fails_it() {
    for error in [
        "data: {\"error\":{\"message\":\"engine died\",\"code\":500}}\n\n",
        "data: {\"error\":\"engine died\"}\n\n",
        "data: {\"object\":\"error\",\"message\":\"engine died\"}\n\n",
        "event: error\ndata: engine died\n\n",
        "event: error\n: engine died\n\n",
        "error: {\"message\":\"engine died\"}\n\n",
    ] {
        let first = format!("data: {}\n\n", word());
        let read = read_raw(&[first.as_bytes(), error.as_bytes(), b"data: [DONE]\n\n"]);
        assert_eq!(
            read.result,
            Err(Failure::new(Cause::StreamError, "engine died")),
            "{error}"
        );
    }
    let aborted = r#"{"choices":[{"text":"","finish_reason":"abort"}]}"#;
    assert_fails(read(&[&word(), aborted, DONE]), Cause::StreamError, "abort");
    assert_eq!(
        read(&[r#"{"error":null,"choices":[{"text":"error"}]}"#, DONE]).result,
        Ok(())
    );
}

#[test]
fn every_legal_framing_reads_alike() {
    let expected = read(&[r#"{"choices":[{"text":" é "}]}"#, DONE]);
    assert_eq!((&expected.result, &*expected.text), (&Ok(()), " é "));
    for framing in [
        "data:{\"choices\":[{\"text\":\" é \"}]}\n\ndata:[DONE]\n\n",
        "data: {\"choices\":[{\"text\":\" é \"}]}\r\n\r\ndata: [DONE]\r\n\r\n",
        "data: {\"choices\":[{\"text\":\" é \"}]}\r\rdata: [DONE]\r\r",
        "\u{feff}data: {\"choices\":\r\ndata: [ { \"text\" : \" \\u00e9 \" } ] }\n\ndata: [DONE]",
        ": ping\n\n:\n\ndata\n\nid: 1\nretry: 5\nevent: message\ndata: {\"choices\":[{\"text\":\" é \"}]}\n: ping\n\ndata: [DONE]\n",
        "event: ping\ndata: ok\n\ndata: {\"choices\":[{\"text\":\" é \",\"finish_reason\":\"stop\"}]}\n\n",
    ] {
        assert_eq!(read_raw(&[framing.as_bytes()]), expected, "{framing:?}");
    }
}

#[test]
fn usage_counts_wherever_it_appears() {
    let usage = r#""usage":{"prompt_tokens":9,"completion_tokens":50,"prompt_tokens_details":{"cached_tokens":4}}"#;
    let early = r#"{"choices":[{"text":"a"}],"usage":{"prompt_tokens":9,"completion_tokens":1}}"#;
    let placeholder = r#"{"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":0}}"#;
    for last in [
        format!(r#"{{"choices":[],{usage}}}"#),
        format!(r#"{{{usage}}}"#),
        format!(r#"{{{usage},"choices":[{{"text":"","finish_reason":"length"}}]}}"#),
        format!(r#"{{"choices":[{{"delta":{{}},{usage}}}]}}"#),
    ] {
        let read = read(&[early, &last, placeholder, DONE]);
        assert_eq!(
            (read.result, read.usage, read.gaps),
            (Ok(()), [Some(9), Some(50), Some(4)], vec![])
        );
    }
}

#[test]
fn an_odd_field_of_usage_costs_no_other() {
    for (usage, expected) in [
        (
            r#"{"prompt_tokens":9,"completion_tokens":200.0,"prompt_tokens_details":{"cached_tokens":-1}}"#,
            [Some(9), Some(200), None],
        ),
        (
            r#"{"prompt_tokens_details":[],"prompt_tokens":1.5,"completion_tokens":"7"}"#,
            [None, Some(7), None],
        ),
        (
            r#"{"prompt_tokens":1e99,"completion_tokens":null,"prompt_tokens_details":{"cached_tokens":0}}"#,
            [None, None, Some(0)],
        ),
    ] {
        assert_eq!(
            read(&[&word(), &format!(r#"{{"usage":{usage}}}"#), DONE]).usage,
            expected
        );
    }
}

#[test]
fn a_stream_that_stops_halfway_fails() {
    assert_fails(read(&[&word(), &word()]), Cause::CutShort, "after 2 events");
    assert_fails(
        read_raw(&[b"data: {\"choices\":[{\"te"]),
        Cause::CutShort,
        "inside an event",
    );
}

#[test]
fn a_reply_without_a_token_fails() {
    assert_fails(read(&[]), Cause::Empty, "no generated output");
    assert_fails(
        read(&[&delta(r#""role":"assistant""#), DONE]),
        Cause::Empty,
        "no generated output",
    );
    assert_fails(
        read(&[r#"{"usage":{"completion_tokens":3}}"#, DONE]),
        Cause::Empty,
        "counted 3",
    );
}

#[test]
fn what_is_no_stream_fails_with_its_text() {
    assert_fails(
        read_raw(&[b"<html>sign in</html>"]),
        Cause::Malformed,
        "sign in",
    );
    assert_fails(
        read_raw(&[b"{\n\"error\": \"no model\"\n}"]),
        Cause::StreamError,
        "no model",
    );
    assert_fails(
        read(&["{\"choices\":[}", DONE]),
        Cause::Malformed,
        "not JSON",
    );
}

#[test]
fn size_and_depth_are_bounded() {
    let deep = format!(
        "data: {{\"choices\":[{{\"delta\":{{\"content\":{}\n\n",
        "[".repeat(1 << 20)
    );
    assert_fails(
        read_split(&[deep.as_bytes()], 0, 4096),
        Cause::Malformed,
        "not JSON",
    );
    assert_fails(
        read_split(&[&vec![b'a'; 17 << 20]], 0, 1 << 20),
        Cause::Malformed,
        "16 MiB",
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_comes_back_and_other_fields_are_skipped(
        texts in prop::collection::vec(r#"([\\"{}\[\],:\n\x00 ]|\PC){1,8}"#, 1..5),
        step in 1..40_usize,
    ) {
        let event = |text| {
            let decoy = json!({"text": text, "error": [text, {"usage": {}}], "n": -1.5e9});
            format!("data: {}\n\n", json!({"x": decoy, "choices": [{"logprobs": decoy, "text": text}]}))
        };
        let stream: String = texts.iter().map(event).chain(["data: [DONE]\n\n".to_owned()]).collect();
        let read = read_split(&[stream.as_bytes()], 0, step);
        prop_assert_eq!((read.result, read.text, read.gaps.len()), (Ok(()), texts.concat(), texts.len() - 1));
    }

    #[test]
    fn noise_reads_alike_at_every_split(
        noise in r#"(data:|event: error|\[DONE\]|\{"choices":\[\{"text":"a"\}\]\}|[\r\n\n\n :{}"\\]){0,14}"#,
    ) {
        read_raw(&[noise.as_bytes()]);
    }
}

/// Each choice is an event, a second after the one before.
fn reply_of(choices: &[serde_json::Value]) -> Reply {
    let (start, mut reply) = (Instant::now(), Reply::default());
    for (second, choice) in (0..).zip(choices) {
        let event = format!("data: {}\n\n", json!({ "choices": [choice] }));
        let at = start + Duration::from_secs(second);
        reply.feed(event.as_bytes(), at).unwrap();
    }
    reply
}

#[test]
fn thinking_in_a_content_part_is_reasoning_and_a_refusal_is_an_answer() {
    let thought = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]);
    let thinking = json!({"delta": {"content": thought}});
    let reply = reply_of(&[
        thinking.clone(),
        thinking,
        json!({"delta": {"refusal": "No"}}),
    ]);
    let wait = reply.first_answer.unwrap() - reply.first_token.unwrap();
    assert_eq!((wait.as_secs(), reply.reasoned), (2, true));
    assert_eq!([reply.text(), reply.answer()], ["hmhmNo", "No"]);
}

#[test]
fn the_answer_is_the_first_choices_alone() {
    let choice = |index, text| json!({"index": index, "text": text});
    let reply = reply_of(&[
        choice(0, "a"),
        choice(1, "x"),
        choice(0, "b"),
        choice(1, "y"),
    ]);
    assert_eq!([reply.text(), reply.answer()], ["abxy", "ab"]);
}
