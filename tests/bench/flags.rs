//! Every flag of `bench` does something, or says that it does not.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{bench, records, sim};
use crate::support::{wait_until, write};

const BASE: &str = "--model m --tokenizer words --num-prompts 2";
const RANDOM: &str = "--random-input-len 8 --random-output-len 2";
const CHAT: &str = "--random-input-len 8 --random-output-len 2 --backend openai-chat";
const TRACE: &str = "--dataset-path t.jsonl";

/// Each flag with a value, after the flags that it needs.
const TRIED: &[(&str, &[&str])] = &[
    (
        RANDOM,
        &[
            "--host a.invalid",
            "--port 1",
            "--backend openai-chat",
            "--endpoint /v1/chat/completions",
            "--model n",
            "--served-model-name n",
            "--api-key made-up-key",
            "--header x-team=a",
            "--profile",
            "--flush-cache",
            "--tokenizer server",
            "--dataset-name prefix_repetition",
            "--random-input-len 9",
            "--random-output-len 3",
            "--random-range-ratio 0",
            "--random-prefix-len 4",
            "--prompt-token-ids",
            "--seed 1",
            "--ignore-eos",
            "--extra-body {\"top_k\":1}",
            "--per-chunk-usage",
            "--temperature 1",
            "--top-p 0.5",
            "--top-k -1",
            "--min-p 0.1",
            "--frequency-penalty 1",
            "--presence-penalty 1",
            "--repetition-penalty 1",
            "--best-of 2",
            "--logprobs 1",
            "--lora-modules a",
            "--max-concurrency 1",
            "--num-prompts 1",
            "--num-warmups 1",
            "--duration 100",
            "--request-rate 500",
            "--burstiness 2",
            "--goodput ttft:1",
            "--attainment 0.5",
            "--out folder",
            "--name a",
            "--gpus 2",
            "--save-result",
            "--save-detailed",
            "--result-dir folder",
            "--result-filename r.json",
            "--metadata a=b",
            "--percentile-metrics ttft",
            "--metric-percentiles 75",
            "--tokenizer-mode slow",
            "--custom-tokenizer auto",
            "--gsp-prompts-per-group 1",
        ],
    ),
    (
        CHAT,
        &[
            "--use-legacy-max-tokens",
            "--image-count 1",
            "--image-resolution 8x8",
            "--turns 2",
        ],
    ),
    (
        "--random-output-len 2 --random-prefix-len 4",
        &["--random-prefix-count 9"],
    ),
    ("--random-output-len 2 --use-chat-template", &["--dsv4"]),
    (
        "--random-output-len 2 --tokenizer-mode deepseek_v4",
        &["--use-chat-template"],
    ),
    ("--random-output-len 2 --ignore-eos", &["--no-ignore-eos"]),
    (
        "--random-output-len 2 --max-concurrency 1",
        &["--num-warmups-mult 1"],
    ),
    (
        "--random-output-len 2 --max-concurrency 2 --goodput e2el:0",
        &["--find-concurrency"],
    ),
    (
        "--random-output-len 2 --request-rate 0.03 --num-prompts 1 --goodput e2el:0",
        &["--find-rate"],
    ),
    (
        TRACE,
        &[
            "--dataset-path p.txt",
            "--custom-output-len 3",
            "--output-len 3",
            "--no-self-timed",
            "--speed 0.001",
            "--timed-trace-sec-multiplier 0.1",
            "--timed-trace-chunk-hash-size 4",
        ],
    ),
    (
        "--dataset-path t.jsonl --max-concurrency 2",
        &["--self-timed"],
    ),
    (
        "--dataset-path t.jsonl --dataset-name custom",
        &["--skip-chat-template"],
    ),
];

/// Those whose effect needs a terminal, a slow server or a clock, and those of every trial here.
const SHOWN_ELSEWHERE: &str = "base-url json help disable-tqdm connect-timeout stall-timeout request-timeout \
    ready-check-timeout-sec threads think-time num-prompts-mult traces server-metrics";

/// All that a call did, without its times.
fn traces_of(flags: &str) -> Value {
    let dir = TempDir::new().unwrap();
    let record = dir.path().join("record.jsonl");
    let sim = sim(&format!("--record-bodies --record {}", record.display()));
    let row = |at: u32| json!({"timestamp": at, "input_length": 32, "output_length": 2, "hash_ids": [0, at]});
    write(dir.path(), "t.jsonl", format!("{}\n{}", row(1), row(2)));
    write(dir.path(), "p.txt", "a b");
    let ran = bench(dir.path(), &sim.url, &format!("{BASE} --json {flags}"));
    let first: Value = serde_json::from_str(ran.stdout.lines().next().unwrap_or("{}")).unwrap();
    let completed = first["completed"].as_u64().unwrap_or(0) as usize;
    wait_until("the requests are recorded", || {
        records(&record).len() >= completed
    });
    let requests = records(&record).into_iter().map(|mut seen| {
        seen["headers"]["host"].take();
        format!("{} {}", seen["headers"], seen["body"])
    });
    // These warnings come and go with the machine's load. The last is how a doubt's id ends.
    let passing = [
        "was the bottleneck",
        "came all at once",
        "reached only",
        "]. ",
    ];
    let is_steady = |line: &&str| !passing.iter().any(|words| line.contains(words));
    let said: Vec<_> = ran
        .stderr
        .lines()
        .filter(is_steady)
        .map(|line| line.replace(&sim.url, ""))
        .collect();
    json!({
        "said": said,
        "requests": requests.collect::<BTreeSet<_>>(),
        "keys": first.as_object().unwrap().keys().collect::<Vec<_>>(),
        "has_goodput": first["request_goodput:"].is_number(),
        "warmups": first["infersweep"]["requests"]["warmups"],
    })
}

#[test]
fn every_flag_changes_what_happens_or_is_named() {
    let mut walked: BTreeSet<_> = SHOWN_ELSEWHERE.split_whitespace().collect();
    for (needed, flags) in TRIED {
        let without = traces_of(needed);
        assert_eq!(traces_of(needed), without, "two equal calls differ");
        for flag in *flags {
            assert_ne!(traces_of(&format!("{needed} {flag}")), without, "{flag}");
            walked.insert(&flag.split(' ').next().unwrap()[2..]);
        }
    }
    let (dir, sim) = (TempDir::new().unwrap(), sim(""));
    let command = infersweep_cli::command_line();
    for arg in command.find_subcommand("bench").unwrap().get_arguments() {
        let name = arg.get_long().unwrap();
        if !walked.contains(name) {
            let values = match name {
                "start-between" => "0 1",
                _ if arg.get_action().takes_values() => "1",
                _ => "",
            };
            let ran = bench(
                dir.path(),
                &sim.url,
                &format!("{BASE} {RANDOM} --{name} {values}"),
            );
            let answers = ["has no effect", "is not supported", "needs --traces"];
            let is_named = answers
                .iter()
                .any(|answer| ran.stderr.contains(&format!("--{name} {answer}")));
            assert!(is_named, "--{name} is silent: add it to TRIED");
        }
    }
}

#[test]
fn a_request_fails_at_its_time_limit() {
    let (dir, sim) = (TempDir::new().unwrap(), sim("--ttft-ms 600000"));
    let flags = format!("{BASE} {RANDOM} --request-timeout 0.1");
    bench(dir.path(), &sim.url, &flags)
        .exits(1)
        .says("no complete reply in 100ms");
}

#[test]
fn commands_of_vllm_and_sglang_run_as_they_are_pasted() {
    let (dir, sim) = (TempDir::new().unwrap(), sim(""));
    for flags in [
        "--num-prompt 2 --random-input 16 --random-output 4 --trust_remote_code",
        "--num_prompts 2 --input-len=16 --output_len 4 --label a --ready-check-timeout-sec 60",
        "--backend sglang-oai --dataset-name generated-shared-prefix --gsp-num-groups 1 \
         --gsp-prompts-per-group 2 --gsp-system-prompt-len 6 --gsp-question-len 10 --gsp-output-len 4",
    ] {
        let flags = format!("--model m --tokenizer words --json {flags}");
        let result = bench(dir.path(), &sim.url, &flags).exits(0).json();
        assert_eq!(
            json!([result["input_lens"], result["output_lens"]]),
            json!([[16, 16], [4, 4]]),
            "{flags}"
        );
    }
}

#[test]
fn several_rates_get_a_file_each_and_the_search_ends_at_its_limit() {
    let (dir, sim) = (TempDir::new().unwrap(), sim(""));
    let flags = format!("{BASE} {RANDOM} --request-rate 50,100 --result-filename r.json");
    bench(dir.path(), &sim.url, &flags).exits(0).says("asked/s");
    assert!(
        dir.path().join("r_rate50.json").exists() && dir.path().join("r_rate100.json").exists()
    );
    let flags = format!(
        "{BASE} {RANDOM} --num-prompts 1 --find-rate --request-rate 3 --goodput ttft:60s e2el:90000ms"
    );
    bench(dir.path(), &sim.url, &flags)
        .exits(0)
        .says("within the limits: 3 (the limit of the search)");
}

#[test]
fn a_flag_overrules_a_row_and_is_named_if_the_extra_body_overrules_it() {
    for (flag, in_row) in [("--no-ignore-eos", true), ("--ignore-eos", false)] {
        let dir = TempDir::new().unwrap();
        let record = dir.path().join("record.jsonl");
        let sim = sim(&format!("--record-bodies --record {}", record.display()));
        let row = json!({"prompt": "a", "output_tokens": 2, "ignore_eos": in_row});
        write(dir.path(), "p.jsonl", row.to_string());
        let both = r#"--lora-modules a --extra-body {"model":"m"}"#;
        let flags = format!("{BASE} --dataset-path p.jsonl {flag} {both}");
        bench(dir.path(), &sim.url, &flags)
            .exits(0)
            .says("--lora-modules has no effect");
        wait_until("both requests are recorded", || records(&record).len() == 2);
        let body = records(&record)[0]["body"].to_string();
        assert_eq!(body.contains("ignore_eos"), !in_row, "{body}");
        assert!(!body.contains("false"), "{body}");
    }
}

#[test]
fn a_duration_may_cut_a_timed_file_short() {
    let (dir, sim) = (TempDir::new().unwrap(), sim("--ttft-ms 1 --itl-ms 1"));
    let row = |at| json!({"timestamp": at, "input_length": 8, "output_length": 2}).to_string();
    write(dir.path(), "t.jsonl", [0, 50, 600_000].map(row).join("\n"));
    let flags = format!("--model m --tokenizer words {TRACE} --duration 60 --json");
    let result = bench(dir.path(), &sim.url, &flags).exits(0).json();
    assert_eq!(result["completed"], 2);
}
