//! Where tiles stand on a chip, and what distance costs.
//!
//! The exchange runs across the middle, with eight columns above it and eight below. Numbers go
//! out along a column two tiles at a time and come back beside themselves, through the upper
//! columns from left to right and the lower ones from right to left.

use tremula_image::{Costs, Geometry};

const COLUMNS: u32 = 16;
const LAST_COLUMN: u32 = COLUMNS / 2 - 1;

#[derive(Clone, Copy, Default)]
pub struct Seat {
    pub ipu: u32,
    /// From the exchange.
    row: u32,
    /// From the left.
    column: u32,
    lower: bool,
}

#[derive(Clone, Copy)]
pub struct Floor {
    costs: &'static Costs,
    tiles_per_ipu: u32,
}

impl Floor {
    pub fn of(geometry: Geometry) -> Floor {
        Floor { costs: geometry.chip.costs(), tiles_per_ipu: geometry.tiles_per_ipu }
    }

    pub fn seat(self, tile: u32) -> Seat {
        let (pair, rows) = (tile % self.tiles_per_ipu / 2, self.costs.rows);
        let (step, column) = (pair % (2 * rows), pair / (2 * rows) % COLUMNS);
        Seat {
            ipu: tile / self.tiles_per_ipu,
            row: step.min(2 * rows - 1 - step),
            column: column.min(COLUMNS - 1 - column),
            lower: column > LAST_COLUMN,
        }
    }

    /// From the last arrival at a barrier until `seat` goes on.
    pub fn release(self, seat: Seat) -> u64 {
        let Costs { barrier, barrier_row, barrier_column, .. } = *self.costs;
        barrier + barrier_row * u64::from(seat.row) + barrier_column * u64::from(seat.column)
    }

    /// The same for the furthest tile. Every tile of the chip takes part, used or not.
    pub fn last_release(self) -> u64 {
        self.release(self.corner(self.costs.rows - 1, LAST_COLUMN))
    }

    fn corner(self, row: u32, column: u32) -> Seat {
        Seat { row, column, ..Seat::default() }
    }

    /// From a word leaving `from` until it reaches `to`, each counted from its own release, less
    /// what is the same for all receivers. Words from another IPU enter beside tile 0.
    fn flight(self, from: Seat, to: Seat) -> i64 {
        let from = if from.ipu == to.ipu { from } else { Seat::default() };
        let Costs { row, column, crossing, slack, barrier_column, .. } = *self.costs;
        let leftwards = i64::from(from.column) - i64::from(to.column);
        let crossing = if from.lower && !to.lower { crossing } else { 0 };
        let distance = row * u64::from(from.row) + column * leftwards.unsigned_abs() + crossing;
        distance as i64 + barrier_column as i64 * leftwards - slack as i64
    }

    /// How long `from` holds a message back, so that `to` has had time to choose it as its source.
    pub fn delay(self, from: Seat, to: Seat) -> u64 {
        ((self.costs.row * u64::from(to.row)) as i64 - self.flight(from, to)).max(0) as u64
    }

    /// From the release of `to` until words start to arrive that were held back for `delay`, which
    /// is the longest that any of their receivers needs.
    pub fn latency(self, from: Seat, to: Seat, delay: u64) -> u64 {
        (self.costs.receive + delay).saturating_add_signed(self.flight(from, to))
    }

    /// How long after the last release a word from `from` starts to reach the last tile of its IPU.
    pub fn broadcast(self, from: Seat) -> u64 {
        let (from, row) = (Seat { ipu: 0, ..from }, self.costs.rows - 1);
        let delay = self.delay(from, self.corner(row, from.column));
        let end = |to: Seat| self.release(to) + self.latency(from, to, delay);
        end(self.corner(row, 0)).max(end(self.corner(row, LAST_COLUMN))) - self.last_release()
    }
}
