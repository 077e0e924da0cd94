//! Flags of other clients that need nothing here, or are refused with what to use instead.

use anyhow::{Result, bail};
use clap::{Arg, ArgAction};

use crate::typed::{Typed, has_no_effect};

/// Flags of InferenceX's client, `vllm bench serve` and SGLang's `bench_serving` that change no
/// figure, with the reason.
const WITHOUT_EFFECT: &[(&str, &str)] = &[
    ("trust-remote-code", "no tokenizer's own code is run"),
    ("reuse-http-connections", "connections are always kept"),
    (
        "random-num-workers gsp-fast-prepare",
        "random prompts need no preparation",
    ),
    ("rust-client", "this client is always native"),
    ("no-stream", "a prompt file is read whole"),
    (
        "enable-multimodal-chat custom-ensure-client-side-data",
        "images always go inside chat messages",
    ),
    ("random-mm-limit-mm-per-prompt", "--image-count is exact"),
    ("request-id-prefix", "requests carry no id"),
    ("cache-report", "cached tokens are always in the result"),
    (
        "steady-state-concurrency-ratio",
        "the steady state is always in the result",
    ),
    (
        "pd-separated",
        "a disaggregated server is measured like any other",
    ),
    (
        "plot-timeline timeline-itl-thresholds plot-dataset-stats plot-throughput",
        "--out DIR writes a report with plots",
    ),
];

/// Those that would make another measurement, with the advice.
const REFUSED: &[(&str, &str)] = &[
    (
        "slo",
        "use --goodput for limits on each request, or --out DIR and then `infersweep report DIR --slo`",
    ),
    (
        "use-beam-search disable-stream",
        "only streamed replies can be timed; leave it out",
    ),
    (
        "sonnet-input-len sonnet-output-len sonnet-prefix-len",
        "use --random-input-len, --random-output-len and --random-prefix-len",
    ),
    (
        "hf-subset hf-split hf-name bfcl-categories blazedit-min-distance blazedit-max-distance \
         spec-bench-category speed-bench-category speed-bench-dataset-subset mooncake-workload \
         sharegpt-context-len dataset-offset prompt-suffix",
        "save the rows that you want as JSON lines, and give --dataset-path",
    ),
    (
        "timed-trace-label-timestamp timed-trace-label-input-length timed-trace-label-output-length \
         timed-trace-label-hash-ids",
        "name the columns timestamp, input_length, output_length and hash_ids",
    ),
    ("mooncake-slowdown-factor", "give its inverse as --speed"),
    (
        "mooncake-num-rounds",
        "--turns plays conversations of random prompts or of a file's text",
    ),
    (
        "no-oversample",
        "give a --num-prompts of at most the file's rows; a repeat gets a warning",
    ),
    (
        "disable-shuffle gsp-ordered",
        "rows of `prompt` or `messages` keep their order, and --seed fixes that of all others",
    ),
    (
        "ramp-up-strategy ramp-up-start-rps ramp-up-end-rps",
        "give several rates, as in --request-rate 1,2,4, or --find-rate",
    ),
    (
        "probe-request-rate",
        "run a second bench beside this one, with --random-output-len 1",
    ),
    (
        "lora-assignment lora-request-distribution lora-zipf-alpha gsp-group-distribution gsp-zipf-alpha",
        "adapters and prefixes are drawn evenly at random; leave it out",
    ),
    ("gsp-send-routing-key", "--header sends a fixed header"),
    (
        "chat-template-kwargs",
        r#"use --backend openai-chat with --extra-body '{"chat_template_kwargs": {...}}'"#,
    ),
    (
        "return-logprob top-logprobs-num token-ids-logprob logprob-start-len return-routed-experts fake-prefill",
        "use --logprobs, or give the fields in --extra-body",
    ),
    (
        "skip-tokenizer-init",
        "use --tokenizer words or --tokenizer server",
    ),
    ("insecure", "name the server's certificate in SSL_CERT_FILE"),
    (
        "append-result",
        "--json prints a line for each point, which you can append to a file",
    ),
    (
        "print-requests",
        "--save-detailed keeps every request's times and text",
    ),
    (
        "random-mm-num-mm-items-range-ratio random-mm-bucket-config random-image-count image-format image-content",
        "images are PNG files of noise, of one --image-count and one --image-resolution",
    ),
    (
        "random-batch-size no-reranker random-mm-video-encode-fps asr-max-audio-len-sec asr-min-audio-len-sec",
        "only text and images in, and text out, are measured; leave it out",
    ),
    (
        "profile-activities profile-start-step profile-steps profile-num-steps profile-stages profile-by-stage \
         profile-output-dir profile-prefix profile-prefill-url profile-decode-url",
        "use --profile, or post the settings to /start_profile yourself",
    ),
    ("admin-api-key", "give the key as --api-key"),
    (
        "flush-cache-timeout",
        "--flush-cache asks once before each point; leave it out",
    ),
];

fn each_flag(
    table: &[(&'static str, &'static str)],
) -> impl Iterator<Item = (&'static str, &'static str)> {
    let flags = |&(flags, text): &(&'static str, &'static str)| {
        flags.split_whitespace().map(move |flag| (flag, text))
    };
    table.iter().flat_map(flags)
}

/// The flags above, which `--help` leaves out.
pub(super) fn hidden_flags() -> impl Iterator<Item = Arg> {
    let hidden = |(flag, _): (&'static str, &str)| {
        let arg = Arg::new(flag).long(flag).hide(true).action(ArgAction::Set);
        arg.num_args(0..).allow_negative_numbers(true)
    };
    each_flag(WITHOUT_EFFECT)
        .chain(each_flag(REFUSED))
        .map(hidden)
}

/// Refuses what is not supported, and says what has no effect.
pub(super) fn check(typed: &Typed) -> Result<()> {
    if let Some((flag, advice)) = each_flag(REFUSED).find(|(flag, _)| typed.has(flag)) {
        bail!("--{flag} is not supported: {advice}");
    }
    for (flag, reason) in each_flag(WITHOUT_EFFECT).filter(|(flag, _)| typed.has(flag)) {
        has_no_effect(flag, reason);
    }
    Ok(())
}

/// Lets a flag be spelt with underscores, as vLLM does.
pub(super) fn with_underscores(arg: Arg) -> Arg {
    let names = arg
        .get_long()
        .into_iter()
        .chain(arg.get_all_aliases().unwrap_or_default());
    // clap keeps its names for as long as the program runs.
    let respell = |name: &str| -> &'static str { name.replace('-', "_").leak() };
    let aliases: Vec<_> = names
        .filter(|name| name.contains('-'))
        .map(respell)
        .collect();
    arg.aliases(aliases)
}
