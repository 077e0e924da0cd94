//! Random prompts: exact, seeded and unshared.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use infersweep_loadgen::{
    Api, ChatTemplate, Corpus, Plan, Prompts, Random, Shard, TokenizerSource,
};
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokenizers::Tokenizer;

use crate::mock::{Mock, plan, prompt_of, warns};

/// A SentencePiece-like tokenizer with traps: words that its merges can't reach, words that are
/// one token only after a space, a BOS, truncation, and a template that trims.
fn tricky_tokenizer() -> TempDir {
    let letters = || 'a'..='l';
    let mut tokens: Vec<String> = ["<s>", "<u>", "<a>", "▁", "\n"].map(String::from).into();
    tokens.extend(letters().flat_map(|c| [c.to_string(), format!("▁{c}")]));
    let mut merges: Vec<Value> = letters().map(|c| json!(["▁", c])).collect();
    for (index, (a, b)) in letters()
        .flat_map(|a| letters().map(move |b| (a, b)))
        .enumerate()
    {
        tokens.push(format!("▁{a}{b}"));
        if index % 5 != 0 {
            merges.push(json!([format!("▁{a}"), b]));
        }
    }
    let special = |id: usize| {
        json!({"id": id, "content": tokens[id], "special": true, "single_word": false,
               "lstrip": false, "rstrip": false, "normalized": false})
    };
    let vocab: Map<_, _> = tokens.iter().cloned().zip((0..).map(Value::from)).collect();
    let tokenizer = json!({
        "added_tokens": [special(0), special(1), special(2)],
        "truncation": {"max_length": 16, "strategy": "LongestFirst", "stride": 0},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false},
        "post_processor": {"type": "TemplateProcessing", "pair": [],
            "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}}},
        "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    });
    let dir = TempDir::new().unwrap();
    fs::write(
        dir.path().join("tokenizer.json"),
        format!("\u{feff}{tokenizer}"),
    )
    .unwrap();
    let template = "{{ bos_token }}<u>\n{{ messages[0].content | trim }}\n<a>";
    let config =
        json!({"bos_token": "<s>", "chat_template": [{"name": "default", "template": template}]});
    fs::write(dir.path().join("tokenizer_config.json"), config.to_string()).unwrap();
    dir
}

fn load(folder: &Path) -> Tokenizer {
    let text = fs::read_to_string(folder.join("tokenizer.json")).unwrap();
    let mut tokenizer = Tokenizer::from_bytes(text.trim_start_matches('\u{feff}')).unwrap();
    tokenizer.with_truncation(None).unwrap().with_padding(None);
    tokenizer
}

fn count(tokenizer: &Tokenizer, text: &str) -> usize {
    tokenizer.encode_fast(text, false).unwrap().len()
}

fn with_tokenizer(folder: &Path, requests: u64, random: Random) -> Plan {
    let mut plan = plan(1, requests);
    plan.tokenizer = TokenizerSource::HuggingFace(folder.to_str().unwrap().to_owned());
    plan.prompts = Prompts::Random(random);
    plan
}

/// Encodes every prompt of each shape again, and gives the last ones.
#[track_caller]
fn assert_exact(folder: &Path, template: ChatTemplate, shapes: &[(u64, Random)]) -> Vec<String> {
    let (mock, tokenizer) = (Mock::answering(), load(folder));
    let mut plan = with_tokenizer(folder, 1, shapes[0].1);
    plan.template = template;
    let corpus = Corpus::prepare(&plan, &mock.server).unwrap();
    let mut prompts = Vec::new();
    for &(requests, random) in shapes {
        (plan.requests, plan.prompts) = (requests, Prompts::Random(random));
        let samples = mock.run_shard(&plan, &corpus, Shard::WHOLE);
        prompts = mock.prompts();
        assert_eq!(prompts.len() as u64, requests);
        for (sample, prompt) in samples.requests.iter().zip(&prompts) {
            let tokens = count(&tokenizer, prompt) as u32;
            assert_eq!(
                tokens,
                sample.intended_prompt,
                "{}: {prompt}",
                folder.display()
            );
            let least = (f64::from(random.input) * random.range_ratio) as u32;
            assert!((least..=random.input).contains(&(tokens - random.prefix)));
        }
    }
    prompts
}

#[test]
fn prompts_are_exact_under_a_tricky_tokenizer() {
    let dir = tricky_tokenizer();
    let mut shared = Random::new(40, 1, 0.5);
    shared.prefix = 9;
    shared.prefixes = 3;
    assert_exact(
        dir.path(),
        ChatTemplate::None,
        &[(20, Random::new(1, 1, 1.0)), (100, shared)],
    );
    let prompts = assert_exact(dir.path(), ChatTemplate::Model, &[(100, shared)]);
    assert!(prompts[0].starts_with("<s><u>\n") && prompts[0].ends_with("\n<a>"));
}

#[test]
#[ignore = "needs INFERSWEEP_TOKENIZERS and INFERSWEEP_MODEL"]
fn prompts_are_exact_under_three_real_tokenizers() {
    let variable =
        |name| std::env::var_os(name).unwrap_or_else(|| panic!("this test needs {name}"));
    let folders: Vec<_> = std::env::split_paths(&variable("INFERSWEEP_TOKENIZERS")).collect();
    assert!(folders.len() >= 3);
    let shapes = [
        (3, Random::new(8192, 1, 1.0)),
        (200, Random::new(100, 1, 0.8)),
    ];
    for folder in &folders {
        assert_exact(folder, ChatTemplate::None, &shapes);
    }
    let prompts = assert_exact(
        variable("INFERSWEEP_MODEL").as_ref(),
        ChatTemplate::Model,
        &shapes,
    );
    assert!(prompts[0].ends_with("<|im_end|>\n<|im_start|>assistant\n"));
}

#[test]
fn the_chat_api_and_token_ids_count_the_template_once() {
    let (dir, mock) = (tricky_tokenizer(), Mock::answering());
    let mut plan = with_tokenizer(dir.path(), 1, Random::new(30, 2, 1.0));
    (plan.template, plan.api) = (ChatTemplate::Model, Api::Chat);
    mock.run(&plan);
    let templated = format!("<s><u>\n{}\n<a>", mock.prompts()[0]);
    assert_eq!(count(&load(dir.path()), &templated), 30);

    (plan.api, plan.token_ids) = (Api::Completions, true);
    mock.run(&plan);
    let ids: Vec<u32> = serde_json::from_value(mock.bodies()[0]["prompt"].take()).unwrap();
    assert_eq!(
        (ids.len(), &ids[..3], &ids[28..]),
        (30, &[0, 1, 4][..], &[4, 2][..])
    );
}

#[test]
fn a_bos_is_no_wrong_length_but_another_token_is() {
    let dir = tricky_tokenizer();
    for (counted, off) in [(29, true), (30, false), (31, false), (32, true)] {
        let mock = Mock::new(move |exchange| {
            exchange.text("a");
            exchange.usage(counted, 2);
        });
        let result = mock.result(&with_tokenizer(dir.path(), 1, Random::new(30, 2, 1.0)));
        assert_eq!(result["total_input_tokens"], counted);
        assert_eq!(result["infersweep"]["tokens"]["lengths_off"], off);
        assert_eq!(warns(&result, "prompt lengths were off"), off);
    }
}

#[test]
fn deepseek_v4_has_its_format_built_in() {
    let (mock, mut plan) = (Mock::answering(), plan(1, 1));
    for (template, end) in [
        (ChatTemplate::DeepSeekV4, "<think>"),
        (ChatTemplate::DeepSeekV4Chat, "</think>"),
    ] {
        plan.template = template;
        mock.run(&plan);
        let prompt = mock.prompts().remove(0);
        let text = prompt
            .strip_prefix("<｜begin▁of▁sentence｜><｜User｜>")
            .unwrap();
        assert_eq!(
            text.strip_suffix(&format!("<｜Assistant｜>{end}"))
                .unwrap()
                .split(' ')
                .count(),
            32
        );
    }
}

#[test]
fn the_server_can_be_the_tokenizer() {
    // As llama-server does, it reads only `content`. Words of over five letters are two tokens.
    let tokens = |text: &str| {
        text.split_whitespace()
            .map(|word| 1 + usize::from(word.len() > 5))
            .sum::<usize>()
    };
    let mock = Mock::routed(move |path, exchange| match path {
        "/tokenize" => {
            let ids = vec![7; tokens(exchange.body["content"].as_str().unwrap_or_default())];
            exchange.whole(200, &json!({"tokens": ids}).to_string());
        }
        "/apply-template" => {
            let prompt = format!("user: {} bot:", prompt_of(exchange.body));
            exchange.whole(200, &json!({"prompt": prompt}).to_string());
        }
        _ => exchange.answer(),
    });
    let mut plan = plan(1, 20);
    (plan.tokenizer, plan.template) = (
        TokenizerSource::Auto("alias".to_owned()),
        ChatTemplate::Model,
    );
    assert_eq!(mock.run(&plan).tokenizer, "server");
    assert!(
        mock.prompts()
            .iter()
            .all(|prompt| prompt.starts_with("user: ") && tokens(prompt) == 32)
    );

    let without = Mock::answering();
    assert!(warns(
        &without.result(&plan),
        "no tokenizer was found for alias"
    ));
    plan.tokenizer = TokenizerSource::Server;
    let refused = Corpus::prepare(&plan, &without.server).err().unwrap();
    assert!(refused.to_string().contains("/tokenize can't be used"));
}

fn heads(prompts: &[String], words: usize) -> HashSet<Vec<&str>> {
    prompts
        .iter()
        .map(|prompt| prompt.split(' ').take(words).collect())
        .collect()
}

#[test]
fn no_prefix_is_shared_across_requests_warmups_or_points() {
    let (mock, mut plan) = (Mock::answering(), plan(16, 600));
    plan.warmups = 100;
    mock.run(&plan);
    plan.concurrency = Some(32);
    mock.run(&plan);
    plan.skip = 1400;
    mock.run(&plan);
    assert_eq!(heads(&mock.prompts(), 3).len(), 2100);
}

#[test]
fn the_seed_decides_prompts_and_lengths() {
    let (mock, mut plan) = (Mock::answering(), plan(1, 60));
    plan.prompts = Prompts::Random(Random::new(20, 10, 0.8));
    let mut run = |seed| {
        plan.seed = seed;
        mock.run(&plan);
        mock.bodies()
    };
    let (first, again, other) = (run(1), run(1), run(2));
    assert!(first == again && first.iter().all(|body| !other.contains(body)));
    let inputs: HashSet<_> = first
        .iter()
        .map(|body| prompt_of(body).split(' ').count())
        .collect();
    let outputs: HashSet<_> = first
        .iter()
        .map(|body| body["max_tokens"].as_u64().unwrap())
        .collect();
    assert_eq!((inputs, outputs), ((16..=20).collect(), (8..=10).collect()));
}

#[test]
fn prefixes_are_shared_when_asked_and_prompts_may_outgrow_the_pool() {
    let (mock, mut plan) = (Mock::answering(), plan(2, 60));
    let mut random = Random::new(10, 1, 1.0);
    random.prefix = 20;
    random.prefixes = 3;
    plan.prompts = Prompts::Random(random);
    mock.run(&plan);
    let prompts = mock.prompts();
    assert_eq!(
        [heads(&prompts, 20).len(), heads(&prompts, 22).len()],
        [3, 60]
    );

    (plan.prompts, plan.requests) = (Prompts::Random(Random::new(300_000, 1, 1.0)), 1);
    assert_eq!(mock.result(&plan)["total_input_tokens"], 300_000);
}

#[test]
fn extra_fields_replace_and_remove() {
    let (mock, mut plan) = (Mock::answering(), plan(1, 1));
    plan.adapters = vec!["a\"b".to_owned()];
    plan.extra_body =
        serde_json::from_value(json!({"temperature": 1, "ignore_eos": null, "k": [1]})).unwrap();
    mock.run(&plan);
    let mut body = mock.bodies().remove(0);
    body["prompt"].take();
    let expected = json!({"model": "a\"b", "temperature": 1, "k": [1], "max_tokens": 8, "prompt": null,
        "stream": true, "stream_options": {"include_usage": true}});
    assert_eq!(body, expected);
}
