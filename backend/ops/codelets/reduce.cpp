// Follows math.hpp.

namespace tremula {
struct Add {
  template <class T> static T identity() { return T(0); }
  template <class T> static T combine(T sum, T x) { return sum + x; }
};

struct SquareAdd : Add {
  template <class T> static T combine(T sum, T x) { return sum + x * x; }
};

struct Mul {
  template <class T> static T identity() { return T(1); }
  template <class T> static T combine(T product, T x) { return product * x; }
};

struct Min {
  template <class T> static T identity() {
    using Limits = std::numeric_limits<T>;
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
  template <class T> static T combine(T least, T x) { return smaller(least, x); }
};

struct Max {
  template <class T> static T identity() {
    using Limits = std::numeric_limits<T>;
    return Limits::has_infinity ? T(-Limits::infinity()) : Limits::lowest();
  }
  template <class T> static T combine(T greatest, T x) { return larger(greatest, x); }
};

struct And : Mul {};

struct Or : Add {
  template <class T> static T combine(T any, T x) { return any || x; }
};

// PopLibs takes the lowest half as the logarithm of zero.
struct LogAdd {
  template <class T> static T identity() { return T(-65504); }
  static float combine(float sum, float x) { return logAdd(sum, x); }
};

template <class Operation> struct Merge : Operation {};
template <> struct Merge<SquareAdd> : Add {};

template <class T> inline float2 floatsAt(const T *row, unsigned pair) {
  const auto both = widePair(pairAt(row, pair));
  return float2{both[0], both[1]};
}

// Combines a row of reals whose length is even. Four partial results grow side by side, so that an
// instruction takes two.
template <class Operation, class Sum, class In>
__attribute__((always_inline)) inline Sum reduceRow(const In *x, unsigned count) {
  const auto terms = [x](unsigned pair) {
    if constexpr (std::is_same<Sum, half>::value)
      return pairAt(x, pair).both;
    else
      return floatsAt(x, pair);
  };
  const Sum identity = Operation::template identity<Sum>();
  decltype(terms(0)) even = {identity, identity}, odd = even;
  for (unsigned i = 0; i < count / 4; ++i) {
    even = Operation::combine(even, terms(2 * i));
    odd = Operation::combine(odd, terms(2 * i + 1));
  }
  if (count % 4)
    even = Operation::combine(even, terms(count / 2 - 1));
  even = Merge<Operation>::combine(even, odd);
  return Merge<Operation>::template combine<Sum>(even[0], even[1]);
}

// out[row] combines such a row.
template <class Operation, class In, class Sum, class Out> class ReducePairs : public Vertex {
public:
  Input<Words<In>> in;
  Output<Vector<Out>> out;
  unsigned length;

  void compute() {
    const unsigned count = length;
    const In *x = &in[0];
    for (unsigned row = 0; row < out.size(); ++row, x += count)
      out[row] = convert<Out>(reduceRow<Operation, Sum>(x, count));
  }
};

// out[row] combines in[row * rowStride + i * step] for each i below length.
template <class Operation, class In, class Sum, class Out> class Reduce : public Vertex {
public:
  Reads<In> in;
  Output<Vector<Out>> out;
  unsigned length, rowStride, step;

  void compute() {
    const unsigned count = length, stride = step;
    for (unsigned row = 0; row < out.size(); ++row) {
      const In *x = &in[0] + row * rowStride;
      Sum sum = Operation::template identity<Sum>();
      for (unsigned i = 0; i < count; ++i, x += stride)
        sum = Operation::combine(sum, convert<Sum>(*x));
      out[row] = convert<Out>(sum);
    }
  }
};
} // namespace tremula
