//! Prompts from files.

use infersweep_loadgen::{Api, Corpus, Plan, PromptFile, Prompts};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::mock::{Mock, plan, warns};

fn from_file(content: impl AsRef<[u8]>, requests: u64) -> (NamedTempFile, Plan) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let mut plan = plan(1, requests);
    plan.prompts = Prompts::File(PromptFile::new(file.path()));
    (file, plan)
}

#[test]
fn jsonl_reads_alike_however_it_was_saved() {
    let text = "{\"prompt\": \"é \\\"b\\\"\", \"output_tokens\": 3.0}\n\n{\"text\": \"c\"}\n";
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.into(), windows.into_bytes(), wide] {
        let (mock, (_file, plan)) = (Mock::answering(), from_file(content, 3));
        let result = mock.result(&plan);
        assert_eq!(mock.prompts(), ["é \"b\"", "c", "é \"b\""]);
        assert_eq!(
            json!([result["input_lens"], result["output_lens"]]),
            json!([[2, 1, 2], [3, 256, 3]])
        );
        assert!(warns(&result, "only 2 prompts"));
    }
}

#[test]
fn sharegpt_gives_first_exchanges_that_fit_and_points_do_not_repeat_them() {
    let talk = |question: &str, answer: &str| json!({"id": "x", "conversations": [{"from": "human", "value": question}, {"from": "gpt", "value": answer}]});
    let mut talks: Vec<_> = (0..6)
        .map(|n| talk(&format!("tell me about {n}"), "a b c d e"))
        .collect();
    talks.extend([
        talk("hi", "a b c d"),
        talk(&"w ".repeat(2000), "a b c d"),
        json!({"conversations": []}),
    ]);
    let (mock, (_file, mut plan)) = (Mock::answering(), from_file(json!(talks).to_string(), 2));
    plan.warmups = 1;
    mock.run(&plan);
    plan.skip = 3;
    let result = mock.result(&plan);
    assert!(result["output_lens"] == json!([5, 5]) && !warns(&result, "sent again"));
    let mut prompts = mock.prompts();
    prompts.sort();
    assert_eq!(
        prompts,
        (0..6)
            .map(|n| format!("tell me about {n}"))
            .collect::<Vec<_>>()
    );
}

#[test]
fn messages_go_to_the_chat_api_as_they_are() {
    let messages = json!([{"role": "system", "content": "a b"}, {"role": "user", "content": [{"type": "text", "text": "c"}]}]);
    let (mock, (_file, mut plan)) = (
        Mock::answering(),
        from_file(json!({"messages": messages}).to_string(), 1),
    );
    assert!(Corpus::prepare(&plan, &mock.server).is_err());
    plan.api = Api::Chat;
    assert_eq!(mock.run(&plan).requests[0].intended_prompt, 3);
    assert_eq!(mock.bodies()[0]["messages"], messages);
}

#[test]
fn a_bad_file_is_named_with_its_line() {
    for (content, problem) in [
        (
            &b"{\"prompt\": \"a\"}\n{\"question\": \"b\"}\n"[..],
            "line 2",
        ),
        (
            b"{\"prompt\": \"a\"}\n{\"prompt\": \"a\"}\nplain text",
            "line 3",
        ),
        (b"{\"prompt\": \"a\", \"output_tokens\": 0}", "at least 1"),
        (b"\x1f\x8b\x08", "not UTF-8"),
        (b"\n", "no prompt"),
    ] {
        let (file, plan) = from_file(content, 1);
        let error = Corpus::prepare(&plan, &Mock::answering().server)
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.contains(problem) && error.contains(file.path().to_str().unwrap()),
            "{error}"
        );
    }
}
