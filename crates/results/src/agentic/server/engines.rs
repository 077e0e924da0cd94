//! Each engine's own names for its cache and queue figures.

use indexmap::IndexMap;
use infersweep_source::Loose;
use serde_json::{Value, json};

use super::series::{Metric, ServerMetrics, label};

/// Fills in `summary`. A figure that the engine doesn't give stays as it is.
pub(super) fn read(metrics: &ServerMetrics, framework: &str, summary: &mut Value) {
    let mut out = Summary(summary);
    let engine = if metrics.has("atom:") || metrics.has("atom_") {
        atom(metrics, &mut out);
        Some("atom")
    } else if metrics.has("sglang:") {
        sglang(metrics, &mut out);
        Some("sglang")
    } else if metrics.has("vllm:") {
        vllm(metrics, &mut out);
        Some("vllm")
    } else {
        None
    };
    let adapter = if metrics.has("dynamo_") || framework.starts_with("dynamo") {
        dynamo(metrics, &mut out);
        if engine != Some("vllm") {
            // Prefill and decode workers each count a prompt, which would dilute their rate.
            out.set(
                "cache",
                "overall_cache_hit_rate",
                out.0["cache"]["frontend_cache_hit_rate"].number(),
            );
        }
        format!("dynamo-{}", engine.unwrap_or("vllm"))
    } else {
        engine.unwrap_or("none").to_owned()
    };
    queue(metrics, &mut out);
    summary["adapter"] = adapter.into();
}

struct Summary<'a>(&'a mut Value);

impl Summary<'_> {
    fn set(&mut self, group: &str, name: &str, figure: Option<f64>) {
        if let Some(figure) = figure {
            self.0[group][name] = figure.into();
        }
    }

    fn set_if_absent(&mut self, group: &str, name: &str, figure: Option<f64>) {
        if self.0[group][name].is_null() {
            self.set(group, name, figure);
        }
    }

    fn tokens(&mut self, prompt: &Metric, generation: &Metric) {
        self.set("tokens", "prompt_total", prompt.total().map(f64::round));
        self.set(
            "tokens",
            "generation_total",
            generation.total().map(f64::round),
        );
    }

    fn hit_rates(&mut self, gpu: Option<f64>, external: Option<f64>, overall: Option<f64>) {
        for (tier, rate) in [
            ("gpu", gpu),
            ("cpu", external),
            ("external", external),
            ("overall", overall),
        ] {
            self.set("cache", &format!("{tier}_cache_hit_rate"), rate);
        }
    }

    /// Returns the hit rate.
    fn counters(&mut self, cache: &str, hits: Option<f64>, queries: Option<f64>) -> Option<f64> {
        self.set("cache", &format!("{cache}_hits"), hits);
        self.set("cache", &format!("{cache}_queries"), queries);
        share(hits, queries)
    }

    fn prompt_sources(
        &mut self,
        [gpu, external, computed]: [Option<f64>; 3],
        raw: &IndexMap<String, f64>,
    ) {
        self.0["tokens"]["prompt_by_source"] = json!({
            "gpu_cache_hit": gpu, "cpu_or_external_cache_hit": external, "computed": computed, "raw": raw,
        });
    }
}

fn share(part: Option<f64>, whole: Option<f64>) -> Option<f64> {
    Some(part? / whole.filter(|whole| *whole > 0.0)?)
}

/// Some gauges run to 1 and some to 100.
fn fraction(gauge: Option<f64>) -> Option<f64> {
    gauge.map(|gauge| if gauge > 1.5 { gauge / 100.0 } else { gauge })
}

const VLLM_USAGE: [&str; 2] = ["vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc"];
const VLLM_CPU_USAGE: [&str; 2] = [
    "vllm:kv_offload_cpu_cache_usage_perc",
    "vllm:cpu_kv_cache_usage_perc",
];

fn vllm(metrics: &ServerMetrics, out: &mut Summary) {
    let get = |name: &str| metrics.get(&format!("vllm:{name}"));
    out.tokens(&get("prompt_tokens"), &get("generation_tokens"));
    let [gpu, external] = ["prefix_cache", "external_prefix_cache"].map(|cache| {
        out.counters(
            cache,
            get(&format!("{cache}_hits")).total(),
            get(&format!("{cache}_queries")).total(),
        )
    });
    out.hit_rates(gpu, external, gpu);
    let sources = get("prompt_tokens_by_source").totals_by("source");
    let all = sources.values().sum::<f64>();
    if all > 0.0 {
        let parts = ["local_cache_hit", "external_kv_transfer", "local_compute"]
            .map(|key| sources.get(key).copied());
        let cached = parts[0].unwrap_or(0.0) + parts[1].unwrap_or(0.0);
        out.hit_rates(
            share(parts[0], Some(all)),
            share(parts[1], Some(all)),
            Some(cached / all),
        );
        out.prompt_sources(parts, &sources);
    }
    out.set(
        "kv_cache",
        "gpu_usage_pct",
        fraction(metrics.any_of(&VLLM_USAGE).peak()),
    );
    out.set(
        "kv_cache",
        "cpu_usage_pct",
        fraction(metrics.any_of(&VLLM_CPU_USAGE).peak()),
    );
    for (way, verb) in [("gpu_to_cpu", "store"), ("cpu_to_gpu", "load")] {
        let [bytes, time] = ["bytes", "time"].map(|what| {
            let newer = get(&format!("kv_offload_{verb}_{what}")).total();
            newer.or_else(|| get(&format!("kv_offload_{what}_{way}")).total())
        });
        out.set("kv_offload", &format!("bytes_{way}"), bytes);
        out.set("kv_offload", &format!("time_{way}"), time);
        out.set(
            "kv_offload",
            &format!("bandwidth_{way}_bytes_per_second"),
            share(bytes, time),
        );
    }
    out.0["sources"] = vllm_workers(metrics);
}

fn vllm_workers(metrics: &ServerMetrics) -> Value {
    let names = [
        "prompt_tokens",
        "generation_tokens",
        "prefix_cache_hits",
        "prefix_cache_queries",
    ];
    let counters = names.map(|name| metrics.get(&format!("vllm:{name}")).split(worker));
    let usage = metrics.any_of(&VLLM_USAGE).split(worker);
    let ids: std::collections::BTreeSet<_> = counters
        .iter()
        .chain([&usage])
        .flat_map(IndexMap::keys)
        .collect();
    let describe = |id: &String| {
        let [prompt, generation, hits, queries] =
            counters.each_ref().map(|parts| parts.get(id)?.total());
        json!({
            "id": id, "role": id.split('|').next(), "prompt_tokens": prompt,
            "generation_tokens": generation, "prefix_cache_hit_rate": share(hits, queries),
            "gpu_kv_cache_usage_pct": fraction(usage.get(id).and_then(Metric::peak)),
        })
    };
    ids.into_iter().map(describe).collect()
}

/// `role|endpoint|label=value…`
fn worker(series: &infersweep_measurement::Series) -> Option<String> {
    let label = |name: &str| label(series, name);
    let role = match label("dynamo_component")
        .or_else(|| label("component"))
        .as_deref()
    {
        Some("prefill") => "prefill",
        Some("backend" | "decode") => "decode",
        Some("frontend" | "router") => "router",
        _ => "combined",
    };
    let labels =
        ["worker_id", "dp_rank", "engine"].map(|name| Some(format!("{name}={}", label(name)?)));
    let parts = [Some(role.to_owned()), series.endpoint_url.clone()]
        .into_iter()
        .chain(labels);
    Some(parts.flatten().collect::<Vec<_>>().join("|"))
}

fn sglang(metrics: &ServerMetrics, out: &mut Summary) {
    let get = |name: &str| metrics.get(&format!("sglang:{name}"));
    out.tokens(&get("prompt_tokens"), &get("generation_tokens"));
    let (prompt, cached) = (
        get("prompt_tokens").total(),
        get("cached_tokens").totals_by("cache_source"),
    );
    let [device, host] = ["device", "host"].map(|tier| cached.get(tier).copied());
    let overall =
        share(get("cached_tokens").total(), prompt).or(fraction(get("cache_hit_rate").mean()));
    out.hit_rates(share(device, prompt), share(host, prompt), overall);
    let computed = get("realtime_tokens")
        .totals_by("mode")
        .get("prefill_compute")
        .copied();
    out.prompt_sources([device, host, computed], &cached);
    out.0["cache"]["cached_tokens_by_source"] = json!(cached);
    let [used, total] =
        ["used", "total"].map(|what| get(&format!("hicache_host_{what}_tokens")).peak());
    out.set(
        "kv_cache",
        "gpu_usage_pct",
        fraction(get("token_usage").peak()),
    );
    out.set(
        "kv_cache",
        "gpu_total_tokens",
        get("max_total_num_tokens").total().map(f64::round),
    );
    out.set("kv_cache", "cpu_usage_pct", share(used, total));
    out.set("kv_cache", "cpu_used_tokens", used);
    out.set("kv_cache", "cpu_total_tokens", total);
}

fn atom(metrics: &ServerMetrics, out: &mut Summary) {
    // ATOM's router turns the colon into an underscore.
    let get = |name: &str| metrics.any_of(&[&format!("atom:{name}"), &format!("atom_{name}")]);
    out.tokens(&get("prompt_tokens"), &get("generation_tokens"));
    let asked = get("prefix_cache_full_tokens").total();
    let own = out.counters(
        "prefix_cache",
        get("prefix_cache_cached_tokens").total(),
        asked,
    );
    let external = out.counters(
        "external_prefix_cache",
        get("lmcache_loaded_tokens").total(),
        asked,
    );
    // Tokens loaded from LMCache are already among the cached ones.
    out.hit_rates(own, external, own);
    out.set(
        "kv_cache",
        "gpu_usage_pct",
        fraction(get("kv_cache_usage_ratio").peak()),
    );
}

fn dynamo(metrics: &ServerMetrics, out: &mut Summary) {
    let get = |name: &str| metrics.get(&format!("dynamo_{name}"));
    // The frontend sees a prompt once, where prefill and decode workers each count it.
    let input = get("frontend_input_sequence_tokens");
    out.tokens(&input, &get("frontend_output_tokens"));
    let cached = get("frontend_cached_tokens").total();
    let at_frontend = share(cached, input.total());
    let shared = fraction(get("component_router_shared_cache_hit_rate").mean());
    out.set("cache", "frontend_cache_hit_rate", at_frontend);
    out.set(
        "cache",
        "router_kv_hit_rate",
        fraction(get("component_router_kv_hit_rate").mean()),
    );
    out.set("cache", "router_shared_cache_hit_rate", shared);
    out.set("cache", "frontend_cached_tokens", cached);
    out.set("cache", "frontend_input_tokens", input.total());
    out.set_if_absent("cache", "overall_cache_hit_rate", at_frontend.or(shared));
    out.set_if_absent(
        "kv_cache",
        "gpu_usage_pct",
        fraction(get("component_gpu_cache_usage_percent").peak()),
    );
}

fn queue(metrics: &ServerMetrics, out: &mut Summary) {
    let waiting = [
        "vllm:num_requests_waiting",
        "sglang:num_queue_reqs",
        "dynamo_frontend_queued_requests",
    ];
    let running = [
        "vllm:num_requests_running",
        "sglang:num_running_reqs",
        "dynamo_frontend_inflight_requests",
    ];
    for (state, names) in [("waiting", waiting), ("running", running)] {
        let gauge = metrics.any_of(&names);
        out.set("queue", &format!("mean_{state}"), gauge.summed_mean());
        out.set("queue", &format!("max_{state}_per_worker"), gauge.peak());
    }
}
