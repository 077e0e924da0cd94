//! One HTTP/1.1 connection, driven by the task that uses it.
//!
//! hyper writes each request, and httparse reads the head of its reply. The body is taken straight
//! from the socket through one buffer for each thread, so that an event crosses no channel and a
//! stream holds no buffer.

mod framing;
mod head;
mod socket;

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::header::CONNECTION;
use hyper::http::response::Parts;
use hyper::{Request, Version};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, ReadBuf};

use crate::destination::Destination;
use crate::ports::REMEDY;
use crate::{Body, Cause, Failure};
use framing::Framing;
use head::Head;
pub(crate) use socket::Wire;
use socket::{Socket, Transport};

/// A server that sends faster than it is read must not keep other streams and timers waiting.
const READS_IN_A_TURN: u32 = 16;

thread_local!(static ROOM: RefCell<Box<[u8]>> = RefCell::new(vec![0; 64 << 10].into()));

pub(crate) struct Connection {
    pub(crate) wire: Wire,
    pub(crate) to: Arc<Destination>,
    transport: Transport,
    framing: Framing,
    /// The head as it comes, and then the bytes of the body that came with it.
    early: Vec<u8>,
    /// Whether another request may follow once the body has ended.
    reusable: bool,
}

/// A request that got no head.
pub(crate) struct Unanswered {
    pub(crate) failure: Failure,
    /// Not one byte of a reply came.
    pub(crate) silent: bool,
}

impl Connection {
    pub(crate) async fn open(to: &Arc<Destination>, limit: Duration) -> Result<Self, Failure> {
        let error = match tokio::time::timeout(limit, Self::handshake(to)).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) if to.lacks_port(&error) => {
                let message = format!(
                    "this machine has no port left towards {to}, and a closed connection keeps its \
                     port for a minute; wait, {REMEDY}"
                );
                let mut failure = Failure::new(Cause::Connect, message);
                failure.lacks_port = true;
                return Err(failure);
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer in {limit:?}"),
        };
        let message = format!("cannot connect to {to}: {error}");
        Err(Failure::new(Cause::Connect, message))
    }

    async fn handshake(to: &Arc<Destination>) -> io::Result<Self> {
        let (stream, tls) = to.dial().await?;
        let wire = Wire::new(stream);
        let transport = match tls {
            None => Transport::Left(Socket::of(&wire)),
            Some(tls) => {
                let name = ServerName::try_from(to.origin.host.clone());
                let name = name.map_err(io::Error::other)?;
                let mut hello = Box::pin(tls.connect(name, Socket::of(&wire)));
                let stream = poll_fn(|cx| wire.drive(cx, |cx| hello.as_mut().poll(cx))).await?;
                Transport::Right(Box::new(stream))
            }
        };
        Ok(Self {
            wire,
            to: Arc::clone(to),
            transport,
            framing: Framing::Ended,
            early: Vec::new(),
            reusable: true,
        })
    }

    /// Whether a request can go out now: nothing is left of the last, and no close has been seen.
    pub(crate) fn is_idle(&mut self) -> bool {
        let Self {
            wire, transport, ..
        } = self;
        let peek = |cx: &mut Context<'_>| {
            Pin::new(&mut *transport).poll_read(cx, &mut ReadBuf::new(&mut [0]))
        };
        self.reusable && self.framing == Framing::Ended && wire.poll_once(peek).is_pending()
    }

    /// Sends a request, and gives the head of the reply. [`poll_body`](Self::poll_body) has the rest.
    pub(crate) async fn send(&mut self, request: Request<Body>) -> Result<Parts, Unanswered> {
        self.wire.begin_request();
        // A server may refuse a request before it has read it all, so its reply is read regardless.
        let written = Box::pin(head::write(&self.wire, &mut self.transport, request)).await;
        self.early.clear();
        let head = poll_fn(|cx| self.poll_head(cx)).await;
        let silent = self.early.is_empty();
        let unanswered = |failure| Unanswered { failure, silent };
        let Head { parts, length } = head.map_err(unanswered)?;
        self.early = self.early.split_off(length);
        self.framing = Framing::of(&parts).map_err(unanswered)?;
        self.reusable = written && keeps_alive(&parts);
        Ok(parts)
    }

    /// Reads until `early` holds a head.
    fn poll_head(&mut self, cx: &mut Context<'_>) -> Poll<Result<Head, Failure>> {
        let Self {
            wire,
            transport,
            early,
            ..
        } = self;
        loop {
            ready!(poll_read(wire, transport, cx, |read| match read? {
                [] => Err(io::Error::other(
                    "the server closed the connection before it replied"
                )),
                bytes => io::Write::write_all(early, bytes),
            }))
            .map_err(|error| Failure::from_error(Cause::Disconnected, &error))?;
            if let Some(head) = head::parse(early)? {
                return Poll::Ready(Ok(head));
            }
        }
    }

    /// Hands `data` the body as it comes, and is ready when it has ended.
    #[inline]
    pub(crate) fn poll_body(
        &mut self,
        cx: &mut Context<'_>,
        mut data: impl FnMut(&[u8], &Wire) -> Result<(), Failure>,
    ) -> Poll<Result<(), Failure>> {
        let Self {
            wire,
            transport,
            framing,
            early,
            reusable,
            ..
        } = self;
        if !early.is_empty() {
            *reusable &= framing.decode(&std::mem::take(early), |part| data(part, wire))?;
        }
        let mut reads = 0;
        while *framing != Framing::Ended {
            reads += 1;
            if reads > READS_IN_A_TURN {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            *reusable &= ready!(poll_read(wire, transport, cx, |read| match read {
                Ok([]) if *framing == Framing::UntilClose => {
                    *framing = Framing::Ended;
                    Ok(false)
                }
                Ok([]) => Err(Failure::new(
                    Cause::CutShort,
                    "the server closed the connection in the middle of the reply"
                )),
                Ok(bytes) => framing.decode(bytes, |part| data(part, wire)),
                Err(error) => Err(Failure::from_error(Cause::CutShort, &error)),
            }))?;
        }
        Poll::Ready(Ok(()))
    }
}

/// Reads once, and shows `take` what came. No bytes mean that the server has closed.
#[inline]
fn poll_read<T>(
    wire: &Wire,
    transport: &mut Transport,
    cx: &mut Context<'_>,
    take: impl FnOnce(io::Result<&[u8]>) -> T,
) -> Poll<T> {
    ROOM.with_borrow_mut(|room| {
        let mut room = ReadBuf::new(room);
        let read = wire.drive(cx, |cx| Pin::new(&mut *transport).poll_read(cx, &mut room));
        Poll::Ready(take(match ready!(read) {
            // Many servers leave out TLS's goodbye.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
            _ => Ok(room.filled()),
        }))
    })
}

fn keeps_alive(head: &Parts) -> bool {
    head.version == Version::HTTP_11
        && !head::list(head, CONNECTION).any(|option| option.eq_ignore_ascii_case(b"close"))
}
