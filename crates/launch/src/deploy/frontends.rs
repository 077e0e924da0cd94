//! The routers between the client and the workers.

use infersweep_config_model::Role;
use infersweep_config_model::recipe::{Arg, Args, FrontendType, Recipe};
use serde_json::json;

use super::argv::{Argv, json_fields};
use super::layout::Layout;
use super::ranks::port;
use super::{Blueprint, Refusal, nginx, preamble, services, simulator};
use crate::deployment::{File, Kind, Probe, Process, ProcessId, Socket, StartOrder, Symbol, Text};

/// Where requests go in.
#[derive(Debug)]
pub(super) struct Entrance {
    /// The socket that clients use: nginx's, the one router's, or the one worker's.
    pub public: Socket,
    pub routers: Vec<Socket>,
}

impl Entrance {
    pub fn of(recipe: &Recipe, layout: &Layout) -> Result<Self, Refusal> {
        use FrontendType as F;
        let frontend = &recipe.frontend;
        let is_direct = match frontend.kind {
            F::Sglang | F::Vllm | F::None => true,
            F::TrtllmServe => !recipe.is_disaggregated(),
            F::Sim => layout.workers.len() == 1,
            _ => false,
        };
        if is_direct {
            return Self::direct(recipe, layout);
        }
        let is_replicated = layout.pool.len() > 1
            && frontend.enable_multiple_frontends != Some(false)
            && !matches!(frontend.kind, F::TrtllmServe | F::Sim);
        if !is_replicated {
            let node = layout.node_for("frontend", frontend.placement.node)?;
            let public = node.port(port::PUBLIC);
            let routers = vec![public];
            return Ok(Self { public, routers });
        }
        let more = frontend.num_additional_frontends.unwrap_or(9) as usize;
        let nodes = layout.pool.iter().filter(|&&node| node != layout.head);
        let nodes = nodes.take(more.saturating_add(1));
        Ok(Self {
            public: layout.head.port(port::PUBLIC),
            routers: nodes.map(|node| node.port(port::ROUTER)).collect(),
        })
    }

    fn direct(recipe: &Recipe, layout: &Layout) -> Result<Self, Refusal> {
        if layout.workers.len() > 1 {
            let problem = format!(
                "the `{}` frontend is a single worker, but there are {}; put a router such as \
                 `sglang-router` or `dynamo` in front of them",
                recipe.frontend.kind,
                layout.workers.len()
            );
            return Err(Refusal::new(&["frontend", "type"], problem));
        }
        let node = layout
            .workers
            .first()
            .map_or(layout.head, |only| only.leader());
        Ok(Self {
            public: node.port(port::PUBLIC),
            routers: Vec::new(),
        })
    }

    /// nginx's socket, if there is one.
    pub fn balancer(&self) -> Option<Socket> {
        let is_behind = self
            .routers
            .first()
            .is_some_and(|&first| first != self.public);
        is_behind.then_some(self.public)
    }
}

/// Adds the routers and nginx. Returns the processes that are ready once requests can be served.
pub(super) fn add(
    plan: &Blueprint<'_>,
    order: &mut StartOrder,
    workers: &[ProcessId],
) -> Vec<ProcessId> {
    let mut routers = Vec::new();
    for (index, &socket) in plan.entrance.routers.iter().enumerate() {
        let name = format!("frontend-{index}");
        let process = match plan.simulated {
            true => simulator::frontend(plan, name, Kind::Frontend, socket),
            false => router(plan, name, socket),
        };
        routers.push(order.add(process, workers));
    }
    let Some(socket) = plan.entrance.balancer() else {
        return if routers.is_empty() {
            workers.to_vec()
        } else {
            routers
        };
    };
    let balancer = match plan.simulated {
        true => simulator::frontend(plan, "nginx".into(), Kind::Balancer, socket),
        false => nginx::process(plan, socket),
    };
    vec![order.add(balancer, &routers)]
}

fn router(plan: &Blueprint<'_>, name: String, socket: Socket) -> Process {
    let frontend = &plan.recipe.frontend;
    let numactl = ["numactl", "--cpunodebind=0", "--membind=0"];
    let prefix = numactl.into_iter().filter(|_| frontend.numa_bind);
    let mut process = Process::new(name, Kind::Frontend, socket.node, prefix);
    let image = frontend.container_image.as_ref();
    process.image = image.or(plan.recipe.model.container.as_ref()).cloned();
    let (mut argv, probe) = match frontend.kind {
        FrontendType::SglangRouter => sglang_router(plan, socket, &mut process),
        FrontendType::TrtllmServe => trtllm_serve(plan, socket, &mut process),
        _ => dynamo(plan, socket, &mut process),
    };
    argv.router_args(&frontend.args);
    process.argv.extend(argv.0);
    let variables = frontend.env.iter();
    process
        .env
        .extend(variables.map(|(name, value)| (name.clone(), value.into())));
    process.readiness = vec![plan.readiness(socket, probe)];
    process
}

fn dynamo(plan: &Blueprint<'_>, socket: Socket, process: &mut Process) -> (Argv, Probe) {
    let recipe = plan.recipe;
    services::join_dynamo(plan, process);
    let variables = recipe.environment.iter();
    process
        .env
        .extend(variables.map(|(name, value)| (name.clone(), value.into())));
    preamble::add(plan, process);

    let mut argv = Argv::new(["python3", "-m", "dynamo.frontend"]);
    argv.word(Text::from("--http-port=") + Symbol::Port(socket));
    process.when_bound.args = vec!["--http-host".into(), Symbol::Bind(socket.node).into()];
    if !recipe.frontend.worker_selection.is_empty() {
        let policy = json!({"worker_selection": recipe.frontend.worker_selection});
        let file = File {
            path: "router_policy.yaml".into(),
            content: format!("{policy:#}\n").into(),
        };
        argv.flag(
            "--router-policy-config",
            Text::from(Symbol::LogDir) + "/" + &file.path,
        );
        process.files.push(file);
    }

    // Dynamo lists processes, not workers: a data-parallel vLLM worker is several.
    let in_each = recipe.engine.num_workers.unwrap_or(1);
    let instances = |prefill: bool| {
        let ranks = plan.ranks.iter().filter(|rank| rank.registers());
        let count = ranks.filter(|rank| (rank.role() == Role::Prefill) == prefill);
        (count.count() as u32).saturating_mul(in_each)
    };
    let (prefill, decode) = (instances(true), instances(false));
    (argv, Probe::Dynamo { prefill, decode })
}

fn sglang_router(plan: &Blueprint<'_>, socket: Socket, process: &mut Process) -> (Argv, Probe) {
    let recipe = plan.recipe;
    let mut argv = Argv::new(["python", "-m", "sglang_router.launch_router"]);
    argv.word(match recipe.is_disaggregated() {
        true => "--pd-disaggregation",
        false => "--worker-urls",
    });
    for (leader, http) in plan.leaders().filter_map(|rank| Some((rank, rank.http?))) {
        let args = plan.spec(leader.role()).args;
        let is_grpc = args.find(&["grpc-mode"]).and_then(Arg::switch) == Some(true);
        let url = http.url(if is_grpc { "grpc" } else { "http" });
        // The worker obeys the recipe's own bootstrap port, so the router must name that one.
        let bootstrap = match args.find(&["disaggregation-bootstrap-port"]) {
            Some(own) => Some(Text::from(own.text())),
            None => leader.bootstrap.map(|socket| Symbol::Port(socket).into()),
        };
        match leader.role() {
            Role::Prefill => argv.flag("--prefill", url).words(bootstrap),
            Role::Decode => argv.flag("--decode", url),
            Role::Agg => argv.word(url),
        };
    }
    argv.listen(socket);

    let mut metrics = Argv::default();
    let own = |name| recipe.frontend.args.mentions(&[name]);
    if !own("prometheus-host") {
        metrics.flag("--prometheus-host", Symbol::Bind(socket.node));
    }
    if !own("prometheus-port") {
        let socket = socket.node.port(port::ROUTER_METRICS);
        metrics.flag("--prometheus-port", Symbol::Port(socket));
    }
    process.when_bound.args = metrics.0;

    let workers = |role| recipe.role(role).map_or(0, |spec| spec.workers);
    let probe = Probe::SglangRouter {
        prefill: workers(Role::Prefill),
        decode: workers(Role::Decode),
        regular: workers(Role::Agg),
    };
    (argv, probe)
}

fn trtllm_serve(plan: &Blueprint<'_>, socket: Socket, process: &mut Process) -> (Argv, Probe) {
    let frontend = &plan.recipe.frontend;
    let servers = |role, routing: &Args| {
        let leaders = plan.leaders().filter(|leader| leader.role() == role);
        let quoted = |http: Socket| Text::from("\"") + http.address() + "\"";
        let urls: Vec<Text> = leaders.filter_map(|rank| rank.http).map(quoted).collect();
        let routing = match routing.is_empty() {
            true => String::new(),
            false => format!(", \"router\": {}", json!(routing)),
        };
        Text::from(format!("{{\"num_instances\": {}, \"urls\": [", urls.len()))
            + Text::join(urls, ", ")
            + format!("]{routing}}}")
    };
    let mut fields = vec![
        Text::from("\"context_servers\": ") + servers(Role::Prefill, &frontend.ctx_router),
        Text::from("\"generation_servers\": ") + servers(Role::Decode, &frontend.gen_router),
        Text::from("\"hostname\": \"") + Symbol::Bind(socket.node) + "\"",
        Text::from("\"port\": ") + Symbol::Port(socket),
    ];
    let extra = frontend.server_config_extra.0.iter();
    fields.extend(extra.map(|(key, value)| json_fields([(key.as_str(), value)]).into()));
    process.files.push(File {
        path: "ser.yaml".into(),
        content: Text::from("{\n  ") + Text::join(fields, ",\n  ") + "\n}\n",
    });

    let mut argv = Argv::new(["trtllm-serve", "disaggregated"]);
    argv.flag("--config", Text::from(Symbol::LogDir) + "/ser.yaml");
    (argv, Probe::http("/health"))
}
