// Follows reduce.cpp. Each worker takes its share of some rows, whose length is even.

namespace tremula {
template <class T> class RowWise : public MultiVertex {
public:
  Input<Words<T>> in;
  unsigned rows, length, share;
};

template <class T, bool isLogarithm> class SoftmaxRows : public RowWise<T> {
public:
  Writes<T> out;
  // A row for each worker.
  Output<Vector<float, VectorLayout::ONE_PTR, 8>> room;
  float scale;

  void compute(unsigned worker) {
    const unsigned count = this->length, first = worker * this->share;
    const unsigned end = lesser(this->rows, first + this->share);
    const float factor = scale;
    float *powers = &room[worker * count];
    for (unsigned row = first; row < end; ++row) {
      const T *x = &this->in[row * count];
      T *y = &out[row * count];
      const float greatest = wide(reduceRow<Max, T>(x, count));
      for (unsigned i = 0; i < count / 2; ++i) {
        const float2 shifted = floatsAt(x, i) - greatest;
        reinterpret_cast<float2 *>(powers)[i] = float2{expf(shifted[0]), expf(shifted[1])};
      }
      const float total = reduceRow<Add, float>(powers, count);
      const float logarithm = isLogarithm ? logf(total) : 0;
      for (unsigned i = 0; i < count / 2; ++i) {
        const float2 both = factor * (isLogarithm ? floatsAt(x, i) - greatest - logarithm
                                                  : reinterpret_cast<float2 *>(powers)[i] / total);
        setPair(y, i, pairOf<T>(both[0], both[1]));
      }
    }
  }
};

// The sum of each row and that of its squares, times `scale`. No two workers share a word of those.
template <class T> class MomentsOfRows : public RowWise<T> {
public:
  Writes<T> sums;
  Writes<float> squares;
  float scale;

  void compute(unsigned worker) {
    const unsigned count = this->length, first = worker * this->share;
    for (unsigned row = first, end = lesser(this->rows, first + this->share); row < end; ++row) {
      sums[row] = convert<T>(reduceRow<Add, float>(&this->in[row * count], count) * scale);
      squares[row] = reduceRow<SquareAdd, float>(&this->in[row * count], count) * scale;
    }
  }
};
} // namespace tremula
