//! Reading a socket together with the time at which the kernel received the bytes.
//!
//! This is the crate's only unsafe code: no safe wrapper in use here exposes `SO_TIMESTAMPNS`.

pub use platform::{receive, stamp_arrivals};

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "see the module's comment")]
mod platform {
    use std::os::fd::{AsFd, AsRawFd};
    use std::time::{Duration, SystemTime, UNIX_EPOCH};
    use std::{io, mem};

    use tokio::io::ReadBuf;

    /// Asks for stamps on a socket, and on the connections that it accepts. Where they are refused,
    /// as under qemu, the time of each read stands in.
    pub fn stamp_arrivals(socket: &impl AsFd) {
        let (on, size): (libc::c_int, _) = (1, size_of::<libc::c_int>() as libc::socklen_t);
        let (socket, value) = (socket.as_fd().as_raw_fd(), (&raw const on).cast());
        // SAFETY: the descriptor is open, and `value` points to an integer of `size` bytes.
        unsafe {
            libc::setsockopt(socket, libc::SOL_SOCKET, libc::SO_TIMESTAMPNS, value, size);
        }
    }

    pub fn receive(stream: &impl AsFd, buffer: &mut ReadBuf<'_>) -> io::Result<SystemTime> {
        let unfilled = buffer.initialize_unfilled();
        let mut data = libc::iovec {
            iov_base: unfilled.as_mut_ptr().cast(),
            iov_len: unfilled.len(),
        };
        // Of `u64`, for the alignment of a control message.
        let mut control = [0_u64; 8];
        // SAFETY: all zeros is a valid `msghdr`: null pointers with no length.
        let mut message: libc::msghdr = unsafe { mem::zeroed() };
        message.msg_iov = &raw mut data;
        message.msg_iovlen = 1;
        message.msg_control = control.as_mut_ptr().cast();
        message.msg_controllen = size_of_val(&control) as _;
        // SAFETY: `message` points to two live buffers, each with its true length.
        let read = unsafe { libc::recvmsg(stream.as_fd().as_raw_fd(), &raw mut message, 0) };
        let read = usize::try_from(read).map_err(|_| io::Error::last_os_error())?;
        buffer.advance(read);
        // SAFETY: the first header is null or lies in `control`, which the kernel has filled. The
        // data of one with this level and type is a `timespec`.
        let stamp: Option<libc::timespec> = unsafe {
            let header = libc::CMSG_FIRSTHDR(&raw const message);
            let is_stamp = !header.is_null()
                && (*header).cmsg_level == libc::SOL_SOCKET
                && (*header).cmsg_type == libc::SCM_TIMESTAMPNS;
            is_stamp.then(|| {
                libc::CMSG_DATA(header)
                    .cast::<libc::timespec>()
                    .read_unaligned()
            })
        };
        Ok(stamp.map_or_else(SystemTime::now, |stamp| {
            UNIX_EPOCH + Duration::new(stamp.tv_sec as u64, stamp.tv_nsec as u32)
        }))
    }
}

/// Elsewhere the time of the read stands in for the kernel's.
#[cfg(not(target_os = "linux"))]
mod platform {
    use std::io;
    use std::os::fd::AsFd;
    use std::time::SystemTime;

    use tokio::io::ReadBuf;

    pub fn stamp_arrivals(_: &impl AsFd) {}

    pub fn receive(stream: &impl AsFd, buffer: &mut ReadBuf<'_>) -> io::Result<SystemTime> {
        let read = rustix::io::read(stream, buffer.initialize_unfilled())?;
        buffer.advance(read);
        Ok(SystemTime::now())
    }
}
