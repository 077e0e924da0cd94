//! Recorded replies of llama-server, Dynamo and sglang-router, played back byte for byte.

use std::fs;
use std::path::PathBuf;

use infersweep_openai::{Client, blocking};

use crate::events::read_raw;
use crate::scripted::{ask_once, replay};

/// For a stream its events, prompt tokens and output tokens; otherwise how the failure starts.
const GENERATIONS: &str = "\
dynamo/chat-stream 4 37 4
dynamo/completions-after-decode-killed http_503: Model `smol` is not ready
dynamo/completions-decode-killed-midstream stream_error: Service temporarily unavailable
dynamo/completions-decode-only http_503: Model `smol` is not ready
dynamo/completions-ix-style 2 1 2
dynamo/completions-no-workers http_404: 404 Not Found
dynamo/completions-output-hits-context 7 8185 7
dynamo/completions-over-context stream_error: Internal server error
dynamo/completions-stream 4 5 4
dynamo/completions-token-ids 4 5 4
dynamo/completions-unknown-field http_400: Validation: Unsupported parameter
dynamo/completions-wrong-model http_404: Model not found
llama/chat-ignore-eos malformed: the reply is not an event stream
llama/chat-min-tokens malformed: the reply is not an event stream
llama/chat-nonstream malformed: the reply is not an event stream
llama/chat-stream-no-usage 2 - -
llama/chat-stream 4 37 4
llama/completions-bad-token-id http_400: Prompt contains invalid tokens
llama/completions-logprobs-null 2 1 2
llama/completions-multibyte 6 24 12
llama/completions-output-hits-context 9 1015 9
llama/completions-over-context http_400: request (1500 tokens) exceeds
llama/completions-stream-no-usage 2 1 2
llama/completions-stream 4 5 4
llama/completions-token-ids 4 5 4
llama/completions-wrong-model malformed: the reply is not an event stream
sglang-router/pd-chat-stream 4 34 4
sglang-router/pd-completions-stream 4 5 4
sglang-router/pd-token-ids http_422: Failed to deserialize
sglang-router/regular-chat-stream 4 34 4
sglang-router/regular-completions-stream 4 5 4
sglang-router/regular-token-ids http_422: Failed to deserialize";

/// Every captured reply, by its name without the extension.
fn captures() -> Vec<(String, Vec<u8>)> {
    let shared = std::env::var_os("INFERSWEEP_SHARED").expect("this test needs INFERSWEEP_SHARED");
    let mut captures = Vec::new();
    for server in ["dynamo", "llama", "sglang-router"] {
        for entry in
            fs::read_dir(PathBuf::from(&shared).join("real/captures").join(server)).unwrap()
        {
            let path = entry.unwrap().path();
            if let Some(name) = path
                .file_name()
                .unwrap()
                .to_str()
                .unwrap()
                .strip_suffix(".http")
            {
                captures.push((format!("{server}/{name}"), fs::read(&path).unwrap()));
            }
        }
    }
    captures
}

fn is_generation(name: &str) -> bool {
    ["chat", "completions", "token-ids"]
        .iter()
        .any(|part| name.contains(part))
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn every_generation_gives_its_counts_or_its_failure() {
    let mut captures = captures();
    captures.retain(|(name, _)| is_generation(name));
    assert_eq!(captures.len(), GENERATIONS.lines().count());
    for (name, bytes) in captures {
        let (reply, result) = ask_once(replay(bytes.clone()));
        let count = |count: Option<u32>| count.map_or("-".to_owned(), |count| count.to_string());
        let found = match &result {
            Ok(()) => format!(
                "{} {} {}\n",
                reply.events(),
                count(reply.usage.prompt),
                count(reply.usage.output)
            ),
            Err(failure) => failure.to_string(),
        };
        let expected = GENERATIONS
            .lines()
            .find_map(|line| line.strip_prefix(&format!("{name} ")))
            .unwrap();
        let end = if result.is_ok() { "\n" } else { "" };
        assert!(
            found.starts_with(&format!("{expected}{end}")),
            "{name}: {found}"
        );

        if let Ok(body) = blocking(Client::new(replay(bytes)).get("/")).unwrap() {
            let split = read_raw(&body.chunks(1000).collect::<Vec<_>>());
            assert_eq!((split.result, split.text), (result, reply.text()), "{name}");
        }
    }
}

#[test]
#[ignore = "needs INFERSWEEP_SHARED"]
fn every_other_reply_is_read_whole() {
    for (name, bytes) in captures()
        .into_iter()
        .filter(|(name, _)| !is_generation(name))
    {
        let client = || Client::new(replay(bytes.clone()));
        let status = str::from_utf8(&bytes[9..12]).unwrap();
        match blocking(client().get("/")).unwrap() {
            Ok(body) => assert!(
                status == "200" && !body.is_empty() && bytes.ends_with(&body),
                "{name}"
            ),
            Err(failure) => assert_eq!(
                failure.cause.to_string(),
                format!("http_{status}"),
                "{name}"
            ),
        }
        if name.contains("v1-models") {
            let models = blocking(client().models()).unwrap().unwrap();
            let expected = match &*name {
                "llama/v1-models" | "dynamo/v1-models-ready" => Some("smol"),
                _ => name.starts_with("sglang-router").then_some("unknown"),
            };
            assert_eq!(models.first().map(|model| &*model.id), expected, "{name}");
        }
    }
}
