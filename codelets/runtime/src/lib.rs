//! Sources of the headers and libraries that run on tiles, embedded in the build.

pub use include_dir::Dir;
use include_dir::include_dir;

/// The headers that codelets include.
pub static HEADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/include");

/// The runtime library: each `.c`, `.cpp` and `.S` file at the top is one translation unit.
/// `musl/` has the private headers that musl's maths sources expect.
pub static LIBRARY: Dir = include_dir!("$CARGO_MANIFEST_DIR/library");

/// The files of musl's `src/math` that complete the maths library, between spaces. They come with
/// the pinned clang, and give the `double` functions and the rarer `float` ones.
pub const MUSL_MATHS: &str = "\
    __cos __cosdf __expo2 __expo2f __math_divzero __math_invalid __math_oflow __math_uflow \
    __math_xflow __rem_pio2 __rem_pio2_large __rem_pio2f __sin __sindf __tan __tandf acos acosf \
    acosh acoshf asin asinh asinhf atan atan2 atan2f atanf atanh atanhf cbrt cbrtf ceil cos cosf \
    cosh coshf erf erff exp exp10 exp2 exp_data expm1 expm1f fdim fdimf floor fma fmax fmin fmod \
    fmodf hypot hypotf ilogbf ldexp ldexpf lgamma lgamma_r lgammaf lgammaf_r log log10 log10f \
    log1p log1pf log2 log2_data log_data logb logbf modf modff nextafter nextafterf pow pow_data \
    remainder remainderf remquo remquof rint round scalbn scalbnf signgam sin sinf sinh sinhf sqrt \
    sqrt_data tan tanf tanh tgammaf trunc";
