// Host buffers for tensors, the streams that fill them, and conversions to and from their types.
#pragma once

#include <poplar/Engine.hpp>
#include <poplar/TypeConversion.hpp>

namespace poplar_test {

/// A buffer that someone else owns.
struct HostMemory {
  char *data;
  std::size_t size;
};

namespace detail {
/// A sequence, or any kind of optional that may refer to one.
struct MaybeSequence {
  MaybeSequence(poplar::program::Sequence &given) : sequence(&given) {}
  template <class Optional> MaybeSequence(const Optional &given) : sequence(find(given, 0)) {}

  poplar::program::Sequence *sequence;

private:
  template <class Optional> static auto find(const Optional &given, int) -> decltype(&*given) {
    return given ? &*given : nullptr;
  }
  template <class None> static poplar::program::Sequence *find(const None &, long) {
    static_assert(std::is_empty<None>::value, "expected a Sequence, an optional one, or none");
    return nullptr;
  }
};

/// Calls `visit` with a value of the host's type that has the same bits as `type`.
template <class Visit> void withHostType(const poplar::Type &type, Visit visit) {
#define TREMULA_TYPE(name, T)                                                                      \
  if (type == poplar::name)                                                                        \
  return visit(static_cast<T>(0))
  TREMULA_TYPE(FLOAT, float);
  TREMULA_TYPE(BOOL, bool);
  TREMULA_TYPE(CHAR, signed char); // As on a tile, whatever the host's is.
  TREMULA_TYPE(SIGNED_CHAR, signed char);
  TREMULA_TYPE(UNSIGNED_CHAR, unsigned char);
  TREMULA_TYPE(QUARTER, unsigned char);
  TREMULA_TYPE(QUARTER_METADATA, unsigned char);
  TREMULA_TYPE(SHORT, short);
  TREMULA_TYPE(UNSIGNED_SHORT, unsigned short);
  TREMULA_TYPE(INT, int);
  TREMULA_TYPE(UNSIGNED_INT, unsigned);
  TREMULA_TYPE(LONGLONG, long long);
  TREMULA_TYPE(UNSIGNED_LONGLONG, unsigned long long);
#undef TREMULA_TYPE
  throw poplar::type_error("poplar_test::copy has no conversion for " + type.toString());
}

template <class T> struct Store {
  const T *src;
  std::size_t count;
  void *dst;
  template <class Element> void operator()(Element) const {
    for (std::size_t i = 0; i < count; ++i)
      static_cast<Element *>(dst)[i] = static_cast<Element>(src[i]);
  }
};
template <class T> struct Load {
  const void *src;
  std::size_t count;
  T *dst;
  template <class Element> void operator()(Element) const {
    for (std::size_t i = 0; i < count; ++i)
      dst[i] = static_cast<T>(static_cast<const Element *>(src)[i]);
  }
};

// Halves
template <class T>
void copyToDevice(const poplar::Target &target, const T *src, void *dst, std::size_t count) {
  poplar::copyDoubleToDeviceHalf(target, std::vector<double>(src, src + count).data(), dst, count);
}
template <class T>
void copyFromDevice(const poplar::Target &target, const void *src, T *dst, std::size_t count) {
  std::vector<float> values(count);
  poplar::copyDeviceHalfToFloat(target, src, values.data(), count);
  Load<T>{values.data(), count, dst}(0.0f);
}

// A vector, or one of Boost's arrays
template <class T, class A> std::size_t count(const std::vector<T, A> &items) {
  return items.size();
}
template <class Array> auto count(const Array &items) -> decltype(items.num_elements()) {
  return items.num_elements();
}
template <class Items>
using IfItems = decltype(void(count(std::declval<const typename std::decay<Items>::type &>())));
} // namespace detail

// Buffers of zeros, with room for the tensor of each replica. Quarters are followed by a
// byte that says whether `copy` has given them metadata, and then by the metadata.

inline std::unique_ptr<char[]> allocateHostMemoryForTensor(const poplar::Target &target,
                                                           const poplar::Tensor &t,
                                                           unsigned replicas, std::size_t &bytes) {
  bytes = t.numElements() * target.getTypeSize(t.elementType()) * replicas;
  return std::unique_ptr<char[]>(new char[bytes + (t.hasMetadata() ? 1 + replicas : 0)]());
}
inline std::unique_ptr<char[]> allocateHostMemoryForTensor(const poplar::Target &target,
                                                           const poplar::Tensor &t,
                                                           unsigned replicas) {
  std::size_t bytes;
  return allocateHostMemoryForTensor(target, t, replicas, bytes);
}
/// Also adds copies to each sequence that is given, and lists their streams for `attachStreams`.
inline std::unique_ptr<char[]>
allocateHostMemoryForTensor(const poplar::Tensor &t, const std::string &name, poplar::Graph &graph,
                            detail::MaybeSequence upload, detail::MaybeSequence download,
                            std::vector<std::pair<std::string, HostMemory>> &streams) {
  using Mode = poplar::ReplicatedStreamMode;
  const auto send = [&](const poplar::Tensor &to, const std::string &handle, HostMemory memory,
                        Mode mode) {
    streams.emplace_back(handle, memory);
    const auto fifo = graph.addHostToDeviceFIFO(handle, to.elementType(), to.numElements(), mode);
    upload.sequence->add(poplar::program::Copy(fifo, to, true, name));
  };
  const auto fetch = [&](const poplar::Tensor &from, const std::string &handle, HostMemory memory) {
    streams.emplace_back(handle, memory);
    const auto fifo = graph.addDeviceToHostFIFO(handle, from.elementType(), from.numElements());
    download.sequence->add(poplar::program::Copy(from, fifo, true, name));
  };
  const unsigned replicas = graph.getReplicationFactor();
  std::size_t bytes;
  auto buffer = allocateHostMemoryForTensor(graph.getTarget(), t, replicas, bytes);
  if (upload.sequence)
    send(t, name + "_upload", {buffer.get(), bytes}, Mode::REPLICATE);
  if (download.sequence)
    fetch(t, name + "_download", {buffer.get(), bytes});
  if (t.hasMetadata()) {
    const poplar::Tensor metadata = t.getMetadata();
    if (upload.sequence && !metadata.containsConstant()) {
      const poplar::Tensor given = graph.addVariable(metadata.elementType(), {2}, name);
      graph.setTileMapping(given, 0);
      send(given, name + "_upload#metadata", {buffer.get() + bytes, 2}, Mode::BROADCAST);
      upload.sequence->add(poplar::program::If(given[0].reinterpret(poplar::BOOL),
                                               poplar::program::Copy(given[1], metadata),
                                               poplar::program::Sequence()));
    }
    if (download.sequence)
      fetch(metadata, name + "_download#metadata", {buffer.get() + bytes + 1, replicas});
  }
  return buffer;
}

inline void attachStreams(poplar::Engine &engine,
                          const std::vector<std::pair<std::string, HostMemory>> &streams) {
  for (const auto &stream : streams)
    engine.connectStream(stream.first, stream.second.data, stream.second.data + stream.second.size);
}

// From the host's numbers to a buffer of `type`. Without metadata, quarters are given as their
// bits.

template <class T>
void copy(const poplar::Target &target, const T *src, std::size_t count, const poplar::Type &type,
          void *dst) {
  if (type == poplar::HALF)
    detail::copyToDevice(target, src, dst, count);
  else
    detail::withHostType(type, detail::Store<T>{src, count, dst});
}
template <class T>
void copy(const poplar::Target &target, const T *src, std::size_t count, const poplar::Type &type,
          const poplar::QuarterMetadata &metadata, void *dst) {
  if (!type.requiresMetadata())
    return copy(target, src, count, type, dst);
  const std::vector<double> values(src, src + count);
  poplar::convertToDeviceType(type, metadata, gccs::ArrayRef<const double>(values), dst);
  static_cast<std::uint8_t *>(dst)[count] = true;
  static_cast<std::uint8_t *>(dst)[count + 1] = metadata.getBinary();
}
template <class Items, class = detail::IfItems<Items>>
void copy(const poplar::Target &target, const Items &src, const poplar::Type &type, void *dst) {
  copy(target, src.data(), detail::count(src), type, dst);
}
template <class Items, class = detail::IfItems<Items>>
void copy(const poplar::Target &target, const Items &src, const poplar::Type &type,
          const poplar::QuarterMetadata &metadata, void *dst) {
  copy(target, src.data(), detail::count(src), type, metadata, dst);
}

// And back. `metadata` is set to that of the buffer.

template <class T>
void copy(const poplar::Target &target, const poplar::Type &type, const void *src, T *dst,
          std::size_t count) {
  if (type == poplar::HALF)
    detail::copyFromDevice(target, src, dst, count);
  else
    detail::withHostType(type, detail::Load<T>{src, count, dst});
}
template <class T>
void copy(const poplar::Target &target, const poplar::Type &type, poplar::QuarterMetadata &metadata,
          const void *src, T *dst, std::size_t count) {
  if (!type.requiresMetadata())
    return copy(target, type, src, dst, count);
  metadata = poplar::QuarterMetadata(static_cast<const std::uint8_t *>(src)[count + 1]);
  std::vector<float> values(count);
  poplar::convertFromDeviceType(type, metadata, src, gccs::ArrayRef<float>(values));
  detail::Load<T>{values.data(), count, dst}(0.0f);
}
template <class Items, class = detail::IfItems<Items>>
void copy(const poplar::Target &target, const poplar::Type &type, const void *src, Items &&dst) {
  copy(target, type, src, dst.data(), detail::count(dst));
}
template <class Items, class = detail::IfItems<Items>>
void copy(const poplar::Target &target, const poplar::Type &type, poplar::QuarterMetadata &metadata,
          const void *src, Items &&dst) {
  copy(target, type, metadata, src, dst.data(), detail::count(dst));
}

// Each array of N dimensions, and its own buffer

template <class T, std::size_t N, class Array>
void copy(const poplar::Target &target, const poplar::Type &type, const std::vector<Array> &src,
          const std::vector<std::unique_ptr<char[]>> &dst) {
  for (std::size_t i = 0; i < src.size(); ++i)
    copy(target, src[i], type, dst.at(i).get());
}
template <class T, std::size_t N, class Array>
void copy(const poplar::Target &target, const poplar::Type &type,
          const std::vector<std::unique_ptr<char[]>> &src, std::vector<Array> &dst) {
  for (std::size_t i = 0; i < src.size(); ++i)
    copy(target, type, src[i].get(), dst.at(i));
}

} // namespace poplar_test
