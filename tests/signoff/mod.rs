//! Tests of `infersweep signoff`. Every handle and every result here is invented.

mod client;
mod people;
mod policy;
mod pull;
mod server;
mod sweep;
mod threads;

use tempfile::TempDir;

use self::pull::Pull;
use crate::support::{git, repository, write};

const MASTER: &str = "configs/nvidia-master.yaml";
const RECIPE: &str = "benchmarks/multi_node/srt-slurm-recipes/qwen/1p1d.yaml";
const SCRIPT: &str = "benchmarks/single_node/fixed_seq_len/qwen3.5_fp8_b200.sh";
const CHANGELOG: &str = "perf-changelog.yaml";

/// Pull request 7 of `project/`, with no commit yet.
fn opened() -> Pull {
    let dir = TempDir::new().unwrap();
    let project = format!(
        "--work-tree={}",
        repository("tests/signoff/project").display()
    );
    git(dir.path(), &["init", "-q"]);
    git(dir.path(), &[&project, "add", "."]);
    git(dir.path(), &["commit", "-q", "-m", "start"]);
    git(dir.path(), &["checkout", "-q", "-f", "-b", "topic", "main"]);
    Pull::new(dir, 7, "main", &[])
}

impl Pull {
    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.repo.path().join(path)).unwrap_or_default()
    }

    #[track_caller]
    fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "no {from:?} in {path}");
        write(self.repo.path(), path, text.replace(from, to));
    }

    fn append(&self, path: &str, text: &str) {
        write(self.repo.path(), path, self.read(path) + text);
    }

    /// Adds a changelog entry.
    fn announce(&self, key: &str) {
        let link = "https://git.example/acme/bench/pull/7";
        let entry =
            format!("\n- config-keys: [{key}]\n  description: [Tune it]\n  pr-link: {link}\n");
        self.append(CHANGELOG, &entry);
    }

    fn push(&mut self) {
        self.git("add -A");
        self.git("commit -q -m change");
        self.commits.push(self.git("rev-parse HEAD"));
    }
}

/// A new image for the disaggregated config, not yet committed.
fn image_bump() -> Pull {
    let pull = opened();
    pull.edit(MASTER, "v0.5.13", "v0.5.19");
    pull.announce("qwen-disagg");
    pull
}

/// Commits, sweeps as run 500, allows its reuse and signs off with these details.
fn signed(mut pull: Pull, details: &str) -> Pull {
    pull.push();
    pull.sweep(500, 0);
    pull.say("reviewer-1", "COLLABORATOR", "/reuse-sweep-run");
    pull.sign_off("reviewer-1", &[], details);
    pull
}

fn ready(pull: Pull) -> Pull {
    signed(pull, "Nothing to add.")
}
