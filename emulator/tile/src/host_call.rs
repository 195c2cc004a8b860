//! What the runtime asks of the host: to print, and to stop the tile.

use crate::{Cause, Exception, Memory, Thread, timing};

/// What one tile may print in one phase.
const MAX_PRINTED: usize = 64 << 20;

/// `$m0` chooses the service, and `$m1` and `$m2` give the address and length of its text.
#[cold]
pub fn serve(thread: &mut Thread, memory: &mut Memory, printed: &mut Vec<u8>) -> Result<(), Cause> {
    let [service, address, length, ..] = thread.registers;
    if length > 0 && memory.slice(address, length).is_some() {
        memory.note(address, length, false);
    }
    let text = memory.slice(address, length).ok_or(Cause::Exception(Exception::Unmapped(address)));
    match service {
        1 if printed.len() > MAX_PRINTED => {
            return Err(Cause::Abort(format!(
                "printed over {} MiB in one compute set",
                MAX_PRINTED >> 20
            )));
        }
        1 => printed.extend(text?),
        2 => return Err(Cause::Abort(String::from_utf8_lossy(text?).trim_end().into())),
        3 => return Err(Cause::StackOverflow),
        _ => return Err(Cause::Exception(Exception::Trap(1))),
    }
    thread.pc += 4;
    thread.clock += u64::from(timing::SLOT);
    Ok(())
}
