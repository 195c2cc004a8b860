// The AMP unit multiplies 32 bytes of a row by 8 columns in one round. Its operands are
//   left  [rounds][rows][round]
//   right [panels][rounds][8][round]
//   sums  [panels][rows][8]
// with zeros beyond the edges of the matrices.
namespace tremula {
constexpr unsigned units = 8, workers = 6;

template <class T> class PackPanels : public MultiVertex {
public:
  Reads<T> a, b;
  Writes<T> left, right;
  Output<Vector<float>> sums;
  unsigned rows, depth, columns, rounds, panels;
  unsigned aRow, aDepth, bDepth, bColumn;

  void compute(unsigned worker) {
    for (unsigned row = worker; row < rows; row += workers)
      spread(&a[0] + row * aRow, aDepth, depth, &left[row * round], rows * round);
    for (unsigned column = worker; column < panels * units; column += workers) {
      T *first = &right[(column / units * rounds * units + column % units) * round];
      spread(&b[0] + column * bColumn, bDepth, column < columns ? depth : 0, first, units * round);
    }
    float *sum = &sums[0];
    for (unsigned i = worker, end = sums.size(); i < end; i += workers)
      sum[i] = 0.0f;
  }

private:
  static constexpr unsigned round = 32 / sizeof(T);

  // Stores `count` elements, then zeros, a round at a time and `gap` apart.
  void spread(const T *from, unsigned step, unsigned count, T *to, unsigned gap) {
    for (unsigned remaining = rounds; remaining > 0; --remaining, to += gap) {
      const unsigned present = lesser(count, round);
      count -= present;
      for (unsigned i = 0; i < round; ++i, from += step)
        to[i] = i < present ? *from : static_cast<T>(0.0f);
    }
  }
};

template <class T> class UnpackPanels : public MultiVertex {
public:
  Reads<float> sums;
  Writes<T> out;
  unsigned rows, columns, share;

  void compute(unsigned worker) {
    const unsigned height = rows, width = columns, end = lesser(height, (worker + 1) * share);
    const float *from = &sums[0];
    T *to = &out[0];
    for (unsigned row = worker * share; row < end; ++row)
      for (unsigned column = 0; column < width; ++column)
        to[row * width + column] =
            static_cast<T>(from[(column / units * height + row) * units + column % units]);
  }
};
} // namespace tremula
