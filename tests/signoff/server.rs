//! A loopback server that answers as GitHub's REST API is described to: pages with `Link` headers,
//! downloads by redirect to another server, and errors with a `message`.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

/// Far below GitHub's, so that every list has several pages.
const PAGE: usize = 3;

#[derive(Clone)]
pub enum Reply {
    Json(Value),
    /// A list, bare or under a field.
    List(Option<&'static str>, Vec<Value>),
    Zip(Vec<u8>),
    Status(u16, Vec<(&'static str, String)>),
}

pub struct Request {
    pub method: String,
    pub path: String,
    pub authorization: Option<String>,
    pub body: Value,
}

#[derive(Default)]
pub struct State {
    /// By path. Each reply but the last is given once.
    pub routes: HashMap<String, VecDeque<Reply>>,
    pub requests: Vec<Request>,
    stopped: bool,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State::default()));
        let (root, shared) = (url.clone(), state.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut state = shared.lock().unwrap();
                if state.stopped {
                    break;
                }
                state.serve(&stream.unwrap(), &root);
            }
        });
        Self { url, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn route(&self, path: impl Into<String>, reply: Reply) {
        self.state().routes.insert(path.into(), [reply].into());
    }

    /// Gives `reply` once, before what the path usually gets.
    pub fn first(&self, path: &str, reply: Reply) {
        self.state().routes.get_mut(path).unwrap().push_front(reply);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.stopped = true;
        }
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

impl State {
    fn serve(&mut self, mut stream: &TcpStream, root: &str) {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| {
            let mut fields = head.iter().filter_map(|line| line.split_once(": "));
            let (_, value) = fields.find(|(field, _)| field.eq_ignore_ascii_case(name))?;
            Some(value.to_owned())
        };
        let mut body = vec![0; header("content-length").map_or(0, |it| it.parse().unwrap())];
        reader.read_exact(&mut body).unwrap();
        let [method, target, _] = head[0].split(' ').collect::<Vec<_>>()[..] else {
            panic!("not HTTP: {head:?}");
        };
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        self.requests.push(Request {
            method: method.to_owned(),
            path: path.to_owned(),
            authorization: header("authorization"),
            body: serde_json::from_slice(&body).unwrap_or_default(),
        });

        let replies = self.routes.get_mut(path).filter(|_| method == "GET");
        let reply = match (replies, method) {
            _ if header("user-agent").is_none() => Reply::Status(403, vec![]),
            (Some(replies), _) if replies.len() > 1 => replies.pop_front().unwrap(),
            (Some(replies), _) => replies[0].clone(),
            (None, "POST") => Reply::Status(201, vec![]),
            (None, "PATCH") => Reply::Status(200, vec![]),
            (None, _) => Reply::Status(404, vec![]),
        };
        let (status, headers, body) = reply.render(&format!("{root}{path}"), query);
        let headers = headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"));
        let (headers, length) = (headers.collect::<String>(), body.len());
        let head = format!(
            "HTTP/1.1 {status} \r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n"
        );
        let _ = stream.write_all(&[head.as_bytes(), &body].concat());
    }
}

impl Reply {
    fn render(self, url: &str, query: &str) -> (u16, Vec<(&'static str, String)>, Vec<u8>) {
        let bytes = |json: Value| json.to_string().into_bytes();
        match self {
            Self::Json(json) => (200, vec![], bytes(json)),
            Self::Zip(zip) => (200, vec![], zip),
            Self::Status(status, headers) => (status, headers, bytes(json!({"message": "No"}))),
            Self::List(field, items) => {
                let page = query.split('&').find_map(|it| it.strip_prefix("page="));
                let page: usize = page.map_or(1, |page| page.parse().unwrap());
                let last = items.len().div_ceil(PAGE);
                let links = [(page - 1, "prev"), (page + 1, "next"), (last, "last")];
                let links = links
                    .into_iter()
                    .filter(|&(to, _)| (1..=last).contains(&to));
                let links = links.map(|(to, rel)| format!("<{url}?page={to}>; rel=\"{rel}\""));
                let headers = vec![("link", Vec::from_iter(links).join(", "))];
                let shown = json!(items.chunks(PAGE).nth(page - 1).unwrap_or_default());
                let wrapped = |field: &str| json!({"total_count": items.len(), field: shown});
                (200, headers, bytes(field.map_or(shown.clone(), wrapped)))
            }
        }
    }
}
