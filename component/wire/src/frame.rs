//! Framing: two little-endian `u32` lengths, a JSON header, then a tail of raw bytes.

use serde::Serialize;

use crate::limits::HEADER_BYTES_MAX;

pub const PREFIX_BYTES: usize = 8;

/// A frame announced more bytes than its receiver accepts. The connection cannot go on.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a frame of {0} bytes is over the limit")]
pub struct Oversized(pub u64);

/// The sizes that a frame's prefix announces.
#[derive(Clone, Copy, Debug)]
pub struct Lengths {
    pub header: usize,
    pub tail: usize,
}

impl Lengths {
    pub fn parse(prefix: [u8; PREFIX_BYTES], frame_bytes_max: usize) -> Result<Self, Oversized> {
        let both = u64::from_le_bytes(prefix);
        let (header, tail) = (both & u64::from(u32::MAX), both >> 32);
        if header > HEADER_BYTES_MAX as u64 || header + tail > frame_bytes_max as u64 {
            return Err(Oversized(header + tail));
        }
        Ok(Self { header: header as usize, tail: tail as usize })
    }
}

pub fn encode(header: &impl Serialize, tail: &[u8]) -> Vec<u8> {
    let mut frame = encode_without_tail(header, tail.len());
    frame.extend_from_slice(tail);
    frame
}

/// The start of a frame, for a sender that writes the tail from where it lies.
pub fn encode_without_tail(header: &impl Serialize, tail_bytes: usize) -> Vec<u8> {
    let mut frame = Vec::with_capacity(512);
    frame.resize(PREFIX_BYTES, 0);
    serde_json::to_writer(&mut frame, header).expect("wire types serialize");
    let both = (frame.len() - PREFIX_BYTES) as u64 | (tail_bytes as u64) << 32;
    frame[..PREFIX_BYTES].copy_from_slice(&both.to_le_bytes());
    frame
}

#[derive(Debug, PartialEq, Eq)]
pub struct Frame {
    pub header: Vec<u8>,
    pub tail: Vec<u8>,
}

/// Cuts a stream of bytes into frames. It holds no more than it was fed.
#[derive(Default)]
pub struct Decoder {
    buffer: Vec<u8>,
    consumed: usize,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.buffer.extend_from_slice(bytes);
    }

    /// The next frame, once all of it has been fed.
    pub fn next_frame(&mut self, frame_bytes_max: usize) -> Result<Option<Frame>, Oversized> {
        let Some((prefix, rest)) = self.buffer[self.consumed..].split_first_chunk() else { return Ok(None) };
        let lengths = Lengths::parse(*prefix, frame_bytes_max)?;
        let Some(body) = rest.get(..lengths.header + lengths.tail) else { return Ok(None) };
        let (header, tail) = body.split_at(lengths.header);
        let frame = Frame { header: header.to_vec(), tail: tail.to_vec() };
        self.consumed += PREFIX_BYTES + body.len();
        if self.consumed == self.buffer.len() {
            *self = Self::default();
        }
        Ok(Some(frame))
    }
}
