//! What the routers that descend from SGLang's have in common.

use super::command_line::{CommandLine, Ready, Word};
use super::start::{Rank, Start};
use crate::Role;

const METRICS_PORT: u16 = 29000;

/// How a router is told of one server.
pub(super) struct Listed<T> {
    /// Such as `http`.
    pub scheme: &'static str,
    /// The port at which decode workers find it, if it prefills and the router needs that.
    pub bootstrap: Option<T>,
}

impl<T: Word> CommandLine<T> {
    /// Names every server, and makes the router ready once it has them all. `disaggregation` is
    /// its flag for prefill and decode workers.
    pub(super) fn list_servers(
        &mut self,
        start: &Start<'_, T>,
        disaggregation: &str,
        describe: impl Fn(&Rank<'_, T::Node>) -> Listed<T>,
    ) -> &mut Self {
        self.word(match start.recipe.is_disaggregated() {
            true => disaggregation,
            false => "--worker-urls",
        });
        for (server, address) in Role::ALL.into_iter().flat_map(|role| start.servers(role)) {
            let Listed { scheme, bootstrap } = describe(server);
            let url = T::from(scheme) + "://" + address;
            match server.role() {
                Role::Prefill => self.flag("--prefill", url).words(bootstrap),
                Role::Decode => self.flag("--decode", url),
                Role::Agg => self.word(url),
            };
        }
        self.ready = Some(Ready::ListsWorkers);
        self
    }

    /// Keeps the router's own metrics on the node's one address, unless the recipe places them.
    pub(super) fn bind_router_metrics(&mut self, start: &Start<'_, T>, node: T::Node) -> &mut Self {
        for (name, value) in [
            ("prometheus-host", T::bind(node)),
            ("prometheus-port", T::port(node, METRICS_PORT)),
        ] {
            if !start.recipe.frontend.args.mentions(&[name]) {
                self.when_bound
                    .extend([T::from(format!("--{name}")), value]);
            }
        }
        self
    }
}
