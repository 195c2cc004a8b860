//! Receivers that miss their words. Silicon lets that pass, and so does the data here.
//!
//! Silence alone proves nothing, since code may open a window early or close it late. Nor does part
//! of a message, which a receiver of a multicast may take. Both together are a mistake.

use super::receiver::{Piece, Window};
use super::sender::Message;
use super::{Network, Time};
use tremula_observe::{FaultKind, Hazard};
use tremula_tile::Origin;

/// What to look into once all senders have run to the end of the phase.
pub enum Suspect {
    /// A window with silence in it, and the cycle in which it closed.
    Window(Window, Time),
    /// A piece that was stored before the pointer was written, that write, and the piece's send.
    Pointer(Box<Piece>, Origin, Option<Origin>),
    /// The end of a message, the write of the pointer that cut it off, its send, and the first piece
    /// from the next sender, which had no write of its own.
    Tail(Box<[Piece; 2]>, Origin, Option<Origin>),
}

fn cycles(count: Time) -> String {
    format!("{count} cycle{}", if count == 1 { "" } else { "s" })
}

impl Network {
    /// The mistakes among the suspects of the tiles of `ipu`, in the order of their tiles. Windows can
    /// be judged only when the phase `has_ended`.
    pub fn take_mistimings(&mut self, ipu: u32, has_ended: bool) -> Vec<Hazard> {
        let tiles = self.tiles_of(ipu);
        let is_here = |suspect: &mut Suspect| match suspect {
            Suspect::Window(window, _) => has_ended && tiles.contains(&window.chooser),
            Suspect::Pointer(piece, ..) => tiles.contains(&piece.to),
            Suspect::Tail(pieces, ..) => tiles.contains(&pieces[0].to),
        };
        let suspects = Vec::from_iter(self.suspects.extract_if(.., is_here));
        let judge = |suspect| match suspect {
            Suspect::Window(window, end) => {
                self.judge(&window, end, self.ipus[ipu as usize].released as Time)
            }
            Suspect::Pointer(piece, written, sent) => {
                let late = cycles(written.cycle as Time - piece.cycle);
                let message = format!(
                    "sets its pointer {late} too late for the words from tile {}, which start where earlier ones ended",
                    piece.from
                );
                let hazard = Hazard::new(FaultKind::ExchangeTiming, piece.to, written, message);
                Some(Hazard {
                    address: Some(piece.address),
                    ..hazard.with(piece.from, "starts that message", sent)
                })
            }
            Suspect::Tail(pieces, written, sent) => {
                let [tail, next] = *pieces;
                let message = format!(
                    "sets its pointer {} too early for the words from tile {}, and the last from tile {} take their place",
                    cycles(next.cycle - tail.cycle),
                    next.from,
                    tail.from
                );
                let hazard = Hazard::new(FaultKind::ExchangeTiming, tail.to, written, message);
                Some(Hazard {
                    address: Some(tail.address),
                    ..hazard.with(tail.from, "starts the message that is cut", sent)
                })
            }
        };
        let mut hazards = Vec::from_iter(suspects.into_iter().filter_map(judge));
        hazards.sort_by_key(|hazard| hazard.tile);
        hazards
    }

    /// `window` closed in the cycle `end`, in a phase that began in the cycle `released`.
    fn judge(&self, window: &Window, end: Time, released: Time) -> Option<Hazard> {
        let hazard = |message| {
            Hazard::new(FaultKind::ExchangeTiming, window.chooser, window.chosen, message)
        };
        let Some(source) = window.source else {
            return Some(hazard(format!(
                "listens to the physical id {}, which no tile of this device has",
                window.id
            )));
        };
        let (open, sender) = (
            window.from - window.flight..end - window.flight,
            &self.wires.senders[source as usize],
        );
        let goes_here = |one: &&Message| one.burst.control & window.heading as u32 != 0;
        let report = |what: String, message: &Message, items: u32| {
            let (taken, all, unit) =
                (items, message.burst.items, if message.is_wide() { "items" } else { "words" });
            let due = message.cycles().start + window.flight
                - (window.from - window.chosen.cycle as Time);
            let text =
                format!("listens to tile {source}, {what}, and takes {taken} of its {all} {unit}");
            let hazard = hazard(text).with(source, "starts to send them", Some(message.origin));
            Some(hazard.with(
                window.chooser,
                format!("would have to choose that sender in cycle {due}"),
                None,
            ))
        };
        let miss = |by: Time| {
            format!("{} too {}", cycles(by.abs()), if by > 0 { "late" } else { "early" })
        };
        let offset = |message: &Message| open.start - message.cycles().start;
        let taken = |message: &Message| {
            (open.end.min(message.cycles().end) - open.start.max(message.cycles().start)) as u32
        };
        let met = Vec::from_iter(sender.during(open.clone()).map(|(_, message)| message));
        let (Some(first), Some(last)) =
            (met.iter().copied().find(goes_here), met.iter().copied().rfind(goes_here))
        else {
            if let Some(astray) = met.first() {
                return report(
                    format!("whose message must go {:?} to come here and does not", window.heading)
                        .to_lowercase(),
                    astray,
                    0,
                );
            }
            let of_phase = sender.messages.iter().filter(|one| one.cycles().start >= released);
            return match of_phase.min_by_key(|one| (!goes_here(one), offset(one).abs())) {
                Some(nearest) => report(miss(offset(nearest)), nearest, 0),
                None => {
                    let text = format!(
                        "listens for {} to tile {source}, which sends nothing",
                        cycles(open.end - open.start)
                    );
                    Some(hazard(text).with(source, "is silent from one barrier to the next", None))
                }
            };
        };
        let (cut_head, silent_tail) = (offset(first), open.end - last.cycles().end);
        if cut_head > 0 && silent_tail > 0 && (cut_head == silent_tail || !first.taken_ends()[0]) {
            report(miss(cut_head), first, taken(first))
        } else if cut_head < 0
            && silent_tail < 0
            && (cut_head == silent_tail || !last.taken_ends()[1])
        {
            report(miss(cut_head), last, taken(last))
        } else {
            None
        }
    }
}
