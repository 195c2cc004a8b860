//! Makes new code visible on ARM, whose cores do not see stores when they fetch instructions.

use rustix::io::Errno;
use rustix::thread::{MembarrierCommand, membarrier};
use std::io;

unsafe extern "C" {
    /// From the C compiler's runtime, which knows the sizes of this host's cache lines.
    fn __clear_cache(start: *const u8, end: *const u8);
}

/// After this, no core has cached or fetched what was at the addresses of `code` before.
pub fn synchronise(code: &[u8]) -> io::Result<()> {
    use MembarrierCommand::{Global, PrivateExpeditedSyncCore, RegisterPrivateExpeditedSyncCore};
    let range = code.as_ptr_range();
    // SAFETY: the range is readable, and cleaning its cache lines changes none of its bytes.
    unsafe { __clear_cache(range.start, range.end) };

    // That emptied the pipeline of this core alone. The kernel interrupts our other threads' cores.
    let interrupted = match membarrier(PrivateExpeditedSyncCore) {
        Err(Errno::PERM) => membarrier(RegisterPrivateExpeditedSyncCore)
            .and_then(|()| membarrier(PrivateExpeditedSyncCore)),
        // Before Linux 4.16, there is only the slow way.
        Err(Errno::INVAL) => membarrier(Global),
        done => done,
    };
    interrupted.map_err(|error| io::Error::other(format!("the system refuses membarrier: {error}")))
}
