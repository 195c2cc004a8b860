//! Host code that has been made, by either translator.

use memmap2::{Mmap, MmapMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const LINE: usize = 64;
/// Addresses so far apart share a set of the first cache.
const WAY: usize = 4096;

/// What translated code refers to by address.
#[derive(Default)]
pub struct Kept(Vec<Arc<dyn Send + Sync>>);

impl Kept {
    /// The address of `value`, which then lives as long as this does.
    pub fn keep<T: Send + Sync + 'static>(&mut self, value: T) -> *const T {
        self.share(Arc::new(value))
    }

    /// The same for what other translations may keep too.
    pub fn share<T: Send + Sync + 'static>(&mut self, value: Arc<T>) -> *const T {
        let address = Arc::as_ptr(&value);
        self.0.push(value);
        address
    }
}

/// The code of one region.
pub struct Translation {
    /// What the table of entries is to hold for each of the region's entry points.
    pub entries: Vec<u64>,
    pub _code: Executable,
    pub _kept: Kept,
}

/// Code that the host can run.
pub struct Executable {
    mapping: Mmap,
    start: usize,
}

impl Executable {
    /// Copies `code` to the start of a cache line. Any thread that is then told of it can run it.
    pub fn new(code: &[u8]) -> std::io::Result<Executable> {
        // If all began their pages, they would compete for a few sets of the host's caches.
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let start = MADE.fetch_add(17 * LINE, Relaxed) % WAY;
        let mut mapping = MmapMut::map_anon(start + code.len())?;
        mapping[start..].copy_from_slice(code);
        let mapping = mapping.make_exec()?;
        #[cfg(target_arch = "aarch64")]
        crate::instruction_cache::synchronise(&mapping[start..])?;
        Ok(Executable { mapping, start })
    }

    pub fn address(&self, offset: usize) -> u64 {
        self.mapping[self.start + offset..].as_ptr().expose_provenance() as u64
    }
}
