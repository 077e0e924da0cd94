//! A set-up from the environment variables of InferenceX's workflows.

use std::cell::RefCell;

use super::{Component, Layout, Marks, Parallelism, Pool, Setup, Workload};
use crate::{Error, Result, fields};

/// Reads variables, and keeps every problem so that all are reported at once.
pub(crate) struct Variables<'a> {
    lookup: &'a dyn Fn(&str) -> Option<String>,
    problems: RefCell<Vec<String>>,
    unset: RefCell<Vec<String>>,
}

impl<'a> Variables<'a> {
    pub(crate) fn new(lookup: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self {
            lookup,
            problems: RefCell::default(),
            unset: RefCell::default(),
        }
    }

    /// Workflows pass an empty string for an input that was left out.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        (self.lookup)(name)
            .map(|value| value.trim().to_owned())
            .filter(|value| !value.is_empty())
    }

    pub(crate) fn require(&self, name: &str) -> String {
        (self.lookup)(name)
            .map(|value| value.trim().to_owned())
            .unwrap_or_else(|| {
                self.unset.borrow_mut().push(name.to_owned());
                String::new()
            })
    }

    pub(crate) fn refuse(&self, problem: impl Into<String>) {
        self.problems.borrow_mut().push(problem.into());
    }

    /// A whole number of at least `least`, required unless there is a `default`.
    pub(crate) fn count(&self, name: &str, least: u32, default: Option<u32>) -> u32 {
        let Some(text) = self.get(name) else {
            if default.is_none() {
                self.unset.borrow_mut().push(name.to_owned());
            }
            return default.unwrap_or(least);
        };
        text.parse()
            .ok()
            .filter(|count| *count >= least)
            .unwrap_or_else(|| {
                self.refuse(format!(
                    "{name} must be a whole number of at least {least}, not {text:?}"
                ));
                least
            })
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.get(name).is_some_and(|text| {
            fields::flag(&text).unwrap_or_else(|| {
                self.refuse(format!("{name} must be true or false, not {text:?}"));
                false
            })
        })
    }

    fn component(&self, name: &str, needs_version: bool) -> Option<Component> {
        let text = self.get(name).filter(|text| text != "null")?;
        let component = serde_json::from_str(&text)
            .ok()
            .filter(|component: &Component| {
                let version = component.version.as_ref();
                !component.name.is_empty()
                    && version.map_or(!needs_version, |text| !text.is_empty())
            });
        if component.is_none() {
            self.refuse(format!(
                r#"{name} must be JSON like {{"name":"…","version":"…"}}, not {text}"#
            ));
        }
        component
    }

    pub(crate) fn finish(&self) -> Result<()> {
        let (mut problems, unset) = (self.problems.take(), self.unset.take());
        if !unset.is_empty() {
            problems.insert(0, unset.join(", "));
            return Err(Error::Unset(problems.join("; ")));
        }
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Error::Environment(problems.join("; ")))
        }
    }
}

impl Setup {
    /// Only of use if `variables.finish()` then succeeds.
    pub(crate) fn of_environment(variables: &Variables, agentic: bool) -> Self {
        let label = |name: &str| match agentic {
            true => variables.get(name).unwrap_or_default(),
            false => variables.require(name),
        };
        let or_none = |text: String| if text.is_empty() { "none".into() } else { text };
        label("DISAGG");
        let disagg = variables.flag("DISAGG");
        let layout = if variables.flag("IS_MULTINODE") {
            multi_node(variables, agentic)
        } else {
            if disagg && !agentic {
                variables.refuse(
                    "a disaggregated job is multi-node: set IS_MULTINODE=true or DISAGG=false",
                );
            }
            label("DP_ATTENTION");
            let ep = variables.count("EP_SIZE", 1, agentic.then_some(1));
            let tp = variables.count("TP", 1, None);
            Layout::Single(Pool::new(1, sizes(variables, "", tp, ep, "DP_ATTENTION")))
        };
        Self {
            config: None,
            hardware: variables.require("RUNNER_TYPE"),
            image: label("IMAGE"),
            model: variables.get("MODEL").unwrap_or_default(),
            model_prefix: label("MODEL_PREFIX"),
            framework: label("FRAMEWORK"),
            precision: label("PRECISION"),
            spec_decoding: or_none(label("SPEC_DECODING")),
            disagg,
            recipe_fingerprint: variables.get("RECIPE_FINGERPRINT").unwrap_or_default(),
            router: variables.component("ROUTER_METADATA", true),
            kv_p2p_transfer: variables.get("KV_P2P_TRANSFER"),
            workload: match agentic {
                true => offloading(variables),
                false => Workload::Fixed {
                    isl: variables.count("ISL", 0, None),
                    osl: variables.count("OSL", 0, None),
                },
            },
            layout,
            marks: Marks::default(),
        }
    }
}

fn sizes(variables: &Variables, prefix: &str, tp: u32, ep: u32, dp_attention: &str) -> Parallelism {
    let size = |name: &str| variables.count(&format!("{prefix}{name}_SIZE"), 1, Some(1));
    let dp_attention = variables.flag(dp_attention);
    Parallelism {
        tp,
        ep,
        pp: size("PP"),
        dcp: size("DCP"),
        pcp: size("PCP"),
        dp_attention,
    }
}

fn multi_node(variables: &Variables, agentic: bool) -> Layout {
    let pool = |prefix: &str, least: u32| {
        let count =
            |name: &str, default| variables.count(&format!("{prefix}{name}"), least, default);
        // An aggregated agentic job may leave out its decode role.
        let absent = (agentic && least == 0).then_some(0);
        let (tp, ep) = (count("TP", absent), count("EP", agentic.then_some(1)));
        let dp_attention = format!("{prefix}DP_ATTN");
        if !agentic {
            variables.require(&dp_attention);
        }
        let stated = Pool::new(
            count("NUM_WORKERS", absent),
            sizes(variables, prefix, tp, ep, &dp_attention),
        );
        Pool {
            gpus: count("GPUS", agentic.then_some(stated.gpus)),
            hardware: variables.get(&format!("{prefix}HARDWARE")),
            ..stated
        }
    };
    let (prefill, decode) = (pool("PREFILL_", 1), pool("DECODE_", 0));
    if prefill.hardware.is_some() != decode.hardware.is_some() {
        variables.refuse("set both PREFILL_HARDWARE and DECODE_HARDWARE, or neither");
    }
    Layout::multi(prefill, decode)
}

fn offloading(variables: &Variables) -> Workload {
    let kv_offloading = variables.require("KV_OFFLOADING");
    let named = variables.get("KV_OFFLOAD_BACKEND");
    let backend = variables.component("KV_OFFLOAD_BACKEND_METADATA", false);
    let described = backend.as_ref().map(|backend| &backend.name);
    if matches!(kv_offloading.as_str(), "none" | "") {
        if named.is_some() || backend.is_some() {
            variables.refuse("KV_OFFLOADING is none, so unset KV_OFFLOAD_BACKEND and its METADATA");
        }
    } else if named.is_none() || named.as_ref() != described {
        variables.refuse(
            "KV_OFFLOAD_BACKEND and KV_OFFLOAD_BACKEND_METADATA must name the same backend",
        );
    }
    Workload::Agentic {
        kv_offloading,
        kv_offload_backend: backend,
        cpu_dram_gb: variables.count("TOTAL_CPU_DRAM_GB", 0, Some(0)).into(),
    }
}
