// One half at a time, on the host.
#pragma once

#include <tremula/Library.hpp>

namespace popfloat {

namespace experimental {

inline std::uint16_t singleToHalf(float value) {
  std::uint16_t bits;
  poplar::copyFloatToDeviceHalf(poplar::Target(), &value, &bits, 1);
  return bits;
}

inline float halfToSingle(std::uint16_t bits) {
  float value;
  poplar::copyDeviceHalfToFloat(poplar::Target(), &bits, &value, 1);
  return value;
}

} // namespace experimental

} // namespace popfloat
