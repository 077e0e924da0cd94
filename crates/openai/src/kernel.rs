//! What only Linux offers a socket: the arrival time of what is read, and a port chosen late.
//!
//! This is the crate's only `unsafe`: neither the standard library nor rustix exposes
//! `SO_TIMESTAMPNS` or `IP_BIND_ADDRESS_NO_PORT`. Other
//! systems read without a stamp, and the caller takes the time itself.

use std::cell::Cell;
use std::time::{Duration, Instant, SystemTime};

pub(crate) use system::{ask_for_timestamps, choose_port_on_connecting, try_read};

/// The two clocks at one moment. They are slewed alike, so only a step parts them.
#[derive(Clone, Copy)]
struct Anchor {
    steady: Instant,
    wall: Duration,
}

impl Anchor {
    /// Takes the tightest of a few readings, since a thread can lose its core between two calls.
    fn now() -> Self {
        let read = || {
            let steady = Instant::now();
            let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            (steady.elapsed(), Self { steady, wall })
        };
        let tighter = |a: (Duration, Self), b: (Duration, Self)| if b.0 < a.0 { b } else { a };
        tighter(tighter(read(), read()), read()).1
    }
}

/// Moves a kernel stamp, which is wall-clock time, to the steady clock. `now` follows the read.
pub(crate) fn to_instant(stamp: Duration, now: Instant) -> Option<Instant> {
    const ANCHOR_LIFE: Duration = Duration::from_millis(100);
    thread_local!(static ANCHOR: Cell<Option<Anchor>> = const { Cell::new(None) });

    let fresh = |anchor: &Anchor| now.duration_since(anchor.steady) < ANCHOR_LIFE;
    let anchor = ANCHOR.get().filter(fresh).unwrap_or_else(Anchor::now);
    ANCHOR.set(Some(anchor));
    let at = match stamp.checked_sub(anchor.wall) {
        Some(after) => anchor.steady.checked_add(after),
        None => anchor.steady.checked_sub(anchor.wall - stamp),
    };
    Some(at?.min(now))
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod system {
    use std::io;
    use std::os::fd::AsRawFd;
    use std::time::Duration;

    use tokio::io::{Interest, ReadBuf};
    use tokio::net::{TcpSocket, TcpStream};

    /// If the kernel refuses, reads carry no stamp, and the result says so.
    pub(crate) fn ask_for_timestamps(stream: &TcpStream) {
        switch_on(stream, libc::SOL_SOCKET, libc::SO_TIMESTAMPNS);
    }

    /// A port that `bind` chose would be lost to every other connection of the machine.
    pub(crate) fn choose_port_on_connecting(socket: &TcpSocket) {
        switch_on(socket, libc::IPPROTO_IP, libc::IP_BIND_ADDRESS_NO_PORT);
    }

    fn switch_on(socket: &impl AsRawFd, level: libc::c_int, option: libc::c_int) {
        let on: libc::c_int = 1;
        // SAFETY: the descriptor is open, and the option's value is a live `c_int` of that size.
        unsafe {
            libc::setsockopt(
                socket.as_raw_fd(),
                level,
                option,
                (&raw const on).cast(),
                size_of_val(&on) as libc::socklen_t,
            );
        }
    }

    /// Reads what is there, and gives the time since the epoch at which its last segment arrived.
    pub(crate) fn try_read(
        stream: &TcpStream,
        buffer: &mut ReadBuf<'_>,
    ) -> io::Result<Option<Duration>> {
        let mut drained = None;
        let result = stream.try_io(Interest::READABLE, || {
            let room = buffer.remaining();
            let (count, stamp) = receive(stream, buffer)?;
            if 0 < count && count < room {
                // A short read emptied the socket. Telling tokio saves the call that would find out.
                drained = Some(stamp);
                return Err(io::ErrorKind::WouldBlock.into());
            }
            Ok(stamp)
        });
        drained.map_or(result, Ok)
    }

    fn receive(
        stream: &TcpStream,
        buffer: &mut ReadBuf<'_>,
    ) -> io::Result<(usize, Option<Duration>)> {
        // SAFETY: only the kernel writes to the slice, and it writes initialised bytes.
        let room = unsafe { buffer.unfilled_mut() };
        let mut piece = libc::iovec {
            iov_base: room.as_mut_ptr().cast(),
            iov_len: room.len(),
        };
        // Aligned for a `cmsghdr`, with room for it and a `timespec`.
        let mut control = [0_u64; 6];
        // SAFETY: all zeros is a valid, empty `msghdr`.
        let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
        message.msg_iov = &raw mut piece;
        message.msg_iovlen = 1;
        message.msg_control = control.as_mut_ptr().cast();
        message.msg_controllen = size_of_val(&control) as _;
        let (socket, flags): (libc::c_long, libc::c_long) = (stream.as_raw_fd().into(), 0);
        // The C library's `recvmsg` lets the thread be cancelled, for two locked instructions a call.
        // SAFETY: the descriptor is open, and `message` points to live buffers of the stated sizes.
        let count = unsafe { libc::syscall(libc::SYS_recvmsg, socket, &raw mut message, flags) };
        let count = usize::try_from(count).map_err(|_| io::Error::last_os_error())?;
        // SAFETY: the kernel has written `count` bytes at the start of the unfilled part.
        unsafe { buffer.assume_init(count) };
        buffer.advance(count);

        // SAFETY: `CMSG_FIRSTHDR` gives null or a header inside `control`, and a header of this
        // level and type is followed by a `timespec`.
        let time = unsafe {
            let header = libc::CMSG_FIRSTHDR(&raw const message);
            let stamped = !header.is_null()
                && (*header).cmsg_level == libc::SOL_SOCKET
                && (*header).cmsg_type == libc::SCM_TIMESTAMPNS;
            stamped.then(|| {
                libc::CMSG_DATA(header)
                    .cast::<libc::timespec>()
                    .read_unaligned()
            })
        };
        let stamp = time.map(|time| Duration::new(time.tv_sec as u64, time.tv_nsec as u32));
        Ok((count, stamp))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::time::Duration;

    use tokio::io::ReadBuf;
    use tokio::net::{TcpSocket, TcpStream};

    pub(crate) fn ask_for_timestamps(_: &TcpStream) {}

    pub(crate) fn choose_port_on_connecting(_: &TcpSocket) {}

    pub(crate) fn try_read(
        stream: &TcpStream,
        buffer: &mut ReadBuf<'_>,
    ) -> io::Result<Option<Duration>> {
        stream.try_read_buf(buffer).map(|_| None)
    }
}
