// What every library codelet starts with.
#include <poplar/HalfFloat.hpp>
#include <poplar/Vertex.hpp>

namespace tremula {
using namespace poplar;

// Rows whose length the vertex knows from elsewhere.
template <class T> using Reads = Input<Vector<T, VectorLayout::ONE_PTR>>;
template <class T> using Writes = Output<Vector<T, VectorLayout::ONE_PTR>>;
template <class T> using Updates = InOut<Vector<T, VectorLayout::ONE_PTR>>;

// Arithmetic on halves is done in single precision, and rounded once.
template <class T> inline T wide(T x) { return x; }
inline float wide(half x) { return static_cast<float>(x); }

inline unsigned lesser(unsigned a, unsigned b) { return a < b ? a : b; }
} // namespace tremula
