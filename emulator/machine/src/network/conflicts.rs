//! Two uses at once of a bus, of a tile's memory port, or of a memory element.

use super::receiver::Piece;
use super::sender::Sender;
use super::{Network, Outcome, Time, partner};
use std::ops::{Range, RangeInclusive};
use tremula_isa::memory_map::{ELEMENT_SIZE, INTERLEAVED_BASE, SUPERVISOR_FETCH_AHEAD, element};
use tremula_observe::{FaultKind, Hazard};
use tremula_tile::Origin;

/// The blocks of [`ELEMENT_SIZE`] that a supervisor at `pc` fetches from.
pub fn fetched(pc: u32) -> RangeInclusive<u32> {
    pc / ELEMENT_SIZE..=(pc + SUPERVISOR_FETCH_AHEAD).min(INTERLEAVED_BASE - 1) / ELEMENT_SIZE
}

fn common(first: Range<Time>, second: Range<Time>) -> Range<Time> {
    first.start.max(second.start)..first.end.min(second.end)
}

impl Network {
    /// Looks at the message that `tile` has just added. One of 64 bits takes its partner's bus too.
    pub(super) fn check_bus(&self, tile: u32) -> Outcome {
        let own = self.wires.senders[tile as usize].messages.last().expect("there is a new one");
        let Some(other) = partner(self.geometry, tile) else { return Ok(()) };
        let sender = &self.wires.senders[other as usize];
        if !own.is_wide() && !sender.has_wide {
            return Ok(());
        }
        let Some((_, theirs)) =
            sender.during(own.cycles()).find(|(_, one)| one.is_wide() || own.is_wide())
        else {
            return Ok(());
        };
        let [(tile, own), (other, wide)] = if theirs.is_wide() {
            [(tile, own), (other, theirs)]
        } else {
            [(other, theirs), (tile, own)]
        };
        let both = common(own.cycles(), wide.cycles());
        let message = format!(
            "sends while its partner has its bus for 64-bit items: they overlap for {} cycles from cycle {}",
            both.end - both.start,
            both.start
        );
        let hazard = Hazard::new(FaultKind::ExchangeConflict, tile, own.origin, message);
        Err(hazard.with(other, "takes both buses", Some(wide.origin)).into())
    }
}

/// `pieces` are what one tile's two multiplexers bring while its settings stay the same. Each
/// multiplexer needs its own format, so both can bring something only as that changes.
pub fn check_memory_port(pieces: &[Piece], senders: &[Sender]) -> Outcome {
    let ([narrow, ..], [.., wide]) = (pieces, pieces) else { return Ok(()) };
    if narrow.item_bytes == wide.item_bytes {
        return Ok(());
    }
    let message = format!(
        "gets a 32-bit word in cycle {} while 64-bit items are still being stored",
        narrow.cycle
    );
    let start = |piece: &Piece| Some(senders[piece.from as usize].messages[piece.message].origin);
    let hazard = Hazard::new(FaultKind::ExchangeConflict, narrow.to, narrow.chosen, message);
    Err(hazard
        .with(narrow.from, "starts the words", start(narrow))
        .with(wide.from, "starts the items", start(wide))
        .into())
}

/// Whether `piece` is stored in an element that its tile is just fetching or sending from.
pub fn check_banks(piece: &Piece, fetches: &[Origin], senders: &[Sender]) -> Outcome {
    let clash = |cycles: Vec<Time>, name, user: &str| {
        let message = format!(
            "stores words in the memory element that {user}, for {} cycles from cycle {}",
            cycles.len(),
            cycles[0]
        );
        let start = senders[piece.from as usize].messages[piece.message].origin;
        let hazard = Hazard::new(FaultKind::MemoryConflict, piece.to, piece.chosen, message);
        let (address, exception) = (Some(piece.address_at(cycles[0])), Some(name));
        Hazard { address, exception, ..hazard.with(piece.from, "starts that message", Some(start)) }
    };
    let blocks = |address_at: &dyn Fn(Time) -> u32, cycles: &Range<Time>, size: u32| {
        address_at(cycles.start) / size..=address_at(cycles.end - 1) / size
    };
    let meet = |a: RangeInclusive<u32>, b: RangeInclusive<u32>| {
        a.start() <= b.end() && b.start() <= a.end()
    };
    let mut since = Time::MIN;
    for fetch in fetches {
        let cycles = common(piece.cycles(), since..fetch.cycle as Time + 1);
        since = fetch.cycle as Time + 1;
        if !cycles.is_empty()
            && meet(blocks(&|at| piece.address_at(at), &cycles, ELEMENT_SIZE), fetched(fetch.pc))
        {
            let is_fetched =
                |at: &Time| fetched(fetch.pc).contains(&(piece.address_at(*at) / ELEMENT_SIZE));
            let user = format!("its code at {:#x} is fetched from", fetch.pc);
            return Err(
                clash(cycles.filter(is_fetched).collect(), "RERR_CLASH_IFETCH", &user).into()
            );
        }
    }
    for (_, own) in senders[piece.to as usize].during(piece.cycles()) {
        let cycles = common(piece.cycles(), own.cycles());
        let pairs =
            |address_at: &dyn Fn(Time) -> u32| blocks(address_at, &cycles, 2 * ELEMENT_SIZE);
        if meet(pairs(&|at| piece.address_at(at)), pairs(&|at| own.address_at(at))) {
            let clashes =
                |at: &Time| element(piece.address_at(*at)) == element(own.address_at(*at));
            let cycles = Vec::from_iter(cycles.filter(clashes));
            if !cycles.is_empty() {
                let hazard = clash(cycles, "RERR_CLASH_INSTR", "it is sending from");
                return Err(hazard.with(piece.to, "starts its own", Some(own.origin)).into());
            }
        }
    }
    Ok(())
}
