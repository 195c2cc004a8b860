//! Variables of C and C++, through the DWARF expressions that say where they are.

use super::stepping::after_prologue;
use super::value::{Object, Storage, Value, bits};
use super::view::{Activation, Stopped, View, bytes_at};
use gimli::{EndianSlice, EvaluationResult, LittleEndian, Location, Piece};
use std::ops::Range;
use tremula_image::Local;
use tremula_tile::Thread;

const ENCODING: gimli::Encoding =
    gimli::Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 4 };
const MOST_OPERATIONS: u32 = 1000;

type Pieces<'e> = Vec<Piece<EndianSlice<'e, LittleEndian>>>;

/// The indices in [`Thread::registers`] for a number of Graphcore's LLVM, in which `$a0` takes the
/// number of `$m15`.
fn registers(number: u16) -> Option<Range<usize>> {
    let (first, count) = match usize::from(number) {
        main @ 0..15 => (main, 1),
        aux @ 15..=29 => (Thread::AUX + aux - 15, 1),
        31 => (31, 1),
        pair @ 32..48 => (2 * (pair - 32), 2),
        quad @ 48..52 => (Thread::AUX + 4 * (quad - 48), 4),
        _ => return None,
    };
    Some(first..first + count)
}

struct Reader<'a> {
    stopped: &'a Stopped<'a>,
    activation: &'a Activation<'a>,
}

impl Reader<'_> {
    fn register(&self, index: usize) -> Option<u32> {
        let is_known = self.activation.has_registers || !Thread::keeps(index);
        let own = is_known.then(|| self.stopped.thread.registers[index]);
        own.or(self.activation.call.register(index))
    }

    fn word(&self, register: gimli::Register) -> Option<u64> {
        self.register(registers(register.0)?.start).map(u64::from)
    }

    fn frame_base(&self) -> Option<u64> {
        match self.pieces(&self.activation.function?.frame_base, false)?.first()?.location {
            Location::Register { register } => self.word(register),
            Location::Address { address } => Some(address),
            _ => None,
        }
    }

    fn pieces<'e>(&self, expression: &'e [u8], has_frame_base: bool) -> Option<Pieces<'e>> {
        let expression = gimli::Expression(EndianSlice::new(expression, LittleEndian));
        let mut evaluation = expression.evaluation(ENCODING);
        evaluation.set_max_iterations(MOST_OPERATIONS);
        let (mut state, pc) = (evaluation.evaluate().ok()?, self.activation.call.pc);
        loop {
            let resumed = match state {
                EvaluationResult::Complete => return Some(evaluation.result()),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(gimli::Value::Generic(self.word(register)?))
                }
                EvaluationResult::RequiresFrameBase
                    if has_frame_base
                        && pc >= after_prologue(self.stopped.task_info.image(), pc) =>
                {
                    evaluation.resume_with_frame_base(self.frame_base()?)
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address)
                }
                EvaluationResult::RequiresMemory { address, size, .. } => {
                    let word = bits(bytes_at(self.stopped.memory, address as u32, size.into())?);
                    evaluation.resume_with_memory(gimli::Value::Generic(word))
                }
                _ => return None,
            };
            state = resumed.ok()?;
        }
    }

    fn storage(&self, local: &Local) -> Option<Storage> {
        let place = local.places.iter().find(|one| one.range.contains(&self.activation.call.pc))?;
        let (pieces, mut all) = (self.pieces(&place.expression, true)?, Vec::new());
        for Piece { size_in_bits, location, .. } in &pieces {
            let size = size_in_bits.map(|bits| (bits / 8) as usize);
            let bytes = match location {
                Location::Address { address } if pieces.len() == 1 => {
                    return Some(Storage::Memory(*address as u32));
                }
                Location::Address { address } => {
                    bytes_at(self.stopped.memory, *address as u32, size? as u32)?.to_vec()
                }
                Location::Register { register } => {
                    let words = registers(register.0)?.map(|index| self.register(index));
                    words
                        .map(|word| word.map(u32::to_le_bytes))
                        .collect::<Option<Vec<_>>>()?
                        .concat()
                }
                Location::Value { value } => {
                    value.to_u64(u32::MAX.into()).ok()?.to_le_bytes().into()
                }
                Location::Bytes { value } => value.to_vec(),
                _ => return None,
            };
            all.extend(bytes.get(..size.unwrap_or(bytes.len()))?);
        }
        Some(Storage::Bytes(all))
    }
}

impl<'a> View<'a, '_> {
    /// The arguments and then the other variables that the chosen frame has in scope, outermost first.
    pub fn locals(&self) -> Vec<&'a Local> {
        let scopes = self.activation().map(|activation| activation.scopes).unwrap_or_default();
        let mut locals = Vec::from_iter(scopes.into_iter().rev().flat_map(|scope| &scope.locals));
        locals.sort_by_key(|local| !local.is_argument);
        locals
    }

    /// A variable of the chosen frame, or a global.
    pub fn value_of(&self, local: &Local) -> Value {
        let storage = self.stopped().zip(self.activation()).and_then(|(stopped, activation)| {
            Reader { stopped, activation: &activation }.storage(local)
        });
        Value::Object(Object {
            data_type: local.data_type,
            storage: storage.unwrap_or(Storage::Gone),
        })
    }
}
