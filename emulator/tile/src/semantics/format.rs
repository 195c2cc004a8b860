//! The floating-point formats, their rounding and their flags.
//!
//! Arithmetic is done in `f64`, which holds every sum or product closely enough for a second
//! rounding to be right. Nothing here depends on whether the host flushes denormals.

use super::{Cpu, Operands, Outcome, random};
use crate::{Exception, FloatUnit};

pub const INVALID: u32 = FloatUnit::INVALID;
pub const DIVIDE_BY_ZERO: u32 = FloatUnit::DIVIDE_BY_ZERO;
pub const OVERFLOW: u32 = FloatUnit::OVERFLOW;

/// The flags and random bits of one instruction.
pub struct Env {
    pub flags: u32,
    control: u32,
    /// The bits for stochastic rounding, and the generator after drawing them.
    draw: Option<([u64; 2], [u64; 2])>,
}

impl Env {
    /// For an instruction that always rounds to nearest.
    #[inline(always)]
    pub fn nearest(cpu: &Cpu) -> Env {
        Env { flags: 0, control: cpu.thread.unit.control, draw: None }
    }

    /// The same, for no worker in particular.
    pub fn of_mode(nan_on_overflow: bool) -> Env {
        Env {
            flags: 0,
            control: if nan_on_overflow { FloatUnit::NAN_ON_OVERFLOW } else { 0 },
            draw: None,
        }
    }

    /// For an instruction whose results in `F` follow the rounding mode.
    #[inline(always)]
    pub fn rounding<F: Format>(cpu: &Cpu) -> Env {
        let env = Env::nearest(cpu);
        let stochastic = F::BITS == 16 && env.control & FloatUnit::STOCHASTIC != 0;
        Env { draw: stochastic.then(|| random::draw(cpu.thread.unit.random)), ..env }
    }

    pub fn noise(&self) -> Option<[u64; 2]> {
        self.draw.map(|draw| draw.0)
    }

    pub fn nan_on_overflow(&self) -> bool {
        self.control & FloatUnit::NAN_ON_OVERFLOW != 0
    }

    /// Raises `flag` if `condition` holds.
    #[inline(always)]
    pub fn raise_if(&mut self, condition: bool, flag: u32) {
        self.flags |= if condition { flag } else { 0 };
    }

    /// Flags an overflow of a narrow format, and says whether the result is a NaN.
    pub fn overflow(&mut self) -> bool {
        self.flags |= OVERFLOW;
        self.raise_if(self.nan_on_overflow(), INVALID);
        self.nan_on_overflow()
    }

    /// The value of a lane. A signalling NaN is invalid.
    #[inline(always)]
    pub fn operand<F: Format>(&mut self, bits: u32) -> f64 {
        self.raise_if(F::is_signalling(bits), INVALID);
        F::value(bits)
    }

    /// The same for arithmetic, which takes an f16 infinity for a signalling NaN.
    #[inline(always)]
    pub fn number<F: Format>(&mut self, bits: u32) -> f64 {
        let value = self.operand::<F>(bits);
        let refused = F::BITS == 16 && value.is_infinite();
        self.raise_if(refused, INVALID);
        if refused { f64::NAN } else { value }
    }

    /// The lanes of operand `index`, for arithmetic.
    #[inline(always)]
    pub fn numbers<F: Format, const N: usize>(
        &mut self,
        cpu: &Cpu,
        o: &Operands,
        index: usize,
    ) -> [f64; N] {
        lanes::<F, N>(cpu, o, index).map(|bits| self.number::<F>(bits))
    }

    /// Records the flags, and traps if one of them asks to. Nothing may be written before this.
    #[inline(always)]
    pub fn commit(&self, cpu: &mut Cpu) -> Outcome {
        cpu.thread.unit.status |= self.flags;
        if self.flags & self.control != 0 {
            return Err(Exception::Float(self.flags & self.control).into());
        }
        if let Some((_, generator)) = self.draw {
            cpu.thread.unit.random = generator;
        }
        Ok(())
    }

    /// Commits, with `results` in the lanes of the destination.
    #[inline(always)]
    pub fn finish<F: Format>(&self, cpu: &mut Cpu, o: &Operands, results: &[u32]) -> Outcome {
        self.commit(cpu)?;
        let packed = results.iter().rev().fold(0, |all, lane| all << F::BITS | u128::from(*lane));
        cpu.set_vector(o, 0, (results.len() * F::BITS).div_ceil(32), packed);
        Ok(())
    }
}

/// The bits of each lane of operand `index`.
#[inline(always)]
pub fn lanes<F: Format, const N: usize>(cpu: &Cpu, o: &Operands, index: usize) -> [u32; N] {
    let packed = cpu.vector(o, index, (N * F::BITS).div_ceil(32));
    std::array::from_fn(|lane| (packed >> (lane * F::BITS)) as u32 & F::MASK)
}

pub trait Format {
    const BITS: usize;
    const MASK: u32 = u32::MAX >> (32 - Self::BITS);
    /// The only NaN that an instruction produces.
    const NAN: u32;
    const SMALLEST_NORMAL: f64;

    fn value(bits: u32) -> f64;
    fn is_signalling(bits: u32) -> bool;
    /// The bits of a value that the format holds exactly.
    fn exact(value: f64) -> u32;
    /// The bits of any value, as the result in `lane`.
    fn round(value: f64, lane: usize, env: &mut Env) -> u32;
}

/// Single precision, without denormals.
pub struct F32;

impl F32 {
    /// Rounds as IEEE 754 does, then flushes. Raises nothing.
    #[inline(always)]
    pub fn nearest(value: f64) -> u32 {
        let rounds_up_to_normal = F32::SMALLEST_NORMAL * (1.0 - power_of_two(-24));
        if value.abs() < F32::SMALLEST_NORMAL {
            let magnitude =
                if value.abs() >= rounds_up_to_normal { f32::MIN_POSITIVE.to_bits() } else { 0 };
            return u32::from(value.is_sign_negative()) << 31 | magnitude;
        }
        F32::exact(value)
    }
}

impl Format for F32 {
    const BITS: usize = 32;
    const NAN: u32 = FloatUnit::SINGLE_NAN;
    const SMALLEST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

    #[inline(always)]
    fn value(bits: u32) -> f64 {
        f32::from_bits(if bits & 0x7f80_0000 == 0 { bits & 1 << 31 } else { bits }).into()
    }

    #[inline(always)]
    fn is_signalling(bits: u32) -> bool {
        (0x7f80_0001..0x7fc0_0000).contains(&(bits & !(1 << 31)))
    }

    #[inline(always)]
    fn exact(value: f64) -> u32 {
        if value.is_nan() { F32::NAN } else { (value as f32).to_bits() }
    }

    #[inline(always)]
    fn round(value: f64, _: usize, env: &mut Env) -> u32 {
        let bits = F32::nearest(value);
        env.raise_if(value.is_finite() && f32::from_bits(bits).is_infinite(), OVERFLOW);
        bits
    }
}

/// Half precision, with denormals. Results saturate.
pub struct F16;

impl F16 {
    pub const LARGEST: f64 = 65504.0;
}

impl Format for F16 {
    const BITS: usize = 16;
    const NAN: u32 = FloatUnit::HALF_NAN;
    const SMALLEST_NORMAL: f64 = power_of_two(-14);

    #[inline(always)]
    fn value(bits: u32) -> f64 {
        let (exponent, mantissa) = (bits >> 10 & 31, bits & 0x3ff);
        let number =
            f64::from(mantissa | exponent.min(1) << 10) * power_of_two(exponent.max(1) as i32 - 25);
        let other = if mantissa == 0 { f64::INFINITY } else { f64::NAN };
        f64::from_bits(
            if exponent == 31 { other } else { number }.to_bits() | u64::from(bits >> 15 & 1) << 63,
        )
    }

    #[inline(always)]
    fn is_signalling(bits: u32) -> bool {
        (0x7c01..0x7e00).contains(&(bits & 0x7fff))
    }

    #[inline(always)]
    fn exact(value: f64) -> u32 {
        if value.is_nan() { F16::NAN } else { half::f16::from_f64_const(value).to_bits().into() }
    }

    #[inline(always)]
    fn round(value: f64, lane: usize, env: &mut Env) -> u32 {
        let rounded = match env.noise() {
            Some([low, high]) => {
                let noise = (low >> (16 * lane)) as u32 & 0xffff
                    | ((high >> (8 * lane)) as u32 & 0xff) << 16;
                round_stochastically(F32::value(F32::nearest(value)), 10, -14, noise, 0)
            }
            None => round_to_nearest(value, 10, -14),
        };
        match rounded.abs() > F16::LARGEST {
            true if env.overflow() => F16::NAN,
            true => F16::exact(F16::LARGEST.copysign(value)),
            false => F16::exact(rounded),
        }
    }
}

/// One of the two 8-bit formats. Neither has infinities or a negative zero.
#[derive(Clone, Copy)]
pub struct Quarter {
    /// Those that are stored.
    pub mantissa_bits: i32,
    /// That of the smallest normal number.
    pub lowest_exponent: i32,
}

impl Quarter {
    /// The one code that is not a number.
    pub const ERROR: u32 = 0x80;

    /// The format of values in registers.
    pub fn of_registers(cpu: &Cpu) -> Quarter {
        Quarter::selected(cpu.thread.unit.formats & 2 != 0)
    }

    /// That of the weights.
    pub fn of_weights(cpu: &Cpu) -> Quarter {
        Quarter::selected(cpu.thread.unit.formats & 1 != 0)
    }

    /// The one with four bits of exponent, or else that with five.
    pub const fn selected(one_four_three: bool) -> Quarter {
        match one_four_three {
            true => Quarter { mantissa_bits: 3, lowest_exponent: -7 },
            false => Quarter { mantissa_bits: 2, lowest_exponent: -15 },
        }
    }

    /// The factor that `$FP_SCL` stands for.
    pub fn scale(cpu: &Cpu) -> f64 {
        power_of_two(FloatUnit::quarter_scale(cpu.thread.unit.quarter_mode()))
    }

    /// The value of a code, unscaled.
    pub fn value(self, bits: u32) -> f64 {
        let (exponent, mantissa) =
            ((bits & 0x7f) >> self.mantissa_bits, bits % (1 << self.mantissa_bits));
        let significand = mantissa | exponent.min(1) << self.mantissa_bits;
        let unit =
            power_of_two(exponent.max(1) as i32 - 1 + self.lowest_exponent - self.mantissa_bits);
        let sign = if bits & 0x80 == 0 { 1.0 } else { -1.0 };
        if bits == Quarter::ERROR { f64::NAN } else { sign * f64::from(significand) * unit }
    }

    /// The value for arithmetic, which finds the error code invalid.
    pub(crate) fn number(self, bits: u32, env: &mut Env) -> f64 {
        env.raise_if(bits == Quarter::ERROR, INVALID);
        self.value(bits)
    }

    /// The code of a value that the format holds exactly.
    pub fn exact(self, value: f64) -> u32 {
        let exponent = exponent_of(value).max(self.lowest_exponent);
        let significand = (value.abs() * power_of_two(self.mantissa_bits - exponent)) as u32;
        let magnitude =
            (((exponent - self.lowest_exponent) as u32) << self.mantissa_bits) + significand;
        magnitude | u32::from(value < 0.0) << 7
    }
}

pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[inline(always)]
fn exponent_of(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

/// Rounds to `mantissa_bits`, with denormals below `lowest_exponent` and no largest number.
#[inline(always)]
pub fn round_to_nearest(value: f64, mantissa_bits: i32, lowest_exponent: i32) -> f64 {
    // Adding a number whose last place is the format's makes the host do the rounding.
    let shifter = power_of_two(exponent_of(value).clamp(lowest_exponent, 900) - mantissa_bits + 52);
    (value.abs() + shifter - shifter).copysign(value)
}

/// The same for a 24-bit significand, to which `noise` is added from bit `position` on before
/// it is cut. What is below half the smallest denormal is always zero.
pub fn round_stochastically(
    value: f64,
    mantissa_bits: i32,
    lowest_exponent: i32,
    noise: u32,
    position: i32,
) -> f64 {
    let exponent = exponent_of(value);
    let dropped = 23 - mantissa_bits + (lowest_exponent - exponent).max(0);
    if !value.is_finite() {
        return value;
    } else if dropped > 24 {
        return 0f64.copysign(value);
    }
    let significand = (value.abs() * power_of_two(23 - exponent)) as u32;
    let kept = (significand + (noise << position) % (1 << dropped)) >> dropped;
    (f64::from(kept) * power_of_two(exponent - 23 + dropped)).copysign(value)
}
