//! Loads and stores. `N` is the size of the access in bytes.

use super::{Cpu, Operands, Outcome};
use crate::footprints::Resource;
use crate::{Exception, Stop};
use tremula_isa::packed;

/// How loaded bits fill their registers.
pub trait Extend: Fn(u128) -> u128 {}
impl<F: Fn(u128) -> u128> Extend for F {}

pub fn whole(bits: u128) -> u128 {
    bits
}

pub fn signed_byte(bits: u128) -> u128 {
    (bits as i8 as u32).into()
}

pub fn signed_half(bits: u128) -> u128 {
    (bits as i16 as u32).into()
}

pub fn repeated_byte(bits: u128) -> u128 {
    bits * 0x0101_0101
}

pub fn repeated_half(bits: u128) -> u128 {
    bits * 0x1_0001
}

/// `value, base, delta, offset`: the address without the offset, and the offset in bytes.
#[inline(always)]
fn address<const N: usize>(cpu: &Cpu, o: &Operands) -> (u32, u32) {
    (cpu.word(o, 1).wrapping_add(cpu.word(o, 2)), cpu.word(o, 3).wrapping_mul(N as u32))
}

#[inline(always)]
pub fn load<const N: usize>(cpu: &mut Cpu, o: &Operands, extend: impl Extend) -> Outcome {
    let (base, offset) = address::<N>(cpu, o);
    let from = cpu.check_kept::<N>(base.wrapping_add(offset), o.keeps(0))?;
    let value = extend(cpu.load(from));
    cpu.set_vector(o, 0, N.div_ceil(4), value);
    Ok(())
}

#[inline(always)]
pub fn load_step<const N: usize>(cpu: &mut Cpu, o: &Operands, extend: impl Extend) -> Outcome {
    let (base, stride) = address::<N>(cpu, o);
    let from = cpu.check_kept::<N>(base, o.keeps(0))?;
    cpu.set_word(o, 2, cpu.word(o, 2).wrapping_add(stride));
    let value = extend(cpu.load(from));
    cpu.set_vector(o, 0, N.div_ceil(4), value);
    Ok(())
}

pub fn store<const N: usize>(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let (base, offset) = address::<N>(cpu, o);
    cpu.store(cpu.check::<N>(base.wrapping_add(offset))?, cpu.vector(o, 0, N / 4));
    Ok(())
}

pub fn store_step<const N: usize>(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let (base, stride) = address::<N>(cpu, o);
    cpu.store(cpu.check::<N>(base)?, cpu.vector(o, 0, N / 4));
    cpu.set_word(o, 2, cpu.word(o, 2).wrapping_add(stride));
    Ok(())
}

pub fn store_indexed(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let to = cpu.word(o, 1).wrapping_add(cpu.word(o, 2).wrapping_mul(4));
    cpu.store(cpu.check::<4>(to)?, cpu.word(o, 0).into());
    Ok(())
}

pub fn store_indexed_step(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let to = cpu.word(o, 1);
    cpu.store(cpu.check::<4>(to)?, cpu.word(o, 0).into());
    cpu.set_word(o, 1, to.wrapping_add(cpu.word(o, 2).wrapping_mul(4)));
    Ok(())
}

pub fn load_weights<const N: usize>(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let (first, count) = (o.immediate as usize, N / 8);
    if first >= cpu.shared.weights.len() || !first.is_multiple_of(count) {
        return Err(Exception::InvalidWeight(o.immediate).into());
    }
    let loaded = cpu.load(cpu.check::<N>(cpu.shared.weight_address)?);
    cpu.reach(Resource::Weights, true);
    cpu.shared.weights[first..][..count]
        .copy_from_slice(&[loaded as u64, (loaded >> 64) as u64][..count]);
    cpu.shared.weight_address += N as u32;
    Ok(())
}

fn pack(addresses: [u32; 3]) -> u128 {
    let [low, high] = packed::pack(addresses);
    u128::from(low) | u128::from(high) << 32
}

pub fn pack_addresses(cpu: &mut Cpu, o: &Operands) -> Outcome {
    cpu.set_vector(o, 0, 2, pack([1, 2, 3].map(|index| cpu.word(o, index))));
    Ok(())
}

/// The three addresses in operand `index`.
fn unpack(cpu: &Cpu, o: &Operands, index: usize) -> [u32; 3] {
    let pair = cpu.vector(o, index, 2);
    packed::unpack([pair as u32, (pair >> 32) as u32])
}

/// Moves on the addresses in operand `index` that `accesses` lists with their sizes. Two bits of
/// the immediate for each choose a stride of one, or one of the three in the next operand.
fn advance(cpu: &mut Cpu, o: &Operands, index: usize, accesses: &[(usize, usize)]) {
    let (mut addresses, strides) = (unpack(cpu, o, index), cpu.word(o, index + 1));
    for (position, &(address, size)) in accesses.iter().enumerate() {
        let stride = packed::stride(strides, o.immediate >> (2 * position) & 3);
        addresses[address] = addresses[address].wrapping_add_signed(stride * size as i32);
    }
    cpu.set_vector(o, index, 2, pack(addresses));
}

pub fn load_two_packed<const N: usize>(
    cpu: &mut Cpu,
    o: &Operands,
    extend: impl Extend,
) -> Outcome {
    let [first, second, _] = unpack(cpu, o, 2);
    let (first, second) = cpu.check_two::<8, N>([first, second], [o.keeps(0), o.keeps(1)])?;
    let (first, second) = (cpu.load(first), cpu.load(second));
    cpu.set_vector(o, 0, 2, first);
    cpu.set_vector(o, 1, N.div_ceil(4), extend(second));
    advance(cpu, o, 2, &[(0, 8), (1, N)]);
    Ok(())
}

pub fn load_store_packed(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let [from, _, to] = unpack(cpu, o, 2);
    let (from, to) = cpu.check_two::<8, 8>([from, to], [o.keeps(0), true])?;
    cpu.store(to, cpu.vector(o, 1, 2));
    let value = cpu.load(from);
    cpu.set_vector(o, 0, 2, value);
    advance(cpu, o, 2, &[(0, 8), (2, 8)]);
    Ok(())
}

pub fn load_two_store_packed(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let [first, second, to] = cpu.check_three(unpack(cpu, o, 2), o.keeps(0))?;
    cpu.store(to, cpu.vector(o, 1, 2));
    let both = cpu.load(first) | cpu.load(second) << 64;
    cpu.set_vector(o, 0, 4, both);
    advance(cpu, o, 2, &[(0, 8), (1, 8), (2, 8)]);
    Ok(())
}

pub fn store_packed(cpu: &mut Cpu, o: &Operands) -> Outcome {
    cpu.store(cpu.check::<8>(unpack(cpu, o, 1)[2])?, cpu.vector(o, 0, 2));
    advance(cpu, o, 1, &[(2, 8)]);
    Ok(())
}

/// `value, list++, base, deltas`: loads `L` bytes of the list, and `N` bytes at the base plus
/// the half of the deltas that starts at bit `shift`.
fn sparse<const L: usize, const N: usize>(
    cpu: &mut Cpu,
    o: &Operands,
    shift: u32,
) -> Result<(u128, u128), Stop> {
    let (list, delta) = (cpu.word(o, 1), cpu.word(o, 3) >> shift & 0xffff);
    let (listed, value) =
        cpu.check_two::<L, N>([list, cpu.word(o, 2).wrapping_add(delta)], [true; 2])?;
    cpu.set_word(o, 1, list + L as u32);
    Ok((cpu.load(listed), cpu.load(value)))
}

pub fn load_delta<const N: usize>(cpu: &mut Cpu, o: &Operands, extend: impl Extend) -> Outcome {
    let (delta, value) = sparse::<2, N>(cpu, o, 0)?;
    cpu.set_vector(o, 0, N.div_ceil(4), extend(value));
    cpu.set_word(o, 3, delta as u32);
    Ok(())
}

pub fn load_two_deltas(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let (deltas, value) = sparse::<4, 4>(cpu, o, 16)?;
    cpu.set_word(o, 0, value as u32);
    cpu.set_word(o, 3, deltas as u32);
    Ok(())
}

pub fn load_dense_and_sparse(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let (dense, value) = sparse::<8, 4>(cpu, o, 0)?;
    cpu.set_vector(o, 0, 4, u128::from(cpu.word(o, 0)) | value << 32 | dense << 64);
    Ok(())
}

pub fn load_two_halves(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let [base, deltas, steps] = [1, 2, 3].map(|index| cpu.word(o, index));
    let (dense, sparse) = (deltas >> 16, deltas & 0xffff);
    let (first, second) =
        cpu.check_two::<2, 2>([base.wrapping_add(dense), base.wrapping_add(sparse)], [true; 2])?;
    let both = cpu.load(first) | cpu.load(second) << 32;
    cpu.set_vector(o, 0, 2, repeated_half(both));
    cpu.set_word(o, 2, (dense + 2) << 16 | (sparse + 2 * (steps % 16 + 1)) & 0xffff);
    cpu.set_word(o, 3, steps >> 4);
    Ok(())
}
