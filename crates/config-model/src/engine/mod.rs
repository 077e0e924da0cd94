//! The engines. Each has one module, which says how its flags are read and how it is started.
//!
//! Such a module has a constant `BACKEND`, which is a [`Backend`], and a function `worker`, which
//! writes the command of one process. An engine's own router is in its module too.
//!
//! This is how infersweep's crates work together, and no part of the public API.

mod backend;
mod command_line;
mod list;
mod release;
mod router;
mod start;
mod vllm_router;

use infersweep_source::Findings;

pub use self::backend::{Backend, FlagNames, Forcing, Foreign, MetricNames};
pub use self::command_line::{CommandLine, Monitoring, Ready, Word, fill};
pub use self::list::EngineType;
pub use self::start::{Placed, Rank, Split, Start, unsupported};
use crate::recipe::FrontendType;

/// Declares each engine's module, and the dispatch to it.
macro_rules! dispatch {
    ($($variant:ident = $module:ident,)*) => {
        $(mod $module;)*

        impl EngineType {
            /// Every engine.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// What is known about this engine.
            #[doc(hidden)]
            pub fn backend(self) -> &'static Backend {
                match self { $(Self::$variant => &$module::BACKEND,)* }
            }
        }

        /// Completes the command of one process of a worker.
        pub fn worker<T: Word>(
            start: &Start<'_, T>,
            rank: &Rank<'_, T::Node>,
            line: &mut CommandLine<T>,
        ) -> Result<(), Findings> {
            match start.engine(rank).kind {
                $(EngineType::$variant => $module::worker(start, rank, line),)*
            }
        }
    };
}

list::each_engine!(dispatch);

impl EngineType {
    /// The engine that a master config's `framework` names, such as `dynamo-trt`.
    pub fn of_framework(framework: &str) -> Option<Self> {
        framework.split('-').find_map(|word| {
            let mut engines = Self::ALL.iter().copied();
            engines.find(|engine| engine.backend().frameworks.contains(&word))
        })
    }
}

impl Forcing {
    /// Every engine's way. Each counts in every recipe, since a `command` may run any engine.
    pub fn all() -> impl Iterator<Item = Self> {
        backends().filter_map(|engine| engine.forcing)
    }
}

/// The backend of every engine.
pub fn backends() -> impl Iterator<Item = &'static Backend> {
    EngineType::ALL.iter().map(|engine| engine.backend())
}

/// Completes the command of an engine's own router, which listens on `port` of `node`.
pub fn router<T: Word>(
    start: &Start<'_, T>,
    node: T::Node,
    port: u16,
    line: &mut CommandLine<T>,
) -> Result<(), Findings> {
    use FrontendType as F;
    match start.recipe.frontend.kind {
        F::SglangRouter => sglang::router(start, node, port, line),
        F::TrtllmServe => trtllm::router(start, node, port, line),
        F::VllmRouter => vllm_router::router(start, node, port, line),
        F::Atomesh => atom::router(start, node, port, line),
        F::TilertRouter => tilert::router(start, node, port, line)?,
        kind @ (F::Dynamo | F::Sglang | F::Vllm | F::None | F::Sim) => {
            let what = format!("`{kind}` as an engine's router");
            return Err(unsupported(start.recipe, &["frontend", "type"], &what));
        }
    }
    Ok(())
}
