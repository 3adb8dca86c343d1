//! Splits an input as a pipe or a socket might.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use fastrand::Rng;
use tokio::io::{AsyncRead, ReadBuf};

/// Choices that depend on `input` alone, so that a finding can be replayed.
pub fn choices(input: &[u8]) -> Rng {
    Rng::with_seed(crc32fast::hash(input).into())
}

/// Whether `input` is among the few that may grow to hundreds of kilobytes, which is slow.
pub fn affords_bulk(input: &[u8]) -> bool {
    crc32fast::hash(input).is_multiple_of(64)
}

/// `input` in a few dozen pieces at most, many of them tiny and none empty.
pub fn split(mut input: &[u8]) -> Vec<&[u8]> {
    let (mut rng, longest) = (choices(input), input.len() / 8 + 1);
    let mut pieces = Vec::new();
    while !input.is_empty() {
        let most = if rng.bool() { 3 } else { longest };
        pieces.extend(input.split_off(..rng.usize(1..=most.min(input.len()))));
    }
    pieces
}

/// Gives one piece to a read, and keeps every other read waiting.
pub struct Trickle {
    pieces: VecDeque<Vec<u8>>,
    has_waited: bool,
}

impl Trickle {
    pub fn new(pieces: &[&[u8]]) -> Self {
        Self { pieces: pieces.iter().map(|piece| piece.to_vec()).collect(), has_waited: false }
    }
}

impl AsyncRead for Trickle {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.has_waited = !self.has_waited;
        if self.has_waited {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        if let Some(mut piece) = self.pieces.pop_front() {
            if piece.len() > buffer.remaining() {
                self.pieces.push_front(piece.split_off(buffer.remaining()));
            }
            buffer.put_slice(&piece);
        }
        Poll::Ready(Ok(()))
    }
}
