//! What load a job gets. Its concurrencies and lengths are the job's; the recipe gives the rest.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use infersweep_config_model::Project;
use infersweep_config_model::cluster::is_secret;
use infersweep_config_model::recipe::{Benchmark, Driver, Resolved};
use infersweep_load::{Dataset, LoadSpec};
use infersweep_matrix::{Job, Workload};
use infersweep_source::{Findings, parse_flag};
use serde::{Deserialize, Serialize};

use crate::contract::{self, RANGE_RATIO};
use crate::deployment::{Deployment, Kind, Process, Role, Symbol, Text};

/// How a deployment is measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Load {
    /// Random prompts of the job's lengths.
    FixedLength(FixedLength),
    /// A replay of agentic traces.
    Agentic(Agentic),
    /// The recipe's own command, run once when the deployment is ready. It is told all of the job's
    /// concurrencies in `$CONC_LIST`, and leaves its results under the log folder, `$RESULT_DIR`.
    Custom(Box<Process>),
}

/// The settings of sa-bench.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FixedLength {
    /// Measured requests for each slot.
    pub num_prompts_mult: u32,
    /// Warm-up requests for each slot.
    pub num_warmup_mult: u32,
    /// Measured requests at every concurrency, in place of the multiple.
    pub num_prompts: Option<u32>,
    /// Poisson arrivals a second. `None` is a closed loop.
    pub request_rate: Option<f64>,
    /// Lengths vary between this share of the nominal one and all of it.
    pub random_range_ratio: f64,
    /// What is put around each prompt.
    pub template: Template,
    /// Whether requests go to `/v1/chat/completions` and not to `/v1/completions`.
    pub chat_api: bool,
    /// A folder or a hub name, if the recipe names a tokenizer.
    pub tokenizer: Option<String>,
    /// What else the recipe sets: prompt files, shared prefixes, a duration and so on.
    #[serde(default, skip_serializing_if = "LoadSpec::is_default")]
    pub spec: Box<LoadSpec>,
}

impl Default for FixedLength {
    fn default() -> Self {
        Self {
            num_prompts_mult: 10,
            num_warmup_mult: 2,
            num_prompts: None,
            request_rate: None,
            random_range_ratio: RANGE_RATIO,
            template: Template::Model,
            chat_api: false,
            tokenizer: None,
            spec: Box::default(),
        }
    }
}

/// What is put around a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Template {
    /// Nothing.
    None,
    /// The model's own chat template.
    Model,
    /// DeepSeek-V4's format, asking it to think.
    DeepSeekV4Thinking,
    /// DeepSeek-V4's format, asking it to answer at once.
    DeepSeekV4Chat,
}

/// The settings of InferenceX's trace replay that recipes change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Agentic {
    /// The hub data set of the traces.
    pub dataset: String,
    /// A folder or a hub name, if the recipe names a tokenizer.
    pub tokenizer: Option<String>,
    /// Traces with a longer request are left out.
    pub max_context: Option<u32>,
    /// The share of failed requests that ends a replay early, if it isn't the usual one.
    pub live_error_limit: Option<f64>,
    /// The longest that a session stays idle, if it isn't the usual time.
    pub idle_cap: Option<Duration>,
    /// The longest wait for the warm-up, if it isn't the usual time.
    pub warmup_limit: Option<Duration>,
    /// More fields for each request's body.
    pub extra_body: serde_json::Map<String, serde_json::Value>,
}

impl Load {
    /// The load of a job whose recipe says nothing about it.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(crate) fn usual(project: &Project, job: &Job) -> Self {
        match job.workload {
            Workload::Fixed(_) => Self::FixedLength(FixedLength::default()),
            Workload::Agentic(_) => Self::Agentic(Agentic::usual(project, job)),
            _ => unreachable!(),
        }
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    pub(crate) fn of(
        project: &Project,
        recipe: &Resolved,
        job: &Job,
        deployment: &Deployment,
        is_eval: bool,
    ) -> Result<Self, Findings> {
        let benchmark = &recipe.benchmark;
        let scenario = match job.workload {
            Workload::Fixed(_) => Driver::FixedLength,
            Workload::Agentic(_) => Driver::Agentic,
            _ => unreachable!(),
        };
        let driver = match (benchmark.kind.as_deref(), benchmark.driver()) {
            _ if is_eval => return Ok(Self::usual(project, job)),
            (_, Some(driver)) => check_script_flags(recipe).map(|()| driver)?,
            (None | Some("manual"), _) => scenario,
            (Some("sa-bench"), _) => Driver::FixedLength,
            (Some("custom"), _) => return custom(recipe, job, deployment),
            (Some(other), _) => {
                let message = format!("infersweep has no `{other}` benchmark");
                let help = "use `sa-bench` or `custom`; a recipe that is run alone may also have `gsm8k` or `gpqa`";
                return Err(recipe.cannot_launch(&["benchmark", "type"], message, help));
            }
        };
        match driver {
            _ if driver != scenario => {
                let message = format!(
                    "this benchmark does not measure the entry's scenario, `{}`",
                    job.workload.scenario_type().as_str()
                );
                Err(recipe.cannot_launch(&["benchmark", "type"], message, "name another recipe"))
            }
            Driver::FixedLength => FixedLength::of(recipe, job).map(Self::FixedLength),
            Driver::Agentic => Agentic::of(project, recipe, job).map(Self::Agentic),
            _ => unreachable!(),
        }
    }
}

/// The errors that [`plan`](crate::plan) would find in the load of a job's recipe.
pub fn check_load(
    project: &Project,
    recipe: &Resolved,
    job: &Job,
    deployment: &Deployment,
) -> Result<(), Findings> {
    Load::of(project, recipe, job, deployment, job.is_eval_only())?;
    headers(recipe).map(drop)
}

/// InferenceX's scripts take their settings from variables. Their one flag lets Python run a
/// tokenizer's own code, which infersweep's tokenizers have no need of.
fn check_script_flags(recipe: &Resolved) -> Result<(), Findings> {
    let command = recipe.benchmark.command.as_deref().unwrap_or_default();
    let mut flags = command
        .split_whitespace()
        .filter(|word| word.starts_with("--"));
    flags.find(|&flag| flag != "--trust-remote-code").map_or(Ok(()), |flag| {
        let message = format!("InferenceX's script has no flag `{flag:.60}`");
        let help = "remove it, and give the setting as a variable of `benchmark.env`, such as NUM_PROMPTS";
        Err(recipe.cannot_launch(&["benchmark", "command"], message, help))
    })
}

/// A number in a variable that one of InferenceX's scripts would read.
fn variable<T: FromStr>(recipe: &Resolved, name: &str) -> Result<Option<T>, Findings> {
    read_variable(recipe, name, |text| text.trim().parse().ok())
}

fn read_variable<T>(
    recipe: &Resolved,
    name: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<Option<T>, Findings> {
    let read = |text: &String| {
        parse(text).ok_or_else(|| {
            let message = format!("`{text:.60}` is not a valid {name}");
            recipe.cannot_launch(
                &["benchmark", "env", name],
                message,
                "correct it or remove it",
            )
        })
    };
    recipe.benchmark.env.get(name).map(read).transpose()
}

fn tokenizer(benchmark: &Benchmark) -> Option<String> {
    let named = benchmark.tokenizer.as_ref();
    named.or(benchmark.env.get("TOKENIZER")).cloned()
}

impl FixedLength {
    /// All of these settings that a [`LoadSpec`] has a place for.
    pub fn to_spec(&self) -> LoadSpec {
        let mut spec = LoadSpec::clone(&self.spec);
        spec.chat |= self.chat_api;
        if spec.dataset_path.is_none() {
            spec.random_range_ratio = Some(self.random_range_ratio);
        }
        spec.num_prompts = spec.num_prompts.or(self.num_prompts.map(u64::from));
        // The default gives way to a duration and to the rows of a timed file.
        let is_stated = spec.num_prompts_mult.is_some()
            || self.num_prompts_mult != Self::default().num_prompts_mult;
        spec.num_prompts_mult = is_stated.then_some(self.num_prompts_mult.into());
        spec.num_warmup_mult = Some(self.num_warmup_mult.into());
        spec
    }

    fn of(recipe: &Resolved, job: &Job) -> Result<Self, Findings> {
        let (benchmark, usual) = (&recipe.benchmark, Self::default());
        let ratio = variable(recipe, "RANDOM_RANGE_RATIO")?.or(benchmark.random_range_ratio);
        let mut spec = load_spec(recipe)?;
        spec.num_prompts_mult = benchmark.num_prompts_mult.map(u64::from);
        let load = Self {
            num_prompts_mult: benchmark.num_prompts_mult.unwrap_or(usual.num_prompts_mult),
            // The concurrency of a timed replay is only a limit, which may be far above its load.
            num_warmup_mult: (benchmark.num_warmup_mult)
                .or(spec.asks_for_timestamps().then_some(0))
                .unwrap_or(usual.num_warmup_mult),
            num_prompts: variable(recipe, "NUM_PROMPTS")?,
            request_rate: benchmark.req_rate,
            random_range_ratio: ratio.unwrap_or(RANGE_RATIO),
            template: template(recipe, job)?,
            chat_api: is_chat(benchmark),
            spec: Box::new(spec),
            tokenizer: tokenizer(benchmark),
        };
        let refuse = |keys: &[&str], message: &str, help: &str| {
            Err(recipe.cannot_launch(&[&["benchmark"], keys].concat(), message, help))
        };
        let counts: [(&[&str], bool); 3] = [
            (&["num_prompts_mult"], load.num_prompts_mult == 0),
            (&["env", "NUM_PROMPTS"], load.num_prompts == Some(0)),
            (&["num_prompts"], load.spec.num_prompts == Some(0)),
        ];
        if let Some((keys, _)) = counts.into_iter().find(|(_, is_zero)| *is_zero) {
            return refuse(keys, "no request would be measured", "use 1 or more");
        }
        if load.request_rate.is_some_and(|rate| rate < 0.0) {
            return refuse(
                &["req_rate"],
                "the rate is negative",
                "use requests a second, or `inf`",
            );
        }
        if !(0.0..=1.0).contains(&load.random_range_ratio) {
            return refuse(
                &["random_range_ratio"],
                "the ratio is out of range",
                "use a number from 0 to 1",
            );
        }
        Ok(load)
    }
}

fn is_chat(benchmark: &Benchmark) -> bool {
    let backend = benchmark.env.get("CLIENT_BACKEND");
    benchmark.load.chat || backend.is_some_and(|name| name == "openai-chat")
}

/// What the recipe sets beyond sa-bench's settings. It is the default if that is nothing.
fn load_spec(recipe: &Resolved) -> Result<LoadSpec, Findings> {
    let (benchmark, mut spec) = (&recipe.benchmark, recipe.benchmark.load.clone());
    if let Some(name) = &benchmark.dataset_name {
        let dataset = serde_json::from_value(name.as_str().into()).map_err(|_| {
            let message = format!("infersweep has no data set `{name:.60}`");
            let help = "use `random`, or give a file as `dataset_path`";
            recipe.cannot_launch(&["benchmark", "dataset_name"], message, help)
        })?;
        let is_usual = dataset == Dataset::Random && benchmark.dataset_path.is_none();
        spec.dataset_name = Some(dataset).filter(|_| !is_usual);
    }
    if let Some(path) = &benchmark.dataset_path {
        spec.dataset_path = Some(path.into());
        spec.output_len = benchmark.osl;
    }
    if !spec.is_default() {
        spec.chat = is_chat(benchmark);
    }
    spec.check().map_err(|bad| {
        let message = format!("`{}` {}", bad.key, bad.problem);
        recipe.cannot_launch(&["benchmark", bad.key], message, bad.problem.help())
    })?;
    // They are the whole job's, since its eval needs them too.
    spec.headers.clear();
    Ok(spec)
}

/// The recipe's headers, of which none may spell a secret out.
pub(crate) fn headers(recipe: &Resolved) -> Result<BTreeMap<String, String>, Findings> {
    let headers = &recipe.benchmark.load.headers;
    let holds_secret = |name: &str| is_secret(name) || name.eq_ignore_ascii_case("cookie");
    match headers
        .iter()
        .find(|(name, value)| holds_secret(name) && !value.contains('$'))
    {
        Some((name, _)) => {
            let message = format!("the header `{name:.60}` would be stored with the run");
            let help = "put the secret in a variable, and write `$VARIABLE` in its place";
            Err(recipe.cannot_launch(&["benchmark", "headers"], message, help))
        }
        None => Ok(headers.clone()),
    }
}

/// A script and a replay of agentic traces make requests of their own, and read only some keys.
fn check_load_keys(recipe: &Resolved, read: &[&str]) -> Result<(), Findings> {
    let set = serde_json::json!(recipe.benchmark.load);
    match set
        .as_object()
        .and_then(|keys| keys.keys().find(|key| !read.contains(&key.as_str())))
    {
        Some(key) => {
            let message = format!("`{key}` has no effect on this kind of benchmark");
            Err(recipe.cannot_launch(
                &["benchmark", key],
                message,
                "remove it, or use `type: sa-bench`",
            ))
        }
        None => Ok(()),
    }
}

fn template(recipe: &Resolved, job: &Job) -> Result<Template, Findings> {
    let benchmark = &recipe.benchmark;
    // InferenceX's single-node script applies it only where drafts have to be accepted.
    let is_usual = benchmark.driver().is_none()
        || job.topology.is_multinode()
        || recipe.speculation(Role::Agg).is_some();
    let asked =
        read_variable(recipe, "USE_CHAT_TEMPLATE", parse_flag)?.or(benchmark.use_chat_template);
    let mut names = [&benchmark.custom_tokenizer, &benchmark.tokenizer_mode]
        .into_iter()
        .flatten();
    let thinks = ["SGLANG_DEFAULT_THINKING", "SGLANG_ENABLE_THINKING"]
        .iter()
        .any(|name| {
            let value = benchmark.env.get(*name).or(recipe.environment.get(*name));
            value.and_then(|value| parse_flag(value)) == Some(true)
        });
    Ok(match names.any(|name| name.contains("deepseek_v4")) {
        _ if !asked.unwrap_or(is_usual) => Template::None,
        true if thinks => Template::DeepSeekV4Thinking,
        true => Template::DeepSeekV4Chat,
        false => Template::Model,
    })
}

impl Agentic {
    fn usual(project: &Project, job: &Job) -> Self {
        let corpora = &project.settings().corpora;
        Self {
            dataset: corpora.of_model(&job.labels.model_prefix).to_owned(),
            tokenizer: None,
            max_context: None,
            live_error_limit: None,
            idle_cap: None,
            warmup_limit: None,
            extra_body: serde_json::Map::new(),
        }
    }

    fn of(project: &Project, recipe: &Resolved, job: &Job) -> Result<Self, Findings> {
        check_load_keys(recipe, &["headers", "extra_body"])?;
        let benchmark = &recipe.benchmark;
        let seconds = |name| -> Result<_, Findings> {
            Ok(variable(recipe, name)?.map(|seconds: u32| Duration::from_secs(seconds.into())))
        };
        let inputs = benchmark.env.get("AIPERF_EXTRA_INPUTS");
        let inputs = inputs
            .into_iter()
            .flat_map(|pairs| pairs.split_whitespace());
        let field = |(key, value): (&str, &str)| {
            (
                key.to_owned(),
                serde_json::from_str(value).unwrap_or_else(|_| value.into()),
            )
        };
        Ok(Self {
            dataset: named_corpus(project, recipe)?.unwrap_or(Self::usual(project, job).dataset),
            tokenizer: tokenizer(benchmark),
            max_context: variable(recipe, "MAX_MODEL_LEN")?.filter(|&length| length > 0),
            live_error_limit: variable(recipe, "AIPERF_LIVE_FAILED_REQUEST_THRESHOLD")?
                .filter(|share: &f64| share.is_finite()),
            idle_cap: seconds("AIPERF_TRACE_IDLE_GAP_CAP_SECONDS")?,
            warmup_limit: seconds("AGENTIC_WARMUP_GRACE_PERIOD")?,
            extra_body: inputs
                .filter_map(|pair| pair.split_once(':'))
                .map(field)
                .chain(benchmark.load.extra_body.clone())
                .collect(),
        })
    }
}

/// The corpus that the recipe asks for in place of its model's.
fn named_corpus(project: &Project, recipe: &Resolved) -> Result<Option<String>, Findings> {
    const VARIABLE: &str = "WEKA_LOADER_OVERRIDE";
    let name = recipe.benchmark.env.get(VARIABLE).map(|name| name.trim());
    let find = |name: &str| {
        let corpus = project.settings().corpora.named(name, project.dialect());
        corpus.ok_or_else(|| {
            let message = format!("`{name:.80}` names no corpus of traces");
            let help = "use a name such as `semianalysis_cc_traces_weka_062126`, or add this one \
                to `corpora.aliases` in infersweep.yaml";
            recipe.cannot_launch(&["benchmark", "env", VARIABLE], message, help)
        })
    };
    name.filter(|name| !name.is_empty()).map(find).transpose()
}

fn custom(recipe: &Resolved, job: &Job, deployment: &Deployment) -> Result<Load, Findings> {
    check_load_keys(recipe, &[])?;
    if deployment.external.is_some() {
        let message = "a custom benchmark can't be told an endpoint's address";
        return Err(recipe.cannot_launch(
            &["benchmark", "type"],
            message,
            "run the command yourself, or remove it",
        ));
    }
    let benchmark = &recipe.benchmark;
    let Some(command) = &benchmark.command else {
        let message = "a custom benchmark has nothing to run";
        return Err(recipe.cannot_launch(
            &["benchmark", "type"],
            message,
            "set `benchmark.command`",
        ));
    };
    let argv = ["bash", "-c", command];
    let mut process = Process::new("benchmark", Kind::Client, deployment.client_node, argv);
    if !deployment.simulated {
        let image = benchmark.container_image.as_ref();
        process.image = image.or(recipe.model.container.as_ref()).cloned();
        process.srun_options = recipe.srun_options.clone();
    }
    process.default_env = contract::for_client(job);
    process.set_default_env("SERVED_MODEL_NAME", &deployment.served_model_name);
    process.set_default_env("SRT_FRONTEND_HOST", Symbol::Host(deployment.endpoint.node));
    process.set_default_env("SRT_FRONTEND_PORT", Symbol::Port(deployment.endpoint));
    process.set_default_env("SRTCTL_FRONTEND_TYPE", recipe.frontend.kind.to_string());
    let urls = deployment
        .metrics
        .iter()
        .map(|metrics| metrics.socket.url("http") + metrics.path());
    process.set_default_env("AIPERF_SERVER_METRICS_URLS", Text::join(urls, ","));
    for (role, _) in recipe.active_roles() {
        let sockets = || {
            deployment
                .workers_of(role)
                .filter_map(|worker| worker.control)
        };
        let name = role.as_str().to_uppercase();
        let hosts = sockets().map(|socket| Symbol::Host(socket.node).into());
        process.set_default_env(&format!("SRT_{name}_IPS"), Text::join(hosts, ","));
        let addresses = sockets().map(|socket| socket.address());
        process.set_default_env(&format!("SRT_{name}_ENDPOINTS"), Text::join(addresses, ","));
    }
    for (name, value) in recipe.environment.iter().chain(&benchmark.env) {
        process.set_env(name, value);
    }
    process.read_variables();
    Ok(Load::Custom(Box::new(process)))
}
