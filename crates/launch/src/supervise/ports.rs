//! Free ports on this machine, which no other run takes before their servers listen.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// The range lies below the ports that Linux and macOS give to outgoing connections.
const FIRST: u16 = 10_000;
/// Engines derive further ports from the one that they are given, by adding a rank.
const STRIDE: u16 = 8;
const SLOTS: u16 = (32_000 - FIRST) / STRIDE;

/// A TCP port that was free. Runs keep out of each other's way by holding the UDP port of the same
/// number: that leaves the TCP port to the engine, works between users, and ends with its process.
#[derive(Debug)]
pub(super) struct Reservation {
    pub(super) port: u16,
    _lock: UdpSocket,
}

/// Reserves ports, from a random one on.
pub(super) fn reserve() -> impl Iterator<Item = Reservation> {
    let start = (RandomState::new().hash_one(()) % u64::from(SLOTS)) as u16;
    (0..SLOTS).filter_map(move |slot| {
        let port = FIRST + (start + slot) % SLOTS * STRIDE;
        let _lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        Some(Reservation { port, _lock })
    })
}
