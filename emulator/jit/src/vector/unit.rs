//! Chooses the host's vector unit: at run time on x86, while every 64-bit ARM has NEON.

use half::f16;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

const PORTABLE: u8 = 0;
#[cfg(target_arch = "x86_64")]
const AVX2: u8 = 1;
#[cfg(target_arch = "x86_64")]
const AVX512: u8 = 2;

static LEVEL: LazyLock<AtomicU8> = LazyLock::new(|| {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
    {
        let is_wide = is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl");
        return AtomicU8::new(if is_wide { AVX512 } else { AVX2 });
    }
    AtomicU8::new(PORTABLE)
});

/// Makes this process compute as a host with the next lesser unit does, unless there is none.
#[cfg(test)]
pub fn use_lesser_unit() -> bool {
    LEVEL.fetch_update(Relaxed, Relaxed, |level| level.checked_sub(1)).is_ok()
}

/// The bytes of the host's vectors, if it has at least AVX2.
#[cfg(target_arch = "x86_64")]
pub fn avx_bytes() -> Option<usize> {
    Some(LEVEL.load(Relaxed)).filter(|level| *level >= AVX2).map(|level| 16 << level)
}

/// Runs `work`, which should be `#[inline(always)]`, compiled for this host's vector unit.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce(Unit) -> T) -> T {
    match LEVEL.load(Relaxed) {
        // SAFETY: the level says that the host has these features.
        #[cfg(target_arch = "x86_64")]
        AVX2 => unsafe { x86::with_avx2(work) },
        // SAFETY: likewise. A host with these extensions of AVX-512 has its foundation.
        #[cfg(target_arch = "x86_64")]
        AVX512 => unsafe { x86::with_avx512(work) },
        _ => portably(work),
    }
}

#[inline(never)]
fn portably<T>(work: impl FnOnce(Unit) -> T) -> T {
    work(Unit { converts_halves: cfg!(target_arch = "aarch64"), has_avx512: false })
}

/// The conversions that compilers do not vectorise. `N` is a multiple of four.
#[derive(Clone, Copy)]
pub struct Unit {
    converts_halves: bool,
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    has_avx512: bool,
}

impl Unit {
    /// `sum` plus a product, which some hosts round and others do not.
    #[inline(always)]
    pub fn add_product(self, sum: f64, x: f64, y: f64) -> f64 {
        self.add_exact_product(sum, x, y)
    }

    /// `sum` plus a product that needs no rounding, so that a host may fuse the two.
    #[inline(always)]
    pub fn add_exact_product(self, sum: f64, x: f64, y: f64) -> f64 {
        if self.converts_halves { x.mul_add(y, sum) } else { sum + x * y }
    }

    /// The first `N` halves in `bytes`.
    #[inline(always)]
    pub fn widen<const N: usize>(self, bytes: &[u8]) -> [f32; N] {
        let (halves, mut floats) = (&bytes[..2 * N], [0.0; N]);
        if self.converts_halves {
            // SAFETY: on x86, only the functions that are compiled for F16C and for AVX-512 set those flags.
            #[cfg(target_arch = "x86_64")]
            unsafe {
                x86::widen(self, halves, &mut floats)
            };
            #[cfg(target_arch = "aarch64")]
            neon::widen(halves, &mut floats);
        } else {
            for (float, half) in floats.iter_mut().zip(halves.as_chunks().0) {
                *float = f16::from_le_bytes(*half).to_f32_const();
            }
        }
        floats
    }

    /// Rounds `floats` to the nearest halves, at the start of `bytes`.
    #[inline(always)]
    pub fn narrow<const N: usize>(self, floats: [f32; N], bytes: &mut [u8]) {
        let halves = &mut bytes[..2 * N];
        if self.converts_halves {
            // SAFETY: as in `widen`.
            #[cfg(target_arch = "x86_64")]
            unsafe {
                x86::narrow(self, &floats, halves)
            };
            #[cfg(target_arch = "aarch64")]
            neon::narrow(&floats, halves);
        } else {
            for (half, float) in halves.as_chunks_mut().0.iter_mut().zip(floats) {
                *half = f16::from_f32_const(float).to_le_bytes();
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::Unit;
    use bytemuck::cast;
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn with_avx2<T>(work: impl FnOnce(Unit) -> T) -> T {
        work(Unit { converts_halves: true, has_avx512: false })
    }

    #[target_feature(enable = "avx2,fma,f16c,avx512bw,avx512vl")]
    pub fn with_avx512<T>(work: impl FnOnce(Unit) -> T) -> T {
        work(Unit { converts_halves: true, has_avx512: true })
    }

    /// # Safety
    /// The host must have F16C, and AVX-512 if `unit` says so.
    #[inline(always)]
    pub unsafe fn widen(unit: Unit, halves: &[u8], floats: &mut [f32]) {
        if let (true, Ok(from), 16) = (unit.has_avx512, <[u8; 32]>::try_from(halves), floats.len())
        {
            // SAFETY: the host has these, and `floats` is a vector long.
            return unsafe { _mm512_storeu_ps(floats.as_mut_ptr(), _mm512_cvtph_ps(cast(from))) };
        }
        let ((eights, four), (from, rest)) =
            (floats.as_chunks_mut::<8>(), halves.as_chunks::<16>());
        // SAFETY: these need only F16C.
        unsafe {
            for (eight, from) in eights.iter_mut().zip(from) {
                *eight = cast(_mm256_cvtph_ps(cast(*from)));
            }
            if let (Some(four), Some(rest)) = (four.first_chunk_mut::<4>(), rest.first_chunk()) {
                *four = cast(_mm_cvtph_ps(_mm_cvtsi64_si128(i64::from_le_bytes(*rest))));
            }
        }
    }

    /// # Safety
    /// The host must have F16C, and AVX-512 if `unit` says so.
    #[inline(always)]
    pub unsafe fn narrow(unit: Unit, floats: &[f32], halves: &mut [u8]) {
        const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT;
        if unit.has_avx512 && floats.len() == 16 {
            // SAFETY: as in `widen`.
            let all = unsafe { _mm512_cvtps_ph::<NEAREST>(_mm512_loadu_ps(floats.as_ptr())) };
            return halves.copy_from_slice(bytemuck::bytes_of(&all));
        }
        let ((eights, four), (to, rest)) = (floats.as_chunks::<8>(), halves.as_chunks_mut::<16>());
        // SAFETY: these need only F16C.
        unsafe {
            for (to, eight) in to.iter_mut().zip(eights) {
                *to = cast(_mm256_cvtps_ph::<NEAREST>(cast(*eight)));
            }
            if let (Some(four), Some(rest)) = (four.first_chunk::<4>(), rest.first_chunk_mut()) {
                *rest = _mm_cvtsi128_si64(_mm_cvtps_ph::<NEAREST>(cast(*four))).to_le_bytes();
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod neon {
    use bytemuck::cast;
    use std::arch::aarch64::*;

    #[inline(always)]
    pub fn widen(halves: &[u8], floats: &mut [f32]) {
        for (four, from) in floats.as_chunks_mut::<4>().0.iter_mut().zip(halves.as_chunks::<8>().0)
        {
            // SAFETY: these need only NEON, which is part of the target.
            *four = cast(unsafe { vcvt_f32_f16(vreinterpret_f16_u16(cast(*from))) });
        }
    }

    #[inline(always)]
    pub fn narrow(floats: &[f32], halves: &mut [u8]) {
        for (to, four) in halves.as_chunks_mut::<8>().0.iter_mut().zip(floats.as_chunks::<4>().0) {
            // SAFETY: as in `widen`.
            *to = cast(unsafe { vreinterpret_u16_f16(vcvt_f16_f32(cast(*four))) });
        }
    }
}

/// Expected values come from the `half` crate's conversions, which use only integers.
#[test]
fn conversions_are_exact_around_every_half() {
    vectorised(|unit| {
        for bits in 0..=u16::MAX {
            let halves = [bits, !bits, bits ^ 0x8000, bits.rotate_left(5)];
            let floats = unit.widen::<4>(bytemuck::cast_slice(&halves));
            let expected = halves.map(|bits| f16::from_bits(bits).to_f32_const());
            assert_eq!(floats.map(f32::to_bits), expected.map(f32::to_bits), "{bits:#x}");

            let next = f16::from_bits(bits.wrapping_add(1)).to_f32_const();
            let tie = floats[0].midpoint(next);
            let (near, mut rounded) = ([floats[0], tie.next_down(), tie, tie.next_up()], [0u16; 4]);
            unit.narrow(near, bytemuck::cast_slice_mut(&mut rounded));
            assert_eq!(rounded, near.map(|x| f16::from_f32_const(x).to_bits()), "{bits:#x}");
        }
    });
}
