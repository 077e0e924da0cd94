//! A simulator on a thread, and a plain HTTP client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use infersweep_sim::{Batching, Ending, Role, Settings, Simulator, Stage, Timing, Worker};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Server {
    pub address: SocketAddr,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<Ending>>,
}

/// A fast worker.
pub fn worker(stage: Stage, frontend: Option<SocketAddr>) -> Worker {
    let (mut worker, mut costs) = (Worker::new(stage, NonZeroU32::MIN), Batching::default());
    costs.speed = 20.0;
    worker.timing = Timing::Batching(costs);
    worker.frontends.extend(frontend.map(|at| at.to_string()));
    worker
}

impl Server {
    pub fn start(change: impl FnOnce(&mut Settings)) -> Self {
        Self::at(([127, 0, 0, 1], 0).into(), change)
    }

    pub fn at(address: SocketAddr, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::default();
        settings.role = Role::Worker(worker(Stage::Aggregated, None));
        change(&mut settings);
        let simulator = Simulator::bind(address, settings).unwrap();
        let stop = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&stop);
        Self {
            address: simulator.address(),
            stop,
            thread: Some(std::thread::spawn(move || {
                simulator.run(&flag, drop).unwrap()
            })),
        }
    }

    pub fn ending(mut self) -> Ending {
        self.thread.take().unwrap().join().unwrap()
    }

    /// Sends a request, and reads nothing yet.
    pub fn send(&self, method: &str, path: &str, body: &str) -> Pending {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let request = format!(
            "{method} {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\
             authorization: Bearer hush\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        Pending(BufReader::new(stream))
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "").read()
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &body.to_string()).read()
    }

    pub fn stream(&self, prompt: &str, tokens: u32) -> Pending {
        let body = json!({
            "prompt": prompt, "max_tokens": tokens,
            "stream": true, "stream_options": {"include_usage": true},
        });
        self.send("POST", "/v1/completions", &body.to_string())
    }

    pub fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").body;
        let line = text
            .lines()
            .find(|line| line.starts_with(&format!("{name}{{")));
        line.unwrap().rsplit(' ').next().unwrap().parse().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

pub struct Pending(BufReader<TcpStream>);

impl Pending {
    fn line(&mut self) -> String {
        let mut line = String::new();
        let _ = self.0.read_line(&mut line);
        line.trim_end().to_owned()
    }

    pub fn read(mut self) -> Reply {
        let head = std::iter::from_fn(|| Some(self.line()).filter(|line| !line.is_empty()));
        let head: Vec<_> = head.collect();
        let status = head.first().map_or(0, |line| line[9..12].parse().unwrap());
        assert!(status == 0 || head.contains(&"x-simulated: true".to_owned()));
        let mut body = String::new();
        let mut whole = false;
        if head.contains(&"transfer-encoding: chunked".to_owned()) {
            while let Ok(size) = u64::from_str_radix(&self.line(), 16) {
                self.0
                    .by_ref()
                    .take(size)
                    .read_to_string(&mut body)
                    .unwrap();
                self.line();
                whole = size == 0;
            }
        } else {
            whole = self.0.read_to_string(&mut body).is_ok() && status != 0;
        }
        Reply {
            status,
            body,
            whole,
        }
    }
}

#[derive(Debug)]
pub struct Reply {
    /// 0 if none came.
    pub status: u16,
    pub body: String,
    /// The body had its proper end.
    pub whole: bool,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    /// Each event before `[DONE]`.
    pub fn events(&self) -> Vec<Value> {
        let data = self
            .body
            .split_terminator("\n\n")
            .map(|e| e.strip_prefix("data: ").unwrap());
        let data = data.take_while(|data| *data != "[DONE]");
        data.map(|data| serde_json::from_str(data).unwrap())
            .collect()
    }

    pub fn last_event(&self) -> Value {
        self.events().pop().unwrap()
    }

    /// The words in each event of a completion.
    pub fn sizes(&self) -> Vec<usize> {
        let events = self.events();
        let texts = events
            .iter()
            .filter_map(|event| event["choices"][0]["text"].as_str());
        texts.map(|text| text.split_whitespace().count()).collect()
    }
}

pub fn words(word: &str, count: usize) -> String {
    vec![word; count].join(" ")
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}
