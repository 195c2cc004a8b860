// Half-open intervals.
#pragma once

#include <tremula/Call.hpp>

namespace poplar {

template <class T> class GenericInterval {
public:
  GenericInterval() = default;
  GenericInterval(T begin, T end) : low(begin), high(end) {}

  const T &begin() const { return low; }
  const T &end() const { return high; }
  const T &lower() const { return low; }
  const T &upper() const { return high; }
  T size() const { return high - low; }
  bool operator==(const GenericInterval &other) const {
    return low == other.low && high == other.high;
  }
  bool operator!=(const GenericInterval &other) const { return !(*this == other); }
  bool operator<(const GenericInterval &other) const {
    return std::tie(low, high) < std::tie(other.low, other.high);
  }

  void encode(tremula::Writer &writer) const { writer(low, high); }
  void decode(tremula::Reader &reader) { std::tie(low, high) = reader.get<std::pair<T, T>>(); }

private:
  T low{}, high{};
};

using Interval = GenericInterval<std::size_t>;

template <class T> std::ostream &operator<<(std::ostream &out, const GenericInterval<T> &interval) {
  return out << '[' << interval.begin() << ',' << interval.end() << ')';
}

} // namespace poplar
