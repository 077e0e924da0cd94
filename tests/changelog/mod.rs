//! Tests of `infersweep changelog`.

mod add;
mod check;
mod fix;
mod merge;
mod plan;
mod reference;

use std::path::Path;

use tempfile::TempDir;

use crate::support::{self, Ran};

const CHANGELOG: &str = "perf-changelog.yaml";
const MASTER: &str = "configs/nvidia-master.yaml";
const RECIPE: &str = "benchmarks/multi_node/srt-slurm-recipes/tiny/1p1d.yaml";

const CONFIGS: &str = "\
tiny-single:
  image: vllm/vllm-openai:v1
  model: acme/Tiny
  model-prefix: tiny
  runner: h100
  precision: fp8
  framework: vllm
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - { tp: 2, conc-list: [16, 32, 64] }

tiny-disagg:
  image: lmsysorg/sglang:v1
  model: acme/Tiny
  model-prefix: tiny
  runner: h100
  precision: fp8
  framework: dynamo-sglang
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl
  scenarios:
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      search-space:
      - conc-list: [128, 256]
        prefill:
          num-worker: 1
          tp: 4
          ep: 1
          dp-attn: false
          additional-settings: [CONFIG_FILE=recipes/tiny/1p1d.yaml]
        decode: { num-worker: 1, tp: 4, ep: 1, dp-attn: false }
";

/// An entry for `key` that links to pull request `pr`, which may be `XXX`.
fn entry(key: &str, pr: &str) -> String {
    format!(
        "- config-keys:\n    - {key}\n  description:\n    - \"Tune {key}\"\n  \
         pr-link: https://git.example/acme/bench/pull/{pr}\n"
    )
}

/// Two entries, with spaces on the line between them.
fn history() -> String {
    format!("{}  \n{}", entry("first", "1"), entry("second", "2"))
}

/// A repository with two configs and [`history`], on a branch `topic` that starts at `main`.
struct Repo(TempDir);

impl Repo {
    fn new() -> Self {
        let repo = Self(TempDir::with_prefix("a repo's ").unwrap());
        repo.git("init -q");
        repo.write(
            "infersweep.yaml",
            "repository: https://git.example/acme/bench\n",
        );
        repo.write("configs/runners.yaml", "labels:\n  h100: [h100_0]\n");
        repo.write(MASTER, CONFIGS);
        repo.write(RECIPE, "name: tiny\nmodel: {path: tiny}\n");
        repo.write(CHANGELOG, history());
        repo.commit();
        repo.git("checkout -q -b topic");
        repo
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn git(&self, words: &str) -> String {
        support::git(self.path(), &words.split(' ').collect::<Vec<_>>())
    }

    fn commit(&self) {
        self.git("add -A");
        self.git("commit -q -m change");
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        support::write(self.path(), path, content);
    }

    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path().join(path)).unwrap()
    }

    #[track_caller]
    fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "no {from:?} in {path}");
        self.write(path, text.replacen(from, to, 1));
    }

    fn append(&self, entry: &str) {
        self.write(CHANGELOG, format!("{}\n{entry}", self.read(CHANGELOG)));
    }

    /// Commits an entry to `main`, and comes back to `topic`.
    fn main_moves_on(&self, entry: &str) {
        self.git("checkout -q main");
        self.append(entry);
        self.commit();
        self.git("checkout -q topic");
    }

    /// Runs `infersweep changelog WORDS`.
    fn changelog(&self, words: &str) -> Ran {
        changelog(self.path(), words)
    }
}

fn changelog(dir: &Path, words: &str) -> Ran {
    let args = ["changelog"].into_iter().chain(words.split_whitespace());
    support::run(dir, &args.collect::<Vec<_>>())
}
