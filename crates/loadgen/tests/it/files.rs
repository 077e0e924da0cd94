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
fn a_file_that_is_read_in_pieces_loses_no_row_and_names_the_right_line() {
    let padding = " ".repeat(1 << 20);
    let rows = (0..10).map(|n| format!("{{\"prompt\": \"{n}\"}}{padding}\r\n"));
    let text = format!("\u{feff}{}", rows.collect::<String>());
    let (mock, (_file, plan)) = (Mock::answering(), from_file(&text, 10));
    mock.run(&plan);
    assert_eq!(mock.prompts().concat(), "0123456789");
    for last in ["{}", "{,}"] {
        let (_file, plan) = from_file(format!("{text}{last}"), 1);
        let error = Corpus::prepare(&plan, &mock.server).err().unwrap();
        assert!(error.to_string().contains("line 11"), "{error}");
    }
}

#[test]
fn sharegpt_may_call_its_turns_messages_and_hold_text_in_parts() {
    let parts = json!([{"type": "text", "text": "e f g h"}]);
    let rows = json!([
        {"messages": [{"from": "human", "value": "a b c d"}, {"from": "gpt", "value": "w x y z"}]},
        {"conversations": [{"role": "user", "content": parts}, {"role": "assistant", "content": parts}]},
    ]);
    let (mock, (_file, plan)) = (Mock::answering(), from_file(rows.to_string(), 2));
    mock.run(&plan);
    let mut prompts = mock.prompts();
    prompts.sort();
    assert_eq!(prompts, ["a b c d", "e f g h"]);
}

#[test]
fn a_system_prompt_and_images_beside_messages_are_sent() {
    let row = json!({"system": "s", "images": ["dot.png"], "messages": [{"role": "user", "content": "q"}]});
    let (mock, load) = (Mock::answering(), json!({"chat": true, "num_prompts": 1}));
    mock.file("p.jsonl", &row.to_string(), load, Some(1))
        .unwrap();
    let sent = &mock.bodies()[0]["messages"];
    let parts = &sent[1]["content"];
    assert_eq!(
        json!([sent[0]["content"], parts[0]["type"], parts[1]["text"]]),
        json!(["s", "image_url", "q"])
    );
}

#[test]
fn what_would_become_another_workload_is_named() {
    let answered = r#"{"conversations": [["a b c d", "e f g h"]]}"#;
    let unanswered = format!(r#"{answered} {{"conversations": ["a"]}}"#);
    let short = format!(r#"{answered} {{"conversations": ["a", "b"]}}"#);
    for (name, content, said) in [
        (
            "p.jsonl",
            r#"{"url": "/v1/embeddings", "body": {"input": "a"}}"#,
            "/v1/embeddings",
        ),
        ("p.jsonl", r#"{"ask": "a"}"#, "`ask` is not a known column"),
        (
            "p.jsonl",
            r#"{"prompt": "a", "timestamp": 0} {"prompt": "b", "relative_timestamp": 0.001}"#,
            "if they are seconds",
        ),
        (
            "p.jsonl",
            r#"{"conversations": ["a b c d"]}"#,
            "a question with an answer",
        ),
        ("p.jsonl", unanswered.as_str(), "have no answer"),
        ("p.jsonl", short.as_str(), "too short"),
        ("p.txt", "Hello, text, please\nGo on", "only 2 prompts"),
    ] {
        let result = Mock::answering().file(name, content, json!({"num_prompts": 3}), Some(1));
        let told = result.map_or_else(
            |error| error,
            |result| result["infersweep"]["warnings"].to_string(),
        );
        assert!(told.contains(said), "{content}: {told}");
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
        (&b"{\"prompt\": \"a\"}\n{\"riddle\": \"b\"}\n"[..], "line 2"),
        (
            b"{\"prompt\": \"a\"}\n{\"prompt\": \"a\"}\nplain text",
            "line 3",
        ),
        (b"{\"prompt\": \"a\", \"output_tokens\": 0}", "at least 1"),
        (
            b"{\"prompt\": \"a\"}\n\n{\"prompt\": \"a\"\n{\"prompt\": \"a\"}",
            "line 3: the row",
        ),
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

#[test]
fn every_shape_of_a_file_gives_the_same_questions() {
    let (a, b) = ("name a long river", "name a tall, cold mountain");
    let lines = |row: &dyn Fn(&str) -> serde_json::Value| format!("{}\n{}\n", row(a), row(b));
    let user = |text: &str| json!([{"role": "user", "content": text}]);
    let answer = "one two three four";
    for (name, content) in [
        ("p.txt", format!("{a}\n\n  {b} \n")),
        ("p.csv", format!("id, Prompt \n1,{a}\n\n2,\"{b}\"\n")),
        ("p.csv", format!("Question;Output Tokens\n{a};4\n{b};4\n")),
        ("p.tsv", format!("text\n{a}\n{b}\n")),
        (
            "p.json",
            serde_json::to_string_pretty(&json!([a, b])).unwrap(),
        ),
        ("p.json", json!([user(a), user(b)]).to_string()),
        ("p", lines(&user)),
        (
            "p",
            lines(
                &|text| json!({"custom_id": text, "body": {"model": "x", "messages": user(text)}}),
            ),
        ),
        ("p", lines(&|text| json!({"payload": {"prompt": text}}))),
        (
            "p",
            lines(&|text| json!({"instruction": text, "input": "", "output": answer})),
        ),
        (
            "p",
            lines(&|text| json!({"texts": [{"name": "x", "contents": [text]}]})),
        ),
        ("p", lines(&|text| json!({"turns": [text, "and another"]}))),
        ("p", lines(&|text| json!({"turns": [{"text": text}]}))),
        (
            "p",
            lines(&|text| json!({"conversation": [{"human": text, "assistant": answer}]})),
        ),
        (
            "p",
            lines(
                &|text| json!({"conversations": [{"role": "assistant", "content": "hi"}, {"role": "User", "content": text}, {"role": "assistant", "content": answer}]}),
            ),
        ),
    ] {
        for content in [
            content.clone(),
            format!("\u{feff}{}", content.replace('\n', "\r\n")),
        ] {
            let (mock, load) = (Mock::answering(), json!({"chat": true, "num_prompts": 2}));
            mock.file(name, &content, load, Some(1)).unwrap();
            let mut prompts = mock.prompts();
            prompts.sort();
            assert_eq!(prompts, [a, b], "{content}");
        }
    }
}

#[test]
fn a_system_turn_is_not_taken_for_the_question() {
    let row = json!({"conversations": [{"from": "system", "value": "be brief"}, {"from": "human", "value": "a b c d"}, {"from": "gpt", "value": "1 2 3 4 5"}]});
    let mock = Mock::answering();
    for chat in [true, false] {
        let result = mock.file(
            "p",
            &row.to_string(),
            json!({"chat": chat, "num_prompts": 1}),
            Some(1),
        );
        assert_eq!(result.unwrap()["output_lens"], json!([5]));
    }
    let bodies = mock.bodies();
    assert_eq!(
        bodies[0]["messages"],
        json!([{"role": "system", "content": "be brief"}, {"role": "user", "content": "a b c d"}])
    );
    assert_eq!(bodies[1]["prompt"], "be brief\n\na b c d");
}

#[test]
fn a_rows_fields_and_images_are_sent_and_other_columns_are_named_once() {
    let row = json!({"prompt": "a", "image_files": ["dot.png"], "tools": [{"type": "function"}],
        "temperature": 0.7, "top_p": 0.5, "extra": {"own": 1}, "audio": "a.wav", "model": "other"});
    let load = json!({"chat": true, "num_prompts": 2, "extra_body": {"top_p": null}});
    let mock = Mock::answering();
    let result = mock
        .file("p", &format!("{row}\n{row}"), load, Some(1))
        .unwrap();
    let body = mock.bodies().remove(0);
    assert_eq!(
        json!([
            body["tools"],
            body["temperature"],
            body.get("top_p"),
            body["own"],
            body["model"]
        ]),
        json!([row["tools"], 0.7, null, 1, ""])
    );
    assert_eq!(
        body["messages"][0]["content"],
        json!([{"type": "image_url", "image_url": {"url": "data:image/png;base64,ZG90"}}, {"type": "text", "text": "a"}])
    );
    let warnings = result["infersweep"]["warnings"].to_string();
    assert_eq!(warnings.matches("not used: `audio`, `model`").count(), 1);
    assert!(!warnings.contains("prompt lengths"), "{warnings}");
}

#[test]
fn a_row_that_cannot_be_sent_as_it_is_names_its_line() {
    for (name, content, problem) in [
        (
            "p.json",
            "[\n{\"prompt\": \"a\"},\n{\"prompt\": 7}]",
            "line 3: `prompt` must be text",
        ),
        (
            "p.csv",
            "prompt,max_tokens\na,1\n\nb,many\n",
            "line 4: `max_tokens` must be",
        ),
        ("p.csv", "prompt\na, and b\n", "line 2: it has more cells"),
        ("p.csv", "prompt\na\n\"b\nc\n", "line 3: a double quote"),
        ("p.csv", "prompt\n\"a\nb\n\"c\"\n", "line 2: a double quote"),
        ("p.csv", "prompt,Prompt\na,b\n", "`Prompt` twice"),
        ("p.csv", "a,b\n1,2\n", "line 2: it has no prompt"),
        (
            "p",
            r#"{"prompt": "a", "image": "gone.png"}"#,
            "line 1: there is no image gone.png",
        ),
        (
            "p",
            "{\"text\": \"a\", \"timestamp\": 1}\n{\"text\": \"b\"}",
            "line 2: only some rows",
        ),
        (
            "p",
            "{\"text\": \"a\"}\n{\"input_length\": 4}",
            "line 2: some rows have text",
        ),
        (
            "p",
            r#"{"text": "a", "timestamp": "soon"}"#,
            "line 1: `timestamp` must be",
        ),
    ] {
        let error = Mock::answering()
            .file(name, content, json!({"chat": true}), Some(1))
            .unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn damaged_files_give_a_load_or_an_error() {
    let clean = [
        r#"{"timestamp": 1, "input_length": 600, "output_length": 2, "hash_ids": [0, 1]}"#,
        r#"[{"turns": [{"text": "a", "delay": 1}, "b"], "images": ["dot.png"], "extra": {"n": 1}}]"#,
        r#"{"conversations": [{"from": "human", "value": "a b c d"}, {"from": "gpt", "value": "é b c d"}]}"#,
        "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-01-01 00:00:00.1,40,6\n",
    ];
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(1), 0);
    let server = Mock::answering().server;
    for _ in 0..60 {
        let mut text: Vec<char> = rng.choice(clean).unwrap().chars().collect();
        let at = rng.usize(..text.len());
        text[at] = rng
            .choice("0-9e[]{}\",:\n x".chars().collect::<Vec<_>>())
            .unwrap();
        let (_file, mut plan) = from_file(String::from_iter(text), 1);
        plan.api = Api::Chat;
        refused += usize::from(Corpus::prepare(&plan, &server).is_err());
    }
    assert!((10..60).contains(&refused), "{refused}");
}

#[test]
fn cells_of_a_spreadsheet_reach_the_server_as_what_they_mean() {
    let table = "prompt,ignore_eos,skip_special_tokens,temperature,top_k,stop\n\
        \"a \"\"b\"\"\nc\" ,FALSE,True,\"0,7\",5.0,1\n";
    let (mock, load) = (Mock::answering(), json!({"num_prompts": 1}));
    mock.file("p.csv", table, load, Some(1)).unwrap();
    let body = mock.bodies().remove(0);
    let names = table.lines().next().unwrap().split(',');
    assert_eq!(
        json!(Vec::from_iter(names.map(|name| &body[name]))),
        json!(["a \"b\"\nc", false, true, 0.7, 5, "1"])
    );
}

#[test]
fn a_final_answer_gives_the_output_length_unless_it_is_to_be_continued() {
    let chat = json!([{"role": "user", "content": "q"}, {"role": "assistant", "content": "a b c"}]);
    for (row, messages, output) in [
        (json!({"messages": chat}), 1, 3),
        (json!({"prompt": chat}), 1, 3),
        (json!({"messages": chat, "max_tokens": 7}), 1, 7),
        (
            json!({"messages": chat, "continue_final_message": true}),
            2,
            256,
        ),
        (json!({"body": {"messages": chat}}), 2, 256),
    ] {
        let (mock, load) = (Mock::answering(), json!({"chat": true, "num_prompts": 1}));
        mock.file("p", &row.to_string(), load, Some(1)).unwrap();
        let body = mock.bodies().remove(0);
        assert_eq!(
            body["messages"].as_array().unwrap().len(),
            messages,
            "{row}"
        );
        assert_eq!(body["max_completion_tokens"], output, "{row}");
    }
}

#[test]
fn an_image_may_be_in_the_row_as_base64() {
    let bytes = "iVBORw0KGgoAAAANSUhEUg==";
    for image in [json!(bytes), json!({"bytes": bytes, "path": "gone.png"})] {
        let row = json!({"prompt": "q", "image": image}).to_string();
        let (mock, load) = (Mock::answering(), json!({"chat": true, "num_prompts": 1}));
        mock.file("p.jsonl", &row, load, Some(1)).unwrap();
        let url = &mock.bodies()[0]["messages"][0]["content"][0]["image_url"]["url"];
        assert_eq!(*url, format!("data:image/png;base64,{bytes}"));
    }
}

#[test]
fn a_sentence_that_starts_with_a_columns_name_is_no_header() {
    let (mock, load) = (Mock::answering(), json!({"num_prompts": 1}));
    let lines = "Question, what is it?\nAnother one";
    mock.file("p.txt", lines, load, Some(1)).unwrap();
    assert_eq!(mock.bodies()[0]["prompt"], "Question, what is it?");
}

#[test]
fn bytes_that_are_no_known_image_leave_it_to_the_path() {
    let row = json!({"prompt": "q", "image": {"bytes": "b'PNG'", "path": "dot.png"}});
    let (mock, load) = (Mock::answering(), json!({"chat": true, "num_prompts": 1}));
    mock.file("p.jsonl", &row.to_string(), load, Some(1))
        .unwrap();
    assert!(mock.bodies()[0].to_string().contains("data:image/png"));
}

#[test]
fn a_timestamp_on_a_later_turn_alone_is_refused() {
    let first = json!({"session_id": 1, "text": "a"});
    let later = json!({"session_id": 1, "text": "b", "timestamp": 5});
    let load = json!({"chat": true, "turns": 2, "num_prompts": 1});
    let result = Mock::answering().file("p", &format!("{first}\n{later}"), load, Some(1));
    assert!(
        result
            .unwrap_err()
            .to_string()
            .contains("line 2: only some rows")
    );
}
