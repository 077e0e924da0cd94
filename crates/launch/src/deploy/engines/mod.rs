//! The command of each engine.

mod command;
mod mocker;
mod sglang;
mod trtllm;
mod vllm;

use infersweep_config_model::Role;
use infersweep_config_model::recipe::{Args, EngineType};
use serde_json::{Value, json};

use super::argv::{Argv, json_fields};
use super::ranks::Rank;
use super::{Blueprint, Refusal};
use crate::deployment::{Probe, Process, Symbol, Text};

/// Appends the engine's command to a worker process, with whatever else that engine needs.
pub(super) fn complete(
    plan: &Blueprint<'_>,
    rank: &Rank<'_>,
    process: &mut Process,
) -> Result<(), Refusal> {
    let mut argv = match plan.recipe.engine.kind {
        EngineType::Vllm => vllm::command(plan, rank, process),
        EngineType::Trtllm => trtllm::command(plan, rank, process),
        EngineType::Mocker => mocker::command(plan, rank),
        EngineType::Command => command::command(plan, rank, process)?,
        _ => sglang::command(plan, rank),
    };
    argv.words(plan.spec(rank.role()).extra_args);
    process.argv.extend(argv.0);

    let is_direct = plan.entrance.routers.is_empty();
    if is_direct && rank.is_leader() && plan.recipe.engine.kind != EngineType::Command {
        let probe = |path| plan.readiness(plan.entrance.public, Probe::http(path));
        process.readiness = vec![probe("/health"), probe("/v1/models")];
    }
    Ok(())
}

impl Argv {
    fn disaggregation_mode(&mut self, role: Role) -> &mut Self {
        let mode = (role != Role::Agg).then(|| role.as_str());
        self.optional("--disaggregation-mode", mode)
    }

    fn request_plane(&mut self, plan: &Blueprint<'_>) -> &mut Self {
        self.flag("--request-plane", plan.request_plane())
    }

    fn dump_config(&mut self, rank: &Rank<'_>) -> &mut Self {
        let file = Text::from(Symbol::HostLogDir) + "/" + Symbol::Host(rank.node) + "_config.json";
        self.flag("--dump-config-to", file)
    }

    /// The role's settings go over the usual ones and the engine's `extra` one.
    fn kv_events(&mut self, rank: &Rank<'_>, own: Option<Args>, extra: Option<&str>) -> &mut Self {
        let Some(own) = own else {
            return self;
        };
        let mut config = Args::default();
        config.set("publisher", "zmq");
        config.set("topic", "kv-events");
        config
            .0
            .extend(extra.map(|key| (key.to_owned(), json!(true))));
        config.0.extend(own.0);
        config.remove(&["endpoint"]);
        let fields = config.0.iter().map(|(key, value)| (key.as_str(), value));
        let start = format!(r#"{{{}, "endpoint": "tcp://*:"#, json_fields(fields));
        let json = Text::from(start) + Symbol::Port(rank.kv_events) + r#""}"#;
        self.flag("--kv-events-config", json)
    }
}

/// A JSON object as Python writes it.
fn json_object(fields: &[(&str, Value)]) -> String {
    let fields = fields.iter().map(|(key, value)| (*key, value));
    format!("{{{}}}", json_fields(fields))
}
