//! etcd, NATS, Mooncake's master and a recipe's own services, and how workers find them.

use std::time::Duration;

use infersweep_config_model::engine::{fill, unsupported};
use infersweep_config_model::recipe::{Arg, Location, Phase, Service, ServiceType};
use infersweep_source::Findings;

use super::blueprint::{Blueprint, Line};
use super::ranks::port;
use super::simulator;
use crate::deployment::{
    File, Kind, Node, Probe, Process, ProcessId, Readiness, StartOrder, Symbol, Text,
};

const INFRA_DEADLINE: Duration = Duration::from_secs(300);
const DEADLINE: Duration = Duration::from_secs(120);

/// Adds the services of a phase. Returns what the next phase has to wait for.
pub(super) fn add(
    blueprint: &Blueprint<'_>,
    phase: Phase,
    order: &mut StartOrder,
    after: &[ProcessId],
) -> Result<Vec<ProcessId>, Findings> {
    let mut added = Vec::new();
    for service in wanted(blueprint).filter(|service| phase_of(service) == phase) {
        let nodes = match service.placement.node {
            _ if !own_ports(service.kind).is_empty() => vec![blueprint.layout.infra],
            location => blueprint
                .layout
                .nodes_at(location.unwrap_or(Location::Head)),
        };
        for &node in &nodes {
            let name = unique_name(&service, (nodes.len() > 1).then_some(node), order);
            let process = match (blueprint.simulated, own_ports(service.kind).first()) {
                (false, _) => process(blueprint, &service, name, node)?,
                (true, Some(&port)) => {
                    simulator::stand_in(blueprint, name, Kind::Service, node.port(port))
                }
                (true, None) => continue,
            };
            added.push(order.add(process, after));
        }
    }
    Ok(if added.is_empty() {
        after.to_vec()
    } else {
        added
    })
}

/// The recipe's services, and etcd and NATS if Dynamo implies them.
fn wanted(blueprint: &Blueprint<'_>) -> impl Iterator<Item = Service> {
    use ServiceType::{DcgmExporter, Etcd, Nats, NodeExporter};
    let implied = [Etcd, Nats].into_iter();
    let implied = implied
        .filter(|&kind| blueprint.recipe.service(kind).is_none())
        .map(|kind| {
            let mut service = Service::default();
            service.kind = kind;
            service
        });
    let all = implied.chain(blueprint.recipe.services.iter().cloned());
    all.filter(|service| service.enabled != Some(false) && service.external.is_none())
        .filter(|service| match service.kind {
            Etcd | Nats => blueprint.start.under_dynamo(),
            DcgmExporter | NodeExporter => false,
            _ => true,
        })
}

fn phase_of(service: &Service) -> Phase {
    service.start.unwrap_or(match service.kind {
        ServiceType::Etcd | ServiceType::Nats => Phase::Infra,
        ServiceType::MooncakeMaster | ServiceType::Other => Phase::BeforeWorkers,
        _ => Phase::AfterFrontend,
    })
}

/// The ports of a built-in service.
fn own_ports(kind: ServiceType) -> &'static [u16] {
    match kind {
        ServiceType::Etcd => &[port::ETCD],
        ServiceType::Nats => &[port::NATS],
        ServiceType::MooncakeMaster => &[
            port::MOONCAKE,
            port::MOONCAKE_METADATA,
            port::MOONCAKE_METRICS,
        ],
        _ => &[],
    }
}

fn unique_name(service: &Service, node: Option<Node>, order: &StartOrder) -> String {
    let mut name = match service.kind {
        ServiceType::Etcd => "etcd".to_owned(),
        ServiceType::Nats => "nats".to_owned(),
        ServiceType::MooncakeMaster => "mooncake-master".to_owned(),
        _ => {
            let safe = service
                .name
                .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            format!("service-{safe:.64}")
        }
    };
    name.extend(node.map(|node| format!("-{node}")));
    if order.iter().any(|process| process.name == name) {
        name = format!("{name}.{}", order.iter().count());
    }
    name
}

fn process(
    blueprint: &Blueprint<'_>,
    service: &Service,
    name: String,
    node: Node,
) -> Result<Process, Findings> {
    let is_built_in = !own_ports(service.kind).is_empty();
    let cannot = |what| {
        unsupported(
            blueprint.recipe,
            &["services"],
            &format!("service `{}`, {what}", service.name),
        )
    };
    if service.nodes > 0 || !service.source.is_empty() || !service.readiness.log.is_empty() {
        return Err(cannot("which sets `nodes`, `source` or `readiness.log`"));
    }
    if service.command.is_empty() && !is_built_in {
        return Err(cannot("which has no `command`"));
    }
    let placeholder = |name: &str| {
        Some(Text::from(match name {
            "node" | "node_ip" => Symbol::Host(node),
            "head_node" | "head_ip" => Symbol::Host(blueprint.layout.head),
            "infra_node" | "infra_ip" => Symbol::Host(blueprint.layout.infra),
            "master_port" => Symbol::Port(blueprint.layout.infra.port(port::MOONCAKE)),
            "metadata_port" => Symbol::Port(blueprint.layout.infra.port(port::MOONCAKE_METADATA)),
            _ => return None,
        }))
    };
    let words = service.command.iter().map(|word| fill(word, placeholder));
    let mut process = Process::new(name, Kind::Service, node, words);
    if service.command.is_empty() {
        built_in(service, &mut process);
    }
    process
        .argv
        .extend(service.args.iter().map(|word| fill(word, placeholder)));
    if blueprint.start.under_dynamo() && !is_built_in {
        join_dynamo(blueprint, &mut process);
    }
    for (name, value) in &service.env {
        process.set_env(name, fill(value, placeholder));
    }
    process.preamble.extend(service.preamble.clone());
    let image = service.container.as_ref();
    process.image = image.or(blueprint.recipe.model.container.as_ref()).cloned();
    process.srun_options = service.srun_options.clone();
    process.critical = service
        .critical
        .unwrap_or(service.kind != ServiceType::Generic);
    process.readiness = readiness(service, node);
    process.read_variables();
    Ok(process)
}

fn built_in(service: &Service, process: &mut Process) {
    let node = process.node;
    let number = |port| Symbol::Port(node.port(port));
    let listen = |port| Text::from("http://") + Symbol::Bind(node) + ":" + number(port);
    let mut line = Line::default();
    if service.kind == ServiceType::MooncakeMaster {
        line.word("mooncake_master")
            .word(Text::from("--port=") + number(port::MOONCAKE))
            .word("--enable_http_metadata_server=true")
            .word(Text::from("--http_metadata_server_port=") + number(port::MOONCAKE_METADATA))
            .word("--eviction_high_watermark_ratio=0.9")
            .word("--default_kv_lease_ttl=10000")
            .word("--rpc_thread_num=16")
            .word("--enable_metric_reporting=true")
            .word(Text::from("--metrics_port=") + number(port::MOONCAKE_METRICS));
        process.argv = line.argv;
        return;
    }

    // A new folder for each start, or a retried job would find the workers of the last one.
    // On shared storage, etcd times out while the workers load their weights.
    let data = Text::from(Symbol::TempDir) + "/infersweep-" + &process.name + "-" + Symbol::Unique;
    if service.kind == ServiceType::Etcd {
        line.word("etcd")
            .flag("--data-dir", data)
            .flag("--listen-client-urls", listen(port::ETCD))
            .flag("--advertise-client-urls", node.port(port::ETCD).url("http"));
        process.when_bound.args = vec!["--listen-peer-urls".into(), listen(port::ETCD_PEER)];
    } else {
        line.words(["nats-server", "-js"])
            .flag("-sd", data)
            .flag("-a", Symbol::Bind(node))
            .flag("-p", number(port::NATS));
        if let Some(megabytes) = service
            .options
            .find(&["max_payload_mb"])
            .and_then(Arg::number)
        {
            line.flag("-c", Text::from(Symbol::LogDir) + "/nats.conf");
            process.files.push(File {
                path: "nats.conf".into(),
                content: format!("max_payload: {}\n", u64::from(megabytes) << 20).into(),
            });
        }
    }
    process.argv = line.argv;
    // srt-slurm keeps both programs in its configs folder.
    process
        .preamble
        .push(r#"PATH=$INFERSWEEP_CONFIGS:$PATH"#.to_owned());
    process.set_default_env("INFERSWEEP_CONFIGS", Symbol::ConfigsDir);
}

fn readiness(service: &Service, node: Node) -> Vec<Readiness> {
    let written = &service.readiness;
    let deadline = match (written.timeout_seconds, phase_of(service)) {
        (Some(seconds), _) => Duration::from_secs(seconds.into()),
        (None, Phase::Infra) => INFRA_DEADLINE,
        (None, _) => DEADLINE,
    };
    let at = |port, probe| Readiness {
        socket: node.port(port),
        probe,
        deadline,
    };
    let port_of = |arg: Option<Arg<'_>>| u16::try_from(arg?.number()?).ok();
    if let Some(port) = port_of(written.http.find(&["port"])) {
        let path = written
            .http
            .find(&["path"])
            .map_or("/health".into(), Arg::text);
        return vec![at(port, Probe::Http { path })];
    }
    match written.port.or(port_of(written.tcp.find(&["port"]))) {
        Some(port) => vec![at(port, Probe::Tcp)],
        None => Vec::from_iter(
            own_ports(service.kind)
                .iter()
                .map(|&port| at(port, Probe::Tcp)),
        ),
    }
}

/// Tells a process where etcd and NATS are, and how Dynamo's parts talk.
pub(super) fn join_dynamo(blueprint: &Blueprint<'_>, process: &mut Process) {
    let url = |kind, scheme, port| {
        let external = blueprint
            .recipe
            .service(kind)
            .and_then(|service| service.external.as_ref());
        external.map_or_else(|| blueprint.layout.infra.port(port).url(scheme), Text::from)
    };
    process.set_env("ETCD_ENDPOINTS", url(ServiceType::Etcd, "http", port::ETCD));
    process.set_env("NATS_SERVER", url(ServiceType::Nats, "nats", port::NATS));
    process.set_env("DYN_REQUEST_PLANE", blueprint.start.request_plane());
    if let Some(version) = &blueprint.recipe.dynamo.source.wheel {
        let wheel = format!("ai_dynamo-{version}-py3-none-any.whl");
        process.set_env("DYNAMO_VERSION", version);
        process.set_env("DYNAMO_WHEEL_NAME", wheel);
    }
    if let Some(plane) = &blueprint.recipe.dynamo.event_plane {
        process.set_env("DYN_EVENT_PLANE", plane);
    }
    process.set_default_env("DYN_SKIP_SGLANG_LOG_FORMATTING", "1");
    for listener in ["SYSTEM", "TCP_RPC", "TCP_RESPONSE_STREAM", "EVENT_PLANE"] {
        let address = Symbol::Bind(process.node).into();
        process
            .when_bound
            .env
            .insert(format!("DYN_{listener}_HOST"), address);
    }
}

/// Tells a worker where Mooncake's master is, if the recipe has one.
pub(super) fn join_mooncake(blueprint: &Blueprint<'_>, process: &mut Process) {
    let master = blueprint.recipe.service(ServiceType::MooncakeMaster);
    let Some(master) = master.filter(|master| master.enabled != Some(false)) else {
        return;
    };
    let own = blueprint.layout.infra.port(port::MOONCAKE).address();
    let address = master.external.as_ref().map_or(own, Text::from);
    let metadata = blueprint
        .layout
        .infra
        .port(port::MOONCAKE_METADATA)
        .url("http")
        + "/metadata";
    let hostname = process.env.entry("MOONCAKE_LOCAL_HOSTNAME".into());
    hostname.or_insert(Symbol::Host(process.node).into());
    process.set_env("MOONCAKE_MASTER", address);
    process.set_env("MOONCAKE_TE_META_DATA_SERVER", metadata);
}
