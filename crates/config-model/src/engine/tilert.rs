//! TileRT, which decodes what one vLLM worker has prefilled, and its router.

use infersweep_source::Findings;

use super::backend::{Backend, FlagNames, Forcing};
use super::command_line::{CommandLine, Ready, Word};
use super::list::EngineType;
use super::start::{Rank, Start};
use crate::Role;
use crate::recipe::{Args, FrontendType, Setting, Speculation};

pub(super) const BACKEND: Backend = Backend {
    frameworks: &["tilert"],
    frontends: &[FrontendType::TilertRouter],
    prefill_by: Some(EngineType::Vllm),
    set_by_launcher: &["engine", "http-port", "ctrl-port"],
    flags: FlagNames {
        context_length: &["max-seq-len"],
        ..FlagNames::NONE
    },
    takes_dashes_for_underscores: true,
    speculation,
    forcing: Some(Forcing::Variable {
        name: "TILERT_SIMULATE_ACC_LEN",
        less: 0.0,
        with: &[("TILERT_SIMULATE_ACC_METHOD", "match-expected")],
    }),
    transport,
    metrics_path: None,
    ..Backend::PLAIN
};

fn speculation(args: &Args) -> Option<Speculation<'_>> {
    let switch = args.switch(&["with-mtp"]);
    let mut found = Speculation::new(switch.key.filter(|_| switch.value)?, "mtp".to_owned());
    found.draft_length = args.number(&["num-mtp"]);
    Some(found)
}

fn transport(args: &Args) -> Option<Setting<'_, String>> {
    let flag = args.find(&["transport"])?;
    Some(Setting::by(flag.key, flag.text().to_lowercase()))
}

/// It takes converted weights from a flag of the recipe's, and listens on every address.
pub(super) fn worker<T: Word>(
    start: &Start<'_, T>,
    rank: &Rank<'_, T::Node>,
    line: &mut CommandLine<T>,
) -> Result<(), Findings> {
    let port = start.port_on_one_node(rank)?;
    let mut args = start.spec(rank).args;
    args.remove(BACKEND.set_by_launcher);
    let dashed = args
        .0
        .into_iter()
        .map(|(key, value)| (key.replace('_', "-"), value));
    line.words(["python", "-m", "tilert.pd_vllm.decode_server"])
        .flag("--engine", "tilert")
        .flag("--http-port", T::port(rank.node, port))
        .flag("--ctrl-port", T::port(rank.node, rank.transfer))
        .args_repeated(&Args(dashed.collect()));
    line.ready = Ready::healthy();
    Ok(())
}

pub(super) fn router<T: Word>(
    start: &Start<'_, T>,
    node: T::Node,
    port: u16,
    line: &mut CommandLine<T>,
) -> Result<(), Findings> {
    let prefill = start.servers(Role::Prefill);
    let [(_, prefill)] = &prefill[..] else {
        let message = format!(
            "TileRT's router takes one prefill worker, not {}",
            prefill.len()
        );
        return Err(start.recipe.cannot_launch(
            &["roles", "prefill", "workers"],
            message,
            "set it to 1",
        ));
    };
    let decoders = start
        .servers(Role::Decode)
        .into_iter()
        .filter_map(|(server, _)| {
            Some(
                T::address(server.node, server.transfer) + ":" + T::port(server.node, server.http?),
            )
        });
    line.words(["python", "-m", "tilert.pd_vllm.pd_router"])
        .flag("--vllm-url", T::from("http://") + prefill.clone())
        .word("--decode")
        .words(decoders)
        .listen(node, port)
        .args_repeated(&start.recipe.frontend.args);
    line.is_set_up_like_a_worker = true;
    line.ready = Ready::healthy();
    Ok(())
}
