//! A small project whose engine a test can hold back, stall and crash.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::cluster::{Trial, loopback};
use crate::support::{Background, Ran, wait_until, write};

const MASTER: &str = "\
demo:
  image: none
  model: example/demo
  model-prefix: demo
  runner: cpu
  precision: fp8
  framework: custom
  multinode: true
  srt-recipe-dir: demo
  scenarios:
    fixed-seq-len:
      - isl: 16
        osl: 4
        search-space:
          - conc-list: [1, 2]
            srt-recipe: recipe.yaml
            num-nodes: 1
            worker: { num-worker: 1, tp: 4, ep: 1, dp-attn: false }
";

/// The first point is one request, and the second is two.
pub const RECIPE: &str = r#"
schema: 2
name: demo
engine:
  type: command
  command: [sh, engine.sh, --host, "{host}", --port, "{port}"]
resources: { gpus_per_node: 4 }
roles:
  agg: { nodes: 1, workers: 1, gpus: 4 }
benchmark: { type: sa-bench, num_prompts_mult: 1, num_warmup_mult: 0, use_chat_template: false }
"#;

/// Faults come from a file, so that changing them changes no input of the job.
const ENGINE: &str = r#"
echo "the engine starts on $SLURMD_NODENAME"
echo "$SLURMD_NODENAME" > node
while [ -e hold ]; do sleep 0.05; done
exec "$INFERSWEEP" sim "$@" $(cat faults)
"#;

/// Lets the first point finish, and no other.
pub const STALL: &str = "--stall-after-requests 1";

/// The project, with `faults` as flags of the simulator that is its engine.
pub fn project(faults: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    write(
        dir.path(),
        "infersweep.yaml",
        "configs: [master.yaml]\nrecipes: [recipes]\n",
    );
    write(dir.path(), "master.yaml", MASTER);
    write(dir.path(), "engine.sh", ENGINE);
    write(dir.path(), "faults", faults);
    recipe(dir.path(), RECIPE);
    dir
}

pub fn recipe(dir: &Path, text: &str) {
    write(dir, "recipes/demo/recipe.yaml", text);
}

/// Gives the project the loopback cluster's file with these lines added or replaced.
pub fn cluster(dir: &Path, lines: &[&str]) {
    let key = |line: &str| line.split(':').next().map(str::to_owned);
    let example = fs::read_to_string(loopback()).unwrap();
    let kept = example
        .lines()
        .filter(|old| lines.iter().all(|new| key(new) != key(old)));
    write(
        dir,
        "cluster.yaml",
        kept.chain(lines.iter().copied())
            .collect::<Vec<_>>()
            .join("\n"),
    );
}

/// A command that runs while the test acts.
pub struct Submitter {
    pub process: Background,
    output: PathBuf,
}

impl Submitter {
    pub fn start(trial: &Trial, mut command: Command) -> Self {
        let output = trial.path().join("submitter.log");
        let file = File::create(&output).unwrap();
        let process = command
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn()
            .unwrap();
        Self {
            process: Background(process),
            output,
        }
    }

    /// Starts a run whose engine has [`STALL`], and returns once its first point is finished.
    pub fn stalled(trial: &Trial) -> Self {
        let mut submitter = Self::start(trial, trial.run(&[]));
        submitter.until("the first point is finished", |_| {
            !trial.points().is_empty()
        });
        submitter
    }

    /// Waits for `condition`, which is given the output so far.
    #[track_caller]
    pub fn until(&mut self, what: &str, condition: impl Fn(&str) -> bool) {
        wait_until(what, || {
            let ended = self.process.0.try_wait().unwrap().is_some();
            let output = fs::read_to_string(&self.output).unwrap();
            let holds = condition(&output);
            assert!(holds || !ended, "it ended before {what}:\n{output}");
            holds
        });
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        wait_until("the submitter ends", || {
            self.process.0.try_wait().unwrap().is_some()
        });
        let code = self.process.0.wait().unwrap().code();
        Ran {
            code,
            stdout: String::new(),
            stderr: fs::read_to_string(&self.output).unwrap(),
        }
    }
}
