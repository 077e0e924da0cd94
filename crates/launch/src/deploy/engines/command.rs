//! Any program that serves the OpenAI API.

use indexmap::IndexMap;
use infersweep_config_model::Worker;

use crate::deploy::argv::{Argv, fill, with_variables};
use crate::deploy::ranks::{Rank, port};
use crate::deploy::{Blueprint, Refusal};
use crate::deployment::{Probe, Process, Socket, Symbol, Text};

pub(super) fn command(
    plan: &Blueprint<'_>,
    rank: &Rank<'_>,
    process: &mut Process,
) -> Result<Argv, Refusal> {
    let role = rank.role();
    let (engine, mut spec) = (plan.recipe.engine_of(role), plan.spec(role));
    if engine.command.is_empty() {
        let problem =
            "the `command` engine needs `command`: the program and its arguments, as a list";
        return Err(Refusal::new(&["engine", "command"], problem));
    }
    let Some(socket) = plan.http(rank).filter(|_| !rank.worker.spans_nodes()) else {
        let problem = "a worker of the `command` engine must fit one node; raise \
            `resources.gpus_per_node`, or give it fewer GPUs";
        return Err(Refusal::new(&["roles", role.as_str(), "gpus"], problem));
    };
    let path = engine.health_path.as_deref().unwrap_or("/health");
    if !path.starts_with('/') || !path.chars().all(|c| c.is_ascii_graphic()) {
        let problem = "write a path that starts with `/` and has no spaces, such as `/health`";
        return Err(Refusal::new(&["engine", "health_path"], problem));
    }
    process.readiness = vec![plan.readiness(socket, Probe::http(path))];

    let values = placeholders(plan, rank, socket);
    let expand = |template: &str, keys: &[&str]| {
        let mut unknown = None;
        let mut value = |name: &str| {
            let value = values.get(name).cloned();
            if value.is_none() {
                unknown = Some(name.to_owned());
            }
            value
        };
        let text = with_variables(template, |literal| fill(literal, &mut value));
        unknown.map_or(Ok(text), |name| {
            let known: Vec<String> = values.keys().map(|name| format!("{{{name}}}")).collect();
            let problem = format!(
                "there is no placeholder {{{name}}}; use {}",
                known.join(", ")
            );
            Err(Refusal::new(keys, problem))
        })
    };

    for (name, value) in &spec.env {
        if !plan.recipe.environment.contains_key(name) {
            let value = expand(value, &["roles", role.as_str(), "env", name])?;
            process.env.insert(name.clone(), value);
        }
    }
    let mut argv = Argv::default();
    for word in &engine.command {
        argv.word(expand(word, &["engine", "command"])?);
    }
    spec.args.remove(&["served-model-name"]);
    for word in &Argv::default().router_args(&spec.args).0 {
        argv.word(expand(
            &word.to_string(),
            &["roles", role.as_str(), "args"],
        )?);
    }
    let names_port = |text: &Text| text.symbols().any(|symbol| *symbol == Symbol::Port(socket));
    if !argv.0.iter().chain(process.env.values()).any(names_port) {
        let problem = "the command is never told its port; add an argument such as `--port={port}`";
        return Err(Refusal::new(&["engine", "command"], problem));
    }
    Ok(argv)
}

fn placeholders(
    plan: &Blueprint<'_>,
    rank: &Rank<'_>,
    socket: Socket,
) -> IndexMap<&'static str, Text> {
    let alone = Worker::new(1, rank.worker.gpus);
    let sizes = plan.job.and_then(|job| job.topology.worker(rank.role()));
    let sizes = sizes.unwrap_or(&alone);
    let concurrency = plan
        .job
        .and_then(|job| job.concurrencies.iter().copied().max());
    let lengths = plan.job.and_then(|job| job.workload.lengths());
    let benchmark = &plan.recipe.benchmark;
    let isl = lengths.map(|lengths| lengths.isl).or(benchmark.isl);
    let osl = lengths.map(|lengths| lengths.osl).or(benchmark.osl);
    let bootstrap = rank.bootstrap.unwrap_or(rank.node.port(port::BOOTSTRAP));
    let node_id = plan.layout.pool.iter().position(|&node| node == rank.node);
    IndexMap::from([
        ("host", Symbol::Bind(socket.node).into()),
        ("port", Symbol::Port(socket).into()),
        ("model", plan.model_argument()),
        ("served_model_name", Text::from(&plan.served_name)),
        ("role", rank.role().as_str().into()),
        ("gpus", rank.worker.gpus.into()),
        ("gpu_ids", rank.gpu_list(",").into()),
        ("tp", sizes.tp.into()),
        ("ep", sizes.ep.into()),
        ("pp", sizes.pp.into()),
        ("dp", if sizes.dp_attn { sizes.tp } else { 1 }.into()),
        ("dcp", sizes.dcp.into()),
        ("pcp", sizes.pcp.into()),
        (
            "concurrency",
            plan.options.concurrency.or(concurrency).unwrap_or(1).into(),
        ),
        ("isl", isl.unwrap_or(0).into()),
        ("osl", osl.unwrap_or(0).into()),
        ("bootstrap_port", Symbol::Port(bootstrap).into()),
        ("node", Symbol::Host(rank.node).into()),
        ("node_id", node_id.unwrap_or(0).to_string().into()),
        ("log_dir", Symbol::LogDir.into()),
        ("project_dir", Symbol::ProjectDir.into()),
    ])
}
