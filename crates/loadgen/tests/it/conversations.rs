//! Conversations and images.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::mock::{Mock, number, warns};

/// Thinks, and then answers with the number of the request.
fn numbering() -> Mock {
    Mock::new(|exchange| {
        exchange.event(json!({"choices": [{"delta": {"reasoning": "hm"}}]}));
        exchange.text(&format!("reply \"{}\"", exchange.number));
        exchange.usage(9, 3);
    })
}

fn contents(body: &Value) -> Vec<&str> {
    let messages = body["messages"].as_array().unwrap().iter();
    messages
        .map(|message| message["content"].as_str().unwrap())
        .collect()
}

#[test]
fn each_turn_holds_the_servers_own_replies() {
    let said = |role: &str, text: &str| json!({"role": role, "content": text, "from": role, "value": text});
    let talk = json!([
        said("user", "a b c d"),
        said("assistant", "1 2 3 4"),
        said("user", "e"),
        said("assistant", "5")
    ]);
    for content in [
        json!({ "conversations": talk }).to_string(),
        json!({ "messages": talk }).to_string(),
        json!({"turns": ["a b c d", "e"]}).to_string(),
        format!(
            "{}\n{}",
            json!({"session_id": 1, "text": "a b c d"}),
            json!({"session_id": 1, "text": "e", "delay": 1})
        ),
    ] {
        let (mock, load) = (
            numbering(),
            json!({"chat": true, "turns": 5, "num_prompts": 1}),
        );
        let result = mock.file("p", &content, load, Some(1)).unwrap();
        assert_eq!(
            contents(&mock.bodies()[1]),
            ["a b c d", "reply \"0\"", "e"],
            "{content}"
        );
        assert_eq!(result["completed"], 2);
    }
    let single = numbering().file(
        "p",
        r#"{"turns": ["a", "b"]}"#,
        json!({"num_prompts": 1}),
        Some(1),
    );
    assert!(warns(
        &single.unwrap(),
        "1 conversations of the file have more turns"
    ));
}

#[test]
fn random_turns_wait_for_the_think_time_and_end_at_a_failure() {
    let mock = Mock::new(|exchange| match exchange.number {
        1 => exchange.whole(500, ""),
        _ => exchange.answer(),
    });
    let load =
        json!({"chat": true, "turns": 3, "think_time": 0.05, "num_prompts": 2, "input_len": 8});
    let result = mock.load(load, Some(1)).unwrap();
    let lengths: Vec<_> = mock
        .bodies()
        .iter()
        .map(|body| contents(body).len())
        .collect();
    assert_eq!(lengths, [1, 3, 1, 3, 5]);
    let time = |name| number(&result, &format!("/infersweep/times/{name}"));
    assert!(time("4/sent") - time("3/ended") >= 0.05);
}

#[test]
fn made_up_images_are_whole_png_files_and_all_differ() {
    let mock = Mock::answering();
    let load = json!({"chat": true, "num_prompts": 2, "input_len": 8, "images": {"count": 2, "width": 5, "height": 3}});
    mock.load(load, Some(1)).unwrap();
    let mut seen = std::collections::BTreeSet::new();
    for body in mock.bodies() {
        let parts = body["messages"][0]["content"].as_array().unwrap();
        assert_eq!(parts[2]["text"].as_str().unwrap().split(' ').count(), 8);
        for part in &parts[..2] {
            let url = part["image_url"]["url"].as_str().unwrap();
            let file = BASE64_STANDARD
                .decode(url.strip_prefix("data:image/png;base64,").unwrap())
                .unwrap();
            let (mut rest, mut kinds, mut pixels) = (&file[8..], String::new(), Vec::new());
            while let Some((length, after)) = rest.split_first_chunk() {
                let (chunk, after) = after.split_at(4 + u32::from_be_bytes(*length) as usize);
                let mut sum = flate2::Crc::new();
                sum.update(chunk);
                assert_eq!(after[..4], sum.sum().to_be_bytes());
                kinds.push_str(str::from_utf8(&chunk[..4]).unwrap());
                if let Some(data) = chunk.strip_prefix(b"IDAT") {
                    flate2::read::ZlibDecoder::new(data)
                        .read_to_end(&mut pixels)
                        .unwrap();
                }
                rest = &after[4..];
            }
            assert_eq!((kinds.as_str(), pixels.len()), ("IHDRPLTEIDATIEND", 3 * 6));
            seen.insert(file);
        }
    }
    assert_eq!(seen.len(), 4);
}

#[test]
fn later_turns_keep_their_timestamps_and_delays_at_the_replays_speed() {
    for first in [0_u64, 1_700_000_000_000_000] {
        let tick = if first == 0 { 1 } else { 1000 };
        let rows = [
            json!({"session_id": 1, "text": "a", "timestamp": first}),
            json!({"session_id": 1, "text": "b", "timestamp": first + 30_000 * tick}),
            json!({"session_id": 1, "text": "c", "delay": 20_000}),
        ];
        let content = rows.map(|row| row.to_string()).join("\n");
        let load = json!({"chat": true, "turns": 3, "speed": 100});
        let result = numbering().file("p", &content, load, None).unwrap();
        let time = |name| number(&result, &format!("/infersweep/times/{name}"));
        assert!(time("1/sent") >= 0.3);
        assert!(time("1/scheduled") <= time("0/ended").max(0.301));
        let pause = time("2/scheduled") - time("1/ended");
        assert!((0.2..10.0).contains(&pause), "{pause}");
    }
}
