//! Reading a cluster file, and the checks that its types don't make.

use infersweep_source::rules::INVALID_VALUE;
use infersweep_source::yaml::{self, Decoder, Value};
use infersweep_source::{Finding, Findings, Place, SourceFile, Step, did_you_mean};

use super::{Cluster, FORMAT, Runtime, Scheduler, Setting, secrets};

/// More client nodes than this is a slip of the pen.
const MAX_CLIENT_NODES: u32 = 1024;

/// What a run sets or leaves out in every submission, to find its jobs and their output again.
const OWN_SBATCH_OPTIONS: [&str; 13] = [
    "array",
    "chdir",
    "error",
    "export",
    "input",
    "job-name",
    "nodes",
    "output",
    "quiet",
    "requeue",
    "test-only",
    "wait",
    "wrap",
];

impl Cluster {
    /// Reads a cluster file, or srt-slurm's `srtslurm.yaml`. `None` comes with an error among the findings.
    pub fn read(file: &SourceFile, findings: &mut Findings) -> Option<Self> {
        let (value, root) = (yaml::parse(file, findings)?, file.root());
        // First, or a newer file's new keys would bury the one thing that matters.
        let format = value
            .get("format")
            .and_then(|format| format.scalar_text()?.parse::<u64>().ok());
        if let Some(format) = format.filter(|&format| format > u64::from(FORMAT)) {
            let message =
                format!("this file has format {format}, and this infersweep reads up to {FORMAT}");
            findings.push(
                Finding::error(INVALID_VALUE, root.key("format"), message)
                    .help("use a newer infersweep"),
            );
            return None;
        }
        if value.is_null() {
            let empty = Finding::error(INVALID_VALUE, root, "the cluster file is empty");
            findings.push(empty.help("`scheduler: slurm` is enough to start with"));
            return None;
        }
        if let Some(keys) = value
            .as_map()
            .filter(|keys| super::elsewhere::is_srtslurm(keys))
        {
            return Self::from_srtslurm(keys, &root, findings);
        }
        Self::decode(&value, &|key| root.key(key), &root, findings)
    }

    /// Decodes and checks the keys of a cluster file, which stand at `root`. `place` finds each.
    pub(super) fn decode(
        value: &Value,
        place: &dyn Fn(&str) -> Place,
        root: &Place,
        findings: &mut Findings,
    ) -> Option<Self> {
        let locate = |steps: &[Step]| match steps {
            [Step::Key(key), rest @ ..] => place(key).join(rest.iter().cloned()),
            _ => root.clone(),
        };
        let before = findings.error_count();
        let mut cluster: Self = Decoder::new().decode_with(value, &locate, findings)?;
        cluster.finish(place, findings);
        // A misspelt key is an error too: its job would run with another setting than was meant.
        (findings.error_count() == before).then_some(cluster)
    }

    /// Fills in `@fabric` values and checks the whole. `place` finds a key of a cluster file.
    pub(super) fn finish(&mut self, place: &dyn Fn(&str) -> Place, findings: &mut Findings) {
        let mut refuse = |place: Place, message: &str, help: &str| {
            findings.push(Finding::error(INVALID_VALUE, place, message).help(help));
        };
        let of_setup = self.host_setup.iter_mut().flat_map(|setup| &mut setup.env);
        for (name, value) in self.env.iter_mut().chain(of_setup) {
            let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
            if !name.chars().all(plain) || !name.starts_with(|c: char| !c.is_ascii_digit()) {
                let message = format!("`{name}` is no name for a variable");
                refuse(
                    place("env").key(name),
                    &message,
                    "use letters, digits and underscores",
                );
            }
            let Some(wanted) = value.as_str().strip_prefix("@fabric.") else {
                continue;
            };
            match self.fabric.get(wanted) {
                Some(found) => *value = found.clone(),
                None => {
                    let hint = did_you_mean(wanted, self.fabric.keys().map(String::as_str));
                    let message = format!("the cluster has no `{wanted}` under `fabric`");
                    refuse(place("env").key(name), &message, &hint);
                }
            }
        }
        for (host, inside) in self
            .mounts
            .iter()
            .filter(|(_, inside)| !inside.starts_with(['/', '$', '~']))
        {
            let message = format!("`{inside}` is no absolute path in a container");
            refuse(
                place("mounts").key(host),
                &message,
                "write `/path/on/the/node: /path/inside`",
            );
        }
        if self.format == 0 {
            refuse(
                place("format"),
                "there is no format 0",
                &format!("write `format: {FORMAT}`"),
            );
        }
        if self.gpus_per_node == Some(0) {
            refuse(
                place("gpus-per-node"),
                "a node needs at least one GPU",
                "for nodes without any, write `gres: none`",
            );
        }
        if self.gres != "none" && !self.gres.contains("{gpus}") {
            refuse(
                place("gres"),
                "this lacks `{gpus}`",
                "write it like \"gpu:h100:{gpus}\", or `none`",
            );
        }
        if self.client_nodes > MAX_CLIENT_NODES {
            let message = format!("a job may have {MAX_CLIENT_NODES} client nodes at most");
            refuse(
                place("client-nodes"),
                &message,
                "one node drives tens of thousands of streams",
            );
        }
        if self.scheduler == Scheduler::Local && self.container_runtime == Runtime::Pyxis {
            refuse(
                place("container-runtime"),
                "pyxis is a plug-in of Slurm",
                "use `scheduler: slurm`, or `docker`, `podman` or `apptainer`",
            );
        }
        let is_slurm = self.scheduler == Scheduler::Slurm;
        let shares_nodes = !self.exclusive || !self.is_exclusive(1);
        if is_slurm && self.container_runtime == Runtime::Docker && shares_nodes {
            refuse(
                place("exclusive"),
                "Docker's containers run outside Slurm's limits, and would use other jobs' GPUs",
                "use `exclusive: true`, or another runtime",
            );
        }
        let takes_options = !matches!(self.container_runtime, Runtime::None | Runtime::Pyxis);
        if !self.container_options.is_empty() && !takes_options {
            refuse(
                place("container-options"),
                "`container-options` needs Docker, Podman or Apptainer as the runtime",
                "set `container-runtime`; the options of pyxis belong in `srun-options`",
            );
        }
        findings.extend(self.warnings(place));
    }

    fn warnings(&self, place: &dyn Fn(&str) -> Place) -> Vec<Finding> {
        let warning = |place, message: String| Finding::warning(INVALID_VALUE, place, message);
        let mut warnings = Vec::new();
        // These have no place, since a finding quotes its line and would show the secret.
        let file = place("env").file().path().to_owned();
        for (name, _) in self.typed_secrets() {
            let message =
                format!("the secret {name} is typed into {file}, and is not stored with the run");
            let help = format!(
                "write `{name}: ${name}` and export it; `resume --frozen` needs it exported"
            );
            warnings.push(warning(Place::default(), message).help(help));
        }
        let options = self
            .sbatch_options
            .values()
            .chain(self.srun_options.values());
        let texts = (self.preamble.iter().chain(&self.container_options))
            .map(String::as_str)
            .chain(options.map(Setting::as_str));
        for name in texts.flat_map(secrets::assigned_in) {
            let message = format!(
                "{file} sets the secret {name} outside `env`, where it is stored with the run"
            );
            warnings.push(warning(Place::default(), message).help("set it under `env`"));
        }
        for name in self.sbatch_options.keys() {
            if OWN_SBATCH_OPTIONS.contains(&name.trim_start_matches('-')) {
                let message = format!("`{name}` has no effect, since a run decides that itself");
                warnings
                    .push(warning(place("sbatch-options").key(name), message).help("remove it"));
            }
        }
        if self.scheduler == Scheduler::Local && self.max_jobs.is_some_and(|most| most.get() > 1) {
            let message = "jobs on one machine would disturb each other's timings, so `max-jobs` \
                           holds only if all are simulated";
            warnings.push(warning(place("max-jobs"), message.to_owned()).help("remove it"));
        }
        warnings
    }
}
