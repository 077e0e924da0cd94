//! The one connection that carries all requests between a frontend and a worker.
//!
//! The worker dials the frontend's HTTP port and opens with [`GREETING`], which no HTTP request
//! starts with. Whatever a step produces leaves in one write.

mod message;
pub mod worker;

use std::cell::RefCell;
use std::io;

use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;

pub use message::{Message, Registration};

pub const GREETING: &[u8] = b"\0infersweep-sim link 2\r\n\r\n";

/// The messages that wait to be written.
#[derive(Default)]
pub struct Outbox {
    bytes: RefCell<Vec<u8>>,
    filled: Notify,
}

impl Outbox {
    pub fn send(&self, message: &Message) {
        let bytes = &mut self.bytes.borrow_mut();
        if bytes.is_empty() {
            self.filled.notify_one();
        }
        message.encode(bytes);
    }
}

/// Writes the outbox and hands over each message that comes, until the link breaks.
pub async fn exchange(
    stream: &mut TcpStream,
    outbox: &Outbox,
    mut receive: impl FnMut(Message),
) -> io::Result<()> {
    let (mut reader, mut writer) = stream.split();
    let write = async {
        loop {
            outbox.filled.notified().await;
            let bytes = outbox.bytes.take();
            writer.write_all(&bytes).await?;
        }
    };
    let read = async {
        let mut buffer = BytesMut::new();
        loop {
            buffer.reserve(1 << 16);
            if reader.read_buf(&mut buffer).await? == 0 {
                return Ok(());
            }
            while let Some(message) = Message::decode(&mut buffer)? {
                receive(message);
            }
        }
    };
    tokio::select! {
        ended = write => ended,
        ended = read => ended,
    }
}
