//! Where loads and stores reach, for those who watch or translate them.

use crate::memory_map::{BASE, END};
use crate::{Instruction, Op, Traits, packed};

/// `$lr`
pub const LINK_REGISTER: usize = 10;
/// `$sp`
pub const STACK_POINTER: usize = 11;
/// `$mworker_base`
const WORKER_BASE: u32 = 12;

/// How a load of less than a word fills its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// With zeros, as all others may be said to.
    Zeros,
    /// With its sign.
    Sign,
    /// With copies of itself.
    Repeat,
}

/// A load or store of one value, whose address is a sum of its operands.
#[derive(Clone, Copy, Debug)]
pub struct Plain {
    /// Its size.
    pub bytes: u32,
    /// How it fills the register if it loads.
    pub fill: Fill,
    /// The last operand that is added as it is. The next counts accesses.
    pub moving: usize,
    /// Whether that next one is added to it afterwards, and is no part of the address.
    pub steps: bool,
}

impl Plain {
    /// The operands that make its address, each with its factor.
    pub fn terms(self) -> impl Iterator<Item = (usize, u32)> {
        let offset = (!self.steps).then_some((self.moving + 1, self.bytes));
        (1..=self.moving).map(|index| (index, 1)).chain(offset)
    }
}

/// `main` as such an access, if it is one.
#[inline]
pub fn plain(main: &Instruction) -> Option<Plain> {
    use Op::*;
    let (bytes, fill) = match main.op() {
        Ldz8 | Ldz8step => (1, Fill::Zeros),
        Lds8 | Lds8step => (1, Fill::Sign),
        Ldb8 | Ldb8step => (1, Fill::Repeat),
        Ldz16 | Ldz16step => (2, Fill::Zeros),
        Lds16 | Lds16step => (2, Fill::Sign),
        Ldb16 | Ldb16step => (2, Fill::Repeat),
        Ld32 | Ld32step | St32 | St32step | Stm32 | Stm32step => (4, Fill::Zeros),
        Ld64 | Ld64step | St64 | St64step => (8, Fill::Zeros),
        Ld128 | Ld128step => (16, Fill::Zeros),
        _ => return None,
    };
    let moving = main.form.operands.len() - 2;
    Some(Plain { bytes, fill, moving, steps: !main.form.operands[moving].suffix.is_empty() })
}

/// One access of an instruction that is about to issue.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    /// Its first byte.
    pub address: u32,
    /// Its size.
    pub bytes: u32,
    /// The first register that it loads or stores, as for [`Instruction::register`].
    pub register: usize,
    /// Whether it stores.
    pub is_store: bool,
    /// How it fills the register if it loads.
    pub fill: Fill,
}

impl Reach {
    /// Whether it is aligned and in tile memory.
    pub fn is_valid(&self) -> bool {
        (BASE..END).contains(&self.address) && self.address.is_multiple_of(self.bytes)
    }

    /// A bit for each register that it loads or stores.
    pub fn registers(&self) -> u32 {
        ((1 << self.bytes.div_ceil(4)) - 1) << self.register
    }
}

/// The accesses of `main`, but for those of the sparse loads and the loads of weights.
pub fn reaches(main: &Instruction, registers: &[u32; 32]) -> impl Iterator<Item = Reach> + use<> {
    let word = |index: usize| match main.form.operands[index].kind.registers() {
        0 => main.values[index],
        _ => registers[main.register(index)],
    };
    let mut all = [None; 3];
    all[0] = plain(main).map(|plain @ Plain { bytes, fill, .. }| {
        let terms = plain.terms().map(|(index, factor)| word(index).wrapping_mul(factor));
        let address = terms.fold(0, u32::wrapping_add);
        let is_store = main.form.traits.contains(Traits::STORE);
        Reach { address, bytes, register: main.register(0), is_store, fill }
    });
    for (reach, access) in all.iter_mut().zip(packed::accesses(main.op()).unwrap_or_default()) {
        let pair = main.register(main.form.operands.len() - 3);
        *reach = Some(Reach {
            address: packed::unpack([registers[pair], registers[pair + 1]])[access.address],
            bytes: access.bytes,
            register: main.register(access.operand) + access.word,
            is_store: access.address == packed::STORE,
            fill: if access.bytes == 2 { Fill::Repeat } else { Fill::Zeros },
        });
    }
    all.into_iter().flatten()
}

/// If `main` opens a stack frame, the register that holds its top, and its size.
pub fn frame(main: &Instruction) -> Option<(usize, u32)> {
    let [to, from, amount, ..] = main.values;
    let lowers =
        main.op() == Op::Add && main.form.operands[2].kind.registers() == 0 && (amount as i32) < 0;
    (lowers && to as usize == STACK_POINTER && (from == to || from == WORKER_BASE))
        .then(|| (from as usize, amount.wrapping_neg()))
}
