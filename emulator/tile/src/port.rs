//! A tile's end of the exchange: its registers, and what it has done that the fabric has yet to hear.
//!
//! The tile moves no data. It logs its sends and its settings with their cycles, and pauses before
//! anything that could depend on a word that arrives, or spoil one that leaves.

use std::ops::Range;

/// What a paused supervisor waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// For the words that leave or arrive before its next instruction to have done so.
    Fabric,
    /// For the barrier of this zone.
    Barrier(u32),
    /// For the barriers that `sans` has promised.
    Promises,
    /// For the host's answers.
    Host,
    /// To learn how many of its promises are still open.
    Count,
}

/// An instruction as it was issued. Its word is kept, since exchange code is often patched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The cycle in which it has its effect.
    pub cycle: u64,
    /// Its address.
    pub pc: u32,
    /// Its first word.
    pub word: u32,
    /// The index of the launch that issued it.
    pub launch: u32,
}

/// A change in how a tile receives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// `$INCOMING_MUX`
    Mux(u32),
    /// `$INCOMING_MUXPAIR`
    PairMux(u32),
    /// `$INCOMING_FORMAT`
    Format(u32),
    /// `$INCOMING_BASE`
    Base(u32),
    /// `$INCOMING_DELTA`
    Pointer(u32),
    /// Whether any worker runs.
    Workers(bool),
    /// Those three as they are when a log starts, and [`Port::is_pointer_fresh`].
    #[allow(missing_docs, reason = "the variant describes them")]
    Start { base: u32, pointer: u32, is_fresh: bool, has_workers: bool },
}

/// Items that leave a tile, one a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Burst {
    /// Where the first lies.
    pub address: u32,
    /// How many.
    pub items: u32,
    /// The control field: east, west and [`Burst::WIDE`].
    pub control: u32,
    /// Whether it carries on the last one's message.
    pub continues: bool,
    /// Whether it is part of a packet.
    pub to_host: bool,
}

impl Burst {
    /// The bit of the control field that makes items 64 bits.
    pub const WIDE: u32 = 4;

    /// The size of an item under a `control` field.
    pub fn item_bytes(control: u32) -> u32 {
        if control & Burst::WIDE == 0 { 4 } else { 8 }
    }
}

/// What a tile logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the types say it")]
pub enum Event {
    Set(Setting),
    Send(Burst),
    /// `sans`, for so many barriers.
    Promise(u32),
}

/// The registers that the timed instructions use and change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortRegisters {
    /// `$INCOMING_MUX`
    pub mux: u32,
    /// `$INCOMING_MUXPAIR`
    pub pair_mux: u32,
    /// `$INCOMING_FORMAT`
    pub format: u32,
    /// `$INCOMING_BASE`
    pub incoming_base: u32,
    /// `$INCOMING_DELTA`
    pub incoming_pointer: u32,
    /// Whether no word has been stored since that was written.
    pub is_pointer_fresh: bool,
    /// `$OUTGOING_BASE`
    pub outgoing_base: u32,
    /// `$OUTGOING_DELTA`
    pub outgoing_pointer: u32,
    /// The control field of the last send.
    pub control: u32,
}

/// The exchange state of a tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// From this cycle on the supervisor must wait for the fabric, or [`Port::QUIET`].
    pub attention: u64,
    /// In the order of their cycles. The machine takes them.
    pub events: Vec<(Origin, Event)>,
    /// Whether the running vertices have used it at all.
    pub is_used: bool,
    /// Its settings.
    pub registers: PortRegisters,
    /// `$INCOMING_DCOUNT`
    pub words_due: u32,
    /// The barriers that `sans` has promised, as far as the tile knows.
    pub promises: u32,
    /// Whether the machine has just brought that up to date.
    pub knows_promises: bool,
    /// Whether a worker runs, as last logged.
    has_workers: bool,
}

impl Default for Port {
    fn default() -> Port {
        Port {
            attention: Port::QUIET,
            events: Vec::new(),
            is_used: false,
            registers: PortRegisters {
                mux: Port::NOBODY,
                pair_mux: Port::NOBODY,
                ..Default::default()
            },
            words_due: 0,
            promises: 0,
            knows_promises: false,
            has_workers: false,
        }
    }
}

impl Port {
    /// [`Port::attention`] when nothing is on its way.
    pub const QUIET: u64 = u64::MAX;
    /// The value of a multiplexer that names no sender.
    pub const NOBODY: u32 = 0x640;
    /// The values that name the host. Lower ones are physical ids.
    pub const HOST: Range<u32> = 0x600..Port::NOBODY;
    /// What a base or a pointer keeps of a value.
    pub(crate) const ADDRESS_BITS: u32 = 0xf_fffc;
    /// No word is stored sooner after the multiplexer has taken it.
    const LEAST_LATENCY: u64 = 52;

    /// Whether words from another tile could arrive.
    pub fn listens(&self) -> bool {
        self.registers.mux.min(self.registers.pair_mux) < Port::HOST.start
            || self.registers.format != 0
    }

    /// Makes the supervisor wait for the fabric from `cycle` on. Nothing is logged while the port
    /// is quiet, so the log starts with the settings as they are at `origin`.
    pub fn engage(&mut self, origin: Origin, cycle: u64) {
        if self.attention == Port::QUIET {
            let (base, pointer) = (self.registers.incoming_base, self.registers.incoming_pointer);
            let (is_fresh, has_workers) = (self.registers.is_pointer_fresh, self.has_workers);
            let start = Setting::Start { base, pointer, is_fresh, has_workers };
            self.events.push((origin, Event::Set(start)));
            if self.listens() {
                let all = [
                    Setting::Mux(self.registers.mux),
                    Setting::PairMux(self.registers.pair_mux),
                    Setting::Format(self.registers.format),
                ];
                self.events.extend(all.map(|setting| (origin, Event::Set(setting))));
            }
        }
        (self.attention, self.is_used) = (self.attention.min(cycle), true);
    }

    pub(crate) fn set(&mut self, origin: Origin, setting: Setting) {
        match setting {
            Setting::Mux(id) | Setting::PairMux(id) if id < Port::HOST.start || self.listens() => {
                self.engage(origin, origin.cycle + Port::LEAST_LATENCY)
            }
            Setting::Format(format) if format != self.registers.format => {
                self.engage(origin, origin.cycle)
            }
            _ => {}
        }
        match setting {
            Setting::Mux(id) => self.registers.mux = id,
            Setting::PairMux(id) => self.registers.pair_mux = id,
            Setting::Format(format) => self.registers.format = format,
            Setting::Base(base) => self.registers.incoming_base = base,
            Setting::Pointer(pointer) => {
                (self.registers.incoming_pointer, self.registers.is_pointer_fresh) = (pointer, true)
            }
            Setting::Workers(has_workers) => self.has_workers = has_workers,
            Setting::Start { .. } => {}
        }
        if self.attention != Port::QUIET {
            self.events.push((origin, Event::Set(setting)));
        }
    }

    /// Must be told before each of the supervisor's turns whether a worker runs.
    #[inline]
    pub(crate) fn note_workers(&mut self, has_workers: bool, origin: impl FnOnce() -> Origin) {
        if has_workers != self.has_workers {
            self.set(origin(), Setting::Workers(has_workers));
        }
    }
}
