//! Exchange code that a tile runs again and again, straight after a barrier.
//!
//! Where a few tiles are at work and all others only listen or answer, such code is most of what
//! runs. It reads no register and no memory, so its words and the port's registers fix what it
//! does. That is kept from one run, and later ones only move the words.

use super::outbox::Outbox;
use super::receiver::Piece;
use super::{Time, Wires};
use arrayvec::ArrayVec;
use std::ops::Range;
use tremula_image::{Heading, Seat};
use tremula_isa::memory_map::BASE;
use tremula_isa::{Instruction, Op};
use tremula_tile::{Burst, Bytes, Event, Origin, PortRegisters, Setting};

const MOST_BYTES: usize = 64;
const MOST_TRANSFERS: usize = 4;
/// A tile keeps so many.
const MOST_ROUTINES: usize = 8;

/// Where a tile's supervisor is, and how its port is set.
#[derive(Clone, Copy)]
pub struct Point {
    pub pc: u32,
    pub clock: u64,
    pub registers: PortRegisters,
}

/// Words that fill a window. Cycles count from the start of the routine.
#[derive(Clone, Copy)]
struct Intake {
    from: u32,
    heading: Heading,
    sent: i32,
    words: u32,
    address: u32,
}

enum Transfers {
    In(ArrayVec<Intake, MOST_TRANSFERS>),
    Out(ArrayVec<(Origin, Burst), MOST_TRANSFERS>),
}

/// Timed instructions that either only receive or only send, with a quiet port before and after.
pub struct Routine {
    pub registers: [PortRegisters; 2],
    pub cycles: u32,
    code: ArrayVec<u8, MOST_BYTES>,
    transfers: Transfers,
}

fn bytes_at(memory: &Bytes, address: u32, length: usize) -> &[u8] {
    &memory[(address - BASE) as usize..][..length]
}

impl Routine {
    fn new([start, end]: [&Point; 2], memory: &Bytes, transfers: Transfers) -> Option<Routine> {
        let code =
            memory.get(start.pc.checked_sub(BASE)? as usize..end.pc.checked_sub(BASE)? as usize)?;
        let code = ArrayVec::try_from(code).ok()?;
        let cycles = code.as_chunks().0.iter().map(|word| {
            let timed = Instruction::decode(u32::from_le_bytes(*word))?;
            matches!(timed.op(), Op::Delay | Op::Delaypic | Op::Delayxpic | Op::Send | Op::Sendoff)
                .then(|| timed.values[0] + 1)
        });
        // Had the tile also run any other code, it would have taken longer.
        let cycles =
            cycles.sum::<Option<u32>>().filter(|all| start.clock + u64::from(*all) == end.clock)?;
        Some(Routine { registers: [start.registers, end.registers], cycles, code, transfers })
    }

    /// The one that has logged `events` between two points, if it is one that sends.
    pub fn sending(
        points: [&Point; 2],
        memory: &Bytes,
        events: &[(Origin, Event)],
    ) -> Option<Routine> {
        let [(_, Event::Set(Setting::Start { .. })), sends @ ..] = events else { return None };
        let mut bursts = ArrayVec::new();
        for (origin, event) in sends {
            let Event::Send(burst) = event else { return None };
            (!burst.to_host && burst.control & Burst::WIDE == 0).then_some(())?;
            bursts
                .try_push((Origin { cycle: origin.cycle - points[0].clock, ..*origin }, *burst))
                .ok()?;
        }
        (!bursts.is_empty()).then(|| Routine::new(points, memory, Transfers::Out(bursts)))?
    }

    /// The one between two points whose windows `pieces` have filled, on the tile at `seat`.
    pub fn receiving(
        points: [&Point; 2],
        memory: &Bytes,
        pieces: &[Piece],
        (wires, seat): (&Wires, Seat),
    ) -> Option<Routine> {
        let (geometry, mut intakes) = (wires.geometry, ArrayVec::new());
        for Piece { from, message, items, address, .. } in pieces {
            let first = wires.senders[*from as usize].messages[*message].cycles().start;
            let source = Seat::of_tile(geometry.chip, from % geometry.tiles_per_ipu);
            let intake = Intake {
                from: *from,
                heading: source.route_to(seat).heading,
                sent: (first + Time::from(items.start) - points[0].clock as Time) as i32,
                words: items.len() as u32,
                address: *address,
            };
            intakes.try_push(intake).ok()?;
        }
        (!intakes.is_empty()).then(|| Routine::new(points, memory, Transfers::In(intakes)))?
    }

    pub fn bytes(&self) -> u32 {
        self.code.len() as u32
    }

    pub fn sends(&self) -> bool {
        matches!(self.transfers, Transfers::Out(_))
    }

    /// Whether a tile at `start` is about to run this one.
    #[inline]
    pub fn starts_at(&self, start: &Point, memory: &Bytes) -> bool {
        self.registers[0] == start.registers
            && self.code[..] == *bytes_at(memory, start.pc, self.code.len())
    }

    /// Puts in `outbox` what it sends from `tile`, if it starts in `cycle` of that `launch`.
    #[inline]
    pub fn send(
        &self,
        (tile, memory): (u32, &Bytes),
        (cycle, launch): (u64, u32),
        outbox: &mut Outbox,
    ) {
        let Transfers::Out(bursts) = &self.transfers else { return };
        for (origin, burst) in bursts {
            let origin = Origin { cycle: cycle + origin.cycle, launch, ..*origin };
            outbox.add(
                tile,
                origin,
                *burst,
                bytes_at(memory, burst.address, 4 * burst.items as usize),
            );
        }
    }

    /// Gives `store` the addresses and the words that it receives if it starts in `cycle`. If some
    /// window is not known to be full, it gives none and returns `None`.
    #[inline]
    pub fn receive(
        &self,
        cycle: u64,
        wires: &Wires,
        mut store: impl FnMut(u32, &[u8]),
    ) -> Option<()> {
        let Transfers::In(intakes) = &self.transfers else { return Some(()) };
        let mut found = ArrayVec::<(usize, Range<Time>), MOST_TRANSFERS>::new();
        for intake in intakes {
            let first = cycle as Time + Time::from(intake.sent);
            let sent = first..first + Time::from(intake.words);
            let (index, message) =
                wires.senders[intake.from as usize].during(sent.clone()).next()?;
            let start = message.cycles().start;
            let is_full = start <= sent.start && sent.end <= start + Time::from(message.captured);
            (is_full && !message.is_wide() && message.burst.control & intake.heading as u32 != 0)
                .then_some(())?;
            found.push((index, sent));
        }
        for (intake, (index, sent)) in intakes.iter().zip(found) {
            let sender = &wires.senders[intake.from as usize];
            let first = (sent.start - sender.messages[index].cycles().start) as u32;
            sender.messages[index].take(sent);
            store(intake.address, sender.content(index, first..first + intake.words));
        }
        Some(())
    }
}

/// Those of one tile, by their addresses.
#[derive(Default)]
pub struct Routines {
    starts: [u32; MOST_ROUTINES],
    all: Vec<Routine>,
    /// The one to be replaced next, once there is no more room.
    oldest: usize,
}

impl Routines {
    fn index(&self, pc: u32) -> Option<usize> {
        self.starts[..self.all.len()].iter().position(|start| *start == pc)
    }

    #[inline]
    pub fn at(&self, pc: u32) -> Option<&Routine> {
        self.index(pc).map(|index| &self.all[index])
    }

    pub fn keep(&mut self, pc: u32, routine: Routine) {
        let index = self.index(pc).unwrap_or_else(|| {
            let next = (self.oldest + 1) % MOST_ROUTINES;
            std::mem::replace(&mut self.oldest, next)
        });
        self.starts[index] = pc;
        match self.all.get_mut(index) {
            Some(place) => *place = routine,
            None => self.all.push(routine),
        }
    }
}
