//! The host's end of the pipe or PTY that a command writes to.

use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::net::unix::pipe::Receiver;
use turnkeep_ports::terminal::PTY_SIZE;

pub(super) struct Output(Receiver);

impl Output {
    /// A pipe, and the command's end of it.
    pub fn pipe() -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        Ok((Self::new(reader.into())?, writer.into()))
    }

    /// A PTY, and the command's end of it. Nothing is ever typed there.
    pub fn pty() -> io::Result<(Self, OwnedFd)> {
        let (master, slave) =
            open_pty().map_err(|error| io::Error::other(format!("cannot open a PTY: {error}")))?;
        Ok((Self::new(master)?, slave))
    }

    /// Waits for output, and gives its length. Zero is the end, which a PTY reports as an error.
    pub async fn read(&self, buffer: &mut [u8]) -> usize {
        while self.0.readable().await.is_ok() {
            // Readiness alone never yields, so a flood would keep other tasks from running.
            tokio::task::coop::consume_budget().await;
            match self.0.try_read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return read.unwrap_or(0),
            }
        }
        0
    }

    /// Reads only what is already there.
    pub fn read_waiting(&self, buffer: &mut [u8]) -> usize {
        rustix::io::read(&self.0, buffer).unwrap_or(0)
    }

    fn new(source: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&source, true)?;
        Receiver::from_owned_fd_unchecked(source).map(Self)
    }
}

fn open_pty() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
    #[cfg(target_os = "linux")]
    let master = pty::openpt(flags | OpenptFlags::CLOEXEC)?;
    #[cfg(not(target_os = "linux"))]
    let master = rustix::io::fcntl_dupfd_cloexec(pty::openpt(flags)?, 0)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let slave = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    let (ws_row, ws_col) = PTY_SIZE;
    tcsetwinsize(&slave, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })?;
    Ok((master, slave))
}
