//! A clean project in either dialect, for tests to spoil.

use std::process::Command;

use infersweep_changelog::Change;
use infersweep_checks::{Checker, Overrides, Project, Report};
use infersweep_source::write_whole;
use tempfile::TempDir;

pub const MASTER: &str = "master.yaml";
pub const RECIPE: &str = "benchmarks/multi_node/srt-slurm-recipes/demo/pd.yaml";

pub struct Fixture(TempDir);

impl Fixture {
    pub fn current() -> Self {
        Self::of(
            include_str!("../fixtures/current/master.yaml"),
            include_str!("../fixtures/current/recipe.yaml"),
        )
    }

    pub fn legacy() -> Self {
        Self::of(
            include_str!("../fixtures/legacy/master.yaml"),
            include_str!("../fixtures/legacy/recipe.yaml"),
        )
    }

    fn of(master: &str, recipe: &str) -> Self {
        let fixture = Self(TempDir::new().unwrap());
        let settings = "configs: [master.yaml]\nrepository: https://example.com/demo\n";
        fixture
            .write("infersweep.yaml", settings)
            .write(MASTER, master)
            .write(RECIPE, recipe);
        fixture
    }

    pub fn write(&self, path: &str, text: &str) -> &Self {
        write_whole(self.0.path().join(path), text).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "no {old:?} in {path}");
        self.write(path, &text.replacen(old, new, 1))
    }

    pub fn append(&self, path: &str, more: &str) -> &Self {
        self.write(path, &(self.read(path) + more))
    }

    /// Makes its one entry agentic, and gives it a golden curve.
    pub fn agentic(&self) -> &Self {
        let fixed = "fixed-seq-len:\n      - isl: 8192\n        osl: 1024\n        search-space:";
        let curves =
            "acceptance:\n  curves: [{model-prefix: demo, method: mtp, curve: demo.yaml}]\n";
        self.edit(MASTER, fixed, "agentic-coding:\n      - search-space:")
            .append("infersweep.yaml", curves)
            .write(
                "golden_al_distribution/demo.yaml",
                "demo:\n  thinking_on:\n    3: 3.25\n",
            )
    }

    /// Makes it one single-node entry that runs `script`.
    pub fn scripted(&self, script: &str) -> &Self {
        let master = "demo:
  image: lmsysorg/sglang:v0.5.14
  model: example/Demo-FP8
  model-prefix: demo
  runner: b200
  precision: fp8
  framework: sglang
  multinode: false
  scenarios:
    fixed-seq-len:
      - {isl: 8192, osl: 1024, search-space: [{tp: 4, spec-decoding: mtp, conc-list: [4]}]}
";
        self.write(MASTER, master).write(
            "benchmarks/single_node/fixed_seq_len/demo_fp8_b200_mtp.sh",
            script,
        )
    }

    /// Makes what is there the base of a change.
    pub fn commit(&self) -> &Self {
        self.write("perf-changelog.yaml", &entry(1, ""));
        let identity = [
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@example.com",
            "-c",
            "commit.gpgsign=false",
        ];
        for args in [
            &["init", "-q"][..],
            &["add", "."],
            &["commit", "-qm", "base"],
        ] {
            let ran = Command::new("git")
                .current_dir(self.0.path())
                .args(identity)
                .args(args)
                .output();
            assert!(ran.unwrap().status.success());
        }
        self
    }

    pub fn project(&self) -> Project {
        Project::open(self.0.path(), &Overrides::default()).unwrap()
    }

    /// After [`commit`](Self::commit), a check of the change as pull request 2.
    pub fn check(&self) -> Report {
        let project = self.project();
        if !self.0.path().join(".git").exists() {
            return Checker::new(&project).run();
        }
        let change = Change::open(self.0.path(), "HEAD", None).unwrap();
        let base = project.at_revision("HEAD").unwrap();
        Checker::new(&project)
            .with_change(&change, &base, Some(2))
            .run_on_change()
    }

    pub fn rules_found(&self) -> Vec<String> {
        self.check()
            .findings
            .iter()
            .map(|finding| finding.rule.to_string())
            .collect()
    }
}

pub fn entry(pr: u32, options: &str) -> String {
    let link = format!("  pr-link: https://example.com/demo/pull/{pr}\n");
    format!("- config-keys:\n    - demo\n  description:\n    - Change {pr}\n{link}{options}")
}
