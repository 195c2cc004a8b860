//! A tile's memory, and the rules for reaching it.

use crate::footprints::Resource;
use crate::{Cpu, Exception, Footprints, Stop};
use tremula_isa::Context;
use tremula_isa::memory_map::{self, BASE, END, INTERLEAVED_BASE, SIZE};

/// The content of a tile's memory, from [`BASE`].
pub type Bytes = [u8; SIZE as usize];

/// How far apart the memories of neighbouring tiles lie on the host. It is skewed, so that one address
/// on many tiles does not fall into one set of the host's caches.
pub const STRIDE: usize = SIZE as usize + 4096 + 64;

/// Asks the host to fetch the cache line of `place`, which need not be valid.
#[inline(always)]
#[allow(unused_variables, reason = "only x86 hosts prefetch")]
pub fn prefetch_line<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch of any address is harmless, and every x86-64 host has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast())
    }
}

/// The word at `address`, if that is in memory.
pub fn word_at(bytes: &Bytes, address: u32) -> Option<u32> {
    let word = bytes.get(address.checked_sub(BASE)? as usize..)?.first_chunk()?;
    Some(u32::from_le_bytes(*word))
}

/// A tile's memory while code runs on it.
pub struct Memory<'a> {
    /// The content.
    pub bytes: &'a mut Bytes,
    /// Whether a store has added to the tile's [`Patches`](crate::Patches) since this was made.
    pub has_new_patch: bool,
    /// If present, receives what each store replaces.
    pub journal: Option<Vec<Overwritten>>,
    /// If present, must be told of every access.
    pub footprints: Option<&'a mut Footprints>,
}

/// A word of memory as it was before a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overwritten {
    /// Where it is.
    pub address: u32,
    /// What it held.
    pub word: u32,
}

impl<'a> Memory<'a> {
    /// Memory that keeps no account of accesses.
    pub fn new(bytes: &'a mut Bytes) -> Self {
        Memory { bytes, has_new_patch: false, journal: None, footprints: None }
    }

    /// The `length` bytes from `address`, if they are all in memory.
    pub fn slice(&self, address: u32, length: u32) -> Option<&[u8]> {
        self.bytes.get(address.checked_sub(BASE)? as usize..)?.get(..length as usize)
    }

    /// The word at `address`, if that is in memory.
    pub fn word(&self, address: u32) -> Option<u32> {
        word_at(self.bytes, address)
    }

    /// Tells the footprints of a valid access.
    #[inline(never)]
    pub(crate) fn note(&mut self, address: u32, bytes: u32, is_store: bool) {
        if let Some(footprints) = &mut self.footprints {
            footprints.access(self.bytes, address, bytes, is_store);
        }
    }

    /// Replaces the word at `address`, which must be in memory.
    pub fn set_word(&mut self, address: u32, word: u32) {
        self.bytes[(address - BASE) as usize..][..4].copy_from_slice(&word.to_le_bytes());
    }
}

/// An address that an instruction may use for `N` bytes, and whether what it moves is kept.
#[derive(Clone, Copy)]
pub(crate) struct Checked<const N: usize>(u32, bool);

impl Cpu<'_> {
    /// Checks the only access of an instruction.
    #[inline(always)]
    pub(crate) fn check<const N: usize>(&self, address: u32) -> Result<Checked<N>, Stop> {
        self.check_kept(address, true)
    }

    /// The same for a load that may be into a zero register. Assembly often has one only to move a
    /// pointer, and no order of contexts can change what it does.
    #[inline(always)]
    pub(crate) fn check_kept<const N: usize>(
        &self,
        address: u32,
        is_kept: bool,
    ) -> Result<Checked<N>, Stop> {
        let floor = if N == 16 { INTERLEAVED_BASE } else { self.data_floor };
        if !(floor..END).contains(&address) || !address.is_multiple_of(N as u32) {
            self.check_all(&[(address, N as u8, N == 16)])?;
        }
        self.await_turn(is_kept.then_some(address).as_slice())?;
        Ok(Checked(address, is_kept))
    }

    /// Checks an instruction's two accesses, and is told which are kept.
    pub(crate) fn check_two<const M: usize, const N: usize>(
        &self,
        [first, second]: [u32; 2],
        are_kept: [bool; 2],
    ) -> Result<(Checked<M>, Checked<N>), Stop> {
        self.check_all(&[(first, M as u8, false), (second, N as u8, false)])?;
        self.await_turn(are_kept[0].then_some(first).as_slice())?;
        self.await_turn(are_kept[1].then_some(second).as_slice())?;
        Ok((Checked(first, are_kept[0]), Checked(second, are_kept[1])))
    }

    /// Checks two loads, of which the second must be interleaved, and a store.
    pub(crate) fn check_three(
        &self,
        addresses: [u32; 3],
        are_kept: bool,
    ) -> Result<[Checked<8>; 3], Stop> {
        self.check_all(&[
            (addresses[0], 8, false),
            (addresses[1], 8, true),
            (addresses[2], 8, false),
        ])?;
        self.await_turn(&addresses[if are_kept { 0 } else { 2 }..])?;
        Ok(addresses.map(|address| Checked(address, are_kept)))
    }

    /// Accesses to a contested word are made in the order of their cycles.
    #[inline(always)]
    fn await_turn(&self, addresses: &[u32]) -> Result<(), Stop> {
        let must_wait = self.memory.footprints.as_ref().is_some_and(|footprints| {
            self.thread.clock >= footprints.horizon
                && addresses.iter().any(|address| footprints.is_contested(*address))
        });
        if must_wait { Err(Stop::Wait) } else { Ok(()) }
    }

    /// The fetch of code that a store may have made is a load like any other.
    pub(crate) fn note_fetch(&mut self, bytes: u32) -> Result<(), Stop> {
        let pc = self.thread.pc;
        if memory_map::is_executable(pc) {
            self.await_turn(&[pc, pc + bytes - 4])?;
            self.memory.note(pc, bytes, false);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn reach(&mut self, resource: Resource, is_store: bool) {
        if let Some(footprints) = &mut self.memory.footprints {
            footprints.reach(resource, is_store);
        }
    }

    /// Each access is an address, a size and whether it must be in interleaved memory.
    #[inline(never)]
    fn check_all(&self, accesses: &[(u32, u8, bool)]) -> Result<(), Exception> {
        for &(address, size, interleaved) in accesses {
            if !(BASE..END).contains(&address) {
                return Err(Exception::Unmapped(address));
            } else if !address.is_multiple_of(size.into()) {
                return Err(Exception::Misaligned(address, size));
            } else if interleaved && address < INTERLEAVED_BASE {
                return Err(Exception::NotInterleaved(address));
            }
        }
        let (pc, repeat) = (self.thread.pc, self.thread.repeat);
        let (first, last) = match self.thread.context() {
            _ if repeat.count != 0 => (repeat.first, repeat.end),
            Context::Worker => (pc + 4, pc + memory_map::WORKER_FETCH_AHEAD),
            Context::Supervisor => (pc + 4, pc + memory_map::SUPERVISOR_FETCH_AHEAD),
        };
        let fetched = memory_map::element(first)..=memory_map::element(last);
        for (index, &(address, ..)) in accesses.iter().enumerate() {
            let element = memory_map::element(address);
            if accesses[..index].iter().any(|earlier| memory_map::element(earlier.0) == element) {
                return Err(Exception::Conflict(address));
            } else if address < INTERLEAVED_BASE && fetched.contains(&element) {
                return Err(Exception::FetchConflict(address));
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn load<const N: usize>(&mut self, Checked(address, is_kept): Checked<N>) -> u128 {
        if self.memory.footprints.is_some() && is_kept {
            self.memory.note(address, N as u32, false);
        }
        let mut bytes = [0; 16];
        bytes[..N].copy_from_slice(&self.memory.bytes[(address - BASE) as usize..][..N]);
        u128::from_le_bytes(bytes)
    }

    #[inline(always)]
    pub(crate) fn store<const N: usize>(&mut self, Checked(address, _): Checked<N>, value: u128) {
        if address < self.code.end()
            || self.memory.journal.is_some()
            || self.memory.footprints.is_some()
        {
            self.note_store(address, N as u32);
        }
        self.memory.bytes[(address - BASE) as usize..][..N]
            .copy_from_slice(&value.to_le_bytes()[..N]);
    }

    #[inline(never)]
    fn note_store(&mut self, address: u32, size: u32) {
        self.memory.note(address, size, true);
        if address < self.code.end() {
            self.memory.has_new_patch |= self.shared.patches.add(address..address + size);
        }
        for address in (address..address + size).step_by(4) {
            if let (Some(word), Some(journal)) =
                (self.memory.word(address), &mut self.memory.journal)
            {
                journal.push(Overwritten { address, word });
            }
        }
    }
}
