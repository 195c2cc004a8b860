// A read-only view of consecutive elements.
#pragma once

#include <gccs/ArrayRef.hpp>

namespace poplar {

template <class T> class ArrayRef : public gccs::ArrayRef<const T> {
public:
  using gccs::ArrayRef<const T>::ArrayRef;
  ArrayRef() = default;
  ArrayRef(gccs::ArrayRef<T> other) : gccs::ArrayRef<const T>(other.data(), other.size()) {}
};

} // namespace poplar
