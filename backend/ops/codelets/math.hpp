// The functions of generated element-wise codelets that are more than an expression.
#include <cmath>
#include <ipu_builtins.h>

namespace tremula {
inline float remainder(float a, float b) { return fmodf(a, b); }
template <class T> inline T remainder(T a, T b) { return a % b; }

inline float larger(float a, float b) { return fmaxf(a, b); }
template <class T> inline T larger(T a, T b) { return a < b ? b : a; }

inline float smaller(float a, float b) { return fminf(a, b); }
template <class T> inline T smaller(T a, T b) { return b < a ? b : a; }

inline float magnitude(float a) { return fabsf(a); }
template <class T> inline T magnitude(T a) { return a < T(0) ? T(0) - a : a; }

// The bits of an integer, with zeros above them.
template <class T> inline unsigned long long bits(T a) {
  return static_cast<unsigned long long>(a) & (~0ull >> (64 - 8 * sizeof(T)));
}

inline float power(float a, float b) { return powf(a, b); }
template <class T> inline T power(T a, T b) {
  if (b < T(0))
    return magnitude(a) != T(1) ? T(0) : (b & 1) ? a : T(1);
  T result = 1;
  for (; b != T(0); b >>= 1, a *= a)
    if (b & 1)
      result *= a;
  return result;
}

inline float root(float a) { return sqrtf(a); }
template <class T> inline T root(T a) {
  T result = 0;
  for (T bit = T(1) << (4 * sizeof(T) - 1); bit != T(0); bit >>= 1)
    if (bits(result | bit) * bits(result | bit) <= bits(a))
      result |= bit;
  return result;
}

// In [0, 1), with 24 random bits.
inline float uniform() { return static_cast<float>(__builtin_ipu_urand32() >> 8) * 0x1p-24f; }

// The hardware's sum of twelve uniform numbers, drawn until it lies within the bound.
inline float normal(float bound) {
  for (;;) {
    const float x = __builtin_ipu_f32v2grand()[0];
    if (fabsf(x) <= bound)
      return x;
  }
}

// Below `range`, or any word if that is zero.
inline unsigned below(unsigned range) {
  const unsigned word = __builtin_ipu_urand32();
  return range ? static_cast<unsigned>(static_cast<unsigned long long>(word) * range >> 32) : word;
}
} // namespace tremula
