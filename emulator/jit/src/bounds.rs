//! What the code around an access says of its address, so that one check can cover several.

use crate::region::Unit;
use tremula_isa::Instruction;
use tremula_isa::access::plain;

const ZERO_REGISTER: usize = 15;
/// How many groups ahead one check may cover.
const LOOKAHEAD: usize = 24;

/// The byte offsets that an access, and those after it, reach from its one register.
pub type Reach = (u32, u32);

/// The offsets from a register that are known to be valid addresses.
#[derive(Clone, Copy)]
pub struct Window {
    low: u32,
    high: u32,
    alignment: u32,
}

impl Window {
    /// After `low..high` has been checked for an access of `size` at `offset`.
    pub fn around(offset: u32, size: u32, low: u32, high: u32) -> Window {
        let window = Window { low, high, alignment: size };
        assert!(window.covers(offset, size), "a reach starts from its own access");
        window
    }

    /// That of a register which holds `address`.
    #[cfg(target_arch = "x86_64")]
    pub fn at(address: u32, floor: u32) -> Option<Window> {
        use tremula_isa::memory_map::END;
        let window =
            || Window { low: 0, high: END - address, alignment: 1 << address.trailing_zeros() };
        (floor..END).contains(&address).then(window)
    }

    pub fn covers(self, offset: u32, size: u32) -> bool {
        self.low <= offset && offset + size <= self.high && size <= self.alignment
    }

    #[cfg(target_arch = "x86_64")]
    pub fn shared_with(self, other: Window) -> Option<Window> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (low < high).then_some(Window { low, high, alignment: self.alignment.min(other.alignment) })
    }
}

/// The register, byte offset and size of an access at a constant distance from one register.
pub fn relative(access: &Instruction) -> Option<(usize, u32, u32)> {
    let plain = plain(access).filter(|plain| plain.bytes < 16 && !plain.steps)?;
    let (mut base, mut offset) = (None, 0);
    for (index, factor) in plain.terms() {
        match access.form.operands[index].kind.registers() {
            0 => offset = access.values[index] * factor,
            _ if access.register(index) == ZERO_REGISTER => {}
            _ if base.is_none() && factor == 1 => base = Some(access.register(index)),
            _ => return None,
        }
    }
    Some((base?, offset, plain.bytes))
}

/// For the first of `units`, which run straight on.
pub fn reach<'a>(mut units: impl Iterator<Item = &'a Unit<'a>>) -> Option<Reach> {
    let first = units.next()?;
    let (register, offset, size) = relative(&first.main?)?;
    let (mut low, mut high, mut written) = (offset, offset + size, first.writes());
    for unit in units.take(LOOKAHEAD) {
        if written >> register & 1 != 0 {
            break;
        }
        let access = unit.main.as_ref().and_then(relative);
        if let Some((_, offset, size)) = access.filter(|a| a.0 == register && a.2 <= size) {
            (low, high) = (low.min(offset), high.max(offset + size));
        }
        written |= unit.writes();
    }
    Some((low / size * size, high.next_multiple_of(size)))
}
