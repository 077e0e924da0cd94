//! Servers that write given bytes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use infersweep_openai::{Client, Failure, Reply, Server, blocking};

pub const HEAD: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";
pub const TOKEN: &str = "data: {\"choices\":[{\"text\":\" a\"}]}\n\n";
pub const DONE: &str = "data: [DONE]\n\n";

pub fn chunk(data: &str) -> String {
    format!("{:x}\r\n{data}\r\n", data.len())
}

/// A whole reply of one token.
pub fn whole() -> String {
    [HEAD, &chunk(TOKEN), &chunk(DONE), &chunk("")].concat()
}

/// Hands each connection, with its number, to `script`, one after another.
pub fn serve(mut script: impl FnMut(usize, TcpStream) + Send + 'static) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = Server::new(&format!("http://{}", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        for (number, socket) in listener.incoming().flatten().enumerate() {
            socket.set_nodelay(true).unwrap();
            script(number, socket);
        }
    });
    server.unwrap()
}

/// Answers every request with `reply`, and closes.
pub fn replay(reply: impl Into<Vec<u8>>) -> Server {
    let reply = reply.into();
    serve(move |_, mut socket| {
        read_request(&mut socket);
        let _ = socket.write_all(&reply);
    })
}

/// The head and the body of the next request.
pub fn read_request(socket: impl Read) -> (String, Vec<u8>) {
    let mut reader = BufReader::new(socket);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).unwrap_or(0) > 0 {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    (head, body)
}

pub async fn ask(client: &mut Client) -> (Reply, Result<(), Failure>) {
    let mut reply = Reply::default();
    let body = "{}".into();
    let result = client
        .stream("/v1/completions", &[], &body, &mut reply, |_| {})
        .await;
    (reply, result)
}

pub fn ask_once(server: Server) -> (Reply, Result<(), Failure>) {
    blocking(ask(&mut Client::new(server))).unwrap()
}
