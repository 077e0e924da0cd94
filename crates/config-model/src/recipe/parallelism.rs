//! What a role's flags say about its sizes, in each engine's spellings.

use super::{Arg, Args, EngineType, Recipe, Role};

/// A value that a role's flags set, or the engine's default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting<'a, T> {
    /// The value.
    pub value: T,
    /// The key under the role's `args` that sets it. `None` is the default.
    pub key: Option<&'a str>,
}

/// A worker's parallel sizes, with the meanings that they have in a master config.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parallelism<'a> {
    /// The GPUs of a pipeline stage. Data-parallel ranks are inside it, so for vLLM this is
    /// `tensor-parallel-size` × `data-parallel-size`.
    pub tp: Setting<'a, u32>,
    /// The data-parallel ranks inside `tp`.
    pub dp: Setting<'a, u32>,
    /// Expert parallelism. vLLM and ATOM only switch it on, across all of `tp`.
    pub ep: Setting<'a, u32>,
    /// Pipeline stages.
    pub pp: Setting<'a, u32>,
    /// Decode context parallelism, which takes no GPUs of its own.
    pub dcp: Setting<'a, u32>,
    /// Prefill context parallelism.
    pub pcp: Setting<'a, u32>,
    /// Whether attention is data-parallel.
    pub dp_attention: Setting<'a, bool>,
}

impl Parallelism<'_> {
    /// The GPUs that the engine will ask for.
    pub fn gpus(&self) -> u32 {
        let stage = self.tp.value.saturating_mul(self.pcp.value);
        stage.saturating_mul(self.pp.value)
    }
}

const TP: &[&str] = &["tensor-parallel-size", "tp-size", "tp"];
const DP: &[&str] = &["data-parallel-size", "dp-size", "dp"];
const PP: &[&str] = &["pipeline-parallel-size", "pp-size", "pp"];
const EP: &[&str] = &[
    "expert-parallel-size",
    "moe-expert-parallel-size",
    "ep-size",
    "ep",
];
const DCP: &[&str] = &["decode-context-parallel-size", "dcp-size", "dcp"];
const PCP: &[&str] = &["prefill-context-parallel-size", "pcp-size", "pcp"];
const DP_ATTENTION: &[&str] = &["enable-dp-attention", "enable-attention-dp"];

fn size<'a>(args: &'a Args, names: &[&str]) -> Setting<'a, u32> {
    let arg = args.find(names);
    Setting {
        value: arg.and_then(Arg::number).unwrap_or(1),
        key: arg.map(|arg| arg.key),
    }
}

/// vLLM's `8k` is 8,000 and its `8K` is 8,192.
fn with_suffix(text: &str) -> Option<u32> {
    let units = [('k', 1e3), ('K', 1024.0), ('m', 1e6), ('M', 1_048_576.0)];
    let scaled =
        |(unit, size): (char, f64)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * size);
    units
        .into_iter()
        .find_map(scaled)
        .map(|tokens| tokens as u32)
}

fn switch<'a>(args: &'a Args, names: &[&str]) -> Setting<'a, bool> {
    let arg = args.find(names);
    Setting {
        value: arg.and_then(Arg::switch).unwrap_or(false),
        key: arg.map(|arg| arg.key),
    }
}

impl Recipe {
    /// The parallel sizes of a role's workers. `None` if it has no workers, or if its engine's flags
    /// don't tell.
    pub fn parallelism(&self, role: Role) -> Option<Parallelism<'_>> {
        let args = &self.role(role)?.args;
        let mut sizes = Parallelism {
            tp: size(args, TP),
            dp: size(args, DP),
            ep: size(args, EP),
            pp: size(args, PP),
            dcp: size(args, DCP),
            pcp: size(args, PCP),
            dp_attention: switch(args, DP_ATTENTION),
        };
        // SGLang's attention splits a prompt among some of its `tp` ranks.
        let inside = size(args, &["attn-cp-size", "attention-context-parallel-size"]);
        if self.engine_of(role).kind == EngineType::Sglang
            && inside.value > 1
            && sizes.tp.value.is_multiple_of(inside.value)
        {
            sizes.tp.value /= inside.value;
            sizes.pcp = inside;
        }
        let across_dp = Setting {
            value: sizes.tp.value.saturating_mul(sizes.dp.value),
            key: sizes.tp.key.or(sizes.dp.key),
        };
        let experts_across = |tp: u32| {
            let on = switch(args, &["enable-expert-parallel"]);
            Setting {
                value: if on.value { tp } else { 1 },
                key: on.key,
            }
        };
        match self.engine_of(role).kind {
            // Without DP attention, SGLang's data parallelism is whole replicas.
            EngineType::Sglang if !sizes.dp_attention.value => sizes.tp = across_dp,
            EngineType::Sglang => {}
            EngineType::Trtllm if sizes.dp_attention.value => sizes.dp = sizes.tp,
            EngineType::Trtllm => {}
            EngineType::Vllm => {
                sizes.tp = across_dp;
                sizes.ep = experts_across(across_dp.value);
                sizes.dp_attention = Setting {
                    value: sizes.dp.value > 1,
                    key: sizes.dp.key,
                };
            }
            EngineType::Atom => {
                sizes.tp.value = self.gpus_per_worker(role);
                sizes.ep = experts_across(sizes.tp.value);
            }
            _ => return None,
        }
        Some(sizes)
    }

    /// The longest prompt plus output that a role's workers take, if its flags limit it.
    pub fn context_length(&self, role: Role) -> Option<Setting<'_, u32>> {
        let names = ["context-length", "max-model-len", "max-seq-len"];
        let arg = self.role(role)?.args.find(&names)?;
        Some(Setting {
            value: arg.number().or_else(|| with_suffix(&arg.text()))?,
            key: Some(arg.key),
        })
    }

    /// The tokens that a role's workers send in one event.
    pub fn stream_interval(&self, role: Role) -> Option<u32> {
        self.role(role)?.args.find(&["stream-interval"])?.number()
    }

    /// Whether a role's flags switch the prefix cache off.
    pub fn disables_prefix_cache(&self, role: Role) -> bool {
        self.role(role).is_some_and(|spec| {
            let reuse = spec.args.find(&["kv-cache-config"]);
            switch(
                &spec.args,
                &["disable-radix-cache", "no-enable-prefix-caching"],
            )
            .value
                || reuse.is_some_and(|arg| arg.value["enable_block_reuse"] == false)
        })
    }

    /// The `served-model-name` flag that the workers get, and the role that sets it.
    pub fn served_model_flag(&self) -> Option<(Role, Arg<'_>)> {
        [Role::Prefill, Role::Agg, Role::Decode]
            .into_iter()
            .filter(|&role| self.engine_of(role).kind != EngineType::Trtllm)
            .find_map(|role| {
                let args = &self.roles.get(role)?.args;
                Some((role, args.find(&["served-model-name"])?))
            })
    }
}
