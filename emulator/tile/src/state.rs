//! What a tile remembers, but for its memory.

use crate::{Patches, Port};
use std::mem::offset_of;
use tremula_isa::{Arch, Context, WORKERS, csr};

/// The state of one context.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    /// `$m0` to `$m15`, then `$a0` to `$a15`.
    pub registers: [u32; 32],
    /// The address of the next instruction.
    pub pc: u32,
    /// The worker's number, or [`Thread::SUPERVISOR`].
    pub id: u32,
    /// The cycle at which the next instruction issues.
    pub clock: u64,
    /// The `rpt` in progress.
    pub repeat: Repeat,
    /// All zero in the supervisor, which has none.
    pub unit: FloatUnit,
}

impl Thread {
    /// The supervisor's [`Thread::id`].
    pub const SUPERVISOR: u32 = WORKERS as u32;
    /// The registers that keep what is written to them: `$m0` to `$m11` and `$a0` to `$a7`.
    pub const WRITABLE: u32 = 0x00ff_0fff;
    /// The index of `$mworker_base`.
    pub const WORKER_BASE: usize = 12;
    /// The index of `$mvertex_base`.
    pub const VERTEX_BASE: usize = 13;
    /// What that keeps of the address of a vertex's state.
    pub const VERTEX_BASE_BITS: u32 = 0xf_fffc;
    /// The index of `$a0`.
    pub const AUX: usize = 16;

    /// Whether `register` is [writable](Thread::WRITABLE).
    #[inline(always)]
    pub fn keeps(register: usize) -> bool {
        Thread::WRITABLE >> (register % 32) & 1 != 0
    }

    /// The name of one of [`Thread::registers`].
    pub fn register_name(index: usize) -> String {
        format!("${}{}", if index < Thread::AUX { 'm' } else { 'a' }, index % Thread::AUX)
    }

    /// The kind of context that it is.
    #[inline]
    pub fn context(&self) -> Context {
        if self.id == Thread::SUPERVISOR { Context::Supervisor } else { Context::Worker }
    }
}

/// `$REPEAT_COUNT`, `$REPEAT_FIRST` and `$REPEAT_END`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repeat {
    /// Passes left, this one included. Zero outside a `rpt`.
    pub count: u32,
    /// The first bundle of the body.
    pub first: u32,
    /// The address after the last.
    pub end: u32,
}

/// A worker's floating-point state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FloatUnit {
    /// `$FP_STS`
    pub status: u32,
    /// `$FP_CTL`
    pub control: u32,
    /// `$FP_NFMT`
    pub formats: u32,
    /// `$FP_SCL`
    pub scale: u32,
    /// `$TAS`
    pub tas: u32,
    /// The random generator.
    pub random: [u64; 2],
    /// `$AACC`, as bits, since transposes pass other things than floats through them.
    pub accumulators: [u32; 32],
}

impl FloatUnit {
    /// `$FP_NFMT`, with `$FP_SCL` from bit 8 on.
    #[inline]
    pub fn quarter_mode(&self) -> u32 {
        self.formats & 0xff | self.scale << 8
    }

    /// The power of two that such a `mode` scales by.
    #[inline(always)]
    pub fn quarter_scale(mode: u32) -> i32 {
        (mode << 18) as i32 >> 26
    }

    /// The bits of `$FP_CTL` that make flags trap.
    pub const TRAPS: u32 = 0b111;
    /// The bit of `$FP_CTL` that asks for stochastic rounding.
    pub const STOCHASTIC: u32 = 1 << 19;
    /// The one that makes a half overflow to a NaN, and not to the largest number.
    pub const NAN_ON_OVERFLOW: u32 = 1 << 20;
    /// All that `$FP_CTL` keeps.
    pub(crate) const CONTROL_BITS: u32 = Self::TRAPS | Self::STOCHASTIC | Self::NAN_ON_OVERFLOW;
    /// The bit of `$FP_CLR` that zeroes the accumulators. Lower ones clear flags.
    pub const CLEAR_ACCUMULATORS: u32 = 1 << 3;
    /// A flag of `$FP_STS`.
    pub const INVALID: u32 = 1;
    /// Another.
    pub const DIVIDE_BY_ZERO: u32 = 2;
    /// The third.
    pub const OVERFLOW: u32 = 4;
    /// The only f32 NaN that an instruction produces.
    pub const SINGLE_NAN: u32 = 0x7fd9_c07e;
    /// The same for halves.
    pub const HALF_NAN: u32 = 0x7ece;
}

/// The state that a tile's contexts share. What every vertex touches comes first.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Shared {
    /// Where the code is no longer that of the image.
    pub patches: Patches,
    /// A bit for each worker that is running, as the supervisor sees them.
    pub active: u32,
    /// `$SSR.LC`: whether every worker has exited with success.
    pub consensus: bool,
    /// Whether the supervisor must pause before it starts a worker. It clears this if it does.
    pub(crate) is_alone: bool,
    /// The instruction set.
    pub arch: Arch,
    /// `$WORKERn_BASE`
    pub worker_bases: [u32; WORKERS],
    /// `$FP_ICTL`
    pub initial_control: u32,
    /// `$FP_INFMT`
    pub initial_formats: u32,
    /// `$FP_ISCL`
    pub initial_scale: u32,
    /// `$TILE_ID`, the physical id.
    pub tile_id: u32,
    /// `$DBG_DATA`
    pub debug_data: u32,
    /// `$CCCSLOAD`
    pub weight_address: u32,
    /// The tile's end of the exchange.
    pub port: Port,
    /// `$CWEI`, four to a unit.
    pub weights: [u64; 64],
}

impl Shared {
    /// What `$CCCSLOAD` keeps of a value.
    pub const WEIGHT_ADDRESS_BITS: u32 = 0xf_ffff;

    /// The state after reset.
    pub fn new(arch: Arch, tile_id: u32) -> Shared {
        Shared {
            arch,
            tile_id,
            active: 0,
            consensus: true,
            is_alone: false,
            worker_bases: [0; WORKERS],
            initial_control: 0,
            initial_formats: 0,
            initial_scale: 0,
            debug_data: 0,
            weight_address: 0,
            weights: [0; 64],
            patches: Patches::default(),
            port: Port::default(),
        }
    }
}

/// A register of the supervisor that is nothing but a word of [`Shared`], while the port is quiet.
#[derive(Clone, Copy)]
pub struct PlainCsr {
    /// Where in [`Shared`] it lies.
    pub offset: usize,
    /// What it keeps of a value that is written.
    pub bits: u32,
}

impl PlainCsr {
    /// The one with that `index`, if it is such.
    pub fn of(index: u32) -> Option<PlainCsr> {
        let (offset, bits) = match index {
            csr::FP_ICTL => (offset_of!(Shared, initial_control), FloatUnit::CONTROL_BITS),
            csr::CCCSLOAD => (offset_of!(Shared, weight_address), Shared::WEIGHT_ADDRESS_BITS),
            csr::INCOMING_BASE => {
                (offset_of!(Shared, port.registers.incoming_base), Port::ADDRESS_BITS)
            }
            csr::OUTGOING_BASE => {
                (offset_of!(Shared, port.registers.outgoing_base), Port::ADDRESS_BITS)
            }
            _ => return None,
        };
        Some(PlainCsr { offset, bits })
    }
}
