//! Loops over cells and marks, with the widest vectors that the host has.

/// Shorter loops are not worth a call.
#[cfg(target_arch = "x86_64")]
const LONG: usize = 16;

/// Calls `work`, a loop over so many `words`, which gains only as far as it is inlined.
#[inline(always)]
#[allow(unused_variables, reason = "only x86 hosts have a choice")]
pub fn widely<T>(words: usize, work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if words >= LONG && is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the host has AVX2, as just seen.
        return unsafe { with_avx2(work) };
    }
    work()
}
