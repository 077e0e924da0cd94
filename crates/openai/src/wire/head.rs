//! The two jobs of hyper: writing a request, and reading the head of its reply.
//!
//! Each gets a hyper connection of its own, which costs no I/O and lives for microseconds. One that
//! lasted would hold 16 KiB of buffers for every stream, through a wait that can take minutes.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::socket::{Transport, Wire};
use crate::Body;

const LIMIT: usize = 256 << 10;

/// Writes a request, and tells whether all of it left.
pub(super) async fn write(wire: &Wire, transport: &mut Transport, request: Request<Body>) -> bool {
    let io = TokioIo::new(tokio::io::join(Silent, transport));
    let Ok((mut sender, mut driver)) = http1::handshake(io).await else {
        return false;
    };
    let _reply = sender.send_request(request);
    let mut step = |cx: &mut Context<'_>| match Pin::new(&mut driver).poll(cx) {
        Poll::Ready(_) => Poll::Ready(false),
        Poll::Pending if wire.has_more_to_do() => Poll::Pending,
        Poll::Pending => Poll::Ready(true),
    };
    poll_fn(|cx| wire.drive(cx, &mut step)).await
}

/// Where the head ends, if it has, or where it is clear that there is none. Interim replies, such as
/// `100 Continue`, are part of it.
pub(super) fn end(bytes: &[u8]) -> Option<usize> {
    let (mut end, mut start) = (0, 0);
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        end += line.len();
        if matches!(line, b"\r\n" | b"\n") {
            let status = bytes[start..end].trim_ascii_start().get("HTTP/1.1 ".len());
            if status.is_some_and(|&digit| digit != b'1') {
                return Some(end);
            }
            start = end;
        }
    }
    let is_http = bytes
        .trim_ascii_start()
        .iter()
        .zip(b"HTTP/")
        .all(|(found, wanted)| found == wanted);
    (!is_http || bytes.len() > LIMIT).then_some(bytes.len())
}

/// Parses a head, as the answer to a request that goes nowhere.
pub(super) async fn parse(wire: &Wire, head: &[u8]) -> hyper::Result<Response<Incoming>> {
    let (mut sender, driver) =
        http1::handshake(TokioIo::new(Recorded { head, asked: false })).await?;
    let mut driver = Some(driver);
    let mut response = pin!(sender.send_request(Request::new(Body::default())));
    let mut step = |cx: &mut Context<'_>| {
        // Its error, if any, also reaches the response.
        driver.take_if(|driver| Pin::new(driver).poll(cx).is_ready());
        response.as_mut().poll(cx)
    };
    poll_fn(|cx| wire.drive(cx, &mut step)).await
}

/// Never has anything to read.
struct Silent;

impl AsyncRead for Silent {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Pending
    }
}

/// Answers any request with bytes that have already come.
struct Recorded<'a> {
    head: &'a [u8],
    asked: bool,
}

impl AsyncRead for Recorded<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if !self.asked {
            return Poll::Pending;
        }
        Pin::new(&mut self.head).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Recorded<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.asked = true;
        cx.waker().wake_by_ref();
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
