//! The listening socket, which must take thousands of connections that come at once.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::{Domain, Socket, Type};
use tokio::sync::mpsc::UnboundedSender;

/// How soon the accepting thread sees that the server has ended, or tries again after an error.
const POLL_PERIOD: Duration = Duration::from_millis(20);
/// The descriptor table is grown to this size beforehand.
const EXPECTED_DESCRIPTORS: i32 = 16_383;

pub fn bind(address: SocketAddr, shares_port: bool) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_reuse_port(shares_port)?;
    socket.bind(&address.into())?;
    // The system lowers this to its own maximum.
    socket.listen(i32::from(u16::MAX))?;
    socket.set_nonblocking(true)?;
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    // Each doubling of the table stalls a process with threads for milliseconds.
    let _ = rustix::io::fcntl_dupfd_cloexec(&socket, EXPECTED_DESCRIPTORS);
    Ok(socket.into())
}

/// Accepts until nobody receives. It has its own thread, so that a busy server never lets the
/// backlog overflow, which would cost a client a second.
pub fn accept(listener: &TcpListener, accepted: &UnboundedSender<io::Result<TcpStream>>) {
    let timeout = Timespec {
        tv_sec: 0,
        tv_nsec: POLL_PERIOD.subsec_nanos().into(),
    };
    while !accepted.is_closed() {
        match listener.accept() {
            Ok((stream, _)) => _ = accepted.send(Ok(stream)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let _ = poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&timeout));
            }
            Err(error) => {
                let _ = accepted.send(Err(error));
                std::thread::sleep(POLL_PERIOD);
            }
        }
    }
}
