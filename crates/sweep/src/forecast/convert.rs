//! Records and metrics in the terms of the model.

use infersweep_config_model::Size;
use infersweep_predict::{self as predict, Figures, Follows, Labels};
use infersweep_results::{Layout, Metric, Point, Pool, Prices, Setup};
use serde_json::Value;

use crate::job::is_paced;

/// The words that frameworks put around the name of their engine.
const FRONTENDS: [&str; 4] = ["dynamo", "disagg", "mori", "llmd"];

/// `None` for a replay of traces, or where the GPUs are unknown.
pub(crate) fn model_setup(setup: &Setup) -> Option<predict::Setup> {
    let (isl, osl) = setup.workload.lengths()?;
    let (decode, prefill) = match &setup.layout {
        Layout::Multi { prefill, decode } if decode.gpus > 0 => (decode, Some(prefill)),
        layout => (layout.pools().next()?, None),
    };
    let framework = setup.framework.to_lowercase();
    let engine = framework.split('-').find(|word| !FRONTENDS.contains(word));
    let mut labels = Labels::default();
    labels.model = setup.model_prefix.to_lowercase();
    labels.hardware = setup.hardware.trim_start_matches("cluster:").to_lowercase();
    labels.engine = engine.unwrap_or_default().to_owned();
    labels.precision = setup.precision.to_lowercase();
    labels.speculation = setup.spec_decoding.to_lowercase();
    labels.framework = framework;

    let mut converted = predict::Setup::new(labels, isl, osl, model_pool(decode));
    converted.prefill = prefill.map(model_pool);
    let params = setup.params.iter();
    converted.params = params
        .map(|(name, value)| (name.clone(), plain(value)))
        .collect();
    for (role, pool) in [("decode", Some(decode)), ("prefill", prefill)] {
        let rest = pool.and_then(rest_of_pool);
        converted
            .params
            .extend(rest.map(|rest| (format!("{role} pool"), rest)));
    }
    Some(converted)
}

fn model_pool(pool: &Pool) -> predict::Pool {
    let (sizes, workers) = (pool.sizes(), pool.workers.max(1));
    let mut converted = predict::Pool::new(workers, (pool.gpus / workers).max(1));
    // Some records give the width of data-parallel attention only as their EP.
    converted.ranks = match sizes.attn_dp {
        None if sizes.dp_attention => converted.width,
        _ => sizes.dp(),
    };
    converted.expert_parallel = sizes.ep > 1;
    converted
}

/// What the model's pool has no field for, if the pool has any such thing.
fn rest_of_pool(pool: &Pool) -> Option<String> {
    let sizes = pool.sizes();
    let is_modelled = |size| matches!(size, Size::Tp | Size::Ep | Size::AttnDp);
    let is_plain = (sizes.ep <= 1 || sizes.ep >= sizes.tp)
        && sizes
            .stated()
            .all(|(size, value)| value <= 1 || is_modelled(size));
    let hardware = pool.hardware.as_deref().unwrap_or_default();
    (!is_plain || !hardware.is_empty()).then(|| format!("{sizes}{hardware}"))
}

/// The value of a param as text, without the quotes of a string.
pub(super) fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Whether a set-up's prompts come from a file. Its lengths are then unknown, and so is its cost.
pub(crate) fn has_own_prompts(setup: &Setup) -> bool {
    matches!(setup.workload.lengths(), Some((0, _)))
}

/// A point's figures, whether or not they can be trusted. `None` if it lacks a main one, or is paced.
pub(crate) fn figures_of(point: &Point, further: &[Metric], prices: &Prices) -> Option<Figures> {
    let mut figures = Figures::new(point.throughput?, point.interactivity?);
    figures.further = further
        .iter()
        .map(|&metric| prices.figure(point, metric))
        .collect();
    (!is_paced(point)).then_some(figures)
}

/// Which of the model's figures a metric goes with.
pub(crate) fn follows(metric: Metric) -> Follows {
    let listed = [
        (Metric::TTFT, Follows::FirstToken),
        (Metric::TPOT, Follows::TokenTime),
        (Metric::ITL, Follows::TokenTime),
        (Metric::INTERACTIVITY, Follows::Interactivity),
        (Metric::E2E_INTERACTIVITY, Follows::EndToEndSpeed),
        (Metric::LATENCY, Follows::Latency),
        (Metric::TOTAL_THROUGHPUT, Follows::TotalThroughput),
        (Metric::REQUEST_RATE, Follows::TotalThroughput),
    ];
    match listed.iter().find(|(it, _)| metric.has_quantity_of(*it)) {
        Some((_, follows)) => *follows,
        None if metric.more_is_better() => Follows::Throughput,
        None => Follows::Cost,
    }
}
