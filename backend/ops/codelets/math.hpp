// The functions of library codelets that are more than an expression. Where C++ leaves a case of
// integers open, they give what NumPy does.
#include <cmath>
#include <ipu_builtins.h>
#include <type_traits>

namespace tremula {
// Two neighbouring elements. Halves stay together in a word, and are converted together.
template <class T> struct Pair {
  T first, second;
  T operator[](unsigned lane) const { return lane ? second : first; }
};
template <> struct Pair<half> {
  half2 both;
  half operator[](unsigned lane) const { return both[lane]; }
};

template <class T, class From> inline Pair<T> pairOf(From a, From b) {
  if constexpr (!std::is_same<T, half>::value)
    return {static_cast<T>(a), static_cast<T>(b)};
  else if constexpr (std::is_same<From, float>::value)
    return {__builtin_convertvector(float2{a, b}, half2)};
  else
    return {half2{static_cast<half>(a), static_cast<half>(b)}};
}

template <class T> inline Pair<T> widePair(Pair<T> x) { return x; }
inline float2 widePair(Pair<half> x) { return __builtin_convertvector(x.both, float2); }

// The pair `i` of a row that starts a word.
inline Pair<float> pairAt(const float *row, unsigned i) { return {row[2 * i], row[2 * i + 1]}; }
inline Pair<half> pairAt(const half *row, unsigned i) {
  return {reinterpret_cast<const half2 *>(row)[i]};
}
inline void setPair(float *row, unsigned i, Pair<float> x) {
  row[2 * i] = x[0], row[2 * i + 1] = x[1];
}
inline void setPair(half *row, unsigned i, Pair<half> x) {
  reinterpret_cast<half2 *>(row)[i] = x.both;
}

// The same for four halves.
inline half4 fourOf(half x) { return half4{x, x, x, x}; }
inline half4 fourAt(const half *row, unsigned i) {
  return __builtin_shufflevector(pairAt(row, 2 * i).both, pairAt(row, 2 * i + 1).both, 0, 1, 2, 3);
}
inline void setFour(half *row, unsigned i, half4 x) {
  setPair(row, 2 * i, {__builtin_shufflevector(x, x, 0, 1)});
  setPair(row, 2 * i + 1, {__builtin_shufflevector(x, x, 2, 3)});
}

inline float quotient(float a, float b) { return a / b; }
template <class T> inline T quotient(T a, T b) {
  if (std::is_signed<T>::value && b == T(-1))
    return T(0ull - a);
  return b == T(0) ? T(0) : a / b;
}

inline float remainder(float a, float b) { return fmodf(a, b); }
template <class T> inline T remainder(T a, T b) {
  return b == T(0) || (std::is_signed<T>::value && b == T(-1)) ? T(0) : a % b;
}

inline float larger(float a, float b) { return fmaxf(a, b); }
inline half larger(half a, half b) { return __builtin_ipu_max(half2{a, a}, half2{b, b})[0]; }
inline float2 larger(float2 a, float2 b) { return __builtin_ipu_max(a, b); }
inline half2 larger(half2 a, half2 b) { return __builtin_ipu_max(a, b); }
template <class T> inline T larger(T a, T b) { return a < b ? b : a; }

inline float smaller(float a, float b) { return fminf(a, b); }
inline half smaller(half a, half b) { return __builtin_ipu_min(half2{a, a}, half2{b, b})[0]; }
inline float2 smaller(float2 a, float2 b) { return __builtin_ipu_min(a, b); }
inline half2 smaller(half2 a, half2 b) { return __builtin_ipu_min(a, b); }
template <class T> inline T smaller(T a, T b) { return b < a ? b : a; }

inline float clamped(float x, float low, float high) {
  return __builtin_ipu_clamp(x, float2{low, high});
}
inline half clamped(half x, half low, half high) {
  return __builtin_ipu_clamp(half2{x, x}, half2{low, high})[0];
}
template <class T> inline T clamped(T x, T low, T high) { return smaller(larger(x, low), high); }

// Halves have instructions of their own, as in PopLibs. Those overflow where a float is infinite.
#define TREMULA_FUNCTION(name, ofFloat, ofHalves)                                                  \
  inline float name(float x) { return ofFloat(x); }                                                \
  inline half2 name(half2 x) { return ofHalves(x); }                                               \
  inline half name(half x) { return name(half2{x, x})[0]; }
TREMULA_FUNCTION(exponential, expf, __builtin_ipu_f16v2exp)
TREMULA_FUNCTION(powerOfTwo, exp2f, __builtin_ipu_f16v2exp2)
TREMULA_FUNCTION(logarithm, logf, __builtin_ipu_f16v2ln)
TREMULA_FUNCTION(sigmoid, __builtin_ipu_f32sigm, __builtin_ipu_f16v2sigm)
TREMULA_FUNCTION(hyperbolicTangent, tanhf, __builtin_ipu_f16v2tanh)

// As in PopLibs, halves do without the library's slow functions. `x` is a multiple of pi, `phase`
// times pi and a rest. Pi is in parts whose products with those are exact.
inline float wave(float x, float phase) {
  const float whole = rintf(x * 0.31830987f - phase), times = whole + phase;
  const float rest = x - times * 3.140625f - times * 0x1.fap-11f - times * 2.53518159e-06f;
  const float z = rest * rest, sign = 1 - 2 * (whole - 2 * floorf(0.5f * whole));
  const float tail = 1.0f / 120 + z * (-1.0f / 5040 + z * (1.0f / 362880 - z * 2.5052108e-8f));
  return sign * rest * (1 + z * (-1.0f / 6 + z * tail));
}
inline float sine(float x) { return sinf(x); }
inline float sine(half x) { return wave(wide(x), 0); }
inline float cosine(float x) { return cosf(x); }
inline float cosine(half x) { return wave(wide(x), -0.5f); }

// The tangent of a polynomial, which needs no branch. Its coefficients are a minimax fit, for a
// relative error of 2e-7.
inline float errorFunction(float x) {
  const float within = clamped(x, -4.0f, 4.0f), z = within * within;
  const float tail =
      8.45965915e-5f + z * (-4.79460687e-6f + z * (2.75761565e-8f + z * 5.42160272e-9f));
  const float middle = 0.102769867f + z * (-1.95288114e-4f + z * (-6.14838267e-4f + z * tail));
  return tanhf(within * (1.12837923f + z * middle));
}

constexpr unsigned infinityBits = 0x7f800000;
inline unsigned magnitudeBits(float x) { return __builtin_bit_cast(unsigned, x) & 0x7fffffff; }

// PopLibs' formula has no limits: it gives NaN for -1 and for infinity.
inline float logOfOnePlus(float x) {
  return x == -1.0f || x == __builtin_inff() ? __builtin_nanf("") : log1pf(x);
}

inline half halfOfBits(unsigned short code) { return __builtin_bit_cast(half, code); }

inline float magnitude(float a) { return fabsf(a); }
inline half magnitude(half a) { return halfOfBits(__builtin_bit_cast(unsigned short, a) & 0x7fff); }
template <class T> inline T magnitude(T a) { return a < T(0) ? T(0ull - a) : a; }

// A cast, but that reals saturate on their way to a byte, as in PopLibs.
template <class To, class From> inline To convert(From x) {
  if constexpr (std::is_same<To, From>::value) {
    return x;
  } else if constexpr (sizeof(To) == 1 && !std::is_same<To, bool>::value &&
                       !std::is_integral<From>::value) {
    const float low = std::is_same<To, unsigned char>::value ? 0.0f : -128.0f;
    const float within = clamped(wide(x), low, low + 255.0f);
    return static_cast<To>(__builtin_ipu_isnan(within) ? 0 : static_cast<int>(within));
  } else {
    return static_cast<To>(wide(x));
  }
}

// The half nearest to `x` if that is within `tolerance` of it, relatively, and otherwise `x`.
inline float halfIfNear(float x, float tolerance) {
  const float rounded = static_cast<half>(clamped(x, -65504.0f, 65504.0f));
  return fabsf(rounded - x) < tolerance * fabsf(x) ? rounded : x;
}

// The logarithm of the sum of two exponentials.
inline float logAdd(float a, float b) {
  if (__builtin_ipu_isnan(a) || __builtin_ipu_isnan(b))
    return a + b;
  // Finite stand-ins keep two infinities from meeting in the subtraction.
  const float high = fmaxf(a, b), low = clamped(fminf(a, b), -1e38f, 1e38f);
  return high + log1pf(expf(low - clamped(high, -1e38f, 1e38f)));
}

// The bits of an integer, with zeros above them.
template <class T> inline unsigned long long bits(T a) {
  return static_cast<unsigned long long>(a) & (~0ull >> (64 - 8 * sizeof(T)));
}

inline float power(float a, float b) { return powf(a, b); }
template <class T> inline T power(T a, T b) {
  if (b < T(0))
    return T(0); // As in PopLibs, even for a base of 1 or -1.
  T result = 1;
  for (; b != T(0); b >>= 1, a *= a)
    if (b & 1)
      result *= a;
  return result;
}

inline float root(float a) { return sqrtf(a); }
template <class T> inline T root(T a) {
  T result = 0;
  if (a < T(0))
    return std::numeric_limits<T>::min(); // What the tiles make of the NaN.
  for (T bit = T(1) << (4 * sizeof(T) - 1); bit != T(0); bit >>= 1)
    if (bits(result | bit) * bits(result | bit) <= bits(a))
      result |= bit;
  return result;
}

// Two numbers in [-1, 1), with 23 random bits each.
inline Pair<float> twoUniform() {
  const float2 bits = __builtin_bit_cast(float2, __builtin_ipu_urand64());
  const float mantissa = __builtin_bit_cast(float, 0x7fffff);
  const float2 kept = __builtin_ipu_and_v2f32(bits, float2{mantissa, mantissa});
  const float2 both = __builtin_ipu_or_v2f32(kept, float2{2, 2}) - 3.0f;
  return {both[0], both[1]};
}
inline float uniform() { return twoUniform()[0]; }

// Each of `x` in so many of 65,536 cases, and otherwise zero.
inline Pair<float> twoKept(Pair<float> x, unsigned cases) {
  const float2 both = __builtin_ipu_rmask(float2{x[0], x[1]}, __builtin_bit_cast(float, cases));
  return {both[0], both[1]};
}
inline float kept(float x, unsigned cases) { return twoKept({x, x}, cases)[0]; }

// The hardware's sums of twelve uniform numbers.
inline Pair<float> twoNormal() {
  const float2 both = __builtin_ipu_f32v2grand();
  return {both[0], both[1]};
}

// One of those, drawn until it lies within the bound. A bound that many draws miss is so narrow
// that the density is level within it.
inline float normal(float bound) {
  for (unsigned draw = 0; draw < 64; ++draw) {
    const float x = twoNormal()[0];
    if (fabsf(x) <= bound)
      return x;
  }
  return bound * uniform();
}

// Below `range`, or any word if that is zero.
inline unsigned below(unsigned range) {
  const unsigned word = __builtin_ipu_urand32();
  return range ? static_cast<unsigned>(static_cast<unsigned long long>(word) * range >> 32) : word;
}
} // namespace tremula
