//! The one list of what is known about a point. Tables, the CSV, plots, `compare` and SLOs all read it.

use infersweep_measurement::{Noise, Noises};
use serde::Serialize;

/// Something that is measured or worked out for each point.
#[derive(Debug)]
pub(crate) struct Quantity {
    /// Its field in a record. A distribution's fields start with a statistic, as in `p99_ttft`.
    pub name: &'static str,
    /// Its heading in a table.
    pub heading: &'static str,
    /// Its name in a sentence.
    pub title: &'static str,
    /// Its unit on a plot.
    pub axis: &'static str,
    pub scale: Scale,
    pub better: Better,
    pub source: Source,
    pub shown: Shown,
    /// Whether it gets a plot against interactivity.
    pub plotted: bool,
    /// Whether `compare` judges it besides throughput.
    pub compared: bool,
    /// Its noise within a run, where the client gives one.
    pub noise: fn(&Noises) -> Option<Noise>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scale {
    Plain,
    Seconds,
    /// From 0 to 1, and shown as a percentage.
    Share,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Better {
    More,
    Less,
}

/// Where a figure comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    /// The field of its name, at the top of a record or under the `infersweep` key.
    Field,
    /// The same, but the record of a replay has it at this JSON pointer.
    FieldOr(&'static str),
    /// The same, if the power samples were valid.
    Power,
    /// A field for each statistic. A replay has them under the first of these names that is in
    /// `request_metrics.latency`.
    Distribution(&'static [&'static str]),
    /// Throughput and the price of the GPUs.
    Price,
    /// Throughput and the power provisioned for the GPUs.
    ProvisionedPower,
}

/// Which tables have a column for it. The CSV and the JSON have every one.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Shown {
    Everywhere,
    /// In place of throughput per GPU, where the number of GPUs is unknown.
    WithoutGpus,
    OnThePage,
    InDataOnly,
}

/// In the order of the CSV's columns, so a new one goes at the end.
pub(crate) const QUANTITIES: &[&Quantity] = &[
    &THROUGHPUT,
    &INPUT_THROUGHPUT,
    &OUTPUT_THROUGHPUT,
    &INTERACTIVITY,
    &E2E_INTERACTIVITY,
    &TTFT,
    &LATENCY,
    &CACHE_HITS,
    &CACHE_CEILING,
    &COST,
    &PER_MEGAWATT,
    &ENERGY,
    &TOTAL_THROUGHPUT,
    &REQUEST_RATE,
    &TPOT,
    &ITL,
    &GOODPUT,
    &GOOD_SHARE,
    &POWER,
    &OUTPUT_ENERGY,
];

/// What a quantity is like unless its entry says otherwise.
const USUAL: Quantity = Quantity {
    name: "",
    heading: "",
    title: "",
    axis: "",
    scale: Scale::Plain,
    better: Better::More,
    source: Source::Field,
    shown: Shown::InDataOnly,
    plotted: false,
    compared: false,
    noise: |_| None,
};

const TIME: Quantity = Quantity {
    scale: Scale::Seconds,
    better: Better::Less,
    ..USUAL
};

pub(crate) const THROUGHPUT: Quantity = Quantity {
    name: "tput_per_gpu",
    heading: "tok/s/GPU",
    title: "throughput",
    axis: "tokens/s per GPU, in and out",
    source: Source::FieldOr("/request_metrics/throughput/per_gpu/total_tput_tps"),
    noise: |noises| noises.throughput,
    shown: Shown::Everywhere,
    ..USUAL
};

pub(crate) const INPUT_THROUGHPUT: Quantity = Quantity {
    name: "input_tput_per_gpu",
    heading: "In tok/s/GPU",
    title: "input throughput",
    axis: "input tokens/s per prefill GPU",
    source: Source::FieldOr("/request_metrics/throughput/per_gpu/input_tput_tps"),
    ..USUAL
};

pub(crate) const OUTPUT_THROUGHPUT: Quantity = Quantity {
    name: "output_tput_per_gpu",
    heading: "Out tok/s/GPU",
    title: "output throughput",
    axis: "output tokens/s per decode GPU",
    source: Source::FieldOr("/request_metrics/throughput/per_gpu/output_tput_tps"),
    ..USUAL
};

pub(crate) const INTERACTIVITY: Quantity = Quantity {
    name: "intvty",
    heading: "tok/s/user",
    title: "interactivity",
    axis: "tokens/s per user",
    source: Source::Distribution(&["full_response_intvty", "intvty"]),
    compared: true,
    noise: |noises| noises.interactivity,
    shown: Shown::Everywhere,
    ..USUAL
};

pub(crate) const E2E_INTERACTIVITY: Quantity = Quantity {
    name: "e2e_norm_intvty",
    heading: "E2E tok/s/user",
    title: "end-to-end interactivity",
    axis: "tokens/s per user with the wait for the first",
    source: Source::Distribution(&["e2e_norm_intvty"]),
    shown: Shown::OnThePage,
    ..USUAL
};

pub(crate) const TTFT: Quantity = Quantity {
    name: "ttft",
    heading: "TTFT (s)",
    title: "TTFT",
    axis: "seconds to the first token",
    source: Source::Distribution(&["ttft"]),
    shown: Shown::Everywhere,
    ..TIME
};

pub(crate) const LATENCY: Quantity = Quantity {
    name: "e2el",
    heading: "Latency (s)",
    title: "latency",
    axis: "seconds to the last token",
    source: Source::Distribution(&["e2el"]),
    compared: true,
    noise: |noises| noises.latency,
    shown: Shown::Everywhere,
    ..TIME
};

pub(crate) const CACHE_HITS: Quantity = Quantity {
    name: "cache_hit_rate",
    heading: "Cache hits",
    title: "cache hit rate",
    axis: "share of prompt tokens that were cached",
    scale: Scale::Share,
    source: Source::FieldOr("/server_metrics/cache/overall_cache_hit_rate"),
    shown: Shown::Everywhere,
    ..USUAL
};

pub(crate) const CACHE_CEILING: Quantity = Quantity {
    name: "theoretical_cache_hit_rate",
    heading: "Cache ceiling",
    title: "highest possible cache hit rate",
    axis: "share that an endless cache would have had",
    scale: Scale::Share,
    source: Source::FieldOr("/request_metrics/cache/theoretical_cache_hit_rate"),
    shown: Shown::OnThePage,
    ..USUAL
};

pub(crate) const COST: Quantity = Quantity {
    name: "usd_per_million_tokens",
    heading: "$/M tok",
    title: "cost",
    axis: "$ per million tokens, in and out",
    better: Better::Less,
    source: Source::Price,
    shown: Shown::OnThePage,
    plotted: true,
    ..USUAL
};

const PER_MEGAWATT: Quantity = Quantity {
    name: "tput_per_megawatt",
    heading: "tok/s/MW",
    title: "throughput per megawatt",
    axis: "tokens/s per provisioned MW, in and out",
    source: Source::ProvisionedPower,
    shown: Shown::OnThePage,
    plotted: true,
    ..USUAL
};

pub(crate) const ENERGY: Quantity = Quantity {
    name: "joules_per_total_token",
    heading: "J/token (in+out)",
    title: "measured energy",
    axis: "GPU joules per token, in and out",
    better: Better::Less,
    source: Source::Power,
    shown: Shown::Everywhere,
    plotted: true,
    ..USUAL
};

pub(crate) const TOTAL_THROUGHPUT: Quantity = Quantity {
    name: "total_token_throughput",
    heading: "Total tok/s",
    title: "total throughput",
    axis: "tokens/s of the whole server, in and out",
    source: Source::FieldOr("/request_metrics/throughput/total/tokens_per_second"),
    noise: |noises| noises.throughput,
    shown: Shown::WithoutGpus,
    ..USUAL
};

pub(crate) const REQUEST_RATE: Quantity = Quantity {
    name: "requests_per_s",
    heading: "Requests/s",
    title: "request rate",
    axis: "requests completed per second",
    source: Source::FieldOr("/infersweep/request_throughput"),
    shown: Shown::OnThePage,
    ..USUAL
};

pub(crate) const TPOT: Quantity = Quantity {
    name: "tpot",
    heading: "TPOT (s)",
    title: "TPOT",
    axis: "seconds per output token",
    source: Source::Distribution(&["full_response_itl", "tpot"]),
    ..TIME
};

pub(crate) const ITL: Quantity = Quantity {
    name: "itl",
    heading: "ITL (s)",
    title: "ITL",
    axis: "seconds between two events of a reply",
    source: Source::Distribution(&["itl"]),
    ..TIME
};

const GOODPUT: Quantity = Quantity {
    name: "request_goodput",
    heading: "Good requests/s",
    title: "goodput",
    axis: "requests per second within the goodput limits",
    source: Source::FieldOr("/infersweep/goodput/requests_per_second"),
    shown: Shown::Everywhere,
    ..USUAL
};

const GOOD_SHARE: Quantity = Quantity {
    name: "goodput_attainment",
    heading: "Good requests",
    title: "share of good requests",
    axis: "share of requests within the goodput limits",
    scale: Scale::Share,
    source: Source::FieldOr("/infersweep/goodput/attainment"),
    shown: Shown::Everywhere,
    ..USUAL
};

const POWER: Quantity = Quantity {
    name: "avg_power_w",
    heading: "W/GPU",
    title: "measured power",
    axis: "watts per GPU",
    better: Better::Less,
    source: Source::Power,
    ..USUAL
};

const OUTPUT_ENERGY: Quantity = Quantity {
    name: "joules_per_output_token",
    heading: "J/token (out)",
    title: "measured energy per output token",
    axis: "GPU joules per output token",
    better: Better::Less,
    source: Source::Power,
    ..USUAL
};
