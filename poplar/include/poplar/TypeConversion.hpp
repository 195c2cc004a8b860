// Halves and quarters on the host. Results are rounded to nearest, ties to even.
#pragma once

#include <poplar/Type.hpp>

namespace tremula {
/// Stores what a conversion call answers.
template <class... Arguments>
void convertToBits(void *to, const char *name, const Arguments &...arguments) {
  const std::string bytes = call<std::string>(name, arguments...);
  std::copy(bytes.begin(), bytes.end(), static_cast<char *>(to));
}

/// The same, for a call that answers with doubles.
template <class T, class... Arguments>
void convertToReals(T *to, std::size_t count, const char *name, const Arguments &...arguments) {
  std::vector<double> reals(count);
  convertToBits(reals.data(), name, arguments...);
  std::transform(reals.begin(), reals.end(), to, [](double x) { return static_cast<T>(x); });
}

inline Values halves(const void *data, std::size_t count) {
  return Values::raw("half", static_cast<const std::uint16_t *>(data), count);
}
} // namespace tremula

namespace poplar {

class Target;

inline void copyFloatToDeviceHalf(const Target &, const float *src, void *dst, std::size_t count) {
  tremula::convertToBits(dst, "host.to_half", tremula::Values::of(src, count));
}
inline void copyDoubleToDeviceHalf(const Target &, const double *src, void *dst,
                                   std::size_t count) {
  tremula::convertToBits(dst, "host.to_half", tremula::Values::of(src, count));
}
inline void copyDeviceHalfToFloat(const Target &, const void *src, float *dst, std::size_t count) {
  tremula::convertToReals(dst, count, "host.to_double", tremula::halves(src, count));
}
inline void copyDeviceHalfToDouble(const Target &, const void *src, double *dst,
                                   std::size_t count) {
  tremula::convertToReals(dst, count, "host.to_double", tremula::halves(src, count));
}

/// The format of some quarters, and the power of two by which they are scaled.
class QuarterMetadata {
public:
  enum class Format { F152, F143 };

  QuarterMetadata(Format quarterFormat = Format::F152, int quarterScale = 0)
      : format(quarterFormat), scale(quarterScale) {}

  Format getFormat() const { return format; }
  int getScale() const { return scale; }
  /// The byte that a tile reads: the format in bit 7, and the scale in bits 0 to 5.
  std::uint8_t getBinary() const {
    return static_cast<std::uint8_t>((format == Format::F143 ? 0x80 : 0) | (scale & 0x3f));
  }

  void encode(tremula::Writer &writer) const { writer(format == Format::F143, scale); }

private:
  Format format;
  int scale;
};

} // namespace poplar

namespace tremula {
inline void requireType(const poplar::Type &given, const poplar::Type &wanted) {
  if (given != wanted)
    throw poplar::type_error("this conversion is for " + wanted.toString() + ", not " +
                             given.toString());
}
} // namespace tremula

namespace poplar {

template <class T> void convertToDeviceType(const Type &type, gccs::ArrayRef<T> src, void *dst) {
  tremula::requireType(type, HALF);
  tremula::convertToBits(dst, "host.to_half", tremula::Values::of(src.data(), src.size()));
}
template <class T>
void convertFromDeviceType(const Type &type, const void *src, gccs::ArrayRef<T> dst) {
  tremula::requireType(type, HALF);
  tremula::convertToReals(dst.data(), dst.size(), "host.to_double",
                          tremula::halves(src, dst.size()));
}
template <class T>
void convertToDeviceType(const Type &type, const QuarterMetadata &metadata, gccs::ArrayRef<T> src,
                         void *dst) {
  tremula::requireType(type, QUARTER);
  tremula::convertToBits(dst, "host.to_quarter", metadata,
                         tremula::Values::of(src.data(), src.size()));
}
template <class T>
void convertFromDeviceType(const Type &type, const QuarterMetadata &metadata, const void *src,
                           gccs::ArrayRef<T> dst) {
  tremula::requireType(type, QUARTER);
  const auto codes = tremula::Values::of(static_cast<const std::uint8_t *>(src), dst.size());
  tremula::convertToReals(dst.data(), dst.size(), "host.from_quarter", metadata, codes);
}

} // namespace poplar
