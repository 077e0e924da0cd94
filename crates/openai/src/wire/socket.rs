//! A socket that notes when bytes left and arrived.
//!
//! Whatever reads or writes it is polled with a waker that only sets a flag, and the task's own
//! waker goes to the socket alone. So the parts of hyper that wake each other do it in one loop,
//! without passing through the scheduler.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use crate::kernel;

const UNSET: u64 = u64::MAX;

/// Only one task uses it at a time; the atomics make it `Send`, and order nothing.
struct Shared {
    stream: TcpStream,
    opened: Instant,
    /// Times are nanoseconds after `opened`.
    sent: AtomicU64,
    arrived: AtomicU64,
    /// Nanoseconds that the last read's bytes waited for this process.
    lag: AtomicU64,
    again: AtomicBool,
    wants_read: AtomicBool,
    wants_write: AtomicBool,
}

impl Shared {
    fn offset(&self, at: Instant) -> u64 {
        at.saturating_duration_since(self.opened).as_nanos() as u64
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.again.store(true, Relaxed);
    }
}

/// The owner's view of a socket.
pub(crate) struct Wire {
    shared: Arc<Shared>,
    waker: Waker,
}

impl Wire {
    pub(super) fn new(stream: TcpStream) -> Self {
        kernel::ask_for_timestamps(&stream);
        let shared = Arc::new(Shared {
            stream,
            opened: Instant::now(),
            sent: UNSET.into(),
            arrived: 0.into(),
            lag: UNSET.into(),
            again: false.into(),
            wants_read: false.into(),
            wants_write: false.into(),
        });
        let waker = Waker::from(Arc::clone(&shared));
        Self { shared, waker }
    }

    pub(super) fn poll_once<T>(&self, step: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        step(&mut Context::from_waker(&self.waker))
    }

    /// Repeats `step` until it is ready or only the socket can help it on.
    #[inline]
    pub(super) fn drive<T>(
        &self,
        task: &mut Context<'_>,
        mut step: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let shared = &*self.shared;
        loop {
            for flag in [&shared.again, &shared.wants_read, &shared.wants_write] {
                flag.store(false, Relaxed);
            }
            if let Poll::Ready(value) = self.poll_once(&mut step) {
                return Poll::Ready(value);
            }
            let can_go_on = shared.again.load(Relaxed)
                || shared.wants_read.load(Relaxed)
                    && shared.stream.poll_read_ready(task).is_ready()
                || shared.wants_write.load(Relaxed)
                    && shared.stream.poll_write_ready(task).is_ready();
            if !can_go_on {
                return Poll::Pending;
            }
        }
    }

    pub(super) fn begin_request(&self) {
        self.shared.sent.store(UNSET, Relaxed);
    }

    /// When the first byte of the request was handed to the kernel.
    pub(crate) fn sent(&self) -> Option<Instant> {
        nanoseconds(&self.shared.sent).map(|offset| self.shared.opened + offset)
    }

    /// Whether the current step has bytes left to write, or has asked to be repeated.
    pub(super) fn has_more_to_do(&self) -> bool {
        self.shared.wants_write.load(Relaxed) || self.shared.again.load(Relaxed)
    }

    /// When the bytes of the last read arrived.
    pub(crate) fn arrived(&self) -> Instant {
        self.shared.opened + Duration::from_nanos(self.shared.arrived.load(Relaxed))
    }

    /// How long those bytes lay in the kernel, if it says.
    pub(crate) fn lag(&self) -> Option<Duration> {
        nanoseconds(&self.shared.lag)
    }
}

fn nanoseconds(cell: &AtomicU64) -> Option<Duration> {
    let value = cell.load(Relaxed);
    (value != UNSET).then(|| Duration::from_nanos(value))
}

/// The reading and writing end. It wakes nobody: poll it only inside [`Wire::drive`].
pub(super) struct Socket(Arc<Shared>);

impl Socket {
    pub(super) fn of(wire: &Wire) -> Self {
        Self(Arc::clone(&wire.shared))
    }
}

fn pend_on_block<T>(result: io::Result<T>, wants: &AtomicBool) -> Poll<io::Result<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            wants.store(true, Relaxed);
            Poll::Pending
        }
        other => Poll::Ready(other),
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let shared = &*self.0;
        let read = kernel::try_read(&shared.stream, buffer);
        let stamp = ready!(pend_on_block(read, &shared.wants_read))?;
        let now = Instant::now();
        let arrived = stamp.and_then(|stamp| kernel::to_instant(stamp, now));
        let lag = arrived.map_or(UNSET, |at| now.duration_since(at).as_nanos() as u64);
        shared.lag.store(lag, Relaxed);
        (shared.arrived).store(shared.offset(arrived.unwrap_or(now)), Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let shared = &*self.0;
        let first = (shared.sent.load(Relaxed) == UNSET).then(Instant::now);
        let written = shared.stream.try_write_vectored(pieces);
        let written = ready!(pend_on_block(written, &shared.wants_write));
        if let Some(at) = first {
            shared.sent.store(shared.offset(at), Relaxed);
        }
        Poll::Ready(written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// The socket closes when it is dropped.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// A socket, without TLS or with it.
pub(super) type Transport = Either<Socket, Box<TlsStream<Socket>>>;
