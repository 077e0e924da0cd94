//! A chat server on loopback whose replies a test decides.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use infersweep_eval::{Error, Plan, Scored, Server};
use serde_json::{Value, json};

pub type Response = (u16, Value);

pub struct Mock {
    pub server: Server,
    /// The last user message of every request so far.
    pub asked: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// `respond` gets a request's last user message.
    pub fn start(respond: impl Fn(&str) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        rustix::net::listen(&listener, 4096).unwrap();
        let server = Server::new(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        let asked = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&asked);
        let respond = Arc::new(move |question: &str| {
            log.lock().unwrap().push(question.to_owned());
            respond(question)
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let respond = Arc::clone(&respond);
                let thread = std::thread::Builder::new().stack_size(256 << 10);
                thread.spawn(move || serve(&stream, &*respond)).unwrap();
            }
        });
        Self { server, asked }
    }

    pub fn run(&self, plan: &Plan, folder: &Path) -> Result<Scored, Error> {
        infersweep_eval::run(
            plan,
            &self.server,
            folder,
            &AtomicBool::new(false),
            &mut |_| {},
        )
    }

    /// The numbers of the doublings that were asked, in order of size.
    pub fn numbers(&self) -> Vec<usize> {
        let mut numbers: Vec<_> = self
            .asked
            .lock()
            .unwrap()
            .iter()
            .map(|q| number(q))
            .collect();
        numbers.sort_unstable();
        numbers
    }
}

fn serve(mut stream: &TcpStream, respond: &dyn Fn(&str) -> Response) -> Option<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let mut length = None;
        for line in reader.by_ref().lines() {
            match line.ok()?.to_lowercase().split_once(':') {
                Some(("content-length", value)) => length = value.trim().parse().ok(),
                None if length.is_some() => break,
                _ => {}
            }
        }
        let mut body = vec![0; length?];
        reader.read_exact(&mut body).ok()?;
        let request: Value = serde_json::from_slice(&body).ok()?;
        let (status, reply) = respond(request["messages"].as_array()?.last()?["content"].as_str()?);
        let reply = reply.to_string();
        let head = format!(
            "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n",
            reply.len()
        );
        stream.write_all((head + &reply).as_bytes()).ok()?;
    }
}

/// The number in a doubling's question.
pub fn number(question: &str) -> usize {
    question
        .split_whitespace()
        .find_map(|word| word.parse().ok())
        .unwrap()
}

pub fn completion(message: Value, finish_reason: &str) -> Response {
    (
        200,
        json!({ "choices": [{ "message": message, "finish_reason": finish_reason }] }),
    )
}

pub fn says(content: impl Into<Value>) -> Response {
    completion(json!({ "content": content.into() }), "stop")
}

/// The right answer to a doubling.
pub fn doubles(question: &str) -> Response {
    says(format!("#### {}", 2 * number(question)))
}

pub fn values(scored: &Scored) -> Vec<f64> {
    scored.scores.iter().map(|score| score.value).collect()
}
