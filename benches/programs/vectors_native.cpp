// The arithmetic of vectors.cpp and of the matrix unit, with AVX2 and F16C. Results must equal the
// tile's bit for bit, so halves are rounded after each operation and dot products only once.
#include <immintrin.h>

namespace {

constexpr int bytes = 8192, rounds = 15;

struct Floats {
  static constexpr int size = 32;
  static __m256 load(const char *at) { return _mm256_loadu_ps((const float *)at); }
  static void store(char *at, __m256 value) { _mm256_storeu_ps((float *)at, value); }
  static __m256 round(__m256 value) { return value; }
};

struct Halves {
  static constexpr int size = 16;
  static __m128i narrow(__m256 value) { return _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT); }
  static __m256 load(const char *at) { return _mm256_cvtph_ps(_mm_loadu_si128((__m128i *)at)); }
  static void store(char *at, __m256 value) { _mm_storeu_si128((__m128i *)at, narrow(value)); }
  static __m256 round(__m256 value) { return _mm256_cvtph_ps(narrow(value)); }
};

template <class T, class Lanes> void sweep(const char *x, char *y, Lanes lanes) {
  for (int round = 0; round < rounds; ++round) {
    const float first = T::load(x)[0];
    const __m256 a = _mm256_set1_ps(round % 2 ? -first : first);
#pragma GCC unroll 4
    for (int at = 0; at < bytes; at += T::size)
      T::store(y + at, lanes(a, T::load(x + at), T::load(y + at)));
    asm volatile("" ::: "memory");
  }
}

template <class T> void axpy(const char *x, char *y) {
  sweep<T>(x, y, [](__m256 a, __m256 x, __m256 y) { return y + T::round(a * x); });
}

} // namespace

extern "C" {

void axpyFloat(const char *x, char *y) { axpy<Floats>(x, y); }

void axpyHalf(const char *x, char *y) { axpy<Halves>(x, y); }

void cubicFloat(const char *x, char *y) {
  sweep<Floats>(x, y, [](__m256 a, __m256 x, __m256) { return ((a * x + a) * x + a) * x + a; });
}

void reluHalf(const char *x, char *y) {
  sweep<Halves>(x, y, [](__m256 a, __m256 x, __m256) {
    return _mm256_max_ps(Halves::round(Halves::round(a * x) + a), __m256{});
  });
}

// left is [rows][depth][round], right is [panels][depth][columns][round] and sums is
// [panels][rows][columns]. A panel has 16 columns of floats, or 8 of halves.
void multiplyFloat(const float *left, const float *right, float *sums, int rows, int depth,
                   int panels) {
  for (int panel = 0; panel < panels; ++panel, sums += 16 * rows)
    for (int round = 0; round < depth; ++round)
      for (int set = 0; set < 2; ++set, right += 64) {
        __m256 weights[8];
        for (int i = 0; i < 64; ++i)
          weights[i % 8][i / 8] = right[i];
        for (int row = 0; row < rows; ++row) {
          __m256 sum = _mm256_loadu_ps(sums + 16 * row + 8 * set);
#pragma GCC unroll 8
          for (int i = 0; i < 8; ++i)
            sum += left[8 * (row * depth + round) + i] * weights[i];
          _mm256_storeu_ps(sums + 16 * row + 8 * set, sum);
        }
      }
}

void multiplyHalf(const unsigned short *left, const unsigned short *right, float *sums, int rows,
                  int depth, int panels) {
  for (int panel = 0; panel < panels; ++panel, sums += 8 * rows)
    for (int round = 0; round < depth; ++round, right += 128) {
      __m256d weights[16][2];
      for (int i = 0; i < 128; ++i)
        weights[i % 16][i / 64][i / 16 % 4] = _cvtsh_ss(right[i]);
      for (int row = 0; row < rows; ++row) {
        __m256 sum = _mm256_loadu_ps(sums + 8 * row);
#pragma GCC unroll 4
        for (int step = 0; step < 16; step += 4) {
          const auto *four = (const __m128i *)(left + 16 * (row * depth + round) + step);
          const __m256d x = _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadl_epi64(four)));
          __m256d low{}, high{};
#pragma GCC unroll 4
          for (int i = 0; i < 4; ++i)
            low += x[i] * weights[step + i][0], high += x[i] * weights[step + i][1];
          sum += _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
        }
        _mm256_storeu_ps(sums + 8 * row, sum);
      }
    }
}

// x is [rows + 3][4], right is [rounds][taps][2][16] with the last tap first, and sums is
// [rows][2]. A tap uses the first four of its weights.
void convolveHalf(const unsigned short *x, const unsigned short *right, float *sums, int rows,
                  int rounds) {
  for (int round = 0; round < rounds; ++round, right += 128) {
    __m256d weights[4][2];
    for (int i = 0; i < 32; ++i)
      weights[i % 4][i / 16][i / 4 % 4] = _cvtsh_ss(right[i / 4 * 16 + i % 4]);
    // The sums of the four rows that are on their way.
    __m256 moving{};
    for (int row = 0; row < rows + 3; ++row) {
      const __m256d four =
          _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadl_epi64((const __m128i *)(x + 4 * row))));
      __m256d low{}, high{};
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i)
        low += four[i] * weights[i][0], high += four[i] * weights[i][1];
      const __m256d fed = _mm256_broadcast_sd((const double *)sums + (row < rows ? row : 0));
      moving = (__m256)_mm256_blend_pd(_mm256_permute4x64_pd((__m256d)moving, 0x39), fed, 8) +
               _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
      if (row >= 3)
        _mm_storel_pi((__m64 *)sums + row - 3, _mm256_castps256_ps128(moving));
    }
  }
}
}
