//! The least that a load generator can cost: one thread that reads, stamps and counts events.
//!
//! It parses neither HTTP nor JSON, so it suits only the simulator. `benchmarks/clients.py` runs it.
//!
//! ```text
//! floor http://127.0.0.1:PORT CONCURRENCY REQUESTS INPUT_TOKENS OUTPUT_TOKENS RESULT.json
//! ```

#[path = "../src/http/stamps.rs"]
mod stamps;

use std::error::Error;
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::time::{Duration, SystemTime};

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::io::ReadBuf;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Connections opened between two looks at those that are open.
const BURST: usize = 64;
const SILENCE: Duration = Duration::from_secs(60);
const END_OF_BODY: &[u8] = b"\r\n0\r\n\r\n";

struct Stream {
    socket: TcpStream,
    /// When the request was sent, and then when the latest token came.
    last: SystemTime,
    tokens: usize,
}

impl Stream {
    fn open(address: SocketAddr) -> Result<Self> {
        let socket = std::net::TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        stamps::stamp_arrivals(&socket);
        Ok(Self {
            socket: TcpStream::from_std(socket),
            last: SystemTime::now(),
            tokens: 0,
        })
    }

    fn send(&mut self, request: &str) -> Result<()> {
        (self.last, self.tokens) = (SystemTime::now(), 0);
        Ok(self.socket.write_all(request.as_bytes())?)
    }
}

/// In milliseconds.
#[derive(Default)]
struct Times {
    ttft: Vec<f32>,
    itl: Vec<f32>,
}

impl Times {
    /// Reads once, and says whether the reply has ended.
    fn read(&mut self, stream: &mut Stream, buffer: &mut [u8], output: usize) -> Result<bool> {
        let mut buffer = ReadBuf::new(buffer);
        let at = match stamps::receive(&stream.socket, &mut buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            read => read?,
        };
        let bytes = buffer.filled();
        let events = bytes.windows(2).filter(|pair| pair == b"\n\n").count();
        for _ in 0..events.min(output - stream.tokens) {
            let times = if stream.tokens == 0 {
                &mut self.ttft
            } else {
                &mut self.itl
            };
            times.push(at.duration_since(stream.last)?.as_secs_f32() * 1e3);
            (stream.last, stream.tokens) = (at, stream.tokens + 1);
        }
        let ended = bytes.is_empty() || bytes.ends_with(END_OF_BODY);
        if ended && stream.tokens < output {
            return Err("a reply ended early".into());
        }
        Ok(ended)
    }

    fn json(mut self) -> String {
        let ttft = self.ttft.iter().map(|&ms| f64::from(ms)).sum::<f64>() / self.ttft.len() as f64;
        let rank = self.itl.len() * 99 / 100;
        let p99 = (rank > 0).then(|| *self.itl.select_nth_unstable_by(rank, f32::total_cmp).1);
        serde_json::json!({"mean_ttft_ms": ttft, "p99_itl_ms": p99}).to_string()
    }
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [url, concurrency, requests, input, output, result] = &args[..] else {
        return Err("usage: floor URL CONCURRENCY REQUESTS INPUT OUTPUT RESULT.json".into());
    };
    let address: SocketAddr = url.trim_start_matches("http://").parse()?;
    let (requests, output): (usize, usize) = (requests.parse()?, output.parse()?);
    let concurrency = requests.min(concurrency.parse()?);
    let prompt = " word".repeat(input.parse()?);
    let body = format!(r#"{{"prompt":"{prompt}","max_tokens":{output},"stream":true}}"#);
    let request = format!(
        "POST /v1/completions HTTP/1.1\r\nhost: {address}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);

    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(1024));
    let (mut streams, mut times) = (Vec::new(), Times::default());
    let (mut unsent, mut ended, mut buffer) = (requests - concurrency, 0, vec![0; 1 << 20]);
    while ended < requests {
        for index in streams.len()..concurrency.min(streams.len() + BURST) {
            let mut stream = Stream::open(address)?;
            poll.registry()
                .register(&mut stream.socket, Token(index), Interest::READABLE)?;
            stream.send(&request)?;
            streams.push(stream);
        }
        let all_open = streams.len() == concurrency;
        poll.poll(
            &mut events,
            Some(if all_open { SILENCE } else { Duration::ZERO }),
        )?;
        if all_open && events.is_empty() {
            return Err("the server is silent".into());
        }
        for event in &events {
            let stream = &mut streams[event.token().0];
            if times.read(stream, &mut buffer, output)? {
                ended += 1;
                if unsent > 0 {
                    unsent -= 1;
                    stream.send(&request)?;
                }
            }
        }
    }
    Ok(std::fs::write(result, times.json())?)
}
