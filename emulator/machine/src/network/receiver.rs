//! A tile's receiver: turns its settings and its senders' messages into blocks to store.
//!
//! Everything here is timed by the cycle in which a word would be stored.

use super::mistiming::Suspect;
use super::sender::{Message, Sender};
use super::{LooseEnd, Outcome, Time, conflicts, partner};
use std::collections::VecDeque;
use std::ops::Range;
use tremula_image::{Geometry, Heading, Seat};
use tremula_isa::memory_map::{BASE, END};
use tremula_observe::{FaultKind, Hazard};
use tremula_tile::{Origin, Port, Setting};

/// The format applies to a 64-bit item so many cycles before it is stored.
const FORMAT_LEAD: Time = 2;

/// A multiplexer's choice of a sender.
#[derive(Clone, Copy)]
pub struct Window {
    /// The physical id that it names.
    pub id: u32,
    /// That tile, if the device has it.
    pub source: Option<u32>,
    /// From the sending of an item to its store.
    pub flight: Time,
    pub heading: Heading,
    /// Whether it is the pair's multiplexer.
    pub is_wide: bool,
    /// The tile that chose, and its instruction.
    pub chooser: u32,
    pub chosen: Origin,
    /// The first cycle in which it could bring a word.
    pub from: Time,
    /// How many items it has brought.
    pub items: u32,
}

#[derive(Clone, Copy)]
enum Change {
    /// Of the tile's own multiplexer or, if `true`, of the pair's.
    Select(bool, Option<Window>),
    /// [`Setting::Format`], as 64-bit items see it.
    WideFormat(u32),
    Set(Setting, Origin),
}

/// Items that go from one message to consecutive addresses.
#[derive(Clone)]
pub struct Piece {
    pub from: u32,
    /// Index into the sender's messages.
    pub message: usize,
    pub items: Range<u32>,
    pub to: u32,
    pub address: u32,
    /// When the first is stored.
    pub cycle: Time,
    pub item_bytes: u32,
    pub chosen: Origin,
}

impl Piece {
    pub fn cycles(&self) -> Range<Time> {
        self.cycle..self.cycle + self.items.len() as Time
    }

    /// Where the item goes that is stored in `cycle`.
    pub fn address_at(&self, cycle: Time) -> u32 {
        self.address + (cycle - self.cycle) as u32 * self.item_bytes
    }
}

/// What a receiver works with.
pub struct Surroundings<'a> {
    pub geometry: Geometry,
    pub senders: &'a [Sender],
    pub pieces: &'a mut Vec<Piece>,
    pub suspects: &'a mut Vec<Suspect>,
}

pub struct Receiver {
    pub tile: u32,
    pub seat: Seat,
    /// All earlier stores have been planned.
    pub cursor: Time,
    /// In the order of their cycles.
    changes: VecDeque<(Time, Change)>,
    /// For 32-bit words, and for 64-bit items.
    windows: [Option<Window>; 2],
    /// The same.
    formats: [u32; 2],
    base: u32,
    pointer: u32,
    is_pointer_fresh: bool,
    /// Whether the pointer has been written since the log began.
    is_pointer_set: bool,
    has_workers: bool,
    /// A piece that was stored where an earlier phase left the pointer, and the next write of that.
    stale: Option<Box<(Piece, Option<Origin>)>>,
    /// The last write of the pointer, if that came in the middle of a window, and the rest of the
    /// message that it cut.
    cut: Option<(Origin, Option<Box<Piece>>)>,
    /// The last instruction so far in each stretch of code that is fetched from the same elements.
    fetches: Vec<Origin>,
}

impl Receiver {
    pub fn new(tile: u32, seat: Seat) -> Receiver {
        let (changes, windows, formats, stale, fetches) = Default::default();
        Receiver {
            tile,
            seat,
            cursor: 0,
            changes,
            windows,
            formats,
            base: 0,
            pointer: 0,
            is_pointer_fresh: false,
            is_pointer_set: false,
            has_workers: false,
            stale,
            cut: None,
            fetches,
        }
    }

    /// Whether nothing can reach it, and nothing is left to do.
    pub fn is_idle(&self) -> bool {
        self.changes.is_empty()
            && self.windows.iter().all(Option::is_none)
            && self.formats == [0; 2]
            && self.stale.is_none()
    }

    /// `$INCOMING_DELTA`, and whether no word has been stored since it was written.
    pub fn pointer(&self) -> (u32, bool) {
        (self.pointer, self.is_pointer_fresh)
    }

    pub fn note_fetch(&mut self, origin: Origin) {
        match self.fetches.last_mut() {
            Some(last) if conflicts::fetched(last.pc) == conflicts::fetched(origin.pc) => {
                *last = origin
            }
            _ => self.fetches.push(origin),
        }
    }

    pub fn forget_fetches(&mut self) {
        self.fetches.clear();
    }

    /// Takes a `setting` that the tile `chooser` has made: this one or its partner.
    pub fn schedule(&mut self, geometry: Geometry, chooser: u32, origin: Origin, setting: Setting) {
        let (cycle, latency) = (origin.cycle as Time, Time::from(self.seat.to_memory()));
        let (id, is_wide) = match setting {
            Setting::Mux(id) => (id, false),
            Setting::PairMux(id) => (id, true),
            Setting::Format(format) => {
                self.insert(cycle + FORMAT_LEAD, Change::WideFormat(format));
                return self.insert(cycle, Change::Set(setting, origin));
            }
            _ => return self.insert(cycle, Change::Set(setting, origin)),
        };
        let from = cycle + latency + Time::from(is_wide);
        let window = (id < Port::HOST.start).then(|| {
            let Geometry { chip, tiles_per_ipu, .. } = geometry;
            let first = chooser - chooser % tiles_per_ipu;
            let chooser_seat =
                if chooser == self.tile { self.seat } else { Seat::of_tile(chip, chooser - first) };
            // The pair's multiplexer names the bus whose half of each item the chooser takes.
            let id = if is_wide { id ^ (chooser_seat.id() & 2) } else { id };
            let seat = Seat::of_id(chip, id);
            let source = seat.map(|seat| seat.tile(chip)).filter(|tile| *tile < tiles_per_ipu);
            let route = seat.unwrap_or_default().route_to(chooser_seat);
            Window {
                id,
                source: source.map(|tile| first + tile),
                flight: Time::from(route.to_mux) + from - cycle,
                heading: route.heading,
                is_wide,
                chooser,
                chosen: origin,
                from,
                items: 0,
            }
        });
        if is_wide && window.is_some() {
            // This closes the tile's own multiplexer, unless that is written in the same cycle.
            let closed = from - Time::from(chooser == self.tile);
            let earlier = self.changes.partition_point(|other| other.0 < closed);
            self.changes.insert(earlier, (closed, Change::Select(false, None)));
        }
        self.insert(from, Change::Select(is_wide, window));
    }

    #[inline]
    fn insert(&mut self, cycle: Time, change: Change) {
        match self.changes.iter().rev().take_while(|other| other.0 > cycle).count() {
            0 => self.changes.push_back((cycle, change)),
            later => self.changes.insert(self.changes.len() - later, (cycle, change)),
        }
    }

    /// Visits each window from the cursor on, with the cycles for which it stays open.
    pub fn for_each_window(&self, mut visit: impl FnMut(&Window, Range<Time>)) {
        let mut open = self.windows.each_ref().map(Option::as_ref);
        let mut end = |window: Option<&Window>, end: Time| {
            window.inspect(|window| visit(window, window.from.max(self.cursor)..end));
        };
        for (cycle, change) in &self.changes {
            if let Change::Select(is_wide, window) = change {
                end(std::mem::replace(&mut open[usize::from(*is_wide)], window.as_ref()), *cycle);
            }
        }
        open.into_iter().for_each(|window| end(window, Time::MAX));
    }

    /// Whether a choice of its partner's could bring it anything.
    pub fn depends_on_partner(&self) -> bool {
        let is_wide = |change: &(Time, Change)| matches!(change.1, Change::WideFormat(1..));
        self.formats != [0; 2] || self.changes.iter().any(is_wide)
    }

    /// Plans all the stores before `limit`.
    pub fn advance(&mut self, limit: Time, around: &mut Surroundings) -> Outcome {
        loop {
            while let Some((_, change)) = self.changes.pop_front_if(|next| next.0 <= self.cursor) {
                self.apply(change, around.suspects);
            }
            if self.cursor >= limit {
                return Ok(());
            }
            let until = self.changes.front().map_or(limit, |next| next.0.min(limit));
            let first = around.pieces.len();
            for is_wide in [false, true] {
                if let Some(window) = &self.windows[usize::from(is_wide)] {
                    self.take(*window, self.cursor..until, around)?;
                }
            }
            conflicts::check_memory_port(&around.pieces[first..], around.senders)?;
            self.cursor = until;
        }
    }

    fn apply(&mut self, change: Change, suspects: &mut Vec<Suspect>) {
        match change {
            Change::Select(is_wide, window) => {
                let open = &mut self.windows[usize::from(is_wide)];
                if open.as_ref().map(|open| open.id) != window.as_ref().map(|new| new.id) {
                    let closed = std::mem::replace(open, window);
                    self.suspect(closed, suspects);
                }
            }
            Change::WideFormat(format) => self.formats[1] = format,
            Change::Set(Setting::Format(format), _) => self.formats[0] = format,
            Change::Set(Setting::Base(base), _) => self.base = base,
            Change::Set(Setting::Workers(has_workers), _) => self.has_workers = has_workers,
            Change::Set(Setting::Pointer(pointer), origin) => {
                (self.pointer, self.is_pointer_fresh, self.is_pointer_set) = (pointer, true, true);
                if let Some(stale) = &mut self.stale {
                    stale.1.get_or_insert(origin);
                }
                let has_begun = self.windows.iter().flatten().any(|window| window.items > 0);
                self.cut = has_begun.then_some((origin, None));
            }
            Change::Set(Setting::Start { base, pointer, is_fresh, has_workers }, _) => {
                (self.base, self.pointer, self.has_workers) = (base, pointer, has_workers);
                (self.is_pointer_fresh, self.is_pointer_set) = (is_fresh, is_fresh);
            }
            Change::Set(Setting::Mux(_) | Setting::PairMux(_), _) => {}
        }
    }

    /// A window that was silent for some of its time may have been mistimed.
    fn suspect(&self, closed: Option<Window>, suspects: &mut Vec<Suspect>) {
        let is_suspect = |one: &Window| {
            one.chooser == self.tile && Time::from(one.items) < self.cursor - one.from
        };
        suspects
            .extend(closed.filter(is_suspect).map(|window| Suspect::Window(window, self.cursor)));
    }

    /// Adds the pieces that `window` brings in `cycles`.
    fn take(&mut self, window: Window, cycles: Range<Time>, around: &mut Surroundings) -> Outcome {
        let Some(source) = window.source else { return Ok(()) };
        let sent = cycles.start - window.flight..cycles.end - window.flight;
        let goes_here =
            |(_, one): &(usize, &Message)| one.burst.control & window.heading as u32 != 0;
        if let Some(other) = partner(around.geometry, source)
            .filter(|other| around.senders[*other as usize].has_wide)
        {
            let mut borrowers =
                around.senders[other as usize].during(sent.clone()).filter(goes_here);
            if let Some((_, wide)) = borrowers.find(|(_, one)| one.is_wide()) {
                let message = format!(
                    "listens to tile {source} while that tile's bus carries half of its partner's 64-bit items"
                );
                let hazard =
                    Hazard::new(FaultKind::ExchangeConflict, self.tile, window.chosen, message);
                return Err(hazard.with(other, "starts to send them", Some(wide.origin)).into());
            }
        }
        for (index, message) in
            around.senders[source as usize].during(sent.clone()).filter(goes_here)
        {
            let all = message.cycles();
            let (first, end) = (all.start.max(sent.start), all.end.min(sent.end));
            let piece = Piece {
                from: source,
                message: index,
                items: (first - all.start) as u32..(end - all.start) as u32,
                to: self.tile,
                address: self.base.wrapping_add(self.pointer) & 0xf_fffc,
                cycle: first + window.flight,
                item_bytes: message.item_bytes(),
                chosen: window.chosen,
            };
            self.check(&window, &piece, message, around.geometry)?;
            conflicts::check_banks(&piece, &self.fetches, around.senders)?;
            message.take(first..end);
            let open = self.windows[usize::from(window.is_wide)].as_mut().expect("it is this one");
            match (&self.stale, self.is_pointer_set) {
                (None, false) => self.stale = Some(Box::new((piece.clone(), None))),
                // The pointer was written for this message, so it was not late for the last.
                (Some(_), true) if open.items == 0 => self.stale = None,
                _ => {}
            }
            self.cut = match (self.cut.take(), open.items) {
                (Some((written, None)), 1..) if piece.items.start > 0 => {
                    Some((written, Some(Box::new(piece.clone()))))
                }
                (Some((written, Some(tail))), 0) if tail.cycles().end == piece.cycle => {
                    let sent = around.senders[tail.from as usize].messages.get(tail.message);
                    let (pieces, sent) = ([*tail, piece.clone()], sent.map(|one| one.origin));
                    around.suspects.push(Suspect::Tail(Box::new(pieces), written, sent));
                    None
                }
                (Some((written, Some(mut tail))), 1..) if tail.message == piece.message => {
                    tail.items.end = piece.items.end;
                    Some((written, Some(tail)))
                }
                _ => None,
            };
            open.items += piece.items.len() as u32;
            self.pointer += piece.items.len() as u32 * piece.item_bytes;
            self.is_pointer_fresh = false;
            around.pieces.push(piece);
        }
        Ok(())
    }

    /// Whether the tile can take `piece`, which is of `message`.
    fn check(
        &self,
        window: &Window,
        piece: &Piece,
        message: &Message,
        geometry: Geometry,
    ) -> Outcome {
        let (format, bytes) = (
            self.formats[usize::from(window.is_wide)],
            piece.items.len() as u32 * piece.item_bytes,
        );
        let is_early = || {
            let source = Seat::of_id(geometry.chip, window.id).unwrap_or_default();
            let chooser = Seat::of_tile(geometry.chip, window.chooser % geometry.tiles_per_ipu);
            let other = Seat::of_id(geometry.chip, chooser.id() ^ 2).unwrap_or_default();
            source.route_to(chooser).to_mux < source.route_to(other).to_mux
        };
        let (mut address, unknown) = (None, |text: &str| {
            (
                FaultKind::NotModelled,
                None,
                format!("{text}, and what it then gets is not published"),
            )
        });
        let error = |name, text: &str| (FaultKind::ReceiveError, Some(name), text.to_string());
        let (kind, exception, text) = if message.is_wide() != window.is_wide {
            unknown(
                [
                    "takes 32-bit words through the pair's multiplexer",
                    "takes 64-bit items through its own multiplexer",
                ][usize::from(message.is_wide())],
            )
        } else if window.is_wide && !is_early() {
            unknown("has its pair's multiplexer set by the tile that the items reach second")
        } else if window.is_wide && format != window.heading as u32 {
            unknown(&format!(
                "takes 64-bit items in format {format}, where they need {}",
                window.heading as u32
            ))
        } else if !window.is_wide && format != 0 {
            error("RERR_MODI", "gets a 32-bit word after its format has turned to 64 bits")
        } else if self.has_workers {
            error("RERR_WORKERS", "gets a word while its workers run")
        } else if !(BASE..END).contains(&piece.address) || bytes > END - piece.address {
            address = Some(if (BASE..END).contains(&piece.address) { END } else { piece.address });
            let hint = if self.is_pointer_set { "" } else { ", having set no pointer for it yet" };
            error("RERR_ADDR", &format!("gets a word for an address outside its memory{hint}"))
        } else if !piece.address.is_multiple_of(piece.item_bytes) {
            address = Some(piece.address);
            error("RERR_ADDR", "gets a 64-bit item for an address that is not a multiple of 8")
        } else {
            return Ok(());
        };
        let who = if window.chooser == self.tile { "it" } else { "its partner" };
        let mut hazard = Hazard::new(
            kind,
            window.chooser,
            window.chosen,
            format!("in cycle {} {who} {text}", piece.cycle),
        );
        hazard = hazard.with(piece.from, "starts that message", Some(message.origin));
        if let Some(late) = self.next_pointer().filter(|_| !self.is_pointer_set) {
            let deed =
                format!("sets its pointer {} cycles too late,", late.cycle as Time - piece.cycle);
            hazard = hazard.with(self.tile, deed, Some(late));
        }
        Err(Hazard { exception, address, ..hazard }.into())
    }

    fn next_pointer(&self) -> Option<Origin> {
        self.changes.iter().find_map(|change| match change.1 {
            Change::Set(Setting::Pointer(_), origin) => Some(origin),
            _ => None,
        })
    }

    /// Ends a phase. A pointer that was written only after words had come may have been late.
    pub fn review(&mut self, senders: &[Sender], suspects: &mut Vec<Suspect>) {
        if let Some((piece, Some(written))) = self.stale.take().map(|stale| *stale) {
            let sent =
                senders[piece.from as usize].messages.get(piece.message).map(|one| one.origin);
            suspects.push(Suspect::Pointer(Box::new(piece), written, sent));
        }
        self.cut = None;
        self.fetches.clear();
    }

    /// Ends a compute set, once all its words have come. Returns the window that it leaves open.
    pub fn close(&mut self, suspects: &mut Vec<Suspect>) -> Option<(LooseEnd, Hazard)> {
        let open = self.windows;
        open.into_iter()
            .for_each(|window| self.suspect(window.filter(|one| one.items > 0), suspects));
        *self = Receiver::new(self.tile, self.seat);
        let window = open.into_iter().flatten().find(|window| window.chooser == self.tile)?;
        let source = window.source?;
        let message = format!(
            "leaves its multiplexer on tile {source}, and so takes whatever that tile sends next"
        );
        Some((
            LooseEnd::Listener(source),
            Hazard::new(FaultKind::ExchangeTiming, self.tile, window.chosen, message),
        ))
    }
}
