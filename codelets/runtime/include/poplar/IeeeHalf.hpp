// A half as its bits, as host code has it.
#pragma once
#include <ipudef.h>

namespace poplar {

class IeeeHalf {
  unsigned short bits;

public:
  IeeeHalf() = default;
  IeeeHalf(float value) : bits(__builtin_bit_cast(unsigned short, static_cast<half>(value))) {}

  static IeeeHalf fromBits(unsigned short bits) { return __builtin_bit_cast(IeeeHalf, bits); }
  unsigned short bit16() const { return bits; }
  operator float() const { return __builtin_bit_cast(half, bits); }
};

} // namespace poplar
