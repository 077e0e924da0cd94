//! Downloading an `hf:` model once, since workers that race for one cache fail on its locks.

use std::time::Duration;

use infersweep_config_model::recipe::Arg;

use super::blueprint::Blueprint;
use crate::deployment::{Kind, ModelSource, Probe, Process, Readiness};

/// Enough for a terabyte at 70 MB/s.
const DEADLINE: Duration = Duration::from_secs(4 * 3600);

const DOWNLOAD: &str = "import sys, huggingface_hub; model, revision, folder = sys.argv[1:]; \
    huggingface_hub.snapshot_download(model, revision=revision or None, cache_dir=folder or None)";

/// The process that fills the cache, if several would. When it fails, the workers try themselves.
pub(super) fn process(blueprint: &Blueprint<'_>, model: Option<&ModelSource>) -> Option<Process> {
    let (Some(ModelSource::Hub(name)), [first, _, ..]) = (model, blueprint.start.ranks) else {
        return None;
    };
    let (recipe, spec) = (blueprint.recipe, blueprint.start.spec(first));
    let flag = |name| spec.args.find(&[name]).map(Arg::text).unwrap_or_default();
    let needs_weights = blueprint.start.engine(first).kind.backend().downloads_model
        && flag("load-format") != "dummy";
    if blueprint.simulated || !needs_weights {
        return None;
    }
    let (revision, folder) = (flag("revision"), flag("download-dir"));
    let argv = ["python3", "-c", DOWNLOAD, name, &revision, &folder];
    let mut process = Process::new("fetch-model", Kind::Service, first.node, argv);
    process.image = spec
        .container
        .clone()
        .or_else(|| recipe.model.container.clone());
    process.srun_options = recipe.srun_options.clone();
    for (name, value) in spec.env.iter().chain(&recipe.environment) {
        process.set_env(name, value);
    }
    process.critical = false;
    process.readiness = vec![Readiness {
        socket: blueprint.entrance.public,
        probe: Probe::Ended,
        deadline: DEADLINE,
    }];
    process.read_variables();
    Some(process)
}
