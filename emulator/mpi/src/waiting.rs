//! Waiting without holding a core. MPI's own waits spin, which starves the program while it builds
//! its graph, and other ranks where there are more ranks than cores.

use mpi::request::{Request, Scope};
use std::time::{Duration, Instant};

/// Most answers come within this, and a sleep would take longer.
const EAGER: Duration = Duration::from_micros(300);
const LONGEST_SLEEP: Duration = Duration::from_millis(4);
/// A long message moves only while both its ends keep asking. This is a slow network's pace.
const NANOSECONDS_A_BYTE: u64 = 10;

/// Asks `attempt` until it has an answer, which may need so many `bytes` to be moved.
pub fn until<T>(bytes: usize, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let eager = EAGER + Duration::from_nanos(bytes as u64 * NANOSECONDS_A_BYTE);
    loop {
        // One call may only move things on, so that the next has the answer.
        if let Some(answer) = attempt().or_else(&mut attempt) {
            return answer;
        }
        match start.elapsed().checked_sub(eager) {
            None => std::thread::yield_now(),
            // Oversleeping then adds little to a wait of any length.
            Some(late) => std::thread::sleep((late / 32).min(LONGEST_SLEEP)),
        }
    }
}

/// Waits for a `request` that moves so many `bytes`.
pub fn complete<'a, D: ?Sized>(request: Request<'a, D, impl Scope<'a>>, bytes: usize) {
    let mut pending = Some(request);
    until(bytes, || {
        pending = pending.take()?.test().err();
        pending.is_none().then_some(())
    })
}
