//! The keys that a recipe may have, and that change nothing.

use infersweep_source::{Place, Step};

use super::benchmark::Profiler;
use super::frontend::{FrontendType, ServiceType};
use super::load;
use super::lower::FOREIGN_BENCHMARK_KEYS;
use super::resolved::Resolved;
use crate::engine::{EngineType, backends};
use crate::{Role, ScenarioType};

/// srtctl's settings of an eval that are honoured.
const EVAL_KEYS: [&str; 3] = ["max_tokens", "num_examples", "num_threads"];
/// And those that a task file fixes here.
const FIXED_BY_THE_TASK: [&str; 5] = ["num_shots", "repeat", "temperature", "top_k", "top_p"];

/// A key of a recipe that has no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unused {
    /// Its name, such as `model.stage_dir`.
    pub key: String,
    /// Why it has none.
    pub reason: String,
    /// Where it stands.
    pub place: Place,
}

/// What only srtctl acts on.
const NEVER_USED: &[(&str, &str)] = &[
    ("model.stage_dir", "the weights are read where they are"),
    ("telemetry", "infersweep samples the GPUs' power itself"),
    ("reporting", "infersweep sends no status reports"),
    ("output", "results go to the run's folder"),
    ("post_eval", "evals are jobs of the matrix"),
    (
        "enable_config_dump",
        "Dynamo's workers always write their config",
    ),
    (
        "benchmark.reuse_http_connections",
        "connections are always kept",
    ),
];

/// The keys of `benchmark` that neither a replay of traces nor a custom command reads.
const FIXED_LENGTH_KEYS: &[&str] = &[
    "req_rate",
    "random_range_ratio",
    "num_prompts_mult",
    "num_warmup_mult",
    "use_chat_template",
    "dataset_name",
    "dataset_path",
];

/// The keys that say how a server is started.
const START_KEYS: &[&str] = &[
    "environment",
    "services",
    "setup_script",
    "health_check",
    "profiling.type",
    "dynamo",
    "container_mounts",
    "extra_mount",
    "srun_options",
    "host_setup",
];

struct Search<'a> {
    recipe: &'a Resolved,
    found: Vec<Unused>,
}

impl Resolved {
    /// The keys that its files set and that change nothing in a job of this scenario.
    pub fn unused_keys(&self, scenario: ScenarioType) -> Vec<Unused> {
        let mut search = Search {
            recipe: self,
            found: Vec::new(),
        };
        for (key, reason) in NEVER_USED {
            search.key(key, reason);
        }
        let unread = self.observability.0.keys().filter(|key| *key != "enabled");
        let reason = "infersweep reads only `enabled`";
        search.keys("observability", &Vec::from_iter(unread), reason);
        search.benchmark(scenario);
        search.profiling();
        search.engines();
        if self.engine.kind == EngineType::Endpoint {
            for key in START_KEYS {
                search.key(key, "an endpoint is running already");
            }
        }
        search.frontend();
        search.services();
        search.found
    }
}

impl Search<'_> {
    /// Notes the key at a dotted route, if it is written.
    fn key(&mut self, route: &str, reason: &str) {
        let steps: Vec<Step> = route.split('.').map(Step::from).collect();
        self.note(&steps, route, reason);
    }

    /// The same for several keys of the map at `block`.
    fn keys(&mut self, block: &str, keys: &[impl AsRef<str>], reason: &str) {
        for key in keys {
            self.key(&format!("{block}.{}", key.as_ref()), reason);
        }
    }

    fn note(&mut self, steps: &[Step], key: &str, reason: &str) {
        self.found
            .extend(self.recipe.written(steps).map(|place| Unused {
                key: key.to_owned(),
                reason: reason.to_owned(),
                place,
            }));
    }

    fn benchmark(&mut self, scenario: ScenarioType) {
        let is_eval = self.recipe.benchmark.is_eval();
        for key in FOREIGN_BENCHMARK_KEYS.split_whitespace() {
            let reason = match is_eval {
                true if EVAL_KEYS.contains(&key) => continue,
                true if FIXED_BY_THE_TASK.contains(&key) => {
                    "each question is asked once, as the task says; `evals.task` may name a task file"
                }
                _ => "only srtctl's other benchmarks read it",
            };
            self.key(&format!("benchmark.{key}"), reason);
        }
        let benchmark = &self.recipe.benchmark;
        if !benchmark.is_custom() {
            let reason = "the benchmark's `type` is not `custom`";
            self.keys("benchmark", &["command", "container_image"], reason);
        }
        if is_eval {
            let reason = "an eval sends what its task says";
            let of_a_load = load::KEYS.iter().filter(|key| *key != "headers");
            self.keys("benchmark", &Vec::from_iter(of_a_load), reason);
            self.keys("benchmark", FIXED_LENGTH_KEYS, reason);
        }
        let is_own_command = benchmark.is_custom() && benchmark.driver().is_none();
        if is_own_command || scenario == ScenarioType::AgenticCoding {
            let reason = "only the built-in fixed-length load reads it";
            self.keys("benchmark", FIXED_LENGTH_KEYS, reason);
        } else if !is_eval {
            self.overruled_load();
        }
    }

    /// The settings of a load that another one overrules, or that lack the one they need.
    fn overruled_load(&mut self) {
        let benchmark = &self.recipe.benchmark;
        let load = &benchmark.load;
        if load.num_prompts.is_some() {
            for key in ["benchmark.num_prompts_mult", "benchmark.env.NUM_PROMPTS"] {
                self.key(key, "`num_prompts` gives the number");
            }
        } else if benchmark.env.contains_key("NUM_PROMPTS") {
            self.key("benchmark.num_prompts_mult", "NUM_PROMPTS gives the number");
        }
        if benchmark.dataset_path.is_some() {
            let reason = "the prompts of `dataset_path` have their own lengths";
            self.keys("benchmark", &["isl", "random_range_ratio"], reason);
        }
        if load.num_warmups.is_some() {
            self.key(
                "benchmark.num_warmup_mult",
                "`num_warmups` gives the number",
            );
        }
        if !benchmark.req_rate.is_some_and(f64::is_finite) {
            self.key(
                "benchmark.burstiness",
                "it shapes the arrivals of `req_rate`",
            );
        }
        if load.extra_body.contains_key("model") {
            self.key("benchmark.lora_modules", "`extra_body` sets `model`");
        }
        if load.extra_body.contains_key("ignore_eos") {
            self.key("benchmark.ignore_eos", "`extra_body` sets it");
        }
    }

    fn profiling(&mut self) {
        let kind = self.recipe.profiling.kind;
        let reason = "the profiling's `type` does not read it";
        if !matches!(kind, Profiler::Nsys | Profiler::NsysTime) {
            self.key("profiling.extra_nsys_args", reason);
        }
        if kind != Profiler::NsysTime {
            let keys = ["delay_secs", "duration_secs", "benchmark_duration_secs"];
            self.keys("profiling", &keys, reason);
        }
        if kind == Profiler::None {
            self.keys("profiling", &["prefill", "decode", "aggregated"], reason);
        }
    }

    fn engines(&mut self) {
        let recipe = self.recipe;
        for (role, spec) in recipe.active_roles() {
            let kind = recipe.engine_of(role).kind;
            let block = match spec.engine {
                Some(_) => format!("roles.{role}.engine"),
                None => "engine".to_owned(),
            };
            let options = backends().flat_map(|engine| engine.options);
            let reason = format!("the `{kind}` engine does not read it");
            for option in options.filter(|option| !kind.backend().options.contains(option)) {
                self.key(&format!("{block}.{option}"), &reason);
            }
            let connector = recipe.engine_of(role).connector.as_deref();
            if (kind, role) == (EngineType::Vllm, Role::Agg)
                && recipe.frontend.kind != FrontendType::Dynamo
                && connector.is_some_and(|name| name != "none")
            {
                let reason = "without Dynamo, an aggregated worker needs `kv-transfer-config`";
                self.key(&format!("{block}.connector"), reason);
            }
            let dropped = kind.backend().set_by_launcher.iter();
            for flag in dropped.filter_map(|name| spec.args.find(&[name])) {
                // Many recipes repeat what the launcher sets on a cluster.
                if !["/model", "/model/", "0.0.0.0"].contains(&flag.text().as_str()) {
                    self.found.push(Unused {
                        key: flag.key.to_owned(),
                        reason: "infersweep sets this flag itself".to_owned(),
                        place: recipe.arg_place(role, Some(flag.key)),
                    });
                }
            }
        }
    }

    fn frontend(&mut self) {
        use FrontendType as F;
        let kind = self.recipe.frontend.kind;
        let mut unread = Vec::new();
        if matches!(kind, F::Sglang | F::Vllm | F::None) {
            unread.extend(["args", "env", "container_image", "numa_bind"]);
        }
        if kind != F::Dynamo {
            unread.push("worker_selection");
        }
        if kind != F::TrtllmServe {
            unread.extend(["ctx_router", "gen_router", "server_config_extra"]);
        }
        let reason = format!("the `{kind}` frontend does not read it");
        self.keys("frontend", &unread, &reason);
    }

    fn services(&mut self) {
        for (index, service) in self.recipe.services.iter().enumerate() {
            let route = |keys: &[&str]| {
                let inner = keys.iter().map(|&key| Step::from(key));
                Vec::from_iter(
                    ["services".into(), Step::Index(index)]
                        .into_iter()
                        .chain(inner),
                )
            };
            if matches!(
                service.kind,
                ServiceType::DcgmExporter | ServiceType::NodeExporter
            ) {
                self.note(&route(&[]), &service.name, "infersweep starts no exporter");
            }
            let interval = route(&["readiness", "interval_seconds"]);
            self.note(
                &interval,
                "readiness.interval_seconds",
                "probes set their own pace",
            );
        }
    }
}
