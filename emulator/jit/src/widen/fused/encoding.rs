//! The host's vector instructions, as AVX2 or as AVX-512 encodes them. dynasm lacks the second.

use crate::assembler::Assembler;
use dynasmrt::DynasmApi;

/// An instruction. Unless its name says otherwise, it has the same numbers in both encodings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Opcode {
    /// None, `66` or `f3`, as 0 to 2.
    prefix: u8,
    /// `0f`, `0f38` or `0f3a`, as 1 to 3.
    map: u8,
    byte: u8,
    /// The bit `W`, which only AVX-512 needs.
    is_wide: bool,
    immediate: Option<u8>,
}

const fn opcode(prefix: u8, map: u8, byte: u8) -> Opcode {
    Opcode { prefix, map, byte, is_wide: false, immediate: None }
}

impl Opcode {
    pub const fn with(self, immediate: u8) -> Opcode {
        Opcode { immediate: Some(immediate), ..self }
    }

    /// The same for f64s.
    pub const fn of_doubles(self) -> Opcode {
        Opcode { prefix: 1, is_wide: true, ..self }
    }
}

pub const VMOVUPS: Opcode = opcode(0, 1, 0x10);
pub const VPBROADCASTD: Opcode = opcode(1, 2, 0x58);
pub const VPMOVZXBD: Opcode = opcode(1, 2, 0x31);
pub const VPMOVZXWD: Opcode = opcode(1, 2, 0x33);
pub const VPSHUFB: Opcode = opcode(1, 2, 0x00);
pub const VPERMD: Opcode = opcode(1, 2, 0x36);
pub const AVX512_VPERMI2D: Opcode = opcode(1, 2, 0x76);
pub const AVX2_VPBLENDD: Opcode = opcode(1, 3, 0x02);

pub const VPAND: Opcode = opcode(1, 1, 0xdb);
pub const VPANDN: Opcode = opcode(1, 1, 0xdf);
pub const VPOR: Opcode = opcode(1, 1, 0xeb);
pub const VPXOR: Opcode = opcode(1, 1, 0xef);
pub const VPADDW: Opcode = opcode(1, 1, 0xfd);
pub const VPADDD: Opcode = opcode(1, 1, 0xfe);
pub const VPSUBD: Opcode = opcode(1, 1, 0xfa);
pub const VPMULLD: Opcode = opcode(1, 2, 0x40);
pub const VPMINSD: Opcode = opcode(1, 2, 0x39);
pub const VPMAXSD: Opcode = opcode(1, 2, 0x3d);
pub const VPSLLVD: Opcode = opcode(1, 2, 0x47);
pub const VPSRLVD: Opcode = opcode(1, 2, 0x45);
pub const VPSRAVD: Opcode = opcode(1, 2, 0x46);
pub const VPCMPEQW: Opcode = opcode(1, 1, 0x75);
pub const VPCMPEQD: Opcode = opcode(1, 1, 0x76);
pub const VPCMPGTW: Opcode = opcode(1, 1, 0x65);
pub const VPCMPGTD: Opcode = opcode(1, 1, 0x66);

pub const VADDSS: Opcode = opcode(2, 1, 0x58);
pub const VADDPS: Opcode = opcode(0, 1, 0x58);
pub const VSUBPS: Opcode = opcode(0, 1, 0x5c);
pub const VMULPS: Opcode = opcode(0, 1, 0x59);
pub const VDIVPS: Opcode = opcode(0, 1, 0x5e);
pub const VSQRTPS: Opcode = opcode(0, 1, 0x51);
pub const VMINPS: Opcode = opcode(0, 1, 0x5d);
pub const VMAXPS: Opcode = opcode(0, 1, 0x5f);
pub const VFMADD231PS: Opcode = opcode(1, 2, 0xb8);
pub const VROUNDPS: Opcode = opcode(1, 3, 0x08);
pub const VCMPPS: Opcode = opcode(0, 1, 0xc2);
pub const VCVTDQ2PS: Opcode = opcode(0, 1, 0x5b);
pub const VCVTPS2DQ: Opcode = opcode(1, 1, 0x5b);
pub const VCVTPS2PD: Opcode = opcode(0, 1, 0x5a);
pub const VCVTPD2PS: Opcode = VCVTPS2PD.of_doubles();
pub const VCVTPH2PS: Opcode = opcode(1, 2, 0x13);
/// It rounds to nearest, and its result goes where others have their last operand.
pub const VCVTPS2PH: Opcode = opcode(1, 3, 0x1d).with(0);

const VMOVUPS_TO_MEMORY: Opcode = opcode(0, 1, 0x11);
const AVX2_VMASKMOVPS: Opcode = opcode(1, 2, 0x2e);
const AVX2_VPBLENDVB: Opcode = opcode(1, 3, 0x4c);
const AVX2_VPTEST: Opcode = opcode(1, 2, 0x17);
const AVX512_VPBLENDMD: Opcode = opcode(1, 2, 0x64);
const AVX512_VPBLENDMW: Opcode = Opcode { is_wide: true, ..opcode(1, 2, 0x66) };
const AVX512_VEXTRACTF64X4: Opcode = Opcode { is_wide: true, ..opcode(1, 3, 0x1b) };
const AVX512_VPTESTMD: Opcode = opcode(1, 2, 0x27);
const KORTESTW_K1_K1: [u8; 4] = [0xc5, 0xf8, 0x98, 0xc9];
/// The only mask register that is used.
const K1: u8 = 1;

/// A general register, and an offset from the address in it.
pub type Place = (u8, i32);

/// The last operand of an instruction.
#[derive(Clone, Copy)]
pub enum Operand {
    Register(u8),
    Memory(Place),
    /// At this offset in the code.
    Constant(usize),
}

pub struct Encoder {
    pub code: Assembler,
    pub has_avx512: bool,
}

impl Encoder {
    /// Emits `opcode` for vectors of so many `bytes`. The second register is zero if it has none.
    pub fn emit(&mut self, opcode: Opcode, bytes: usize, registers: [u8; 2], last: Operand) {
        self.emit_masked(opcode, bytes, registers, last, 0);
    }

    fn emit_masked(
        &mut self,
        Opcode { prefix, map, byte, is_wide, immediate }: Opcode,
        bytes: usize,
        [first, second]: [u8; 2],
        last: Operand,
        mask: u8,
    ) {
        let (mode, third) = match last {
            Operand::Register(register) => (0xc0, register),
            Operand::Memory((base, _)) => (0x80, base),
            Operand::Constant(_) => (0, 5),
        };
        let extensions = (!first & 8) << 4 | (!third & 24) << 2 | map;
        let (middle, length) = ((!second & 15) << 3 | prefix, (bytes / 16).ilog2() as u8);
        match self.has_avx512 {
            true => self.code.extend([
                0x62,
                extensions | !first & 16,
                u8::from(is_wide) << 7 | middle | 4,
                length << 5 | (!second & 16) >> 1 | mask,
            ]),
            false => self.code.extend([0xc4, extensions, middle | length << 2]),
        }
        self.code.extend([byte, mode | (first & 7) << 3 | third & 7]);
        match last {
            Operand::Register(_) => {}
            Operand::Memory((base, offset)) => {
                // `rsp` and `r12` are named by a byte of their own.
                self.code.extend((base & 7 == 4).then_some(0x24));
                self.code.push_i32(offset);
            }
            Operand::Constant(offset) => {
                let end = self.code.offset().0 + 4 + usize::from(immediate.is_some());
                self.code.push_i32(offset as i32 - end as i32);
            }
        }
        self.code.extend(immediate);
    }

    /// Gives `to` the lanes of `chosen` in which `test` holds of its operands, and else those of
    /// `otherwise`. It must differ from both of those.
    pub fn choose(
        &mut self,
        (test, x, y): (Opcode, u8, Operand),
        bytes: usize,
        to: u8,
        (chosen, otherwise): (Operand, u8),
    ) {
        if self.has_avx512 {
            let is_short = [VPCMPEQW, VPCMPGTW].contains(&test);
            let blend = if is_short { AVX512_VPBLENDMW } else { AVX512_VPBLENDMD };
            self.emit(test, bytes, [K1, x], y);
            self.emit_masked(blend, bytes, [to, otherwise], chosen, K1);
        } else {
            self.emit(test, bytes, [to, x], y);
            self.emit(AVX2_VPBLENDVB.with(to << 4), bytes, [to, otherwise], chosen);
        }
    }

    /// Stores all the words of `from`, or those that are set in a `mask`.
    pub fn store(&mut self, place: Place, bytes: usize, from: u8, mask: Option<u8>) {
        let to = Operand::Memory(place);
        match mask {
            None => self.emit(VMOVUPS_TO_MEMORY, bytes, [from, 0], to),
            Some(mask) if self.has_avx512 => {
                self.emit(AVX512_VPTESTMD, bytes, [K1, mask], Operand::Register(mask));
                self.emit_masked(VMOVUPS_TO_MEMORY, bytes, [from, 0], to, K1);
            }
            Some(mask) => self.emit(AVX2_VMASKMOVPS, bytes, [from, mask], to),
        }
    }

    /// Stores a whole vector whose words are soon loaded singly. A load from the upper half of a
    /// 64-byte store would wait on Intel's processors until all earlier stores had reached the cache.
    pub fn store_words(&mut self, (base, offset): Place, from: u8) {
        self.store((base, offset), 32, from, None);
        if self.has_avx512 {
            let upper = Operand::Memory((base, offset + 32));
            self.emit(AVX512_VEXTRACTF64X4.with(1), 64, [from, 0], upper);
        }
    }

    /// Sets the zero flag if all of `register` is clear.
    pub fn test(&mut self, register: u8, bytes: usize) {
        if self.has_avx512 {
            self.emit(AVX512_VPTESTMD, bytes, [K1, register], Operand::Register(register));
            self.code.extend(KORTESTW_K1_K1);
        } else {
            self.emit(AVX2_VPTEST, bytes, [register, 0], Operand::Register(register));
        }
    }
}
