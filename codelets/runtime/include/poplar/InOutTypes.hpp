// `Input`, `Output` and `InOut`: the fields that are connected to tensors.
#pragma once
#include <poplar/QuarterFloat.hpp>
#include <poplar/VectorTypes.hpp>

namespace poplar {
namespace detail {

/// An edge to one element. Inputs are not const, since older programs write through them.
template <typename T> class Edge {
  T *element;

public:
  using value_type = T;

  __POPLAR_ACCESSOR T &operator*() const { return *element; }
  __POPLAR_ACCESSOR T *operator->() const { return element; }
  __POPLAR_ACCESSOR operator T &() const { return *element; }
  __POPLAR_ACCESSOR T &operator=(const T &value) { return *element = value; }
};

/// An edge to `quarter` data is followed by a pointer to its format and scale.
template <typename T, typename Data> class WithMetadata : public Data {};

template <typename Data> class WithMetadata<quarter, Data> : public Data {
  MetadataType *metadata;

public:
  __POPLAR_ACCESSOR MetadataType *getMetadata() const { return metadata; }
};

/// An edge to a vector is that vector, and can also be dereferenced to it like a scalar edge.
template <typename T, typename Data> class DataEdge : public WithMetadata<T, Data> {
public:
  __POPLAR_ACCESSOR Data &operator*() { return *this; }
  __POPLAR_ACCESSOR const Data &operator*() const { return *this; }
  __POPLAR_ACCESSOR Data *operator->() { return this; }
  __POPLAR_ACCESSOR const Data *operator->() const { return this; }
};

template <typename T, VectorLayout Layout, unsigned MinAlign, bool Interleaved>
class Edge<Vector<T, Layout, MinAlign, Interleaved>>
    : public DataEdge<T, Vector<T, Layout, MinAlign, Interleaved>> {};

template <typename T, VectorListLayout Layout, unsigned MinAlign, bool Interleaved>
class Edge<VectorList<T, Layout, MinAlign, Interleaved>>
    : public DataEdge<T, VectorList<T, Layout, MinAlign, Interleaved>> {};

} // namespace detail

template <typename T> class Input : public detail::Edge<T> {};

template <typename T> class Output : public detail::Edge<T> {
public:
  using detail::Edge<T>::operator=;
};

template <typename T> class InOut : public detail::Edge<T> {
public:
  using detail::Edge<T>::operator=;
};

// Rows of `quarter` share one pointer to their format and scale, after the outer vector.
#define __POPLAR_QUARTER_ROWS(Access)                                                              \
  template <VectorLayout RowLayout, unsigned RowAlign, bool RowInterleaved, VectorLayout Layout,   \
            unsigned MinAlign, bool Interleaved>                                                   \
  class Vector<Access<Vector<quarter, RowLayout, RowAlign, RowInterleaved>>, Layout, MinAlign,     \
               Interleaved>                                                                        \
      : public detail::WithMetadata<quarter, Vector<Vector<quarter, RowLayout>, Layout>> {         \
    static_assert(sizeof(Access<Vector<quarter, RowLayout, RowAlign, RowInterleaved>>) > 0, "");   \
  }
__POPLAR_QUARTER_ROWS(Input);
__POPLAR_QUARTER_ROWS(Output);
__POPLAR_QUARTER_ROWS(InOut);

} // namespace poplar
