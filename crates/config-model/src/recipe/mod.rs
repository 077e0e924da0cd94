//! srt-slurm recipes: how to start the workers of one topology.
//!
//! A [`RecipeFile`] has one [`Variant`] or several. Reading one merges its layers, lowers schema 1
//! to schema 2, and gives a [`Resolved`] recipe that knows where each of its values was written.
//!
//! ```
//! use infersweep_config_model::Role;
//! use infersweep_config_model::recipe::RecipeFile;
//! use infersweep_source::{Findings, SourceFile};
//!
//! let text = "\
//! base:
//!   resources: {agg_nodes: 2, agg_workers: 1}
//! zip_override_split:
//!   resources:
//!     agg_workers: [2, 4]
//! ";
//! let mut findings = Findings::new();
//! let file = RecipeFile::parse(&SourceFile::new("agg.yaml", text), &mut findings).unwrap();
//! let variants = file.variants(Some("zip_override_split[1]")).unwrap();
//! let recipe = variants[0].read(&mut findings).unwrap();
//!
//! assert_eq!(recipe.gpus_per_worker(Role::Agg), 2);
//! assert_eq!(recipe.place(&["roles", "agg", "workers"]).line(), 5);
//! ```

mod args;
mod benchmark;
mod engine;
mod file;
mod flags;
mod frontend;
mod layer;
mod load;
mod lower;
mod model;
mod parallelism;
mod params;
mod placeholder;
mod references;
mod resolved;
mod route;
mod schema1;
mod script;
mod slips;
mod speculation;
mod sweep;
mod unused;

use infersweep_source::RuleId;

pub(crate) use self::args::is_one_of;
pub use self::args::{Arg, Args, Env, Setting, argument_text};
pub use self::benchmark::{Benchmark, Driver, Profiler, Profiling, Steps};
pub use self::engine::{DpLaunchMode, Engine};
pub use self::file::{RecipeFile, Variant, split_selector};
pub use self::frontend::{
    Dynamo, DynamoSource, Frontend, FrontendType, Location, Phase, Placement, Service,
    ServiceReadiness, ServiceType,
};
pub use self::model::{
    HealthCheck, Identity, Model, Nodes, Recipe, Resources, RoleSpec, Roles, Slurm,
};
pub use self::parallelism::Parallelism;
pub use self::params::{Params, differences};
pub use self::references::{Dram, References};
pub use self::resolved::{CANNOT_LAUNCH, Resolved};
pub use self::script::{benchmark_script, script_candidates, script_folder};
pub use self::speculation::Speculation;
pub(crate) use self::sweep::label;
pub use self::unused::Unused;
pub(crate) use crate::Role;
pub use crate::engine::EngineType;

/// A selector names no variant of its file, or not exactly one fits a job.
pub const RECIPE_VARIANT: RuleId = RuleId::new("recipe-variant");
/// An `@fabric` or `@dram` value has nothing to stand for.
pub const RECIPE_REFERENCE: RuleId = RuleId::new("recipe-reference");
/// A placeholder has no axis under `sweep`, or an axis is unused or malformed.
pub const RECIPE_SWEEP: RuleId = RuleId::new("recipe-sweep");

/// The most variants that one selector may name.
const MAX_VARIANTS: usize = 1000;

/// The JSON Schema of a recipe file. It describes schema 2, and lets schema 1 pass.
pub fn json_schema() -> schemars::Schema {
    let mut generator = schemars::SchemaGenerator::default();
    let recipe = generator.subschema_for::<Recipe>();
    // A placeholder may stand for a value of any type.
    let is_current = serde_json::json!({
        "properties": {"schema": {"const": 2}},
        "required": ["schema"],
        "not": {"required": ["sweep"]},
    });
    schemars::json_schema!({
        "$schema": generator.settings().meta_schema.as_deref(),
        "title": "Recipe",
        "description": "An srt-slurm recipe: how to start the workers of one topology.",
        "type": "object",
        "properties": {
            "sweep": {
                "description": "Axes. Each combination of their values is a variant, with `{AXIS}` filled in.",
                "type": "object",
                "additionalProperties": {"type": "array", "minItems": 1},
            },
            "cluster": {"description": "When the recipe is run alone: the keys of a cluster file.", "type": "object"},
            "evals": {
                "description": "When the recipe is run alone: an eval task, or the `evals` of a project file.",
                "type": ["string", "object"],
            },
            "base": {
                "description": "What all variants share.",
                "type": "object",
                "if": is_current,
                "then": recipe,
            },
        },
        "patternProperties": {
            "^override_": {"description": "A variant, merged over `base`.", "type": "object"},
            "^zip_override_": {"description": "One variant for each item of its lists.", "type": "object"},
        },
        "if": is_current,
        "then": {"allOf": [recipe], "properties": {"base": recipe}},
        "$defs": generator.definitions(),
    })
}
