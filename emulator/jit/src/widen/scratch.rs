//! The bytes in which a widened loop keeps its state and its columns.

const LINE: usize = 64;

#[derive(Default)]
pub struct Scratch(Vec<u8>);

impl Scratch {
    /// So many bytes, of any content, from the start of a cache line.
    #[inline]
    pub fn take(&mut self, bytes: usize) -> &mut [u8] {
        if self.0.len() < bytes + LINE {
            self.0.resize(bytes + LINE, 0);
        }
        let skipped = self.0.as_ptr().addr().wrapping_neg() % LINE;
        &mut self.0[skipped..][..bytes]
    }
}

/// Hands out offsets in ascending order.
pub struct Allocator {
    pub end: usize,
}

impl Allocator {
    /// The start of `bytes` that begin a cache line, with `before` free bytes below them.
    pub fn take(&mut self, before: usize, bytes: usize) -> usize {
        let start = (self.end + before).next_multiple_of(LINE);
        self.end = start + bytes;
        start
    }
}
