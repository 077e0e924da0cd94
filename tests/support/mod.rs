//! What the tests share: the binary, the reference data, git, and a simulator on a free port.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// The binary under test. `INFERSWEEP_BIN` swaps in another, such as a release build.
pub fn binary() -> PathBuf {
    std::env::var_os("INFERSWEEP_BIN")
        .map_or_else(|| env!("CARGO_BIN_EXE_infersweep").into(), PathBuf::from)
}

/// `infersweep ARGS`, to be run in `dir`.
pub fn infersweep(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(binary());
    command
        .current_dir(dir)
        .args(args)
        .env("NO_COLOR", "1")
        .stdin(Stdio::null());
    command
}

/// What a finished command left.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Ran {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(found, "no {text:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect("stdout is JSON")
    }
}

/// Runs `infersweep ARGS` in `dir` to its end.
pub fn run(dir: &Path, args: &[&str]) -> Ran {
    infersweep(dir, args).output().unwrap().into()
}

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
}

/// The path in an environment variable that an ignored test needs.
#[track_caller]
pub fn needed(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("this test needs {variable}"))
        .into()
}

/// A path in the reference data.
pub fn shared(path: &str) -> PathBuf {
    needed("INFERSWEEP_SHARED").join(path)
}

/// The JSON lines of a reference file, gzipped or not.
pub fn shared_lines(path: &str) -> Vec<Value> {
    let file = std::fs::File::open(shared(path)).unwrap();
    let reader: Box<dyn Read> = if path.ends_with(".gz") {
        Box::new(flate2::read::GzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let lines = BufReader::new(reader).lines();
    lines
        .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
        .collect()
}

/// Runs git in `dir` under a fixed identity, and returns its stdout.
#[track_caller]
pub fn git(dir: &Path, args: &[&str]) -> String {
    let output = Command::new("git")
        .current_dir(dir)
        .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
        .args([
            "-c",
            "commit.gpgsign=false",
            "-c",
            "init.defaultBranch=main",
        ])
        .args(args)
        .output();
    Ran::from(output.unwrap()).exits(0).stdout
}

/// A clone of InferenceX's reference history at `revision`.
pub fn history(revision: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    let bundle = shared("inferencex/history.bundle");
    git(
        dir.path(),
        &[
            "clone",
            "-q",
            "-n",
            "-b",
            "main",
            bundle.to_str().unwrap(),
            ".",
        ],
    );
    git(dir.path(), &["checkout", "-q", revision]);
    dir
}

/// Writes a file under `dir`, with its folders.
pub fn write(dir: &Path, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = dir.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    path
}

#[track_caller]
pub fn read_json(path: impl AsRef<Path>) -> Value {
    let path = path.as_ref();
    let bytes = std::fs::read(path).unwrap_or_else(|e| panic!("{}: {e}", path.display()));
    serde_json::from_slice(&bytes).unwrap()
}

/// The records that the run in `dir` has collected.
#[track_caller]
pub fn records(dir: &Path) -> Vec<Value> {
    serde_json::from_value(read_json(dir.join("agg_bmk.json"))).unwrap()
}

/// The concurrencies of `records`, lowest first.
pub fn concurrencies(records: &[Value]) -> Vec<u64> {
    let concurrency = |record: &Value| record["conc"].as_u64().unwrap();
    let mut all: Vec<_> = records.iter().map(concurrency).collect();
    all.sort_unstable();
    all
}

/// Polls until `condition` holds, and fails the test after two minutes.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A child process that is killed when the test ends.
pub struct Background(pub Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `infersweep sim` on a free loopback port.
pub struct Sim {
    /// Such as `http://127.0.0.1:40123`.
    pub url: String,
    pub process: Background,
}

impl Sim {
    pub fn start(flags: &[&str]) -> Self {
        let mut command = infersweep(Path::new("."), &["sim", "--port", "0"]);
        let mut process = Background(command.args(flags).stdout(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.0.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let url = line
            .split_whitespace()
            .find(|word| word.starts_with("http://"));
        Self {
            url: url.expect("the simulator prints its address").to_owned(),
            process,
        }
    }
}
