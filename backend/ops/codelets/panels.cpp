// The AMP unit multiplies 32 bytes of a row by a panel of columns in one round. A panel is 8 wide
// for halves and 16 for floats. The operands are
//   left  [rows][rounds][round]
//   right [panels][rounds][columns][round]
//   sums  [panels][rows][columns]
// with zeros beyond the edges of the matrices.
namespace tremula {
constexpr unsigned workers = 6;

// It is given no rows if the left operand already has that layout. Of the right one it may have
// only a part of the depth.
template <class T> class PackPanels : public MultiVertex {
public:
  Reads<T> a, b;
  Output<Vector<T, VectorLayout::ONE_PTR, 8>> left, right;
  // Those that are to be cleared.
  Output<Vector<float, VectorLayout::SPAN, 8>> sums;
  unsigned rows, depth, rounds, columns, panels, partDepth, partRounds;
  unsigned aRow, aDepth, bDepth, bColumn;

  void compute(unsigned worker) {
    for (unsigned row = worker; row < rows; row += workers)
      spread(&a[0] + row * aRow, aDepth, depth, rounds, &left[row * rounds * round], round);
    const unsigned paired = pairedColumns();
    for (unsigned column = 2 * worker; column < paired; column += 2 * workers)
      spreadPair(reinterpret_cast<const half2 *>(&b[column]), panelColumn(column));
    for (unsigned column = paired + worker; column < panels * units; column += workers)
      spread(&b[0] + column * bColumn, bDepth, column < columns ? partDepth : 0, partRounds,
             panelColumn(column), units * round);
    float2 *pairs = reinterpret_cast<float2 *>(&sums[0]);
    const unsigned count = sums.size() / 2, share = (count + workers - 1) / workers;
    for (unsigned i = worker * share, end = lesser(count, i + share); i < end; ++i)
      pairs[i] = float2{0.0f, 0.0f};
  }

private:
  static constexpr unsigned round = 32 / sizeof(T), units = 4 * sizeof(T);
  typedef T Word __attribute__((vector_size(8)));

  T *panelColumn(unsigned column) {
    return &right[(column / units * partRounds * units + column % units) * round];
  }

  // Two columns of halves are loaded together if each of their rows is a word, and no round is
  // short.
  unsigned pairedColumns() {
    const unsigned rowStarts = reinterpret_cast<unsigned>(&b[0]) | bDepth * sizeof(T);
    return sizeof(T) == 2 && bColumn == 1 && rowStarts % 4 == 0 && partDepth % round == 0
               ? columns & ~1u
               : 0;
  }

  void spreadPair(const half2 *from, T *first) {
    half4 *to = reinterpret_cast<half4 *>(first);
    for (unsigned done = 0, step = bDepth / 2, count = partRounds; done < count;
         ++done, to += 4 * units) {
#pragma unroll
      for (unsigned word = 0; word < 4; ++word, from += 4 * step) {
        const half2 p = from[0], q = from[step], r = from[2 * step], s = from[3 * step];
        to[word] = half4{p[0], q[0], r[0], s[0]};
        to[4 + word] = half4{p[1], q[1], r[1], s[1]};
      }
    }
  }

  // Stores `count` elements, then zeros up to `total` rounds, which are `gap` apart.
  void spread(const T *from, unsigned step, unsigned count, unsigned total, T *to, unsigned gap) {
    const unsigned whole = count / round;
    for (unsigned done = 0; done < whole; ++done, to += gap) {
#pragma unroll
      for (unsigned word = 0; word < 4; ++word) {
        Word gathered;
#pragma unroll
        for (unsigned lane = 0; lane < round / 4; ++lane, from += step)
          gathered[lane] = *from;
        reinterpret_cast<Word *>(to)[word] = gathered;
      }
    }
    count %= round;
    for (unsigned remaining = total - whole; remaining > 0; --remaining, to += gap, count = 0)
      for (unsigned i = 0; i < round; ++i, from += step)
        to[i] = i < count ? *from : static_cast<T>(0.0f);
  }
};

template <class T, unsigned units> class UnpackPanels : public MultiVertex {
public:
  Reads<float> sums;
  Writes<T> out;
  unsigned rows, columns, share;

  void compute(unsigned worker) {
    const unsigned height = rows, width = columns, end = lesser(rows, (worker + 1) * share);
    // Halves are stored in pairs where each row starts a word.
    const unsigned whole = sizeof(T) == 4 || width % 2 == 0 ? width / units : 0;
    for (unsigned row = worker * share; row < end; ++row) {
      const float *from = &sums[row * units];
      T *to = &out[row * width];
      for (unsigned panel = 0; panel < whole; ++panel, from += height * units, to += units)
#pragma unroll
        for (unsigned column = 0; column < units; column += 2)
          store(to + column, float2{from[column], from[column + 1]});
      for (unsigned column = 0; column < width - whole * units; ++column)
        to[column] = static_cast<T>(from[column / units * height * units + column % units]);
    }
  }

private:
  static void store(float *to, float2 pair) { to[0] = pair[0], to[1] = pair[1]; }
  static void store(half *to, float2 pair) {
    *reinterpret_cast<half2 *>(to) = __builtin_convertvector(pair, half2);
  }
};
} // namespace tremula
